// Package advise applies each standard remedy to one strategy, the base strategy, and compares the results with those of the
// unchanged base strategy.
package advise

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/analysis/constraint"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/sim"
)

// format is the version of a [Result]'s JSON.
const format = 1

const (
	// screeningRuns is the run count used to select the base strategy and the pairs to include in the comparison.
	screeningRuns = 3
	// maxPairs is the maximum number of pairs in the comparison.
	maxPairs = 4
)

// Options configures [Run].
type Options struct {
	// Strategy is the name of the base strategy. The default is the first strategy that violates the SLO or, if there is none, the
	// first strategy.
	Strategy string
	// Progress is called as runs finish, one call at a time. done restarts at each stage.
	Progress func(done, total int)
	// MaxBytes lowers the limit on one run's live state from sim.MaxBytes.
	MaxBytes int64
}

// Result contains the effect of each remedy on the base strategy.
type Result struct {
	Format   int    `json:"format"`
	Kind     string `json:"kind"`
	Strategy string `json:"strategy"`
	// Confirmation is the test result of the base strategy. It is nil unless that strategy met the SLO in the comparison.
	Confirmation *Confirmation `json:"confirmation,omitempty"`
	// Remedies is sorted by effect, and then by success rate.
	Remedies []*Remedy `json:"remedies"`
	// EvaluatedPairCount is the number of remedy pairs evaluated, or 0 if a single remedy is confirmed. Remedies includes at most maxPairs
	// of them, all confirmed.
	EvaluatedPairCount int `json:"pairs_tried"`
	// Comparison contains the base strategy, followed by every evaluated remedy under its Name.
	Comparison *experiment.Result `json:"comparison"`
}

// Remedy is one or two standard changes to the base strategy.
type Remedy struct {
	Name   string `json:"name"`
	Title  string `json:"title"`
	Cost   string `json:"cost"` // a drawback that the metrics do not measure
	Effect Effect `json:"effect"`
	// Confirmation is nil unless Effect is [Fixes] or [Unconfirmed].
	Confirmation *Confirmation `json:"confirmation,omitempty"`
	// Problem is the reason that the remedy was not run: the scenario would be invalid, or a run exceeded a limit.
	Problem string `json:"problem,omitempty"`
	// YAML is a strategies block that declares the remedy. Settings add it to the scenario's strategies.
	YAML     string              `json:"yaml"`
	Settings []scenarios.Setting `json:"-"`
	// Summary points to the remedy's entry in Result.Comparison, or is nil if the remedy was not run.
	Summary *experiment.Strategy `json:"-"`

	recipes  []recipe
	strategy scenarios.Strategy
}

// GetBaseStrategy returns the summary of the base strategy.
func (r *Result) GetBaseStrategy() *experiment.Strategy { return &r.Comparison.Strategies[0] }

// FilterRemediesByEffect returns the remedies whose Effect equals effect.
func (r *Result) FilterRemediesByEffect(effect Effect) []*Remedy {
	return slices.DeleteFunc(slices.Clone(r.Remedies), func(remedy *Remedy) bool { return remedy.Effect != effect })
}

// IsBaseStrategyConfirmed reports whether the base strategy is confirmed to meet the SLO.
func (r *Result) IsBaseStrategyConfirmed() bool { return r.Confirmation.isConfirmed() }

// HasConfirmedStrategy reports whether the base strategy or any remedy is confirmed to meet the SLO.
func (r *Result) HasConfirmedStrategy() bool {
	return r.IsBaseStrategyConfirmed() || len(r.FilterRemediesByEffect(Fixes)) > 0
}

type adviser struct {
	scenario *scenarios.Scenario
	opts     Options
	builder  *builder

	confirmer     constraint.Confirmer
	confirmations map[string]*Confirmation // by strategy name
}

// Run evaluates every remedy applicable to the base strategy of sc. If none is confirmed to meet the SLO, it evaluates every
// pair of them.
func Run(ctx context.Context, sc *scenarios.Scenario, opts Options) (*Result, error) {
	a := &adviser{scenario: sc, opts: opts, confirmations: map[string]*Confirmation{}}
	singles, err := a.buildSingleRemedies(ctx)
	if err != nil {
		return nil, err
	}
	result, err := a.compareRemedies(ctx, singles)
	if err != nil || result.HasConfirmedStrategy() {
		return result, err
	}
	pairs, evaluatedCount, err := a.findBestPairs(ctx, singles)
	if err == nil && len(pairs) > 0 {
		result, err = a.compareRemedies(ctx, append(singles, pairs...))
	}
	if err != nil {
		return nil, err
	}
	result.EvaluatedPairCount = evaluatedCount
	return result, nil
}

// buildSingleRemedies selects the base strategy, and builds the remedies that apply to it.
func (a *adviser) buildSingleRemedies(ctx context.Context) (remedies []*Remedy, err error) {
	index, screening, err := a.selectStrategy(ctx)
	if err != nil {
		return nil, err
	}
	baseStrategy := a.scenario.Strategies[index]
	cfg, err := a.scenario.ConfigFor(index)
	if err != nil {
		return nil, err
	}
	if a.builder, err = newBuilder(a.scenario, baseStrategy); err != nil {
		return nil, err
	}
	subject := newSubject(cfg, &baseStrategy.Policy, screening)
	subject.CountOmitted = cfg.Clients.Count == 1 && a.builder.rejectsBudgets()
	recipes, err := listApplicableRecipes(subject)
	if err != nil {
		return nil, err
	}
	for _, recipe := range recipes {
		remedy, err := a.builder.buildRemedy(recipe)
		if err != nil {
			return nil, err
		}
		if remedy != nil {
			remedies = append(remedies, remedy)
		}
	}
	return remedies, nil
}

// selectStrategy returns the index of the base strategy, and the summary of its screening runs.
func (a *adviser) selectStrategy(ctx context.Context) (index int, selected *experiment.Strategy, err error) {
	var names []string
	for i, s := range a.scenario.Strategies {
		names = append(names, s.Name)
		if a.opts.Strategy != "" && s.Name != a.opts.Strategy {
			continue
		}
		screened, err := a.screenStrategy(ctx, s, screeningRuns)
		if err != nil || !MeetsSLO(screened) {
			return i, screened, err
		}
		if selected == nil {
			index = i
			selected = screened
		}
	}
	if selected == nil {
		return 0, nil, input.Errorf("strategy %s is not in this scenario: %s", input.Quote(a.opts.Strategy), input.FormatSuggestion(a.opts.Strategy, names))
	}
	return index, selected, nil
}

// cloneScenario returns a copy of a.scenario with Strategies set to strategies. It clears Expect, which references the original
// strategies.
func (a *adviser) cloneScenario(strategies ...scenarios.Strategy) *scenarios.Scenario {
	sc := *a.scenario
	sc.Strategies = strategies
	sc.Expect = nil
	return &sc
}

// screenStrategy runs s at most runs times, and returns its summary.
func (a *adviser) screenStrategy(ctx context.Context, s scenarios.Strategy, runs int) (*experiment.Strategy, error) {
	sc := a.cloneScenario(s)
	sc.Runs = min(sc.Runs, runs)
	sc.RunsOmitted = false
	result, err := experiment.Run(ctx, sc, experiment.Options{MetricsOnly: true, MaxBytes: a.opts.MaxBytes})
	if err != nil {
		return nil, err
	}
	return &result.Strategies[0], nil
}

// screenRemedy calls [adviser.screenStrategy] for r. If a run exceeds a limit, it stores the error in r.Problem.
func (a *adviser) screenRemedy(ctx context.Context, r *Remedy, runs int) (err error) {
	if r.Problem == "" {
		r.Summary, err = a.screenStrategy(ctx, r.strategy, runs)
	}
	if limit, ok := errors.AsType[*sim.LimitError](err); ok {
		r.Problem = limit.Error()
		return nil
	}
	return err
}

// compareRemedies runs the comparison, confirms the strategies that meet the SLO in it, and sorts the remedies by effect.
func (a *adviser) compareRemedies(ctx context.Context, remedies []*Remedy) (*Result, error) {
	comparison, err := a.runComparison(ctx, remedies)
	if _, ok := errors.AsType[*sim.LimitError](err); ok {
		// Find the remedies that exceed a limit, and compare the others without them.
		for _, r := range remedies {
			if err := a.screenRemedy(ctx, r, a.scenario.Runs); err != nil {
				return nil, err
			}
		}
		comparison, err = a.runComparison(ctx, remedies)
	}
	if err != nil {
		return nil, err
	}
	result := &Result{Format: format, Kind: "advise", Strategy: a.builder.baseStrategy.Name, Remedies: append([]*Remedy{}, remedies...), Comparison: comparison}
	for _, r := range remedies {
		r.Effect = NotEvaluated
		r.Summary = nil
		r.Confirmation = nil
		if i := slices.IndexFunc(comparison.Strategies, func(s experiment.Strategy) bool { return s.Name == r.Name }); i >= 0 {
			r.Summary = &comparison.Strategies[i]
			r.Effect = classifyEffect(r.Summary, result.GetBaseStrategy())
		}
	}
	slices.SortStableFunc(result.Remedies, compareRemediesByEffect)
	if err := a.confirmResult(ctx, result); err != nil {
		return nil, err
	}
	slices.SortStableFunc(result.Remedies, compareRemediesByEffect)
	return result, nil
}

func (a *adviser) runComparison(ctx context.Context, remedies []*Remedy) (*experiment.Result, error) {
	strategies := []scenarios.Strategy{a.builder.baseStrategy}
	for _, r := range remedies {
		if r.Problem == "" {
			strategies = append(strategies, r.strategy)
		}
	}
	return experiment.Run(ctx, a.cloneScenario(strategies...), experiment.Options{Progress: a.opts.Progress, MaxBytes: a.opts.MaxBytes})
}

func compareRemediesByEffect(a, b *Remedy) int {
	if order := slices.Index(effectOrder, a.Effect) - slices.Index(effectOrder, b.Effect); order != 0 || a.Summary == nil {
		return order
	}
	rateA, _ := computeSuccessRate(a.Summary)
	rateB, _ := computeSuccessRate(b.Summary)
	return cmp.Compare(rateB, rateA)
}

// findBestPairs screens every pair of singles, and returns the best pairs that are confirmed to meet the SLO.
func (a *adviser) findBestPairs(ctx context.Context, singles []*Remedy) (best []*Remedy, evaluatedCount int, err error) {
	singles = slices.DeleteFunc(slices.Clone(singles), func(r *Remedy) bool { return r.Problem != "" })
	for i, first := range singles {
		for _, second := range singles[i+1:] {
			if hasConflict(first.recipes[0], second.recipes[0]) {
				continue
			}
			pair, err := a.builder.buildRemedy(first.recipes[0], second.recipes[0])
			if err != nil {
				return nil, 0, err
			}
			fixes, err := a.passesScreening(ctx, pair)
			if err != nil {
				return nil, 0, err
			}
			if fixes {
				best = append(best, pair)
			}
			evaluatedCount++
			if a.opts.Progress != nil {
				a.opts.Progress(evaluatedCount, len(singles)*(len(singles)-1)/2)
			}
		}
	}
	slices.SortStableFunc(best, compareRemediesByEffect)
	best, err = a.selectConfirmedPairs(ctx, best)
	return best, evaluatedCount, err
}

// passesScreening reports whether r meets the SLO in screeningRuns runs. It executes a single run first, which rejects most
// pairs.
func (a *adviser) passesScreening(ctx context.Context, r *Remedy) (bool, error) {
	for _, runs := range []int{1, screeningRuns} {
		if err := a.screenRemedy(ctx, r, runs); err != nil || r.Problem != "" || !MeetsSLO(r.Summary) {
			return false, err
		}
	}
	return true, nil
}
