package retry

import (
	"cmp"
	"math"
	"time"

	"example.com/retrystorm/strategies"
)

// Budgets is the state of one [strategies.Budget] in each of many client instances. The now argument must not decrease between
// calls.
type Budgets interface {
	// RecordRequestStart records that instance started a request at the time now.
	RecordRequestStart(instance uint32, now time.Duration)
	// RecordFailure records the retryable failure f at instance, whether or not a retry follows.
	RecordFailure(instance uint32, f strategies.Failure)
	// GrantRetry reports whether instance may retry the failure after at the time now. A granted retry is in flight until ReleaseRetry.
	GrantRetry(instance uint32, after strategies.Failure, now time.Duration) bool
	// ReleaseRetry records that a granted retry of instance is no longer in flight.
	ReleaseRetry(instance uint32)
	// RecordSuccess records the success of a first attempt or, if retried is set, of a retry granted for the failure after.
	RecordSuccess(instance uint32, retried bool, after strategies.Failure)
	// RecordBackoffTransition records that a request of instance starts (waiting is true) or ends a backoff.
	RecordBackoffTransition(instance uint32, waiting bool)
	// RecordRequestEnd records that a request of instance has completed, with any outcome.
	RecordRequestEnd(instance uint32)
	// ComputeRemainingFraction returns the unspent fraction of the budget of instance, from 0 to 1.
	ComputeRemainingFraction(instance uint32, now time.Duration) float64
	// CountBytes returns the size in bytes of the state of all instances.
	CountBytes() int64
}

// NewBudgets returns one full budget with the settings b for each of instances client instances.
func NewBudgets(b *strategies.Budget, instances int) Budgets {
	switch b.Kind {
	case strategies.Sliding:
		return &slidingBudgets{ratio: b.Ratio, reserve: b.PerSecond * b.Over.Seconds(), window: newSlidingWindow(b.Over, instances)}
	case strategies.Concurrent:
		return &concurrentBudgets{ratio: b.Ratio, atLeast: float64(b.AtLeast), activeOnly: b.ActiveOnly, inFlight: make([]counters, instances)}
	}
	t := &tokenBudgets{
		size: toNanotokens(b.Size), perSuccess: toNanotokens(b.PerSuccess), perRequest: toNanotokens(b.PerRequest),
		chargeOnFailure: b.Charge == strategies.ChargeFailure, refund: b.Refund, spent: make([]int64, instances),
	}
	var costs [failureKinds]float64
	if on := b.CostOn; on != nil {
		costs = [...]float64{strategies.Refused: on.Refused, strategies.Throttled: on.Throttled, strategies.Error: on.Error, strategies.Timeout: on.Timeout, strategies.Permanent: 0}
	}
	for f, cost := range costs {
		t.costs[f] = toNanotokens(cmp.Or(cost, b.Cost))
	}
	return t
}

// toNanotokens converts tokens to fixed-point, so that ten deposits of 0.1 sum to exactly 1.
func toNanotokens(tokens float64) int64 { return int64(math.Round(tokens * 1e9)) }

// epsilon is the tolerance for floating-point error in a product such as 0.29 x 100.
const epsilon = 1e-9

// noHooks provides no-op implementations of the optional Budgets methods.
type noHooks struct{}

func (noHooks) RecordFailure(uint32, strategies.Failure)       {}
func (noHooks) ReleaseRetry(uint32)                            {}
func (noHooks) RecordSuccess(uint32, bool, strategies.Failure) {}
func (noHooks) RecordBackoffTransition(uint32, bool)           {}
func (noHooks) RecordRequestEnd(uint32)                        {}

type tokenBudgets struct {
	noHooks
	size, perSuccess, perRequest int64
	costs                        [failureKinds]int64
	chargeOnFailure              bool
	refund                       string
	spent                        []int64
}

func (t *tokenBudgets) addTokens(instance uint32, tokens int64) {
	t.spent[instance] = min(max(t.spent[instance]-tokens, 0), t.size)
}

func (t *tokenBudgets) RecordRequestStart(instance uint32, _ time.Duration) {
	t.addTokens(instance, t.perRequest)
}

func (t *tokenBudgets) RecordFailure(instance uint32, f strategies.Failure) {
	if t.chargeOnFailure {
		t.addTokens(instance, -t.costs[f])
	}
}

func (t *tokenBudgets) GrantRetry(instance uint32, after strategies.Failure, _ time.Duration) bool {
	remaining := t.size - t.spent[instance]
	if t.chargeOnFailure {
		return 2*remaining > t.size
	}
	if remaining < t.costs[after] {
		return false
	}
	t.addTokens(instance, -t.costs[after])
	return true
}

func (t *tokenBudgets) RecordSuccess(instance uint32, retried bool, after strategies.Failure) {
	if retried && t.refund != strategies.RefundNone {
		t.addTokens(instance, t.costs[after])
	}
	if !retried || t.refund != strategies.RefundInstead {
		t.addTokens(instance, t.perSuccess)
	}
}

func (t *tokenBudgets) ComputeRemainingFraction(instance uint32, _ time.Duration) float64 {
	return float64(t.size-t.spent[instance]) / float64(max(t.size, 1))
}

func (t *tokenBudgets) CountBytes() int64 { return 8 * int64(len(t.spent)) }

// slidingBudgets counts requests as unmarked events and retries as marked events.
type slidingBudgets struct {
	noHooks
	ratio, reserve float64
	window         *slidingWindow
}

func (s *slidingBudgets) RecordRequestStart(instance uint32, now time.Duration) {
	s.window.addEvent(instance, false, now)
}

func (s *slidingBudgets) computeUsage(instance uint32, now time.Duration) (used, allowed float64) {
	t := s.window.countEvents(instance, now)
	return float64(t.marked), float64(s.ratio*float64(t.unmarked)) + s.reserve
}

func (s *slidingBudgets) GrantRetry(instance uint32, _ strategies.Failure, now time.Duration) bool {
	if !hasCapacity(s.computeUsage(instance, now)) {
		return false
	}
	s.window.addEvent(instance, true, now)
	return true
}

func (s *slidingBudgets) ComputeRemainingFraction(instance uint32, now time.Duration) float64 {
	return computeRemainingFraction(s.computeUsage(instance, now))
}

func (s *slidingBudgets) CountBytes() int64 { return s.window.countBytes() }

// concurrentBudgets counts the requests (unmarked) and retries (marked) in flight.
type concurrentBudgets struct {
	noHooks
	ratio, atLeast float64
	activeOnly     bool
	inFlight       []counters
}

func (c *concurrentBudgets) RecordRequestStart(instance uint32, _ time.Duration) {
	c.inFlight[instance].unmarked++
}
func (c *concurrentBudgets) RecordRequestEnd(instance uint32) { c.inFlight[instance].unmarked-- }
func (c *concurrentBudgets) ReleaseRetry(instance uint32)     { c.inFlight[instance].marked-- }

func (c *concurrentBudgets) RecordBackoffTransition(instance uint32, waiting bool) {
	switch {
	case !c.activeOnly:
	case waiting:
		c.inFlight[instance].unmarked--
	default:
		c.inFlight[instance].unmarked++
	}
}

func (c *concurrentBudgets) computeUsage(instance uint32) (used, allowed float64) {
	t := c.inFlight[instance]
	return float64(t.marked), max(c.atLeast, c.ratio*float64(t.unmarked))
}

func (c *concurrentBudgets) GrantRetry(instance uint32, _ strategies.Failure, _ time.Duration) bool {
	if !hasCapacity(c.computeUsage(instance)) {
		return false
	}
	c.inFlight[instance].marked++
	return true
}

func (c *concurrentBudgets) ComputeRemainingFraction(instance uint32, _ time.Duration) float64 {
	return computeRemainingFraction(c.computeUsage(instance))
}

func (c *concurrentBudgets) CountBytes() int64 { return 8 * int64(len(c.inFlight)) }

func hasCapacity(used, allowed float64) bool { return used+1 <= allowed+epsilon }

func computeRemainingFraction(used, allowed float64) float64 {
	if used == 0 {
		return 1
	}
	return max(0, 1-used/allowed)
}
