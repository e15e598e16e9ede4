// Package sweep runs a scenario at every combination of the values of one or more keys. Sharding and merging a sweep, or
// stopping and resuming it, does not change its result.
package sweep

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sort"
	"sync"

	"example.com/retrystorm/internal/analysis/runner"
	"example.com/retrystorm/internal/analysis/summary"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/shard"
	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/sim"
)

// Options configures [Run]. The zero value runs all points.
type Options struct {
	// Shard selects one partition of the sweep. Shard.Index starts at 1.
	Shard shard.Shard
	// Resume contains the points that an earlier call of Run completed for the same sweep.
	Resume *Result
	// Version identifies the build, so that shards from different builds are not merged.
	Version string
	// Progress is called as runs finish, one call at a time.
	Progress func(done, total int)
	// MaxBytes lowers the limit on one run's live state from sim.MaxBytes.
	MaxBytes int64
}

// Run runs sc at every point of axes, on all cores. If ctx is cancelled, it returns the error and a Result with the completed
// points, for [Options.Resume].
func Run(ctx context.Context, sc *scenarios.Scenario, axes []Axis, opts Options) (*Result, error) {
	grid, err := newGrid(ctx, sc, axes)
	if err != nil {
		return nil, err
	}
	result := &Result{Format: formatVersion, Kind: resultKind, ID: grid.id, Version: opts.Version, Shard: cmp.Or(opts.Shard, shard.Unsharded),
		Axes: axes, Notes: grid.notes, Overrides: grid.overrides, Scenario: sc, Points: []Point{}}
	if err := result.Shard.Validate(); err != nil {
		return nil, err
	}
	if earlier := opts.Resume; earlier != nil {
		if mismatch := result.describeMismatch(earlier); mismatch != "" {
			return nil, input.Errorf("the points to resume from belong to another sweep: %s. Omit --resume to start again", mismatch)
		}
		if earlier.Shard != result.Shard {
			return nil, input.Errorf("the points to resume from belong to shard %s, expected shard %s", earlier.Shard, result.Shard)
		}
		result.Points = append(result.Points, earlier.Points...)
	}

	r := sweeper{result: result, progress: opts.Progress, trials: runner.New(opts.MaxBytes)}
	for _, index := range result.Missing() {
		r.addPoint(index, grid.points[index])
	}
	err = runner.ForEach(ctx, r.total, r.executeRun)
	slices.SortFunc(result.Points, comparePointsByIndex)
	return result, err
}

// sweeper schedules the runs of all points as one sequence, so that no core is idle between points.
type sweeper struct {
	trials   *runner.Runner
	jobs     []*job
	total    int
	progress func(done, total int)

	mu     sync.Mutex // guards result, done, and each job's remaining and tasks
	result *Result
	done   int
}

// job is a pending point.
type job struct {
	index, runs int
	end         int // exclusive end of its runs in the sweep's run sequence
	remaining   int

	once  sync.Once
	tasks []task // one per strategy; allocated only while the point is in flight
	err   error
}

type task struct {
	trial   *runner.Trial
	samples []runner.Sample
	// stoppedAt is the first run that exceeded a limit, or the number of runs.
	stoppedAt int
	problem   string
}

func (r *sweeper) addPoint(index int, p gridPoint) {
	if p.validationErr != nil {
		r.result.Points = append(r.result.Points, r.result.buildPoint(index, func(int) Cell { return Cell{Problem: p.validationErr.Error()} }))
		return
	}
	n := p.runs * len(r.result.Scenario.Strategies)
	r.total += n
	r.jobs = append(r.jobs, &job{index: index, runs: p.runs, end: r.total, remaining: n})
}

// executeRun executes run n of the sweep's run sequence.
func (r *sweeper) executeRun(ctx context.Context, n int) error {
	j := r.jobs[sort.Search(len(r.jobs), func(i int) bool { return n < r.jobs[i].end })]
	j.once.Do(func() { j.err = j.prepareTasks(r.trials, r.result) })
	if j.err != nil {
		return j.err
	}
	n -= j.end - j.runs*len(j.tasks)
	t := &j.tasks[n/j.runs]
	run := n % j.runs

	r.mu.Lock()
	shouldRun := run < t.stoppedAt
	r.mu.Unlock()
	var err error
	if shouldRun {
		t.samples[run], err = t.trial.Run(ctx, run)
	}
	if _, limit := errors.AsType[*sim.LimitError](err); err != nil && !limit {
		return err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil && run < t.stoppedAt {
		t.stoppedAt = run
		t.problem = err.Error()
	}
	j.remaining--
	if j.remaining == 0 {
		r.result.Points = append(r.result.Points, r.result.buildPoint(j.index, j.buildCell))
		j.tasks = nil
	}
	r.done++
	if r.progress != nil {
		r.progress(r.done, r.total)
	}
	return nil
}

func (j *job) prepareTasks(trials *runner.Runner, result *Result) error {
	sc, err := result.Scenario.WithSweepPoint(buildSettings(result.Axes, j.index)...)
	if err != nil {
		return err
	}
	for i := range sc.Strategies {
		t, err := trials.NewTrial(sc, i)
		if err != nil {
			return err
		}
		j.tasks = append(j.tasks, task{trial: t, samples: make([]runner.Sample, j.runs), stoppedAt: j.runs})
	}
	return nil
}

// buildCell returns the result for a strategy index. It omits the metrics if any run exceeded a limit, because the completed
// runs are then a biased sample.
func (j *job) buildCell(strategy int) Cell {
	t := &j.tasks[strategy]
	if t.problem != "" {
		return Cell{Problem: t.problem}
	}
	return Cell{Strategy: summary.Summarize(t.trial, t.samples), Runs: j.runs}
}
