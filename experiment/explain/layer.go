package explain

import (
	"math"
	"slices"
	"sort"
	"time"

	"example.com/retrystorm/internal/engine/retry"
	"example.com/retrystorm/strategies"
)

var infinity = math.Inf(1)

// roundToNanoseconds rounds ms to the simulator's nanosecond resolution, which removes floating-point summation error.
func roundToNanoseconds(ms float64) float64 { return math.Round(ms*1e6) / 1e6 }

var failures = []strategies.Failure{strategies.Refused, strategies.Throttled, strategies.Error, strategies.Timeout, strategies.Permanent}

// layer computes the bounds of a policy for one request, assuming that budgets and breakers allow every retry and no response
// has Retry-After. Times are in milliseconds. Unbounded times and counts are infinity.
type layer struct {
	*strategies.Policy
	inner   *layer
	retries float64
	// minTotals and maxTotals bound the cumulative wait before retry 0, 1, 2...
	minTotals, maxTotals []float64
	// maxTailWait is the upper bound of each wait beyond the end of maxTotals.
	maxTailWait float64
}

func newLayer(p *strategies.Policy) *layer {
	const maxSummedWaits = 4096
	l := &layer{Policy: p, minTotals: []float64{0}, maxTotals: []float64{0}}
	if p.Inner != nil {
		l.inner = newLayer(p.Inner)
	}
	n := min(p.Attempts-1, maxSummedWaits)
	for _, f := range failures {
		if n == 0 || !p.RetryOn.Has(f) || l.retries > 0 && p.BaseOn == nil {
			continue
		}
		s := newScriptedSchedule(p, f)
		if low := s.computeCumulativeWaits(n, minDraw); l.retries == 0 || low[n] < l.minTotals[n] {
			l.minTotals = low
		}
		if high := s.computeCumulativeWaits(n, maxDraw); l.retries == 0 || high[n] > l.maxTotals[n] {
			l.maxTotals = high
			l.maxTailWait = max(high[n]-high[n-1], computeMaxLastWait(*p, f))
		}
		l.retries = float64(p.Attempts - 1)
		if p.Attempts == strategies.Unlimited {
			l.retries = infinity
		}
	}
	return l
}

// computeMaxLastWait returns the upper bound of the wait before the last retry of p. A custom backoff is assumed to have
// reached the cap, because evaluating it for a very large retry number may not terminate.
func computeMaxLastWait(p strategies.Policy, after strategies.Failure) float64 {
	if p.Custom != nil {
		p.Custom = func(*strategies.Retry) time.Duration { return strategies.MaxDuration }
	}
	return newScriptedSchedule(&p, after).computeWait(p.Attempts-1, new(retry.BackoffState), repeatDraw(maxDraw))
}

// computeMinTotalWait returns the lower bound of the sum of the first n waits.
func (l *layer) computeMinTotalWait(n float64) float64 {
	last := len(l.minTotals) - 1
	if n <= float64(last) {
		return l.minTotals[int(n)]
	}
	return l.minTotals[last] + (n-float64(last))*(l.minTotals[last]-l.minTotals[last-1])
}

func (l *layer) computeMaxTotalWait(n float64) float64 {
	last := len(l.maxTotals) - 1
	if n <= float64(last) {
		return l.maxTotals[int(n)]
	}
	return l.maxTotals[last] + (n-float64(last))*l.maxTailWait
}

// isWithinTimeLimit reports whether deadline and retry_until allow a retry when the request's elapsed time is at, in
// milliseconds.
func (l *layer) isWithinTimeLimit(at float64) bool {
	at = roundToNanoseconds(at)
	return at < convertToMilliseconds(l.Deadline) && at <= convertToMilliseconds(l.RetryUntil)
}

// findTimeLimit returns the key and value of the smaller of deadline and retry_until.
func (l *layer) findTimeLimit() (key string, at float64) {
	if l.RetryUntil < l.Deadline {
		return "retry_until", convertToMilliseconds(l.RetryUntil)
	}
	return "deadline", convertToMilliseconds(l.Deadline)
}

// computeMaxRetries returns the max number of retries that start within window, if each attempt lasts attemptTime.
func (l *layer) computeMaxRetries(window, attemptTime float64) float64 {
	const searchLimit = 1 << 62
	if _, limit := l.findTimeLimit(); min(limit, window) == infinity {
		return l.retries
	}
	return float64(sort.Search(int(min(l.retries, searchLimit)), func(i int) bool {
		n := float64(i + 1)
		at := n*attemptTime + l.computeMinTotalWait(n)
		return !l.isWithinTimeLimit(at) || roundToNanoseconds(at) >= window
	}))
}

// computeTypicalAttempts returns the attempt count of a request with mean waits, if each attempt lasts attemptTime. The last
// element of waits is repeated for later retries.
func (l *layer) computeTypicalAttempts(waits []Wait, attemptTime float64) float64 {
	mean := *l
	mean.minTotals = []float64{0}
	for _, w := range waits {
		mean.minTotals = append(mean.minTotals, w.Total.Mean)
	}
	return mean.computeMaxRetries(infinity, attemptTime) + 1
}

// computeMaxAttemptTime returns the max duration of an attempt, if the service responds within responseTime.
func (l *layer) computeMaxAttemptTime(responseTime float64) float64 {
	if l.inner != nil {
		responseTime = l.inner.computeMaxRequestTime(responseTime)
	}
	return min(responseTime, convertToMilliseconds(l.Timeout))
}

// computeMaxHedges returns the max number of hedged attempts, if the service responds within responseTime.
func (l *layer) computeMaxHedges(responseTime float64) float64 {
	if l.Hedge == nil || convertToMilliseconds(l.Hedge.After) >= l.computeMaxAttemptTime(responseTime) {
		return 0
	}
	return min(float64(l.Hedge.Max), math.Ceil(convertToMilliseconds(l.Deadline)/convertToMilliseconds(l.Hedge.After))-1)
}

// computeMaxRequestTime returns the max duration of a request, if the service responds within responseTime.
func (l *layer) computeMaxRequestTime(responseTime float64) float64 {
	attempt := l.computeMaxAttemptTime(responseTime)
	last := attempt
	if hedges := l.computeMaxHedges(responseTime); hedges > 0 {
		last += hedges * convertToMilliseconds(l.Hedge.After)
	}
	lastStart := convertToMilliseconds(l.RetryUntil)
	if n := l.computeMaxRetries(infinity, 0); n == 0 {
		lastStart = 0
	} else if n < infinity {
		lastStart = min(lastStart, n*attempt+l.computeMaxTotalWait(n))
	}
	return roundToNanoseconds(min(lastStart+last, convertToMilliseconds(l.Deadline)))
}

// computeMaxCallsInWindow returns the max number of calls that a request makes within window, and their elapsed time. The max
// occurs with immediate failures and min waits.
func (l *layer) computeMaxCallsInWindow(window float64) (calls, elapsed float64) {
	window = min(window, convertToMilliseconds(l.Deadline))
	computeAttemptBounds := func(remaining float64) (calls, elapsed float64) {
		if l.inner == nil {
			return 1, 0
		}
		return l.inner.computeMaxCallsInWindow(min(remaining, convertToMilliseconds(l.Timeout)))
	}
	callsPerAttempt, length := computeAttemptBounds(window)
	n := l.computeMaxRetries(window, length)
	if callsPerAttempt == infinity || n == infinity {
		return infinity, infinity
	}
	start := n*length + l.computeMinTotalWait(n)
	calls, elapsed = computeAttemptBounds(window - start)
	elapsed += start
	if n < l.retries && l.isWithinTimeLimit(elapsed+l.computeMinTotalWait(n+1)-l.computeMinTotalWait(n)) {
		elapsed = window // the request is still in backoff when its caller times out
	}
	return calls + (n+l.computeMaxHedges(window))*callsPerAttempt, elapsed
}

func (l *layer) computeMaxCalls() float64 {
	calls, _ := l.computeMaxCallsInWindow(infinity)
	return calls
}

// listLayers returns l and its inner layers, outermost first.
func (l *layer) listLayers() []*layer {
	if l == nil {
		return nil
	}
	return slices.Insert(l.inner.listLayers(), 0, l)
}
