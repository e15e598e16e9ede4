package constraint

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"example.com/retrystorm/internal/analysis/runner"
	"example.com/retrystorm/internal/dev/must"
	"example.com/retrystorm/scenarios"
)

// Each metric is tested with one condition that the full run meets exactly, and one that it violates by a factor of 2.
func TestStopRuleStopsOnlyFailingRuns(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	paths := append([]string{"failed", "failed_attempts", "finished_ms", "success_rate"}, monotonicMetrics...)
	stopped := map[string]int{}
	for seed := range 9 {
		clients := []string{"count: 3000, spread: 5s", "count: 5, arrival: poisson, rate: 400", "count: 5, arrival: poisson, rate: 600, requests: 3000"}[seed%3]
		text := fmt.Sprintf(`{seed: %d, duration: 10s, clients: {%s},
  service: {workers: %d, queue: %d, drop_expired: %t, time: {dist: exponential, mean: 20ms}, errors: 0.1, crash: {above: 300, restart: 1s},
    incidents: [{at: 1s, for: %dms, capacity: 0}]},
  strategies: {s: {attempts: %d, timeout: 200ms, base: 20ms, jitter: full, hedge: {after: 100ms}, breaker: {open_for: 100ms}}}}`,
			seed, clients, 10+random.IntN(30), 50+random.IntN(500), seed%2 == 0, random.IntN(2000), 1+random.IntN(4))
		sc := must.Get(scenarios.Parse("test", []byte(text), scenarios.Options{}))
		strategyTrial := must.Get(runner.New(0).NewTrial(sc, 0))
		fullRun := must.Get(strategyTrial.Run(t.Context(), 0))
		for _, path := range paths {
			value := strategyTrial.GetValue(fullRun, path)
			exact, strict := fmt.Sprintf("%s <= %f", path, value+1e-6), fmt.Sprintf("%s <= %f", path, value/2)
			if path == "success_rate" {
				exact, strict = fmt.Sprint(path, " >= ", value), fmt.Sprint(path, " >= ", (1+value)/2)
			}
			for _, need := range []string{exact, strict} {
				checker := &Checker{Needs: must.Get(Parse([]string{need}, sc)), Trials: []*runner.Trial{strategyTrial}}
				run := must.Get(checker.simulateAndCheckRun(t.Context(), 0, true))
				if run.samples != nil {
					continue
				}
				if run.Faults["stuck"] > 0 {
					stopped["stuck"]++
					if fullRun.Verdict != "stuck" {
						t.Errorf("%s\nwas stopped as stuck, but the full run has verdict %s, expected stuck", text, fullRun.Verdict)
					}
					continue
				}
				stopped[path]++
				if checker.Needs[0].IsMet(fullRun.Verdict, value) {
					t.Errorf("%s\nwas stopped for %s, but the full run has %g, expected a value that violates the condition", text, need, value)
				}
			}
		}
	}
	for _, path := range []string{"failed", "attempts", "finished_ms", "success_rate", "peak_rate"} {
		if stopped[path] == 0 {
			t.Errorf("got 0 runs stopped for %s, expected at least 1", path)
		}
	}
}

// Every request times out and is retried without limit, so the storm continues after the traffic ends.
func TestStopRuleStopsStuckRunAtTrafficEnd(t *testing.T) {
	t.Parallel()
	sc := must.Get(scenarios.Parse("test", []byte(`{duration: 20s, clients: {arrival: poisson, rate: 80},
  service: {time: 10ms, incidents: [{at: 6s, for: 3s, capacity: 0}]}, strategies: {s: {attempts: unlimited, timeout: 1s}}}`), scenarios.Options{}))
	checker := &Checker{Needs: must.Get(Parse([]string{"recovery_ms <= 5s"}, sc)), Trials: []*runner.Trial{must.Get(runner.New(0).NewTrial(sc, 0))}}
	series := checker.NewSeries(0)
	if err := series.Extend(t.Context(), 2, (*Counters).ShouldAbandon); err != nil || series.Faults["stuck"] != 2 || len(ListSamples(0, series)) != 0 {
		t.Fatalf("got %+v, %d samples and error %v, expected 2 stuck runs and no samples", series.Counters, len(ListSamples(0, series)), err)
	}
	if err := series.Complete(t.Context()); err != nil || len(series.Faults) != 2 || checker.SummarizeTrials(series)[0].Verdicts["stuck"] != 2 {
		t.Errorf("after Complete, got %+v and error %v, expected 2 stuck runs with 2 faults", series.Counters, err)
	}
}
