package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/analysis/headline"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/report/block"
	"example.com/retrystorm/report/chart"
	"example.com/retrystorm/sim"
)

const peakMetric = metrics.PeakSimultaneous

// formatWindow formats the distinct values of config.Window, within which retries count as simultaneous.
func (c *comparison) formatWindow() string {
	return strings.Join(c.collectDistinctValues(func(e strategyResult) []string { return []string{formatExactDuration(e.config.Window)} }), " or ")
}

// formatClientCountSuffix returns " of N" for N clients, or "" if a client can have several requests in flight.
func (e strategyResult) formatClientCountSuffix() string {
	if clients := &e.config.Clients; clients.IsSequential() {
		return " of " + units.Count.Format(float64(clients.Count))
	}
	return ""
}

func (e strategyResult) formatPeak(peak float64) string {
	return units.Count.Format(peak) + e.formatClientCountSuffix()
}

// hasLowClientCount reports whether e.config.Clients.Count is low enough to plot one lane per client.
func (e strategyResult) hasLowClientCount() bool {
	return headline.IsSmallClientGroup(&e.config.Clients)
}

func (e strategyResult) selectModalPeak() (experiment.PeakCount, bool) {
	return headline.SelectModalPeak(&e.config.Clients, e.Peaks)
}

// selectDisplayedPeak returns the simultaneous peak that headlines, cards and charts display: the result of
// [strategyResult.selectModalPeak] if it exists, or else the mean.
func (e strategyResult) selectDisplayedPeak() float64 {
	if modal, ok := e.selectModalPeak(); ok {
		return float64(modal.Peak)
	}
	return e.getMean(peakMetric)
}

func (e strategyResult) formatRunFraction(runs int) string {
	switch e.RunCount() {
	case 1:
		return "in the one run"
	case runs:
		return "in every run"
	}
	return "in " + units.Fraction.Format(float64(runs)/float64(e.RunCount())) + " of runs"
}

func (c *comparison) buildPeakCell(e strategyResult) block.Cell {
	cell := e.buildCell(e.Metrics, peakMetric)
	if modal, ok := e.selectModalPeak(); ok {
		cell.Detail = e.formatRunFraction(modal.Runs)
	}
	cell.Text = e.formatPeak(e.selectDisplayedPeak())
	return cell
}

// formatPeakDistribution formats the distribution of e.Peaks: the frequency of each value if the client count is low, and
// otherwise the min and max.
func (c *comparison) formatPeakDistribution(e strategyResult) string {
	if len(e.Peaks) != 1 && !e.hasLowClientCount() {
		f := e.getSummary(peakMetric)
		return fmt.Sprintf("%s to %s", units.Count.Format(float64(f.Min)), e.formatPeak(float64(f.Max)))
	}
	var parts []string
	for _, p := range slices.SortedStableFunc(slices.Values(e.Peaks), func(a, b experiment.PeakCount) int { return cmp.Compare(b.Runs, a.Runs) }) {
		parts = append(parts, e.formatPeak(float64(p.Peak))+" "+e.formatRunFraction(p.Runs))
	}
	return input.FormatList(parts, "and")
}

// formatPeakSummary returns one sentence for each group of strategies with the same peak distribution.
func (c *comparison) formatPeakSummary() string {
	namesByText := map[string][]string{}
	distributions := c.collectDistinctValues(func(e strategyResult) []string {
		distribution := c.formatPeakDistribution(e)
		namesByText[distribution] = append(namesByText[distribution], e.Name)
		return []string{distribution}
	})
	sentences := []string{fmt.Sprintf("Retries that go out within %s of each other arrive as one burst.", c.formatWindow())}
	for i, distribution := range distributions {
		template := "With %s: %s."
		if i == 0 {
			template = "With %s, the most at once is %s."
		}
		sentences = append(sentences, fmt.Sprintf(template, headline.QuoteNames(namesByText[distribution]...), distribution))
	}
	return strings.Join(sentences, " ")
}

func (c *comparison) buildPeakBlocks() []block.Block {
	blocks := buildChartBlocks(c.buildPeakChart())
	if c.allStrategiesMatch(strategyResult.hasLowClientCount) { // at a higher client count, the chart labels are sufficient
		blocks = append(blocks, block.Paragraph(c.formatPeakSummary()))
	}
	if !c.hasTimelines() {
		return blocks
	}
	return append(blocks, buildChartBlocks(c.buildLanesChart(), c.buildSimultaneousRetryChart())...)
}

func (c *comparison) buildPeakChart() *chart.Chart {
	bars := chart.Series{Kind: chart.Bars, Color: chart.Orange}
	bar := "the mean over runs"
	if c.anyStrategyMatches(func(e strategyResult) bool { return e.selectDisplayedPeak() != e.getMean(peakMetric) }) {
		bar = "the peak that most runs had (or else their mean)"
	}
	for i, e := range c.results {
		f := e.getSummary(peakMetric)
		label := e.formatPeak(e.selectDisplayedPeak())
		if f.Min < f.Max {
			label += fmt.Sprintf(" (%s–%s)", units.Count.Format(float64(f.Min)), units.Count.Format(float64(f.Max)))
		}
		addPoint(&bars, e.selectDisplayedPeak(), float64(i), label)
		bars.Low = append(bars.Low, float64(f.Min))
		bars.High = append(bars.High, float64(f.Max))
	}
	caption := "Lower is better. A bar is " + bar + "."
	if !slices.Equal(bars.Low, bars.High) {
		caption += " A line spans the lowest run to the highest."
	}
	return &chart.Chart{
		Name: "peak", Title: "The most retries within " + c.formatWindow(), Alt: c.formatPeakSummary(),
		Caption: caption,
		X:       chart.Axis{Title: "requests that retry together", Unit: units.Count},
		Y:       chart.Axis{Categories: c.listStrategyNames()},
		Panels:  []chart.Panel{{Series: []chart.Series{bars}}},
	}
}

// buildSimultaneousRetryChart plots simultaneous retries over time. It returns nil for peaks of at most maxLanes, which the
// lanes chart covers, and for Poisson arrivals, where it would duplicate the load chart.
func (c *comparison) buildSimultaneousRetryChart() *chart.Chart {
	if !c.anyStrategyMatches(func(e strategyResult) bool {
		return e.Typical.PeakSimultaneous > maxLanes && e.config.Clients.Arrival != sim.Poisson
	}) {
		return nil
	}
	f := c.newAttemptFrame()
	return c.addTimePanels(f, &chart.Chart{
		Name: "simultaneous", Title: "Simultaneous retries over time", Height: shortPanelHeight,
		Caption: fmt.Sprintf("The most requests that retried within %s, at each moment of a typical run. Every spike keeps its full height.", c.formatWindow()),
		Y:       chart.Axis{Title: "requests", Unit: units.Count},
	}, func(e strategyResult) (string, []chart.Series) {
		return "at most " + e.formatPeak(float64(e.Typical.PeakSimultaneous)),
			[]chart.Series{f.newAreaSeries("Retrying together", chart.Orange, f.computeMaxima(e.Timeline, e.Timeline.Simultaneous))}
	})
}
