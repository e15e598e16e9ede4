package image

import (
	"math"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"example.com/retrystorm/report/chart"
)

const (
	imageWidth        vg.Length = 900
	margin            vg.Length = 20
	innerWidth                  = imageWidth - 2*margin
	lineHeight        vg.Length = 19
	panelGap          vg.Length = 14
	legendSymbolWidth vg.Length = 24
	smallFontSize     vg.Length = 12
	bodyFontSize      vg.Length = 13
	panelFontSize     vg.Length = 14
	titleFontSize     vg.Length = 18
	titleHeight       vg.Length = 24
)

// renderer lays out and draws an image: title, caption and legend above a grid of plots.
type renderer struct {
	theme
	chart            *chart.Chart
	layout           *chart.Layout
	title            []string // wrapped lines of the heading
	caption          []string
	legend           [][]chart.LegendEntry // one slice per line
	panelHeaderLines int                   // max number of header lines above any plot
}

func newRenderer(c *chart.Chart, t theme) *renderer {
	s := &renderer{theme: t, chart: c, layout: c.ComputeLayout()}
	s.title = wrapTextToWidth(t.newHeadingStyle(titleFontSize), c.FormatHeading(), innerWidth)
	s.caption = wrapTextToWidth(t.newTextStyle(chart.Muted, bodyFontSize), c.Caption, innerWidth)
	style := t.newTextStyle(chart.Foreground, bodyFontSize)
	var remaining vg.Length
	for _, entry := range s.layout.Legend {
		entry.Name = truncateTextToWidth(style, entry.Name, innerWidth-legendSymbolWidth)
		if remaining < s.measureLegendEntryWidth(entry) {
			s.legend = append(s.legend, nil)
			remaining = innerWidth
		}
		remaining -= s.measureLegendEntryWidth(entry)
		s.legend[len(s.legend)-1] = append(s.legend[len(s.legend)-1], entry)
	}
	for i := range s.layout.Plots {
		s.panelHeaderLines = max(s.panelHeaderLines, len(s.layOutPanelHeader(&s.layout.Plots[i])))
	}
	return s
}

func (s *renderer) measureLegendEntryWidth(entry chart.LegendEntry) vg.Length {
	return legendSymbolWidth + s.newTextStyle(chart.Foreground, bodyFontSize).Width(entry.Name) + 16
}

func (s *renderer) computeHeaderHeight() vg.Length {
	return margin + vg.Length(len(s.title))*titleHeight + vg.Length(len(s.caption)+len(s.legend))*lineHeight + panelGap
}

func (s *renderer) computePanelWidth() vg.Length {
	return (innerWidth+panelGap)/vg.Length(s.chart.CountColumns()) - panelGap
}

func (s *renderer) computePanelHeight() vg.Length {
	return vg.Length(s.panelHeaderLines)*lineHeight + vg.Length(s.layout.Height) + panelGap
}

// panelLine is a header line above a plot. Either title or note may be empty.
type panelLine struct{ title, note string }

const titleGap = 8 // horizontal gap between a panel's title and its note

// layOutPanelHeader returns the header lines of p: one line if the title and note fit, otherwise the note below the title.
func (s *renderer) layOutPanelHeader(p *chart.Plot) (lines []panelLine) {
	bold := s.newHeadingStyle(panelFontSize)
	small := s.newTextStyle(chart.Muted, smallFontSize)
	title := wrapTextToWidth(bold, p.Title, s.computePanelWidth())
	note := wrapTextToWidth(small, p.Note, s.computePanelWidth())
	if len(title) == 1 && len(note) == 1 && bold.Width(title[0])+titleGap+small.Width(note[0]) <= s.computePanelWidth() {
		return []panelLine{{title[0], note[0]}}
	}
	for _, line := range title {
		lines = append(lines, panelLine{title: line})
	}
	for _, line := range note {
		lines = append(lines, panelLine{note: line})
	}
	return lines
}

func (s *renderer) computeHeight() vg.Length {
	columns := s.chart.CountColumns()
	return s.computeHeaderHeight() + vg.Length((len(s.layout.Plots)+columns-1)/columns)*s.computePanelHeight() + margin/2
}

func (s *renderer) drawChart(c draw.Canvas) {
	fillBox(c, s.resolveColor(chart.Background), -1, -1, imageWidth+1, s.computeHeight()+1)
	at := vg.Point{X: margin, Y: s.computeHeight() - margin - lineHeight/3 + titleHeight}
	for _, line := range s.title {
		at.Y -= titleHeight
		c.FillText(s.newHeadingStyle(titleFontSize), at, line)
	}
	at.Y -= lineHeight / 4
	for _, line := range s.caption {
		at.Y -= lineHeight
		c.FillText(s.newTextStyle(chart.Muted, bodyFontSize), at, line)
	}
	at.Y -= lineHeight / 4
	for _, keys := range s.legend {
		at.X = margin
		at.Y -= lineHeight
		for _, entry := range keys {
			s.drawLegendEntry(c, entry, at)
			at.X += s.measureLegendEntryWidth(entry)
		}
	}
	columns := s.chart.CountColumns()
	width := s.computePanelWidth() + panelGap
	for i := range s.layout.Plots {
		left := margin + vg.Length(i%columns)*width
		top := s.computeHeight() - s.computeHeaderHeight() - vg.Length(i/columns)*s.computePanelHeight()
		c.Rectangle = vg.Rectangle{Min: vg.Point{X: left, Y: top - s.computePanelHeight() + panelGap}, Max: vg.Point{X: left + width - panelGap, Y: top}}
		s.drawPanel(c, &s.layout.Plots[i])
	}
}

// drawTruncatedText draws s, truncated to width.
func drawTruncatedText(c draw.Canvas, style text.Style, at vg.Point, s string, width vg.Length) {
	c.FillText(style, at, truncateTextToWidth(style, s, width))
}

func (s *renderer) drawLegendEntry(c draw.Canvas, entry chart.LegendEntry, at vg.Point) {
	const sample = legendSymbolWidth - 6
	if entry.Line {
		c.StrokeLine2(s.newLineStyle(entry.Color, 2, entry.Dashed), at.X, at.Y, at.X+sample, at.Y)
	}
	if entry.Marker != 0 {
		s.drawMarker(c, entry.Marker, entry.Color, 10, at.Add(vg.Point{X: sample / 2}))
	} else if !entry.Line {
		fillBox(c, s.resolveColor(entry.Color), at.X+1, at.Y-5.5, at.X+sample-1, at.Y+5.5)
	}
	c.FillText(s.newTextStyle(chart.Foreground, bodyFontSize), at.Add(vg.Point{X: legendSymbolWidth}), entry.Name)
}

func (s *renderer) drawPanel(c draw.Canvas, p *chart.Plot) {
	for i, line := range s.layOutPanelHeader(p) {
		at := vg.Point{X: c.Min.X, Y: c.Max.Y - lineHeight*(vg.Length(i)+0.5)}
		if line.title != "" {
			c.FillText(s.newHeadingStyle(panelFontSize), at, line.title)
			at.X += s.newHeadingStyle(panelFontSize).Width(line.title) + titleGap
		}
		c.FillText(s.newTextStyle(chart.Muted, smallFontSize), at, line.note)
	}
	c.Max.Y = c.Min.Y + vg.Length(s.layout.Height) - 6
	c.Max.X -= vg.Length(s.layout.Margin) + 6
	s.newPlot(p, c.Size()).Draw(s.drawAxisTitles(c, p))
}

// drawAxisTitles draws the axis titles of p and returns the remaining canvas. gonum's built-in titles would compress a
// logarithmic axis.
func (s *renderer) drawAxisTitles(c draw.Canvas, p *chart.Plot) draw.Canvas {
	style := s.newTextStyle(chart.Muted, smallFontSize)
	style.XAlign = text.XCenter
	if p.X.Title != "" {
		drawTruncatedText(c, style, vg.Point{X: c.Center().X + margin, Y: c.Min.Y + smallFontSize/2}, p.X.Title, c.Size().X-2*margin)
		c.Min.Y += lineHeight
	}
	if p.Y.Title != "" {
		style.Rotation = math.Pi / 2
		drawTruncatedText(c, style, vg.Point{X: c.Min.X + smallFontSize/2, Y: c.Center().Y + smallFontSize/2}, p.Y.Title, c.Size().Y)
		c.Min.X += lineHeight
	}
	return c
}
