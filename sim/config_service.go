package sim

import (
	"math"
	"time"

	"example.com/retrystorm/internal/config/defaults"
	"example.com/retrystorm/strategies"
)

// Discipline is the order in which a queue is served.
type Discipline string

// Values of [Discipline], the queue order in [Service.Discipline].
const (
	FIFO         Discipline = "fifo"
	LIFO         Discipline = "lifo"
	AdaptiveLIFO Discipline = "adaptive-lifo"
	CoDel        Discipline = "codel"
)

// AutoRetryAfter is the value of [Service.RetryAfter] for "retry_after: auto".
const AutoRetryAfter time.Duration = -1

// Service configures one or more replicas, each a worker pool with a queue. Initialise it with [DefaultService].
type Service struct {
	Workers int `key:"workers" mistaken:"concurrency,threads,servers" default:"1" min:"1" max:"1e9" is:"limit" unit:"workers" help:"Attempts that each replica serves at once."`
	// Throughput, if set, determines the pool size, and Workers is [Service.PoolSize] rounded up.
	Throughput float64    `key:"throughput" above:"0" max:"1e9" unit:"requests/s" mistaken:"capacity,rps,qps" help:"In place of workers: the most attempts that each replica serves in a second. It gets throughput x time workers, of which one may work part time."`
	Time       Time       `key:"time" mistaken:"service_time" is:"required" min:"0s" help:"The time that one attempt takes a worker."`
	Queue      int        `key:"queue" default:"unlimited" min:"0" is:"limit" unit:"places" help:"Places to wait, beside the workers. An attempt that finds none is refused at once."`
	Latency    Time       `key:"latency" min:"0s" help:"Network time one way, drawn for each direction. Refusals travel too."`
	Errors     float64    `key:"errors" is:"share" help:"The share of served attempts that end in a transient error, after the work."`
	Permanent  float64    `key:"permanent" is:"share" help:"The share of requests that can never succeed (a 400)."`
	Incidents  []Incident `key:"incidents" help:"Outages and slowdowns. Where they overlap, the worst of each effect holds."`

	Discipline    Discipline    `key:"discipline" default:"fifo" choices:"fifo,lifo,adaptive-lifo,codel" help:"Who is served next. adaptive-lifo turns from fifo to lifo while there is a standing queue; codel refuses attempts that waited too long."`
	QueueInterval time.Duration `key:"queue_interval" default:"100ms" above:"0s" help:"A standing queue is one that has not been empty for this long. Also codel's longest wait without one."`
	QueueTarget   time.Duration `key:"queue_target" default:"5ms" above:"0s" help:"codel's longest wait in a standing queue."`
	DropExpired   bool          `key:"drop_expired" help:"A queued attempt whose caller has gone is dropped when its turn comes. Work that has started runs to its end."`
	RateLimit     *RateLimit    `key:"rate_limit" help:"A token bucket or a fixed-window quota, ahead of the queue. Its refusals are of the kind throttled (a 429)."`
	RetryAfter    time.Duration `key:"retry_after" min:"0s" choices:"auto" help:"The hint sent with refusals: a duration, or auto for when the rate limiter next has room."`

	Conflicts   bool          `key:"conflicts" help:"Optimistic locking: an attempt fails if another succeeded while it was being served."`
	RefusalCost time.Duration `key:"refusal_cost" min:"0s" help:"Worker time that each refusal takes, ahead of the queue."`
	Overload    *Overload     `key:"overload" help:"Work slows as attempts pile up."`
	Crash       *Crash        `key:"crash" help:"The service dies past a load, and restarts."`
	WarmUp      *WarmUp       `key:"warm_up" help:"A cache that each incident and crash empties, and only successful work fills."`
	Autoscale   *Autoscale    `key:"autoscale" help:"Workers or replicas are added under load, after a lag."`
	Calls       []Call        `key:"calls" help:"Dependencies that an attempt calls in order after its own work. It keeps its worker meanwhile."`

	TestedUpTo float64 `key:"tested_up_to" above:"0" max:"1e9" unit:"attempts/s" help:"The highest load that one replica was tested at, if no test saturated it. Its capacity is at least this, and plan certifies no more."`

	Replicas    int                  `key:"replicas" mistaken:"instances,pods,hosts" default:"1" min:"1" max:"10000" unit:"replicas" help:"Copies of the service. Each has its own workers, queue, rate limit, cache and crashes."`
	Balancer    *strategies.Balancer `key:"balancer" help:"The load balancer that all callers share. Left out, it is round-robin."`
	HealthCheck *HealthCheck         `key:"health_check" help:"Probes that take a replica out of rotation, or restart it."`

	Cancel            bool          `key:"cancel" help:"The service learns that a caller has gone, as with a Go context. The attempt leaves the queue or frees its worker, and its calls are cancelled."`
	Cores             int           `key:"cores" mistaken:"cpus" min:"1" above:"0" max:"100000" unit:"cores" help:"Attempts share this many cores of each replica in time slices, and time is CPU time. workers is then unlimited unless given."`
	QueueTimeout      time.Duration `key:"queue_timeout" above:"0s" is:"limit" help:"An attempt that has waited this long for a worker is refused: a connection pool's acquire timeout."`
	VisibilityTimeout time.Duration `key:"visibility_timeout" above:"0s" is:"limit" help:"An attempt whose work has lasted this long is queued again while that work goes on: a message queue's redelivery."`
}

// DefaultService returns a service with Time t, and every other key at its default.
func DefaultService(t Time) Service {
	s := defaults.New[Service]()
	s.Time = t
	return s
}

// PoolSize returns the number of workers per replica. With Throughput it may be fractional:
// the fractional worker has a cooldown after each attempt.
func (s *Service) PoolSize() float64 {
	if s.Throughput > 0 {
		return roundIfNearInteger(s.Throughput * s.Time.Seconds())
	}
	return float64(s.Workers)
}

// Seconds returns the mean of the distribution t in seconds. For [Normal] it exceeds t.Mean, because samples are absolute
// values.
func (t Time) Seconds() float64 {
	mean, sd := t.Mean.Seconds(), t.SD.Seconds()
	if t.Dist != Normal || sd == 0 {
		return mean
	}
	z := mean / sd / math.Sqrt2
	return sd*math.Sqrt(2/math.Pi)*math.Exp(-z*z) + mean*math.Erf(z)
}

// HealthCheck configures periodic probes of each replica. A probe is admitted and queued like an attempt. It has a separate
// work time, makes no dependency calls, and is removed from the queue after Timeout.
type HealthCheck struct {
	Every     time.Duration `key:"every" mistaken:"interval,period" default:"10s" min:"1ms" help:"The time between probes."`
	Timeout   time.Duration `key:"timeout" default:"1s" above:"0s" help:"A probe with no answer by then has failed."`
	Failures  int           `key:"failures" default:"3" min:"1" unit:"probes" help:"Failures in a row that take the replica out of rotation."`
	Successes int           `key:"successes" default:"1" min:"1" unit:"probes" help:"Successes in a row that bring it back."`
	Restart   time.Duration `key:"restart" above:"0s" help:"If set, a failing replica is killed instead, and is down for this long: a liveness probe."`
	// Time is zero for the default: [DefaultProbeTime], or the mean of [Service.Time] if that is shorter.
	Time Time `key:"time" above:"0s" help:"The time that one probe takes a worker. Left out, it is 1ms, or the mean of the service's time if that is shorter."`
}

// DefaultProbeTime is the maximum work time of a probe whose [HealthCheck.Time] is zero.
const DefaultProbeTime = time.Millisecond

// Incident applies its effects over [At, At+For). Each effect is then interpolated linearly to its baseline value over Recover.
// Initialise it with [DefaultIncident].
type Incident struct {
	At       time.Duration `key:"at" mistaken:"start,from" min:"0s" help:"When it begins."`
	For      time.Duration `key:"for" mistaken:"duration,length,lasts" is:"required" min:"0s" help:"How long it holds in full."`
	Recover  time.Duration `key:"recover" min:"0s" help:"How long the effects then take to fade, along a straight line."`
	Capacity float64       `key:"capacity" default:"1" is:"share" help:"The share of workers left. In-flight work finishes."`
	Slowdown float64       `key:"slowdown" default:"1" min:"1" max:"1e6" help:"Multiplies the time of work that starts then."`
	Refuse   float64       `key:"refuse" is:"share" help:"The share of arrivals refused at once."`
	Errors   float64       `key:"errors" is:"share" help:"The share of served attempts that end in a transient error."`
	Replicas ReplicaSubset `key:"replicas" help:"How many replicas it hits: a count, or a percentage that is rounded up. Left out, all."`
	Stagger  time.Duration `key:"stagger" min:"0s" help:"Each further replica's incident begins this much later: a rolling deploy."`
}

// ReplicaSubset selects replicas of a service by Count, or by a Fraction from 0 to 1. The zero value selects all replicas.
type ReplicaSubset struct {
	Count    int
	Fraction float64
}

// CountReplicas returns the number of replicas that p selects out of n.
func (p ReplicaSubset) CountReplicas(n int) int {
	switch {
	case p.Count > 0:
		return p.Count
	case p.Fraction > 0:
		return int(math.Ceil(roundIfNearInteger(p.Fraction * float64(n))))
	}
	return n
}

// DefaultIncident returns an incident over [at, at+length) with no effects set.
func DefaultIncident(at, length time.Duration) Incident {
	in := defaults.New[Incident]()
	in.At, in.For = at, length
	return in
}

// RateLimit is a token bucket (Rate and Burst) that starts full and refills continuously,
// or a quota (Quota and Per) that resets at each multiple of Per.
type RateLimit struct {
	Rate  float64       `key:"rate" above:"0" max:"1e12" unit:"tokens/s" help:"Tokens added to the bucket each second."`
	Burst float64       `key:"burst" above:"0" max:"1e12" unit:"tokens" help:"What the bucket holds. It starts full."`
	Cost  float64       `key:"cost" default:"1" above:"0" max:"1e12" unit:"tokens" help:"What an attempt takes."`
	Quota float64       `key:"quota" above:"0" max:"1e12" unit:"tokens" help:"In place of rate and burst: the tokens for each fixed window."`
	Per   time.Duration `key:"per" above:"0s" help:"The length of the quota's window."`
}

// Overload multiplies an attempt's work time according to the number of attempts in the replica when the work starts.
type Overload struct {
	Above  int     `key:"above" is:"required" min:"0" unit:"attempts" help:"Attempts in the service, running or queued, above which work slows."`
	Each   float64 `key:"each" is:"required" above:"0" max:"1000" help:"What each further attempt adds to the time of work: 0.01 is 1%."`
	AtMost float64 `key:"at_most" default:"100" min:"1" max:"1e6" help:"The largest slowdown."`
}

// Crash fails all queued and running attempts of a replica when their count exceeds Above. The replica then refuses attempts
// for the duration Restart.
type Crash struct {
	Above   int           `key:"above" is:"required" min:"1" unit:"attempts" help:"It dies with more attempts than this inside it, served or queued."`
	Restart time.Duration `key:"restart" is:"required" above:"0s" help:"How long it is down."`
}

// WarmUp models a cold cache, which multiplies work time by up to Slowdown. Only successful attempts that are not abandoned
// count towards Successes.
type WarmUp struct {
	Slowdown   float64 `key:"slowdown" is:"required" min:"1" max:"1e6" help:"Multiplies the time of work while the cache is empty."`
	Successes  int     `key:"successes" is:"required" min:"1" help:"Successes in time that fill it, along a straight line."`
	StartsCold bool    `key:"starts_cold" help:"The cache is empty when the run begins."`
}

// Autoscale adds workers, and then replicas, to reduce utilisation to Target. It never scales down.
type Autoscale struct {
	Max         int           `key:"max" min:"1" above:"0" max:"1e9" unit:"workers" help:"The most workers in each replica. Left out, none are added."`
	MaxReplicas int           `key:"max_replicas" min:"1" above:"0" max:"10000" unit:"replicas" help:"The most replicas. New ones start with a cold cache. Left out, none are added."`
	Target      float64       `key:"target" default:"0.7" is:"share" above:"0" help:"The share of time that workers should be busy."`
	Every       time.Duration `key:"every" default:"15s" min:"1ms" help:"How often the load is checked."`
	Lag         time.Duration `key:"lag" default:"60s" min:"0s" help:"The time from a decision to scale until the new workers or replicas serve."`
}

// Call is a service's call to a dependency. If it fails after all retries, the calling attempt fails, unless Optional is set.
type Call struct {
	To string `key:"to" is:"required" help:"The dependency's name."`
	// Strategy is nil for "strategy: same", which selects the policy being compared.
	Strategy *strategies.Policy `key:"strategy" help:"The retry policy for this call, the name of one, or same for the strategy being compared. Left out, it is none: one attempt."`
	Parallel bool               `key:"parallel" help:"The call starts together with the one before it."`
	// Share is nil if every request makes the call.
	Share    *float64 `key:"share" is:"share" help:"The share of requests that make the call, such as a cache's miss rate. It is drawn once for a request, and holds for its retries. Left out, all."`
	Optional bool     `key:"optional" help:"Its failure does not fail the attempt."`
}
