package experiment

import (
	"context"
	"errors"
	"slices"

	"example.com/retrystorm/internal/analysis/rank"
	"example.com/retrystorm/internal/analysis/runner"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/sim"
)

// If a scenario omits the key runs, a strategy stops early when more runs cannot change a conclusion. The decision uses only
// that strategy's runs, so it is independent of the other strategies and of the core count.

// stopCheckRunCounts lists the run counts at which the early-stopping condition is evaluated.
var stopCheckRunCounts = []int{detailedRunCount, 4, 5, 6, 8, 10}

const (
	defaultRuns = 20
	// minLargeRunAttempts is the minimum attempt count per run at which early stopping is enabled.
	minLargeRunAttempts = 100_000
	// The probes multiply and divide incident durations and traffic by these factors.
	probeIncidentFactor = 1.25
	probeTrafficFactor  = 1.03
)

func (c *comparison) canStopEarly() bool {
	sc := c.scenario
	return sc.RunsOmitted && sc.Runs == defaultRuns && len(sc.Expect) == 0
}

// hasLargeRuns reports whether the first run of s has at least minLargeRunAttempts attempts.
func (s *strategyRuns) hasLargeRuns() bool {
	var attempts float64
	for i, m := range s.Metrics {
		if m.Name == metrics.Attempts && m.Scope != metrics.Hop {
			attempts += s.Samples[0].Values[i]
		}
	}
	return attempts >= minLargeRunAttempts
}

// stopConvergedStrategies stops each strategy that has narrow intervals, and the same verdict under a stronger and a weaker
// disturbance. Equal verdicts alone are insufficient: near a stability threshold, a few runs may all recover although half of
// all runs are stuck.
func (c *comparison) stopConvergedStrategies(ctx context.Context) error {
	candidates := slices.DeleteFunc(c.listActiveStrategies(), func(s *strategyRuns) bool {
		return s.nearThreshold || !s.hasLargeRuns() || len(s.CountVerdicts()) > 1 || !rank.MeetsPrecisionTarget(&s.Runs, c.scenario.RankBy)
	})
	hasSameVerdict := make([]bool, 2*len(candidates))
	err := runner.ForEach(ctx, len(hasSameVerdict), func(ctx context.Context, i int) error {
		s := candidates[i/2]
		probe := s.ScaleDisturbances(probeIncidentFactor, probeTrafficFactor)
		if i%2 == 1 {
			probe = s.ScaleDisturbances(1/probeIncidentFactor, 1/probeTrafficFactor)
		}
		sample, err := probe.Run(ctx, len(s.Samples)+i%2)
		if _, exceedsLimit := errors.AsType[*sim.LimitError](err); exceedsLimit {
			return nil // only the probe exceeds the limit, so it counts as a different verdict
		}
		hasSameVerdict[i] = sample.Verdict == s.ComputeVerdict()
		return err
	})
	if err != nil {
		return err
	}
	for i, s := range candidates {
		s.stopped = hasSameVerdict[2*i] && hasSameVerdict[2*i+1]
		s.nearThreshold = !s.stopped
		if s.stopped {
			c.reportProgress(0, c.scenario.Runs-len(s.Samples))
		}
	}
	return nil
}
