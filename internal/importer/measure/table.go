package measure

import (
	"bytes"
	"errors"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/importer/table"
)

var thousands = regexp.MustCompile(`^[1-9]\d{0,2}([.,]\d{3})+$`)

// csvTable is the layout of a CSV file.
type csvTable struct {
	separator rune
	// first is the header or, in a file without one, the first row. line is its line number.
	first []string
	line  int
}

// findCSVTable returns the layout in which accept matches one of the first rows of head, or nil. It selects the separator that
// yields the max field count in that row.
func findCSVTable(head []byte, accept func(fields []string) bool) *csvTable {
	const maxTitleRows = 30
	var found *csvTable
	for _, separator := range ";\t|," {
		rows := table.NewReader(bytes.NewReader(head), separator)
		var header *csvTable
		for range maxTitleRows {
			fields, line, err := rows.ReadRow()
			if err != nil {
				break
			}
			isData := slices.ContainsFunc(fields, startsWithDigit)
			// A title row can also match accept, so use the last match before the first data row.
			if (header == nil || !isData) && accept(fields) {
				header = &csvTable{separator, slices.Clone(fields), line}
			}
			if header != nil && isData {
				break
			}
		}
		if header != nil && (found == nil || len(header.first) > len(found.first)) {
			found = header
		}
	}
	return found
}

// newHeaderMatcher returns a predicate that matches a header containing all names, ignoring case.
func newHeaderMatcher(names ...string) func([]string) bool {
	return func(fields []string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return input.FindIndex(fields, name) < 0 })
	}
}

// findColumn returns the index of name in t.first, or -1.
func (t *csvTable) findColumn(name string) int { return input.FindIndex(t.first, name) }

// row is one row of a csvTable. Its methods store the first error in err.
type row struct {
	fields      []string
	afterHeader bool // true for the first row after a header
	err         error

	// decimalPoint and decimalComma record the decimal separators of the rows read so far. ambiguousNumber is a value such as
	// 1.500.
	decimalPoint, decimalComma bool
	ambiguousNumber            string
}

// forEachRow calls handle for every data row of src. A row with fewer than width cells is an error. If hasHeader is true, rows
// equal to t.first are skipped.
func (t *csvTable) forEachRow(src *source, hasHeader bool, width int, handle func(*row)) error {
	rows := table.NewReader(src, t.separator)
	var r row
	for {
		fields, line, err := rows.ReadRow()
		if errors.Is(err, io.EOF) {
			return t.checkDecimalSeparators(&r)
		}
		if err != nil {
			return err
		}
		src.resetRecordLimit()
		// The header repeats when several runs are concatenated.
		isHeader := hasHeader && slices.Equal(fields, t.first)
		// Without a header, a full-width row above the first valid row is an invalid result, not a title.
		isTitle := line < t.line && (hasHeader || width == 1 || len(fields) < width || fields[1] == "")
		if isTitle || table.IsBlankRow(fields) || isHeader || !startsWithDigit(fields[0]) && table.IsTotalLabel(fields[0]) {
			r.afterHeader = r.afterHeader || isHeader
			continue
		}
		if len(fields) < width {
			return newLineError(line, "this row has %d of %d cells: the file is truncated, or the row is not a result. Remove the row, or copy the file again", len(fields), width)
		}
		if !table.IsBlankRow(fields[min(len(t.first), len(fields)):]) {
			return newLineError(line, "this row has more cells than line %d (%d, expected %d): quote each value that contains %q", t.line, len(fields), len(t.first), t.separator)
		}
		r.fields = fields
		handle(&r)
		r.afterHeader = false
		if r.err != nil {
			return newLineError(line, "%s", input.GetMessage(r.err))
		}
	}
}

// readDecimalText returns the text of the cell at index column, and records its decimal separator in r.
func (r *row) readDecimalText(column int) string {
	text := r.readText(column)
	point := strings.IndexByte(text, '.')
	switch {
	case strings.Contains(text, ",") && point < 0:
		r.decimalComma = true
	case point < 0:
	case len(text)-point == len(".000") && thousands.MatchString(text):
		r.ambiguousNumber = strings.Clone(text)
	default:
		r.decimalPoint = true
	}
	return text
}

// checkDecimalSeparators rejects r.ambiguousNumber, such as 1.500, if the decimal separator of the file may be a comma.
func (t *csvTable) checkDecimalSeparators(r *row) error {
	if r.ambiguousNumber != "" && (r.decimalComma || t.separator == ';' && len(t.first) > 1 && !r.decimalPoint) {
		return input.Errorf("the number %s is ambiguous, because \".\" may separate thousands or decimals: export the numbers without formatting", r.ambiguousNumber)
	}
	return nil
}

func (r *row) recordError(err error) {
	if r.err == nil {
		r.err = err
	}
}

// readText returns r.fields[column], or "" if column is out of range.
func (r *row) readText(column int) string { return table.GetField(r.fields, column) }

// readNumber parses the cell at index column as a non-negative number.
func (r *row) readNumber(column int) float64 {
	text := r.readDecimalText(column)
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		value, err = input.ParseNumber(text)
	}
	if err != nil && input.IsInvalid(err) && text != "" {
		r.recordError(err)
		return 0
	}
	if err != nil || !(value >= 0) || math.IsInf(value, 0) {
		r.recordError(input.Errorf("column %d is %s, expected a finite number of at least 0", column+1, input.Quote(text)))
		return 0
	}
	return value
}

// readInteger parses the cell at index column as an integer, treating periods and commas as thousands separators.
func (r *row) readInteger(column int) float64 {
	if text := r.readText(column); strings.ContainsAny(text, ".,") && thousands.MatchString(text) {
		r.fields[column] = strings.NewReplacer(".", "", ",", "").Replace(text)
	}
	return r.readNumber(column)
}

// convertToDuration returns value multiplied by unit, and records any range error in r.err.
func (r *row) convertToDuration(value float64, unit time.Duration) time.Duration {
	d, err := convertToDuration(value, unit)
	r.recordError(err)
	return d
}

var timeLayouts = []string{time.RFC3339Nano, time.DateTime, "2006-01-02T15:04:05", "2006/01/02 15:04:05", "2006-01-02T15:04:05Z0700"}

// readTimestamp parses the cell at index column as a date and time, or as a Unix time in s, ms, µs or ns.
func (r *row) readTimestamp(column int) time.Duration {
	text := r.readText(column)
	integer, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		if seconds, err := time.ParseDuration(text + "s"); err == nil {
			integer = int64(seconds)
		}
		for _, layout := range timeLayouts {
			if at, err := time.Parse(layout, text); err == nil {
				integer = at.UnixNano()
			}
		}
	}
	// The magnitude determines the unit for the years 1973 to 2096.
	for unit := time.Nanosecond; unit <= time.Second; unit *= 1000 {
		if seconds := integer / int64(time.Second/unit); seconds >= 1e8 && seconds < 4e9 {
			return time.Duration(integer) * unit
		}
	}
	r.recordError(input.Errorf("%s is not a timestamp, expected a Unix time or RFC 3339: use the original file, because spreadsheets round timestamps", input.Quote(text)))
	return 0
}
