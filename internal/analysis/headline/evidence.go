package headline

import (
	"fmt"
	"math"
	"strings"

	"example.com/retrystorm/internal/analysis/runner"
	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/internal/format/units"
)

// FormatEvidence returns one line with the verdict and the evidence of the run of s at the index typicalRun. If the verdict of
// s is mixed, it describes a run with the worst verdict instead.
func FormatEvidence(s *runner.Runs, typicalRun int) string {
	t, run := s.Trial, &s.Samples[typicalRun]
	if s.ComputeVerdict() == verdict.Mixed {
		run = findWorstRun(s)
	}
	line := formatWindowEvidence(t, &run.Evidence, run.Continuing[run.Group])
	if run.Group > 0 {
		line = fmt.Sprintf("for group %q %s", t.Config.Background[run.Group-1].Name, line)
	}
	if run.ContinuedEvidence != nil {
		line += "; with the traffic continued, " + formatWindowEvidence(t, run.ContinuedEvidence, true)
	}
	return fmt.Sprintf("%s%s: %s", run.Verdict, formatRunCount(s, run.Verdict), line)
}

func formatWindowEvidence(t *runner.Trial, e *verdict.Evidence, isContinuing bool) string {
	clauses := []string{formatSLOResult(t, e)}
	if isContinuing || e.SLOViolation == verdict.RequestsUnfinished {
		clauses = append(clauses, formatBacklog(&e.Backlog))
	}
	_, _, hasIncidents := t.Config.IncidentWindow(t.Config.Duration)
	isUnhealthy := e.SLOViolation != verdict.NoSymptom || e.Backlog.Trend == verdict.TrendGrowing
	for _, condition := range []struct {
		applies bool
		text    string
	}{
		{e.Backlog.Crashing, "repeated crashes"},
		{e.WorkWasted, units.Fraction.Format(e.Window.WastedRatio) + " of worker time wasted"},
		{e.ClientsStopped, "clients stopped sending"},
		{e.IncidentActive && isUnhealthy, "incident active"},
		{e.BaselineViolatesSLO && hasIncidents, "SLO missed without the incidents too"},
	} {
		if condition.applies {
			clauses = append(clauses, condition.text)
		}
	}
	return fmt.Sprintf("from %s to %s, %s", units.FormatDuration(e.Window.From), units.FormatDuration(e.Window.To), strings.Join(clauses, ", "))
}

func formatSLOResult(t *runner.Trial, e *verdict.Evidence) string {
	if e.SLOViolation == verdict.RequestsUnfinished {
		return units.Count.Format(float64(e.Window.InFlight)) + " requests unfinished"
	}
	text := units.Fraction.Format(e.Window.GoodRatio)
	if e.Backlog.Trend != verdict.TrendStable {
		text += " of the completed requests"
	}
	text += " succeeded"
	if t.SLO.Latency > 0 {
		text += " within " + units.FormatDuration(t.SLO.Latency)
	}
	if math.IsNaN(e.Window.GoodRatio) {
		text = "no request ended"
	} else if e.Window.GoodRatio < t.SLO.SuccessRate {
		text += " (SLO " + units.Fraction.Format(t.SLO.SuccessRate) + ")"
	}
	if e.Window.HasPermanentErrors {
		text += " excluding permanent errors"
	}
	switch {
	case e.SLOViolation != verdict.RequestsSlow:
	case t.SLO.Latency == 0:
		text += ", mean wait " + units.FormatDuration(e.Window.MeanWait) + ", far above the usual"
	case !(e.Window.GoodRatio < t.SLO.SuccessRate):
		text += ", requests in flight past that limit"
	}
	return text
}

func formatBacklog(b *verdict.Backlog) string {
	first, last := units.Count.Format(b.First), units.Count.Format(b.Last)
	switch {
	case b.Uncertain && b.Standing:
		return "backlog " + last + " in a queue that never empties"
	case b.Uncertain && b.Trend == verdict.TrendGrowing:
		return fmt.Sprintf("backlog probably growing (%s at %s, then %s)", first, units.FormatDuration(b.From), last)
	case b.Uncertain:
		return "backlog " + last + " with no clear trend"
	case b.Trend == verdict.TrendGrowing:
		return fmt.Sprintf("backlog growing (%s at %s, then %s)", first, units.FormatDuration(b.From), last)
	case b.Trend == verdict.TrendShrinking && b.Last < b.First:
		return fmt.Sprintf("backlog shrinking (%s at %s, then %s)", first, units.FormatDuration(b.From), last)
	}
	return "backlog stable at " + last
}
