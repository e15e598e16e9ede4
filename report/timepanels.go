package report

import (
	"math"
	"slices"
	"sort"
	"strings"
	"time"

	"example.com/retrystorm/internal/analysis/headline"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/report/block"
	"example.com/retrystorm/report/chart"
	"example.com/retrystorm/sim"
)

// Values of chart.Rule.Name for the vertical lines on a time chart.
const (
	changeName = "Timed change"
	runEndName = "Run ends"
)

// buildIncidentSpans returns a shaded span for each incident of every service, and a lighter span for its recovery ramp.
func (e strategyResult) buildIncidentSpans() []chart.Span {
	var full, fading []chart.Span
	for _, s := range e.config.Services() {
		for _, in := range s.Incidents {
			over := computeIncidentEnd(&in, &s.Service)
			full = append(full, chart.Span{Name: "Incident", From: sim.Milliseconds(in.At), To: over})
			fading = append(fading, chart.Span{Name: "Service coming back", From: over, To: over + sim.Milliseconds(in.Recover), Color: chart.Faint})
		}
	}
	return slices.Concat(fading, full) // later spans are drawn over earlier ones
}

// computeIncidentEnd returns the time, in milliseconds, at which in ends on the last affected replica of s. It excludes
// in.Recover.
func computeIncidentEnd(in *sim.Incident, s *sim.Service) float64 {
	later := max(in.Replicas.CountReplicas(s.Replicas)-1, 0)
	return sim.Milliseconds(in.At+in.For) + float64(later)*sim.Milliseconds(in.Stagger)
}

// buildChangeMarkers returns a vertical line for each timed change, each ramp end, and each client group with a nonzero Start.
func (e strategyResult) buildChangeMarkers() (marks []chart.Rule) {
	addMarker := func(at time.Duration, label string) {
		marks = append(marks, chart.Rule{Name: changeName, At: sim.Milliseconds(at), Vertical: true, Label: label})
	}
	for _, change := range e.config.Changes {
		var labels []string
		for _, set := range change.Set {
			labels = append(labels, set.Key[strings.LastIndex(set.Key, ".")+1:]+" "+formatAssignedValue(set))
		}
		if change.Over > 0 && labels != nil {
			addMarker(change.At+change.Over, labels[0])
			labels = []string{"ramp"}
		}
		if change.Flush != "" {
			labels = []string{"flush"}
		}
		if labels != nil {
			addMarker(change.At, labels[0])
		}
	}
	for _, group := range append([]sim.Group{{Name: "clients", Clients: e.config.Clients}}, e.config.Background...) {
		if group.Start > 0 {
			addMarker(group.Start, "start "+group.Name)
		}
	}
	return marks
}

// formatAssignedValue formats set.Value in the unit of set.Key.
func formatAssignedValue(set sim.Assignment) string {
	switch {
	case math.IsInf(set.Value, 1):
		return "unlimited"
	case strings.HasSuffix(set.Key, ".timeout"), strings.HasSuffix(set.Key, ".per"):
		return formatExactDuration(time.Duration(set.Value))
	}
	return formatExactNumber(set.Value)
}

// formatTimedChange formats change as text such as "at 120 s, ramp service.rate_limit.rate to 400 over 60 s".
func formatTimedChange(change sim.Change) string {
	var actions, sets []string
	for _, set := range change.Set {
		sets = append(sets, set.Key+" to "+formatAssignedValue(set))
	}
	if sets != nil && change.Over > 0 {
		actions = append(actions, "ramp "+input.FormatList(sets, "and")+" over "+formatExactDuration(change.Over))
	} else if sets != nil {
		actions = append(actions, "set "+input.FormatList(sets, "and"))
	}
	if change.Flush != "" {
		actions = append(actions, "flush the queue of "+change.Flush)
	}
	return "at " + formatExactDuration(change.At) + ", " + strings.Join(actions, " and ")
}

// buildTimedChangeTable returns a table of each strategy's timed changes, or nil if there are none.
func (c *comparison) buildTimedChangeTable() []block.Block {
	table := block.Table{Columns: []block.Column{{Title: "Strategy"}, {Title: "Timed changes"}}}
	for _, e := range c.results {
		var all []string
		for _, change := range e.config.Changes {
			all = append(all, formatTimedChange(change))
		}
		if all != nil {
			table.Rows = append(table.Rows, []block.Cell{{Text: e.Name}, {Text: strings.Join(all, "; ")}})
		}
	}
	differsFromFirstRow := func(row []block.Cell) bool { return row[1] != table.Rows[0][1] }
	switch {
	case len(table.Rows) == 0:
		return nil
	case len(table.Rows) == len(c.results) && !slices.ContainsFunc(table.Rows, differsFromFirstRow):
		table.Rows = [][]block.Cell{{{Text: "all"}, table.Rows[0][1]}}
	}
	return []block.Block{table}
}

// findRunEnd returns the end time of the typical run. ok is true if the workload is finite and ends within f.
func (e strategyResult) findRunEnd(f frame) (at float64, ok bool) {
	return e.Typical.EndMs, !e.hasContinuingArrivals() && e.Typical.EndMs < f.getEnd()
}

// addTimePanels adds one panel per strategy to ch, with shared axes, the steps of f, and the content from buildPanel. A run
// that covers less than zoomThreshold of f has a separate time range. ch.Alt is set to the concatenated panel notes.
func (c *comparison) addTimePanels(f frame, ch *chart.Chart, buildPanel func(e strategyResult) (note string, series []chart.Series)) *chart.Chart {
	const (
		zoomThreshold = 0.2 // fraction of the shared axis
		minSteps      = 8
	)
	ch.X = chart.Axis{Unit: units.Milliseconds, Min: f.getStart(), Max: f.getEnd()}
	var notes, zoomed []string
	for _, e := range c.results {
		p := chart.Panel{Title: e.Name, Spans: e.buildIncidentSpans(), Rules: e.buildChangeMarkers()}
		p.Note, p.Series = buildPanel(e)
		if end, ok := e.findRunEnd(f); ok {
			p.Rules = append(p.Rules, chart.Rule{Name: runEndName, At: end, Vertical: true, Color: chart.Grey})
			steps := max(int(1.25*(end-f.getStart())/f.step)+1, minSteps)
			if float64(steps) < zoomThreshold*float64(len(f.edges)) {
				p.From, p.To = f.getStart(), f.edges[steps]
				p.Note += " · ends at " + units.Milliseconds.Format(end)
				zoomed = append(zoomed, e.Name)
			}
		}
		ch.Panels = append(ch.Panels, p)
		notes = append(notes, e.Name+": "+p.Note+".")
	}
	if zoomed != nil {
		ch.Caption += " The time axis is zoomed in for " + headline.QuoteNames(zoomed...) + "."
	}
	ch.Alt = strings.Join(notes, " ")
	return ch
}

// buildSharedPanel returns a panel with the incidents and timed changes that are common to all strategies.
func (c *comparison) buildSharedPanel() chart.Panel {
	p := chart.Panel{Spans: c.results[0].buildIncidentSpans(), Rules: c.results[0].buildChangeMarkers()}
	for _, e := range c.results[1:] {
		p.Spans = intersectSlices(p.Spans, e.buildIncidentSpans())
		p.Rules = intersectSlices(p.Rules, e.buildChangeMarkers())
	}
	return p
}

func intersectSlices[T comparable](a, b []T) []T {
	return slices.DeleteFunc(a, func(item T) bool { return !slices.Contains(b, item) })
}

// buildStrategyChangeMarkers returns a point on line for each of the strategy's timed changes that is not in shared.
func (e strategyResult) buildStrategyChangeMarkers(line chart.Series, shared []chart.Rule) chart.Series {
	marks := chart.Series{Kind: chart.Points, Color: line.Color, Marker: chart.Diamond, Size: 12}
	for _, mark := range e.buildChangeMarkers() {
		step := sort.Search(len(line.Y), func(i int) bool { return line.X[i+1] > mark.At })
		if step < len(line.Y) && !slices.Contains(shared, mark) {
			addPoint(&marks, mark.At, line.Y[step], mark.Label)
		}
	}
	return marks
}
