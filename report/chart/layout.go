package chart

import (
	"cmp"
	"math"
	"slices"
	"unicode/utf8"
)

// Layout is a chart with its scales, stacks and legend computed.
type Layout struct {
	Plots  []Plot
	Legend []LegendEntry
	Height int // height of one plot including its axes, in pixels
	Margin int // right margin for annotations, in pixels
}

// Plot is a panel whose ranges, rules and bar labels have been converted to Links and Texts.
type Plot struct {
	Title, Note string
	X, Y        Scale
	Spans       []Span
	Traces      []Trace // in back-to-front order
	Links       []Link
	Texts       []Text
}

// LegendEntry is a legend entry: a marker, a line or, by default, a colour swatch.
type LegendEntry struct {
	Name         string
	Color        Color
	Marker       Marker
	Line, Dashed bool
}

// FormatAltText returns the heading followed by Alt, or by Caption if Alt is empty.
func (c *Chart) FormatAltText() string { return c.FormatHeading() + ". " + cmp.Or(c.Alt, c.Caption) }

// ComputeLayout computes the renderer-independent layout of the chart.
func (c *Chart) ComputeLayout() *Layout {
	l := &Layout{}
	l.addSeriesLegendEntries(c.Panels)
	for i := range c.Panels {
		l.Plots = append(l.Plots, newPlot(&c.Panels[i], len(c.Y.Categories) > 0))
	}
	l.fitScales(c)
	for i := range c.Panels {
		l.addSpansAndRules(&l.Plots[i], &c.Panels[i])
		l.positionTexts(&l.Plots[i])
		l.Plots[i].labelRules(c.Panels[i].Rules)
	}
	l.Height = cmp.Or(c.Height, l.computeDefaultHeight(len(c.Y.Categories)))
	return l
}

// HasKind reports whether any plot has a series of the given kind.
func (l *Layout) HasKind(kind Kind) bool {
	return slices.ContainsFunc(l.Plots, func(p Plot) bool { return p.HasKind(kind) })
}

// HasKind reports whether the plot has a series of the given kind.
func (p *Plot) HasKind(kind Kind) bool {
	return slices.ContainsFunc(p.Traces, func(t Trace) bool { return t.Kind == kind })
}

func (l *Layout) computeDefaultHeight(rows int) int {
	const axis = 50
	switch {
	case l.HasKind(Cells):
		return axis + min(max(28*rows, 140), 320)
	case l.HasKind(Strips):
		return axis + min(max(16*rows, 90), 220)
	case rows > 0 && l.HasKind(Bars):
		return axis + 36*rows
	case rows > 0:
		return axis + max(20*rows, min(30*rows, 180))
	case len(l.Plots) > 1:
		return axis + 150
	}
	return axis + 250
}

func newPlot(panel *Panel, hasYCategories bool) Plot {
	p := Plot{Title: panel.Title, Note: panel.Note, Links: slices.Clone(panel.Links), Texts: slices.Clone(panel.Texts)}
	var areas, others, dashed []Trace
	stackTotals := map[float64]float64{}
	for _, s := range panel.Series {
		if len(s.Y) == 0 {
			continue
		}
		t := newTrace(s)
		switch t.Kind {
		case Area:
			t.stackValues(t.Y, t.X, stackTotals)
			areas = slices.Insert(areas, 0, t)
			continue
		case Bars:
			t.stackValues(t.X, t.Y, stackTotals)
			p.addRanges(&t, true, Foreground)
			p.labelBars(&t)
		case Points:
			p.addRanges(&t, hasYCategories, t.Color)
		case Line, Cells, Strips:
		}
		if t.Dashed { // drawn last, so that overlapped lines are visible between the dashes
			dashed = append(dashed, t)
		} else {
			others = append(others, t)
		}
	}
	p.Traces = slices.Concat(areas, others, dashed)
	return p
}

// addSeriesLegendEntries adds a legend entry for each series with a finite point in any of panels, in declaration order.
func (l *Layout) addSeriesLegendEntries(panels []Panel) {
	hasPoints := map[string]bool{}
	for _, panel := range panels {
		for _, s := range panel.Series {
			t := newTrace(s)
			l.addLegendEntry(LegendEntry{Name: t.Name, Color: t.Color, Marker: t.Marker, Line: t.Kind == Line, Dashed: t.Dashed})
			hasPoints[s.Name] = hasPoints[s.Name] || slices.ContainsFunc(s.Y, isFinite)
		}
	}
	l.Legend = slices.DeleteFunc(l.Legend, func(k LegendEntry) bool { return !hasPoints[k.Name] })
}

func (p *Plot) addRanges(t *Trace, alongX bool, color Color) {
	for i := range t.Low {
		switch {
		case !t.hasRange(i) || t.Low[i] == t.High[i]:
		case alongX:
			p.Links = append(p.Links, Link{X0: t.Low[i], X1: t.High[i], Y0: t.Y[i], Y1: t.Y[i], Color: color, Width: 2})
		default:
			p.Links = append(p.Links, Link{X0: t.X[i], X1: t.X[i], Y0: t.Low[i], Y1: t.High[i], Color: color, Width: 2})
		}
	}
}

func (p *Plot) labelBars(t *Trace) {
	for i, label := range t.Labels {
		at := t.End[i]
		if t.hasRange(i) {
			at = max(at, t.High[i])
		}
		p.Texts = append(p.Texts, Text{X: at, Y: t.Y[i], Text: label})
	}
}

func (l *Layout) addLegendEntry(entry LegendEntry) {
	if entry.Name != "" && !slices.ContainsFunc(l.Legend, func(k LegendEntry) bool { return k.Name == entry.Name }) {
		l.Legend = append(l.Legend, entry)
	}
}

func (l *Layout) fitScales(c *Chart) {
	x, y := newExtent(), newExtent()
	for i, p := range l.Plots {
		for _, t := range p.Traces {
			x.addValues(t.X...)
			y.addValues(t.Y...)
			valueExtent := &y
			if len(c.Y.Categories) > 0 {
				valueExtent = &x
			}
			valueExtent.addValues(slices.Concat(t.End, t.Low, t.High)...)
		}
		for _, link := range p.Links {
			x.addValues(link.X0, link.X1)
			y.addValues(link.Y0, link.Y1)
		}
		for _, rule := range c.Panels[i].Rules {
			if rule.Vertical {
				x.addValues(rule.At)
			} else {
				y.addValues(rule.At)
			}
		}
	}
	mode := fitExact
	if l.HasKind(Bars) {
		mode = fitFromZero
	} else if l.HasKind(Points) {
		mode = fitPadded
	}
	for i, panel := range c.Panels {
		p := &l.Plots[i]
		xAxis := c.X
		if panel.From < panel.To {
			xAxis.Min, xAxis.Max = panel.From, panel.To
		}
		yAxis := c.Y
		if panel.Rows != nil {
			yAxis.Categories = panel.Rows
		}
		p.X = newScale(xAxis, x, mode, 7)
		p.Y = newScale(yAxis, y, fitFromZero, 5)
		p.Y.Downward = len(c.Y.Categories) > 0 && !l.HasKind(Cells)
	}
}

// addSpansAndRules adds the spans and rules of panel to p, and clamps all spans and links to the scales.
func (l *Layout) addSpansAndRules(p *Plot, panel *Panel) {
	for _, span := range panel.Spans {
		span.From, span.To = p.X.Clamp(span.From), p.X.Clamp(span.To)
		span.Color = cmp.Or(span.Color, Shade)
		if span.From < span.To {
			p.Spans = append(p.Spans, span)
		}
	}
	for _, span := range slices.Backward(p.Spans) {
		l.addLegendEntry(LegendEntry{Name: span.Name, Color: span.Color})
	}
	for _, rule := range panel.Rules {
		if rule.Vertical && p.X.Clamp(rule.At) != rule.At {
			continue
		}
		link := Link{X0: p.X.Min, X1: p.X.Max, Y0: rule.At, Y1: rule.At, Color: cmp.Or(rule.Color, Foreground), Dashed: true}
		if rule.Vertical {
			link.X0, link.X1 = rule.At, rule.At
			link.Y0, link.Y1 = p.Y.Min, p.Y.Max
		}
		p.Links = append(p.Links, link)
		l.addLegendEntry(LegendEntry{Name: rule.Name, Color: link.Color, Line: true, Dashed: true})
	}
	p.Links = slices.DeleteFunc(p.Links, func(k Link) bool { return math.IsNaN(k.X0 + k.X1 + k.Y0 + k.Y1) })
	for i := range p.Links {
		k := &p.Links[i]
		k.X0, k.X1 = p.X.Clamp(k.X0), p.X.Clamp(k.X1)
		k.Y0, k.Y1 = p.Y.Clamp(k.Y0), p.Y.Clamp(k.Y1)
		k.Color = cmp.Or(k.Color, Grey)
		k.Width = cmp.Or(k.Width, 1.5)
	}
}

// charWidth is the estimated width of one label character, in pixels.
const charWidth = 7

// labelRules adds the Label of each vertical element of rules that fits between the previous label and the right edge at
// mobilePlotWidth.
func (p *Plot) labelRules(rules []Rule) {
	const mobilePlotWidth = 280 // pixels
	top := p.Y.Max
	if p.Y.Downward {
		top = p.Y.Min
	}
	usedFraction := 0.0 // of the plot width
	for _, rule := range slices.SortedStableFunc(slices.Values(rules), func(a, b Rule) int { return cmp.Compare(a.At, b.At) }) {
		from := p.X.normalizeValue(rule.At)
		to := from + float64(charWidth*utf8.RuneCountInString(rule.Label))/mobilePlotWidth
		if rule.Vertical && rule.Label != "" && from >= usedFraction && to <= 1 {
			p.Texts = append(p.Texts, Text{X: rule.At, Y: top, Text: rule.Label, Side: Right, Frame: Background})
			usedFraction = to
		}
	}
}

// positionTexts clamps the texts of p to the scales, and widens Margin for those that overflow the right edge.
func (l *Layout) positionTexts(p *Plot) {
	p.Texts = slices.DeleteFunc(p.Texts, func(t Text) bool { return t.Text == "" || !isFinite(t.X) || !isFinite(t.Y) })
	for i := range p.Texts {
		t := &p.Texts[i]
		t.X, t.Y = p.X.Clamp(t.X), p.Y.Clamp(t.Y)
		t.Side = cmp.Or(t.Side, Right)
		if t.Side == Right {
			const minPlotWidth = 150 // pixels
			available := minPlotWidth * (1 - p.X.normalizeValue(t.X))
			l.Margin = max(l.Margin, charWidth*utf8.RuneCountInString(t.Text)-int(available))
		}
	}
}

// CountColumns returns the number of panels per row at full width.
func (c *Chart) CountColumns() int {
	switch n := len(c.Panels); {
	case c.Wide || n < 2:
		return 1
	case n%3 == 0 || n == 5:
		return 3
	}
	return 2
}
