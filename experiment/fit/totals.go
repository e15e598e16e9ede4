package fit

import (
	"context"
	"math"
	"slices"
	"time"

	"example.com/retrystorm/internal/importer/measure"
)

// estimateServiceFromTotals estimates the service from each stage's throughput, failures and mean latency, which are available from
// summaries and coarse timestamps. It then corrects the estimate by simulating the stages.
func estimateServiceFromTotals(ctx context.Context, runs []*run, all []*stage) (*estimate, error) {
	stages := slices.DeleteFunc(slices.Clone(all), func(s *stage) bool { return s.heldOut })
	lowest := stages[slices.IndexFunc(stages, func(s *stage) bool { return s.measured.MeanMs > 0 })]
	e := &estimate{maxThroughput: findMaxThroughput(all), permanent: lowest.outcomes[measure.Permanent]}
	e.setServiceTime(stages, lowest)
	if failed := lowest.outcomes[measure.Failed] + lowest.outcomes[measure.Refused]; lowest.outcomes[measure.Refused] < 0.1 {
		e.errors = failed
	} else {
		e.errors = lowest.outcomes[measure.Failed]
	}

	var capacity, weight, limit float64
	var saturated []*stage
	var shedding *stage
	for _, s := range stages {
		if !e.isStageSaturated(s, stages) {
			continue
		}
		e.mayHaveQueued = e.mayHaveQueued || s == lowest
		e.saturated = true
		// After client timeouts, the service's throughput may exceed the throughput that the client measures.
		if s.outcomes[measure.TimedOut] < 0.01 && s.measured.MeanMs > 0 {
			saturated = append(saturated, s)
			capacity += s.count * e.computeServedRate(s)
			weight += s.count
		}
		if e.computeShedRatio(s) > 0.03 && s.measured.MeanMs > 0 {
			shedding = s
			limit = e.computeServedRate(s) * float64(s.measured.MeanMs) / 1000
		}
	}
	if capacity == 0 {
		e.setWorkersForTestedLoad(all)
		return e, nil
	}
	capacity /= weight
	e.capacitySampleCount = weight

	const rounds = 4
	mean := e.mean
	for round := 0; ; round++ {
		e.setWorkerPool(capacity, mean, limit)
		if round == rounds {
			return e, nil
		}
		replayed, err := new(Result).selectBestCandidate(ctx, []estimate{*e}, runs, all)
		if err != nil {
			return nil, err
		}
		getLevel := func(s *stage) Level { return replayed.Levels[slices.Index(all, s)] }
		var measured, simulated float64
		for _, s := range saturated {
			measured += s.count * float64(s.measured.Throughput)
			simulated += s.count * float64(getLevel(s).Simulated.Throughput)
		}
		capacity *= computeCorrection(measured, simulated)
		if shedding != nil {
			limit = float64(e.limit) * computeCorrection(float64(shedding.measured.MeanMs), float64(getLevel(shedding).Simulated.MeanMs))
		}
		if !e.mayHaveQueued {
			mean = time.Duration(float64(e.mean) * computeCorrection(float64(lowest.measured.MeanMs), float64(getLevel(lowest).Simulated.MeanMs)))
			mean = max(1, min(mean, e.unqueuedMean))
		}
	}
}

// computeCorrection returns measured/simulated clamped to [0.7, 1.4], or 1 if either is not positive.
func computeCorrection(measured, simulated float64) float64 {
	if !(measured > 0 && simulated > 0) {
		return 1
	}
	return max(0.7, min(1.4, measured/simulated))
}

// setServiceTime estimates the service time from lowest and from subsequent stages with mean latency within 10% of it.
func (e *estimate) setServiceTime(stages []*stage, lowest *stage) {
	var latencies []time.Duration
	similarCount := 0
	for _, s := range stages[slices.Index(stages, lowest):] {
		if !(s.measured.MeanMs <= 1.1*lowest.measured.MeanMs) {
			break
		}
		if s.computeOfferedRate() > 1.3*lowest.computeOfferedRate() {
			similarCount++
		}
		for _, q := range s.requests[s.first:s.end] {
			if q.Outcome == measure.OK {
				latencies = append(latencies, q.Latency)
			}
		}
	}
	e.unqueuedMean, e.unqueuedQuantiles = computeDistribution(latencies)
	e.sampleCount = float64(len(latencies))
	if lowest.requests == nil {
		e.unqueuedMean = time.Duration(float64(lowest.measured.MeanMs) * float64(time.Millisecond))
		e.unqueuedQuantiles = lowest.points
		e.sampleCount = lowest.count * lowest.outcomes[measure.OK]
	}
	e.mean = max(1, e.unqueuedMean)
	// Only a stage with higher load proves that lowest was below capacity.
	e.mayHaveQueued = similarCount == 0 && lowest.users != 1 && findMaxThroughput(stages) < 1.3*lowest.served
}

// computeShedRatio returns the fraction of requests in s that failed in excess of the baseline error ratio.
func (e *estimate) computeShedRatio(s *stage) float64 {
	return max(0, 1-s.outcomes[measure.TimedOut]-s.outcomes[measure.OK]/max(0.01, (1-e.errors)*(1-e.permanent)))
}

// computeServedRate returns the attempts per second that the service processed in s.
func (e *estimate) computeServedRate(s *stage) float64 {
	return float64(s.measured.Throughput) / max(0.01, (1-e.errors)*(1-e.permanent))
}

// isStageSaturated reports whether additional load would not have increased the throughput of s.
func (e *estimate) isStageSaturated(s *stage, stages []*stage) bool {
	slowdown := float64(s.measured.MeanMs / convertToMilliseconds(e.mean))
	noise := 3 / math.Sqrt(s.count)
	switch {
	case e.computeShedRatio(s)+s.outcomes[measure.TimedOut] > 0.03+noise*math.Sqrt(e.errors):
		return true
	case !s.closed:
		// The backlog grew if the throughput deficit exceeds that caused by the latency of the last request.
		return e.computeServedRate(s) < 0.95*s.computeOfferedRate() && slowdown > 2 || e.computeServedRate(s) < 0.8*s.computeOfferedRate() && s.computeDurationSeconds() > 20*e.mean.Seconds()
	}
	// Without think time, users saturate the service. With it, saturation requires a throughput plateau.
	busy := float64(convertToMilliseconds(s.think)) < 0.2*float64(s.measured.MeanMs)
	plateau := slices.ContainsFunc(stages, func(lower *stage) bool { return 13*lower.users <= 10*s.users && lower.served > 0.9*s.served })
	return slowdown > 1.3+noise && (busy || plateau)
}

// setWorkersForTestedLoad sets e.workers to a count with negligible queueing at e.maxThroughput. It applies if no stage is
// saturated.
func (e *estimate) setWorkersForTestedLoad(stages []*stage) {
	busy := e.maxThroughput * e.mean.Seconds()
	e.saturated = false
	e.workers = math.Ceil(busy + 3*math.Sqrt(busy))
	if top := stages[len(stages)-1]; top.closed {
		e.workers = min(e.workers, float64(top.users))
	}
	e.workers = max(1, min(e.workers, 1e9))
}

// setWorkerPool sets workers, mean and limit for capacity. It rounds workers to an integer if the resulting change in mean is within
// its uncertainty.
func (e *estimate) setWorkerPool(capacity float64, mean time.Duration, limit float64) {
	e.mean = mean
	e.workers = min(capacity*mean.Seconds(), 1e9)
	if rounded := math.Round(e.workers); math.Abs(rounded/e.workers-1) <= 0.05+2/math.Sqrt(e.sampleCount) && rounded > 0 {
		e.workers = rounded
		e.mean = max(1, time.Duration(rounded/capacity*float64(time.Second)))
	}
	if limit > 0 {
		e.limit = int(max(math.Round(min(limit, 1e9)), math.Ceil(e.workers)))
	}
}
