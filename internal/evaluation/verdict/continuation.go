package verdict

import (
	"slices"
	"time"

	"example.com/retrystorm/internal/engine/timeseries"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

// continuation is the state of each group at the last checkpoint that a continued run reached.
type continuation struct {
	evidence  []Evidence
	decisions []decision
}

func (d decision) isInconclusive() bool { return d.inconclusive }

// continueRun continues the traffic to the first checkpoint at which every decision is conclusive.
func (r *run) continueRun(simulator Simulator) (c continuation) {
	baseline := r.getBaseline() // measured before Continue, so that simulations are not nested
	cfg := r.buildContinuedConfig()
	judge := newJudge(cfg, r.slo, r.duration)
	remaining := checkpointMultiples
	simulator.Continue(cfg, func(readings *timeseries.Readings) bool {
		for len(remaining) > 0 {
			checkpoint := time.Duration(remaining[0]) * r.duration
			if len(readings.At) == 0 || readings.At[len(readings.At)-1] < checkpoint {
				break
			}
			remaining = remaining[1:]
			c.evidence, c.decisions = judge.newRun(readings.TruncateAt(checkpoint), checkpoint, func() *Baseline { return baseline }).evaluateGroups()
			if !slices.ContainsFunc(c.decisions, decision.isInconclusive) {
				remaining = nil
			}
		}
		return len(remaining) == 0
	})
	return c
}

// buildContinuedConfig returns a copy of r.config with a longer duration, in which the state at r.duration persists: the rate
// is constant, active incidents are extended, and no later change or incident starts.
func (r *run) buildContinuedConfig() *sim.Config {
	cfg := *r.config
	cfg.Duration = min(MaxDurationMultiple*r.duration, sim.MaxDuration)
	cfg.Changes = slices.DeleteFunc(slices.Clone(cfg.Changes), func(c sim.Change) bool { return c.At >= r.duration })
	cfg.Background, cfg.Dependencies = slices.Clone(cfg.Background), slices.Clone(cfg.Dependencies)
	r.groups[0].continueTraffic(&cfg.Clients)
	for i := range cfg.Background {
		r.groups[i+1].continueTraffic(&cfg.Background[i].Clients)
	}
	extendActiveIncidents(&cfg.Service, r.duration, cfg.Duration)
	for i := range cfg.Dependencies {
		extendActiveIncidents(&cfg.Dependencies[i].Service, r.duration, cfg.Duration)
	}
	return &cfg
}

func (g *group) continueTraffic(clients *sim.Clients) {
	clients.Rate = trimRate(clients.Rate, g.duration)
	if g.continuing {
		clients.Requests = strategies.Unlimited
	}
}

// hasTrafficStopped reports whether the rate of g is 0 at g.duration, so that a continuation adds no requests to g.
func (g *group) hasTrafficStopped() bool {
	clients := &g.config.Clients
	if g.index > 0 {
		clients = &g.config.Background[g.index-1].Clients
	}
	rate := trimRate(clients.Rate, g.duration)
	return len(rate) > 0 && rate[len(rate)-1].PerSecond == 0
}

// extendActiveIncidents removes the incidents of s that start at or after from, and extends those that are active at from to
// last at least until.
func extendActiveIncidents(s *sim.Service, from, until time.Duration) {
	s.Incidents = slices.DeleteFunc(slices.Clone(s.Incidents), func(in sim.Incident) bool { return in.At >= from })
	for i := range s.Incidents {
		if in := &s.Incidents[i]; in.Stagger == 0 && in.At+in.For >= from {
			in.For = max(in.For, until)
		}
	}
}

// trimRate returns the steps of rate that start before end.
func trimRate(rate sim.Rate, end time.Duration) sim.Rate {
	if i := slices.IndexFunc(rate, func(step sim.Step) bool { return step.From >= end }); i >= 0 {
		return rate[:i]
	}
	return rate
}
