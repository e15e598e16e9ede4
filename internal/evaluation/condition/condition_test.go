package condition

import (
	"math"
	"strings"
	"testing"

	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/sim"
)

func TestParseNormalizesValidConditionsAndRejectsInvalidOnes(t *testing.T) {
	known := metrics.ListForConfig(&sim.Config{Service: sim.Service{Calls: []sim.Call{{To: "db"}}}, Dependencies: []sim.Dependency{{Name: "db"}}})
	for text, expected := range map[string]string{
		"success_rate>=0.99":            "success_rate >= 0.99",
		" Success_Rate ≥ 99.9 % ":       "success_rate >= 0.999",
		"recovery_ms < 1.5 s":           "recovery_ms < 1500",
		"services.db.attempts = 1_000":  "services.db.attempts == 1000",
		"hops.service>db.attempts <= 4": "hops.service>db.attempts <= 4",
		"Verdict != Stuck":              "verdict != stuck",
		"success_rate >= 99":            "the value is 99, expected a fraction of at most 1",
		"attempts < 5s":                 "expected a finite number",
		"attempts < NaN":                "expected a finite number",
		"verdict > stuck":               "the operator is >, expected == or !=",
		"verdict == fine":               `the verdict is "fine", expected one of`,
		"served_rate > 0":               "is not a metric",
		"success_rate":                  "is not a condition",
	} {
		c, err := Parse(text, known)
		if err == nil && c.String() != expected || err != nil && !strings.Contains(err.Error(), expected) {
			t.Errorf("Parse(%q): got %v and error %v, expected %q", text, c, err, expected)
		}
	}
}

func TestIsMetEvaluatesEachOperator(t *testing.T) {
	for op, expected := range map[string][4]bool{ // results for a lower value, an equal value with rounding error, a higher value and NaN
		"<": {true, false, false, false}, "<=": {true, true, false, false}, "==": {false, true, false, false},
		">": {false, false, true, false}, ">=": {false, true, true, false}, "!=": {true, false, true, false},
	} {
		for i, value := range []float64{0.2, math.Nextafter(0.3, 1), 0.4, math.NaN()} {
			if got := (Condition{Path: "x", Op: op, Value: 0.3}).IsMet(verdict.Steady, value); got != expected[i] {
				t.Errorf("%v %s 0.3: got %v, expected %v", value, op, got, expected[i])
			}
		}
	}
}
