package verdict

import "testing"

var (
	growingBacklog   = Backlog{Trend: TrendGrowing}
	shrinkingBacklog = Backlog{Trend: TrendShrinking}
	uncertainBacklog = Backlog{Uncertain: true}
)

func TestContinuingDecisionTableMapsEvidenceToVerdict(t *testing.T) {
	const conclusive, inconclusive = false, true
	for name, c := range map[string]struct {
		evidence Evidence
		expected decision
	}{
		"crash loop with the SLO met":         {Evidence{Backlog: Backlog{Crashing: true, Trend: TrendShrinking}}, decision{Stuck, CrashLoop, conclusive}},
		"growth with the SLO met":             {Evidence{Backlog: growingBacklog}, decision{Stuck, BacklogGrows, conclusive}},
		"growth during an incident":           {Evidence{Backlog: growingBacklog, SLOViolation: RequestsFail, IncidentActive: true}, decision{Stuck, BacklogGrows, conclusive}},
		"uncertain growth":                    {Evidence{Backlog: Backlog{Trend: TrendGrowing, Uncertain: true}}, decision{Stuck, BacklogGrows, inconclusive}},
		"SLO met":                             {Evidence{}, decision{Steady, NoSymptom, conclusive}},
		"SLO met during an incident":          {Evidence{IncidentActive: true, Backlog: shrinkingBacklog}, decision{Steady, NoSymptom, conclusive}},
		"SLO met near full load":              {Evidence{Backlog: uncertainBacklog}, decision{Steady, NoSymptom, inconclusive}},
		"SLO met since a recent outage":       {Evidence{SLOUncertain: true}, decision{Steady, NoSymptom, inconclusive}},
		"breakers open during an incident":    {Evidence{SLOViolation: RequestsFail, ClientsStopped: true, IncidentActive: true}, decision{GaveUp, RequestsFail, conclusive}},
		"breakers open after an incident":     {Evidence{SLOViolation: RequestsFail, ClientsStopped: true}, decision{GaveUp, RequestsFail, inconclusive}},
		"slow requests, shrinking backlog":    {Evidence{SLOViolation: RequestsSlow, Backlog: shrinkingBacklog}, decision{Draining, RequestsSlow, conclusive}},
		"wasted work, shrinking backlog":      {Evidence{SLOViolation: RequestsFail, Backlog: shrinkingBacklog, WorkWasted: true}, decision{Draining, RequestsFail, inconclusive}},
		"collapse":                            {Evidence{SLOViolation: RequestsFail, WorkWasted: true, Settled: true}, decision{Stuck, CongestionCollapse, conclusive}},
		"collapse in the baseline too":        {Evidence{SLOViolation: RequestsFail, WorkWasted: true, Settled: true, BaselineViolatesSLO: true}, decision{Stuck, CongestionCollapse, conclusive}},
		"collapse soon after an incident":     {Evidence{SLOViolation: RequestsFail, WorkWasted: true}, decision{Stuck, CongestionCollapse, inconclusive}},
		"wasted work during an incident":      {Evidence{SLOViolation: RequestsFail, WorkWasted: true, IncidentActive: true}, decision{Degraded, RequestsFail, conclusive}},
		"baseline violates the SLO":           {Evidence{SLOViolation: RequestsSlow, BaselineViolatesSLO: true}, decision{Degraded, RequestsSlow, conclusive}},
		"degraded with an uncertain trend":    {Evidence{SLOViolation: RequestsFail, BaselineViolatesSLO: true, Backlog: uncertainBacklog}, decision{Degraded, RequestsFail, inconclusive}},
		"SLO violated with no cause, settled": {Evidence{SLOViolation: RequestsFail, Settled: true}, decision{Stuck, RequestsFail, inconclusive}},
	} {
		if actual := decideContinuingVerdict(c.evidence); actual != c.expected {
			t.Errorf("%s: decideContinuingVerdict returned %+v, expected %+v", name, actual, c.expected)
		}
	}
}

func TestBatchDecisionTableMapsEvidenceToVerdict(t *testing.T) {
	for name, c := range map[string]struct {
		evidence Evidence
		expected Verdict
	}{
		"all served":                    {Evidence{}, Steady},
		"crash loop":                    {Evidence{SLOViolation: RequestsUnfinished, Backlog: Backlog{Crashing: true}}, Stuck},
		"growing backlog":               {Evidence{SLOViolation: RequestsUnfinished, Backlog: growingBacklog, IncidentActive: true}, Stuck},
		"attempts exhausted":            {Evidence{SLOViolation: RequestsFail, ClientsStopped: true}, GaveUp},
		"shrinking backlog":             {Evidence{SLOViolation: RequestsUnfinished, Backlog: shrinkingBacklog}, Draining},
		"unfinished with no incident":   {Evidence{SLOViolation: RequestsUnfinished}, Stuck},
		"unfinished during an incident": {Evidence{SLOViolation: RequestsUnfinished, IncidentActive: true}, Degraded},
		"served too slowly":             {Evidence{SLOViolation: RequestsSlow}, Degraded},
	} {
		if actual := decideBatchVerdict(c.evidence); actual.verdict != c.expected || actual.inconclusive {
			t.Errorf("%s: decideBatchVerdict returned %+v, expected a conclusive %s", name, actual, c.expected)
		}
	}
}

func TestContinuationRevisesVerdict(t *testing.T) {
	for _, c := range []struct {
		violationAtDuration Symptom
		continued, expected Verdict
	}{
		{NoSymptom, Steady, Steady},
		{NoSymptom, Draining, Steady},
		{NoSymptom, Degraded, Degraded},
		{NoSymptom, Stuck, Stuck},
		{RequestsFail, Steady, Draining},
		{RequestsSlow, Draining, Draining},
		{RequestsFail, GaveUp, GaveUp},
		{RequestsFail, Stuck, Stuck},
	} {
		if actual := reviseDecision(Evidence{SLOViolation: c.violationAtDuration}, decision{verdict: c.continued}); actual.verdict != c.expected {
			t.Errorf("%+v: reviseDecision returned %s, expected %s", c, actual.verdict, c.expected)
		}
	}
}

// Each table is checked on every combination of its inputs.
func TestHealthyVerdictRequiresMetSLOAndBoundedBacklog(t *testing.T) {
	for _, violation := range []Symptom{NoSymptom, RequestsFail, RequestsSlow, RequestsUnfinished} {
		for _, trend := range []Trend{TrendStable, TrendGrowing, TrendShrinking} {
			for bits := range 1 << 8 {
				isSet := func(bit int) bool { return bits&(1<<bit) != 0 }
				e := Evidence{SLOViolation: violation, Backlog: Backlog{Trend: trend, Uncertain: isSet(0), Crashing: isSet(1)}, SLOUncertain: isSet(2),
					IncidentActive: isSet(3), BaselineViolatesSLO: isSet(4), ClientsStopped: isSet(5), WorkWasted: isSet(6), Settled: isSet(7)}
				expected := violation == NoSymptom && trend != TrendGrowing && !e.Backlog.Crashing
				for _, d := range []decision{decideContinuingVerdict(e), decideBatchVerdict(e)} {
					if d.verdict.Healthy() != expected || (d.symptom == NoSymptom) != expected {
						t.Fatalf("evidence %+v: got %+v, expected healthy = %v", e, d, expected)
					}
				}
			}
		}
	}
}
