package summary

import (
	"math"
	"slices"
	"strings"
	"time"

	"example.com/retrystorm/internal/analysis/headline"
	"example.com/retrystorm/internal/analysis/runner"
	"example.com/retrystorm/internal/analysis/stats"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

// Summarize returns the verdict and the metric summaries of samples, which are runs of t.
func Summarize(t *runner.Trial, samples []runner.Sample) Strategy {
	runs := &runner.Runs{Trial: t, Samples: samples}
	s := Strategy{Name: runs.Name(), Runs: len(samples), Verdict: runs.ComputeVerdict(), Verdicts: runs.CountVerdicts(), Metrics: map[string]Metric{}}
	for i := range t.Metrics {
		m := &t.Metrics[i]
		metric := SummarizeValues(t.ListColumn(samples, m.Path()))
		if m.Name == metrics.Recovered && metric.N > 1 {
			low, high := stats.ComputeBinomialInterval(int(math.Round(float64(metric.Mean)*float64(metric.N))), metric.N)
			metric.Low = Number(low)
			metric.High = Number(high)
		}
		lower, upper := computeBounds(t, m, &s)
		metric.Low = max(metric.Low, min(Number(lower), metric.Min))
		metric.High = min(metric.High, max(Number(upper), metric.Max))
		s.setMetric(m, metric)
	}
	s.Peaks = headline.CountPeaks(runs)
	return s
}

// SummarizeValues returns the summary of the elements of values that are not NaN. It modifies values.
func SummarizeValues(values []float64) Metric {
	values = slices.DeleteFunc(values, math.IsNaN)
	n := len(values)
	if n == 0 {
		missing := Number(math.NaN())
		return Metric{Mean: missing, Median: missing, Low: missing, High: missing, Min: missing, Max: missing}
	}
	slices.Sort(values)
	mean, margin := stats.ComputeMeanAndMargin(values)
	return Metric{Mean: Number(mean), Median: Number((values[(n-1)/2] + values[n/2]) / 2), Low: Number(mean - margin), High: Number(mean + margin),
		Min: Number(values[0]), Max: Number(values[n-1]), N: n}
}

// computeBounds returns the lower and upper bounds of the mean of m in t. s contains the summaries of the metrics that precede
// m.
func computeBounds(t *runner.Trial, m *metrics.Metric, s *Strategy) (lower, upper float64) {
	requests, _ := s.FindMetric(m.FormatSiblingPath(metrics.Requests))
	clients, policy := findClientGroup(t, m)
	minAttempts, maxAttempts := computeAttemptBounds(policy)
	switch name := m.Name; {
	case m.Unit == units.Fraction:
		return 0, 1
	case name == metrics.OutageMs && !slices.Contains(listContinuingGroups(t.Config), false):
		return 0, sim.Milliseconds(t.Config.Duration)
	case strings.HasPrefix(name, "latency_") && policy != nil:
		return 0, sim.Milliseconds(min(computeMaxLatency(policy), 2*t.Config.Duration))
	case m.Unit == units.Milliseconds:
		return 0, 2 * sim.Milliseconds(t.Config.Duration)
	case name == metrics.Requests && clients != nil:
		return 0, float64(clients.Requests)
	case name == metrics.PeakSimultaneous && clients.IsSequential():
		return 0, float64(clients.Count)
	case name == metrics.Succeeded || name == metrics.Unfinished || name == metrics.PeakSimultaneous || strings.HasPrefix(name, metrics.Failed):
		return 0, float64(requests.High)
	case name == metrics.Amplification:
		return minAttempts, maxAttempts
	case name == metrics.Attempts && policy != nil && requests.Low > 0:
		return minAttempts * float64(requests.Low), maxAttempts * float64(requests.High)
	case name == metrics.Imbalance:
		return 1, math.Inf(1)
	}
	return 0, math.Inf(1)
}

// findClientGroup returns the clients that m describes and their policy, or nil if m describes a service or its calls.
func findClientGroup(t *runner.Trial, m *metrics.Metric) (*sim.Clients, *strategies.Policy) {
	if m.Scope == metrics.Main {
		return &t.Config.Clients, &t.Strategy.Policy
	}
	for i := range t.Config.Background {
		if g := &t.Config.Background[i]; m.Scope == metrics.Background && g.Name == m.Part {
			return &g.Clients, &g.Strategy
		}
	}
	return nil, nil
}

// listContinuingGroups reports for each client group whether its traffic always continues until cfg.Duration.
func listContinuingGroups(cfg *sim.Config) (continuing []bool) {
	for _, g := range append([]sim.Group{{Clients: cfg.Clients}}, cfg.Background...) {
		continuing = append(continuing, g.Arrival != sim.Herd && g.Requests == strategies.Unlimited)
	}
	return continuing
}

// computeAttemptBounds returns the range of attempts per request under p, which is nil if the policy is unknown.
func computeAttemptBounds(p *strategies.Policy) (minAttempts, maxAttempts float64) {
	if p == nil {
		return 0, math.Inf(1)
	}
	minAttempts = 1
	maxAttempts = 1
	for ; p != nil; p = p.Inner {
		maxAttempts *= float64(p.Attempts)
		if p.Hedge != nil {
			maxAttempts *= float64(1 + p.Hedge.Max)
		}
		if p.Breaker != nil || p.Throttle != nil || p.Concurrency != nil {
			minAttempts = 0
		}
	}
	return minAttempts, maxAttempts
}

// computeMaxLatency returns an upper bound on the latency of a request that succeeds under p.
func computeMaxLatency(p *strategies.Policy) time.Duration {
	if p.Attempts == 1 && p.Hedge == nil && p.Concurrency == nil {
		return min(p.Timeout, p.Deadline)
	}
	return p.Deadline
}
