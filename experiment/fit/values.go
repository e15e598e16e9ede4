package fit

import (
	"fmt"
	"math"
	"slices"
	"time"

	"example.com/retrystorm/sim"
)

// buildScenarioValues converts e to scenario keys, each with its Basis and Reason.
func (e *estimate) buildScenarioValues(stages []*stage) []Value {
	capacity := e.computeCapacity()
	values := []Value{
		{"clients", "{arrival: poisson, rate: " + formatNumber(0.7*capacity) + "}", Assumed, "70% of the capacity below. Put your own traffic here"},
		e.buildWorkerPoolValue(), e.buildServiceTimeValue(),
	}
	addValue := func(key, text string, basis Basis, reason string, args ...any) {
		values = append(values, Value{"service." + key, text, basis, fmt.Sprintf(reason, args...)})
	}
	if e.discipline == lifo {
		addValue("discipline", "lifo", Inferred, "under overload, new requests were served ahead of old ones")
	}
	switch {
	case e.limit > 0 && e.discipline == processorSharing:
		addValue("workers", fmt.Sprint(e.limit), Inferred, "requests were refused once about this many were in flight")
		addValue("queue", "0", Inferred, "those that it admitted shared the cores")
	case e.limit > 0:
		addValue("queue", fmt.Sprint(max(0, e.limit-int(math.Ceil(e.workers)))), Inferred, "requests were refused once about %d were in flight", e.limit)
	default:
		addValue("queue", "unlimited", Assumed, "the tests filled no queue. A real limit would change what happens in an overload")
	}
	if e.rateLimit > 0 {
		addValue("rate_limit", fmt.Sprintf("{rate: %s, burst: %.0f}", formatNumber(e.rateLimit), max(2, e.rateLimit/10)), Inferred,
			"it admitted this many a second and refused the rest, however many were in flight. The burst is assumed")
	}
	addValue("errors", formatNumber(e.errors), Measured, "the share of served requests that failed, apart from overload")
	if e.permanent > 0 {
		addValue("permanent", formatNumber(e.permanent), Measured, "the share answered with a 4xx status")
	}
	switch {
	case e.abandonmentKey != "":
		addValue(e.abandonmentKey, "true", Inferred, "it kept serving while the client timed out, so it drops work whose caller has gone")
	case slices.ContainsFunc(stages, (*stage).hasTimeouts):
		addValue("cancel", "false", Inferred, "dropping the work of callers that timed out does not fit the results better")
	default:
		addValue("cancel", "false", Assumed, "the client did not time out, so the tests cannot tell whether the service drops work whose caller has gone")
	}
	if !e.saturated && e.rateLimit == 0 {
		addValue("tested_up_to", formatNumber(capacity), Measured, "no test saturated the service, so its capacity is at least this many a second, and plan certifies no more")
	}
	return values
}

func (e *estimate) buildWorkerPoolValue() Value {
	pool := formatNumber(e.workers / e.mean.Seconds())
	switch {
	case !e.saturated:
		return Value{"service.workers", fmt.Sprint(math.Ceil(e.workers)), Assumed, "enough for the load that was tested. There may be more"}
	case e.discipline == processorSharing:
		return Value{"service.cores", fmt.Sprintf("%.0f", e.workers), Inferred, "with more than this many in flight, requests slowed each other down. That is a capacity of " + pool + " a second"}
	case e.workers != math.Round(e.workers):
		return Value{"service.throughput", pool, Measured, fmt.Sprintf("attempts served a second at saturation, which is %.3g at once", e.workers)}
	}
	return Value{"service.workers", fmt.Sprintf("%.0f", e.workers), Inferred, "requests waited once this many were in flight. That is a capacity of " + pool + " a second"}
}

func (e *estimate) buildServiceTimeValue() Value {
	quantiles := slices.Clone(e.unqueuedQuantiles)
	for i := range quantiles {
		quantiles[i].Time = time.Duration(min(float64(quantiles[i].Time)*float64(e.mean)/float64(max(e.unqueuedMean, 1)), float64(sim.MaxDuration)))
	}
	text, hasQuantiles := formatDistribution(e.mean, quantiles)
	v := Value{"service.time", text, Measured, fmt.Sprintf("the latency of %s requests that did not queue, including network time", formatCount(e.sampleCount))}
	if e.mayHaveQueued {
		v.Reason = "the latency at the lowest load tested, including network time and any queueing"
	}
	if change := float64(e.mean)/float64(max(e.unqueuedMean, 1)) - 1; math.Abs(change) >= 0.0005 {
		v.Reason += fmt.Sprintf(", scaled by %+.1f%% to agree with the other requests", 100*change)
	}
	if !hasQuantiles {
		v.Reason += ". Only the mean is known, and the exponential shape is assumed"
	}
	return v
}
