package traffic

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"example.com/retrystorm/internal/importer/table"
)

const (
	maxPreamble  = 50 // rows before the first sample
	maxCellBytes = 10_000
)

type row struct {
	line   int
	fields []string
}

func (r row) getField(i int) string { return table.GetField(r.fields, i) }

type cell struct {
	line int
	text string
}

// seriesTable is a CSV file split into title, heading and sample rows.
type seriesTable struct {
	separator rune
	time      int   // index of the time column
	headings  []row // the column name row, and any following rows such as units
	titles    []row // rows before the headings
	rows      []row
}

var (
	separatorLine = regexp.MustCompile(`(?i)^\s*"?sep=(.)"?[ \t;,]*\n`)
	timeHeading   = regexp.MustCompile(`(?i)time|date`)
	numberStart   = regexp.MustCompile(`^[-+.,]?\d`)
)

func readTable(text, column string) (*recording, error) {
	t, err := parseSeriesTable(text)
	if err != nil {
		return nil, err
	}
	if len(t.rows) > maxSamples {
		return nil, newLineError(0, "the table has more than the limit of %d rows: export a shorter range or a longer step", maxSamples)
	}
	columns, names, err := t.findSeriesColumns()
	if err != nil {
		return nil, err
	}
	chosen, err := selectSeries(names, column)
	if err != nil {
		return nil, err
	}
	rec, err := readTimes(t.extractColumn(t.time))
	if err != nil {
		return nil, err
	}
	rec.name = names[chosen]
	for i, r := range t.rows {
		rec.samples[i].text = r.getField(columns[chosen])
	}
	t.copyUnitContext(rec, columns[chosen])
	return rec, nil
}

// copyUnitContext copies to rec the headings and annotations that may state the unit of column.
func (t *seriesTable) copyUnitContext(rec *recording, column int) {
	rec.commaSeparated = t.separator == ','
	for _, r := range t.headings {
		rec.heading += " " + r.getField(column)
		rec.timeHeading += " " + r.getField(t.time)
	}
	for i, field := range t.rows[0].fields {
		if i != t.time && !numberStart.MatchString(field) {
			rec.annotations = append(rec.annotations, field)
		}
	}
	for _, r := range slices.Backward(t.titles) {
		rec.annotations = append(rec.annotations, cmp.Or(r.getField(column), r.getField(0)))
	}
}

// parseSeriesTable parses text with the first separator that yields a row with a time and a number.
func parseSeriesTable(text string) (*seriesTable, error) {
	separators := "\t;,|"
	if declared := separatorLine.FindStringSubmatch(text); declared != nil {
		separators = declared[1] + separators
	}
	for _, separator := range separators {
		if err := checkCellCount(strings.Count(text, string(separator)) + strings.Count(text, "\n")); err != nil {
			return nil, err
		}
		head, _ := readRows(text, separator, maxPreamble) // if separator is selected, the second read returns the error
		first, column := findFirstSample(head)
		if first < 0 {
			continue
		}
		rows, err := readRows(text, separator, maxSamples+maxPreamble+1)
		if err != nil {
			return nil, err
		}
		t := &seriesTable{separator: separator, time: column, headings: findHeadingRows(rows[:first], column), rows: rows[first:]}
		t.titles = rows[:first-len(t.headings)]
		for len(t.rows) > 1 && t.isTotalRow(t.rows[len(t.rows)-1]) {
			t.rows = t.rows[:len(t.rows)-1]
		}
		return t, nil
	}
	if strings.TrimSpace(text) == "" {
		return nil, newLineError(0, "the file is empty, expected CSV or a Prometheus range query response")
	}
	return nil, newLineError(0, "no row has both a time and a rate. Export Grafana's CSV or Prometheus's range JSON, with times as 2026-11-03 13:45:00, epoch milliseconds or 15s")
}

// isTotalRow reports whether r is an aggregate row, such as "Total".
func (t *seriesTable) isTotalRow(r row) bool {
	return len(findTimeFormats(r.getField(t.time))) == 0 && slices.ContainsFunc(r.fields, table.IsTotalLabel)
}

// readRows splits text at separator, and returns up to maxRows non-blank rows with trimmed fields.
func readRows(text string, separator rune, maxRows int) ([]row, error) {
	reader := table.NewReader(strings.NewReader(text), separator)
	var rows []row
	for len(rows) < maxRows {
		fields, line, err := reader.ReadRow()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return rows, newLineError(0, "%v", err)
		}
		for i := range fields {
			if len(fields[i]) > maxCellBytes {
				return rows, newLineError(line, "cell %d has %d bytes, above the limit of %d: check for an unclosed quote", i+1, len(fields[i]), maxCellBytes)
			}
			if strings.Contains(fields[i], "\n") && numberStart.MatchString(fields[i]) {
				return rows, newLineError(line, "cell %d is %.60q, expected a single-line value: check for an unclosed quote", i+1, fields[i])
			}
		}
		if !table.IsBlankRow(fields) {
			rows = append(rows, row{line, slices.Clone(fields)})
		}
	}
	return rows, nil
}

// findFirstSample returns the index of the first sample in rows, or -1, and the index of the time column.
func findFirstSample(rows []row) (first, column int) {
	const maxColumns = 200 // columns searched for a time
	for i, r := range rows {
		fields := r.fields[:min(len(r.fields), maxColumns)]
		// A rate can parse as a spreadsheet day number, so other time formats take precedence.
		column = slices.IndexFunc(fields, func(field string) bool { return len(findTimeFormats(field)) > 0 && !isDayNumber(field) })
		if column < 0 {
			column = slices.IndexFunc(fields, isDayNumber)
		}
		if column < 0 {
			continue
		}
		if i > 0 {
			column = selectTimeColumn(rows[i-1], r, column)
		}
		// A row with a timestamp and text is metadata or a heading. A row with a timestamp and a missing value is a sample if the next
		// row has a timestamp.
		others := slices.Delete(slices.Clone(r.fields), column, column+1)
		gap := slices.ContainsFunc(others, isMissingValue) && i+1 < len(rows) && len(findTimeFormats(rows[i+1].getField(column))) > 0
		if !gap && !slices.ContainsFunc(others, numberStart.MatchString) || timeHeading.MatchString(r.fields[0]) {
			continue
		}
		// Include preceding malformed rows, so that they cause an error instead of being skipped.
		for i > 0 && numberStart.MatchString(rows[i-1].getField(column)) {
			i--
		}
		return i, column
	}
	return -1, 0
}

// selectTimeColumn returns the index of the field "time" in the row above, if r has a timestamp at that index. Otherwise it
// returns found.
func selectTimeColumn(above, r row, found int) int {
	named := slices.IndexFunc(above.fields, func(name string) bool { return strings.EqualFold(name, "time") })
	if named >= 0 && len(findTimeFormats(r.getField(named))) > 0 {
		return named
	}
	return found
}

// findHeadingRows returns the suffix of above that starts at the row of column names.
func findHeadingRows(above []row, timeColumn int) []row {
	for i, r := range slices.Backward(above) {
		if len(r.fields) > 1 && timeHeading.MatchString(r.getField(timeColumn)) && !numberStart.MatchString(r.getField(timeColumn+1)) {
			return above[i:]
		}
	}
	if last := len(above) - 1; last >= 0 && len(above[last].fields) > 1 {
		return above[last:]
	}
	return nil
}

// findSeriesColumns returns the indices and names of the columns that may contain rates. It excludes text columns.
func (t *seriesTable) findSeriesColumns() (columns []int, names []string, err error) {
	top := t.rows[0]
	if len(t.headings) > 0 {
		top = t.headings[0]
	}
	hasNumbers, hasText := make([]bool, len(top.fields)), make([]bool, len(top.fields))
	for _, r := range t.rows {
		for i, field := range r.fields {
			switch {
			case isMissingValue(field):
			case i >= len(top.fields):
				return nil, nil, newLineError(r.line, "this row has more cells than line %d (%d, expected %d): quote each value that contains %q",
					top.line, len(r.fields), len(top.fields), t.separator)
			case !hasNumbers[i] && numberStart.MatchString(field):
				hasNumbers[i] = true
			default:
				hasText[i] = true
			}
		}
	}
	for i, name := range top.fields {
		if len(t.headings) == 0 {
			name = ""
		}
		if i != t.time && !strings.EqualFold(name, "date") && (hasNumbers[i] || !hasText[i] && name != "") {
			columns = append(columns, i)
			names = append(names, cmp.Or(name, fmt.Sprint("column ", i+1)))
		}
	}
	if len(columns) == 0 {
		return nil, nil, newLineError(top.line, "the table has only a time column and text, expected a numeric column")
	}
	return columns, names, nil
}

func (t *seriesTable) extractColumn(i int) []cell {
	cells := make([]cell, len(t.rows))
	for j, r := range t.rows {
		cells[j] = cell{r.line, r.getField(i)}
	}
	return cells
}
