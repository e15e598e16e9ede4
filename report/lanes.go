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
	"example.com/retrystorm/report/chart"
	"example.com/retrystorm/sim"
)

const (
	maxLanes     = headline.MaxSmallGroupSize
	maxLaneMarks = 8 // approximate number of attempts per lane within a panel's time range
)

// outcomeStyles gives each outcome a distinct combination of marker and colour.
var outcomeStyles = []struct {
	outcome, name string
	color         chart.Color
	marker        chart.Marker
}{
	{"refused", "Refused", chart.Red, chart.Cross},
	{"throttled", "Throttled", chart.Orange, chart.Square},
	{"error", "Error", chart.Red, chart.Diamond},
	{"timeout", "Timed out", chart.Purple, chart.Triangle},
	{"permanent", "Permanent error", chart.Foreground, chart.Cross},
	{"cancelled", "Cancelled", chart.Grey, chart.Diamond},
	{metrics.Unfinished, "No answer yet", chart.Grey, chart.Circle},
	{"success", "Served", chart.Green, chart.Circle},
}

func (c *comparison) buildLanesChart() *chart.Chart {
	rows := 0
	for _, e := range c.results {
		rows = max(rows, len(e.listVisibleLanes()))
	}
	if rows == 0 {
		return nil
	}
	lane := "client"
	caption := "A row is one client of a typical run."
	if c.allStrategiesMatch(func(e strategyResult) bool { return e.config.Clients.Arrival == sim.Poisson }) {
		lane = "request"
		caption = "The rows are consecutive requests of a typical run. They arrived independently, but close together."
	}
	lanes := &chart.Chart{
		Name: "lanes", Title: "Every attempt, " + lane + " by " + lane,
		Caption: caption + " A mark is an attempt, and its tail the wait for an answer. Each panel has its own time scale.",
		X:       chart.Axis{Unit: units.Milliseconds},
	}
	for i := range rows {
		lanes.Y.Categories = append(lanes.Y.Categories, fmt.Sprintf("%s %d", lane, i+1))
	}
	burst := c.computeBurstThreshold()
	var inBursts []string
	for _, e := range c.results {
		panel := c.buildLanesPanel(e, burst)
		if len(panel.Series[0].X) > 0 {
			inBursts = append(inBursts, e.Name)
		}
		lanes.Panels = append(lanes.Panels, panel)
		lanes.Alt += e.Name + ": " + panel.Note + ". "
	}
	if inBursts != nil {
		lanes.Caption += " Highlighted retries go out together with others, under " + headline.QuoteNames(inBursts...) + "."
	}
	return lanes
}

// computeBurstThreshold returns the min number of retries within config.Window that is highlighted. At a high client count
// nearly every retry coincides with another, so the threshold is at least 10% of the max peak. With Poisson arrivals it also
// exceeds random variation.
func (c *comparison) computeBurstThreshold() int64 {
	const deviations = 6 // standard deviations of a Poisson count; no window of a run is likely to exceed this
	burst := int64(2)
	for _, e := range c.results {
		burst = max(burst, e.Typical.PeakSimultaneous/10)
		if e.config.Clients.Arrival == sim.Poisson {
			expected := findMaxValue(computePeakRates(e.Timeline)) * e.config.Window.Seconds()
			burst = max(burst, int64(expected+deviations*math.Sqrt(expected))+deviations/2)
		}
	}
	return burst
}

func (e strategyResult) listVisibleLanes() []timeseries.Lane {
	return e.Lanes[:min(len(e.Lanes), maxLanes)]
}

// computeLaneTimeRange returns the time range, in milliseconds, that covers the first retries of lanes. It starts at the
// earliest attempt unless that would at least double the range.
func computeLaneTimeRange(lanes []timeseries.Lane) (from, to float64) {
	start, firstRetry := math.Inf(1), math.Inf(1)
	for _, lane := range lanes {
		if len(lane.Attempts) > 0 {
			start = min(start, lane.Attempts[0].SentMs)
		}
		if i := slices.IndexFunc(lane.Attempts, func(m timeseries.LaneAttempt) bool { return m.Retry }); i > 0 {
			firstRetry = min(firstRetry, lane.Attempts[i-1].SentMs)
		}
	}
	from = firstRetry
	if math.IsInf(from, 1) {
		from = start
	}
	if math.IsInf(from, 1) {
		return 0, 1
	}
	for _, lane := range lanes {
		if i := slices.IndexFunc(lane.Attempts, func(m timeseries.LaneAttempt) bool { return m.SentMs >= from }); i >= 0 {
			last := lane.Attempts[min(i+maxLaneMarks, len(lane.Attempts))-1]
			to = max(to, last.SentMs)
			if last.EndedMs != nil {
				to = max(to, *last.EndedMs)
			}
		}
		if len(lane.GaveUp) == 1 && len(lane.Attempts) <= maxLaneMarks {
			to = max(to, lane.GaveUp[0].AtMs)
		}
	}
	if from-start < to-from {
		from = start
	}
	span := max(to-from, 1)
	if from < span/4 {
		span += from
		from = 0
	}
	return from - span/25, from + span + span/25
}

func (c *comparison) buildLanesPanel(e strategyResult, burst int64) chart.Panel {
	lanes := e.listVisibleLanes()
	p := chart.Panel{Title: e.Name, Note: "no retries", Spans: e.buildIncidentSpans(), Rules: e.buildChangeMarkers()}
	if peak := e.Typical.PeakSimultaneous; peak > 0 {
		p.Note = "at most " + e.formatPeak(float64(peak)) + " together"
	}
	p.From, p.To = computeLaneTimeRange(lanes)
	highlights := chart.Series{Name: "Simultaneous with others", Kind: chart.Points, Color: chart.Highlight, Size: 19}
	if burst > 2 {
		highlights.Name = fmt.Sprintf("One of %s or more at once", units.Count.Format(float64(burst)))
	}
	stops := chart.Series{Name: "Gives up", Kind: chart.Points, Color: chart.Foreground, Marker: chart.Frame, Size: 17}
	if c.Scenario.Fallback != "" {
		stops.Name += ": " + c.Scenario.Fallback
	}
	marks := map[string]*chart.Series{}
	for _, style := range outcomeStyles {
		marks[style.outcome] = &chart.Series{Name: style.name, Kind: chart.Points, Color: style.color, Marker: style.marker}
	}
	for row, lane := range lanes {
		y := float64(row)
		for _, m := range lane.Attempts {
			if m.SentMs < p.From || m.SentMs > p.To || marks[m.Outcome] == nil {
				continue
			}
			label := formatAttemptLabel(m, e)
			addPoint(marks[m.Outcome], m.SentMs, y, label)
			if m.Simultaneous >= burst {
				addPoint(&highlights, m.SentMs, y, label)
			}
			if m.EndedMs != nil && *m.EndedMs-m.SentMs > (p.To-p.From)/50 {
				p.Links = append(p.Links, chart.Link{X0: m.SentMs, X1: *m.EndedMs, Y0: y, Y1: y, Width: 1})
			}
		}
		addLaneEnd(&p, &stops, lane, y)
	}
	p.Series = []chart.Series{highlights, stops}
	for _, style := range outcomeStyles {
		p.Series = append(p.Series, *marks[style.outcome])
	}
	return p
}

func addPoint(s *chart.Series, x, y float64, label string) {
	s.X = append(s.X, x)
	s.Y = append(s.Y, y)
	s.Labels = append(s.Labels, label)
}

// addLaneEnd adds a point at row y to stops for each failed request of lane, and adds a label to p if lane is truncated or ends
// in a failure.
func addLaneEnd(p *chart.Panel, stops *chart.Series, lane timeseries.Lane, y float64) {
	for _, end := range lane.GaveUp {
		if end.AtMs >= p.From && end.AtMs <= p.To {
			m := findMetric(metrics.FailedPrefix + end.Reason)
			addPoint(stops, end.AtMs, y, fmt.Sprintf("At %s: %s", units.Milliseconds.Format(end.AtMs), strings.ToLower(m.Label)))
		}
	}
	if len(lane.Attempts) == 0 {
		return
	}
	switch last := lane.Attempts[len(lane.Attempts)-1].SentMs; {
	case lane.Truncated || last > p.To:
		p.Texts = append(p.Texts, chart.Text{X: p.To, Y: y, Text: "…"})
	case len(lane.GaveUp) == 1 && lane.GaveUp[0].AtMs >= last && lane.GaveUp[0].AtMs <= p.To:
		p.Texts = append(p.Texts, chart.Text{X: lane.GaveUp[0].AtMs + (p.To-p.From)/40, Y: y, Text: "gives up"})
	}
}

func formatAttemptLabel(m timeseries.LaneAttempt, e strategyResult) string {
	kind := "First attempt"
	if m.Hedge {
		kind = "Hedge"
	} else if m.Retry {
		kind = "Retry"
	}
	text := kind + " at " + units.Milliseconds.Format(m.SentMs)
	if m.Simultaneous > 1 {
		text += fmt.Sprintf(", one of %s within %s", units.Count.Format(float64(m.Simultaneous)), formatExactDuration(e.config.Window))
	}
	return text
}
