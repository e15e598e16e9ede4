package sim

import (
	"time"

	"example.com/retrystorm/strategies"
)

// This file adds attempts to a replica's queue and removes them. The queue disciplines are in queue.go.

func (r *replica) enqueueAttempt(id uint32, a *attempt) {
	a.stage = queued
	a.queuePosition = r.queue.push(newQueueEntry(id, a), r.e.now)
	if a.request == 0 && !a.hasFlag(isProbe|isDelivery) { // the client disconnected while the attempt was in transit
		r.compactQueuedAttempt(id, a)
	}
	if r.cfg.QueueTimeout > 0 && !r.expiryArmed {
		r.armExpiryTimer(r.e.now)
	}
}

// compactQueuedAttempt frees the record of the abandoned attempt id, and stores a.idempotency in its queue entry.
func (r *replica) compactQueuedAttempt(id uint32, a *attempt) {
	r.queue.abandonEntry(a.queuePosition, a.idempotency)
	freeAttempt(r.e, id, a)
}

// resolveQueueEntry returns the attempt of entry. For a compacted entry it allocates a new attempt record.
func (r *replica) resolveQueueEntry(entry uint32) (uint32, *attempt) {
	attempts := &r.e.attempts
	if entry&abandonedBit == 0 {
		id := entry &^ probeBit
		return id, attempts.get(id)
	}
	id := attempts.allocate()
	a := attempts.get(id)
	*a = attempt{idempotency: entry &^ abandonedBit, replica: r.id, flags: abandoned}
	return id, a
}

func (r *replica) armExpiryTimer(oldest time.Duration) {
	r.expiryArmed = true
	r.e.setTimer(oldest+min(r.cfg.QueueTimeout, strategies.MaxDuration)-r.e.now, expireQueuedAttempts, r.id, 0)
}

// expireQueuedAttempts refuses the attempts that have waited for QueueTimeout.
func (r *replica) expireQueuedAttempts() {
	for r.queue.len() > 0 {
		if since := r.queue.getOldestEnqueueTime(); r.e.now-since < r.cfg.QueueTimeout {
			r.armExpiryTimer(since)
			return
		}
		r.dropOldestAttempt()
	}
	r.expiryArmed = false
}

func (r *replica) dropOldestAttempt() {
	id, a := r.resolveQueueEntry(r.queue.popOldestEntry(r.e.now))
	r.dropAttempt(id, a, refused)
}

// flushQueues refuses every attempt that waits for a worker or a core.
func (r *replica) flushQueues() {
	for r.queue.len() > 0 {
		r.dropOldestAttempt()
	}
	for r.cpu != nil && r.cpu.runQueue.len() > 0 {
		id, a := r.popRunnableAttempt()
		r.interruptWork(id, a)
		r.dropAttempt(id, a, refused)
	}
}
