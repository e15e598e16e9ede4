package sim

import "time"

// refusals tracks the work caused by Service.RefusalCost. A refusal is sent immediately and its cost is added
// to pending, which free workers or cores process before the queue.
type refusals struct {
	pending        time.Duration
	busy           int           // workers or cores that are processing refusal work
	fractionalWork time.Duration // duration of the fractional worker's current refusal work
}

// maxPendingRefusalWork bounds refusals.pending per worker. Above it, connections are refused at no cost.
const maxPendingRefusalWork = time.Second

// refusalToken is the arg of a finishRefusalWork timer: replica.crashes shifted left by 1, with the lowest bit
// set for the fractional worker. A crash invalidates earlier tokens.
type refusalToken uint32

func (r *replica) addRefusalWork() {
	if float64(r.refusals.pending) < float64(r.getBottleneckPool().allowed)*float64(maxPendingRefusalWork) {
		r.refusals.pending += r.cfg.RefusalCost
		r.startRefusalWork()
	}
}

func (r *replica) startRefusalWork() {
	backlog, workers := &r.refusals, r.getBottleneckPool()
	for backlog.pending > 0 && workers.hasFreeWorker() {
		duration := min(backlog.pending, max(r.cfg.RefusalCost, backlog.pending/time.Duration(workers.allowed)))
		backlog.pending -= duration
		backlog.busy++
		r.e.refusalWorkers++
		r.service.refusalWork += float64(duration)
		token := r.crashes << 1
		if workers.acquire(r.e.now) {
			token |= 1
			backlog.fractionalWork = duration
		}
		r.e.setTimer(duration, finishRefusalWork, r.id, token)
	}
}

func (r *replica) finishRefusalWork(token refusalToken) {
	if uint32(token&^1) == r.crashes<<1 {
		r.releaseRefusalWorker(token&1 == 1)
		r.dispatchWork()
	}
}

func (r *replica) releaseRefusalWorker(isFractional bool) {
	r.refusals.busy--
	r.e.refusalWorkers--
	r.service.lastWorkEnd = r.e.now
	r.releaseWorker(r.getBottleneckPool(), isFractional, r.refusals.fractionalWork)
}
