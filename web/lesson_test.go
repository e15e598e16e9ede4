package web

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/dev/browsertest"
	"example.com/retrystorm/internal/evaluation/metrics"
)

// lessonSteps lists each step's expected answer, and one metric in its text to compare with the CLI's value.
var lessonSteps = []struct{ scenario, answer, strategy, metric string }{
	{"shop", "All of them", "exponential", "peak_simultaneous"},
	{"recovery", "Hardly any", "exponential+jitter", "finished_ms"},
	{"metastable", "Never", "bounded-queue", "success_rate"},
	{"budget", "More than without a budget", "token-budget", "recovery_ms"},
	{"layers", "Several dozen", "budget-in-each", "services.database.load_per_request"},
	{"double-charge", "One in every few payments", "retry", "duplicates"},
	{"bad-replica", "A few in a hundred", "retry", "final_success_rate"},
	{"let-traffic-back", "The storm starts again", "gradually", "final_success_rate"},
}

func formatCLIMetric(t *testing.T, scenario, strategy, path string) string {
	var result experiment.Result
	if err := json.Unmarshal([]byte(runCLI(t, "result.json", scenario, "--strategies", strategy)), &result); err != nil {
		t.Fatal(err)
	}
	all := metrics.ListForConfig(&result.Scenario.Config)
	m := &all[slices.IndexFunc(all, func(m metrics.Metric) bool { return m.Path() == path })]
	metric, _ := result.Strategies[0].FindMetric(path)
	return m.Unit.Format(float64(metric.Mean))
}

func TestLessonIsKeyboardNavigableAndMatchesCLI(t *testing.T) {
	p := openTab(t, served, "")
	for _, step := range lessonSteps {
		p.WaitUntil(formatQuerySelector(".lesson[data-state=done]:not(.revealed)"))
		if shown := p.getText(".reveal") + p.evalOnElement(".strategy-buttons", `[...it.querySelectorAll("b")].map(b => b.textContent).join("")`); strings.Trim(shown, "?") != "" {
			t.Errorf("%s: got %q before a choice was submitted, expected no results", step.scenario, shown)
		}
		p.pressKeys(".choices button")
		if got := p.getText(".choices .right"); got != step.answer {
			t.Errorf("%s: the answer is %q, expected %q", step.scenario, got, step.answer)
		}
		text, expected := p.getText(".reveal"), formatCLIMetric(t, step.scenario, step.strategy, step.metric)
		if !strings.Contains(text, expected) || strings.Contains(text, "–") {
			t.Errorf("%s: expected %s and no missing metric value in: %s", step.scenario, expected, text)
		}
		p.assertNoOverflow(step.scenario)
		p.pressKeys(".next")
	}
	p.waitForText(".picker select", "recovery")
}

// overflowingElementsJS lists the lesson's elements whose content overflows.
const overflowingElementsJS = `[document.documentElement, ...document.querySelectorAll(".lesson :is(button, .gauge, .service, .services, .counters *, .crowd p, .people span)")]
	.filter(it => it.clientWidth > 0 && (it.scrollWidth > it.clientWidth + 1 || it.matches(".services, .people span") && it.scrollHeight > it.clientHeight + 1))
	.map(it => it.className + ": " + it.textContent.slice(0, 60))`

func (p *tab) assertNoOverflow(stepName string) {
	p.tb.Helper()
	for _, width := range []int64{320, 860, 1024, 1280} {
		p.SetViewport(width, 720, false)
		for _, text := range browsertest.Eval[[]string](p.Page, overflowingElementsJS) {
			p.tb.Errorf("step %s at width %d px: content overflows in %s", stepName, width, text)
		}
	}
}

func TestStepControlsUpdatePlayerCounters(t *testing.T) {
	p := openTab(t, served, "#lesson/shop")
	p.WaitUntil(formatQuerySelector(".lesson[data-state=done]"))
	p.pressKeys(".choices button")
	// With reduced motion, the player seeks to the end and does not autoplay.
	p.waitForText(".simultaneous dd", "3 of 3")
	p.waitForText(".people", "stored cart")
	if label := p.getText(".play"); label != "Replay" {
		t.Errorf("got button label %q, expected Replay", label)
	}

	p.pressKeys(".track input", kb.Home)
	p.waitForText(".simultaneous dd", "0 of 3")
	for _, retry := range []string{"200 ms", "600 ms", "1,400 ms", "3,000 ms"} {
		p.pressKeys(".step")
		p.waitForText(".clock", retry)
	}
	p.waitForText(".counters", "Attempts15")
	p.pressKeys(".step-back")
	p.waitForText(".counters", "Attempts12")

	p.pressKeys(".strategy-buttons button:last-child")
	p.waitForText(".simultaneous dd", "1 of 3")
}

func TestPlayerLabelsServiceWithoutGoodputAsOverloaded(t *testing.T) {
	p := openTab(t, served, "#lesson/storm")
	p.submitFirstChoice("storm")
	p.waitForText(".health", "overloaded")
	p.pressKeys(".strategy-buttons button:last-child")
	p.waitForText(".health", "up")
}

func TestSpaceKeyPausesPlayback(t *testing.T) {
	p := openTab(t, served, "#lesson/layers")
	p.disableReducedMotion()
	p.WaitUntil(formatQuerySelector(".lesson[data-state=done]"))
	p.pressKeys(".choices button")
	p.WaitUntil(formatQuerySelector(".track input") + ".valueAsNumber > 0")
	p.RunActions(chromedp.KeyEvent(" ")) // The choice button is the active element.
	p.waitForText(".play", "Play")
	later := "new Promise(resolve => requestAnimationFrame(() => requestAnimationFrame(() => resolve(" + elementTextJS + "))))"
	if paused, then := p.getText(".clock"), p.evalOnElement(".clock", later); paused != then {
		t.Errorf("the clock is %s two frames after the pause, expected %s", then, paused)
	}
}

func (p *tab) disableReducedMotion() {
	p.tb.Helper()
	motion := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-reduced-motion", Value: "no-preference"}}}
	if _, err := chromedp.Call(p.Ctx, emulation.SetEmulatedMedia, motion); err != nil {
		p.tb.Fatal(err)
	}
}

// submitFirstChoice waits for the first results of the lesson step with the ID step, and clicks its first choice button.
func (p *tab) submitFirstChoice(step string) {
	p.tb.Helper()
	p.WaitUntil(formatQuerySelector(".lesson[data-step=" + step + "]:not([data-state=loading])"))
	p.clickElement(".choices button")
	p.WaitUntil(formatQuerySelector(".revealed"))
}

func TestHistoryNavigationPreservesLessonAndPlaygroundState(t *testing.T) {
	p := openTab(t, served, "#lesson/shop")
	p.submitFirstChoice("shop")
	p.pressKeys(".strategy-buttons button:nth-child(2)")
	p.pressKeys(".track input", kb.Home)
	p.pressKeys(".step", kb.Enter, kb.Enter)
	p.waitForText(".clock", "400 ms")

	p.pressKeys(".what-if")
	p.waitForResults()
	p.pressKeys("[data-tab=watch]")
	p.waitForText(".playground .strategy-buttons [aria-pressed=true]", "constant")
	for _, clients := range []string{"5", "6"} {
		p.setValue(clientCountInput, clients)
		p.waitForText(".simultaneous dd", "of "+clients)
		p.copyLink()
	}

	p.runScript("history.back()")
	p.waitForText(".lesson .strategy-buttons [aria-pressed=true]", "constant")
	p.waitForText(".lesson .clock", "400 ms")
	p.runScript("history.forward()")
	p.waitForText(clientCountInput, "6")
	p.runScript("history.back()")
	p.pressKeys(".next")
	p.WaitUntil(formatQuerySelector("[data-step=crowd]"))
	p.clickElement(`header [href="#playground"]`)
	p.waitForText(clientCountInput, "6")
}

func TestURLFragmentSelectsLessonStep(t *testing.T) {
	p := openTab(t, served, "")
	p.clickElement(".steps a:nth-child(2)")
	p.WaitUntil(formatQuerySelector("[data-step=crowd]"))
	p.runScript("history.back()")
	p.WaitUntil(formatQuerySelector("[data-step=shop]"))
	p.runScript(`location.hash = "lesson/strom"`)
	p.waitForText("#page-problem", "no step named “strom”")
}

func TestRetryButtonRepeatsFailedCall(t *testing.T) {
	const disableFetch, restoreFetch = "window.realFetch ??= fetch; fetch = () => Promise.reject(new TypeError())", "fetch = realFetch"
	p := openTab(t, served, "#playground/shop")
	p.waitForResults()
	p.runScript(disableFetch + `; location.hash = "lesson/shop"`)
	p.clickElement(".choices button")
	p.waitForText("#lesson-problem", "is unreachable")
	if got := p.getText(".reveal"); got != "" {
		t.Errorf("got explanation %q after a failed call, expected none", got)
	}
	p.runScript(restoreFetch)
	p.clickElement("#lesson-problem .retry")
	p.waitForText(".reveal", "3 of 3")

	p.runScript(disableFetch + `; location.hash = "playground/retry-after"`)
	p.waitForText("#scenario-problem", "is unreachable")
	p.runScript(restoreFetch)
	p.clickElement("#scenario-problem .retry")
	p.waitForText(".report h1", "retry-after")
}

func TestPageDownDisplaysAnswerBeforeNextStep(t *testing.T) {
	p := openTab(t, served, "")
	p.WaitUntil(formatQuerySelector(".lesson[data-state=done]"))
	p.RunActions(chromedp.KeyEvent(kb.PageDown))
	p.waitForText("[data-step=shop] .choices .right", "All of them")
	p.waitForText(".attempts dd", "15")
	p.RunActions(chromedp.KeyEvent(kb.PageDown))
	p.WaitUntil(formatQuerySelector("[data-step=crowd]:not(.revealed)"))
	p.RunActions(chromedp.KeyEvent(kb.PageUp))
	p.WaitUntil(formatQuerySelector("[data-step=shop].revealed"))
	p.pressKeys(".start-over")
	p.WaitUntil(formatQuerySelector("[data-step=shop]:not(.revealed)"))
	p.waitForText(".counters", "Attempts3Served")
}

func TestMobileViewportShowsFeedbackAndScrollsOnSwipe(t *testing.T) {
	p := openTab(t, served, "")
	p.RunActions(chromedp.EmulateViewport(390, 664, chromedp.EmulateMobile, chromedp.EmulateTouch))
	p.submitFirstChoice("shop")
	for _, feedback := range []string{".choices .right", ".reveal"} {
		if p.evalOnElement(feedback, "(box => box.top >= 0 && box.bottom <= innerHeight)(it.getBoundingClientRect())") != "true" {
			t.Errorf("%s is outside the viewport", feedback)
		}
	}

	dispatchSwipe := func(dx, dy float64) {
		y := browsertest.Eval[float64](p.Page, "(it => (it.scrollIntoView({block: 'center'}), it.getBoundingClientRect().y + 50))("+formatQuerySelector(".track")+")")
		p.runScript("window.scrolled = scrollY")
		dispatchTouch := func(kind input.DispatchTouchEventType, points ...*input.TouchPoint) {
			event := input.DispatchTouchEventParams{Type: kind, TouchPoints: append([]*input.TouchPoint{}, points...)}
			if _, err := chromedp.Call(p.Ctx, input.DispatchTouchEvent, event); err != nil {
				t.Fatal(err)
			}
		}
		dispatchTouch("touchStart", &input.TouchPoint{X: 200, Y: y})
		for _, fraction := range []float64{0.05, 0.3, 0.6, 1} {
			dispatchTouch("touchMove", &input.TouchPoint{X: 200 + fraction*dx, Y: y + fraction*dy})
		}
		dispatchTouch("touchEnd")
	}
	dispatchSwipe(-190, 0)
	p.waitForText(".counters", "Attempts3Served")
	// Test scrolling last, because momentum scrolling would move the track away from the next touch point.
	before := p.getText(".clock")
	dispatchSwipe(5, 150)
	p.WaitUntil("scrollY < scrolled")
	if now := p.getText(".clock"); now != before {
		t.Errorf("the clock is %s after a vertical swipe, expected %s", now, before)
	}
}
