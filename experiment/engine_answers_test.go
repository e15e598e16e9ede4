package experiment_test

import (
	"testing"

	"example.com/retrystorm/internal/evaluation/metrics"
)

func TestBacklogExcludesProbesToStalledReplica(t *testing.T) {
	t.Parallel()
	result := runScenario(t, `
runs: 10
duration: 20m
clients: {arrival: closed, count: 1, think: 1s}
policy: {attempts: 1, timeout: 15s}
service: {replicas: 2, workers: 4, time: 120ms, balancer: {method: least-requests}, incidents: [{for: 1h, capacity: 0, replicas: 1}]}
strategies:
  tcp-probe: {}
  http-probe: {set: {service.health_check: {every: 5s, timeout: 3s, failures: 2}}}`)
	assertVerdict(t, findStrategy(t, result, "http-probe"), metrics.Recovered)
	assertBestStrategies(t, result, "http-probe")
}

func TestDefaultHealthCheckDoesNotEjectSlowReplicas(t *testing.T) {
	t.Parallel()
	strategy := runFirstStrategy(t, `
duration: 120s
runs: 5
clients: {arrival: poisson, rate: 20}
service:
  replicas: 4
  workers: 100
  time: {dist: lognormal, mean: 2s, sd: 1s}
  health_check: {}
strategies: [none]`)
	assertEveryRunEquals(t, "success_rate", strategy.Metrics["success_rate"], 1)
	assertEveryRunEquals(t, "ejections", strategy.Metrics["ejections"], 0)
}

func TestRetriesDoNotResampleProbabilisticCalls(t *testing.T) {
	t.Parallel()
	result := runScenario(t, `
duration: 60s
runs: 3
clients: {arrival: poisson, rate: 100}
service: {workers: 20, time: 5ms, calls: [{to: orders, share: 10%}]}
dependencies:
  orders: {workers: 10, time: 10ms, incidents: [{at: 0s, for: 1h, refuse: 1}]}
strategies:
  no-retry: {attempts: 1}
  three-attempts: {attempts: 3, base: 25ms, jitter: full}`)
	withoutRetries := findStrategy(t, result, "no-retry").Metrics["success_rate"]
	assertMeanBetween(t, "success_rate without retries", withoutRetries, 0.891, 0.909) // 4 standard deviations over 18,000 requests
	if withRetries := findStrategy(t, result, "three-attempts").Metrics["success_rate"]; withRetries.Mean != withoutRetries.Mean {
		t.Errorf("success_rate with retries is %v, expected %v", withRetries.Mean, withoutRetries.Mean)
	}
}
