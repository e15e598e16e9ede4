package advise_test

import (
	"testing"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/experiment/advise"
	"example.com/retrystorm/internal/dev/must"
	"example.com/retrystorm/scenarios"
)

// minConfirmationRuns is the run count of the shortest sequential test in package constraint.
const minConfirmationRuns = 70

// A bounded queue recovers in the 5 runs of this scenario, but is stuck in about 40% of all runs.
func TestEveryFixPassesWithOtherSeeds(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("confirming the pairs takes over 500 runs")
	}
	sc := must.Get(scenarios.Load("testdata/unconfirmed.yaml", scenarios.Options{}))
	fixes := must.Get(advise.Run(t.Context(), sc, advise.Options{Strategy: "aimd"})).FilterRemediesByEffect(advise.Fixes)
	if len(fixes) == 0 {
		t.Fatal("got no fix, expected at least 1")
	}
	for _, fix := range fixes {
		if c := fix.Confirmation; !c.Confirmed || c.Runs < minConfirmationRuns {
			t.Errorf("%s has confirmation %+v, expected at least %d runs", fix.Name, c, minConfirmationRuns)
		}
		rerun := must.Get(sc.With(scenarios.Setting{Key: "strategies", Value: "{fix: " + fix.Settings[0].Value + "}"},
			scenarios.Setting{Key: "seed", Value: "2"}, scenarios.Setting{Key: "runs", Value: "30"}))
		verdicts := must.Get(experiment.Run(t.Context(), rerun, experiment.Options{MetricsOnly: true})).Strategies[0].Verdicts
		// At a failure rate of 5%, more than 5 failures in 30 runs have a probability of 0.003.
		if verdicts["steady"]+verdicts["recovered"] < 25 {
			t.Errorf("%s has verdicts %v on seed 2, expected at least 25 of 30 healthy", fix.Name, verdicts)
		}
	}
}

// One request has an error probability of 0.5 per attempt, so a run passes with probability 0.5 with 1 attempt, and 0.875 with
// 3. Both are below 0.95, even if the single comparison run passes.
func TestConfirmationRejectsFalsePositives(t *testing.T) {
	t.Parallel()
	var baseRejections, remedyRejections int
	for seed := range uint64(12) {
		sc := parseScenario("{runs: 1, clients: {count: 1}, service: {time: 1ms, errors: 0.5}, strategies: [none]}")
		sc.Seed = seed
		r := must.Get(advise.Run(t.Context(), sc, advise.Options{}))
		if r.HasConfirmedStrategy() {
			t.Errorf("seed %d: got base confirmation %+v and %d fixes, expected no confirmed strategy", seed, r.Confirmation, len(r.FilterRemediesByEffect(advise.Fixes)))
		}
		if r.Confirmation != nil {
			baseRejections++
		}
		for _, remedy := range r.FilterRemediesByEffect(advise.Unconfirmed) {
			remedyRejections++
			if failed := remedy.Confirmation.CountFailed(); failed != 4 {
				t.Errorf("seed %d: %s stopped after %d failed runs, expected 4", seed, remedy.Name, failed)
			}
		}
	}
	if baseRejections == 0 || remedyRejections == 0 {
		t.Errorf("got %d rejected base strategies and %d rejected remedies, expected at least 1 of each", baseRejections, remedyRejections)
	}
}
