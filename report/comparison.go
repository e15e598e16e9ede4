// Package report converts results to documents. Package doc writes a document as text, Markdown, CSV, JSON or HTML, and package
// image renders its charts as SVG or PNG.
package report

import (
	"fmt"
	"slices"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/report/block"
	"example.com/retrystorm/report/chart"
	"example.com/retrystorm/report/doc"
	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/sim"
)

// fileFormats lists the formats that include warnings and notes. With text output, the command prints those on standard error.
var fileFormats = []doc.Format{doc.HTML, doc.Markdown}

// comparison wraps a result for reporting. Its JSON is that of Result, plus the errors against any observed series.
type comparison struct {
	*experiment.Result
	Observed []observedComparison `json:"observed,omitempty"`
	results  []strategyResult
}

// strategyResult combines one strategy's metric summaries, its definition and its resolved config.
type strategyResult struct {
	*experiment.Strategy
	spec   *scenarios.Strategy
	config *sim.Config
}

func newComparison(r *experiment.Result) *comparison {
	c := &comparison{Result: r}
	for i := range r.Strategies {
		config, err := r.Scenario.ConfigFor(i)
		if err != nil { // unreachable for a scenario that has run or that ReadResults accepted
			config = &r.Scenario.Config
		}
		c.results = append(c.results, strategyResult{&r.Strategies[i], &r.Scenario.Strategies[i], config})
	}
	c.Observed = c.computeObservedErrors()
	return c
}

// Comparison builds the document for r, a result of [experiment.Run] or [ReadResults]. The first chart plots the metric in the
// headline. Sections that do not apply to r.Scenario are omitted.
func Comparison(r *experiment.Result) *doc.Document {
	c := newComparison(r)
	summary := doc.Section{Blocks: []block.Block{c.buildSummaryTable(c.listMainMetrics())}}
	suggestion := doc.Section{Blocks: c.buildAdviseSuggestion()}
	d := c.buildDocument(restrictFormats(summary, doc.Markdown))
	firstTitled := slices.IndexFunc(d.Sections, func(s doc.Section) bool { return s.Title != "" })
	d.Sections = slices.Insert(d.Sections, firstTitled, restrictFormats(suggestion, fileFormats...))
	appendTextSections(d, suggestion, c.buildEvidenceSection(), summary)
	return d
}

// restrictFormats returns a copy of section with Only set to formats.
func restrictFormats(section doc.Section, formats ...doc.Format) doc.Section {
	section.Only = formats
	return section
}

// appendTextSections appends sections to d for the text format only. That format prints d.Answer last, so the summary table
// must be the last of sections for both to be visible in the terminal.
func appendTextSections(d *doc.Document, sections ...doc.Section) {
	for _, section := range sections {
		d.Sections = append(d.Sections, restrictFormats(section, doc.Text))
	}
}

// buildDocument returns the content that is common to all reports of c, with summary before the charts. The caller appends the
// last sections of the text format with [appendTextSections].
func (c *comparison) buildDocument(summary doc.Section) *doc.Document {
	sc := c.Scenario
	d := &doc.Document{
		Title: sc.Name, Subtitle: sc.Description, Facts: c.listScenarioProperties(),
		Answer:   c.Summary.Text,
		Scenario: formatScenario(sc), Data: c, Records: buildRecords(c),
	}
	d.Sections = slices.Concat(
		[]doc.Section{
			{Blocks: c.buildUnmetExpectationNotes(), Only: fileFormats},
			summary,
		},
		c.buildPageSections(c.buildTopics()),
		[]doc.Section{
			{Title: "All figures", Blocks: []block.Block{c.buildMetricsTable()}, Only: fileFormats, Folded: true},
			{Title: "The policies", Blocks: append([]block.Block{c.buildPolicyTable()}, c.buildTimedChangeTable()...), Folded: true},
		},
		c.buildExpectationSections(), c.buildNoteSections(),
	)
	return d
}

// ChartNames lists the names of all charts that a comparison of sc can contain. The actual subset depends on the results.
func ChartNames(sc *scenarios.Scenario) []string {
	names := []string{
		"load", "load-close-up", "peak", "lanes", "simultaneous", "outcomes", "successes", "queue", "latency",
		"work", metrics.Duplicates, "budget", "breakers", "replicas", "rotation",
	}
	if len(sc.Dependencies) > 0 {
		names = append(names, "graph", "dependency-load")
	}
	if len(sc.Observed.Successes) > 0 {
		names = append(names, "observed-successes")
	}
	if len(sc.Observed.Latency) > 0 {
		names = append(names, "observed-latency")
	}
	return names
}

// anyStrategyMatches reports whether predicate is true for at least one strategy.
func (c *comparison) anyStrategyMatches(predicate func(e strategyResult) bool) bool {
	return slices.ContainsFunc(c.results, predicate)
}

// allStrategiesMatch reports whether predicate is true for every strategy.
func (c *comparison) allStrategiesMatch(predicate func(e strategyResult) bool) bool {
	return !c.anyStrategyMatches(func(e strategyResult) bool { return !predicate(e) })
}

// filterStrategies returns a comparison of only the strategies for which predicate is true.
func (c *comparison) filterStrategies(predicate func(e strategyResult) bool) *comparison {
	kept := slices.DeleteFunc(slices.Clone(c.results), func(e strategyResult) bool { return !predicate(e) })
	return &comparison{Result: c.Result, results: kept}
}

// hasPositiveMean reports whether the mean of metric is above 0 for at least one strategy.
func (c *comparison) hasPositiveMean(metric string) bool {
	return c.anyStrategyMatches(func(e strategyResult) bool { return e.getMean(metric) > 0 })
}

// hasTimelines reports whether every strategy has a timeline and a typical run, in addition to its metric summaries.
func (c *comparison) hasTimelines() bool {
	return !c.anyStrategyMatches(func(e strategyResult) bool { return e.Timeline == nil || e.Typical == nil })
}

func (c *comparison) listStrategyNames() []string {
	names := make([]string, len(c.results))
	for i, e := range c.results {
		names[i] = e.Name
	}
	return names
}

// buildChartBlocks returns one block for each non-nil element of charts.
func buildChartBlocks(charts ...*chart.Chart) (blocks []block.Block) {
	for _, c := range charts {
		if c != nil {
			blocks = append(blocks, block.Chart{Chart: c})
		}
	}
	return blocks
}

// buildWarningSection returns a section that shows warnings in [fileFormats] only.
func buildWarningSection(warnings []string) doc.Section {
	s := doc.Section{Only: fileFormats}
	for _, text := range warnings {
		s.Blocks = append(s.Blocks, block.Note{Text: text, Status: block.Warning})
	}
	return s
}

func (c *comparison) buildNoteSections() (sections []doc.Section) {
	var differences block.List
	for _, e := range c.results {
		for _, note := range e.spec.Notes {
			differences = append(differences, e.Name+": "+note)
		}
	}
	if differences != nil {
		sections = append(sections, doc.Section{Title: "How the policies differ from their libraries", Blocks: []block.Block{differences}, Only: fileFormats, Folded: true})
	}
	if notes := c.Scenario.Notes; len(notes) > 0 {
		sections = append(sections, doc.Section{Title: "Notes", Blocks: []block.Block{block.List(notes)}, Only: fileFormats, FoldedInMarkdown: true})
	}
	return sections
}

func (c *comparison) buildUnmetExpectationNotes() (blocks []block.Block) {
	for _, check := range c.Checks {
		if !check.Met {
			text := fmt.Sprintf("Expectation not met: %s for %s. The runs gave %s.", check.Condition, check.Strategy, check.Found)
			blocks = append(blocks, block.Note{Text: text, Status: block.Bad})
		}
	}
	return blocks
}

// buildUncheckedExpectationSection returns a note with the length of c.Unchecked. It is restricted to the text format, since
// the other formats include the corresponding warning.
func (c *comparison) buildUncheckedExpectationSection() doc.Section {
	section := doc.Section{Only: []doc.Format{doc.Text}}
	if len(c.Unchecked) > 0 {
		section.Blocks = []block.Block{block.Note{Text: formatCount(len(c.Unchecked), "expectation") + " not checked.", Status: block.Warning}}
	}
	return section
}

// buildExpectationSections returns the table of c.Checks. If all checks pass, the table is collapsed, and the text format
// replaces it with a single line.
func (c *comparison) buildExpectationSections() []doc.Section {
	if len(c.Checks) == 0 {
		return nil
	}
	table := block.Table{Columns: []block.Column{{Title: "Strategy"}, {Title: "Expected"}, {Title: "Found"}, {Title: "Result"}}}
	for _, check := range c.Checks {
		result := block.Cell{Text: "met", Status: block.Good}
		if !check.Met {
			result = block.Cell{Text: "NOT MET", Status: block.Bad}
		}
		table.Rows = append(table.Rows, []block.Cell{{Text: check.Strategy}, {Text: check.Condition}, {Text: check.Found}, result})
	}
	if !c.Met() {
		return []doc.Section{{Title: "Expectations", Blocks: []block.Block{table}}}
	}
	title := fmt.Sprintf("Expectations met: %[1]d of %[1]d", len(c.Checks))
	return []doc.Section{
		{Title: title, Blocks: []block.Block{table}, Only: fileFormats, Folded: true},
		{Blocks: []block.Block{block.Note{Text: title + ".", Status: block.Good}}, Only: []doc.Format{doc.Text}},
	}
}
