package web

import (
	"encoding/xml"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"example.com/retrystorm/internal/dev/browsertest"
)

const (
	clientsSlider    = `[data-key="clients.count"] [type=range]`
	clientCountInput = `[data-key="clients.count"] input`
)

// reportTextJS is a function that returns the text of a report's headline, cards, tables and chart data.
const reportTextJS = `(report => [...report.querySelectorAll(".answer, .cards, table, .plot + script")].map(part => part.textContent).sort().join("\n"))`

// assertReportMatches asserts that the report under selector has the same text as report, the CLI's HTML output.
func (p *tab) assertReportMatches(selector, report string) {
	p.tb.Helper()
	got := p.evalOnElement(selector+" .report", reportTextJS+"(it)")
	expected := browsertest.Eval[string](p.Page, fmt.Sprintf(`%s(new DOMParser().parseFromString(%q, "text/html"))`, reportTextJS, report))
	if got != expected || got == "" {
		p.tb.Errorf("got report:\n%.2000s\nexpected the CLI's:\n%.2000s", got, expected)
	}
	p.WaitUntil(formatQuerySelector(selector + " .plot svg"))
}

// The subtests reuse one tab per deployment, because loading the single file is slower than most subtests. Subtests that
// require the shop scenario run before those that replace it.
func TestPlaygroundFeaturesInBothDeployments(t *testing.T) {
	runTestInBothDeployments(t, "#playground/shop", func(t *testing.T, p *tab) {
		p.runSubtest(t, "SliderUpdatesResultsAndShareLink", testSliderUpdatesResultsAndShareLink)
		p.runSubtest(t, "PickerGroupsScenariosByTopic", testPickerGroupsScenariosByTopic)
		p.runSubtest(t, "DownloadsAreSelfContained", testDownloadsAreSelfContained)
		p.runSubtest(t, "YAMLErrorHighlightsLineUntilFixed", testYAMLErrorHighlightsLineUntilFixed)
		p.runSubtest(t, "EditCancelsStaleRun", testEditCancelsStaleRun)
		p.runSubtest(t, "MapAndPlanMatchCLI", testMapAndPlanMatchCLI)
	})
}

func testSliderUpdatesResultsAndShareLink(t *testing.T, p *tab) {
	p.waitForResults()
	p.pressKeys(clientsSlider, kb.ArrowRight)
	p.waitForText(".cards", "4 of 4")
	p.waitForResults()
	expected := runCLI(t, "shop.html", "shop", "--clients", "4")
	p.assertReportMatches(".views", expected)

	p.loadFragment(p.copyLink())
	p.waitForResults()
	p.assertReportMatches(".views", expected)
}

func testYAMLErrorHighlightsLineUntilFixed(t *testing.T, p *tab) {
	p.waitForResults()
	p.pressKeys("[data-tab=yaml]")
	p.setValue("textarea", "clients: {count: 7}\nservice:\n  wrokers: 2\n  time: 10ms\n")
	p.waitForText("#yaml-problem", `did you mean "workers"`)
	p.waitForText(".editor .faulty", "wrokers")
	if p.evalOnElement(".views .report", "it.checkVisibility()") == "true" {
		t.Error("the previous scenario's report is visible, expected it to be hidden")
	}
	p.setValue("textarea", "clients: {count: 7}\nservice:\n  workers:2\n  time: 10ms\n")
	p.waitForText("#yaml-problem", "space")
	p.waitForText(".editor .faulty", "workers:2")
	p.setValue("textarea", "clients: {count: 7}\nservice:\n  workers: 2\n  time: 10ms\n")
	p.waitForText(".cards", "0 of 7")
	p.WaitUntil(`!document.querySelector(".faulty, .problem:not(:empty)")`)
}

func testEditCancelsStaleRun(_ *testing.T, p *tab) {
	// Six runs exceed the server's maxConcurrent and the page's Worker count.
	for seed := range 6 {
		p.setValue("textarea", fmt.Sprintf("{seed: %d, name: n%[1]d, duration: 1m, runs: 100000, strategies: [none], clients: {arrival: poisson, rate: 1000}, service: {workers: 20, time: 10ms}}", seed))
		p.waitForText(".report h1", fmt.Sprint("n", seed))
	}
	p.selectScenario("shop")
}

func testMapAndPlanMatchCLI(t *testing.T, p *tab) {
	scenario := "{name: small, duration: 20s, strategies: [none], clients: {arrival: poisson, rate: 50}, service: {workers: 4, queue: 0, time: 20ms}}"
	file := writeFile(t, "small.yaml", scenario)
	p.setValue("textarea", scenario)
	p.waitForText(".report h1", "small")

	p.pressKeys("[data-tab=map]")
	p.setValue("[name=x_values]", "50, 400")
	p.setValue("[name=y_values]", "2..6:2")
	p.pressKeys(".map .primary")
	p.assertReportMatches(".map", runCLI(t, "map.html", "sweep", file, "--vary", "clients.rate=50,400", "--vary", "service.workers=2..6:2", "--runs", "3"))

	p.pressKeys("[data-tab=plan]")
	p.setValue(".find-key", "service.workers")
	p.setValue("[name=needs]", "success_rate >= 0.99 and recovered >= 1")
	p.pressKeys(".plan .primary")
	p.assertReportMatches(".plan", runCLI(t, "plan.html", "plan", file, "--find", "service.workers=1..20", "--need", "success_rate >= 0.99", "--need", "recovered >= 1"))
}

func testDownloadsAreSelfContained(t *testing.T, p *tab) {
	p.waitForResults()
	p.setValue(clientCountInput, "5")
	p.waitForText(".cards", "5 of 5")
	p.waitForResults()
	p.assertReportMatches(".views", runCLI(t, "again.html", writeFile(t, "shop.yaml", p.captureDownload(".save-scenario"))))

	image := p.captureDownload("[data-chart=lanes] .save-chart button")
	if err := xml.Unmarshal([]byte(image), new(struct{})); err != nil || !strings.Contains(image, ">exponential+jitter</text>") || !strings.Contains(image, ">shop</text>") {
		t.Errorf("expected valid SVG with the scenario and strategy names, got error %v for %.300s", err, image)
	}
	if image := p.captureDownload("[data-chart=lanes] .save-chart button:last-child"); !strings.Contains(image[:8], "PNG") {
		t.Errorf("got header %q, expected the PNG signature", image[:8])
	}

	report := browsertest.FormatFileURL(writeFile(t, "report.html", p.captureDownload(".save-report")))
	browsertest.Open(t, report).WaitUntil(formatQuerySelector(".plot svg") + ` && document.body.textContent.includes("5 of 5")`)
}

func TestScenarioReadsOnlyUploadedFiles(t *testing.T) {
	p := openTab(t, served, "#playground/shop")
	traffic := writeFile(t, "load.csv", "Time,requests/s\n2026-03-01 10:00:00,5\n2026-03-01 10:00:10,9\n2026-03-01 10:00:20,7\n")
	name := `</script><img src=x onerror=alert(1)>`
	scenario := fmt.Sprintf("{clients: {arrival: poisson, rate: {file: %q}}, service: {time: 10ms}, strategies: {%q: {}}}", traffic, name)

	p.waitForResults()
	p.RunActions(chromedp.SetUploadFiles(".open input", []string{writeFile(t, "mine.yaml", scenario)}))
	p.waitForText("#yaml-problem", "is not attached")
	p.RunActions(chromedp.SetUploadFiles(".attach input", []string{traffic}))
	p.waitForText(".cards", name)
	p.pressKeys("[data-tab=watch]")
	p.waitForText(".strategy-buttons", name)
}

// testdata/link-v1.txt is in link format 1, which every release must decode. Do not regenerate it.
func TestVersion1LinkOpens(t *testing.T) {
	runTestInBothDeployments(t, strings.TrimSpace(readFile(t, "testdata/link-v1.txt")), func(_ *testing.T, p *tab) {
		p.waitForResults()
		p.waitForText(".picker select", "café.yaml")
		p.waitForText(".attached", "load.csv")
		p.waitForText("[data-tab=yaml][aria-pressed=true]", "")
		p.waitForText(".strategy-buttons [aria-pressed=true]", "full-jitter")
		p.pressKeys("[data-tab=map]")
		p.waitForText(".map .subtitle", "service.workers and policy.base")
	})
}

// testdata/link-v2.txt is in link format 2, and its scenario has keys that format 3 rejects. Do not regenerate it.
func TestVersion2LinkOpensWithWarnings(t *testing.T) {
	p := openTab(t, served, strings.TrimSpace(readFile(t, "testdata/link-v2.txt")))
	p.waitForResults()
	p.waitForText(".picker select", "stored.yaml")
	p.waitForText(".cards", "mine")
	p.waitForText("body", "This scenario is in format 2")
}

func TestInvalidLinkShowsError(t *testing.T) {
	p := openTab(t, served, "")
	for fragment, expected := range map[string]string{
		readFile(t, "testdata/link-v1.txt")[:100]: "truncated",
		"#v1.eJyLjgUAARUAuQ":                      "corrupt", // [], deflated
		"#v4.AAAA":                                "format version 4",
		"#playground/shoe":                        "no built-in scenario",
		"#%%%":                                    "corrupt",
	} {
		p.loadFragment(fragment)
		p.waitForText("#page-problem", expected)
		p.waitForText(".picker select", "recovery")
	}
}

func TestSingleFileIsUnder5MBAndIncludesLicences(t *testing.T) {
	if testing.Short() {
		t.Skip("skipping the single-file build with -short")
	}
	t.Parallel()
	file := readFile(t, buildSingleFile(t))
	t.Run("size", func(t *testing.T) {
		if !isCI {
			t.Skip("the size limit applies to the release compression: set CI=true")
		}
		if len(file) >= 5_000_000 {
			t.Errorf("the file has %d bytes, expected under 5,000,000", len(file))
		}
	})
	for _, expected := range []string{"The Go runtime", "echarts: NOTICE", "brotli: LICENSE", "go.yaml.in/yaml/v4"} {
		if !strings.Contains(file, expected) {
			t.Errorf("the licence notices do not contain %q", expected)
		}
	}
}
