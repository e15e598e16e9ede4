package runner

import (
	"math"
	"slices"

	"example.com/retrystorm/internal/evaluation/condition"
	"example.com/retrystorm/internal/evaluation/metrics"
)

// CheckFinalSuccessRate applies bound, a lower bound on success_rate, to the final_success_rate of sample if sample is
// unhealthy and has continuing traffic. Such a service drains its backlog after traffic stops, which inflates success_rate. It
// returns the final_success_rate, and whether it meets bound. ok is true for any other bound or sample.
func (t *Trial) CheckFinalSuccessRate(sample Sample, bound condition.Condition) (finalSuccessRate float64, ok bool) {
	index := t.FindIndex(bound.Path)
	if bound.Op == "==" {
		bound.Op = ">="
	}
	isLowerBound := index >= 0 && t.Metrics[index].Name == metrics.SuccessRate && (bound.Op == ">" || bound.Op == ">=")
	if !isLowerBound || sample.Verdict.Healthy() || !slices.Contains(sample.Continuing, true) {
		return math.NaN(), true
	}
	finalSuccessRate = t.GetValue(sample, t.Metrics[index].FormatSiblingPath(metrics.FinalSuccessRate))
	return finalSuccessRate, math.IsNaN(finalSuccessRate) || bound.IsMet(sample.Verdict, finalSuccessRate)
}
