package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"
	"unsafe"
)

// Limits on the memory and the attempt count of one run. [Run] returns a [*LimitError] if a maximum is exceeded.
const (
	// MaxBytes bounds live state: requests, attempts, queues, timers, budgets and breakers.
	MaxBytes = 1000 << 20
	// LargeBytes is the size of live state above which [Options.OnLarge] is called.
	LargeBytes = 256 << 20

	// Clients may send MaxClientAttempts in total and services MaxServiceAttempts, each
	// plus AttemptsPerRequest per started request, and at most MaxAttempts.
	MaxClientAttempts  = 250_000_000
	MaxServiceAttempts = 10_000_000
	AttemptsPerRequest = 500
	MaxAttempts        = 4_000_000_000
)

// eventsPerAttempt is the number of events allowed per request and per attempt.
const eventsPerAttempt = 20

// LimitError reports that a run exceeded a limit on work or live state. The run returns no record.
type LimitError struct {
	At    time.Duration // simulated time
	Limit string
	Cause string // the cause, and the keys to change
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("the run stopped after %v of simulated time, at the limit of %s: %s", e.At.Round(time.Millisecond), e.Limit, e.Cause)
}

// checkLimits returns a [*LimitError] if the run exceeds a limit, counting extraBytes as additional live state.
func (e *engine) checkLimits(extraBytes int64) error {
	var requests, fromClients, fromServices int64
	for _, g := range e.groups {
		requests += g.record.Requests
		fromClients += g.record.Attempts
	}
	for _, s := range e.services[1:] {
		fromServices += s.record.Arrived
	}
	bytes, limit := e.countLiveBytes()+extraBytes, min(cmp.Or(e.opts.MaxBytes, MaxBytes), MaxBytes)
	computeLimit := func(fixed int64) int64 { return min(fixed+AttemptsPerRequest*requests, MaxAttempts) }
	newLimitError := func(limit, cause string) error { return &LimitError{e.now, limit, cause} }
	if bytes > LargeBytes && !e.isLarge {
		e.isLarge = true
		if e.opts.OnLarge != nil {
			e.opts.OnLarge()
		}
	}
	switch {
	case bytes > limit:
		return newLimitError(fmt.Sprintf("%d MB of live state", limit>>20), e.formatMemoryLimitCause(requests, fromServices))
	case requests > MaxRequests+MaxRequests/100:
		return newLimitError(fmt.Sprintf("%d million requests", MaxRequests/1_000_000),
			fmt.Sprintf("%d requests were started; decrease duration, rate or count", requests))
	case fromServices > computeLimit(MaxServiceAttempts):
		return newLimitError(fmt.Sprintf("%d million attempts between services", computeLimit(MaxServiceAttempts)/1e6), e.formatAmplificationCause(requests))
	case fromClients > computeLimit(MaxClientAttempts):
		return newLimitError(fmt.Sprintf("%d million attempts from clients", computeLimit(MaxClientAttempts)/1e6),
			fmt.Sprintf("%d requests were retried %d times each; decrease attempts or duration, or increase base or floor", requests, fromClients/requests))
	case e.extraEvents > MaxAttempts:
		return newLimitError(fmt.Sprintf("%d million time slices and health check events", MaxAttempts/1_000_000),
			fmt.Sprintf("%d such events were scheduled; decrease duration, or increase health_check.every", e.extraEvents))
	case e.events-e.extraEvents > MaxClientAttempts+eventsPerAttempt*(requests+fromClients+fromServices):
		return newLimitError(fmt.Sprintf("%d million events that send no attempt", MaxClientAttempts/1_000_000),
			fmt.Sprintf("%d events, such as breaker rejections and autoscale evaluations, were processed for %d attempts; increase base, floor or autoscale.every, or decrease duration",
				e.events-e.extraEvents, fromClients+fromServices))
	}
	return nil
}

func (e *engine) countLiveBytes() int64 {
	bytes := e.timers.countBytes() + e.countTableBytes()
	for _, c := range e.clients {
		bytes += c.countBytes()
	}
	for _, b := range e.balancers {
		bytes += b.countBytes(len(b.states))
	}
	for _, r := range e.replicas {
		bytes += int64(unsafe.Sizeof(*r)) + r.queue.countBytes()
	}
	for _, g := range e.groups {
		bytes += g.recent.CountBytes()
	}
	return bytes
}

func (e *engine) formatMemoryLimitCause(requests, fromServices int64) string {
	longest := slices.MaxFunc(e.services, func(a, b *service) int { return a.queued.level - b.queued.level })
	switch {
	case requests == 0:
		return "the initial state of clients and replicas exceeds the limit; decrease count, replicas or breaker.last_calls"
	case fromServices > 10*requests:
		return e.formatAmplificationCause(requests)
	case longest.queued.level > e.requests.countLiveRecords()/2:
		return fmt.Sprintf("the backlog at %s grew to %d attempts; set a limit for its queue, or decrease rate, count or duration", longest.name, longest.queued.level)
	}
	return fmt.Sprintf("%d requests were in flight at once; decrease count or rate, or set a limit for attempts or deadline", e.requests.countLiveRecords())
}

func (e *engine) formatAmplificationCause(requests int64) string {
	busiest := slices.MaxFunc(e.services, func(a, b *service) int { return cmp.Compare(a.record.Arrived, b.record.Arrived) })
	return fmt.Sprintf("retry amplification across layers: %d requests caused %d attempts at %s; enable retries in one layer only, or set a budget in the strategy of each call",
		requests, busiest.record.Arrived, busiest.name)
}
