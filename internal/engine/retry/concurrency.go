package retry

import (
	"time"

	"example.com/retrystorm/strategies"
)

// Limits is the state of one [strategies.Concurrency] in each of many client instances.
type Limits struct {
	strategies.Concurrency
	states []limitState
}

type limitState struct {
	limit       float64
	decreasedAt time.Duration
	inFlight    int
}

// NewLimits returns one limit, initialised to c.Start, for each of instances client instances.
func NewLimits(c *strategies.Concurrency, instances int) *Limits {
	l := &Limits{Concurrency: *c, states: make([]limitState, instances)}
	for i := range l.states {
		l.states[i] = limitState{limit: float64(c.Start), decreasedAt: -1}
	}
	return l
}

// HasCapacity reports whether the in-flight count of instance is below its limit.
func (l *Limits) HasCapacity(instance uint32) bool {
	s := &l.states[instance]
	return s.inFlight < int(s.limit)
}

// Acquire increments the in-flight count of instance.
func (l *Limits) Acquire(instance uint32) { l.states[instance].inFlight++ }

// Release decrements the in-flight count of instance.
func (l *Limits) Release(instance uint32) { l.states[instance].inFlight-- }

// IncreaseLimit adds 1/limit to the limit of instance after a success, up to Max.
func (l *Limits) IncreaseLimit(instance uint32) {
	s := &l.states[instance]
	s.limit = min(s.limit+1/s.limit, float64(l.Max))
}

// DecreaseLimit multiplies the limit of instance by Decrease after an overload signal, down to Min. It ignores an attempt whose
// sentAt precedes the last decrease, because that attempt was sent under the previous limit.
func (l *Limits) DecreaseLimit(instance uint32, sentAt, now time.Duration) {
	if s := &l.states[instance]; sentAt > s.decreasedAt {
		s.limit = max(s.limit*l.Decrease, float64(l.Min))
		s.decreasedAt = now
	}
}

// CountBytes returns the size in bytes of the state of all instances.
func (l *Limits) CountBytes() int64 { return 24 * int64(len(l.states)) }
