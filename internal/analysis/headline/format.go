package headline

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"example.com/retrystorm/internal/analysis/rank"
	"example.com/retrystorm/internal/analysis/runner"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/format/units"
)

// formatNames returns a list of the names of strategies, quoted so that a name such as none is distinct from the sentence.
func formatNames(strategies ...*runner.Runs) string {
	names := make([]string, len(strategies))
	for i, s := range strategies {
		names[i] = s.Name()
	}
	return QuoteNames(names...)
}

// QuoteNames returns names as a quoted list, such as `"a", "b" and "c"`. names must not be empty.
func QuoteNames(names ...string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	if last := len(quoted) - 1; last > 0 {
		return strings.Join(quoted[:last], ", ") + " and " + quoted[last]
	}
	return quoted[0]
}

// formatMetricClause returns a verb phrase with the mean of m under strategies, such as "recovered in 5.2 s".
func formatMetricClause(m *metrics.Metric, strategies ...*runner.Runs) string {
	value, requests := formatMetricValue(m, strategies...), "requests"
	if m.Scope == metrics.Background {
		requests = "the requests from " + strconv.Quote(m.Part)
	} else if len(strategies[0].Config.Background) > 0 {
		requests = "the compared clients' requests"
	}
	name := m.Path()
	if m.Scope == metrics.Background {
		name = backgroundPrefix + m.Name
	} else if m.Name == metrics.LoadPerRequest {
		name = m.Name
	}
	switch name {
	case metrics.SuccessRate, backgroundPrefix + metrics.SuccessRate:
		return fmt.Sprintf("served %s of %s", value, requests)
	case metrics.GoodputRatio, backgroundPrefix + metrics.GoodputRatio:
		return fmt.Sprintf("served %s of %s in time", value, requests)
	case metrics.OverallGoodput:
		return fmt.Sprintf("served %s of all callers' requests in time", value)
	case metrics.Amplification:
		return fmt.Sprintf("sent %s per request", formatCount(value, "attempt"))
	case backgroundPrefix + metrics.Amplification:
		return fmt.Sprintf("made %q send %s per request", m.Part, formatCount(value, "attempt"))
	case metrics.LoadPerRequest:
		return fmt.Sprintf("sent %s to %q per request", formatCount(value, "attempt"), m.Part)
	case peakPath:
		if strings.Contains(value, " of ") {
			return fmt.Sprintf("had at most %s clients retrying at once%s", value, formatPeakFrequency(strategies...))
		}
		return fmt.Sprintf("had an average peak of %s simultaneous retries", value)
	case metrics.PeakRate:
		return "sent attempts at up to " + value
	case metrics.FinishedMs:
		return "finished in " + value
	case metrics.RecoveryMs:
		if value == units.FormatDuration(0) {
			return "recovered at once"
		}
		return "recovered in " + value
	case metrics.OutageMs:
		return "had " + value + " of outage"
	case metrics.LatencyP99Ms:
		return "had a p99 latency of " + value
	case backgroundPrefix + metrics.LatencyP99Ms:
		return fmt.Sprintf("gave %q a p99 latency of %s", m.Part, value)
	case metrics.Duplicates:
		return "caused " + formatCount(value, "duplicate effect")
	}
	return fmt.Sprintf("had %s %s", m.Path(), value)
}

// formatMetricValue returns the result of formatMean for m. If m is peak_simultaneous and strategies have the same peak and at most
// [MaxSmallGroupSize] clients, it returns the result of formatPeak instead, such as "1 of 3".
func formatMetricValue(m *metrics.Metric, strategies ...*runner.Runs) string {
	hasSamePeak := func(s *runner.Runs) bool {
		return IsSmallClientGroup(&s.Config.Clients) && formatPeak(s) == formatPeak(strategies[0])
	}
	if m.Path() == peakPath && matchesAllStrategies(strategies, hasSamePeak) {
		return formatPeak(strategies[0])
	}
	return formatMean(m.Path(), strategies...)
}

// formatMean formats the mean of the metric at path, or the range of its means over the strategies that define it.
func formatMean(path string, strategies ...*runner.Runs) string {
	unit, low, high := units.Count, math.Inf(1), math.Inf(-1)
	for _, s := range strategies {
		if mean := s.ComputeMean(path); !math.IsNaN(mean) {
			unit, low, high = s.Metrics[s.FindIndex(path)].Unit, min(low, mean), max(high, mean)
		}
	}
	if low > high {
		return unit.Format(math.NaN())
	}
	return strings.Join(slices.Compact([]string{unit.Format(low), unit.Format(high)}), " to ")
}

// formatSuccessRates returns the success rate of strategies, such as "served 97% of requests". It appends the goodput if that
// is lower, and the minimum success rate of the background groups if that is below 99%.
func formatSuccessRates(strategies ...*runner.Runs) string {
	first := strategies[0]
	text := formatMetricClause(&first.Metrics[first.FindIndex(metrics.SuccessRate)], strategies...) + formatLowerGoodput(strategies...)
	lowestRate, background := 0.99, ""
	for i := range first.Metrics {
		if m := &first.Metrics[i]; m.Scope == metrics.Background && m.Name == metrics.SuccessRate && first.ComputeMean(m.Path()) < lowestRate {
			lowestRate = first.ComputeMean(m.Path())
			background = fmt.Sprintf(" and %s of those from %q", formatMean(m.Path(), strategies...), m.Part)
		}
	}
	return text + background
}

// formatLowerGoodput returns the goodput of strategies, such as " (8% in time)". It returns "" unless one strategy's goodput is
// at least [rank.MinSuccessDifference] below its success rate.
func formatLowerGoodput(strategies ...*runner.Runs) string {
	for _, s := range strategies {
		if s.ComputeMean(metrics.SuccessRate)-s.ComputeMean(metrics.GoodputRatio) >= rank.MinSuccessDifference {
			return " (" + formatMean(metrics.GoodputRatio, strategies...) + " in time)"
		}
	}
	return ""
}

// formatCount returns count followed by the singular or plural of noun: "no attempts", "1 attempt" or "2.5 attempts".
func formatCount(count, noun string) string {
	switch count {
	case "0":
		count = "no"
	case "1":
		return "1 " + noun
	}
	return count + " " + noun + "s"
}

func filterStrategies(strategies []*runner.Runs, predicate func(*runner.Runs) bool) []*runner.Runs {
	return slices.DeleteFunc(slices.Clone(strategies), func(s *runner.Runs) bool { return !predicate(s) })
}

func matchesAllStrategies(strategies []*runner.Runs, predicate func(*runner.Runs) bool) bool {
	return len(filterStrategies(strategies, predicate)) == len(strategies)
}

// backgroundPrefix marks the metric of any background group in a switch on metric names.
const backgroundPrefix = string(metrics.Background) + "."
