package image

import (
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"example.com/retrystorm/report/chart"
)

func (t theme) newPlot(p *chart.Plot, size vg.Point) *plot.Plot {
	out := plot.New()
	out.BackgroundColor = nil
	style := t.newTextStyle(chart.Muted, smallFontSize)
	xTicks, yTicks := convertTicks(p.X.Ticks, style, size.X/3), convertTicks(p.Y.Ticks, style, size.X/3)
	var widest vg.Length
	for _, tick := range xTicks {
		widest = max(widest, style.Width(tick.Label))
	}
	t.setAxis(&out.X, &p.X, downsampleTicks(xTicks, 0.85*size.X/(widest+8)))
	t.setAxis(&out.Y, &p.Y, downsampleTicks(yTicks, (size.Y-40)/(smallFontSize+2)))
	if len(p.Y.Categories) == 0 && !p.X.Hidden {
		out.X.LineStyle = t.newLineStyle(chart.Muted, 1, false)
		out.X.Tick.LineStyle = out.X.LineStyle
	}
	out.Y.Padding = 4
	out.Add(plotter{t, p})
	return out
}

func convertTicks(ticks []chart.Tick, style text.Style, width vg.Length) (out []plot.Tick) {
	for _, tick := range ticks {
		out = append(out, plot.Tick{Value: tick.At, Label: truncateTextToWidth(style, tick.Label, width)})
	}
	return out
}

// downsampleTicks returns at most maxCount evenly spaced elements of ticks.
func downsampleTicks(ticks []plot.Tick, maxCount vg.Length) (kept []plot.Tick) {
	stride := max(1, int(math.Ceil(float64(len(ticks))/max(1, float64(maxCount)))))
	for i := 0; i < len(ticks); i += stride {
		kept = append(kept, ticks[i])
	}
	return kept
}

func (t theme) setAxis(a *plot.Axis, s *chart.Scale, ticks []plot.Tick) {
	style := t.newTextStyle(chart.Muted, smallFontSize)
	a.Min, a.Max = s.Min, s.Max
	a.Padding = 0
	a.Width = 0
	a.Tick.Width = 0
	a.Tick.Length = 4
	a.Tick.Label.Color = style.Color
	a.Tick.Label.Font = style.Font
	a.Tick.Label.Handler = style.Handler
	if s.Hidden {
		ticks = nil
	}
	a.Tick.Marker = plot.ConstantTicks(ticks)
	if s.Log {
		a.Scale = plot.LogScale{}
	}
	if s.Downward {
		a.Scale = plot.InvertedScale{Normalizer: a.Scale}
	}
}

// plotter draws the data area of a plot.
type plotter struct {
	theme
	plot *chart.Plot
}

// drawContext binds a plotter to a canvas and its coordinate transform.
type drawContext struct {
	plotter
	canvas         draw.Canvas
	transformPoint func(x, y float64) vg.Point
}

// Plot implements plot.Plotter.
func (p plotter) Plot(c draw.Canvas, axes *plot.Plot) {
	toX, toY := axes.Transforms(&c)
	w := drawContext{p, c, func(x, y float64) vg.Point { return vg.Point{X: toX(p.plot.X.Clamp(x)), Y: toY(p.plot.Y.Clamp(y))} }}
	for _, span := range p.plot.Spans {
		fillBox(c, p.resolveColor(span.Color), toX(span.From), c.Min.Y, toX(span.To), c.Max.Y)
	}
	w.drawGrid()
	for i := range p.plot.Traces {
		switch t := &p.plot.Traces[i]; t.Kind {
		case chart.Line, chart.Area:
			w.drawPath(t)
		case chart.Bars, chart.Cells, chart.Strips:
			w.drawBoxes(t)
		case chart.Points:
		}
	}
	for _, link := range p.plot.Links {
		w.drawLink(link)
	}
	for i := range p.plot.Traces {
		w.drawMarkers(&p.plot.Traces[i])
	}
	for _, t := range p.plot.Texts {
		w.drawLabel(t)
	}
}

func (w drawContext) drawGrid() {
	x, y := &w.plot.X, &w.plot.Y
	hairline := w.newLineStyle(chart.Grid, 1, false)
	switch {
	case y.Hidden || w.plot.HasKind(chart.Cells) || w.plot.HasKind(chart.Strips):
	case w.plot.HasKind(chart.Bars):
		for _, tick := range x.Ticks {
			w.canvas.StrokeLines(hairline, []vg.Point{w.transformPoint(tick.At, y.Min), w.transformPoint(tick.At, y.Max)})
		}
	default:
		for _, tick := range y.Ticks {
			w.canvas.StrokeLines(hairline, []vg.Point{w.transformPoint(x.Min, tick.At), w.transformPoint(x.Max, tick.At)})
		}
	}
}

func (w drawContext) drawPath(t *chart.Trace) {
	for _, outline := range t.BuildBands() {
		var vertices []vg.Point
		for _, p := range outline {
			vertices = append(vertices, w.transformPoint(p[0], p[1]))
		}
		tint := w.resolveColor(t.Color)
		tint.A = uint8(math.Round(0xff * chart.BandOpacity))
		w.canvas.FillPolygon(tint, vertices)
	}
	var line []vg.Point
	for _, vertex := range append(w.plot.BuildPath(t), chart.Vertex{Y: math.NaN()}) {
		if math.IsNaN(vertex.Y) {
			w.drawSegment(t, line)
			line = nil
			continue
		}
		next := w.transformPoint(vertex.X, vertex.Y)
		if t.Steps && len(line) > 0 {
			line = append(line, vg.Point{X: next.X, Y: line[len(line)-1].Y})
		}
		line = append(line, next)
	}
}

func (w drawContext) drawSegment(t *chart.Trace, line []vg.Point) {
	if len(line) < 2 {
		return
	}
	w.canvas.StrokeLines(w.newLineStyle(t.Color, t.SelectLineWidth(), t.Dashed), line)
	if floor := w.canvas.Min.Y; t.Kind == chart.Area {
		w.canvas.FillPolygon(w.resolveColor(t.Color), append(line, vg.Point{X: line[len(line)-1].X, Y: floor}, vg.Point{X: line[0].X, Y: floor}))
	}
}

func (w drawContext) drawBoxes(t *chart.Trace) {
	for i, y := range t.Y {
		if !w.plot.IsPointVisible(t, i) {
			continue
		}
		const cell = 0.485 // half the cell size; less than 0.5 leaves a gap between cells
		from, to := w.transformPoint(t.X[i]-cell, y-cell), w.transformPoint(t.X[i]+cell, y+cell)
		switch t.Kind {
		case chart.Bars:
			from, to = w.transformPoint(t.End[i]-t.X[i], y-chart.BarThickness/2), w.transformPoint(t.End[i], y+chart.BarThickness/2)
		case chart.Strips:
			from, to = w.transformPoint(t.Low[i], y-t.Size/2), w.transformPoint(t.High[i], y+t.Size/2)
			to.X += 0.4 // overlap adjacent strips to hide anti-aliasing gaps
		}
		fillBox(w.canvas, w.resolveColor(t.Color), from.X, from.Y, to.X, to.Y)
	}
}

func (w drawContext) drawMarkers(t *chart.Trace) {
	for i := range t.Y {
		if t.Marker != 0 && w.plot.IsPointVisible(t, i) {
			w.drawMarker(w.canvas, t.Marker, t.Color, t.Size, w.transformPoint(t.X[i], t.Y[i]))
		}
	}
}

func (w drawContext) drawLink(k chart.Link) {
	from, to := w.transformPoint(k.X0, k.Y0), w.transformPoint(k.X1, k.Y1)
	if along := to.Sub(from); k.Arrow && from != to {
		along = along.Scale(vg.Length((k.Width + 8) / math.Hypot(float64(along.X), float64(along.Y))))
		base := to.Sub(along)
		side := vg.Point{X: -along.Y / 2, Y: along.X / 2}
		w.canvas.FillPolygon(w.resolveColor(k.Color), []vg.Point{to, base.Add(side), base.Sub(side)})
		to = base
	}
	w.canvas.StrokeLines(w.newLineStyle(k.Color, k.Width, k.Dashed), []vg.Point{from, to})
}

func (w drawContext) drawLabel(t chart.Text) {
	const distance, leading = 7, 1.2 * smallFontSize
	style := w.newTextStyle(chart.Foreground, smallFontSize)
	at := w.transformPoint(t.X, t.Y)
	lines := t.FormatLines()
	half := leading * vg.Length(len(lines)) / 2
	switch t.Side {
	case chart.Right:
		at.X += distance
	case chart.Left:
		style.XAlign = text.XRight
		at.X -= distance
	case chart.Above:
		style.XAlign = text.XCenter
		at.Y += distance + half
	case chart.Centre:
		style.XAlign = text.XCenter
	}
	width := max(style.Width(lines[0]), style.Width(lines[len(lines)-1]))
	drawBox := func(color chart.Color, padding vg.Length) {
		left := at.X + vg.Length(style.XAlign)*width
		fillBox(w.canvas, w.resolveColor(color), left-padding-2, at.Y-half-padding, left+width+padding+2, at.Y+half+padding)
	}
	if t.HasBorder() {
		drawBox(t.Frame, 5.5)
		drawBox(chart.Background, 4)
	} else if t.Frame != "" {
		drawBox(chart.Background, 0)
	}
	for i, line := range lines {
		w.canvas.FillText(style, vg.Point{X: at.X, Y: at.Y + half - leading*(vg.Length(i)+0.5)}, line)
	}
}
