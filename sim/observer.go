package sim

import "time"

// observer records the request events of one group. It counts all requests in meter, and traces
// a sample in lanes. It does not affect the simulation.
type observer struct {
	lanes *lanes // set only for the compared clients with Options.Detail
	meter
}

func (o *observer) recordRequestStart(id uint32, r *request, now time.Duration) {
	o.countRequestStart(now)
	if o.lanes != nil && !o.lanes.full && o.lanes.startTrace(id, r.instance, now) {
		r.flags |= traced
	}
}

// recordAttemptStart records that attempt id was sent. With inner policies, r must be the outermost request.
func (o *observer) recordAttemptStart(id, requestID uint32, r *request, hedge bool, now time.Duration) {
	retry := r.hasFlag(hasSent)
	o.countAttempt(r, now)
	if r.hasFlag(traced) {
		o.lanes.recordSend(id, requestID, retry, hedge, now)
	}
	if retry && o.lanes != nil && len(o.lanes.recent) > 0 {
		o.lanes.recordRetry(o.countSimultaneousRetries(now), now)
	}
}

func (o *observer) recordAttemptEnd(id uint32, r *request, result outcome, now time.Duration) {
	o.outcomes[result]++
	if r.hasFlag(traced) {
		o.lanes.recordAttemptEnd(id, result, now)
	}
}

func (o *observer) recordRequestEnd(id uint32, r *request, result outcome, reason Reason, now time.Duration) {
	o.countRequestEnd(r, result, reason, now)
	if r.hasFlag(traced) {
		o.lanes.recordRequestEnd(id, result, reason, now)
	}
}
