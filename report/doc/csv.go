package doc

import (
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"example.com/retrystorm/internal/format/plaintext"
)

func (d *Document) writeCSV(w io.Writer) error {
	records := make([][]string, len(d.Records))
	for i, record := range d.Records {
		for _, value := range record {
			records[i] = append(records[i], formatCSVField(value))
		}
	}
	return csv.NewWriter(w).WriteAll(records)
}

func formatCSVField(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return ""
		}
		return strconv.FormatFloat(v, 'f', -1, 64)
	case int, int64:
		return fmt.Sprint(v)
	}
	return escapeFormula(plaintext.SanitizeLine(fmt.Sprint(value)))
}

// escapeFormula prefixes an apostrophe to text that a spreadsheet would evaluate as a formula. It also checks after each
// semicolon, which is the field separator in some locales.
func escapeFormula(text string) string {
	parts := strings.Split(text, ";")
	for i, part := range parts {
		if strings.IndexAny(strings.TrimLeft(part, ` "`), "=+-@＝＋－＠") == 0 {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}
