package web

import (
	"strings"
	"testing"

	"example.com/retrystorm/internal/dev/browsertest"
)

func TestFirefoxRendersLessonPlaygroundAndReport(t *testing.T) {
	if testing.Short() {
		t.Skip("skipping a browser test with -short")
	}
	t.Parallel()
	firefox := browsertest.OpenFirefox(t)
	waitForCards := func(text string) {
		t.Helper()
		firefox.WaitUntil(formatQuerySelector(".plot svg") + ` && ` + formatQuerySelector(".cards") + `.textContent.replaceAll("\u00a0", " ").includes("` + text + `")`)
	}

	firefox.LoadURL(browsertest.FormatFileURL(writeFile(t, "report.html", runCLI(t, "report.html", "shop"))))
	waitForCards("3 of 3")

	for _, f := range []deployment{served, single} {
		t.Log(f.name)
		address := f.getURL(t)
		firefox.LoadURL(address)
		firefox.WaitUntil(formatQuerySelector(".lesson[data-state=done]"))
		firefox.ClickElement(".choices button")
		firefox.WaitUntil(formatQuerySelector(".attempts dd") + `.textContent === "15"`)

		firefox.ClickElement(".what-if")
		waitForCards("3 of 3")
		firefox.Eval(`(it => (it.value = "5", ["input", "change"].map(type => it.dispatchEvent(new Event(type)))))(` + formatQuerySelector(clientCountInput) + `)`)
		waitForCards("5 of 5")
		firefox.ClickElement(".save-scenario")
		if saved := readFile(t, firefox.TakeDownload("shop.yaml")); !strings.Contains(saved, "count: 5") {
			t.Errorf("expected count: 5 in the saved scenario, got:\n%s", saved)
		}

		// "Copy link" updates location.href, which must restore the scenario when sessionStorage is empty.
		firefox.ClickElement(".copy-link")
		firefox.WaitUntil(formatQuerySelector(".copy-link") + `.textContent !== "Copy link"`)
		link := firefox.Eval("location.href")
		firefox.LoadURL(address)
		firefox.Eval("sessionStorage.clear()")
		firefox.LoadURL(link)
		waitForCards("5 of 5")
		firefox.ClickElement(".save-report")
		firefox.LoadURL(browsertest.FormatFileURL(firefox.TakeDownload("shop-report.html")))
		waitForCards("5 of 5")
	}
}
