// Package browsertest opens pages in Chromium and Firefox for tests.
package browsertest

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
)

// waitTimeout is the timeout of every wait. It allows for slow execution under high CPU load.
const waitTimeout = 2 * time.Minute

// Page is a tab in the shared Chromium, with separate cookies, storage and cache. Its methods call tb.Fatal on an error.
type Page struct {
	Ctx context.Context // the context for chromedp actions

	tb       testing.TB
	mu       sync.Mutex
	errors   []string
	requests []string
}

// Open loads address in a new browser context at 1280 x 800, with the light colour scheme and reduced motion.
// The test's cleanup closes the context, and fails the test if the console logged an error.
// Without a browser on PATH it skips the test, unless CI is true. The package's TestMain must call [StopChromium].
func Open(tb testing.TB, address string) *Page {
	tb.Helper()
	ctx, stop := context.WithTimeout(getChromium(tb), 5*waitTimeout)
	tb.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx, chromedp.WithNewBrowserContext())
	p := &Page{Ctx: ctx, tb: tb}
	tb.Cleanup(func() {
		stop()
		for _, message := range p.TakeErrors() {
			tb.Errorf("got the console error %q, expected none", message)
		}
	})
	p.RunActions()
	p.recordEvents()
	// Tests run in parallel, so focus is emulated for each page.
	_, err := chromedp.Call(p.Ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	p.requireNoError(err)
	p.SetViewport(1280, 800, false)
	p.RunActions(chromedp.Navigate(address))
	return p
}

// findBrowser returns the path of the first executable in names that is on PATH.
func findBrowser(tb testing.TB, names ...string) string {
	tb.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") == "true" {
		tb.Fatalf("%s is not on PATH, expected it to be installed because CI is true", names[0])
	}
	tb.Skipf("%s is not on PATH: install it to run the browser tests", names[0])
	return ""
}

func (p *Page) recordEvents() {
	console := chromedp.Console(p.Ctx)
	go func() {
		for message, err := range console {
			if err != nil {
				return
			}
			if message.Type == chromedp.ConsoleError || message.Type == chromedp.ConsoleException {
				p.appendLogEntry(&p.errors, message.Text)
			}
		}
	}()
	p.requireNoError(chromedp.Listen(p.Ctx, func(event any) {
		if sent, ok := event.(*network.EventRequestWillBeSent); ok {
			if scheme, _, _ := strings.Cut(sent.Request.URL, ":"); scheme != "data" && scheme != "blob" {
				p.appendLogEntry(&p.requests, sent.Request.URL)
			}
		}
	}))
}

func (p *Page) appendLogEntry(list *[]string, item string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	*list = append(*list, item)
}

// TakeErrors returns and clears the recorded console errors, so that they do not fail the test.
func (p *Page) TakeErrors() (messages []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	messages = p.errors
	p.errors = nil
	return messages
}

// ListRequests returns the URLs that the page has requested, including its own and excluding data: and blob: URLs.
func (p *Page) ListRequests() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

func (p *Page) requireNoError(err error) {
	p.tb.Helper()
	if err != nil {
		p.tb.Fatal(err)
	}
}

// RunSubtest runs test as a sequential subtest of t in this tab, and reports the page's failures to that subtest.
func (p *Page) RunSubtest(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(subtest *testing.T) {
		p.tb = subtest
		defer func() { p.tb = t }()
		test(subtest)
	})
}

// RunActions runs actions in order in the tab.
func (p *Page) RunActions(actions ...chromedp.Action[chromedp.Void]) {
	p.tb.Helper()
	p.requireNoError(chromedp.Do(p.Ctx, actions...))
}

// Eval returns the value of the JavaScript expression in p, and awaits it if it is a promise.
func Eval[T any](p *Page, expression string) T {
	p.tb.Helper()
	value, err := chromedp.Run(p.Ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	p.requireNoError(err)
	return value
}

// pollInPage is JavaScript that reports whether an expression becomes truthy within 100 polls at 10 ms intervals. Polling in
// the page uses less CPU time than a DevTools round trip for each check.
const pollInPage = `(async isTrue => {
	for (let i = 0; i < 100; i++) {
		if (isTrue()) return true;
		await new Promise(resolve => setTimeout(resolve, 10));
	}
	return false;
})(() => Boolean(%s))`

// WaitUntil polls the JavaScript expression until it is truthy, and fails the test after waitTimeout.
func (p *Page) WaitUntil(expression string) {
	p.tb.Helper()
	pollUntil(p.tb, expression, func() bool { return Eval[bool](p, fmt.Sprintf(pollInPage, expression)) })
}

func pollUntil(tb testing.TB, description string, condition func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(waitTimeout); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("timed out after %v waiting for %s", waitTimeout, description)
		}
	}
}

// SetViewport sets the viewport to width x height pixels, and selects the dark colour scheme if dark is true.
func (p *Page) SetViewport(width, height int64, dark bool) {
	p.tb.Helper()
	scheme := "light"
	if dark {
		scheme = "dark"
	}
	_, err := chromedp.Call(p.Ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{
		{Name: "prefers-color-scheme", Value: scheme}, {Name: "prefers-reduced-motion", Value: "reduce"},
	}})
	p.requireNoError(err)
	p.RunActions(chromedp.EmulateViewport(width, height))
}

// SaveScreenshot writes a full-page PNG image to path.
func (p *Page) SaveScreenshot(path string) {
	p.tb.Helper()
	png, err := chromedp.Run(p.Ctx, chromedp.FullScreenshot(100))
	p.requireNoError(err)
	p.requireNoError(os.WriteFile(path, png, 0o600))
}

// FormatFileURL returns the file: URL of path, which must be absolute.
func FormatFileURL(path string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()
}
