package keyrange

import (
	"encoding/json"
	"math"
	"strconv"
	"time"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/internal/format/round"
)

// Kind parses and formats the values of a numeric key as float64. A duration is in nanoseconds.
type Kind schema.Kind

// Values of [Kind], the key types that support ranges.
const (
	Number   = Kind(schema.Number)
	Integer  = Kind(schema.Integer)
	Duration = Kind(schema.Duration)
)

// GetKind returns the Kind of the values of key.
func GetKind(key schema.Key) Kind { return Kind(key.Kind) }

// IsNumeric reports whether k is Number, Integer or Duration.
func (k Kind) IsNumeric() bool { return k == Number || k == Integer || k == Duration }

// ParseValue parses text as one value of kind k.
func (k Kind) ParseValue(text string) (float64, error) {
	if k == Duration {
		d, err := input.ParseDuration(text)
		return float64(d), err
	}
	v, err := input.ParseNumber(text)
	if err == nil && k == Integer && v != math.Trunc(v) {
		err = input.Errorf("%s is not an integer", input.Quote(text))
	}
	return v, err
}

// FormatValue formats v in scenario file syntax.
func (k Kind) FormatValue(v float64) string {
	if k == Duration {
		return schema.FormatDuration(time.Duration(min(v, 1<<62)))
	}
	return strconv.FormatFloat(v, 'f', -1, 64)
}

// Round rounds v to 13 significant digits for Number, to remove floating-point error, and otherwise to an integer.
func (k Kind) Round(v float64) float64 {
	if k == Number {
		return round.ToSignificantDigits(v, 13)
	}
	return math.Round(v)
}

// Value is one value of a numeric key.
type Value struct {
	Number float64
	Kind   Kind
}

// String formats v in scenario file syntax.
func (v Value) String() string { return v.Kind.FormatValue(v.Number) }

// MarshalJSON encodes v as a number, or as a string with a unit if it is a duration.
func (v Value) MarshalJSON() ([]byte, error) {
	if v.Kind == Duration {
		return json.Marshal(v.String())
	}
	return json.Marshal(v.Number)
}
