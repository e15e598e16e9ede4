// Package constraint checks each run of a strategy against the conditions given with --need, and tests whether the pass rate is
// at least [MinPassRate].
package constraint

import (
	"math"
	"slices"

	"example.com/retrystorm/internal/analysis/runner"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/evaluation/condition"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/scenarios"
)

// Parse parses texts as conditions on the metrics of sc, such as "success_rate >= 0.99".
func Parse(texts []string, sc *scenarios.Scenario) ([]condition.Condition, error) {
	if len(texts) == 0 {
		return nil, input.Errorf("no need is given, expected at least one, such as 'success_rate >= 0.99'")
	}
	conditions := make([]condition.Condition, len(texts))
	for i, text := range texts {
		c, err := condition.Parse(text, metrics.ListForConfig(&sc.Config))
		if err != nil {
			return nil, err
		}
		if c.Op == "==" && (c.Verdict == verdict.Stuck || c.Verdict == verdict.Mixed) {
			return nil, input.Errorf("need %s can never be met, expected a verdict other than stuck or mixed: each run is checked separately, and a stuck run always fails", input.Quote(text))
		}
		conditions[i] = c
	}
	return conditions, nil
}

// FormatConditions returns the canonical text of each condition in needs.
func FormatConditions(needs []condition.Condition) []string {
	texts := make([]string, len(needs))
	for i, need := range needs {
		texts[i] = need.String()
	}
	return texts
}

// lossPaths lists the metrics that measure failure. A condition on one of them replaces the SLO.
var lossPaths = []string{metrics.SuccessRate, metrics.FinalSuccessRate, metrics.GoodputRatio, metrics.OverallGoodput, metrics.Failed, condition.VerdictPath}

// RequiresSLO reports whether only steady and recovered runs can meet needs. Without this rule, clients that fail immediately
// would meet any condition on time or load.
func RequiresSLO(needs []condition.Condition) bool {
	return !slices.ContainsFunc(needs, func(need condition.Condition) bool { return slices.Contains(lossPaths, need.Path) })
}

// Checker decides whether runs pass. A run consists of one run of each trial, all with the same run index.
type Checker struct {
	Needs []condition.Condition
	// Cost, if set, is the path of a metric that must be defined in a passing run. Omitting runs would bias its mean.
	Cost   string
	Trials []*runner.Trial
	// OnRun, if set, is called for each run that is added to a series, one call at a time.
	OnRun func()
}

// GetValue returns the metric at path in sample, or NaN. The recovery_ms of a steady run is 0.
func GetValue(t *runner.Trial, sample runner.Sample, path string) float64 {
	if path == metrics.RecoveryMs && sample.Verdict == verdict.Steady {
		return 0
	}
	return t.GetValue(sample, path)
}

// checkResult holds the result of checking one trial's run against Checker.Needs.
type checkResult struct {
	faults   []string // empty if the run passes
	onlySLO  bool     // the run fails only because of RequiresSLO
	distance float64  // 0 if the run passes; otherwise at least 1, and increasing with the size of the failure
	needGap  float64  // the sum of computeRelativeGap over the violated conditions
}

func (f *checkResult) addFault(fault string, distance float64) {
	f.faults = append(f.faults, fault)
	f.distance = max(f.distance, 1) + distance
}

func (c *Checker) checkSample(t *runner.Trial, sample runner.Sample) (f checkResult) {
	for _, need := range c.Needs {
		value, suffix := GetValue(t, sample, need.Path), ""
		isMet := need.IsMet(sample.Verdict, value)
		if isMet {
			value, isMet = t.CheckFinalSuccessRate(sample, need)
			suffix = " at the end"
		}
		if !isMet {
			gap := computeRelativeGap(value, need.Value)
			f.needGap += gap
			f.addFault(formatViolatedCondition(need)+suffix, gap)
		}
	}
	if c.Cost != "" && math.IsNaN(GetValue(t, sample, c.Cost)) {
		f.addFault("has no "+c.Cost, 1)
	}
	if overload := computeTestedLoadRatio(t, sample); overload > 1 {
		f.addFault(Untested, computeRelativeGap(overload, 1))
	}
	switch {
	case sample.Verdict == verdict.Stuck:
		f.addFault(string(sample.Verdict), 1+computeFailureRatio(t, sample)+computeBacklogRatio(t, sample))
	case !sample.Verdict.Healthy() && RequiresSLO(c.Needs):
		f.onlySLO = len(f.faults) == 0
		f.addFault(string(sample.Verdict), computeFailureRatio(t, sample))
	}
	return f
}

func formatViolatedCondition(need condition.Condition) string { return "misses " + need.String() }

// computeRelativeGap returns |value - expected| / (|value| + |expected|), in the range 0 to 1. It returns 1 if value is NaN.
func computeRelativeGap(value, expected float64) float64 {
	switch {
	case math.IsNaN(value):
		return 1
	case value == expected:
		return 0
	}
	return math.Abs(value-expected) / (math.Abs(value) + math.Abs(expected))
}

// computeFailureRatio returns the fraction of the requests in sample, over all client groups, that did not succeed.
func computeFailureRatio(t *runner.Trial, sample runner.Sample) float64 {
	return 1 - sumMetric(t, sample, metrics.Succeeded, clientScopes...)/max(sumMetric(t, sample, metrics.Requests, clientScopes...), 1)
}

// computeBacklogRatio returns the sum of peak_queue in sample divided by the total attempt count. It orders stuck runs that
// have equal failure ratios.
func computeBacklogRatio(t *runner.Trial, sample runner.Sample) float64 {
	queued := sumMetric(t, sample, metrics.PeakQueue, metrics.Main, metrics.Dependency)
	return queued / max(sumMetric(t, sample, metrics.Attempts, metrics.Main, metrics.Background, metrics.Dependency), 1)
}

var clientScopes = []metrics.Scope{metrics.Main, metrics.Background}

// sumMetric returns the sum of the metric name over scopes.
func sumMetric(t *runner.Trial, sample runner.Sample, name string, scopes ...metrics.Scope) (sum float64) {
	for i := range t.Metrics {
		if m := &t.Metrics[i]; m.Name == name && slices.Contains(scopes, m.Scope) {
			sum += sample.Values[i]
		}
	}
	return sum
}
