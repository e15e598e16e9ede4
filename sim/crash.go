package sim

import (
	"slices"
	"time"
)

func (r *replica) isDown() bool { return r.e.now < r.downUntil }

// crash fails all queued and running attempts, and marks the replica as down for the duration restart.
func (r *replica) crash(restart time.Duration) {
	if r.isDown() {
		return
	}
	e := r.e
	r.service.record.Crashes++
	r.crashes++
	r.downUntil = e.now + restart
	r.cacheFill = 0
	r.updateCondition()
	r.refusals.pending = 0
	for r.refusals.busy > 0 {
		r.releaseRefusalWorker(false)
	}
	for r.cpu != nil && r.cpu.runQueue.len() > 0 {
		r.popRunnableAttempt() // interruptWork cannot remove an attempt from the run queue
	}
	for _, id := range slices.Sorted(slices.Values(r.serving)) {
		if a := e.attempts.get(id); a.hasWorker() && a.replica == r.id { // an earlier failure may have cancelled it
			r.interruptWork(id, a)
			r.failAttemptOnCrash(id, a)
		}
	}
	for r.queue.len() > 0 {
		entry, _ := r.queue.pop(e.now)
		r.failAttemptOnCrash(r.resolveQueueEntry(entry))
	}
	r.getBottleneckPool().fractionalBusy = false
}

func (r *replica) failAttemptOnCrash(id uint32, a *attempt) {
	r.service.selectRecord(a).Lost++
	r.sendResponse(id, a, lost, responseInfo{})
}

func (r *replica) addServingAttempt(id uint32) {
	r.e.servingIndex.set(id, uint32(len(r.serving)))
	r.serving = append(r.serving, id)
}

func (r *replica) removeServingAttempt(id uint32) {
	index, last := *r.e.servingIndex.get(id), len(r.serving)-1
	moved := r.serving[last]
	r.serving[index] = moved
	*r.e.servingIndex.get(moved) = index
	r.serving = r.serving[:last]
}
