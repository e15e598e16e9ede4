package report

import (
	"math"
	"slices"

	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/report/block"
	"example.com/retrystorm/report/doc"
	"example.com/retrystorm/sim"
)

// topic is a titled group of related charts and tables.
type topic struct {
	title        string
	blocks       []block.Block // in descending order of importance
	canBePrimary bool          // the first topic with canBePrimary set is the primary topic
	isExpanded   bool          // expanded by default in HTML, even if it is not the primary topic
}

// buildTopics returns the primary topic, which plots the metric in the headline, and the other nonempty topics.
func (c *comparison) buildTopics() (primary topic, rest []topic) {
	successes := buildChartBlocks(c.buildSuccessesChart())
	load := c.buildLoadBlocks()
	overTime := slices.Concat(load, successes)
	if c.hasSuccessRateDifference() && c.Observed == nil {
		overTime = slices.Concat(successes, load)
	}
	rest = []topic{
		{title: "Replicas", blocks: c.buildReplicaBlocks(), canBePrimary: c.anyStrategyMatches(strategyResult.hasUnavailableReplicas), isExpanded: true},
		{title: "Who retries together", blocks: c.buildPeakBlocks(), canBePrimary: c.isBurstComparison()},
		{title: "Duplicates", blocks: buildChartBlocks(c.buildDuplicatesChart()), canBePrimary: c.isDuplicateComparison()},
		{title: "Calls between services", blocks: c.buildGraphBlocks(), canBePrimary: !c.hasSuccessRateDifference(), isExpanded: true},
		{title: "How requests ended", blocks: buildChartBlocks(c.buildOutcomesChart()), canBePrimary: c.hasSuccessRateDifference() && c.Observed == nil && !c.anyStrategyMatches(strategyResult.isTimeVarying)},
		{title: "Load and successes over time", blocks: overTime, canBePrimary: true, isExpanded: !c.allStrategiesMatch(strategyResult.hasLowClientCount)},
		{title: "Background clients", blocks: c.buildBackgroundBlocks(), isExpanded: true},
		{title: "Load up close", blocks: c.buildZoomedLoadBlocks()},
		{title: "Queue and latency", blocks: c.buildQueueAndLatencyBlocks()},
		{title: "Useful and wasted work", blocks: buildChartBlocks(c.buildWastedWorkChart())},
		{title: "Budgets and breakers", blocks: c.buildRetryStateBlocks()},
	}
	rest = slices.DeleteFunc(rest, func(t topic) bool { return len(t.blocks) == 0 })
	if i := slices.IndexFunc(rest, func(t topic) bool { return t.canBePrimary }); i >= 0 {
		primary = rest[i]
		rest = slices.Delete(rest, i, i+1)
	}
	return primary, rest
}

// hasTwofoldMeanRange reports whether the max mean of metric over the strategies exceeds twice the min.
func (c *comparison) hasTwofoldMeanRange(metric string) bool {
	minMean, maxMean := c.findMeanRange(metric)
	return maxMean > 2*minMean
}

// findMeanRange returns the min and max of the strategies' means of metric.
func (c *comparison) findMeanRange(metric string) (minMean, maxMean float64) {
	minMean, maxMean = math.Inf(1), math.Inf(-1)
	for _, e := range c.results {
		minMean = min(minMean, e.getMean(metric))
		maxMean = max(maxMean, e.getMean(metric))
	}
	return minMean, maxMean
}

// hasSuccessRateDifference reports whether the strategies' success rates differ by at least 0.01.
func (c *comparison) hasSuccessRateDifference() bool {
	minRate, maxRate := c.findMeanRange(metrics.SuccessRate)
	return maxRate-minRate >= 0.01
}

// isBurstComparison reports whether arrivals are synchronized and the simultaneous peak is the main result.
func (c *comparison) isBurstComparison() bool {
	herd := c.allStrategiesMatch(func(e strategyResult) bool {
		clients := &e.config.Clients
		return clients.Arrival == sim.Herd || clients.Arrival == sim.Periodic && clients.Count > 1 && clients.Spread == 0
	})
	return herd && c.hasPositiveMean(peakMetric) && (c.hasTwofoldMeanRange(peakMetric) || len(c.results) == 1 || c.allStrategiesMatch(strategyResult.hasLowClientCount))
}

// isDuplicateComparison reports whether the duplicate counts differ twofold between strategies, with an idempotency key or at
// an equal success rate. Otherwise the duplicates are a side effect of a retry storm, which takes priority.
func (c *comparison) isDuplicateComparison() bool {
	many := c.anyStrategyMatches(func(e strategyResult) bool { return e.getMean(metrics.Duplicates) >= 0.01*e.getMean(metrics.Requests) })
	guarded := c.anyStrategyMatches(func(e strategyResult) bool { return e.spec.Policy.IdempotencyKey })
	return many && c.hasTwofoldMeanRange(metrics.Duplicates) && (guarded || !c.hasSuccessRateDifference())
}

// isTimeVarying reports whether arrivals continue through an incident, a timed change, a rate change or an unstable period.
func (e strategyResult) isTimeVarying() bool {
	stable := e.Verdict == verdict.Steady || e.Verdict == verdict.Degraded
	return e.hasContinuingArrivals() && (!stable || len(e.buildIncidentSpans()) > 0 || len(e.buildChangeMarkers()) > 0 || len(e.config.Clients.Rate) > 1)
}

// buildPageSections returns, in order, the first block of primary, the cards with their warnings and evidence, the remaining
// blocks of primary, and the expanded and then the collapsed topics of rest.
func (c *comparison) buildPageSections(primary topic, rest []topic) []doc.Section {
	first := min(1, len(primary.blocks))
	sections := []doc.Section{
		{Blocks: primary.blocks[:first]},
		{Blocks: []block.Block{c.buildCards(), block.Paragraph(c.formatSamplingNote())}, Only: []doc.Format{doc.HTML}},
		buildWarningSection(slices.Concat(c.Scenario.Warnings, c.Warnings)),
		c.buildUncheckedExpectationSection(),
		restrictFormats(c.buildEvidenceSection(), doc.HTML),
		{Blocks: primary.blocks[first:]},
		restrictFormats(c.buildEvidenceSection(), doc.Markdown), // the first of the collapsed sections
	}
	for _, isExpanded := range []bool{true, false} {
		for _, t := range rest {
			if t.isExpanded == isExpanded {
				sections = append(sections, doc.Section{Title: t.title, Blocks: t.blocks, Folded: !isExpanded, FoldedInMarkdown: true})
			}
		}
	}
	return sections
}
