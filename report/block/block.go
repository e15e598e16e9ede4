// Package block defines the elements of a document: paragraphs, tables, cards and charts. Every string is plain text, which
// each output format escapes.
package block

import "example.com/retrystorm/report/chart"

// Block is a [Paragraph], [Note], [List], [Code], [Table], [Cards] or [Chart].
type Block interface{ isBlock() }

// Paragraph is a block of body text.
type Paragraph string

// Note is a highlighted paragraph, coloured by Status.
type Note struct {
	Text   string
	Status Status
}

// List is a bulleted list.
type List []string

// Code is preformatted text, rendered verbatim.
type Code struct{ Language, Text string }

// Table is a table whose Rows each contain one cell per element of Columns.
type Table struct {
	Columns []Column
	Rows    [][]Cell
	Caption string // rendered below the table
	// KeyColumnCount is the number of leading columns that identify a row; 0 means 1.
	KeyColumnCount int
}

// Column is the header of a table column.
type Column struct {
	Title   string
	Numeric bool // right-aligned if true
}

// Cell is a value in a table or on a card.
type Cell struct {
	Text   string
	Detail string // secondary text below Text, such as an interval or a run count
	Status Status
	Link   string // a relative URL
}

// Cards is a row of summary cards with their main metric values. Only HTML renders it.
type Cards []Card

// Card is one element of [Cards].
type Card struct {
	Title  string
	Badges []Cell
	Stats  []Stat
	Best   bool
}

// Stat is a labelled metric value on a card.
type Stat struct {
	Label string
	Cell
}

// Chart is a chart block. HTML draws it, and Markdown includes it if it has an image file.
type Chart struct{ *chart.Chart }

// Status selects the colour of a [Cell] or [Note]. Its Text must indicate the same status without the colour.
type Status string

// Values of Status, the classification of a result. The zero value is neutral.
const (
	Good    Status = "good"
	Warning Status = "warning"
	Bad     Status = "bad"
)

func (Paragraph) isBlock() {}
func (Note) isBlock()      {}
func (List) isBlock()      {}
func (Code) isBlock()      {}
func (Table) isBlock()     {}
func (Cards) isBlock()     {}
func (Chart) isBlock()     {}
