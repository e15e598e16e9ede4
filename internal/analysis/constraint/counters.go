package constraint

import (
	"cmp"

	"example.com/retrystorm/internal/analysis/keyrange"
	"example.com/retrystorm/internal/analysis/summary"
)

// Counters holds the pass and failure counts of the runs that a [Checker] evaluated.
type Counters struct {
	Runs   int `json:"runs"`
	Passed int `json:"passed"`
	// Faults counts the runs that failed for each reason: a violated condition, a verdict or [Untested]. A run may have several.
	Faults map[string]int `json:"faults,omitempty"`
	// OnlySLO counts the runs that met every condition, and failed only because of [RequiresSLO].
	OnlySLO int `json:"only_slo_missed,omitempty"`
	// NearFullLoad counts the runs that were too short to distinguish a load near capacity from overload.
	NearFullLoad int `json:"near_full_load,omitempty"`
	// Problem is the reason that no run can be checked: a run exceeded a limit, or the scenario is invalid.
	Problem string `json:"problem,omitempty"`
}

// CountFailed returns the number of runs that did not pass.
func (t *Counters) CountFailed() int { return t.Runs - t.Passed }

// AddCounters adds other to total. It is not a method, because public types embed [Counters].
func AddCounters(total, other *Counters) {
	total.Runs += other.Runs
	total.Passed += other.Passed
	total.OnlySLO += other.OnlySLO
	total.NearFullLoad += other.NearFullLoad
	total.Problem = cmp.Or(total.Problem, other.Problem)
	for fault, n := range other.Faults {
		if total.Faults == nil {
			total.Faults = map[string]int{}
		}
		total.Faults[fault] += n
	}
}

// Evaluation holds the run counters for one value of a key.
type Evaluation struct {
	Value keyrange.Value `json:"value"`
	Counters
	// Summary summarizes the runs. It is set for a confirmed value, and for the failing value that is closest to passing.
	Summary *summary.Strategy `json:"figures,omitempty"`
}

// Outcome classifies the part of a key's range in which the conditions are met.
type Outcome string

// Values of [Outcome], by the interval in which the conditions are met.
const (
	AtLeast      Outcome = "at-least"      // at and above a boundary
	AtMost       Outcome = "at-most"       // at and below a boundary
	All          Outcome = "all"           // in the entire range
	None         Outcome = "none"          // at no confirmed value
	NotMonotonic Outcome = "not-monotonic" // between two boundaries, or in several intervals
)
