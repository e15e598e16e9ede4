package headline

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"example.com/retrystorm/internal/analysis/runner"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

// ListWarnings returns the warnings for sc and the runs in all. They report conditions that the metric table omits, and
// recommend no policy.
func ListWarnings(sc *scenarios.Scenario, all []*runner.Runs) []string {
	warnings := slices.Concat(sc.Caveats(), listUnfinishedBatchWarnings(all), listInconclusiveVerdictWarnings(all), listNoJitterWarnings(all), listLayeredRetryWarnings(all))
	if sc.Fallback == "" { // with a fallback, failed requests are expected
		warnings = append(warnings, listRetryExhaustionWarnings(all)...)
	}
	return warnings
}

func listUnfinishedBatchWarnings(all []*runner.Runs) (warnings []string) {
	for _, s := range all {
		clients := &s.Config.Clients
		if clients.Requests != strategies.Unlimited && clients.Arrival != sim.Herd && slices.Min(s.ListValues(metrics.Requests)) < float64(clients.Requests) {
			warnings = append(warnings, fmt.Sprintf("%s began only %s of the batch's %s requests before duration ran out, and its figures cover those alone. Raise duration.",
				formatNames(s), formatMean(metrics.Requests, s), units.Count.Format(float64(clients.Requests))))
		}
	}
	return warnings
}

func listInconclusiveVerdictWarnings(all []*runner.Runs) []string {
	inconclusive := filterStrategies(all, func(s *runner.Runs) bool {
		return s.MatchesMajorityOfSamples(func(run *runner.Sample) bool { return run.Inconclusive })
	})
	if len(inconclusive) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("The run is too short to tell the verdict of %s for sure: a service is so near full load that its backlog "+
		"has no clear trend, even with the traffic continued to %d times the duration. Raise duration.", formatNames(inconclusive...), verdict.MaxDurationMultiple)}
}

// listNoJitterWarnings returns a warning for each strategy in all that has an Origin, no jitter and synchronized retries.
// Inline policies are excluded, because their keys state the jitter explicitly.
func listNoJitterWarnings(all []*runner.Runs) (warnings []string) {
	for _, s := range all {
		if s.Strategy.Origin != "" && !hasJitter(&s.Strategy.Policy) && s.ComputeMean(metrics.Hedges) == 0 && hasSynchronizedRetries(s) {
			warnings = append(warnings, fmt.Sprintf("No jitter under %s: clients that fail together retry together, up to %s within %s.",
				formatNames(s), formatPeak(s), units.FormatDuration(s.Config.Window)))
		}
	}
	return warnings
}

// hasSynchronizedRetries reports whether peak_simultaneous of s is at least 50% of the client count or, with Poisson arrivals,
// significantly above the count expected from peak_rate.
func hasSynchronizedRetries(s *runner.Runs) bool {
	const margin = 5 // in standard deviations; the same number of requests is added for windows with an expected count near 0
	peak := s.ComputeMean(metrics.PeakSimultaneous)
	if clients := &s.Config.Clients; clients.Arrival != sim.Poisson {
		return peak > 1 && 2*peak >= float64(clients.Count)
	}
	expected := s.ComputeMean(metrics.PeakRate) * s.Config.Window.Seconds()
	return peak > expected+margin*(math.Sqrt(expected)+1)
}

// listLayeredRetryWarnings returns a warning for the strategy in all with the maximum load_per_request at a dependency behind
// at least 2 retrying layers.
func listLayeredRetryWarnings(all []*runner.Runs) (warnings []string) {
	const minAmplification = 1.5 // the minimum amplification of a retrying layer
	var maxLoad float64
	for _, s := range all {
		layerCounts := map[string]int{} // by service, the number of retrying layers upstream of it
		if s.ComputeMean(metrics.Amplification) >= minAmplification {
			layerCounts[sim.ServiceName] = 1
		}
		for range s.Config.Dependencies { // each iteration propagates layerCounts by one call
			for _, from := range s.Config.Services() {
				for _, call := range from.Calls {
					n := layerCounts[from.Name]
					hop := metrics.Metric{Scope: metrics.Hop, Part: metrics.FormatHopName(from.Name, call.To), Name: metrics.Amplification}
					if s.ComputeMean(hop.Path()) >= minAmplification {
						n++
					}
					layerCounts[call.To] = max(layerCounts[call.To], n)
				}
			}
		}
		for _, dep := range s.Config.Dependencies {
			path := (&metrics.Metric{Scope: metrics.Dependency, Part: dep.Name, Name: metrics.LoadPerRequest}).Path()
			if layerCounts[dep.Name] > 1 && s.ComputeMean(path) > maxLoad {
				maxLoad = s.ComputeMean(path)
				warnings = []string{fmt.Sprintf("Layers multiply: under %s, retries at %d layers turned each request into %s attempts at %q.",
					formatNames(s), layerCounts[dep.Name], formatMean(path, s), dep.Name)}
			}
		}
	}
	return warnings
}

// listRetryExhaustionWarnings returns warnings for the herds in all whose retries were exhausted before the incident ended.
func listRetryExhaustionWarnings(all []*runner.Runs) (warnings []string) {
	var durations []time.Duration
	clausesByDuration := map[time.Duration][]string{}
	for _, s := range all {
		if s.ComputeVerdict() != verdict.GaveUp || s.Config.Clients.Arrival != sim.Herd || !s.HasMetric(metrics.FinishedMs) || s.ComputeMean(metrics.Amplification) <= 1 {
			continue
		}
		finished := slices.Max(s.ListValues(metrics.FinishedMs))
		for _, d := range s.Config.Disturbances() {
			if duration := d.To - d.From; d.Incident && sim.Milliseconds(d.From) < finished && finished < sim.Milliseconds(d.To) {
				durations = append(durations, duration)
				clausesByDuration[duration] = append(clausesByDuration[duration], formatMean(metrics.FinishedMs, s)+" under "+formatNames(s))
				break
			}
		}
	}
	slices.Sort(durations)
	for _, duration := range slices.Compact(durations) {
		warnings = append(warnings, fmt.Sprintf("Retries end before the %s outage does: at %s.", units.FormatDuration(duration), strings.Join(clausesByDuration[duration], "; ")))
	}
	return warnings
}
