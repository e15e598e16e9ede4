package sweep

import (
	"regexp"
	"slices"
	"strings"

	"example.com/retrystorm/internal/analysis/keyrange"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/limits"
	"example.com/retrystorm/scenarios"
)

// Axis contains a scenario key and its values, each as YAML.
type Axis struct {
	Key    string   `json:"key"`
	Values []string `json:"values"`
}

// thousandsGroupPattern matches the "000" that results from splitting "1,000" at the comma.
var thousandsGroupPattern = regexp.MustCompile(`^0\d\d(\D|$)`)

// ParseAxis parses KEY=VALUES, where commas separate values and ranges:
// "service.workers=10..50:10", "policy.base=100ms,1s", "service.queue=1..1000:x10,unlimited".
func ParseAxis(text string) (Axis, error) {
	key, list, err := keyrange.SplitAssignment(text, "service.workers=10..50:10 or policy.base=100ms,1s")
	if err != nil {
		return Axis{}, err
	}
	axis := Axis{Key: key}
	for _, item := range splitList(list) {
		values, err := expandAxisItem(key, strings.TrimSpace(item))
		if err != nil {
			return Axis{}, err
		}
		axis.Values = append(axis.Values, values...)
		if len(axis.Values) > limits.SweepPoints {
			return Axis{}, input.Errorf("%s has more than the limit of %d values", key, limits.SweepPoints)
		}
	}
	return axis, nil
}

func expandAxisItem(key, item string) ([]string, error) {
	switch {
	case item == "":
		return nil, nil
	case thousandsGroupPattern.MatchString(item):
		return nil, input.Errorf("%s has the value %s after a comma, expected no thousands separator because commas separate values: write 1000 and not 1,000", key, input.Quote(item))
	case !keyrange.IsRange(item):
		return []string{item}, nil
	}
	s, err := keyrange.Parse(key, item)
	if err != nil {
		return nil, err
	}
	numbers, err := s.ListValues(limits.SweepPoints)
	values := make([]string, len(numbers))
	for i, v := range numbers {
		values[i] = s.FormatValue(v)
	}
	return values, err
}

// splitList splits list at the commas outside brackets and braces.
func splitList(list string) (items []string) {
	depth, start := 0, 0
	for i, r := range list {
		switch {
		case r == '[' || r == '{':
			depth++
		case r == ']' || r == '}':
			depth--
		case r == ',' && depth == 0:
			items = append(items, list[start:i])
			start = i + 1
		}
	}
	return append(items, list[start:])
}

// countPoints validates axes and returns the number of value combinations.
func countPoints(axes []Axis) (int, error) {
	if len(axes) == 0 {
		return 0, input.Errorf("a sweep has no axes, expected a key to vary such as service.workers=10..50:10")
	}
	points := 1
	keys := map[string]bool{}
	for _, axis := range axes {
		if keys[input.FoldName(axis.Key)] {
			return 0, input.Errorf("%s is varied twice, expected one axis per key: combine its values in one list", axis.Key)
		}
		keys[input.FoldName(axis.Key)] = true
		values := map[string]bool{}
		for _, v := range axis.Values {
			if values[v] {
				return 0, input.Errorf("%s lists the value %s twice, expected distinct values", axis.Key, input.Quote(v))
			}
			values[v] = true
		}
		points *= len(axis.Values)
		if points == 0 {
			return 0, input.Errorf("%s has no values, expected at least one", axis.Key)
		}
		if points > limits.SweepPoints {
			return 0, input.Errorf("the sweep has more than the limit of %d points: use larger steps or fewer keys", limits.SweepPoints)
		}
	}
	return points, nil
}

func computeValueIndexes(axes []Axis, point int) []int {
	indexes := make([]int, len(axes))
	for i, axis := range slices.Backward(axes) {
		indexes[i] = point % len(axis.Values)
		point /= len(axis.Values)
	}
	return indexes
}

func buildSettings(axes []Axis, point int) []scenarios.Setting {
	settings := make([]scenarios.Setting, len(axes))
	for i, valueIndex := range computeValueIndexes(axes, point) {
		settings[i] = scenarios.Setting{Key: axes[i].Key, Value: axes[i].Values[valueIndex]}
	}
	return settings
}
