package scenarios

import (
	"slices"
	"time"

	"example.com/retrystorm/internal/config/limits"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/sim"
)

// replicaWorkFormat is the first format that enforces limits.Probes and limits.IncidentUpdates.
const replicaWorkFormat = 3

// checkReplicaEventLimits returns an error if the health probe or incident update count of cfg exceeds its limit. These events
// do not scale with requestCount, and could dominate the run time.
func (r *reader) checkReplicaEventLimits(top schema.Location, cfg *sim.Config, requestCount float64) error {
	var probeCount, updateCount float64
	maxProbeCount := limits.Probes + limits.ProbesPerRequest*requestCount
	for _, s := range listServices(top, cfg) {
		replicaCount := computeMaxReplicas(cfg, s.name)
		if s.HealthCheck != nil {
			probeCount += estimateProbeCount(s.HealthCheck, cfg.Duration, replicaCount)
		}
		updateCount += estimateIncidentUpdates(s.Incidents, replicaCount, 2*cfg.Duration)
		switch {
		case probeCount > maxProbeCount:
			return r.downgradeErrorBeforeFormat(replicaWorkFormat, s.at.Get("health_check").Errorf(
				"a run would send about %.2g probes, expected at most %d million plus %d per request: increase health_check.every, lower replicas or shorten duration",
				probeCount, limits.Probes/1_000_000, limits.ProbesPerRequest))
		case updateCount > limits.IncidentUpdates:
			return r.downgradeErrorBeforeFormat(replicaWorkFormat, s.at.Get("incidents").Errorf(
				"%d incidents on %d replicas require about %.2g incident updates in a run, expected at most %d million: reduce the incident count, the incident overlap or replicas",
				len(s.Incidents), replicaCount, updateCount, limits.IncidentUpdates/1_000_000))
		}
	}
	return nil
}

// estimateIncidentUpdates evaluates countIncidentUpdates for incidents up to horizon on evenly spaced replicas, and
// extrapolates the total to replicaCount.
func estimateIncidentUpdates(incidents []sim.Incident, replicaCount int, horizon time.Duration) float64 {
	const maxSampleCount = 16
	sampleCount := min(replicaCount, maxSampleCount)
	total := 0
	for i := range sampleCount {
		total += countIncidentUpdates(incidents, (2*i+1)*replicaCount/(2*sampleCount), replicaCount, horizon)
	}
	return float64(total) * float64(replicaCount) / float64(max(sampleCount, 1))
}

// countIncidentUpdates sums the number of active incidents, counted as at least 1, over the distinct times up to
// horizon at which an incident starts or ends on the replica at replicaIndex.
func countIncidentUpdates(incidents []sim.Incident, replicaIndex, replicaCount int, horizon time.Duration) (count int) {
	var starts, ends []float64
	for _, in := range incidents {
		if replicaIndex < in.Replicas.CountReplicas(replicaCount) {
			start := float64(in.At) + float64(in.Stagger)*float64(replicaIndex)
			starts = append(starts, start)
			ends = append(ends, start+float64(in.For+in.Recover))
		}
	}
	slices.Sort(starts)
	slices.Sort(ends)
	times := slices.Concat(starts, ends)
	slices.Sort(times)
	for _, at := range slices.Compact(times) {
		if at > float64(horizon) {
			break
		}
		startedCount, _ := slices.BinarySearch(starts, at+1)
		endedCount, _ := slices.BinarySearch(ends, at+1)
		count += max(startedCount-endedCount, 1)
	}
	return count
}

// estimateProbeCount returns the number of health probes that check sends to replicaCount replicas in duration.
func estimateProbeCount(check *sim.HealthCheck, duration time.Duration, replicaCount int) float64 {
	return float64(duration/check.Every) * float64(replicaCount)
}
