package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/experiment/fit"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/report/block"
	"example.com/retrystorm/report/chart"
	"example.com/retrystorm/report/doc"
)

// Fit builds the document that compares the measured and simulated metrics at each of r.Levels.
func Fit(r *fit.Result) *doc.Document {
	var names, formats []string
	for _, s := range r.Sources {
		names = append(names, s.Name)
		if !slices.Contains(formats, s.Format) {
			formats = append(formats, s.Format)
		}
	}
	validity := formatFitValidity(r)
	d := &doc.Document{
		Title:    "Fit to " + input.FormatList(names, "and"),
		Subtitle: "Does the fitted scenario reproduce what was measured?",
		Facts:    append(formats, listFitLoadKinds(r)...),
		Answer:   formatFitCapacity(r) + " " + validity,
		Warnings: r.Warnings,
		Data:     fitJSON{r, r.IsPoorFit()},
		Records:  buildFitRecords(r),
	}
	if r.Kind == fit.LoadTests {
		d.Add("", buildChartBlocks(buildFitCharts(r)...)...)
	}
	summary := doc.Section{Title: "Measured and simulated", Blocks: []block.Block{buildFitLevelTable(r)}}
	d.Sections = append(d.Sections, restrictFormats(summary, fileFormats...))
	d.Add("The model", buildFitValueTable(r))
	appendTextSections(d, summary)
	status := block.Good
	if r.IsPoorFit() {
		status = block.Bad
	}
	d.Sections = append(d.Sections,
		doc.Section{Title: "The fitted scenario", Only: fileFormats, Folded: true, Blocks: []block.Block{block.Code{Language: "yaml", Text: r.Scenario}}},
		doc.Section{Title: "Where the model can be trusted", Only: fileFormats, Blocks: []block.Block{block.Note{Text: validity, Status: status}}},
	)
	return d
}

type fitJSON struct {
	*fit.Result
	Poor bool `json:"poor"`
}

func listFitLoadKinds(r *fit.Result) (kinds []string) {
	if r.Kind != fit.LoadTests {
		return nil
	}
	if slices.ContainsFunc(r.Levels, func(l fit.Level) bool { return l.Users == 0 }) {
		kinds = append(kinds, "open load")
	}
	if slices.ContainsFunc(r.Levels, func(l fit.Level) bool { return l.Users > 0 }) {
		kinds = append(kinds, "closed load")
	}
	return kinds
}

func formatFitCapacity(r *fit.Result) string {
	capacity := units.Count.Format(r.Capacity)
	switch {
	case r.Kind == fit.Latencies:
		return "Latencies give a service time, but no capacity."
	case r.Kind == fit.Traces:
		return "Traces give the services, their own times and their calls, but no capacity beyond their own rate: at least " + capacity + " requests a second."
	case !r.Saturated:
		return "No test measured the service at saturation, so its capacity is at least " + capacity + " requests a second."
	case r.IsPoorFit():
		return "The closest model has a capacity of " + capacity + " requests a second."
	case r.Margin >= 0.005:
		return fmt.Sprintf("Capacity is about %s requests a second, give or take %.0f%%.", capacity, 100*r.Margin)
	}
	return "Capacity is about " + capacity + " requests a second."
}

// formatFitValidity formats the load range of r.Levels in which the simulated metrics match the measured metrics.
func formatFitValidity(r *fit.Result) string {
	var mismatches []string
	for _, l := range r.Levels {
		for _, name := range l.MismatchedMetrics {
			if !slices.Contains(mismatches, name) {
				mismatches = append(mismatches, name)
			}
		}
	}
	mismatchText := "the measured " + input.FormatList(mismatches, "and")
	if r.Kind != fit.LoadTests {
		if r.IsPoorFit() {
			return "This is a poor fit: the model misses " + mismatchText + ". Do not rely on it."
		}
		if r.Kind == fit.Traces && len(r.Levels) == 1 {
			return "The model reproduces these traces, but they are too few to hold any out, so it can be trusted only as a sketch."
		}
		return "The model can be trusted for latency at the load that was measured, and not for capacity or overload: fit a load test for those."
	}
	mismatchText += fmt.Sprintf(" at %d of %s", r.CountMismatchedLevels(), formatCount(len(r.Levels), "load"))
	trusted := r.FindLongestMatchingRange()
	switch {
	case len(trusted) == 0:
		return "This is a poor fit: the model misses " + mismatchText + ". It cannot be trusted at any load."
	case r.IsPoorFit():
		return "This is a poor fit: the model misses " + mismatchText + ". It can be trusted only " + formatFitRange(trusted) + "."
	}
	text := "The model can be trusted " + formatFitRange(trusted) + ", where it matches every measurement"
	if slices.ContainsFunc(trusted, func(l fit.Level) bool { return l.HeldOut }) {
		text += ", including load that was held out of the fit."
	} else {
		text += ". No load in that range was held out of the fit, so add a run to confirm it."
	}
	if r.CountMismatchedLevels() > 0 {
		text += " Outside that range it misses " + mismatchText + "."
	}
	return text + " Nothing was measured above " + formatFitLoad(r.Levels[len(r.Levels)-1]) + "."
}

func formatFitLoad(l fit.Level) string {
	if l.Users > 0 {
		return formatCount(l.Users, "concurrent user")
	}
	return units.Count.Format(l.Offered) + " requests a second"
}

func formatFitRange(levels []fit.Level) string {
	low, high := formatFitLoad(levels[0]), formatFitLoad(levels[len(levels)-1])
	if low == high {
		return "at " + low
	}
	if (levels[0].Users > 0) == (levels[len(levels)-1].Users > 0) {
		low, _, _ = strings.Cut(low, " ")
	}
	return "from " + low + " to " + high
}

// fitMetric is a metric that is compared between measurement and simulation.
type fitMetric struct {
	title, mismatchName, column string
	unit                        units.Unit
	getValue                    func(fit.MetricValues) experiment.Number
}

var fitMetrics = []fitMetric{
	{"Throughput", "throughput", "throughput", units.PerSecond, func(f fit.MetricValues) experiment.Number { return f.Throughput }},
	{"Failed", "failures", "failed", units.Fraction, func(f fit.MetricValues) experiment.Number { return f.Failed }},
	{"Mean latency", "mean latency", metrics.LatencyMeanMs, units.Milliseconds, func(f fit.MetricValues) experiment.Number { return f.MeanMs }},
	{"p50", "p50 latency", metrics.LatencyP50Ms, units.Milliseconds, func(f fit.MetricValues) experiment.Number { return f.P50Ms }},
	{"p99", "p99 latency", metrics.LatencyP99Ms, units.Milliseconds, func(f fit.MetricValues) experiment.Number { return f.P99Ms }},
}

func buildFitLevelTable(r *fit.Result) block.Table {
	columns := slices.DeleteFunc(slices.Clone(fitMetrics), func(f fitMetric) bool {
		// For load tests, p50 is omitted unless it mismatches, so that the table fits the terminal width.
		optional := f.title == "p50" && r.Kind == fit.LoadTests
		return !slices.ContainsFunc(r.Levels, func(l fit.Level) bool {
			return f.getValue(l.Measured).Exists() && (!optional || slices.Contains(l.MismatchedMetrics, f.mismatchName))
		})
	})
	t := block.Table{
		Columns: []block.Column{{Title: "Load"}},
		Caption: "Each cell has the measured figure, and then the simulated one. Latency is that of successes. " +
			"A match allows for chance, which is wide for latency close to saturation.",
	}
	for _, f := range columns {
		t.Columns = append(t.Columns, block.Column{Title: f.title, Numeric: true})
	}
	t.Columns = append(t.Columns, block.Column{Title: "Fit"})
	for _, l := range r.Levels {
		row := []block.Cell{{Text: units.PerSecond.Format(l.Offered)}}
		switch {
		case r.Kind == fit.Traces:
			row[0].Text = formatCount(int(l.Requests), "trace")
		case r.Kind == fit.Latencies:
			row[0].Text = "not known"
		case l.Users > 0:
			row[0].Text = formatCount(l.Users, "user")
		}
		for _, f := range columns {
			cell := block.Cell{Text: f.unit.Format(float64(f.getValue(l.Measured))) + " → " + f.unit.Format(float64(f.getValue(l.Simulated)))}
			if slices.Contains(l.MismatchedMetrics, f.mismatchName) {
				cell.Status = block.Bad
			}
			row = append(row, cell)
		}
		matchCell := block.Cell{Text: "matches", Status: block.Good}
		if len(l.MismatchedMetrics) > 0 {
			matchCell = block.Cell{Text: "misses", Status: block.Bad}
		}
		if l.HeldOut {
			matchCell.Text += ", held out"
		}
		t.Rows = append(t.Rows, append(row, matchCell))
	}
	return t
}

func buildFitValueTable(r *fit.Result) block.Table {
	t := block.Table{Columns: []block.Column{{Title: "Key"}, {Title: "Value"}, {Title: "Basis"}, {Title: "From"}}}
	for _, v := range r.Values {
		// The cell is truncated to the first percentile; r.Scenario contains all percentiles.
		text := v.Text
		if first, _, more := strings.Cut(text, ", "); more && strings.HasSuffix(v.Key, ".time") && !strings.HasPrefix(text, "{dist") {
			text = first + ", …}"
		}
		basis := block.Cell{Text: string(v.Basis)}
		if v.Basis == fit.Assumed {
			basis.Status = block.Warning
		}
		t.Rows = append(t.Rows, []block.Cell{{Text: strings.TrimPrefix(v.Key, "dependencies.")}, {Text: text}, basis, {Text: v.Reason}})
	}
	return t
}

func buildFitCharts(r *fit.Result) []*chart.Chart {
	x := chart.Axis{Title: "Requests offered a second", Unit: units.PerSecond}
	getLoad := func(l fit.Level) float64 { return l.Offered }
	if !slices.ContainsFunc(r.Levels, func(l fit.Level) bool { return l.Users == 0 }) {
		x = chart.Axis{Title: "Concurrent users", Unit: units.Count}
		getLoad = func(l fit.Level) float64 { return float64(l.Users) }
	}
	x.Max = 1.05 * getLoad(r.Levels[len(r.Levels)-1])
	buildPanel := func(f fitMetric) chart.Panel {
		simulated := chart.Series{Name: "simulated", Kind: chart.Line, Color: chart.Blue, Marker: chart.Cross}
		fitted := chart.Series{Name: "measured", Kind: chart.Points, Color: chart.Foreground}
		heldOut := chart.Series{Name: "measured, held out of the fit", Kind: chart.Points, Color: chart.Orange, Marker: chart.Diamond, Size: 12}
		for _, l := range r.Levels {
			simulated.X = append(simulated.X, getLoad(l))
			simulated.Y = append(simulated.Y, float64(f.getValue(l.Simulated)))
			points := &fitted
			if l.HeldOut {
				points = &heldOut
			}
			points.X = append(points.X, getLoad(l))
			points.Y = append(points.Y, float64(f.getValue(l.Measured)))
		}
		return chart.Panel{Series: slices.DeleteFunc([]chart.Series{simulated, fitted, heldOut}, func(s chart.Series) bool { return len(s.X) == 0 })}
	}
	throughput := &chart.Chart{
		Name: "throughput", Title: "Throughput", Caption: "Successes a second at each load. They level off if the service is saturated.",
		X: x, Y: chart.Axis{Title: "Successes a second", Unit: units.PerSecond}, Panels: []chart.Panel{buildPanel(fitMetrics[0])},
	}
	failures := &chart.Chart{
		Name: "errors", Title: "Errors", Caption: "The share of requests that failed, were refused or timed out.",
		X: x, Y: chart.Axis{Title: "Failed", Unit: units.Fraction, Max: 0.05}, Panels: []chart.Panel{buildPanel(fitMetrics[1])},
	}
	latency := &chart.Chart{
		Name: "latency", Title: "Latency", Caption: "The latency of successes, on a logarithmic scale.",
		X: x, Y: chart.Axis{Title: "Latency", Unit: units.Milliseconds, Log: true}, Panels: []chart.Panel{buildPanel(fitMetrics[2]), buildPanel(fitMetrics[4])},
	}
	latency.Panels[0].Title = "Mean"
	latency.Panels[1].Title = "p99"
	for _, l := range r.Levels {
		if max(l.Measured.Failed, l.Simulated.Failed) > 0.05 {
			failures.Y.Max = 0
		}
	}
	return []*chart.Chart{throughput, failures, latency}
}

func buildFitRecords(r *fit.Result) [][]any {
	header := []any{"source", "requests", "offered", "users", "held_out", "matches"}
	for _, f := range fitMetrics {
		header = append(header, "measured_"+f.column, "simulated_"+f.column)
	}
	records := [][]any{header}
	for _, l := range r.Levels {
		row := []any{l.Source, math.Round(l.Requests), l.Offered, l.Users, l.HeldOut, len(l.MismatchedMetrics) == 0}
		for _, f := range fitMetrics {
			row = append(row, float64(f.getValue(l.Measured)), float64(f.getValue(l.Simulated)))
		}
		records = append(records, row)
	}
	return records
}
