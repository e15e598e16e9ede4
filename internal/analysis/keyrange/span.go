// Package keyrange parses and formats the values of numeric keys, and ranges of them such as 10..50:10 and 100ms..2s.
package keyrange

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/format/round"
	"example.com/retrystorm/scenarios"
)

// Range is the range of a key's values from Low to High, inclusive. Durations are in nanoseconds.
type Range struct {
	Kind
	Low, High float64
	Step      float64 // 0 if omitted
	Factor    bool    // Step is a multiplier, not an increment
}

var rangePattern = regexp.MustCompile(`^\s*([-+]?\.?\d[^:]*?)\s*\.{2,3}\s*([^:]*?)\s*(?::\s*([x*]?)\s*(.*?)\s*)?$`)

// IsRange reports whether text has the syntax of a range.
func IsRange(text string) bool { return rangePattern.MatchString(text) }

// Parse parses text as LOW..HIGH, LOW..HIGH:STEP or LOW..HIGH:xFACTOR, in the value type of key.
func Parse(key, text string) (Range, error) {
	parts := rangePattern.FindStringSubmatch(text)
	if parts == nil {
		return Range{}, input.Errorf("%s is not a range, expected LOW..HIGH such as 1..200 or 100ms..2s", input.Quote(text))
	}
	declaration, err := scenarios.Declarations().FindKey(key)
	if err != nil {
		return Range{}, err
	}
	s := Range{Kind: GetKind(declaration), Factor: parts[3] != ""}
	if !s.IsNumeric() {
		return s, input.Errorf("%s is not a number or duration key, so it does not support a range", declaration.Path)
	}
	if s.Low, err = s.ParseValue(parts[1]); err != nil {
		return s, err
	}
	if s.High, err = s.ParseValue(parts[2]); err != nil {
		return s, err
	}
	if s.Low > s.High || s.Low < 0 {
		return s, input.Errorf("range %s has LOW %s and HIGH %s, expected 0 <= LOW <= HIGH", input.Quote(text), parts[1], parts[2])
	}
	switch {
	case s.Factor:
		s.Step, err = input.ParseNumber(parts[4])
		if err == nil && s.Step <= 1 {
			err = input.Errorf("range %s has the factor %s, expected a factor above 1", input.Quote(text), parts[4])
		} else if err == nil && s.Low == 0 {
			err = input.Errorf("range %s has a factor and LOW 0, expected LOW above 0", input.Quote(text))
		}
	case parts[4] != "":
		s.Step, err = s.ParseValue(parts[4])
		if err == nil && s.Step <= 0 {
			err = input.Errorf("range %s has the step %s, expected a step above zero", input.Quote(text), parts[4])
		}
	}
	return s, err
}

// ListValues returns the values of s in ascending order, or an error if there are more than limit. If Step is 0, it uses a rounded
// step that yields 10 to 25 values.
func (s Range) ListValues(limit int) ([]float64, error) {
	if s.Low == s.High {
		return []float64{s.Low}, nil
	}
	step := cmp.Or(s.Step, s.computeDefaultStep())
	var values []float64
	for i := 0.0; ; i++ {
		v := s.Round(s.Low + float64(i*step))
		if s.Factor {
			v = s.Round(s.Low * math.Pow(step, i))
		}
		switch {
		case i > 0 && v > s.High:
			return values, nil
		case int(i) >= limit:
			return nil, input.Errorf("range %s..%s has more than the limit of %d values: use a larger step", s.FormatValue(s.Low), s.FormatValue(s.High), limit)
		case i == 0 || v > values[len(values)-1]:
			values = append(values, v)
		}
	}
}

func (s Range) computeDefaultStep() float64 {
	step := round.Down((s.High - s.Low) / 10)
	if s.Kind != Number {
		return max(step, 1)
	}
	return step
}

// ListRoundedValues returns Low and every value between Low and High that has three significant digits, or four for an integer. High
// is excluded. A narrow range uses more digits, so that it has at least 100 values.
func (s Range) ListRoundedValues() []float64 {
	perDecade := 100.0
	minStep := round.DownToPowerOfTen(s.High) / 1e8
	maxStep := round.DownToPowerOfTen(s.High-s.Low) / 100
	switch {
	case s.Kind == Integer:
		perDecade = 1000
		minStep = 1
	case s.Low == 0:
		minStep = round.DownToPowerOfTen(s.High) / 1e5
	}
	if s.Kind == Duration {
		minStep = max(minStep, 1)
	}
	var values []float64
	for v := s.Low; v < s.High; {
		values = append(values, v)
		step := max(minStep, min(maxStep, round.DownToPowerOfTen(max(v, minStep))/perDecade))
		next := s.Round((math.Floor(v/step+1e-6) + 1) * step)
		if !(next > v) {
			break // The step is below float64 resolution.
		}
		v = next
	}
	return values
}

// SplitAssignment splits text of the form KEY=VALUES. example is quoted in the error message.
func SplitAssignment(text, example string) (key, values string, err error) {
	key, values, _ = strings.Cut(text, "=")
	key = strings.TrimSpace(key)
	if key == "" || strings.TrimSpace(values) == "" {
		return "", "", input.Errorf("%s is invalid, expected KEY=VALUES such as %s", input.Quote(text), example)
	}
	return key, values, nil
}

// ListAddedNotes returns the notes and warnings that both first and last have and base does not, such as that a strategy
// overrides the varied key. first and last are the scenarios at Range.Low and Range.High.
func ListAddedNotes(base, first, last *scenarios.Scenario) (notes []string) {
	listNotes := func(sc *scenarios.Scenario) []string { return slices.Concat(sc.Warnings, sc.Notes) }
	for _, note := range listNotes(first) {
		if slices.Contains(listNotes(last), note) && !slices.Contains(listNotes(base), note) {
			notes = append(notes, note)
		}
	}
	return notes
}

// FormatStep formats Step in range syntax: "10", or "x2" for a factor.
func (s Range) FormatStep() string {
	if s.Factor {
		return "x" + Number.FormatValue(s.Step)
	}
	return s.FormatValue(s.Step)
}
