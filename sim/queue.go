package sim

import (
	"time"

	"example.com/retrystorm/internal/engine/deque"
)

// queue contains the attempts that wait for a worker. newQueueEntry creates the entries. When an attempt's client
// disconnects, its entry becomes abandonedBit plus its idempotency record ID, so that a long backlog costs four bytes
// per attempt. An entry removed from the middle is 0 until it reaches either end.
type queue struct {
	occupancy
	entries deque.Deque[uint32]

	fifo, alwaysLIFO, codel, timed bool
	target, interval               time.Duration

	enqueueTimes deque.Deque[time.Duration] // parallel to entries, if timed is set
}

const abandonedBit = 1 << 31

func newQueue(s *Service, total *gauge) queue {
	codel := s.Discipline == CoDel
	return queue{total: total, fifo: s.Discipline == FIFO || codel, alwaysLIFO: s.Discipline == LIFO, codel: codel,
		timed: codel || s.QueueTimeout > 0, target: s.QueueTarget, interval: s.QueueInterval}
}

func (q *queue) countBytes() int64 { return q.entries.CountBytes() + q.enqueueTimes.CountBytes() }

// push appends entry and returns its position.
func (q *queue) push(entry uint32, now time.Duration) uint32 {
	q.countPush(entry, now)
	position := q.entries.Tail()
	q.entries.Push(entry)
	if q.timed {
		q.enqueueTimes.Push(now)
	}
	return position
}

func (q *queue) abandonEntry(position, idempotency uint32) {
	*q.entries.At(position) = abandonedBit | idempotency
}

// pop removes the next entry according to the discipline, and reports whether CoDel drops it.
func (q *queue) pop(now time.Duration) (entry uint32, codelDrop bool) {
	standing := q.backlog > 0 && now-q.backlogSince > q.interval
	if !q.fifo && (standing || q.alwaysLIFO) {
		return q.remove(q.entries.Tail()-1, now), false
	}
	if q.codel {
		waited := now - q.getOldestEnqueueTime()
		codelDrop = waited > q.interval || standing && waited > q.target
	}
	return q.popOldestEntry(now), codelDrop
}

// getOldestEnqueueTime returns the enqueue time of the oldest entry. It requires timed.
func (q *queue) getOldestEnqueueTime() time.Duration { return *q.enqueueTimes.Front() }

func (q *queue) popOldestEntry(now time.Duration) uint32 {
	entry := *q.entries.Front()
	q.dropFront()
	q.finishRemoval(entry, now)
	return entry
}

// remove removes and returns the entry at position.
func (q *queue) remove(position uint32, now time.Duration) uint32 {
	slot := q.entries.At(position)
	entry := *slot
	*slot = 0
	q.finishRemoval(entry, now)
	return entry
}

// finishRemoval updates the occupancy for a removed entry, and trims removed entries from both ends.
func (q *queue) finishRemoval(entry uint32, now time.Duration) {
	q.countRemoval(entry, now)
	if q.entries.Len() > q.length {
		q.trimRemovedEntries()
	}
}

func (q *queue) trimRemovedEntries() {
	for q.entries.Len() > 0 && *q.entries.At(q.entries.Tail() - 1) == 0 {
		q.entries.DropBack()
		if q.timed {
			q.enqueueTimes.DropBack()
		}
	}
	for q.entries.Len() > 0 && *q.entries.Front() == 0 {
		q.dropFront()
	}
}

func (q *queue) dropFront() {
	q.entries.DropFront()
	if q.timed {
		q.enqueueTimes.DropFront()
	}
}
