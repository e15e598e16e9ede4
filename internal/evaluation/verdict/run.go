package verdict

import (
	"math"
	"slices"
	"sort"
	"sync"
	"time"

	"example.com/retrystorm/internal/engine/timeseries"
	"example.com/retrystorm/strategies"
)

// run provides indexed access to the readings of one run.
type run struct {
	*Judge
	at       []time.Duration
	services [][]timeseries.ServiceReading
	held     []int64 // by reading, the attempts queued at client concurrency limits; may be nil
	groups   []*group

	trafficBacklog Backlog // at the end of the continuing traffic
	// surgesAndChanges holds the disturbances other than incidents: surges, herds, batches, and the interval after each change.
	surgesAndChanges []span
	lastUndisturbed  int // the index of the last reading before any disturbance

	getBaseline func() *Baseline
}

// group is one client group of a run.
type group struct {
	*run
	index      int
	series     []timeseries.GroupReading
	continuing bool
	// The group is evaluated up to the reading last, at the time end. For a herd or a batch, end is when its last request
	// completed.
	last    int
	end     time.Duration
	periods periods
}

// newRun indexes readings, whose continuing traffic is evaluated up to trafficEnd. measureBaseline is called at most once.
func (j *Judge) newRun(readings *timeseries.Readings, trafficEnd time.Duration, measureBaseline func() *Baseline) *run {
	r := &run{Judge: j, at: readings.At, services: readings.Services, held: readings.Held, surgesAndChanges: slices.Clone(j.surges)}
	r.getBaseline = sync.OnceValue(func() *Baseline {
		if j.hasIncidentBefore(r.at[len(r.at)-1]) {
			if baseline := measureBaseline(); baseline != nil {
				return baseline
			}
		}
		own := &Baseline{} // a run without incidents is used as the baseline
		own.addRun(r)
		return own
	})
	for _, change := range j.changes {
		r.surgesAndChanges = append(r.surgesAndChanges, span{change.From, strategies.Forever})
	}
	for i, groupReadings := range readings.Groups {
		series := groupReadings.Series
		g := &group{run: r, index: i, series: series, continuing: groupReadings.Continuing, last: r.findReading(trafficEnd)}
		if !g.continuing {
			g.last = sort.Search(len(series)-1, func(i int) bool {
				return series[i].Started == series[len(series)-1].Started && series[i].CountInFlight() == 0
			})
		}
		g.end = r.at[g.last]
		if !g.continuing && len(readings.Groups) > 1 {
			r.surgesAndChanges = append(r.surgesAndChanges, span{r.at[g.findReadingBeforeRequest(1)], g.end})
		}
		r.groups = append(r.groups, g)
	}
	if slices.ContainsFunc(r.groups, func(g *group) bool { return g.continuing }) {
		r.trafficBacklog = r.measureBacklog(r.findReading(trafficEnd))
	}
	firstDisturbance := j.duration
	if len(j.incidents) > 0 {
		firstDisturbance = min(firstDisturbance, j.incidents[0].From)
	}
	for _, s := range r.surgesAndChanges {
		firstDisturbance = min(firstDisturbance, s.from)
	}
	r.lastUndisturbed = r.findReading(firstDisturbance)
	return r
}

// findReading returns the index of the last reading whose time is not after at.
func (r *run) findReading(at time.Duration) int {
	return max(0, sort.Search(len(r.at), func(i int) bool { return r.at[i] > at })-1)
}

// findLastQuarterStart returns the index of the reading at which the last quarter before end begins.
func (r *run) findLastQuarterStart(end time.Duration) int {
	return r.findReading(end - scaleDuration(end, finalWindowRatio))
}

// findReadingBeforeRequest returns the index of the last reading before request number n of g started.
func (g *group) findReadingBeforeRequest(n int64) int {
	return max(0, sort.Search(len(g.series), func(i int) bool { return g.series[i].Started >= max(n, 1) })-1)
}

// overlapsDisturbance reports whether an incident, a surge or a change coincides with s.
func (r *run) overlapsDisturbance(s span) bool {
	return r.hasIncidentDuring(s) || slices.ContainsFunc(r.surgesAndChanges, s.overlapsSpan)
}

// requestCounts counts requests between two readings. Permanent errors are excluded.
type requestCounts struct {
	begun, succeeded, slow, failed, shed, stopped float64
	waited                                        float64 // seconds
}

func (n requestCounts) countCompletedRequests() float64 { return n.succeeded + n.failed }
func (n requestCounts) countSLOViolations() float64     { return n.failed + n.slow }
func (n requestCounts) computeViolationRatio() float64 {
	return n.countSLOViolations() / max(n.countCompletedRequests(), 1)
}

// computeMeanWait returns the mean time in flight per started request, regardless of outcome, in seconds.
func (n requestCounts) computeMeanWait() float64 { return n.waited / max(n.begun, 1) }

func (n requestCounts) addCounts(other requestCounts) requestCounts {
	return requestCounts{n.begun + other.begun, n.succeeded + other.succeeded, n.slow + other.slow, n.failed + other.failed,
		n.shed + other.shed, n.stopped + other.stopped, n.waited + other.waited}
}

func (g *group) countRequests(from, to int) requestCounts {
	a, b := &g.series[from], &g.series[to]
	return requestCounts{begun: float64(b.Started - a.Started), succeeded: float64(b.Succeeded - a.Succeeded), slow: float64(b.Slow - a.Slow),
		failed: float64(b.Failed - a.Failed), shed: float64(b.Shed - a.Shed), stopped: float64(b.Stopped - a.Stopped), waited: b.InFlightSeconds - a.InFlightSeconds}
}

func (r *run) countAllRequests(from, to int) (total requestCounts) {
	for _, g := range r.groups {
		total = total.addCounts(g.countRequests(from, to))
	}
	return total
}

// serviceLoad describes the services between two readings.
type serviceLoad struct {
	arrived       float64 // attempts at the entry service
	shed, stopped float64 // at all services
	saturation    float64 // the maximum over the services
}

func (r *run) measureLoad(from, to int) serviceLoad {
	load := serviceLoad{arrived: float64(r.services[0][to].Arrived - r.services[0][from].Arrived)}
	for _, s := range r.services {
		load.shed += float64(s[to].Shed - s[from].Shed)
		load.stopped += float64(s[to].Stopped - s[from].Stopped)
		load.saturation = max(load.saturation, r.computeSaturation(s, from, to))
	}
	return load
}

// computeSaturation returns the fraction of the time between the readings from and to of s in which attempts were queued for a
// worker.
func (r *run) computeSaturation(s []timeseries.ServiceReading, from, to int) float64 {
	var saturated float64
	for i := from + 1; i <= to; i++ {
		saturated += float64(s[i].Saturation * float64(r.at[i]-r.at[i-1]))
	}
	return saturated / float64(max(r.at[to]-r.at[from], 1))
}

// computeRatio returns a / b, or NaN if b is 0.
func computeRatio(a, b float64) float64 {
	if b == 0 {
		return math.NaN()
	}
	return a / b
}
