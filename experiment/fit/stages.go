package fit

import (
	"math"
	"slices"
	"time"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/engine/quantile"
	"example.com/retrystorm/internal/importer/measure"
	"example.com/retrystorm/sim"
)

const (
	maxRuns       = 50 // per file
	maxStages     = 12 // per run
	minStageSize  = 50 // in requests
	minStageTicks = 3  // in multiples of the timestamp resolution
)

// run is one load test that starts and ends with an idle service.
type run struct {
	source   string
	requests []measure.Request // nil if there is only a summary
	stages   []*stage
	closed   bool
	// coarse is set if the timestamp resolution is too low to determine which requests overlapped.
	coarse     bool
	resolution time.Duration // timestamp resolution; 0 if timestamps are exact
	timeout    time.Duration // client timeout; 0 if no request timed out

	// preTimeoutCount is the number of requests that started before timeouts did. After that, the service may be processing
	// requests that the client has abandoned.
	preTimeoutCount int
	// inFlight is, for each request, the count of other admitted requests in flight at its start.
	inFlight []int32
}

// stage is a part of a run with constant load.
type stage struct {
	*run
	first, end int           // half-open index range in requests
	from, to   time.Duration // offsets from the start of the run

	count    float64
	outcomes [measure.Outcomes]float64 // fractions of count
	served   float64                   // responses per second, including errors
	measured MetricValues
	points   []quantile.Point // latency quantiles from a summary
	heldOut  bool

	paced bool          // set if open-loop arrivals are evenly spaced
	users int           // closed-loop user count
	think time.Duration // closed-loop think time
}

func (s *stage) computeDurationSeconds() float64 { return (s.to - s.from).Seconds() }

func (s *stage) computeOfferedRate() float64 { return s.count / s.computeDurationSeconds() }

// getFittedRange returns the index range of the requests of s that are used for fitting. It is empty if s.heldOut is set.
func (s *stage) getFittedRange() (first, end int) {
	if s.heldOut {
		return s.first, s.first
	}
	return s.first, max(s.first, min(s.end, s.preTimeoutCount))
}

// buildRuns splits the requests of f into runs and stages.
func buildRuns(f *measure.File) []*run {
	test := f.LoadTest
	if test.Summary != nil {
		return []*run{newSummaryRun(f.Name, test)}
	}
	var runs []*run
	for _, requests := range splitRequestsAtPauses(test.Requests) {
		r := &run{source: f.Name, requests: requests, resolution: test.Resolution}
		r.coarse = computeFilteredMedian(requests, func(q measure.Request) (time.Duration, bool) { return q.Latency, q.Outcome == measure.OK }) < 10*test.Resolution
		r.timeout = computeFilteredMedian(requests, func(q measure.Request) (time.Duration, bool) { return q.Latency, q.Outcome == measure.TimedOut })
		r.closed = test.Load == measure.Closed || test.Load == measure.Unstated && r.isClosedLoop()
		r.preTimeoutCount = countRequestsBeforeTimeouts(requests)
		r.updateInFlightCounts()
		r.splitStagesByLoad()
		runs = append(runs, r)
	}
	return runs
}

func newSummaryRun(source string, test *measure.LoadTest) *run {
	total := test.Summary
	r := &run{source: source, coarse: true, timeout: total.Timeout, closed: test.Load != measure.Open && total.Users > 0}
	s := &stage{run: r, to: total.Duration, paced: true, points: total.Points}
	for _, n := range total.Counts {
		s.count += n
	}
	for outcome, n := range total.Counts {
		s.outcomes[outcome] = n / s.count
	}
	rate := s.count / (total.Duration + total.Wait).Seconds()
	s.served = rate * (1 - s.outcomes[measure.Refused] - s.outcomes[measure.TimedOut])
	s.measured = newLatencyMetrics(total.Mean, total.Points)
	s.measured.Throughput = experiment.Number(rate * s.outcomes[measure.OK])
	s.measured.Failed = experiment.Number(1 - s.outcomes[measure.OK])
	if r.closed {
		s.setUserCount(total.Users, total.Mean)
	}
	r.stages = []*stage{s}
	return r
}

// splitRequestsAtPauses splits requests at idle periods, which separate runs that were appended to one file.
func splitRequestsAtPauses(requests []measure.Request) (runs [][]measure.Request) {
	first := 0
	busyUntil := requests[0].ComputeEndTime()
	for i := 1; i+minStageSize <= len(requests) && len(runs) < maxRuns-1; i++ {
		if requests[i].Start > busyUntil && i-first >= minStageSize {
			// Synchronized users with a think time cause idle periods of about 1 s within one run.
			pause := requests[i].Start - requests[i-1].Start
			before, after := requests[i-1].Start-requests[i-minStageSize].Start, requests[i+minStageSize-1].Start-requests[i].Start
			if pause > max(before, after) && (pause > 5*time.Second || requests[i].Users == 0 && before > pause/50) {
				runs = append(runs, requests[first:i])
				first = i
			}
		}
		busyUntil = max(busyUntil, requests[i].ComputeEndTime())
	}
	return append(runs, requests[first:])
}

// countRequestsBeforeTimeouts returns the number of requests before the first window of 50 requests with 10 timeouts.
func countRequestsBeforeTimeouts(requests []measure.Request) int {
	const timeouts, window = 10, 50
	var recent []int
	for i, r := range requests {
		if r.Outcome != measure.TimedOut {
			continue
		}
		recent = append(recent, i)
		if n := len(recent); n >= timeouts && i-recent[n-timeouts] < window {
			return recent[n-timeouts]
		}
	}
	return len(requests)
}

// collectAdmittedEndTimes returns the sorted end times of the requests that were not refused.
func collectAdmittedEndTimes(requests []measure.Request) []time.Duration {
	ends := make([]time.Duration, 0, len(requests))
	for _, r := range requests {
		if r.Outcome != measure.Refused {
			ends = append(ends, r.ComputeEndTime())
		}
	}
	slices.Sort(ends)
	return ends
}

func (r *run) updateInFlightCounts() {
	ends := collectAdmittedEndTimes(r.requests)
	r.inFlight = make([]int32, len(r.requests))
	// hey rounds start time and latency separately, so consecutive requests of one user may appear to overlap.
	slack := min(r.resolution, 100*time.Microsecond)
	admitted, left := 0, 0
	for i, q := range r.requests {
		for left < admitted && ends[left] <= q.Start+slack {
			left++
		}
		r.inFlight[i] = int32(admitted - left)
		if q.Outcome != measure.Refused {
			admitted++
		}
	}
}

// isClosedLoop reports whether clients appear to wait for each response. Open-loop arrivals are evenly spaced or independent of
// responses, and their active user count fluctuates.
func (r *run) isClosedLoop() bool {
	n := len(r.requests)
	if n < 3 {
		return false
	}
	var even, reversals, direction int
	for i := 2; i < n; i++ {
		before, now := r.requests[i-1].Start-r.requests[i-2].Start, r.requests[i].Start-r.requests[i-1].Start
		if now > 0 && (now-before).Abs() <= now/4 {
			even++
		}
		if change := int(r.requests[i].Users - r.requests[i-1].Users); change != 0 {
			if change*direction < 0 {
				reversals++
			}
			direction = change
		}
	}
	length := r.requests[n-1].Start - r.requests[0].Start
	switch {
	case !r.coarse && 5*even > 4*n:
		return false
	case r.requests[n/2].Users > 0:
		return float64(reversals) <= 1+length.Seconds()/10
	}
	ends := collectAdmittedEndTimes(r.requests)
	sinceResponse := computeFilteredMedian(r.requests, func(q measure.Request) (time.Duration, bool) {
		i, _ := slices.BinarySearch(ends, q.Start+1)
		if i == 0 {
			return 0, false
		}
		return q.Start - ends[i-1], true
	})
	return !r.coarse && 5*sinceResponse < length/time.Duration(n) && len(ends) > 0 && ends[0] <= r.requests[n-1].Start
}

// splitStagesByLoad repeatedly splits the run where its cumulative load deviates most from linear.
func (r *run) splitStagesByLoad() {
	load := make([]float64, len(r.requests))
	for i := 1; i < len(load); i++ {
		load[i] = load[i-1] + 1
		if r.closed {
			load[i] = load[i-1] + float64(r.requests[i-1].Users)*(r.requests[i].Start-r.requests[i-1].Start).Seconds()
		}
	}
	r.stages = []*stage{{run: r, end: len(r.requests)}}
	for len(r.stages) < maxStages {
		var best, bestAt int
		var largest float64
		for i, s := range r.stages {
			if at, size := s.findLargestLoadChange(load); size > largest {
				best, bestAt, largest = i, at, size
			}
		}
		if largest == 0 {
			break
		}
		r.splitStage(best, bestAt)
	}
	// Merge adjacent stages with equal load, since an early split can fall inside a load step.
	for i := len(r.stages) - 1; i > 0; i-- {
		joined := &stage{run: r, first: r.stages[i-1].first, end: r.stages[i].end}
		if _, size := joined.findLargestLoadChange(load); size == 0 {
			r.stages = slices.Replace(r.stages, i-1, i+1, joined)
		}
	}
}

// findLargestLoadChange returns the index of the request at which load changes most, and the size of the change in requests. size
// is 0 if the change is within sampling noise or below a step of about 8%.
func (s *stage) findLargestLoadChange(load []float64) (at int, size float64) {
	last := s.end - 1
	total := load[last] - load[s.first]
	length := float64(s.requests[last].Start - s.requests[s.first].Start)
	n := float64(s.end - s.first)
	for i := s.first + minStageSize; i+minStageSize <= s.end && total > 0 && length > 0; i++ {
		before, after := s.requests[i].Start-s.requests[s.first].Start, s.requests[last].Start-s.requests[i].Start
		if min(before, after) < minStageTicks*s.resolution {
			continue
		}
		expected := float64(before) / length
		if gap := n * math.Abs((load[i]-load[s.first])/total-expected); gap > size {
			at, size = i, gap
		}
	}
	minSize := 0.02 * n
	if !s.closed && !s.hasPacedArrivals() {
		minSize = max(minSize, 2*math.Sqrt(n)) // Poisson arrivals exceed this with probability 0.001
	}
	if size < minSize {
		return 0, 0
	}
	return at, size
}

func (r *run) splitStage(i, at int) {
	second := &stage{run: r, first: at, end: r.stages[i].end}
	r.stages[i].end = at
	r.stages = slices.Insert(r.stages, i+1, second)
}

// hasPacedArrivals reports whether interarrival times vary much less than those of Poisson arrivals.
func (s *stage) hasPacedArrivals() bool {
	const block = 10 // for Poisson arrivals, the median change from one block to the next is then 30%
	var changes []float64
	for i := s.first; i+2*block < s.end; i += block {
		a, b, c := s.requests[i].Start, s.requests[i+block].Start, s.requests[i+2*block].Start
		changes = append(changes, 2*float64((c-b-(b-a)).Abs())/float64(max(c-a, 1)))
	}
	return s.coarse || computeMedian(changes) < 0.1
}

// updateMetrics sets the metrics of s from its requests, which must not be nil.
func (s *stage) updateMetrics() {
	requests := s.requests[s.first:s.end]
	origin := s.requests[0].Start
	last := requests[len(requests)-1]
	s.count = float64(len(requests))
	s.from = requests[0].Start - origin
	switch {
	case s.end < len(s.requests):
		s.to = s.requests[s.end].Start - origin
	case s.closed || last.Start == requests[0].Start:
		s.to = last.ComputeEndTime() - origin
	default:
		s.to = last.Start - origin + (last.Start-requests[0].Start)/time.Duration(len(requests)-1)
	}
	s.to = max(s.to, s.from+time.Microsecond)

	var ended [measure.Outcomes]float64
	for _, q := range s.requests[:s.end] {
		if end := q.ComputeEndTime() - origin; end > s.from && end <= s.to {
			ended[q.Outcome]++
		}
	}
	s.served = (ended[measure.OK] + ended[measure.Failed] + ended[measure.Permanent]) / s.computeDurationSeconds()

	var successes []time.Duration
	var allLatency, users float64
	s.outcomes = [measure.Outcomes]float64{}
	for _, q := range requests {
		s.outcomes[q.Outcome] += 1 / s.count
		allLatency += float64(q.Latency)
		users += float64(q.Users)
		if q.Outcome == measure.OK {
			successes = append(successes, q.Latency)
		}
	}
	s.measured = newLatencyMetrics(computeDistribution(successes))
	s.measured.Throughput = experiment.Number(ended[measure.OK] / s.computeDurationSeconds())
	s.measured.Failed = experiment.Number(1 - float64(len(successes))/s.count)
	s.paced = !s.closed && s.hasPacedArrivals()
	if !s.closed {
		return
	}
	if users == 0 {
		inFlight := slices.Sorted(slices.Values(s.inFlight[s.first:s.end]))
		users = s.count * float64(1+inFlight[len(inFlight)*99/100])
	}
	s.setUserCount(users/s.count, time.Duration(allLatency/s.count))
}

// setUserCount sets the user count and think time of a closed-loop stage. By Little's law, think time is the cycle time minus
// latency.
func (s *stage) setUserCount(users float64, latency time.Duration) {
	// One user may have several requests in flight, as in a batch.
	if busy := s.computeOfferedRate() * latency.Seconds(); busy > 1.25*users {
		users = busy
	}
	s.users = int(min(max(1, math.Round(users)), sim.MaxClients))
	s.think = time.Duration(min(max(0, float64(s.users)/s.computeOfferedRate()*1e9-float64(latency)), float64(sim.MaxDuration)))
}
