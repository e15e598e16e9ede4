package plan

import (
	"cmp"
	"context"

	"example.com/retrystorm/internal/analysis/constraint"
)

const (
	// consecutivePassCount is the number of passing runs that qualifies a value for confirmation if the slope is steep.
	consecutivePassCount = 16
	// steepSlope is the maximum relative difference, on a steep slope, between the value at which half of the runs fail and the
	// value at which few fail.
	steepSlope = 0.05
	// precision is the relative tolerance of a boundary on a gradual slope.
	precision = 0.01
	// maxSafetyMargin is the maximum relative difference between the reported boundary and the nearest rejected value.
	maxSafetyMargin = 0.03
)

// indexPredicate reports whether the value at index passes.
type indexPredicate func(index int) (bool, error)

// findBoundary returns the confirmed index nearest to failing. It bisects between failing and near, and may search as far as
// limit.
//
// It first locates the transition, where about 50% of runs fail, and then moves toward limit until the failure rate is low. On
// a steep slope, a small margin has a negligible effect on the boundary and avoids most of the runs. On a gradual slope, or if
// one step is a large relative change such as one worker, it uses more runs to reduce the uncertainty.
func (s *search) findBoundary(ctx context.Context, failing, near, limit int) (index int, found bool, err error) {
	transition, _, err := bisectInterval(failing, near, areIndexesAdjacent, s.newCoarseCheck(ctx))
	if err != nil {
		return 0, false, err
	}
	_, index, found, err = searchIndexExponentially(transition, limit, 1, s.newRunCheck(ctx, consecutivePassCount, (*constraint.Counters).HasFailure))
	if err != nil {
		return 0, false, err
	}
	maxFailures := constraint.MaxFailures
	steep := found && s.result.Find.isWithinTolerance(steepSlope, transition, index)
	switch {
	case steep:
		index = moveIndexToward(index, limit, s.computeMargin(transition, index, limit))
		if index != limit && s.result.Find.isWithinTolerance(precision, index, moveIndexToward(index, limit, 1)) {
			maxFailures = 0 // The next value is within precision, and more likely to pass.
		}
	case !found || !areIndexesAdjacent(transition, index):
		if index, found, err = s.screenValues(ctx, transition, limit); err != nil || !found {
			return 0, false, err
		}
	}
	if found, err = s.confirmValue(ctx, index, maxFailures); err != nil || found {
		return index, found, err
	}
	confirmIndex := func(index int) (bool, error) { return s.confirmValue(ctx, index, constraint.MaxFailures) }
	// Scale the initial step to the distance from the transition.
	step := max(1, computeIndexDistance(transition, index)/8)
	if steep {
		step = 1 + computeIndexDistance(transition, index)/2
	}
	failing, index, found, err = searchIndexExponentially(index, limit, step, confirmIndex)
	if err != nil || !found {
		return 0, false, err
	}
	// The step doubles, so it may have skipped a passing value much nearer to the transition.
	_, index, err = bisectInterval(failing, index, s.newToleranceCheck(maxSafetyMargin), confirmIndex)
	return index, err == nil, err
}

// computeMargin returns the number of steps to add to index, away from a steep transition, before the first confirmation. A
// deterministic boundary needs no margin.
func (s *search) computeMargin(transition, index, limit int) int {
	steps := computeIndexDistance(transition, index) / 4
	if p := s.getOrCreatePoint(transition); p.runs.Passed > 0 && s.result.Find.isWithinTolerance(precision, index, moveIndexToward(index, limit, 1)) {
		return max(steps, 1)
	}
	return steps
}

// screenValues returns the index nearest to transition that passes constraint.ScreeningRuns runs.
func (s *search) screenValues(ctx context.Context, transition, limit int) (index int, found bool, err error) {
	passes := s.newRunCheck(ctx, constraint.ScreeningRuns, (*constraint.Counters).ShouldAbandon)
	failing, index, found, err := searchIndexExponentially(transition, limit, 1, passes)
	if err != nil || !found {
		return 0, false, err
	}
	_, index, err = bisectInterval(failing, index, s.newToleranceCheck(precision), passes)
	return index, err == nil, err
}

// newToleranceCheck returns a function that reports whether two indexes are adjacent, or their values are within the relative
// tolerance.
func (s *search) newToleranceCheck(tolerance float64) func(a, b int) bool {
	return func(a, b int) bool {
		return areIndexesAdjacent(a, b) || s.result.Find.isWithinTolerance(tolerance, a, b)
	}
}

// newRunCheck returns a predicate that extends the series at an index to runs runs, and stops early if rejects returns true.
func (s *search) newRunCheck(ctx context.Context, runs int, rejects func(*constraint.Counters) bool) indexPredicate {
	return func(index int) (bool, error) {
		p := s.getOrCreatePoint(index)
		err := p.runs.Extend(ctx, runs, rejects)
		return !rejects(&p.runs.Counters) && !p.isRejected(), err
	}
}

// newCoarseCheck returns a predicate that uses coarseRunCount runs. One failure may be random, so after a failure it uses
// refinedRunCount runs.
func (s *search) newCoarseCheck(ctx context.Context) indexPredicate {
	return func(index int) (bool, error) {
		if ok, err := s.newRunCheck(ctx, coarseRunCount, (*constraint.Counters).HasFailure)(index); ok || err != nil {
			return ok, err
		}
		return s.newRunCheck(ctx, refinedRunCount, (*constraint.Counters).ShouldAbandon)(index)
	}
}

// bisectInterval narrows the interval between a failing and a passing index, in either order, until isConverged returns true.
func bisectInterval(failing, passing int, isConverged func(a, b int) bool, passes indexPredicate) (lastFailing, firstPassing int, err error) {
	for !isConverged(failing, passing) {
		middle := (failing + passing) / 2
		ok, err := passes(middle)
		switch {
		case err != nil:
			return 0, 0, err
		case ok:
			passing = middle
		default:
			failing = middle
		}
	}
	return failing, passing, nil
}

// searchIndexExponentially moves from failing toward limit, doubling step each time, until an index passes.
func searchIndexExponentially(failing, limit, step int, passes indexPredicate) (lastFailing, passing int, found bool, err error) {
	for failing != limit {
		passing = moveIndexToward(failing, limit, step)
		if found, err = passes(passing); err != nil || found {
			break
		}
		failing = passing
		step *= 2
	}
	return failing, passing, found, err
}

// moveIndexToward returns index moved by steps toward limit, clamped to limit.
func moveIndexToward(index, limit, steps int) int {
	return index + cmp.Compare(limit, index)*min(steps, computeIndexDistance(index, limit))
}

func computeIndexDistance(a, b int) int { return max(a-b, b-a) }

func areIndexesAdjacent(a, b int) bool { return computeIndexDistance(a, b) <= 1 }
