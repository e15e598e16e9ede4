package scenarios

import (
	"cmp"

	"example.com/retrystorm/internal/config/limits"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

const maxWorkers = 1e9

// checkService validates the constraints between the keys of s.
func (r *reader) checkService(s service, cfg *sim.Config) error {
	switch {
	case len(s.Incidents) > limits.Incidents:
		return s.at.Get("incidents").Errorf("has %d items, expected at most %d", len(s.Incidents), limits.Incidents)
	case len(s.Calls) > sim.MaxCalls:
		return s.at.Get("calls").Errorf("has %d items, expected at most %d", len(s.Calls), sim.MaxCalls)
	}
	err := cmp.Or(checkThroughput(s.at.Get("throughput"), s.Service), checkAutoscale(s), checkBalancer(s.at.Get("balancer"), s.Balancer))
	if err != nil {
		return err
	}
	if s.RateLimit != nil {
		if err := checkRateLimit(s.at.Get("rate_limit"), s.RateLimit); err != nil {
			return err
		}
	}
	if err := r.checkIncidents(s, cfg); err != nil {
		return err
	}
	r.addIneffectiveKeyNotes(s, cfg)
	return nil
}

func checkThroughput(at schema.Location, s *sim.Service) error {
	if s.Throughput == 0 {
		return nil
	}
	switch workers := computeWorkerCount(s); {
	case s.Cores > 0:
		return at.Errorf("conflicts with cores (%v), which sets the capacity to cores / time: set only one of them", s.Cores)
	case workers < 1:
		return at.Errorf("is %g, which requires a time above 0s: set time, or limit the throughput with rate_limit", s.Throughput)
	case workers > maxWorkers:
		return at.Errorf("requires %.3g workers, expected at most %.0f", s.PoolSize(), maxWorkers)
	case workers != s.Workers:
		return at.Errorf("requires %d workers, but Workers is %d: in Go, set Workers to PoolSize rounded up, or Throughput to 0", workers, s.Workers)
	}
	return nil
}

func checkAutoscale(s service) error {
	a := s.Autoscale
	at := s.at.Get("autoscale")
	unlimited := s.Workers == strategies.Unlimited
	switch {
	case a == nil:
	case a.Max == 0 && a.MaxReplicas == 0:
		return at.Errorf("has no upper limit, expected max (workers in each replica) or max_replicas")
	case unlimited && a.Max > 0:
		return at.Get("max").Errorf("is %d, but workers is unlimited: set workers to a number, or use max_replicas", a.Max)
	case unlimited && s.Cores == 0:
		return at.Get("max_replicas").Errorf("requires a utilisation, which is undefined with unlimited workers: set workers to a number, or set cores")
	case a.Max > 0 && a.Max < s.Workers:
		return at.Get("max").Errorf("is %d, expected at least workers (%d), since it includes the initial workers of a replica", a.Max, s.Workers)
	case a.MaxReplicas > 0 && a.MaxReplicas < s.Replicas:
		return at.Get("max_replicas").Errorf("is %d, expected at least replicas (%d), since it includes the initial replicas", a.MaxReplicas, s.Replicas)
	}
	return nil
}

func checkRateLimit(at schema.Location, l *sim.RateLimit) error {
	if err := checkLimiterKeys(at, l.Rate > 0, l.Burst > 0, l.Quota > 0, l.Per > 0); err != nil {
		return err
	}
	return checkLimiterCost(at.Get("cost"), l.Cost, l.Burst, l.Quota)
}

// checkLimiterKeys returns an error unless exactly one pair of keys is present: rate and burst, or quota and per. Each boolean
// parameter is true if its key is present.
func checkLimiterKeys(at schema.Location, rate, burst, quota, per bool) error {
	switch {
	case (rate || burst) && (quota || per):
		return at.Errorf("has keys of both limiter types, expected a token bucket (rate and burst) or a fixed window (quota and per), not both")
	case rate && !burst:
		return at.Get("burst").Errorf("is required with rate: expected the bucket capacity in tokens")
	case burst && !rate:
		return at.Get("rate").Errorf("is required with burst: expected the refill rate in tokens per second")
	case quota && !per:
		return at.Get("per").Errorf("is required with quota: expected the window length, such as 1m")
	case per && !quota:
		return at.Get("quota").Errorf("is required with per: expected the number of tokens per window")
	case !rate && !quota:
		return at.Errorf("sets no limit, expected rate and burst, or quota and per")
	}
	return nil
}

func checkLimiterCost(at schema.Location, cost, burst, quota float64) error {
	switch {
	case burst > 0 && cost > burst:
		return at.Errorf("cost (%g) exceeds burst (%g), so every attempt would be throttled: raise burst to at least %[1]g", cost, burst)
	case quota > 0 && cost > quota:
		return at.Errorf("cost (%g) exceeds quota (%g), so every attempt would be throttled: raise quota to at least %[1]g", cost, quota)
	}
	return nil
}

func checkBalancer(at schema.Location, b *strategies.Balancer) error {
	switch {
	case b == nil:
	case b.SameReplica && (b.AvoidTried || b.EachOnce):
		return at.Get("same_replica").Errorf("conflicts with avoid_tried and each_once, which send a retry to another replica: set only one of them")
	case b.Eject != nil && b.Eject.MaxFor > 0 && b.Eject.Rule == strategies.MaxFails:
		return at.Get("eject").Get("max_for").Errorf("conflicts with rule: max-fails, whose ejection time is constant: remove max_for, or use rule: consecutive")
	case b.Eject != nil && b.Eject.MaxFor > 0 && b.Eject.MaxFor < b.Eject.For:
		return at.Get("eject").Get("max_for").Errorf("is %s, expected at least for (%s)", schema.FormatDuration(b.Eject.MaxFor), schema.FormatDuration(b.Eject.For))
	}
	return nil
}

func (r *reader) checkIncidents(s service, cfg *sim.Config) error {
	if len(s.Incidents) == 0 {
		return nil
	}
	replicas := cfg.StartingReplicas(&sim.Dependency{Name: s.name, Service: *s.Service})
	maxReplicas := computeMaxReplicas(cfg, s.name)
	unbounded := s.Cores == 0 && hasUnlimitedWorkers(s, cfg)
	for i := range s.Incidents {
		in := &s.Incidents[i]
		at := s.at.Get("incidents").GetItem(i)
		var err error
		switch {
		case in.Replicas.Count > replicas:
			err = at.Get("replicas").Errorf("is %d, expected at most %s.replicas (%d) or a percentage", in.Replicas.Count, s.at.Path, replicas)
		case computeTotalStagger(in, maxReplicas) > float64(sim.MaxDuration):
			err = at.Get("stagger").Errorf("is %s, expected a total offset of at most %s to the last replica",
				schema.FormatDuration(in.Stagger), schema.FormatDuration(sim.MaxDuration))
		case unbounded && in.Capacity > 0 && in.Capacity < 1:
			err = r.downgradeLegacyError(at.Get("capacity").Errorf(
				"has no effect, since a fraction of unlimited workers is still unlimited: set workers to a number, or use slowdown: %.3g", 1/in.Capacity))
		case s.WarmUp == nil: // With warm_up, every incident flushes the cache and so has an effect.
			r.collectIneffectiveIncident(at, in)
			if in.For == 0 && in.Recover == 0 { // Not an error, because 0s is a valid lower bound for a search over the for key.
				r.addNote("%s has for: 0s, and so has no effect", at.Path)
			}
		}
		if err != nil {
			return err
		}
		r.addLateStartNote(at, in.At, cfg.Duration)
	}
	return nil
}

// hasUnlimitedWorkers reports whether s has unlimited workers for the entire run.
func hasUnlimitedWorkers(s service, cfg *sim.Config) bool {
	return s.Workers == strategies.Unlimited && !isChangedPath(cfg, s.at.Path+".workers") && !isChangedPath(cfg, s.at.Path+".throughput")
}

// addIneffectiveKeyNotes adds a note for each key of s whose effect is reduced or disabled by another key.
func (r *reader) addIneffectiveKeyNotes(s service, cfg *sim.Config) {
	path := s.at.Path
	if s.Throughput > 0 && len(s.Calls) > 0 {
		r.addNote("%s.throughput excludes the duration of calls: the actual throughput is lower, since a worker blocks on its calls", path)
	}
	if s.RetryAfter == sim.AutoRetryAfter && s.RateLimit == nil && !isChangedPath(cfg, path+".rate_limit") {
		r.addNote("%s.retry_after: auto requires a rate_limit, and there is none, so no Retry-After is sent", path)
	}
	if maxReplicas := computeMaxReplicas(cfg, s.name); s.Balancer != nil && s.Balancer.Eject != nil && maxReplicas > 1 && s.Balancer.Eject.AtMost*float64(maxReplicas) < 0.999 {
		r.addNote("%s.balancer.eject.at_most is less than one of %d replicas, so none is ever ejected", path, maxReplicas)
	}
	if s.Cores > 0 && hasUnlimitedWorkers(s, cfg) && (s.Queue != strategies.Unlimited || s.QueueTimeout > 0 || s.Discipline != sim.FIFO) {
		r.addNote("%s has cores and no workers, so every attempt starts immediately and its queue is never used: set workers to limit concurrency", path)
	}
}
