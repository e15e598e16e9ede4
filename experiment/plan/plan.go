// Package plan finds the boundary value of one scenario key at which a strategy stops meeting a set of conditions, such as the
// minimum worker count, the maximum load or the maximum outage duration.
package plan

import (
	"context"
	"slices"

	"example.com/retrystorm/internal/analysis/constraint"
	"example.com/retrystorm/internal/analysis/keyrange"
	"example.com/retrystorm/internal/analysis/runner"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/sim"
)

// formatVersion is the version of the JSON encoding of [Result].
const formatVersion = 1

// Result contains the boundary value for each strategy of a scenario.
type Result struct {
	Format int      `json:"format"`
	Kind   string   `json:"kind"`
	Find   Range    `json:"find"`
	Needs  []string `json:"needs"`
	// RequiresSLO is set if a run also had to be steady or recovered. A stuck run never passes.
	RequiresSLO bool `json:"requires_slo"`
	// Share is the minimum fraction of passing runs at each confirmed value, at the level Confidence.
	Share      float64 `json:"share"`
	Confidence float64 `json:"confidence"`
	// Current is the key's value in the scenario, or nil if that is not a number or a duration.
	Current    *keyrange.Value `json:"current"`
	Strategies []Strategy      `json:"strategies"`
	// Skipped lists the strategies that the key does not affect. They are not searched, and are not in Strategies.
	Skipped []scenarios.UnappliedSetting `json:"skipped,omitempty"`
	// Excluded contains, for each trimmed end of the range, the nearest value at which the scenario is invalid.
	Excluded []constraint.Evaluation `json:"excluded,omitempty"`
	// Warnings lists the scenario's estimated inputs, and the strategies that override the key.
	Warnings []string            `json:"warnings,omitempty"`
	Scenario *scenarios.Scenario `json:"scenario"`
}

// Unmet returns the names of the strategies for which no value meets the conditions in r.Needs.
func (r *Result) Unmet() (names []string) {
	for _, s := range r.Strategies {
		if s.Outcome == constraint.None {
			names = append(names, s.Name)
		}
	}
	return names
}

// Strategy is the search result for one strategy.
type Strategy struct {
	Name string `json:"name"`
	// Value is the boundary, or nil if there is not exactly one. Its Number is in nanoseconds for a duration.
	Value *keyrange.Value `json:"value"`
	// Outcome is "at-least", "at-most", "all", "none" or "not-monotonic".
	Outcome constraint.Outcome `json:"outcome"`
	// From and To bound the values that meet the conditions: the longest interval, if there are several.
	From *keyrange.Value `json:"from"`
	To   *keyrange.Value `json:"to"`
	// Confirmed contains the confirmation runs at each boundary or, if there is none, at the ends of the range.
	Confirmed []constraint.Evaluation `json:"confirmed"`
	// Beyond is the first value past the boundary that has a failed run or, if Outcome is "none", the value closest to passing.
	Beyond *constraint.Evaluation `json:"beyond,omitempty"`
	// Flat is set if Outcome is "none" and all values are equally far from passing.
	Flat bool `json:"flat,omitempty"`
	// Tried lists every evaluated value in ascending order. The runs of a failing value stop early.
	Tried []constraint.Evaluation `json:"tried"`
}

// Options configures [Run].
type Options struct {
	// Progress is called as runs finish, one call at a time. The total is an estimate.
	Progress func(done, total int)
	// MaxBytes lowers the limit on one run's live state from sim.MaxBytes.
	MaxBytes int64
}

// estimatedRunCount is the typical number of runs to find one boundary. It scales the progress total.
const estimatedRunCount = 200

// Run searches the range find for each strategy of sc. conditionTexts lists conditions such as "success_rate >= 0.99", which
// are checked for each run.
func Run(ctx context.Context, sc *scenarios.Scenario, find Range, conditionTexts []string, opts Options) (*Result, error) {
	conditions, err := constraint.Parse(conditionTexts, sc)
	if err != nil {
		return nil, err
	}
	result := &Result{
		Format: formatVersion, Kind: "plan", Find: find, Needs: constraint.FormatConditions(conditions), RequiresSLO: constraint.RequiresSLO(conditions),
		Share: constraint.MinPassRate, Confidence: constraint.Confidence, Current: findCurrentValue(sc, find), Scenario: sc,
	}
	if result.Warnings, err = constraint.CheckMeasurements(sc); err != nil {
		return nil, err
	}
	first, last, err := result.findValidRange()
	if err != nil {
		return nil, err
	}
	runner := runner.New(opts.MaxBytes)
	searchCount := len(sc.Strategies) - len(result.Skipped)
	for i, strategy := range sc.Strategies {
		if slices.ContainsFunc(result.Skipped, func(u scenarios.UnappliedSetting) bool { return u.Strategy == strategy.Name }) {
			continue
		}
		s := &search{runner: runner, result: result, strategy: i, conditions: conditions, first: first, last: last, points: map[int]*point{}}
		if opts.Progress != nil {
			runs := 0
			s.onRun = func() {
				runs++
				opts.Progress(len(result.Strategies)*estimatedRunCount+min(runs, estimatedRunCount-1), estimatedRunCount*searchCount)
			}
		}
		answer, err := s.run(ctx)
		if err != nil {
			return nil, err
		}
		result.Strategies = append(result.Strategies, answer)
	}
	return result, nil
}

func findCurrentValue(sc *scenarios.Scenario, find Range) *keyrange.Value {
	key, _ := scenarios.Declarations().FindKey(find.Key)
	entries, _ := sc.Entries() // On error, Result.Current is nil.
	for _, entry := range entries {
		if v, err := find.Low.Kind.ParseValue(entry.Value); err == nil && entry.Path == key.Path {
			return &keyrange.Value{Number: v, Kind: find.Low.Kind}
		}
	}
	return nil
}

// minRequests is the expected number of requests below which a run may have none.
const minRequests = 10

// buildScenario returns the scenario with the key set to the value at index, or an error if it cannot be evaluated.
func (r *Result) buildScenario(index int) (*scenarios.Scenario, error) {
	sc, err := r.Scenario.With(scenarios.Setting{Key: r.Find.Key, Value: r.Find.getValue(index).String()})
	if err != nil {
		return nil, err
	}
	if err := sc.CheckMeans(); err != nil {
		return nil, err
	}
	if sc.Clients.Arrival == sim.Poisson && sc.Clients.Rate.Requests(sc.Duration) < minRequests {
		return nil, input.Errorf("clients.rate and duration produce a mean of %.4g requests per run, expected at least %d to evaluate the conditions",
			sc.Clients.Rate.Requests(sc.Duration), minRequests)
	}
	return sc, nil
}

// findValidRange returns the first and last index at which the scenario is valid. It sets r.Excluded and r.Skipped, and appends
// to r.Warnings.
func (r *Result) findValidRange() (first, last int, err error) {
	validateIndex := func(index int) error {
		_, err := r.buildScenario(index)
		return err
	}
	last = len(r.Find.values) - 1
	scan := r.Find.selectScanIndexes(first, last)
	valid := slices.IndexFunc(scan, func(index int) bool { return validateIndex(index) == nil })
	if valid < 0 {
		return 0, 0, validateIndex(last)
	}
	trimEnd := func(end int) int {
		if validateIndex(end) == nil {
			return end
		}
		failing, passing, _ := bisectInterval(end, scan[valid], areIndexesAdjacent, func(index int) (bool, error) { return validateIndex(index) == nil, nil })
		r.Excluded = append(r.Excluded, constraint.Evaluation{Value: r.Find.getValue(failing), Problem: validateIndex(failing).Error()})
		return passing
	}
	first = trimEnd(first)
	last = trimEnd(last)
	low, _ := r.buildScenario(first)
	high, _ := r.buildScenario(last)
	r.Warnings = append(r.Warnings, keyrange.ListAddedNotes(r.Scenario, low, high)...)
	r.Skipped = high.UnappliedSettings()
	if len(r.Skipped) == len(r.Scenario.Strategies) {
		return 0, 0, input.Errorf("%s affects no strategy: %s", r.Find.Key, r.Skipped[0])
	}
	return first, last, nil
}
