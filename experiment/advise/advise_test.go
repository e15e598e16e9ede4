package advise_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/experiment/advise"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/dev/must"
	"example.com/retrystorm/scenarios"
)

func parseScenario(text string) *scenarios.Scenario {
	return must.Get(scenarios.Parse("test", []byte(text), scenarios.Options{}))
}

func loadBuiltinScenario(name string) *scenarios.Scenario {
	return must.Get(scenarios.Load(name, scenarios.Options{Set: []scenarios.Setting{{Key: "runs", Value: "2"}}}))
}

// assertEffects checks the effect of each remedy in expected. An empty effect means that the remedy does not apply.
func assertEffects(t *testing.T, r *advise.Result, expected map[string]advise.Effect) {
	t.Helper()
	got := map[string]advise.Effect{}
	for _, remedy := range r.Remedies {
		got[strings.TrimPrefix(remedy.Name, "with-")] = remedy.Effect
	}
	for name, effect := range expected {
		if got[name] != effect {
			t.Errorf("%s: got effect %q, expected %q; all effects: %v", name, got[name], effect, got)
		}
	}
}

// Jitter does not reduce the retry count, so only remedies that reduce load or discard expired work end the metastable failure.
func TestBoundedQueueAndCancellationFixMetastableScenario(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("confirms several remedies, with 70 runs each")
	}
	// The two expected fixes recover within a duration of 70 s. Each confirmation executes 70 runs.
	sc := must.Get(loadBuiltinScenario("metastable").With(scenarios.Setting{Key: "service.incidents.0.at", Value: "5s"}, scenarios.Setting{Key: "duration", Value: "70s"}))
	r := must.Get(advise.Run(t.Context(), sc, advise.Options{}))
	if r.Strategy != "retry" || r.EvaluatedPairCount != 0 {
		t.Errorf("got strategy %s and %d pairs, expected retry and 0", r.Strategy, r.EvaluatedPairCount)
	}
	assertEffects(t, r, map[string]advise.Effect{
		"bounded-queue": advise.Fixes, "cancellation": advise.Fixes, "jitter": advise.NoEffect, "more-attempts": advise.Worse, "another-replica": "",
	})
}

func TestJitterFixesRecoveryScenario(t *testing.T) {
	t.Parallel()
	// Dividing clients.count and service.workers by 10 preserves the load per worker.
	sc := must.Get(loadBuiltinScenario("recovery").With(scenarios.Setting{Key: "clients.count", Value: "100"}, scenarios.Setting{Key: "service.workers", Value: "2"}))
	r := must.Get(advise.Run(t.Context(), sc, advise.Options{Strategy: "immediate"}))
	assertEffects(t, r, map[string]advise.Effect{"jitter": advise.Fixes, "budget": "", "more-attempts": ""})
}

// With one failing replica of two and a random balancer, two attempts fail 25% of the time, unless the retry avoids the first
// replica.
func TestReplicaAvoidanceFixesSingleReplicaFailure(t *testing.T) {
	t.Parallel()
	r := must.Get(advise.Run(t.Context(), parseScenario(`{runs: 2, duration: 20s, clients: {arrival: poisson, rate: 100}, strategies: {today: {attempts: 2, base: 10ms}},
  service: {replicas: 2, workers: 10, time: 20ms, balancer: {method: random}, incidents: [{for: 1h, errors: 1, replicas: 1}]}}`), advise.Options{}))
	assertEffects(t, r, map[string]advise.Effect{"another-replica": advise.Fixes, "ejection": advise.Fixes, "fewer-attempts": advise.Worse})
}

// The database is down throughout, so no request succeeds. A budget prevents retry amplification across the layers.
func TestBudgetInTotalOutageOnlyReducesLoad(t *testing.T) {
	t.Parallel()
	r := must.Get(advise.Run(t.Context(), parseScenario(`{runs: 1, duration: 10s, clients: {arrival: poisson, rate: 20}, strategies: {today: {attempts: 3, base: 10ms}},
  service: {workers: 50, time: 1ms, calls: [{to: db, strategy: same}]}, dependencies: {db: {time: 1ms, incidents: [{for: 1h, refuse: 1}]}}}`), advise.Options{}))
	assertEffects(t, r, map[string]advise.Effect{"budget": advise.LessLoad, "more-attempts": advise.Worse, "jitter": advise.NoEffect})
	for _, remedy := range r.Remedies {
		if assumes := strings.Contains(remedy.YAML, "clients.count: 1"); assumes != strings.Contains(remedy.Cost, "assumes one client") {
			t.Errorf("%s has cost %q, expected it to mention one client exactly if it sets clients.count", remedy.YAML, remedy.Cost)
		}
	}
}

// twoFaultScenario has a timeout of 90 ms, below its service time of 100 ms, and a capacity of 10 requests per second.
const twoFaultScenario = `{runs: 2, duration: 60s, clients: {count: 1, arrival: poisson, rate: %d}, service: {time: 100ms}, strategies: {today: {attempts: 1, timeout: 90ms}}}`

func TestPairsAreEvaluatedIfNoSingleRemedyPasses(t *testing.T) {
	t.Parallel()
	r := must.Get(advise.Run(t.Context(), parseScenario(fmt.Sprintf(twoFaultScenario, 12)), advise.Options{}))
	assertEffects(t, r, map[string]advise.Effect{"longer-timeout+more-capacity": advise.Fixes, "more-capacity": advise.NoEffect})
	if r.EvaluatedPairCount == 0 || len(r.FilterRemediesByEffect(advise.Fixes)) != 1 {
		t.Errorf("got %d pairs and %d fixes, expected at least 1 pair and exactly 1 fix", r.EvaluatedPairCount, len(r.FilterRemediesByEffect(advise.Fixes)))
	}
	if r = must.Get(advise.Run(t.Context(), parseScenario(fmt.Sprintf(twoFaultScenario, 30)), advise.Options{})); r.HasConfirmedStrategy() || r.EvaluatedPairCount == 0 {
		t.Errorf("got fixes %+v at 300%% load, expected none after evaluating pairs", r.FilterRemediesByEffect(advise.Fixes))
	}
}

func TestRemedyYAMLReproducesMetrics(t *testing.T) {
	t.Parallel()
	const head = "runs: 1\nduration: 5s\nclients: {count: 2, arrival: poisson, rate: 150}\n"
	for _, c := range []struct{ services, own string }{
		{"service: {throughput: 100, time: 15ms}\n", "{use: aws-sdk-go, timeout: 300ms}"},
		{"service: {cores: 1, time: 10ms}\n", "{use: immediate, deadline: 1s}"},
		{"service: {replicas: 2, time: 20ms}\n", "{attempts: 1, balancer: {method: random}, set: {service.queue: 5000}}"},
		// The strategy overrides keys of the policy block.
		{"service: {time: 10ms}\npolicy: {timeout: 1s, jitter: full, budget: {kind: tokens, size: 5}}\n", "{timeout: unlimited, jitter: none, budget: null}"},
		{"service: {workers: 50, time: 1ms, calls: [{to: 'my: db'}]}\ndependencies: {'my: db': {time: 10ms}}\n", "{timeout: 200ms}"},
	} {
		r := must.Get(advise.Run(t.Context(), parseScenario(head+c.services+"strategies: {with-lifo: "+c.own+"}"), advise.Options{}))
		if len(r.Remedies) < 5 || len(r.FilterRemediesByEffect(advise.NotEvaluated)) > 0 {
			t.Fatalf("%s: got remedies %s, expected at least 5, all evaluated", c.services, must.Get(json.Marshal(r.Remedies)))
		}
		for _, remedy := range r.Remedies {
			pasted := must.Get(experiment.Run(t.Context(), parseScenario(head+c.services+remedy.YAML), experiment.Options{MetricsOnly: true}))
			if got, expected := must.Get(json.Marshal(pasted.Strategies[0].Metrics)), must.Get(json.Marshal(remedy.Summary.Metrics)); string(got) != string(expected) {
				t.Errorf("%s%s: got different metrics from the remedy's YAML, expected those in the result", c.services, remedy.YAML)
			}
			if added := must.Get(parseScenario(head + c.services + "strategies: {with-lifo: " + c.own + "}").With(remedy.Settings...)); len(added.Strategies) != 2 {
				t.Errorf("settings %v add no strategy, expected 1", remedy.Settings)
			}
		}
	}
}

func TestFirstStrategyViolatingSLOIsSelected(t *testing.T) {
	t.Parallel()
	sc := parseScenario("{runs: 1, clients: {count: 4}, service: {time: 10ms, queue: 0}, strategies: [constant, none]}")
	if r := must.Get(advise.Run(t.Context(), sc, advise.Options{})); r.Strategy != "none" {
		t.Errorf("got strategy %s, expected none", r.Strategy)
	}
	if r := must.Get(advise.Run(t.Context(), sc, advise.Options{Strategy: "constant"})); !r.HasConfirmedStrategy() || len(r.FilterRemediesByEffect(advise.Fixes)) > 0 {
		t.Errorf("got fixes %v for a healthy strategy, expected it confirmed and no fixes", r.FilterRemediesByEffect(advise.Fixes))
	}
	if _, err := advise.Run(t.Context(), sc, advise.Options{Strategy: "nnoe"}); !input.IsInvalid(err) {
		t.Errorf("got error %v, expected an input error", err)
	}
}

// Refused requests end immediately. With retries they accumulate in the clients, and exceed MaxBytes.
func TestLimitErrorExcludesOnlyAffectedRemedy(t *testing.T) {
	t.Parallel()
	sc := parseScenario(`{runs: 1, duration: 10s, clients: {count: 1, arrival: poisson, rate: 10000},
  service: {workers: 6, time: 1ms, queue: 0}, strategies: {today: {attempts: 1, base: 1m, cap: 1m}}}`)
	r := must.Get(advise.Run(t.Context(), sc, advise.Options{MaxBytes: 1 << 20}))
	assertEffects(t, r, map[string]advise.Effect{"more-attempts": advise.NotEvaluated})
	if len(r.Comparison.Strategies) < 3 || !strings.Contains(r.FilterRemediesByEffect(advise.NotEvaluated)[0].Problem, "limit") {
		t.Errorf("got remedies %s, expected one that exceeds a limit and at least 2 that ran", must.Get(json.Marshal(r.Remedies)))
	}
}

func BenchmarkAdvise(b *testing.B) {
	for _, name := range []string{"metastable", "recovery"} {
		b.Run(name, func(b *testing.B) {
			sc := must.Get(scenarios.Load(name, scenarios.Options{}))
			for b.Loop() {
				must.Get(advise.Run(b.Context(), sc, advise.Options{}))
			}
		})
	}
}

func TestRemedyFixesMatchingRootCause(t *testing.T) {
	t.Parallel()
	const users = "clients: {arrival: poisson, rate: 60, count: 1}, "
	for remedy, scenario := range map[string]string{
		"higher-limit":     users + "service: {time: 1ms, rate_limit: {quota: 400, per: 10s}}, strategies: [none]",
		"more-concurrency": users + "service: {workers: 9, time: 40ms}, strategies: {today: {concurrency: {start: 2, max: 2}}}",
		"retry-after":      "clients: {count: 20}, service: {workers: 20, time: 1ms, retry_after: 10s, incidents: [{for: 8s, refuse: 1}]}, strategies: [exponential]",
		"spread":           "clients: {arrival: periodic, count: 200, every: 10s}, service: {time: 10ms, queue: 10}, strategies: [none]",
		// Only the call from service to db has a timeout.
		"cancellation": users + `strategies: [none], service: {workers: unlimited, time: 1ms, calls: [{to: db, strategy: {attempts: 3, timeout: 300ms}}]},
  dependencies: {db: {time: 10ms, incidents: [{at: 10s, for: 3s, capacity: 0}]}}`,
		// The database limits the throughput of the service's 50 workers, and its call has a shorter timeout than the clients.
		"bounded-queue": users + `strategies: {today: {attempts: 3, timeout: 2s}}, service: {workers: 50, time: 1ms, calls: [{to: db, strategy: {attempts: 2, timeout: 300ms}}]},
  dependencies: {db: {time: 10ms, incidents: [{at: 10s, for: 10s, slowdown: 5}]}}`,
	} {
		t.Run(remedy, func(t *testing.T) {
			t.Parallel()
			if testing.Short() && strings.Contains(scenario, "dependencies") {
				t.Skip("confirms several remedies, with 70 runs each")
			}
			r := must.Get(advise.Run(t.Context(), parseScenario("{runs: 2, "+scenario+"}"), advise.Options{}))
			assertEffects(t, r, map[string]advise.Effect{remedy: advise.Fixes})
		})
	}
}
