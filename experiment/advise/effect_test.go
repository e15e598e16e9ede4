package advise

import (
	"testing"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/evaluation/verdict"
)

// newSummary returns a summary of 10 runs of 1,000 requests, with the verdict runVerdict, a success_rate of successRate ±
// margin and an amplification of attempts.
func newSummary(runVerdict verdict.Verdict, successRate, margin, attempts experiment.Number) *experiment.Strategy {
	return &experiment.Strategy{Verdicts: map[verdict.Verdict]int{runVerdict: 10}, Metrics: map[string]experiment.MetricSummary{
		"requests":      {Mean: 1000},
		"success_rate":  {Mean: successRate, Low: successRate - margin, High: successRate + margin},
		"amplification": {Mean: attempts},
	}}
}

func TestClassifyEffect(t *testing.T) {
	t.Parallel()
	base := newSummary("degraded", 0.5, 0.001, 2)
	degradesBackground := newSummary("degraded", 0.6, 0.001, 2)
	degradesBackground.Background = map[string]experiment.Part{"users": {Metrics: newSummary("", 0.1, 0.001, 1).Metrics}}
	for _, c := range []struct {
		remedy   *experiment.Strategy
		expected Effect
	}{
		{newSummary("recovered", 0.5, 0.001, 9), Improves},
		{newSummary("degraded", 0.6, 0.001, 9), Improves},
		{newSummary("stuck", 0.9, 0.001, 2), Worse},
		{newSummary("gave-up", 0.1, 0.001, 1), Worse},
		{degradesBackground, Worse},
		{newSummary("degraded", 0.6, 0.2, 2), Inconclusive},
		{newSummary("degraded", 0.505, 0.001, 3), Worse},
		{newSummary("degraded", 0.505, 0.001, 1), LessLoad},
		{newSummary("degraded", 0.505, 0.001, 2.1), NoEffect},
	} {
		if got := classifyEffect(c.remedy, base); got != c.expected {
			t.Errorf("%+v: got %s, expected %s", c.remedy, got, c.expected)
		}
	}
}

func TestOpposingGroupChangesAreClassifiedTradeOff(t *testing.T) {
	t.Parallel()
	newSplitSummary := func(own, users experiment.Number) *experiment.Strategy {
		s := newSummary("degraded", own, 0.001, 2*own)
		s.Background = map[string]experiment.Part{"users": {Metrics: newSummary("", users, 0.001, 1).Metrics}}
		return s
	}
	for _, remedy := range []*experiment.Strategy{newSplitSummary(0.3, 0.7), newSplitSummary(0.7, 0.3)} {
		if got := classifyEffect(remedy, newSplitSummary(0.5, 0.5)); got != TradeOff {
			t.Errorf("%+v: got %s, expected trade-off", remedy, got)
		}
	}
}
