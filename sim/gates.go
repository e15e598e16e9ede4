package sim

import (
	"example.com/retrystorm/internal/engine/retry"
	"example.com/retrystorm/strategies"
)

// gates contains the client-side admission controls, which can delay or reject attempts. Each is nil unless the policy has it.
// The budget is checked when a backoff starts, and the others, in field order, when an attempt is due.
type gates struct {
	gated     bool // limits, throttles or breakers is set
	budgets   retry.Budgets
	limits    *retry.Limits
	throttles *retry.Throttles
	breakers  *retry.Breakers

	blockedLists []blockedList // indexed by client instance; nil without a concurrency limit
}

// blockedList is the linked list of requests that one instance's concurrency limit blocks.
type blockedList struct{ oldest, newest uint32 }

type blockedLink struct{ older, newer uint32 }

func (c *client) addGates(name string) error {
	p := c.policy
	if p.Budget != nil {
		c.budgets = retry.NewBudgets(p.Budget, c.instances)
	}
	if p.Concurrency != nil {
		c.limits = retry.NewLimits(p.Concurrency, c.instances)
		c.blockedLists = make([]blockedList, c.instances)
	}
	if p.Throttle != nil {
		rng := new(stream)
		rng.seed(c.e.seed, name+" throttle")
		c.throttles = retry.NewThrottles(p.Throttle, c.instances, rng.Rand)
	}
	if p.Breaker != nil {
		if err := c.e.checkLimits(retry.EstimateBreakerBytes(p.Breaker, c.instances)); err != nil {
			return err
		}
		c.breakers = retry.NewBreakers(p.Breaker, c.instances)
	}
	c.gated = c.limits != nil || c.throttles != nil || c.breakers != nil
	return nil
}

func (g *gates) countBytes() (n int64) {
	if g.budgets != nil {
		n += g.budgets.CountBytes()
	}
	if g.limits != nil {
		n += g.limits.CountBytes() + 8*int64(len(g.blockedLists))
	}
	if g.throttles != nil {
		n += g.throttles.CountBytes()
	}
	if g.breakers != nil {
		n += g.breakers.CountBytes()
	}
	return n
}

// applyGates sends the next attempt of request id, blocks it at the concurrency limit, or rejects it.
//
//go:noinline
func (c *client) applyGates(id uint32, r *request) {
	if c.limits != nil && c.shouldBlockRequest(r.instance) {
		c.blockRequest(id, r)
		return
	}
	c.sendOrRejectAttempt(id, r)
}

func (c *client) sendOrRejectAttempt(id uint32, r *request) {
	if c.throttles != nil && !c.throttles.AdmitAttempt(r.instance, c.e.now) {
		c.releaseBudgetGrant(r)
		c.finishRequest(id, r, refused, ClientThrottle, 0)
		return
	}
	if c.breakers == nil {
		c.sendAttempt(id, r, 0, false)
		return
	}
	if permit := c.breakers.AdmitCall(r.instance, c.e.now); permit != retry.Rejected {
		c.sendAttempt(id, r, permit, false)
		return
	}
	c.releaseBudgetGrant(r)
	if c.breakers.WhenOpen == strategies.RetryWhenOpen {
		c.recordFailure(id, strategies.Refused)
		if _, ok := c.scheduleRetry(id, r, strategies.Refused, 0); ok {
			return
		}
	}
	c.finishRequest(id, r, refused, BreakerOpen, 0)
}

// releaseBudgetGrant releases the budget grant of a retry of r that will not be sent.
func (c *client) releaseBudgetGrant(r *request) {
	if c.budgets != nil && r.attemptCount > 1 {
		c.budgets.ReleaseRetry(r.instance)
	}
}

// recordGateResult passes the result of attempt id to the concurrency limit, the throttle and the breaker.
func (c *client) recordGateResult(id uint32, a *attempt, instance uint32, result outcome) {
	now := c.e.now
	if c.limits != nil {
		c.updateConcurrencyLimit(id, instance, result)
	}
	if result == cancelled {
		if c.breakers != nil {
			c.breakers.CancelCall(instance, a.permit)
		}
		return
	}
	if c.throttles != nil {
		c.throttles.RecordResult(instance, result.isAccepted(), now)
	}
	if c.breakers != nil && c.breakers.RecordResult(instance, a.permit, !result.isAccepted(), now) {
		c.counters.BreakerTrips++
	}
}

func (c *client) updateConcurrencyLimit(id, instance uint32, result outcome) {
	const overload = 1<<strategies.Refused | 1<<strategies.Throttled | 1<<strategies.Timeout
	c.limits.Release(instance)
	if result == succeeded {
		c.limits.IncreaseLimit(instance)
	} else if strategies.Failures(overload).Has(result.toFailure()) {
		c.limits.DecreaseLimit(instance, *c.e.sentAt.get(id), c.e.now)
	}
	if c.blockedLists[instance].oldest != 0 && c.limits.HasCapacity(instance) {
		c.e.setTimer(0, resumeBlockedRequests, uint32(c.index), instance) // deferred, because this attempt is still being detached
	}
}

// shouldBlockRequest reports whether instance is at its concurrency limit, or already has blocked requests.
func (c *client) shouldBlockRequest(instance uint32) bool {
	return c.blockedLists[instance].oldest != 0 || !c.limits.HasCapacity(instance)
}

func (c *client) blockRequest(id uint32, r *request) {
	list, links := &c.blockedLists[r.instance], &c.e.blockedLinks
	r.flags |= blocked
	c.e.blockedCount++
	links.set(id, blockedLink{older: list.newest})
	if list.newest == 0 {
		list.oldest = id
	} else {
		links.get(list.newest).newer = id
	}
	list.newest = id
}

func (c *client) unblockRequest(id uint32, r *request) {
	list, links := &c.blockedLists[r.instance], &c.e.blockedLinks
	r.flags &^= blocked
	c.e.blockedCount--
	link := *links.get(id)
	if link.older == 0 {
		list.oldest = link.newer
	} else {
		links.get(link.older).newer = link.newer
	}
	if link.newer == 0 {
		list.newest = link.older
	} else {
		links.get(link.newer).older = link.older
	}
}

// resumeBlockedRequests sends the blocked requests of instance in FIFO order, up to its concurrency limit.
func (c *client) resumeBlockedRequests(instance uint32) {
	for c.blockedLists[instance].oldest != 0 && c.limits.HasCapacity(instance) {
		id := c.blockedLists[instance].oldest
		r := c.e.requests.get(id)
		c.unblockRequest(id, r)
		c.sendOrRejectAttempt(id, r)
	}
}
