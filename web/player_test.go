package web

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"example.com/retrystorm/internal/dev/browsertest"
	"example.com/retrystorm/scenarios"
)

// loadScenarioInPlayer applies settings and runs: 1 to yaml, and opens the result in the player as name. It returns the path of
// a file that contains the edited YAML.
func (p *tab) loadScenarioInPlayer(t *testing.T, name, yaml string, settings ...scenarios.Setting) string {
	t.Helper()
	text, err := scenarios.Edit([]byte(yaml), append(settings,
		scenarios.Setting{Key: "runs", Value: "1"}, scenarios.Setting{Key: "expect", Value: "null"})...)
	if err != nil {
		t.Fatal(err)
	}
	p.openLink(map[string]any{"name": name + ".yaml", "yaml": string(text), "view": "watch"})
	return writeFile(t, "watched.yaml", string(text))
}

// seekToRunEnd clicks the button for strategy, which seeks to the end of the run under prefers-reduced-motion.
func (p *tab) seekToRunEnd(strategy string) {
	p.tb.Helper()
	p.clickElement(fmt.Sprintf(".strategy-buttons [value=%q]", strategy))
}

func (p *tab) readCounter(class string) float64 {
	p.tb.Helper()
	number, _, _ := strings.Cut(strings.ReplaceAll(p.getText(".counters ."+class+" dd"), ",", ""), " ")
	n, err := strconv.ParseFloat(number, 64)
	if err != nil {
		p.tb.Fatal(err)
	}
	return n
}

func TestPlayerFinalCountersMatchCLI(t *testing.T) {
	p := openTab(t, served, "#playground/shop")
	assertCountersMatch := func(name, file string) {
		var result struct {
			Strategies []struct {
				Name    string
				Metrics map[string]*struct{ Mean any }
			}
		}
		if err := json.Unmarshal([]byte(runCLI(t, "result.json", file)), &result); err != nil {
			t.Fatal(err)
		}
		for _, s := range result.Strategies {
			p.seekToRunEnd(s.Name)
			for class, metric := range map[string]string{
				"attempts": "attempts", "served": "succeeded", "failed": "failed", "simultaneous": "peak_simultaneous", "duplicates": "duplicates", "crashes": "crashes",
			} {
				var expected any = 0.0
				if summary := s.Metrics[metric]; summary != nil {
					expected = summary.Mean
				}
				if got := p.readCounter(class); got != expected {
					t.Errorf("%s, %s: got %v %s in the player, expected the CLI's %v", name, s.Name, got, metric, expected)
				}
			}
		}
	}
	for _, b := range scenarios.Builtins() {
		assertCountersMatch(b.Name, p.loadScenarioInPlayer(t, b.Name, b.YAML))
	}
	// With 30 clients, the last retries occur exactly on a timeline bucket boundary.
	assertCountersMatch("shop with 30 clients", p.loadScenarioInPlayer(t, "thirty", getBuiltinYAML("shop"), scenarios.Setting{Key: "clients.count", Value: "30"}))
}

// pixelFractionJS is a function that returns the fraction of the canvas's opaque pixels that equal the CSS variable colour.
const pixelFractionJS = `(colour => {
	const canvas = document.querySelector(".crowd canvas"), probe = new OffscreenCanvas(1, 1).getContext("2d");
	probe.fillStyle = getComputedStyle(canvas).getPropertyValue(colour);
	probe.fillRect(0, 0, 1, 1);
	const getPixels = image => new Uint32Array(image.data.buffer), [target] = getPixels(probe.getImageData(0, 0, 1, 1));
	const solid = getPixels(canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height)).filter(pixel => pixel >>> 24 === 255);
	return solid.filter(pixel => pixel === target).length / solid.length;
})`

func TestPlayerRendersFailuresCrashesAndEjections(t *testing.T) {
	p := openTab(t, served, "#playground/shop")
	seekToFraction := func(fraction float64) { p.setValue(".track input", fmt.Sprint(int(500*fraction))) }

	// A request rejected by an open breaker has no attempts, but is rendered as a dot.
	p.loadScenarioInPlayer(t, "breaker", getBuiltinYAML("breaker"))
	p.seekToRunEnd("open-for-60s")
	failed := p.readCounter("failed") / (p.readCounter("failed") + p.readCounter("served"))
	p.WaitUntil(fmt.Sprintf(`Math.abs(%s("--gave-up") - %g) < 0.02`, pixelFractionJS, failed))

	p.loadScenarioInPlayer(t, "crash", "{duration: 10s, clients: {count: 50}, service: {time: 1s, crash: {above: 10, restart: 3s}}, policy: {attempts: 2, base: 2s}, strategies: [constant]}")
	seekToFraction(0.5)
	p.waitForText(".health", "crashed")
	p.waitForText(".crashes dd", "1")

	p.loadScenarioInPlayer(t, "replicas", `{duration: 10s, clients: {arrival: poisson, rate: 100}, strategies: [none], service: {time: 1ms, replicas: 4,
		balancer: {eject: {after: 3, for: 1m}}, incidents: [{at: 5s, for: 1m, errors: 1, replicas: 1}]}}`)
	seekToFraction(0.25)
	p.waitForText(".replicas small", "Replicas: 4 up")
	seekToFraction(0.75)
	p.waitForText(".replicas small", "3 up, 1 ejected")
	if got := p.evalOnElement(".replicas div", "[...it.children].map(column => column.className)"); got != "ejected faulty,up,up,up" {
		t.Errorf("got replica classes %q, expected the first to be ejected and faulty, and the others up", got)
	}
}

func TestPlayerGaugeScaleIsEqualAcrossStrategies(t *testing.T) {
	p := openTab(t, served, "#playground/shop")
	for name, gauge := range map[string]string{"layers": ".service:last-child .received", "recovery": ".queue"} {
		p.loadScenarioInPlayer(t, name, getBuiltinYAML(name))
		var perUnit []float64
		for _, strategy := range browsertest.Eval[[]string](p.Page, `[...document.querySelectorAll(".strategy-buttons button")].map(it => it.value)`) {
			p.seekToRunEnd(strategy)
			p.setValue(".track input", "200")
			bar, _ := strconv.ParseFloat(p.evalOnElement(gauge, `parseFloat(it.style.getPropertyValue("--share")) / it.lastChild.textContent.replaceAll(",", "") || 0`), 64)
			if bar > 0 {
				perUnit = append(perUnit, bar)
			}
		}
		if len(perUnit) < 2 {
			t.Fatalf("%s: got %d strategies with a non-zero gauge, expected at least 2", name, len(perUnit))
		}
		for _, bar := range perUnit {
			if ratio := bar / perUnit[0]; ratio < 0.999 || ratio > 1.001 {
				t.Errorf("%s: got gauge fractions per unit %v, expected equal values", name, perUnit)
			}
		}
	}
}

func TestPlayerRendersPlaceholderForRatioUndefinedInSomeRuns(t *testing.T) {
	// Every request succeeds, but some runs have no requests.
	const lowRate = "{duration: 10s, service: {time: 1ms}, clients: {arrival: poisson, rate: 0.1}, strategies: [none]}"
	p := openTab(t, served, encodeLink(t, map[string]any{"name": "lowRate", "yaml": lowRate, "view": "watch"}))
	p.waitForResults()
	if got := p.getText(".strategy-buttons b"); got != "–" {
		t.Errorf("got button text %q, expected the placeholder –", got)
	}
}
