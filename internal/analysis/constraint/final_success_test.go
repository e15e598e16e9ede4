package constraint

import (
	"slices"
	"testing"

	"example.com/retrystorm/internal/analysis/runner"
	"example.com/retrystorm/scenarios"
)

func TestSuccessRateLowerBoundAppliesToFinalWindowOfUnhealthyRun(t *testing.T) {
	t.Parallel()
	// Half of the requests fail in the last 20 s of 100: success_rate is 90%, and final_success_rate is 60%.
	const scenario = `{duration: 100s, clients: {arrival: poisson, rate: 100}, strategies: [none],
  service: {workers: 9, time: 10ms, incidents: [{at: 80s, for: 1h, errors: 0.5}]}}`
	sc, err := scenarios.Parse("test.yaml", []byte(scenario), scenarios.Options{})
	if err != nil {
		t.Fatal(err)
	}
	strategyTrial, err := runner.New(0).NewTrial(sc, 0)
	if err != nil {
		t.Fatal(err)
	}
	sample, err := strategyTrial.Run(t.Context(), 0)
	if err != nil {
		t.Fatal(err)
	}
	for need, expectedFaults := range map[string][]string{
		"success_rate >= 0.8":  {"misses success_rate >= 0.8 at the end"},
		"success_rate >= 0.95": {"misses success_rate >= 0.95"},
		"success_rate >= 0.5":  nil,
		"success_rate <= 0.95": nil,
		"goodput_ratio >= 0.8": nil,
	} {
		conditions, err := Parse([]string{need}, sc)
		if err != nil {
			t.Fatal(err)
		}
		if faults := (&Checker{Needs: conditions}).checkSample(strategyTrial, sample).faults; !slices.Equal(faults, expectedFaults) {
			t.Errorf("%s: faults = %q, expected %q", need, faults, expectedFaults)
		}
	}
}
