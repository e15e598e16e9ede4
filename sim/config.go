package sim

import (
	"slices"
	"time"

	"example.com/retrystorm/internal/config/defaults"
	"example.com/retrystorm/strategies"
)

// Upper limits on the values in a [Config]. Package scenarios enforces them before any run.
const (
	MaxDuration = 366 * 24 * time.Hour // maximum of Config.Duration and of every other time in a Config
	MaxClients  = 10_000_000           // maximum of Clients.Count
	MaxServices = 200                  // maximum service count, including Config.Service
	MaxGroups   = 100                  // maximum length of Config.Background
	MaxCalls    = 50                   // maximum length of Service.Calls
	MaxReplicas = 10_000               // maximum of Service.Replicas
	MaxChanges  = 1000                 // maximum length of Config.Changes
	// MaxBalancedPairs bounds client instances x replicas under client-side balancing.
	MaxBalancedPairs = 10_000_000
	MaxInner         = 5             // maximum nesting depth of Policy.Inner
	MaxRequests      = 1_000_000_000 // maximum expected request count of one run
)

// Config describes the simulated system: the clients, and the services that they call. Initialise it with [DefaultConfig].
// [Run] requires a valid Config; package scenarios validates it.
type Config struct {
	Duration     time.Duration `key:"duration" default:"60s" above:"0s" help:"Requests begin before this. The run goes on until they have ended and the services are idle, for at most as long again."`
	Window       time.Duration `key:"window" default:"10ms" above:"0s" help:"How close together retries must be to count as simultaneous."`
	Clients      Clients       `key:"clients" help:"The clients whose strategies are compared."`
	Background   []Group       `key:"background" help:"Further groups of clients by name, each with a fixed strategy. They load the service and are reported separately."`
	Service      Service       `key:"service" is:"required" help:"The service that the clients call."`
	Dependencies []Dependency  `key:"dependencies" help:"Services by name that other services call."`
	Changes      []Change      `key:"changes" help:"What an operator does during the run: step or ramp a key, or flush a queue."`
}

// DefaultConfig returns a Config with every key at its default value. Service.Time has no default.
func DefaultConfig() Config { return defaults.New[Config]() }

// ServiceName is the name of [Config.Service]. It is not a valid dependency name.
const ServiceName = "service"

// Services returns c.Service, named [ServiceName], followed by c.Dependencies.
func (c *Config) Services() []Dependency {
	return append([]Dependency{{ServiceName, c.Service}}, c.Dependencies...)
}

// IncidentWindow returns the earliest At and the latest At+For of the incidents, at any service,
// that start earlier than before. ok is false if there is none.
func (c *Config) IncidentWindow(before time.Duration) (from, to time.Duration, ok bool) {
	from = before
	for _, d := range c.Disturbances() {
		if d.Incident && d.From < before {
			from = min(from, d.From)
			to = max(to, d.To)
			ok = true
		}
	}
	return from, to, ok
}

// WithoutIncidents returns the baseline config: a copy of c with Incidents cleared in every service.
func (c *Config) WithoutIncidents() *Config {
	baseline := *c
	baseline.Service.Incidents = nil
	baseline.Dependencies = slices.Clone(c.Dependencies)
	for i := range baseline.Dependencies {
		baseline.Dependencies[i].Incidents = nil
	}
	return &baseline
}

// Arrival is the arrival process of a group's requests.
type Arrival string

// Values of [Arrival], the arrival process in [Clients.Arrival].
const (
	Herd     Arrival = "herd"
	Poisson  Arrival = "poisson"
	Closed   Arrival = "closed"
	Periodic Arrival = "periodic"
)

// Clients is a group of identically configured client instances.
type Clients struct {
	Count     int           `key:"count" mistaken:"clients,number" default:"1" min:"1" max:"10000000" unit:"clients" help:"Client instances. Each has its own budget and breaker."`
	Arrival   Arrival       `key:"arrival" is:"selector" default:"herd" choices:"herd,poisson,closed,periodic" help:"herd: one request each. poisson: rate a second in all. closed: the next request think after the last one ends. periodic: one each every."`
	Spread    time.Duration `key:"spread" kinds:"herd,closed,periodic" min:"0s" help:"First requests are uniform over this time."`
	Rate      Rate          `key:"rate" kinds:"poisson" is:"required" mistaken:"rps,qps" min:"0" max:"1e9" unit:"requests/s" help:"Requests a second in all: a number, steps such as [[0s, 40], [20s, 80]], or a monitoring export as {file: export.csv}."`
	Think     Time          `key:"think" kinds:"closed" min:"0s" help:"The pause from the end of a request to the next."`
	Every     time.Duration `key:"every" kinds:"periodic" is:"required" mistaken:"interval,period" above:"0s" help:"The time between one client's requests."`
	Requests  int           `key:"requests" default:"unlimited" min:"1" is:"limit" unit:"requests" help:"Stop after this many requests in all: a batch job."`
	Start     time.Duration `key:"start" min:"0s" help:"When the group begins. The steps of a rate still count from the start of the run."`
	Reconnect bool          `key:"reconnect" help:"Each request begins with its first backoff wait, as a client does that has lost its connection."`
}

// IsSequential reports whether each client has at most one request in flight, so that c.Count is an upper bound on concurrency.
func (c *Clients) IsSequential() bool { return c.Arrival == Herd || c.Arrival == Closed }

// Rate is a piecewise constant rate in requests per second, sorted by [Step.From].
// It is zero before the first step, and the last step lasts until the end of the run.
type Rate []Step

// Requests returns the expected number of requests from time 0 to until.
func (r Rate) Requests(until time.Duration) (n float64) {
	for _, step := range slices.Backward(r) {
		if step.From < until {
			n, until = n+step.PerSecond*(until-step.From).Seconds(), step.From
		}
	}
	return n
}

// Step sets the rate to PerSecond from the time From.
type Step struct {
	From      time.Duration
	PerSecond float64
}

// Group is a named group of background clients.
type Group struct {
	Name string
	Clients
	Strategy strategies.Policy `key:"strategy" help:"The group's retry policy, or the name of one."`
}

// Dependency is a named service that other services call.
type Dependency struct {
	Name string
	Service
}

// Change is a timed change: at the time At, it applies the assignments in Set and flushes the queues of the service Flush.
type Change struct {
	At    time.Duration `key:"at" is:"required" min:"0s" help:"When it happens."`
	Over  time.Duration `key:"over" min:"0s" help:"The keys in set move to their new values along a straight line over this time. Left out, they step."`
	Set   []Assignment  `key:"set" help:"New values by path, such as {service.rate_limit.rate: 50}."`
	Flush string        `key:"flush" help:"The service whose queues are emptied: service, or a dependency's name. Queued attempts are refused."`
}

// Assignment gives one key a new value. Key is one of these paths:
//
//   - service.KEY or dependencies.NAME.KEY, where KEY is workers, throughput, cores, replicas, queue,
//     or rate_limit followed by .rate, .burst, .cost, .quota or .per
//   - policy.KEY, background.NAME.strategy.KEY, or a service's path followed by .calls.N.strategy.KEY,
//     where KEY is attempts or timeout. policy is every strategy that is compared.
//
// A duration's Value is in nanoseconds, and "unlimited" is +Inf. A rate or a quota of 0 blocks every attempt.
// A service's rate_limit itself accepts only +Inf, which removes the limit. Setting rate or burst
// turns a quota into a token bucket, and setting quota or per does the reverse.
type Assignment struct {
	Key   string
	Value float64
}
