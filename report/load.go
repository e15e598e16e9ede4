package report

import (
	"fmt"
	"math"
	"slices"

	"example.com/retrystorm/internal/engine/timeseries"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/format/round"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/report/block"
	"example.com/retrystorm/report/chart"
)

const capacityName = "Capacity"

func (c *comparison) buildLoadBlocks() []block.Block {
	if !c.hasTimelines() {
		return nil
	}
	full := c.newAttemptFrame()
	caption := "Attempts sent in a typical run, with retries stacked on first attempts."
	if c.anyStrategyMatches(func(e strategyResult) bool { return !e.hasContinuingArrivals() && e.findLastSendTime() > full.getEnd() }) {
		caption += " Some runs go on past the right edge; totals are for the time shown."
	}
	title := "Load over time"
	if c.anyStrategyMatches(func(e strategyResult) bool { return e.Timeline.Services[0].Capacity != nil }) {
		title = "Load against capacity"
	}
	return append(buildChartBlocks(c.buildLoadChart(full, "load", title, caption)), c.buildObservedBlocks()...)
}

func (c *comparison) buildZoomedLoadBlocks() []block.Block {
	if !c.hasTimelines() {
		return nil
	}
	f, ok := c.findZoomedFrame(c.newAttemptFrame())
	if !ok {
		return nil
	}
	span := units.Milliseconds.Format(f.getStart()) + " to " + units.Milliseconds.Format(f.getEnd())
	if f.getStart() == 0 {
		span = "the first " + units.Milliseconds.Format(f.getEnd())
	}
	return buildChartBlocks(c.buildLoadChart(f, "load-close-up", "Load up close: "+span, "Attempts sent in a typical run, around the storms that are over soonest. Totals are for the time shown."))
}

func (c *comparison) buildLoadChart(f frame, name, title, caption string) *chart.Chart {
	load := &chart.Chart{Name: name, Title: title, Caption: caption}
	hasHiddenSpike := c.anyStrategyMatches(f.isSpikeAveragedOut)
	retries := "Retries"
	if c.hasPositiveMean(metrics.Hedges) {
		retries = "Retries and hedges"
	}
	if c.anyStrategyMatches(func(e strategyResult) bool {
		return len(e.config.Service.Calls) > 0 && e.Timeline.Services[0].Capacity != nil
	}) {
		load.Caption += " Capacity leaves out the time that workers wait for dependencies."
	}
	if c.anyStrategyMatches(func(e strategyResult) bool { return hasRedelivery(&e.config.Service) }) {
		load.Caption += " Copies that the service redelivers are not drawn."
	}
	c.addTimePanels(f, load, func(e strategyResult) (string, []chart.Series) {
		t := e.Timeline
		var series []chart.Series
		if t.Background != nil {
			series = append(series, f.newAreaSeries("Background clients", chart.Grey, f.computeRates(t, t.Background)))
		}
		series = append(series, f.newAreaSeries("First attempts", chart.Blue, f.computeRates(t, t.First)), f.newAreaSeries(retries, chart.Orange, f.computeRates(t, t.Retries)))
		if hasHiddenSpike {
			series = append(series, f.newLineSeries("Busiest second of the step", chart.Red, f.computeMaxima(t, computePeakRates(t))))
		}
		if len(c.Scenario.Observed.Attempts) > 0 {
			observed := f.newLineSeries("Observed", chart.Foreground, c.computeObservedRates(f))
			observed.Dashed = true
			series = append(series, observed)
		}
		note := fmt.Sprintf("%s · %s attempts", e.Typical.Verdict, f.formatTotal(t, t.First, t.Retries))
		return note, append(series, f.buildCapacitySeries(e, 0)...)
	})
	return f.setLoadAxis(load)
}

// isSpikeAveragedOut reports whether averaging e.Timeline over the steps of f removes a one-second load spike.
func (f frame) isSpikeAveragedOut(e strategyResult) bool {
	const noise, deviations = 1.25, 6 // a spike exceeds the max mean by both this factor and this many standard deviations
	t := e.Timeline
	means := f.computeRates(t, t.First)
	for i, retries := range f.computeRates(t, t.Retries) {
		means[i] += retries
	}
	return f.step > 1000 && findMaxValue(f.computeMaxima(t, computePeakRates(t))) > max(noise*findMaxValue(means), findMaxValue(means)+deviations*math.Sqrt(findMaxValue(means)))
}

// computePeakRates returns the attempt count per one-second interval, indexed by step of t. Resampling it with
// [frame.computeMaxima] preserves spikes that are shorter than a frame step.
func computePeakRates(t *timeseries.Timeline) []float64 {
	if t.StepMs > 1000 {
		return t.PeakRate
	}
	busiest := make([]float64, len(t.First))
	steps := int(1000 / t.StepMs)
	for i := 0; i < len(busiest); i += steps {
		end := min(i+steps, len(busiest))
		busiest[i] = sumValues(t.First[i:end]) + sumValues(t.Retries[i:end])
	}
	return busiest
}

// buildCapacitySeries returns the capacity line of e.Timeline.Services[service], up to the end of the run. It returns nil if
// the capacity is unlimited.
func (f frame) buildCapacitySeries(e strategyResult, service int) []chart.Series {
	capacity := e.Timeline.Services[service].Capacity
	if len(capacity) == 0 {
		return nil
	}
	return []chart.Series{f.newLineSeries(capacityName, chart.Foreground, f.computeMeans(e.Timeline, capacity))}
}

// setLoadAxis configures load.Y. The axis is logarithmic if the load exceeds logScaleRatio times the capacity, and the capacity
// line is clipped if it exceeds clipRatio times the load.
func (f frame) setLoadAxis(load *chart.Chart) *chart.Chart {
	const logScaleRatio, clipRatio = 12, 5
	load.Y = chart.Axis{Title: "attempts a second", Unit: units.PerSecond}
	var maxLoad, capacity, sustainedCapacity float64
	overloaded := false
	for _, p := range load.Panels {
		stack := make([]float64, len(f.edges)-1)
		for _, s := range p.Series {
			switch {
			case s.Name == capacityName: // the last series of a panel, so stack is complete
				for i, limit := range s.Y {
					overloaded = overloaded || stack[i] > limit
				}
				capacity = max(capacity, findMaxValue(s.Y))
				sustainedCapacity = max(sustainedCapacity, computeSustainedCapacity(s.Y))
			case s.Kind == chart.Line:
				maxLoad = max(maxLoad, findMaxValue(s.Y))
			default:
				for i, v := range s.Y {
					stack[i] += v
				}
			}
		}
		maxLoad = max(maxLoad, findMaxValue(stack))
	}
	if overloaded {
		load.Caption += " Load above the capacity line has to wait or fail."
	}
	load.Caption += " Steps of " + units.Milliseconds.Format(f.step) + "."
	switch {
	case sustainedCapacity > 0 && maxLoad > logScaleRatio*sustainedCapacity:
		load.Y.Log = true
		load.Y.Min = round.DownToPowerOfTen(sustainedCapacity / logScaleRatio)
		load.Caption += " The scale is logarithmic, and smaller values, down to zero, lie on its bottom edge."
	case maxLoad > 0 && capacity > clipRatio*maxLoad:
		for _, p := range load.Panels {
			if i := slices.IndexFunc(p.Series, func(s chart.Series) bool { return s.Name == capacityName }); i >= 0 {
				maskValuesAboveLimit(p.Series[i].Y, 1.5*maxLoad)
			}
		}
		load.Caption += " Capacity reaches " + units.PerSecond.Format(capacity) + ", off the top of the chart."
	}
	return load
}

// computeSustainedCapacity returns the 90th percentile of the positive rates, or 0 if there are none.
// Unlike the maximum, it ignores a rate limiter's initial burst.
func computeSustainedCapacity(rates []float64) float64 {
	positive := slices.DeleteFunc(slices.Clone(rates), func(rate float64) bool { return !(rate > 0) })
	if len(positive) == 0 {
		return 0
	}
	slices.Sort(positive)
	return positive[len(positive)*9/10]
}

func maskValuesAboveLimit(values []float64, limit float64) {
	for i, v := range values {
		if v > limit {
			values[i] = math.NaN()
		}
	}
}
