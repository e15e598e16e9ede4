// Package verdict classifies one run. It collects an [Evidence] value for each client group from the readings, and applies a
// decision table to it. If the evidence is inconclusive, it continues the run.
package verdict

import "time"

// Verdict classifies the final state of a run, or of at least 95% of a strategy's runs.
type Verdict string

// Values of [Verdict], the final state of a run. Mixed applies only to a set of runs.
const (
	Steady    Verdict = "steady"
	Recovered Verdict = "recovered"
	Draining  Verdict = "draining"
	Degraded  Verdict = "degraded"
	GaveUp    Verdict = "gave-up"
	Stuck     Verdict = "stuck"
	Mixed     Verdict = "mixed"
)

// All lists the verdicts of a run from best to worst, and then Mixed.
var All = []Verdict{Steady, Recovered, Draining, Degraded, GaveUp, Stuck, Mixed}

// Describe returns the description of v for the manual.
func (v Verdict) Describe() string {
	return map[Verdict]string{
		Steady:    "no incident, and the SLO is met throughout",
		Recovered: "the SLO is met at the end, after an incident or an outage",
		Draining:  "the SLO is missed, but the backlog is shrinking or a longer run recovers",
		Degraded:  "the SLO is missed, and the cause is still present",
		GaveUp:    "the service is idle only because its clients stopped trying",
		Stuck:     "the backlog grows, the service keeps crashing, or service did not come back",
		Mixed:     "fewer than 95% of the runs agree",
	}[v]
}

// Healthy reports whether v is Steady or Recovered, the verdicts of a run that meets the SLO in its final window.
func (v Verdict) Healthy() bool { return v == Steady || v == Recovered }

// Symptom is the reason why a run is not healthy.
type Symptom uint8

// Values of [Symptom], the failure mode of an unhealthy run.
const (
	NoSymptom Symptom = iota
	BacklogGrows
	CrashLoop
	CongestionCollapse
	RequestsFail
	RequestsSlow
	RequestsUnfinished // a herd or a batch had requests in flight when the run ended
)

// Judgement holds the verdict of one run, and the metrics that depend on it.
type Judgement struct {
	Verdict Verdict
	Symptom Symptom
	Group   int // the index of the group with the worst verdict: 0 for the compared clients, then the background groups
	Service int // the index of the service that has the Symptom: 0 for the entry service, then its dependencies

	// Recovery is the maximum recovery time over the outages. It is negative if Verdict is not recovered, or if the only incident
	// ends after the run.
	Recovery time.Duration
	Outage   time.Duration // the total over all outages
	// FinalSuccess holds each group's final_success_rate, which is NaN if no request began in its window.
	FinalSuccess []float64
	Goodput      []float64 // each group's goodput_ratio
	Continuing   []bool    // whether each group's traffic continued until the duration

	IncidentActive bool // an incident is active at the end of the evaluated interval
	// Inconclusive is set if the verdict depends on a backlog trend that is uncertain at the end of the continuation.
	Inconclusive bool

	Evidence          Evidence  // the evidence of Group at the scenario's duration
	ContinuedEvidence *Evidence // the evidence of Group at the end of the continuation; nil if Evidence was conclusive
}
