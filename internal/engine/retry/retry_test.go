package retry

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"example.com/retrystorm/strategies"
)

const ms = time.Millisecond

func drawWaits(p strategies.Policy, after strategies.Failure, retryAfters ...time.Duration) (out []time.Duration) {
	s, m := NewSchedule(&p, rand.New(rand.NewPCG(1, 2))), BackoffState{}
	for i, retryAfter := range retryAfters {
		out = append(out, s.DrawWait(i+1, after, retryAfter, &m))
	}
	return out
}

func TestScheduleAppliesPolicySettings(t *testing.T) {
	for name, c := range map[string]struct {
		change     func(*strategies.Policy)
		retryAfter time.Duration // Retry-After of the second failure
		expected   []int64
	}{
		"exponential":       {func(*strategies.Policy) {}, 9 * ms, []int64{200, 400, 800, 1600}},
		"immediate":         {func(p *strategies.Policy) { p.Backoff = strategies.Immediate }, 0, []int64{1, 1, 1, 1}},
		"linear to the cap": {func(p *strategies.Policy) { p.Backoff, p.Cap = strategies.Linear, 500*ms }, 0, []int64{200, 400, 500, 500}},
		"cap, then jitter":  {func(p *strategies.Policy) { p.Cap, p.Jitter = 400*ms, strategies.Jitter{Low: 2, High: 2} }, 0, []int64{400, 800, 800, 800}},
		"jitter, then floor and ceiling": {func(p *strategies.Policy) {
			p.Ceiling, p.Floor, p.Jitter = 300*ms, 150*ms, strategies.Jitter{Low: 0.5, High: 0.5}
		}, 0, []int64{150, 200, 300, 300}},
		"first waits":     {func(p *strategies.Policy) { p.FirstWaits = []strategies.Span{{Low: 7 * ms, High: 7 * ms}} }, 0, []int64{7, 400, 800, 1600}},
		"base by failure": {func(p *strategies.Policy) { p.BaseOn = &strategies.BaseOn{Throttled: 10 * ms, Error: ms} }, 0, []int64{10, 20, 40, 80}},
		"exact":           {func(p *strategies.Policy) { p.RetryAfter = strategies.RetryAfterExact }, 9 * ms, []int64{200, 9, 800, 1600}},
		"max":             {func(p *strategies.Policy) { p.RetryAfter = strategies.RetryAfterMax }, 9 * ms, []int64{200, 400, 800, 1600}},
		"add":             {func(p *strategies.Policy) { p.RetryAfter = strategies.RetryAfterAdd }, 9 * ms, []int64{200, 409, 800, 1600}},
		"jittered Retry-After": {func(p *strategies.Policy) {
			p.RetryAfter, p.HintJitter = strategies.RetryAfterExact, strategies.Jitter{Low: 2, High: 2}
		}, 9 * ms, []int64{200, 18, 800, 1600}},
		"Retry-After resets backoff": {func(p *strategies.Policy) { p.RetryAfter, p.HintResets = strategies.RetryAfterExact, true }, 9000 * ms, []int64{200, 9000, 200, 400}},
		"custom": {func(p *strategies.Policy) {
			p.Custom = func(r *strategies.Retry) time.Duration { return r.Last + r.Base*10 }
		}, 0, []int64{2000, 4000, 5000, 5000}},
	} {
		p := strategies.Default()
		c.change(&p)
		got := drawWaits(p, strategies.Throttled, 0, c.retryAfter, 0, 0)
		if !slices.EqualFunc(got, c.expected, func(got time.Duration, expected int64) bool { return got == time.Duration(expected)*ms }) {
			t.Errorf("%s: got waits %v, expected %d ms", name, got, c.expected)
		}
	}
}

func TestBackoffSaturatesWithoutOverflow(t *testing.T) {
	for _, backoff := range strategies.Backoffs {
		p := strategies.Default()
		p.Backoff, p.Base, p.Cap, p.Jitter = backoff.Name, time.Second, strategies.Forever, strategies.Jitter{Low: 1, High: 2}
		all := drawWaits(p, strategies.Error, make([]time.Duration, 2*maxCachedWaits)...)
		if slices.Min(all) < p.Floor || slices.Max(all) > strategies.MaxDuration {
			t.Errorf("%s: got waits from %v to %v, expected all in [%v, %v]", backoff.Name, slices.Min(all), slices.Max(all), p.Floor, strategies.MaxDuration)
		}
		if grows := backoff.Name == strategies.Exponential || backoff.Name == strategies.Polly; grows && slices.Min(all[100:]) != strategies.MaxDuration {
			t.Errorf("%s: got %v after saturation, expected MaxDuration = %v", backoff.Name, slices.Min(all[100:]), strategies.MaxDuration)
		}
	}
}

func TestDecorrelatedWaitIsBoundedByTriplePreviousWait(t *testing.T) {
	p := strategies.Default()
	p.Backoff = strategies.Decorrelated
	all := drawWaits(p, strategies.Error, make([]time.Duration, 1000)...)
	for i, last := range append([]time.Duration{p.Base}, all[:len(all)-1]...) {
		if all[i] < p.Base || all[i] > min(3*last, p.Cap) {
			t.Fatalf("got wait %v after %v, expected between Base and min(3 x previous, Cap)", all[i], last)
		}
	}
	if slices.Max(all) != p.Cap {
		t.Errorf("got max wait %v, expected Cap = %v", slices.Max(all), p.Cap)
	}
}

// countGrants returns the number of consecutive retries of the failure after that b grants at the time now.
func countGrants(b Budgets, after strategies.Failure, now time.Duration) (n int) {
	for b.RecordFailure(0, after); b.GrantRetry(0, after, now); b.RecordFailure(0, after) {
		n++
	}
	return n
}

func repeatCall(n int, do func()) {
	for range n {
		do()
	}
}

func TestBudgetsGrantExpectedRetryCounts(t *testing.T) {
	assertRetries := func(label string, got, expected int) {
		t.Helper()
		if got != expected {
			t.Errorf("%s: got %d retries, expected %d", label, got, expected)
		}
	}
	aws := &strategies.Budget{Kind: strategies.Tokens, Size: 500, Cost: 14, CostOn: &strategies.CostOn{Throttled: 5}, PerSuccess: 1, Refund: strategies.RefundInstead}
	assertRetries("full bucket", countGrants(NewBudgets(aws, 1), strategies.Error, 0), 35)
	b := NewBudgets(aws, 1)
	assertRetries("full bucket, throttled", countGrants(b, strategies.Throttled, 0), 100)
	b.RecordSuccess(0, true, strategies.Throttled)
	repeatCall(4, func() { b.RecordSuccess(0, false, 0) })
	assertRetries("one refund and four deposits", countGrants(b, strategies.Throttled, 0), 1)

	b = NewBudgets(&strategies.Budget{Kind: strategies.Tokens, Size: 1, Cost: 1, PerRequest: 0.1}, 1)
	countGrants(b, strategies.Error, 0)
	repeatCall(10, func() { b.RecordRequestStart(0, 0) })
	assertRetries("ten deposits of 0.1", countGrants(b, strategies.Error, 0), 1)

	// grpc-go needs exactly 61 successes to allow a retry from an empty bucket.
	for successes, expected := range map[int]int{60: 0, 61: 1} {
		b = NewBudgets(&strategies.Budget{Kind: strategies.Tokens, Size: 10, Cost: 1, PerSuccess: 0.1, Charge: strategies.ChargeFailure}, 1)
		assertRetries("full bucket with ChargeFailure", countGrants(b, strategies.Error, 0), 4)
		repeatCall(20, func() { b.RecordFailure(0, strategies.Error) })
		repeatCall(successes, func() { b.RecordSuccess(0, false, 0) })
		assertRetries("refilled bucket with ChargeFailure", countGrants(b, strategies.Error, 0), expected)
	}

	b = NewBudgets(&strategies.Budget{Kind: strategies.Sliding, Ratio: 0.29, Over: 10 * time.Second, PerSecond: 0.5}, 2)
	repeatCall(100, func() { b.RecordRequestStart(0, 0); b.RecordRequestStart(1, 0) })
	assertRetries("Ratio plus PerSecond", countGrants(b, strategies.Error, time.Second), 34)
	assertRetries("after the requests expire", countGrants(b, strategies.Error, 10*time.Second), 0)
	assertRetries("after the retries expire", countGrants(b, strategies.Error, 11*time.Second), 5)

	b = NewBudgets(&strategies.Budget{Kind: strategies.Concurrent, Ratio: 0.2, AtLeast: 3}, 1)
	assertRetries("AtLeast with no requests", countGrants(b, strategies.Error, 0), 3)
	repeatCall(25, func() { b.RecordRequestStart(0, 0) })
	b.ReleaseRetry(0)
	assertRetries("Ratio 0.2 of 25 requests, with 2 retries in flight", countGrants(b, strategies.Error, 0), 3)
}

func TestBreakerTransitionsBetweenStates(t *testing.T) {
	settings := strategies.Breaker{Threshold: 0.5, LastCalls: 4, MinCalls: 100, OpenFor: time.Second, Probes: 3}
	b := NewBreakers(&settings, 2)
	recordCall := func(failed bool, now time.Duration) bool { return b.RecordResult(0, b.AdmitCall(0, now), failed, now) }
	stalePermit := b.AdmitCall(0, 0)
	for i, failed := range []bool{true, false, false, false, false, true, false, true} {
		if tripped := recordCall(failed, 0); tripped != (i == 7) {
			t.Fatalf("call %d: got tripped = %v, expected true only at call 7, when 2 of the last 4 calls have failed", i, tripped)
		}
	}
	if b.AdmitCall(0, time.Second-1) != Rejected || b.AdmitCall(1, 0) == Rejected {
		t.Fatal("before OpenFor = 1s: expected AdmitCall to return Rejected for instance 0 and a permit for instance 1")
	}
	probes := []Permit{b.AdmitCall(0, time.Second), b.AdmitCall(0, time.Second), b.AdmitCall(0, time.Second)}
	if slices.Contains(probes, Rejected) || b.AdmitCall(0, time.Second) != Rejected {
		t.Fatalf("got the permits %v, expected AdmitCall to admit exactly Probes = 3 calls", probes)
	}
	b.CancelCall(0, probes[2])
	if b.RecordResult(0, stalePermit, true, time.Second) || b.RecordResult(0, probes[0], true, time.Second) || !recordCall(true, time.Second) {
		t.Fatal("with Threshold = 0.5 and Probes = 3: expected RecordResult to return true only for the second failed probe, ignoring stalePermit")
	}
	if recordCall(false, 2*time.Second) || recordCall(true, 2*time.Second) || b.IsClosed(0) || recordCall(false, 2*time.Second) || !b.IsClosed(0) {
		t.Fatal("with Threshold = 0.5: expected IsClosed(0) = true only after 3 probes, of which 1 failed")
	}

	settings.Over, settings.MinCalls = 10*time.Second, 3
	b = NewBreakers(&settings, 1)
	if recordCall(true, 0) || recordCall(false, 0) || recordCall(true, 10*time.Second) || recordCall(true, 11*time.Second) || !recordCall(true, 12*time.Second) {
		t.Fatal("with Over = 10s and MinCalls = 3: expected the breaker to open only at the third call in the window")
	}
	repeatCall(3, func() { recordCall(false, 13*time.Second) })
	if recordCall(true, 14*time.Second) || recordCall(false, 23*time.Second) || !recordCall(true, 23*time.Second) {
		t.Fatal("after closing at 13s: expected an empty window, and the breaker to open only at MinCalls = 3 new calls")
	}

	b = NewBreakers(&strategies.Breaker{Threshold: 0.5, LastCalls: 10, MinCalls: 1, MinFailures: 2, OpenFor: time.Second, Probes: 3, Probing: strategies.StreakProbing}, 1)
	if recordCall(true, 0) || !recordCall(true, 0) {
		t.Fatal("expected the breaker to open only at MinFailures = 2")
	}
	if recordCall(false, time.Second) || recordCall(false, 1100*ms) || !recordCall(true, 1200*ms) {
		t.Fatal("with Probing = streak: expected the first failed probe to reopen the breaker")
	}
	if repeatCall(3, func() { recordCall(false, 3*time.Second) }); !b.IsClosed(0) {
		t.Fatal("got IsClosed(0) = false after Probes = 3 consecutive successes, expected true")
	}
}
