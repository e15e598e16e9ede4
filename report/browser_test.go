package report

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"example.com/retrystorm/internal/dev/browsertest"
	"example.com/retrystorm/report/chart"
	"example.com/retrystorm/report/doc"
)

func TestMain(m *testing.M) {
	defer browsertest.StopChromium()
	m.Run()
}

const markupName = `</script><img src=x onerror="window.ran=1">{b}`

// allSectionsScenario produces every report section, and has HTML markup in every user-supplied string.
var allSectionsScenario = strings.ReplaceAll(`
name: 'NAME'
description: 'NAME'
fallback: 'NAME'
duration: 20s
runs: 2
clients: {count: 40, arrival: closed, think: 500ms}
observed: [[0s, 60], [10s, 90]]
background: {others: {arrival: poisson, rate: 5, strategy: none}}
service:
  workers: 4
  time: {dist: exponential, mean: 30ms}
  incidents: [{at: 3s, for: 1s, capacity: 0}]
  calls: [{to: cache}, {to: db, strategy: same}]
dependencies:
  cache: {workers: 10, time: 1ms, calls: [{to: db}]}
  db: {workers: 10, time: 2ms, errors: 0.1}
strategies:
  'NAME': {timeout: 300ms, attempts: 3, budget: {kind: tokens, size: 20}, breaker: {last_calls: 4, open_for: 1s}}
`, "NAME", markupName)

// openPage writes d to an HTML file, opens it in the browser, and waits until every plot is rendered.
func openPage(t *testing.T, d *doc.Document) *browsertest.Page {
	t.Helper()
	path := filepath.Join(t.TempDir(), "report.html")
	if err := os.WriteFile(path, []byte(renderDocument(t, d, doc.HTML)), 0o600); err != nil {
		t.Fatal(err)
	}
	p := browsertest.Open(t, browsertest.FormatFileURL(path))
	p.WaitUntil(`[...document.querySelectorAll("details")].every((details) => details.open = true)`)
	p.WaitUntil(`[...document.querySelectorAll(".plot")].every((plot) => plot.querySelector("svg path"))`)
	return p
}

// assertTooltip moves the mouse to (x, y) in the first panel of the named chart, and waits for a tooltip that contains
// expected.
func assertTooltip(p *browsertest.Page, name string, x, y float64, expected string) {
	plot := fmt.Sprintf(`document.querySelector("[data-chart=%s] .plot")`, name)
	at := browsertest.Eval[[]float64](p, fmt.Sprintf(`(() => {
		const plot = %s;
		plot.scrollIntoView({block: "center"});
		const [x, y] = echarts.getInstanceByDom(plot).convertToPixel("grid", [%v, %v]), box = plot.getBoundingClientRect();
		return [box.left + x, box.top + y];
	})()`, plot, x, y))
	p.RunActions(chromedp.MouseEvent(chromedp.MouseMoved, at[0], at[1]))
	p.WaitUntil(plot + `.querySelector(".tip")?.textContent.includes(` + strconv.Quote(expected) + `)`)
}

func TestComparisonPageRendersInBrowser(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a browser")
	}
	t.Parallel()
	d := Comparison(runScenario(t, allSectionsScenario))
	two := []string{markupName, "other"}
	d.Add("Chart kinds of other subcommands", buildChartBlocks(
		&chart.Chart{Name: "map", X: chart.Axis{Categories: two}, Y: chart.Axis{Categories: two},
			Panels: []chart.Panel{{Series: []chart.Series{{Kind: chart.Cells, X: []float64{0}, Y: []float64{1}, Labels: two[:1]}}}}},
		&chart.Chart{Name: "band", Panels: []chart.Panel{{Series: []chart.Series{
			{Name: markupName, X: []float64{1, 2, 3}, Y: []float64{4, 5, 6}, Low: []float64{3, 4, 5}, High: []float64{5, 6, 7}}}}}},
		&chart.Chart{Name: "steps", Panels: []chart.Panel{{Series: []chart.Series{
			{Name: "left", Steps: true, X: []float64{0, 10, 20, 30, 40}, Y: []float64{9, 9, 9, 1}}}}}},
		&chart.Chart{Name: "strips", Y: chart.Axis{Categories: two}, Panels: []chart.Panel{{Series: []chart.Series{
			{Name: "Down", Kind: chart.Strips, X: []float64{2}, Y: []float64{0}, Low: []float64{2}, High: []float64{8}}}}}},
	)...)
	p := openPage(t, d)

	if got := browsertest.Eval[int](p, `document.querySelectorAll("figure").length`); got != len(d.Charts()) || got < 14 {
		t.Errorf("got %d figure elements, expected one for each of %d charts", got, len(d.Charts()))
	}
	for _, selector := range []string{"h1", ".cards strong", ".panel strong"} {
		if got := browsertest.Eval[string](p, `document.querySelector("`+selector+`").textContent`); got != markupName {
			t.Errorf("%s: got text %q, expected %q", selector, got, markupName)
		}
	}
	mark := findSeries(t, findChart(d, "lanes").Panels[0], "Served")
	assertTooltip(p, "lanes", mark.X[0], mark.Y[0], " at ")
	assertTooltip(p, "outcomes", 0.01, 0, markupName)
	assertTooltip(p, "map", 0, 1, markupName)
	assertTooltip(p, "band", 2, 5, markupName+": 5")
	assertTooltip(p, "load", 15000, 20, "Observed: 90/s")
	assertTooltip(p, "steps", 29, 5, "20 to 30● left: 9") // x = 29 is in the step from 20, but closer to the step from 30
	assertTooltip(p, "steps", 31, 5, "30 to 40● left: 1")
	assertTooltip(p, "strips", 5, 0, markupName+", 2 to 8")
	if browsertest.Eval[bool](p, `Boolean(window.ran || document.querySelector("img"))`) {
		t.Errorf("the name %q was parsed as HTML, expected it to be escaped", markupName)
	}

	p.SetViewport(390, 800, true)
	p.WaitUntil(fmt.Sprintf(`document.querySelector('[data-chart=map] svg [fill="#%06x"]')`, chart.Palette[chart.Blue].Dark))
	p.WaitUntil(`[...document.querySelectorAll(".plot svg")].every((svg) => svg.getBoundingClientRect().right <= 390)`)
	p.WaitUntil(`document.documentElement.scrollWidth <= 390`)
	// Adjacent metric values on a card are more than 8 px apart.
	p.SetViewport(1024, 800, true)
	p.WaitUntil(`[...document.querySelectorAll(".cards dl div + div")].every((stat) => {
		const before = stat.previousElementSibling.getBoundingClientRect(), box = stat.getBoundingClientRect();
		return box.top >= before.bottom - 1 || box.left - before.right > 8;
	})`)

	// A page in dark mode prints its charts in the light theme, and restores the dark theme afterwards.
	const labels = `new Set([...document.querySelectorAll("[data-chart=load] .plot text")].map((text) => text.getAttribute("fill")))`
	p.WaitUntil(`(addEventListener("beforeprint", () => window.printed = [...` + labels + `].join()), true)`)
	if _, err := chromedp.Call(p.Ctx, page.PrintToPDF, page.PrintToPDFParams{PageRanges: "1"}); err != nil {
		t.Fatal(err)
	}
	muted := chart.Palette[chart.Muted]
	if got, expected := browsertest.Eval[string](p, "window.printed"), fmt.Sprintf("#%06x", muted.Light); got != expected {
		t.Errorf("got printed label colour %s, expected %s", got, expected)
	}
	p.WaitUntil(fmt.Sprintf(`%s.has("#%06x")`, labels, muted.Dark))
	if requests := p.ListRequests(); len(requests) != 1 {
		t.Errorf("got requests %v, expected only the page's URL", requests)
	}
}
