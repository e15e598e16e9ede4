package verdict

import (
	"math"
	"slices"
	"time"

	"example.com/retrystorm/internal/engine/timeseries"
)

// Backlog describes the maximum of the in-flight request count and the queued attempt count. The latter includes attempts whose
// callers have disconnected.
type Backlog struct {
	Trend Trend
	// Uncertain is set if Trend is an estimate that is not statistically significant.
	Uncertain bool
	Standing  bool // a queue is never empty, and no attempt is shed
	Crashing  bool
	Service   int // the index of the service in a crash loop, or else of the service with the longest queue
	// The trend window begins at From, with the level First, and ends with the level Last.
	From        time.Duration
	First, Last float64

	growthStart time.Duration // the last time at which the level was at most growthStartRatio * Last
}

// measureBacklog returns the backlog trend up to the reading at the index last. The trend window is the second half of that
// interval, or starts at the last start or end of a disturbance if that is later.
func (r *run) measureBacklog(last int) Backlog {
	end := r.at[last]
	b := Backlog{Last: r.computeBacklogLevel(last)}
	windowStart := max(end/2, findLastTimeBefore(r.disturbanceEdges, findSettlingStart(end)))
	from := r.findReading(windowStart)
	b.From, b.First = r.at[from], r.computeBacklogLevel(from)
	var nearFullLoad, someQueueNeverEmptied bool
	for i, s := range r.services {
		standing, nearFull := r.classifyQueue(i, from, last)
		b.Standing, nearFullLoad = b.Standing || standing, nearFullLoad || nearFull
		someQueueNeverEmptied = someQueueNeverEmptied || s[last].Cleared < b.From
		if crashing := r.isCrashLooping(s[:last+1]); !b.Crashing && (crashing || s[last].Queued > r.services[b.Service][last].Queued) {
			b.Crashing, b.Service = crashing, i
		}
	}
	for i := last - 1; i >= 0; i-- {
		if r.computeBacklogLevel(i) <= growthStartRatio*b.Last {
			b.growthStart = r.at[i]
			break
		}
	}

	noise := r.estimateNoise(from, last)
	minChange := min(minBacklogChange, math.Ceil(b.First*finalWindowRatio))
	rise, risesSteadily := r.measureTrend(from, last, 1)
	fall, fallsSteadily := r.measureTrend(from, last, -1)
	grows := rise >= minBacklogChange && b.Last > float64(r.closedClients) && r.isCongestion(rise, from, last)
	switch {
	case grows && risesSteadily && rise > trendNoiseFactor*noise && findLastTimeBefore(r.disturbanceEdges, end) <= windowStart:
		b.Trend = TrendGrowing
		return b
	case fallsSteadily && fall > trendNoiseFactor*noise && fall >= minChange:
		b.Trend = TrendShrinking
		return b
	case b.Standing && fall > noise:
		b.Trend = TrendShrinking
	case b.Standing || grows && rise > min(noise, b.First/2):
		b.Trend = TrendGrowing
	}
	// Readings do not record whether the queue of requests in a client, or in backoff, is ever empty.
	waitsInClient := r.held != nil && float64(r.held[last]-r.closedClients) > max(minBacklogChange, noise) && r.countAllRequests(from, last).failed == 0
	b.Uncertain = b.Trend != TrendStable || nearFullLoad || waitsInClient || grows && (someQueueNeverEmptied || rise > noise/2)
	return b
}

func (r *run) computeBacklogLevel(reading int) float64 {
	var inFlight int64
	for _, g := range r.groups {
		inFlight += g.series[reading].CountInFlight()
	}
	return max(float64(inFlight), r.countQueuedAttempts(reading))
}

// countQueuedAttempts returns the number of attempts queued at the index reading, in services and at client concurrency limits.
func (r *run) countQueuedAttempts(reading int) (count float64) {
	for _, s := range r.services {
		count += float64(s[reading].Queued)
	}
	if r.held != nil {
		count += float64(r.held[reading])
	}
	return count
}

// measureTrend computes the minimum of sign * level in each quarter of the readings from to last, which excludes bursts. rise
// is the fourth minimum minus the first. isSteady reports whether the final increments are each at least steadyRiseRatio *
// rise.
func (r *run) measureTrend(from, last int, sign float64) (rise float64, isSteady bool) {
	var minima [4]float64
	step := (r.at[last] - r.at[from]) / time.Duration(len(minima))
	for quarter := range minima {
		start := r.at[from] + time.Duration(quarter)*step
		minima[quarter] = math.Inf(1)
		for i := r.findReading(start); i <= r.findReading(start+step); i++ {
			minima[quarter] = min(minima[quarter], sign*r.computeBacklogLevel(i))
		}
	}
	rise = minima[3] - minima[0]
	return rise, min(minima[3]-minima[2], sign*r.computeBacklogLevel(last)-minima[3]) >= steadyRiseRatio*rise
}

// estimateNoise returns the standard deviation of a random walk of the backlog between the readings from and to. Each replica's
// queue is an independent walk, and the step size of an attempt queue is the number of attempts per request.
func (r *run) estimateNoise(from, to int) float64 {
	queueCount := 1.0
	for _, s := range r.services {
		if s[to].Queued > 0 {
			queueCount = max(queueCount, s[to].Replicas)
		}
	}
	requests := r.countAllRequests(from, to)
	stepSize := 1.0
	if r.countQueuedAttempts(to) == r.computeBacklogLevel(to) {
		stepSize = max(1, r.measureLoad(from, to).arrived/max(requests.begun, requests.countCompletedRequests(), 1))
	}
	return stepSize * math.Sqrt(queueCount*requests.begun)
}

// isCongestion reports whether rise, the backlog increase between the readings from and last, consists of queued or retried
// attempts. It excludes attempts in service, regardless of their duration, and retries that are proportional to a traffic
// increase.
func (r *run) isCongestion(rise float64, from, last int) bool {
	middle := r.findReading((r.at[from] + r.at[last]) / 2)
	early, late := r.countAllRequests(from, middle), r.countAllRequests(middle, last)
	load := r.measureLoad(from, last)
	isRetried := 2*max(load.arrived-early.begun-late.begun, load.shed) >= rise && late.computeMeanWait() > waitGrowthFactor*early.computeMeanWait()
	return isRetried || 2*(r.countQueuedAttempts(last)-r.countQueuedAttempts(from)) >= rise
}

// classifyQueue classifies the service at the index service between the readings from and last. isStanding is true if its queue
// exceeds r.closedClients, is never empty and sheds no attempt. isNearFullLoad is true if its spare capacity is within sampling
// error of 0.
func (r *run) classifyQueue(service, from, last int) (isStanding, isNearFullLoad bool) {
	s := r.services[service]
	quarter := max(from, r.findLastQuarterStart(r.at[last]))
	if !slices.ContainsFunc(s[from:last+1], func(reading timeseries.ServiceReading) bool { return reading.Queued > r.closedClients }) {
		return false, false
	}
	if s[last].Shed > s[quarter].Shed { // a shed attempt reduces the backlog only if its request fails
		return false, r.isRequired[service] && r.computeSaturation(s, quarter, last) >= highSaturation && r.countAllRequests(quarter, last).failed == 0
	}
	saturation := r.computeSaturation(s, quarter, last)
	isStanding = s[last].Queued > r.closedClients && s[last].Cleared < r.at[quarter] && saturation >= standingSaturation
	arrivals := float64(s[last].Arrived - s[quarter].Arrived)
	deviation := math.Sqrt(2 * arrivals) // the standard deviation of the arriving work, in attempts
	return isStanding, saturation > idleSaturation && (1-saturation)*arrivals < nearFullNoiseFactor*deviation && s[last].Queued < int64(nearFullNoiseFactor*deviation)
}

// isCrashLooping reports whether the readings s contain at least 2 crashes, the latest after the last disturbance ended, and
// the time since then is at most crashGapFactor times the maximum interval between recent crashes.
func (r *run) isCrashLooping(s []timeseries.ServiceReading) bool {
	last := len(s) - 1
	var latest, previous, longestGap time.Duration
	var crashCount int64
	for i := last; i > 0 && crashCount < recentCrashCount; i-- {
		if s[i].Crashes == s[i-1].Crashes {
			continue
		}
		if crashCount == 0 {
			latest, previous = r.at[i], r.at[i]
		}
		longestGap = max(longestGap, previous-r.at[i-1])
		previous = r.at[i]
		crashCount += s[i].Crashes - s[i-1].Crashes
	}
	end := r.at[last]
	return crashCount > 1 && latest > findLastTimeBefore(r.disturbanceEnds, findSettlingStart(end)) && end-latest <= scaleDuration(longestGap, crashGapFactor)
}
