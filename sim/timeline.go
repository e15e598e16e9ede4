package sim

import (
	"math"
	"time"

	"example.com/retrystorm/internal/engine/timeseries"
)

// timeline builds a [timeseries.Timeline]. Events only update running totals, which are read at the end of each
// step, so the cost is proportional to the number of steps instead of events.
type timeline struct {
	out    *timeseries.Timeline
	series []series
	step   time.Duration
	steps  int

	capacityLines []*capacityLine
}

// series fills one slice of a [timeseries.Timeline].
type series struct {
	values      *[]float64
	aggregation aggregation
	read        func(at time.Duration) float64
	total       float64 // previous reading, for aggregateDelta
}

// aggregation determines how a reading becomes a step's value, and how steps are merged.
type aggregation uint8

const (
	aggregateDelta aggregation = iota // increase of a running total
	aggregateMax                      // maximum in the step; read resets it
	aggregateLast
	aggregateMean // mean over the step
)

// maxSampledClients bounds the client instances whose budgets and breakers are read at each step.
const maxSampledClients = 200

func newTimeline(e *engine) *timeline {
	out := &timeseries.Timeline{Services: make([]timeseries.ServiceTimeline, len(e.services))}
	t := &timeline{out: out, step: time.Millisecond}
	t.addClientSeries(e.groups[0])
	if background := e.groups[1:]; len(background) > 0 {
		t.addSeries(&out.Background, aggregateDelta, func(time.Duration) (attempts float64) {
			for _, g := range background {
				attempts += float64(g.record.Attempts)
			}
			return attempts
		})
	}
	for i, s := range e.services {
		t.addServiceSeries(&out.Services[i], s)
	}
	t.addGateSeries(e)
	return t
}

func (t *timeline) addSeries(values *[]float64, g aggregation, read func(at time.Duration) float64) {
	*values = make([]float64, 0, timeseries.MaxSteps)
	t.series = append(t.series, series{values: values, aggregation: g, read: read})
}

func newCounterReader[T int | int64](n *T) func(time.Duration) float64 {
	return func(time.Duration) float64 { return float64(*n) }
}

// readAndResetCounter returns *n and sets it to initial.
func readAndResetCounter[T ~int | ~int64](n *T, initial T) float64 {
	v := *n
	*n = initial
	return float64(v)
}

func (t *timeline) addClientSeries(g *group) {
	const ms = float64(time.Millisecond)
	out := t.out
	t.addSeries(&out.Requests, aggregateDelta, newCounterReader(&g.record.Requests))
	t.addSeries(&out.First, aggregateDelta, newCounterReader(&g.firstAttempts))
	t.addSeries(&out.Retries, aggregateDelta, func(time.Duration) float64 { return float64(g.record.Attempts - g.firstAttempts) })
	t.addSeries(&out.Succeeded, aggregateDelta, newCounterReader(&g.record.Succeeded))
	t.addSeries(&out.Failed, aggregateDelta, func(time.Duration) float64 { return float64(g.record.Failures()) })
	t.addSeries(&out.TimedOut, aggregateDelta, func(time.Duration) float64 { return float64(g.outcomes[timedOut] + g.outcomes[deadlineExceeded]) })
	t.addSeries(&out.Refused, aggregateDelta, func(time.Duration) float64 { return float64(g.outcomes[refused] + g.outcomes[throttled]) })
	t.addSeries(&out.Errors, aggregateDelta, func(time.Duration) float64 {
		return float64(g.outcomes[errored] + g.outcomes[lost] + g.outcomes[permanentError])
	})
	t.addSeries(&out.Duplicates, aggregateDelta, newCounterReader(&g.record.Duplicates))
	t.addSeries(&out.Simultaneous, aggregateMax, func(time.Duration) float64 { return readAndResetCounter(&g.stepSimultaneous, 0) })
	t.addSeries(&out.PeakRate, aggregateMax, func(at time.Duration) float64 {
		if at >= g.secondEnd {
			g.flushRateBucket(at)
		}
		return max(readAndResetCounter(&g.stepRate, 0), float64(g.secondAttempts))
	})
	t.addSeries(&out.LatencyMaxMs, aggregateMax, func(time.Duration) float64 { return readAndResetCounter(&g.stepMaxLatency, 0) / ms })
	t.addSeries(&out.LatencySumMs, aggregateDelta, func(time.Duration) float64 { return g.latencySum / ms })
	t.addSeries(&out.Waiting, aggregateLast, newCounterReader(&g.waiting))
}

// addGateSeries adds the BudgetLeft and BreakersOpen series. Each reads the outermost layer of the compared clients that has
// the gate, or else the first dependency call in e.clients that has it.
func (t *timeline) addGateSeries(e *engine) {
	for _, isCompared := range []bool{true, false} {
		for _, layer := range e.clients {
			if isCompared && layer.group != e.groups[0] || !isCompared && layer.group != nil {
				continue
			}
			newMeanReader := func(read func(client uint32, at time.Duration) float64) func(time.Duration) float64 {
				return func(at time.Duration) (sum float64) {
					instances := uint32(min(layer.countActiveInstances(), maxSampledClients))
					for client := range instances {
						sum += read(client, at-1)
					}
					return sum / float64(instances)
				}
			}
			if layer.budgets != nil && t.out.BudgetLeft == nil {
				t.addSeries(&t.out.BudgetLeft, aggregateLast, newMeanReader(layer.budgets.ComputeRemainingFraction))
			}
			if layer.breakers != nil && t.out.BreakersOpen == nil {
				t.addSeries(&t.out.BreakersOpen, aggregateLast, newMeanReader(func(client uint32, _ time.Duration) float64 {
					if layer.breakers.IsClosed(client) {
						return 0
					}
					return 1
				}))
			}
		}
	}
}

// computeEndTime returns the end time of the last closed step.
func (t *timeline) computeEndTime() time.Duration { return time.Duration(t.steps) * t.step }

// closeDueSteps closes the steps that end at or before until, and returns the end time of the next one.
func (t *timeline) closeDueSteps(until time.Duration) time.Duration {
	for t.computeEndTime()+t.computeNextStepDuration() <= until {
		t.closeStep()
	}
	return t.computeEndTime() + t.computeNextStepDuration()
}

// computeNextStepDuration returns the duration of the open step. It is 2 or 5 times step once the series have MaxSteps values.
func (t *timeline) computeNextStepDuration() time.Duration {
	if t.steps < timeseries.MaxSteps {
		return t.step
	}
	leading := t.step
	for leading >= 10 {
		leading /= 10
	}
	if leading == 1 {
		return 5 * t.step
	}
	return 2 * t.step
}

func (t *timeline) closeStep() {
	if step := t.computeNextStepDuration(); step != t.step {
		factor := int(step / t.step)
		for i := range t.series {
			t.series[i].merge(factor)
		}
		t.step = step
		t.steps /= factor
	}
	t.steps++
	for i := range t.series {
		c := &t.series[i]
		v := c.read(t.computeEndTime())
		if c.aggregation == aggregateDelta {
			v, c.total = v-c.total, v
		}
		*c.values = append(*c.values, v)
	}
}

func (c *series) merge(factor int) {
	values := *c.values
	for i, v := range values {
		merged := &values[i/factor]
		switch {
		case i%factor == 0 || c.aggregation == aggregateLast:
			*merged = v
		case c.aggregation == aggregateDelta:
			*merged += v
		case c.aggregation == aggregateMean:
			*merged += (v - *merged) / float64(i%factor+1)
		default:
			*merged = max(*merged, v)
		}
	}
	*c.values = values[:len(values)/factor]
}

// finish closes the open step if it contains the time lastEvent or end, and returns the timeline.
func (t *timeline) finish(lastEvent, end time.Duration) *timeseries.Timeline {
	if max(lastEvent+1, end) > t.computeEndTime() {
		t.closeStep()
	}
	for _, line := range t.capacityLines {
		line.finalize(t.step)
	}
	for _, c := range t.series {
		for i, v := range *c.values {
			(*c.values)[i] = math.Round(v*1e4) / 1e4
		}
	}
	t.out.StepMs = t.step.Milliseconds()
	if t.step <= time.Second {
		t.out.PeakRate = nil
	}
	return t.out
}
