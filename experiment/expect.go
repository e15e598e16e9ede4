package experiment

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"example.com/retrystorm/internal/analysis/runner"
	"example.com/retrystorm/internal/evaluation/condition"
	"example.com/retrystorm/scenarios"
)

func checkExpectations(expectations []scenarios.Expectation, all []*runner.Runs) (checks []Check) {
	for _, expectation := range expectations {
		if i := slices.IndexFunc(all, func(s *runner.Runs) bool { return s.Name() == expectation.Strategy }); i >= 0 {
			met, found := checkCondition(all[i], expectation.Condition)
			checks = append(checks, Check{expectation.Strategy, expectation.Condition.String(), met, found})
		}
	}
	return checks
}

// formatUncheckedWarning returns one warning that lists the expectations in unchecked, or nil if unchecked is empty.
func formatUncheckedWarning(unchecked []string) []string {
	if len(unchecked) == 0 {
		return nil
	}
	subject := fmt.Sprintf("%d expectations were not checked, since their strategies", len(unchecked))
	if len(unchecked) == 1 {
		subject = "1 expectation was not checked, since its strategy"
	}
	return []string{subject + " did not run: " + strings.Join(unchecked, "; ") + "."}
}

// checkCondition evaluates c on the metric's mean over the runs of s. met is false if the metric is missing from any run,
// because the mean of the other runs has survivorship bias.
func checkCondition(s *runner.Runs, c condition.Condition) (met bool, found string) {
	strategyVerdict := s.ComputeVerdict()
	if c.Path == condition.VerdictPath {
		return c.IsMet(strategyVerdict, 0), string(strategyVerdict)
	}
	switch n := len(slices.DeleteFunc(s.ListValues(c.Path), math.IsNaN)); {
	case n == 0:
		return false, "no value in any run"
	case n < len(s.Samples):
		return false, fmt.Sprintf("a value in only %d of %d runs", n, len(s.Samples))
	}
	m := &s.Metrics[s.FindIndex(c.Path)]
	met = c.IsMet(strategyVerdict, s.ComputeMean(c.Path))
	found = m.Unit.Format(s.ComputeMean(c.Path))
	for _, sample := range s.Samples {
		if finalSuccessRate, ok := s.CheckFinalSuccessRate(sample, c); met && !ok {
			return false, fmt.Sprintf("%s, but final_success_rate is %s in a run whose verdict is %s", found, m.Unit.Format(finalSuccessRate), sample.Verdict)
		}
	}
	return met, found
}
