package sim

import (
	"fmt"
	"slices"
	"time"
	"unsafe"

	"example.com/retrystorm/strategies"
)

// service is the runtime state of a named [Service]: its replicas and their shared state.
type service struct {
	e     *engine
	index uint32
	name  string
	path  string   // prefix of its keys in Assignment.Key
	cfg   *Service // a per-run copy, which timed changes and autoscaling modify
	calls []*client

	// replicas is allocated for the maximum replica count. Only the first size receive traffic.
	replicas    []replica
	size        int
	initialSize int
	rotation    rotation
	balancer    *balancer   // the shared balancer, created on first use
	balancers   []*balancer // all balancers that target this service

	canCrash   bool          // its replicas maintain replica.serving
	needsKey   bool          // requests to it carry a requestKey
	lastCommit time.Duration // time of the latest successful attempt
	autoscaler autoscaler
	serviceStats

	time, latency sampler
	errorRNG      bernoulliSampler
	schedulerRNG  *bernoulliSampler // only with cores
	probeRNG      stream
	probeTime     *sampler // nil without a health check
}

func addServices(e *engine, compared *strategies.Policy) error {
	all := e.cfg.Services()
	for i := range all {
		svc := &service{e: e, index: uint32(i), name: all[i].Name, path: all[i].formatPath(), cfg: &all[i].Service}
		svc.record = &e.record.Services[i]
		e.services = append(e.services, svc)
		e.changes.addServiceSettings(svc)
	}
	markKeyedServices(e.services)
	e.changes.applyInitialValues()
	for _, svc := range e.services {
		if err := svc.start(); err != nil {
			return err
		}
	}
	for _, svc := range e.services {
		if err := svc.addCalls(compared); err != nil {
			return err
		}
	}
	return nil
}

// start seeds the random streams and creates the replicas. Changing a stream label changes the results for every seed.
func (svc *service) start() error {
	e, cfg := svc.e, svc.cfg
	svc.time.init(cfg.Time, e.seed, svc.name+" time")
	svc.latency.init(cfg.Latency, e.seed, svc.name+" latency")
	svc.errorRNG.seed(e.seed, svc.name+" luck")
	if cfg.Cores > 0 {
		svc.schedulerRNG = new(bernoulliSampler)
		svc.schedulerRNG.seed(e.seed, svc.name+" scheduler")
	}
	if cfg.HealthCheck != nil {
		svc.initProbes()
	}
	svc.canCrash = cfg.Crash != nil || cfg.HealthCheck != nil && cfg.HealthCheck.Restart > 0
	cfg.Replicas = max(cfg.Replicas, 1)
	svc.initialSize = cfg.Replicas
	maxReplicas := cfg.Replicas
	if cfg.Autoscale != nil {
		maxReplicas = max(maxReplicas, cfg.Autoscale.MaxReplicas)
		svc.scheduleScaling()
	}
	if scheduled, ok := e.changes.findMaxScheduledValue(svc.path, "replicas"); ok {
		maxReplicas = max(maxReplicas, int(scheduled))
	}
	if err := e.checkLimits(int64(maxReplicas) * int64(unsafe.Sizeof(replica{}))); err != nil {
		return err
	}
	svc.replicas = make([]replica, maxReplicas)
	svc.rotation = newRotation(maxReplicas)
	var incidentOrder []uint16
	for i := range svc.replicas {
		svc.replicas[i].init(svc, i)
		incidentOrder = sortIncidents(cfg.Incidents, i, incidentOrder)
		svc.replicas[i].pendingIncidents = incidentOrder
	}
	svc.resize(cfg.WarmUp != nil && !cfg.WarmUp.StartsCold)
	return nil
}

func (svc *service) addCalls(compared *strategies.Policy) error {
	e := svc.e
	svc.record.Calls = make([]Counters, len(svc.cfg.Calls))
	for i := range svc.cfg.Calls {
		call := &svc.cfg.Calls[i]
		policy := call.Strategy
		if policy == nil {
			policy = compared
		}
		target := e.services[slices.IndexFunc(e.services, func(other *service) bool { return other.name == call.To })]
		owner := clientOwner{call: call, caller: svc, target: target, counters: &svc.record.Calls[i], instances: len(svc.replicas)}
		c, err := addClient(e, owner, fmt.Sprint(svc.name, " call ", i), policy)
		if err != nil {
			return err
		}
		svc.calls = append(svc.calls, c)
		e.changes.addClientSettings(fmt.Sprint(svc.path, ".calls.", i, ".strategy"), c)
		if call.Strategy == nil {
			e.changes.addClientSettings(comparedPath, c)
		}
	}
	return nil
}

// resize sets the number of active replicas to cfg.Replicas. A removed replica drains its attempts. If warm is set, an added
// replica starts with a full cache.
func (svc *service) resize(warm bool) {
	svc.updateExpectedArrivals()
	from, to := svc.size, svc.cfg.Replicas
	svc.size = to
	for i := from; i < to; i++ {
		svc.replicas[i].start(warm)
		for _, b := range svc.balancers {
			b.resetOutliers(i)
		}
	}
	for i := min(from, to); i < max(from, to); i++ {
		svc.replicas[i].updateRotation()
	}
	if to < from {
		for _, b := range svc.balancers {
			b.enforceEjectionCap()
		}
	}
	svc.record.Replicas = max(svc.record.Replicas, to)
}

// reconfigure applies the current cfg to the replicas.
func (svc *service) reconfigure() {
	if svc.cfg.Replicas != svc.size {
		svc.resize(false)
	}
	for i := range svc.getStartedReplicas() {
		r := &svc.replicas[i]
		r.configureLimiter()
		r.updateCondition()
	}
}

// getStartedReplicas returns the replicas that are or have been active.
func (svc *service) getStartedReplicas() []replica { return svc.replicas[:svc.record.Replicas] }

// countActiveBalancers returns the number of balancers in use, at least 1. Client-side balancers count once per instance.
func (svc *service) countActiveBalancers() (n int) {
	for _, b := range svc.balancers {
		if b.owner == nil {
			n++
		} else {
			n += b.owner.countActiveInstances()
		}
	}
	return max(n, 1)
}

// countBalancerRefusal counts an attempt that was refused because no replica was in rotation.
func (svc *service) countBalancerRefusal() {
	svc.record.Arrived++
	svc.record.Refused++
}
