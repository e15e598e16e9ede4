package sim

// join is the set of requests that an attempt waits for: its parallel dependency calls,
// or its request under an inner policy. A sequential call is a join of one request.
type join struct {
	requests  uint32 // ID of the newest request in flight, or 0
	nextCall  uint8  // index in Service.Calls
	starting  bool   // startCalls is still adding calls, so an empty join is not complete
	failed    bool   // a required call has failed after all retries
	permanent bool   // that failure was a permanent error
}

// beginChildRequest allocates a request for the attempt parent, and adds it to that attempt's join.
func (c *client) beginChildRequest(parent, instance uint32) (uint32, *request) {
	id, r := c.beginRequest(instance)
	j := c.e.joins.get(parent)
	c.e.parents.set(id, parentLink{attempt: parent, sibling: j.requests})
	j.requests = id
	return id, r
}

// startCalls starts the next call of attempt id, and the calls that are parallel to it.
func (r *replica) startCalls(id uint32, a *attempt) {
	svc, j := r.service, r.e.joins.get(id)
	a.stage = calling
	j.starting = true
	for more := true; more; more = int(j.nextCall) < len(svc.calls) && svc.calls[j.nextCall].call.Parallel {
		j.nextCall++
		r.startCall(id, a, j.nextCall-1)
	}
	j.starting = false
	r.continueJoin(id, a, j)
}

// startCall starts the call at callIndex for attempt id, unless the uniform value of the request key is at least Call.Share.
func (r *replica) startCall(id uint32, a *attempt, callIndex uint8) {
	c := r.service.calls[callIndex]
	var key requestKey
	if r.service.needsKey {
		key = getAttemptKey(r.e, a).deriveChildKey(callIndex)
		if share := c.call.Share; share != nil && key.toUniformFloat() >= *share {
			return
		}
	}
	childID, child := c.beginChildRequest(id, uint32(r.index))
	if c.target.needsKey {
		setRequestKey(r.e, childID, child, key)
	}
	c.tryAttempt(childID, child)
}

// handleCallEnd removes requestID from its join, and marks the join as failed if result is a failure and call is not optional.
//
//go:noinline
func handleCallEnd(e *engine, requestID uint32, call *Call, result outcome) {
	parent := *e.parents.get(requestID)
	j := e.joins.get(parent.attempt)
	link := &j.requests
	for *link != requestID {
		link = &e.parents.get(*link).sibling
	}
	*link = parent.sibling
	if result != succeeded && !call.Optional {
		j.failed = true
		j.permanent = j.permanent || result == permanentError
	}
	if !j.starting {
		a := e.attempts.get(parent.attempt)
		e.replicas[a.replica].continueJoin(parent.attempt, a, j)
	}
}

// continueJoin resumes attempt id if j is complete. The first failure ends the attempt and cancels its other calls.
func (r *replica) continueJoin(id uint32, a *attempt, j *join) {
	switch {
	case j.permanent:
		cancelCalls(r.e, id)
		r.finishAttempt(id, a, permanentError)
	case j.failed:
		cancelCalls(r.e, id)
		r.finishAttempt(id, a, errored)
	case j.requests != 0:
	case int(j.nextCall) < len(r.service.calls):
		r.e.workTimers.set(id, r.e.setCancellableTimer(0, startCalls, id))
	default:
		r.finishAttempt(id, a, succeeded)
	}
}

// cancelCalls cancels the in-flight calls of attempt id.
func cancelCalls(e *engine, id uint32) {
	for j := e.joins.get(id); j.requests != 0; {
		requestID := j.requests
		j.requests = e.parents.get(requestID).sibling
		r := e.requests.get(requestID)
		e.clients[r.client].cancelRequest(requestID, r)
	}
}

// markAttemptAbandoned sets the abandoned flag on attempt id and all its descendants, so that their work counts as wasted.
func markAttemptAbandoned(e *engine, id uint32, a *attempt) {
	if a.hasFlag(abandoned) {
		return
	}
	a.flags |= abandoned
	switch a.stage {
	case calling, nested:
		for request := e.joins.get(id).requests; request != 0; request = e.parents.get(request).sibling {
			for child := e.requests.get(request).attempts; child != 0; child = findOlderSibling(e, child) {
				markAttemptAbandoned(e, child, e.attempts.get(child))
			}
		}
	case delivering:
		for child := e.deliveries.get(id).firstCopy; child != 0; child = e.deliveries.get(child).nextCopy {
			markAttemptAbandoned(e, child, e.attempts.get(child))
		}
	}
}
