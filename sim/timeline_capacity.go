package sim

import (
	"math"
	"slices"
	"time"

	"example.com/retrystorm/internal/engine/timeseries"
)

// unboundedRate is the capacity, in attempts per second, from which a service is treated as unlimited.
const unboundedRate = 1e13

// capacityLine builds [timeseries.ServiceTimeline.Capacity] for one service. Each slice has a value per step.
type capacityLine struct {
	out              *timeseries.ServiceTimeline
	workerRates      []float64 // capacity without the rate limit, in attempts per second
	admitted, served []float64 // attempts
}

func (t *timeline) addCapacitySeries(out *timeseries.ServiceTimeline, svc *service) {
	line := &capacityLine{out: out}
	t.capacityLines = append(t.capacityLines, line)
	var workerRate float64 // computed by the first series, for the second
	t.addSeries(&out.Capacity, aggregateMean, func(at time.Duration) (limitedRate float64) {
		workerRate = 0
		for i := range svc.replicas {
			r := &svc.replicas[i]
			rate := r.readWorkerRate(at, t.step)
			workerRate += rate
			if r.limiter != nil {
				rate = min(rate, r.limiter.computeSustainedRate(at-1, t.step))
			}
			limitedRate += rate
		}
		return limitedRate
	})
	t.addSeries(&line.workerRates, aggregateMean, func(time.Duration) float64 { return min(workerRate, unboundedRate) })
	t.addSeries(&line.admitted, aggregateDelta, func(time.Duration) float64 {
		return float64(svc.record.Arrived - svc.record.Refused - svc.record.Throttled)
	})
	t.addSeries(&line.served, aggregateDelta, newCounterReader(&svc.record.Served))
}

// finalize increases the capacity, up to workerRates, in the steps where a burst or a quota admitted more than the limiter's
// sustained rate. step is the duration of the merged steps, since a maximum over short steps would be biased upward.
func (c *capacityLine) finalize(step time.Duration) {
	const standardDeviations = 3 // tolerance for served, which varies with the service time; admitted is exact
	rates := c.out.Capacity
	if slices.ContainsFunc(rates, func(rate float64) bool { return !(rate < unboundedRate) }) {
		c.out.Capacity = nil
		return
	}
	for i, rate := range rates {
		sustained := math.Ceil(roundIfNearInteger(rate * step.Seconds()))
		if c.admitted[i] > sustained || c.served[i] > sustained+standardDeviations*math.Sqrt(sustained) {
			rates[i] = min(c.workerRates[i], max(c.admitted[i], c.served[i])/step.Seconds())
		}
	}
}

// readWorkerRate returns the attempts per second that the replica's workers could have finished in the step that ends
// at the time at: the available worker time divided by the mean work time. It resets pool.availableTime.
// A replica that accepts no attempts counts only the workers that are draining earlier ones.
func (r *replica) readWorkerRate(at, step time.Duration) float64 {
	p := r.getBottleneckPool()
	p.accumulateAvailableTime(at)
	workers := p.availableTime / float64(step)
	p.availableTime = 0
	isRemoved := r.index >= r.service.size
	if isRemoved {
		workers = 0
	}
	if isRemoved || p.refusesAll {
		workers = max(workers, min(float64(p.busy-r.refusals.busy), float64(p.integerSize)+p.fraction))
	}
	switch {
	case workers == 0:
		return 0
	case r.cfg.Time.Mean == 0:
		return math.Inf(1)
	}
	return workers / (r.cfg.Time.Seconds() * r.computeSlowdown(at-1))
}
