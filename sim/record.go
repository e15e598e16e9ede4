package sim

import (
	"time"

	"example.com/retrystorm/internal/engine/timeseries"
)

// Record is the result of one run.
type Record struct {
	Clients    GroupRecord
	Background []GroupRecord   // in the order of Config.Background
	Services   []ServiceRecord // Config.Service, then the dependencies in order
	End        time.Duration   // when the last request ended and the services were idle, or at most 2 x Duration
	Readings   timeseries.Readings
	Events     int64 // number of events handled

	// With Options.Detail only.
	Timeline *timeseries.Timeline
	Lanes    []timeseries.Lane
}

// Milliseconds converts d to milliseconds, the time unit of results.
func Milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// Reason is the cause of a request's final failure.
type Reason uint8

// Values of [Reason], which index [Counters.Failed].
const (
	OutOfAttempts Reason = iota
	PastDeadline         // deadline or retry_until
	OutOfBudget
	BreakerOpen
	NotRetried // retry_on does not include the kind of failure
	PermanentError
	ClientThrottle // rejected by the client's adaptive throttle
	ReasonCount    // the number of reasons
)

func (r Reason) String() string {
	return [ReasonCount]string{"attempts", "deadline", "budget", "breaker", "not_retried", "permanent", "throttle"}[r]
}

// Counters counts the requests and attempts from one group or call to one service.
type Counters struct {
	Requests, Succeeded int64
	Failed              [ReasonCount]int64
	Cancelled           int64 // calls whose result the calling attempt no longer needed
	Attempts            int64 // sent to the service, including those of inner policies and hedges
	Hedges              int64
	BreakerTrips        int64
	Duplicates          int64 // repeated applications of a request's effect
}

// Failures returns the number of failed requests, summed over all reasons.
func (t *Counters) Failures() (n int64) {
	for _, failed := range t.Failed {
		n += failed
	}
	return n
}

// Add adds each counter of other to t.
func (t *Counters) Add(other *Counters) {
	t.Requests += other.Requests
	t.Succeeded += other.Succeeded
	for reason, n := range other.Failed {
		t.Failed[reason] += n
	}
	t.Cancelled += other.Cancelled
	t.Attempts += other.Attempts
	t.Hedges += other.Hedges
	t.BreakerTrips += other.BreakerTrips
	t.Duplicates += other.Duplicates
}

// GroupRecord contains the results of one group of clients.
type GroupRecord struct {
	Counters
	PeakSimultaneous       int64
	PeakAt                 time.Duration // time of the last retry in the first window that reached PeakSimultaneous
	PeakRate               int64
	LatencyP50, LatencyP99 time.Duration // of successful requests; 0 if there are none
	LatencyMean            time.Duration
	LastEnded              time.Duration // end time of the last request
}

// ServiceRecord contains the results of one service.
type ServiceRecord struct {
	// Arrived + Redelivered equals the sum of the other counters on this line. Dropped attempts were removed from the queue,
	// Lost ones failed in a crash, Withdrawn copies were removed after another copy responded,
	// and Inside ones were queued or running when the run ended. Health probes are excluded.
	Arrived, Redelivered, Refused, Throttled, Dropped, Lost, Cancelled, Withdrawn, Served, Inside int64

	Replicas  int   // maximum replica count
	Ejections int64 // removals from rotation by a balancer or a health check
	// Imbalance is the arrivals of the busiest replica divided by its arrivals under even balancing.
	Imbalance float64

	Crashes   int64
	PeakQueue int64
	// Worker time in seconds: in total, on abandoned attempts, and on refusals.
	Work, WastedWork, RefusalWork float64
	Calls                         []Counters // in the order of Service.Calls
}
