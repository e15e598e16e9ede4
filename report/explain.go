package report

import (
	"fmt"
	"slices"
	"strings"

	"example.com/retrystorm/experiment/explain"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/format/round"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/report/block"
	"example.com/retrystorm/report/chart"
	"example.com/retrystorm/report/doc"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

// Explanation builds the document for e, with the backoff delays, hedges and worst-case duration of one request.
func Explanation(e *explain.Explanation) *doc.Document {
	d := &doc.Document{
		Title: e.Name, Subtitle: formatPolicy(e.Policy) + ".", Answer: formatWorstCase(&e.Layer), Data: e,
		Records: [][]any{{"layer", "after", "retry", "min_ms", "mean_ms", "max_ms", "total_min_ms", "total_mean_ms", "total_max_ms", "sent", "at_cap"}},
	}
	if e.Origin != "" {
		d.Facts = []string{e.Origin}
	}
	for depth, l := 0, &e.Layer; l != nil; depth, l = depth+1, l.Inner {
		layerPrefix := strings.Repeat("inner ", depth)
		for _, table := range slices.Concat([]explain.FailureWaitTable{{Waits: l.Waits}}, l.WaitsAfter) {
			addBackoffTable(d, layerPrefix, table, l.Policy.Attempts)
		}
		addHedgeSection(d, layerPrefix, l.Hedges)
	}
	d.Add("When retries are sent", buildRetryTimeCharts(&e.Layer)...)
	var warnings []block.Block
	for _, warning := range e.Warnings {
		warnings = append(warnings, block.Note{Text: warning, Status: block.Warning})
	}
	d.Add("Warnings", warnings...)
	if len(e.Notes) > 0 {
		d.Add("How it differs from the library or config", block.List(e.Notes))
	}
	return d
}

func formatWorstCase(l *explain.Layer) string {
	calls := "any number of calls"
	waiting := ""
	if l.MaxCalls != nil {
		calls = units.Count.Format(*l.MaxCalls) + " calls"
		if *l.MaxCalls == 1 {
			calls = "1 call"
		}
	}
	if l.MaxTotalWaitMs != nil && *l.MaxTotalWaitMs > 0 && l.Inner == nil {
		waiting = fmt.Sprintf(" Its waits alone come to at most %s.", units.Milliseconds.Format(*l.MaxTotalWaitMs))
	}
	var text string
	switch {
	case l.Attempts == nil && l.Policy.Balancer != nil && l.Policy.Balancer.EachOnce:
		return "At worst a request makes one call for each of the service's replicas."
	case l.MaxDurationMs != nil:
		text = fmt.Sprintf("At worst a request makes %s and takes %s.", calls, units.Milliseconds.Format(*l.MaxDurationMs))
		if l.MaxTotalWaitMs == nil || *l.MaxTotalWaitMs < *l.MaxDurationMs {
			text += waiting
		}
	case l.MaxCalls == nil:
		text = "At worst a request never ends, and makes any number of calls."
	default:
		text = fmt.Sprintf("At worst a request makes %s.%s With no timeout or deadline, it has no limit on time.", calls, waiting)
	}
	if l.Inner == nil && l.Hedges == nil && l.MaxCalls != nil && *l.TypicalAttempts < *l.MaxCalls {
		text += fmt.Sprintf(" With mean waits there is time for %s.", formatCount(int64(*l.TypicalAttempts), "call"))
	}
	p := l.Policy
	if p.RetryAfter != strategies.RetryAfterIgnore && p.Attempts > 1 && p.Deadline == strategies.Forever && l.MaxCalls != nil {
		text += " A server's hint can change the waits."
	}
	var limits clauseList
	limits.addClauseIf(p.Budget != nil, "budget")
	limits.addClauseIf(p.Breaker != nil, "breaker")
	limits.addClauseIf(p.Throttle != nil, "throttle")
	if limits != nil && (p.Attempts > 1 || p.Hedge != nil) {
		text += " When many requests fail, its " + input.FormatList(limits, "or") + " allows fewer calls."
	}
	return text
}

// addBackoffTable appends the table of the backoff delays in waits to d.Sections, and its rows to d.Records.
func addBackoffTable(d *doc.Document, layerPrefix string, waits explain.FailureWaitTable, attempts int) {
	const maxRows = 30
	if len(waits.Waits) == 0 {
		return
	}
	table := block.Table{Caption: "The total is all waits so far: when the retry is sent, if attempts fail at once."}
	titles := []string{"Retry", "Min", "Mean", "Max", "Total min", "Total mean", "Total max"}
	limited := waits.Waits[len(waits.Waits)-1].Sent < 1
	if limited {
		titles = append(titles, "In time")
		table.Caption += " In time is the share of such requests whose time limit lets them send it."
	}
	capped := slices.ContainsFunc(waits.Waits, func(w explain.Wait) bool { return w.AtCap > 0 })
	if capped {
		titles = append(titles, "At cap")
		table.Caption += " At cap is the share of waits that land exactly on the cap or the ceiling."
	}
	for _, title := range titles {
		table.Columns = append(table.Columns, block.Column{Title: title, Numeric: true})
	}
	for i, w := range waits.Waits {
		row := []block.Cell{{Text: units.Count.Format(float64(w.Retry))}}
		record := []any{strings.TrimSpace(layerPrefix + "policy"), strings.Join(waits.After, " "), w.Retry}
		for _, ms := range []float64{w.Min, w.Mean, w.Max, w.Total.Min, w.Total.Mean, w.Total.Max} {
			row = append(row, block.Cell{Text: units.Milliseconds.Format(ms)})
			record = append(record, ms)
		}
		if limited {
			row = append(row, block.Cell{Text: units.Fraction.Format(w.Sent)})
		}
		if capped {
			row = append(row, block.Cell{Text: units.Fraction.Format(w.AtCap)})
		}
		d.Records = append(d.Records, append(record, w.Sent, w.AtCap))
		if i < maxRows {
			table.Rows = append(table.Rows, row)
		}
	}
	if len(table.Rows) < attempts-1 {
		table.Caption += fmt.Sprintf(" Only the first %d retries are shown.", len(table.Rows))
	}
	title := "Waits"
	if layerPrefix != "" {
		title += " of the " + layerPrefix + "policy"
	}
	if len(waits.After) > 0 {
		title += " after a failure of kind " + input.FormatList(waits.After, "or")
	}
	d.Add(title, table)
}

func addHedgeSection(d *doc.Document, layerPrefix string, times []float64) {
	var text []string
	for _, ms := range times {
		text = append(text, units.Milliseconds.Format(ms))
	}
	if len(text) > 0 {
		d.Add("Hedges", block.Paragraph(fmt.Sprintf("While the first attempt has no answer, the %spolicy sends a copy after %s.", layerPrefix, input.FormatList(text, "and"))))
	}
}

// buildRetryTimeCharts returns two charts of the send times of the first maxRetries retries of l: the range of each retry, and
// their combined density.
func buildRetryTimeCharts(l *explain.Layer) []block.Block {
	const maxRetries = 10
	waits := slices.DeleteFunc(slices.Clone(l.Waits[:min(len(l.Waits), maxRetries)]), func(w explain.Wait) bool { return w.Sent == 0 })
	if len(waits) == 0 {
		return nil
	}
	timeAxis := chart.Axis{Title: "Time since the first failure", Unit: units.Milliseconds, Max: 1.05 * waits[len(waits)-1].Total.Max}
	var blocks []block.Block
	for _, c := range []*chart.Chart{buildRetryRangeChart(waits, timeAxis), buildRetryDensityChart(waits, timeAxis)} {
		if limit := sim.Milliseconds(min(l.Policy.Deadline, l.Policy.RetryUntil)); limit < timeAxis.Max {
			c.Panels[0].Rules = []chart.Rule{{Name: "No retry after this", At: limit, Vertical: true, Color: chart.Red}}
		}
		blocks = append(blocks, block.Chart{Chart: c})
	}
	return blocks
}

// buildRetryRangeChart plots the send time range of each element of waits. It labels each range, since the marker can cover a
// narrow one.
func buildRetryRangeChart(waits []explain.Wait, timeAxis chart.Axis) *chart.Chart {
	const logScaleRatio = 30 // axis length divided by the first retry's time, above which early retries overlap on a linear axis
	c := &chart.Chart{Name: "retries", Title: "When each retry is sent", X: timeAxis}
	points := chart.Series{Kind: chart.Points, Color: chart.Orange}
	var labels []chart.Text
	var exact []string
	for i, w := range waits {
		label := units.Milliseconds.Format(w.Total.Min) + " to " + units.Milliseconds.Format(w.Total.Max)
		if w.Total.Min == w.Total.Max {
			label = "exactly " + units.Milliseconds.Format(w.Total.Min)
			exact = append(exact, fmt.Sprint(w.Retry))
		}
		c.Y.Categories = append(c.Y.Categories, fmt.Sprintf("Retry %d", w.Retry))
		addPoint(&points, w.Total.Mean, float64(i), label)
		points.Low = append(points.Low, w.Total.Min)
		points.High = append(points.High, w.Total.Max)
		labels = append(labels, chart.Text{X: w.Total.Max, Y: float64(i), Text: label, Frame: chart.Background})
	}
	c.Panels = []chart.Panel{{Series: []chart.Series{points}, Texts: labels}}
	if len(exact) == len(waits) {
		c.Caption = "There is no jitter: clients that fail together retry at the same instant, every time."
	} else {
		c.Caption = "The marker is the mean, and the line runs from the earliest to the latest."
		if exact != nil {
			c.Caption += " Clients that fail together send retry " + input.FormatList(exact, "and") + " at the same instant."
		}
	}
	if first := waits[0].Total.Mean; first > 0 && timeAxis.Max > logScaleRatio*first {
		c.X.Log = true
		c.X.Min = round.DownToPowerOfTen(first / 2)
		c.Caption += " The scale is logarithmic."
	}
	return c
}

func buildRetryDensityChart(waits []explain.Wait, timeAxis chart.Axis) *chart.Chart {
	const bins = 100
	width := timeAxis.Max / bins
	area := chart.Series{Kind: chart.Area, Color: chart.Orange, Steps: true, Y: make([]float64, bins)}
	for i := range bins + 1 {
		area.X = append(area.X, float64(i)*width)
	}
	for _, w := range waits {
		// w.TotalQuantiles is sorted, so the samples within the time limit are a prefix.
		for _, at := range w.TotalQuantiles[:int(w.Sent*float64(len(w.TotalQuantiles)))] {
			area.Y[int(at/width)] += 100 / float64(len(w.TotalQuantiles))
		}
	}
	return &chart.Chart{
		Name: "density", Title: "Retries over time from clients that fail together", X: timeAxis, Y: chart.Axis{Title: "Retries for each 100 clients", Unit: units.Count},
		Caption: fmt.Sprintf("Retries in each %s, up to retry %d, if every attempt fails at once.",
			units.Milliseconds.Format(width), len(waits)),
		Panels: []chart.Panel{{Series: []chart.Series{area}}},
	}
}
