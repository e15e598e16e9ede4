package plan

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"example.com/retrystorm/internal/analysis/constraint"
)

// buildStrategyResult returns the result for the passing interval between the indexes from and to, inclusive.
func (s *search) buildStrategyResult(ctx context.Context, from, to int, severalIntervals bool) (a Strategy, err error) {
	a = Strategy{Name: s.getStrategyName(), From: new(s.result.Find.getValue(from)), To: new(s.result.Find.getValue(to))}
	boundaries := slices.Compact([]int{from, to})
	switch {
	case severalIntervals || from > s.first && to < s.last:
		a.Outcome = constraint.NotMonotonic
	case from > s.first:
		a.Outcome = constraint.AtLeast
		a.Value = a.From
		boundaries = []int{from}
		a.Beyond, err = s.summarizeFailure(ctx, s.findFirstFailure(from, s.first))
	case to < s.last:
		a.Outcome = constraint.AtMost
		a.Value = a.To
		boundaries = []int{to}
		a.Beyond, err = s.summarizeFailure(ctx, s.findFirstFailure(to, s.last))
	default:
		a.Outcome = constraint.All
	}
	for _, index := range boundaries {
		if p := s.getOrCreatePoint(index); p.confirmed && err == nil {
			var evaluation constraint.Evaluation
			evaluation, err = s.summarizeRuns(ctx, index, p.confirmationRuns)
			a.Confirmed = append(a.Confirmed, evaluation)
		}
	}
	a.Tried = s.listEvaluations()
	return a, err
}

// buildInfeasibleResult returns the result of a search that confirmed no value. Its Beyond field is the value closest to
// passing.
func (s *search) buildInfeasibleResult(ctx context.Context) (Strategy, error) {
	// Exclude values without a failed run: they have too few runs to compare with the others.
	failed := slices.DeleteFunc(s.listEvaluatedIndexes(), func(index int) bool { return !s.hasFailedRun(index) })
	for _, index := range failed {
		if err := s.getOrCreatePoint(index).getLatestSeries().Complete(ctx); err != nil {
			return Strategy{}, err
		}
	}
	compareDistances := func(a, b int) int {
		return constraint.CompareSeries(s.getOrCreatePoint(a).getLatestSeries(), s.getOrCreatePoint(b).getLatestSeries())
	}
	closest := slices.MinFunc(failed, compareDistances)
	flat := len(failed) == len(s.points) && slices.MaxFunc(failed, compareDistances) == closest
	closestFailure, err := s.summarizeFailure(ctx, closest)
	return Strategy{Name: s.getStrategyName(), Outcome: constraint.None, Confirmed: []constraint.Evaluation{}, Beyond: closestFailure, Flat: flat, Tried: s.listEvaluations()}, err
}

func (s *search) getStrategyName() string { return s.result.Scenario.Strategies[s.strategy].Name }

// listEvaluatedIndexes returns the indexes of the evaluated values in ascending order.
func (s *search) listEvaluatedIndexes() []int { return slices.Sorted(maps.Keys(s.points)) }

// findFirstFailure returns the first index from boundary toward end that has a failed run. A nearer index may have passed a few
// search runs without being confirmed.
func (s *search) findFirstFailure(boundary, end int) int {
	index := moveIndexToward(boundary, end, 1)
	for index != end && (s.points[index] == nil || !s.hasFailedRun(index)) {
		index = moveIndexToward(index, end, 1)
	}
	return index
}

func (s *search) hasFailedRun(index int) bool {
	evaluation := s.aggregateRuns(index, s.getOrCreatePoint(index).listSeries()...)
	return evaluation.HasFailure()
}

func (s *search) summarizeFailure(ctx context.Context, index int) (*constraint.Evaluation, error) {
	evaluation, err := s.summarizeRuns(ctx, index, s.getOrCreatePoint(index).listSeries()...)
	return &evaluation, err
}

func (s *search) listEvaluations() (evaluations []constraint.Evaluation) {
	for _, index := range s.listEvaluatedIndexes() {
		evaluations = append(evaluations, s.aggregateRuns(index, s.getOrCreatePoint(index).listSeries()...))
	}
	return evaluations
}

// aggregateRuns sums the counters of series for the value at index.
func (s *search) aggregateRuns(index int, series ...*constraint.Series) constraint.Evaluation {
	evaluation := constraint.Evaluation{Value: s.result.Find.getValue(index)}
	for _, runs := range series {
		constraint.AddCounters(&evaluation.Counters, &runs.Counters)
	}
	return evaluation
}

// summarizeRuns returns the result of [search.aggregateRuns] with the verdict and metrics of the runs.
func (s *search) summarizeRuns(ctx context.Context, index int, series ...*constraint.Series) (constraint.Evaluation, error) {
	for _, runs := range series {
		if err := runs.Complete(ctx); err != nil {
			return constraint.Evaluation{}, err
		}
	}
	evaluation := s.aggregateRuns(index, series...)
	if summaries := s.getOrCreatePoint(index).checker.SummarizeTrials(series...); summaries != nil {
		evaluation.Summary = &summaries[0]
	}
	return evaluation, nil
}

// listSeries returns the search runs and, if they exist, the confirmation runs.
func (p *point) listSeries() []*constraint.Series {
	if p.confirmationRuns == nil {
		return []*constraint.Series{p.runs}
	}
	return []*constraint.Series{p.runs, p.confirmationRuns}
}

// getLatestSeries returns the confirmation runs if they exist, and otherwise the search runs.
func (p *point) getLatestSeries() *constraint.Series { return cmp.Or(p.confirmationRuns, p.runs) }
