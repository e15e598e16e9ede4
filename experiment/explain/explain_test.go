package explain_test

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"

	"example.com/retrystorm/experiment/explain"
	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/strategies"
)

func explainPolicy(tb testing.TB, policy string) *explain.Explanation {
	s, err := scenarios.ResolveStrategy(policy, scenarios.Options{})
	if err != nil {
		tb.Fatal(err)
	}
	return explain.AnalyzeStrategy(s)
}

func TestWaitBoundsAndMeansMatchTheory(t *testing.T) {
	for _, c := range []struct {
		policy         string
		retry          int
		min, mean, max float64
		tolerance      float64 // relative tolerance of the mean
	}{
		{"exponential", 3, 800, 800, 800, 0},
		{"exponential+jitter", 4, 800, 1200, 1600, 0},
		{"immediate", 1, 1, 1, 1, 0},
		{"{backoff: linear, added_jitter: 100ms}", 3, 600, 650, 700, 0},
		{"{jitter: [0.5, 1.5], cap: 300ms}", 4, 150, 300, 450, 0},
		// 1/50 of the draws are raised to the floor, by 0.5 ms on average.
		{"{base: 50ms, jitter: full}", 1, 1, 25.01, 50, 1e-6},
		// A quarter of U(4, 12) is clamped to 10, by 1 on average.
		{"{base: 8s, cap: 8s, jitter: [0.5, 1.5], ceiling: 10s}", 1, 4000, 7750, 10000, 1e-6},
		// The sum of two uniform variables is triangular on [0, 2]; its upper half is clamped by 1/3 on average.
		{"{base: 1s, jitter: full, added_jitter: 1s, ceiling: 1s}", 1, 1, 1000 - 1000.0/6, 1000, 0.005},
		// Each mean is (base + 3 x the last mean) / 2: 400, 700, 1150.
		{"decorrelated-jitter", 1, 200, 400, 600, 0},
		{"{backoff: decorrelated, cap: 1h}", 3, 200, 1150, 5400, 0.005},
		{"{jitter: equal, added_jitter: 1s, first_jitter: 2s}", 1, 100, 1650, 3200, 1e-6},
		{"{first_waits: [[1s, 3s]], jitter: full}", 1, 1000, 2000, 3000, 0},
		// Polly's second wait is longest from t = 0 to t = 2. The expected mean is that of the real library.
		{"{backoff: polly, base: 2s, cap: 1h}", 2, 1, 2317, 2000 / 1.4 * 4 * math.Tanh(math.Sqrt(8)), 0.005},
	} {
		w := explainPolicy(t, c.policy).Waits[c.retry-1]
		if math.Abs(w.Min-c.min) > 1e-6 || math.Abs(w.Max-c.max) > 1e-6 || math.Abs(w.Mean-c.mean) > c.tolerance*c.mean {
			t.Errorf("%s: wait %d is %+v, expected %v, %v, %v", c.policy, c.retry, w.Spread, c.min, c.mean, c.max)
		}
	}
}

func TestCumulativeWaitsAndSentFractionMatchTheory(t *testing.T) {
	w := explainPolicy(t, "{backoff: constant, base: 2s, jitter: equal, deadline: 3s}").Waits
	if expected := (explain.Spread{Min: 3000, Mean: 4500, Max: 6000}); w[2].Total != expected {
		t.Errorf("got Waits[2].Total %+v, expected %+v", w[2].Total, expected)
	}
	if w[0].Sent != 1 || math.Abs(w[1].Sent-0.5) > 0.01 || w[2].Sent != 0 {
		t.Errorf("got Sent %v, %v, %v, expected 1, 0.5, 0", w[0].Sent, w[1].Sent, w[2].Sent)
	}
}

func TestAtCapIsFractionOfClampedWaits(t *testing.T) {
	for policy, expected := range map[string]float64{
		"{backoff: decorrelated, base: 1s, cap: 2500ms}": 0.25, // of U(1, 3)
		"{base: 4s, jitter: [0.5, 1.5], ceiling: 5s}":    0.25, // of U(2, 6)
		"{base: 5s, jitter: full}":                       0,
		"{base: 5s}":                                     1,
	} {
		if got := explainPolicy(t, policy).Waits[0].AtCap; math.Abs(got-expected) > 0.001 {
			t.Errorf("%s: got Waits[0].AtCap %v, expected %v", policy, got, expected)
		}
	}
}

func TestWaitRowCountDependsOnAttemptsAndCap(t *testing.T) {
	for policy, expected := range map[string]int{
		"none": 0, "{retry_on: []}": 0, "constant": 4, "{attempts: 1000000}": explain.MaxWaits,
		"{attempts: unlimited}": 10, "{attempts: unlimited, cap: 800s}": 13, "{attempts: unlimited, cap: unlimited}": 20,
	} {
		if got := len(explainPolicy(t, policy).Waits); got != expected {
			t.Errorf("%s: got %d rows, expected %d", policy, got, expected)
		}
	}
}

func TestBaseOverrideProducesSeparateWaitTable(t *testing.T) {
	e := explainPolicy(t, "{base: 10ms, base_on: {refused: 1s, timeout: 1s}, attempts: 2}")
	if e.Waits[0].Max != 10 || len(e.WaitsAfter) != 1 || e.WaitsAfter[0].Waits[0].Max != 1000 || strings.Join(e.WaitsAfter[0].After, " ") != "refused timeout" {
		t.Errorf("got Waits %+v and WaitsAfter %+v, expected 10 ms, and 1000 ms after refused and timeout", e.Waits, e.WaitsAfter)
	}
	if *e.MaxTotalWaitMs != 1000 {
		t.Errorf("got worst_case_waiting_ms %v, expected the larger base, 1000", *e.MaxTotalWaitMs)
	}
}

func TestWorstCaseTimeAndCallsMatchTheory(t *testing.T) {
	if testing.Short() {
		t.Skip("tabulates thousands of waits")
	}
	unlimited := math.Inf(1)
	for _, c := range []struct {
		policy    string
		ms, calls float64
	}{
		{"exponential", unlimited, 5},
		{"{timeout: 1s}", 5*1000 + 200 + 400 + 800 + 1600, 5},
		{"{timeout: 1s, retry_on: []}", 1000, 1},
		{"{timeout: 1s, deadline: 1400ms}", 1400, 3}, // the fourth attempt would start at the deadline
		{"{timeout: 1s, retry_until: 1400ms}", 2400, 4},
		{"{timeout: 1s, retry_until: 100ms}", 1000, 1},
		{"{attempts: unlimited, timeout: 1s}", unlimited, unlimited},
		{"{attempts: unlimited, backoff: immediate, deadline: 1h}", 3_600_000, 3_600_000},
		{"{attempts: 1000001, backoff: constant, base: 1s, timeout: 1s}", 2_000_001_000, 1_000_001},
		{"{attempts: 1, timeout: 5s, hedge: {after: 1s, max: 2}}", 7000, 3},
		{"{attempts: 2, timeout: 1s, hedge: {after: 1s, max: 2}}", 2200, 2},
		{"{attempts: 1, deadline: 2s, hedge: {after: 1s, max: 4}}", 2000, 2},
		{"{attempts: 2, inner: {attempts: 3, timeout: 1s}}", 2*3600 + 200, 6},
		{"{attempts: 2, timeout: 500ms, inner: {attempts: 9}}", 1200, 4},
		{"{attempts: 3, inner: {attempts: 3, inner: {attempts: 3}}}", unlimited, 27},
		{"{attempts: 2, inner: {attempts: unlimited}}", unlimited, unlimited},
		{"{attempts: unlimited, backoff: constant, base: 1s, deadline: 10s, inner: {attempts: 2, base: 1s}}", 10_000, 10},
	} {
		e := explainPolicy(t, c.policy)
		convertNilToInfinity := func(v *float64) float64 {
			if v == nil {
				return unlimited
			}
			return *v
		}
		if ms, calls := convertNilToInfinity(e.MaxDurationMs), convertNilToInfinity(e.MaxCalls); ms != c.ms || calls != c.calls {
			t.Errorf("%s: got %v ms and %v calls, expected %v and %v", c.policy, ms, calls, c.ms, c.calls)
		}
	}
}

func TestTypicalAttemptsUseMeanWaits(t *testing.T) {
	// The mean wait is 1.5 s, so retries start at each multiple of 1.5 s before the deadline.
	for deadline, expected := range map[string]float64{"4s": 3, "1h": 2400} {
		e := explainPolicy(t, "{attempts: unlimited, backoff: constant, base: 2s, jitter: equal, deadline: "+deadline+"}")
		if *e.TypicalAttempts != expected {
			t.Errorf("deadline %s: got TypicalAttempts %v, expected %v", deadline, *e.TypicalAttempts, expected)
		}
	}
}

func TestPoliciesProduceExpectedWarnings(t *testing.T) {
	for policy, expected := range map[string][]string{
		"none":                              nil,
		"full-jitter":                       nil,
		"decorrelated-jitter":               nil,
		"{jitter: full, retry_after: add}":  nil,
		"{jitter: full, ceiling: 1500ms}":   nil,
		"{attempts: 1, retry_after: exact}": nil,
		"{jitter: full, inner: none}":       nil,
		"{use: google-cloud, deadline: 1m}": nil,
		"{added_jitter: 1s}":                nil,
		"{jitter: full, retry_after: exact, hint_jitter: [1, 2]}": nil,
		"exponential":      {"No jitter: "},
		"{ceiling: 100ms}": {"No jitter: "},
		"{backoff: decorrelated, base: 1s, cap: 2s, attempts: 2}": {"bunches at the cap: at retry 1, 50% of waits are exactly 2 s"},
		"nginx":                                                    nil,
		"immediate":                                                {"No backoff and no jitter"},
		"{use: aws-sdk-go-legacy, attempts: 6}":                    {"No jitter from retry 5 on"},
		"{jitter: [0.5, 1.5], ceiling: 400ms}":                     {"at retry 2, 50% of waits are exactly 400 ms"},
		"{jitter: full, retry_after: exact}":                       {"hint defeats jitter"},
		"{jitter: full, retry_after: max}":                         {"hint defeats jitter"},
		"{jitter: full, attempts: unlimited}":                      {"No bound on attempts or time"},
		"{jitter: full, base: 10s, cap: 5s}":                       {"The base (10 s) is above the cap (5 s)"},
		"{jitter: equal, deadline: 500ms}":                         {"at most 3 of the 5 attempts. Raise deadline"},
		"{jitter: full, retry_until: 500ms}":                       {"fail at once, a typical request makes 3 of the 5 attempts. Raise retry_until"},
		"{jitter: full, timeout: 2s, deadline: 5s}":                {"if they time out, a typical request makes 3 of the 5"},
		"{jitter: full, inner: exponential}":                       {"25 calls", "In the inner policy: No jitter"},
		"{attempts: 1, timeout: 500ms, inner: exponential+jitter}": {"at most 3 of its 5 attempts"},
		"{attempts: unlimited, deadline: 1h, multiplier: 1.1, cap: 1h, jitter: equal, ceiling: 10s}": {"lost at the ceiling"},
	} {
		got := explainPolicy(t, policy).Warnings
		if len(got) != len(expected) {
			t.Errorf("%s: got warnings %q, expected %q", policy, got, expected)
			continue
		}
		for i := range got {
			if !strings.Contains(got[i], expected[i]) {
				t.Errorf("%s: got warnings %q, expected %q", policy, got[i], expected[i])
			}
		}
	}
}

func TestExtremePoliciesMarshalToJSON(t *testing.T) {
	if testing.Short() {
		t.Skip("tabulates thousands of waits")
	}
	for _, policy := range []string{
		"{attempts: 2000000000, cap: unlimited, multiplier: 1000, timeout: 300d}",
		"{attempts: unlimited, backoff: polly, cap: unlimited, deadline: 300d}",
		"{attempts: unlimited, base: 0s, floor: 1ns, deadline: 300d, inner: {attempts: unlimited, base: 0s, floor: 1ns, deadline: 1s}}",
		"{attempts: unlimited, hedge: {after: 1ns, max: 100}, inner: {attempts: unlimited}}",
	} {
		if _, err := json.Marshal(explainPolicy(t, policy)); err != nil {
			t.Errorf("%s: %v", policy, err)
		}
	}
}

func TestCustomBackoffIsNotCalledWithUnboundedRetryNumber(t *testing.T) {
	p := strategies.Default()
	p.Attempts, p.Custom = strategies.Unlimited, func(r *strategies.Retry) time.Duration {
		if r.N > 5000 {
			t.Fatalf("Custom was called for retry %d, expected at most 5000", r.N)
		}
		return r.Base
	}
	if e := explain.AnalyzeStrategy(scenarios.Strategy{Policy: p}); len(e.Waits) < 10 {
		t.Errorf("got waits %v, expected at least 10", e.Waits)
	}
}

func TestCustomBackoffSupportsManyRandomDraws(t *testing.T) {
	p := strategies.Default()
	p.Custom = func(r *strategies.Retry) (wait time.Duration) {
		for range 6 {
			wait += time.Duration(r.Rand.IntN(101)) * time.Millisecond
		}
		return wait
	}
	if mean := explain.AnalyzeStrategy(scenarios.Strategy{Policy: p}).Waits[0].Mean; math.Abs(mean-300) > 3 {
		t.Errorf("got mean %v ms, expected 300", mean)
	}
}

func BenchmarkAnalyzeStrategy(b *testing.B) {
	for name, policy := range map[string]string{"three": "aws-sdk-go", "unlimited": "cenkalti", "million": "{attempts: 1000000, backoff: polly}"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				explainPolicy(b, policy)
			}
		})
	}
}
