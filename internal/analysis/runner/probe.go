package runner

import (
	"math"
	"slices"
	"time"

	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/sim"
)

// ScaleDisturbances returns a copy of t with each incident's duration multiplied by incidents, and each group's traffic by
// traffic.
func (t *Trial) ScaleDisturbances(incidents, traffic float64) *Trial {
	cfg := *t.Config
	cfg.Background = slices.Clone(cfg.Background)
	cfg.Dependencies = slices.Clone(cfg.Dependencies)
	scaleTraffic(&cfg.Clients, traffic)
	for i := range cfg.Background {
		scaleTraffic(&cfg.Background[i].Clients, traffic)
	}
	scaleIncidents(&cfg.Service, incidents)
	for i := range cfg.Dependencies {
		scaleIncidents(&cfg.Dependencies[i].Service, incidents)
	}
	return &Trial{Metrics: t.Metrics, Strategy: t.Strategy, Config: &cfg, Judge: verdict.NewJudge(&cfg, t.SLO), SLO: t.SLO,
		metricIndexes: t.metricIndexes, runner: t.runner, seed: t.seed}
}

func scaleTraffic(c *sim.Clients, factor float64) {
	if c.Arrival != sim.Poisson {
		c.Count = min(max(int(math.Round(float64(c.Count)*factor)), 1), sim.MaxClients)
	}
	c.Rate = slices.Clone(c.Rate)
	for i := range c.Rate {
		c.Rate[i].PerSecond *= factor
	}
}

func scaleIncidents(s *sim.Service, factor float64) {
	s.Incidents = slices.Clone(s.Incidents)
	for i := range s.Incidents {
		in := &s.Incidents[i]
		in.For = min(time.Duration(float64(in.For)*factor), sim.MaxDuration)
		in.Recover = min(time.Duration(float64(in.Recover)*factor), sim.MaxDuration)
	}
}
