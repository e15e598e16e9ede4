package experiment_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/retrystorm/internal/evaluation/verdict"
)

func TestCongestionCollapseIsClassifiedStuck(t *testing.T) {
	t.Parallel()
	r := runScenario(t, "testdata/collapse-called-degraded.yaml", "runs=3")
	hedge := findStrategy(t, r, "hedge")
	assertVerdict(t, hedge, verdict.Stuck)
	assertContains(t, hedge.Evidence, "stuck: from 67.5 s to 90 s", "of worker time wasted")
	assertContains(t, r.Summary.Text, "abandoned or duplicate attempts")
	assertVerdict(t, findStrategy(t, r, "jit"), verdict.Steady)
}

func TestFinalWindowExcludesEndedOutageAtAnyTrafficRate(t *testing.T) {
	t.Parallel()
	for _, rate := range []float64{5, 0.5, 0.1} {
		assertVerdict(t, runFirstStrategy(t, "testdata/small-group-degraded.yaml", fmt.Sprint("background.cron.rate=", rate)), verdict.Recovered)
	}
	// Without background traffic, the outage must be detected from 1 request per second.
	assertVerdict(t, runFirstStrategy(t, "testdata/small-group-degraded.yaml", "background={}", "clients.rate=1"), verdict.Recovered)
}

func TestRecoveryDuringContinuationIsClassifiedDraining(t *testing.T) {
	t.Parallel()
	const throttle = "strategies={throttle: {use: full-jitter, throttle: {k: 2, over: 10s}}}"
	s := runFirstStrategy(t, "testdata/gave-up-too-soon.yaml", throttle)
	assertVerdict(t, s, verdict.Draining)
	assertContains(t, s.Evidence, "clients stopped sending", "with the traffic continued")
	// The metrics cover the 60 s duration at 200 requests per second, and exclude the continuation.
	assertMeanNear(t, "requests", s.Metrics["requests"], 12_000, 0)
	assertMeanBetween(t, "final_success_rate", s.Metrics["final_success_rate"], 0, 0.5)
	assertVerdict(t, runFirstStrategy(t, "testdata/gave-up-too-soon.yaml", throttle, "duration=600s", "runs=2"), verdict.Recovered)
}

func TestIncidentEndingNearDurationIsClassifiedDraining(t *testing.T) {
	t.Parallel()
	r := runScenario(t, `{runs: 3, clients: {arrival: poisson, rate: 50}, service: {time: 1ms, incidents: [{at: 50s, for: 9.5s, refuse: 1}]}, strategies: [none]}`)
	assertVerdict(t, &r.Strategies[0], verdict.Draining)
	if len(r.Warnings) > 0 {
		t.Errorf("got warnings %q, expected none", r.Warnings)
	}
}

// The breaker remains open for 40 s after the incident. Incidents and changes scheduled after duration must not affect the
// continuation.
func TestContinuationIgnoresLaterDisturbances(t *testing.T) {
	t.Parallel()
	const scenario = `
runs: 3
duration: 60s
clients: {arrival: poisson, rate: 50, count: 1}
service: {time: 10ms, incidents: [{at: 30s, for: 5s, refuse: 1}]}
strategies: {breaker: {attempts: 1, breaker: {last_calls: 10, min_calls: 10, open_for: 45s}}}`
	for _, later := range []string{"seed=1", "service.incidents.1={at: 70s, for: 1h, refuse: 1}", "changes=[{at: 70s, set: {service.rate_limit.rate: 1, service.rate_limit.burst: 1}}]"} {
		assertVerdict(t, runFirstStrategy(t, scenario, later), verdict.Draining)
	}
}

// Capacity is 100 requests per second. In 60 s, a load of 103% adds 180 requests to the backlog, whose standard deviation is
// 110.
func TestContinuationClassifiesLoadsNearCapacity(t *testing.T) {
	t.Parallel()
	const scenario = `{runs: 20, clients: {arrival: poisson, rate: 100}, service: {time: {dist: exponential, mean: 10ms}}, strategies: [none]}`
	for rate, expected := range map[int]verdict.Verdict{95: verdict.Steady, 103: verdict.Stuck} {
		r := runScenario(t, scenario, fmt.Sprint("clients.rate=", rate))
		assertVerdict(t, &r.Strategies[0], expected)
		if len(r.Warnings) > 0 {
			t.Errorf("rate %d: got warnings %q, expected none", rate, r.Warnings)
		}
	}
	assertContains(t, strings.Join(runScenario(t, scenario).Warnings, "\n"), "too short to tell", "near full load")
}

func TestEvidenceContainsMeasuredValues(t *testing.T) {
	t.Parallel()
	// The interarrival time is 10 ms and the service time is 20 ms, so the backlog grows by 50 requests per second.
	s := runFirstStrategy(t, `{runs: 1, clients: {arrival: periodic, every: 10ms}, service: {time: 20ms}, strategies: [none]}`)
	assertContains(t, s.Evidence, "stuck: from 45 s to 60 s, 100% of the completed requests succeeded, backlog growing (1,501 at 30 s, then 3,001)")
	s = runFirstStrategy(t, `{runs: 1, clients: {count: 7}, service: {time: 1ms, incidents: [{for: 1h, capacity: 0}]}, strategies: [none]}`)
	assertContains(t, s.Evidence, "7 requests unfinished", "incident active")
}

// After the spike, 750 requests are retrying, and they drain at 5 per second. The baseline run includes the spike, so it has
// the same latency.
func TestPostSpikeBacklogIsClassifiedDraining(t *testing.T) {
	t.Parallel()
	assertVerdict(t, runFirstStrategy(t, `
runs: 20
clients: {arrival: poisson, rate: [[0s, 10], [15s, 80], [25s, 10]]}
service: {workers: 2, time: 133ms, queue: 0, incidents: [{at: 10s, for: 10s, refuse: 1}]}
strategies: {forever: {attempts: unlimited, base: 50ms, jitter: full}}`), verdict.Draining)
}

// Timeouts eject the replicas in turn, so the backlog grows in a sawtooth that the trend test does not find steady.
func TestSawtoothBacklogGrowthIsStuck(t *testing.T) {
	s := runFirstStrategy(t, `
runs: 5
clients: {arrival: periodic, count: 300, every: 5s}
service:
  replicas: 2
  workers: 4
  time: {dist: lognormal, mean: 133ms, sd: 133ms}
  balancer: {method: round-robin, eject: {after: 5, for: 5s, at_most: 0.5}}
  health_check: {every: 2s}
strategies: {forever: {attempts: unlimited, base: 200ms, jitter: full, timeout: 4s}}`)
	assertVerdict(t, s, verdict.Stuck)
}
