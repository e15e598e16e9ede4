package sim

import (
	"time"

	"example.com/retrystorm/internal/engine/deque"
	"example.com/retrystorm/strategies"
)

// delayQueue is a FIFO of one client's timeouts, deadlines or hedge delays. All have the same delay,
// so they expire in insertion order, and only the first needs a timer.
type delayQueue struct {
	enabled bool // false if delay is unlimited
	armed   bool // a timer is set
	kind    eventKind
	client  uint32
	delay   time.Duration
	entries deque.Deque[delayEntry]
}

// delayEntry is 12 bytes: its due time is split into two uint32 values to avoid padding.
type delayEntry struct {
	atLow, atHigh uint32
	id            uint32 // attempt or request ID; 0 if cancelled
}

func (d *delayEntry) getDueTime() time.Duration {
	return time.Duration(d.atLow) | time.Duration(d.atHigh)<<32
}

func newDelayQueue(delay time.Duration, k eventKind, client uint16) delayQueue {
	return delayQueue{enabled: delay < strategies.MaxDuration, delay: delay, kind: k, client: uint32(client)}
}

// add enqueues id to expire at e.now + l.delay, and returns a nonzero handle for cancel.
func (l *delayQueue) add(e *engine, id uint32) uint32 {
	const sweepInterval = 256
	if l.entries.Tail()%sweepInterval == 0 {
		for l.entries.Len() > 0 && l.entries.Front().id == 0 {
			l.entries.DropFront()
		}
	}
	at := e.now + l.delay
	if !l.armed {
		l.armTimer(e, at)
	}
	l.entries.Push(delayEntry{uint32(at), uint32(at >> 32), id})
	return l.entries.Tail()
}

func (l *delayQueue) armTimer(e *engine, at time.Duration) {
	l.armed = true
	e.timers.pushSeriesTimer(delaySeries, newTimer(at, l.kind, l.client, 0))
}

// cancel cancels the entry of handle. It does nothing if the entry has expired or handle is 0.
func (l *delayQueue) cancel(handle uint32) {
	if position := handle - 1; l.entries.Contains(position) {
		l.entries.At(position).id = 0
	}
}

// popExpiredID removes and returns the next ID that expires at e.now. If there is none, it sets the next timer and returns 0.
func (l *delayQueue) popExpiredID(e *engine) uint32 {
	for l.entries.Len() > 0 {
		next := l.entries.Front()
		id, at := next.id, next.getDueTime()
		if id != 0 && at > e.now {
			l.armTimer(e, at)
			return 0
		}
		l.entries.DropFront()
		if id != 0 {
			return id
		}
	}
	l.armed = false
	return 0
}
