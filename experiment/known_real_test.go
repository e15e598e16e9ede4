package experiment_test

import (
	"math"
	"testing"

	"example.com/retrystorm/internal/evaluation/verdict"
)

// Each expected value in this file was measured in one real-time run of real software, on loopback. docs/known-answers.md
// documents the method. The module in proof/ contains further cases, with multiple runs.

const proxyScenario = `
runs: 10
clients: {arrival: poisson, rate: 300, count: 1}
service: {replicas: 6, workers: 4, time: {dist: exponential, mean: 50ms}}
policy: {attempts: 1, deadline: 1s}
strategies: [immediate]`

const goServerScenario = `
runs: 10
clients: {arrival: poisson, count: 1}
service: {time: {dist: exponential, mean: 50ms}, incidents: [{at: 10s, for: 5s, capacity: 0}]}
policy: {attempts: 3, base: 100ms}
strategies: [full-jitter]`

func TestMetricsMatchMeasuredRealSystems(t *testing.T) {
	t.Parallel()
	skipTestIfShort(t)
	const refusing = "service.incidents=[{for: 1h, refuse: 1, replicas: 1}]"
	buildSleepingSettings := func(more ...string) []string {
		return append([]string{"service.workers=20", "clients.rate=280", "policy.timeout=500ms"}, more...)
	}
	buildCPUBoundSettings := func(more ...string) []string {
		return append([]string{"service.cores=1", "service.time.mean=20ms", "service.cancel=true", "clients.rate=35", "policy.timeout=1s"}, more...)
	}
	type metricValues = map[string]float64
	for _, c := range []struct {
		name, scenario string
		set            []string
		points         float64 // tolerance for success_rate, in percentage points
		verdict        verdict.Verdict
		measured       metricValues
	}{
		{"HAProxy, all healthy", proxyScenario, []string{"clients.rate=430", "runs=40"}, 5, "", metricValues{"latency_p50_ms": 87, "latency_p99_ms": 370}},
		{"HAProxy, one slow replica", proxyScenario, []string{"service.incidents=[{for: 1h, slowdown: 10, replicas: 1}]"}, 5, "", metricValues{"success_rate": 0.834}},
		{"HAProxy leastconn, one refusing", proxyScenario, []string{refusing, "service.balancer={method: least-requests}"}, 5, "", metricValues{"success_rate": 0.335}},
		{"HAProxy leastconn, one refusing, with a retry", proxyScenario, []string{refusing, "service.balancer={method: least-requests, avoid_tried: true}", "policy.attempts=2"},
			5, "", metricValues{"success_rate": 1, "amplification": 1.97}},
		{"nginx max_fails", proxyScenario, []string{
			"runs=40", "duration=240s", "service.workers=unlimited", "service.errors=0.2%", "policy.attempts=6",
			"service.balancer={each_once: true, eject: {after: 1, for: 10s, rule: max-fails}}",
		}, 5, "", metricValues{"success_rate": 0.70}},
		{"no cancellation", goServerScenario, buildSleepingSettings(), 5, verdict.Stuck, metricValues{"success_rate": 0.169}},
		{"cancellation", goServerScenario, buildSleepingSettings("service.cancel=true"), 5, verdict.Recovered, metricValues{"success_rate": 0.936}},
		{"CPU-bound, frozen", goServerScenario, buildCPUBoundSettings(), 8, verdict.Stuck, metricValues{"success_rate": 0.162}},
		{"CPU-bound, overloaded", goServerScenario, buildCPUBoundSettings("service.incidents=[]", "policy.attempts=1", "clients.rate=65", "duration=40s"), 8, "", metricValues{"success_rate": 0.49}},
		{"CPU-bound, healthy", goServerScenario, buildCPUBoundSettings("service.incidents=[]", "policy.attempts=1", "policy.timeout=unlimited", "runs=40"),
			8, "", metricValues{"latency_p50_ms": 42, "latency_p99_ms": 412}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := runFirstStrategy(t, c.scenario, c.set...)
			if c.verdict != "" {
				assertVerdict(t, s, c.verdict)
			}
			for metric, measured := range c.measured {
				tolerance := 0.15 * measured
				if metric == "success_rate" {
					tolerance = c.points / 100
				}
				got := s.Metrics[metric]
				t.Logf("%s: %.4g (%.4g to %.4g), measured %.4g", metric, got.Mean, got.Min, got.Max, measured)
				if !(math.Abs(float64(got.Mean)-measured) <= tolerance) {
					t.Errorf("%s is %.4g, expected %.4g ± %.2g", metric, got.Mean, measured, tolerance)
				}
			}
		})
	}
}
