package constraint

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"example.com/retrystorm/internal/analysis/runner"
	"example.com/retrystorm/internal/analysis/summary"
	"example.com/retrystorm/sim"
)

// Series holds a checker's runs with consecutive indexes.
type Series struct {
	Counters
	First int // the index of the first run

	checker *Checker
	runs    []checkedRun
}

// NewSeries returns an empty series that starts at the run index first.
func (c *Checker) NewSeries(first int) *Series { return &Series{First: first, checker: c} }

// checkedRun is one run of every trial.
type checkedRun struct {
	Counters
	distance float64
	needGap  float64         // see checkResult.needGap; 0 if the run was stopped
	samples  []runner.Sample // by trial; nil if the run was stopped
}

// Extend adds runs until there are limit of them, shouldStop returns true, or a run exceeds an engine limit. It uses all cores,
// but counts runs in index order, so the counters are independent of the core count.
func (s *Series) Extend(ctx context.Context, limit int, shouldStop func(*Counters) bool) error {
	isDone := func() bool { return s.Runs >= limit || s.Problem != "" || shouldStop(&s.Counters) }
	if isDone() {
		return nil
	}
	var mu sync.Mutex
	start := s.Runs
	ready := map[int]checkedRun{}
	errDone := errors.New("series stopped: the run limit or the stop condition was reached")
	err := runner.ForEach(ctx, limit-start, func(ctx context.Context, i int) error {
		run, err := s.checker.simulateAndCheckRun(ctx, s.First+start+i, true)
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		ready[start+i] = run
		for !isDone() {
			next, ok := ready[s.Runs]
			if !ok {
				return nil
			}
			s.runs = append(s.runs, next)
			AddCounters(&s.Counters, &next.Counters)
			if s.checker.OnRun != nil {
				s.checker.OnRun()
			}
		}
		return errDone
	})
	if isDone() {
		return ctx.Err() // Any other error comes from a run that was started after the last required one.
	}
	return err
}

// Complete simulates each run of s that was stopped early again, without a stop rule, so that s has all samples and faults.
func (s *Series) Complete(ctx context.Context) error {
	err := runner.ForEach(ctx, len(s.runs), func(ctx context.Context, i int) (err error) {
		if run := &s.runs[i]; run.samples == nil && run.Problem == "" {
			*run, err = s.checker.simulateAndCheckRun(ctx, s.First+i, false)
		}
		return err
	})
	s.Counters = Counters{Problem: s.Problem}
	for i := range s.runs {
		AddCounters(&s.Counters, &s.runs[i].Counters)
	}
	return err
}

// ComputeDistance returns the mean of checkResult.distance over the runs, which is 0 if all pass. It is meaningful only for ordering
// series.
func (s *Series) ComputeDistance() float64 {
	if s.Problem != "" {
		return math.Inf(1)
	}
	var sum float64
	for i := range s.runs {
		sum += s.runs[i].distance
	}
	return sum / float64(max(s.Runs, 1))
}

// CompareSeries orders the completed series a and b: by the fraction of failed runs, then by the mean of checkResult.needGap,
// and then by [Series.ComputeDistance], each in ascending order.
func CompareSeries(a, b *Series) int {
	return slices.Compare(a.computeSortKey(), b.computeSortKey())
}

func (s *Series) computeSortKey() []float64 {
	if s.Problem != "" {
		return []float64{math.Inf(1)}
	}
	var needGap float64
	for i := range s.runs {
		needGap += s.runs[i].needGap
	}
	runCount := float64(max(s.Runs, 1))
	return []float64{float64(s.CountFailed()) / runCount, needGap / runCount, s.ComputeDistance()}
}

// ListSamples returns the samples of the trial at trialIndex from series, which share one checker. It omits stopped runs.
func ListSamples(trialIndex int, series ...*Series) (samples []runner.Sample) {
	for _, s := range series {
		for i := range s.runs {
			if run := &s.runs[i]; run.samples != nil {
				samples = append(samples, run.samples[trialIndex])
			}
		}
	}
	return samples
}

// SummarizeTrials returns the summary of each trial over series, which must be completed. It returns nil if a run exceeded a limit.
func (c *Checker) SummarizeTrials(series ...*Series) (summaries []summary.Strategy) {
	if slices.ContainsFunc(series, func(s *Series) bool { return s.Problem != "" }) {
		return nil
	}
	for i, t := range c.Trials {
		summaries = append(summaries, summary.Summarize(t, ListSamples(i, series...)))
	}
	return summaries
}

// simulateAndCheckRun simulates and checks the run at runIndex. If stopEarly is set, it stops the run once the run cannot pass.
func (c *Checker) simulateAndCheckRun(ctx context.Context, runIndex int, stopEarly bool) (checkedRun, error) {
	run := checkedRun{Runs: 1, Faults: map[string]int{}}
	onlySLO := true
	for _, t := range c.Trials {
		var stopRule func(time.Duration, *sim.Record) error
		if stopEarly {
			stopRule = c.newStopRule(t)
		}
		sample, err := t.RunWithCheck(ctx, runIndex, stopRule)
		if stopped, ok := errors.AsType[*stoppedError](err); ok {
			return checkedRun{Runs: 1, Faults: map[string]int{stopped.faults[0]: 1}, distance: run.distance + stopped.distance}, nil
		}
		if _, ok := errors.AsType[*sim.LimitError](err); ok {
			return checkedRun{Runs: 1, Problem: err.Error()}, nil
		}
		if err != nil {
			return checkedRun{}, err
		}
		f := c.checkSample(t, sample)
		for _, fault := range f.faults {
			run.Faults[fault] = 1
		}
		onlySLO = onlySLO && (f.onlySLO || len(f.faults) == 0)
		if sample.Inconclusive {
			run.NearFullLoad = 1
		}
		run.distance += f.distance
		run.needGap += f.needGap
		run.samples = append(run.samples, sample)
	}
	switch {
	case len(run.Faults) == 0:
		run.Passed = 1
	case onlySLO:
		run.OnlySLO = 1
	}
	return run, nil
}
