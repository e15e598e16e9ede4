package report

import (
	"slices"
	"strings"
	"testing"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/report/block"
	"example.com/retrystorm/report/doc"
)

func TestChangeReportsOnlyDifferencesFromBaseline(t *testing.T) {
	t.Parallel()
	before := runScenario(t, metastableScenario, "runs=5")
	for _, test := range []struct {
		setting  string
		expected []string
	}{
		{"service.queue=20", []string{`With "retry", the verdict went from stuck to recovered and success rate went from`, `as in the baseline with "shed".`, "service.queue: unlimited → 20", "better"}},
		{"seed=2", []string{"> The verdict and main figures are much as in the baseline with \"retry\", \"shed\" and \"drop\".\n", "seed: 1 → 2"}},
		{"service.incidents.0.for=20s", []string{`With "shed", success rate went from`, "service.incidents.0.for: 5s → 20s", "worse"}},
		{"strategies={retry: {}, once: {attempts: 1}}", []string{`Not in the baseline: "once". Only in the baseline: "shed" and "drop".`}},
		{"name=renamed", []string{"The scenario is the same as in the baseline."}},
	} {
		after := runScenario(t, metastableScenario, "runs=5", test.setting)
		d := Change(before, after)
		comment := renderDocument(t, d, doc.Markdown)
		for _, expected := range test.expected {
			if !strings.Contains(comment, expected) {
				shown, _, _ := strings.Cut(comment, "The result now")
				t.Errorf("%s: expected %q in:\n%s", test.setting, expected, shown)
			}
		}
		if renderDocument(t, d, doc.JSON) != renderDocument(t, Comparison(after), doc.JSON) {
			t.Errorf("%s: got different JSON with a baseline, expected identical JSON", test.setting)
		}
	}
}

func TestLatencyWithSurvivorBiasIsNotMarkedAsImprovement(t *testing.T) {
	before := newComparison(runScenario(t, metastableScenario, "policy.timeout=unlimited"))
	after := newComparison(runScenario(t, metastableScenario))
	const p99 = "latency_p99_ms"
	old, now := before.results[0], after.results[0]
	cell := buildChangeCell(p99, old, now, before.buildMainCell(old, p99), after.buildMainCell(now, p99))
	if now.getMean(p99) >= old.getMean(p99) || cell.Status != "" || !strings.HasSuffix(cell.Detail, "served") {
		t.Errorf("got p99 from %v to %v ms and cell %+v, expected a decrease with no status and a success rate", old.getMean(p99), now.getMean(p99), cell)
	}
}

func TestLargeChangeIsShownDespiteWideInterval(t *testing.T) {
	const scenario = `{runs: 3, clients: {count: 5}, service: {workers: 5, time: 1ms}, strategies: [none]}`
	before, after := runScenario(t, scenario), runScenario(t, scenario)
	// Runs of 100%, 13% and 13% have a mean of 42%, and a 95% confidence interval of ±125 percentage points, clamped to [0%, 100%].
	after.Strategies[0].Metrics["success_rate"] = experiment.MetricSummary{Mean: 0.42, Median: 0.13, Low: 0, High: 1, Min: 0.13, Max: 1, N: 3}
	d := Change(before, after)
	text := renderDocument(t, d, doc.Markdown)
	if !strings.Contains(d.Answer, "success rate went from 100% to 42%") || !strings.Contains(text, "100% → 42%") || !strings.Contains(text, "worse, but may be noise") {
		t.Errorf("expected a change from 100%% to 42%% in:\n%s", text)
	}
}

func TestCostCorrelatedWithSuccessRateHasNeutralStatus(t *testing.T) {
	serving := runScenario(t, "recovery", "runs=3", "strategies=[cenkalti]", "expect={}")
	givingUp := runScenario(t, "recovery", "runs=3", "strategies=[aws-sdk-go]", "expect={}")
	for _, test := range []struct {
		before, after  *experiment.Result
		expectedStatus block.Status
	}{{serving, givingUp, block.Bad}, {givingUp, serving, block.Good}} {
		table, sentences := buildChangeTable(newComparison(test.before), newComparison(test.after))
		for i, cell := range table.Rows[0][2:] {
			title := table.Columns[i+2].Title
			if title == "Success rate" && cell.Status != test.expectedStatus || cell.Status != "" && cell.Status != test.expectedStatus {
				t.Errorf("%s = %+v, expected the status %q or none: %s", title, cell, test.expectedStatus, sentences)
			}
			if title == "Finished" && !strings.HasSuffix(cell.Detail, "served") {
				t.Errorf("%s = %+v, expected the success rates as its detail", title, cell)
			}
		}
	}
}

func TestGoodputIsShownIfItAffectsRankOrDiffersFromSuccessRate(t *testing.T) {
	const scenario = `{runs: 2, clients: {count: 2000}, service: {workers: 2000, time: 10ms}, strategies: [none, full-jitter]}`
	for setting, expected := range map[string]bool{"seed=1": false, "service.errors=0.025": true, "slo.latency=5ms": true} {
		if columns := newComparison(runScenario(t, scenario, setting)).listMainMetrics(); slices.Contains(columns, goodputMetric) != expected {
			t.Errorf("%s: columns = %v, expected goodput: %t", setting, columns, expected)
		}
	}
}
