package plan_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"

	"example.com/retrystorm/experiment/plan"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/scenarios"
)

func runPlan(ctx context.Context, text, find string, needs ...string) (*plan.Result, error) {
	return runPlanWithOptions(ctx, plan.Options{}, text, find, needs...)
}

func runPlanWithOptions(ctx context.Context, opts plan.Options, text, find string, needs ...string) (*plan.Result, error) {
	sc, err := scenarios.Parse("test", []byte(text), scenarios.Options{})
	if err != nil {
		return nil, err
	}
	r, err := plan.ParseRange(find)
	if err != nil {
		return nil, err
	}
	return plan.Run(ctx, sc, r, needs, opts)
}

func planFirstStrategy(tb testing.TB, text, find string, needs ...string) plan.Strategy {
	tb.Helper()
	r, err := runPlan(tb.Context(), text, find, needs...)
	if err != nil {
		tb.Fatal(err)
	}
	for _, c := range r.Strategies[0].Confirmed {
		if c.Runs < 59 || c.CountFailed() > 3 {
			tb.Errorf("got confirmation counters %+v, expected at least 59 runs and at most 3 failures", c.Counters)
		}
	}
	return r.Strategies[0]
}

func formatOutcome(s plan.Strategy) string { return fmt.Sprint(s.Outcome, " ", s.From, " ", s.To) }

// buildPoissonScenario returns a scenario with Poisson arrivals and one strategy, which defaults to "none".
func buildPoissonScenario(rate float64, duration, service string, strategy ...string) string {
	return fmt.Sprintf("{duration: %s, clients: {arrival: poisson, rate: %g}, service: {%s}, strategies: [%s]}", duration, rate, service, append(strategy, "none")[0])
}

const exponentialTime = "time: {dist: exponential, mean: 10ms}"

func computeErlangB(workers int, load float64) float64 {
	b := 1.0
	for n := 1; n <= workers; n++ {
		b = load * b / (float64(n) + load*b)
	}
	return b
}

// computeLatencyTail returns the fraction of requests in an M/M/c queue whose latency exceeds t mean service times.
func computeLatencyTail(t float64, workers int, load float64) float64 {
	c, b := float64(workers), computeErlangB(workers, load)
	waits, spare := c*b/(c-load*(1-b)), c-1-load
	return math.Exp(-t) * (1 + waits/spare*(1-math.Exp(-t*spare)))
}

func TestMinWorkersMatchErlangB(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("executes thousands of runs")
	}
	// Each loss limit is about halfway between the blocking probabilities of two consecutive worker counts.
	for _, c := range []struct{ load, loss float64 }{{2, 0.022}, {5, 0.013}, {10, 0.029}} {
		expected := 1
		for computeErlangB(expected, c.load) > c.loss {
			expected++
		}
		got := planFirstStrategy(t, buildPoissonScenario(100*c.load, fmt.Sprint(150/c.load, "s"), exponentialTime+", queue: 0"), "service.workers=1..60", fmt.Sprint("success_rate >= ", 1-c.loss))
		if got.Outcome != "at-least" || got.Value.Number != float64(expected) {
			t.Errorf("%g erlangs: got %s, expected %d workers", c.load, formatOutcome(got), expected)
		}
	}
}

func TestMinWorkersMatchErlangC(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("executes thousands of runs")
	}
	for _, load := range []float64{2.6, 8.5} {
		expected := int(load) + 1
		for computeLatencyTail(7, expected, load) > 0.01 {
			expected++
		}
		got := planFirstStrategy(t, buildPoissonScenario(100*load, "30s", exponentialTime), "service.workers=1..60", "latency_p99_ms <= 70")
		if got.Outcome != "at-least" || got.Value.Number != float64(expected) {
			t.Errorf("%g erlangs: got %s, expected %d workers", load, formatOutcome(got), expected)
		}
	}
}

func TestGrowingBacklogIsRejected(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		text       string
		minWorkers float64
	}{
		{buildPoissonScenario(1000, "10s", "time: 10ms"), 11},
		{buildPoissonScenario(1, "60s", "time: 1s"), 2}, // the run is too short for measurable queue growth
		{buildPoissonScenario(2.05, "30s", "time: 1s"), 3},
		{"{duration: 5s, clients: {arrival: periodic, count: 10, every: 10ms}, service: {time: 10ms}, strategies: [none]}", 10},
	} {
		if got := planFirstStrategy(t, c.text, "service.workers=1..40", "success_rate >= 0.5"); got.Outcome != "at-least" || got.Value.Number != c.minWorkers {
			t.Errorf("%s: got %s, expected at least %g", c.text, formatOutcome(got), c.minWorkers)
		}
	}
}

// This is the metastable scenario at 1/10 scale. Every request is sent twice, so above half of capacity the backlog never
// drains.
func TestMaxLoadApproachesHalfCapacityWithDuration(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("executes thousands of runs")
	}
	const storm = `{duration: %s, clients: {arrival: poisson, rate: 28}, strategies: [exponential], policy: {attempts: 2, timeout: 1s},
  service: {workers: 3, time: 100ms, incidents: [{at: 30s, for: 10s, capacity: 0}]}}`
	short := planFirstStrategy(t, fmt.Sprintf(storm, "150s"), "clients.rate=5..30", "recovered >= 1")
	long := planFirstStrategy(t, fmt.Sprintf(storm, "600s"), "clients.rate=5..30", "recovered >= 1")
	// The backlog of about 2 x 10 s x load drains at 30 - 2 x load per second, so within 110 s if load is below 13.75.
	if short.Outcome != "at-most" || long.Outcome != "at-most" || short.Value.Number > 13.75 || long.Value.Number <= short.Value.Number || long.Value.Number >= 15 {
		t.Errorf("got %s for 150s and %s for 600s, expected increasing upper bounds of at most 13.75 and below 15", formatOutcome(short), formatOutcome(long))
	}
}

// Each run has one request that fails with probability service.errors, so the true boundary is exactly 0.05.
func TestConfidenceLevelIsMetForGradualTransition(t *testing.T) {
	t.Parallel()
	const boundary = 0.05
	unsafeFraction, mean := runPlanAcrossSeeds(t, "service: {time: 1ms}", "service.errors=0..0.5", "succeeded >= 1", boundary)
	if unsafeFraction > 0.05 || mean < boundary/5 {
		t.Errorf("got an unsafe fraction of %g and a mean reported value of %g, expected at most 0.05 and a mean near %g", unsafeFraction, mean, boundary)
	}
}

// Each run has one request with a normally distributed service time (sd 1 ms). It ends within 200 ms in 95% of runs if the mean
// is 200 - 1.645 ms.
func TestConfidenceLevelIsMetForSteepTransition(t *testing.T) {
	t.Parallel()
	const boundary = 200e6 - 1.645e6
	unsafeFraction, mean := runPlanAcrossSeeds(t, "service: {time: {dist: normal, mean: 100ms, sd: 1ms}}", "service.time.mean=100ms..300ms:100us", "finished_ms <= 200ms", boundary)
	if unsafeFraction > 0.05 || mean < 0.98*boundary {
		t.Errorf("got an unsafe fraction of %g and a mean reported value of %g, expected at most 0.05 and a mean near %g", unsafeFraction, mean, boundary)
	}
}

// runPlanAcrossSeeds returns the fraction of seeds for which the reported value exceeds boundary, and the mean reported value.
func runPlanAcrossSeeds(t *testing.T, service, find, need string, boundary float64) (unsafeFraction, mean float64) {
	t.Helper()
	if testing.Short() {
		t.Skip("executes thousands of runs")
	}
	const seeds = 100
	for seed := range seeds {
		got := planFirstStrategy(t, fmt.Sprintf("{seed: %d, %s, strategies: [none]}", seed, service), find, need)
		if got.Outcome != "at-most" {
			t.Fatalf("seed %d: got %s, expected at-most", seed, formatOutcome(got))
		}
		mean += got.Value.Number / seeds
		if got.Value.Number > boundary {
			unsafeFraction += 1.0 / seeds
		}
	}
	t.Logf("unsafe fraction: %.2f; mean reported value / boundary: %.3f", unsafeFraction, mean/boundary)
	return unsafeFraction, mean
}

const herd = "{service: {time: 10ms, workers: 4}, clients: {count: 8}, strategies: [none]}"

func TestOutcomeDescribesPassingInterval(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		find     string
		needs    []string
		expected string
	}{
		{"clients.count=1..5000", []string{"requests <= 1234"}, "at-most 1 1234"},
		{"clients.count=1..100:10", []string{"requests >= 35"}, "at-least 41 100"},
		{"clients.count=1..100", []string{"requests >= 100"}, "at-least 100 100"},
		{"service.time=1ms..2s", []string{"finished_ms <= 751"}, "at-most 1ms 375ms"},
		{"clients.count=1..100", []string{"requests >= 1"}, "all 1 100"},
		{"clients.count=1..100", []string{"requests > 100"}, "none <nil> <nil>"},
		{"clients.count=1..100", []string{"requests >= 20", "requests <= 60"}, "not-monotonic 20 60"},
		{"clients.count=1..9", []string{"requests != 4"}, "not-monotonic 5 9"},
	} {
		got := planFirstStrategy(t, herd, c.find, c.needs...)
		if hasEdge := strings.HasPrefix(c.expected, "at-"); formatOutcome(got) != c.expected || hasEdge != (got.Value != nil) {
			t.Errorf("%s, %v: got %s with value %v, expected %s", c.find, c.needs, formatOutcome(got), got.Value, c.expected)
		}
	}
}

func TestInvalidAndOverLimitValuesAreExcluded(t *testing.T) {
	t.Parallel()
	r, err := runPlan(t.Context(), "{service: {time: 1ms, replicas: 8, incidents: [{for: 1s, slowdown: 2, replicas: 4}]}, strategies: [none]}", "service.replicas=1..50", "succeeded >= 1")
	if err != nil || formatOutcome(r.Strategies[0]) != "all 4 50" || r.Excluded[0].Value.Number != 3 || r.Current.Number != 8 {
		t.Errorf("invalid values: got %+v, %v; expected all 4 50, with 3 excluded and current value 8", r, err)
	}
	if got := planFirstStrategy(t, buildPoissonScenario(1, "10s", "time: 100ms, queue: 0"), "clients.rate=0..100", "success_rate >= 0.5"); got.Outcome != "at-most" {
		t.Errorf("no traffic: got %s, expected at-most", formatOutcome(got))
	}

	small := plan.Options{MaxBytes: 1 << 20}
	r, err = runPlanWithOptions(t.Context(), small, strings.Replace(herd, "4", "unlimited", 1), "clients.count=1..1000001:500000", "requests >= 1")
	if err != nil || formatOutcome(r.Strategies[0]) != "at-most 1 1" || !strings.Contains(r.Strategies[0].Beyond.Problem, "limit") {
		t.Errorf("some values above MaxBytes: got %+v, %v; expected at-most 1 1 with a limit error", r, err)
	}
	if _, err = runPlanWithOptions(t.Context(), small, herd, "clients.count=500000..1000000", "requests >= 1"); !input.IsInvalid(err) {
		t.Errorf("all values above MaxBytes: got %v, expected an input error", err)
	}
}

func TestInvalidRangeOrConstraintIsRejected(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{"service.workers", "recovered >= 1", "expected KEY=VALUES"},
		{"service.workers=5", "recovered >= 1", "not a range"},
		{"service.workers=5..5", "recovered >= 1", "only one value"},
		{"service.workers=9..5", "recovered >= 1", "LOW <= HIGH"},
		{"service.workers=1.5..5", "recovered >= 1", "not an integer"},
		{"service.wrokers=1..5", "recovered >= 1", `"workers"`},
		{"service.discipline=1..5", "recovered >= 1", "does not support a range"},
		{"policy.base=1..5", "recovered >= 1", "no unit"},
		{"service.errors=2..5", "recovered >= 1", "service.errors"},
		{"service.workers=1..5", "success_rat >= 1", `"success_rate"`},
		{"service.workers=1..5", "verdict == stuck", "never"},
	} {
		if _, err := runPlan(t.Context(), herd, c[0], c[1]); !input.IsInvalid(err) || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s, %s: got %v, expected an input error containing %q", c[0], c[1], err, c[2])
		}
	}
}

func TestResultIsIndependentOfCoreCount(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	var outputs [2]string
	for i, cores := range []int{1, 7} {
		runtime.GOMAXPROCS(cores)
		data, err := json.Marshal(planFirstStrategy(t, buildPoissonScenario(50, "5s", exponentialTime+", queue: 0"), "clients.rate=5..200", "success_rate >= 0.7"))
		outputs[i] = string(data)
		if err != nil {
			t.Fatal(err)
		}
	}
	if outputs[0] != outputs[1] {
		t.Errorf("got different results on 1 core\n%s\nand 7 cores\n%s\nexpected identical results", outputs[0], outputs[1])
	}
}

func FuzzParseRange(f *testing.F) {
	for _, text := range []string{"clients.rate=0..1e9", "service.errors=0.99..99.5%", "policy.base=1ns..1h:x2", "runs=1..3:5", "clients.rate=1e-320..1e308", "clients.rate=0..1e-320", "seed=1e17..1.1e17"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r, err := plan.ParseRange(text)
		if err != nil && !input.IsInvalid(err) || err == nil && !(r.Low.Number < r.High.Number) {
			t.Fatalf("got %v to %v, %v; expected Low < High or an input error", r.Low, r.High, err)
		}
	})
}

// BenchmarkMetastable also reports the maximum safe load, which approaches 150 requests/s as duration grows.
func BenchmarkMetastable(b *testing.B) {
	find, _ := plan.ParseRange("clients.rate=50..300")
	for _, duration := range []string{"300s", "1200s"} {
		b.Run(duration, func(b *testing.B) {
			sc, err := scenarios.Load("metastable", scenarios.Options{Strategies: []string{"retry"}, Set: []scenarios.Setting{{Key: "duration", Value: duration}}})
			if err != nil {
				b.Fatal(err)
			}
			for b.Loop() {
				r, err := plan.Run(b.Context(), sc, find, []string{"recovered >= 1"}, plan.Options{})
				if err != nil || r.Strategies[0].Value == nil {
					b.Fatal(r, err)
				}
				b.ReportMetric(r.Strategies[0].Value.Number, "safe-requests/s")
			}
		})
	}
}
