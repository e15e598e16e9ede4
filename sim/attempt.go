package sim

import (
	"time"

	"example.com/retrystorm/internal/engine/retry"
)

// This file implements the client side of an attempt. The service side is in replica.go.

// attempt is one transmission of a request. It is live until both the client and the service have released it.
// Its size is 32 bytes, so that it fits in one cache line.
type attempt struct {
	startedAt     time.Duration // time at which the attempt acquired a worker
	request       uint32        // request ID; 0 after the client has disconnected, the only client state visible to the service
	idempotency   uint32        // ID of the request's idempotency record, retained when request becomes 0
	timeout       uint32        // a handle in client.timeouts or, with hasTimeoutTimers, a timerHandle; 0 for none
	replica       uint32        // index in engine.replicas
	queuePosition uint32
	stage         stage
	permit        retry.Permit // returned by the circuit breaker
	flags         attemptFlags
}

type attemptFlags uint16

const (
	hasBudgetGrant attemptFlags = 1 << iota // the retry budget counts the attempt as a retry in flight
	hasSibling                              // storage.siblings contains the next older attempt in flight for the same request
	balanced                                // a balancer counts the attempt as in flight
	abandoned                               // the client or an upstream caller has disconnected, so the work counts as wasted
	usesFractional                          // the attempt occupies the fractional worker or core
	cancelling                              // cancellation is pending until the end of a time slice
	isProbe                                 // the attempt is a health probe
	isDelivery                              // the attempt is one copy of a message, under Service.VisibilityTimeout
)

func (a *attempt) hasFlag(f attemptFlags) bool { return a.flags&f != 0 }

type stage uint8

const (
	unused     stage = iota
	nested           // executing as a request of an inner policy
	inTransit        // on the network, to the service
	delivering       // copies of the attempt are queued or being served
	queued
	returning // the response is in transit to the client

	// In the following stages the attempt occupies a worker.
	working
	runnable // in the run queue
	running  // on a core
	calling  // waiting for dependency calls
)

func (a *attempt) hasWorker() bool { return a.stage >= working }

// sendAttempt sends an attempt of r that the gates have admitted with permit. hedge is true for a hedged attempt.
//
//go:noinline
func (c *client) sendAttempt(requestID uint32, r *request, permit retry.Permit, hedge bool) {
	e := c.e
	id := e.attempts.allocate()
	a := e.attempts.get(id)
	*a = attempt{request: requestID, permit: permit}
	outerID, outer := requestID, r
	older := r.attempts
	r.attempts = id
	if !c.simple {
		c.runSendHooks(id, a, r, older, hedge)
		if c.inner != nil {
			c.sendInnerRequest(id, a, r)
			return
		}
		outerID, outer = c.findOutermostRequest(requestID)
	}
	c.counters.Attempts++
	if c.observer != nil {
		c.observer.recordAttemptStart(id, outerID, outer, hedge, e.now)
	}
	target := c.soleReplica
	if target == nil {
		target = c.pickReplica(requestID, r)
		if target == nil {
			c.target.countBalancerRefusal()
			c.receiveResult(id, a, r, refused, 0)
			return
		}
		a.flags |= balanced
	}
	a.replica = target.id
	if !c.target.latency.isZero() {
		a.stage = inTransit
		e.setTimer(c.target.latency.draw(1), reachReplica, id, 0)
	} else if target.handleArrival(id, a) <= c.timeouts.delay {
		return // the response has arrived, or is guaranteed to arrive before the timeout
	}
	c.startTimeout(id, a)
}

//go:noinline
func (c *client) runSendHooks(id uint32, a *attempt, r *request, older uint32, hedge bool) {
	e := c.e
	if hedge || r.attemptCount > 1 {
		a.flags = hasBudgetGrant
	}
	if older != 0 {
		a.flags |= hasSibling
		e.siblings.set(id, older)
	}
	if c.hasParent {
		a.flags |= e.attempts.get(e.parents.get(a.request).attempt).flags & abandoned
	}
	if c.hedges.enabled {
		c.scheduleHedge(a.request)
	}
	if c.limits != nil {
		c.limits.Acquire(r.instance)
		e.sentAt.set(id, e.now)
	}
}

// findOutermostRequest returns the outermost policy's request that encloses request id, or that request itself.
func (c *client) findOutermostRequest(id uint32) (uint32, *request) {
	for ; c.outer != nil; c = c.outer {
		id = c.findEnclosingRequest(id)
	}
	return id, c.e.requests.get(id)
}

// sendInnerRequest runs attempt id as a request of the inner policy.
func (c *client) sendInnerRequest(id uint32, a *attempt, r *request) {
	c.startTimeout(id, a)
	a.stage = nested
	c.e.joins.set(id, join{})
	innerID, inner := c.inner.beginChildRequest(id, r.instance)
	inner.flags = r.flags&(permanent|traced) | hasOuter
	if r.hasFlag(hasKey) {
		setRequestKey(c.e, innerID, inner, getAttemptKey(c.e, a))
	}
	c.inner.tryAttempt(innerID, inner)
}

func (c *client) startTimeout(id uint32, a *attempt) {
	switch {
	case !c.timeouts.enabled:
	case c.hasTimeoutTimers:
		a.timeout = uint32(c.e.setCancellableTimer(c.timeouts.delay, expireTimeout, id))
	default:
		a.timeout = c.timeouts.add(c.e, id)
	}
}

// receiveResult frees attempt id, and passes result and retryAfter to its request r.
func (c *client) receiveResult(id uint32, a *attempt, r *request, result outcome, retryAfter time.Duration) {
	requestID := a.request
	c.detachAttempt(id, a, r, result)
	freeAttempt(c.e, id, a)
	c.handleResult(requestID, r, result, retryAfter)
}

// abandonAttempt disconnects the client from attempt id, which ends with result.
func (c *client) abandonAttempt(id uint32, a *attempt, r *request, result outcome) {
	if a.stage == nested {
		c.abandonInnerRequest(id, a, r, result)
		return
	}
	c.detachAttempt(id, a, r, result)
	c.e.replicas[a.replica].handleClientDisconnect(id, a, r)
}

func (c *client) abandonAttempts(r *request, result outcome) {
	for r.attempts != 0 {
		c.abandonAttempt(r.attempts, c.e.attempts.get(r.attempts), r, result)
	}
}

//go:noinline
func (c *client) abandonInnerRequest(id uint32, a *attempt, r *request, result outcome) {
	e := c.e
	innerID := e.joins.get(id).requests
	inner := e.requests.get(innerID)
	if result != cancelled {
		c.inner.abandonAttempts(inner, deadlineExceeded)
	}
	c.inner.cancelRequest(innerID, inner)
	c.detachAttempt(id, a, r, result)
	freeAttempt(e, id, a)
}

// detachAttempt unlinks attempt id from r, and reports result to the gates, the balancer and the observer.
func (c *client) detachAttempt(id uint32, a *attempt, r *request, result outcome) {
	if a.timeout != 0 {
		c.timeouts.cancel(a.timeout) // with hasTimeoutTimers the queue is empty, and clearing the handle cancels the timer
		a.timeout = 0
	}
	if c.simple {
		r.attempts = 0
	} else {
		c.runResultHooks(id, a, r, result)
	}
	if a.hasFlag(balanced) {
		c.balancer.recordResult(r.instance, a.replica, result)
	}
	if c.observer != nil && c.inner == nil {
		c.observer.recordAttemptEnd(id, r, result, c.e.now)
	}
}

// findOlderSibling returns the next older in-flight attempt of the same request, or 0.
func findOlderSibling(e *engine, id uint32) uint32 {
	if !e.attempts.get(id).hasFlag(hasSibling) {
		return 0
	}
	return *e.siblings.get(id)
}

//go:noinline
func (c *client) runResultHooks(id uint32, a *attempt, r *request, result outcome) {
	instance, link := r.instance, &r.attempts
	for *link != id {
		link = c.e.siblings.get(*link)
	}
	*link = findOlderSibling(c.e, id)
	if c.budgets != nil && a.hasFlag(hasBudgetGrant) {
		c.budgets.ReleaseRetry(instance)
	}
	if c.gated {
		c.recordGateResult(id, a, instance, result)
	}
}

func freeAttempt(e *engine, id uint32, a *attempt) {
	a.stage = unused
	e.attempts.free(id)
}

func (c *client) expireTimeouts() {
	for id := c.timeouts.popExpiredID(c.e); id != 0; id = c.timeouts.popExpiredID(c.e) {
		if c.timeouts.entries.Head()%readAhead == 0 {
			c.e.prefetchTimeouts(&c.timeouts)
		}
		c.handleTimeout(id)
	}
}

// handleTimeoutTimer handles the timeout timer t of a client with hasTimeoutTimers.
func handleTimeoutTimer(e *engine, t timer) {
	if a := e.attempts.get(t.id); a.timeout == t.arg {
		if c := e.clients[e.requests.get(a.request).client]; c.hasTimeoutTimers {
			c.handleTimeout(t.id)
		}
	}
}

func (c *client) handleTimeout(id uint32) {
	a := c.e.attempts.get(id)
	requestID := a.request
	r := c.e.requests.get(requestID)
	a.timeout = 0
	c.abandonAttempt(id, a, r, timedOut)
	c.handleFailure(requestID, r, timedOut, 0)
}
