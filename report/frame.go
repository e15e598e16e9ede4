package report

import (
	"math"

	"example.com/retrystorm/internal/engine/timeseries"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/report/chart"
	"example.com/retrystorm/sim"
)

// Max step counts of a time chart. fineStepCount resolves spikes, and coarseStepCount averages out noise.
const (
	fineStepCount   = 500
	coarseStepCount = 160
)

// computeLowNoiseStepCount returns the step count that divides events into about perStep per step, for about 10% Poisson noise.
// The result is clamped to [minSteps, maxSteps].
func computeLowNoiseStepCount(events float64, maxSteps int) int {
	const perStep, minSteps = 100, 40
	return int(min(max(events/perStep, minSteps), float64(maxSteps)))
}

// shortPanelHeight is the panel height of secondary charts, in pixels.
const shortPanelHeight = 150

// frame is a time range divided into steps. The step is a multiple of every strategy's timeline step.
type frame struct {
	step  float64   // in milliseconds; the last step may be shorter
	edges []float64 // step boundaries in milliseconds; one more than the step count
}

// newFrame returns a frame that covers [from, to] in about maxSteps steps or fewer. The step is a round multiple of the largest
// Timeline.StepMs.
func (c *comparison) newFrame(from, to float64, maxSteps int) frame {
	coarsest := 1.0
	for _, e := range c.results {
		coarsest = max(coarsest, float64(e.Timeline.StepMs))
	}
	to = math.Ceil(max(to, from+1)/coarsest) * coarsest
	f := frame{step: coarsest}
	for i := 0; (to-from)/f.step > float64(maxSteps); i++ {
		step := []float64{1, 2, 2.5, 5}[i%4] * math.Pow10(i/4)
		if math.Mod(step, coarsest) == 0 {
			f.step = step
		}
	}
	for at := math.Floor(from/f.step) * f.step; at < to; at += f.step {
		f.edges = append(f.edges, at)
	}
	f.edges = append(f.edges, to)
	return f
}

func (f frame) getStart() float64 { return f.edges[0] }
func (f frame) getEnd() float64   { return f.edges[len(f.edges)-1] }

// clipSeries returns the elements of series that are within f.
func (f frame) clipSeries(t *timeseries.Timeline, series []float64) []float64 {
	return sliceSeries(t, series, f.getStart(), f.getEnd())
}

func sliceSeries(t *timeseries.Timeline, series []float64, from, to float64) []float64 {
	computeIndex := func(at float64) int { return min(int(at/float64(t.StepMs)), len(series)) }
	return series[computeIndex(from):computeIndex(to)]
}

// formatTotal formats the sum of all series in counts within f.
func (f frame) formatTotal(t *timeseries.Timeline, counts ...[]float64) string {
	var total float64
	for _, series := range counts {
		total += sumValues(f.clipSeries(t, series))
	}
	return units.Count.Format(total)
}

// resampleSeries returns one element per step of f, computed by aggregateStep from the elements of series in that step.
// aggregateStep receives an empty slice for steps after the end of the run.
func (f frame) resampleSeries(t *timeseries.Timeline, series []float64, aggregateStep func(within []float64, seconds float64) float64) []float64 {
	merged := make([]float64, len(f.edges)-1)
	for i := range merged {
		merged[i] = aggregateStep(sliceSeries(t, series, f.edges[i], f.edges[i+1]), (f.edges[i+1]-f.edges[i])/1000)
	}
	return merged
}

func sumValues(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}

// computeRates resamples counts to per-second rates.
func (f frame) computeRates(t *timeseries.Timeline, counts []float64) []float64 {
	return f.resampleSeries(t, counts, func(within []float64, seconds float64) float64 { return sumValues(within) / seconds })
}

// computeMaxima resamples series to its max in each step, which preserves spikes.
func (f frame) computeMaxima(t *timeseries.Timeline, series []float64) []float64 {
	return f.resampleSeries(t, series, func(within []float64, _ float64) float64 { return findMaxValue(within) })
}

// computeMeans resamples states to its mean in each step. Steps after the end of the run are NaN.
func (f frame) computeMeans(t *timeseries.Timeline, states []float64) []float64 {
	return f.resampleSeries(t, states, func(within []float64, _ float64) float64 { return sumValues(within) / float64(len(within)) })
}

// findMaxValue returns the max of values and 0, ignoring NaN.
func findMaxValue(values []float64) (highest float64) {
	for _, v := range values {
		if v > highest {
			highest = v
		}
	}
	return highest
}

func (f frame) newAreaSeries(name string, color chart.Color, values []float64) chart.Series {
	return chart.Series{Name: name, Kind: chart.Area, Color: color, X: f.edges, Y: values, Steps: true}
}

func (f frame) newLineSeries(name string, color chart.Color, values []float64) chart.Series {
	return chart.Series{Name: name, Kind: chart.Line, Color: color, X: f.edges, Y: values, Steps: true}
}

// hasContinuingArrivals reports whether new requests were still arriving at config.Duration.
func (e strategyResult) hasContinuingArrivals() bool {
	clients := &e.config.Clients
	return clients.Arrival != sim.Herd && e.getMean(metrics.Requests) < float64(clients.Requests)
}

// computeMaxChartTime returns the upper limit of the time axis for e.Typical, in milliseconds. It is config.Duration if the run
// is stuck, or if arrivals continue, since the overload ends when they stop. Otherwise it is 2 * config.Duration.
func (e strategyResult) computeMaxChartTime() float64 {
	if e.hasContinuingArrivals() || e.Typical.Verdict == verdict.Stuck {
		return sim.Milliseconds(e.config.Duration)
	}
	return 2 * sim.Milliseconds(e.config.Duration)
}

// findLastNonzeroTime returns the end of the last timeline step in which counts is nonzero, in milliseconds.
func (e strategyResult) findLastNonzeroTime(counts []float64) float64 {
	steps := len(counts)
	for steps > 0 && counts[steps-1] == 0 {
		steps--
	}
	return float64(steps) * float64(e.Timeline.StepMs)
}

func (e strategyResult) findLastSendTime() float64 {
	return max(e.findLastNonzeroTime(e.Timeline.First), e.findLastNonzeroTime(e.Timeline.Retries))
}

// computeAxisEnd returns the max of getEndTime over all strategies, plus 5% padding. Each strategy's value is capped at
// [strategyResult.computeMaxChartTime].
func (c *comparison) computeAxisEnd(getEndTime func(e strategyResult) float64) (to float64) {
	for _, e := range c.results {
		if e.hasContinuingArrivals() {
			to = max(to, e.computeMaxChartTime())
		} else {
			to = max(to, min(1.05*getEndTime(e)+float64(e.Timeline.StepMs), e.computeMaxChartTime()))
		}
	}
	return to
}

// newRunFrame returns a frame that covers the longest typical run.
func (c *comparison) newRunFrame() frame {
	return c.newFrame(0, c.computeAxisEnd(func(e strategyResult) float64 { return e.Typical.EndMs }), coarseStepCount)
}

// newAttemptFrame returns a frame that extends to the last attempt of any strategy.
func (c *comparison) newAttemptFrame() frame {
	return c.newFrame(0, c.computeAxisEnd(strategyResult.findLastSendTime), c.selectAttemptStepCount())
}

func (c *comparison) selectAttemptStepCount() int {
	if c.Scenario.Clients.Arrival == sim.Poisson || len(c.Scenario.Background) > 0 {
		return coarseStepCount
	}
	return fineStepCount
}

// findRetryStormInterval returns the start and end of the retry storm in e.Typical, in milliseconds. If the run does not
// recover, to is [strategyResult.computeMaxChartTime].
func (e strategyResult) findRetryStormInterval() (from, to float64) {
	if !e.hasContinuingArrivals() {
		return 0, e.findLastSendTime()
	}
	start, end, hasIncident := e.config.IncidentWindow(e.config.Duration)
	recovery := e.getSummary(metrics.RecoveryMs).Median
	if !hasIncident || e.Typical.Verdict != verdict.Recovered || !recovery.Exists() {
		return sim.Milliseconds(start), e.computeMaxChartTime()
	}
	return sim.Milliseconds(start), sim.Milliseconds(end) + float64(recovery)
}

// findZoomedFrame returns a frame around the retry storms that span less than zoomThreshold of full. ok is false if there are
// none, or if f has fewer than minSteps steps or spans at least half of full.
func (c *comparison) findZoomedFrame(full frame) (f frame, ok bool) {
	const minSteps = 10
	zoomThreshold := 0.27 // fraction of full
	if c.anyStrategyMatches(strategyResult.hasContinuingArrivals) {
		zoomThreshold = 0.1 // lower, because continuing arrivals fill the remaining axis
	}
	from, to := full.getEnd(), 0.0
	for _, e := range c.results {
		if start, end := e.findRetryStormInterval(); start < end && end-start < zoomThreshold*full.getEnd() {
			from, to = min(from, start), max(to, end)
		}
	}
	if from >= to {
		return f, false
	}
	padding := (to - from) / 6
	f = c.newFrame(max(0, from-padding), min(to+padding, full.getEnd()), c.selectAttemptStepCount())
	return f, len(f.edges) > minSteps && f.getEnd()-f.getStart() < full.getEnd()/2
}
