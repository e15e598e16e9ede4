// Package runner simulates and evaluates the individual runs of comparisons, sweeps and searches.
package runner

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"sync"
	"time"

	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/sim"
)

// Runner holds the state that the runs of one job share. It is safe for concurrent use.
type Runner struct {
	maxBytes int64
	// largeRunSemaphore admits one large run at a time, so that peak memory does not grow with the core count.
	largeRunSemaphore chan struct{}

	mu        sync.Mutex
	baselines []*baseline
}

// New returns a runner that limits the live state of each run to maxBytes. If maxBytes is 0, the limit is [sim.MaxBytes].
func New(maxBytes int64) *Runner {
	return &Runner{maxBytes: maxBytes, largeRunSemaphore: make(chan struct{}, 1)}
}

// Trial is one strategy of a scenario, prepared for repeated runs. It is safe for concurrent use.
type Trial struct {
	Metrics  []metrics.Metric // indexed like Sample.Values
	Strategy *scenarios.Strategy
	Config   *sim.Config // includes the strategy's overrides
	SLO      verdict.SLO
	Judge    *verdict.Judge

	metricIndexes map[string]int // index in Metrics, by path
	runner        *Runner
	seed          uint64

	baseline *baseline // nil until it is needed; guarded by runner.mu
}

// Sample holds the verdict and the metric values of one run.
type Sample struct {
	verdict.Judgement
	Values []float64 // NaN where a metric is missing
}

// NewTrial returns the trial for sc.Strategies[strategy].
func (r *Runner) NewTrial(sc *scenarios.Scenario, strategy int) (*Trial, error) {
	cfg, err := sc.ConfigFor(strategy)
	if err != nil {
		return nil, err
	}
	t := &Trial{Metrics: metrics.ListForConfig(cfg), metricIndexes: map[string]int{}, Strategy: &sc.Strategies[strategy], Config: cfg, runner: r, seed: sc.Seed}
	t.SLO = verdict.SLO{SuccessRate: sc.SLO.SuccessRate, Latency: sc.SLO.Latency}
	t.Judge = verdict.NewJudge(cfg, t.SLO)
	for i := range t.Metrics {
		t.metricIndexes[t.Metrics[i].Path()] = i
	}
	return t, nil
}

// Run simulates the run with the index run. Runs with the same index have the same arrivals under every strategy, and runs with
// different indexes are independent.
func (t *Trial) Run(ctx context.Context, run int) (Sample, error) {
	sample, _, err := t.RunWithRecord(ctx, run, false)
	return sample, err
}

// RunWithRecord is like [Trial.Run], but also returns the record, with the timeline and lanes if detail is set.
func (t *Trial) RunWithRecord(ctx context.Context, run int, detail bool) (Sample, *sim.Record, error) {
	return t.simulateAndEvaluateRun(ctx, run, sim.Options{Detail: detail})
}

// RunWithCheck is like [Trial.Run], but stops at the first error from check, and returns it wrapped. See [sim.Options.Check].
func (t *Trial) RunWithCheck(ctx context.Context, run int, check func(time.Duration, *sim.Record) error) (Sample, error) {
	sample, _, err := t.simulateAndEvaluateRun(ctx, run, sim.Options{Check: check})
	return sample, err
}

func (t *Trial) simulateAndEvaluateRun(ctx context.Context, run int, opts sim.Options) (Sample, *sim.Record, error) {
	record, err := t.simulateRun(ctx, t.Config, run, opts)
	if err != nil {
		return Sample{}, nil, err
	}
	simulator := &simulator{ctx: ctx, trial: t, run: run}
	measured := metrics.Run{Record: record, Judgement: t.Judge.Judge(&record.Readings, simulator)}
	if simulator.err != nil {
		return Sample{}, nil, simulator.err
	}
	sample := Sample{Judgement: measured.Judgement, Values: make([]float64, len(t.Metrics))}
	for i := range t.Metrics {
		sample.Values[i] = t.Metrics[i].ComputeValue(&measured)
	}
	return sample, record, nil
}

func (t *Trial) simulateRun(ctx context.Context, cfg *sim.Config, run int, opts sim.Options) (*sim.Record, error) {
	var large bool
	defer func() {
		if large {
			runtime.GC() // frees this run's memory before the next large run allocates
			<-t.runner.largeRunSemaphore
		}
	}()
	opts.SlowAfter = t.SLO.Latency
	opts.MaxBytes = t.runner.maxBytes
	opts.OnLarge = func() {
		select {
		case t.runner.largeRunSemaphore <- struct{}{}:
			large = true
		case <-ctx.Done():
		}
	}
	record, err := sim.Run(ctx, cfg, &t.Strategy.Policy, sim.Mix(t.seed, uint64(run)), opts)
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("strategy %q: %w", t.Strategy.Name, err)
	}
	return record, err
}

// GetValue returns the metric at path in s, or NaN if it is missing.
func (t *Trial) GetValue(s Sample, path string) float64 {
	if i := t.FindIndex(path); i >= 0 {
		return s.Values[i]
	}
	return math.NaN()
}

// FindIndex returns the index in Sample.Values of the metric at path, or -1.
func (t *Trial) FindIndex(path string) int {
	if i, ok := t.metricIndexes[path]; ok {
		return i
	}
	return -1
}

// ListColumn returns the metric at path for each of samples.
func (t *Trial) ListColumn(samples []Sample, path string) []float64 {
	values := make([]float64, len(samples))
	i := t.FindIndex(path)
	for run := range samples {
		values[run] = math.NaN()
		if i >= 0 {
			values[run] = samples[run].Values[i]
		}
	}
	return values
}
