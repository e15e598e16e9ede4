package report

import (
	"fmt"
	"slices"
	"strings"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/engine/timeseries"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/format/plaintext"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/report/block"
	"example.com/retrystorm/report/chart"
	"example.com/retrystorm/sim"
)

// Layout constants of the call graph. A graph that exceeds maxLayerWidth or maxDrawnHops is rendered as a table only.
const (
	maxLayerWidth  = 5
	maxDrawnHops   = 40
	layerHeight    = 96 // in pixels
	loadPerRequest = metrics.LoadPerRequest
)

// hop is an edge of the call graph.
type hop struct{ from, to string }

func (h hop) formatName() string { return metrics.FormatHopName(h.from, h.to) }

func (e strategyResult) listHops() (hops []hop) {
	for _, s := range e.config.Services() {
		for i, call := range s.Calls {
			if !slices.ContainsFunc(s.Calls[:i], func(earlier sim.Call) bool { return earlier.To == call.To }) {
				hops = append(hops, hop{s.Name, call.To})
			}
		}
	}
	return hops
}

func (c *comparison) buildGraphBlocks() []block.Block {
	hops := c.collectDistinctValues(func(e strategyResult) (names []string) {
		for _, h := range e.listHops() {
			names = append(names, h.formatName())
		}
		return names
	})
	if len(hops) == 0 {
		return nil
	}
	table := c.buildComponentTable("Hop", hops, func(e strategyResult) map[string]experiment.Part { return e.Hops }, metrics.Amplification, loadPerRequest, metrics.SuccessRate)
	table.Columns[2].Title = "Attempts per call"
	return append(buildChartBlocks(c.buildGraphChart(), c.buildDependencyChart()), table)
}

// position is the location of a service in the layout, or of a hop that crosses a layer.
type position struct{ layer, slot int }

// graphLayout arranges the call graph in layers, with each service below all its callers.
type graphLayout struct {
	widths    []int // slot count of each layer
	positions map[string]position
	routes    [][]position // for each hop, from its caller to its callee
}

func newGraphLayout(hops []hop) *graphLayout {
	depths := map[string]int{sim.ServiceName: 1}
	for range hops { // the longest path has at most len(hops) edges
		for _, h := range hops {
			depths[h.to] = max(depths[h.to], max(depths[h.from], 1)+1)
		}
	}
	p := &graphLayout{widths: []int{1}, positions: map[string]position{}}
	getOrAllocatePosition := func(service string) position {
		if _, ok := p.positions[service]; !ok {
			p.positions[service] = p.allocateSlot(max(depths[service], 1))
		}
		return p.positions[service]
	}
	getOrAllocatePosition(sim.ServiceName)
	for _, h := range hops {
		route := []position{getOrAllocatePosition(h.from)}
		for layer := route[0].layer + 1; layer < depths[h.to]; layer++ {
			route = append(route, p.allocateSlot(layer))
		}
		p.routes = append(p.routes, append(route, getOrAllocatePosition(h.to)))
	}
	return p
}

func (p *graphLayout) allocateSlot(layer int) position {
	for len(p.widths) <= layer {
		p.widths = append(p.widths, 0)
	}
	p.widths[layer]++
	return position{layer, p.widths[layer] - 1}
}

func (p *graphLayout) computeCoordinates(at position) (x, y float64) {
	return (float64(at.slot) + 0.5) / float64(p.widths[at.layer]), -float64(at.layer)
}

// drawHop adds an arrow along route to panel, labelled with the amplification factor.
func (p *graphLayout) drawHop(panel *chart.Panel, route []position, factor float64) {
	const (
		boxOffset   = 0.24 // from the centre of a box, as a fraction of the layer height
		arrowOffset = 0.1  // fraction of the horizontal distance, so that arrow ends do not overlap
	)
	link := chart.Link{Color: chart.Grey, Width: 1.5}
	if factor >= 1.5 {
		link.Color = chart.Orange
		link.Width = min(factor, 5)
	}
	label := chart.Text{Text: "×" + units.Ratio.Format(factor), Side: chart.Centre, Frame: chart.Background}
	for i := range len(route) - 1 {
		link.X0, link.Y0 = p.computeCoordinates(route[i])
		link.X1, link.Y1 = p.computeCoordinates(route[i+1])
		shift := arrowOffset * (link.X1 - link.X0)
		if i == 0 {
			link.X0, link.Y0 = link.X0+shift, link.Y0-boxOffset
			label.X, label.Y = link.X1, link.Y1
		}
		link.Arrow = i == len(route)-2
		if link.Arrow {
			link.X1, link.Y1 = link.X1-shift, link.Y1+boxOffset
		}
		panel.Links = append(panel.Links, link)
	}
	if len(route) == 2 {
		label.X, label.Y = 0.6*link.X0+0.4*link.X1, 0.6*link.Y0+0.4*link.Y1
	}
	panel.Texts = append(panel.Texts, label)
}

func (p *graphLayout) drawBox(panel *chart.Panel, at position, name, load string, frame chart.Color) {
	const maxRowCharacters = 42 // at the width of a mobile viewport
	x, y := p.computeCoordinates(at)
	name = plaintext.TruncateLine(name, maxRowCharacters/p.widths[at.layer]-2)
	panel.Texts = append(panel.Texts, chart.Text{X: x, Y: y, Text: name, Below: load, Side: chart.Centre, Frame: frame})
}

func (c *comparison) buildGraphChart() *chart.Chart {
	graph := &chart.Chart{
		Name: "graph", Title: "Amplification at each hop",
		Caption: "An arrow gives the attempts that one call becomes. A box gives the attempts that reach it for each client request.",
		X:       chart.Axis{Hidden: true, Max: 1},
	}
	layers := 0
	var alt []string
	for _, e := range c.results {
		hops := e.listHops()
		if len(hops) > maxDrawnHops {
			return nil
		}
		p := newGraphLayout(hops)
		if slices.Max(p.widths) > maxLayerWidth {
			return nil
		}
		layers = max(layers, len(p.widths))
		panel := p.drawPanel(e, hops)
		graph.Panels = append(graph.Panels, panel)
		alt = append(alt, e.Name+": "+panel.Note+".")
	}
	graph.Alt = strings.Join(alt, " ")
	graph.Height = layerHeight * layers
	graph.Y = chart.Axis{Hidden: true, Min: 0.6 - float64(layers), Max: 0.3}
	return graph
}

func (p *graphLayout) drawPanel(e strategyResult, hops []hop) chart.Panel {
	panel := chart.Panel{Title: e.Name}
	attempts, requests := e.getMean(metrics.Attempts), e.getMean(metrics.Requests)
	for _, group := range e.config.Background { // the load on dependencies includes background clients
		summaries := e.Background[group.Name].Metrics
		attempts += float64(findSummary(summaries, metrics.Attempts).Mean)
		requests += float64(findSummary(summaries, metrics.Requests).Mean)
	}
	p.drawHop(&panel, []position{{}, p.positions[sim.ServiceName]}, attempts/requests)
	for i, h := range hops {
		p.drawHop(&panel, p.routes[i], float64(findSummary(e.Hops[h.formatName()].Metrics, metrics.Amplification).Mean))
	}
	p.drawBox(&panel, position{}, "clients", "", chart.Grey)
	maxLoad := 0.0
	for _, s := range e.config.Services() {
		load := attempts / requests
		if s.Name != sim.ServiceName {
			load = float64(findSummary(e.Services[s.Name].Metrics, loadPerRequest).Mean)
		}
		if at, ok := p.positions[s.Name]; ok {
			p.drawBox(&panel, at, s.Name, units.Ratio.Format(load), chart.Blue)
		}
		if load >= maxLoad {
			maxLoad = load
			panel.Note = fmt.Sprintf("×%s at %s", units.Ratio.Format(load), s.Name)
		}
	}
	return panel
}

// findMaxLoadDependency returns the name of the dependency with the most attempts under any strategy, or "" if there is none.
func (c *comparison) findMaxLoadDependency() (busiest string) {
	maxAttempts := 0.0
	for _, e := range c.results {
		for _, s := range e.config.Dependencies {
			if attempts := float64(findSummary(e.Services[s.Name].Metrics, metrics.Attempts).Mean); attempts >= maxAttempts {
				busiest, maxAttempts = s.Name, attempts
			}
		}
	}
	return busiest
}

func (c *comparison) buildDependencyChart() *chart.Chart {
	if !c.hasTimelines() {
		return nil
	}
	busiest := c.findMaxLoadDependency()
	f := c.newAttemptFrame()
	return f.setLoadAxis(c.addTimePanels(f, &chart.Chart{
		Name: "dependency-load", Title: "Load on " + busiest + ", the busiest dependency", Height: shortPanelHeight,
		Caption: "Attempts that reached it from all its callers in a typical run.",
	}, func(e strategyResult) (string, []chart.Series) {
		t := e.Timeline
		i := slices.IndexFunc(t.Services, func(s timeseries.ServiceTimeline) bool { return s.Name == busiest })
		if i < 0 {
			return "not called", nil
		}
		arrived := t.Services[i].Arrived
		return f.formatTotal(t, arrived) + " attempts", append([]chart.Series{f.newAreaSeries("Attempts", chart.Orange, f.computeRates(t, arrived))}, f.buildCapacitySeries(e, i)...)
	}))
}
