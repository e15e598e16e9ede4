package constraint

import (
	"context"
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// A candidate is confirmed when independent runs show, at the level Confidence, that its pass rate is at least MinPassRate.
const (
	MinPassRate = 0.95
	Confidence  = 0.95
)

// ScreeningRuns is the number of runs that a search simulates for an undecided candidate before it starts a confirmation.
const ScreeningRuns = 60

// MaxFailures is the maximum number of failed runs in a successful confirmation.
const MaxFailures = 3

const (
	// alternativePassRate is the pass rate under the test's alternative hypothesis.
	alternativePassRate = 0.995
	// firstRiskFraction is the fraction of the total significance level, 1 - Confidence, that is allocated to the first
	// confirmation.
	firstRiskFraction = 0.8
	// runIndexStride separates the run indexes of each confirmation from those of other confirmations, searches and comparisons.
	runIndexStride = 1_000_000
)

// Confirmer confirms the candidates of one search, on run indexes that the search has not used.
//
// Each confirmation is Wald's sequential probability ratio test of MinPassRate against alternativePassRate. To correct for
// multiple testing, each rejection lowers the significance level of later tests, so that the levels sum to 1 - Confidence. An
// acceptance does not lower it: at most one candidate below MinPassRate is tested at each level before the first false
// acceptance.
//
// The first test requires 70 runs and the second 115, each with about 50 more for every failed run.
type Confirmer struct{ started, rejected int }

// Confirm simulates new runs until they confirm the trials of checker, or more than maxFailures have failed.
func (c *Confirmer) Confirm(ctx context.Context, checker *Checker, maxFailures int) (s *Series, confirmed bool, err error) {
	c.started++
	s = checker.NewSeries(c.started * runIndexStride)
	for err == nil && s.Problem == "" && s.CountFailed() <= maxFailures {
		failed := s.CountFailed()
		needed := c.computeRequiredRuns(failed)
		if s.Runs >= needed {
			return s, true, nil
		}
		err = s.Extend(ctx, needed, func(t *Counters) bool { return t.CountFailed() > failed })
	}
	c.rejected++
	return s, false, err
}

// ComputeMinRuns returns the number of runs that the next confirmation requires if no run fails.
func (c *Confirmer) ComputeMinRuns() int { return c.computeRequiredRuns(0) }

// computeRequiredRuns returns the total run count that confirms a candidate whose failure count is failed.
func (c *Confirmer) computeRequiredRuns(failed int) int {
	risk := (1 - Confidence) * firstRiskFraction
	if c.rejected > 0 {
		risk = (1 - Confidence) * (1 - firstRiskFraction) / float64(c.rejected*(c.rejected+1))
	}
	perPass := math.Log(alternativePassRate / MinPassRate)
	perFailure := math.Log((1 - MinPassRate) / (1 - alternativePassRate))
	return failed + int(math.Ceil((float64(failed)*perFailure-math.Log(risk))/perPass))
}

// HasSignificantFailures reports whether a one-sided binomial test rejects a pass rate of [MinPassRate], at a significance level of 0.005.
func (t *Counters) HasSignificantFailures() bool {
	const significanceLevel = 0.005
	return t.CountFailed() > 0 && distuv.Binomial{N: float64(t.Runs), P: 1 - MinPassRate}.Survival(float64(t.CountFailed()-1)) < significanceLevel
}

// ShouldAbandon reports whether a search should discard the candidate: t.Problem is set, or more than 1 run failed. A single
// failure may be sampling error.
func (t *Counters) ShouldAbandon() bool { return t.CountFailed() > 1 || t.Problem != "" }

// HasFailure reports whether a run failed, or Problem is set.
func (t *Counters) HasFailure() bool { return t.CountFailed() > 0 || t.Problem != "" }
