package web

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"example.com/retrystorm/internal/dev/browsertest"
	"example.com/retrystorm/scenarios"
)

// buildDirectory is the temporary directory for the build outputs of all tests.
var buildDirectory string

func TestMain(m *testing.M) {
	var err error
	if buildDirectory, err = os.MkdirTemp("", "playground"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(buildDirectory)
	defer browsertest.StopChromium()
	m.Run()
}

// newCachedBuild returns a function that runs go with the arguments from buildArgs on its first call, and returns the path of
// the output file name.
func newCachedBuild(name string, buildArgs func(path string) []string) func(testing.TB) string {
	build := sync.OnceValues(func() ([]byte, error) {
		return exec.Command("go", buildArgs(filepath.Join(buildDirectory, name))...).CombinedOutput()
	})
	return func(tb testing.TB) string {
		tb.Helper()
		if out, err := build(); err != nil {
			tb.Fatalf("%v\n%s", err, out)
		}
		return filepath.Join(buildDirectory, name)
	}
}

// isCI enables release compression of the single file, which is slower than all the tests that load the file.
var isCI = os.Getenv("CI") == "true"

var (
	buildSingleFile = newCachedBuild("playground.html", func(path string) []string {
		return []string{"run", "./single", "-o", path, "-fast=" + strconv.FormatBool(!isCI)}
	})
	buildSimulateBinary = newCachedBuild("simulate.exe", func(path string) []string {
		return []string{"build", "-pgo=off", "-ldflags=-s -w", "-o", path, "../cmd/simulate"}
	})
)

// deployment is a hosting mode of the page: the HTTP server or the single file.
type deployment struct {
	name   string
	getURL func(testing.TB) string
}

var (
	served = deployment{"served", func(tb testing.TB) string { return startServer(tb, defaultLimits) + "/" }}
	single = deployment{"single", func(tb testing.TB) string { return browsertest.FormatFileURL(buildSingleFile(tb)) }}
)

// runTestInBothDeployments runs test on the served page and on the single file, each loaded with the URL fragment.
func runTestInBothDeployments(t *testing.T, fragment string, test func(*testing.T, *tab)) {
	t.Parallel()
	for _, f := range []deployment{served, single} {
		t.Run(f.name, func(t *testing.T) { test(t, openTab(t, f, fragment)) })
	}
}

// tab is a browser tab with methods that simulate user input.
type tab struct {
	*browsertest.Page
	tb      testing.TB
	address string
}

// openTab marks tb as parallel, and loads the URL of f with fragment. tb fails if the page requests a URL outside its base URL.
func openTab(tb testing.TB, f deployment, fragment string) *tab {
	if testing.Short() {
		tb.Skip("skipping a browser test with -short")
	}
	if t, ok := tb.(*testing.T); ok {
		t.Parallel()
	}
	address := f.getURL(tb) // Cleanups run in reverse order, so the page closes before its server stops.
	p := &tab{Page: browsertest.Open(tb, address+fragment), tb: tb, address: address}
	tb.Cleanup(func() {
		for _, request := range p.ListRequests() {
			if !strings.HasPrefix(request, p.address) {
				tb.Errorf("the page requested %s, expected only URLs under %s", request, p.address)
			}
		}
	})
	return p
}

// runSubtest runs test as the sequential subtest name of t. It reuses p to avoid a page load.
func (p *tab) runSubtest(t *testing.T, name string, test func(*testing.T, *tab)) {
	p.RunSubtest(t, name, func(t *testing.T) { test(t, &tab{Page: p.Page, tb: t, address: p.address}) })
}

// loadFragment clears sessionStorage and loads p.address with fragment, to simulate opening a link in a new tab.
func (p *tab) loadFragment(fragment string) {
	browsertest.Eval[bool](p.Page, `location.href !== "about:blank" && (sessionStorage.clear(), Storage.prototype.setItem = () => {}, true)`)
	p.RunActions(chromedp.Navigate("about:blank"), chromedp.Navigate(p.address+fragment))
}

func (p *tab) reloadPage() {
	p.RunActions(chromedp.Reload())
}

// runScript evaluates the JavaScript in statement, and discards its value.
func (p *tab) runScript(statement string) {
	p.tb.Helper()
	browsertest.Eval[bool](p.Page, statement+"; true")
}

// openLink navigates to a share link for state without a page load, and waits for its results.
func (p *tab) openLink(state map[string]any) {
	p.tb.Helper()
	p.runScript(fmt.Sprintf("location.hash = %q", encodeLink(p.tb, state)))
	p.WaitUntil(fmt.Sprintf("%s?.value === %q", formatQuerySelector(".picker select"), state["name"]))
	p.waitForResults()
}

// encodeLink returns the URL fragment of a share link that encodes state.
func encodeLink(tb testing.TB, state map[string]any) string {
	var compressed bytes.Buffer
	w := zlib.NewWriter(&compressed)
	if err := errors.Join(json.NewEncoder(w).Encode(state), w.Close()); err != nil {
		tb.Fatal(err)
	}
	return "#v3." + base64.RawURLEncoding.EncodeToString(compressed.Bytes())
}

func getBuiltinYAML(name string) string {
	all := scenarios.Builtins()
	return all[slices.IndexFunc(all, func(b scenarios.Builtin) bool { return b.Name == name })].YAML
}

// formatControlSelector returns the CSS selector of the input or select element for key.
func formatControlSelector(key string) string {
	return fmt.Sprintf("[data-key=%q] > :is(input, select)", key)
}

func formatQuerySelector(selector string) string {
	return "document.querySelector(" + strconv.Quote(selector) + ")"
}

// evalOnElement waits for an element that matches selector, binds it to the variable "it", and returns the value of expression.
func (p *tab) evalOnElement(selector, expression string) string {
	p.tb.Helper()
	// script returns an empty array if no element matches selector, so an existing element requires only one round trip.
	script := fmt.Sprintf("(async it => it ? [String(await (%s))] : [])(%s)", expression, formatQuerySelector(selector))
	for {
		if values := browsertest.Eval[[]string](p.Page, script); len(values) > 0 {
			return values[0]
		}
		p.WaitUntil(formatQuerySelector(selector))
	}
}

// elementTextJS evaluates to the value of a form control, or the text content of any other element.
const elementTextJS = `it.matches("input, select, textarea") ? it.value : it.textContent.replaceAll("\u00a0", " ")`

func (p *tab) getText(selector string) string {
	p.tb.Helper()
	return p.evalOnElement(selector, elementTextJS)
}

// waitForText waits until the text of the element that matches selector contains substring.
func (p *tab) waitForText(selector, substring string) {
	p.tb.Helper()
	p.WaitUntil(fmt.Sprintf("(it => it && (%s).includes(%q))(%s)", elementTextJS, substring, formatQuerySelector(selector)))
}

// reachableSelectors is the set of selectors that any test has focused with the Tab key.
var reachableSelectors sync.Map

// focusElementWithTabKey focuses the element that matches selector. The first call for a selector uses only Tab and Shift+Tab,
// to assert that the element is reachable. Later calls try focus() first, which is faster.
func (p *tab) focusElementWithTabKey(selector string) {
	p.tb.Helper()
	if _, isReachable := reachableSelectors.Load(selector); isReachable {
		p.evalOnElement(selector, "it.tabIndex >= 0 && it.focus()")
	}
	const focusPosition = `it === document.activeElement ? "here" :
		it.compareDocumentPosition(document.activeElement) === Node.DOCUMENT_POSITION_FOLLOWING ? "after" : "before"`
	for range 100 {
		switch p.evalOnElement(selector, focusPosition) {
		case "here":
			reachableSelectors.Store(selector, true)
			return
		case "after":
			p.RunActions(chromedp.KeyEvent(kb.Tab, chromedp.KeyModifiers(chromedp.ModifierShift)))
		default:
			p.RunActions(chromedp.KeyEvent(kb.Tab))
		}
	}
	p.tb.Fatalf("%s has no focus after 100 Tab key presses", selector)
}

// pressKeys focuses the element that matches selector, and sends keys, or Enter if keys is empty.
func (p *tab) pressKeys(selector string, keys ...string) {
	p.tb.Helper()
	if p.focusElementWithTabKey(selector); len(keys) == 0 {
		keys = []string{kb.Enter}
	}
	p.RunActions(chromedp.KeyEvent(strings.Join(keys, "")))
}

// setValue assigns value to the element that matches selector, and dispatches input and change events.
func (p *tab) setValue(selector, value string) {
	p.tb.Helper()
	p.evalOnElement(selector, fmt.Sprintf(`(it.value = %q, ["input", "change"].map(type => it.dispatchEvent(new Event(type, {bubbles: true}))))`, value))
}

// clickElement clicks the element that matches selector without focusing it, like a tap in some mobile browsers.
func (p *tab) clickElement(selector string) {
	p.tb.Helper()
	p.evalOnElement(selector, "it.click()")
}

// typeValue focuses the input that matches selector, assigns value, and dispatches an input event but no change event.
func (p *tab) typeValue(selector, value string) {
	p.tb.Helper()
	p.evalOnElement(selector, fmt.Sprintf(`(it.focus(), it.value = %q, it.dispatchEvent(new Event("input", {bubbles: true})))`, value))
}

func (p *tab) attachFile(name, content string) {
	p.tb.Helper()
	path := writeFile(p.tb, name, content)
	p.RunActions(chromedp.SetUploadFiles(".attach input", []string{path}))
	p.waitForText(".attached", name)
}

func (p *tab) isVisible(selector string) bool {
	p.tb.Helper()
	return p.evalOnElement(selector, "it.checkVisibility({visibilityProperty: true})") == "true"
}

// selectScenario selects the built-in scenario name, and waits for its results.
func (p *tab) selectScenario(name string) {
	p.tb.Helper()
	p.WaitUntil(formatQuerySelector(".picker option"))
	p.setValue(".picker select", name)
	p.waitForText("textarea", "name: "+name)
	p.waitForResults()
}

func (p *tab) waitForResults() {
	p.tb.Helper()
	p.WaitUntil(formatQuerySelector(".status[data-state=done]"))
}

// copyLink clicks "Copy link", and returns the fragment of the copied URL.
func (p *tab) copyLink() string {
	p.tb.Helper()
	return strings.TrimPrefix(p.evalOnElement(".copy-link", "new Promise(copy => (navigator.clipboard.writeText = async text => copy(text), it.click()))"), p.address)
}

// captureDownload clicks the button that matches selector, and returns the content of the downloaded file.
func (p *tab) captureDownload(selector string) string {
	p.tb.Helper()
	return p.evalOnElement(selector, `new Promise(resolve => {
		const { createObjectURL } = URL;
		URL.createObjectURL = blob => (URL.createObjectURL = createObjectURL, resolve(blob.text()), "#");
		HTMLAnchorElement.prototype.click = () => {};
		it.click();
	})`)
}

// runCLI runs simulate with args and -o output, and returns the content of the output file.
func runCLI(t *testing.T, output string, args ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), output)
	if out, err := exec.Command(buildSimulateBinary(t), append(args, "-o", path)...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return readFile(t, path)
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func writeFile(tb testing.TB, name, content string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		tb.Fatal(err)
	}
	return path
}
