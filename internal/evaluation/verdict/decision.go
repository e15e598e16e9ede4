package verdict

import "time"

// Trend is the direction of the backlog.
type Trend uint8

// Values of [Trend], the direction in which the backlog size changes.
const (
	TrendStable Trend = iota
	TrendGrowing
	TrendShrinking
)

// Evidence is the state of one client group at the end of the evaluated interval. It is the only input of the decision tables.
type Evidence struct {
	SLOViolation Symptom // NoSymptom if the SLO is met in the final window
	// SLOUncertain is set if the SLO is met only after the end of an outage that may recur.
	SLOUncertain bool
	Backlog      Backlog

	IncidentActive bool
	// The remaining conditions are evaluated only if the SLO is violated.
	BaselineViolatesSLO bool // the scenario also violates the SLO without its incidents
	ClientsStopped      bool // the service is idle because clients stopped sending
	WorkWasted          bool // a saturated service spends most worker time on abandoned or duplicate attempts
	Settled             bool // the last disturbance ended in the first half of the evaluated interval

	Window FinalWindow
}

// FinalWindow holds the measurements that are reported with a verdict.
type FinalWindow struct {
	From, To time.Duration
	// GoodRatio is the fraction of the completed requests that met the SLO, or NaN if none completed.
	GoodRatio          float64
	HasPermanentErrors bool  // the window contains permanent errors, which GoodRatio excludes
	InFlight           int64 // the number of requests in flight at To
	MeanWait           time.Duration
	WastedRatio        float64 // the fraction of worker time wasted at WastedService
	WastedService      int
}

// decision is the result of one row of the decision table.
type decision struct {
	verdict Verdict // Steady represents both Steady and Recovered
	symptom Symptom
	// inconclusive is set if continuing the traffic could change the verdict.
	inconclusive bool
}

// decideContinuingVerdict applies the decision table for continuing traffic to e. docs/model.md has the same rows.
func decideContinuingVerdict(e Evidence) decision {
	uncertain := e.Backlog.Uncertain
	switch {
	case e.Backlog.Crashing:
		return decision{Stuck, CrashLoop, false}
	case e.Backlog.Trend == TrendGrowing:
		return decision{Stuck, BacklogGrows, uncertain}
	case e.SLOViolation == NoSymptom:
		return decision{Steady, NoSymptom, uncertain || e.SLOUncertain}
	case e.ClientsStopped:
		return decision{GaveUp, e.SLOViolation, uncertain || !e.IncidentActive}
	case e.Backlog.Trend == TrendShrinking: // retries of failing requests may increase the backlog again
		return decision{Draining, e.SLOViolation, uncertain || e.SLOViolation == RequestsFail}
	case e.WorkWasted && !e.IncidentActive:
		return decision{Stuck, CongestionCollapse, uncertain || !e.Settled}
	case e.IncidentActive || e.BaselineViolatesSLO:
		return decision{Degraded, e.SLOViolation, uncertain}
	}
	return decision{Stuck, e.SLOViolation, true}
}

// decideBatchVerdict applies the decision table for a herd or a batch to e. There is no traffic to continue, so every row is
// conclusive.
func decideBatchVerdict(e Evidence) decision {
	switch {
	case e.Backlog.Crashing:
		return decision{verdict: Stuck, symptom: CrashLoop}
	case e.Backlog.Trend == TrendGrowing:
		return decision{verdict: Stuck, symptom: BacklogGrows}
	case e.SLOViolation == NoSymptom:
		return decision{verdict: Steady}
	case e.ClientsStopped:
		return decision{verdict: GaveUp, symptom: e.SLOViolation}
	case e.Backlog.Trend == TrendShrinking:
		return decision{verdict: Draining, symptom: e.SLOViolation}
	case e.SLOViolation == RequestsUnfinished && !e.IncidentActive:
		return decision{verdict: Stuck, symptom: e.SLOViolation}
	}
	return decision{verdict: Degraded, symptom: e.SLOViolation}
}

// reviseDecision returns the decision for a group whose evidence atDuration was inconclusive. continued is the decision for its
// continuation.
func reviseDecision(atDuration Evidence, continued decision) decision {
	switch {
	case continued.verdict != Steady && continued.verdict != Draining:
		return continued
	case atDuration.SLOViolation == NoSymptom:
		return decision{Steady, NoSymptom, continued.inconclusive}
	}
	return decision{Draining, atDuration.SLOViolation, continued.inconclusive}
}
