package report

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"example.com/retrystorm/experiment/plan"
	"example.com/retrystorm/experiment/sweep"
	"example.com/retrystorm/experiment/tune"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/dev/browsertest"
	"example.com/retrystorm/internal/dev/must"
	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/report/chart"
	"example.com/retrystorm/report/doc"
	"example.com/retrystorm/scenarios"
)

func readStoredShard(i int) []byte {
	return must.Get(os.ReadFile(fmt.Sprintf("testdata/shard-%d-format-1.json", i)))
}

// With 6 clients of 2 attempts each, 2 workers serve 4 requests and 3 workers serve 6.
func TestFormat1ShardsMergeAndRender(t *testing.T) {
	var parts []*sweep.Result
	for _, i := range []int{2, 1} {
		parts = append(parts, must.Get(sweep.Decode("stored", readStoredShard(i))))
	}
	d := Sweep(must.Get(sweep.Merge(parts)))
	for format, expected := range map[doc.Format]string{
		doc.CSV: "2,constant,gave-up,6,4,", doc.Markdown: "66.7%", doc.Text: "only at service.workers=3", doc.HTML: "--vary service.workers=2,3",
	} {
		if got := renderDocument(t, d, format); !strings.Contains(got, expected) {
			t.Errorf("expected the %s output to contain %q, got:\n%.2000s", format, expected, got)
		}
	}
}

func TestCorruptShardIsRejectedOrRendered(t *testing.T) {
	t.Parallel()
	var tree any
	if err := json.Unmarshal(readStoredShard(1), &tree); err != nil {
		t.Fatal(err)
	}
	mutateJSON(tree, func(v any) { tree = v }, func() {
		r, err := sweep.Decode("corrupt", must.Get(json.Marshal(tree)))
		if err != nil {
			if !input.IsInvalid(err) {
				t.Errorf("got %v, expected an input error", err)
			}
		} else if page := renderDocument(t, Sweep(r), doc.Markdown); strings.Contains(page, "NaN") {
			t.Errorf("expected no NaN, got:\n%s", page)
		}
	})
}

func newSmallScenario() *scenarios.Scenario {
	text := "{runs: 4, clients: {count: 6}, service: {time: 10ms, queue: 0, errors: 0.3}, strategies: {'" + markupName + "': {attempts: 1}, many-attempts: {attempts: 50}}}"
	return must.Get(scenarios.Parse("burst", []byte(text), scenarios.Options{}))
}

func runSweep(t *testing.T, vary ...string) *doc.Document {
	t.Helper()
	var axes []sweep.Axis
	for _, text := range vary {
		axes = append(axes, must.Get(sweep.ParseAxis(text)))
	}
	d := Sweep(must.Get(sweep.Run(t.Context(), newSmallScenario(), axes, sweep.Options{})))
	for _, c := range d.Charts() {
		if !slices.Contains(SweepChartNames(axes), c.Name) {
			t.Errorf("chart %s is missing from SweepChartNames", c.Name)
		}
	}
	return d
}

func TestSweepChartsPlotEachPoint(t *testing.T) {
	d := runSweep(t, "runs=4", "service.errors=1,0")
	if s := findChart(d, "success-rate").Panels[0].Series[1]; !slices.Equal(s.X, []float64{0, 1}) || !slices.Equal(s.Y, []float64{1, 0}) {
		t.Errorf("got series %+v, expected (0, 1) and (1, 0)", s)
	}
	if s := findChart(d, "latency-p99").Panels[0].Series[1]; !math.IsNaN(s.Y[1]) {
		t.Errorf("got series %+v, expected NaN latency at the point without successes", s)
	}
	d = runSweep(t, "service.workers=1,6", "service.errors=0,1", "service.time=1ms,2ms")
	panels := findChart(d, "map").Panels
	if s := findSeries(t, panels[0], "steady"); len(panels) != 4 || !slices.Equal(s.X, []float64{1}) || !slices.Equal(s.Y, []float64{0}) {
		t.Errorf("got %d maps and steady cells %+v, expected 4 maps and the cell (1, 0)", len(panels), s)
	}
}

func TestVerdictColorsAndSymbolsAreUnique(t *testing.T) {
	colours := map[chart.Color]bool{}
	marks := map[byte]bool{0: true}
	for i, v := range verdict.All {
		colours[verdictClassifier.classes[i].color] = true
		marks[sweepMarks[v]] = true
	}
	if len(colours) != len(verdict.All) || len(marks) != len(verdict.All)+1 {
		t.Errorf("got colours %v and marks %v, expected a distinct one per verdict", colours, marks)
	}
}

func TestSweepWarnsOfPointsWithoutResults(t *testing.T) {
	d := runSweep(t, "service.replicas=2,8", "service.incidents=[{for: 1s, errors: 1, replicas: 4}],[]")
	if len(d.Warnings) != 1 || !strings.Contains(d.Warnings[0], "missing at 1 of 4 points") {
		t.Errorf("got warnings %q, expected one about 1 of 4 points", d.Warnings)
	}
}

// The offered load is 9.6 workers. A run of 8 × 5 s distinguishes overload from service.workers=20, but not from
// service.workers=10.
func TestPlanWarnsOfThresholdNearSaturation(t *testing.T) {
	sc := must.Get(scenarios.Parse("busy", []byte("{duration: 5s, clients: {arrival: poisson, rate: 96}, service: {time: 100ms}, strategies: [none]}"), scenarios.Options{}))
	for find, expected := range map[string]int{"service.workers=1..20": 1, "service.workers=1..40:19": 0} {
		d := Plan(must.Get(plan.Run(t.Context(), sc, must.Get(plan.ParseRange(find)), []string{"success_rate >= 0.5"}, plan.Options{})))
		if got := strings.Count(strings.Join(d.Warnings, ""), "near full load"); got != expected {
			t.Errorf("%s: got answer %q and warnings %q, expected %d near full load", find, d.Answer, d.Warnings, expected)
		}
	}
}

// Without retries, 1 worker with no queue serves 1 of 6 clients, with no queueing delay.
func TestTuneReportsSurvivorBiasAndDuplicateCandidates(t *testing.T) {
	sc := must.Get(scenarios.Parse("burst", []byte("{clients: {count: 6}, service: {time: 10ms, queue: 0}}"), scenarios.Options{}))
	r := must.Get(tune.Run(t.Context(), []*scenarios.Scenario{sc}, tune.Options{Needs: []string{"verdict != stuck"}, Minimize: "latency_p50_ms", Candidates: 40}))
	text := renderDocument(t, Tune(r), doc.Markdown)
	for _, expected := range []string{"of 16.7% served", fmt.Sprintf("%d of 40 candidates tried: the others rounded", r.Tried)} {
		if !strings.Contains(text, expected) {
			t.Errorf("expected %q in\n%s", expected, text)
		}
	}
}

func TestSweepPlanAndTunePagesRenderInBrowser(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a browser")
	}
	t.Parallel()
	sc, need := newSmallScenario(), []string{"success_rate >= 1"}
	all := runSweep(t, "service.queue=0,1,unlimited")
	for _, d := range []*doc.Document{
		runSweep(t, "service.workers=1..4", "policy.jitter=none,full"),
		Plan(must.Get(plan.Run(t.Context(), sc, must.Get(plan.ParseRange("service.errors=0..1")), need, plan.Options{}))),
		Tune(must.Get(tune.Run(t.Context(), []*scenarios.Scenario{sc}, tune.Options{Needs: need, Minimize: "attempts", Candidates: 20}))),
	} {
		all.Sections = append(all.Sections, d.Sections...)
	}
	p := openPage(t, all)
	if got := browsertest.Eval[int](p, `document.querySelectorAll("figure").length`); got != len(all.Charts()) || findChart(all, "edge") == nil || findChart(all, "trade-off") == nil {
		t.Errorf("got %d figure elements, expected one for each of %d charts", got, len(all.Charts()))
	}
	if browsertest.Eval[bool](p, `Boolean(window.ran || document.querySelector("img"))`) {
		t.Errorf("the name %q was parsed as HTML, expected it to be escaped", markupName)
	}
}
