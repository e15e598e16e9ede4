// Package doc defines a format-neutral document, and writes it as text, Markdown, CSV, JSON or HTML. Every string in a document
// is treated as plain text and escaped by each format.
package doc

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"example.com/retrystorm/internal/third_party/echarts"
	"example.com/retrystorm/report/block"
	"example.com/retrystorm/report/chart"
)

// Document is the output of one command.
type Document struct {
	Title    string
	Subtitle string   // describes the command's input in a sentence or two
	Facts    []string // short labels: "1,000 clients", "20 runs"
	Answer   string   // the headline result; first in HTML and Markdown, last in text
	Sections []Section
	// Warnings are printed on standard error by the command. No format renders this field.
	Warnings []string

	// Command and Scenario (YAML) reproduce the document. HTML and Markdown render them last.
	Command  []string
	Scenario string

	Data any // the value that the JSON format encodes
	// Records contains the CSV rows, header first. A value is a string, a bool, an integer or a float64; nil and NaN produce an
	// empty field.
	Records [][]any
}

// Section is a sequence of blocks. A format omits a section if it can render none of its blocks.
type Section struct {
	Title  string // may be empty
	Blocks []block.Block
	Only   []Format // if set, restricts the section to these formats
	Folded bool     // collapsed by default in HTML and Markdown
	// FoldedInMarkdown collapses the section in Markdown only, to limit the length of pull request comments.
	FoldedInMarkdown bool
}

// Add appends a section with title and blocks to d.Sections, unless blocks is empty.
func (d *Document) Add(title string, blocks ...block.Block) {
	if len(blocks) > 0 {
		d.Sections = append(d.Sections, Section{Title: title, Blocks: blocks})
	}
}

// Charts returns copies of the document's charts in section order. Subject defaults to the document's Title.
func (d *Document) Charts() (charts []*chart.Chart) {
	for _, section := range d.Sections {
		for _, part := range section.Blocks {
			if chartBlock, ok := part.(block.Chart); ok {
				named := *chartBlock.Chart
				named.Subject = cmp.Or(named.Subject, d.Title)
				charts = append(charts, &named)
			}
		}
	}
	return charts
}

// Format is an output format of a document.
type Format string

// Values of Format, the output formats that [Document.Write] accepts.
const (
	Text     Format = "text"
	Markdown Format = "markdown"
	CSV      Format = "csv"
	JSON     Format = "json"
	HTML     Format = "html"
)

// Options configures the output formats. The zero value selects the defaults.
type Options struct {
	Color  bool              // text: emit ANSI colour codes
	Width  int               // text: max line width in columns; 0 means 100
	Images map[string]string // Markdown: image paths, keyed by chart name
	Nav    []Link            // HTML: links of the navigation bar
}

// Link is an entry of the navigation bar of a multi-page report.
type Link struct {
	Title, Path string // Path is relative, with forward slashes
	Current     bool
}

// Write writes d to w in the given format, configured by o.
func (d *Document) Write(w io.Writer, format Format, o Options) error {
	switch format {
	case Text:
		return d.writeText(w, o)
	case Markdown:
		return d.writeMarkdown(w, o)
	case CSV:
		return d.writeCSV(w)
	case JSON:
		return json.NewEncoder(w).Encode(d.Data)
	case HTML:
		return d.WritePage(w, echarts.Script, o)
	}
	return fmt.Errorf("format is %q, expected text, markdown, csv, json or html", format)
}

// selectSections returns the sections that format renders, without the blocks that it does not support.
func (d *Document) selectSections(format Format, o Options) (selected []Section) {
	for _, s := range slices.Concat(d.Sections, d.buildReproductionSections(format)) {
		s.Blocks = slices.DeleteFunc(slices.Clone(s.Blocks), func(part block.Block) bool {
			switch b := part.(type) {
			case block.Chart:
				return format == Text || format == Markdown && o.Images[b.Name] == ""
			case block.Cards:
				return format != HTML
			}
			return false
		})
		if len(s.Blocks) > 0 && (s.Only == nil || slices.Contains(s.Only, format)) {
			selected = append(selected, s)
		}
	}
	return selected
}

func (d *Document) buildReproductionSections(format Format) []Section {
	command := Section{Title: "Reproduce this", Only: []Format{HTML, Markdown}}
	if len(d.Command) > 0 {
		command.Blocks = []block.Block{block.Code{Language: "sh", Text: quoteCommand(d.Command)}}
	}
	scenario := Section{Title: "The scenario in full", Only: command.Only, Folded: true}
	if d.Scenario != "" {
		scenario.Blocks = []block.Block{
			block.Paragraph("Every default, preset and file is resolved. Save it as a .yaml file and it runs again as it is."),
			block.Code{Language: "yaml", Text: d.Scenario},
		}
	}
	if format == Markdown { // a single collapsed section limits the length of pull request comments
		command.Folded = true
		command.Blocks = append(command.Blocks, scenario.Blocks...)
		return []Section{command}
	}
	return []Section{command, scenario}
}
