// Package image renders a chart as a static SVG or PNG with gonum/plot. An image has an opaque background, alt text and no
// script. The output is deterministic.
package image

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"html"
	"io"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgsvg"

	"example.com/retrystorm/internal/format/plaintext"
	"example.com/retrystorm/report/chart"
)

// Format is an image file format.
type Format string

// Values of Format, the image formats that [Write] accepts.
const (
	SVG Format = "svg"
	PNG Format = "png"
)

// Options configures the rendering in [Write].
type Options struct {
	Dark bool // selects the dark theme
}

// Write renders c to w with its title, caption and legend.
func Write(w io.Writer, c *chart.Chart, format Format, o Options) error {
	switch format {
	case SVG:
		return newRenderer(c, theme{o.Dark, plot.DefaultTextHandler}).writeSVG(w)
	case PNG:
		return newRenderer(c, theme{o.Dark, rasterWriter{plot.DefaultTextHandler}}).writePNG(w)
	}
	return fmt.Errorf("image format is %q, expected svg or png", format)
}

func (s *renderer) writeSVG(w io.Writer) error {
	canvas := vgsvg.New(imageWidth, s.computeHeight())
	s.drawChart(draw.New(canvas))
	var drawn strings.Builder
	if _, err := canvas.WriteTo(&drawn); err != nil {
		return err
	}
	// vgsvg supports neither a description nor fallback fonts, so both are patched into its output.
	_, body, _ := strings.Cut(drawn.String(), "<g ")
	body = strings.ReplaceAll(body, `"font-family:Liberation Sans;`, `"font-family:Liberation Sans,Arial,Helvetica,sans-serif;`)
	_, err := fmt.Fprintf(w, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]g" height="%[2]g" viewBox="0 0 %[1]g %[2]g" role="img">
<title>%[3]s</title>
<desc>%[4]s</desc>
<g %[5]s`, float64(imageWidth), float64(s.computeHeight()),
		html.EscapeString(plaintext.SanitizeLine(s.chart.FormatHeading())), html.EscapeString(plaintext.SanitizeLine(s.chart.FormatAltText())), body)
	return err
}

func (s *renderer) writePNG(w io.Writer) error {
	const dpi = 144
	canvas := vgimg.NewWith(vgimg.UseWH(imageWidth, s.computeHeight()), vgimg.UseDPI(dpi))
	s.drawChart(draw.New(canvas))
	var drawn bytes.Buffer
	if _, err := (vgimg.PngCanvas{Canvas: canvas}).WriteTo(&drawn); err != nil {
		return err
	}
	const signatureAndHeader = 8 + 25
	_, err := w.Write(slices.Insert(drawn.Bytes(), signatureAndHeader, encodeDescriptionChunk(s.chart.FormatAltText())...))
	return err
}

// encodeDescriptionChunk returns a PNG iTXt chunk with text as uncompressed UTF-8 under the keyword Description.
func encodeDescriptionChunk(text string) []byte {
	const kind = "iTXt"
	body := []byte(kind + "Description\x00\x00\x00en\x00\x00" + plaintext.SanitizeLine(text))
	chunk := append(binary.BigEndian.AppendUint32(nil, uint32(len(body)-len(kind))), body...)
	return binary.BigEndian.AppendUint32(chunk, crc32.ChecksumIEEE(body))
}
