package doc

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"

	"example.com/retrystorm/internal/format/plaintext"
	"example.com/retrystorm/report/block"
)

const (
	defaultWidth = 100
	minWidth     = 40
	gutter       = "  "
)

// terminal renders blocks as lines of at most width columns.
type terminal struct {
	width int
	color bool
}

func (d *Document) writeText(w io.Writer, o Options) error {
	t := terminal{max(cmp.Or(o.Width, defaultWidth), minWidth), o.Color}
	parts := []string{joinLines(
		t.colorizeText(t.wrapText(d.Title), text.Bold),
		t.wrapText(d.Subtitle),
		t.colorizeText(t.wrapText(strings.Join(d.Facts, ", ")), text.Faint),
	)}
	for _, section := range d.selectSections(Text, o) {
		title := t.colorizeText(t.wrapText(section.Title), text.Bold)
		for _, part := range section.Blocks {
			parts = append(parts, joinLines(title, t.renderBlock(part)))
			title = ""
		}
	}
	parts = append(parts, t.colorizeText(t.wrapText(d.Answer), text.Bold))
	_, err := io.WriteString(w, joinNonEmptyParts(parts, "\n\n")+"\n")
	return err
}

func joinLines(parts ...string) string { return joinNonEmptyParts(parts, "\n") }

// joinNonEmptyParts joins the non-empty parts with separator.
func joinNonEmptyParts(parts []string, separator string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

func (t terminal) renderBlock(part block.Block) string {
	switch b := part.(type) {
	case block.Paragraph:
		return t.wrapText(string(b))
	case block.Note:
		return t.colorizeText(t.wrapText(b.Text), statusColors[b.Status]...)
	case block.List:
		items := make([]string, len(b))
		for i, item := range b {
			items[i] = "- " + strings.ReplaceAll(wrapTextToWidth(item, t.width-2), "\n", "\n  ")
		}
		return joinLines(items...)
	case block.Code:
		return plaintext.SanitizeLines(b.Text)
	case block.Table:
		return joinLines(t.renderTable(b), t.colorizeText(t.wrapText(b.Caption), text.Faint))
	}
	return ""
}

var statusColors = map[block.Status]text.Colors{block.Good: {text.FgGreen}, block.Warning: {text.FgYellow}, block.Bad: {text.FgRed}}

func (t terminal) colorizeText(s string, colors ...text.Color) string {
	if !t.color || s == "" || len(colors) == 0 {
		return s
	}
	on := text.Colors(colors).EscapeSeq()
	return on + strings.ReplaceAll(s, "\n", text.EscapeReset+"\n"+on) + text.EscapeReset
}

func (t terminal) wrapText(s string) string { return wrapTextToWidth(s, t.width) }

func wrapTextToWidth(s string, width int) string {
	return trimLines(plaintext.Wrap(s, func(s string) string { return text.WrapSoft(s, width) }))
}

func trimLines(s string) string {
	all := strings.Split(s, "\n")
	for i, line := range all {
		all[i] = strings.TrimRight(line, " ")
	}
	return strings.Join(all, "\n")
}

// renderTable renders b. Columns that exceed the width continue in further tables, which repeat the key columns.
func (t terminal) renderTable(b block.Table) string {
	widths := t.fitColumns(b)
	var keys []int
	keysWidth := -len(gutter)
	for i := range min(max(b.KeyColumnCount, 1), len(widths)) {
		keys = append(keys, i)
		keysWidth += len(gutter) + widths[i]
	}
	var tables []string
	for next := len(keys); next > 0 && (next < len(widths) || tables == nil); {
		columns := slices.Clone(keys)
		remaining := t.width - keysWidth
		for ; next < len(widths); next++ {
			remaining -= len(gutter) + widths[next]
			if remaining < 0 && len(columns) > len(keys) {
				break
			}
			columns = append(columns, next)
		}
		tables = append(tables, t.renderColumns(b, columns, widths))
	}
	return strings.Join(tables, "\n\n")
}

// fitColumns returns the column widths for b. If the table is too wide, it wraps the titles and then shrinks the widest text
// columns.
func (t terminal) fitColumns(b block.Table) []int {
	const minTextColumnWidth = minWidth/2 - 1
	widths, total := computeColumnWidths(b, 2)
	if total > t.width {
		widths, total = computeColumnWidths(b, 3)
	}
	for ; total > t.width; total-- {
		widest, maxWidth := -1, minTextColumnWidth
		for i, column := range b.Columns {
			if !column.Numeric && widths[i] > maxWidth {
				widest, maxWidth = i, widths[i]
			}
		}
		if widest < 0 {
			break
		}
		widths[widest]--
	}
	return widths
}

// computeColumnWidths returns the min widths that fit each column's cells, and its title within titleLines lines.
func computeColumnWidths(b block.Table, titleLines int) (widths []int, total int) {
	for column := range b.Columns {
		widths = append(widths, computeColumnWidth(b, column, titleLines))
		total += widths[column]
	}
	return widths, total + len(gutter)*(len(widths)-1)
}

func computeColumnWidth(b block.Table, column, titleLines int) int {
	title := b.Columns[column].Title
	width := 1
	for _, row := range b.Rows {
		width = max(width, text.StringWidth(plaintext.SanitizeLine(row[column].Text)), text.StringWidth(plaintext.SanitizeLine(row[column].Detail)))
	}
	for word := range strings.FieldsSeq(plaintext.SanitizeLine(title)) {
		width = max(width, text.StringWidth(word))
	}
	for width < defaultWidth && strings.Count(wrapTextToWidth(title, width), "\n") >= titleLines {
		width++
	}
	return width
}

func (t terminal) renderColumns(b block.Table, columns, widths []int) string {
	out := table.NewWriter()
	out.SetStyle(table.Style{
		Box:     table.BoxStyle{MiddleHorizontal: "-", MiddleSeparator: gutter, MiddleVertical: gutter},
		Options: table.Options{SeparateColumns: true, SeparateHeader: true},
	})
	var header table.Row
	var configs []table.ColumnConfig
	for i, c := range columns {
		align := text.AlignLeft
		if b.Columns[c].Numeric {
			align = text.AlignRight
		}
		header = append(header, wrapTextToWidth(b.Columns[c].Title, widths[c]))
		configs = append(configs, table.ColumnConfig{Number: i + 1, Align: align, AlignHeader: align, VAlignHeader: text.VAlignBottom})
	}
	out.AppendHeader(header)
	out.SetColumnConfigs(configs)
	for _, cells := range b.Rows {
		var row table.Row
		for _, c := range columns {
			cell := cells[c]
			row = append(row, joinLines(t.colorizeText(wrapTextToWidth(cell.Text, widths[c]), statusColors[cell.Status]...), t.colorizeText(wrapTextToWidth(cell.Detail, widths[c]), text.Faint)))
		}
		out.AppendRow(row)
	}
	return trimLines(out.Render())
}
