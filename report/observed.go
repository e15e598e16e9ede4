package report

import (
	"math"
	"sort"
	"time"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/engine/timeseries"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/report/block"
	"example.com/retrystorm/report/chart"
	"example.com/retrystorm/sim"
)

// cumulativeSeries represents a piecewise-constant rate by its cumulative total at each step boundary.
type cumulativeSeries struct{ edges, totals []float64 }

func newCumulativeSeries(edges []float64, amount func(step int) float64) cumulativeSeries {
	s := cumulativeSeries{edges, make([]float64, len(edges))}
	for i := range len(edges) - 1 {
		s.totals[i+1] = s.totals[i] + amount(i)
	}
	return s
}

func (s cumulativeSeries) interpolateTotal(at float64) float64 {
	i := sort.SearchFloat64s(s.edges, at)
	if i == 0 || i == len(s.edges) {
		return s.totals[max(0, i-1)]
	}
	return s.totals[i] - (s.totals[i]-s.totals[i-1])*(s.edges[i]-at)/(s.edges[i]-s.edges[i-1])
}

// computeRate returns the mean per-second rate between from and to, which are in milliseconds.
func (s cumulativeSeries) computeRate(from, to float64) float64 {
	return (s.interpolateTotal(to) - s.interpolateTotal(from)) / (to - from) * 1000
}

// computeStepEdges returns the boundaries, in milliseconds, of n observed steps, where step i starts at from(i). The last step
// has the length of the previous one, and all are clipped to Scenario.Duration.
func (c *comparison) computeStepEdges(n int, from func(i int) time.Duration) (edges []float64) {
	end := c.Scenario.Duration
	if n > 1 {
		end = min(end, 2*from(n-1)-from(n-2))
	}
	for i := 0; i < n && from(i) < end; i++ {
		edges = append(edges, sim.Milliseconds(from(i)))
	}
	return append(edges, sim.Milliseconds(end))
}

func (c *comparison) accumulateObservedSeries(steps sim.Rate) cumulativeSeries {
	edges := c.computeStepEdges(len(steps), func(i int) time.Duration { return steps[i].From })
	return newCumulativeSeries(edges, func(i int) float64 { return steps[i].PerSecond * (edges[i+1] - edges[i]) / 1000 })
}

// accumulateSimulatedSeries returns the cumulative sum of the given series of t. Nil series are skipped.
func accumulateSimulatedSeries(t *timeseries.Timeline, series ...[]float64) cumulativeSeries {
	edges := make([]float64, len(t.First)+1)
	for i := range edges {
		edges[i] = float64(i) * float64(t.StepMs)
	}
	return newCumulativeSeries(edges, func(i int) (total float64) {
		for _, counts := range series {
			if counts != nil {
				total += counts[i]
			}
		}
		return total
	})
}

// intervalMeanFunc returns the mean of a series between from and to, in milliseconds, or NaN if the interval has no data.
type intervalMeanFunc func(from, to float64) float64

// newRatioFunc returns the function that divides total by count over an interval, such as summed latency by successes.
func newRatioFunc(total, count cumulativeSeries) intervalMeanFunc {
	return func(from, to float64) float64 { return total.computeRate(from, to) / count.computeRate(from, to) }
}

// observedSeries pairs a measured series with the corresponding simulated series.
type observedSeries struct {
	name      string
	unit      units.Unit
	edges     []float64 // sample boundaries; a single element if there are no samples
	measured  intervalMeanFunc
	simulated func(t *timeseries.Timeline) intervalMeanFunc
}

// listObservedSeries returns the series for attempts, successes and latency, in that order.
func (c *comparison) listObservedSeries() [3]observedSeries {
	o := &c.Scenario.Observed
	attempts, successes := c.accumulateObservedSeries(o.Attempts), c.accumulateObservedSeries(o.Successes)
	edges := c.computeStepEdges(len(o.Latency), func(i int) time.Duration { return o.Latency[i].From })
	latency := newCumulativeSeries(edges, func(i int) float64 { return sim.Milliseconds(o.Latency[i].Mean) * (edges[i+1] - edges[i]) })
	known := newCumulativeSeries(edges, func(i int) float64 { return float64(min(o.Latency[i].Mean, 1)) * (edges[i+1] - edges[i]) })
	return [3]observedSeries{
		{"attempts", units.PerSecond, attempts.edges, attempts.computeRate, func(t *timeseries.Timeline) intervalMeanFunc {
			return accumulateSimulatedSeries(t, t.First, t.Retries, t.Background).computeRate
		}},
		{"successes", units.PerSecond, successes.edges, successes.computeRate, func(t *timeseries.Timeline) intervalMeanFunc {
			return accumulateSimulatedSeries(t, t.Succeeded).computeRate
		}},
		{"mean latency", units.Milliseconds, edges, newRatioFunc(latency, known), func(t *timeseries.Timeline) intervalMeanFunc {
			return newRatioFunc(accumulateSimulatedSeries(t, t.LatencySumMs), accumulateSimulatedSeries(t, t.Succeeded))
		}},
	}
}

// computeStepMeans evaluates mean for each step of f. Steps outside the observed range are NaN.
func (s *observedSeries) computeStepMeans(f frame, mean intervalMeanFunc) []float64 {
	means := make([]float64, len(f.edges)-1)
	for i := range means {
		means[i] = math.NaN()
		if from, to := max(f.edges[i], s.edges[0]), min(f.edges[i+1], s.edges[len(s.edges)-1]); from < to {
			means[i] = mean(from, to)
		}
	}
	return means
}

// computeObservedRates returns the observed attempts per second in each step of f.
func (c *comparison) computeObservedRates(f frame) []float64 {
	attempts := c.listObservedSeries()[0]
	return attempts.computeStepMeans(f, attempts.measured)
}

// seriesError contains the error of a typical run against an observed series. Its fields are NaN if there is no data to
// compare.
type seriesError struct {
	// Error and Bias are the sums of the absolute and of the signed differences, as fractions of the observed total.
	Error        experiment.Number `json:"error"`
	Bias         experiment.Number `json:"bias"`
	Peak         experiment.Number `json:"simulated_peak"`
	ObservedPeak experiment.Number `json:"observed_peak"`
}

// observedComparison contains a strategy's errors against the observed attempts, successes and latency.
type observedComparison struct {
	Strategy string `json:"strategy"`
	seriesError
	Successes *seriesError `json:"successes,omitempty"`
	Latency   *seriesError `json:"latency_mean_ms,omitempty"`
}

// computeError compares t with s sample by sample, merging samples that are shorter than step. It returns nil if the observed
// total is below 1.
func (s *observedSeries) computeError(t *timeseries.Timeline, step float64) *seriesError {
	var absoluteError, bias, total, peak, observedPeak float64
	simulated := s.simulated(t)
	from := s.edges[0]
	last := len(s.edges) - 1
	for i, to := range s.edges {
		if to == from || i < last && (to-from < step || s.edges[last]-to < step) {
			continue
		}
		// Latency is NaN in intervals without a success.
		if simulatedMean, observedMean := simulated(from, to), s.measured(from, to); !math.IsNaN(simulatedMean + observedMean) {
			absoluteError += math.Abs(simulatedMean-observedMean) * (to - from)
			bias += (simulatedMean - observedMean) * (to - from)
			total += observedMean * (to - from)
			peak = max(peak, simulatedMean)
			observedPeak = max(observedPeak, observedMean)
		}
		from = to
	}
	if total < 1 {
		return nil
	}
	return &seriesError{experiment.Number(absoluteError / total), experiment.Number(bias / total), experiment.Number(peak), experiment.Number(observedPeak)}
}

// computeObservedErrors returns one observedComparison per strategy, or nil if there is no observed data before
// Scenario.Duration.
func (c *comparison) computeObservedErrors() (all []observedComparison) {
	if c.Scenario.Observed.CountSteps() == 0 || !c.hasTimelines() {
		return nil
	}
	series := c.listObservedSeries()
	step := c.newFrame(0, 1, 1).step
	none := experiment.Number(math.NaN())
	compared := false
	for _, e := range c.results {
		m := observedComparison{e.Name, seriesError{none, none, none, none}, series[1].computeError(e.Timeline, step), series[2].computeError(e.Timeline, step)}
		if attempts := series[0].computeError(e.Timeline, step); attempts != nil {
			m.seriesError = *attempts
		}
		compared = compared || m.Error.Exists() || m.Successes != nil || m.Latency != nil
		all = append(all, m)
	}
	if !compared {
		return nil
	}
	return all
}

// listCSVFields returns e.Error and e.Bias, or two empty fields if e is nil.
func (e *seriesError) listCSVFields() []any {
	if e == nil {
		return []any{nil, nil}
	}
	return []any{float64(e.Error), float64(e.Bias)}
}

// buildObservedBlocks returns the charts of observed successes and latency, and the table of errors.
func (c *comparison) buildObservedBlocks() (blocks []block.Block) {
	if c.Scenario.Observed.CountSteps() == 0 {
		return nil
	}
	if c.Observed == nil {
		return []block.Block{block.Note{Text: "The observed series are empty until the duration ends, so there is no error to give.", Status: block.Warning}}
	}
	series := c.listObservedSeries()
	for i, name := range []string{"observed-successes", "observed-latency"} {
		if s := &series[i+1]; len(s.edges) > 1 {
			blocks = append(blocks, block.Chart{Chart: c.buildObservedChart(name, s)})
		}
	}
	table := block.Table{
		KeyColumnCount: 2,
		Columns: []block.Column{{Title: "Strategy"}, {Title: "Series"}, {Title: "Error against observed", Numeric: true}, {Title: "On average", Numeric: true},
			{Title: "Simulated peak", Numeric: true}, {Title: "Observed peak", Numeric: true}},
		Caption: "The error is the mean gap between a typical run and the observed series, sample by sample, as a share of the observed mean.",
	}
	for _, m := range c.Observed {
		for i, e := range []*seriesError{&m.seriesError, m.Successes, m.Latency} {
			if e == nil || !e.Error.Exists() {
				continue
			}
			side := " above"
			if e.Bias < 0 {
				side = " below"
			}
			table.Rows = append(table.Rows, []block.Cell{
				{Text: m.Strategy}, {Text: series[i].name}, {Text: units.Count.Format(100*float64(e.Error)) + "%"},
				{Text: units.Count.Format(math.Round(1000*math.Abs(float64(e.Bias)))/10) + "%" + side},
				{Text: series[i].unit.Format(float64(e.Peak))}, {Text: series[i].unit.Format(float64(e.ObservedPeak))},
			})
		}
	}
	return append(blocks, table)
}

func (c *comparison) buildObservedChart(name string, s *observedSeries) *chart.Chart {
	f := c.newAttemptFrame()
	ch := &chart.Chart{
		Name: name, Title: "Observed and simulated " + s.name, Caption: "A typical run, over the time that was observed.",
		Y: chart.Axis{Title: s.name, Unit: s.unit},
	}
	return c.addTimePanels(f, ch, func(e strategyResult) (string, []chart.Series) {
		observed := f.newLineSeries("Observed", chart.Foreground, s.computeStepMeans(f, s.measured))
		observed.Dashed = true
		return string(e.Typical.Verdict), []chart.Series{f.newLineSeries("Simulated", chart.Blue, s.computeStepMeans(f, s.simulated(e.Timeline))), observed}
	})
}
