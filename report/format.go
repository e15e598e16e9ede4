package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/report/block"
)

// formatCount returns n and noun, pluralized: "1 run" or "1,000 runs".
func formatCount[T int | int64](n T, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return units.Count.Format(float64(n)) + " " + noun
}

// formatExactNumber formats v without rounding.
func formatExactNumber(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }

func findMetric(name string) metrics.Metric {
	m, _ := metrics.FindByName(name)
	return m
}

// findSummary returns the summary of metric, or a summary of NaN values if summaries has none.
func findSummary(summaries map[string]experiment.MetricSummary, metric string) experiment.MetricSummary {
	f, ok := summaries[metric]
	return getSummaryOrNaN(f, ok)
}

// getSummaryOrNaN returns f if found is true, and otherwise a summary of NaN values.
func getSummaryOrNaN(f experiment.MetricSummary, found bool) experiment.MetricSummary {
	if found {
		return f
	}
	none := experiment.Number(math.NaN())
	return experiment.MetricSummary{Mean: none, Median: none, Low: none, High: none, Min: none, Max: none}
}

func (e strategyResult) getSummary(metric string) experiment.MetricSummary {
	return findSummary(e.Metrics, metric)
}

func (e strategyResult) getMean(metric string) float64 { return float64(e.getSummary(metric).Mean) }

// buildSummaryCell formats f.Mean. The detail is the 95% confidence interval, or the run count if f.N < runs.
func buildSummaryCell(unit units.Unit, f experiment.MetricSummary, runs int) block.Cell {
	cell := block.Cell{Text: unit.Format(float64(f.Mean))}
	low, high := unit.Format(float64(f.Low)), unit.Format(float64(f.High))
	switch {
	case f.N == 0:
	case f.N < runs:
		cell.Detail = fmt.Sprintf("only %d of %d runs", f.N, runs)
		cell.Status = block.Warning
	case f.Low.Exists() && f.High.Exists() && low != high:
		if sign := strings.TrimLeft(high, "-0123456789,."); strings.TrimLeft(low, "-0123456789,.") == sign {
			low = strings.TrimSuffix(low, sign)
		}
		cell.Detail = low + "–" + high
	}
	return cell
}

// buildVerdictCell formats s.Verdict. The detail is the run count per verdict, unless all runs have the same one.
func buildVerdictCell(s *experiment.Strategy) block.Cell {
	cell := block.Cell{Text: string(s.Verdict), Status: block.Warning}
	if s.Verdict.Healthy() {
		cell.Status = block.Good
	} else if s.Verdict == verdict.Stuck {
		cell.Status = block.Bad
	}
	var counts []string
	for _, v := range verdict.All {
		if n := s.Verdicts[v]; n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, v))
		}
	}
	if len(counts) > 1 {
		cell.Detail = strings.Join(counts, ", ")
	}
	return cell
}
