package report

import (
	"slices"
	"strings"
	"testing"

	"example.com/retrystorm/experiment/advise"
	"example.com/retrystorm/experiment/fit"
	"example.com/retrystorm/experiment/plan"
	"example.com/retrystorm/experiment/tune"
	"example.com/retrystorm/internal/dev/must"
	"example.com/retrystorm/report/doc"
	"example.com/retrystorm/scenarios"
)

// assertTextEndsWithParagraphs asserts that the last paragraphs of d as text contain the expected strings, in order, and that
// only d.Answer follows them. A table and its caption are one paragraph.
func assertTextEndsWithParagraphs(t *testing.T, d *doc.Document, expected ...string) {
	t.Helper()
	var out strings.Builder
	if err := d.Write(&out, doc.Text, doc.Options{Width: 2000}); err != nil {
		t.Fatal(err)
	}
	paragraphs := strings.Split(out.String(), "\n\n")
	expected = append(expected, d.Answer)
	if !slices.EqualFunc(paragraphs[max(len(paragraphs)-len(expected), 0):], expected, strings.Contains) {
		t.Errorf("expected the last paragraphs to contain %q, got:\n%s", expected, &out)
	}
	for _, format := range []doc.Format{doc.Text, doc.Markdown} {
		if count := strings.Count(strings.Join(strings.Fields(renderDocument(t, d, format)), " "), expected[len(expected)-2]); count != 1 {
			t.Errorf("%s: got %d occurrences of %q, expected 1", format, count, expected[len(expected)-2])
		}
	}
}

func assertAnswerContainsText(t *testing.T, d *doc.Document, expected string) {
	t.Helper()
	if !strings.Contains(d.Answer, expected) {
		t.Errorf("got answer %q, expected it to contain %q", d.Answer, expected)
	}
}

func TestComparisonTextEndsWithEvidenceTableAndHeadline(t *testing.T) {
	t.Parallel()
	r := runScenario(t, metastableScenario+"background: {others: {arrival: poisson, rate: 1, strategy: none}}\nexpect: {shed: [success_rate >= 0.5]}")
	assertTextEndsWithParagraphs(t, Comparison(r), "The policies", "Expectations met", "simulate advise", "Evidence for the verdicts", "Means of 2 runs")
	assertTextEndsWithParagraphs(t, Change(r, r), "Evidence for the verdicts", "Baseline → now")
}

func TestEvidenceFollowsCardsInHTML(t *testing.T) {
	t.Parallel()
	_, afterCards, _ := strings.Cut(renderDocument(t, Comparison(runScenario(t, metastableScenario)), doc.HTML), `class="cards"`)
	if beforeNextChart, _, _ := strings.Cut(afterCards, "<figure"); !strings.Contains(beforeNextChart, "Evidence for the verdicts") {
		t.Errorf("expected the evidence between the cards and the next chart, got:\n%s", beforeNextChart)
	}
}

func TestSubcommandTextEndsWithTableAndQuotesStrategyNames(t *testing.T) {
	t.Parallel()
	const source = "{runs: 3, clients: {count: 6}, service: {time: 10ms, queue: 0}, strategies: [none]}"
	sc := must.Get(scenarios.Parse("herd", []byte(source), scenarios.Options{}))
	required := []string{"success_rate >= 1"}

	d := runSweep(t, "service.workers=1,6")
	assertTextEndsWithParagraphs(t, d, "Means over the runs at each point.")
	assertAnswerContainsText(t, d, `"many-attempts", the service is`)

	d = Plan(must.Get(plan.Run(t.Context(), sc, must.Get(plan.ParseRange("service.workers=1..8")), required, plan.Options{})))
	assertTextEndsWithParagraphs(t, d, "Each edge is confirmed")
	assertAnswerContainsText(t, d, `With "none", service.workers must be at least 6`)

	tuned := must.Get(tune.Run(t.Context(), []*scenarios.Scenario{sc}, tune.Options{Needs: []string{"verdict != stuck"}, Minimize: "attempts", Candidates: 20}))
	d = Tune(tuned)
	assertTextEndsWithParagraphs(t, d, "Means over the same seeds")
	assertAnswerContainsText(t, d, `"`+tuned.Rivals[0].Name+`"`)

	d = Advice(must.Get(advise.Run(t.Context(), sc, advise.Options{})))
	assertTextEndsWithParagraphs(t, d, "A fix is confirmed")
	assertAnswerContainsText(t, d, `As it stands, "none" is`)

	d = Fit(&fit.Result{Kind: fit.LoadTests, Sources: []fit.Source{{Name: "ramp.bin"}}, Levels: []fit.Level{{Offered: 100}}})
	assertTextEndsWithParagraphs(t, d, "Each cell has the measured")
}
