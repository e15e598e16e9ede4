package verdict

import (
	"cmp"
	"slices"
	"time"

	"example.com/retrystorm/internal/engine/timeseries"
	"example.com/retrystorm/sim"
)

// Simulator simulates the additional runs that a verdict may require.
type Simulator interface {
	// MeasureBaseline returns the runs of the scenario without its incidents. If it returns nil, the evaluated run is the baseline.
	MeasureBaseline() *Baseline
	// Continue simulates cfg, which has a longer duration, with the run's seed. It calls isDone with the accumulated readings,
	// periodically and at the end, and stops when isDone returns true.
	Continue(cfg *sim.Config, isDone func(*timeseries.Readings) bool)
}

// Judge returns the Judgement of the run with readings, whose verdict is that of its worst group. simulator supplies the
// baseline and the continuation.
func (j *Judge) Judge(readings *timeseries.Readings, simulator Simulator) Judgement {
	r := j.newRun(readings, j.duration, simulator.MeasureBaseline)
	evidence, decisions := r.evaluateGroups()
	var continued continuation
	if slices.ContainsFunc(decisions, decision.isInconclusive) {
		continued = r.continueRun(simulator)
	}

	var result Judgement
	var outages []span
	var judgedUntil time.Duration
	for i, g := range r.groups {
		d, continuedEvidence := decisions[i], (*Evidence)(nil)
		if d.inconclusive && continued.evidence != nil {
			d, continuedEvidence = reviseDecision(evidence[i], continued.decisions[i]), &continued.evidence[i]
		}
		if slices.Index(All, d.verdict) > slices.Index(All, result.Verdict) {
			result.Verdict, result.Symptom, result.Group = d.verdict, d.symptom, i
			result.Evidence, result.ContinuedEvidence = evidence[i], continuedEvidence
		}
		outages = mergeSpans(outages, g.listOutages(&evidence[i], d))
		finalSuccessRate, goodputRatio := g.computeSuccessRates(d)
		result.FinalSuccess = append(result.FinalSuccess, finalSuccessRate)
		result.Goodput = append(result.Goodput, goodputRatio)
		result.Continuing = append(result.Continuing, g.continuing)
		final := cmp.Or(continuedEvidence, &evidence[i])
		result.Inconclusive = result.Inconclusive || final.Backlog.Uncertain && final.SLOViolation != RequestsFail && d.inconclusive
		judgedUntil = max(judgedUntil, g.end)
	}
	result.Service = result.findAffectedService()
	result.IncidentActive = j.hasIncidentAt(judgedUntil)
	for _, outage := range outages {
		result.Outage += outage.to - outage.from
	}
	result.Recovery = -1
	if result.Verdict == Steady && (len(outages) > 0 || j.hasIncidentBefore(judgedUntil)) {
		result.Verdict = Recovered
		result.Recovery = j.computeRecoveryTime(outages, judgedUntil)
	}
	return result
}

// HasConclusiveStuckVerdict reports whether readings, which have continuing traffic, yield the verdict stuck without an additional run.
// readings must extend to j.duration.
func (j *Judge) HasConclusiveStuckVerdict(readings *timeseries.Readings) bool {
	backlog := j.newRun(readings, j.duration, nil).trafficBacklog
	return backlog.Crashing || backlog.Trend == TrendGrowing && !backlog.Uncertain
}

// evaluateGroups collects each group's evidence, and applies the decision table to it.
func (r *run) evaluateGroups() (evidence []Evidence, decisions []decision) {
	for _, g := range r.groups {
		g.periods = g.findPeriods()
	}
	for _, g := range r.groups {
		collect, table := g.collectBatchEvidence, decideBatchVerdict
		if g.continuing {
			collect, table = g.collectEvidence, decideContinuingVerdict
		}
		e := collect()
		evidence, decisions = append(evidence, e), append(decisions, table(e))
	}
	return evidence, decisions
}

func (j *Judgement) findAffectedService() int {
	switch e := cmp.Or(j.ContinuedEvidence, &j.Evidence); j.Symptom {
	case CongestionCollapse:
		return e.Window.WastedService
	case BacklogGrows, CrashLoop:
		return e.Backlog.Service
	}
	return 0
}
