package report

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/experiment/explain"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/report/chart"
	"example.com/retrystorm/report/doc"
	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

// integrateSeries returns the integral over time of s, a step series of per-second rates.
func integrateSeries(s chart.Series) (total float64) {
	for i, rate := range s.Y {
		if !math.IsNaN(rate) {
			total += rate * (s.X[i+1] - s.X[i]) / 1000
		}
	}
	return total
}

// metastableScenario has an outage after which retries sustain the overload, unless the service sheds load or drops expired
// attempts.
const metastableScenario = `
name: storm
duration: 60s
runs: 2
clients: {arrival: poisson, rate: 90}
service: {workers: 1, time: 10ms, incidents: [{at: 10s, for: 5s, capacity: 0}]}
policy: {attempts: 2, timeout: 1s}
strategies:
  retry: {}
  shed: {set: {service.queue: 20}}
  drop: {set: {service.drop_expired: true}}
`

func TestFirstChartMatchesHeadlineTopic(t *testing.T) {
	t.Parallel()
	for source, expected := range map[string]string{
		"shop": "peak lanes", "retry-after": "peak lanes", metastableScenario: "successes load", "layers": "graph", "double-charge": "duplicates",
		"visibility-timeout": "duplicates", "fan-out": "outcomes", "contention": "load", "ejection-cascade": "replicas",
	} {
		d := Comparison(runScenario(t, source, "runs=2"))
		var names []string
		for _, c := range d.Charts() {
			names = append(names, c.Name)
			if c.Subject != d.Title {
				t.Errorf("%s: got Subject %q, expected %q", c.Name, c.Subject, d.Title)
			}
		}
		if got := strings.Join(names, " "); !strings.HasPrefix(got, expected) {
			t.Errorf("%s: got charts %s, expected %s first", d.Title, got, expected)
		}
		shown := regexp.MustCompile(`(?s)<details>.*?</details>|</main>.*`).ReplaceAllString(renderDocument(t, d, doc.HTML), "")
		if n := strings.Count(shown, "<figure"); n == 0 || n > 5 || strings.Index(shown, "<figure") > strings.Index(shown, `class="cards"`) {
			t.Errorf("%s: got %d expanded charts, expected 1 to 5, with one before the cards", d.Title, n)
		}
	}
}

func TestSuccessesChartOverlaysStrategies(t *testing.T) {
	r := runScenario(t, metastableScenario)
	successes := findChart(Comparison(r), "successes")
	if len(successes.Panels) != 1 || !strings.Contains(successes.Caption, `nothing is served with "retry".`) {
		t.Fatalf("got %d panels and caption %q, expected 1 panel and a caption that names retry", len(successes.Panels), successes.Caption)
	}
	for _, s := range r.Strategies {
		expected := sumValues(s.Timeline.Succeeded[:60_000/s.Timeline.StepMs])
		if got := integrateSeries(findSeries(t, successes.Panels[0], s.Name)); math.Abs(got-expected) > 1e-6 {
			t.Errorf("%s: got integral %v, expected %v successes", s.Name, got, expected)
		}
	}
}

func TestMarkdownCollapsesDetailSections(t *testing.T) {
	comment := renderDocument(t, Comparison(runScenario(t, metastableScenario)), doc.Markdown)
	shown, folded, _ := strings.Cut(comment, "<details>")
	if lines := strings.Count(shown, "\n"); lines > 24 || strings.Contains(folded, "\n###") || strings.Count(comment, "Means of 2 runs") != 1 {
		t.Errorf("got %d expanded lines, expected at most 24, no heading after a collapsed section, and one caption:\n%s", lines, comment)
	}
}

func TestCaptionsAreDerivedFromResults(t *testing.T) {
	storm, shop := Comparison(runScenario(t, metastableScenario)), Comparison(runScenario(t, "shop"))
	idle := Comparison(runScenario(t, metastableScenario, "service.incidents=[]", "clients.rate=30"))
	for _, test := range []struct {
		d           *doc.Document
		chart, text string
		expected    bool
	}{
		{storm, "lanes", "arrived independently", true},
		{storm, "lanes", "together with others", false},
		{shop, "lanes", `together with others, under "immediate", "constant" and "exponential".`, true},
		{storm, "work", `With "drop" it skips`, true},
		{storm, "load", "above the capacity line", true},
		{idle, "load", "above the capacity line", false},
		{idle, "successes", "nothing is served", false},
	} {
		if caption := findChart(test.d, test.chart).Caption; strings.Contains(caption, test.text) != test.expected {
			t.Errorf("%s of %s: expected contains(%q) = %v, got caption %q", test.chart, test.d.Title, test.text, test.expected, caption)
		}
	}
}

func TestPanelNotesMatchPlottedTotals(t *testing.T) {
	d := Comparison(runScenario(t, shortAndLongScenario))
	for _, name := range []string{"load", "load-close-up"} {
		for _, p := range findChart(d, name).Panels {
			drawn := integrateSeries(findSeries(t, p, "First")) + integrateSeries(findSeries(t, p, "Retries"))
			if expected := " " + units.Count.Format(drawn) + " attempts"; !strings.Contains(p.Note, expected) {
				t.Errorf("%s of %s: got note %q, expected%s", name, p.Title, p.Note, expected)
			}
		}
	}
}

func TestShortRunHasZoomedAxisAndEndMarker(t *testing.T) {
	r := runScenario(t, shortAndLongScenario, "strategies.short.budget={kind: tokens, size: 100}", "strategies.long.budget={kind: tokens, size: 100}")
	for _, name := range []string{"load", "budget"} {
		c := findChart(Comparison(r), name)
		short, long := c.Panels[0], c.Panels[1]
		if short.To < 30e3 || short.To > 60e3 || long.To != 0 || !strings.Contains(c.Caption, `zoomed in for "short".`) {
			t.Errorf("%s: got axis ends %v and %v ms and caption %q, expected only short to be zoomed, to 30 to 60 s", name, short.To, long.To, c.Caption)
		}
		if len(short.Rules) != 1 || short.Rules[0].Name != runEndName || short.Rules[0].At != 30e3 {
			t.Errorf("%s: got rules %+v, expected one run end at 30 s", name, short.Rules)
		}
	}
	budget := findChart(Comparison(r), "budget").ComputeLayout().Plots[0]
	for _, corner := range budget.BuildPath(&budget.Traces[0]) {
		if corner.Y < 0.96 {
			t.Errorf("got point %+v, expected Y >= 0.96 after 3 of 100 tokens are spent", corner)
		}
	}
}

func TestRetryChartLabelsJitterRange(t *testing.T) {
	for _, test := range []struct{ policy, first, caption string }{
		{"{base: 1s, cap: 30s, jitter: full, attempts: 11}", "1 ms to 1 s", "logarithmic"},
		{"{base: 1s, jitter: [0.999, 1], attempts: 3}", "999 ms to 1 s", "earliest to the latest."},
		{"{base: 1s, attempts: 3}", "exactly 1 s", "There is no jitter"},
	} {
		s, err := scenarios.ResolveStrategy(test.policy, scenarios.Options{})
		if err != nil {
			t.Fatal(err)
		}
		c := findChart(Explanation(explain.AnalyzeStrategy(s)), "retries")
		jittered := strings.Contains(test.policy, "jitter")
		if got := c.Panels[0].Texts[0].Text; got != test.first || !strings.Contains(c.Caption, test.caption) || strings.Contains(c.Caption, "same instant") == jittered {
			t.Errorf("%s: got label %q and caption %q, expected %q and %q", test.policy, got, c.Caption, test.first, test.caption)
		}
		if !strings.HasPrefix(c.FormatHeading(), s.Name+": ") {
			t.Errorf("got heading %q, expected the strategy name as its prefix", c.FormatHeading())
		}
	}
}

func TestPeakEqualsMeanOverRunsAtHighClientCount(t *testing.T) {
	c := newComparison(runScenario(t, metastableScenario))
	e := c.results[0]
	e.Peaks = []experiment.PeakCount{{Peak: 3, Runs: 6}, {Peak: 4, Runs: 4}}
	e.Metrics[peakMetric] = experiment.MetricSummary{Mean: 3.4, Min: 3, Max: 4, N: 2}
	if card, bar := c.buildPeakCell(e).Text, c.buildPeakChart().Panels[0].Series[0].X[0]; card != "3.4" || bar != 3.4 {
		t.Errorf("got card value %s and bar length %v, expected the mean 3.4", card, bar)
	}
}

func TestScenarioPropertiesDescribeResolvedConfig(t *testing.T) {
	const base = "duration: 5s\nruns: 1\n"
	for source, expected := range map[string][]string{
		"clients: {arrival: poisson, rate: 10}\nservice: {throughput: 50, time: 10ms}\nstrategies: [none]": {
			"10 requests a second for 5 s", "throughput 50/s at 10 ms an attempt"},
		"clients: {count: 3}\nservice: {time: 10ms}\nstrategies: {more: {set: {service.workers: 7}}}": {"7 workers at 10 ms an attempt"},
		"clients: {count: 3}\nservice: {time: 10ms}\nstrategies: {a: {set: {service.workers: 7}}, b: {}, c: {}}": {
			"1 worker at 10 ms an attempt (varies by strategy)"},
	} {
		facts := Comparison(runScenario(t, base+source)).Facts
		for _, fact := range expected {
			if !slices.Contains(facts, fact) {
				t.Errorf("got facts %q, expected %q among them", facts, fact)
			}
		}
	}
}

func TestScenarioPropertiesIncludeReplicasAndQuotas(t *testing.T) {
	cfg := sim.DefaultConfig()
	cfg.Clients.Reconnect = true
	cfg.Service = sim.DefaultService(sim.Time{Mean: 10 * time.Millisecond})
	s := &cfg.Service
	s.Replicas = 6
	s.Cores = 2
	s.Workers = strategies.Unlimited
	s.Cancel = true
	s.RateLimit = &sim.RateLimit{Quota: 60, Per: time.Minute, Cost: 1}
	s.Incidents = []sim.Incident{{At: time.Second, For: time.Second, Replicas: sim.ReplicaSubset{Fraction: 0.5}, Stagger: time.Second}}
	got := []string{formatClientLoad(&cfg), formatCapacity(&cfg), formatServiceLimits(&cfg), formatIncidents(&cfg)}
	expected := []string{"1 client reconnecting at once", "6 replicas, each 2 cores at 10 ms of CPU an attempt",
		"quota of 60 per 60 s, cancellation", "rolling incident on 3 replicas from 1 s to 4 s"}
	if !slices.Equal(got, expected) {
		t.Errorf("got %q, expected %q", got, expected)
	}
	cfg.Clients.Spread = 2 * cfg.Duration
	if got := formatClientLoad(&cfg); !strings.HasSuffix(got, "over 120 s, cut off at 60 s") {
		t.Errorf("got %q, expected a cutoff at 60 s for a spread beyond the duration", got)
	}
	cfg.Clients.Rate = sim.Rate{{PerSecond: 10}, {From: cfg.Duration, PerSecond: 9000}}
	if got := formatArrivalRate(&cfg); got != "10 requests a second" {
		t.Errorf("got %q, expected the rate step at the duration to be ignored", got)
	}
}
