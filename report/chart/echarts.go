package chart

import (
	"slices"
	"strconv"
	"strings"

	"github.com/go-echarts/go-echarts/v2/charts"
	"github.com/go-echarts/go-echarts/v2/opts"

	"example.com/retrystorm/internal/format/plaintext"
	"example.com/retrystorm/internal/format/units"
)

// ECharts is the JSON input of charts.js for one plot: an ECharts option, with colours as CSS variables, and the metadata for
// labels and tooltips.
type ECharts struct {
	Option map[string]any `json:"option"`
	X      axisMetadata   `json:"x"`
	Y      axisMetadata   `json:"y"`
	Margin int            `json:"margin"`
	Edges  []float64      `json:"edges,omitempty"` // step boundaries, used to find the step under the pointer
}

type axisMetadata struct {
	Unit  units.Unit `json:"unit"`
	Ticks []Tick     `json:"ticks"`
}

// BuildECharts returns the ECharts input for each plot.
func (l *Layout) BuildECharts() []ECharts {
	all := make([]ECharts, len(l.Plots))
	for i, p := range l.Plots {
		all[i] = ECharts{p.buildOption(), axisMetadata{p.X.Unit, p.X.Ticks}, axisMetadata{p.Y.Unit, p.Y.Ticks}, l.Margin, p.collectStepEdges()}
	}
	return all
}

// optionBuilder accumulates the series of a plot in back-to-front order.
type optionBuilder struct {
	*Plot
	lines *charts.Line
}

func (p *Plot) buildOption() map[string]any {
	b := optionBuilder{p, charts.NewLine()}
	b.setAxes()
	b.addSpans(p.Spans)
	for i := range p.Traces {
		switch t := &p.Traces[i]; t.Kind {
		case Line, Area:
			b.addLine(t)
		case Points:
			b.addPoints(t)
		case Bars:
			b.addBars(t)
		case Cells:
			b.addCells(t)
		case Strips:
			b.addStrips(t)
		}
	}
	b.addLinks(p.Links)
	b.addTexts(p.Texts)
	b.lines.Validate()
	option := b.lines.JSON()
	for _, unused := range []string{"title", "legend", "toolbox", "color"} {
		delete(option, unused)
	}
	return option
}

func (c Color) formatCSS() string { return "var(--" + string(c) + ")" }

func (m Marker) formatSymbol() string {
	if m == Circle {
		return "circle"
	}
	return "path://" + m.FormatSVGPath()
}

// buildAxisOptions converts s to the options that are common to the XAxis and YAxis types of go-echarts.
func (s *Scale) buildAxisOptions() opts.YAxis {
	a := opts.YAxis{
		Type: "value", Name: plaintext.SanitizeLine(s.Title), Show: opts.Bool(!s.Hidden), Min: s.Min, Max: s.Max,
		AxisLabel: &opts.AxisLabel{Color: Muted.formatCSS(), HideOverlap: opts.Bool(true)},
		AxisLine:  &opts.AxisLine{Show: opts.Bool(false), OnZero: opts.Bool(false), LineStyle: &opts.LineStyle{Color: Muted.formatCSS()}},
		SplitLine: &opts.SplitLine{Show: opts.Bool(true), LineStyle: &opts.LineStyle{Color: Grid.formatCSS()}},
	}
	if s.Log {
		a.Type = "log"
	} else if len(s.Categories) > 0 {
		names := make([]string, len(s.Ticks))
		for i, tick := range s.Ticks {
			names[i] = tick.Label
		}
		a.Type = "category"
		a.Data = names
		a.Min, a.Max = nil, nil
	}
	return a
}

func (b optionBuilder) setAxes() {
	x, y := b.X.buildAxisOptions(), b.Y.buildAxisOptions()
	y.Inverse = opts.Bool(b.Y.Downward)
	x.SplitLine.Show = opts.Bool(b.HasKind(Bars))
	y.SplitLine.Show = opts.Bool(!b.HasKind(Bars) && !b.HasKind(Cells) && !b.HasKind(Strips))
	x.AxisLine.Show = opts.Bool(len(b.Y.Categories) == 0)
	trigger := "item"
	if b.HasKind(Line) || b.HasKind(Area) {
		trigger = "axis"
	}
	b.lines.SetXAxis(x.Data).SetGlobalOptions(
		charts.WithAnimation(false),
		charts.WithTooltipOpts(opts.Tooltip{Trigger: trigger, BackgroundColor: Background.formatCSS(), BorderColor: Grid.formatCSS()}),
		charts.WithYAxisOpts(y),
		charts.WithXAxisOpts(opts.XAxis{
			Type: x.Type, Name: x.Name, NameLocation: "middle", Show: x.Show, Min: x.Min, Max: x.Max,
			AxisLabel: x.AxisLabel, AxisLine: x.AxisLine, SplitLine: x.SplitLine,
		}),
	)
}

// jsonRows is the JSON-encoded data of a line series. Compared with []opts.LineData it is half the size and encodes in a fifth
// of the time.
type jsonRows []byte

// appendRow appends the row [x, values...]. A non-finite value is encoded as null.
func (r *jsonRows) appendRow(x float64, values ...float64) {
	*r = strconv.AppendFloat(append(*r, ",["...), x, 'g', 12, 64)
	for _, v := range values {
		*r = append(*r, ',')
		if isFinite(v) {
			*r = strconv.AppendFloat(*r, v, 'g', 5, 64)
		} else {
			*r = append(*r, "null"...)
		}
	}
	*r = append(*r, ']')
}

func (r jsonRows) MarshalJSON() ([]byte, error) {
	return slices.Concat([]byte("["), r[min(1, len(r)):], []byte("]")), nil
}

func withRows(data jsonRows) charts.SeriesOpts {
	return charts.WithSeriesOpts(func(s *charts.SingleSeries) { s.Data = data })
}

func withFill(c Color) charts.SeriesOpts {
	return charts.WithItemStyleOpts(opts.ItemStyle{Color: c.formatCSS(), Opacity: opts.Float(1)})
}

func newLineStyle(c Color, width float64, dashed bool) opts.LineStyle {
	style := opts.LineStyle{Color: c.formatCSS(), Width: float32(width), Type: "solid"}
	if dashed {
		style.Type = "dashed"
	}
	return style
}

// addLine adds t as a series with rows of X, the rendered Y and, if it differs, the original value.
func (b optionBuilder) addLine(t *Trace) {
	b.addBands(t)
	var data jsonRows
	for _, p := range b.BuildPath(t) {
		if p.Y == p.Value || !isFinite(p.Y) {
			data.appendRow(p.X, p.Y)
		} else {
			data.appendRow(p.X, p.Y, p.Value)
		}
	}
	line := opts.LineChart{ShowSymbol: opts.Bool(t.Marker != 0), Symbol: "none", SymbolSize: t.Size}
	if t.Marker != 0 {
		line.Symbol = t.Marker.formatSymbol()
	}
	if t.Steps {
		line.Step = "end"
	}
	style := []charts.SeriesOpts{withRows(data), withFill(t.Color), charts.WithLineChartOpts(line), charts.WithLineStyleOpts(newLineStyle(t.Color, t.SelectLineWidth(), t.Dashed))}
	if t.Kind == Area {
		style = append(style, charts.WithAreaStyleOpts(opts.AreaStyle{Color: t.Color.formatCSS(), Origin: "start", Opacity: opts.Float(1)}))
	}
	b.lines.AddSeries(plaintext.SanitizeLine(t.Name), nil, append(style, charts.WithSeriesId("line"+strconv.Itoa(len(b.lines.MultiSeries))))...)
}

// addBands adds each band outline of t as a closed line with a filled area.
func (b optionBuilder) addBands(t *Trace) {
	for _, outline := range t.BuildBands() {
		var data jsonRows
		for _, p := range outline {
			data.appendRow(p[0], b.Y.Clamp(p[1]))
		}
		b.lines.AddSeries("", nil, withRows(data),
			charts.WithLineChartOpts(opts.LineChart{Symbol: "none"}),
			charts.WithLineStyleOpts(opts.LineStyle{Opacity: opts.Float(0)}),
			charts.WithAreaStyleOpts(opts.AreaStyle{Color: t.Color.formatCSS(), Opacity: opts.Float(BandOpacity)}))
	}
}

// convertPoints applies convert to each finite point of t within the X range of p.
func convertPoints[T any](p *Plot, t *Trace, convert func(label string, value any) T) []T {
	all := []T{}
	for i := range t.Y {
		if !p.IsPointVisible(t, i) {
			continue
		}
		label := ""
		if i < len(t.Labels) {
			label = plaintext.SanitizeLine(t.Labels[i])
		}
		all = append(all, convert(label, []float64{t.X[i], p.Y.Clamp(t.Y[i]), t.Y[i]}))
	}
	return all
}

func (b optionBuilder) addPoints(t *Trace) {
	data := convertPoints(b.Plot, t, func(label string, v any) opts.ScatterData { return opts.ScatterData{Name: label, Value: v} })
	b.lines.Overlap(new(charts.Scatter).AddSeries(plaintext.SanitizeLine(t.Name), data, withFill(t.Color),
		charts.WithScatterChartOpts(opts.ScatterChart{Symbol: t.Marker.formatSymbol(), SymbolSize: t.Size, SymbolKeepAspect: opts.Bool(true)})))
}

func (b optionBuilder) addBars(t *Trace) {
	data := convertPoints(b.Plot, t, func(label string, v any) opts.BarData { return opts.BarData{Name: label, Value: v} })
	b.lines.Overlap(new(charts.Bar).AddSeries(plaintext.SanitizeLine(t.Name), data, withFill(t.Color),
		charts.WithBarChartOpts(opts.BarChart{Stack: "bars", BarWidth: strconv.Itoa(int(100*BarThickness)) + "%"})))
}

func (b optionBuilder) addCells(t *Trace) {
	data := convertPoints(b.Plot, t, func(label string, v any) opts.HeatMapData { return opts.HeatMapData{Name: label, Value: v} })
	b.lines.Overlap(new(charts.HeatMap).AddSeries(plaintext.SanitizeLine(t.Name), data,
		charts.WithItemStyleOpts(opts.ItemStyle{Color: t.Color.formatCSS(), BorderColor: Background.formatCSS(), BorderWidth: 1})))
}

// addStrips adds t as a custom series with rows of start, category, end and thickness, which charts.js renders.
func (b optionBuilder) addStrips(t *Trace) {
	var data jsonRows
	for i := range t.Y {
		if t.hasRange(i) && b.IsPointVisible(t, i) {
			data.appendRow(b.X.Clamp(t.Low[i]), t.Y[i], b.X.Clamp(t.High[i]), t.Size)
		}
	}
	b.lines.AddSeries(plaintext.SanitizeLine(t.Name), nil, withRows(data), withFill(t.Color),
		charts.WithSeriesOpts(func(s *charts.SingleSeries) { s.Type = "custom" }))
}

// addSpans adds one series for each sequence of consecutive spans with the same colour.
func (b optionBuilder) addSpans(spans []Span) {
	for len(spans) > 0 {
		color := spans[0].Color
		var areas [][]opts.MarkAreaData
		for ; len(spans) > 0 && spans[0].Color == color; spans = spans[1:] {
			areas = append(areas, []opts.MarkAreaData{{XAxis: spans[0].From}, {XAxis: spans[0].To}})
		}
		b.lines.AddSeries("", nil, withRows(nil), charts.WithMarkAreaData(areas...),
			charts.WithMarkAreaStyleOpts(opts.MarkAreaStyle{ItemStyle: &opts.ItemStyle{Color: color.formatCSS()}}))
	}
}

// addLinks groups links by style, and adds one series per group.
func (b optionBuilder) addLinks(links []Link) {
	var styles []Link
	linksByStyle := map[Link][]Link{}
	for _, k := range links {
		style := Link{Color: k.Color, Width: k.Width, Dashed: k.Dashed, Arrow: k.Arrow}
		if linksByStyle[style] == nil {
			styles = append(styles, style)
		}
		linksByStyle[style] = append(linksByStyle[style], k)
	}
	for _, k := range styles {
		line := newLineStyle(k.Color, k.Width, k.Dashed)
		head := "none"
		if k.Arrow {
			head = "arrow"
		}
		var segments []opts.MarkLineNameCoordItem
		var verticals []opts.MarkLineNameXAxisItem // a categorical axis has no coordinates for its limits
		for _, link := range linksByStyle[k] {
			if link.X0 == link.X1 && link.Y0 == b.Y.Min && link.Y1 == b.Y.Max {
				verticals = append(verticals, opts.MarkLineNameXAxisItem{XAxis: link.X0})
			} else {
				segments = append(segments, opts.MarkLineNameCoordItem{Coordinate0: []any{link.X0, link.Y0}, Coordinate1: []any{link.X1, link.Y1}})
			}
		}
		b.lines.AddSeries("", nil, withRows(nil),
			charts.WithMarkLineNameCoordItemOpts(segments...), charts.WithMarkLineNameXAxisItemOpts(verticals...),
			charts.WithMarkLineStyleOpts(opts.MarkLineStyle{Symbol: []string{"none", head}, SymbolSize: float32(k.Width + 8), LineStyle: &line}))
	}
}

// addTexts adds each element of texts as the label of an invisible point.
func (b optionBuilder) addTexts(texts []Text) {
	var points []opts.MarkPointNameCoordItem
	for _, t := range texts {
		label := &opts.Label{Show: opts.Bool(true), Position: string(t.Side), Color: Foreground.formatCSS(), Formatter: "{b}"}
		if t.Frame != "" {
			label.BackgroundColor = Background.formatCSS()
		}
		if t.HasBorder() {
			label.BorderColor = t.Frame.formatCSS()
			label.BorderWidth = 1.5
			label.BorderRadius = 5
		}
		points = append(points, opts.MarkPointNameCoordItem{
			Name: strings.Join(t.FormatLines(), "\n"), Coordinate: []any{t.X, t.Y}, Label: label,
			Symbol: "rect", SymbolSize: 2, ItemStyle: &opts.ItemStyle{Color: "transparent"},
		})
	}
	if points != nil {
		b.lines.AddSeries("", nil, withRows(nil), charts.WithMarkPointNameCoordItemOpts(points...))
	}
}
