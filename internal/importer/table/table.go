// Package table tokenizes delimiter-separated files exported by monitoring tools, load generators and
// spreadsheets. Callers decide which rows are headers and which are data.
package table

import (
	"encoding/csv"
	"io"
	"regexp"
	"slices"
	"strings"
)

// Reader reads rows of any width, and tolerates unescaped quotes.
type Reader struct{ csv *csv.Reader }

// NewReader returns a Reader that splits the rows of r at separator.
func NewReader(r io.Reader, separator rune) *Reader {
	reader := csv.NewReader(r)
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	reader.LazyQuotes = true
	reader.TrimLeadingSpace = separator != '\t'
	reader.ReuseRecord = true
	return &Reader{reader}
}

// ReadRow returns the trimmed fields and the line number of the next row, or [io.EOF].
// The next call overwrites fields.
func (r *Reader) ReadRow() (fields []string, line int, err error) {
	if fields, err = r.csv.Read(); err != nil {
		return nil, 0, err
	}
	for i := range fields {
		fields[i] = strings.TrimSpace(fields[i])
	}
	line, _ = r.csv.FieldPos(0)
	return fields, line, nil
}

// IsBlankRow reports whether all fields are empty.
func IsBlankRow(fields []string) bool {
	return !slices.ContainsFunc(fields, func(field string) bool { return field != "" })
}

// GetField returns fields[index], or "" if index is out of range.
func GetField(fields []string, index int) string {
	if index < 0 || index >= len(fields) {
		return ""
	}
	return fields[index]
}

var totalLabel = regexp.MustCompile(`(?i)^((grand )?totals?|sum|average|mean):?$`)

// IsTotalLabel reports whether field labels an aggregate row, such as "Total" or "Average:".
func IsTotalLabel(field string) bool {
	return len(field) <= len("grand totals:") && totalLabel.MatchString(field)
}
