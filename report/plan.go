package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/experiment/plan"
	"example.com/retrystorm/internal/analysis/constraint"
	"example.com/retrystorm/internal/analysis/headline"
	"example.com/retrystorm/internal/analysis/keyrange"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/report/block"
	"example.com/retrystorm/report/chart"
	"example.com/retrystorm/report/doc"
	"example.com/retrystorm/scenarios"
)

// Plan builds the document that reports each strategy's threshold value in result, and every evaluated value.
func Plan(result *plan.Result) *doc.Document {
	r := new(*result)
	r.Warnings = listPlanWarnings(result)
	d := &doc.Document{
		Title:    "Plan for " + r.Scenario.Name,
		Subtitle: fmt.Sprintf("Which values of %s, from %s to %s, give %s?", r.Find.Key, r.Find.Low, r.Find.High, input.FormatList(r.Needs, "and")),
		Answer:   formatPlanAnswer(r),
		Scenario: formatScenario(r.Scenario), Warnings: r.Warnings, Data: r, Records: buildPlanRecords(r),
	}
	if r.Current != nil {
		d.Facts = []string{fmt.Sprintf("%s is now %s", r.Find.Key, r.Current)}
	}
	d.Sections = append(d.Sections, buildWarningSection(r.Warnings))
	d.Add("", buildPlanTable(r), block.Chart{Chart: buildPlanChart(r)})
	tried := doc.Section{Title: "Every value tried", Only: fileFormats, Folded: true, Blocks: []block.Block{buildEvaluationTable(r)}}
	d.Sections = append(d.Sections, tried)
	return d
}

func listPlanWarnings(r *plan.Result) []string {
	warnings := slices.Concat(r.Scenario.Warnings, r.Warnings)
	for _, invalid := range r.Excluded {
		tried := r.Strategies[0].Tried
		cut := "above " + tried[len(tried)-1].Value.String()
		if invalid.Value.Number < tried[0].Value.Number {
			cut = "below " + tried[0].Value.String()
		}
		warnings = append(warnings, fmt.Sprintf("Values %s were left out. At %s: %s", cut, invalid.Value, invalid.Problem))
	}
	for _, s := range r.Strategies {
		for _, evaluation := range s.Confirmed {
			warnings = append(warnings, buildSaturationWarning(fmt.Sprintf("With %s at %s", headline.QuoteNames(s.Name), evaluation.Value), &evaluation.Counters)...)
		}
	}
	return warnings
}

// buildSaturationWarning returns a warning that starts with prefix if runs.NearFullLoad exceeds the failure rate that
// [constraint.MinPassRate] allows. Such runs are too short to detect slow queue growth.
func buildSaturationWarning(prefix string, runs *constraint.Counters) []string {
	if float64(runs.NearFullLoad) <= (1-constraint.MinPassRate)*float64(runs.Runs) {
		return nil
	}
	return []string{fmt.Sprintf("%s, %d of %d runs were too short to tell a service near full load from an overloaded one. Raise duration, or leave headroom.",
		prefix, runs.NearFullLoad, runs.Runs)}
}

// formatConfidence formats the statistical claim that at least passFraction of the runs pass, at the given confidence level.
func formatConfidence(passFraction, confidence float64, requiresSLO bool) string {
	requirement := "are not stuck"
	if requiresSLO {
		requirement = "are steady or recovered"
	}
	return fmt.Sprintf("with %s confidence, at least %s of runs meet every need and %s", units.Fraction.Format(confidence), units.Fraction.Format(passFraction), requirement)
}

// onlySLOAdvice is appended to Answer if a search failed only because its runs were neither steady nor recovered.
const onlySLOAdvice = "Some runs met every need but missed the SLO, because requests failed or were slow. " +
	"To accept that, add a need on success_rate, or --need 'verdict != stuck'."

func formatPlanAnswer(r *plan.Result) string {
	var names, findings []string
	advice := ""
	for _, s := range r.Strategies {
		names = append(names, s.Name)
		findings = append(findings, formatPlanResult(r, &s))
		violatesOnlySLO := func(evaluation constraint.Evaluation) bool {
			return evaluation.OnlySLO > 0 && evaluation.OnlySLO == evaluation.CountFailed()
		}
		if s.Outcome == constraint.None && slices.ContainsFunc(s.Tried, violatesOnlySLO) {
			advice = " " + onlySLOAdvice
		}
	}
	answer := formatGroupedResults(names, findings) + advice
	if len(r.Skipped) > 0 {
		answer += " Not searched: " + formatUnappliedSettings(r.Skipped) + "."
	}
	return answer
}

// formatUnappliedSettings formats the reason why each element of unapplied has no effect on its strategy.
func formatUnappliedSettings(unapplied []scenarios.UnappliedSetting) string {
	clauses := make([]string, len(unapplied))
	for i, u := range unapplied {
		clauses[i] = u.String()
	}
	return strings.Join(clauses, "; ")
}

func formatPlanResult(r *plan.Result, s *plan.Strategy) string {
	switch s.Outcome {
	case constraint.None:
		closest := "the closest is " + s.Beyond.Value.String()
		if s.Flat {
			closest = "all miss them equally"
		}
		return fmt.Sprintf("no value of %s from %s to %s could be confirmed to meet the needs; %s%s", r.Find.Key, r.Find.Low, r.Find.High, closest, formatFailedEvaluationNote(s.Beyond))
	case constraint.All:
		return fmt.Sprintf("every value of %s from %s to %s meets the needs (%s), so widen the range to find an edge",
			r.Find.Key, s.From, s.To, formatThresholdOutcomes(s))
	case constraint.NotMonotonic:
		return fmt.Sprintf("there is no single edge: the longest interval of %s that meets the needs is from %s to %s (%s)",
			r.Find.Key, s.From, s.To, formatThresholdOutcomes(s))
	}
	text := fmt.Sprintf("%s must be %s (%s)", r.Find.Key, formatPassingRange(s), formatThresholdOutcomes(s))
	switch failed := s.Beyond; {
	case failed.Problem != "":
		text += fmt.Sprintf(", as far as can be told: %s could not be run", failed.Value)
	case failed.Faults[constraint.Untested] > 0 && len(failed.Faults) == 1:
		text += "; that is the limit of the load test (tested_up_to), and the service may manage more"
	}
	return text
}

func formatFailedEvaluationNote(failed *constraint.Evaluation) string {
	switch {
	case failed.Summary == nil:
		return ""
	case failed.Faults[constraint.Untested] > 0:
		return " (" + formatOutcome(failed.Summary) + ", but at a " + constraint.Untested + ")"
	}
	return " (" + formatOutcome(failed.Summary) + ")"
}

// formatThresholdOutcomes formats the verdict and success rate of each evaluation in s.Confirmed.
func formatThresholdOutcomes(s *plan.Strategy) string {
	var parts []string
	for _, evaluation := range s.Confirmed {
		if evaluation.Summary != nil {
			parts = append(parts, formatOutcome(evaluation.Summary)+formatValueSuffix(s, &evaluation))
		}
	}
	return strings.Join(parts, "; ")
}

// formatValueSuffix returns " at " and the evaluated value, or "" if s has a single threshold value.
func formatValueSuffix(s *plan.Strategy, evaluation *constraint.Evaluation) string {
	if s.Value != nil {
		return ""
	}
	return " at " + evaluation.Value.String()
}

// formatOutcome formats the verdict and success rate of s, such as "recovered, 99.8% served". A mixed verdict is formatted as
// "recovered or stuck".
func formatOutcome(s *experiment.Strategy) string {
	return formatVerdict(s) + ", " + formatSuccessRate(s)
}

func formatVerdict(s *experiment.Strategy) string {
	if s.Verdict != verdict.Mixed {
		return string(s.Verdict)
	}
	var seen []string
	for _, v := range verdict.All {
		if s.Verdicts[v] > 0 {
			seen = append(seen, string(v))
		}
	}
	return strings.Join(seen, " or ")
}

// formatSuccessRate formats the success rate of s, followed by the min success rate of its background groups if that is lower.
func formatSuccessRate(s *experiment.Strategy) string {
	served := findSummary(s.Metrics, metrics.SuccessRate).Mean
	text := units.Fraction.Format(float64(served)) + " served"
	worst := ""
	for _, name := range slices.Sorted(maps.Keys(s.Background)) {
		if rate := findSummary(s.Background[name].Metrics, metrics.SuccessRate).Mean; rate < served {
			served = rate
			worst = fmt.Sprintf(", %s of %s", units.Fraction.Format(float64(rate)), name)
		}
	}
	return text + worst
}

func formatPassingRange(s *plan.Strategy) string {
	switch s.Outcome {
	case constraint.None:
		return "none"
	case constraint.AtLeast:
		return "at least " + s.Value.String()
	case constraint.AtMost:
		return "at most " + s.Value.String()
	}
	return fmt.Sprintf("%s to %s", s.From, s.To)
}

func buildPlanTable(r *plan.Result) block.Table {
	t := block.Table{
		Columns: []block.Column{{Title: "Strategy"}, {Title: r.Find.Key}},
		Caption: "Each edge is confirmed on fresh runs: " + formatConfidence(r.Share, r.Confidence, r.RequiresSLO) + ". Other values had fewer runs.",
	}
	if r.Current != nil {
		t.Columns = append(t.Columns, block.Column{Title: "Now " + r.Current.String()})
	}
	t.Columns = append(t.Columns, block.Column{Title: "Fresh runs passed"}, block.Column{Title: "Nearest miss"})
	statuses := map[constraint.Outcome]block.Status{constraint.None: block.Bad, constraint.NotMonotonic: block.Warning}
	for _, s := range r.Strategies {
		var fresh []string
		for _, evaluation := range s.Confirmed {
			fresh = append(fresh, formatPassCount(&evaluation.Counters)+formatValueSuffix(&s, &evaluation))
		}
		row := []block.Cell{{Text: s.Name}, {Text: formatPassingRange(&s), Status: statuses[s.Outcome]}}
		if r.Current != nil {
			row = append(row, buildHeadroomCell(&s, r.Current.Number))
		}
		row = append(row, block.Cell{Text: cmp.Or(strings.Join(fresh, ", "), "–"), Detail: formatThresholdOutcomes(&s)}, buildFailedEvaluationCell(s.Beyond))
		t.Rows = append(t.Rows, row)
	}
	return t
}

func buildFailedEvaluationCell(failed *constraint.Evaluation) block.Cell {
	if failed == nil {
		return block.Cell{Text: "–"}
	}
	cell := block.Cell{Text: formatEvaluation(failed), Detail: formatFailureReasons(&failed.Counters)}
	if failed.Summary != nil {
		cell.Detail += "; " + formatSuccessRate(failed.Summary)
	}
	return cell
}

func formatPassCount(t *constraint.Counters) string { return fmt.Sprintf("%d of %d", t.Passed, t.Runs) }

func formatEvaluation(evaluation *constraint.Evaluation) string {
	return formatPassCount(&evaluation.Counters) + " at " + evaluation.Value.String()
}

// formatFailureReasons formats t.Problem or, if it is empty, the keys of t.Faults in descending order of count.
func formatFailureReasons(t *constraint.Counters) string {
	faults := slices.SortedFunc(maps.Keys(t.Faults), func(a, b string) int { return cmp.Or(t.Faults[b]-t.Faults[a], cmp.Compare(a, b)) })
	return cmp.Or(t.Problem, strings.Join(faults, "; "))
}

// buildHeadroomCell formats the difference between now, the scenario's current value, and the threshold s.Value.
func buildHeadroomCell(s *plan.Strategy, now float64) block.Cell {
	if s.Value == nil {
		return block.Cell{Text: "–"}
	}
	gap := keyrange.Value{Number: max(now-s.Value.Number, s.Value.Number-now), Kind: s.Value.Kind}
	size := units.Count.Format(gap.Number)
	if gap.Kind == keyrange.Duration {
		size = gap.String()
	}
	switch {
	case gap.Number == 0:
		return block.Cell{Text: "on the edge", Status: block.Warning}
	case (now > s.Value.Number) == (s.Outcome == constraint.AtLeast):
		return block.Cell{Text: size + " to spare", Status: block.Good}
	case s.Outcome == constraint.AtLeast:
		return block.Cell{Text: size + " short", Status: block.Bad}
	}
	return block.Cell{Text: size + " over", Status: block.Bad}
}

func buildPlanChart(r *plan.Result) *chart.Chart {
	unit, scale := units.Count, 1.0
	if r.Find.Low.Kind == keyrange.Duration {
		unit, scale = units.Milliseconds, float64(time.Millisecond)
	}
	c := &chart.Chart{Name: "edge", Title: "Runs that meet the needs",
		Caption: "The share of passing runs at each value that was tried. Most runs are spent near the edge; other values get only a few.",
		Y:       chart.Axis{Title: "Runs passed", Unit: units.Fraction, Max: 1}}
	var all []float64
	for _, s := range r.Strategies {
		tried := chart.Series{Name: "value tried", Kind: chart.Points, Color: chart.Blue}
		for _, evaluation := range s.Tried {
			all = append(all, evaluation.Value.Number/scale)
			if evaluation.Problem == "" {
				tried.X = append(tried.X, evaluation.Value.Number/scale)
				tried.Y = append(tried.Y, float64(evaluation.Passed)/float64(max(evaluation.Runs, 1)))
				tried.Labels = append(tried.Labels, formatEvaluation(&evaluation))
			}
		}
		panel := chart.Panel{Title: s.Name, Note: formatPassingRange(&s), Series: []chart.Series{tried}}
		if s.From != nil {
			panel.Spans = []chart.Span{{Name: "meets the needs", From: s.From.Number / scale, To: s.To.Number / scale}}
		}
		if now := r.Current; now != nil && now.Number >= r.Find.Low.Number && now.Number <= r.Find.High.Number {
			panel.Rules = []chart.Rule{{Name: "now", At: now.Number / scale, Vertical: true, Color: chart.Orange}}
		}
		c.Panels = append(c.Panels, panel)
	}
	c.X = newKeyAxis(r.Find.Key, unit, all)
	return c
}

func buildEvaluationTable(r *plan.Result) block.Table {
	t := block.Table{Columns: []block.Column{{Title: "Strategy"}, {Title: r.Find.Key, Numeric: true}, {Title: "Runs passed", Numeric: true}, {Title: "Why others failed"}}}
	for _, s := range r.Strategies {
		for _, evaluation := range s.Tried {
			t.Rows = append(t.Rows, []block.Cell{{Text: s.Name}, {Text: evaluation.Value.String()}, {Text: formatPassCount(&evaluation.Counters)}, {Text: formatFailureReasons(&evaluation.Counters)}})
		}
	}
	return t
}

func buildPlanRecords(r *plan.Result) [][]any {
	formatField := func(v *keyrange.Value) any {
		if v == nil {
			return nil
		}
		return v.String()
	}
	records := [][]any{{"strategy", "key", "value", "outcome", "from", "to", "fresh_runs", "fresh_passed", "verdict", metrics.SuccessRate}}
	for _, s := range r.Strategies {
		var fresh constraint.Counters
		var verdictName, served any // at the confirmed value with the min success rate
		lowest := math.Inf(1)
		for _, evaluation := range s.Confirmed {
			constraint.AddCounters(&fresh, &evaluation.Counters)
			if evaluation.Summary == nil {
				continue
			}
			if rate := float64(findSummary(evaluation.Summary.Metrics, metrics.SuccessRate).Mean); rate < lowest {
				lowest = rate
				verdictName, served = string(evaluation.Summary.Verdict), rate
			}
		}
		records = append(records, []any{s.Name, r.Find.Key, formatField(s.Value), string(s.Outcome), formatField(s.From), formatField(s.To), fresh.Runs, fresh.Passed, verdictName, served})
	}
	return records
}
