package experiment_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"example.com/retrystorm/internal/evaluation/verdict"
)

// metastableScenario is the example in Bronson, Aghayev, Charapko and Zhu, "Metastable Failures in Distributed Systems", HotOS
// 2021.
const metastableScenario = `
duration: 300s
clients: {arrival: poisson, rate: 280, count: 1}
service:
  workers: 3
  time: {dist: exponential, mean: 10ms}
  incidents: [{at: 30s, for: 10s, capacity: 0}]
policy: {timeout: 1s, attempts: 2}
strategies: [exponential]`

func TestMetastableFailureMatchesPublishedCase(t *testing.T) {
	t.Parallel()
	skipTestIfShort(t)
	for _, s := range runScenarioWithTimelines(t, metastableScenario, "runs=5", "strategies=[exponential, full-jitter]").Strategies {
		assertVerdict(t, &s, verdict.Stuck)
		var offered, served float64
		timeline := s.Timeline
		for i := 100_000 / timeline.StepMs; i < 300_000/timeline.StepMs; i++ {
			offered += timeline.First[i] + timeline.Retries[i]
			served += timeline.Succeeded[i]
		}
		if math.Abs(offered-560*200) > 4*2*math.Sqrt(280*200) || served > 0 {
			t.Errorf("%s: got %v attempts per second and %v successes, expected 560 and 0", s.Name, offered/200, served)
		}
	}
	for set, expected := range map[string]float64{"clients.rate=120": 32_000, "clients.rate=140": 125_000, "policy.attempts=1": 140_000} {
		s := runFirstStrategy(t, metastableScenario, set)
		assertVerdict(t, s, verdict.Recovered)
		t.Logf("%s: recovery_ms %.0f, expected %.0f", set, s.Metrics["recovery_ms"].Mean, expected)
		if got := float64(s.Metrics["recovery_ms"].Mean); !(math.Abs(got-expected) <= 0.15*expected) {
			t.Errorf("%s: got recovery_ms %v, expected %v within 15%%", set, got, expected)
		}
	}
}

func TestVerdictDistinguishesStuckFromDraining(t *testing.T) {
	t.Parallel()
	skipTestIfShort(t)
	assertVerdict(t, runFirstStrategy(t, metastableScenario, "duration=120s", "runs=20"), verdict.Stuck)
	assertVerdict(t, runFirstStrategy(t, metastableScenario, "duration=120s", "runs=20", "clients.rate=140"), verdict.Draining)
}

func TestMetastableMitigationsMatchReferenceSuccessRates(t *testing.T) {
	t.Parallel()
	skipTestIfShort(t)
	for _, c := range []struct {
		set                string
		expected, rounding float64
	}{
		{"seed=1", 0.10, 0.005},
		{"service.queue=100", 0.97, 0.005},
		{"service.discipline=lifo", 0.97, 0.005},
		{"service.drop_expired=true", 0.5, 0.05},
	} {
		f := runFirstStrategy(t, metastableScenario, c.set).Metrics["success_rate"]
		assertMeanNear(t, c.set, f, c.expected, c.rounding+(math.Sqrt2-1)*4*computeStandardError(f))
	}
	// The queue drains from 2,800 to 300 attempts, the length at which responses meet the timeout, at 20 per second. Requests
	// therefore fail for 135 of the 300 s.
	budget := runFirstStrategy(t, metastableScenario, "policy.budget={kind: tokens, size: 10, per_success: 0.1}", "runs=150")
	assertMeanNear(t, "a token budget", budget.Metrics["success_rate"], 0.55, 0)
}

// buildChainScenario returns a scenario of one request through layers services that each retry with the compared strategy. The
// last service is down.
func buildChainScenario(layers, attempts int) string {
	var b strings.Builder
	fmt.Fprintf(&b, "runs: 1\npolicy: {attempts: %d}\nstrategies: [immediate]\n", attempts)
	fmt.Fprintf(&b, "service: {workers: unlimited, time: 1ms, calls: [{to: layer2, strategy: same}]}\ndependencies:\n")
	for n := 2; n < layers; n++ {
		fmt.Fprintf(&b, "  layer%d: {workers: unlimited, time: 1ms, calls: [{to: layer%d, strategy: same}]}\n", n, n+1)
	}
	fmt.Fprintf(&b, "  layer%d: {time: 1ms, incidents: [{for: 1h, refuse: 1}]}\n", layers)
	return b.String()
}

const totalOutageScenario = `
duration: 1000s
runs: 3
clients: {arrival: poisson, rate: 100, count: 1}
service: {time: 10ms, incidents: [{for: 1h, refuse: 1}]}
strategies: [full-jitter]`

func TestRetryLayersMultiplyAttempts(t *testing.T) {
	t.Parallel()
	assertEveryRunEquals(t, "3 layers of 4", runFirstStrategy(t, buildChainScenario(3, 4)).Services["layer3"].Metrics["attempts"], 64)
	assertEveryRunEquals(t, "5 layers of 3", runFirstStrategy(t, buildChainScenario(5, 3)).Services["layer5"].Metrics["attempts"], 243)
	assertEveryRunEquals(t, "4 outer and 3 inner attempts", runFirstStrategy(t, totalOutageScenario, "duration=60s", "policy={attempts: 4, inner: {attempts: 3}}").Metrics["amplification"], 12)
}

func TestTenPercentBudgetBoundsAmplificationInTotalOutage(t *testing.T) {
	t.Parallel()
	skipTestIfShort(t)
	for budget, expected := range map[string]float64{
		"{kind: tokens, size: 10, per_request: 0.1}": 1.10,
		"{kind: sliding, ratio: 0.1}":                1.10,
		"{kind: tokens, size: 10, per_success: 0.1}": 1.00,
	} {
		assertMeanNear(t, budget, runFirstStrategy(t, totalOutageScenario, "policy.budget="+budget).Metrics["amplification"], expected, 0.005)
	}
}

func TestTokenBudgetRetryCountEqualsSizeDividedByCost(t *testing.T) {
	t.Parallel()
	s := runFirstStrategy(t, totalOutageScenario, "runs=1", "policy.budget={kind: tokens, size: 500, cost: 5}")
	if retries := s.Metrics["attempts"].Mean - s.Metrics["requests"].Mean; retries != 100 {
		t.Errorf("got %v retries, expected 100", retries)
	}
}

func TestRetryAfterSynchronizesRetriesExceptInAddMode(t *testing.T) {
	t.Parallel()
	const burst = `
clients: {count: 500}
service: {workers: unlimited, time: 10ms, retry_after: 10s, incidents: [{for: 1s, refuse: 1}]}
policy: {base: 5s}
strategies: [full-jitter]`
	assertEveryRunEquals(t, "exact", runFirstStrategy(t, burst, "policy.retry_after=exact").Metrics["peak_simultaneous"], 500)
	assertEveryRunEquals(t, "max", runFirstStrategy(t, burst, "policy.retry_after=max").Metrics["peak_simultaneous"], 500)
	// With 500 retries over 500 windows, the probability of 12 in one window is under 1e-6.
	if peak := runFirstStrategy(t, burst, "policy.retry_after=add").Metrics["peak_simultaneous"]; peak.Max >= 12 {
		t.Errorf("retry_after=add: got a peak of %v, expected under 12", peak.Max)
	}
}

func TestHedgingAtP95AddsFivePercentLoad(t *testing.T) {
	t.Parallel()
	hedged := fmt.Sprintf(`
clients: {arrival: poisson, rate: 200}
service: {workers: unlimited, time: {dist: exponential, mean: 10ms}}
policy: {hedge: {after: %.4fms, max: 1}}
strategies: [exponential]`, -10*math.Log(0.05))
	assertMeanNear(t, "attempts per request", runFirstStrategy(t, hedged).Metrics["amplification"], 1.05, 0)
	assertEveryRunEquals(t, "service time above hedge.after", runFirstStrategy(t, hedged, "service.time=100ms").Metrics["amplification"], 2)
}

func TestRateLimiterSetsRetryAfterToRefillTime(t *testing.T) {
	t.Parallel()
	// After the first request, 6,238 of the 13,891 tokens remain, so the second request is refused.
	s := runFirstStrategyWithTimeline(t, fmt.Sprintf(`
clients: {count: 2}
service: {workers: 2, time: 1ms, retry_after: auto, rate_limit: {rate: %v, burst: 13891, cost: 7653}}
policy: {retry_after: exact}
strategies: [exponential]`, 200_000.0/60))
	marks := s.Lanes[1].Attempts
	if len(marks) != 2 || marks[0].Outcome != "throttled" || math.Abs(marks[1].SentMs-424.5) > 1e-5 || marks[1].Outcome != "success" {
		t.Errorf("the second client's attempts are %+v, expected a success at 424.5 ms", marks)
	}
}

// The expected values are from 200 runs of the simulator published with Marc Brooker's "Exponential Backoff And Jitter", AWS
// Architecture Blog, 2015.
func TestContentionMatchesAWSSimulator(t *testing.T) {
	t.Parallel()
	skipTestIfShort(t)
	const runs = 200
	type cell struct{ attempts, attemptsSD, finished, finishedSD float64 }
	for clients, row := range map[int][]cell{
		10:  {{51.0, 3.8, 381, 34}, {51.2, 4.2, 3610, 1357}, {42.4, 2.5, 728, 190}, {39.1, 2.3, 473, 119}, {37.8, 2.4, 448, 91}},
		100: {{2423, 30, 2029, 44}, {1848, 58, 63177, 3869}, {812, 7.6, 6672, 642}, {796, 7.0, 4887, 486}, {999, 26, 4621, 701}},
	} {
		r := runScenario(t, `
duration: 120s
service:
  workers: unlimited
  conflicts: true
  time: {dist: normal, mean: 20ms, sd: 2.83ms}
  latency: {dist: normal, mean: 10ms, sd: 2ms}
policy: {attempts: unlimited, base: 10ms, cap: 2s, floor: 1us}
strategies:
  immediate: {use: immediate}
  exponential: {use: exponential}
  exponential+jitter: {use: exponential+jitter}
  full-jitter: {use: full-jitter}
  decorrelated-jitter: {use: decorrelated-jitter, base: 5ms}`, fmt.Sprint("clients.count=", clients), fmt.Sprint("runs=", runs))
		for i, expected := range row {
			s := r.Strategies[i]
			for metric, reference := range map[string][2]float64{"attempts": {expected.attempts, expected.attemptsSD}, "finished_ms": {expected.finished, expected.finishedSD}} {
				got := float64(s.Metrics[metric].Mean)
				t.Logf("%d clients, %s, %s: %.1f, expected %v", clients, s.Name, metric, got, reference[0])
				// The tolerance is 4 standard errors of the difference between two means of 200 runs.
				if !(math.Abs(got-reference[0]) <= 4*reference[1]*math.Sqrt(2.0/runs)) {
					t.Errorf("%d clients, %s: %s is %.1f, expected %v (sd %v)", clients, s.Name, metric, got, reference[0], reference[1])
				}
			}
		}
	}
}
