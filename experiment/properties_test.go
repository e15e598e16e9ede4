package experiment_test

import (
	"flag"
	"fmt"
	"math"
	"strings"
	"testing"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/evaluation/verdict"
)

var (
	scenarioCount = flag.Int("scenarios", 20, "number of random scenarios for each property")
	firstSeed     = flag.Int("first", 0, "seed of the first random scenario")
)

// forEachRandomScenario calls check with the text of each generated scenario, and a function that runs it.
func forEachRandomScenario(t *testing.T, check func(text string, run func(set ...string) *experiment.Result)) {
	t.Helper()
	skipTestIfShort(t)
	for seed := *firstSeed; seed < *firstSeed+*scenarioCount; seed++ {
		text := generateScenario(seed)
		check(text, func(set ...string) *experiment.Result {
			r, err := experiment.Run(t.Context(), loadScenario(t, text, set...), experiment.Options{MetricsOnly: true})
			if err != nil {
				t.Fatalf("%v in\n%s", err, text)
			}
			return r
		})
	}
}

// runStrategyAtIndex runs only the strategy at index of the scenario text. Strategies are independent, so the result equals
// that in a full comparison.
func runStrategyAtIndex(t *testing.T, text string, index int, set ...string) *experiment.Strategy {
	t.Helper()
	sc := loadScenario(t, text, set...)
	sc.Strategies = sc.Strategies[index : index+1]
	r, err := experiment.Run(t.Context(), sc, experiment.Options{MetricsOnly: true})
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return &r.Strategies[0]
}

func getMetricMean(summaries map[string]experiment.MetricSummary, metric string) float64 {
	return float64(summaries[metric].Mean)
}

// listGroupMetrics returns the metrics of each client group of s.
func listGroupMetrics(s *experiment.Strategy) []map[string]experiment.MetricSummary {
	all := []map[string]experiment.MetricSummary{s.Metrics}
	if users, ok := s.Background["users"]; ok {
		all = append(all, users.Metrics)
	}
	return all
}

func TestHealthyVerdictImpliesSLOMetInFinalWindow(t *testing.T) {
	t.Parallel()
	forEachRandomScenario(t, func(text string, run func(...string) *experiment.Result) {
		for _, s := range run("runs=1").Strategies {
			// An outage that ended in the last 25% of the run also lowers final_success_rate.
			if !s.Verdict.Healthy() || getMetricMean(s.Metrics, "recovery_ms") > 15_000 {
				continue
			}
			for _, summaries := range listGroupMetrics(&s) {
				n := getMetricMean(summaries, "requests") / 4
				if final := getMetricMean(summaries, "final_success_rate"); final < 0.95-3*math.Sqrt(0.05/n) {
					t.Errorf("%s is %s with final_success_rate %.3f, expected at least 0.95, in\n%s", s.Name, s.Verdict, final, text)
				}
			}
		}
	})
}

func TestVerdictIsMonotonicInOutcome(t *testing.T) {
	t.Parallel()
	// The verdicts other than healthy and stuck identify the cause of an SLO violation, not its magnitude, so they have equal
	// severity.
	computeSeverity := func(v verdict.Verdict) int {
		switch {
		case v.Healthy():
			return 0
		case v == verdict.Stuck:
			return 2
		}
		return 1
	}
	dominatesMetrics := func(a, b *experiment.Strategy) bool {
		for i, metricsA := range listGroupMetrics(a) {
			metricsB := listGroupMetrics(b)[i]
			for metric, sign := range map[string]float64{"success_rate": 1, "final_success_rate": 1, "latency_mean_ms": -1, "latency_p99_ms": -1, "amplification": -1} {
				if !(sign*getMetricMean(metricsA, metric) >= sign*getMetricMean(metricsB, metric)) {
					return false
				}
			}
		}
		return getMetricMean(a.Metrics, "peak_queue") <= getMetricMean(b.Metrics, "peak_queue") && getMetricMean(a.Metrics, "crashes") <= getMetricMean(b.Metrics, "crashes")
	}
	var pairs int
	forEachRandomScenario(t, func(text string, run func(...string) *experiment.Result) {
		before := run("runs=1")
		after := run("runs=1", fmt.Sprint("service.workers=", 2*before.Scenario.Service.Workers))
		for i := range before.Strategies {
			a, b := &after.Strategies[i], &before.Strategies[i]
			if !dominatesMetrics(a, b) {
				continue
			}
			pairs++
			// With equal final_success_rate, a run is degraded if its baseline fails too, and otherwise stuck.
			hasEqualFailureRate := !b.Verdict.Healthy() && getMetricMean(a.Metrics, "final_success_rate") == getMetricMean(b.Metrics, "final_success_rate")
			if computeSeverity(a.Verdict) > computeSeverity(b.Verdict) && !hasEqualFailureRate {
				t.Errorf("%s has better metrics with twice the workers, but its verdict changed from %s to %s, expected no higher severity, in\n%s", a.Name, b.Verdict, a.Verdict, text)
			}
		}
	})
	if pairs < *scenarioCount {
		t.Errorf("got %d comparable pairs, expected at least %d", pairs, *scenarioCount)
	}
}

// An inversion is a change between healthy and stuck. Its probability is nonzero, because runs are finite and some retry storms
// start randomly. With -scenarios=700, this test measures the inversion rate.
func TestVerdictsAreStableAtTenTimesDuration(t *testing.T) {
	t.Parallel()
	hasVerdictInverted := func(short, long *experiment.Strategy) bool {
		return short.Verdict.Healthy() && long.Verdict == verdict.Stuck || long.Verdict.Healthy() && short.Verdict == verdict.Stuck
	}
	var verdicts, singleRunInversions, inversions int
	forEachRandomScenario(t, func(text string, run func(...string) *experiment.Result) {
		if strings.Contains(text, "clients: {count") && !strings.Contains(text, "background") {
			return // the verdict of a completed herd is independent of duration
		}
		short, long := run("runs=1"), run("runs=1", "duration=600s")
		for i := range short.Strategies {
			verdicts++
			if !hasVerdictInverted(&short.Strategies[i], &long.Strategies[i]) {
				continue
			}
			// A strategy's verdict requires 19 of 20 runs, so an inversion is unlikely unless the first run has one.
			singleRunInversions++
			a := runStrategyAtIndex(t, text, i, "runs=20")
			if !a.Verdict.Healthy() && a.Verdict != verdict.Stuck {
				continue // an inversion requires a healthy or stuck verdict
			}
			if b := runStrategyAtIndex(t, text, i, "runs=20", "duration=600s"); hasVerdictInverted(a, b) {
				inversions++
				t.Logf("verdict of %s changed from %s to %s in\n%s", a.Name, a.Verdict, b.Verdict, text)
			}
		}
	})
	t.Logf("%d verdicts: %d inversions with 20 runs, and %d with 1 run", verdicts, inversions, singleRunInversions)
	if 200*inversions >= verdicts {
		t.Errorf("got %d inversions in %d verdicts, expected under 0.5%%", inversions, verdicts)
	}
}
