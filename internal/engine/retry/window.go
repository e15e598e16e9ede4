package retry

import (
	"time"

	"example.com/retrystorm/internal/engine/deque"
)

// counters counts two classes of events.
type counters struct{ unmarked, marked uint32 }

func (t *counters) selectCounter(marked bool) *uint32 {
	if marked {
		return &t.marked
	}
	return &t.unmarked
}

// slidingWindow maintains an exact count of each client's events within the last span. All clients share one log, so its size
// is proportional to the event rate and not to the client count.
type slidingWindow struct {
	span   time.Duration
	log    deque.Deque[loggedEvent]
	counts []counters
	// discarded is, per client, the number of logged events that reset has removed from counts.
	discarded []uint32
}

type loggedEvent struct {
	at       time.Duration
	instance uint32
	marked   bool
}

func newSlidingWindow(span time.Duration, instances int) *slidingWindow {
	return &slidingWindow{span: span, counts: make([]counters, instances), discarded: make([]uint32, instances)}
}

func (r *slidingWindow) addEvent(instance uint32, marked bool, now time.Duration) {
	r.expireEvents(now)
	r.log.Push(loggedEvent{now, instance, marked})
	*r.counts[instance].selectCounter(marked)++
}

func (r *slidingWindow) countEvents(instance uint32, now time.Duration) counters {
	r.expireEvents(now)
	return r.counts[instance]
}

func (r *slidingWindow) reset(instance uint32) {
	r.discarded[instance] += r.counts[instance].unmarked + r.counts[instance].marked
	r.counts[instance] = counters{}
}

func (r *slidingWindow) expireEvents(now time.Duration) {
	for r.log.Len() > 0 && now-r.log.Front().at >= r.span {
		if old := r.log.Front(); r.discarded[old.instance] > 0 {
			r.discarded[old.instance]--
		} else {
			*r.counts[old.instance].selectCounter(old.marked)--
		}
		r.log.DropFront()
	}
}

func (r *slidingWindow) countBytes() int64 { return r.log.CountBytes() + 12*int64(len(r.counts)) }
