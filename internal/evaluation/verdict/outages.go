package verdict

import (
	"cmp"
	"math"
	"slices"
	"time"

	"example.com/retrystorm/sim"
)

// period is a span between two readings.
type period struct {
	span
	first, last int
}

// periods holds the intervals in which a group violated the SLO.
type periods struct {
	failing     []period // the failed or slow requests exceeded errorBudget, possibly by sampling error
	significant []period // the statistically significant subset of failing
	slow        []period // the mean wait exceeded the latency limit
}

func (g *group) findPeriods() periods {
	failing := g.findPeriodsOverBudget(func(n requestCounts) float64 {
		return n.countSLOViolations()/g.errorBudget - n.countCompletedRequests()
	})
	return periods{failing, slices.DeleteFunc(slices.Clone(failing), func(p period) bool { return !g.isSignificantPeriod(p) }), g.findSlowPeriods()}
}

// listOutages returns the spans of g that outage_ms includes, given its evidence e and final decision d.
func (g *group) listOutages(e *Evidence, d decision) []span {
	failing, slow := g.periods.significant, g.periods.slow
	var final []span
	switch isHealthy := d.verdict.Healthy(); {
	case isHealthy && g.continuing:
		slow = slices.DeleteFunc(slices.Clone(slow), g.isPermanentLatencyShift)
	case isHealthy && !g.hasIncidentBefore(g.end) && g.classifySLOViolation(0) == NoSymptom:
		failing = nil // a herd's failures are within errorBudget overall, but coincide when its attempts are exhausted
	case !isHealthy && !g.continuing:
		final = []span{{e.Window.From, g.end}}
	case d.symptom == BacklogGrows && g.slo.Latency == 0: // an unbounded wait exceeds any multiple of the baseline
		final = []span{{e.Backlog.growthStart, g.end}}
	}
	if !d.verdict.Healthy() && len(failing) == 0 && e.SLOViolation != NoSymptom {
		failing = g.periods.failing // too few requests for any period to be significant
	}
	return mergeSpans(extractSpans(failing), extractSpans(slow), final)
}

// isPermanentLatencyShift reports whether p, a slow period of a healthy run, results only from a permanent traffic increase or
// a change.
func (g *group) isPermanentLatencyShift(p period) bool {
	if !g.hasOutageEnded(p.span) {
		return true // otherwise the run would not be healthy
	}
	isLasting := slices.ContainsFunc(g.surgesAndChanges, func(s span) bool { return s.from <= p.from && s.to >= g.end })
	_, causeEnded := g.findCauseEnd(p.span)
	return g.slo.Latency == 0 && isLasting && !causeEnded && !g.hasIncidentDuring(p.span) && !g.exceedsBaselineLatency(p.first, p.last)
}

func extractSpans(periods []period) []span {
	out := make([]span, len(periods))
	for i, p := range periods {
		out[i] = p.span
	}
	return out
}

// mergeSpans returns the spans of all lists in order, with overlapping and adjacent ones merged.
func mergeSpans(lists ...[]span) (merged []span) {
	all := slices.Concat(lists...)
	slices.SortFunc(all, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	for _, s := range all {
		if n := len(merged); n > 0 && s.from <= merged[n-1].to {
			merged[n-1].to = max(merged[n-1].to, s.to)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

// findPeriodsOverBudget returns the periods in which g exceeded its budget, by a cumulative sum (CUSUM). excess returns the
// amount by which the requests between two readings exceed the budget, in units of one request's budget. A period extends from
// the last zero of the sum to its maximum.
func (g *group) findPeriodsOverBudget(excess func(requestCounts) float64) (found []period) {
	var sum, peak float64
	var first, last int
	closePeriod := func(next int) {
		if peak > 0 {
			found = append(found, period{span{g.at[first], g.at[last]}, first, last})
		}
		sum, peak = 0, 0
		first = next
	}
	incidents := g.incidents
	for i := range g.last {
		for len(incidents) > 0 && incidents[0].From < g.at[i+1] {
			incidents = incidents[1:]
			if last < i { // a new incident does not extend an outage that has ended
				closePeriod(i)
			}
		}
		sum += excess(g.countRequests(i, i+1))
		if sum > peak {
			peak = sum
			last = i + 1
		} else if sum <= 0 || peak-sum > max(closingRequests, closingRatio*g.countRequests(first, last).begun) {
			closePeriod(i + 1)
		}
	}
	closePeriod(g.last)
	return found
}

// isSignificantPeriod reports whether the failures in p reach outageLogLikelihood, and p overlaps a disturbance or reaches
// minOutageDuration or minOutageRatio.
func (g *group) isSignificantPeriod(p period) bool {
	n := g.countRequests(p.first, p.last)
	evidence := n.countSLOViolations() * math.Log(n.computeViolationRatio()/g.errorBudget)
	if good := n.countCompletedRequests() - n.countSLOViolations(); good > 0 {
		evidence += float64(good * math.Log((1-n.computeViolationRatio())/(1-g.errorBudget)))
	}
	large := p.to-p.from >= minOutageDuration || n.countSLOViolations() >= minOutageRatio*float64(g.series[g.last].Started)
	return evidence >= outageLogLikelihood && (large || g.overlapsDisturbance(p.span))
}

// findSlowPeriods returns the periods in which the mean wait of g exceeds the latency limit. The wait includes the time in
// flight of unfinished requests, so it detects a stall in which no request completes.
func (g *group) findSlowPeriods() []period {
	auto := g.slo.Latency == 0
	limit := g.slo.Latency.Seconds()
	// A slow period without a disturbance is the scenario's baseline latency. For a herd, slow periods only set recovery_ms.
	isRelevant := g.overlapsDisturbance
	if !g.continuing {
		isRelevant = g.hasIncidentDuring
	}
	if !isRelevant(span{0, g.end}) {
		return nil
	}
	if auto {
		limit = max(SlowFactor*g.estimateBaselineWait(), minSlowWait)
	}
	periods := g.findPeriodsOverBudget(func(n requestCounts) float64 {
		if !auto && n.countCompletedRequests() > 0 && n.countCompletedRequests() >= g.slo.SuccessRate*n.begun && n.computeViolationRatio() <= g.errorBudget {
			return -n.countCompletedRequests() // the latency of the requests within the error budget is unbounded
		}
		return n.waited/limit - n.begun
	})
	return slices.DeleteFunc(periods, func(p period) bool {
		n := g.countRequests(p.first, p.last)
		chance := n.waited/limit-n.begun < slowNoiseFactor*math.Sqrt(n.begun)
		return chance || (p.to-p.from).Seconds() < limit || !isRelevant(p.span)
	})
}

// hasOutageEnded reports whether the time and the request count after outage reach the thresholds that confirm its end.
func (g *group) hasOutageEnded(outage span) bool {
	quiet := g.end - outage.to
	since := g.countRequests(g.findReading(outage.to), g.last)
	isIncidentActive := g.hasIncidentAt(g.end)
	if since.begun == 0 && isIncidentActive && g.countRequests(g.findReading(outage.from), g.last).countSLOViolations() > 0 {
		return false // no request has started after outage.to, so there is no evidence of recovery
	}
	isIdle := since.begun == 0 && !isIncidentActive && g.series[g.last].CountInFlight() == 0
	return isIdle && quiet > 0 || quiet >= scaleDuration(g.end, longQuietRatio) || quiet >= scaleDuration(g.end, shortQuietRatio) && since.countCompletedRequests() >= closingRequests
}

// findCause returns the incident that triggered outage: the last to begin before it, unless that ended more than settlingRatio
// of j.duration earlier. Incidents that overlap it and end within outage extend cause.To.
func (j *Judge) findCause(outage span) (cause sim.Disturbance, found bool) {
	for _, in := range j.incidents {
		switch {
		case in.From >= outage.to || in.Until+scaleDuration(j.duration, settlingRatio) < outage.from:
		case !found || in.From <= outage.from && in.From > cause.From && in.Until >= outage.from:
			cause = in
			found = true
		case in.From <= cause.To && in.To <= outage.to && (in.To > cause.To || cause.To > outage.to):
			cause.To = in.To
		}
	}
	// A stall is detected with a delay, and a herd's outage begins at the herd's start.
	return cause, found && cause.From <= outage.from+scaleDuration(outage.to-outage.from, settlingRatio)
}

// findCauseEnd returns the time at which the cause of outage ended: the end of its incident (at + for), or else the last
// traffic drop or timed change within outage.
func (j *Judge) findCauseEnd(outage span) (at time.Duration, found bool) {
	if in, ok := j.findCause(outage); ok && in.To <= outage.to {
		return in.To, true
	}
	// The last failed or slow request may complete up to resolutionRatio of j.duration before the cause ends.
	at = min(findLastTimeBefore(j.disturbanceEnds, outage.to+scaleDuration(j.duration, resolutionRatio)), outage.to)
	for _, change := range j.changes {
		if change.From <= outage.to && change.To > outage.to { // a ramp that is in progress at outage.to
			at = max(at, change.From)
		}
	}
	return at, at > outage.from
}

// computeRecoveryTime returns the maximum recovery time over outages, or -1 if no incident or outage has ended by end.
func (j *Judge) computeRecoveryTime(outages []span, end time.Duration) time.Duration {
	longest := time.Duration(-1)
	if slices.ContainsFunc(j.incidents, func(in sim.Disturbance) bool { return in.To <= end }) {
		longest = 0
	}
	for _, outage := range outages {
		if at, ok := j.findCauseEnd(outage); ok {
			longest = max(longest, outage.to-at)
		} else if _, ok := j.findCause(outage); !ok {
			longest = max(longest, outage.to-outage.from)
		}
	}
	return longest
}
