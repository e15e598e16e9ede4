package image

import (
	"bytes"
	"encoding/xml"
	"image/color"
	"image/png"
	"io"
	"math"
	"strings"
	"testing"

	"example.com/retrystorm/report/chart"
)

const markup = `</text><script>alert("&")</script>`

// newSampleChart returns a chart with one panel per series kind, and markup in its labels.
func newSampleChart() *chart.Chart {
	c := &chart.Chart{Title: markup + "\x00", Caption: "How to read it.", Alt: "It rises.", Y: chart.Axis{Title: markup, Log: true}}
	for kind := range chart.Cells + 1 {
		c.Panels = append(c.Panels, chart.Panel{
			Title: markup, Spans: []chart.Span{{From: 1, To: 2}}, Rules: []chart.Rule{{At: 2}}, Texts: []chart.Text{{X: 1, Y: 1, Text: markup}},
			Series: []chart.Series{{Name: markup, Kind: kind, Color: chart.Orange,
				X: []float64{0, 1, 2, 3}, Y: []float64{0, 5, math.NaN(), 3}, Low: []float64{0, 4, 0, 2}, High: []float64{1, 6, 0, 4}}},
		})
	}
	return c
}

func renderSampleChart(t *testing.T, format Format, o Options) []byte {
	t.Helper()
	var first, second bytes.Buffer
	for _, out := range []*bytes.Buffer{&first, &second} {
		if err := Write(out, newSampleChart(), format, o); err != nil {
			t.Fatal(err)
		}
	}
	if !bytes.Equal(first.Bytes(), second.Bytes()) {
		t.Error("two renderings of the same chart differ, expected identical bytes")
	}
	return first.Bytes()
}

func TestSVGContainsOnlyShapesAndText(t *testing.T) {
	data := renderSampleChart(t, SVG, Options{})
	var svg struct {
		Desc string `xml:"desc"`
	}
	if err := xml.Unmarshal(data, &svg); err != nil || !strings.HasPrefix(svg.Desc, markup) || !strings.HasSuffix(svg.Desc, "It rises.") {
		t.Errorf("got description %q (%v), expected the title followed by Alt", svg.Desc, err)
	}
	for _, forbidden := range []string{"<script", "NaN", "Inf", "href"} {
		if bytes.Contains(data, []byte(forbidden)) {
			t.Errorf("the SVG contains %q, expected no occurrence", forbidden)
		}
	}
}

func TestPNGIsOpaqueAndHasDescription(t *testing.T) {
	for _, dark := range []bool{false, true} {
		data := renderSampleChart(t, PNG, Options{Dark: dark})
		decoded, err := png.Decode(bytes.NewReader(data)) // also verifies each chunk's checksum
		if err != nil {
			t.Fatal(err)
		}
		background := color.NRGBAModel.Convert(decoded.At(0, 0))
		if expected := (theme{dark: dark}).resolveColor(chart.Background); background != expected || !decoded.(interface{ Opaque() bool }).Opaque() {
			t.Errorf("got background %v, expected %v and an opaque image", background, expected)
		}
		if !bytes.Contains(data, []byte("iTXtDescription")) || !bytes.Contains(data, []byte("It rises.")) {
			t.Error("expected an iTXt Description chunk with the Alt text")
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	for _, format := range []Format{SVG, PNG} {
		b.Run(string(format), func(b *testing.B) {
			for b.Loop() {
				if err := Write(io.Discard, newSampleChart(), format, Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestImageIncludesSubjectAndTruncatesNoText(t *testing.T) {
	long := strings.Repeat("several more words ", 8)
	c := &chart.Chart{Subject: "checkout", Title: long + "title-end"}
	for range 3 {
		c.Panels = append(c.Panels, chart.Panel{Title: long + "name-end", Note: long + "note-end"})
	}
	var out strings.Builder
	if err := Write(&out, c, SVG, Options{}); err != nil {
		t.Fatal(err)
	}
	_, drawing, _ := strings.Cut(out.String(), "</desc>")
	for text, expected := range map[string]int{"checkout:": 1, "title-end": 1, "name-end": 3, "note-end": 3, "…": 0} {
		if got := strings.Count(drawing, text); got != expected {
			t.Errorf("%q: got %d occurrences, expected %d", text, got, expected)
		}
	}
}
