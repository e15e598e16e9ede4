package proof

import (
	"context"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"example.com/retrystorm/sim"
)

// handler serves one attempt with the request's context, and returns its HTTP status.
type handler func(context.Context) int

// replica is the worker pool of one real server: each goroutine queues for a worker, then sleeps for the service time. It reads
// its parameters from a scenario and shares no code with the simulator.
type replica struct {
	config   *sim.Service
	incident sim.Incident // the zero value means no incident
	start    time.Time
	runCtx   context.Context

	mu      sync.Mutex
	rng     *rand.Rand
	busy    int
	queue   []chan struct{} // each channel is closed when its attempt is assigned a worker
	reading serverReading
}

// handleAttempt is the replica's [handler]. A client disconnect cancels the attempt only if r.config.Cancel is true.
func (r *replica) handleAttempt(ctx context.Context) int {
	if !r.config.Cancel {
		ctx = r.runCtx
	}
	workerAssigned := r.admitAttempt()
	if workerAssigned == nil {
		return http.StatusServiceUnavailable
	}
	defer r.releaseAttempt(ctx, workerAssigned)
	select {
	case <-workerAssigned:
	case <-ctx.Done():
		return http.StatusServiceUnavailable
	}
	work, status := r.sampleWork()
	if !sleepWithContext(ctx, work) {
		return http.StatusServiceUnavailable
	}
	return status
}

// updateState calls mutate with r.mu held, then assigns idle workers to queued attempts in FIFO order.
func (r *replica) updateState(mutate func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reading.advanceTime(time.Since(r.start))
	mutate()
	for len(r.queue) > 0 && r.busy < r.countAvailableWorkers() {
		close(r.queue[0])
		r.queue = r.queue[1:]
		r.busy++
	}
	r.reading.Queued = len(r.queue)
}

// admitAttempt enqueues an attempt and returns its channel, or nil if the attempt is refused.
func (r *replica) admitAttempt() (workerAssigned chan struct{}) {
	r.updateState(func() {
		r.reading.Arrived++
		isFull := len(r.queue)-max(0, r.countAvailableWorkers()-r.busy) >= r.config.Queue
		if isFull || r.rng.Float64() < r.incident.Refuse*r.computeSeverity() {
			r.reading.Shed++
			return
		}
		workerAssigned = make(chan struct{})
		r.queue = append(r.queue, workerAssigned)
	})
	return workerAssigned
}

// sampleWork returns a random service time and HTTP status for an attempt that starts now.
func (r *replica) sampleWork() (work time.Duration, status int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	slowdown := 1 + (r.incident.Slowdown-1)*r.computeSeverity()
	work = time.Duration(r.rng.ExpFloat64() * slowdown * float64(r.config.Time.Mean))
	if r.rng.Float64() < r.config.Errors {
		return work, http.StatusInternalServerError
	}
	return work, http.StatusOK
}

// releaseAttempt frees the attempt's worker, or removes the attempt from the queue if it has no worker.
func (r *replica) releaseAttempt(ctx context.Context, workerAssigned chan struct{}) {
	r.updateState(func() {
		if ctx.Err() != nil {
			r.reading.Shed++
		}
		select {
		case <-workerAssigned:
			r.busy--
		default:
			r.queue = slices.DeleteFunc(r.queue, func(other chan struct{}) bool { return other == workerAssigned })
		}
	})
}

// restoreWorkers dispatches queued attempts periodically while the worker count recovers after the incident.
func (r *replica) restoreWorkers() {
	const tick = 10 * time.Millisecond
	incidentEnd := r.incident.At + r.incident.For
	for at := incidentEnd; at < incidentEnd+r.incident.Recover+tick && sleepWithContext(r.runCtx, at-time.Since(r.start)); at += tick {
		r.updateState(func() {})
	}
}

// computeSeverity returns 0 before the incident and 1 during it, then decreases linearly to 0 over r.incident.Recover.
func (r *replica) computeSeverity() float64 {
	now := time.Since(r.start)
	sinceIncidentEnd := now - r.incident.At - r.incident.For
	switch {
	case now < r.incident.At || sinceIncidentEnd >= r.incident.Recover:
		return 0
	case sinceIncidentEnd < 0:
		return 1
	default:
		return 1 - float64(sinceIncidentEnd)/float64(r.incident.Recover)
	}
}

// countAvailableWorkers returns the current worker count. It rounds to the nearest integer, so that the mean capacity over a
// ramp matches the scenario.
func (r *replica) countAvailableWorkers() int {
	return int(math.Round(float64(r.config.Workers) * (1 - (1-r.incident.Capacity)*r.computeSeverity())))
}

func (r *replica) collectReading() (reading serverReading) {
	r.updateState(func() { reading = r.reading })
	return reading
}

// sleepWithContext blocks for d, and returns false if ctx is cancelled first.
func sleepWithContext(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
