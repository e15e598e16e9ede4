package experiment_test

import (
	"math"
	"strings"
	"testing"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/sim"
)

// skipTestIfShort skips t if the -short flag is set, as it is in the race detector's CI step.
func skipTestIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("long-running statistical test")
	}
}

func parseSettings(pairs []string) (opts scenarios.Options) {
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		opts.Set = append(opts.Set, scenarios.Setting{Key: key, Value: value})
	}
	return opts
}

// loadScenario loads source, which is a built-in name, a path or YAML text, and applies the KEY=VALUE settings in set.
func loadScenario(tb testing.TB, source string, set ...string) *scenarios.Scenario {
	tb.Helper()
	readScenario := func() (*scenarios.Scenario, error) { return scenarios.Load(source, parseSettings(set)) }
	if strings.Contains(source, ":") {
		readScenario = func() (*scenarios.Scenario, error) {
			return scenarios.Parse("test.yaml", []byte(source), parseSettings(set))
		}
	}
	sc, err := readScenario()
	if err != nil {
		tb.Fatal(err)
	}
	return sc
}

func runScenario(tb testing.TB, source string, set ...string) *experiment.Result {
	tb.Helper()
	return runScenarioWithOptions(tb, experiment.Options{MetricsOnly: true}, source, set...)
}

// runScenarioWithTimelines is like runScenario, but also records each strategy's timeline and lanes.
func runScenarioWithTimelines(tb testing.TB, source string, set ...string) *experiment.Result {
	tb.Helper()
	return runScenarioWithOptions(tb, experiment.Options{}, source, set...)
}

func runFirstStrategyWithTimeline(tb testing.TB, source string, set ...string) *experiment.Strategy {
	tb.Helper()
	return &runScenarioWithTimelines(tb, source, set...).Strategies[0]
}

// recordRun simulates run 0 of the first strategy of sc, with its timeline and lanes. It omits the verdict, which can require
// several additional runs.
func recordRun(tb testing.TB, sc *scenarios.Scenario) *sim.Record {
	tb.Helper()
	record, err := sim.Run(tb.Context(), &sc.Config, &sc.Strategies[0].Policy, sim.Mix(sc.Seed, 0), sim.Options{Detail: true})
	if err != nil {
		tb.Fatal(err)
	}
	return record
}

func runScenarioWithOptions(tb testing.TB, opts experiment.Options, source string, set ...string) *experiment.Result {
	tb.Helper()
	r, err := experiment.Run(tb.Context(), loadScenario(tb, source, set...), opts)
	if err != nil {
		tb.Fatal(err)
	}
	return r
}

// runFirstStrategy runs the scenario source with the settings in set, and returns the summary of its first strategy.
func runFirstStrategy(tb testing.TB, source string, set ...string) *experiment.Strategy {
	tb.Helper()
	return &runScenario(tb, source, set...).Strategies[0]
}

func findStrategy(tb testing.TB, r *experiment.Result, name string) *experiment.Strategy {
	tb.Helper()
	for i := range r.Strategies {
		if r.Strategies[i].Name == name {
			return &r.Strategies[i]
		}
	}
	tb.Fatalf("got %d strategies, expected one named %s", len(r.Strategies), name)
	return nil
}

// computeStandardError returns the standard error of f.Mean, derived from its 95% confidence interval with t = 2.
func computeStandardError(f experiment.MetricSummary) float64 {
	if f.N < 2 {
		return 0
	}
	return float64(max(f.High-f.Mean, f.Mean-f.Low)) / 2
}

// assertMeanNear asserts that f.Mean is within 4 standard errors plus imprecision of expected. imprecision is the uncertainty
// of expected.
func assertMeanNear(tb testing.TB, label string, f experiment.MetricSummary, expected, imprecision float64) {
	tb.Helper()
	tolerance := 4*computeStandardError(f) + imprecision + 1e-9
	tb.Logf("%s: %.5g, expected %.5g", label, f.Mean, expected)
	if !(math.Abs(float64(f.Mean)-expected) <= tolerance) {
		tb.Errorf("%s is %.5g, expected %.5g ± %.2g", label, f.Mean, expected, tolerance)
	}
}

// assertEveryRunEquals asserts that f.Min and f.Max both equal expected.
func assertEveryRunEquals(tb testing.TB, label string, f experiment.MetricSummary, expected float64) {
	tb.Helper()
	if !(math.Abs(float64(f.Min)-expected) < 1e-6 && math.Abs(float64(f.Max)-expected) < 1e-6) {
		tb.Errorf("%s is %v to %v, expected exactly %v", label, f.Min, f.Max, expected)
	}
}

func assertVerdict(tb testing.TB, s *experiment.Strategy, expected verdict.Verdict) {
	tb.Helper()
	if s.Verdict != expected {
		tb.Errorf("%s is %s %v, expected %s", s.Name, s.Verdict, s.Verdicts, expected)
	}
}

// listSendTimes returns the send time of each attempt in s.Lanes[lane], in milliseconds.
func listSendTimes(s *experiment.Strategy, lane int) (times []float64) {
	for _, m := range s.Lanes[lane].Attempts {
		times = append(times, m.SentMs)
	}
	return times
}
