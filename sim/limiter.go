package sim

import (
	"math"
	"time"

	"example.com/retrystorm/strategies"
)

// limiter is the state of a [RateLimit].
type limiter struct {
	RateLimit
	tokens    float64 // bucket level at updatedAt
	used      float64 // quota used in the window that contains updatedAt
	updatedAt time.Duration
}

// configureLimiter applies cfg.RateLimit. A limiter of the same kind retains its state; any other is initialised at full
// capacity.
func (r *replica) configureLimiter() {
	limit, now := r.cfg.RateLimit, r.e.now
	switch {
	case limit == nil:
		r.limiter = nil
		return
	case r.limiter == nil || r.limiter.isQuota() != (limit.Per > 0):
		r.limiter = &limiter{RateLimit: *limit, tokens: limit.Burst, updatedAt: now}
	case r.limiter.RateLimit != *limit:
		r.limiter.consumeTokens(0, now)
		r.limiter.RateLimit = *limit
	}
	if limit.Rate == 0 {
		r.limiter.tokens = 0
	}
}

func (l *limiter) isQuota() bool { return l.Per > 0 }

// computeAvailableTokens returns the number of tokens available at the time now.
func (l *limiter) computeAvailableTokens(now time.Duration) float64 {
	switch {
	case !l.isQuota():
		return min(l.Burst, l.tokens+float64(l.Rate*(now-l.updatedAt).Seconds()))
	case now/l.Per == l.updatedAt/l.Per:
		return l.Quota - l.used
	}
	return l.Quota
}

func (l *limiter) consumeTokens(tokens float64, now time.Duration) {
	l.tokens = l.computeAvailableTokens(now) - tokens
	l.used = l.Quota - l.tokens
	l.updatedAt = now
}

// hasTokens reports whether Cost tokens are available at the time now. It tolerates rounding error, so that a retry at exactly
// Retry-After is admitted.
func (l *limiter) hasTokens(now time.Duration) bool {
	return l.Cost-l.computeAvailableTokens(now) <= l.Cost*1e-9
}

func (l *limiter) tryAcquireTokens(now time.Duration) bool {
	if !l.hasTokens(now) {
		return false
	}
	l.consumeTokens(l.Cost, now)
	return true
}

// computeWaitTime returns the duration from now until Cost tokens are available, or 0 if that is unknown.
func (l *limiter) computeWaitTime(now time.Duration) time.Duration {
	switch {
	case l.isQuota() && !l.hasTokens(now):
		return l.Per - now%l.Per
	case l.isQuota() || l.Rate == 0:
		return 0
	}
	return strategies.Saturate(math.Ceil((l.Cost - l.computeAvailableTokens(now)) / l.Rate * float64(time.Second)))
}

// computeSustainedRate returns the steady-state admission rate in attempts per second, or 0 if a quota with Per > step is
// exhausted at the time now.
func (l *limiter) computeSustainedRate(now, step time.Duration) float64 {
	switch {
	case !l.isQuota():
		return l.Rate / l.Cost
	case l.Per > step && !l.hasTokens(now):
		return 0
	}
	return math.Floor(roundIfNearInteger(l.Quota/l.Cost)) / l.Per.Seconds()
}
