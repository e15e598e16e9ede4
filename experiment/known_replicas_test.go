package experiment_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
)

// singleWorkerScenario has replicas that are each an M/M/1 queue with a mean service time of 10 ms.
const singleWorkerScenario = `
duration: 200s
clients: {arrival: poisson, count: 1}
service: {time: {dist: exponential, mean: 10ms}}
strategies: [none]`

const meanWorkMs = 10.0

// buildLoadSettings returns more, plus the settings for replicas replicas that each have the utilization load.
func buildLoadSettings(replicas int, load float64, more ...string) []string {
	return append(more, fmt.Sprint("service.replicas=", replicas), fmt.Sprint("clients.rate=", load*float64(replicas)*1000/meanWorkMs))
}

// Random balancing splits a Poisson process into independent Poisson processes, so each replica is an M/M/1 queue.
func TestRandomBalancingMatchesMM1Latency(t *testing.T) {
	t.Parallel()
	skipTestIfShort(t)
	const load = 0.7
	for _, replicas := range []int{2, 10} {
		s := runFirstStrategy(t, singleWorkerScenario, buildLoadSettings(replicas, load, "service.balancer.method=random")...)
		assertMeanNear(t, fmt.Sprint("mean latency on ", replicas), s.Metrics["latency_mean_ms"], meanWorkMs/(1-load), 0)
	}
}

// The limit for many replicas is from Mitzenmacher, "The Power of Two Choices in Randomized Load Balancing".
func TestTwoChoicesLatencyMatchesAsymptoticLimit(t *testing.T) {
	t.Parallel()
	skipTestIfShort(t)
	const load = 0.9
	var expected float64
	for i := 1.0; i < 20; i++ {
		expected += meanWorkMs * math.Pow(load, math.Pow(2, i)-2)
	}
	s := runFirstStrategy(t, singleWorkerScenario, buildLoadSettings(300, load, "service.balancer.method=two-choices", "duration=20s", "runs=5")...)
	assertMeanNear(t, "mean latency", s.Metrics["latency_mean_ms"], expected, 0)
}

// The model is M/M/1 with a deterministic timeout that cancels both queued and running attempts.
func TestCancellationFailureRateMatchesTheory(t *testing.T) {
	t.Parallel()
	skipTestIfShort(t)
	for _, c := range []struct{ load, timeoutMs float64 }{{1.25, 100}, {0.8, 30}} {
		x := math.Exp(-(1 - c.load) * c.timeoutMs / meanWorkMs)
		s := runFirstStrategy(t, singleWorkerScenario, buildLoadSettings(1, c.load, "service.cancel=true", fmt.Sprintf("policy.timeout=%vms", c.timeoutMs))...)
		assertMeanNear(t, fmt.Sprintf("success_rate with %+v", c), s.Metrics["success_rate"], 1-(1-c.load)*x/(1-c.load*x), 0)
	}
}

// With exponential service times, the service order does not change the mean latency. The time slice is fixed, so workMs takes
// values below and above it.
func TestSingleSharedCoreMatchesMM1Mean(t *testing.T) {
	t.Parallel()
	skipTestIfShort(t)
	const load = 0.7
	for _, workMs := range []float64{2, 20, 200} {
		s := runFirstStrategy(t, singleWorkerScenario, "service.cores=1", fmt.Sprintf("service.time.mean=%vms", workMs),
			fmt.Sprint("clients.rate=", load*1000/workMs), fmt.Sprintf("duration=%vs", 20*workMs))
		assertMeanNear(t, fmt.Sprint("mean latency for ", workMs, " ms"), s.Metrics["latency_mean_ms"], workMs/(1-load), 0)
	}
}

// The formula is from Nelson and Tantawi, "Approximate Analysis of Fork/Join Synchronization in Parallel Queues".
func TestParallelCallsMatchForkJoinModel(t *testing.T) {
	t.Parallel()
	skipTestIfShort(t)
	for _, load := range []float64{0.3, 0.7} {
		s := runFirstStrategy(t, `
duration: 200s
clients: {arrival: poisson}
service: {workers: unlimited, time: 0s, calls: [{to: a}, {to: b, parallel: true}]}
dependencies:
  a: {time: {dist: exponential, mean: 10ms}}
  b: {time: {dist: exponential, mean: 10ms}}
strategies: [none]`, buildLoadSettings(1, load)...)
		assertMeanNear(t, fmt.Sprint("mean latency at ", load), s.Metrics["latency_mean_ms"], (12-load)/8*meanWorkMs/(1-load), 0)
	}
}

func TestFanOutFailsIfAnyRequiredCallFails(t *testing.T) {
	t.Parallel()
	buildFanOutScenario := func(optional bool) string {
		return fmt.Sprintf(`
clients: {count: 500}
service: {workers: unlimited, time: 1ms, calls: [{to: shard, optional: %v}%s]}
dependencies: {shard: {workers: unlimited, time: 10ms, errors: 1%%}}
strategies: [none]`, optional, strings.Repeat(fmt.Sprintf(", {to: shard, parallel: true, optional: %v}", optional), 49))
	}
	assertMeanNear(t, "required calls", runFirstStrategy(t, buildFanOutScenario(false)).Metrics["success_rate"], math.Pow(0.99, 50), 0)
	assertEveryRunEquals(t, "optional calls", runFirstStrategy(t, buildFanOutScenario(true)).Metrics["success_rate"], 1)
}

// A throttle admits the fraction k x A / T, where A is the accepted rate and T the counted rate. If T is the demand D, it sends
// k A. If T is the sent rate S, then S = D k A / S.
func TestThrottleSendRateIsKTimesAcceptRate(t *testing.T) {
	t.Parallel()
	skipTestIfShort(t)
	const accepted = 50.0
	measureSendRate := func(set ...string) (perSecond float64) {
		timeline := recordRun(t, loadScenario(t, `
duration: 400s
clients: {arrival: poisson, count: 1}
service: {workers: unlimited, time: 1ms, rate_limit: {rate: 50, burst: 50}}
policy: {throttle: {k: 2, over: 20s}}
strategies: [none]`, set...)).Timeline
		for i := 200_000 / timeline.StepMs; i < 400_000/timeline.StepMs; i++ {
			perSecond += timeline.First[i] / 200
		}
		return perSecond
	}
	for _, demand := range []float64{200, 1000} {
		for sentOnly, expected := range map[bool]float64{false: 2 * accepted, true: math.Sqrt(2 * accepted * demand)} {
			got := measureSendRate(fmt.Sprint("clients.rate=", demand), fmt.Sprint("policy.throttle.sent_only=", sentOnly))
			t.Logf("demand %v, sent_only %v: %.1f per second, expected %.1f", demand, sentOnly, got, expected)
			if math.Abs(got-expected) > 4*math.Sqrt(expected/200) { // a Poisson count over 200 s
				t.Errorf("demand %v, sent_only %v: got %.1f attempts per second, expected %.1f", demand, sentOnly, got, expected)
			}
		}
	}
}

func TestReplicaIsEjectedAfterKFailures(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"round-robin", "random", "least-requests", "two-choices"} {
		s := runFirstStrategyWithTimeline(t, `
clients: {count: 1, arrival: closed, think: 10ms, requests: 200}
service: {replicas: 7, time: 1ms, errors: 1, balancer: {eject: {after: 3, for: 1h}}}
strategies: [none]`, "service.balancer.method="+method)
		var reached float64
		for _, errors := range s.Timeline.Errors { // a refusal because no replica is available is not an error
			reached += errors
		}
		if reached != 7*3 {
			t.Errorf("%s: got %v attempts at the replicas, expected 21", method, reached)
		}
		assertEveryRunEquals(t, method+" ejections", s.Metrics["ejections"], 7)
	}
}

func TestVisibilityTimeoutExcludesQueueTime(t *testing.T) {
	t.Parallel()
	const jobs = `
duration: 2h
runs: 1
service: {visibility_timeout: 2m, time: 1m}
strategies: [none]`
	assertEveryRunEquals(t, "a 9-minute job", runFirstStrategy(t, jobs, "service.time=9m", "service.workers=10").Metrics["duplicates"], 4)
	backlog := runFirstStrategy(t, jobs, "clients.count=60")
	assertEveryRunEquals(t, "an hour's backlog", backlog.Metrics["duplicates"], 0)
	assertEveryRunEquals(t, "finished_ms of the backlog", backlog.Metrics["finished_ms"], 3_600_000)
}
