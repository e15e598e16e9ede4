package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"example.com/retrystorm/internal/analysis/headline"
	"example.com/retrystorm/internal/engine/timeseries"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/report/block"
	"example.com/retrystorm/report/chart"
	"example.com/retrystorm/sim"
)

var reasonColors = [sim.ReasonCount]chart.Color{chart.Red, chart.Purple, chart.Sky, chart.Blue, chart.Yellow, chart.Foreground, chart.Orange}

// newSuccessFrame returns a frame that extends to the last success of any strategy.
func (c *comparison) newSuccessFrame(maxSteps int) frame {
	return c.newFrame(0, c.computeAxisEnd(func(e strategyResult) float64 { return e.findLastNonzeroTime(e.Timeline.Succeeded) }), maxSteps)
}

func (c *comparison) buildQueueAndLatencyBlocks() []block.Block {
	if !c.hasTimelines() {
		return nil
	}
	return buildChartBlocks(c.buildQueueChart(c.newRunFrame()), c.buildLatencyChart(c.newSuccessFrame(coarseStepCount)))
}

// buildBarSeries returns a series with one bar per strategy, whose length is the result of getLength.
func (c *comparison) buildBarSeries(name string, color chart.Color, getLength func(e strategyResult) float64) chart.Series {
	s := chart.Series{Name: name, Kind: chart.Bars, Color: color}
	for i, e := range c.results {
		s.X = append(s.X, getLength(e))
		s.Y = append(s.Y, float64(i))
	}
	return s
}

func (c *comparison) buildOutcomesChart() *chart.Chart {
	if !c.hasPositiveMean(metrics.Failed) && !c.hasPositiveMean(metrics.Unfinished) {
		return nil
	}
	var panel chart.Panel
	var alt []string
	addOutcomeSeries := func(metric, name string, color chart.Color) {
		if c.hasPositiveMean(metric) {
			panel.Series = append(panel.Series, c.buildBarSeries(name, color, func(e strategyResult) float64 { return e.getMean(metric) / e.getMean(metrics.Requests) }))
		}
	}
	addOutcomeSeries(metrics.Succeeded, "Served", chart.Green)
	for reason := range sim.ReasonCount {
		addOutcomeSeries(metrics.FailedPrefix+reason.String(), "Gave up: "+strings.ToLower(c.formatMetricLabel(metrics.FailedPrefix+reason.String())), reasonColors[reason])
	}
	addOutcomeSeries(metrics.Unfinished, "Never ended", chart.Grey)
	for i, e := range c.results {
		served := units.Fraction.Format(e.getMean(metrics.SuccessRate)) + " served"
		panel.Texts = append(panel.Texts, chart.Text{X: 1, Y: float64(i), Text: served})
		alt = append(alt, e.Name+": "+served+".")
	}
	return &chart.Chart{
		Name: "outcomes", Title: "How requests ended", Alt: strings.Join(alt, " "),
		Caption: "Each bar is all of a strategy's requests, over all runs, split by why they ended.",
		X:       chart.Axis{Unit: units.Fraction, Max: 1}, Y: chart.Axis{Categories: c.listStrategyNames()},
		Panels: []chart.Panel{panel},
	}
}

// buildSuccessesChart plots the successes per second of all strategies in one panel, or in one panel each if the strategy count
// exceeds maxOverlaid.
func (c *comparison) buildSuccessesChart() *chart.Chart {
	const steps, maxOverlaid = 100, 8
	if !c.hasTimelines() || !c.hasPositiveMean(metrics.Succeeded) {
		return nil
	}
	_, served := c.findMeanRange(metrics.Succeeded)
	f := c.newSuccessFrame(computeLowNoiseStepCount(served, steps))
	ch := &chart.Chart{
		Name: "successes", Title: "Requests served each second",
		Caption: "A typical run of each strategy, in steps of " + units.Milliseconds.Format(f.step) + "." + c.formatStarvedStrategies(f),
		Y:       chart.Axis{Title: "served a second", Unit: units.PerSecond},
	}
	formatNote := func(e strategyResult) string {
		return fmt.Sprintf("%s, %s served", e.Typical.Verdict, f.formatTotal(e.Timeline, e.Timeline.Succeeded))
	}
	if len(c.results) > maxOverlaid {
		ch.Height = shortPanelHeight
		return c.addTimePanels(f, ch, func(e strategyResult) (string, []chart.Series) {
			return formatNote(e), []chart.Series{f.newAreaSeries("Served", chart.Green, f.computeRates(e.Timeline, e.Timeline.Succeeded))}
		})
	}
	panel := c.buildSharedPanel()
	marked := false
	var alt []string
	for i, e := range c.results {
		color, _ := chart.SelectSeriesStyle(i)
		line := f.newLineSeries(fmt.Sprintf("%s (%s)", e.Name, e.Typical.Verdict), color, f.computeRates(e.Timeline, e.Timeline.Succeeded))
		line.Dashed = i%2 == 1 // alternate dashed and solid, so that overlapping lines are distinguishable
		changes := e.buildStrategyChangeMarkers(line, panel.Rules)
		marked = marked || len(changes.X) > 0
		panel.Series = append(panel.Series, line, changes)
		alt = append(alt, e.Name+": "+formatNote(e)+".")
	}
	if marked {
		ch.Caption += " A diamond marks a timed change that not all strategies make."
	}
	ch.X = chart.Axis{Unit: units.Milliseconds, Min: f.getStart(), Max: f.getEnd()}
	ch.Panels = []chart.Panel{panel}
	ch.Alt = strings.Join(alt, " ")
	return ch
}

// formatStarvedStrategies returns a sentence that lists the strategies with new requests but no successes in the last quarter
// of f.
func (c *comparison) formatStarvedStrategies(f frame) string {
	starved := c.filterStrategies(func(e strategyResult) bool {
		t := e.Timeline
		from := 0.75 * f.getEnd()
		return sumValues(sliceSeries(t, t.Succeeded, from, f.getEnd())) == 0 && sumValues(sliceSeries(t, t.First, from, f.getEnd())) > 0
	})
	if len(starved.results) == 0 {
		return ""
	}
	return " In the last quarter, nothing is served with " + headline.QuoteNames(starved.listStrategyNames()...) + "."
}

// formatMaxValue returns "up to" and the max of values, or fallback if the max is 0.
func formatMaxValue(unit units.Unit, values []float64, fallback string) string {
	if findMaxValue(values) == 0 {
		return fallback
	}
	return "up to " + unit.Format(findMaxValue(values))
}

func (c *comparison) buildQueueChart(f frame) *chart.Chart {
	if !c.hasPositiveMean(metrics.PeakQueue) {
		return nil
	}
	return c.addTimePanels(f, &chart.Chart{
		Name: "queue", Title: "Queue length", Height: shortPanelHeight,
		Caption: "The most attempts waiting for a worker in each step of a typical run.",
		Y:       chart.Axis{Title: "attempts", Unit: units.Count},
	}, func(e strategyResult) (string, []chart.Series) {
		queue := f.computeMaxima(e.Timeline, e.Timeline.Services[0].Queue)
		note := formatMaxValue(units.Count, queue, "no queue")
		if findMaxValue(e.Timeline.Services[0].Queue) > findMaxValue(queue) {
			note += ", and longer past the right edge"
		}
		return note, []chart.Series{f.newAreaSeries("Waiting in the queue", chart.Purple, queue)}
	})
}

func (c *comparison) buildLatencyChart(f frame) *chart.Chart {
	if !c.hasPositiveMean(metrics.Succeeded) {
		return nil
	}
	return c.addTimePanels(f, &chart.Chart{
		Name: "latency", Title: "Latency", Height: shortPanelHeight,
		Caption: "Time from first send to success, of the requests served at each moment of a typical run. A gap means that none was served.",
		Y:       chart.Axis{Unit: units.Milliseconds},
	}, func(e strategyResult) (string, []chart.Series) {
		t := e.Timeline
		mean := f.computeRates(t, t.LatencySumMs)
		slowest := f.computeMaxima(t, t.LatencyMaxMs)
		for i, served := range f.computeRates(t, t.Succeeded) {
			mean[i] /= served
			if served == 0 {
				mean[i], slowest[i] = math.NaN(), math.NaN()
			}
		}
		return formatMaxValue(units.Milliseconds, slowest, "none served"), []chart.Series{f.newLineSeries("Slowest", chart.Orange, slowest), f.newLineSeries("Mean", chart.Blue, mean)}
	})
}

func (c *comparison) buildWastedWorkChart() *chart.Chart {
	if !c.hasTimelines() || !c.hasPositiveMean(metrics.WastedWork) {
		return nil
	}
	f := c.newRunFrame()
	caption := "Attempts that the service finished in a typical run. The figures are the share of worker time wasted, over all runs."
	if dropping := c.filterStrategies(func(e strategyResult) bool { return e.config.Service.DropExpired && !e.config.Service.Cancel }); len(dropping.results) > 0 {
		caption += " With " + headline.QuoteNames(dropping.listStrategyNames()...) + " it skips queued attempts whose caller has gone, but finishes those that it has started."
	}
	if cancelling := c.filterStrategies(func(e strategyResult) bool { return e.config.Service.Cancel }); len(cancelling.results) > 0 {
		caption += " With " + headline.QuoteNames(cancelling.listStrategyNames()...) + " it cancels work whose caller has gone; that work is not drawn, but counts as wasted time."
	}
	return c.addTimePanels(f, &chart.Chart{
		Name: "work", Title: "What the workers did", Height: shortPanelHeight,
		Caption: caption,
		Y:       chart.Axis{Title: "attempts a second", Unit: units.PerSecond},
	}, func(e strategyResult) (string, []chart.Series) {
		t := e.Timeline
		s := &t.Services[0]
		note := units.Fraction.Format(e.getMean(metrics.WastedWork)) + " wasted"
		if e.getSummary(metrics.WastedWork).N == 0 {
			note = "no work done"
		}
		return note, []chart.Series{
			f.newAreaSeries("Useful: the caller was waiting", chart.Green, f.computeRates(t, s.Useful)),
			f.newAreaSeries("Wasted: the caller had gone", chart.Red, f.computeRates(t, s.Wasted)),
		}
	})
}

func (c *comparison) buildDuplicatesChart() *chart.Chart {
	if !c.hasPositiveMean(metrics.Duplicates) {
		return nil
	}
	bars := c.buildBarSeries("", chart.Red, func(e strategyResult) float64 { return e.getMean(metrics.Duplicates) })
	var alt []string
	for _, e := range c.results {
		f := e.getSummary(metrics.Duplicates)
		count := units.Count.Format(float64(f.Mean))
		bars.Low = append(bars.Low, float64(f.Low))
		bars.High = append(bars.High, float64(f.High))
		bars.Labels = append(bars.Labels, count)
		alt = append(alt, e.Name+": "+count+".")
	}
	return &chart.Chart{
		Name: metrics.Duplicates, Title: "Duplicate effects", Alt: strings.Join(alt, " "),
		Caption: "Times in a run that the service carried out a request again, such as charging a payment twice. A bar is the mean, and a line its 95% interval.",
		X:       chart.Axis{Unit: units.Count}, Y: chart.Axis{Categories: c.listStrategyNames()},
		Panels: []chart.Panel{{Series: []chart.Series{bars}}},
	}
}

func (c *comparison) buildRetryStateBlocks() []block.Block {
	if !c.hasTimelines() {
		return nil
	}
	return buildChartBlocks(
		c.buildStateChart(&chart.Chart{
			Name: "budget", Title: "Retry budget left",
			Caption: "The share of the budget that is unspent, over a typical run.",
		}, "Budget left", chart.Blue, func(t *timeseries.Timeline) []float64 { return t.BudgetLeft }),
		c.buildStateChart(&chart.Chart{
			Name: "breakers", Title: "Open breakers",
			Caption: "The share of breakers that are open or half-open, over a typical run. An open breaker fails calls without sending them.",
		}, "Breakers open", chart.Red, func(t *timeseries.Timeline) []float64 { return t.BreakersOpen }),
	)
}

// buildStateChart adds a panel to ch for each strategy, with the time series of fractions that getState returns. It omits
// strategies for which getState returns nil.
func (c *comparison) buildStateChart(ch *chart.Chart, name string, color chart.Color, getState func(*timeseries.Timeline) []float64) *chart.Chart {
	selected := c.filterStrategies(func(e strategyResult) bool { return getState(e.Timeline) != nil })
	if len(selected.results) == 0 {
		return nil
	}
	f := selected.newRunFrame()
	ch.Height = shortPanelHeight
	ch.Y = chart.Axis{Unit: units.Fraction, Max: 1}
	return selected.addTimePanels(f, ch, func(e strategyResult) (string, []chart.Series) {
		fractions := f.computeMeans(e.Timeline, getState(e.Timeline))
		known := slices.DeleteFunc(slices.Clone(fractions), math.IsNaN)
		note := units.Fraction.Format(math.Round(100*sumValues(known)/float64(len(known)))/100) + " on average"
		return note, []chart.Series{f.newLineSeries(name, color, fractions)}
	})
}
