package sim

import (
	"example.com/retrystorm/internal/engine/retry"
	"example.com/retrystorm/strategies"
)

// scheduleHedge starts the Hedge.After delay of request id, unless it has sent Hedge.Max hedges.
func (c *client) scheduleHedge(id uint32) {
	if state := c.e.requestStates.get(id); int(state.hedgesSent) < c.policy.Hedge.Max {
		state.hedge = c.hedges.add(c.e, id)
	}
}

func (c *client) cancelHedge(id uint32) {
	state := c.e.requestStates.get(id)
	c.hedges.cancel(state.hedge)
	state.hedge = 0
}

func (c *client) sendHedges() {
	e := c.e
	for id := c.hedges.popExpiredID(e); id != 0; id = c.hedges.popExpiredID(e) {
		r, state := e.requests.get(id), e.requestStates.get(id)
		state.hedge = 0
		if c.eachOnce != nil && c.hasTriedAllReplicas(id, r) || !c.admitHedge(r.instance) {
			continue
		}
		var permit retry.Permit
		if c.breakers != nil {
			permit = c.breakers.AdmitCall(r.instance, e.now)
		}
		state.hedgesSent++
		c.counters.Hedges++
		c.sendAttempt(id, r, permit, true)
	}
}

// admitHedge reports whether the gates admit a hedge from instance, and if so charges the budget. The concurrency limit rejects
// a hedge instead of blocking it, and a half-open breaker never uses one as a probe.
func (c *client) admitHedge(instance uint32) bool {
	switch {
	case c.breakers != nil && !c.breakers.IsClosed(instance):
		return false
	case c.limits != nil && c.shouldBlockRequest(instance):
		return false
	case c.throttles != nil && !c.throttles.AdmitAttempt(instance, c.e.now):
		return false
	}
	return c.budgets == nil || c.budgets.GrantRetry(instance, strategies.Timeout, c.e.now)
}
