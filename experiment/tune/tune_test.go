package tune_test

import (
	"encoding/json"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/experiment/tune"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/dev/must"
	"example.com/retrystorm/scenarios"
)

func parseScenarios(texts ...string) (all []*scenarios.Scenario) {
	for _, text := range texts {
		all = append(all, must.Get(scenarios.Parse("test", []byte(text), scenarios.Options{})))
	}
	return all
}

func newOptions(candidates int, minimize string, needs ...string) tune.Options {
	return tune.Options{Needs: needs, Minimize: minimize, Candidates: candidates}
}

func TestTunedPolicyOutperformsBuiltinsOnHeldOutSeed(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("executes many long runs")
	}
	sc := must.Get(scenarios.Load("recovery", scenarios.Options{}))
	r := must.Get(tune.Run(t.Context(), []*scenarios.Scenario{sc}, newOptions(60, "peak_rate", "success_rate >= 0.99")))
	if r.Winner == nil || !r.Winner.Tuned || !r.Beats || r.Winner.Runs < 59 || r.Winner.Policy.Timeout != time.Second {
		t.Fatalf("got winner %+v, expected a confirmed, tuned policy with a 1s timeout that outperforms the baselines", r.Winner)
	}
	block := strings.TrimPrefix(r.YAML, "strategies:\n")
	for _, name := range []string{"linear", "exponential", "exponential+jitter", "full-jitter", "decorrelated-jitter"} {
		block += "  " + name + ": {use: " + name + "}\n"
	}
	again := must.Get(sc.With(scenarios.Setting{Key: "strategies", Value: block}, scenarios.Setting{Key: "seed", Value: "2"}))
	all := must.Get(experiment.Run(t.Context(), again, experiment.Options{MetricsOnly: true})).Strategies
	for _, other := range all[1:] {
		if tuned := all[0].Metrics; tuned["peak_rate"].High >= other.Metrics["peak_rate"].Low || tuned["success_rate"].Mean < 0.99 {
			t.Errorf("got tuned peak_rate %+v, expected success_rate >= 0.99 and a peak_rate below that of %s, %+v", tuned["peak_rate"], other.Name, other.Metrics["peak_rate"])
		}
	}
	for _, e := range r.Passing {
		if e.Frontier && slices.ContainsFunc(r.Passing, func(other tune.Entry) bool { return other.Load < e.Load && other.Time < e.Time }) {
			t.Errorf("got dominated entry %+v on the frontier, expected only non-dominated entries", e)
		}
	}
}

// With 30% errors, success_rate for k attempts is 1 - 0.3^k: 91% for 2 and 97.3% for 3, at 1.39 attempts per request.
func TestSearchFindsAnalyticOptimum(t *testing.T) {
	t.Parallel()
	all := parseScenarios("{clients: {count: 1000}, service: {workers: unlimited, time: 1ms, errors: 0.3}}")
	r := must.Get(tune.Run(t.Context(), all, newOptions(80, "amplification", "success_rate >= 0.94")))
	if w := r.Winner; w == nil || w.Policy.Attempts != 3 || w.Cost < 1.38 || w.Cost > 1.40 {
		t.Errorf("got winner %+v, expected 3 attempts at a cost of 1.39", w)
	}
}

func TestSinglePolicyMeetsConstraintsInAllScenarios(t *testing.T) {
	t.Parallel()
	all := parseScenarios("{clients: {count: 20}, policy: {timeout: 1s}, service: {time: 1ms, incidents: [{for: 1s, refuse: 1}]}}",
		"{clients: {count: 20}, policy: {timeout: 5s}, service: {workers: 20, time: 2s, incidents: [{for: 20s, refuse: 1}]}}")
	r := must.Get(tune.Run(t.Context(), all, newOptions(60, "attempts", "success_rate >= 1")))
	if r.Winner == nil || strings.Contains(r.YAML, "timeout:") {
		t.Fatalf("got\n%s\nexpected a winner without a timeout key", r.YAML)
	}
	for _, sc := range all {
		pasted := must.Get(sc.With(scenarios.Setting{Key: "strategies", Value: strings.TrimPrefix(r.YAML, "strategies:\n")}))
		if got := must.Get(experiment.Run(t.Context(), pasted, experiment.Options{MetricsOnly: true})).Strategies[0].Metrics["success_rate"]; got.Median != 1 {
			t.Errorf("got success_rate %+v from the YAML policy, expected a median of 1", got)
		}
	}
}

func TestOverloadedServiceHasNoFeasiblePolicy(t *testing.T) {
	t.Parallel()
	r := must.Get(tune.Run(t.Context(), parseScenarios("{duration: 5s, clients: {arrival: poisson, rate: 110}, service: {time: 10ms}}"), newOptions(20, "peak_rate", "success_rate >= 0.5")))
	if r.Winner != nil || r.YAML != "" || r.NoClientCount != "test" {
		t.Errorf("got winner %+v and NoClientCount %q, expected nil and the scenario name", r.Winner, r.NoClientCount)
	}
}

// A single attempt minimises finished_ms and attempts, but has a success_rate of 0.
func TestBestPolicyMeetsSLOUnlessConstraintsAllowFailures(t *testing.T) {
	t.Parallel()
	all := parseScenarios("{clients: {count: 50}, service: {workers: 50, time: 10ms, incidents: [{for: 2s, refuse: 1}]}}")
	r := must.Get(tune.Run(t.Context(), all, newOptions(40, "attempts", "finished_ms <= 30s")))
	if w := r.Winner; w == nil || w.Served < 0.95 || !w.Summaries[0].Verdict.Healthy() {
		t.Errorf("got winner %+v, expected a healthy verdict and success_rate >= 0.95", w)
	}
	// Minimizing "failed" is not a condition on failures, so the SLO still applies.
	r = must.Get(tune.Run(t.Context(), all, newOptions(20, "failed", "finished_ms <= 1s")))
	if r.Winner != nil || r.OnlySLO == 0 {
		t.Errorf("got winner %+v and OnlySLO %d, expected nil and at least 1", r.Winner, r.OnlySLO)
	}
	r = must.Get(tune.Run(t.Context(), all, newOptions(20, "attempts", "finished_ms <= 1s", "verdict != stuck")))
	if r.Winner == nil || r.Winner.Name != "none" {
		t.Errorf("with failures allowed: got winner %+v, expected the strategy none", r.Winner)
	}
}

func TestMissingMeanOfHeavyTailIsRejected(t *testing.T) {
	t.Parallel()
	_, err := tune.Run(t.Context(), parseScenarios("service: {time: {p50: 5ms, p99: 1s}}"), newOptions(0, "peak_rate", "recovered >= 1"))
	if !input.IsInvalid(err) || !strings.Contains(err.Error(), "needs its mean") {
		t.Errorf("got %v, expected an input error about the missing mean", err)
	}
}

func TestResultIsIndependentOfCoreCount(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	all := parseScenarios("{duration: 5s, clients: {count: 1, arrival: poisson, rate: 20}, service: {time: 10ms, errors: 0.1}}")
	var outputs [2]string
	for i, cores := range []int{1, 7} {
		runtime.GOMAXPROCS(cores)
		outputs[i] = string(must.Get(json.Marshal(must.Get(tune.Run(t.Context(), all, newOptions(40, "latency_p99_ms", "success_rate >= 0.9"))))))
	}
	if outputs[0] != outputs[1] || !strings.Contains(outputs[0], `"per_success"`) {
		t.Error("got different results or no budget, expected identical results that include a budget")
	}
}

func TestInvalidOptionsAreRejected(t *testing.T) {
	t.Parallel()
	for expected, opts := range map[string]tune.Options{
		`"peak_rate"`:      newOptions(0, "peakrat", "recovered >= 1"),
		"no need is given": newOptions(0, "peak_rate"),
		"candidates":       newOptions(-1, "peak_rate", "recovered >= 1"),
	} {
		if _, err := tune.Run(t.Context(), parseScenarios("service: {time: 1ms}"), opts); !input.IsInvalid(err) || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %s", err, expected)
		}
	}
}

func BenchmarkCheckout(b *testing.B) {
	sc := must.Get(scenarios.Load("../../docs/examples/checkout.yaml", scenarios.Options{}))
	for b.Loop() {
		must.Get(tune.Run(b.Context(), []*scenarios.Scenario{sc}, newOptions(0, "failed", "recovery_ms <= 45s")))
	}
}

func BenchmarkRecovery(b *testing.B) {
	sc := must.Get(scenarios.Load("recovery", scenarios.Options{}))
	for b.Loop() {
		must.Get(tune.Run(b.Context(), []*scenarios.Scenario{sc}, newOptions(0, "peak_rate", "success_rate >= 0.99")))
	}
}
