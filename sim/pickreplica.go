package sim

// This file picks the replica for an attempt, which may depend on the replicas that its request has tried.

// triedReplica is a node in a request's linked list of tried replicas, newest first.
type triedReplica struct {
	older        uint32
	replicaIndex uint16
}

// pickReplica returns the replica for the next attempt of request id, or nil if there is no candidate.
//
//go:noinline
func (c *client) pickReplica(id uint32, r *request) *replica {
	e, b := c.e, c.balancer
	row := b.findRow(r.instance)
	eligible := b.findCandidates(row)
	newest := c.findTriedList(id)
	var allTried bool
	if newest != nil && *newest != 0 {
		if last := int(e.tried.get(*newest).replicaIndex); b.SameReplica && eligible.contains(last) {
			b.recordSend(row, last)
			return &c.target.replicas[last]
		}
		allTried = !b.excludeTriedReplicas(eligible, *newest)
	}
	if eligible.count == 0 || allTried && b.EachOnce {
		return nil
	}
	replicaIndex := b.method(b, row, eligible)
	b.recordSend(row, replicaIndex)
	switch {
	case newest == nil:
	case b.SameReplica && *newest != 0: // only the latest replica is needed
		e.tried.get(*newest).replicaIndex = uint16(replicaIndex)
	case !allTried:
		item := e.tried.allocate()
		*e.tried.get(item) = triedReplica{older: *newest, replicaIndex: uint16(replicaIndex)}
		*newest = item
	}
	return &c.target.replicas[replicaIndex]
}

// findTriedList returns the head of the tried list for request id, or nil if its balancer needs none.
// The list belongs to the request of the policy that has the balancer.
func (c *client) findTriedList(id uint32) *uint32 {
	for ; !c.hasTried; c = c.outer {
		if c.outer == nil {
			return nil
		}
		id = c.findEnclosingRequest(id)
	}
	return c.e.lastTried.get(id)
}

// excludeTriedReplicas removes the replicas in the tried list with head newest from eligible, unless none would remain. It
// reports whether any candidate is untried.
func (b *balancer) excludeTriedReplicas(eligible *candidates, newest uint32) bool {
	tried, count := &b.e.tried, 0
	for item := newest; item != 0; item = tried.get(item).older {
		if eligible.contains(int(tried.get(item).replicaIndex)) {
			count++
		}
	}
	if count == eligible.count {
		return false
	}
	eligible.materializeSet(b.service.rotation.scratch)
	for item := newest; item != 0; item = tried.get(item).older {
		eligible.set.remove(int(tried.get(item).replicaIndex))
	}
	eligible.count -= count
	eligible.excludesTried = true
	return true
}

// hasTriedAllReplicas reports whether request id has tried every candidate. It requires c.eachOnce.
func (c *client) hasTriedAllReplicas(id uint32, r *request) bool {
	b := c.eachOnce
	eligible := b.findCandidates(b.findRow(r.instance))
	return !b.excludeTriedReplicas(eligible, *c.findTriedList(id))
}

func freeTriedList(e *engine, id uint32) {
	for item := *e.lastTried.get(id); item != 0; item = e.tried.get(item).older {
		e.tried.free(item)
	}
}
