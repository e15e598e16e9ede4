package doc

import (
	"encoding/csv"
	"math"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"example.com/retrystorm/report/block"
	"example.com/retrystorm/report/chart"
)

func renderDocument(t *testing.T, d *Document, format Format, o Options) string {
	t.Helper()
	var out strings.Builder
	if err := d.Write(&out, format, o); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// newDocumentWithText returns a document with text in every string field that is rendered.
func newDocumentWithText(text string) *Document {
	cell := block.Cell{Text: text, Detail: text}
	d := &Document{Title: text, Subtitle: text, Facts: []string{text}, Answer: text, Command: []string{text}, Records: [][]any{{text}}}
	d.Add(text, block.Paragraph(text), block.Note{Text: text}, block.List{text},
		block.Table{Columns: []block.Column{{Title: text}}, Rows: [][]block.Cell{{cell}}, Caption: text},
		block.Cards{{Title: text, Badges: []block.Cell{cell}, Stats: []block.Stat{{Label: text, Cell: cell}}}},
		block.Chart{Chart: &chart.Chart{Name: "c", Title: text, Caption: text, Y: chart.Axis{Categories: []string{text}},
			Panels: []chart.Panel{{Title: text, Series: []chart.Series{{Name: text, Kind: chart.Bars, X: []float64{1}, Y: []float64{0}, Labels: []string{text}}}}}}})
	return d
}

func TestFormatsStripControlCharacters(t *testing.T) {
	d := newDocumentWithText("a\x1b[2Jb\u009b\u202ec\x00\r\xff")
	for _, format := range []Format{Text, Markdown, CSV, HTML} {
		out, _, _ := strings.Cut(renderDocument(t, d, format, Options{}), "</main>")
		if strings.ContainsAny(out, "\x1b\u009b\u202e\x00\r") || !utf8.ValidString(out) {
			t.Errorf("%s: got %q, expected valid UTF-8 without control characters", format, out)
		}
	}
}

func TestHTMLEscapesMarkup(t *testing.T) {
	var out strings.Builder
	if err := newDocumentWithText("</script><img src=x>").WriteFragment(&out); err != nil {
		t.Fatal(err)
	}
	if page := out.String(); strings.Contains(page, "<img") || strings.Count(page, "</script>") != 1 {
		t.Errorf("got %s, expected no <img and one </script>", page)
	}
}

func TestMarkdownEscapesMarkup(t *testing.T) {
	for text, expected := range map[string]string{
		"exponential+jitter, 2.5 s (a_b)": "exponential+jitter, 2.5 s (a_b)",
		"<img src=x> &amp;":               "&lt;img src=x> &amp;amp;",
		"a|b *c* _d_ `e` ![f](g) $h$":     "a\\|b \\*c\\* \\_d\\_ \\`e\\` !\\[f\\](g) \\$h\\$",
		"    - item\n> quote":             "\\- item > quote",
		"12. item":                        "12\\. item",
		"@team #1":                        "&#8288;@&#8288;team &#8288;#&#8288;1",
		"http://a www.b":                  "http&#8288;:&#8288;//a www&#8288;.&#8288;b",
	} {
		if got := escapeMarkdown(text); got != expected {
			t.Errorf("%q: got %q, expected %q", text, got, expected)
		}
	}
}

func TestMarkdownFenceIsLongerThanEmbeddedFences(t *testing.T) {
	d := &Document{}
	d.Add("", block.Code{Language: "yaml", Text: "a: |\n```\n"})
	if got, expected := renderDocument(t, d, Markdown, Options{}), "````yaml\na: |\n```\n````\n"; got != expected {
		t.Errorf("got %q, expected %q", got, expected)
	}
}

func TestMarkdownOmitsChartsWithoutImage(t *testing.T) {
	d := &Document{}
	d.Add("Load", block.Chart{Chart: &chart.Chart{Name: "load", Title: "Load", Caption: "The image holds this.", Alt: "It falls."}})
	d.Add("Queue", block.Chart{Chart: &chart.Chart{Name: "queue"}})
	got := renderDocument(t, d, Markdown, Options{Images: map[string]string{"load": "a:b/my (1).svg"}})
	if expected := "### Load\n\n![Load. It falls.](./a:b/my%20%281%29.svg)\n"; got != expected {
		t.Errorf("got %q, expected %q", got, expected)
	}
}

func TestCSVEscapesFormulas(t *testing.T) {
	d := &Document{Records: [][]any{{"=1+1", " @a", "-b", "c;+d", "e+f", -1.5, -2, 1e21, math.NaN(), nil, `g,"h"`}}}
	got, err := csv.NewReader(strings.NewReader(renderDocument(t, d, CSV, Options{}))).Read()
	expected := []string{"'=1+1", "' @a", "'-b", "c;'+d", "e+f", "-1.5", "-2", "1000000000000000000000", "", "", `g,"h"`}
	if err != nil || !slices.Equal(got, expected) {
		t.Errorf("got %q (%v), expected %q", got, err, expected)
	}
}

func TestQuotedCommandRoundTripsThroughBash(t *testing.T) {
	bash, err := exec.LookPath("bash")
	if err != nil {
		t.Skip("bash is not on PATH")
	}
	args := []string{"plain=1", "", "it's", "a b", "$(echo x)", "`echo y`", "*", "~", "#c", "rate >= 0.99", "two\nlines '\\ é"}
	out, err := exec.Command(bash, "-c", `printf '%s\0' `+quoteCommand(args)).Output()
	if got := strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00"); err != nil || !slices.Equal(got, args) {
		t.Errorf("got %q (%v), expected %q", got, err, args)
	}
}

func TestTextFitsWidthAndPreservesAllColumns(t *testing.T) {
	table := block.Table{Columns: []block.Column{{Title: "Name"}}, Rows: [][]block.Cell{{{Text: strings.Repeat("long", 40)}}}}
	values := strings.Fields("111,111 222,222 333,333 444,444 555,555 666,666 777,777 888,888 999,999")
	for _, value := range values {
		table.Columns, table.Rows[0] = append(table.Columns, block.Column{Title: "A metric with a title", Numeric: true}), append(table.Rows[0], block.Cell{Text: value})
	}
	d := &Document{Title: "Wide", Answer: strings.Repeat("Many words. ", 20) + "The end."}
	d.Add("", table, block.List{d.Answer})
	for _, width := range []int{40, 60, 100} {
		out := renderDocument(t, d, Text, Options{Width: width})
		for line := range strings.SplitSeq(out, "\n") {
			if utf8.RuneCountInString(line) > width {
				t.Errorf("got line %q, expected at most %d columns", line, width)
			}
		}
		for _, value := range values {
			if strings.Count(out, value) != 1 {
				t.Errorf("width %d: expected %s exactly once, got:\n%s", width, value, out)
			}
		}
		if !strings.HasSuffix(out, "end.\n") {
			t.Errorf("expected the output to end with Answer, got:\n%s", out)
		}
	}
}

func TestSplitTableRepeatsKeyColumns(t *testing.T) {
	long := block.Cell{Text: "111,111,111,111,111"}
	d := &Document{}
	d.Add("", block.Table{KeyColumnCount: 2, Columns: []block.Column{{Title: "A", Numeric: false}, {Title: "B", Numeric: false}, {Title: "C", Numeric: true}, {Title: "D", Numeric: true}}, Rows: [][]block.Cell{{{Text: "one"}, {Text: "two"}, long, long}}})
	if out := renderDocument(t, d, Text, Options{Width: 40}); strings.Count(out, "one  two  "+long.Text) != 2 {
		t.Errorf("expected the key columns in both tables, got:\n%s", out)
	}
}

func TestTextUsesANSICodesOnlyWithColorOption(t *testing.T) {
	d := newDocumentWithText("words")
	if strings.Contains(renderDocument(t, d, Text, Options{}), "\x1b") || !strings.Contains(renderDocument(t, d, Text, Options{Color: true}), "\x1b[1mwords\x1b[0m") {
		t.Error("expected ANSI codes if and only if Options.Color is set")
	}
}

func TestMarkdownCollapsesTextButNotImages(t *testing.T) {
	chartBlock := block.Chart{Chart: &chart.Chart{Name: "load", Title: "Load", Alt: "It falls."}}
	d := &Document{Command: []string{"simulate"}, Sections: []Section{{Title: "More", FoldedInMarkdown: true, Blocks: []block.Block{block.Paragraph("Detail."), chartBlock}}}}
	got := renderDocument(t, d, Markdown, Options{Images: map[string]string{"load": "load.svg"}})
	expected := "![Load. It falls.](load.svg)\n\n<details><summary>More</summary>\n\nDetail.\n\n</details>\n\n<details><summary>Reproduce this</summary>"
	if !strings.HasPrefix(got, expected) {
		t.Errorf("got %q, expected the prefix %q", got, expected)
	}
}

func TestWrappingDoesNotSplitNumberFromUnit(t *testing.T) {
	d := &Document{Answer: strings.Repeat("it took 1,200 ms or 2.5 s, ", 20)}
	for width := 40; width < 70; width++ {
		out := renderDocument(t, d, Text, Options{Width: width})
		if strings.Count(out, "1,200 ms") != 20 || strings.Count(out, "2.5 s,") != 20 {
			t.Fatalf("width %d: expected each number on the same line as its unit, got:\n%s", width, out)
		}
	}
	if got := strings.Count(renderDocument(t, d, HTML, Options{}), `<span class="nowrap">2.5 s</span>`); got != 20 {
		t.Errorf("got %d nowrap spans, expected 20", got)
	}
}

func TestHTMLPreventsLineBreaksWithinFlags(t *testing.T) {
	for text, expected := range map[string]string{
		"with --strategies retry.": `with <span class="nowrap">--strategies</span> retry.`,
		"(--rank-by or -o)":        `(<span class="nowrap">--rank-by</span> or <span class="nowrap">-o</span>)`,
		"full-jitter, -5 and -":    "full-jitter, -5 and -",
	} {
		d := &Document{}
		d.Add("", block.Paragraph(text))
		if !strings.Contains(renderDocument(t, d, HTML, Options{}), "<p>"+expected+"</p>") {
			t.Errorf("%q: got %s, expected the paragraph %s", text, formatInlineText(text), expected)
		}
	}
}
