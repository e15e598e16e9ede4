package advise

import (
	"context"

	"example.com/retrystorm/internal/analysis/constraint"
	"example.com/retrystorm/internal/analysis/runner"
	"example.com/retrystorm/scenarios"
)

// Confirmation is the result of testing a strategy against the SLO on seeds that no comparison uses.
type Confirmation struct {
	// Confirmed is set if, with 95% confidence, at least 95% of the strategy's runs meet the SLO.
	Confirmed bool `json:"confirmed"`
	constraint.Counters
}

// isConfirmed reports whether the test was run and accepted the strategy.
func (c *Confirmation) isConfirmed() bool { return c != nil && c.Confirmed }

// confirmStrategy runs the sequential test of [constraint.Confirmer] on s, and caches the result by s.Name.
func (a *adviser) confirmStrategy(ctx context.Context, s scenarios.Strategy) (*Confirmation, error) {
	if cached := a.confirmations[s.Name]; cached != nil {
		return cached, nil
	}
	t, err := runner.New(a.opts.MaxBytes).NewTrial(a.cloneScenario(s), 0)
	if err != nil {
		return nil, err
	}
	// Checker.Needs is empty, so a run passes only if its verdict is steady or recovered.
	checker := &constraint.Checker{Trials: []*runner.Trial{t}}
	if a.opts.Progress != nil {
		runCount, minRuns := 0, a.confirmer.ComputeMinRuns()
		checker.OnRun = func() {
			runCount++
			a.opts.Progress(runCount, max(runCount, minRuns))
		}
	}
	series, confirmed, err := a.confirmer.Confirm(ctx, checker, constraint.MaxFailures)
	if err != nil {
		return nil, err
	}
	a.confirmations[s.Name] = &Confirmation{Confirmed: confirmed, Counters: series.Counters}
	return a.confirmations[s.Name], nil
}

// confirmResult tests the base strategy if it met the SLO in the comparison. Unless the base strategy is confirmed, it tests
// each remedy in result.Remedies that met the SLO, in order, and sets its Effect to [Fixes] or [Unconfirmed].
func (a *adviser) confirmResult(ctx context.Context, result *Result) (err error) {
	if MeetsSLO(result.GetBaseStrategy()) {
		if result.Confirmation, err = a.confirmStrategy(ctx, a.builder.baseStrategy); err != nil || result.IsBaseStrategyConfirmed() {
			return err
		}
	}
	for _, r := range result.Remedies {
		if r.Summary == nil || !MeetsSLO(r.Summary) {
			continue
		}
		if r.Confirmation, err = a.confirmStrategy(ctx, r.strategy); err != nil {
			return err
		}
		r.Effect = Unconfirmed
		if r.Confirmation.Confirmed {
			r.Effect = Fixes
		}
	}
	return nil
}

// selectConfirmedPairs returns the first maxPairs of candidates that are confirmed.
func (a *adviser) selectConfirmedPairs(ctx context.Context, candidates []*Remedy) (confirmed []*Remedy, err error) {
	for _, pair := range candidates {
		confirmation, err := a.confirmStrategy(ctx, pair.strategy)
		if err != nil {
			return nil, err
		}
		if confirmation.Confirmed {
			confirmed = append(confirmed, pair)
		}
		if len(confirmed) == maxPairs {
			break
		}
	}
	return confirmed, nil
}
