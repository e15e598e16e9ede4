package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"example.com/retrystorm/experiment/sweep"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/report/block"
	"example.com/retrystorm/report/chart"
	"example.com/retrystorm/sim"
)

// missingResultLabel replaces the verdict of a cell whose Problem is set.
const missingResultLabel = "no figures"

// maxSweepPanels is the max number of heat maps in a chart.
const maxSweepPanels = 24

// sweepLineMetrics lists the metrics that are plotted when one key is varied.
var sweepLineMetrics = []string{metrics.SuccessRate, metrics.Recovered, metrics.Amplification, metrics.PeakSimultaneous, metrics.PeakRate, metrics.LatencyP99Ms, metrics.RecoveryMs}

// SweepChartNames lists the names of all charts that a sweep over axes can contain.
func SweepChartNames(axes []sweep.Axis) (names []string) {
	if len(listVariedAxes(axes)) > 1 {
		return []string{verdictClassifier.name, successRateClassifier.name}
	}
	for _, metric := range sweepLineMetrics {
		names = append(names, formatLineChartName(metric))
	}
	return names
}

func formatLineChartName(metric string) string {
	return strings.ReplaceAll(strings.TrimSuffix(metric, "_ms"), "_", "-")
}

// listVariedAxes returns the indices of the axes that have more than one value.
func listVariedAxes(axes []sweep.Axis) (varied []int) {
	for i, axis := range axes {
		if len(axis.Values) > 1 {
			varied = append(varied, i)
		}
	}
	return varied
}

func buildSweepCharts(r *sweep.Result) (blocks []block.Block) {
	varied := listVariedAxes(r.Axes)
	if len(varied) > 1 {
		return []block.Block{block.Chart{Chart: buildHeatMap(r, verdictClassifier)}, block.Chart{Chart: buildHeatMap(r, successRateClassifier)}}
	}
	for _, name := range sweepLineMetrics {
		if c := buildSweepLineChart(r, slices.Max(append(varied, 0)), findMetric(name)); c != nil {
			blocks = append(blocks, block.Chart{Chart: c})
		}
	}
	return blocks
}

// buildSweepLineChart plots m against r.Axes[axis]. It returns nil if no point has a value of m in every run.
func buildSweepLineChart(r *sweep.Result, axis int, m metrics.Metric) *chart.Chart {
	x, positions := computeSweepScale(r.Axes[axis])
	points := slices.SortedFunc(slices.Values(r.Points), func(a, b sweep.Point) int { return cmp.Compare(positions[a.Index], positions[b.Index]) })
	var panel chart.Panel
	exists := false
	for i, strategy := range r.Scenario.Strategies {
		s := chart.Series{Name: strategy.Name, Kind: chart.Line}
		s.Color, s.Marker = chart.SelectSeriesStyle(i)
		for _, p := range points {
			mean, low, high := math.NaN(), math.NaN(), math.NaN()
			if c := &p.Strategies[i]; c.Problem == "" && c.Metrics[m.Name].N == c.Runs {
				f := c.Metrics[m.Name]
				mean, low, high = float64(f.Mean), float64(f.Low), float64(f.High)
				exists = true
			}
			s.X = append(s.X, positions[p.Index])
			s.Y = append(s.Y, mean)
			s.Low = append(s.Low, low)
			s.High = append(s.High, high)
		}
		panel.Series = append(panel.Series, s)
	}
	if !exists {
		return nil
	}
	c := &chart.Chart{Name: formatLineChartName(m.Name), Title: m.Label,
		Caption: "A line is the mean over the runs, and its band the 95% interval. It breaks where some run has no figure.",
		X:       x, Y: chart.Axis{Title: m.Label, Unit: m.Unit}, Panels: []chart.Panel{panel}, Wide: true}
	switch m.Name {
	case metrics.PeakSimultaneous:
		c.Title += " within " + formatExactDuration(r.Scenario.Window)
	case metrics.LatencyP99Ms:
		c.Caption += " Only requests that succeeded count, so a stuck strategy may look quick."
	case metrics.Recovered:
		c.Caption = "The share of runs that end steady or recovered."
		for i := range panel.Series { // the confidence intervals would fill the panel
			panel.Series[i].Low, panel.Series[i].High = nil, nil
		}
	}
	return c
}

// computeSweepScale returns the chart axis and the coordinate of each of axis.Values. The scale is numeric if all values are
// numbers or all are durations, and categorical otherwise.
func computeSweepScale(axis sweep.Axis) (chart.Axis, []float64) {
	var numbers, durations, order []float64
	for i, text := range axis.Values {
		if v, err := input.ParseNumber(text); err == nil {
			numbers = append(numbers, v)
		}
		if d, err := input.ParseDuration(text); err == nil {
			durations = append(durations, sim.Milliseconds(d))
		}
		order = append(order, float64(i))
	}
	switch n := len(order); {
	case n > 1 && len(numbers) == n:
		return newKeyAxis(axis.Key, units.Count, numbers), numbers
	case n > 1 && len(durations) == n:
		return newKeyAxis(axis.Key, units.Milliseconds, durations), durations
	}
	return chart.Axis{Title: axis.Key, Categories: axis.Values}, order
}

// newKeyAxis returns an axis for the values of key. It is logarithmic if most values would cluster at the start of a linear
// axis.
func newKeyAxis(key string, unit units.Unit, values []float64) chart.Axis {
	sorted := slices.Sorted(slices.Values(values))
	low, middle, high := sorted[0], sorted[(len(sorted)-1)/2], sorted[len(sorted)-1]
	if len(sorted) > 2 && low > 0 && high > 30*low && middle < high/5 {
		return chart.Axis{Title: key, Unit: unit, Log: true, Min: low, Max: high}
	}
	return chart.Axis{Title: key, Unit: unit}
}

// sweepClass is one legend entry of a heat map.
type sweepClass struct {
	name  string
	color chart.Color
}

// sweepClassifier assigns each cell of a heat map to a class.
type sweepClassifier struct {
	name, title, caption string
	classes              []sweepClass
	classifyCell         func(*sweep.Cell) int // returns an index into classes
}

var verdictClassifier = sweepClassifier{
	name: "map", title: "Stability map",
	caption: "Where the service recovers and where it stays stuck. A cell has the verdict of 95% of its runs; mixed cells mark the cliff.",
	classes: func() (classes []sweepClass) {
		for _, v := range verdict.All {
			classes = append(classes, sweepClass{string(v), verdictColors[v]})
		}
		return classes
	}(),
	classifyCell: func(c *sweep.Cell) int { return slices.Index(verdict.All, c.Verdict) },
}

var successRateClassifier = sweepClassifier{
	name: "success-rate", title: "Success rate",
	caption: "The mean share of requests that succeeded, over the whole run.",
	classes: []sweepClass{{"99% or more", chart.Blue}, {"90 to 99%", chart.Sky}, {"50 to 90%", chart.Yellow}, {"10 to 50%", chart.Orange}, {"under 10%", chart.Red}},
	classifyCell: func(c *sweep.Cell) int {
		return slices.IndexFunc([]float64{0.99, 0.9, 0.5, 0.1, 0}, func(least float64) bool { return float64(c.Metrics[metrics.SuccessRate].Mean) >= least })
	},
}

// sweepGrid is the data of one heat map: a strategy's cells over the first two varied keys, with any other keys fixed.
type sweepGrid struct {
	title string
	cells []sweepGridCell
}

type sweepGridCell struct {
	x, y int
	*sweep.Cell
}

// buildSweepGrids returns at most maxSweepPanels grids. truncationNote is nonempty if grids were omitted.
func buildSweepGrids(r *sweep.Result) (x, y sweep.Axis, grids []sweepGrid, truncationNote string) {
	varied := listVariedAxes(r.Axes)
	index := map[string]int{}
	for _, p := range r.Points {
		at := r.Position(p.Index)
		for i := range p.Strategies {
			parts := []string{p.Strategies[i].Name}
			for _, other := range varied[2:] {
				parts = append(parts, r.Axes[other].Key+"="+p.Values[other])
			}
			title := strings.Join(parts, ", ")
			if _, ok := index[title]; !ok {
				index[title] = len(grids)
				grids = append(grids, sweepGrid{title: title})
			}
			grid := &grids[index[title]]
			grid.cells = append(grid.cells, sweepGridCell{at[varied[0]], at[varied[1]], &p.Strategies[i]})
		}
	}
	if len(grids) > maxSweepPanels {
		truncationNote = fmt.Sprintf(" These are the first %d of %d maps; CSV and JSON hold every point.", maxSweepPanels, len(grids))
		grids = grids[:maxSweepPanels]
	}
	return r.Axes[varied[0]], r.Axes[varied[1]], grids, truncationNote
}

func buildHeatMap(r *sweep.Result, classifier sweepClassifier) *chart.Chart {
	x, y, grids, truncationNote := buildSweepGrids(r)
	c := &chart.Chart{Name: classifier.name, Title: classifier.title, Caption: classifier.caption + truncationNote,
		X: chart.Axis{Title: x.Key, Categories: x.Values}, Y: chart.Axis{Title: y.Key, Categories: y.Values}}
	for _, grid := range grids {
		var series []chart.Series
		for _, class := range append(slices.Clone(classifier.classes), sweepClass{missingResultLabel, chart.Grid}) {
			series = append(series, chart.Series{Name: class.name, Kind: chart.Cells, Color: class.color})
		}
		for _, cell := range grid.cells {
			s := &series[len(series)-1]
			label := cell.Problem
			if class := classifier.classifyCell(cell.Cell); cell.Problem == "" && class >= 0 {
				s = &series[class]
				label = fmt.Sprintf("%s, %s served", cell.Verdict, units.Fraction.Format(float64(cell.Metrics[metrics.SuccessRate].Mean)))
			}
			s.X = append(s.X, float64(cell.x))
			s.Y = append(s.Y, float64(cell.y))
			s.Labels = append(s.Labels, fmt.Sprintf("%s=%s, %s=%s: %s", x.Key, x.Values[cell.x], y.Key, y.Values[cell.y], label))
		}
		c.Panels = append(c.Panels, chart.Panel{Title: grid.title, Series: series})
	}
	return c
}

// sweepMarks maps each verdict to its character in a text map.
var sweepMarks = map[verdict.Verdict]byte{
	verdict.Steady: '.', verdict.Recovered: '+', verdict.Draining: '-', verdict.Degraded: '~',
	verdict.GaveUp: 'o', verdict.Stuck: '#', verdict.Mixed: '?',
}

// buildTextHeatMaps renders the verdict heat maps of r as text. It returns nil for a shard, for fewer than 2 varied keys, or if
// an axis exceeds maxColumns or maxRows.
func buildTextHeatMaps(r *sweep.Result) (blocks []block.Block) {
	const maxColumns, maxRows = 40, 100
	if len(listVariedAxes(r.Axes)) < 2 || len(r.Points) < r.Size() {
		return nil
	}
	x, y, grids, truncationNote := buildSweepGrids(r)
	if len(x.Values) > maxColumns || len(y.Values) > maxRows {
		return nil
	}
	width := len(slices.MaxFunc(y.Values, func(a, b string) int { return len(a) - len(b) }))
	for _, grid := range grids {
		marks := make([][]byte, len(y.Values))
		for _, cell := range grid.cells {
			marks[cell.y] = append(marks[cell.y], ' ', cmp.Or(sweepMarks[cell.Verdict], '!'))
		}
		lines := []string{grid.title}
		for i, row := range slices.Backward(marks) {
			lines = append(lines, fmt.Sprintf("%*s |%s", width, y.Values[i], row))
		}
		first, last := x.Values[0], x.Values[len(x.Values)-1]
		lines = append(lines, fmt.Sprintf("%*s   %s %*s\n", width, "", first, max(0, 2*len(x.Values)-2-len(first)), last))
		blocks = append(blocks, block.Code{Language: "text", Text: strings.Join(lines, "\n")})
	}
	return append(blocks, block.Paragraph(fmt.Sprintf("Across: %s, from %s to %s. Upward: %s. Marks: . steady, + recovered, - draining, ~ degraded, o gave up, # stuck, ? mixed, ! %s. CSV has each point's figures.%s",
		x.Key, x.Values[0], x.Values[len(x.Values)-1], y.Key, missingResultLabel, truncationNote)))
}

var verdictColors = map[verdict.Verdict]chart.Color{
	verdict.Steady: chart.Blue, verdict.Recovered: chart.Green, verdict.Draining: chart.Sky, verdict.Degraded: chart.Orange,
	verdict.GaveUp: chart.Grey, verdict.Stuck: chart.Red, verdict.Mixed: chart.Purple,
}
