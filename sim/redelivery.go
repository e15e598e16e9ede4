package sim

import (
	"time"

	"example.com/retrystorm/strategies"
)

// With a visibility timeout, an admitted attempt is a message, and the replica serves copies of it. Each copy whose work
// exceeds the timeout adds another copy. The first copy to succeed, or the last to fail, provides the response.

// delivery links a message and its copies.
type delivery struct {
	firstCopy uint32 // for a message: attempt ID of its newest copy

	message  uint32 // for a copy: attempt ID of its message, or 0 after the response
	nextCopy uint32
	timeout  timerHandle
}

func (r *replica) startMessageDelivery(id uint32, a *attempt) (maxDelay time.Duration) {
	a.stage = delivering
	r.e.deliveries.set(id, delivery{})
	r.deliverCopy(id)
	if a.stage != delivering {
		return 0 // the copy was dropped immediately
	}
	return strategies.Forever // if this copy fails, the response may depend on another copy
}

func (r *replica) deliverCopy(messageID uint32) {
	e := r.e
	message := e.attempts.get(messageID)
	record := message.idempotency
	if message.request != 0 {
		record = retainIdempotencyRecord(e, message.request, e.requests.get(message.request))
	} else {
		e.idempotency.get(record).refCount++
	}
	id := e.attempts.allocate()
	a := e.attempts.get(id)
	*a = attempt{idempotency: record, replica: r.id, flags: isDelivery | message.flags&abandoned}
	first := &e.deliveries.get(messageID).firstCopy
	e.deliveries.set(id, delivery{message: messageID, nextCopy: *first})
	*first = id
	r.acceptAttempt(id, a)
}

// startVisibilityTimeout starts the timeout of copy id, whose work has started and has a duration of at most endsWithin. It
// sets no timer that would fire after the work or the run ends, since a cancelled timer uses memory until it is due.
func (r *replica) startVisibilityTimeout(id uint32, endsWithin time.Duration) {
	if timeout := r.cfg.VisibilityTimeout; timeout < endsWithin && timeout <= 2*r.e.cfg.Duration-r.e.now {
		r.e.deliveries.get(id).timeout = r.e.setCancellableTimer(timeout, redeliver, id)
	}
}

// redeliverMessage enqueues another copy of the message of copy id. Admission rules do not
// apply, since the message was already admitted.
func (r *replica) redeliverMessage(id uint32) {
	r.service.record.Redelivered++
	r.deliverCopy(r.e.deliveries.get(id).message)
}

func (r *replica) handleCopyResponse(id uint32, a *attempt, result outcome, response responseInfo) {
	e := r.e
	d := e.deliveries.get(id)
	d.timeout.cancel()
	message, isFinal := d.message, false
	if message != 0 {
		first := &e.deliveries.get(message).firstCopy
		link := first
		for *link != id {
			link = &e.deliveries.get(*link).nextCopy
		}
		*link = d.nextCopy
		isFinal = result.isAccepted() || *first == 0
	}
	if !isFinal {
		r.service.countResponse(a, result, response.busyTime)
	}
	r.discardAttempt(id, a)
	if isFinal {
		r.removeMessageCopies(message, false)
		r.sendResponse(message, e.attempts.get(message), result, response)
	}
}

// removeMessageCopies unlinks all copies of message and removes the queued ones. Running copies continue unless cancelWork is set.
func (r *replica) removeMessageCopies(message uint32, cancelWork bool) {
	e := r.e
	for first := &e.deliveries.get(message).firstCopy; *first != 0; {
		id := *first
		a, d := e.attempts.get(id), e.deliveries.get(id)
		*first = d.nextCopy
		*d = delivery{}
		markAttemptAbandoned(e, id, a)
		if cancelWork {
			r.cancelAttempt(id, a)
		} else if a.stage == queued {
			r.queue.remove(a.queuePosition, e.now)
			r.service.record.Withdrawn++
			r.discardAttempt(id, a)
		}
	}
}
