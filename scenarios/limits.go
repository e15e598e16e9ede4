package scenarios

import (
	"cmp"
	"math"
	"strings"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/limits"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/internal/engine/retry"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

// checkStepCount returns an error if the total rate step count of sc exceeds limits.Steps. The resolved form inlines all steps,
// and must be parseable.
func checkStepCount(top schema.Location, sc *Scenario) error {
	steps := sc.Observed.CountSteps()
	for _, g := range listGroups(top, &sc.Config) {
		steps += len(g.Rate)
	}
	for _, s := range sc.Strategies {
		for _, setting := range s.Set {
			steps += strings.Count(setting.Value, "[")
		}
	}
	if steps > limits.Steps {
		return top.Get("clients").Get("rate").Errorf("the total step count of all rates, including observed, is %d, expected at most %d: export a shorter time range, or use a longer sampling interval", steps, limits.Steps)
	}
	return nil
}

// checkWorkLimits returns an error if the total run count or estimated request count of r.compared exceeds its limit. runs is
// the run count per strategy.
func (r *reader) checkWorkLimits(top schema.Location, runs int) error {
	if total := runs * len(r.compared); total > limits.Runs {
		return top.Get("runs").Errorf("totals %d runs over %d strategies, expected at most %d", total, len(r.compared), limits.Runs)
	}
	var total float64
	for _, c := range r.compared {
		requests := estimateTotalRequests(c.config)
		if requests > sim.MaxRequests {
			return top.Get("clients").Errorf("a run would generate about %.2g requests, expected at most %.0g: shorten duration, or lower the request rate", requests, float64(sim.MaxRequests))
		}
		if err := r.checkReplicaEventLimits(top, c.config, requests); err != nil {
			return err
		}
		for _, s := range c.config.Services() {
			if a := s.Autoscale; a != nil && c.config.Duration/a.Every > sim.MaxRequests/10 {
				return top.Get("duration").Errorf("requires %d autoscaler evaluations of %s, one every %s, expected at most %d: increase autoscale.every",
					int64(c.config.Duration/a.Every), s.Name, schema.FormatDuration(a.Every), int64(sim.MaxRequests/10))
			}
			if h := s.HealthCheck; h != nil {
				probes := estimateProbeCount(h, c.config.Duration, computeMaxReplicas(c.config, s.Name))
				if probes > sim.MaxRequests {
					return top.Get("duration").Errorf("requires about %.2g health checks of %s in a run, expected at most %.0g: increase health_check.every",
						probes, s.Name, float64(sim.MaxRequests))
				}
				requests += probes
			}
		}
		total += requests * float64(runs)
	}
	if total > limits.TotalRequests {
		return top.Get("runs").Errorf("all runs combined would generate about %.2g requests, expected at most %.0g: lower runs, shorten duration or compare fewer strategies", total, float64(limits.TotalRequests))
	}
	return nil
}

// checkClientState returns an error if the per-instance breakers or balancers of strategy c exceed their memory limits.
func checkClientState(top schema.Location, c *comparedStrategy) error {
	var bytes int64
	pairs := 0
	addBalancers := func(at schema.Location, p *strategies.Policy, instances int, to string) error {
		if !hasPerInstanceBalancer(p) {
			return nil
		}
		replicas := computeMaxReplicas(c.config, to)
		if replicas > 1 {
			pairs += instances * replicas
		}
		if pairs > sim.MaxBalancedPairs {
			return at.Errorf("with the strategy %s, %d callers each balance over %d replicas of %s, expected a total of at most %d for callers x replicas: lower either count, or set balancer.shared: true",
				input.Quote(c.Name), instances, replicas, to, sim.MaxBalancedPairs)
		}
		return nil
	}
	for _, g := range listGroups(top, c.config) {
		count := g.at.Get("count")
		policy, owner := g.selectPolicy(c)
		for p := policy; p != nil; p = p.Inner {
			if p.Breaker != nil {
				bytes += retry.EstimateBreakerBytes(p.Breaker, g.Count)
			}
		}
		if bytes > sim.MaxBytes {
			return count.Errorf("with %s, the per-client breakers require %d MB, expected at most %d MB: lower count or last_calls",
				owner, bytes/input.MB, sim.MaxBytes/input.MB)
		}
		if err := addBalancers(count, policy, g.Count, sim.ServiceName); err != nil {
			return err
		}
	}
	for _, s := range listServices(top, c.config) {
		callers := computeMaxReplicas(c.config, s.name)
		for i, call := range s.Calls {
			if err := addBalancers(s.at.Get("calls").GetItem(i), cmp.Or(call.Strategy, &c.Policy), callers, call.To); err != nil {
				return err
			}
		}
	}
	return nil
}

// hasPerInstanceBalancer reports whether p creates one balancer per client instance. The innermost policy with a balancer takes
// precedence.
func hasPerInstanceBalancer(p *strategies.Policy) (own bool) {
	for ; p != nil; p = p.Inner {
		if p.Balancer != nil {
			own = !p.Balancer.Shared
		}
	}
	return own
}

// estimateTotalRequests returns the approximate number of requests in one run of cfg.
func estimateTotalRequests(cfg *sim.Config) float64 {
	total := estimateGroupRequests(&cfg.Clients, cfg)
	for i := range cfg.Background {
		total += estimateGroupRequests(&cfg.Background[i].Clients, cfg)
	}
	return total
}

func estimateGroupRequests(g *sim.Clients, cfg *sim.Config) float64 {
	count := float64(g.Count)
	seconds := (cfg.Duration - g.Start).Seconds()
	var n float64
	switch g.Arrival {
	case sim.Poisson:
		n = g.Rate.Requests(cfg.Duration) - g.Rate.Requests(g.Start)
	case sim.Periodic:
		n = count * math.Ceil(seconds/g.Every.Seconds())
	case sim.Closed:
		// The rate is bounded by the client cycle time and by the service capacity.
		s := &cfg.Service
		cycleSeconds := g.Think.Seconds() + 2*s.Latency.Seconds() + s.Time.Seconds()
		if cycleSeconds == 0 {
			return count // The rate depends on downstream calls; sim.Run enforces the same limit.
		}
		n = count + seconds*min(count/cycleSeconds, float64(s.Workers)*float64(s.Replicas)/s.Time.Seconds())
	default:
		n = count
	}
	return min(n, float64(g.Requests))
}
