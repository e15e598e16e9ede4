package plan

import (
	"math"
	"slices"

	"example.com/retrystorm/internal/analysis/keyrange"
	"example.com/retrystorm/internal/config/input"
)

// Range contains a numeric or duration key and the values to search.
type Range struct {
	Key  string         `json:"key"`
	Low  keyrange.Value `json:"low"`
	High keyrange.Value `json:"high"`
	Step string         `json:"step,omitempty"` // formatted step; empty if the range has no explicit step

	values []float64 // all candidate values in ascending order; the search uses indexes into this slice
}

// maxSteps is the maximum number of values in a range with an explicit step.
const maxSteps = 1_000_000

// ParseRange parses KEY=LOW..HIGH or KEY=LOW..HIGH:STEP. Without a step, values have three significant digits, or four if they
// are integers.
func ParseRange(text string) (Range, error) {
	key, values, err := keyrange.SplitAssignment(text, "service.workers=1..200")
	if err != nil {
		return Range{}, err
	}
	s, err := keyrange.Parse(key, values)
	if err != nil {
		return Range{}, err
	}
	if s.Low == s.High {
		return Range{}, input.Errorf("range %s has only one value, expected LOW < HIGH", input.Quote(values))
	}
	r := Range{Key: key, Low: keyrange.Value{Number: s.Low, Kind: s.Kind}, High: keyrange.Value{Number: s.High, Kind: s.Kind}}
	if s.Step == 0 {
		r.values = s.ListRoundedValues()
	} else {
		r.Step = s.FormatStep()
		if r.values, err = s.ListValues(maxSteps); err != nil {
			return Range{}, err
		}
	}
	r.values = slices.Compact(append(r.values, s.High))
	return r, nil
}

func (r *Range) getValue(index int) keyrange.Value {
	return keyrange.Value{Number: r.values[index], Kind: r.Low.Kind}
}

// isWithinTolerance reports whether the values at indexes a and b differ by at most tolerance times the larger value.
func (r *Range) isWithinTolerance(tolerance float64, a, b int) bool {
	return math.Abs(r.values[a]-r.values[b]) <= tolerance*r.values[max(a, b)]
}

// scanPointCount is the number of values evaluated across the range before the boundary search.
const scanPointCount = 9

// selectScanIndexes returns up to scanPointCount indexes from first to last. Their values are spaced linearly or, if the last
// is more than 20 times the first, geometrically.
func (r *Range) selectScanIndexes(first, last int) []int {
	low, high := r.values[first], r.values[last]
	indexes := []int{first}
	for i := 1.0; i < scanPointCount-1; i++ {
		v := low + (high-low)*i/(scanPointCount-1)
		if low > 0 && high > 20*low {
			v = low * math.Pow(high/low, i/(scanPointCount-1))
		}
		index, _ := slices.BinarySearch(r.values, v*(1-1e-9))
		indexes = append(indexes, min(max(index, first), last))
	}
	return slices.Compact(append(indexes, last))
}
