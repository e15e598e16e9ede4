package sim

import (
	"time"

	"example.com/retrystorm/internal/engine/deque"
)

const (
	localQueueSize = 256 // capacity of a local run queue in Go's scheduler
	// acceptBatchSize is the approximate number of connections that net/http accepts before it is preempted.
	// docs/proof.md has the measurement.
	acceptBatchSize = 550
)

// runQueue contains the attempts that wait for a core, in the order in which a Go server runs them.
//
// A preempted attempt is appended to global. New attempts wait in unaccepted until the accept loop, which is scheduled
// through global like any goroutine, moves up to acceptBatchSize of them to local. local has priority over global.
// When local overflows, its older half moves to global, so of a batch above localQueueSize the newest 128 to 256
// run first. A few requests therefore succeed even on an overloaded server.
//
// All cores of a replica share one runQueue, whereas Go has one local queue per core.
type runQueue struct {
	occupancy
	unaccepted, local, global deque.Deque[uint32]
	acceptPosition            uint32 // the accept loop runs when the head of global reaches this position
}

func (q *runQueue) pushNewEntry(entry uint32, now time.Duration) {
	q.countPush(entry, now)
	if q.unaccepted.Len() == 0 {
		q.acceptPosition = q.global.Tail()
	}
	q.unaccepted.Push(entry)
}

func (q *runQueue) pushPreemptedEntry(entry uint32, now time.Duration) {
	q.countPush(entry, now)
	q.global.Push(entry)
}

func (q *runQueue) pop(now time.Duration) uint32 {
	if q.local.Len() == 0 && q.global.Head() == q.acceptPosition {
		q.acceptBatch()
	}
	source := &q.global
	if q.local.Len() > 0 {
		source = &q.local
	}
	entry := source.PopFront()
	q.countRemoval(entry, now)
	return entry
}

// acceptBatch moves up to acceptBatchSize attempts out of unaccepted, as runqput and runqputslow do in Go's runtime.
func (q *runQueue) acceptBatch() {
	for range min(q.unaccepted.Len(), acceptBatchSize) {
		destination := &q.local
		if q.local.Len() == localQueueSize {
			destination = &q.global
			for range localQueueSize / 2 {
				destination.Push(q.local.PopFront())
			}
		}
		destination.Push(q.unaccepted.PopFront())
	}
	q.acceptPosition = q.global.Tail()
}
