package sim

import "time"

// eventKind selects the handler of a timer. Timers with equal times fire in the order of these constants, and those of one kind
// in insertion order. The comment on each constant specifies timer.id and timer.arg.
type eventKind uint8

const (
	// Clock events, which do not extend an idle run.
	stepRamp        eventKind = iota // id: ramp index; precedes applyChange at the same time
	applyChange                      // id: index in Config.Changes
	updateReplica                    // id: replica; fires when an incident changes phase or a restart ends
	endCooldown                      // id: replica
	crashReplica                     // id: replica
	killReplica                      // id: replica
	addWorkers                       // id: service; arg: new worker count
	addReplicas                      // id: service; arg: new replica count
	evaluateScaling                  // id: service
	endEjection                      // id: balancer; arg: index in balancer.outliers

	// Work completions precede arrivals, so that their workers are free for arrivals at the same time.
	finishWork           // id: attempt; arg: timerHandle or 0
	endSlice             // id: attempt; arg: timerHandle
	finishRefusalWork    // id: replica; arg: refusalToken
	dispatchQueue        // id: replica
	redeliver            // id: attempt of a message copy; arg: timerHandle
	expireQueuedAttempts // id: replica

	// Responses precede timeouts, so a response at exactly the timeout is accepted.
	receiveResponse // id: attempt; arg: outcome
	expireTimeouts  // id: client
	expireTimeout   // id: attempt; arg: timerHandle
	expireDeadlines // id: client
	expireProbe     // id: replica; arg: timerHandle

	// Events that send attempts.
	reachReplica          // id: attempt
	resumeBlockedRequests // id: client; arg: client instance
	sendRetry             // id: request; arg: timerHandle or 0
	sendHedges            // id: client
	startCalls            // id: attempt; arg: timerHandle
	beginRequest          // id: group; arg: client instance
	sendProbe             // id: replica
)

// timerHandle identifies a cancellable timer. The owner stores the handle, and timer.arg contains a copy.
// A cancelled timer stays in the queue and is ignored when it fires, even if its record has been reused.
type timerHandle uint32

func (h *timerHandle) cancel() { *h = 0 }

// consumeMatchingTimer reports whether t.arg equals h, and if so clears h.
func (h *timerHandle) consumeMatchingTimer(t timer) bool {
	if *h != timerHandle(t.arg) {
		return false
	}
	*h = 0
	return true
}

// setTimer schedules a timer of kind k, with the payload id and arg, to fire after wait.
func (e *engine) setTimer(wait time.Duration, k eventKind, id, arg uint32) {
	e.timers.push(newTimer(e.now+wait, k, id, arg))
}

// setCancellableTimer schedules a timer of kind k for id, to fire after wait, and returns its handle.
func (e *engine) setCancellableTimer(wait time.Duration, k eventKind, id uint32) timerHandle {
	e.lastHandle += 2 // handles are odd, and so never 0
	e.setTimer(wait, k, id, uint32(e.lastHandle|1))
	return e.lastHandle | 1
}

// processEvents handles up to n events, and reports whether the run continues.
//
// With cmd/simulate/default.pgo the compiler inlines most of an attempt's path into this loop. The functions
// marked go:noinline are large or rarely called, and would exhaust the inlining budget.
//
// About a third of the time of bench's healthy job is branch misprediction on the event kind and on a new timer's position.
// Removing bounds checks gives no measurable speedup.
func (e *engine) processEvents(n int) bool {
	for range n {
		t := e.timers.pop()
		if (t.getTime() >= e.nextReadingAt || e.probeCount > 0) && !e.prepareEvent(t) {
			return false
		}
		e.events++
		e.now = t.getTime()
		switch t.getKind() {
		case beginRequest:
			e.groups[t.id].handleArrival(t.arg)
		case finishWork:
			if t.arg == 0 || e.workTimers.get(t.id).consumeMatchingTimer(t) {
				a := e.attempts.get(t.id)
				e.replicas[a.replica].finishWork(t.id, a)
			}
		case sendRetry:
			if t.arg == 0 || e.requestStates.get(t.id).retry.consumeMatchingTimer(t) {
				r := e.requests.get(t.id)
				e.clients[r.client].retryRequest(t.id, r)
			}
		case expireTimeouts:
			e.clients[t.id].expireTimeouts()
		default:
			if !e.handleEvent(t) {
				return false
			}
		}
	}
	return true
}

// handleEvent handles a timer t whose kind is outside the hot path, and reports whether the run continues.
//
//go:noinline
func (e *engine) handleEvent(t timer) bool {
	switch t.getKind() {
	case reachReplica:
		a := e.attempts.get(t.id)
		e.replicas[a.replica].handleArrival(t.id, a)
	case receiveResponse:
		a := e.attempts.get(t.id)
		e.replicas[a.replica].deliverResponse(t.id, a, outcome(t.arg), *e.responses.get(t.id))
	case startCalls:
		if e.workTimers.get(t.id).consumeMatchingTimer(t) {
			a := e.attempts.get(t.id)
			e.replicas[a.replica].startCalls(t.id, a)
		}
	case endSlice:
		if e.workTimers.get(t.id).consumeMatchingTimer(t) {
			a := e.attempts.get(t.id)
			e.replicas[a.replica].endSlice(t.id, a)
		}
	case redeliver:
		if e.deliveries.get(t.id).timeout.consumeMatchingTimer(t) {
			e.replicas[e.attempts.get(t.id).replica].redeliverMessage(t.id)
		}
	case expireTimeout:
		handleTimeoutTimer(e, t)
	case expireDeadlines:
		e.clients[t.id].expireDeadlines()
	case sendHedges:
		e.clients[t.id].sendHedges()
	case resumeBlockedRequests:
		e.clients[t.id].resumeBlockedRequests(t.arg)
	case finishRefusalWork:
		e.replicas[t.id].finishRefusalWork(refusalToken(t.arg))
	case dispatchQueue:
		e.replicas[t.id].dispatchDue = false
		e.replicas[t.id].dispatchWork()
	case expireQueuedAttempts:
		e.replicas[t.id].expireQueuedAttempts()
	case endCooldown:
		e.replicas[t.id].endCooldown()
	case crashReplica:
		e.replicas[t.id].crash(e.replicas[t.id].cfg.Crash.Restart)
	case expireProbe:
		e.replicas[t.id].expireProbe(t)
	default:
		if e.isIdle(e.now) {
			return false // clock events alone do not extend the run
		}
		e.handleClockEvent(t)
	}
	return true
}

func (e *engine) handleClockEvent(t timer) {
	switch t.getKind() {
	case applyChange:
		e.changes.applyChange(&e.cfg.Changes[t.id])
	case stepRamp:
		e.changes.stepRamp(t.id)
	case updateReplica:
		e.replicas[t.id].updateCondition()
	case killReplica:
		e.replicas[t.id].kill()
	case sendProbe:
		e.replicas[t.id].sendProbe()
	case evaluateScaling:
		e.services[t.id].evaluateScaling()
	case addWorkers:
		e.services[t.id].addWorkers(int(t.arg))
	case addReplicas:
		e.services[t.id].addReplicas(int(t.arg))
	case endEjection:
		e.balancers[t.id].endEjection(int(t.arg))
	}
}
