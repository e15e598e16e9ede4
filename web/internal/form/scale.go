package form

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"example.com/retrystorm/internal/analysis/keyrange"
	"example.com/retrystorm/internal/format/round"
)

const unlimited = "unlimited"

// stepsPerDecade lists the slider values within one power of ten.
var stepsPerDecade = []float64{1, 1.2, 1.4, 1.6, 1.8, 2, 2.4, 2.8, 3, 3.5, 4, 5, 6, 7, 8, 9}

// scale generates round values near the current value of a numeric or duration key.
type scale struct {
	control *Control
	kind    keyrange.Kind
	centre  float64
}

// newScale returns false unless c has a positive numeric value. fallback replaces the value "unlimited".
func newScale(c *Control, fallback string) (scale, bool) {
	s := scale{control: c, kind: keyrange.GetKind(c.key)}
	if !s.kind.IsNumeric() {
		return s, false
	}
	s.centre = s.parseValue(c.Value)
	if c.Value == unlimited {
		s.centre = s.parseValue(fallback)
	}
	return s, s.centre > 0
}

// computeSliderValues returns slider values from centre/10 to 10*centre, including the current value.
func (s scale) computeSliderValues() []string {
	var values []float64
	for _, decade := range []float64{0.1, 1, 10} {
		for _, stop := range stepsPerDecade {
			if v := stop * decade * round.DownToPowerOfTen(s.centre); v >= s.centre/10 && v <= 10*s.centre {
				values = append(values, v)
			}
		}
	}
	stops, value := s.formatValues(values...), s.control.Value
	if !slices.Contains(stops, value) && value != unlimited {
		i, _ := slices.BinarySearchFunc(stops, s.centre, func(stop string, v float64) int { return cmp.Compare(s.parseValue(stop), v) })
		stops = slices.Insert(stops, i, value)
	}
	if s.control.key.Limit && s.control.segments[0] == "policy" {
		stops = append(stops, unlimited)
	}
	return stops
}

func (s scale) buildAxis(label, section string) Axis {
	c := s.centre
	return Axis{
		Key: s.control.Key, Label: label, Section: section,
		Range:  strings.Join(s.formatValues(c/10, c*5), ".."),
		Values: strings.Join(s.formatValues(c/4, c/2, c*3/4, c, c*3/2, c*2), ", "),
	}
}

// parseValue returns text as a number, or 0 if it is invalid.
func (s scale) parseValue(text string) float64 {
	v, err := s.kind.ParseValue(text)
	if err != nil {
		return 0
	}
	return v
}

// formatValues clamps ascending values to the key's bounds, formats them as YAML scalars, and removes duplicates.
func (s scale) formatValues(values ...float64) (texts []string) {
	low, high := s.parseValue(s.control.key.Min), cmp.Or(s.parseValue(s.control.key.Max), math.MaxInt64/2)
	for _, v := range values {
		texts = append(texts, s.kind.FormatValue(s.kind.Round(round.ToSignificantDigits(min(max(v, low), high), 3))))
	}
	return slices.Compact(texts)
}
