package constraint

import (
	"slices"
	"strings"
	"time"

	"example.com/retrystorm/internal/analysis/runner"
	"example.com/retrystorm/internal/engine/timeseries"
	"example.com/retrystorm/internal/evaluation/condition"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

// stoppedError ends a run that can no longer pass.
type stoppedError struct{ checkResult }

func (e *stoppedError) Error() string { return "run stopped early with the fault: " + e.faults[0] }

// boundFunc returns the most favourable final value that a metric can reach, given the record unfinished at the time now.
type boundFunc func(now time.Duration, unfinished *sim.Record) float64

// newStopRule returns a function for [sim.Options.Check] that stops one run of t once it cannot pass.
func (c *Checker) newStopRule(t *runner.Trial) func(time.Duration, *sim.Record) error {
	bounds := make([]boundFunc, len(c.Needs))
	for i, need := range c.Needs {
		bounds[i] = newBoundFunc(t, need)
	}
	judged := false
	return func(now time.Duration, unfinished *sim.Record) error {
		// The distance decreases as now and the success rate increase.
		remainingRatio := 1 - now.Seconds()/(2*t.Config.Duration.Seconds())
		failureRatio := 1 - float64(unfinished.Clients.Succeeded)/float64(max(unfinished.Clients.Requests, 1))
		for i, need := range c.Needs {
			if bounds[i] != nil && !need.IsMet("", bounds[i](now, unfinished)) {
				return newStoppedError(formatViolatedCondition(need), remainingRatio+failureRatio)
			}
		}
		// A retry storm may continue until twice the duration, but its verdict is determined when the traffic ends.
		if !judged && hasFinalReadings(&unfinished.Readings, t.Config.Duration) {
			judged = true
			if t.Judge.HasConclusiveStuckVerdict(&unfinished.Readings) {
				return newStoppedError(string(verdict.Stuck), 1+remainingRatio+failureRatio)
			}
		}
		return nil
	}
}

func newStoppedError(fault string, distance float64) error {
	var stopped stoppedError
	stopped.addFault(fault, distance)
	return &stopped
}

// hasFinalReadings reports whether r ends at duration with all traffic continuing, so that the verdict uses no later reading.
func hasFinalReadings(r *timeseries.Readings, duration time.Duration) bool {
	return len(r.At) > 0 && r.At[len(r.At)-1] == duration &&
		!slices.ContainsFunc(r.Groups, func(g timeseries.GroupReadings) bool { return !g.Continuing })
}

// monotonicMetrics lists the metrics that never decrease during a run, in addition to those that start with "failed".
var monotonicMetrics = []string{
	metrics.Requests, metrics.Succeeded, metrics.Attempts, metrics.Duplicates, metrics.Hedges, metrics.BreakerTrips,
	metrics.Refused, metrics.Dropped, metrics.Crashes, metrics.PeakRate, metrics.PeakSimultaneous,
}

// newBoundFunc returns the bound for need, or nil if need can be decided only at the end of a run. A bound is never NaN.
func newBoundFunc(t *runner.Trial, need condition.Condition) boundFunc {
	atMost := strings.HasPrefix(need.Op, "<")
	atLeast := strings.HasPrefix(need.Op, ">")
	switch requests := computeMaxRequests(&t.Config.Clients); {
	case atMost && (slices.Contains(monotonicMetrics, need.Path) || strings.HasPrefix(need.Path, metrics.Failed)):
		metric := &t.Metrics[t.FindIndex(need.Path)]
		return func(_ time.Duration, r *sim.Record) float64 { return metric.ComputeValue(&metrics.Run{Record: r}) }
	case atMost && need.Path == metrics.FinishedMs:
		return func(now time.Duration, r *sim.Record) float64 {
			if r.Clients.Requests > r.Clients.Succeeded+r.Clients.Failures() {
				return sim.Milliseconds(now)
			}
			return sim.Milliseconds(r.Clients.LastEnded)
		}
	case atLeast && need.Path == metrics.SuccessRate && requests != strategies.Unlimited:
		return func(_ time.Duration, r *sim.Record) float64 {
			return float64(int64(requests)-r.Clients.Failures()) / float64(requests)
		}
	}
	return nil
}

// computeMaxRequests returns the request count of clients if they are a herd or a batch, and otherwise [strategies.Unlimited].
func computeMaxRequests(clients *sim.Clients) int {
	if clients.Arrival == sim.Herd {
		return min(clients.Count, clients.Requests)
	}
	return clients.Requests
}
