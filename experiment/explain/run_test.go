package explain_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/experiment/explain"
	"example.com/retrystorm/scenarios"
)

func parseScenario(t *testing.T, text string) *scenarios.Scenario {
	sc, err := scenarios.Parse("test", []byte(text), scenarios.Options{})
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return sc
}

func TestRunWarningsReportRetryAmplification(t *testing.T) {
	const layers = "dependencies: {api: {time: 1ms, replicas: 4, calls: [{to: db, strategy: %s}]}, db: {time: 1ms}}\n" +
		"service: {time: 1ms, calls: [{to: db}, {to: api, strategy: %[1]s}]}\nstrategies: {a: %s}"
	for text, expected := range map[string]string{
		fmt.Sprintf(layers, "same", "{attempts: 3}"):                       "27 attempts at db (3 x 3 x 3)",
		fmt.Sprintf(layers, "none", "{attempts: 3}"):                       "",
		fmt.Sprintf(layers, "same", "aws-sdk-go"):                          "", // each layer has a budget
		fmt.Sprintf(layers, "none", "{attempts: 3, inner: {attempts: 2}}"): "6 attempts at service",
		fmt.Sprintf(layers, "{attempts: unlimited}", "none"):               "unlimited attempts at db",
		fmt.Sprintf(layers, "nginx", "{attempts: 3}"):                      "12 attempts at api (3 x 4)",
	} {
		got := strings.Join(explain.CheckRetryAmplification(parseScenario(t, text)), "\n")
		if !strings.Contains(got, expected) || expected == "" && got != "" {
			t.Errorf("%s\ngot warning %q, expected %q", text, got, expected)
		}
	}
}

func TestOutageWarningReportsRetriesExhaustedDuringIncident(t *testing.T) {
	const steady = "\nclients: {arrival: poisson, rate: 1}\nbackground: {other: {count: 1000}}"
	for _, c := range []struct{ service, rest, expected string }{
		{"incidents: [{for: 10s, refuse: 1}]", "[exponential]", "the 10 s outage does: in each of 20 runs, a lone request that began with it gave up within 3 s."},
		{"incidents: [{for: 10s, refuse: 1}]", "[linear]", "within 2 s."},
		{"incidents: [{for: 10s, refuse: 1}]", "[none]", ""},
		{"incidents: [{for: 10s, refuse: 1}]", "[tenacity]", ""},
		{"incidents: [{for: 3s, refuse: 1}]", "[exponential]", ""},
		{"incidents: [{for: 10s, refuse: 0.5}]", "[exponential]", ""},
		{"incidents: [{at: 5s, for: 10s, refuse: 1}]", "[exponential]", ""}, // the herd completes before the incident
		{"incidents: [{at: 5s, for: 10s, errors: 1}]", "[exponential]" + steady, "the 10 s outage"},
		{"incidents: [{for: 10s, capacity: 0}]", "[exponential]", ""}, // the request stays queued
		{"incidents: [{for: 10s, capacity: 0}]", "{a: {timeout: 1s}}", "within 8 s."},
		{"retry_after: 5s, incidents: [{for: 10s, refuse: 1}]", "[aws-sdk-go]", ""},
		{"replicas: 6, incidents: [{for: 10s, refuse: 1, replicas: 1}]", "[exponential]", ""},
	} {
		sc := parseScenario(t, "service: {time: 1ms, "+c.service+"}\nstrategies: "+c.rest)
		got, err := explain.CheckOutageCoverage(t.Context(), &sc.Config, &sc.Strategies[0].Policy)
		if err != nil || !strings.Contains(got, c.expected) || c.expected == "" && got != "" {
			t.Errorf("%s with %s: got warning %q (%v), expected %q", c.service, c.rest, got, err, c.expected)
		}
	}
}

// generatePolicy returns a random policy with up to depth inner policies. It has no jitter, so one simulated request reaches
// its bounds.
func generatePolicy(rng *rand.Rand, depth int) string {
	attempts, backoff, baseMs := 1+rng.IntN(6), []string{"immediate", "constant", "linear", "exponential"}[rng.IntN(4)], 100*(1+rng.IntN(5))
	policy := fmt.Sprintf("attempts: %d, backoff: %s, timeout: %dms", attempts, backoff, 100*(1+rng.IntN(30)))
	if backoff != "immediate" {
		policy += fmt.Sprintf(", base: %dms", baseMs)
	}
	for _, key := range []string{"deadline", "retry_until"} {
		if rng.IntN(3) == 0 {
			policy += fmt.Sprintf(", %s: %dms", key, 100*(1+rng.IntN(50)))
		}
	}
	if depth > 0 && rng.IntN(2) == 0 {
		policy += ", inner: " + generatePolicy(rng, depth-1)
	}
	return "{" + policy + "}"
}

func TestWorstCaseMatchesSimulation(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	policies := 150
	if testing.Short() {
		policies = 20
	}
	for range policies {
		policy := generatePolicy(rng, 2)
		e := explainPolicy(t, policy)
		measureMetric := func(effect, metric string) float64 {
			sc := parseScenario(t, fmt.Sprintf("runs: 1\nduration: 1h\nservice: {time: 1ms, incidents: [{for: 3h, %s}]}\nstrategies: {a: %s}", effect, policy))
			result, err := experiment.Run(t.Context(), sc, experiment.Options{MetricsOnly: true})
			if err != nil {
				t.Fatal(err)
			}
			return float64(result.Strategies[0].Metrics[metric].Mean)
		}
		if calls := measureMetric("refuse: 1", "attempts"); calls != *e.MaxCalls {
			t.Errorf("%s: got %v calls with refuse: 1, expected worst_case_calls %v", policy, calls, *e.MaxCalls)
		}
		// With a time limit, the worst case requires a specific failure time, so it is only an upper bound.
		limited := strings.Contains(policy, "deadline") || strings.Contains(policy, "retry_until")
		if elapsed := measureMetric("capacity: 0", "finished_ms"); elapsed > *e.MaxDurationMs || !limited && elapsed != *e.MaxDurationMs {
			t.Errorf("%s: got %v ms with capacity: 0, expected worst_case_ms %v (or less with a time limit)", policy, elapsed, *e.MaxDurationMs)
		}
	}
}
