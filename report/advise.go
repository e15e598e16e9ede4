package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/experiment/advise"
	"example.com/retrystorm/internal/analysis/constraint"
	"example.com/retrystorm/internal/analysis/headline"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/report/block"
	"example.com/retrystorm/report/doc"
)

// Advice builds the document that reports the effect of each remedy in r. The HTML format appends the full r.Comparison.
func Advice(r *advise.Result) *doc.Document {
	d := newComparison(r.Comparison).buildDocument(doc.Section{})
	d.Title = "Remedies for " + r.Comparison.Scenario.Name
	d.Subtitle = fmt.Sprintf("What would make the strategy %s meet the SLO?", headline.QuoteNames(r.Strategy))
	if r.IsBaseStrategyConfirmed() {
		d.Subtitle = fmt.Sprintf("Would a standard remedy improve on the strategy %s?", headline.QuoteNames(r.Strategy))
	}
	d.Facts = filterToBaseStrategy(r).listScenarioProperties()
	d.Answer = formatAdviceAnswer(r)
	d.Warnings = slices.Concat(r.Comparison.Scenario.Warnings, r.Comparison.Scenario.Caveats())
	d.Data = r
	d.Records = buildAdviceRecords(r)
	comparison := d.Sections
	d.Sections = []doc.Section{{Blocks: buildWarningSection(d.Warnings).Blocks, Only: []doc.Format{doc.Markdown}}}
	summary := doc.Section{Blocks: []block.Block{buildAdviceTable(r)}}
	d.Sections = append(d.Sections, restrictFormats(summary, fileFormats...))
	d.Add("To paste into the scenario", buildAdviceYAML(r)...)
	appendTextSections(d, summary)
	d.Sections = append(d.Sections, doc.Section{Title: "The runs", Only: []doc.Format{doc.HTML}, Blocks: []block.Block{
		block.Paragraph("Each remedy runs as a strategy whose name starts with \"with-\", on the same seeds as " + headline.QuoteNames(r.Strategy) + "."),
	}})
	for _, section := range comparison {
		if section.Only == nil || slices.Contains(section.Only, doc.HTML) {
			section.Only = []doc.Format{doc.HTML}
			d.Sections = append(d.Sections, section)
		}
	}
	return d
}

// buildAdviseSuggestion returns a paragraph that suggests the advise subcommand, or nil if no strategy is stuck.
func (c *comparison) buildAdviseSuggestion() []block.Block {
	stuck := c.filterStrategies(func(s strategyResult) bool { return s.Verdict == verdict.Stuck }).listStrategyNames()
	if len(stuck) == 0 {
		return nil
	}
	return []block.Block{block.Paragraph(fmt.Sprintf("To try the standard remedies on a stuck strategy, run simulate advise on this scenario with --strategies %s.", stuck[0]))}
}

// filterToBaseStrategy returns the comparison filtered to r.Strategy.
func filterToBaseStrategy(r *advise.Result) *comparison {
	return newComparison(r.Comparison).filterStrategies(func(s strategyResult) bool { return s.Name == r.Strategy })
}

func formatAdviceAnswer(r *advise.Result) string {
	sentences := []string{fmt.Sprintf("As it stands, %s is %s.", headline.QuoteNames(r.Strategy), formatOutcome(r.GetBaseStrategy()))}
	// addRemedySentence appends the titles of the remedies with the given effect, enclosed in before and after, if there are any.
	addRemedySentence := func(effect advise.Effect, before, after string) {
		var titles []string
		for _, remedy := range r.FilterRemediesByEffect(effect) {
			title := remedy.Title
			switch effect {
			case advise.Fixes:
				title += " (" + formatFixOutcome(r, remedy.Summary) + ")"
			case advise.Unconfirmed:
				title += " (" + formatConfirmation(remedy.Confirmation) + ")"
			case advise.Improves:
				title += " (" + formatSuccessRate(remedy.Summary) + ")"
			}
			titles = append(titles, title)
		}
		if len(titles) > 0 {
			sentences = append(sentences, capitalizeFirstLetter(before+input.FormatList(titles, "and")+after))
		}
	}
	if r.Confirmation != nil && !r.IsBaseStrategyConfirmed() {
		sentences = append(sentences, "That does not hold on fresh seeds: it "+formatConfirmation(r.Confirmation)+".")
	}
	switch {
	case r.IsBaseStrategyConfirmed():
		sentences = append(sentences, "It already meets the SLO at the end of the run, and "+formatConfirmation(r.Confirmation)+".")
		addRemedySentence(advise.Improves, "", " did better.")
	case !r.HasConfirmedStrategy():
		sentences = append(sentences, fmt.Sprintf("No remedy is confirmed as a fix, alone or in any of %s.", formatCount(r.EvaluatedPairCount, "pair")))
		addRemedySentence(advise.Improves, "", " helped.")
	case r.EvaluatedPairCount > 0:
		addRemedySentence(advise.Fixes, "No single remedy is enough. Pairs confirmed on fresh seeds: ", ".")
	default:
		addRemedySentence(advise.Fixes, "Fixes confirmed on fresh seeds: ", ".")
	}
	addRemedySentence(advise.Unconfirmed, "", " did not hold on fresh seeds.")
	addRemedySentence(advise.TradeOff, "", " only moved failures from one group of clients to another.")
	addRemedySentence(advise.LessLoad, "", " only cut the load.")
	addRemedySentence(advise.Inconclusive, "There are too few runs to tell for ", ".")
	addRemedySentence(advise.NoEffect, "", " did not help.")
	addRemedySentence(advise.Worse, "", " made it worse.")
	return strings.Join(sentences, " ")
}

// formatFixOutcome formats the mean recovery time and success rate of s, such as "recovers after 141 s, with 53% served".
func formatFixOutcome(r *advise.Result, s *experiment.Strategy) string {
	metric, verb := selectTimeMetric(r), "recovers"
	switch {
	case metric == metrics.FinishedMs:
		verb = "finishes"
	case s.Verdicts[verdict.Steady] > 0:
		verb = "stays steady or recovers"
	}
	outcome := formatVerdict(s)
	if mean := findSummary(s.Metrics, metric).Mean; mean.Exists() {
		outcome = verb + " after " + units.Milliseconds.Format(float64(mean))
	} else if s.Verdict == verdict.Steady {
		outcome = "stays steady"
	}
	return outcome + ", with " + formatSuccessRate(s)
}

// formatConfirmation formats the pass count of c and, if c.Confirmed is false, the failure reasons.
func formatConfirmation(c *advise.Confirmation) string {
	text := "passed " + formatPassCount(&c.Counters) + " fresh runs"
	if !c.Confirmed {
		text += "; failures: " + formatFailureReasons(&c.Counters)
	}
	return text
}

// effectCells maps each effect to its table cell, except [advise.Fixes], whose text comes from [formatFixOutcome].
var effectCells = map[advise.Effect]block.Cell{
	advise.Unconfirmed:  {Text: "fails on fresh seeds", Status: block.Warning},
	advise.Improves:     {Text: "helps"},
	advise.TradeOff:     {Text: "only moves failures"},
	advise.LessLoad:     {Text: "only cuts load"},
	advise.Inconclusive: {Text: "too few runs to tell"},
	advise.NoEffect:     {Text: "does not help"},
	advise.Worse:        {Text: "makes it worse", Status: block.Bad},
}

// listAdviceMetrics returns the names of the metrics that the table and the CSV records of r contain.
func listAdviceMetrics(r *advise.Result) []string {
	return []string{metrics.SuccessRate, selectTimeMetric(r), metrics.LatencyP99Ms, metrics.Amplification}
}

// selectTimeMetric returns recovery_ms if r.Strategy has continuing arrivals, and finished_ms for a finite workload.
func selectTimeMetric(r *advise.Result) string {
	if filterToBaseStrategy(r).results[0].hasContinuingArrivals() {
		return metrics.RecoveryMs
	}
	return metrics.FinishedMs
}

func buildAdviceTable(r *advise.Result) block.Table {
	t := block.Table{
		Columns: []block.Column{{Title: "Remedy"}, {Title: "Effect"}},
		Caption: fmt.Sprintf("A fix is confirmed on fresh seeds: with %s confidence, at least %s of its runs end steady or recovered. "+
			"Figures are means over the runs of the comparison.", units.Fraction.Format(constraint.Confidence), units.Fraction.Format(constraint.MinPassRate)),
	}
	names := listAdviceMetrics(r)
	for _, name := range names {
		t.Columns = append(t.Columns, block.Column{Title: findMetric(name).Label, Numeric: true})
	}
	addRow := func(title string, effect block.Cell, s *experiment.Strategy, confirmation *advise.Confirmation) {
		effect.Detail = formatOutcomeDetail(s)
		if confirmation != nil {
			effect.Detail = formatConfirmation(confirmation)
		}
		cells := []block.Cell{{Text: title}, effect}
		for _, name := range names {
			cells = append(cells, buildMetricCell(s, name, findSummary(s.Metrics, metrics.Requests).N))
		}
		t.Rows = append(t.Rows, cells)
	}
	addRow(r.Strategy, block.Cell{Text: "as it stands"}, r.GetBaseStrategy(), r.Confirmation)
	for _, remedy := range r.Remedies {
		switch {
		case remedy.Effect == advise.Fixes:
			addRow(remedy.Title, block.Cell{Text: formatFixOutcome(r, remedy.Summary), Status: block.Good}, remedy.Summary, remedy.Confirmation)
		case remedy.Summary != nil:
			addRow(remedy.Title, effectCells[remedy.Effect], remedy.Summary, remedy.Confirmation)
		default:
			t.Caption += fmt.Sprintf(" Not tried: %s (%s).", remedy.Title, remedy.Problem)
		}
	}
	return t
}

// formatOutcomeDetail formats the verdict of s. It adds the success rates if s has background clients, which the table's
// columns omit.
func formatOutcomeDetail(s *experiment.Strategy) string {
	if len(s.Background) > 0 {
		return formatOutcome(s)
	}
	return formatVerdict(s)
}

// buildAdviceYAML returns one YAML strategies block with the remedies of r whose effect is [advise.Fixes] or, if there are
// none, [advise.Improves].
func buildAdviceYAML(r *advise.Result) []block.Block {
	remedies := r.FilterRemediesByEffect(advise.Fixes)
	if len(remedies) == 0 {
		remedies = r.FilterRemediesByEffect(advise.Improves)
	}
	if len(remedies) == 0 {
		return nil
	}
	const head = "strategies:\n"
	var text strings.Builder
	text.WriteString(head)
	for _, remedy := range remedies {
		fmt.Fprintf(&text, "  # %s. Cost: %s.\n%s", capitalizeFirstLetter(remedy.Title), remedy.Cost, strings.TrimPrefix(remedy.YAML, head))
	}
	return []block.Block{block.Code{Language: "yaml", Text: text.String()}}
}

func capitalizeFirstLetter(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

func buildAdviceRecords(r *advise.Result) [][]any {
	names := listAdviceMetrics(r)
	head := []any{"strategy", "remedy", "effect", "verdict"}
	for _, name := range names {
		head = append(head, name)
	}
	records := [][]any{append(head, "yaml", "fresh_runs", "fresh_passed")}
	addRecord := func(remedy *advise.Remedy) {
		row := []any{remedy.Name, remedy.Title, string(remedy.Effect), string(remedy.Summary.Verdict)}
		for _, name := range names {
			row = append(row, float64(findSummary(remedy.Summary.Metrics, name).Mean))
		}
		confirmation := cmp.Or(remedy.Confirmation, &advise.Confirmation{})
		records = append(records, append(row, remedy.YAML, confirmation.Runs, confirmation.Passed))
	}
	addRecord(&advise.Remedy{Name: r.Strategy, Summary: r.GetBaseStrategy(), Confirmation: r.Confirmation})
	for _, remedy := range r.Remedies {
		if remedy.Summary != nil {
			addRecord(remedy)
		}
	}
	return records
}
