package sim

import (
	"time"

	"example.com/retrystorm/internal/engine/retry"
	"example.com/retrystorm/strategies"
)

// client is the runtime state of one policy for all instances of one caller. It applies the policy to a request
// from the outermost layer inward: deadline and retries (this file), hedges (hedge.go),
// the gates (gates.go), and then the timeout and the inner policy or the service (attempt.go).
type client struct {
	e     *engine
	index uint16
	clientOwner
	outer, inner *client

	policy      *strategies.Policy
	maxAttempts int // Policy.Attempts, or the value from a timed change

	// simple enables the fast path, which skips all feature hooks with one branch. It is set if the client has
	// only backoff, a timeout and a balancer: no parent, request state, gate or inner policy.
	simple          bool
	hasParent       bool // its requests are in storage.parents
	hasState        bool // its requests are in storage.requestStates
	hasBackoffState bool // its requests are in storage.memories
	hasTried        bool // its requests are in storage.lastTried
	// hasTimeoutTimers selects a separate timer per timeout. It is set if a timed change modifies Policy.Timeout, because
	// delayQueue requires a constant delay.
	hasTimeoutTimers bool

	schedule     *retry.Schedule
	backoffState retry.BackoffState // shared by all requests unless hasBackoffState is set
	gates
	// The innermost client has a balancer or, if only one replica can ever be picked, soleReplica.
	balancer    *balancer
	soleReplica *replica
	eachOnce    *balancer // the balancer, if it has EachOnce and belongs to this policy or an outer one

	timeouts, deadlines, hedges delayQueue
	jitterRNG                   stream
	permanentRNG                bernoulliSampler
}

// clientOwner identifies the group or call that owns a client. All layers of a policy have the same clientOwner.
type clientOwner struct {
	group     *group    // nil for a dependency call
	observer  *observer // nil for a dependency call
	call      *Call     // nil for a group
	caller    *service  // the service that makes the call
	target    *service
	counters  *Counters
	instances int // number of client instances, or the maximum replica count of caller
}

func (o *clientOwner) countActiveInstances() int {
	if o.caller != nil {
		return o.caller.size
	}
	return o.instances
}

// addClient builds the clients for p and its inner policies, and returns the outermost. name labels their random streams.
func addClient(e *engine, owner clientOwner, name string, p *strategies.Policy) (*client, error) {
	var outermost, c *client
	for layer := name; p != nil; p, layer = p.Inner, layer+" inner" {
		next, err := addLayer(e, owner, layer, p, c)
		if err != nil {
			return nil, err
		}
		if c == nil {
			outermost = next
		} else {
			c.inner = next
		}
		c = next
	}
	err := c.addBalancer(name)
	c.simple = !c.hasState && !c.hasBackoffState && !c.gated && c.budgets == nil && !c.hasTried && c.target.cfg.Permanent == 0 && !c.target.needsKey
	return outermost, err
}

func addLayer(e *engine, owner clientOwner, name string, p *strategies.Policy, outer *client) (*client, error) {
	c := &client{e: e, index: uint16(len(e.clients)), clientOwner: owner, outer: outer, policy: p, maxAttempts: p.Attempts}
	e.clients = append(e.clients, c)
	c.jitterRNG.seed(e.seed, name+" jitter")
	if c.target.cfg.Permanent > 0 {
		c.permanentRNG.seed(e.seed, name+" permanent")
	}
	c.schedule = retry.NewSchedule(p, c.jitterRNG.Rand)
	c.timeouts = newDelayQueue(p.Timeout, expireTimeouts, c.index)
	c.deadlines = newDelayQueue(p.Deadline, expireDeadlines, c.index)
	if p.Hedge != nil {
		c.hedges = newDelayQueue(p.Hedge.After, sendHedges, c.index)
	}
	c.hasParent = outer != nil || c.call != nil
	refunds := p.Budget != nil && p.Budget.Kind == strategies.Tokens && p.Budget.Refund != strategies.RefundNone
	c.hasState = c.hasParent || c.deadlines.enabled || c.hedges.enabled || refunds
	c.hasBackoffState = c.schedule.IsStateful()
	return c, c.addGates(name)
}

func (c *client) countBytes() int64 {
	return c.timeouts.entries.CountBytes() + c.deadlines.entries.CountBytes() + c.hedges.entries.CountBytes() + c.gates.countBytes()
}

// beginRequest allocates a request for instance, without sending an attempt.
func (c *client) beginRequest(instance uint32) (uint32, *request) {
	e := c.e
	id := e.requests.allocate()
	r := e.requests.get(id)
	*r = request{startedAt: e.now, instance: instance, client: c.index}
	if c.outer == nil {
		c.counters.Requests++
	}
	if !c.simple {
		c.runBeginHooks(id, r)
	}
	return id, r
}

//go:noinline
func (c *client) runBeginHooks(id uint32, r *request) {
	e := c.e
	if c.outer == nil && c.permanentRNG.draw(c.target.cfg.Permanent) {
		r.flags = permanent
	}
	if c.target.needsKey && !c.hasParent {
		setRequestKey(e, id, r, requestKey(Mix(c.group.keySeed, uint64(c.counters.Requests))))
	}
	if c.hasBackoffState {
		e.backoffStates.set(id, retry.BackoffState{})
	}
	if c.hasTried {
		e.lastTried.set(id, 0)
	}
	if c.budgets != nil {
		c.budgets.RecordRequestStart(r.instance, e.now)
	}
	if c.hasState {
		var state requestState
		if c.deadlines.enabled {
			state.deadline = c.deadlines.add(e, id)
		}
		e.requestStates.set(id, state)
	}
}

// startReconnect starts request id with its first backoff instead of an attempt. All attempts of r then count as retries.
func (c *client) startReconnect(id uint32, r *request) {
	r.flags |= hasSent
	c.startBackoff(id, r, c.computeBackoff(id, r, strategies.Refused, 0))
}

// tryAttempt increments r.attemptCount and sends an attempt, subject to the gates.
func (c *client) tryAttempt(id uint32, r *request) {
	r.attemptCount++
	if c.gated {
		c.applyGates(id, r)
		return
	}
	c.sendAttempt(id, r, 0, false)
}

// handleResult finishes or retries request id after one of its attempts has ended with result.
func (c *client) handleResult(id uint32, r *request, result outcome, retryAfter time.Duration) {
	if result == succeeded {
		c.finishRequest(id, r, succeeded, 0, 0)
	} else {
		c.handleFailure(id, r, result, retryAfter)
	}
}

//go:noinline
func (c *client) handleFailure(id uint32, r *request, result outcome, retryAfter time.Duration) {
	failure := result.toFailure()
	c.recordFailure(id, failure)
	reason := NotRetried
	switch {
	case result == expired:
		reason = PastDeadline
	case c.policy.RetryOn.Has(failure):
		if c.budgets != nil {
			c.budgets.RecordFailure(r.instance, failure)
		}
		if r.attempts != 0 {
			return // a hedged attempt is still in flight
		}
		var retrying bool
		reason, retrying = c.scheduleRetry(id, r, failure, retryAfter)
		if retrying {
			return
		}
	case result == permanentError:
		reason = PermanentError
	}
	switch result {
	case stoppedByBreaker:
		reason = BreakerOpen
	case stoppedByThrottle:
		reason = ClientThrottle
	}
	c.finishRequest(id, r, result, reason, retryAfter)
}

func (c *client) recordFailure(id uint32, failure strategies.Failure) {
	if c.hasState {
		c.e.requestStates.get(id).lastFailure = failure
	}
}

// scheduleRetry starts the backoff for a retry of request id. If no retry is allowed, ok is false and reason is set.
func (c *client) scheduleRetry(id uint32, r *request, failure strategies.Failure, retryAfter time.Duration) (reason Reason, ok bool) {
	if int(r.attemptCount) >= c.maxAttempts || c.eachOnce != nil && c.hasTriedAllReplicas(id, r) {
		return OutOfAttempts, false
	}
	if retryAfter > 0 && c.schedule.ExceedsRetryAfterLimit(retryAfter) {
		return NotRetried, false
	}
	if c.hedges.enabled {
		c.cancelHedge(id)
	}
	wait := c.computeBackoff(id, r, failure, retryAfter)
	if elapsed := c.e.now + wait - r.startedAt; elapsed >= c.policy.Deadline || elapsed > c.policy.RetryUntil {
		return PastDeadline, false
	}
	if c.budgets != nil && !c.budgets.GrantRetry(r.instance, failure, c.e.now) {
		return OutOfBudget, false
	}
	c.startBackoff(id, r, wait)
	return 0, true
}

func (c *client) computeBackoff(id uint32, r *request, failure strategies.Failure, retryAfter time.Duration) time.Duration {
	n, state := int(r.attemptCount), &c.backoffState
	if c.hasBackoffState {
		state = c.e.backoffStates.get(id)
	}
	if c.outer == nil && c.group != nil && c.group.cfg.Reconnect {
		n++
	}
	return c.schedule.DrawWait(n, failure, retryAfter, state)
}

func (c *client) startBackoff(id uint32, r *request, wait time.Duration) {
	r.flags |= inBackoff
	if c.observer != nil {
		c.observer.waiting++
	}
	if c.budgets != nil {
		c.budgets.RecordBackoffTransition(r.instance, true)
	}
	if c.hasState {
		c.e.requestStates.get(id).retry = c.e.setCancellableTimer(wait, sendRetry, id)
	} else {
		c.e.setTimer(wait, sendRetry, id, 0) // no handle is needed: a request without state cannot end during backoff
	}
}

func (c *client) endBackoff(r *request) {
	r.flags &^= inBackoff
	if c.observer != nil {
		c.observer.waiting--
	}
	if c.budgets != nil {
		c.budgets.RecordBackoffTransition(r.instance, false)
	}
}

// retryRequest ends the backoff of request id and starts its next attempt.
func (c *client) retryRequest(id uint32, r *request) {
	c.endBackoff(r)
	c.tryAttempt(id, r)
}

// finishRequest ends request id with result, and notifies its group, call or outer policy. reason applies to failures only.
func (c *client) finishRequest(id uint32, r *request, result outcome, reason Reason, retryAfter time.Duration) {
	if c.budgets != nil && result == succeeded {
		c.creditBudget(id, r)
	}
	c.freeRequest(id, r)
	if c.outer != nil {
		c.respondToOuterLayer(id, result, reason, retryAfter)
		return
	}
	if result == succeeded {
		c.counters.Succeeded++
	} else {
		c.counters.Failed[reason]++
	}
	if c.group != nil {
		c.group.handleRequestEnd(id, r, result, reason)
	} else {
		handleCallEnd(c.e, id, c.call, result)
	}
}

//go:noinline
func (c *client) creditBudget(id uint32, r *request) {
	var lastFailure strategies.Failure
	if c.hasState {
		lastFailure = c.e.requestStates.get(id).lastFailure
	}
	c.budgets.RecordSuccess(r.instance, r.attemptCount > 1, lastFailure)
}

// respondToOuterLayer passes the result of request id to the outer policy's attempt that encloses it.
//
//go:noinline
func (c *client) respondToOuterLayer(id uint32, result outcome, reason Reason, retryAfter time.Duration) {
	switch reason {
	case BreakerOpen:
		result = stoppedByBreaker
	case ClientThrottle:
		result = stoppedByThrottle
	}
	parent := c.e.parents.get(id).attempt
	a := c.e.attempts.get(parent)
	c.outer.receiveResult(parent, a, c.e.requests.get(a.request), result, retryAfter)
}

// cancelRequest ends request id, whose result is no longer needed.
func (c *client) cancelRequest(id uint32, r *request) {
	if c.outer == nil {
		c.counters.Cancelled++
	}
	c.freeRequest(id, r)
}

// freeRequest releases request id and its resources. r remains valid for reads until the next beginRequest.
func (c *client) freeRequest(id uint32, r *request) {
	if !c.simple {
		c.runEndHooks(id, r)
	}
	if r.idempotency != 0 {
		releaseIdempotencyRecord(c.e, r.idempotency)
	}
	c.e.requests.free(id)
}

//go:noinline
func (c *client) runEndHooks(id uint32, r *request) {
	c.abandonAttempts(r, cancelled)
	if c.hasState {
		c.cancelTimers(id, r)
	}
	if c.hasTried {
		freeTriedList(c.e, id)
	}
	if c.budgets != nil {
		c.budgets.RecordRequestEnd(r.instance)
	}
}

// cancelTimers cancels the deadline, hedge and backoff timers of request id, and removes it from its blockedList.
func (c *client) cancelTimers(id uint32, r *request) {
	state := c.e.requestStates.get(id)
	c.deadlines.cancel(state.deadline)
	c.hedges.cancel(state.hedge)
	switch {
	case r.hasFlag(inBackoff):
		state.retry.cancel()
		c.endBackoff(r)
		if c.budgets != nil && r.attemptCount > 0 { // the initial backoff of a reconnect has no budget grant
			c.budgets.ReleaseRetry(r.instance)
		}
	case r.hasFlag(blocked):
		c.unblockRequest(id, r)
		c.releaseBudgetGrant(r)
	}
}

func (c *client) expireDeadlines() {
	for id := c.deadlines.popExpiredID(c.e); id != 0; id = c.deadlines.popExpiredID(c.e) {
		r := c.e.requests.get(id)
		c.abandonAttempts(r, deadlineExceeded)
		c.finishRequest(id, r, timedOut, PastDeadline, 0)
	}
}

// findEnclosingRequest returns the ID of the outer policy's request that encloses request id.
func (c *client) findEnclosingRequest(id uint32) uint32 {
	return c.e.attempts.get(c.e.parents.get(id).attempt).request
}
