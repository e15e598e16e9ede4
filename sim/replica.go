package sim

import (
	"time"

	"example.com/retrystorm/strategies"
)

// This file implements the service side of an attempt: admission, queueing, work and the response.

// replica is one instance of a service. The hot fields come first, so that those of 1,000 replicas fit in the cache.
type replica struct {
	e       *engine
	service *service
	cfg     *Service // same as service.cfg
	cpu     *cpu     // nil unless the service has cores
	limiter *limiter // nil unless it has a rate limit
	arrived int64
	id      uint32 // index in engine.replicas
	// simple enables the fast path, which skips all feature hooks with one branch. It is set if the service uses none of the
	// features that replica.init tests.
	simple        bool
	interruptible bool // work can be interrupted, or continues after its work time
	expiryArmed   bool // an expireQueuedAttempts timer is set
	dispatchDue   bool // a dispatchQueue timer is set

	refusals refusals
	workers  pool
	condition
	queue queue

	index            int      // in service.replicas
	cacheFill        int      // successes since the cache was emptied
	serving          []uint32 // IDs of the attempts that occupy a worker, if service.canCrash is set
	crashes          uint32
	health           health
	ejectedBy        int     // number of balancers that have ejected it
	expectedArrivals float64 // expected value of arrived under uniform balancing
}

// responseInfo is the metadata of a response.
type responseInfo struct {
	busyTime   time.Duration // worker or CPU time
	retryAfter time.Duration // 0 for none
}

func (r *replica) init(svc *service, replicaIndex int) {
	*r = replica{e: svc.e, service: svc, cfg: svc.cfg, id: uint32(len(svc.e.replicas)), index: replicaIndex, queue: newQueue(svc.cfg, &svc.queued)}
	svc.e.replicas = append(svc.e.replicas, r)
	cfg := svc.cfg
	r.interruptible = svc.canCrash || cfg.Cancel || cfg.Cores > 0 || cfg.VisibilityTimeout > 0 || len(cfg.Calls) > 0
	r.simple = !r.interruptible && cfg.Permanent == 0 && !cfg.DropExpired && !cfg.Conflicts &&
		cfg.Overload == nil && cfg.WarmUp == nil && cfg.HealthCheck == nil
	if svc.cfg.Cores > 0 {
		r.cpu = &cpu{runQueue: runQueue{occupancy: occupancy{total: &svc.queued}}}
	}
	if svc.cfg.Autoscale != nil {
		r.workers.usage = &svc.autoscaler.workers
		if r.cpu != nil {
			r.cpu.cores.usage = &svc.autoscaler.cores
		}
	}
}

// start initialises the replica for traffic. If warm is set, cacheFill starts at WarmUp.Successes.
func (r *replica) start(warm bool) {
	r.cacheFill = 0
	if warm {
		r.cacheFill = r.cfg.WarmUp.Successes
	}
	r.limiter = nil
	r.configureLimiter()
	r.updateCondition()
	if r.cfg.HealthCheck != nil {
		r.startHealthChecks()
	}
}

// countAttemptsInSystem returns the number of attempts being served or queued.
func (r *replica) countAttemptsInSystem() int {
	if r.cpu != nil {
		return r.workers.busy + r.queue.len()
	}
	return r.workers.busy - r.refusals.busy + r.queue.len()
}

// handleArrival counts attempt id and admits or refuses it. It returns an upper bound
// on the time until the response, or Forever.
func (r *replica) handleArrival(id uint32, a *attempt) (maxDelay time.Duration) {
	r.arrived++
	r.service.record.Arrived++
	if a.request == 0 && r.cfg.Cancel { // the client disconnected while the attempt was in transit
		r.service.record.Cancelled++
		r.discardAttempt(id, a)
		return 0
	}
	return r.admitAttempt(id, a)
}

// admitAttempt applies the admission rules to attempt id in order. It returns an upper bound on the time until the response, or
// Forever.
func (r *replica) admitAttempt(id uint32, a *attempt) (maxDelay time.Duration) {
	now := r.e.now
	switch {
	case r.impaired && r.service.errorRNG.draw(r.getImpairment(now).refuse):
		r.refuseAttempt(id, a, refused)
	case r.limiter != nil && !a.hasFlag(isProbe) && !r.limiter.tryAcquireTokens(now):
		r.refuseAttempt(id, a, throttled)
	case !r.workers.hasFreeWorker() && r.queue.len() >= r.cfg.Queue:
		r.refuseAttempt(id, a, refused)
	case r.simple:
		return r.startOrEnqueueAttempt(id, a)
	case r.cfg.VisibilityTimeout > 0 && !a.hasFlag(isProbe):
		return r.startMessageDelivery(id, a)
	default:
		return r.acceptAttempt(id, a)
	}
	return 0
}

// acceptAttempt starts or enqueues the admitted attempt id, and schedules a crash if the attempt count then exceeds
// Crash.Above.
//
//go:noinline
func (r *replica) acceptAttempt(id uint32, a *attempt) (maxDelay time.Duration) {
	if r.cfg.DropExpired && a.hasFlag(abandoned) && r.workers.hasFreeWorker() {
		r.dropAttempt(id, a, expired)
		return 0
	}
	maxDelay = r.startOrEnqueueAttempt(id, a)
	if r.cfg.Crash != nil && r.countAttemptsInSystem() == r.cfg.Crash.Above+1 {
		r.e.setTimer(0, crashReplica, r.id, 0)
	}
	return maxDelay
}

func (r *replica) startOrEnqueueAttempt(id uint32, a *attempt) (maxDelay time.Duration) {
	if r.workers.hasFreeWorker() {
		return r.startWork(id, a)
	}
	r.enqueueAttempt(id, a)
	return strategies.Forever
}

//go:noinline
func (r *replica) refuseAttempt(id uint32, a *attempt, result outcome) {
	if result == throttled {
		r.service.selectRecord(a).Throttled++
	} else {
		r.service.selectRecord(a).Refused++
	}
	if r.cfg.RefusalCost > 0 && !a.hasFlag(isProbe) {
		r.addRefusalWork()
	}
	r.sendResponse(id, a, result, responseInfo{retryAfter: r.computeRetryAfter()})
}

// dropAttempt responds to the admitted attempt id with result, without serving it.
func (r *replica) dropAttempt(id uint32, a *attempt, result outcome) {
	r.service.selectRecord(a).Dropped++
	var retryAfter time.Duration
	if result == refused {
		retryAfter = r.computeRetryAfter()
	}
	r.sendResponse(id, a, result, responseInfo{retryAfter: retryAfter})
}

// computeRetryAfter returns the Retry-After value for a refusal, or 0 for none.
func (r *replica) computeRetryAfter() time.Duration {
	switch {
	case r.isDown():
		return 0
	case r.cfg.RetryAfter != AutoRetryAfter:
		return r.cfg.RetryAfter
	case r.limiter == nil:
		return 0
	}
	return r.limiter.computeWaitTime(r.e.now)
}

// dispatchWork assigns pending refusal work and queued attempts to free workers and cores.
//
//go:noinline
func (r *replica) dispatchWork() {
	if r.refusals.pending > 0 {
		r.startRefusalWork()
	}
	if r.cpu != nil {
		r.dispatchCores()
	}
	for r.workers.hasFreeWorker() && r.queue.len() > 0 {
		if r.queue.entries.Head()%readAhead == 0 {
			r.e.prefetchQueue(&r.queue)
		}
		entry, codelDrop := r.queue.pop(r.e.now)
		id, a := r.resolveQueueEntry(entry)
		switch {
		case r.cfg.DropExpired && a.hasFlag(abandoned):
			r.dropAttempt(id, a, expired)
		case codelDrop:
			r.dropAttempt(id, a, refused)
		default:
			r.startWork(id, a)
		}
	}
}

// startWork assigns a worker to attempt id. It returns an upper bound on the time until the response, or Forever.
func (r *replica) startWork(id uint32, a *attempt) (maxDelay time.Duration) {
	e, svc := r.e, r.service
	if r.workers.acquire(e.now) {
		a.flags |= usesFractional
	}
	a.stage = working
	a.startedAt = e.now
	if e.lanes != nil && e.lanes.openCount > 0 {
		e.lanes.recordWorkStart(e, id)
	}
	workTime := &svc.time
	if a.hasFlag(isProbe) {
		workTime = svc.probeTime
	}
	workDuration := workTime.draw(r.computeSlowdown(e.now))
	if r.interruptible {
		return r.startInterruptibleWork(id, a, workDuration)
	}
	e.setTimer(workDuration, finishWork, id, 0)
	return workDuration
}

//go:noinline
func (r *replica) startInterruptibleWork(id uint32, a *attempt, workDuration time.Duration) (maxDelay time.Duration) {
	e, svc := r.e, r.service
	if svc.canCrash {
		r.addServingAttempt(id)
	}
	maxDelay = strategies.Forever
	if r.cpu != nil {
		r.startCPUWork(id, a, workDuration)
	} else {
		e.workTimers.set(id, e.setCancellableTimer(workDuration, finishWork, id))
		if len(svc.calls) == 0 {
			maxDelay = workDuration
		}
	}
	if a.hasFlag(isDelivery) {
		r.startVisibilityTimeout(id, maxDelay)
	}
	return maxDelay
}

// computeSlowdown returns the multiplier for the duration of work that starts at the time now.
func (r *replica) computeSlowdown(now time.Duration) float64 {
	factor := r.getImpairment(now).slowdown
	if r.simple {
		return factor
	}
	if o := r.cfg.Overload; o != nil && r.countAttemptsInSystem() > o.Above {
		factor *= min(o.AtMost, 1+float64(o.Each*float64(r.countAttemptsInSystem()-o.Above)))
	}
	if w := r.cfg.WarmUp; w != nil && r.cacheFill < w.Successes {
		factor *= w.Slowdown - (w.Slowdown-1)*float64(r.cacheFill)/float64(w.Successes)
	}
	return factor
}

// finishWork ends the local work of attempt id, and starts its dependency calls if there are any.
func (r *replica) finishWork(id uint32, a *attempt) {
	result := succeeded
	switch {
	case r.simple || a.hasFlag(isProbe):
	case r.cfg.Permanent > 0 && hasPermanentError(r.e, a):
		result = permanentError
	case len(r.service.calls) > 0:
		r.e.joins.set(id, join{})
		a.stage = calling
		r.e.workTimers.set(id, r.e.setCancellableTimer(0, startCalls, id))
		return
	}
	r.finishAttempt(id, a, result)
}

// finishAttempt frees the worker of attempt id and sends its response. If result is succeeded, a transient error or a conflict
// can replace it with errored.
func (r *replica) finishAttempt(id uint32, a *attempt, result outcome) {
	svc, now := r.service, r.e.now
	switch {
	case result != succeeded:
	case svc.errorRNG.draw(r.getImpairment(now).errors):
		result = errored
	case r.simple:
		applyEffect(r.e, a)
	default:
		result = r.commitAttempt(a)
	}
	svc.selectRecord(a).Served++
	busyTime := r.freeWorker(id, a)
	r.sendResponse(id, a, result, responseInfo{busyTime: busyTime})
	if r.queue.len() > 0 || r.refusals.pending > 0 {
		r.dispatchWork()
	}
}

// commitAttempt applies the effect of a and returns succeeded, or returns errored on a conflict.
//
//go:noinline
func (r *replica) commitAttempt(a *attempt) outcome {
	switch {
	case a.hasFlag(isProbe):
		return succeeded
	case r.cfg.Conflicts && r.service.lastCommit > a.startedAt:
		return errored
	}
	r.service.lastCommit = r.e.now
	applyEffect(r.e, a)
	if !a.hasFlag(abandoned) {
		r.cacheFill++
	}
	return succeeded
}

// freeWorker releases the worker of attempt id, and returns the worker or CPU time used.
func (r *replica) freeWorker(id uint32, a *attempt) (busyTime time.Duration) {
	svc, now := r.service, r.e.now
	busyTime = r.computeBusyTime(id, a, now)
	r.releaseWorker(&r.workers, a.hasFlag(usesFractional), busyTime)
	if !a.hasFlag(isProbe) {
		svc.work += float64(busyTime)
		svc.lastWorkEnd = now
	}
	if svc.canCrash {
		r.removeServingAttempt(id)
	}
	return busyTime
}

// computeBusyTime returns the worker or CPU time that attempt id has used up to now.
func (r *replica) computeBusyTime(id uint32, a *attempt, now time.Duration) time.Duration {
	if r.cpu != nil {
		return r.e.cpuTimes.get(id).computeUsedTime(now, a.stage == running)
	}
	return now - a.startedAt
}

// sendResponse sends result to the client of attempt id, after the network latency.
func (r *replica) sendResponse(id uint32, a *attempt, result outcome, response responseInfo) {
	a.stage = returning
	switch {
	case !a.hasFlag(isProbe|isDelivery) && (r.service.latency.isZero() || a.request == 0):
		r.deliverResponse(id, a, result, response)
	case a.hasFlag(isProbe):
		r.handleProbeResponse(id, a, result)
	case a.hasFlag(isDelivery):
		r.handleCopyResponse(id, a, result, response)
	default:
		r.e.responses.set(id, response)
		r.e.setTimer(r.service.latency.draw(1), receiveResponse, id, uint32(result))
	}
}

// deliverResponse passes result to the client of attempt id, or discards it if the client has disconnected.
func (r *replica) deliverResponse(id uint32, a *attempt, result outcome, response responseInfo) {
	r.service.countResponse(a, result, response.busyTime)
	if a.request == 0 {
		r.discardAttempt(id, a)
		return
	}
	request := r.e.requests.get(a.request)
	r.e.clients[request.client].receiveResult(id, a, request, result, response.retryAfter)
}

// discardAttempt frees attempt id, which has no client, and releases its idempotency record.
func (r *replica) discardAttempt(id uint32, a *attempt) {
	if a.hasFlag(isProbe) {
		r.e.probeCount--
	}
	releaseIdempotencyRecord(r.e, a.idempotency)
	freeAttempt(r.e, id, a)
}
