package web

import (
	"os"
	"testing"

	"example.com/retrystorm/internal/dev/browsertest"
)

// accessibilityViolationsJS lists the serious and critical axe-core violations, and the containers that overflow horizontally.
const accessibilityViolationsJS = `axe.run({ resultTypes: ["violations"], preload: false }).then(({ violations }) => [
	...violations.filter(v => ["serious", "critical"].includes(v.impact)).flatMap(v => v.nodes.map(n => v.id + ": " + n.html.slice(0, 200))),
	...[...document.querySelectorAll("html, .controls, .views")].filter(e => e.scrollWidth > e.clientWidth).map(e => "horizontal overflow: " + e.cloneNode().outerHTML),
])`

func TestViewsHaveNoAccessibilityViolationsOrOverflow(t *testing.T) {
	axe, err := os.ReadFile("../tools/node_modules/axe-core/axe.min.js")
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip("axe-core is not installed: run npm ci --prefix tools")
	}
	p := openTab(t, served, "")
	browsertest.Eval[bool](p.Page, string(axe)+"; true")
	assertViewAccessible := func(view string) {
		for _, screen := range []struct {
			width, height int64
			dark          bool
		}{{390, 844, true}, {1280, 720, false}} {
			p.SetViewport(screen.width, screen.height, screen.dark)
			p.WaitUntil(`[...document.querySelectorAll(".plot svg")].every(svg => svg.clientWidth <= svg.closest(".plot").clientWidth)`)
			for _, violation := range browsertest.Eval[[]string](p.Page, accessibilityViolationsJS) {
				t.Errorf("%s, %+v: %s", view, screen, violation)
			}
		}
	}

	p.WaitUntil(formatQuerySelector(".lesson[data-state=done]"))
	assertViewAccessible("lesson question")
	p.pressKeys(".choices button")
	assertViewAccessible("lesson answer")

	p.pressKeys(".what-if")
	p.waitForResults()
	assertViewAccessible("sliders")
	p.pressKeys(".diagram [value=service]")
	assertViewAccessible("settings and comparison")

	p.pressKeys("[data-tab=watch]")
	p.pressKeys("[data-tab=strategies]")
	p.pressKeys(".strategy-list summary")
	assertViewAccessible("strategies and player")

	p.pressKeys("[data-tab=yaml]")
	p.pressKeys("[data-tab=map]")
	p.setValue("[name=x_values]", "2, 3")
	p.pressKeys(".map .primary")
	p.WaitUntil(formatQuerySelector(".map .report"))
	assertViewAccessible("YAML and map")

	p.pressKeys("[data-tab=plan]")
	p.setValue("[name=needs]", "nonsense > 1")
	p.pressKeys(".plan .primary")
	p.waitForText(".plan .problem", "nonsense")
	assertViewAccessible("invalid plan")

	p.setValue("textarea", "clients: [")
	p.waitForText("#yaml-problem", "line")
	assertViewAccessible("invalid YAML")
}
