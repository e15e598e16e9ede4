package sim

// This file handles attempts whose client has disconnected.

// handleClientDisconnect marks attempt id as abandoned, and cancels it if Service.Cancel is set. Otherwise the attempt retains
// its queue position and is served, which is the wasted work that sustains a retry storm.
func (r *replica) handleClientDisconnect(id uint32, a *attempt, request *request) {
	if a.stage != returning {
		a.idempotency = retainIdempotencyRecord(r.e, a.request, request)
	}
	a.request = 0
	if a.stage == queued && !r.cfg.Cancel {
		r.compactQueuedAttempt(id, a)
		return
	}
	markAttemptAbandoned(r.e, id, a)
	if r.cfg.Cancel {
		r.cancelAttempt(id, a)
	}
}

// cancelAttempt stops attempt id, whose client has disconnected, and all its calls.
func (r *replica) cancelAttempt(id uint32, a *attempt) {
	switch {
	case a.stage == inTransit || a.stage == returning: // discarded on arrival
		return
	case a.stage == delivering:
		r.removeMessageCopies(id, true)
		r.discardAttempt(id, a)
		return
	case a.stage == queued:
		r.queue.remove(a.queuePosition, r.e.now)
	case r.cpu != nil && !r.cpu.canCancelAttemptImmediately(a):
		a.flags |= cancelling
		return
	default:
		r.interruptWork(id, a)
		r.scheduleDispatch()
	}
	r.service.selectRecord(a).Cancelled++
	r.discardAttempt(id, a)
}

// scheduleDispatch sets a dispatchQueue timer for the current instant, so that dispatchWork
// runs after the client has ended its request.
func (r *replica) scheduleDispatch() {
	if !r.dispatchDue {
		r.dispatchDue = true
		r.e.setTimer(0, dispatchQueue, r.id, 0)
	}
}

// interruptWork stops the unfinished work of attempt id and frees its worker. The attempt must not be in the run queue.
func (r *replica) interruptWork(id uint32, a *attempt) {
	r.e.workTimers.set(id, 0)
	switch a.stage {
	case calling:
		cancelCalls(r.e, id)
	case running:
		r.releaseCore(id, a)
	}
	busyTime := r.freeWorker(id, a)
	if a.hasFlag(abandoned) && !a.hasFlag(isProbe) {
		r.service.wasted += float64(busyTime)
	}
}
