package report

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/analysis/headline"
	"example.com/retrystorm/internal/analysis/rank"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/format/plaintext"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/report/block"
	"example.com/retrystorm/report/doc"
)

// Change builds the [Comparison] of r, extended with its differences from baseline. The JSON and CSV formats contain only r.
func Change(baseline, r *experiment.Result) *doc.Document {
	before, after := newComparison(baseline), newComparison(r)
	d := after.buildDocument(doc.Section{})
	table, findings := buildChangeTable(before, after)
	summary := doc.Section{Blocks: []block.Block{table}}
	settings := buildSettingsDiffSection(before, after)
	current := doc.Section{Title: "The result now", Blocks: []block.Block{block.Paragraph(d.Answer)}}
	d.Sections = slices.Insert(d.Sections, 0,
		restrictFormats(summary, fileFormats...), restrictFormats(settings, fileFormats...), restrictFormats(current, fileFormats...))
	appendTextSections(d, current, settings, after.buildEvidenceSection(), summary)
	d.Answer = strings.Join(findings, " ")
	return d
}

// findBaselineStrategy returns the strategy of before that has e's name. If both results have one strategy, the name is
// ignored.
func findBaselineStrategy(before, after *comparison, e strategyResult) (strategyResult, bool) {
	i := slices.Index(before.listStrategyNames(), e.Name)
	if len(before.results) == 1 && len(after.results) == 1 {
		i = 0
	}
	if i < 0 {
		return strategyResult{}, false
	}
	return before.results[i], true
}

// buildChangeTable returns a table that compares each strategy's main metrics in after with those in before, and sentences that
// summarize the changes.
func buildChangeTable(before, after *comparison) (table block.Table, sentences []string) {
	const maxFindings = 2 // per strategy; the table shows all changes
	metricNames := after.listMainMetrics()
	for _, metric := range before.listGoodputMetrics() {
		if !slices.Contains(metricNames, metric) && before.results[0].getSummary(metric).N > 0 {
			metricNames = slices.Insert(metricNames, min(1, len(metricNames)), metric)
		}
	}
	table = after.buildSummaryTable(metricNames)
	table.Caption = "Baseline → now. A figure stands alone if its change is small and within the noise between runs."
	var added []string
	var outcomes []string                // distinct change descriptions, in output order
	namesByText := map[string][]string{} // strategy names, keyed by change description
	removed := before.listStrategyNames()
	for i, e := range after.results {
		old, ok := findBaselineStrategy(before, after, e)
		if !ok {
			added = append(added, e.Name)
			table.Rows[i][0].Detail = "new"
			continue
		}
		removed = slices.DeleteFunc(removed, func(name string) bool { return name == old.Name })
		var findings []string
		verdictCell := buildVerdictCell(e.Strategy)
		if old.Verdict != e.Verdict {
			verdictCell.Text = fmt.Sprintf("%s → %s", old.Verdict, e.Verdict)
			findings = append(findings, fmt.Sprintf("the verdict went from %s to %s", old.Verdict, e.Verdict))
		}
		row := []block.Cell{{Text: e.Name}, verdictCell}
		for _, metric := range metricNames {
			previous, now := before.buildMainCell(old, metric), after.buildMainCell(e, metric)
			cell := buildChangeCell(metric, old, e, previous, now)
			if cell.Status != "" {
				findings = append(findings, formatChange(metric, previous, now, cell.Status))
			}
			row = append(row, cell)
		}
		table.Rows[i] = row
		outcome := strings.Join(findings[:min(len(findings), maxFindings)], " and ")
		if outcome != "" && namesByText[outcome] == nil {
			index := len(outcomes)
			if old.Verdict != e.Verdict {
				index = 0 // verdict changes are listed first
			}
			outcomes = slices.Insert(outcomes, index, outcome)
		}
		namesByText[outcome] = append(namesByText[outcome], e.Name)
	}
	for _, outcome := range outcomes {
		sentences = append(sentences, "With "+headline.QuoteNames(namesByText[outcome]...)+", "+outcome+".")
	}
	for _, group := range []struct {
		sentence string
		names    []string
	}{
		{"The verdict and main figures are much as in the baseline with %s.", namesByText[""]},
		{"Not in the baseline: %s.", added},
		{"Only in the baseline: %s.", removed},
	} {
		if len(group.names) > 0 {
			sentences = append(sentences, fmt.Sprintf(group.sentence, headline.QuoteNames(group.names...)))
		}
	}
	if min(before.Scenario.Runs, after.Scenario.Runs) == 1 {
		sentences = append(sentences, "One run cannot tell a change from noise.")
	}
	return table, sentences
}

// formatChange returns text such as "success rate went from 100% to 42%". status is the Status from [buildChangeCell].
func formatChange(metric string, previous, now block.Cell, status block.Status) string {
	text := fmt.Sprintf("%s went from %s to %s", formatMetricName(metric), previous.Text, now.Text)
	if status == block.Warning {
		text += " (the runs vary widely)"
	}
	return text
}

// formatMetricName returns the label of metric for use inside a sentence.
func formatMetricName(metric string) string {
	switch metric {
	case peakMetric:
		return "the simultaneous peak"
	case metrics.FinishedMs:
		return "the time to finish"
	}
	return strings.ToLower(findMetric(metric).Label)
}

// computeErrorMargin returns the half-width of the 95% confidence interval of f.Mean, on the unclamped side. It returns 0 if
// f.N < 2.
func computeErrorMargin(f experiment.MetricSummary) float64 {
	if f.N < 2 {
		return 0
	}
	return float64(max(f.High-f.Mean, f.Mean-f.Low))
}

// Thresholds for a change in a mean. A relative change is a fraction of the larger mean.
const (
	minRelativeChange   = 0.05
	largeRelativeChange = 0.5
	largeAbsoluteChange = 0.05 // for metrics whose unit is a fraction
)

// meetsMinEffectSize reports whether the difference between oldMean and newMean is large enough to be classified as an
// improvement or a regression of metric.
func meetsMinEffectSize(metric string, oldMean, newMean float64) bool {
	if findMetric(metric).Unit == units.Fraction {
		return math.Abs(newMean-oldMean) >= rank.MinSuccessDifference
	}
	return math.Abs(newMean-oldMean) >= minRelativeChange*max(oldMean, newMean)
}

// isLargeChange reports whether the change of metric from old to current must be shown even if it is within their combined
// error margin. A change that makes only some runs fail also widens its own confidence interval, so the smaller margin is used.
func isLargeChange(metric string, old, current experiment.MetricSummary) bool {
	change := math.Abs(float64(current.Mean - old.Mean))
	return change >= largeRelativeChange*float64(max(old.Mean, current.Mean)) && meetsMinEffectSize(metric, float64(old.Mean), float64(current.Mean)) ||
		findMetric(metric).Unit == units.Fraction && change >= max(largeAbsoluteChange, min(computeErrorMargin(old), computeErrorMargin(current)))
}

// buildChangeCell formats the change of metric from before to after if it is large or exceeds the error margin. It sets Status
// if the change also meets the min effect size and is an unambiguous improvement or regression. Status is [block.Warning] if
// that change is within the error margin.
func buildChangeCell(metric string, before, after strategyResult, previous, now block.Cell) block.Cell {
	old, known := before.Metrics[metric]
	if !known {
		return block.Cell{Text: now.Text, Detail: "not in the baseline"}
	}
	oldMean, newMean := float64(old.Mean), after.getMean(metric) // NaN if the metric does not exist
	isWithinNoise := math.Abs(newMean-oldMean) <= math.Hypot(computeErrorMargin(old), computeErrorMargin(after.getSummary(metric)))
	if previous.Text == now.Text || isWithinNoise && !isLargeChange(metric, old, after.getSummary(metric)) {
		return block.Cell{Text: now.Text}
	}
	cell := block.Cell{Text: previous.Text + " → " + now.Text}
	increased, higherIsBetter := newMean > oldMean, rank.IsMaximizedMetric(metric)
	switch {
	case previous.Status != "" || now.Status != "": // a mean over a subset of the runs can improve while the other runs regress
		cell.Detail = "not in every run"
	case hasSurvivorBias(before.Strategy, metric) || hasSurvivorBias(after.Strategy, metric) || !higherIsBetter && isCorrelatedWithSuccessRate(before, after, increased):
		rates := []string{units.Fraction.Format(before.getMean(metrics.SuccessRate)), units.Fraction.Format(after.getMean(metrics.SuccessRate))}
		cell.Detail = "of " + strings.Join(slices.Compact(rates), " → ") + " served"
	case !meetsMinEffectSize(metric, oldMean, newMean):
	case increased == higherIsBetter:
		cell.Status, cell.Detail = block.Good, "better"
	default:
		cell.Status, cell.Detail = block.Bad, "worse"
	}
	if isWithinNoise && cell.Status != "" {
		cell.Status, cell.Detail = block.Warning, cell.Detail+", but may be noise"
	}
	return cell
}

// isCorrelatedWithSuccessRate reports whether the success rate changed from before to after by at least largeAbsoluteChange, in
// the direction given by costIncreased. The cost change is then neutral, since a failed request takes less time and load than a
// successful one.
func isCorrelatedWithSuccessRate(before, after strategyResult, costIncreased bool) bool {
	oldRate, newRate := before.getMean(metrics.SuccessRate), after.getMean(metrics.SuccessRate)
	return math.Abs(newRate-oldRate) >= largeAbsoluteChange && costIncreased == (newRate > oldRate)
}

// buildSettingsDiffSection lists the keys whose values differ between the scenarios of before and after.
func buildSettingsDiffSection(before, after *comparison) doc.Section {
	const maxListed, maxExpanded, maxValueLength = 50, 6, 80
	var list block.List
	var diffValues func(path string, previous, now any)
	diffValues = func(path string, previous, now any) {
		old, current := listJSONChildren(previous), listJSONChildren(now)
		if old == nil || current == nil {
			a, b := formatCompactJSON(previous), formatCompactJSON(now)
			switch {
			case a == b:
			case previous == nil && current != nil:
				list = append(list, path[1:]+": added")
			case now == nil && old != nil:
				list = append(list, path[1:]+": removed")
			default:
				list = append(list, fmt.Sprintf("%s: %s → %s", path[1:], plaintext.TruncateLine(a, maxValueLength), plaintext.TruncateLine(b, maxValueLength)))
			}
			return
		}
		all := maps.Clone(old)
		maps.Copy(all, current)
		for _, key := range slices.Sorted(maps.Keys(all)) {
			diffValues(path+"."+key, old[key], current[key])
		}
	}
	diffValues("", extractSettings(before), extractSettings(after))
	if list == nil {
		return doc.Section{Blocks: []block.Block{block.Paragraph("The scenario is the same as in the baseline.")}}
	}
	section := doc.Section{Title: formatCount(len(list), "setting") + " changed", Folded: len(list) > maxExpanded}
	if len(list) > maxListed {
		list = append(list[:maxListed], fmt.Sprintf("and %d more", len(list)-maxListed))
	}
	section.Blocks = []block.Block{list}
	return section
}

// extractSettings returns c.Scenario as decoded JSON, without the keys that do not affect a run.
func extractSettings(c *comparison) map[string]any {
	settings := map[string]any{}
	data, _ := json.Marshal(c.Scenario) // encoding cannot fail for a validated scenario
	_ = json.Unmarshal(data, &settings)
	for _, key := range []string{"name", "description", "fallback", "expect"} {
		delete(settings, key)
	}
	return settings
}

// listJSONChildren returns the fields of value if it is an object, or its elements keyed by index if it is an array of objects.
// Otherwise it returns nil.
func listJSONChildren(value any) map[string]any {
	parts, _ := value.(map[string]any)
	if items, ok := value.([]any); ok && len(items) > 0 {
		parts = map[string]any{}
		for i, item := range items {
			if _, isObject := item.(map[string]any); !isObject {
				return nil
			}
			parts[fmt.Sprint(i)] = item
		}
	}
	return parts
}

func formatCompactJSON(value any) string {
	if value == nil {
		return "not set"
	}
	data, _ := json.Marshal(value) // encoding cannot fail, since value was decoded from JSON
	return strings.NewReplacer(`":`, ": ", `"`, "", ",", ", ").Replace(string(data))
}
