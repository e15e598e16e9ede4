package retryconfig_test

import (
	"testing"

	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/sim"
)

// TestImportedPolicySendsExpectedAttemptCount simulates each imported policy and checks the total number of attempts.
func TestImportedPolicySendsExpectedAttemptCount(t *testing.T) {
	t.Parallel()
	const (
		stalled  = "service: {time: 1ms, incidents: [{for: 50s, capacity: 0}]}\npolicy: {timeout: 1s}"
		refusing = "service: {time: 1ms, replicas: 3, incidents: [{for: 50s, refuse: 1}]}"
		// One proxy has 100 requests in flight, which all fail at the same time.
		burst = "clients: {count: 1, arrival: poisson, rate: 1e9, requests: 100}\nduration: 1s\nservice: {time: 100ms, workers: 100, errors: 1}"
	)
	for name, c := range map[string]struct {
		config, scenario string
		expected         int64
	}{
		"gRPC does not retry its caller's timeout":        {buildGRPCPolicy(`"maxAttempts": 5`, `"DEADLINE_EXCEEDED"`), stalled, 1},
		"Istio does not retry its caller's timeout":       {buildVirtualService("retries: {attempts: 2, retryOn: 5xx}"), stalled, 1},
		"nginx does not retry when its timeout is longer": {buildNginxConfig("", ""), stalled, 1},
		"Istio retries a shorter per-try timeout":         {buildVirtualService("retries: {attempts: 2, retryOn: 5xx, perTryTimeout: 200ms}"), stalled, 3},
		"nginx tries each replica once":                   {buildNginxConfig("server c; server d;", ""), refusing, 3},
		"HAProxy makes 4 attempts by default":             {buildHAProxyConfig(""), refusing, 4},
		"a 100% budget retries half of a burst": {
			buildEnvoyRoute("retry_policy: {retry_on: 5xx}") + "\nclusters: [{name: a, circuit_breakers: {thresholds: [{retry_budget: {budget_percent: {value: 100}}}]}}]", burst, 150,
		},
	} {
		sc, err := scenarios.Parse("s", []byte(c.scenario+"\nstrategies: {a: {use: my.config}}"), scenarios.Options{
			ReadFile: func(string) ([]byte, error) { return []byte(c.config), nil },
		})
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		record, err := sim.Run(t.Context(), &sc.Config, &sc.Strategies[0].Policy, 1, sim.Options{})
		if err != nil || record.Clients.Attempts != c.expected {
			t.Errorf("%s: got %d attempts, expected %d (%v)", name, record.Clients.Attempts, c.expected, err)
		}
	}
}
