package rank

import (
	"cmp"
	"slices"

	"example.com/retrystorm/internal/analysis/runner"
	"example.com/retrystorm/internal/analysis/stats"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/sim"
)

// MinSuccessDifference is the minimum difference in goodput or in a success rate that affects a ranking.
const MinSuccessDifference = 0.01

const (
	epsilon = 1e-9 // the tolerance for rounding errors at a threshold
	// defaultMinRatio applies to metrics that only rank_by can select, and is the maximum minRatio under rank_by.
	defaultMinRatio = 1.05
	// minTimedSuccessRate is the success rate below which finished_ms and latency are not compared, because failures reduce both.
	minTimedSuccessRate = 0.5
)

// category groups the metrics that describe one property. A Reason contains one difference per category, in this order.
type category uint8

const (
	categorySuccess category = iota
	categoryTime
	categoryLoad
	categoryDuplicates
	categoryOther
)

// criterion is a metric with two thresholds. A difference between means affects the ranking if it reaches both minDifference
// and minRatio.
type criterion struct {
	metric                  *metrics.Metric
	category                category
	minDifference, minRatio float64
	// floor replaces any lower mean: an amplification below 1 indicates requests rejected by a breaker, not reduced load.
	floor float64
}

// IsMaximizedMetric reports whether the ranking maximizes the metric called name.
func IsMaximizedMetric(name string) bool {
	return slices.Contains([]string{metrics.GoodputRatio, metrics.OverallGoodput, metrics.SuccessRate, metrics.FinalSuccessRate, metrics.Recovered, metrics.Succeeded, metrics.Requests}, name)
}

// newCriterion returns the criterion for the metric at path, which s must have.
func newCriterion(s *runner.Runs, path string) criterion {
	c := criterion{metric: &s.Metrics[s.FindIndex(path)], category: categoryOther, minRatio: defaultMinRatio}
	switch c.metric.Name {
	case metrics.Succeeded, metrics.Requests:
		c.minRatio = 1 + MinSuccessDifference
	case metrics.Amplification:
		c.category, c.minDifference, c.minRatio, c.floor = categoryLoad, 0.1, 1.1, 1
	case metrics.LoadPerRequest:
		c.category, c.minDifference, c.minRatio = categoryLoad, 0.1, 1.1
	case metrics.PeakSimultaneous:
		c.category, c.minDifference, c.minRatio = categoryLoad, 10, 1.5
		if clients := &s.Config.Clients; clients.IsSequential() {
			c.minDifference = min(c.minDifference, float64(clients.Count)/4)
		}
	case metrics.PeakRate:
		c.category, c.minDifference, c.minRatio = categoryLoad, 10, 3
	case metrics.FinishedMs, metrics.LatencyP99Ms:
		c.category, c.minDifference, c.minRatio = categoryTime, 1, 1.25
	case metrics.RecoveryMs, metrics.OutageMs:
		c.category, c.minDifference, c.minRatio = categoryTime, min(1000, 0.02*sim.Milliseconds(s.Config.Duration)), 1.25
	case metrics.Duplicates:
		c.category, c.minDifference, c.minRatio = categoryDuplicates, 0.01*s.ComputeMean(metrics.Requests), 1.5
	}
	if c.metric.Unit == units.Fraction {
		c.minDifference = MinSuccessDifference
		if IsMaximizedMetric(c.metric.Name) {
			c.category, c.minRatio = categorySuccess, 1
		}
	}
	return c
}

// newRankByCriterion returns the criterion for the rank_by metric at path, with lower thresholds than newCriterion.
func newRankByCriterion(s *runner.Runs, path string) criterion {
	c := newCriterion(s, path)
	c.minRatio = min(c.minRatio, defaultMinRatio)
	if c.metric.Unit != units.Fraction {
		c.minDifference, c.floor = 0, 0
	}
	return c
}

// listDominanceCriteria returns the load, time and duplicates criteria that apply to the pair a, b.
func listDominanceCriteria(a, b *runner.Runs) (criteria []criterion) {
	continuingA, continuingB := a.Samples[0].Continuing, b.Samples[0].Continuing
	haveContinuingTraffic := slices.Contains(continuingA, true) && slices.Contains(continuingB, true)
	haveRecoveryTimes := a.HasMetric(metrics.RecoveryMs) && b.HasMetric(metrics.RecoveryMs)
	for i := range a.Metrics {
		m := &a.Metrics[i]
		haveMinSuccessRate := func() bool {
			return min(a.ComputeMean(m.FormatSiblingPath(metrics.SuccessRate)), b.ComputeMean(m.FormatSiblingPath(metrics.SuccessRate))) >= minTimedSuccessRate
		}
		var applies bool
		switch m.Name {
		case metrics.Amplification:
			applies = m.Scope == metrics.Main || m.Scope == metrics.Background
		case metrics.LoadPerRequest:
			applies = m.Scope == metrics.Dependency
		case metrics.PeakSimultaneous, metrics.Duplicates:
			applies = m.Scope == metrics.Main
		case metrics.FinishedMs:
			applies = m.Scope == metrics.Main && !continuingA[0] && !continuingB[0] && haveMinSuccessRate()
		case metrics.LatencyP99Ms:
			applies = (m.Scope == metrics.Background || continuingA[0] && continuingB[0]) && haveMinSuccessRate()
		case metrics.RecoveryMs:
			applies = haveContinuingTraffic && haveRecoveryTimes
		case metrics.OutageMs:
			applies = haveContinuingTraffic && !haveRecoveryTimes
		}
		if applies && a.HasMetric(m.Path()) && b.HasMetric(m.Path()) {
			c := newCriterion(a, m.Path())
			c.minDifference = max(c.minDifference, newCriterion(b, m.Path()).minDifference)
			criteria = append(criteria, c)
		}
	}
	return criteria
}

// Difference is the advantage of Better over Worse in the mean of Metric. It reaches the thresholds of the metric's criterion.
type Difference struct {
	Metric        *metrics.Metric
	Better, Worse *runner.Runs
	// IsSignificant is the result of a paired t-test at 95%.
	IsSignificant bool

	category category
	ratio    float64 // the larger mean divided by the smaller mean
}

// isDecisive reports whether d affects the ranking: it is significant, or d.Better is healthy.
func (d Difference) isDecisive() bool { return d.IsSignificant || IsHealthy(d.Better) }

func compareByDescendingRatio(x, y Difference) int { return cmp.Compare(y.ratio, x.ratio) }

// findAdvantages returns a Difference for each of criteria in which a is better than b by the criterion's thresholds, in
// descending order of ratio.
func findAdvantages(a, b *runner.Runs, criteria ...criterion) (advantages []Difference) {
	for _, c := range criteria {
		path := c.metric.Path()
		low, high := max(a.ComputeMean(path), c.floor), b.ComputeMean(path)
		if IsMaximizedMetric(c.metric.Name) {
			low, high = high, low
		}
		if high > low && high-low >= c.minDifference-epsilon && high >= low*c.minRatio {
			advantages = append(advantages, Difference{
				Metric: c.metric, Better: a, Worse: b, IsSignificant: stats.HasSignificantDifference(a.ListValues(path), b.ListValues(path)),
				category: c.category, ratio: high / max(low, c.minDifference, epsilon),
			})
		}
	}
	slices.SortStableFunc(advantages, compareByDescendingRatio)
	return advantages
}

// MeetsPrecisionTarget reports whether the 95% confidence half-width of every metric that ranks s, including those in rankBy, is at most
// half of the metric's ranking threshold.
func MeetsPrecisionTarget(s *runner.Runs, rankBy []string) bool {
	criteria := listDominanceCriteria(s, s)
	for _, path := range slices.Concat([]string{metrics.OverallGoodput, metrics.SuccessRate}, rankBy) {
		if s.HasMetric(path) {
			criteria = append(criteria, newCriterion(s, path))
		}
	}
	return !slices.ContainsFunc(criteria, func(c criterion) bool {
		mean, margin := stats.ComputeMeanAndMargin(s.ListValues(c.metric.Path()))
		return !(2*margin <= max(c.minDifference, mean*(c.minRatio-1)))
	})
}
