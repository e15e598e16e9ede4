package experiment_test

import (
	"bytes"
	"fmt"
	"runtime"
	"testing"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/evaluation/verdict"
)

// thresholdScenario has an outage of 1,066 ms, which triggers a retry storm in about 50% of runs.
const thresholdScenario = `
clients: {arrival: poisson, rate: 2000}
service: {workers: 100, time: {dist: exponential, mean: 40ms}, incidents: [{at: 10s, for: 1066ms, capacity: 0}]}
policy: {attempts: 3, timeout: 1s}
strategies: [full-jitter]`

func TestEarlyStoppingIsDisabledNearStabilityThreshold(t *testing.T) {
	t.Parallel()
	skipTestIfShort(t)
	for seed := 1; ; seed++ {
		set := fmt.Sprint("seed=", seed)
		if runFirstStrategy(t, thresholdScenario, set, "runs=3").Verdict != verdict.Recovered {
			continue
		}
		if s := runFirstStrategy(t, thresholdScenario, set); s.RunCount() != 20 || s.Verdict != verdict.Mixed {
			t.Errorf("got verdicts %v after 3 recovered runs, expected 20 runs and mixed", s.Verdicts)
		}
		return
	}
}

func TestEarlyStoppingAppliesPerStrategy(t *testing.T) {
	skipTestIfShort(t)
	const set = "service.incidents.0.for=3s"
	sc := loadScenario(t, thresholdScenario, set, "strategies={bounded: {set: {service.queue: 100}}, small: {set: {clients.rate: 20}}}")
	var done, total int
	runComparison := func(opts experiment.Options) *experiment.Result {
		r, err := experiment.Run(t.Context(), sc, opts)
		if err != nil {
			t.Fatal(err)
		}
		return r
	}
	r := runComparison(experiment.Options{Progress: func(d, n int) { done, total = d, n }})
	bounded, small := findStrategy(t, r, "bounded"), findStrategy(t, r, "small")
	if bounded.Runs > 5 || small.Runs != 20 || r.Scenario.Runs != 20 || done != total || done != bounded.Runs+20 {
		t.Errorf("got %d and %d runs and progress %d of %d, expected at most 5, 20, and complete progress", bounded.Runs, small.Runs, done, total)
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(5))
	if again := runComparison(experiment.Options{Partial: func(*experiment.Result) {}}); !bytes.Equal(marshalJSON(t, r), marshalJSON(t, again)) {
		t.Error("got a different result with 5 cores and Partial, expected an identical one")
	}
}

func TestExplicitRunsAndExpectDisableEarlyStopping(t *testing.T) {
	t.Parallel()
	skipTestIfShort(t)
	const large = `{duration: 10s, clients: {arrival: poisson, rate: 10500}, service: {workers: unlimited, time: 1ms}, strategies: [none]}`
	for set, expected := range map[string]int{"seed=1": 3, "runs=20": 20, "expect={none: [success_rate == 1]}": 20} {
		if s := runFirstStrategy(t, large, set); s.RunCount() != expected {
			t.Errorf("%s: got %d runs, expected %d", set, s.RunCount(), expected)
		}
	}
}
