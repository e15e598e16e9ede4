package retry

import (
	"math/rand/v2"
	"time"

	"example.com/retrystorm/strategies"
)

// Throttles is the state of one [strategies.Throttle] in each of many client instances. An attempt is counted on completion, so
// that attempts in flight are not counted as failures.
type Throttles struct {
	strategies.Throttle
	window *slidingWindow // marked events are the accepted attempts
	rng    *rand.Rand
}

// NewThrottles returns one throttle with the settings t for each of instances client instances. rng samples the rejections.
func NewThrottles(t *strategies.Throttle, instances int, rng *rand.Rand) *Throttles {
	return &Throttles{Throttle: *t, window: newSlidingWindow(t.Over, instances), rng: rng}
}

// AdmitAttempt reports whether instance may send an attempt at the time now.
func (t *Throttles) AdmitAttempt(instance uint32, now time.Duration) bool {
	count := t.window.countEvents(instance, now)
	accepted := float64(count.marked)
	attempts := accepted + float64(count.unmarked)
	rejectProbability := min((attempts-float64(t.K*accepted))/(attempts+1), t.AtMost)
	if rejectProbability <= 0 || t.rng.Float64() >= rejectProbability {
		return true
	}
	if !t.SentOnly {
		t.window.addEvent(instance, false, now)
	}
	return false
}

// RecordResult counts an admitted attempt of instance at the time now. accepted is true for a success or a permanent error.
func (t *Throttles) RecordResult(instance uint32, accepted bool, now time.Duration) {
	t.window.addEvent(instance, accepted, now)
}

// CountBytes returns the size in bytes of the state of all instances.
func (t *Throttles) CountBytes() int64 { return t.window.countBytes() }
