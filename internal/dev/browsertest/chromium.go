package browsertest

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
)

// disabledFeatures replaces chromedp's list. Each browser context opens a window, for which Chromium would
// otherwise start renderer processes for the address bar, the toolbar and the next navigation.
const disabledFeatures = "Translate,BlinkGenPropertyTrees,SpareRendererForSitePerProcess," +
	"WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,InitialWebUI,WebUIReloadButton,PreloadTopChromeWebUI"

// chromium is the browser process that all tests of a test binary share.
var chromium struct {
	once sync.Once
	ctx  context.Context
	stop func()
	err  error
}

// getChromium returns the context of the shared browser, which the first call starts.
func getChromium(tb testing.TB) context.Context {
	tb.Helper()
	program := findBrowser(tb, "chromium", "chromium-browser", "google-chrome", "chrome")
	chromium.once.Do(func() {
		options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
			chromedp.ExecPath(program), chromedp.WSURLReadTimeout(waitTimeout), chromedp.DisableGPU, chromedp.Flag("disable-component-update", true),
			chromedp.Flag("disable-features", disabledFeatures))
		allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
		chromium.ctx, _ = chromedp.NewContext(allocator) // stopAllocator cancels it too.
		chromium.stop = func() {
			_ = chromedp.Cancel(chromium.ctx) // If the graceful shutdown fails, stopAllocator kills the process.
			stopAllocator()
		}
		chromium.err = chromedp.Do(chromium.ctx)
	})
	if chromium.err != nil {
		tb.Fatalf("starting %s: %v", program, chromium.err)
	}
	return chromium.ctx
}

// StopChromium stops the shared browser and deletes its profile, if a test started it. Call it after m.Run.
func StopChromium() {
	if chromium.stop != nil {
		chromium.stop()
	}
}
