package web

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"example.com/retrystorm/internal/dev/browsertest"
	"example.com/retrystorm/web/internal/api"
)

const (
	editableScenario = "name: small\nruns: 2\nduration: 10s\nclients: {count: 2, arrival: poisson, rate: 20}\nservice: {workers: 4, time: 20ms}\npolicy: {timeout: 1s} # shared\nstrategies: [constant, none]\n"
	trafficCSV       = "Time,requests/s\n2026-03-01 10:00:00,5\n2026-03-01 10:00:10,9\n2026-03-01 10:00:20,7\n"
)

func openEditableScenario(t *testing.T) *tab {
	p := openTab(t, served, encodeLink(t, map[string]any{"name": "small", "yaml": editableScenario}))
	p.waitForResults()
	return p
}

// The subtests reuse one tab to avoid page loads. Each opens a separate copy of editableScenario.
func TestFormControlsEditScenario(t *testing.T) {
	p := openTab(t, served, "#playground/shop")
	p.waitForResults()
	initialSection := p.getText(".section-menu") // The selected section persists across scenarios.
	for _, c := range []struct {
		name string
		test func(*testing.T, *tab)
	}{
		{"SliderDragAddsOneUndoEntryAndNoHistoryEntry", testSliderDragAddsOneUndoEntryAndNoHistoryEntry},
		{"RedoShortcutIgnoresCapsLock", testRedoShortcutIgnoresCapsLock},
		{"DiagramSelectsFormSection", testDiagramSelectsFormSection},
		{"InvalidValuePersistsAfterListAppend", testInvalidValuePersistsAfterListAppend},
		{"InvalidValueShowsErrorAndHidesResults", testInvalidValueShowsErrorAndHidesResults},
		{"OversizedUploadIsReportedAfterValidUpload", testOversizedUploadIsReportedAfterValidUpload},
		{"PanelAddsEditsRenamesAndRemovesStrategies", testPanelAddsEditsRenamesAndRemovesStrategies},
		{"MapPreservesInputsAndMarksStaleResult", testMapPreservesInputsAndMarksStaleResult},
		{"FitCreatesScenarioFromLoadTestLog", testFitCreatesScenarioFromLoadTestLog},
	} {
		p.runSubtest(t, c.name, func(t *testing.T, p *tab) {
			p.openLink(map[string]any{"name": c.name, "yaml": editableScenario})
			p.setValue(".section-menu", initialSection)
			c.test(t, p)
		})
	}
}

// waitForEdits waits until every pending edit is applied or rejected. It clicks "Copy link", which flushes the edit queue.
func (p *tab) waitForEdits() {
	p.tb.Helper()
	p.evalOnElement(".copy-link", `new Promise(done => {
		navigator.clipboard.writeText = async () => {};
		it.textContent = "";
		new MutationObserver(done).observe(it, {childList: true});
		it.click();
	})`)
}

// randomEditJS is a function that edits the form control selected by groupFraction and elementFraction, both in [0, 1).
const randomEditJS = `((groupFraction, elementFraction) => {
	const groups = [".variant", ".add", ".remove", ".name", "[type=range]", ".field > input:not([type=range], .name)", ".field > select", ".add-strategy, .adding button"]
		.map(selector => [...document.querySelectorAll(".controls fieldset :is(" + selector + ")")]).filter(all => all.length);
	const selectItem = (all, fraction) => all[Math.floor(fraction * all.length)];
	const it = selectItem(selectItem(groups, groupFraction), elementFraction), valueFraction = (elementFraction * 1000) % 1;
	if (it.matches("button")) return it.click(), it.outerHTML;
	if (it.matches("select")) it.selectedIndex = Math.floor(valueFraction * it.length);
	else if (it.matches("[type=range]")) it.valueAsNumber += valueFraction < 0.5 ? 1 : -1;
	else it.value = selectItem(["", "2", "1s", "wrong"], valueFraction);
	for (const type of ["input", "change", "keyup"]) it.dispatchEvent(new Event(type));
	return it.closest("[data-key]").dataset.key + "=" + it.value;
})`

func TestUndoRestoresOriginalTextAfterRandomEdits(t *testing.T) {
	p := openEditableScenario(t)
	p.clickElement("[data-tab=plan]") // The plan tab starts no simulation.
	random := rand.New(rand.NewPCG(1, 2))
	for _, length := range []int{1, 3, 8, 25} {
		var edits []string
		texts := map[string]bool{}
		for range length {
			p.runScript(fmt.Sprintf(`{
				const menu = document.querySelector(".section-menu");
				menu.selectedIndex = Math.floor(%g * menu.length);
				menu.dispatchEvent(new Event("change"));
				document.querySelector(".strategy-list details").open = true;
			}`, random.Float64()))
			edits = append(edits, browsertest.Eval[string](p.Page, fmt.Sprintf("%s(%g, %g)", randomEditJS, random.Float64(), random.Float64())))
			p.waitForEdits()
			texts[p.getText("textarea")] = true
		}
		edited := p.getText("textarea")
		clickButtonRepeatedly := func(button string) string {
			p.evalOnElement(button, fmt.Sprintf("Array.from({length: %d}, () => it.click())", length))
			p.waitForEdits()
			return p.getText("textarea")
		}
		if got := clickButtonRepeatedly(".undo"); got != editableScenario {
			t.Fatalf("after undoing %q, expected editableScenario, got:\n%s", edits, got)
		}
		if length > 3 && len(texts) < length/3 {
			t.Errorf("%d edits produced %d distinct texts, expected at least %d: %q", length, len(texts), length/3, edits)
		}
		if got := clickButtonRepeatedly(".redo"); len(texts) > 1 && got != edited {
			t.Errorf("after Redo, got:\n%s\nexpected:\n%s", got, edited)
		}
		clickButtonRepeatedly(".undo")
	}
}

func testSliderDragAddsOneUndoEntryAndNoHistoryEntry(t *testing.T, p *tab) {
	entries := p.evalOnElement("body", "history.length")
	for range 3 {
		p.evalOnElement(`[data-key="service.workers"] [type=range]`, `(it.valueAsNumber++, it.dispatchEvent(new Event("input")))`)
		p.waitForEdits()
	}
	p.waitForText("textarea", "workers: 7")
	p.focusElementWithTabKey(".undo")
	p.RunActions(chromedp.KeyEvent("z", chromedp.KeyModifiers(chromedp.ModifierCtrl)))
	p.waitForText("textarea", editableScenario)
	if now := p.evalOnElement("body", "history.length"); now != entries {
		t.Errorf("history.length is %s, expected %s", now, entries)
	}
}

func testPanelAddsEditsRenamesAndRemovesStrategies(t *testing.T, p *tab) {
	p.pressKeys("[data-tab=strategies]")
	p.setValue(".new-strategy", "linear")
	p.pressKeys(".add-strategy")
	p.pressKeys(`[data-key="strategies.linear"] summary`)

	timeout := formatControlSelector("strategies.linear.timeout")
	p.setValue(timeout, "7s")
	p.waitForText("textarea", "timeout: 7s")
	p.setValue(timeout, "")
	p.WaitUntil(formatQuerySelector(timeout) + `.placeholder === "1s"`)
	if text := p.getText("textarea"); strings.Count(text, "timeout") != 1 {
		t.Errorf("expected one timeout key after clearing the input, got:\n%s", text)
	}

	p.pressKeys(`[data-key="strategies.linear.budget"] .add`)
	p.setValue(formatControlSelector("strategies.linear.budget.kind"), "sliding")
	p.waitForText(formatControlSelector("strategies.linear.budget.ratio"), "0.2")
	p.pressKeys(`[aria-label="Remove budget"]`)
	p.WaitUntil(formatQuerySelector(`[data-key="strategies.linear.budget"] .add:focus`))

	p.setValue(`[data-key="strategies.linear"] .name`, "mine")
	p.WaitUntil(formatQuerySelector(formatControlSelector("strategies.mine.timeout")))
	p.pressKeys("[aria-label='Remove constant']")
	p.WaitUntil(`(cards => cards.includes("mine") && !cards.includes("constant"))(` + formatQuerySelector(".cards") + `.textContent)`)
}

func testDiagramSelectsFormSection(_ *testing.T, p *tab) {
	p.pressKeys(".diagram [value=service]")
	p.setValue(`[data-key="service.time"] .variant`, "lognormal")
	p.waitForText(formatControlSelector("service.time.sd"), "10ms")
	p.setValue(formatControlSelector("service.replicas"), "3")
	p.WaitUntil(`document.querySelectorAll(".diagram [value=service] i").length === 3`)
	p.clickElement(`[data-key="service.incidents"] .add`)
	p.clickElement(`[aria-label="Remove incidents.0"]`)
	p.WaitUntil("!" + formatQuerySelector(`[data-key="service.incidents.0"]`))

	p.clickElement(".add-dependencies")
	p.setValue(`[data-key="dependencies.dependency"] .name`, "db")
	p.waitForText(".diagram [aria-pressed=true]", "db")
	p.waitForText("textarea", "to: db")
}

func testInvalidValueShowsErrorAndHidesResults(t *testing.T, p *tab) {
	workers := formatControlSelector("service.workers")
	p.setValue(workers, "lots")
	p.setValue(formatControlSelector("clients.rate"), "30")
	p.waitForText("textarea", "rate: 30")
	p.waitForText(`[data-key="service.workers"] .problem`, "lots")
	if p.getText(workers) != "lots" || p.isVisible(".views .report") {
		t.Errorf("got input value %q, expected \"lots\" and a hidden report", p.getText(workers))
	}
	p.clickElement(".save-scenario")
	p.waitForText(".save-scenario", "Fix the invalid value")
	p.clickElement(".discard")
	p.waitForText(workers, "4")
	p.waitForResults()

	// The rejected policy.ceiling is applied after policy.floor is set below it.
	p.setValue(".section-menu", "policy")
	p.setValue(formatControlSelector("policy.ceiling"), "500us")
	p.waitForText("#refused", "floor")
	p.setValue(formatControlSelector("policy.floor"), "100us")
	p.waitForText("textarea", "ceiling: 500us")
}

func TestSaveIncludesUncommittedInput(t *testing.T) {
	p := openTab(t, served, "#playground/shop")
	p.waitForResults()
	p.typeValue(clientCountInput, "5")
	if got := p.captureDownload(".save-scenario"); !strings.Contains(got, "count: 5") {
		t.Errorf("expected count: 5 in the saved scenario, got:\n%s", got)
	}
	p.typeValue(clientCountInput, "6")
	if got := p.captureDownload(".save-report"); !strings.Contains(got, "6 of 6") {
		t.Error(`the saved report does not contain "6 of 6"`)
	}
	p.clickElement("[data-tab=yaml]")
	p.typeValue("textarea", editableScenario)
	if got := p.captureDownload(".save-scenario"); got != editableScenario {
		t.Errorf("expected the saved scenario to equal editableScenario, got:\n%s", got)
	}
}

func TestAttachmentsAreUsedExportedAndRestored(t *testing.T) {
	p := openEditableScenario(t)
	p.attachFile("load.csv", trafficCSV)
	p.setValue(".section-menu", "clients")
	p.setValue(`[data-key="clients.rate"] .variant`, "from a file")
	p.waitForText(formatControlSelector("clients.rate.file"), "load.csv")

	p.attachFile("app.yml", "resilience4j.retry:\n  instances:\n    cart: {maxAttempts: 2}\n    search: {maxAttempts: 7}\n")
	p.waitForText(".new-strategy optgroup:last-child", "app.yml#cartapp.yml#search")
	p.setValue(".new-strategy", "app.yml#search")
	p.clickElement(".add-strategy")
	p.waitForText(".cards", "app-yml-search")
	p.waitForResults()
	if got, expected := runCLI(t, "saved.html", writeFile(t, "saved.yaml", p.captureDownload(".save-scenario"))), p.getText(".cards"); !strings.Contains(
		browsertest.Eval[string](p.Page, fmt.Sprintf(`new DOMParser().parseFromString(%q, "text/html").body.textContent.replaceAll("\u00a0", " ")`, got)), expected) {
		t.Errorf("the CLI's report of the saved scenario does not contain: %s", expected)
	}
	if got := p.captureDownload(".attached .download"); got != trafficCSV {
		t.Errorf("downloaded %q, expected trafficCSV", got)
	}

	// Reset restores the link's scenario and its files.
	shared := p.getText("textarea")
	p.loadFragment(p.copyLink())
	p.setValue(formatControlSelector("service.workers"), "9")
	p.clickElement(".detach")
	p.waitForText("#scenario-problem", "is not attached")
	p.clickElement(".reset")
	p.waitForText(".attached", "load.csv")
	p.waitForText("textarea", shared)
}

func TestSessionPersistsAcrossReloadOrWarnsAtStorageQuota(t *testing.T) {
	generateRandomData := func(bytes int) string {
		data := make([]byte, bytes)
		_, _ = rand.NewChaCha8([32]byte{byte(bytes)}).Read(data) // ChaCha8.Read never returns an error.
		return string(data)
	}
	p := openTab(t, served, "#playground/shop")
	p.setValue(clientCountInput, "5")
	p.waitForText(".cards", "5 of 5")
	p.setValue(".picker select", "retry-after")
	p.waitForText("textarea", "name: retry-after")
	p.setValue(".picker select", "shop")
	p.waitForText("textarea", "name: shop")
	p.attachFile("big.csv", generateRandomData(3_300_000))
	p.reloadPage()
	p.waitForText(".attached", "big.csv")
	p.waitForText(clientCountInput, "5")
	p.pressKeys(".undo", kb.Enter, kb.Enter)
	p.waitForText("textarea", getBuiltinYAML("shop"))

	p.clickElement(".redo")
	p.attachFile("bigger.csv", generateRandomData(3_999_999))
	p.waitForText("#storage-warning", "a reload may lose it")
}

func TestReloadWithoutStorageRestoresStateFromURL(t *testing.T) {
	p := openTab(t, served, "#playground/shop")
	p.runScript("sessionStorage.clear(); Storage.prototype.setItem = () => { throw new Error() }")
	p.setValue(clientCountInput, "5")
	p.copyLink()
	p.reloadPage()
	p.waitForText(clientCountInput, "5")
}

func testMapPreservesInputsAndMarksStaleResult(t *testing.T, p *tab) {
	p.clickElement("[data-tab=map]")
	p.setValue(".x-key", "service.discipline")
	p.setValue(".y-key", "")
	p.setValue("[name=y]", "service.crash")
	p.setValue("[name=y_values]", "{above: 5, restart: 1s}, null")
	p.setValue(formatControlSelector("service.workers"), "5")
	p.waitForText("textarea", "workers: 5")
	p.clickElement(".map .primary")
	p.waitForText(".map .report", "service.discipline and service.crash")

	p.typeValue("[name=x_values]", "fifo, codel")
	p.WaitUntil(formatQuerySelector(".map .stale"))
	p.setValue(formatControlSelector("service.workers"), "6")
	p.waitForText("textarea", "workers: 6")
	p.waitForText(".map .out-of-date", "earlier values")
	p.clickElement(".save-report")
	p.waitForText(".save-report", "No result")
	if got := p.getText("[name=x_values]"); got != "fifo, codel" {
		t.Errorf("got x_values %q, expected \"fifo, codel\"", got)
	}
	p.clickElement(".map .primary")
	p.WaitUntil(formatQuerySelector(".map .report-view:not(.stale)"))
}

func testPickerGroupsScenariosByTopic(t *testing.T, p *tab) {
	if got := p.evalOnElement(".picker option[value=budget]", "it.parentElement.label"); got != "Defences in the client" {
		t.Errorf("got group %q for budget, expected Defences in the client", got)
	}
}

func TestStuckVerdictSuggestsRemedies(t *testing.T) {
	p := openTab(t, served, encodeLink(t, map[string]any{"name": "storm", "yaml": `{runs: 3, duration: 40s, clients: {count: 2, arrival: poisson, rate: 30},
		service: {workers: 2, time: 50ms, incidents: [{at: 5s, for: 5s, capacity: 0}]}, policy: {timeout: 1s}, strategies: {mine: {attempts: 3}}}`}))
	p.waitForText("button.advise", "What would fix mine?")
	p.clickElement("button.advise")
	p.clickElement(".offers button")
	p.waitForText("[data-tab=compare][aria-pressed=true]", "")
	p.waitForText(".views > .report-view .cards", "recovered")

	// The remedy inherits policy.timeout, like its base strategy.
	p.setValue(".section-menu", "policy")
	p.setValue(formatControlSelector("policy.timeout"), "3s")
	p.clickElement("[data-tab=strategies]")
	p.clickElement(`[data-key^="strategies.with-"] summary`)
	p.WaitUntil(formatQuerySelector(`[data-key^="strategies.with-"][data-key$=".timeout"] > input`) + `?.placeholder === "3s"`)
	if text := p.getText("textarea"); strings.Count(text, "timeout") != 1 {
		t.Errorf("expected timeout only in the policy block of:\n%s", text)
	}
}

func testFitCreatesScenarioFromLoadTestLog(t *testing.T, p *tab) {
	if p.isVisible("[data-tab=fit]") {
		t.Error("the Fit tab is visible without an attached measurement file, expected it to be hidden")
	}
	// A JMeter log with a rate of 20 requests/s and a latency of 40 ms.
	log := "timeStamp,elapsed,label,responseCode,success\n"
	for i := range 400 {
		log += fmt.Sprintf("%d,40,home,200,true\n", 1_700_000_000_000+50*i)
	}
	p.RunActions(chromedp.SetUploadFiles(".open input", []string{writeFile(t, "results.jtl", log)}))
	p.clickElement(".fit .offers button")
	p.waitForText(".picker select", "fitted.yaml")
	p.waitForText("textarea", "40ms")
	p.waitForResults()
}

func testInvalidValuePersistsAfterListAppend(t *testing.T, p *tab) {
	p.setValue(".section-menu", "service")
	p.clickElement(`[data-key="service.incidents"] > form .add`)
	p.setValue(formatControlSelector("service.incidents.0.for"), "ages")
	p.clickElement(`[data-key="service.incidents"] > form .add`)
	p.WaitUntil(formatQuerySelector(`[data-key="service.incidents.1"]`))
	if got := p.getText(formatControlSelector("service.incidents.0.for")); got != "ages" {
		t.Errorf("got value %q, expected \"ages\"", got)
	}
}

func TestEditorRemainsVisibleAfterYAMLBecomesValid(t *testing.T) {
	p := openTab(t, served, encodeLink(t, map[string]any{"name": "broken", "yaml": "srvice: 1"}))
	p.waitForText("#yaml-problem", "srvice")
	p.typeValue("textarea", editableScenario)
	p.waitForResults()
	if !p.isVisible("textarea") {
		t.Error("the focused textarea is hidden, expected it to be visible")
	}
}

func testOversizedUploadIsReportedAfterValidUpload(t *testing.T, p *tab) {
	files := []string{writeFile(t, "load.csv", trafficCSV), writeFile(t, "huge.csv", strings.Repeat("x", api.MaxFileBytes+1))}
	p.RunActions(chromedp.SetUploadFiles(".attach input", files))
	p.waitForText(".attached", "To use it as traffic")
	if got := p.getText(".picker > .problem"); !strings.Contains(got, "huge.csv has 4000001 bytes") {
		t.Errorf("got message %q, expected a size error for huge.csv", got)
	}
	p.clickElement(".detach")
	p.WaitUntil(formatQuerySelector(".picker > .problem:empty"))
}

func testRedoShortcutIgnoresCapsLock(t *testing.T, p *tab) {
	p.setValue(formatControlSelector("service.workers"), "9")
	p.clickElement(".undo")
	p.runScript(`dispatchEvent(new KeyboardEvent("keydown", {key: "Y", ctrlKey: true}))`)
	p.waitForEdits()
	if got := p.getText(formatControlSelector("service.workers")); got != "9" {
		t.Errorf("got %s workers, expected 9", got)
	}
}
