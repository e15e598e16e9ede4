package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/retrystorm/experiment/plan"
	"example.com/retrystorm/internal/config/input"
)

func getSuccessRate(s plan.Strategy) float64 {
	return float64(s.Confirmed[0].Summary.Metrics["success_rate"].Mean)
}

// unqueuedHerd has 6 clients, no queue and no retries, so all requests end within 10 ms for any worker count.
const unqueuedHerd = "{clients: {count: 6}, service: {time: 10ms, queue: 0}, strategies: [none]}"

func TestGaveUpVerdictPassesOnlyIfConstraintsAllowFailures(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		need        string
		expected    string
		verdict     string
		successRate float64
	}{
		{"attempts <= 6", "at-least 6 20", "steady", 1},
		{"success_rate >= 0.5", "at-least 3 20", "gave-up", 0.5},
		{"failed <= 3", "at-least 3 20", "gave-up", 0.5},
		{"verdict != stuck", "all 1 20", "gave-up", 1.0 / 6},
	} {
		got := planFirstStrategy(t, unqueuedHerd, "service.workers=1..20", "finished_ms <= 1s", c.need)
		if formatOutcome(got) != c.expected || string(got.Confirmed[0].Summary.Verdict) != c.verdict || getSuccessRate(got) != c.successRate {
			t.Errorf("%s: got %s with %+v, expected %+v", c.need, formatOutcome(got), got.Confirmed, c)
		}
	}
	got := planFirstStrategy(t, unqueuedHerd, "service.workers=1..5", "finished_ms <= 1s")
	if got.Outcome != "none" || got.Beyond.Value.Number != 5 || got.Beyond.OnlySLO != got.Beyond.Runs {
		t.Errorf("got %s with Beyond %+v, expected none with Beyond at 5 failing only the SLO", formatOutcome(got), got.Beyond)
	}
}

func TestFlatFieldIsSetIfKeyHasNoEffect(t *testing.T) {
	t.Parallel()
	for find, expected := range map[string]bool{"policy.base=1s..2s": true, "service.workers=1..5": false} {
		if got := planFirstStrategy(t, unqueuedHerd, find, "finished_ms <= 1s"); got.Outcome != "none" || got.Flat != expected {
			t.Errorf("%s: got %s with Flat %t, expected none with Flat %t", find, formatOutcome(got), got.Flat, expected)
		}
	}
}

// From 6 to 12 workers the success rate is constant: only requests before the outage succeed.
func TestInfeasiblePlanReportsClosestValue(t *testing.T) {
	t.Parallel()
	const storm = `{duration: 60s, clients: {arrival: poisson, rate: 100}, strategies: {today: {attempts: 3, timeout: 1s, base: 100ms}},
  service: {time: 50ms, incidents: [{at: 10s, for: 8s, capacity: 0}]}}`
	for find, expected := range map[string]float64{"service.workers=4..12": 12, "clients.rate=50..100": 50} {
		if got := planFirstStrategy(t, storm, find, "recovery_ms <= 20s"); got.Outcome != "none" || got.Beyond.Value.Number != expected || got.Beyond.Summary.Verdict != "stuck" {
			t.Errorf("%s: got %s with Beyond %s, expected none with Beyond %g and verdict stuck", find, formatOutcome(got), got.Beyond.Value, expected)
		}
	}
	// All of these runs reach the early-stop condition at the same simulated time.
	got := planFirstStrategy(t, "{clients: {count: 20000}, service: {time: 1ms}, strategies: [none]}", "service.workers=1..4", "finished_ms <= 1s")
	if beyond := got.Beyond; beyond.Value.Number != 4 || beyond.Summary.Metrics["finished_ms"].Mean != 5000 {
		t.Errorf("got Beyond %s with finished_ms %+v, expected 4 with a mean of 5000", beyond.Value, beyond.Summary.Metrics["finished_ms"])
	}
}

// 40% of attempts fail from 10 s to 60 s. With 4 attempts, 5/6 x 0.4^4 = 2.1% of requests fail; with 5 attempts, 0.9%.
func TestPlanFindsMinAttemptsForErrorRate(t *testing.T) {
	t.Parallel()
	got := planFirstStrategy(t, buildPoissonScenario(100, "60s", "workers: 20, time: 50ms, incidents: [{at: 10s, for: 1h, errors: 0.4}]", "full-jitter"),
		"policy.attempts=1..10", "success_rate >= 0.98")
	if formatOutcome(got) != "at-least 5 10" {
		t.Errorf("got %s, expected at-least 5 10", formatOutcome(got))
	}
}

// The batch clients recover at any count, but their retries can trigger a crash loop from which the background clients never
// recover.
func TestBackgroundClientFailuresRejectValue(t *testing.T) {
	t.Parallel()
	got := planFirstStrategy(t, `{duration: 60s, clients: {count: 300}, service: {time: 10ms, crash: {above: 50, restart: 3s}},
  background: {users: {arrival: poisson, rate: 80, strategy: {attempts: 10, timeout: 300ms, jitter: full}}},
  strategies: {batch: {attempts: unlimited, jitter: full, base: 1s}}}`, "clients.count=1..2000", "recovered >= 1")
	if got.Outcome != "at-most" || got.Value.Number > 50 {
		t.Errorf("got %s, expected at most 50 because 51 concurrent clients crash the service", formatOutcome(got))
	}
}

func TestDefaultDurationDoesNotTruncateHerd(t *testing.T) {
	t.Parallel()
	got := planFirstStrategy(t, "{clients: {count: 200}, service: {workers: 5, time: 100ms}, strategies: [none]}", "clients.spread=0s..10m:20s", "finished_ms <= 130s")
	if formatOutcome(got) != "at-most 0s 120s" {
		t.Errorf("got %s, expected at-most 0s 120s", formatOutcome(got))
	}
}

func TestMissingMeanProducesErrorOrWarning(t *testing.T) {
	t.Parallel()
	const text = "{duration: 20s, clients: {arrival: poisson, rate: 300}, service: {workers: 20, time: {%s}}, strategies: {today: {attempts: 1, timeout: 2s%s}}}"
	runPlanWithServiceTime := func(time, set string) (*plan.Result, error) {
		return runPlan(t.Context(), fmt.Sprintf(text, time, set), "clients.rate=50..1000:50", "success_rate >= 0.99")
	}
	for _, c := range [][2]string{{"p50: 6.5ms, p99: 264ms", ""}, {"p50: 6.5ms, p99: 20ms", ", set: {service.time.p99: 264ms}"}} {
		if _, err := runPlanWithServiceTime(c[0], c[1]); !input.IsInvalid(err) || !strings.Contains(err.Error(), "needs its mean") {
			t.Errorf("%v: got %v, expected an input error about the missing mean", c, err)
		}
	}
	if r, err := runPlanWithServiceTime("p50: 200ms, p99: 400ms", ""); err != nil || len(r.Warnings) != 1 || !strings.Contains(r.Warnings[0], "guessed") {
		t.Errorf("estimated mean: got %+v, %v; expected one warning", r, err)
	}
	r, err := runPlanWithServiceTime("p50: 6.5ms, p99: 264ms, mean: 48.9ms", "")
	if err != nil || len(r.Warnings) > 0 || r.Strategies[0].Outcome != "at-most" || r.Strategies[0].Value.Number > 20/0.0489 {
		t.Errorf("got %+v, %v; expected at most 409 requests/s (20 workers at 48.9 ms) and no warning", r, err)
	}
}

func TestLoadAboveTestedUpToIsRejected(t *testing.T) {
	t.Parallel()
	const tested = "workers: 50, time: 10ms, tested_up_to: 100"
	for _, c := range []struct{ text, find, expected string }{
		{buildPoissonScenario(100, "10s", tested), "clients.rate=20..1000:20", "at-most 20 80"},
		{buildPoissonScenario(350, "10s", tested), "service.replicas=1..20", "at-least 4 20"},
		{"{duration: 60s, clients: {arrival: poisson, rate: [[0s, 5], [10s, 450], [15s, 5]]}, service: {" + tested + "}, strategies: [none]}",
			"service.replicas=1..2", "none <nil> <nil>"},
		{"{duration: 10s, clients: {arrival: poisson, rate: 10}, service: {workers: 50, time: 1ms, calls: [{to: db}, {to: db}]}, dependencies: {db: {" + tested + "}}, strategies: [none]}",
			"clients.rate=10..100:25", "at-most 10 35"},
	} {
		got := planFirstStrategy(t, c.text, c.find, "success_rate >= 0.99")
		if formatOutcome(got) != c.expected || got.Beyond.Faults["load above tested_up_to"] == 0 {
			t.Errorf("%s: got %s with faults %v, expected %s with a tested_up_to fault", c.text, formatOutcome(got), got.Beyond.Faults, c.expected)
		}
	}
}

// 33% of the replicas, rounded up, fail. 70 requests/s at 20 per replica requires 4 remaining replicas, so 6 in total.
func TestPlanFindsMinReplicasForZoneOutage(t *testing.T) {
	t.Parallel()
	const zone = `workers: 2, time: 100ms, balancer: {eject: {after: 1, for: 1h}}, incidents: [{at: 5s, for: 1h, refuse: 1, replicas: 33%}]`
	got := planFirstStrategy(t, buildPoissonScenario(70, "30s", zone, "constant"), "service.replicas=3..60", "success_rate >= 0.99")
	if formatOutcome(got) != "at-least 6 60" {
		t.Errorf("got %s, expected at-least 6 60", formatOutcome(got))
	}
}

// 33% of the replicas, rounded up, fail. With 6 or 7 replicas, 4 remain and some runs fail; with 8, 5 remain.
func TestSafetyMarginDoesNotSkipReplicaCount(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("executes hundreds of runs of 36,000 requests")
	}
	const zone = `{duration: 120s, clients: {arrival: poisson, rate: 300, count: 10}, strategies: {today: {timeout: 1s, jitter: full, attempts: 2}},
  service: {replicas: 6, workers: 4, time: {dist: exponential, mean: 50ms}, queue: 20, health_check: {every: 2s, failures: 2},
    incidents: [{at: 30s, for: 1h, refuse: 1, replicas: 33%}]}}`
	if got := formatOutcome(planFirstStrategy(t, zone, "service.replicas=3..20", "success_rate >= 0.99")); got != "at-least 8 20" {
		t.Errorf("got %s, expected at-least 8 20", got)
	}
}
