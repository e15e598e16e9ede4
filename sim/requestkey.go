package sim

import "slices"

// requestKey identifies a logical request. All its retries, hedges and redeliveries have the same key, at every layer, so a
// property that is a hash of the key is sampled once. A group's keys depend only on the seed, the group and the request's
// sequence number, so they are identical for every strategy.
type requestKey uint64

// deriveChildKey returns the key of the child request for the call at callIndex in Service.Calls.
func (k requestKey) deriveChildKey(callIndex uint8) requestKey {
	return requestKey(Mix(uint64(k), uint64(callIndex)))
}

// toUniformFloat maps the key to a value that is uniformly distributed in [0, 1).
func (k requestKey) toUniformFloat() float64 { return float64(k>>11) / (1 << 53) }

// markKeyedServices sets needsKey on each element of services from which a call with a Share is reachable.
func markKeyedServices(services []*service) {
	keyed := map[string]bool{}
	needsKey := func(call Call) bool { return call.Share != nil || keyed[call.To] }
	for changed := true; changed; {
		changed = false
		for _, svc := range slices.Backward(services) {
			if !svc.needsKey && slices.ContainsFunc(svc.cfg.Calls, needsKey) {
				svc.needsKey, keyed[svc.name], changed = true, true, true
			}
		}
	}
}

func setRequestKey(e *engine, id uint32, r *request, key requestKey) {
	r.flags |= hasKey
	e.requestKeys.set(id, key)
}

// getAttemptKey returns the key of the request of a, which must have hasKey set. For an abandoned attempt or a delivery, the
// key is read through the idempotency record.
func getAttemptKey(e *engine, a *attempt) requestKey {
	if a.request == 0 {
		return *e.recordKeys.get(a.idempotency)
	}
	return *e.requestKeys.get(a.request)
}
