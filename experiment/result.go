// Package experiment runs a scenario's strategies repeatedly, and summarizes and ranks the results.
package experiment

import (
	"example.com/retrystorm/internal/analysis/summary"
	"example.com/retrystorm/scenarios"
)

// Format is the version of a [Result]'s JSON.
const Format = 1

// Result is a comparison of a scenario's strategies. It contains the data of every report, and round-trips through JSON without
// loss.
type Result struct {
	Format     int                 `json:"format"`
	Scenario   *scenarios.Scenario `json:"scenario"`
	Strategies []Strategy          `json:"strategies"` // in the scenario's order
	Summary    Summary             `json:"summary"`
	Checks     []Check             `json:"expect,omitempty"`
	Warnings   []string            `json:"warnings,omitempty"`
	Notes      []string            `json:"notes,omitempty"` // the scenario's notes, which its own JSON omits
	// Unchecked describes the expectations of the scenario's file whose strategies did not run.
	Unchecked []string `json:"expect_not_checked,omitempty"`
}

// Met reports whether every check in r.Checks passed.
func (r *Result) Met() bool {
	for _, check := range r.Checks {
		if !check.Met {
			return false
		}
	}
	return true
}

// Summary contains the ranking of the strategies.
type Summary struct {
	// Ranking lists groups of strategy names from best to worst. Strategies in one group tie, or are a trade-off.
	Ranking [][]string `json:"ranking"`
	// Best is the first group of Ranking, or empty if every strategy is stuck.
	Best []string `json:"best"`
	// DecidedBy lists the metric paths that Text cites as the reason for the ranking. It is empty if the verdicts determine the
	// ranking, or if no difference is significant.
	DecidedBy []string `json:"decided_by,omitempty"`
	// Text is the headline: the best strategy, the reason, and its costs.
	Text string `json:"text"`
}

// Check is the result of one condition in a scenario's expect block.
type Check struct {
	Strategy  string `json:"strategy"`
	Condition string `json:"condition"`
	Met       bool   `json:"met"`
	Found     string `json:"found"` // the actual value, formatted
}

// Strategy contains the results of one strategy over all its runs. Its fields are:
//
//   - Name.
//   - Verdict: steady, recovered, draining, degraded, gave-up, stuck or mixed. Verdicts counts the runs with each one.
//   - Evidence: the basis of the typical run's verdict, in one line.
//   - Metrics: a [MetricSummary] for each metric name, such as "success_rate".
//   - Services, Background and Hops: a [Part] for each dependency, background group and hop, by name.
//   - Peaks: the histogram of peak_simultaneous, as a list of [PeakCount].
//   - Typical, Timeline and Lanes: the [Typical] run, its time series, and the attempts of its first clients.
//
// The method RunCount returns the number of runs. FindMetric(path) returns the [MetricSummary] for a path
// in the syntax of the key expect, and whether it exists.
type Strategy = summary.Strategy

// MetricSummary summarizes one metric over the N runs in which it exists. Its fields Mean, Median, Min, Max, Low and High
// are each a [Number]. Low and High bound the 95% confidence interval of the mean.
type MetricSummary = summary.Metric

// Part describes a dependency, a background group or a hop. Its field Metrics has a [MetricSummary] for each metric name.
type Part = summary.Part

// PeakCount is a histogram bin: the number of runs (Runs) with one value of peak_simultaneous (Peak).
type PeakCount = summary.PeakCount

// Typical describes the run that the charts show. Its fields are Run (a zero-based index), Verdict, EndMs,
// PeakSimultaneous and PeakAtMs.
type Typical = summary.Typical

// Number is a float64 that may be missing: NaN in Go, and null in JSON. Its method Exists reports whether it has a value.
type Number = summary.Number
