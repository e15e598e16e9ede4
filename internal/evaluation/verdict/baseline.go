package verdict

import (
	"math"
	"slices"

	"example.com/retrystorm/internal/engine/timeseries"
)

// Baseline holds the request counts of a scenario's runs without its incidents. The zero value contains no runs.
type Baseline struct {
	runCount int
	final    []requestCounts // by group, the counts in the final windows; for a herd or a batch, the counts of all requests
	unstable bool            // a run had a growing backlog or a crash loop
}

// Add adds readings, which are from a run of j's scenario without its incidents, to b.
func (b *Baseline) Add(j *Judge, readings *timeseries.Readings) {
	withoutIncidents := *j
	withoutIncidents.incidents = nil
	b.addRun(withoutIncidents.newRun(readings, j.duration, nil))
}

func (b *Baseline) addRun(r *run) {
	if b.runCount == 0 {
		b.final = make([]requestCounts, len(r.groups))
	}
	b.runCount++
	b.unstable = b.unstable || r.trafficBacklog.Trend == TrendGrowing || r.trafficBacklog.Crashing
	for i, g := range r.groups {
		from := 0
		if g.continuing {
			from = g.findExtendedWindowStart()
		}
		b.final[i] = b.final[i].addCounts(g.countRequests(from, g.last))
	}
}

// HasEnoughRuns reports whether b contains baselineRequests requests or maxBaselineRuns runs. A low request rate requires
// several runs.
func (b *Baseline) HasEnoughRuns() bool {
	var requestCount float64
	for _, final := range b.final {
		requestCount += final.begun
	}
	return requestCount >= baselineRequests || b.runCount >= maxBaselineRuns
}

// hasUndisturbedStart reports whether the interval before the first disturbance is long enough to replace the baseline of g.
func (g *group) hasUndisturbedStart() bool {
	start := g.countRequests(0, g.lastUndisturbed)
	return start.countCompletedRequests() >= undisturbedRequests && g.at[g.lastUndisturbed].Seconds() >= undisturbedWaits*start.computeMeanWait()
}

// estimateBaselineWait returns the mean wait of g without disturbances, in seconds.
func (g *group) estimateBaselineWait() float64 {
	start := g.countRequests(0, g.lastUndisturbed)
	switch {
	case g.hasUndisturbedStart():
		return start.computeMeanWait()
	case !g.continuing && g.findReadingBeforeRequest(1) == g.findReadingBeforeRequest(g.series[g.last].Started):
		return 0 // a herd that starts simultaneously has recovered when all its requests have completed
	}
	baseline := g.getBaseline()
	reference := baseline.final[g.index].computeMeanWait()
	if start.countCompletedRequests() >= minComparableRequests && (baseline.unstable || len(g.surgesAndChanges) > 0) {
		return min(reference, worseFactor*start.computeMeanWait()) // the baseline's final window may follow a surge
	}
	return reference
}

// exceedsBaselineLatency reports whether the mean wait between the readings from and to exceeds SlowFactor times that of the
// baseline, or the baseline is unstable.
func (g *group) exceedsBaselineLatency(from, to int) bool {
	baseline := g.getBaseline()
	return baseline.unstable || g.countRequests(from, to).computeMeanWait() > SlowFactor*baseline.final[g.index].computeMeanWait()
}

// baselineExplainsViolation reports whether the scenario would have the SLO violation given by violation and final without the
// disturbances that have ended.
func (g *group) baselineExplainsViolation(violation Symptom, final requestCounts) bool {
	switch {
	case g.hasSurgeEnded() && g.hasSignificantlyMoreViolations(final, g.countRequests(0, g.lastUndisturbed)):
		return false
	case violation == RequestsSlow && g.slo.Latency == 0:
		return !g.hasSurgeEnded() && g.getBaseline().unstable // hasHighFinalLatency has compared the mean waits
	}
	return !g.exceedsBaselineViolationRatio(final)
}

func (g *group) exceedsBaselineViolationRatio(final requestCounts) bool {
	baseline := g.getBaseline()
	return !baseline.unstable && g.hasSignificantlyMoreViolations(final, baseline.final[g.index])
}

// hasSignificantlyMoreViolations reports whether reference meets the SLO, and final has a significantly higher ratio of failed
// or slow requests.
func (g *group) hasSignificantlyMoreViolations(final, reference requestCounts) bool {
	noise := worseNoiseFactor * math.Sqrt(g.errorBudget/max(final.countCompletedRequests(), 1)+g.errorBudget/max(reference.countCompletedRequests(), 1))
	return reference.computeViolationRatio() <= g.errorBudget && final.computeViolationRatio() > max(g.errorBudget, worseFactor*reference.computeViolationRatio())+noise
}

// hasSurgeEnded reports whether a surge, a herd or a batch has ended, and traffic has returned to a rate that did not saturate
// the service before it. The baseline contains the same surge, so it cannot show that the surge triggered a retry storm.
func (g *group) hasSurgeEnded() bool {
	surgeEnd := findLastTimeBefore(g.trafficDrops, g.end)
	for _, other := range g.groups {
		if !other.continuing {
			surgeEnd = max(surgeEnd, other.end)
		}
	}
	isSurging := slices.ContainsFunc(g.surges, func(s span) bool { return s.to >= g.end })
	return surgeEnd > 0 && surgeEnd <= findSettlingStart(g.end) && !isSurging && len(g.changes) == 0 &&
		g.countRequests(0, g.lastUndisturbed).countCompletedRequests() >= minComparableRequests && g.measureLoad(0, g.lastUndisturbed).saturation < standingSaturation
}
