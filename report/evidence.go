package report

import (
	"fmt"

	"example.com/retrystorm/internal/analysis/headline"
	"example.com/retrystorm/report/block"
	"example.com/retrystorm/report/doc"
)

// buildEvidenceSection returns a section that lists the Evidence field of each strategy. It has no blocks for stored results
// without that field.
func (c *comparison) buildEvidenceSection() doc.Section {
	var lines block.List
	for _, e := range c.results {
		if e.Evidence != "" {
			lines = append(lines, fmt.Sprintf("%s has the verdict %s", headline.QuoteNames(e.Name), e.Evidence))
		}
	}
	section := doc.Section{Title: "Evidence for the verdicts, from one run of each strategy", Folded: true}
	if lines != nil {
		section.Blocks = []block.Block{lines}
	}
	return section
}
