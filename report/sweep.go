package report

import (
	"fmt"
	"slices"
	"strings"

	"example.com/retrystorm/experiment/sweep"
	"example.com/retrystorm/internal/analysis/headline"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/report/block"
	"example.com/retrystorm/report/doc"
	"example.com/retrystorm/scenarios"
)

// maxSweepRows is the max row count of a sweep's table. CSV and JSON are not truncated.
const maxSweepRows = 500

// sweepColumns lists the metrics in a sweep's table.
var sweepColumns = []string{metrics.SuccessRate, metrics.Amplification, metrics.PeakRate, metrics.LatencyP99Ms}

// Sweep builds the document for r, a sweep or a shard: line charts for one varied key, and heat maps for two or more.
func Sweep(r *sweep.Result) *doc.Document {
	var keys []string
	for _, axis := range r.Axes {
		keys = append(keys, axis.Key)
	}
	d := &doc.Document{
		Title:    "Sweep of " + r.Scenario.Name,
		Subtitle: "Each strategy at every value of " + input.FormatList(keys, "and") + ".",
		Facts:    []string{formatCount(r.Size(), "point")},
		Answer:   formatSweepSummary(r),
		Command:  r.Command, Scenario: formatScenario(r.Scenario), Warnings: listSweepWarnings(r), Data: r, Records: buildSweepRecords(r),
	}
	if !slices.ContainsFunc(keys, func(key string) bool { return input.FoldName(key) == "runs" }) {
		d.Facts = append(d.Facts, formatCount(r.Scenario.Runs, "run")+" at each")
	}
	if r.Shard.Count > 1 {
		d.Facts = append(d.Facts, "shard "+r.Shard.String())
	}
	d.Sections = append(d.Sections, buildWarningSection(d.Warnings))
	r = labelOverrides(r)
	d.Add("", buildSweepCharts(r)...)
	maps := buildTextHeatMaps(r)
	d.Sections = append(d.Sections, doc.Section{Title: "Stability map", Blocks: maps, Only: []doc.Format{doc.Text, doc.Markdown}})
	pointSection := doc.Section{Title: "Every point", Blocks: []block.Block{buildSweepTable(r)}, Folded: len(r.Points)*len(r.Scenario.Strategies) > 40}
	if pointSection.Folded && len(maps) > 0 {
		pointSection.Only = fileFormats
	}
	d.Sections = append(d.Sections, pointSection)
	return d
}

// listOverriddenKeys returns the varied keys of r that strategy overrides.
func listOverriddenKeys(r *sweep.Result, strategy string) (keys []string) {
	for _, override := range r.Overrides {
		if override.Strategy == strategy {
			keys = append(keys, override.Key)
		}
	}
	return keys
}

// labelOverrides returns a copy of r for charts and tables, in which a strategy's name lists the varied keys that it overrides.
func labelOverrides(r *sweep.Result) *sweep.Result {
	labelled := *r
	labelled.Scenario = new(*r.Scenario)
	labelled.Scenario.Strategies = slices.Clone(r.Scenario.Strategies)
	labelled.Points = slices.Clone(r.Points)
	for i := range labelled.Points {
		labelled.Points[i].Strategies = slices.Clone(r.Points[i].Strategies)
	}
	for i, s := range r.Scenario.Strategies {
		if keys := listOverriddenKeys(r, s.Name); len(keys) > 0 {
			name := s.Name + " (overrides " + input.FormatList(keys, "and") + ")"
			labelled.Scenario.Strategies[i].Name = name
			for _, p := range labelled.Points {
				p.Strategies[i].Name = name
			}
		}
	}
	return &labelled
}

// listSweepWarnings returns r.Scenario.Warnings, r.Notes, and a warning if any of r.Points has no result.
func listSweepWarnings(r *sweep.Result) []string {
	var problems []string
	for _, p := range r.Points {
		if i := slices.IndexFunc(p.Strategies, func(c sweep.Cell) bool { return c.Problem != "" }); i >= 0 {
			problems = append(problems, r.Label(p.Index)+": "+p.Strategies[i].Problem)
		}
	}
	warnings := slices.Concat(r.Scenario.Warnings, r.Notes)
	if len(problems) == 0 {
		return warnings
	}
	return append(warnings, fmt.Sprintf("Results are missing at %d of %d points. At %s", len(problems), len(r.Points), problems[0]))
}

func formatSweepSummary(r *sweep.Result) string {
	if len(r.Points) < r.Size() {
		return fmt.Sprintf("This is shard %s, with %d of the %s. Merge all the shards for the whole sweep.", r.Shard, len(r.Points), formatCount(r.Size(), "point"))
	}
	var names, findings []string
	for i, s := range r.Scenario.Strategies {
		if len(listOverriddenKeys(r, s.Name)) == 0 {
			names = append(names, s.Name)
			findings = append(findings, "the service is steady or recovered "+formatHealthyPoints(r, i))
		}
	}
	answer := formatGroupedResults(names, findings)
	if len(r.Overrides) > 0 {
		answer += " Not varied: " + formatUnappliedSettings(r.Overrides) + "."
	}
	return strings.TrimSpace(answer)
}

// formatGroupedResults returns one sentence for each distinct element of results, where results[i] belongs to the strategy
// names[i].
func formatGroupedResults(names, results []string) string {
	namesByResult := map[string][]string{}
	for i, result := range results {
		namesByResult[result] = append(namesByResult[result], names[i])
	}
	var sentences []string
	for i, result := range results {
		if slices.Index(results, result) == i {
			sentences = append(sentences, "With "+headline.QuoteNames(namesByResult[result]...)+", "+result+".")
		}
	}
	return strings.Join(sentences, " ")
}

// formatHealthyPoints formats the subset of r.Points at which Strategies[strategy] has a healthy verdict.
func formatHealthyPoints(r *sweep.Result, strategy int) string {
	var healthy []sweep.Point
	for _, p := range r.Points {
		if p.Strategies[strategy].Verdict.Healthy() {
			healthy = append(healthy, p)
		}
	}
	switch n := len(healthy); {
	case n == 0:
		return "at none of the points"
	case n == len(r.Points):
		return "at every point"
	case n == 1:
		return "only at " + r.Label(healthy[0].Index)
	case len(r.Axes) == 1 && healthy[n-1].Index-healthy[0].Index == n-1:
		return fmt.Sprintf("from %s to %s", r.Label(healthy[0].Index), healthy[n-1].Values[0])
	}
	return fmt.Sprintf("at %d of the %d points", len(healthy), len(r.Points))
}

func buildSweepTable(r *sweep.Result) block.Table {
	t := block.Table{KeyColumnCount: len(r.Axes) + 1, Caption: "Means over the runs at each point."}
	for _, axis := range r.Axes {
		t.Columns = append(t.Columns, block.Column{Title: axis.Key})
	}
	t.Columns = append(t.Columns, block.Column{Title: "Strategy"}, block.Column{Title: "Verdict"})
	for _, name := range sweepColumns {
		t.Columns = append(t.Columns, block.Column{Title: findMetric(name).Label, Numeric: true})
	}
	for _, p := range r.Points {
		if len(t.Rows) >= maxSweepRows {
			t.Caption += fmt.Sprintf(" These are the first %d rows; CSV and JSON hold them all.", len(t.Rows))
			break
		}
		for _, c := range p.Strategies {
			t.Rows = append(t.Rows, buildSweepRow(p.Values, &c))
		}
	}
	return t
}

func buildSweepRow(values []string, c *sweep.Cell) (row []block.Cell) {
	for _, v := range values {
		row = append(row, block.Cell{Text: v})
	}
	row = append(row, block.Cell{Text: c.Name})
	if c.Problem != "" {
		return append(append(row, block.Cell{Text: missingResultLabel, Status: block.Warning}), make([]block.Cell, len(sweepColumns))...)
	}
	row = append(row, buildVerdictCell(&c.Strategy))
	for _, name := range sweepColumns {
		row = append(row, buildMetricCell(&c.Strategy, name, c.Runs))
	}
	return row
}

// buildSweepRecords returns one CSV row per point and strategy of r. The note column lists metrics that are missing in some
// runs.
func buildSweepRecords(r *sweep.Result) [][]any {
	all := metrics.ListForConfig(&r.Scenario.Config)
	var head []any
	for _, axis := range r.Axes {
		head = append(head, axis.Key)
	}
	head = append(head, "strategy", "verdict")
	for i := range all {
		head = append(head, all[i].Path())
	}
	records := [][]any{append(head, "note")}
	for _, p := range r.Points {
		for _, c := range p.Strategies {
			row := make([]any, 0, len(head)+1)
			for _, v := range p.Values {
				row = append(row, v)
			}
			row = append(row, c.Name, string(c.Verdict))
			var partial []string
			if keys := listOverriddenKeys(r, c.Name); len(keys) > 0 && c.Problem == "" {
				partial = append(partial, "the strategy overrides "+input.FormatList(keys, "and"))
			}
			for i := range all {
				f := getSummaryOrNaN(c.FindMetric(all[i].Path()))
				row = append(row, float64(f.Mean))
				if f.N > 0 && f.N < c.Runs {
					partial = append(partial, fmt.Sprintf("%s exists in %d of %d runs", all[i].Path(), f.N, c.Runs))
				}
			}
			records = append(records, append(row, c.Problem+strings.Join(partial, "; ")))
		}
	}
	return records
}

// formatScenario returns sc as YAML, or "" if encoding fails, since Document.Scenario is optional.
func formatScenario(sc *scenarios.Scenario) string {
	text, _ := sc.YAML()
	return string(text)
}
