package timeseries

// Timeline contains the time series of one run at a fixed interval. Element i of a series covers [i x StepMs, (i+1) x StepMs).
// A series has at most [MaxSteps] elements, and StepMs is one of 1, 5, 10, 50, 100, 500..., so any two timelines can be merged
// at the larger StepMs. A series of a feature that the run does not use is nil.
type Timeline struct {
	StepMs int64 `json:"step_ms"`

	// Counts within each step, of the compared clients.
	Requests   []float64 `json:"requests,omitempty"` // started
	First      []float64 `json:"first"`              // first attempts sent
	Retries    []float64 `json:"retries"`            // later attempts sent, including hedges
	Succeeded  []float64 `json:"succeeded"`
	Failed     []float64 `json:"failed"` // requests that failed
	TimedOut   []float64 `json:"timed_out"`
	Refused    []float64 `json:"refused"` // refused attempts, including throttled ones
	Errors     []float64 `json:"errors"`  // attempts that returned an error, including a permanent one
	Duplicates []float64 `json:"duplicates"`
	Background []float64 `json:"background,omitempty"` // attempts sent by background groups

	// Maximum values within each step.
	Simultaneous []float64 `json:"simultaneous"`        // distinct requests that retried within one window
	PeakRate     []float64 `json:"peak_rate,omitempty"` // attempts per aligned 1 s interval; nil unless StepMs > 1000
	LatencyMaxMs []float64 `json:"latency_max_ms"`      // 0 for a step without successes

	LatencySumMs []float64 `json:"latency_sum_ms"` // sum of latencies; the mean is LatencySumMs / Succeeded

	// The state at the end of each step.
	Waiting      []float64 `json:"waiting"`                 // requests waiting to retry
	BudgetLeft   []float64 `json:"budget_left,omitempty"`   // mean fraction remaining, over the first 200 clients
	BreakersOpen []float64 `json:"breakers_open,omitempty"` // fraction not closed, of the first 200 clients

	Services []ServiceTimeline `json:"services"` // indexed like Record.Services
}

// MaxSteps is the maximum number of steps in a [Timeline].
const MaxSteps = 1000

// ServiceTimeline is one service's part of a [Timeline].
type ServiceTimeline struct {
	Name    string    `json:"name"`    // "service", or a dependency's name
	Arrived []float64 `json:"arrived"` // attempts, from all callers
	Useful  []float64 `json:"useful"`  // attempts served while their caller waited
	Wasted  []float64 `json:"wasted"`  // attempts served after their caller abandoned them
	Queue   []float64 `json:"queue"`   // the maximum length within the step
	Busy    []float64 `json:"busy"`    // workers, at the end of the step
	// Capacity is the attempts per second that the service could finish within the step, excluding its calls. It accounts for lost
	// workers, slowdowns and the rate limit, and excludes replicas that refuse every attempt. It includes a limiter's burst or
	// quota where that was used. It is nil if the capacity is unbounded.
	Capacity []float64 `json:"capacity,omitempty"`
	// Crashes counts crashes and kills within the step. Down is the fraction of the replicas that are waiting to restart at its
	// end. Both are nil if the service can neither crash nor be killed.
	Crashes []float64 `json:"crashes,omitempty"`
	Down    []float64 `json:"down,omitempty"`
	// Replicas is nil for a service that never has more than one.
	Replicas []ReplicaTimeline `json:"replicas,omitempty"`
}

// ReplicaTimeline aggregates Count consecutive replicas, from the zero-based index First. Count is 1 unless the service may
// have over 24 replicas, which is the maximum row count. An incident affects the replicas with the lowest indexes.
type ReplicaTimeline struct {
	First   int       `json:"first"`
	Count   int       `json:"count"`
	Arrived []float64 `json:"arrived"` // attempts within the step, at all Count replicas
	// The replica count in each state at the end of the step. A replica that does not exist at that time is not counted. A replica
	// that only some balancers have ejected counts fractionally as Ejected.
	Up      []float64 `json:"up"`
	Ejected []float64 `json:"ejected"` // by a balancer or a health check
	Down    []float64 `json:"down"`    // crashed or killed, or in an incident with Capacity = 0 or Refuse = 1
}

// Lane contains the attempts of one client. Clients are numbered so that the first ones are a representative sample. Poisson
// clients have concurrent requests, so for them a lane is one request, starting with the first request after the start of the
// first incident.
type Lane struct {
	Attempts  []LaneAttempt `json:"attempts"`
	GaveUp    []GaveUp      `json:"gave_up,omitempty"`
	Truncated bool          `json:"truncated,omitempty"` // the client sent more than MaxLaneAttempts attempts
}

// LaneAttempt is one attempt in a [Lane].
type LaneAttempt struct {
	SentMs float64 `json:"sent_ms"`
	// Outcome is the result at the client: success, refused, throttled, error, timeout, permanent, cancelled (by another copy or an
	// outer policy), or unfinished.
	Outcome   string   `json:"outcome"`
	StartedMs *float64 `json:"started_ms,omitempty"` // time at which a worker started the attempt; nil if it was abandoned earlier
	EndedMs   *float64 `json:"ended_ms,omitempty"`   // when the client received the outcome
	Retry     bool     `json:"retry,omitempty"`      // not its request's first attempt
	Hedge     bool     `json:"hedge,omitempty"`
	// Simultaneous is, for a retry, the maximum number of distinct requests that retried in a window that contains it. A value above 1
	// means that it was simultaneous with other retries.
	Simultaneous int64 `json:"together,omitempty"`
}

// GaveUp records the final failure of a request in a [Lane].
type GaveUp struct {
	AtMs   float64 `json:"at_ms"`
	Reason string  `json:"reason"` // the name of a sim.Reason
}

// Limits on the number of [Lane] values in a run, and on the length of [Lane.Attempts].
const (
	MaxLanes        = 30
	MaxLaneAttempts = 300 // per lane
)
