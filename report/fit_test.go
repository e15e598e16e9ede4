package report

import (
	"strings"
	"testing"

	"example.com/retrystorm/experiment/fit"
	"example.com/retrystorm/report/doc"
)

func TestFitReportsValidLoadRange(t *testing.T) {
	// Each letter is one load level, in steps of 100/s: m matches, h is held out, and x mismatches.
	for levels, expected := range map[string]string{
		"mmhm":       "Capacity is about 250 requests a second. The model can be trusted from 100 to 400 requests a second, where it matches every measurement, including load that was held out",
		"mm":         "No load in that range was held out",
		"xmhmmm":     "trusted from 200 to 600 requests a second, where it matches every measurement, including load that was held out of the fit. Outside that range it misses the measured throughput at 1 of 6 loads.",
		"mmhmmmmmmx": "This is a poor fit: the model misses the measured throughput at 1 of 10 loads. It can be trusted only from 100 to 900 requests a second.",
		"xxhm":       "This is a poor fit",
		"xx":         "It cannot be trusted at any load.",
	} {
		r := &fit.Result{Kind: fit.LoadTests, Capacity: 250, Saturated: true, Sources: []fit.Source{{Name: "ramp.bin"}}}
		for i, letter := range levels {
			r.Levels = append(r.Levels, fit.Level{Offered: 100 * float64(i+1), HeldOut: letter == 'h'})
			if letter == 'x' {
				r.Levels[i].MismatchedMetrics = []string{"throughput"}
			}
		}
		d := Fit(r)
		if !strings.Contains(d.Answer, expected) || strings.Contains(d.Answer, "poor") != r.IsPoorFit() || len(d.Charts()) != 3 {
			t.Errorf("%s: got answer %q and %d charts, expected %q and 3 charts", levels, d.Answer, len(d.Charts()), expected)
		}
		for _, format := range []doc.Format{doc.Text, doc.HTML, doc.JSON, doc.CSV} {
			renderDocument(t, d, format)
		}
		r.Saturated = false
		if !strings.Contains(Fit(r).Answer, "at least 250 requests a second") {
			t.Errorf("%s, unsaturated: got %q, expected a lower bound of 250", levels, Fit(r).Answer)
		}
	}
}
