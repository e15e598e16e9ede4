package advise

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

// subject describes the base strategy. It is the data of the template remedies.yaml.
type subject struct {
	Policy   *strategies.Policy
	Services []service
	// CountOmitted is set if the scenario omits clients.count, the number of client instances.
	CountOmitted bool

	// AnyCallerHasTimeout is set if the clients, a background group or a service have a timeout or a deadline.
	AnyCallerHasTimeout bool

	clients *sim.Clients
}

// service describes the main service or a dependency, with results from the screening runs.
type service struct {
	sim.Dependency
	// SafeQueue is the longest queue that drains in half of its callers' timeout.
	SafeQueue int
	saturated bool
}

// queuePerWorkerWithoutTimeout is the SafeQueue per worker of a service whose callers have no timeout.
const queuePerWorkerWithoutTimeout = 10

func newSubject(cfg *sim.Config, policy *strategies.Policy, screening *experiment.Strategy) *subject {
	s := &subject{Policy: policy, clients: &cfg.Clients}
	estimates := estimateThroughputs(cfg)
	timeouts := computeCallerTimeouts(cfg, policy)
	for _, d := range cfg.Services() {
		queueLimit := queuePerWorkerWithoutTimeout * countWorkers(&d)
		if timeout := timeouts[d.Name]; timeout < strategies.Forever {
			queueLimit = estimates[d.Name].rate * timeout.Seconds() / 2
			s.AnyCallerHasTimeout = true
		}
		measured := screening.Metrics
		if d.Name != sim.ServiceName {
			measured = screening.Services[d.Name].Metrics
		}
		entry := service{Dependency: d, SafeQueue: strategies.Unlimited}
		if queueLimit < math.MaxInt32 {
			entry.SafeQueue = int(math.Round(queueLimit))
		}
		entry.saturated = d.Cores > 0 || measured[metrics.PeakQueue].Max > 0 || measured[metrics.Refused].Max > 0 || measured[metrics.Crashes].Max > 0
		s.Services = append(s.Services, entry)
	}
	return s
}

func countWorkers(d *sim.Dependency) float64 {
	if d.Cores > 0 {
		return min(d.PoolSize(), float64(d.Cores))
	}
	return d.PoolSize()
}

// computeCallerTimeouts returns, by service name, the shortest timeout or deadline of its direct and indirect callers.
func computeCallerTimeouts(cfg *sim.Config, policy *strategies.Policy) map[string]time.Duration {
	computeEffectiveTimeout := func(p *strategies.Policy) time.Duration {
		shortest := strategies.Forever
		for p = cmp.Or(p, policy); p != nil; p = p.Inner {
			shortest = min(shortest, p.Timeout, p.Deadline)
		}
		return shortest
	}
	timeouts := map[string]time.Duration{sim.ServiceName: computeEffectiveTimeout(policy)}
	for _, g := range cfg.Background {
		timeouts[sim.ServiceName] = min(timeouts[sim.ServiceName], computeEffectiveTimeout(&g.Strategy))
	}
	for _, d := range cfg.Dependencies {
		timeouts[d.Name] = strategies.Forever
	}
	services := cfg.Services()
	for range cfg.Dependencies { // each pass propagates the timeouts by one layer
		for _, from := range services {
			for _, call := range from.Calls {
				timeouts[call.To] = min(timeouts[call.To], timeouts[from.Name], computeEffectiveTimeout(call.Strategy))
			}
		}
	}
	return timeouts
}

// throughputEstimate is the estimated service time and throughput of one replica, including its calls.
type throughputEstimate struct {
	workerSeconds float64 // worker time per attempt
	rate          float64 // attempts per second, limited by its workers or its slowest dependency
}

func estimateThroughputs(cfg *sim.Config) map[string]throughputEstimate {
	services := map[string]*sim.Dependency{}
	for _, d := range cfg.Services() {
		services[d.Name] = &d
	}
	estimates := map[string]throughputEstimate{}
	var estimateThroughput func(d *sim.Dependency) throughputEstimate
	estimateThroughput = func(d *sim.Dependency) throughputEstimate {
		if cached, ok := estimates[d.Name]; ok {
			return cached
		}
		p := throughputEstimate{workerSeconds: d.Time.Seconds(), rate: math.Inf(1)}
		for _, call := range d.Calls {
			callFraction := *cmp.Or(call.Share, new(1.0))
			next := estimateThroughput(services[call.To])
			p.workerSeconds += callFraction * next.workerSeconds
			p.rate = min(p.rate, next.rate*float64(services[call.To].Replicas)/float64(d.Replicas)/callFraction)
		}
		p.rate = min(p.rate, countWorkers(d)/p.workerSeconds)
		estimates[d.Name] = p
		return p
	}
	for _, d := range services {
		estimateThroughput(d)
	}
	return estimates
}

// ListBottlenecks returns the services that have cores, or that queued, refused or crashed.
func (s *subject) ListBottlenecks() []service {
	return slices.DeleteFunc(slices.Clone(s.Services), func(entry service) bool { return !entry.saturated })
}

// HasRetries reports whether a request may have more than one attempt.
func (s *subject) HasRetries() bool { return s.Policy.Attempts > 1 }

// HasTimeout reports whether the policy has a finite timeout or deadline.
func (s *subject) HasTimeout() bool {
	return min(s.Policy.Timeout, s.Policy.Deadline) < strategies.Forever
}

// HasRepeatedRequests reports whether a client makes more than one request, which budgets, breakers and throttles require.
func (s *subject) HasRepeatedRequests() bool { return s.clients.Arrival != sim.Herd }

// IgnoresRetryAfter reports whether the service sends Retry-After and the policy's retries ignore it.
func (s *subject) IgnoresRetryAfter() bool {
	return s.HasRetries() && s.Services[0].RetryAfter != 0 && s.Policy.RetryAfter == strategies.RetryAfterIgnore
}

// FormatWiderSpread returns the clients.spread that desynchronizes periodic clients, or "" if they are not synchronized.
func (s *subject) FormatWiderSpread() string {
	if s.clients.Arrival != sim.Periodic || s.clients.Count == 1 || s.clients.Spread >= s.clients.Every {
		return ""
	}
	return formatDuration(s.clients.Every)
}

// HasReplicas reports whether some service has more than one replica.
func (s *subject) HasReplicas() bool {
	return slices.ContainsFunc(s.Services, func(entry service) bool { return entry.Replicas > 1 })
}

// HasFullJitter reports whether the policy's backoff already has as much jitter as the jitter remedy.
func (s *subject) HasFullJitter() bool {
	p := s.Policy
	return p.Backoff == strategies.Decorrelated || p.Backoff == strategies.Exponential && p.Jitter.Low == 0 && p.Multiplier > 1
}

// Lower bounds that the jitter remedy applies to the policy's base, multiplier and cap.
const (
	minBase       = 100 * time.Millisecond
	minMultiplier = 2
	minCapFactor  = 16 // multiplies the base
)

// FormatBase returns the base of the jitter remedy.
func (s *subject) FormatBase() string { return formatDuration(max(s.Policy.Base, minBase)) }

// ComputeMultiplier returns the multiplier of the jitter remedy.
func (s *subject) ComputeMultiplier() float64 { return max(s.Policy.Multiplier, minMultiplier) }

// FormatCap returns the cap of the jitter remedy.
func (s *subject) FormatCap() string {
	return formatDuration(max(s.Policy.Cap, minCapFactor*max(s.Policy.Base, minBase)))
}

// typicalAttempts is the default attempt limit of most libraries.
const typicalAttempts = 3

// ComputeFewerAttempts returns the policy's attempts minus 1, and at most typicalAttempts.
func (s *subject) ComputeFewerAttempts() int { return min(s.Policy.Attempts-1, typicalAttempts) }

// ComputeMoreAttempts returns twice the policy's attempts and at least typicalAttempts, or 0 if they are unlimited.
func (s *subject) ComputeMoreAttempts() int {
	if s.Policy.Attempts == strategies.Unlimited {
		return 0
	}
	return max(2*s.Policy.Attempts, typicalAttempts)
}

// FormatKey returns the path of the service's key name, quoted for YAML.
func (s service) FormatKey(name string) string {
	if s.Name == sim.ServiceName {
		return strconv.Quote(s.Name + "." + name)
	}
	return strconv.Quote("dependencies." + s.Name + "." + name)
}

// SharesCores reports whether s has more workers than cores, so that attempts contend for CPU instead of queueing.
func (s service) SharesCores() bool { return s.Cores > 0 && s.Workers > s.Cores }

// AvoidsTried reports whether the service's load balancer already sends a retry to another replica.
func (s service) AvoidsTried() bool { return s.Balancer != nil && s.Balancer.AvoidTried }

// HasEjection reports whether the service's load balancer already ejects outliers.
func (s service) HasEjection() bool { return s.Balancer != nil && s.Balancer.Eject != nil }

// multiplyValue formats factor times value, which is a number or a duration. An unlimited value remains unlimited.
func multiplyValue(factor int, value any) (string, error) {
	switch v := value.(type) {
	case time.Duration:
		if v != strategies.Forever {
			v *= time.Duration(factor)
		}
		return formatDuration(v), nil
	case int:
		if v == strategies.Unlimited {
			return "unlimited", nil
		}
		return strconv.Itoa(factor * v), nil
	case float64:
		return strconv.FormatFloat(float64(factor)*v, 'f', -1, 64), nil
	}
	return "", fmt.Errorf("value %v has type %T, expected an int, a float64 or a time.Duration", value, value)
}

func formatDuration(d time.Duration) string {
	if d == strategies.Forever {
		return "unlimited"
	}
	return schema.FormatDuration(d)
}
