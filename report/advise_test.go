package report

import (
	"fmt"
	"strings"
	"testing"

	"example.com/retrystorm/experiment/advise"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/report/doc"
	"example.com/retrystorm/scenarios"
)

func TestAdviceReportsRecoveryTimeAndSuccessRateOfEachFix(t *testing.T) {
	t.Parallel()
	sc, err := scenarios.Parse("storm", []byte(`{runs: 3, duration: 60s, clients: {count: 1, arrival: poisson, rate: 25},
  service: {workers: 2, time: 50ms, incidents: [{at: 5s, for: 5s, capacity: 0}]}, strategies: {mine: {attempts: 3, timeout: 1s}}}`), scenarios.Options{})
	if err != nil {
		t.Fatal(err)
	}
	result, err := advise.Run(t.Context(), sc, advise.Options{})
	if err != nil {
		t.Fatal(err)
	}
	d := Advice(result)
	markdown := renderDocument(t, d, doc.Markdown)
	fixes := result.FilterRemediesByEffect(advise.Fixes)
	if len(fixes) == 0 || strings.Contains(markdown, "meets the SLO") {
		t.Fatalf("expected a fix, and no bare \"meets the SLO\", in:\n%s", markdown)
	}
	for _, fix := range fixes {
		expected := fmt.Sprintf("recovers after %s, with %s served",
			units.Milliseconds.Format(float64(fix.Summary.Metrics["recovery_ms"].Mean)), units.Fraction.Format(float64(fix.Summary.Metrics["success_rate"].Mean)))
		if !strings.Contains(d.Answer, fix.Title+" ("+expected+")") || strings.Count(markdown, expected) < 2 {
			t.Errorf("expected %q in the answer and the table of:\n%s", expected, markdown)
		}
	}
}
