// Package rank orders strategies from best to worst by the rule in docs/model.md, and returns the reason for the order.
package rank

import (
	"slices"

	"example.com/retrystorm/internal/analysis/runner"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/evaluation/verdict"
)

const (
	// toleratedPercent is the percentage of a strategy's runs that may be stuck, or unhealthy, without lowering its rank.
	toleratedPercent = 5
	// tradeOffGoodputAdvantage is the goodput difference above which an unhealthy strategy is a trade-off with a healthy one.
	tradeOffGoodputAdvantage = 0.05
)

// Ranking holds the strategies in Groups, from best to worst. The strategies of one group are tied, or are a trade-off.
type Ranking struct {
	Groups [][]*runner.Runs
	// Best is the first group, or nil if every strategy's verdict is stuck.
	Best   []*runner.Runs
	Reason Reason
	// GoodputPath is the path of the metric that measures goodput over all client groups.
	GoodputPath string
}

// step is one comparison stage of the ranking rule.
type step struct {
	kind ReasonKind
	// compare reports whether a ranks above b at this step, and returns the advantages of a in the step's metrics.
	compare func(a, b *runner.Runs) (advantages []Difference, ranksAbove bool)
}

// Rank orders strategies. If rankBy is not empty, the metrics with those paths replace every step but the first.
func Rank(strategies []*runner.Runs, rankBy []string) *Ranking {
	r := &Ranking{GoodputPath: metrics.GoodputRatio}
	if slices.ContainsFunc(strategies, func(s *runner.Runs) bool { return len(s.Config.Background) > 0 }) {
		r.GoodputPath = metrics.OverallGoodput
	}
	steps := r.buildSteps(rankBy)
	for remaining := strategies; len(remaining) > 0; {
		group := remaining
		for _, step := range steps {
			group = step.filterNonDominatedStrategies(group)
		}
		r.Groups = append(r.Groups, group)
		remaining = slices.DeleteFunc(slices.Clone(remaining), func(s *runner.Runs) bool { return slices.Contains(group, s) })
	}
	if r.Groups[0][0].ComputeVerdict() != verdict.Stuck {
		r.Best = r.Groups[0]
		r.Reason = r.findReason(steps)
		r.Reason.Costs = r.findCosts()
	}
	return r
}

func (r *Ranking) buildSteps(rankBy []string) []step {
	steps := []step{{StuckLessOften, compareStuckLevels}}
	if len(rankBy) == 0 {
		return append(steps, step{Healthy, r.compareHealth}, step{BetterMetric, r.compareGoodput}, step{BetterMetric, cacheComparison(compareByDominance)})
	}
	for _, path := range rankBy {
		steps = append(steps, step{BetterMetric, func(a, b *runner.Runs) ([]Difference, bool) { return compareRankByMetric(path, a, b) }})
	}
	return steps
}

// filterNonDominatedStrategies returns the candidates that no other candidate ranks above. If they form a cycle, it returns all
// of them.
func (s step) filterNonDominatedStrategies(candidates []*runner.Runs) []*runner.Runs {
	nonDominated := slices.DeleteFunc(slices.Clone(candidates), func(candidate *runner.Runs) bool {
		return slices.ContainsFunc(candidates, func(other *runner.Runs) bool {
			_, ranksAbove := s.compare(other, candidate)
			return ranksAbove
		})
	})
	if len(nonDominated) == 0 {
		return candidates
	}
	return nonDominated
}

// IsHealthy reports whether s is steady or recovered in at least 95% of its runs.
func IsHealthy(s *runner.Runs) bool {
	return 100*s.ComputeMean(metrics.Recovered) >= 100-toleratedPercent-epsilon
}

// computeStuckLevel returns 2 if the verdict of s is stuck, 1 if more than 5% of its runs are stuck, and otherwise 0.
func computeStuckLevel(s *runner.Runs) int {
	stuckRunCount := s.CountSamples(func(run *runner.Sample) bool { return run.Verdict == verdict.Stuck })
	switch {
	case s.ComputeVerdict() == verdict.Stuck:
		return 2
	case 100*stuckRunCount > toleratedPercent*len(s.Samples):
		return 1
	}
	return 0
}

func compareStuckLevels(a, b *runner.Runs) ([]Difference, bool) {
	return nil, computeStuckLevel(a) < computeStuckLevel(b)
}

func (r *Ranking) compareHealth(a, b *runner.Runs) ([]Difference, bool) {
	isTradeOff := b.ComputeMean(r.GoodputPath)-a.ComputeMean(r.GoodputPath) > tradeOffGoodputAdvantage+epsilon
	return nil, IsHealthy(a) && !IsHealthy(b) && !isTradeOff
}

// compareGoodput ranks a above b if a has a decisive advantage in r.GoodputPath. Like compareByDominance, it does not order a
// healthy and an unhealthy strategy, because compareHealth classified that pair as a trade-off.
func (r *Ranking) compareGoodput(a, b *runner.Runs) ([]Difference, bool) {
	advantages := findAdvantages(a, b, newCriterion(a, r.GoodputPath))
	return advantages, IsHealthy(a) == IsHealthy(b) && slices.ContainsFunc(advantages, Difference.isDecisive)
}

// compareByDominance ranks a above b if a has an advantage in load, time or duplicates, and b has none.
func compareByDominance(a, b *runner.Runs) ([]Difference, bool) {
	criteria := listDominanceCriteria(a, b)
	advantages := findAdvantages(a, b, criteria...)
	return advantages, IsHealthy(a) == IsHealthy(b) && slices.ContainsFunc(advantages, Difference.isDecisive) &&
		!slices.ContainsFunc(findAdvantages(b, a, criteria...), Difference.isDecisive)
}

// compareRankByMetric compares a and b by the rank_by metric at path. A strategy for which it is undefined in any run ranks
// below one for which it is defined in every run.
func compareRankByMetric(path string, a, b *runner.Runs) ([]Difference, bool) {
	if !a.HasMetric(path) || !b.HasMetric(path) {
		return nil, a.HasMetric(path)
	}
	advantages := findAdvantages(a, b, newRankByCriterion(a, path))
	return advantages, slices.ContainsFunc(advantages, Difference.isDecisive)
}

// cacheComparison memoizes compare, which Rank calls for the same pair once for each group.
func cacheComparison(compare func(a, b *runner.Runs) ([]Difference, bool)) func(a, b *runner.Runs) ([]Difference, bool) {
	type result struct {
		advantages []Difference
		ranksAbove bool
	}
	cache := map[[2]*runner.Runs]result{}
	return func(a, b *runner.Runs) ([]Difference, bool) {
		cached, ok := cache[[2]*runner.Runs{a, b}]
		if !ok {
			cached.advantages, cached.ranksAbove = compare(a, b)
			cache[[2]*runner.Runs{a, b}] = cached
		}
		return cached.advantages, cached.ranksAbove
	}
}
