package fit

import (
	"context"
	"iter"
	"math"
	"slices"
	"time"

	"example.com/retrystorm/internal/importer/measure"
)

// estimateServiceFromRequests estimates the service from the in-flight count at each arrival. It returns nil if the runs do not
// provide that count.
//
// With c workers, a request that arrives with fewer than c in flight does not queue, so its latency is its service time. The
// workers' busy time is the integral of min(in flight, c), which gives the mean service time of the queued requests. The two
// means are equal only for the correct c.
func estimateServiceFromRequests(_ context.Context, runs []*run, stages []*stage) (*estimate, error) {
	if slices.ContainsFunc(runs, func(r *run) bool { return r.coarse }) {
		return nil, nil
	}
	e := &estimate{}
	e.classifyRefusals(runs, stages)
	p := newProfile(runs, stages)
	if p.getUnqueuedMoments(1).n == 0 {
		return nil, nil
	}
	workers := min(refineWorkerCount(runs, p.estimateWorkerCount()), len(p.below)-1)
	unqueued, queued := p.getUnqueuedMoments(workers), p.computeQueuedMoments(workers)
	var latencies []time.Duration
	var outcomes [measure.Outcomes]float64
	for q, inFlight := range iterateFittedRequests(stages) {
		outcomes[q.Outcome]++
		if q.Outcome != measure.Refused && inFlight < workers {
			latencies = append(latencies, q.Latency)
		}
	}
	e.unqueuedMean, e.unqueuedQuantiles = computeDistribution(latencies)
	e.sampleCount = unqueued.n
	if e.sampleCount < minSampleCount/4 {
		e.unqueuedQuantiles = nil
	}
	e.permanent = outcomes[measure.Permanent] / (unqueued.n + queued.n)
	e.errors = outcomes[measure.Failed] / max(1, outcomes[measure.Failed]+outcomes[measure.OK])
	e.maxThroughput = findMaxThroughput(stages)
	e.saturated = e.limit > 0 || slices.ContainsFunc(stages, func(s *stage) bool { return s.hasStandingQueue(workers, unqueued) })
	// With a short timeout, timeouts can start before any complete stage has a standing queue.
	for _, r := range runs {
		if r.preTimeoutCount < len(r.requests) {
			last := &stage{run: r, first: max(0, r.preTimeoutCount-minStageSize), end: r.preTimeoutCount}
			e.saturated = e.saturated || last.hasStandingQueue(workers, unqueued)
		}
	}
	e.workers = float64(workers)
	e.capacitySampleCount = unqueued.n + queued.n
	e.mean = time.Duration((unqueued.sum + queued.sum) / (unqueued.n + queued.n))
	// If no integer worker count makes the means equal, the unqueued mean sets the service time and the queued mean sets capacity.
	if gap := math.Abs(queued.computeMean() - unqueued.computeMean()); e.saturated && gap > 0.03*unqueued.computeMean()+3*computeStandardError(unqueued, queued) {
		e.mean = e.unqueuedMean
		e.workers *= unqueued.computeMean() / queued.computeMean()
	}
	if e.mean <= 0 || !(e.workers > 0 && e.workers < 1e9) {
		return nil, nil
	}
	return e, nil
}

// iterateFittedRequests yields each request in the fitted range of stages, with the in-flight count at its start.
func iterateFittedRequests(stages []*stage) iter.Seq2[*measure.Request, int] {
	return func(yield func(*measure.Request, int) bool) {
		for _, s := range stages {
			for i, end := s.getFittedRange(); i < end; i++ {
				if !yield(&s.requests[i], int(s.inFlight[i])) {
					return
				}
			}
		}
	}
}

// findMaxThroughput returns the highest throughput of any stage, including held-out stages.
func findMaxThroughput(stages []*stage) (maxRate float64) {
	for _, s := range stages {
		served := min(s.served, s.computeOfferedRate())
		if !s.paced {
			served *= 1 - 1/math.Sqrt(s.count+1) // the maximum of several noisy rates is biased upward
		}
		maxRate = max(maxRate, served)
	}
	return maxRate
}

// classifyRefusals distinguishes load shedding from errors regardless of status code: a full queue refuses at a fixed in-flight
// count, and a rate limiter above a fixed rate. It updates the request outcomes.
func (e *estimate) classifyRefusals(runs []*run, stages []*stage) {
	limit, maxRefusalLatency := findConcurrencyLimit(stages)
	if limit == 0 {
		e.rateLimit = findRateLimit(stages)
	}
	for _, s := range stages {
		throttled := e.rateLimit > 0 && s.computeOfferedRate() > e.rateLimit/2
		for i := s.first; i < min(s.end, s.preTimeoutCount); i++ {
			q, inFlight := &s.requests[i], int(s.inFlight[i])
			full := limit > 0 && q.Latency <= maxRefusalLatency && (inFlight >= limit || q.Outcome == measure.Refused && inFlight > limit/2)
			switch {
			case q.Outcome == measure.Failed && full:
				q.Outcome = measure.Refused
			case q.Outcome == measure.Refused && !full && !throttled:
				q.Outcome = measure.Failed
			}
		}
	}
	for _, r := range runs {
		r.updateInFlightCounts()
	}
	var atRefusals []int32
	for q, inFlight := range iterateFittedRequests(stages) {
		if q.Outcome == measure.Refused && limit > 0 {
			atRefusals = append(atRefusals, int32(inFlight))
		}
	}
	e.limit = int(computeMedian(atRefusals))
	for _, s := range stages {
		s.updateMetrics()
	}
}

func isFailure(q *measure.Request) bool {
	return q.Outcome == measure.Refused || q.Outcome == measure.Failed
}

// findConcurrencyLimit returns the in-flight count from which requests fail, or 0 if there is none, and the maximum latency of
// such a refusal.
func findConcurrencyLimit(stages []*stage) (limit int, maxRefusalLatency time.Duration) {
	var failed, served []float64
	for q, inFlight := range iterateFittedRequests(stages) {
		failed, served = growSliceToIndex(failed, inFlight), growSliceToIndex(served, inFlight)
		if isFailure(q) {
			failed[inFlight]++
		} else {
			served[inFlight]++
		}
	}
	// limit is the threshold that classifies the most requests correctly. It must exceed the no-limit model by ten requests.
	gain := 0.0
	best := 10.0
	for n := len(failed) - 1; n > 0; n-- {
		gain += failed[n] - served[n]
		if gain > best {
			limit, best = n, gain
		}
	}
	// The client's in-flight count differs slightly from the service's. The threshold must separate failures from successes to
	// within tolerance.
	tolerance := 1 + limit/20
	near := sumValuesFromIndex(failed, limit-tolerance)
	overload := sumValuesFromIndex(failed, 0) - computeBaselineFailureRatio(stages)*sumValuesFromIndex(served, 0)
	if limit == 0 || sumValuesFromIndex(served, limit+tolerance) > near/20 || near < overload/2 {
		return 0, 0
	}
	var refusals, waits []time.Duration
	for q, inFlight := range iterateFittedRequests(stages) {
		if isFailure(q) && inFlight >= limit {
			refusals = append(refusals, q.Latency)
		} else if q.Outcome == measure.OK && inFlight >= limit-tolerance {
			waits = append(waits, q.Latency)
		}
	}
	return limit, max(2*computeMedian(refusals), computeMedian(waits)/2)
}

// computeBaselineFailureRatio returns the load-independent failure ratio: that of the lowest stage, capped at maxRatio.
func computeBaselineFailureRatio(stages []*stage) float64 {
	const maxRatio = 0.1
	return min(stages[0].outcomes[measure.Refused]+stages[0].outcomes[measure.Failed], maxRatio)
}

// findRateLimit returns the rate above which the service refuses requests, or 0.
func findRateLimit(stages []*stage) (rate float64) {
	const minExcessRatio = 0.05
	for _, s := range stages {
		if refused := s.outcomes[measure.Refused]; !s.heldOut && s.end <= s.preTimeoutCount && refused > computeBaselineFailureRatio(stages)+minExcessRatio {
			rate = max(rate, s.computeOfferedRate()*(1-refused))
		}
	}
	return rate
}

func growSliceToIndex[T any](s []T, index int) []T {
	if index < len(s) {
		return s
	}
	return append(s, make([]T, index+1-len(s))...)
}

func sumValuesFromIndex(values []float64, first int) (sum float64) {
	for _, v := range values[min(max(first, 0), len(values)):] {
		sum += v
	}
	return sum
}
