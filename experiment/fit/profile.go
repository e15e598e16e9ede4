package fit

import (
	"maps"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"example.com/retrystorm/internal/importer/measure"
)

// moments contains the count, sum and sum of squares of durations, in nanoseconds.
type moments struct{ n, sum, squares float64 }

func (m *moments) merge(other moments) {
	m.n += other.n
	m.sum += other.sum
	m.squares += other.squares
}

func (m *moments) addSample(d time.Duration) {
	m.merge(moments{1, float64(d), float64(d) * float64(d)})
}

func (m *moments) computeMean() float64 { return m.sum / m.n }

// computeStandardError returns the standard error of the difference between the means of a and b, using the variance of a.
func computeStandardError(a, b moments) float64 {
	// A small sample can underestimate the variance, so add one pseudo-sample with exponential variance.
	variance := (max(0, a.squares-a.sum*a.computeMean()) + a.computeMean()*a.computeMean()) / a.n
	return math.Sqrt(variance * (1/a.n + 1/b.n))
}

// profile aggregates the admitted requests by in-flight count.
type profile struct {
	// below[n] aggregates the latencies of requests that arrived at an in-flight count below n.
	below []moments
	// busy[c] is the integral of min(in flight, c), in nanoseconds.
	busy []float64
}

func newProfile(runs []*run, stages []*stage) *profile {
	p := &profile{below: make([]moments, 2)}
	for q, inFlight := range iterateFittedRequests(stages) {
		if q.Outcome != measure.Refused {
			p.below = growSliceToIndex(p.below, inFlight+1)
			p.below[inFlight+1].addSample(q.Latency)
		}
	}
	// In a FIFO queue, later requests do not affect earlier ones. So a stage's busy time is the run's busy time up to the stage's
	// end, minus that up to its start.
	p.busy = make([]float64, len(p.below))
	for _, r := range runs {
		signs := map[int]float64{}
		for _, s := range r.stages {
			first, end := s.getFittedRange()
			signs[first]--
			signs[end]++
		}
		for _, end := range slices.Sorted(maps.Keys(signs)) {
			if signs[end] != 0 {
				p.addTimeInFlight(r.requests[:end], signs[end])
			}
		}
	}
	for n := len(p.busy) - 2; n > 0; n-- {
		p.busy[n] += p.busy[n+1] // busy[n] becomes the time with an in-flight count of at least n
	}
	p.busy[0] = 0
	for n := 1; n < len(p.below); n++ {
		p.below[n].merge(p.below[n-1])
		p.busy[n] += p.busy[n-1]
	}
	return p
}

// addTimeInFlight adds to p.busy[n] the time for which exactly n of requests were in flight, multiplied by sign.
func (p *profile) addTimeInFlight(requests []measure.Request, sign float64) {
	var now time.Duration
	inFlight := 0
	next := 0
	advanceTime := func(to time.Duration, change int) {
		p.busy[min(max(inFlight, 0), len(p.busy)-1)] += sign * float64(to-now)
		now = to
		inFlight += change
	}
	for _, end := range collectAdmittedEndTimes(requests) {
		for ; next < len(requests) && requests[next].Start <= end; next++ {
			if requests[next].Outcome != measure.Refused {
				advanceTime(requests[next].Start, +1)
			}
		}
		advanceTime(end, -1)
	}
}

// getUnqueuedMoments returns the service time moments of the requests that would not queue with c workers.
func (p *profile) getUnqueuedMoments(c int) moments { return p.below[c] }

// computeQueuedMoments returns the count of requests that would queue with c workers, and the sum of their implied service
// times.
func (p *profile) computeQueuedMoments(c int) moments {
	n := p.below[len(p.below)-1].n - p.below[c].n
	if n == 0 {
		return moments{}
	}
	return moments{n: n, sum: max(0, p.busy[c]-p.below[c].sum)}
}

// estimateWorkerCount returns the worker count c at which the implied service time of queued requests reaches that of unqueued
// requests. If there is no such c, no request queued, and it returns the peak in-flight count.
func (p *profile) estimateWorkerCount() int {
	const maxZScore = 3 // caps the contribution of each c, in standard errors
	peak := len(p.below) - 1
	computeMeanDifference := func(c int) float64 {
		unqueued, queued := p.getUnqueuedMoments(c), p.computeQueuedMoments(c)
		return queued.computeMean() - unqueued.computeMean()
	}
	var tooFew int
	var evidence, lowest float64
	for c := 1; c < peak; c++ {
		evidence += max(-maxZScore, min(maxZScore, computeMeanDifference(c)/computeStandardError(p.getUnqueuedMoments(c), p.computeQueuedMoments(c))))
		if evidence < lowest {
			tooFew, lowest = c, evidence
		}
	}
	switch {
	case tooFew == 0:
		return 1
	case tooFew+1 < peak && -computeMeanDifference(tooFew) < computeMeanDifference(tooFew+1):
		return tooFew
	case tooFew+1 == peak && -computeMeanDifference(tooFew) < maxZScore*computeStandardError(p.getUnqueuedMoments(tooFew), p.computeQueuedMoments(tooFew)) && p.computeQueuedMoments(tooFew).n >= minSampleCount:
		return tooFew
	}
	return tooFew + 1
}

// refineWorkerCount corrects sampling error in workers. With c workers and one queue, a queued request starts when the cth latest
// of the earlier requests ends. For the correct c, the implied service times have the distribution of the unqueued latencies,
// which is a stronger test than equal means.
func refineWorkerCount(runs []*run, workers int) int {
	const (
		maxWorkers = 200 // above this, a small absolute error is negligible
		maxSamples = 20_000
	)
	searchRadius := 1 + workers/4
	low, high := max(1, workers-searchRadius), workers+searchRadius
	if workers > maxWorkers {
		return workers
	}
	var unqueued []float64
	implied := make([][]float64, high+1)
	for _, r := range runs {
		var latest []time.Duration // the latest end times of earlier requests, in ascending order
		for _, s := range r.stages {
			first, end := s.getFittedRange()
			for i := s.first; i < s.end; i++ {
				q, inFlight := r.requests[i], int(r.inFlight[i])
				switch {
				case q.Outcome == measure.Refused:
					continue
				case i < first || i >= end:
				case inFlight < low && len(unqueued) < maxSamples:
					unqueued = append(unqueued, float64(q.Latency))
				case inFlight >= high && len(implied[high]) < maxSamples:
					for c := low; c <= high; c++ {
						implied[c] = append(implied[c], float64(q.ComputeEndTime()-latest[len(latest)-c]))
					}
				}
				at, _ := slices.BinarySearch(latest, q.ComputeEndTime())
				latest = slices.Insert(latest, at, q.ComputeEndTime())
				latest = slices.Delete(latest, 0, max(0, len(latest)-high))
			}
		}
	}
	if min(len(unqueued), len(implied[high])) < minSampleCount {
		return workers
	}
	// If no c is within this distance, the service is not a FIFO worker pool.
	closest := 0.05 + 2*math.Sqrt(1/float64(len(unqueued))+1/float64(len(implied[high])))
	slices.Sort(unqueued)
	for c := low; c <= high; c++ {
		slices.Sort(implied[c])
		if distance := stat.KolmogorovSmirnov(unqueued, nil, implied[c], nil); distance < closest {
			workers, closest = c, distance
		}
	}
	return workers
}

// hasStandingQueue reports whether nearly all requests of s arrived with every worker busy, and had significantly higher
// latency than unqueued.
func (s *stage) hasStandingQueue(workers int, unqueued moments) bool {
	var all moments
	var waited float64
	for q, inFlight := range iterateFittedRequests([]*stage{s}) {
		if q.Outcome != measure.Refused {
			all.addSample(q.Latency)
			if inFlight >= workers {
				waited++
			}
		}
	}
	// A stage may start with an idle service, so exclude up to 2 x workers requests as ramp-up.
	return waited >= max(minStageSize/2, 0.9*(all.n-2*float64(workers))) && all.computeMean() > 1.15*unqueued.computeMean()+3*computeStandardError(unqueued, all)
}
