package report

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/dev/must"
	"example.com/retrystorm/internal/engine/timeseries"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/report/block"
	"example.com/retrystorm/report/chart"
	"example.com/retrystorm/report/doc"
	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/strategies"
)

// runScenario runs source, which is a built-in scenario's name or YAML, with settings of the form KEY=VALUE.
func runScenario(tb testing.TB, source string, settings ...string) *experiment.Result {
	tb.Helper()
	var o scenarios.Options
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		o.Set = append(o.Set, scenarios.Setting{Key: key, Value: value})
	}
	text := []byte(source)
	for _, builtin := range scenarios.Builtins() {
		if builtin.Name == source {
			text = []byte(builtin.YAML)
		}
	}
	sc, err := scenarios.Parse("test", text, o)
	if err != nil {
		tb.Fatal(err)
	}
	r, err := experiment.Run(tb.Context(), sc, experiment.Options{})
	if err != nil {
		tb.Fatal(err)
	}
	return r
}

func renderDocument(tb testing.TB, d *doc.Document, format doc.Format) string {
	tb.Helper()
	var out strings.Builder
	if err := d.Write(&out, format, doc.Options{}); err != nil {
		tb.Fatal(err)
	}
	return out.String()
}

// readResult decodes data and returns its first result.
func readResult(name string, data []byte) (*experiment.Result, error) {
	results, err := ReadResults(name, data)
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

func findChart(d *doc.Document, name string) *chart.Chart {
	for _, c := range d.Charts() {
		if c.Name == name {
			return c
		}
	}
	return nil
}

func findSeries(t *testing.T, p chart.Panel, name string) chart.Series {
	t.Helper()
	i := slices.IndexFunc(p.Series, func(s chart.Series) bool { return strings.HasPrefix(s.Name, name) })
	if i < 0 {
		t.Fatalf("panel %q has no series with the name prefix %q", p.Title, name)
	}
	return p.Series[i]
}

func TestShopReportShowsSynchronizedRetries(t *testing.T) {
	r := runScenario(t, "shop", "name=renamed")
	d := Comparison(r)
	page := regexp.MustCompile(`</?span.*?>`).ReplaceAllString(renderDocument(t, d, doc.HTML), "")
	alone := units.Fraction.Format(float64(r.Strategies[3].Peaks[0].Runs) / float64(r.Scenario.Runs))
	for _, expected := range []string{"3 of 3 in every run", "1 of 3 in " + alone + " of runs", "within 2 ms", "5 attempts (4 retries)", r.Scenario.Fallback} {
		if !strings.Contains(page, expected) {
			t.Errorf("expected the page to contain %q", expected)
		}
	}
	lanes := findChart(d, "lanes").Panels
	for i, expectedCount := range []int{12, 12, 12, 0} { // three clients with four retries each
		if got := len(findSeries(t, lanes[i], "Simultaneous").X); got != expectedCount {
			t.Errorf("%s: got %d highlighted attempts, expected %d", lanes[i].Title, got, expectedCount)
		}
	}
	if got, expected := findSeries(t, lanes[2], "Gives up").X, []float64{3000, 3000, 3000}; !slices.Equal(got, expected) {
		t.Errorf("exponential: got failure times %v, expected 200+400+800+1600 ms", got)
	}
	for _, unused := range []string{"queue", "work", "duplicates", "budget", "breakers", "graph"} {
		if findChart(d, unused) != nil {
			t.Errorf("got chart %s, expected it to be omitted", unused)
		}
	}
}

func TestEveryBuiltinRendersInEveryFormat(t *testing.T) {
	expectedCharts := map[string]string{"layers": "graph", "breaker": "breakers", "budget": "budget", "double-charge": "duplicates", "metastable": "work"}
	builtins := scenarios.Builtins()
	if testing.Short() {
		builtins = builtins[:1]
	}
	for _, builtin := range builtins {
		t.Run(builtin.Name, func(t *testing.T) {
			t.Parallel()
			r := runScenario(t, builtin.Name, "runs=2")
			d := Comparison(r)
			for _, c := range d.Charts() {
				if !slices.Contains(ChartNames(r.Scenario), c.Name) || c.Caption == "" || c.Alt == "" {
					t.Errorf("chart %s: expected an entry in ChartNames, a Caption and an Alt", c.Name)
				}
			}
			if name := expectedCharts[builtin.Name]; name != "" && findChart(d, name) == nil {
				t.Errorf("chart %s is missing, expected it for scenario %s", name, builtin.Name)
			}
			for _, format := range []doc.Format{doc.Text, doc.Markdown, doc.CSV, doc.HTML} {
				if out, _, _ := strings.Cut(renderDocument(t, d, format), "</main>"); strings.Contains(out, "NaN") || strings.Contains(out, "%!") {
					t.Errorf("%s output contains NaN or a fmt error", format)
				}
			}
			if _, err := readResult("saved.json", []byte(renderDocument(t, d, doc.JSON))); err != nil {
				t.Error(err)
			}
			text := renderDocument(t, d, doc.Text)
			if !strings.HasSuffix(strings.Join(strings.Fields(text), " "), r.Summary.Text) ||
				slices.ContainsFunc(strings.Split(text, "\n"), func(line string) bool { return utf8.RuneCountInString(line) > 100 }) {
				t.Errorf("expected text of at most 100 columns that ends with the headline, got:\n%s", text)
			}
		})
	}
}

// shortAndLongScenario has a 10-minute outage. The strategy "short" exhausts its attempts in 30 s, and "long" retries until the
// outage ends.
const shortAndLongScenario = `
duration: 20m
runs: 1
clients: {count: 1000}
service: {workers: 100, time: 100ms, incidents: [{for: 10m, refuse: 1}]}
strategies:
  short: {backoff: constant, base: 10s, cap: 1h, attempts: 4}
  long: {backoff: constant, base: 100s, cap: 1h, attempts: 12}
`

func TestLoadChartPreservesTotalAndPeak(t *testing.T) {
	r := runScenario(t, shortAndLongScenario)
	d := Comparison(r)
	for i, panel := range findChart(d, "load").Panels {
		var attempts float64
		for _, name := range []string{"First", "Retries"} {
			s := findSeries(t, panel, name)
			for j, rate := range s.Y {
				attempts += rate * (s.X[j+1] - s.X[j]) / 1000
			}
		}
		if expected := float64(r.Strategies[i].Metrics["attempts"].Mean); math.Abs(attempts-expected) > 1e-6 {
			t.Errorf("%s: got an integral of %v attempts, expected %v", panel.Title, attempts, expected)
		}
		if got := findMaxValue(findSeries(t, panel, "Busiest second").Y); got != 1000 {
			t.Errorf("%s: got peak rate %v, expected 1000", panel.Title, got)
		}
	}
	if got := findMaxValue(findChart(d, "simultaneous").Panels[0].Series[0].Y); got != 1000 {
		t.Errorf("got simultaneous peak %v, expected 1000", got)
	}
}

func TestShortRetryStormHasZoomedChart(t *testing.T) {
	d := Comparison(runScenario(t, shortAndLongScenario))
	for name, end := range map[string]float64{"load": 600e3, "load-close-up": 30e3} {
		if x := findChart(d, name).X; x.Max < end || x.Max > 1.3*end {
			t.Errorf("%s: got axis end %v ms, expected 1 to 1.3 times %v", name, x.Max, end)
		}
	}
}

func TestObservedAttemptErrorIsReportedInEachFormat(t *testing.T) {
	// The simulated rate is 100/s and the observed rates are 80/s and 160/s, so the absolute errors are 20 and 60 on a mean of 120.
	d := Comparison(runScenario(t, `
duration: 20s
runs: 1
clients: {arrival: periodic, every: 10ms}
service: {time: 1ms}
observed: [[0s, 80], [10s, 160]]
strategies: [none]
`))
	if got := strings.Join(strings.Fields(renderDocument(t, d, doc.Text)), " "); !strings.Contains(got, "none attempts 33.3% 16.7% below 100/s 160/s") {
		t.Errorf("got %s, expected error 33.3%% and bias 16.7%% below", got)
	}
	if y := findSeries(t, findChart(d, "load").Panels[0], "Observed").Y; math.Round(y[0]) != 80 || math.Round(y[len(y)-1]) != 160 {
		t.Errorf("got observed series %v, expected 80 first and 160 last", y)
	}
	saved := renderDocument(t, d, doc.JSON)
	var read struct{ Observed []observedComparison }
	if err := json.Unmarshal([]byte(saved), &read); err != nil || len(read.Observed) != 1 {
		t.Fatalf("got error %v, expected one observed entry in %s", err, saved)
	}
	m := read.Observed[0]
	if m.Strategy != "none" || math.Abs(float64(m.Error)-1.0/3) > 1e-9 || math.Abs(float64(m.Bias)+1.0/6) > 1e-9 {
		t.Errorf("got JSON entry %+v, expected strategy none, error 1/3 and bias -1/6", m)
	}
	if csv := renderDocument(t, d, doc.CSV); !strings.Contains(csv, ",observed_error,observed_bias") || !strings.Contains(csv, fmt.Sprintf(",%v,%v", m.Error, m.Bias)) {
		t.Errorf("got CSV %s, expected observed_error and observed_bias as in the JSON", csv)
	}
	if renderDocument(t, Comparison(must.Get(readResult("saved", []byte(saved)))), doc.JSON) != saved {
		t.Error("got different JSON after a round trip, expected identical JSON")
	}
}

func TestLaneTimeRangeIncludesRequestsWithoutRetries(t *testing.T) {
	lanes := []timeseries.Lane{
		{Attempts: []timeseries.LaneAttempt{{SentMs: 20_000}}},
		{Attempts: []timeseries.LaneAttempt{{SentMs: 20_500}, {SentMs: 22_000, Retry: true}}},
	}
	if from, to := computeLaneTimeRange(lanes); from > 20_000 || from < 19_000 || to < 22_000 {
		t.Errorf("got span %v to %v ms, expected a start in [19000, 20000] and an end of at least 22000", from, to)
	}
}

func TestSummaryCellFormatsMeanAndInterval(t *testing.T) {
	for expected, f := range map[block.Cell]experiment.MetricSummary{
		{Text: "2 s", Detail: "1.5–2.5 s"}:                                {Mean: 2000, Low: 1500, High: 2500, N: 20},
		{Text: "1 s", Detail: "900 ms–1.1 s"}:                             {Mean: 1000, Low: 900, High: 1100, N: 20},
		{Text: "2 s"}:                                                     {Mean: 2000, Low: 2000, High: 2000, N: 20},
		{Text: "2 s", Detail: "only 3 of 20 runs", Status: block.Warning}: {Mean: 2000, Low: 1500, High: 2500, N: 3},
		{Text: "–"}:                                                       findSummary(nil, "absent"),
	} {
		if got := buildSummaryCell(units.Milliseconds, f, 20); got != expected {
			t.Errorf("got %+v, expected %+v", got, expected)
		}
	}
}

func TestCSVColumnsAreNamedByMetricPath(t *testing.T) {
	shop, layers := runScenario(t, "shop"), runScenario(t, "layers", "runs=2")
	rows, err := csv.NewReader(strings.NewReader(renderDocument(t, Index([]*experiment.Result{shop, layers}, make([]doc.Link, 2)), doc.CSV))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	getField := func(row int, column string) string { return rows[row][slices.Index(rows[0], column)] }
	first := layers.Scenario.Dependencies[0].Name
	for _, test := range []struct {
		row              int
		column, expected string
	}{
		{1, "peak_simultaneous", "3"}, {1, "window_ms", "2"}, {1, "latency_p99_ms", ""}, {1, "latency_p99_ms_n", "0"}, {4, "rank", "1"},
		{1, "services." + first + ".attempts", ""},
		{5, "services." + first + ".attempts", strconv.FormatFloat(float64(layers.Strategies[0].Services[first].Metrics["attempts"].Mean), 'f', -1, 64)},
	} {
		if got := getField(test.row, test.column); got != test.expected {
			t.Errorf("row %d, %s: got %q, expected %q", test.row, test.column, got, test.expected)
		}
	}
}

func TestUnmetExpectationAppearsInTextMarkdownAndHTML(t *testing.T) {
	d := Comparison(runScenario(t, shortAndLongScenario+"expect: {short: [success_rate >= 0.5]}"))
	for _, format := range []doc.Format{doc.Text, doc.Markdown, doc.HTML} {
		if !strings.Contains(renderDocument(t, d, format), "NOT MET") {
			t.Errorf("expected %s output to contain NOT MET", format)
		}
	}
}

func TestCustomBackoffResultWithoutTimelinesRoundTrips(t *testing.T) {
	sc := runScenario(t, "shop", "runs=2").Scenario
	sc.Strategies[0].Policy.Custom = func(r *strategies.Retry) time.Duration { return r.Base }
	r, err := experiment.Run(t.Context(), sc, experiment.Options{MetricsOnly: true})
	if err == nil {
		r, err = readResult("saved.json", []byte(renderDocument(t, Comparison(r), doc.JSON)))
	}
	if err != nil {
		t.Fatal(err)
	}
	d := Comparison(r)
	if text := renderDocument(t, d, doc.Text); !strings.Contains(text, "a custom backoff, cap") || findChart(d, "peak") == nil || findChart(d, "load") != nil {
		t.Errorf("expected the custom backoff in the text, and no timeline charts; got:\n%s", text)
	}
}

func TestFormatPolicyListsEffectiveSettings(t *testing.T) {
	for policy, expected := range map[string]string{
		"{attempts: 1, timeout: 1234ms}":                       "1 attempt (no retries); timeout 1.234 s",
		"{backoff: decorrelated, attempts: unlimited}":         "unlimited attempts; decorrelated backoff from 200 ms, cap 5 s",
		"{backoff: constant, base: 10s, cap: 5s, attempts: 2}": "2 attempts (1 retry); waits 10 s, cap 5 s, no jitter",
		"{attempts: 1, inner: {backoff: immediate}}":           "1 attempt (no retries); within each attempt: 5 attempts (4 retries); retries at once, floor 1 ms",
		"{attempts: 1, budget: {kind: sliding, ratio: 2}}":     "1 attempt (no retries); budget of 200% of the requests in the last 10 s",

		"{backoff: constant, first_jitter: 3s, retry_after: max, hint_limit: {above: 60s, then: give-up}}": "5 attempts (4 retries); waits 200 ms, plus up to 3 s at random on the first wait; " +
			"waits at least as Retry-After says; a hint over 60 s fails the request",
		"{attempts: 1, throttle: {k: 1.5}, concurrency: {max: 50}}": "1 attempt (no retries); adaptive throttle past 1.5 attempts for each one accepted in the last 120 s; " +
			"adaptive limit on attempts in flight, from 10, between 1 and 50, ×0.5 after a refusal or timeout",
		"{attempts: 1, balancer: {avoid_tried: true, eject: {after: 5, for: 30s, at_most: 0.1}}}": "1 attempt (no retries); a round-robin balancer in each client, " +
			"retries go to an untried replica, ejects a replica for 30 s after 5 failures in a row, at most 10% at once",
		"{backoff: constant, retry_after: exact, hint_jitter: [1, 1.5]}": "5 attempts (4 retries); waits 200 ms, no jitter; Retry-After replaces the wait; a hint is jittered (×1 to 1.5)",
		"{attempts: 1, breaker: {min_failures: 9, probes: 3, probing: streak}}": "1 attempt (no retries); breaker opens for 60 s when 50% of the last 100 calls fail, " +
			"once at least 9 calls have failed, then half-opens for 3 probes, all of which must succeed",
	} {
		s, err := scenarios.ResolveStrategy(policy, scenarios.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if got := formatPolicy(&s.Policy); got != expected {
			t.Errorf("%s:\n got %s\nexpected %s", policy, got, expected)
		}
	}
}

func TestGraphLayoutAssignsLayersAndSlots(t *testing.T) {
	// The edge from service to db crosses the layer of cache, and is allocated a slot in that layer.
	p := newGraphLayout([]hop{{"service", "db"}, {"service", "cache"}, {"cache", "db"}})
	if got, expected := fmt.Sprint(p.widths, p.routes), "[1 1 2 1] [[{1 0} {2 0} {3 0}] [{1 0} {2 1}] [{2 1} {3 0}]]"; got != expected {
		t.Errorf("got %s, expected %s", got, expected)
	}
}

func TestPageSizeIsBoundedAtMillionClients(t *testing.T) {
	t.Parallel()
	r := runScenario(t, `
runs: 1
clients: {count: 1000000, spread: 45s}
service: {workers: 2500, time: {dist: exponential, mean: 100ms}, incidents: [{at: 40s, for: 2s, capacity: 0}]}
strategies: {retry: {timeout: 1s, attempts: 2}}
`)
	for len(r.Strategies) < 8 { // duplicate the result to get 8 strategies without running each
		r.Strategies, r.Scenario.Strategies = append(r.Strategies, r.Strategies[0]), append(r.Scenario.Strategies, r.Scenario.Strategies[0])
	}
	if size := len(renderDocument(t, Comparison(r), doc.HTML)); size > 3e6 {
		t.Errorf("got page size %d bytes, expected at most 3 MB", size)
	}
}

func BenchmarkComparison(b *testing.B) {
	for _, name := range []string{"shop", "recovery", "metastable"} {
		r := runScenario(b, name, "runs=2")
		for _, format := range []doc.Format{doc.Text, doc.JSON, doc.HTML} {
			b.Run(name+"/"+string(format), func(b *testing.B) {
				for b.Loop() {
					if err := Comparison(r).Write(io.Discard, format, doc.Options{}); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func TestFormatBalancerIncludesRetryRouting(t *testing.T) {
	for expected, b := range map[string]strategies.Balancer{
		"retries go to an untried replica, gives up when none is left": {EachOnce: true},
		"retries go to the same replica":                               {SameReplica: true},
	} {
		if got := formatBalancer(&b); !strings.Contains(got, expected) {
			t.Errorf("got %q, expected %q", got, expected)
		}
	}
}

func TestImbalanceIsOmittedForSingleReplica(t *testing.T) {
	for replicas, expected := range map[string]bool{"1": false, "2": true} {
		result := runScenario(t, "shop", "service.replicas="+replicas)
		if got := strings.Contains(renderDocument(t, Comparison(result), doc.Markdown), "Imbalance"); got != expected {
			t.Errorf("with %s replicas, got imbalance row %t, expected %t", replicas, got, expected)
		}
	}
}
