package experiment

import (
	"context"
	"slices"
	"sync"

	"example.com/retrystorm/internal/analysis/headline"
	"example.com/retrystorm/internal/analysis/rank"
	"example.com/retrystorm/internal/analysis/runner"
	"example.com/retrystorm/internal/analysis/summary"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/sim"
)

// Options configures [Run]. No option changes a metric value.
type Options struct {
	// Progress is called after each run, by one goroutine at a time. total decreases when a strategy stops early.
	Progress func(done, total int)
	// Partial is called with the intermediate result after 1, 4, 16... runs, if more runs remain. The result's Scenario.Runs is its
	// run count.
	Partial func(*Result)
	// MetricsOnly omits the typical run's timeline and lanes.
	MetricsOnly bool
	// MaxBytes lowers the limit on one run's live state from [sim.MaxBytes].
	MaxBytes int64
}

// Run compares the strategies of sc, on all cores. It fails with the context's error, a [*scenarios.Error] or a
// [*sim.LimitError], and then returns a nil result.
func Run(ctx context.Context, sc *scenarios.Scenario, opts Options) (*Result, error) {
	c, err := newComparison(sc, opts)
	if err != nil {
		return nil, err
	}
	for runs := 1; runs < sc.Runs; runs++ {
		isPartialDue := opts.Partial != nil && isPowerOfFour(runs)
		isStopCheckDue := c.canStopEarly() && slices.Contains(stopCheckRunCounts, runs)
		if !isPartialDue && !isStopCheckDue {
			continue
		}
		if err := c.extendRuns(ctx, runs); err != nil {
			return nil, err
		}
		if isStopCheckDue {
			if err := c.stopConvergedStrategies(ctx); err != nil {
				return nil, err
			}
		}
		if isPartialDue && len(c.listActiveStrategies()) > 0 {
			partial, err := c.buildResult(ctx)
			if err != nil {
				return nil, err
			}
			opts.Partial(partial)
		}
	}
	if err := c.extendRuns(ctx, sc.Runs); err != nil {
		return nil, err
	}
	return c.buildResult(ctx)
}

func isPowerOfFour(n int) bool { return n == 1 || n%4 == 0 && isPowerOfFour(n/4) }

// comparison is the state of one call of [Run].
type comparison struct {
	scenario   *scenarios.Scenario
	opts       Options
	strategies []*strategyRuns

	progressMu  sync.Mutex
	done, total int
}

// strategyRuns contains a strategy's completed runs and its early-stopping state.
type strategyRuns struct {
	runner.Runs
	stopped       bool // the strategy has stopped early
	nearThreshold bool // a probe had a different verdict, so the strategy cannot stop early

	detailedRecords [detailedRunCount]*sim.Record // the first runs, with their timelines
	rerun           *sim.Record                   // the run at rerunIndex, repeated to record its timeline
	rerunIndex      int
}

func newComparison(sc *scenarios.Scenario, opts Options) (*comparison, error) {
	if err := sc.Check(); err != nil {
		return nil, err
	}
	c := &comparison{scenario: sc, opts: opts, total: sc.Runs * len(sc.Strategies)}
	trialRunner := runner.New(opts.MaxBytes)
	for i := range sc.Strategies {
		t, err := trialRunner.NewTrial(sc, i)
		if err != nil {
			return nil, err
		}
		if len(t.Metrics)*c.total > runner.MaxValues {
			return nil, input.Errorf("runs is %d, which with %d strategies of %d metrics each exceeds the limit of %d million values; lower runs",
				sc.Runs, len(sc.Strategies), len(t.Metrics), runner.MaxValues/1_000_000)
		}
		c.strategies = append(c.strategies, &strategyRuns{Trial: t})
	}
	return c, nil
}

// listActiveStrategies returns the strategies that have not stopped early.
func (c *comparison) listActiveStrategies() []*strategyRuns {
	return slices.DeleteFunc(slices.Clone(c.strategies), func(s *strategyRuns) bool { return s.stopped })
}

// extendRuns simulates each active strategy until len(Samples) equals runs.
func (c *comparison) extendRuns(ctx context.Context, runs int) error {
	active := c.listActiveStrategies()
	if len(active) == 0 {
		return nil
	}
	previousRuns := len(active[0].Samples)
	for _, s := range active {
		s.Samples = append(s.Samples, make([]runner.Sample, runs-previousRuns)...)
	}
	return runner.ForEach(ctx, (runs-previousRuns)*len(active), func(ctx context.Context, i int) error {
		s := active[i%len(active)]
		run := previousRuns + i/len(active)
		detail := run < detailedRunCount && !c.opts.MetricsOnly
		sample, record, err := s.RunWithRecord(ctx, run, detail)
		if err != nil {
			return err
		}
		s.Samples[run] = sample
		if detail {
			s.detailedRecords[run] = record
		}
		c.reportProgress(1, 0)
		return nil
	})
}

// reportProgress adds completed to c.done, subtracts skipped from c.total, and calls Options.Progress.
func (c *comparison) reportProgress(completed, skipped int) {
	c.progressMu.Lock()
	defer c.progressMu.Unlock()
	c.done += completed
	c.total -= skipped
	if c.opts.Progress != nil {
		c.opts.Progress(c.done, c.total)
	}
}

// buildResult summarizes the completed runs.
func (c *comparison) buildResult(ctx context.Context) (*Result, error) {
	sc := *c.scenario
	sc.Runs = 0
	r := &Result{Format: Format, Scenario: &sc, Notes: sc.Notes, Strategies: make([]Strategy, len(c.strategies))}
	err := runner.ForEach(ctx, len(c.strategies), func(ctx context.Context, i int) error {
		s := c.strategies[i]
		r.Strategies[i] = summary.Summarize(s.Trial, s.Samples)
		typical := s.selectTypicalRun()
		r.Strategies[i].Evidence = headline.FormatEvidence(&s.Runs, typical)
		if c.opts.MetricsOnly {
			return nil
		}
		return s.addTypicalRun(ctx, typical, &r.Strategies[i])
	})
	if err != nil {
		return nil, err
	}
	var all []*runner.Runs
	for _, s := range c.strategies {
		all = append(all, s.CloneWithCache())
		sc.Runs = max(sc.Runs, len(s.Samples))
	}
	ranking := rank.Rank(all, sc.RankBy)
	r.Summary = Summary{Best: listStrategyNames(ranking.Best), Text: headline.Format(ranking)}
	for _, difference := range ranking.Reason.Differences {
		r.Summary.DecidedBy = append(r.Summary.DecidedBy, difference.Metric.Path())
	}
	for _, group := range ranking.Groups {
		r.Summary.Ranking = append(r.Summary.Ranking, listStrategyNames(group))
	}
	r.Checks = checkExpectations(sc.Expect, all)
	r.Unchecked = sc.UncheckedExpectations()
	r.Warnings = append(headline.ListWarnings(&sc, all), formatUncheckedWarning(r.Unchecked)...)
	return r, nil
}

func listStrategyNames(strategies []*runner.Runs) []string {
	names := make([]string, len(strategies))
	for i, s := range strategies {
		names[i] = s.Name()
	}
	return names
}
