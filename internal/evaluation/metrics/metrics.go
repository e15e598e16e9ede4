// Package metrics declares each metric once, and computes its value from the [sim.Record] and [verdict.Judgement] of one run.
package metrics

import (
	"math"
	"time"

	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/sim"
)

// Scope identifies the part of a scenario that a metric describes.
type Scope string

// Values of [Scope]. Each except Main is also the first segment of a metric's path.
const (
	Main       Scope = ""           // the compared clients and the service that they call
	Dependency Scope = "services"   // a dependency
	Background Scope = "background" // a background group
	Hop        Scope = "hops"       // one service's calls to another, named "FROM>TO"
)

// Metric is a named value that is computed from a run.
type Metric struct {
	Name, Label, Help string
	Unit              units.Unit
	Scope             Scope
	Part              string // the dependency, group or hop; empty for Main

	value func(*Run) float64
}

// Run holds the inputs from which metrics are computed.
type Run struct {
	*sim.Record
	verdict.Judgement
}

// Path returns the metric's name in conditions and columns: "attempts", "services.db.attempts".
func (m *Metric) Path() string {
	if m.Scope == Main {
		return m.Name
	}
	return string(m.Scope) + "." + m.Part + "." + m.Name
}

// FormatSiblingPath returns the path of the metric called name that has the same Scope and Part as m.
func (m *Metric) FormatSiblingPath(name string) string {
	return (&Metric{Name: name, Scope: m.Scope, Part: m.Part}).Path()
}

// ComputeValue returns the metric's value in r, or NaN if it is undefined.
func (m *Metric) ComputeValue(r *Run) float64 { return m.value(r) }

// declaration declares a metric that is computed from a part of a run, of type T.
type declaration[T any] struct {
	name, label string
	unit        units.Unit
	help        string
	value       func(T) float64
}

var requestMetrics = []declaration[*sim.Counters]{
	{Requests, "Requests", units.Count, "Requests begun: succeeded + failed + unfinished.", func(t *sim.Counters) float64 { return float64(t.Requests) }},
	{Succeeded, "Served", units.Count, "Requests that succeeded.", func(t *sim.Counters) float64 { return float64(t.Succeeded) }},
	{Failed, "Gave up", units.Count, "Requests that gave up.", func(t *sim.Counters) float64 { return float64(t.Failures()) }},
	declareFailureMetric(sim.OutOfAttempts, "Out of attempts", "had used all their attempts"),
	declareFailureMetric(sim.PastDeadline, "Deadline", "ran out of time"),
	declareFailureMetric(sim.OutOfBudget, "Budget", "were denied a retry by the budget"),
	declareFailureMetric(sim.BreakerOpen, "Breaker", "were stopped by an open breaker"),
	declareFailureMetric(sim.NotRetried, "Not retried", "failed in a way that retry_on leaves out"),
	declareFailureMetric(sim.ClientThrottle, "Throttle", "were stopped by the client's own throttle"),
	declareFailureMetric(sim.PermanentError, "Permanent error", "could never succeed"),
	{Unfinished, "Unfinished", units.Count, "Requests that never ended.", func(t *sim.Counters) float64 { return float64(countUnfinishedRequests(t)) }},
	{Attempts, "Attempts", units.Count, "Attempts sent, with first ones and hedges.", func(t *sim.Counters) float64 { return float64(t.Attempts) }},
	{Amplification, "Attempts per request", units.Ratio, "Attempts divided by requests.", func(t *sim.Counters) float64 { return computeRatio(t.Attempts, t.Requests) }},
	{SuccessRate, "Success rate", units.Fraction, "The share of requests that succeeded.", func(t *sim.Counters) float64 { return computeRatio(t.Succeeded, t.Requests) }},
	{Duplicates, "Duplicates", units.Count, "Times that a request took effect beyond its first.", func(t *sim.Counters) float64 { return float64(t.Duplicates) }},
	{Hedges, "Hedges", units.Count, "Extra copies sent by hedging.", func(t *sim.Counters) float64 { return float64(t.Hedges) }},
	{BreakerTrips, "Breaker trips", units.Count, "Times that a breaker opened, after failed probes too.", func(t *sim.Counters) float64 { return float64(t.BreakerTrips) }},
}

func declareFailureMetric(reason sim.Reason, label, help string) declaration[*sim.Counters] {
	return declaration[*sim.Counters]{FailedPrefix + reason.String(), label, units.Count, "Requests that gave up because they " + help + ".",
		func(t *sim.Counters) float64 { return float64(t.Failed[reason]) }}
}

var groupMetrics = []declaration[*sim.GroupRecord]{
	{PeakSimultaneous, "At most simultaneous", units.Count, "The most different requests that send a retry or a hedge within any one window.", func(g *sim.GroupRecord) float64 { return float64(g.PeakSimultaneous) }},
	{PeakRate, "Peak rate", units.PerSecond, "The most attempts, first ones too, in one whole second of the clock.", func(g *sim.GroupRecord) float64 { return float64(g.PeakRate) }},
	{LatencyP50Ms, "Latency p50", units.Milliseconds, "Median time from the start of a request to its success, of the requests that succeeded; within 1%.", func(g *sim.GroupRecord) float64 { return convertToOptionalMilliseconds(g.LatencyP50, g.Succeeded > 0) }},
	{LatencyP99Ms, "Latency p99", units.Milliseconds, "The 99th percentile of the same.", func(g *sim.GroupRecord) float64 { return convertToOptionalMilliseconds(g.LatencyP99, g.Succeeded > 0) }},
	{LatencyMeanMs, "Latency mean", units.Milliseconds, "The mean of the same.", func(g *sim.GroupRecord) float64 { return convertToOptionalMilliseconds(g.LatencyMean, g.Succeeded > 0) }},
	{FinishedMs, "Finished", units.Milliseconds, "When the last request ended; null if some never did.", func(g *sim.GroupRecord) float64 {
		return convertToOptionalMilliseconds(g.LastEnded, g.Requests > 0 && countUnfinishedRequests(&g.Counters) == 0)
	}},
}

var serviceMetrics = []declaration[*sim.ServiceRecord]{
	{WastedWork, "Wasted work", units.Fraction, "The share of worker time spent on attempts whose caller had gone before the answer reached it.", func(s *sim.ServiceRecord) float64 { return computeRatio(s.WastedWork, s.Work) }},
	{RefusalWork, "Work on refusals", units.Fraction, "The share of worker time spent on refusing.", func(s *sim.ServiceRecord) float64 { return computeRatio(s.RefusalWork, s.Work) }},
	{Refused, "Refused", units.Count, "Attempts that the service refused on arrival, throttled ones too.", func(s *sim.ServiceRecord) float64 { return float64(s.Refused + s.Throttled) }},
	{Dropped, "Dropped", units.Count, "Attempts that drop_expired, codel, queue_timeout or a flush took out of the queue.", func(s *sim.ServiceRecord) float64 { return float64(s.Dropped) }},
	{PeakQueue, "Longest queue", units.Count, "The most attempts waiting at once.", func(s *sim.ServiceRecord) float64 { return float64(s.PeakQueue) }},
	{Crashes, "Crashes", units.Count, "Times that a replica died under load, or was killed by its health check.", func(s *sim.ServiceRecord) float64 { return float64(s.Crashes) }},
	{Cancelled, "Cancelled", units.Count, "Attempts that the service stopped because their caller had gone.", func(s *sim.ServiceRecord) float64 { return float64(s.Cancelled) }},
	{Ejections, "Ejections", units.Count, "Times that a balancer or a health check took a replica out of rotation.", func(s *sim.ServiceRecord) float64 { return float64(s.Ejections) }},
	{Imbalance, "Imbalance", units.Ratio, "Attempts sent to the busiest replica, divided by its fair share: 1 is even.", func(s *sim.ServiceRecord) float64 { return max(s.Imbalance, 1) }},
}

func computeOverallGoodput(r *Run) float64 {
	var inTimeCount, requestCount float64
	for i, goodput := range r.Goodput {
		group := &r.Clients
		if i > 0 {
			group = &r.Background[i-1]
		}
		if !math.IsNaN(goodput) {
			inTimeCount += goodput * float64(group.Requests)
			requestCount += float64(group.Requests)
		}
	}
	return computeRatio(inTimeCount, requestCount)
}

var runMetrics = []declaration[*Run]{
	{OverallGoodput, "Goodput of all callers", units.Fraction, "The goodput_ratio of the compared clients and the background groups, weighted by their requests.", computeOverallGoodput},
	{Recovered, "Recovered", units.Fraction, "1 if the run's verdict is steady or recovered, and otherwise 0.", func(r *Run) float64 {
		if r.Verdict.Healthy() {
			return 1
		}
		return 0
	}},
	{RecoveryMs, "Recovery time", units.Milliseconds, "The longest that an outage took to end: from the end of its incident's for, or else from the last drop in traffic or timed change in it, or else from its start.", func(r *Run) float64 {
		return convertToOptionalMilliseconds(r.Recovery, r.Verdict == verdict.Recovered && r.Recovery >= 0)
	}},
	{OutageMs, "Outage", units.Milliseconds, "The total time in which some group of clients missed the SLO.", func(r *Run) float64 { return convertToOptionalMilliseconds(r.Outage, true) }},
}

var finalSuccessMetric = declaration[float64]{FinalSuccessRate, "Final success rate", units.Fraction,
	"The share served of the requests begun in the last quarter of the judged time. Service after traffic has stopped does not count.",
	func(rate float64) float64 { return rate }}

var goodputMetric = declaration[float64]{GoodputRatio, "Goodput", units.Fraction,
	"The fraction of requests that succeeded in time: within slo.latency where that is a duration and, with continuing traffic, before duration ends. Requests in flight count as in final_success_rate.",
	func(ratio float64) float64 { return ratio }}

// loadMetric divides the attempts at a dependency or on a hop by the clients' requests.
var loadMetric = declaration[[2]int64]{LoadPerRequest, "Attempts per client request", units.Ratio,
	"Attempts sent to a dependency, divided by the requests of all clients.", func(n [2]int64) float64 { return computeRatio(n[0], n[1]) }}

func countUnfinishedRequests(t *sim.Counters) int64 { return t.Requests - t.Succeeded - t.Failures() }

func computeRatio[T int64 | float64](a, b T) float64 {
	if b == 0 {
		return math.NaN()
	}
	return float64(a) / float64(b)
}

func convertToOptionalMilliseconds(d time.Duration, exists bool) float64 {
	if !exists {
		return math.NaN()
	}
	return sim.Milliseconds(d)
}
