package experiment_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"example.com/retrystorm/experiment"
)

// scenarioGenerator contains the random source and the parameters common to all sections of one generated scenario.
type scenarioGenerator struct {
	random        *rand.Rand
	replicaCount  int
	workerCount   int     // per replica
	capacity      float64 // attempts per second, over all replicas
	serviceTimeMs float64 // mean worker time of an attempt, including its call
	hasDependency bool
}

// generateScenario returns the YAML of a 60 s scenario with the strategies a, b and c. The output is deterministic in seed.
// Each disturbance ends by 40 s or lasts for 1 h, so the scenario remains valid with a longer duration.
func generateScenario(seed int) string {
	g := &scenarioGenerator{random: rand.New(rand.NewPCG(uint64(seed), 23))}
	g.replicaCount = pickRandomOption(g, 1, 1, 2, 3, 5)
	g.workerCount = pickRandomOption(g, 1, 2, 4, 8)
	g.capacity = pickRandomOption(g, 30.0, 60, 100)
	g.serviceTimeMs = 1000 * float64(g.replicaCount*g.workerCount) / g.capacity
	g.hasDependency = g.random.Float64() < 0.4

	text := fmt.Sprintf("seed: %d\nduration: 60s\nclients: %s\n%s", seed+1, g.generateClients(), g.generateServices())
	text += g.includeTextWithProbability(0.2, fmt.Sprintf("background: {users: {arrival: poisson, count: 2, rate: %.1f, strategy: %s}}\n", 0.15*g.capacity, g.generatePolicy()))
	text += g.includeTextWithProbability(0.4, "slo: "+pickRandomOption(g,
		fmt.Sprintf("{latency: %.0fms}", g.serviceTimeMs*pickRandomOption(g, 6.0, 20)), "{success_rate: 0.9}", "{success_rate: 0.99}")+"\n")
	text += fmt.Sprintf("strategies:\n  a: %s\n  b: %s\n  c: %s\n", g.generatePolicy(), g.generatePolicy(), g.generatePolicy())
	return strings.Replace(text, "service: {", "service: {"+g.includeTextWithProbability(0.2, "crash: {above: 80, restart: 3s}, "), 1)
}

func pickRandomOption[T any](g *scenarioGenerator, options ...T) T {
	return options[g.random.IntN(len(options))]
}

// includeTextWithProbability returns text with the given probability, and otherwise the empty string.
func (g *scenarioGenerator) includeTextWithProbability(probability float64, text string) string {
	if g.random.Float64() < probability {
		return text
	}
	return ""
}

// generateClients returns a client group at 20% to 115% of g.capacity, with Poisson arrivals in 70% of calls.
func (g *scenarioGenerator) generateClients() string {
	rate := g.capacity * (0.2 + 0.95*g.random.Float64())
	switch draw := g.random.Float64(); {
	case draw < 0.55:
		return fmt.Sprintf("{arrival: poisson, count: %d, rate: %.1f}", pickRandomOption(g, 1, 2, 10), rate)
	case draw < 0.7:
		return fmt.Sprintf("{arrival: poisson, count: 2, rate: [[0s, %.1f], [15s, %.1f], [25s, %.1[1]f]]}", 0.7*rate, 1.8*g.capacity)
	case draw < 0.8:
		return fmt.Sprintf("{arrival: closed, count: %.0f, think: 2s, spread: 2s}", 2*rate)
	case draw < 0.9:
		return fmt.Sprintf("{arrival: periodic, count: %.0f, every: 5s, spread: %s}", 5*rate, pickRandomOption(g, "0s", "5s"))
	}
	return fmt.Sprintf("{count: %.0f, spread: %s}", 10*rate, pickRandomOption(g, "0s", "10s"))
}

// generateServices returns the service key and, if g.hasDependency, the dependencies key. At most one service has an incident.
func (g *scenarioGenerator) generateServices() string {
	hasIncident := g.random.Float64() < 0.75
	if !g.hasDependency {
		return fmt.Sprintf("service: {%s}\n", g.generateService(g.replicaCount, g.workerCount, g.serviceTimeMs, hasIncident))
	}
	incidentAtDependency := g.random.Float64() < 0.6
	call := "to: db" + g.includeTextWithProbability(0.3, ", share: 0.5") + g.includeTextWithProbability(0.15, ", optional: true") +
		g.includeTextWithProbability(0.7, ", strategy: "+pickRandomOption(g, "same", fmt.Sprintf("{attempts: 2, base: 20ms, timeout: %.0fms}", 5*g.serviceTimeMs)))
	return fmt.Sprintf("service: {%s, calls: [{%s}]}\ndependencies: {db: {%s}}\n",
		g.generateService(g.replicaCount, g.workerCount, g.serviceTimeMs/2, hasIncident && !incidentAtDependency), call,
		g.generateService(1, g.replicaCount*g.workerCount, g.serviceTimeMs/2, hasIncident && incidentAtDependency))
}

// generateService returns the YAML keys, without braces, of a service with replicaCount replicas, workerCount workers per
// replica and a mean service time of timeMs.
func (g *scenarioGenerator) generateService(replicaCount, workerCount int, timeMs float64, hasIncident bool) string {
	timeFormat := pickRandomOption(g, "%.1fms", "{dist: exponential, mean: %.1fms}", "{dist: lognormal, mean: %.1[1]fms, sd: %.1[1]fms}")
	text := fmt.Sprintf("workers: %d, time: %s", workerCount, fmt.Sprintf(timeFormat, timeMs)) +
		g.includeTextWithProbability(0.45, fmt.Sprint(", queue: ", pickRandomOption(g, 0, 10, 100))) +
		g.includeTextWithProbability(0.2, fmt.Sprint(", errors: ", pickRandomOption(g, 0.01, 0.1))) +
		g.includeTextWithProbability(0.25, ", "+pickRandomOption(g, "discipline: lifo", "discipline: codel", "drop_expired: true", "cancel: true"))
	if replicaCount > 1 {
		text += fmt.Sprintf(", replicas: %d, balancer: {method: %s%s}", replicaCount,
			pickRandomOption(g, "round-robin", "random", "least-requests"), g.includeTextWithProbability(0.25, ", eject: {after: 5, for: 5s, at_most: 0.5}")) +
			g.includeTextWithProbability(0.25, ", health_check: {every: 2s}")
	}
	if hasIncident {
		text += fmt.Sprintf(", incidents: [{at: %ds, for: %s, %s%s", pickRandomOption(g, 0, 10, 20), pickRandomOption(g, "1s", "5s", "5s", "10s", "10s", "1h"),
			pickRandomOption(g, "capacity: 0", "capacity: 0.5", "refuse: 1", "errors: 0.3", "slowdown: 3", "slowdown: 10"), g.includeTextWithProbability(0.15, ", recover: 10s"))
		if replicaCount > 1 {
			text += g.includeTextWithProbability(0.5, ", replicas: 1")
		}
		text += "}]"
	}
	return text
}

// generatePolicy returns a retry policy that may have a timeout, a budget, a breaker, a hedge, a throttle and a concurrency limit.
func (g *scenarioGenerator) generatePolicy() string {
	retries := fmt.Sprintf("attempts: %s, base: %s, jitter: %s", pickRandomOption(g, "2", "3", "3", "5", "unlimited"), pickRandomOption(g, "50ms", "200ms", "1s"), pickRandomOption(g, "none", "full"))
	return "{" + pickRandomOption(g, "attempts: 1", retries, retries, retries, retries) + strings.Join([]string{
		g.includeTextWithProbability(0.75, fmt.Sprintf(", timeout: %.0fms", g.serviceTimeMs*pickRandomOption(g, 4.0, 10, 30))),
		g.includeTextWithProbability(0.2, ", budget: {kind: tokens, size: 10, per_success: 0.1}"),
		g.includeTextWithProbability(0.12, ", breaker: {last_calls: 20, min_calls: 20, open_for: 3s}"),
		g.includeTextWithProbability(0.2, fmt.Sprintf(", hedge: {after: %.0fms}", g.serviceTimeMs*pickRandomOption(g, 1.5, 3))),
		g.includeTextWithProbability(0.15, ", throttle: {k: 2, over: 10s}"),
		g.includeTextWithProbability(0.15, fmt.Sprintf(", concurrency: {start: %d}", pickRandomOption(g, 4, 20))),
	}, "") + "}"
}

func TestGeneratedScenariosRunAndCoverEachFeature(t *testing.T) {
	t.Parallel()
	var allText strings.Builder
	for seed := range 30 {
		text := generateScenario(seed)
		allText.WriteString(text)
		if _, err := experiment.Run(t.Context(), loadScenario(t, text, "runs=1"), experiment.Options{MetricsOnly: true}); err != nil {
			t.Fatalf("seed %d: %v in\n%s", seed, err, text)
		}
	}
	for _, key := range []string{"replicas:", "calls:", "hedge:", "throttle:", "concurrency:", "incidents:", "queue:", "slo:", "background:", "crash:"} {
		if !strings.Contains(allText.String(), key) {
			t.Errorf("got no generated scenario with the key %s, expected at least 1", key)
		}
	}
}
