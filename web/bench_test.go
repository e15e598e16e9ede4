package web

import (
	"fmt"
	"slices"
	"testing"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"example.com/retrystorm/internal/dev/browsertest"
)

// paintTimeJS is a promise of the performance.now() value at which new results have been painted.
const paintTimeJS = `new Promise(resolve => new MutationObserver((_, observer) => {
	if (!document.querySelector(".status:is([data-state=partial], [data-state=done])")) return;
	observer.disconnect();
	requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
}).observe(document, { subtree: true, attributeFilter: ["data-state"] }))`

// reportLatencies reports the median and the maximum of ms as metrics of b, and suppresses ns/op.
func reportLatencies(b *testing.B, ms []float64) {
	slices.Sort(ms)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ms[len(ms)/2], "median-ms")
	b.ReportMetric(ms[len(ms)-1], "max-ms")
}

// BenchmarkSliderLatency measures the latency from a slider input event to the first painted results.
// In the recovery scenario, the previous event's runs are still in flight and must be cancelled.
func BenchmarkSliderLatency(b *testing.B) {
	for _, f := range []deployment{served, single} {
		for _, scenario := range []string{"shop", "recovery"} {
			b.Run(f.name+"/"+scenario, func(b *testing.B) {
				const slider = `[data-key="policy.base"] [type=range]`
				p := openTab(b, f, "#playground")
				p.selectScenario(scenario)
				p.pressKeys(slider, kb.ArrowLeft)
				p.waitForResults()
				var ms []float64
				for step := 1; b.Loop(); step = -step {
					ms = append(ms, browsertest.Eval[float64](p.Page, fmt.Sprintf(`(async slider => {
						await new Promise(resume => setTimeout(resume, 300));
						const startTime = performance.now(), endTime = %s;
						slider.valueAsNumber += %d;
						slider.dispatchEvent(new Event("input"));
						return await endTime - startTime;
					})(%s)`, paintTimeJS, step, formatQuerySelector(slider))))
				}
				reportLatencies(b, ms)
			})
		}
	}
}

// BenchmarkPageLoad measures the latency from navigation to the first painted results of the recovery scenario.
func BenchmarkPageLoad(b *testing.B) {
	for _, f := range []deployment{served, single} {
		b.Run(f.name, func(b *testing.B) {
			p := openTab(b, f, "")
			script := page.AddScriptToEvaluateOnNewDocumentParams{Source: "window.paintTime = " + paintTimeJS}
			if _, err := chromedp.Call(p.Ctx, page.AddScriptToEvaluateOnNewDocument, script); err != nil {
				b.Fatal(err)
			}
			var ms []float64
			for b.Loop() {
				p.loadFragment("#playground")
				ms = append(ms, browsertest.Eval[float64](p.Page, "paintTime"))
				p.waitForResults() // In-flight runs would use CPU time during the next iteration.
			}
			reportLatencies(b, ms)
		})
	}
}
