package rank

import (
	"cmp"
	"slices"
	"strings"

	"example.com/retrystorm/internal/analysis/runner"
	"example.com/retrystorm/internal/evaluation/metrics"
)

// ReasonKind identifies the ranking step or trade-off that determined Ranking.Best.
type ReasonKind uint8

// Values of [ReasonKind], the type of Reason.Kind.
const (
	NoDifference   ReasonKind = iota // no step separates the best group from another strategy
	StuckLessOften                   // step 1 ranks the best group above SecondRanked
	Healthy                          // step 2 ranks the best group above SecondRanked
	BetterMetric                     // Differences rank the best group above SecondRanked. There is none if SecondRanked lacks a metric of rank_by.
	HealthTradeOff                   // in the best group, an unhealthy strategy has a higher goodput than a healthy one: Differences[0]
	MetricTradeOff                   // two strategies of the best group each have an advantage: Differences[0] and Differences[1]
	Inconclusive                     // two strategies of the best group differ by Differences[0], which is not significant
)

// Reason holds the differences that select the best group, and the group's costs.
type Reason struct {
	Kind         ReasonKind
	SecondRanked *runner.Runs // the first strategy of the second group, for the kinds that refer to it
	Differences  []Difference
	// Costs holds the advantages of lower-ranked strategies over the best group. One in goodput or success rate is first.
	Costs []Difference
}

const (
	maxDifferenceCount = 2    // the maximum length of Reason.Differences and Reason.Costs
	minCostRatio       = 1.5  // the minimum ratio of a difference in load, time or duplicates that is reported as a cost
	minDuplicateRate   = 0.05 // the minimum duplicates per request that are reported as a cost
)

// findReason returns the trade-off within r.Best if there is one, and otherwise the first of steps that ranks a member of
// r.Best above the second group.
func (r *Ranking) findReason(steps []step) Reason {
	if reason, ok := r.findReasonWithinBestGroup(steps); ok || len(r.Groups) == 1 {
		return reason
	}
	other := r.Groups[1][0]
	for _, step := range steps {
		for _, best := range r.Best {
			if advantages, ranksAbove := step.compare(best, other); ranksAbove {
				decisive := slices.DeleteFunc(slices.Clone(advantages), func(d Difference) bool { return !d.isDecisive() })
				return Reason{Kind: step.kind, SecondRanked: other, Differences: truncateDifferences(selectMaxDifferencePerCategory(decisive))}
			}
		}
	}
	return Reason{}
}

// findReasonWithinBestGroup returns the first trade-off or inconclusive difference within r.Best under steps. ok is false if
// there is none.
func (r *Ranking) findReasonWithinBestGroup(steps []step) (reason Reason, ok bool) {
	for _, step := range steps {
		var advantages []Difference
		for _, a := range r.Best {
			for _, b := range r.Best {
				pairAdvantages, _ := step.compare(a, b)
				advantages = append(advantages, pairAdvantages...)
			}
		}
		for _, advantage := range advantages {
			reverseIndex := slices.IndexFunc(advantages, func(d Difference) bool {
				return d.Better == advantage.Worse && d.Worse == advantage.Better && d.isDecisive()
			})
			switch {
			case advantage.category == categorySuccess && advantage.isHealthTradeOff(steps):
				return Reason{Kind: HealthTradeOff, Differences: []Difference{advantage}}, true
			case advantage.isDecisive() && reverseIndex >= 0:
				return Reason{Kind: MetricTradeOff, Differences: []Difference{advantage, advantages[reverseIndex]}}, true
			}
		}
		if i := slices.IndexFunc(advantages, func(d Difference) bool { return !d.isDecisive() }); i >= 0 {
			return Reason{Kind: Inconclusive, Differences: advantages[i : i+1]}, true
		}
	}
	return Reason{}, false
}

// isHealthTradeOff reports whether d.Better is unhealthy, d.Worse is healthy, and steps include the health comparison.
func (d Difference) isHealthTradeOff(steps []step) bool {
	return !IsHealthy(d.Better) && IsHealthy(d.Worse) && slices.ContainsFunc(steps, func(s step) bool { return s.kind == Healthy })
}

// findCosts returns the largest advantages of lower-ranked strategies over r.Best.
func (r *Ranking) findCosts() []Difference {
	var costs []Difference
	for _, other := range slices.Concat(r.Groups[1:]...) {
		for _, best := range r.Best {
			costs = append(costs, r.findSuccessAdvantages(other, best)...)
		}
		if len(r.Best) == 1 && computeStuckLevel(other) == 0 {
			// peak_rate is not a ranking criterion, because completing the same requests sooner requires a higher rate.
			criteria := append(listDominanceCriteria(other, r.Best[0]), newCriterion(other, metrics.PeakRate))
			costs = append(costs, slices.DeleteFunc(findAdvantages(other, r.Best[0], criteria...), r.isMinorCost)...)
		}
	}
	costs = selectMaxDifferencePerCategory(costs)
	otherCosts := costs
	if len(costs) > 0 && costs[0].category == categorySuccess {
		otherCosts = costs[1:]
	}
	slices.SortStableFunc(otherCosts, compareByDescendingRatio)
	return truncateDifferences(costs)
}

// findSuccessAdvantages returns the advantages of a over b in the success rate of each client group or, if there are none, in
// goodput.
func (r *Ranking) findSuccessAdvantages(a, b *runner.Runs) (advantages []Difference) {
	for i := range a.Metrics {
		if m := &a.Metrics[i]; m.Name == metrics.SuccessRate && (m.Scope == metrics.Main || m.Scope == metrics.Background) {
			advantages = append(advantages, findAdvantages(a, b, newCriterion(a, m.Path()))...)
		}
	}
	if len(advantages) > 0 {
		return advantages
	}
	return findAdvantages(a, b, newCriterion(a, r.GoodputPath))
}

// isMinorCost reports whether d, an advantage in load, time or duplicates, is insignificant, is below the reporting thresholds,
// or results from the lower goodput of d.Better.
func (r *Ranking) isMinorCost(d Difference) bool {
	otherGoodput, bestGoodput := d.Better.ComputeMean(r.GoodputPath), d.Worse.ComputeMean(r.GoodputPath)
	improvesWithFailures := d.Metric.Name == metrics.FinishedMs || strings.HasPrefix(d.Metric.Name, "peak_")
	return !d.IsSignificant || d.ratio < minCostRatio || otherGoodput < bestGoodput/2 ||
		improvesWithFailures && bestGoodput-otherGoodput >= MinSuccessDifference ||
		d.category == categoryDuplicates && d.Worse.ComputeMean(metrics.Duplicates) < minDuplicateRate*d.Worse.ComputeMean(metrics.Requests)
}

// selectMaxDifferencePerCategory returns the element of differences with the maximum ratio in each category, in category order.
func selectMaxDifferencePerCategory(differences []Difference) []Difference {
	slices.SortStableFunc(differences, func(x, y Difference) int {
		return cmp.Or(cmp.Compare(x.category, y.category), compareByDescendingRatio(x, y))
	})
	return slices.CompactFunc(differences, func(x, y Difference) bool { return x.category == y.category })
}

func truncateDifferences(differences []Difference) []Difference {
	return differences[:min(len(differences), maxDifferenceCount)]
}
