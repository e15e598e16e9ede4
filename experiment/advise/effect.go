package advise

import (
	"maps"
	"math"
	"slices"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/analysis/constraint"
	"example.com/retrystorm/internal/analysis/rank"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/evaluation/verdict"
)

// Effect classifies a remedy's result relative to the base strategy.
type Effect string

// Values of [Effect], the classification of a remedy's result.
const (
	Fixes        Effect = "fixes"       // the remedy is confirmed to meet the SLO, and the base strategy is not
	Unconfirmed  Effect = "unconfirmed" // the remedy meets the SLO in the comparison, but fails the confirmation
	Improves     Effect = "helps"       // the remedy has a higher success rate, or meets the SLO in more runs
	TradeOff     Effect = "trade-off"   // the success rate of one client group increases, and that of another decreases
	LessLoad     Effect = "less-load"   // the remedy only reduces the load on the services
	Inconclusive Effect = "unclear"     // the success rate differs, but not significantly
	NoEffect     Effect = "no-help"     // no difference reaches its threshold
	Worse        Effect = "worse"       // the remedy has a lower success rate or worse verdicts, or only adds load
	NotEvaluated Effect = "not-tried"   // the remedy was not run; Remedy.Problem contains the reason
)

// effectOrder lists the effects from best to worst.
var effectOrder = []Effect{Fixes, Unconfirmed, Improves, TradeOff, LessLoad, Inconclusive, NoEffect, Worse, NotEvaluated}

// Minimum differences that classifyEffect treats as significant, in addition to [rank.MinSuccessDifference].
const (
	minRunFractionDifference = 0.25 // difference in the fraction of healthy runs, or of stuck runs
	minLoadRatio             = 1.25 // ratio of two values of attempts per request
)

// MeetsSLO reports whether at least 95% of the runs of s are steady or recovered.
func MeetsSLO(s *experiment.Strategy) bool {
	return computeHealthyFraction(s) >= constraint.MinPassRate
}

func computeHealthyFraction(s *experiment.Strategy) float64 {
	return computeRunFraction(s, verdict.Verdict.Healthy)
}

func computeStuckFraction(s *experiment.Strategy) float64 {
	return computeRunFraction(s, func(v verdict.Verdict) bool { return v == verdict.Stuck })
}

func computeRunFraction(s *experiment.Strategy, predicate func(verdict.Verdict) bool) float64 {
	var matching, total int
	for runVerdict, runs := range s.Verdicts {
		total += runs
		if predicate(runVerdict) {
			matching += runs
		}
	}
	return float64(matching) / float64(total)
}

// computeSuccessRate returns the success rate of s over all client groups, and the half-width of its 95% confidence interval.
func computeSuccessRate(s *experiment.Strategy) (successRate, margin float64) {
	return computeWeightedSuccessRate(listClientGroups(s)...)
}

// listClientGroups returns the metrics of the compared clients, and then of each background group.
func listClientGroups(s *experiment.Strategy) []experiment.Part {
	groups := []experiment.Part{{Metrics: s.Metrics}}
	for _, name := range slices.Sorted(maps.Keys(s.Background)) {
		groups = append(groups, s.Background[name])
	}
	return groups
}

// hasGroupGain reports whether some group's success rate under a exceeds that under b significantly, and by at least [rank.MinSuccessDifference].
func hasGroupGain(a, b *experiment.Strategy) bool {
	groupsB := listClientGroups(b)
	for i, groupA := range listClientGroups(a) {
		rateA, marginA := computeWeightedSuccessRate(groupA)
		rateB, marginB := computeWeightedSuccessRate(groupsB[i])
		if rateA-rateB >= max(rank.MinSuccessDifference, math.Hypot(marginA, marginB)) {
			return true
		}
	}
	return false
}

func computeWeightedSuccessRate(groups ...experiment.Part) (successRate, margin float64) {
	var requests float64
	for _, group := range groups {
		weight := float64(group.Metrics[metrics.Requests].Mean)
		rate := group.Metrics[metrics.SuccessRate]
		if !rate.Mean.Exists() {
			continue
		}
		requests += weight
		successRate += weight * float64(rate.Mean)
		if rate.High.Exists() {
			margin += weight * float64(rate.High-rate.Low) / 2
		}
	}
	return successRate / requests, margin / requests
}

// computeTotalLoad returns the attempts per request of s, summed over the service and its dependencies.
func computeTotalLoad(s *experiment.Strategy) experiment.Number {
	total := s.Metrics[metrics.Amplification].Mean
	for _, name := range slices.Sorted(maps.Keys(s.Services)) {
		total += s.Services[name].Metrics[metrics.LoadPerRequest].Mean
	}
	return total
}

// classifyEffect returns the effect of remedy relative to base. Only [adviser.confirmResult] assigns [Fixes] and [Unconfirmed].
func classifyEffect(remedy, base *experiment.Strategy) Effect {
	rate, margin := computeSuccessRate(remedy)
	baseRate, baseMargin := computeSuccessRate(base)
	gain := rate - baseRate
	minGain := max(rank.MinSuccessDifference, math.Hypot(margin, baseMargin))
	healthGain := computeHealthyFraction(remedy) - computeHealthyFraction(base)
	switch {
	case gain <= -minGain || healthGain <= -minRunFractionDifference || computeStuckFraction(remedy)-computeStuckFraction(base) >= minRunFractionDifference:
		return Worse
	case gain >= minGain || healthGain >= minRunFractionDifference:
		return Improves
	case hasGroupGain(remedy, base) && hasGroupGain(base, remedy):
		return TradeOff
	case math.Abs(gain) >= rank.MinSuccessDifference:
		return Inconclusive
	case computeTotalLoad(remedy) > minLoadRatio*computeTotalLoad(base):
		return Worse
	case computeTotalLoad(base) > minLoadRatio*computeTotalLoad(remedy):
		return LessLoad
	}
	return NoEffect
}
