package runner

import (
	"math"
	"slices"

	"example.com/retrystorm/internal/analysis/stats"
	"example.com/retrystorm/internal/evaluation/verdict"
)

// MaxValues limits runs x strategies x metrics, the number of values that a comparison stores in memory.
const MaxValues = 50_000_000

// minAgreementPercent is the percentage of runs that must have the same verdict for it to be the strategy's verdict.
const minAgreementPercent = 95

// Runs is a trial with the samples of its first runs.
type Runs struct {
	*Trial
	Samples []Sample

	// Set by CloneWithCache.
	columns map[string]column
	verdict verdict.Verdict
}

// Name returns the strategy's name.
func (r *Runs) Name() string { return r.Strategy.Name }

// CountSamples returns the number of samples for which predicate is true.
func (r *Runs) CountSamples(predicate func(*Sample) bool) (n int) {
	for i := range r.Samples {
		if predicate(&r.Samples[i]) {
			n++
		}
	}
	return n
}

// MatchesMajorityOfSamples reports whether predicate is true for more than 50% of r.Samples.
func (r *Runs) MatchesMajorityOfSamples(predicate func(*Sample) bool) bool {
	return 2*r.CountSamples(predicate) > len(r.Samples)
}

// CountVerdicts returns the number of r.Samples with each verdict.
func (r *Runs) CountVerdicts() map[verdict.Verdict]int {
	counts := map[verdict.Verdict]int{}
	for i := range r.Samples {
		counts[r.Samples[i].Verdict]++
	}
	return counts
}

// ComputeVerdict returns the verdict of at least 95% of the runs, or else mixed.
func (r *Runs) ComputeVerdict() verdict.Verdict {
	if r.verdict != "" {
		return r.verdict
	}
	for candidate, n := range r.CountVerdicts() {
		if 100*n >= minAgreementPercent*len(r.Samples) {
			return candidate
		}
	}
	return verdict.Mixed
}

// CloneWithCache returns a copy that memoizes each metric's values and mean. The copy is not safe for concurrent use.
func (r *Runs) CloneWithCache() *Runs {
	return &Runs{Trial: r.Trial, Samples: r.Samples, columns: map[string]column{}, verdict: r.ComputeVerdict()}
}

// column holds the values of one metric over the runs.
type column struct {
	values   []float64
	mean     float64
	complete bool
}

func (r *Runs) getColumn(path string) column {
	c, known := r.columns[path]
	if known {
		return c
	}
	c = column{values: r.ListColumn(r.Samples, path), mean: math.NaN()}
	present := slices.DeleteFunc(slices.Clone(c.values), math.IsNaN)
	c.complete = len(present) == len(c.values)
	if len(present) > 0 {
		slices.Sort(present)
		c.mean, _ = stats.ComputeMeanAndMargin(present)
	}
	if r.columns != nil {
		r.columns[path] = c
	}
	return c
}

// ListValues returns the metric at path for each run, with NaN where it is missing.
func (r *Runs) ListValues(path string) []float64 { return slices.Clone(r.getColumn(path).values) }

// ComputeMean returns the mean of the metric at path over the runs that have it, or NaN. It equals the mean in a result.
func (r *Runs) ComputeMean(path string) float64 { return r.getColumn(path).mean }

// HasMetric reports whether the metric at path exists in every run.
func (r *Runs) HasMetric(path string) bool { return r.getColumn(path).complete }
