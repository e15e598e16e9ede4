// Package tune searches for the retry policy that meets a set of conditions at the lowest cost.
package tune

import (
	"cmp"
	"context"
	"slices"
	"time"

	"example.com/retrystorm/internal/analysis/constraint"
	"example.com/retrystorm/internal/analysis/runner"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/limits"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/internal/evaluation/condition"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/importer/registry"
	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

// tunedName is the name of a strategy that the search found.
const tunedName = "tuned"

// loadMetric is the load axis of the trade-off. tuner.timeMetric is the other axis.
const loadMetric = metrics.PeakRate

// Options configures [Run].
type Options struct {
	Needs    []string // conditions such as "success_rate >= 0.99", checked for each run
	Minimize string   // the name of the cost metric
	// Candidates is the number of policies that the search proposes; 0 means 300.
	Candidates int
	// Progress is called as the search advances, one call at a time. The total is an estimate.
	Progress func(done, total int)
	// MaxBytes lowers the limit on one run's live state from sim.MaxBytes.
	MaxBytes int64
}

// Run finds one policy for every scenario in all. It varies base, multiplier, cap, jitter, attempts and budget. Other keys are
// inherited from the first strategy; timeout and deadline are inherited from each scenario's first strategy.
func Run(ctx context.Context, all []*scenarios.Scenario, opts Options) (*Result, error) {
	t, err := newTuner(all, opts)
	if err != nil {
		return nil, err
	}
	if err := t.addBaselines(ctx); err != nil {
		return nil, err
	}
	cost := &objective{score: t.computeCostScore}
	if err := t.searchPolicySpace(ctx, cost); err != nil {
		return nil, err
	}
	winner, confirmationRuns, err := t.selectBestCandidate(ctx, cost)
	if err != nil {
		return nil, err
	}
	return t.buildResult(ctx, winner, confirmationRuns)
}

type tuner struct {
	runner        *runner.Runner
	scenarios     []*scenarios.Scenario
	opts          Options
	conditions    []condition.Condition
	costMetric    string
	timeMetric    string // the metric for client waiting time
	space         space
	warnings      []string
	noClientCount string

	pool     []*candidate
	tried    map[settings]*candidate
	progress int
}

func newTuner(all []*scenarios.Scenario, opts Options) (*tuner, error) {
	opts.Candidates = cmp.Or(opts.Candidates, limits.DefaultCandidates)
	switch {
	case len(all) == 0 || len(all) > limits.TuneScenarios:
		return nil, input.Errorf("tune got %d scenarios, expected 1 to %d", len(all), limits.TuneScenarios)
	case opts.Candidates < 0 || opts.Candidates > limits.Candidates:
		return nil, input.Errorf("candidates is %d, expected 1 to %d", opts.Candidates, limits.Candidates)
	}
	t := &tuner{runner: runner.New(opts.MaxBytes), scenarios: all, opts: opts, timeMetric: metrics.FinishedMs, tried: map[settings]*candidate{}}
	for _, sc := range all {
		var err error
		if t.conditions, err = constraint.Parse(opts.Needs, sc); err != nil {
			return nil, err
		}
		if t.costMetric, err = findCostMetric(opts.Minimize, sc); err != nil {
			return nil, err
		}
		caveats, err := constraint.CheckMeasurements(sc)
		if err != nil {
			return nil, err
		}
		t.warnings = append(t.warnings, caveats...)
		if err := checkSettingOverrides(sc); err != nil {
			return nil, err
		}
		t.space.maxCap = max(t.space.maxCap, sc.Duration, time.Millisecond)
		if sc.Clients.Arrival != sim.Herd && sc.Clients.Requests == strategies.Unlimited {
			t.timeMetric = metrics.LatencyP99Ms // With continuous traffic, finished_ms always equals duration.
		}
	}
	t.space.includesBudgets = t.allowsBudgets()
	return t, nil
}

// searchedKeys are the policy keys that every candidate replaces.
var searchedKeys = []string{"backoff", "base", "base_on", "multiplier", "cap", "jitter", "added_jitter", "first_waits", "ceiling", "attempts", "budget"}

// checkSettingOverrides rejects a setting that the first strategy overrides, because every candidate inherits that override. A
// setting of one of searchedKeys applies only to the scenario's strategies, and is accepted.
func checkSettingOverrides(sc *scenarios.Scenario) error {
	for _, u := range sc.UnappliedSettings() {
		segments := schema.SplitPath(u.Key)
		isSearched := len(segments) > 1 && segments[0] == "policy" && slices.Contains(searchedKeys, segments[1])
		if u.Strategy == sc.Strategies[0].Name && !isSearched {
			return input.Errorf("%s, and every candidate inherits the keys of that strategy: select another first strategy with --strategies, or set the key in that strategy", u)
		}
	}
	return nil
}

func findCostMetric(path string, sc *scenarios.Scenario) (string, error) {
	known := metrics.ListForConfig(&sc.Config)
	m, err := condition.FindMetric(path, known)
	if err != nil {
		paths := make([]string, len(known))
		for i := range known {
			paths[i] = known[i].Path()
		}
		return "", input.Errorf("%v to minimize: %s", err, input.FormatSuggestion(path, paths))
	}
	return m.Path(), nil
}

// allowsBudgets reports whether the search includes budgets. With herd arrivals, a budget is equivalent to a limit on attempts.
func (t *tuner) allowsBudgets() bool {
	for _, sc := range t.scenarios {
		_, err := sc.With(scenarios.Setting{Key: "strategies.with a budget", Value: "{budget: {kind: tokens, size: 1}}"})
		if err != nil && sc.Clients.Arrival == sim.Poisson {
			t.noClientCount = sc.Name
			return false
		}
	}
	return slices.ContainsFunc(t.scenarios, func(sc *scenarios.Scenario) bool { return sc.Clients.Arrival != sim.Herd })
}

// buildTemplate returns the strategy from which candidates inherit the keys that are not tuned.
func (t *tuner) buildTemplate() scenarios.Strategy {
	first := t.scenarios[0].Strategies[0]
	template := scenarios.Strategy{Name: tunedName, Policy: first.Policy}
	if len(t.scenarios) == 1 {
		template.Set = first.Set
	}
	return template
}

// addBaselines adds the strategies to compare with: those of a single scenario whose Set equals the first strategy's, and the
// built-in backoffs with the first strategy's other keys.
func (t *tuner) addBaselines(ctx context.Context) error {
	var baselines []scenarios.Strategy
	for _, s := range t.scenarios[0].Strategies {
		if len(t.scenarios) == 1 && slices.Equal(s.Set, t.buildTemplate().Set) {
			baselines = append(baselines, s)
		}
	}
	for _, standard := range registry.ListStrategies() {
		if standard.Library != "" || slices.ContainsFunc(baselines, func(s scenarios.Strategy) bool { return s.Name == standard.Name }) {
			continue
		}
		builtin, err := scenarios.ResolveStrategy(standard.Name, scenarios.Options{})
		if err != nil {
			return err
		}
		baseline := t.buildTemplate()
		baseline.Name = standard.Name
		baseline.Policy.Backoff = builtin.Policy.Backoff
		baseline.Policy.Jitter = builtin.Policy.Jitter
		if builtin.Policy.Attempts == 1 {
			baseline.Policy.Attempts = 1
		}
		baselines = append(baselines, baseline)
	}
	for _, baseline := range baselines {
		c, err := t.addCandidate(ctx, baseline)
		if err != nil {
			return err
		}
		if err := c.runs.Extend(ctx, searchRuns, (*constraint.Counters).HasFailure); err != nil {
			return err
		}
	}
	return nil
}

func (t *tuner) reportProgress() {
	t.progress++
	if t.opts.Progress != nil {
		total := t.opts.Candidates * 5 / 4
		t.opts.Progress(min(t.progress, total-1), total)
	}
}
