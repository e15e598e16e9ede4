package scenarios_test

import (
	"fmt"
	"testing"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/scenarios"
)

// The expect block of each built-in scenario must pass with each of the seeds 1 to 3.
func TestBuiltinExpectationsPassWithMultipleSeeds(t *testing.T) {
	if testing.Short() {
		t.Skip("runs every built-in scenario in full")
	}
	t.Parallel()
	const seeds = 3
	for _, builtin := range scenarios.Builtins() {
		for seed := uint64(1); seed <= seeds; seed++ {
			t.Run(fmt.Sprintf("%s/seed %d", builtin.Name, seed), func(t *testing.T) {
				sc, err := scenarios.Load(builtin.Name, scenarios.Options{})
				if err != nil {
					t.Fatal(err)
				}
				sc.Seed = seed
				assertExpectationsMet(t, sc)
			})
		}
	}
}

func TestDefaultsDoNotOverrideExplicitValues(t *testing.T) {
	for _, c := range []struct {
		name, text, metric string
		expected           float64
	}{
		{"a spread past the default duration", "clients: {count: 10000, spread: 10m}\nservice: {workers: 5, time: 100ms}", "succeeded", 10000},
		{"service time above the timeout", "clients: {arrival: poisson, rate: 10}\nservice: {throughput: 140, time: 10ms}\npolicy: {timeout: 9ms}", "succeeded", 0},
		{"a base above the default cap", "service: {time: 1s, incidents: [{for: 1s, refuse: 1}]}\npolicy: {base: 30s}", "finished_ms", 31000},
	} {
		sc, err := scenarios.Parse("s.yaml", []byte("runs: 1\nstrategies: [constant]\n"+c.text), scenarios.Options{})
		if err != nil {
			t.Fatal(err)
		}
		result, err := experiment.Run(t.Context(), sc, experiment.Options{MetricsOnly: true})
		if err != nil {
			t.Fatal(err)
		}
		if got := float64(result.Strategies[0].Metrics[c.metric].Mean); got != c.expected {
			t.Errorf("%s: %s: got %v, expected %v", c.name, c.metric, got, c.expected)
		}
	}
}

func assertExpectationsMet(t *testing.T, sc *scenarios.Scenario) {
	t.Helper()
	result, err := experiment.Run(t.Context(), sc, experiment.Options{MetricsOnly: true})
	if err != nil {
		t.Fatal(err)
	}
	checked := map[string]bool{}
	for _, check := range result.Checks {
		checked[check.Strategy] = true
		if !check.Met {
			t.Errorf("%s: got %s, expected %s", check.Strategy, check.Found, check.Condition)
		}
	}
	for _, strategy := range sc.Strategies {
		if !checked[strategy.Name] {
			t.Errorf("got no expectation for %s, expected at least one", strategy.Name)
		}
	}
}
