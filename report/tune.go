package report

import (
	"fmt"
	"slices"
	"strings"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/experiment/tune"
	"example.com/retrystorm/internal/analysis/headline"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/evaluation/condition"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/report/block"
	"example.com/retrystorm/report/chart"
	"example.com/retrystorm/report/doc"
)

// maxFrontierRows is the max number of policies in the trade-off table.
const maxFrontierRows = 8

// Tune builds the document for result, with the tuned policy, the baseline strategies, and the trade-off between load and time.
func Tune(result *tune.Result) *doc.Document {
	r := new(*result)
	r.Warnings = slices.Clone(r.Warnings)
	for _, sc := range r.Scenarios {
		r.Warnings = append(r.Warnings, sc.Warnings...)
	}
	if w := r.Winner; w != nil {
		r.Warnings = append(r.Warnings, buildSaturationWarning("With "+headline.QuoteNames(w.Name), &w.Counters)...)
	}
	if r.NoClientCount != "" {
		r.Warnings = append(r.Warnings, "Budgets were not tried: each client instance has its own, and "+r.NoClientCount+" does not state clients.count.")
	}
	var names []string
	for _, sc := range r.Scenarios {
		names = append(names, sc.Name)
	}
	d := &doc.Document{
		Title:    "Tuning for " + input.FormatList(names, "and"),
		Subtitle: fmt.Sprintf("Which policy gives %s at the lowest %s?", input.FormatList(r.Needs, "and"), r.Minimize),
		Facts:    []string{formatCandidateCount(r)},
		Answer:   formatTuneAnswer(r), Warnings: r.Warnings, Data: r, Records: buildTuneRecords(r),
	}
	if len(r.Scenarios) == 1 {
		d.Scenario = formatScenario(r.Scenarios[0])
	} else {
		d.Facts = append(d.Facts, "figures are geometric means over the scenarios")
	}
	d.Sections = append(d.Sections, buildWarningSection(r.Warnings))
	summary := doc.Section{Title: "Against the standard strategies", Blocks: []block.Block{buildBaselineTable(r)}}
	d.Sections = append(d.Sections, restrictFormats(summary, fileFormats...))
	if len(r.Passing) > 0 {
		d.Add("The trade-off", block.Chart{Chart: buildTradeOffChart(r)}, buildFrontierTable(r))
	}
	if r.Winner != nil {
		d.Add("The policy", block.Paragraph(formatPolicy(&r.Winner.Policy)), block.Code{Language: "yaml", Text: r.YAML})
	}
	appendTextSections(d, summary)
	return d
}

func formatCandidateCount(r *tune.Result) string {
	if r.Tried == r.Proposed {
		return formatCount(r.Tried, "candidate") + " tried"
	}
	return fmt.Sprintf("%d of %s tried: the others rounded to a policy already tried", r.Tried, formatCount(r.Proposed, "candidate"))
}

func findTuneMetric(r *tune.Result, path string) metrics.Metric {
	m, _ := condition.FindMetric(path, metrics.ListForConfig(&r.Scenarios[0].Config))
	return m
}

func formatTuneValue(r *tune.Result, path string, v experiment.Number) string {
	return findTuneMetric(r, path).Unit.Format(float64(v))
}

func formatTuneAnswer(r *tune.Result) string {
	w := r.Winner
	const none = "No policy that was tried could be confirmed to meet the needs. "
	switch {
	case w == nil && r.OnlySLO > 0:
		return none + onlySLOAdvice
	case w == nil:
		return none + "Retry settings may not be enough: relax a need, try other remedies with advise, or find the capacity with plan."
	}
	text := "The tuned policy"
	if !w.Tuned {
		text = "The search found nothing better. The strategy " + headline.QuoteNames(w.Name)
	}
	text += fmt.Sprintf(" (%s) brings %s to %s", formatTuneOutcome(r, w), r.Minimize, formatTuneValue(r, r.Minimize, w.Cost))
	switch baseline := &r.Rivals[0]; {
	case !baseline.Meets:
		text += ", and no other strategy here meets the needs."
	case r.Beats:
		text += fmt.Sprintf(", against %s for %s, the best of the others.", formatTuneValue(r, r.Minimize, baseline.Cost), headline.QuoteNames(baseline.Name))
		if r.Minimize != r.Time && w.Time > baseline.Time {
			text += fmt.Sprintf(" It is slower: %s is %s, against %s.", r.Time, formatTuneValue(r, r.Time, w.Time), formatTuneValue(r, r.Time, baseline.Time))
		}
	default:
		text += fmt.Sprintf(", which is not clearly better than the %s of %s.", formatTuneValue(r, r.Minimize, baseline.Cost), headline.QuoteNames(baseline.Name))
	}
	return text + fmt.Sprintf(" It passed %d of %d fresh runs: %s.", w.Passed, w.Runs, formatConfidence(r.Share, r.Confidence, r.RequiresSLO))
}

// formatTuneOutcome formats the verdict and success rate of e in each scenario.
func formatTuneOutcome(r *tune.Result, e *tune.Entry) string {
	var parts []string
	for i := range e.Summaries {
		text := formatOutcome(&e.Summaries[i])
		if len(e.Summaries) > 1 {
			text += " in " + r.Scenarios[i].Name
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, "; ")
}

// listTuneEntries returns r.Winner, if it is not nil, followed by r.Rivals.
func listTuneEntries(r *tune.Result) []tune.Entry {
	if r.Winner == nil {
		return r.Rivals
	}
	return append([]tune.Entry{*r.Winner}, r.Rivals...)
}

// addTuneColumns appends a column to t for each distinct metric among r.Minimize, r.Load and r.Time.
func addTuneColumns(r *tune.Result, t *block.Table, entries []tune.Entry) {
	paths := []string{r.Minimize, r.Load, r.Time}
	for i, path := range paths {
		if slices.Index(paths, path) < i {
			continue
		}
		t.Columns = append(t.Columns, block.Column{Title: findTuneMetric(r, path).Label, Numeric: true})
		for row, e := range entries {
			value := []experiment.Number{e.Cost, e.Load, e.Time}[i]
			cell := block.Cell{Text: formatTuneValue(r, path, value)}
			if strings.HasPrefix(path, "latency_") && value.Exists() && e.Served < minUnbiasedSuccessRate {
				cell.Detail = "of " + units.Fraction.Format(float64(e.Served)) + " served"
			}
			t.Rows[row] = append(t.Rows[row], cell)
		}
	}
}

func buildBaselineTable(r *tune.Result) block.Table {
	t := block.Table{Columns: []block.Column{{Title: "Strategy"}, {Title: "Runs passed"}, {Title: "Outcome"}},
		Caption: "Means over the same seeds for all. A strategy gets fewer runs once it clearly fails or is not the one to beat."}
	if r.Winner != nil {
		t.Caption += " The search did not see these runs."
	}
	entries := listTuneEntries(r)
	for _, e := range entries {
		passed := block.Cell{Text: formatPassCount(&e.Counters), Detail: formatFailureReasons(&e.Counters), Status: block.Bad}
		if e.Meets {
			passed.Status = block.Good
		}
		t.Rows = append(t.Rows, []block.Cell{{Text: e.Name}, passed, {Text: formatTuneOutcome(r, &e)}})
	}
	addTuneColumns(r, &t, entries)
	return t
}

func buildFrontierTable(r *tune.Result) block.Table {
	frontier := slices.DeleteFunc(slices.Clone(r.Passing), func(e tune.Entry) bool { return !e.Frontier })
	frontier = slices.CompactFunc(frontier, func(a, b tune.Entry) bool { return formatPolicy(&a.Policy) == formatPolicy(&b.Policy) })
	if n := len(frontier); n > maxFrontierRows {
		for i := range maxFrontierRows {
			frontier[i] = frontier[i*(n-1)/(maxFrontierRows-1)]
		}
		frontier = frontier[:maxFrontierRows]
	}
	t := block.Table{Columns: []block.Column{{Title: "Policy"}},
		Caption: "Policies that no other beats on both load and time. These figures are from the few runs of the search, and are not confirmed."}
	for _, e := range frontier {
		t.Rows = append(t.Rows, []block.Cell{{Text: formatPolicy(&e.Policy)}})
	}
	addTuneColumns(r, &t, frontier)
	return t
}

func buildTradeOffChart(r *tune.Result) *chart.Chart {
	series := []chart.Series{
		{Name: "candidate", Kind: chart.Points, Color: chart.Grey, Size: 5},
		{Name: "frontier", Kind: chart.Points, Color: chart.Blue},
		{Name: "standard strategy", Kind: chart.Points, Color: chart.Orange, Marker: chart.Square, Size: 11},
		{Name: "winner", Kind: chart.Points, Color: chart.Green, Marker: chart.Diamond, Size: 16},
	}
	addEntry := func(s *chart.Series, e *tune.Entry, label string) {
		s.X = append(s.X, float64(e.Time))
		s.Y = append(s.Y, float64(e.Load))
		s.Labels = append(s.Labels, fmt.Sprintf("%s: %s served", label, units.Fraction.Format(float64(e.Served))))
	}
	for _, e := range r.Passing {
		if e.Frontier {
			addEntry(&series[1], &e, formatPolicy(&e.Policy))
		} else if e.Tuned {
			addEntry(&series[0], &e, formatPolicy(&e.Policy))
		}
	}
	for _, e := range r.Rivals {
		if e.Meets {
			addEntry(&series[2], &e, e.Name)
		}
	}
	if r.Winner != nil {
		addEntry(&series[3], r.Winner, formatPolicy(&r.Winner.Policy))
	}
	load, timeMetric := findMetric(r.Load), findMetric(r.Time)
	return &chart.Chart{Name: "trade-off", Title: "Peak load against time", Wide: true, Height: 360,
		Caption: "Each mark is a policy that met the needs in at least 6 runs. Lower is less load on the service, and further left is quicker for clients.",
		X:       chart.Axis{Title: timeMetric.Label, Unit: timeMetric.Unit}, Y: chart.Axis{Title: load.Label, Unit: load.Unit},
		Panels: []chart.Panel{{Series: series}}}
}

// buildTuneRecords returns a CSV row for r.Winner, each of r.Rivals, and each policy on the Pareto frontier.
func buildTuneRecords(r *tune.Result) [][]any {
	records := [][]any{{"role", "strategy", "policy", "runs", "passed", "cost", r.Load, r.Time, "served"}}
	addRecord := func(role string, e *tune.Entry) {
		records = append(records, []any{role, e.Name, formatPolicy(&e.Policy), e.Runs, e.Passed, float64(e.Cost), float64(e.Load), float64(e.Time), float64(e.Served)})
	}
	if r.Winner != nil {
		addRecord("winner", r.Winner)
	}
	for _, e := range r.Rivals {
		addRecord("rival", &e)
	}
	for _, e := range r.Passing {
		if e.Frontier {
			addRecord("frontier", &e)
		}
	}
	return records
}
