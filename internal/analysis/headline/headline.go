// Package headline renders a ranking's reason as text, and lists a comparison's warnings. Every number in the text is a value
// of the result, in the format of the result's tables. Strategy names are quoted.
//
// It is separate from package report because experiment.Run sets Summary.Text for programs that render no report.
package headline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/retrystorm/internal/analysis/rank"
	"example.com/retrystorm/internal/analysis/runner"
	"example.com/retrystorm/internal/evaluation/metrics"
)

// Format returns the headline of r: the top-ranked strategies, r.Reason with its costs, and the unhealthy strategies.
func Format(r *rank.Ranking) string {
	all := slices.Concat(r.Groups...)
	switch {
	case matchesAllStrategies(all, func(s *runner.Runs) bool { return s.ComputeMean(metrics.Requests) == 0 }):
		return "No request began, so there is nothing to compare."
	case len(all) == 1:
		return joinSentences(summarizeSingleStrategy(all[0]), formatVerdict(all[0]), formatActiveIncident(all))
	case len(r.Best) == 0:
		top := slices.MaxFunc(all, func(a, b *runner.Runs) int {
			return cmp.Compare(a.ComputeMean(r.GoodputPath), b.ComputeMean(r.GoodputPath))
		})
		return joinSentences(fmt.Sprintf("No strategy wins: at best, %s %s", formatNames(top), formatSuccessRates(top)), formatEndStates(all))
	}
	reason := formatReason(r)
	if len(all[0].Samples) == 1 {
		reason += " (from one run: too few runs to tell that from chance)"
	} else if r.Reason.Kind != rank.Inconclusive && slices.ContainsFunc(r.Reason.Differences, func(d rank.Difference) bool { return !d.IsSignificant }) {
		reason += " (too few runs to tell that from chance)"
	}
	return joinSentences(reason, formatCosts(r), formatEndStates(all))
}

// formatReason renders r.Reason with the template for its Kind.
func formatReason(r *rank.Ranking) string {
	differences, secondRanked := r.Reason.Differences, r.Reason.SecondRanked
	subject, tradeOff := formatNames(r.Best...)+" did best: it ", "It is a trade-off"
	if len(r.Best) > 1 {
		subject = formatNames(r.Best...) + " tie for best: they "
	}
	if len(r.Best) > 2 {
		tradeOff += " among " + formatNames(r.Best...)
	}
	switch r.Reason.Kind {
	case rank.StuckLessOften:
		if matchesAllStrategies(r.Best, hasNoStuckRun) {
			return fmt.Sprintf("%s%s and, unlike %s, never left the service stuck", subject, formatSuccessRates(r.Best...), formatNames(secondRanked))
		}
		return fmt.Sprintf("%s%s and left the service stuck less often than %s", subject, formatSuccessRates(r.Best...), formatNames(secondRanked))
	case rank.Healthy:
		return fmt.Sprintf("%s%s and, unlike %s, ended healthy", subject, formatSuccessRates(r.Best...), formatNames(secondRanked))
	case rank.BetterMetric:
		return formatMetricReason(r, subject)
	case rank.HealthTradeOff:
		return fmt.Sprintf("%s: %s ended healthy, but %s", tradeOff, formatNames(differences[0].Worse), formatAdvantage(differences[0]))
	case rank.MetricTradeOff:
		return fmt.Sprintf("%s: %s, but %s", tradeOff, formatAdvantage(differences[0]), formatAdvantage(differences[1]))
	case rank.Inconclusive:
		return fmt.Sprintf("There are too few runs to tell %s apart: %s", formatNames(r.Best...), formatAdvantage(differences[0]))
	}
	return subject + formatSuccessRates(r.Best...)
}

// formatMetricReason renders a reason of the kind [rank.BetterMetric]. subject names the best group, and ends with a pronoun.
func formatMetricReason(r *rank.Ranking, subject string) string {
	differences, lowerRanked := r.Reason.Differences, slices.Concat(r.Groups[1:]...)
	if len(differences) == 0 {
		return fmt.Sprintf("%s%s, and %s lacks a metric of rank_by in some runs", subject, formatSuccessRates(r.Best...), formatNames(r.Reason.SecondRanked))
	}
	first := differences[0]
	if len(r.Best) == 1 && len(differences) == 1 && hasNoSuccessfulRequest(first.Better) && isJitterAdvantage(first, lowerRanked) {
		return fmt.Sprintf("Without jitter, %s clients retry at the same moment. With jitter that falls to %s%s, so %s did best",
			formatPeak(first.Worse), formatPeak(first.Better), formatPeakFrequency(first.Better), formatNames(first.Better))
	}
	text := subject
	if first.Metric.Path() != r.GoodputPath && first.Metric.Path() != metrics.SuccessRate && !matchesAllStrategies(r.Best, hasNoSuccessfulRequest) {
		text += formatSuccessRates(r.Best...) + " and "
	}
	text += formatComparison(first, r.Best...) + " for " + formatNames(first.Worse)
	if len(differences) > 1 && len(r.Best) == 1 {
		text += ". It also " + formatComparison(differences[1], r.Best...)
		if isJitterAdvantage(differences[1], lowerRanked) {
			text += " without jitter"
		}
	}
	return text
}

// isJitterAdvantage reports whether d is a lower peak_simultaneous with jitter, and all of lowerRanked have the peak of d.Worse
// and no jitter.
func isJitterAdvantage(d rank.Difference, lowerRanked []*runner.Runs) bool {
	return d.Metric.Path() == peakPath && d.Better.Config.Clients.IsSequential() && hasJitter(&d.Better.Strategy.Policy) &&
		matchesAllStrategies(lowerRanked, func(s *runner.Runs) bool {
			return !hasJitter(&s.Strategy.Policy) && formatPeak(s) == formatPeak(d.Worse)
		})
}

// formatCosts renders r.Reason.Costs, such as `The cost: it served 66% of requests, against 100% for "wait"`.
func formatCosts(r *rank.Ranking) string {
	if len(r.Reason.Costs) == 0 {
		return ""
	}
	var clauses []string
	for _, d := range r.Reason.Costs {
		clause := fmt.Sprintf("%s, against %s for %s", formatMetricClause(d.Metric, d.Worse), formatMetricValue(d.Metric, d.Better), formatNames(d.Better))
		if d.Metric.Path() == metrics.SuccessRate {
			clause += formatLowerGoodput(d.Better)
		}
		clauses = append(clauses, clause)
	}
	subject := "it"
	if len(r.Best) > 1 {
		subject = formatNames(r.Reason.Costs[0].Worse)
	}
	return "The cost: " + subject + " " + strings.Join(clauses, ", and ")
}

// formatAdvantage renders d with both strategy names, such as `"a" finished in 29 s, against 80 s for "b"`.
func formatAdvantage(d rank.Difference) string {
	return fmt.Sprintf("%s %s for %s", formatNames(d.Better), formatComparison(d, d.Better), formatNames(d.Worse))
}

// formatComparison renders the means of d.Metric for best and for d.Worse, such as "finished in 29 s, against 80 s".
func formatComparison(d rank.Difference, best ...*runner.Runs) string {
	return formatMetricClause(d.Metric, best...) + ", against " + formatMetricValue(d.Metric, d.Worse)
}

func summarizeSingleStrategy(s *runner.Runs) string {
	text := formatNames(s) + " " + formatSuccessRates(s)
	if s.ComputeMean(peakPath) > 0 && IsSmallClientGroup(&s.Config.Clients) {
		text += fmt.Sprintf(", with %s clients retrying at once%s", formatPeak(s), formatPeakFrequency(s))
	} else {
		text += ", with " + formatCount(formatMean(metrics.Amplification, s), "attempt") + " per request"
	}
	switch {
	case !s.HasMetric(metrics.LatencyP99Ms):
		return text
	case !s.Samples[0].Continuing[0] && s.HasMetric(metrics.FinishedMs):
		return text + ", and finished in " + formatMean(metrics.FinishedMs, s)
	}
	return text + " and a p99 latency of " + formatMean(metrics.LatencyP99Ms, s)
}

// joinSentences capitalizes and joins the sentences that are not empty.
func joinSentences(sentences ...string) string {
	sentences = slices.DeleteFunc(sentences, func(sentence string) bool { return sentence == "" })
	for i, sentence := range sentences {
		sentences[i] = strings.ToUpper(sentence[:1]) + sentence[1:] + "."
	}
	return strings.Join(sentences, " ")
}
