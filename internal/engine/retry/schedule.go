// Package retry implements the runtime state of a policy across many client instances: the backoff schedule and the gates (budget,
// breaker, throttle and concurrency limit). It schedules no events: the time and the random source are arguments.
package retry

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"example.com/retrystorm/strategies"
)

// Schedule draws the waits of one policy. It is not safe for concurrent use.
type Schedule struct {
	policy  *strategies.Policy
	backoff strategies.BackoffDefinition
	bases   [failureKinds]time.Duration
	// cache contains the first values of a deterministic backoff curve, computed lazily.
	cache [failureKinds][]time.Duration
	retry strategies.Retry
}

const (
	maxCachedWaits = 4096
	failureKinds   = strategies.Permanent + 1
)

// BackoffState is the per-request backoff state. The zero value is the initial state.
type BackoffState struct {
	last    time.Duration
	carry   float64
	skipped int // number of retries before the last backoff reset
}

// NewSchedule returns the schedule of p, whose Backoff must be one of [strategies.Backoffs] unless Custom is set.
func NewSchedule(p *strategies.Policy, rng *rand.Rand) *Schedule {
	s := &Schedule{policy: p, retry: strategies.Retry{Multiplier: p.Multiplier, Rand: rng}}
	s.backoff = strategies.BackoffDefinition{Curve: p.Custom, Random: true}
	if p.Custom == nil {
		s.backoff = strategies.Backoffs[slices.IndexFunc(strategies.Backoffs, func(b strategies.BackoffDefinition) bool { return b.Name == p.Backoff })]
	}
	if on := p.BaseOn; on != nil {
		s.bases = [...]time.Duration{strategies.Refused: on.Refused, strategies.Throttled: on.Throttled, strategies.Error: on.Error, strategies.Timeout: on.Timeout, strategies.Permanent: 0}
	}
	for f, base := range s.bases {
		s.bases[f] = cmp.Or(base, p.Base)
	}
	return s
}

// IsStateful reports whether waits depend on a request's [BackoffState]. If not, all requests can use the same one.
func (s *Schedule) IsStateful() bool { return s.backoff.Random || s.policy.HintResets }

// ExceedsRetryAfterLimit reports whether retryAfter exceeds the policy's limit, so that the request fails instead of waiting.
func (s *Schedule) ExceedsRetryAfterLimit(retryAfter time.Duration) bool {
	limit := s.policy.HintLimit
	return limit != nil && retryAfter > limit.Above && limit.Then == strategies.GiveUpOnLongRetryAfter && s.policy.RetryAfter != strategies.RetryAfterIgnore
}

// DrawWait draws the wait before retry n, counted from 1. after is the preceding failure, and retryAfter is its Retry-After value,
// or 0 if it has none.
func (s *Schedule) DrawWait(n int, after strategies.Failure, retryAfter time.Duration, m *BackoffState) time.Duration {
	p := s.policy
	drawn := s.drawJitteredWait(n-m.skipped, after, m)
	if n == 1 && p.FirstJitter > 0 {
		drawn += drawUniform(s.retry.Rand, 0, float64(p.FirstJitter))
	}
	wait := max(min(strategies.Saturate(drawn), p.Ceiling), p.Floor)
	m.last = wait
	if limit := p.HintLimit; limit != nil && retryAfter > limit.Above {
		retryAfter = 0
		if limit.Then == strategies.CapLongRetryAfter {
			retryAfter = limit.Above
		}
	}
	if retryAfter <= 0 || p.RetryAfter == strategies.RetryAfterIgnore {
		return min(wait, strategies.MaxDuration)
	}
	if p.HintResets {
		*m = BackoffState{skipped: n}
	}
	retryAfter = strategies.Saturate(float64(retryAfter) * drawUniform(s.retry.Rand, p.HintJitter.Low, p.HintJitter.High))
	switch p.RetryAfter {
	case strategies.RetryAfterExact:
		wait = max(retryAfter, p.Floor)
	case strategies.RetryAfterMax:
		wait = max(retryAfter, wait)
	default:
		wait = retryAfter + min(wait, strategies.MaxDuration)
	}
	return min(wait, strategies.MaxDuration)
}

func (s *Schedule) drawJitteredWait(n int, after strategies.Failure, m *BackoffState) float64 {
	p, rng := s.policy, s.retry.Rand
	if n <= len(p.FirstWaits) {
		return drawUniform(rng, float64(p.FirstWaits[n-1].Low), float64(p.FirstWaits[n-1].High))
	}
	var backoff time.Duration
	if cached := s.cache[after]; n <= len(cached) {
		backoff = cached[n-1]
	} else {
		backoff = s.computeBackoff(n, after, m)
	}
	return float64(float64(backoff)*drawUniform(rng, p.Jitter.Low, p.Jitter.High)) + drawUniform(rng, 0, float64(p.AddedJitter))
}

// computeBackoff returns the value of the backoff curve for retry n, clamped to Cap.
func (s *Schedule) computeBackoff(n int, after strategies.Failure, m *BackoffState) time.Duration {
	r := &s.retry
	r.N = n
	r.Base = s.bases[after]
	r.Last = m.last
	r.Carry = m.carry
	if s.backoff.Random || n > maxCachedWaits {
		backoff := min(s.backoff.Curve(r), s.policy.Cap)
		m.carry = r.Carry
		return backoff
	}
	for r.N = len(s.cache[after]) + 1; r.N <= n; r.N++ {
		s.cache[after] = append(s.cache[after], min(s.backoff.Curve(r), s.policy.Cap))
	}
	return s.cache[after][n-1]
}

func drawUniform(rng *rand.Rand, low, high float64) float64 {
	if low == high {
		return low
	}
	// The conversion prevents a fused multiply-add, which rounds differently on some processors.
	return low + float64((high-low)*rng.Float64())
}
