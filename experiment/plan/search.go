package plan

import (
	"cmp"
	"context"
	"slices"

	"example.com/retrystorm/internal/analysis/constraint"
	"example.com/retrystorm/internal/analysis/runner"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/evaluation/condition"
)

// The number of runs per value if no run fails.
const (
	coarseRunCount  = 2 // in the initial scan, and while locating the transition
	refinedRunCount = 8 // at the ends of the range, and at all scanned values if none fails
)

// search finds the boundary value for one strategy.
//
// It scans the range with coarseRunCount runs per value, selects the longest interval without a rejected value, and finds that
// interval's boundaries. All values use the same run numbers during the search. The reported confidence depends only on the
// confirmation runs, which use new run numbers.
type search struct {
	runner      *runner.Runner
	result      *Result
	strategy    int
	conditions  []condition.Condition
	first, last int
	onRun       func()

	points    map[int]*point // by index in the range
	confirmer constraint.Confirmer
}

// point contains the runs and confirmation state of one value.
type point struct {
	checker          *constraint.Checker
	runs             *constraint.Series // the search runs
	confirmationRuns *constraint.Series // nil until confirmation starts
	confirmed        bool
}

func (p *point) isRejected() bool {
	return !p.confirmed && (p.confirmationRuns != nil || p.runs.Problem != "" || p.runs.HasSignificantFailures())
}

func (s *search) getOrCreatePoint(index int) *point {
	if p := s.points[index]; p != nil {
		return p
	}
	checker := &constraint.Checker{Needs: s.conditions, OnRun: s.onRun}
	p := &point{checker: checker, runs: checker.NewSeries(0)}
	if t, err := s.newTrial(index); err != nil {
		p.runs.Problem = err.Error()
	} else {
		checker.Trials = []*runner.Trial{t}
	}
	s.points[index] = p
	return p
}

func (s *search) newTrial(index int) (*runner.Trial, error) {
	sc, err := s.result.buildScenario(index)
	if err != nil {
		return nil, err
	}
	return s.runner.NewTrial(sc, s.strategy)
}

func (s *search) isRejected(index int) bool { return s.getOrCreatePoint(index).isRejected() }

func (s *search) run(ctx context.Context) (Strategy, error) {
	scan := s.result.Find.selectScanIndexes(s.first, s.last)
	if err := s.scanRange(ctx, scan); err != nil {
		return Strategy{}, err
	}
	intervals, err := s.findPassingIntervals(ctx, scan)
	if err != nil {
		return Strategy{}, err
	}
	for _, in := range intervals {
		from, to, found, err := s.findBoundaries(ctx, scan, in)
		if err != nil {
			return Strategy{}, err
		}
		if found {
			return s.buildStrategyResult(ctx, from, to, len(intervals) > 1)
		}
	}
	return s.buildInfeasibleResult(ctx)
}

// scanRange evaluates the indexes in scan. If none is rejected, it confirms both ends of the range and, if its result is
// inconclusive, the value with the most failed runs.
func (s *search) scanRange(ctx context.Context, scan []int) error {
	if err := s.evaluateCandidates(ctx, coarseRunCount, scan...); err != nil {
		return err
	}
	if !slices.ContainsFunc(scan, func(index int) bool { return s.getOrCreatePoint(index).runs.Problem == "" }) {
		return input.Errorf("the simulation failed for every scanned value of %s; at %s: %s", s.result.Find.Key, s.result.Find.getValue(s.first), s.getOrCreatePoint(s.first).runs.Problem)
	}
	if slices.ContainsFunc(scan, s.isRejected) {
		return s.evaluateCandidates(ctx, refinedRunCount, s.first, s.last)
	}
	if err := s.evaluateCandidates(ctx, refinedRunCount, scan...); err != nil || slices.ContainsFunc(scan, s.isRejected) {
		return err
	}
	toConfirm := []int{s.first, s.last}
	worst := slices.MaxFunc(scan, func(a, b int) int {
		return cmp.Compare(s.getOrCreatePoint(a).runs.CountFailed(), s.getOrCreatePoint(b).runs.CountFailed())
	})
	if s.getOrCreatePoint(worst).runs.ShouldAbandon() {
		toConfirm = append(toConfirm, worst)
	}
	for _, index := range toConfirm {
		if _, err := s.confirmValue(ctx, index, constraint.MaxFailures); err != nil {
			return err
		}
	}
	return nil
}

// evaluateCandidates extends the series at each of indexes to runs runs. A series with a failure is extended to
// constraint.ScreeningRuns, or until its failure rate is statistically significant.
func (s *search) evaluateCandidates(ctx context.Context, runs int, indexes ...int) error {
	for _, index := range indexes {
		series := s.getOrCreatePoint(index).runs
		err := series.Extend(ctx, runs, (*constraint.Counters).HasSignificantFailures)
		if err == nil && series.HasFailure() {
			err = series.Extend(ctx, constraint.ScreeningRuns, (*constraint.Counters).HasSignificantFailures)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// interval is a sequence of scanned values, scan[from] to scan[to], of which none is rejected.
type interval struct{ from, to int }

// findPassingIntervals returns the intervals in descending order of length. If there are several, it first adds runs, so that
// sampling noise is not reported as a non-monotonic response.
func (s *search) findPassingIntervals(ctx context.Context, scan []int) ([]interval, error) {
	if all := s.listIntervals(scan); len(all) < 2 {
		return all, nil
	}
	if err := s.evaluateCandidates(ctx, constraint.ScreeningRuns, scan...); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(s.listIntervals(scan), func(in interval) bool {
		return !slices.ContainsFunc(scan[in.from:in.to+1], func(index int) bool { return !s.getOrCreatePoint(index).runs.ShouldAbandon() })
	}), nil
}

func (s *search) listIntervals(scan []int) (all []interval) {
	for i, index := range scan {
		switch n := len(all); {
		case s.isRejected(index):
		case n > 0 && all[n-1].to == i-1:
			all[n-1].to = i
		default:
			all = append(all, interval{i, i})
		}
	}
	slices.SortStableFunc(all, func(a, b interval) int { return cmp.Compare(b.to-b.from, a.to-a.from) })
	return all
}

// findBoundaries returns the first and last passing index of in. It searches only the sides that are not an end of the range.
func (s *search) findBoundaries(ctx context.Context, scan []int, in interval) (from, to int, found bool, err error) {
	from, to = scan[in.from], scan[in.to]
	if in.from > 0 {
		if from, found, err = s.findBoundary(ctx, scan[in.from-1], from, to); err != nil || !found {
			return 0, 0, false, err
		}
	}
	if in.to < len(scan)-1 {
		if to, found, err = s.findBoundary(ctx, scan[in.to+1], to, from); err != nil || !found {
			return 0, 0, false, err
		}
	}
	return from, to, true, nil
}

func (s *search) confirmValue(ctx context.Context, index, maxFailures int) (ok bool, err error) {
	p := s.getOrCreatePoint(index)
	if !p.confirmed && !p.isRejected() {
		p.confirmationRuns, p.confirmed, err = s.confirmer.Confirm(ctx, p.checker, maxFailures)
	}
	return p.confirmed, err
}
