package image

import (
	"image/color"
	"strings"

	xfont "golang.org/x/image/font"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"example.com/retrystorm/internal/format/plaintext"
	"example.com/retrystorm/report/chart"
)

// theme converts chart colours and styles to gonum's. One chart pixel maps to one point.
type theme struct {
	dark   bool
	writer text.Handler
}

// rasterWriter substitutes a box for each glyph missing from the font, which would otherwise be invisible. SVG does not need
// it, because viewers use fallback fonts.
type rasterWriter struct{ text.Handler }

func (w rasterWriter) Draw(c vg.Canvas, s string, style text.Style, at vg.Point) {
	face := w.Cache().Lookup(style.Font, style.Font.Size).Face
	w.Handler.Draw(c, strings.Map(func(r rune) rune {
		if glyph, err := face.GlyphIndex(nil, r); err != nil || glyph == 0 {
			return '□'
		}
		return r
	}, s), style, at)
}

func (t theme) resolveColor(c chart.Color) color.NRGBA {
	rgb := chart.Palette[c].Light
	if t.dark {
		rgb = chart.Palette[c].Dark
	}
	return color.NRGBA{R: uint8(rgb >> 16), G: uint8(rgb >> 8), B: uint8(rgb), A: 0xff}
}

func (t theme) newLineStyle(c chart.Color, width float64, dashed bool) draw.LineStyle {
	style := draw.LineStyle{Color: t.resolveColor(c), Width: vg.Length(width)}
	if dashed {
		style.Dashes = []vg.Length{6, 3}
	}
	return style
}

// newTextStyle returns a left-aligned, vertically centred text style.
func (t theme) newTextStyle(c chart.Color, size vg.Length) text.Style {
	return text.Style{
		Color: t.resolveColor(c), Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: size},
		YAlign: -0.38, Handler: t.writer,
	}
}

func (t theme) newHeadingStyle(size vg.Length) text.Style {
	style := t.newTextStyle(chart.Foreground, size)
	style.Font.Weight = xfont.WeightBold
	return style
}

// drawMarker draws m with the given size, centred on at.
func (t theme) drawMarker(c draw.Canvas, m chart.Marker, col chart.Color, size float64, at vg.Point) {
	var vertices []vg.Point
	for _, p := range m.BuildOutline() {
		vertices = append(vertices, at.Add(vg.Point{X: vg.Length(p[0] * size / 2), Y: vg.Length(p[1] * size / 2)}))
	}
	c.FillPolygon(t.resolveColor(col), vertices)
}

func fillBox(c draw.Canvas, col color.Color, x0, y0, x1, y1 vg.Length) {
	c.FillPolygon(col, []vg.Point{{X: x0, Y: y0}, {X: x1, Y: y0}, {X: x1, Y: y1}, {X: x0, Y: y1}})
}

// truncateTextToWidth shortens s until its rendered width is at most width.
func truncateTextToWidth(style text.Style, s string, width vg.Length) string {
	const maxLength = 250
	s = plaintext.TruncateLine(s, maxLength)
	for length := len([]rune(s)) - 1; length > 0 && style.Width(s) > width; length-- {
		s = plaintext.TruncateLine(s, length)
	}
	return s
}

// wrapTextToWidth splits s into lines whose rendered width is at most width.
func wrapTextToWidth(style text.Style, s string, width vg.Length) []string {
	if s == "" {
		return nil
	}
	return strings.Split(plaintext.Wrap(s, func(s string) string {
		var lines []string
		for word := range strings.FieldsSeq(s) {
			if last := len(lines) - 1; last >= 0 && style.Width(lines[last]+" "+word) <= width {
				lines[last] += " " + word
			} else {
				lines = append(lines, truncateTextToWidth(style, word, width))
			}
		}
		return strings.Join(lines, "\n")
	}), "\n")
}
