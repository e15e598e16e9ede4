package verdict

import (
	"slices"
	"time"
)

// collectEvidence returns the Evidence of g, which has continuing traffic, at g.end.
func (g *group) collectEvidence() Evidence {
	e := Evidence{Backlog: g.trafficBacklog, IncidentActive: g.hasIncidentAt(g.end)}
	wideFrom, from := g.findFinalWindow()
	// If an outage overlaps a disturbance and has not ended, the window excludes the successful requests before it.
	if n := len(g.periods.significant); n > 0 {
		if last := g.periods.significant[n-1]; !g.hasOutageEnded(last.span) && g.overlapsDisturbance(last.span) {
			from = max(from, last.first)
		}
	}
	e.Window = g.measureWindow(from)
	e.SLOViolation = g.classifySLOViolation(from)
	if e.SLOViolation == NoSymptom && g.hasHighFinalLatency() {
		e.SLOViolation = RequestsSlow
	}
	if e.SLOViolation == NoSymptom {
		e.SLOUncertain = !g.hasTrafficStopped() && g.classifySLOViolation(wideFrom) != NoSymptom
		return e
	}

	final, load := g.countRequests(from, g.last), g.measureLoad(from, g.last)
	stopped := final.stopped + load.stopped
	e.ClientsStopped = e.SLOViolation == RequestsFail && 2*stopped > final.failed && stopped > load.shed && load.saturation < idleSaturation
	e.WorkWasted = e.Window.WastedRatio > collapseWastedRatio
	e.Settled = findLastTimeBefore(g.disturbanceEnds, g.end) <= g.end/2
	e.BaselineViolatesSLO = !e.IncidentActive && g.baselineExplainsViolation(e.SLOViolation, final)
	return e
}

// collectBatchEvidence returns the Evidence of g, a herd or a batch, when its last request completed or the run reached its
// time limit.
func (g *group) collectBatchEvidence() Evidence {
	total := g.series[g.last].Started
	from := g.findReadingBeforeRequest(total - max(int64(finalWindowRatio*float64(total)), finalWindowRequests) + 1)
	e := Evidence{SLOViolation: g.classifySLOViolation(from), Window: g.measureWindow(from), IncidentActive: g.hasIncidentAt(g.end)}
	if e.Window.InFlight > 0 {
		e.SLOViolation = RequestsUnfinished
		e.Backlog = g.measureBacklog(g.last)
		if !e.IncidentActive && g.areRequestsInBackoff() {
			e.Backlog.Trend = TrendShrinking
		}
	} else if e.SLOViolation == RequestsFail {
		// Errors that also occur in the baseline are not attributed to the clients, unless more than 50% of the requests fail.
		final := g.countRequests(from, g.last)
		e.ClientsStopped = final.shed > g.errorBudget*final.countCompletedRequests() || 2*final.failed > final.countCompletedRequests() || g.exceedsBaselineViolationRatio(final)
	}
	return e
}

// areRequestsInBackoff reports whether the services are idle and at least 50% of the attempts succeed, which implies that the
// unfinished requests of g are in backoff.
func (g *group) areRequestsInBackoff() bool {
	from := g.findReading(max(findLastTimeBefore(g.disturbanceEnds, g.end), g.end/2))
	load := g.measureLoad(from, g.last)
	return load.saturation < idleSaturation && load.shed == 0 && g.countAllRequests(from, g.last).succeeded >= load.arrived/2
}

// findExtendedWindowStart returns the index of the reading at which the last quarter begins, or an earlier index if that is
// required to include finalWindowRequests requests.
func (g *group) findExtendedWindowStart() int {
	return min(g.findLastQuarterStart(g.end), g.findReadingBeforeRequest(g.series[g.last].Started-finalWindowRequests+1))
}

// findFinalWindow returns the index of the reading from which the SLO must be met. wideFrom excludes the
// incidents that have ended, and from also excludes the outages of any group that ended within the duration.
func (g *group) findFinalWindow() (wideFrom, from int) {
	wideFrom = g.findExtendedWindowStart()
	for _, incident := range g.incidents {
		if incident.Until <= findSettlingStart(g.end) {
			wideFrom = max(wideFrom, g.findReading(incident.Until))
		}
	}
	from = wideFrom
	for _, other := range g.groups {
		// With little traffic an outage has too few failures to be significant, so any failing period that overlaps a disturbance counts.
		explained := slices.DeleteFunc(slices.Clone(other.periods.failing), func(p period) bool { return !g.overlapsDisturbance(p.span) })
		for _, outage := range mergeSpans(extractSpans(explained), extractSpans(other.periods.significant), extractSpans(other.periods.slow)) {
			if outage.to < g.duration && g.hasOutageEnded(outage) {
				from = max(from, g.findReading(outage.to))
			}
		}
	}
	return wideFrom, from
}

// classifySLOViolation returns the Symptom of the requests that completed after the reading from, or NoSymptom if they meet the
// SLO.
func (g *group) classifySLOViolation(from int) Symptom {
	switch final := g.countRequests(from, g.last); {
	case final.computeViolationRatio() <= g.errorBudget*(1+1e-9): // the tolerance lets a ratio equal to errorBudget pass despite rounding errors
		return NoSymptom
	case final.slow > final.failed:
		return RequestsSlow
	}
	return RequestsFail
}

// hasHighFinalLatency reports whether the mean wait of g exceeds the latency limit at g.end. It also detects a stall in which
// no request completes.
func (g *group) hasHighFinalLatency() bool {
	if n := len(g.periods.slow); n > 0 && !g.hasOutageEnded(g.periods.slow[n-1].span) {
		from := max(g.periods.slow[n-1].first, g.findLastQuarterStart(g.end))
		if g.slo.Latency > 0 || g.hasSurgeEnded() || g.exceedsBaselineLatency(from, g.last) {
			return true
		}
	}
	// After a surge at the start, the baseline has the same standing queue, so its latency is not a valid reference.
	return g.slo.Latency == 0 && g.trafficBacklog.Standing && len(g.surgesAndChanges) > 0 && !g.hasUndisturbedStart()
}

func (g *group) measureWindow(from int) FinalWindow {
	final := g.countRequests(from, g.last)
	w := FinalWindow{From: g.at[from], To: g.end, GoodRatio: 1 - computeRatio(final.countSLOViolations(), final.countCompletedRequests()),
		InFlight: g.series[g.last].CountInFlight(), MeanWait: time.Duration(final.computeMeanWait() * float64(time.Second))}
	w.HasPermanentErrors = g.series[g.last].Permanent > g.series[from].Permanent
	from = max(from, g.findLastQuarterStart(g.end))
	for i, s := range g.services {
		wasted := computeRatio(s[g.last].WastedWork-s[from].WastedWork, s[g.last].Work-s[from].Work)
		if g.isRequired[i] && wasted > w.WastedRatio && g.computeSaturation(s, from, g.last) >= idleSaturation {
			w.WastedRatio, w.WastedService = wasted, i
		}
	}
	return w
}

// computeSuccessRates returns the final_success_rate and goodput_ratio of g under the decision d. Each is NaN if it covers no
// request. finalSuccessRate covers the requests started in the last quarter of the evaluated interval. For a herd or a batch,
// that is the last quarter of the interval in which its requests started.
func (g *group) computeSuccessRates(d decision) (finalSuccessRate, goodputRatio float64) {
	total := &g.series[g.last]
	from := g.findLastQuarterStart(g.end)
	if !g.continuing {
		first, last := g.at[g.findReadingBeforeRequest(1)], g.at[g.findReadingBeforeRequest(total.Started)]
		from = g.findReading(last - scaleDuration(last-first, finalWindowRatio))
	}
	var served float64
	for _, reading := range g.series[from:g.last] {
		served += float64(reading.CohortServed)
	}
	final := g.countRequests(from, g.last)
	// A stable system always has requests in flight, which are excluded. In an unhealthy run the exclusion is capped so that the
	// result is at most throughput / arrival rate, because failures with a higher latency than successes would inflate it.
	var excluded float64
	if g.continuing && d.symptom != BacklogGrows && d.verdict != Draining {
		excluded = min(float64(total.CountInFlight()), final.begun-served)
		if !d.verdict.Healthy() {
			excluded = max(0, min(excluded, final.begun*(1-max(served, 1)/max(final.succeeded, 1))))
		}
	}
	return computeRatio(served, final.begun-excluded), computeRatio(float64(total.Succeeded-total.Slow), float64(total.Started)-excluded)
}
