package retry

import (
	"time"

	"example.com/retrystorm/strategies"
)

// Permit is the token that AdmitCall returns. The caller passes it to RecordResult or CancelCall.
type Permit uint8

// Rejected is the token of a rejected call. Any other value identifies the generation of the breaker state in which the call
// started.
const Rejected Permit = 0

// Breakers is the state of one [strategies.Breaker] in each of many client instances.
type Breakers struct {
	strategies.Breaker
	states     []breakerState
	failed     []uint64 // per client, a ring buffer of LastCalls bits
	ringLength int
	window     *slidingWindow // replaces failed for a time-based window
}

type breakerState struct {
	openUntil  time.Duration // zero while closed
	calls      counters      // calls in the window if closed, otherwise completed probes; marked counts failures
	cursor     uint32        // next bit index if closed, otherwise the number of admitted probes
	generation uint8
}

// encodePermit returns a non-zero token for the current generation, so that results from an earlier one can be ignored.
func (s *breakerState) encodePermit() Permit { return Permit(s.generation | 0x80) }

// EstimateBreakerBytes returns the initial size in bytes of NewBreakers(b, instances).
func EstimateBreakerBytes(b *strategies.Breaker, instances int) int64 {
	return int64(instances) * int64(24+8*computeRingLength(b))
}

func computeRingLength(b *strategies.Breaker) int {
	if b.Over > 0 {
		return 0
	}
	return (b.LastCalls + 63) / 64
}

// NewBreakers returns one closed breaker with the settings b for each of instances client instances.
func NewBreakers(b *strategies.Breaker, instances int) *Breakers {
	s := &Breakers{Breaker: *b, states: make([]breakerState, instances), ringLength: computeRingLength(b)}
	s.failed = make([]uint64, instances*s.ringLength)
	if b.Over > 0 {
		s.window = newSlidingWindow(b.Over, instances)
	} else {
		s.MinCalls = min(b.MinCalls, b.LastCalls)
	}
	return s
}

// AdmitCall returns the Permit for a call at the time now, or [Rejected] if the breaker of instance rejects it.
func (b *Breakers) AdmitCall(instance uint32, now time.Duration) Permit {
	s := &b.states[instance]
	if s.openUntil != 0 {
		if now < s.openUntil || int(s.cursor) == b.Probes {
			return Rejected
		}
		s.cursor++
	}
	return s.encodePermit()
}

// CancelCall releases the probe slot of the call that instance admitted with permit, and that ended without a result.
func (b *Breakers) CancelCall(instance uint32, permit Permit) {
	if s := &b.states[instance]; s.openUntil != 0 && permit == s.encodePermit() && s.cursor > 0 {
		s.cursor--
	}
}

// RecordResult counts the call that instance admitted with permit as a failure if failed is set, and otherwise as a success. It
// reports whether the result opened the breaker.
func (b *Breakers) RecordResult(instance uint32, permit Permit, failed bool, now time.Duration) (tripped bool) {
	s := &b.states[instance]
	if permit != s.encodePermit() {
		return false
	}
	if s.openUntil == 0 {
		b.recordResultInWindow(instance, s, failed, now)
		seen := int(s.calls.unmarked + s.calls.marked)
		tripped = seen >= b.MinCalls && int(s.calls.marked) >= b.MinFailures && b.reachesThreshold(s.calls.marked, seen)
	} else { // half-open
		*s.calls.selectCounter(failed)++
		tripped = b.reachesThreshold(s.calls.marked, b.Probes)
		if b.Probing == strategies.StreakProbing {
			tripped = failed
			s.cursor-- // release the probe slot
		}
		if !tripped && int(s.calls.unmarked+s.calls.marked) == b.Probes {
			*s = breakerState{generation: s.generation + 1}
		}
	}
	if tripped {
		*s = breakerState{generation: s.generation + 1, openUntil: now + min(b.OpenFor, strategies.MaxDuration)}
		if b.window != nil {
			b.window.reset(instance)
		}
	}
	return tripped
}

func (b *Breakers) reachesThreshold(failures uint32, callCount int) bool {
	return failures > 0 && float64(failures)+epsilon >= b.Threshold*float64(callCount)
}

func (b *Breakers) recordResultInWindow(instance uint32, s *breakerState, failed bool, now time.Duration) {
	if b.window != nil {
		b.window.addEvent(instance, failed, now)
		s.calls = b.window.countEvents(instance, now)
		return
	}
	word, bit := &b.failed[int(instance)*b.ringLength+int(s.cursor/64)], uint64(1)<<(s.cursor%64)
	if int(s.calls.unmarked+s.calls.marked) == b.LastCalls {
		*s.calls.selectCounter(*word&bit != 0)--
	}
	*word &^= bit
	if failed {
		*word |= bit
	}
	*s.calls.selectCounter(failed)++
	s.cursor++
	if int(s.cursor) == b.LastCalls {
		s.cursor = 0
	}
}

// IsClosed reports whether the breaker of instance is in the closed state.
func (b *Breakers) IsClosed(instance uint32) bool { return b.states[instance].openUntil == 0 }

// CountBytes returns the size in bytes of the state of all instances.
func (b *Breakers) CountBytes() int64 {
	n := EstimateBreakerBytes(&b.Breaker, len(b.states))
	if b.window != nil {
		n += b.window.countBytes()
	}
	return n
}
