package report

import (
	"slices"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/report/block"
	"example.com/retrystorm/report/doc"
)

// Index builds the index page of a multi-page report, where links[i] points to results[i]. Its JSON is an array of the results,
// and its CSV concatenates their rows.
func Index(results []*experiment.Result, links []doc.Link) *doc.Document {
	table := block.Table{Columns: []block.Column{{Title: "Scenario"}, {Title: "What it shows"}}}
	var comparisons []*comparison
	names := []any{"scenario"} // the first field of each record
	for i, r := range results {
		comparisons = append(comparisons, newComparison(r))
		names = append(names, slices.Repeat([]any{r.Scenario.Name}, len(r.Strategies))...)
		answer := block.Cell{Text: r.Summary.Text, Detail: r.Scenario.Description}
		if !r.Met() {
			answer.Text = "An expectation is not met. " + answer.Text
			answer.Status = block.Bad
		}
		table.Rows = append(table.Rows, []block.Cell{{Text: r.Scenario.Name, Link: links[i].Path}, answer})
	}
	d := &doc.Document{Title: "Retry reports", Subtitle: formatCount(len(results), "scenario") + ", each with a page of its own."}
	d.Add("", table)
	d.Data = comparisons
	d.Records = buildRecords(comparisons...)
	for i, record := range d.Records {
		d.Records[i] = slices.Insert(record, 0, names[i])
	}
	return d
}
