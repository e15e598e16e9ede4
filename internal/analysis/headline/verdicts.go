package headline

import (
	"fmt"
	"slices"
	"strings"

	"example.com/retrystorm/internal/analysis/rank"
	"example.com/retrystorm/internal/analysis/runner"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/sim"
)

// endStates maps each unhealthy verdict, except mixed, to its description.
var endStates = map[verdict.Verdict]string{
	verdict.Draining: "the service is still recovering",
	verdict.Degraded: "the service is degraded",
	verdict.GaveUp:   "clients gave up",
	verdict.Stuck:    "the service is stuck",
}

// formatEndStates lists the unhealthy strategies in all, grouped by end state: `with "a" and "b", the service is stuck`.
func formatEndStates(all []*runner.Runs) string {
	var clauses []string
	if matchesAllStrategies(all, hasNoSuccessfulRequest) {
		clauses = append(clauses, "no request was served")
	}
	for unhealthy := slices.DeleteFunc(slices.Clone(all), rank.IsHealthy); len(unhealthy) > 0; {
		state := formatEndState(unhealthy[0])
		hasState := func(s *runner.Runs) bool { return formatEndState(s) == state }
		group := filterStrategies(unhealthy, hasState)
		clause := "with " + formatNames(group...) + ", " + state
		symptom := formatSymptom(group[0])
		if group[0].ComputeVerdict() == verdict.Stuck && matchesAllStrategies(group, func(s *runner.Runs) bool { return formatSymptom(s) == symptom }) {
			clause += symptom
		}
		clauses = append(clauses, clause)
		unhealthy = slices.DeleteFunc(unhealthy, hasState)
	}
	if incident := formatActiveIncident(slices.DeleteFunc(slices.Clone(all), hasStoppedRetriesDuringIncident)); incident != "" {
		clauses = append(clauses, incident)
	}
	return strings.Join(clauses, "; ")
}

// formatEndState describes the verdict of s, which is unhealthy. For mixed, it counts the runs with the worst verdict.
func formatEndState(s *runner.Runs) string {
	if hasStoppedRetriesDuringIncident(s) {
		return "clients gave up before the incident ended"
	}
	run := &s.Samples[0]
	if s.ComputeVerdict() == verdict.Mixed {
		run = findWorstRun(s)
	} else if i := slices.IndexFunc(s.Samples, func(run runner.Sample) bool { return run.Verdict == s.ComputeVerdict() }); i > 0 {
		run = &s.Samples[i]
	}
	state := endStates[run.Verdict]
	// The text names a background group if it is the Group of every run with this verdict.
	if run.Group > 0 && run.Verdict != verdict.Stuck && s.CountSamples(func(other *runner.Sample) bool { return other.Verdict == run.Verdict && other.Group != run.Group }) == 0 {
		state += fmt.Sprintf(" in group %q", s.Config.Background[run.Group-1].Name)
	}
	return state + formatRunCount(s, run.Verdict)
}

// findWorstRun returns the first sample of s with the worst verdict, in the order of [verdict.All].
func findWorstRun(s *runner.Runs) *runner.Sample {
	worst := slices.MaxFunc(s.Samples, func(a, b runner.Sample) int {
		return slices.Index(verdict.All, a.Verdict) - slices.Index(verdict.All, b.Verdict)
	})
	return &worst
}

// formatRunCount returns the frequency of runVerdict, such as " in 3 of 20 runs", or "" if the verdict of s is not mixed.
func formatRunCount(s *runner.Runs, runVerdict verdict.Verdict) string {
	if s.ComputeVerdict() != verdict.Mixed {
		return ""
	}
	return fmt.Sprintf(" in %s of %s runs", units.Count.Format(float64(s.CountVerdicts()[runVerdict])), units.Count.Format(float64(len(s.Samples))))
}

// formatActiveIncident lists the strategies with an active incident at the end of the evaluated interval, or returns "".
func formatActiveIncident(strategies []*runner.Runs) string {
	switch affected := filterStrategies(strategies, hasActiveIncident); len(affected) {
	case 0:
		return ""
	case len(strategies):
		return "the incident is still in force at the end"
	default:
		return "with " + formatNames(affected...) + ", the incident is still in force at the end"
	}
}

func hasActiveIncident(s *runner.Runs) bool {
	return s.MatchesMajorityOfSamples(func(run *runner.Sample) bool { return run.IncidentActive })
}

func hasStoppedRetriesDuringIncident(s *runner.Runs) bool {
	return s.ComputeVerdict() == verdict.GaveUp && hasActiveIncident(s)
}

// hasNoSuccessfulRequest reports whether the succeeded metric of s is 0 for every client group.
func hasNoSuccessfulRequest(s *runner.Runs) bool {
	return !slices.ContainsFunc(s.Metrics, func(m metrics.Metric) bool {
		return m.Name == metrics.Succeeded && (m.Scope == metrics.Main || m.Scope == metrics.Background) && s.ComputeMean(m.Path()) > 0
	})
}

func hasNoStuckRun(s *runner.Runs) bool { return s.CountVerdicts()[verdict.Stuck] == 0 }

// formatSymptom describes the symptom that more than 50% of the runs of s have, or returns "" if there is none.
func formatSymptom(s *runner.Runs) string {
	for _, sample := range s.Samples[:min(len(s.Samples), 3)] {
		if !s.MatchesMajorityOfSamples(func(run *runner.Sample) bool {
			return run.Symptom == sample.Symptom && run.Group == sample.Group && run.Service == sample.Service
		}) {
			continue
		}
		requests, backlog, service := "requests", "the backlog", "it"
		if sample.Group > 0 {
			requests += fmt.Sprintf(" from %q", s.Config.Background[sample.Group-1].Name)
		}
		if sample.Service > 0 {
			service = QuoteNames(s.Config.Services()[sample.Service].Name)
			backlog += " at " + service
		}
		return map[verdict.Symptom]string{
			verdict.BacklogGrows:       ": " + backlog + " keeps growing",
			verdict.CrashLoop:          ": " + service + " keeps crashing",
			verdict.CongestionCollapse: ": most worker time goes to abandoned or duplicate attempts",
			verdict.RequestsFail:       ": too many " + requests + " still fail",
			verdict.RequestsSlow:       ": " + requests + " are still too slow",
			verdict.RequestsUnfinished: ": some " + requests + " never finish",
		}[sample.Symptom]
	}
	return ""
}

// formatVerdict describes the verdict of s in a scenario with a single strategy.
func formatVerdict(s *runner.Runs) string {
	slo := "the SLO of " + units.Fraction.Format(s.SLO.SuccessRate) + " served"
	if s.SLO.Latency > 0 {
		slo += " within " + units.FormatDuration(s.SLO.Latency)
	}
	if s.ComputeMean(metrics.FailedPrefix+sim.PermanentError.String()) > 0 {
		slo += ", permanent errors aside"
	}
	switch s.ComputeVerdict() {
	case verdict.Steady:
		return "The service is steady: it met " + slo
	case verdict.Recovered:
		return formatRecovery(s, slo)
	case verdict.Degraded:
		if s.SLO.Latency == 0 && s.MatchesMajorityOfSamples(func(run *runner.Sample) bool { return run.Symptom == verdict.RequestsSlow }) {
			return fmt.Sprintf("The service is degraded%s, at over %d times the usual latency", formatSymptom(s), verdict.SlowFactor)
		}
		return "The service is degraded" + formatSymptom(s) + " for " + slo
	case verdict.GaveUp:
		return formatEndState(s) + ", and only that left the service idle"
	case verdict.Mixed:
		if rank.IsHealthy(s) {
			return "The service ends healthy, but some runs missed " + slo + " for a while"
		}
		return "The verdict differs from run to run: " + formatEndState(s)
	}
	return formatEndState(s) + formatSymptom(s)
}

func formatRecovery(s *runner.Runs, slo string) string {
	switch outage := formatMean(metrics.OutageMs, s); {
	case s.ComputeMean(metrics.OutageMs) == 0:
		return "The service met " + slo + ", despite the incident"
	case !s.HasMetric(metrics.RecoveryMs):
		return "The service recovered, after an outage of " + outage
	case s.ComputeMean(metrics.RecoveryMs) == 0:
		return "The service recovered at once, after an outage of " + outage
	default:
		return fmt.Sprintf("The service recovered in %s, and the outage lasted %s in all", formatMean(metrics.RecoveryMs, s), outage)
	}
}
