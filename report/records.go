package report

import (
	"slices"

	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/sim"
)

// buildRecords returns the CSV header and one row per strategy of comparisons. The columns are the metric means, named by
// metric path, then each metric's confidence interval and run count, then any errors against observed series.
func buildRecords(comparisons ...*comparison) [][]any {
	var columns []metrics.Metric
	seen := map[string]bool{}
	header := []any{"strategy", "verdict", "rank", "runs", "window_ms"}
	var rest []any
	for _, c := range comparisons {
		for _, e := range c.results {
			for _, m := range metrics.ListForConfig(e.config) {
				if path := m.Path(); !seen[path] {
					seen[path] = true
					columns = append(columns, m)
					header = append(header, path)
					rest = append(rest, path+"_low", path+"_high", path+"_n")
				}
			}
		}
	}
	header = append(header, rest...)
	observed := slices.ContainsFunc(comparisons, func(c *comparison) bool { return c.Observed != nil })
	if observed {
		header = append(header, "observed_error", "observed_bias", "observed_successes_error", "observed_successes_bias", "observed_latency_error", "observed_latency_bias")
	}
	all := [][]any{header}
	for _, c := range comparisons {
		for i, e := range c.results {
			row := c.buildRecord(e, columns)
			if c.Observed != nil {
				row = slices.Concat(row, c.Observed[i].listCSVFields(), c.Observed[i].Successes.listCSVFields(), c.Observed[i].Latency.listCSVFields())
			} else if observed {
				row = append(row, make([]any, len(header)-len(row))...)
			}
			all = append(all, row)
		}
	}
	return all
}

func (c *comparison) buildRecord(e strategyResult, columns []metrics.Metric) []any {
	var rank any
	if len(c.Summary.Best) > 0 {
		rank, _ = c.findRank(e)
	}
	var rest []any
	row := []any{e.Name, string(e.Verdict), rank, e.RunCount(), sim.Milliseconds(e.config.Window)}
	for _, m := range columns {
		f := getSummaryOrNaN(e.FindMetric(m.Path()))
		row = append(row, float64(f.Mean))
		rest = append(rest, float64(f.Low), float64(f.High), f.N)
	}
	return append(row, rest...)
}
