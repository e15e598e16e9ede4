package tune

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"example.com/retrystorm/internal/analysis/constraint"
	"example.com/retrystorm/scenarios"
)

// searchRuns is the number of search runs for a candidate that improves on objective.best, unless a run fails. Other candidates
// have one run.
const searchRuns = 6

// candidate contains a strategy in the pool and its search runs.
type candidate struct {
	strategy scenarios.Strategy
	point    []float64 // coordinates in the search space; nil for a baseline
	checker  *constraint.Checker
	runs     *constraint.Series
}

// addCandidate appends s to the pool and executes its first run.
func (t *tuner) addCandidate(ctx context.Context, s scenarios.Strategy) (*candidate, error) {
	c := &candidate{strategy: s, checker: &constraint.Checker{Needs: t.conditions, Cost: t.costMetric}}
	for i, sc := range t.scenarios {
		if i > 0 {
			s.Policy.Timeout = sc.Strategies[0].Policy.Timeout
			s.Policy.Deadline = sc.Strategies[0].Policy.Deadline
		}
		singleStrategy := *sc
		singleStrategy.Strategies = []scenarios.Strategy{s}
		trial, err := t.runner.NewTrial(&singleStrategy, 0)
		if err != nil {
			return nil, err
		}
		c.checker.Trials = append(c.checker.Trials, trial)
	}
	c.runs = c.checker.NewSeries(0)
	t.pool = append(t.pool, c)
	return c, c.runs.Extend(ctx, 1, (*constraint.Counters).HasFailure)
}

// isRejected reports whether c is excluded from the search. A single failure in more than searchRuns runs may be random, and
// does not reject it.
func (c *candidate) isRejected() bool {
	return c.runs.ShouldAbandon() || c.runs.HasFailure() && c.runs.Runs <= searchRuns
}

// collectRunValues returns the value of the metric path for each run in runs, combined over the scenarios.
func (c *candidate) collectRunValues(runs *constraint.Series, path string) []float64 {
	trials := c.checker.Trials
	values := make([]float64, len(constraint.ListSamples(0, runs)))
	for i, t := range trials {
		for run, sample := range constraint.ListSamples(i, runs) {
			v := constraint.GetValue(t, sample, path)
			if i > 0 {
				// A geometric mean prevents the largest scenario from dominating. The offset of 1 allows zero values.
				v = math.Expm1((float64(i)*math.Log1p(values[run]) + math.Log1p(v)) / float64(i+1))
			}
			values[run] = v
		}
	}
	return values
}

// computeMetricMean returns the mean of the metric path over runs, or NaN if it is undefined in any run.
func (c *candidate) computeMetricMean(runs *constraint.Series, path string) float64 {
	return computeMean(c.collectRunValues(runs, path))
}

// computePrefixMean returns the mean of the metric path over at most the first runs search runs.
func (c *candidate) computePrefixMean(runs int, path string) float64 {
	values := c.collectRunValues(c.runs, path)
	return computeMean(values[:min(runs, len(values))])
}

// computeMean returns the mean of values. It uses gonum's weighted mean, whose rounding is identical on all CPU architectures.
func computeMean(values []float64) float64 {
	return stat.Mean(values, slices.Repeat([]float64{1}, len(values)))
}
