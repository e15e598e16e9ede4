package sim

import "time"

// Scheduler parameters measured in a net/http server. docs/proof.md describes the measurement.
const (
	// timeSlice is the mean run time of an attempt before preemption. Go preempts a goroutine after 10 ms, but a busy process
	// checks only every 10 ms, so a slice lasts 10 to 20 ms.
	timeSlice = 16 * time.Millisecond
	// missedCancelProbability is the probability that a cancelled attempt runs another slice after each preemption. The goroutine
	// that detects the disconnect can be descheduled during the read system call, and be enqueued after the handler.
	missedCancelProbability = 0.2
)

// cpu schedules a replica's cores, in time slices, among the attempts that have acquired a worker.
type cpu struct {
	cores    pool
	runQueue runQueue
}

// cpuTime is the progress of an attempt's local work.
type cpuTime struct {
	needed, used time.Duration // used excludes the current slice
	sliceStarted time.Duration
}

func (t *cpuTime) computeUsedTime(now time.Duration, running bool) time.Duration {
	if running {
		return t.used + now - t.sliceStarted
	}
	return t.used
}

// canCancelAttemptImmediately reports whether a can be cancelled without delay. In net/http a second goroutine detects the
// disconnect, and without a free core it waits in the run queue behind the handler. A running attempt then finishes
// its slice, and a runnable one runs one more. After that, missedCancelProbability applies.
func (c *cpu) canCancelAttemptImmediately(a *attempt) bool {
	return a.stage != runnable && (a.stage != running || c.cores.hasFreeWorker())
}

func (r *replica) startCPUWork(id uint32, a *attempt, needed time.Duration) {
	r.e.cpuTimes.set(id, cpuTime{needed: needed})
	if !r.tryStartSlice(id, a) {
		r.cpu.runQueue.pushNewEntry(newQueueEntry(id, a), r.e.now)
	}
}

// tryStartSlice starts a slice of attempt id if a core is free and the run queue is empty, and reports whether it did.
func (r *replica) tryStartSlice(id uint32, a *attempt) bool {
	if !r.cpu.cores.hasFreeWorker() || r.cpu.runQueue.len() > 0 {
		a.stage = runnable
		return false
	}
	r.startSlice(id, a)
	return true
}

// popRunnableAttempt removes the next attempt from the run queue, without assigning it a core.
func (r *replica) popRunnableAttempt() (uint32, *attempt) {
	id := r.cpu.runQueue.pop(r.e.now) &^ probeBit
	a := r.e.attempts.get(id)
	a.stage = working
	return id, a
}

func (r *replica) dispatchCores() {
	for r.cpu.cores.hasFreeWorker() && r.cpu.runQueue.len() > 0 {
		r.startSlice(r.popRunnableAttempt())
	}
}

func (r *replica) startSlice(id uint32, a *attempt) {
	e := r.e
	if r.cpu.cores.acquire(e.now) {
		a.flags |= usesFractional
	}
	t := e.cpuTimes.get(id)
	e.extraEvents++
	t.sliceStarted = e.now
	a.stage = running
	e.workTimers.set(id, e.setCancellableTimer(min(t.needed-t.used, timeSlice), endSlice, id))
}

func (r *replica) releaseCore(id uint32, a *attempt) {
	t := r.e.cpuTimes.get(id)
	ran := r.e.now - t.sliceStarted
	t.used += ran
	r.releaseWorker(&r.cpu.cores, a.hasFlag(usesFractional), ran)
	a.flags &^= usesFractional
	a.stage = working
}

func (r *replica) endSlice(id uint32, a *attempt) {
	r.releaseCore(id, a)
	if r.refusals.pending > 0 {
		r.startRefusalWork()
	}
	r.dispatchCores()
	t := r.e.cpuTimes.get(id)
	switch done := t.used == t.needed; {
	case done && (!a.hasFlag(cancelling) || len(r.service.calls) == 0):
		r.finishWork(id, a)
	case done, a.hasFlag(cancelling) && !r.service.schedulerRNG.draw(missedCancelProbability):
		r.cancelAttempt(id, a)
	case !r.tryStartSlice(id, a):
		r.cpu.runQueue.pushPreemptedEntry(newQueueEntry(id, a), r.e.now)
	}
}
