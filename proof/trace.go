package proof

import (
	"context"
	"errors"
	"sync"
	"time"
)

// readingInterval is the interval between readings of the servers.
const readingInterval = 100 * time.Millisecond

// trace holds the requests and server readings of one real run. Times are relative to the start of the run.
type trace struct {
	Requests []*request
	Readings [][]serverReading // indexed by interval, then by server
	TimerLag time.Duration     // mean delay of a reading, which increases with machine load
	CPURatio float64           // set only for a CPU-bound server: see [cpuServer.stopProcess]
}

// request records the timing and outcome of one request. It is passed through the library as a context value.
type request struct {
	StartedAt, EndedAt time.Duration
	AttemptTimes       []time.Duration // when the library sent each attempt
	IsServed           bool
	Stopped            bool // rejected by an open circuit breaker or a throttle

	start time.Time
	mu    sync.Mutex
}

// serverReading holds the queue state and cumulative counters of one real server.
type serverReading struct {
	Arrived   int64
	Shed      int64 // attempts that were refused or cancelled
	Queued    int
	Cleared   time.Duration // when the queue was last empty
	Saturated time.Duration // cumulative time with a non-empty queue

	at time.Duration
}

// advanceTime updates Cleared and Saturated to now. It must be called before Queued changes.
func (r *serverReading) advanceTime(now time.Duration) {
	if r.Queued == 0 {
		r.Cleared = now
	} else {
		r.Saturated += now - r.at
	}
	r.at = now
}

type requestKey struct{}

func getRequest(ctx context.Context) *request {
	r, _ := ctx.Value(requestKey{}).(*request)
	return r
}

// send invokes do, and records the start time, end time and outcome in r.
func (r *request) send(ctx context.Context, do call) {
	r.StartedAt = time.Since(r.start)
	err := do(context.WithValue(ctx, requestKey{}, r))
	r.EndedAt = time.Since(r.start)
	r.IsServed = err == nil
	r.Stopped = errors.Is(err, errStopped)
}

func (r *request) recordAttempt() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.AttemptTimes = append(r.AttemptTimes, time.Since(r.start))
}
