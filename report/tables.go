package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/analysis/rank"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/report/block"
	"example.com/retrystorm/sim"
)

const goodputMetric = metrics.GoodputRatio

func (e strategyResult) buildCell(summaries map[string]experiment.MetricSummary, metric string) block.Cell {
	return buildSummaryCell(findMetric(metric).Unit, findSummary(summaries, metric), e.RunCount())
}

// formatMetricLabel returns the label of metric. The label of peakMetric includes the window.
func (c *comparison) formatMetricLabel(metric string) string {
	m := findMetric(metric)
	if metric == peakMetric {
		return fmt.Sprintf("%s (%s)", m.Label, c.formatWindow())
	}
	return m.Label
}

// listMainMetrics returns the metrics that the cards and the summary table show.
func (c *comparison) listMainMetrics() []string {
	names := []string{metrics.SuccessRate, peakMetric, metrics.Amplification, metrics.LatencyP99Ms}
	if c.allStrategiesMatch(func(e strategyResult) bool {
		return e.config.Clients.Arrival == sim.Poisson && e.hasContinuingArrivals()
	}) {
		names[1] = metrics.FinalSuccessRate // Poisson arrivals have no synchronized burst, but can cause a permanent overload
	}
	names = slices.Insert(names, 1, c.listGoodputMetrics()...)
	switch {
	case c.anyStrategyMatches(func(e strategyResult) bool { return !e.hasContinuingArrivals() }):
		names = append(names, metrics.FinishedMs)
	case c.anyStrategyMatches(func(e strategyResult) bool { return e.getSummary(metrics.RecoveryMs).N > 0 }):
		names = append(names, metrics.RecoveryMs)
	}
	if c.isDuplicateComparison() {
		names = append(names, metrics.Duplicates)
	}
	if c.hasPositiveMean(metrics.Crashes) {
		names = append(names, metrics.Crashes)
	}
	for _, path := range c.Summary.DecidedBy {
		if _, isMainMetric := c.results[0].Metrics[path]; isMainMetric && !slices.Contains(names, path) {
			names = append(names, path)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return !c.anyStrategyMatches(func(e strategyResult) bool { return e.getSummary(name).N > 0 })
	})
}

// listGoodputMetrics returns goodputMetric if it is in Summary.DecidedBy or differs from a success rate by at least
// [rank.MinSuccessDifference], and [metrics.OverallGoodput] if there are background clients.
func (c *comparison) listGoodputMetrics() (names []string) {
	if slices.Contains(c.Summary.DecidedBy, goodputMetric) ||
		c.anyStrategyMatches(func(e strategyResult) bool {
			return math.Abs(e.getMean(metrics.SuccessRate)-e.getMean(goodputMetric)) >= rank.MinSuccessDifference
		}) {
		names = append(names, goodputMetric)
	}
	if c.hasBackground() {
		names = append(names, metrics.OverallGoodput)
	}
	return names
}

func (c *comparison) hasBackground() bool {
	return c.anyStrategyMatches(func(e strategyResult) bool { return len(e.config.Background) > 0 })
}

// missingTimeLabels maps a verdict to the cell text for recovery_ms or finished_ms if no run has a value.
var missingTimeLabels = map[verdict.Verdict]string{verdict.Stuck: "never", verdict.Draining: "not yet"}

func (c *comparison) buildMainCell(e strategyResult, metric string) block.Cell {
	if metric == peakMetric {
		return c.buildPeakCell(e)
	}
	return buildMetricCell(e.Strategy, metric, e.RunCount())
}

// buildMetricCell formats the summary of metric in s. It applies missingTimeLabels, and sets Detail to the success rate for a
// latency with survivor bias.
func buildMetricCell(s *experiment.Strategy, metric string, runs int) block.Cell {
	f := findSummary(s.Metrics, metric)
	cell := buildSummaryCell(findMetric(metric).Unit, f, runs)
	switch {
	case f.N == 0 && (metric == metrics.FinishedMs || metric == metrics.RecoveryMs):
		cell.Text = cmp.Or(missingTimeLabels[s.Verdict], cell.Text)
	case f.N == runs && hasSurvivorBias(s, metric):
		cell.Detail = "of " + units.Fraction.Format(float64(findSummary(s.Metrics, metrics.SuccessRate).Mean)) + " served"
	}
	return cell
}

// minUnbiasedSuccessRate is the success rate below which a latency has survivor bias, since it covers only successful requests.
const minUnbiasedSuccessRate = 0.9

// hasSurvivorBias reports whether metric is a latency and the success rate of s is below minUnbiasedSuccessRate.
func hasSurvivorBias(s *experiment.Strategy, metric string) bool {
	return strings.HasPrefix(metric, "latency_") && findSummary(s.Metrics, metrics.SuccessRate).Mean < minUnbiasedSuccessRate
}

// findRank returns the 1-based rank of e, and whether another strategy has the same rank.
func (c *comparison) findRank(e strategyResult) (rank int, tied bool) {
	rank = 1
	for _, group := range c.Summary.Ranking {
		if slices.Contains(group, e.Name) {
			return rank, len(group) > 1
		}
		rank += len(group)
	}
	return rank, false
}

func (c *comparison) buildRankCell(e strategyResult) block.Cell {
	rank, tied := c.findRank(e)
	if tied {
		return block.Cell{Text: fmt.Sprint(rank), Detail: "tie"}
	}
	return block.Cell{Text: fmt.Sprint(rank)}
}

// hasRanking reports whether there are at least 2 strategies and Summary.Best is nonempty.
func (c *comparison) hasRanking() bool { return len(c.results) > 1 && len(c.Summary.Best) > 0 }

func (c *comparison) buildCards() (cards block.Cards) {
	const maxCardGroups = 2
	metricNames := c.listMainMetrics()
	busiest := c.findMaxLoadDependency()
	for _, e := range c.results {
		card := block.Card{Title: e.Name, Badges: []block.Cell{buildVerdictCell(e.Strategy)}}
		card.Best = c.hasRanking() && slices.Contains(c.Summary.Best, e.Name)
		if card.Best {
			badge := block.Cell{Text: "best"}
			if len(c.Summary.Best) > 1 {
				badge.Text = "joint best"
			}
			card.Badges = slices.Insert(card.Badges, 0, badge)
		}
		for _, metric := range metricNames {
			card.Stats = append(card.Stats, block.Stat{Label: c.formatMetricLabel(metric), Cell: c.buildMainCell(e, metric)})
		}
		if busiest != "" {
			card.Stats = append(card.Stats, block.Stat{Label: "Attempts per request at " + busiest, Cell: e.buildCell(e.Services[busiest].Metrics, loadPerRequest)})
		}
		for _, group := range e.config.Background[:min(len(e.config.Background), maxCardGroups)] {
			card.Stats = append(card.Stats, block.Stat{Label: "Success rate of " + group.Name, Cell: e.buildCell(e.Background[group.Name].Metrics, metrics.SuccessRate)})
		}
		cards = append(cards, card)
	}
	return cards
}

func (c *comparison) buildSummaryTable(metricNames []string) block.Table {
	table := block.Table{Columns: []block.Column{{Title: "Strategy"}, {Title: "Verdict"}}, Caption: c.formatSamplingNote()}
	for _, metric := range metricNames {
		table.Columns = append(table.Columns, block.Column{Title: c.formatMetricLabel(metric), Numeric: true})
	}
	for _, e := range c.results {
		row := []block.Cell{{Text: e.Name}, buildVerdictCell(e.Strategy)}
		for _, metric := range metricNames {
			row = append(row, c.buildMainCell(e, metric))
		}
		table.Rows = append(table.Rows, row)
	}
	return table
}

func (c *comparison) formatSamplingNote() string {
	if c.Scenario.Runs == 1 {
		return "One run, so there are no intervals."
	}
	return fmt.Sprintf("Means of %s, each with its 95%% interval where runs differ.", c.formatRunCount())
}

// formatRunCount returns text such as "20 runs", or "3 to 20 runs" if some strategies stopped early.
func (c *comparison) formatRunCount() string {
	minRuns := c.Scenario.Runs
	for _, e := range c.results {
		minRuns = min(minRuns, e.RunCount())
	}
	if minRuns < c.Scenario.Runs {
		return fmt.Sprintf("%d to %s", minRuns, formatCount(c.Scenario.Runs, "run"))
	}
	return formatCount(minRuns, "run")
}

// requiredMetrics lists the metrics that every result contains. The metrics table includes them even if their mean is 0.
var requiredMetrics = []string{metrics.Requests, metrics.Succeeded, metrics.Failed, metrics.Attempts, metrics.SuccessRate, peakMetric, metrics.Recovered}

// buildMetricsTable returns a table with one column per strategy, and one row per metric that applies to the scenario.
func (c *comparison) buildMetricsTable() block.Table {
	table := block.Table{Columns: []block.Column{{Title: "Figure"}}}
	addRow := func(label string, cell func(e strategyResult) block.Cell) {
		row := []block.Cell{{Text: label}}
		for _, e := range c.results {
			row = append(row, cell(e))
		}
		table.Rows = append(table.Rows, row)
	}
	for _, e := range c.results {
		table.Columns = append(table.Columns, block.Column{Title: e.Name, Numeric: true})
	}
	if c.hasRanking() {
		addRow("Rank", c.buildRankCell)
	}
	addRow("Verdict", func(e strategyResult) block.Cell { return buildVerdictCell(e.Strategy) })
	for _, m := range metrics.ListMainMetrics() {
		label := c.formatMetricLabel(m.Name)
		if strings.HasPrefix(m.Name, metrics.FailedPrefix) {
			label = "Gave up: " + strings.ToLower(label)
		}
		// With one replica, imbalance is always 1.
		even := m.Name == metrics.Imbalance && !c.anyStrategyMatches(func(e strategyResult) bool { return e.getMean(m.Name) > 1 })
		isRedundant := even || m.Name == metrics.OverallGoodput && !c.hasBackground()
		isZeroGoodput := m.Name == goodputMetric && c.hasPositiveMean(metrics.SuccessRate) && c.results[0].getSummary(m.Name).N > 0
		if c.hasPositiveMean(m.Name) && !isRedundant || isZeroGoodput || slices.Contains(requiredMetrics, m.Name) {
			addRow(label, func(e strategyResult) block.Cell {
				cell := buildMetricCell(e.Strategy, m.Name, e.RunCount())
				if m.Name == peakMetric {
					cell.Text += e.formatClientCountSuffix()
				}
				return cell
			})
		}
	}
	table.Caption = "Latency counts only requests that succeeded."
	for _, v := range verdict.All {
		if c.anyStrategyMatches(func(e strategyResult) bool { return e.Verdict == v || e.Verdicts[v] > 0 }) {
			table.Caption += fmt.Sprintf(" “%s”: %s.", v, v.Describe())
		}
	}
	return table
}

// buildComponentTable returns a table with one row per name and strategy, and one column for each of metricNames. names
// contains keys of the map that getComponents returns: dependencies, hops or background groups.
func (c *comparison) buildComponentTable(title string, names []string, getComponents func(strategyResult) map[string]experiment.Part, metricNames ...string) block.Table {
	table := block.Table{KeyColumnCount: 2, Columns: []block.Column{{Title: title}, {Title: "Strategy"}}}
	for _, metric := range metricNames {
		table.Columns = append(table.Columns, block.Column{Title: c.formatMetricLabel(metric), Numeric: true})
	}
	for _, name := range names {
		for _, e := range c.results {
			part, ok := getComponents(e)[name]
			if !ok {
				continue
			}
			row := []block.Cell{{Text: name}, {Text: e.Name}}
			for _, metric := range metricNames {
				row = append(row, e.buildCell(part.Metrics, metric))
			}
			table.Rows = append(table.Rows, row)
		}
	}
	return table
}

// collectDistinctValues concatenates the results of listItems for all strategies, without duplicates and in first-seen order.
func (c *comparison) collectDistinctValues(listItems func(e strategyResult) []string) (all []string) {
	seen := map[string]bool{}
	for _, e := range c.results {
		for _, item := range listItems(e) {
			if !seen[item] {
				seen[item] = true
				all = append(all, item)
			}
		}
	}
	return all
}

func (c *comparison) buildBackgroundBlocks() []block.Block {
	groups := c.collectDistinctValues(func(e strategyResult) (names []string) {
		for _, group := range e.config.Background {
			names = append(names, group.Name)
		}
		return names
	})
	if len(groups) == 0 {
		return nil
	}
	table := c.buildComponentTable("Group", groups, func(e strategyResult) map[string]experiment.Part { return e.Background },
		metrics.SuccessRate, metrics.Amplification, metrics.LatencyP99Ms)
	table.Caption = "These clients keep their own policy. Each row is how they fared beside one of the strategies compared."
	return []block.Block{table}
}
