package doc

import (
	"bufio"
	_ "embed" // for the template, style sheet and script
	"fmt"
	"html/template"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"example.com/retrystorm/internal/format/plaintext"
	"example.com/retrystorm/report/block"
	"example.com/retrystorm/report/chart"
)

var (
	// Script defines retrystorm.draw(element), which draws the charts of a fragment. It requires ECharts.
	//
	//go:embed page/charts.js
	Script string

	//go:embed page/page.css
	pageStyle string
	//go:embed page/page.html
	pageTemplates string
)

// Style returns the CSS of a fragment: the palette as :root variables, and the rules for the class "report". The dark theme
// applies if the system prefers it, or if the root element has data-theme="dark".
func Style() string {
	var light, dark strings.Builder
	for _, name := range slices.Sorted(maps.Keys(chart.Palette)) {
		fmt.Fprintf(&light, "--%s:#%06x;", name, chart.Palette[name].Light)
		fmt.Fprintf(&dark, "--%s:#%06x;", name, chart.Palette[name].Dark)
	}
	return fmt.Sprintf(`:root{color-scheme:light;%[1]s}
@media screen{:root[data-theme=dark]{color-scheme:dark;%[2]s}}
@media screen and (prefers-color-scheme:dark){:root:not([data-theme=light]){color-scheme:dark;%[2]s}}
%[3]s`, &light, &dark, pageStyle)
}

var loadTemplates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"formatBlockType":  formatBlockType,
		"formatURL":        formatRelativeURL,
		"newChartView":     newChartView,
		"formatLine":       func(text any) string { return plaintext.SanitizeLine(fmt.Sprint(text)) },
		"formatInlineText": formatInlineText,
		"formatLines":      plaintext.SanitizeLines,
	}).Parse(pageTemplates))
})

// nowrapPattern matches a number with its unit, or a command-line flag, within which a browser would break at a hyphen. The
// flag length is bounded, so that arbitrary text cannot overflow a narrow viewport.
var nowrapPattern = regexp.MustCompile(plaintext.QuantityPattern.String() + `|\B--?[a-z][a-z-]{0,23}`)

// formatInlineText escapes text as HTML, and prevents line breaks within each match of nowrapPattern.
func formatInlineText(text any) template.HTML {
	escaped := template.HTMLEscapeString(plaintext.SanitizeLine(fmt.Sprint(text)))
	return template.HTML(nowrapPattern.ReplaceAllString(escaped, `<span class="nowrap">$0</span>`)) //nolint:gosec // escaped above
}

// pageView is the input of the page templates.
type pageView struct {
	Title, Subtitle, Answer string
	Facts                   []string
	Sections                []Section
	Nav                     []Link
}

type chartView struct {
	*chart.Chart
	Layout  *chart.Layout
	Options []chart.ECharts
	Columns int
}

func newChartView(b block.Chart) chartView {
	layout := b.ComputeLayout()
	return chartView{b.Chart, layout, layout.BuildECharts(), b.CountColumns()}
}

func (d *Document) newPageView(o Options) pageView {
	return pageView{d.Title, d.Subtitle, d.Answer, d.Facts, d.selectSections(HTML, o), o.Nav}
}

// WriteFragment writes d to w as one HTML element, for a page that includes [Style] and [Script].
func (d *Document) WriteFragment(w io.Writer) error {
	return loadTemplates().ExecuteTemplate(w, "report", d.newPageView(Options{}))
}

// WritePage writes d to w as a complete HTML page, with the script source echarts inlined. [Document.Write] passes the embedded
// copy of ECharts; callers of WritePage supply another.
func (d *Document) WritePage(w io.Writer, echarts string, o Options) error {
	out := bufio.NewWriterSize(w, 64<<10)
	view := d.newPageView(o)
	if err := loadTemplates().ExecuteTemplate(out, "head", view); err != nil {
		return err
	}
	// These strings need no escaping, and a template would copy the 1 MB library several times. Flush reports any write error.
	rest := []string{"</main>\n"}
	if len(d.Charts()) > 0 {
		rest = append(rest, "<noscript>The charts need JavaScript.</noscript>\n<script>", echarts, "</script>\n<script>", Script, "retrystorm.draw(document.body);</script>\n")
	}
	_, _ = out.WriteString("<style>" + Style() + "</style>\n<body class=\"report-page\">\n<main>")
	if err := loadTemplates().ExecuteTemplate(out, "report", view); err != nil {
		return err
	}
	for _, part := range append(rest, "</body>\n</html>\n") {
		_, _ = out.WriteString(part)
	}
	return out.Flush()
}

// formatBlockType returns the type name of b for the template, such as "block.Table".
func formatBlockType(b block.Block) string { return fmt.Sprintf("%T", b) }
