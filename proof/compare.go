package proof

import (
	"fmt"
	"math"

	"github.com/jedib0t/go-pretty/v6/table"

	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/evaluation/verdict"
)

// Names of the metrics that are measured in real runs.
const (
	attemptsMetric    = "attempts"
	successRateMetric = "success_rate"
	peakRateMetric    = "peak_rate"
	recoveryMetric    = "recovery_ms"
	p50Metric         = "latency_p50_ms"
	p99Metric         = "latency_p99_ms"
)

// limit is the maximum accepted difference between the simulated and real means of a metric.
type limit struct {
	metric     string
	maxGap     float64
	isRelative bool // maxGap is a fraction of the real mean
}

func newSuccessRateLimit(maxGap float64) limit             { return limit{successRateMetric, maxGap, false} }
func newRelativeLimit(metric string, maxGap float64) limit { return limit{metric, maxGap, true} }

// normalizeGap returns the absolute value of difference, divided by realMean if the limit is relative.
func (l limit) normalizeGap(difference, realMean float64) float64 {
	if l.isRelative {
		return math.Abs(difference / realMean)
	}
	return math.Abs(difference)
}

// appliesToMeasurement reports whether l.metric is defined for m. Recovery time requires the modal verdict "recovered".
func (l limit) appliesToMeasurement(m *Measurement) bool {
	return l.metric != recoveryMetric || findModalVerdict(m.countVerdicts()) == verdict.Recovered
}

// findModalVerdict returns the most frequent verdict in counts. Unlike the 95% rule, it is not changed by one outlier in a
// small sample.
func findModalVerdict(counts map[verdict.Verdict]int) (mode verdict.Verdict) {
	for _, candidate := range verdict.All {
		if counts[candidate] > counts[mode] {
			mode = candidate
		}
	}
	return mode
}

// computeGap returns the real and simulated means of l.metric, and their difference normalized by [limit.normalizeGap].
func (c *Comparison) computeGap(l limit) (measured, simulated, gap float64) {
	measured, _ = c.Real.computeMean(l.metric)
	simulated = float64(c.Simulated.Metrics[l.metric].Mean)
	return measured, simulated, l.normalizeGap(simulated-measured, measured)
}

// FormatTable returns a Markdown table of the real and simulated results of comparisons.
func (s *Suite) FormatTable(comparisons []*Comparison) string {
	writer := table.NewWriter()
	header := table.Row{"Case", "System", "Real runs", "Verdict"}
	for _, l := range s.limits {
		metric, _ := metrics.FindByName(l.metric)
		header = append(header, metric.Label)
	}
	writer.AppendHeader(header)
	for _, c := range comparisons {
		if len(c.Real.Runs) == 0 {
			continue
		}
		verdicts := fmt.Sprintf("%s → %s", findModalVerdict(c.Real.countVerdicts()), findModalVerdict(c.comparableVerdicts))
		if reported := findModalVerdict(c.Simulated.Verdicts); reported != findModalVerdict(c.comparableVerdicts) {
			verdicts += fmt.Sprintf(" (reported: %s)", reported)
		}
		row := table.Row{c.Case, c.System, len(c.Real.Runs), verdicts}
		for _, l := range s.limits {
			row = append(row, c.formatCell(l))
		}
		writer.AppendRow(row)
	}
	return writer.RenderMarkdown()
}

// formatCell formats the real and simulated means of l.metric, followed by their gap. A single real run has high variance, so
// in that case the range of the simulated runs replaces the gap.
func (c *Comparison) formatCell(l limit) string {
	if !l.appliesToMeasurement(&c.Real) {
		return "–"
	}
	metric, _ := metrics.FindByName(l.metric)
	format := metric.Unit.Format
	measured, simulated, gap := c.computeGap(l)
	means := format(measured) + " → " + format(simulated)
	switch {
	case len(c.Real.Runs) == 1:
		summary := c.Simulated.Metrics[l.metric]
		return fmt.Sprintf("%s (%s to %s)", means, format(float64(summary.Min)), format(float64(summary.Max)))
	case l.isRelative:
		return fmt.Sprintf("%s (%.1f%%)", means, 100*gap)
	default:
		return fmt.Sprintf("%s (%.1f points)", means, 100*gap)
	}
}
