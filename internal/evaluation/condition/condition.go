// Package condition parses and evaluates the comparisons of expect and --need.
package condition

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/sim"
)

// VerdictPath is the value of Condition.Path in a condition that compares the verdict instead of a metric.
const VerdictPath = "verdict"

// Condition is an entry of an expect block or a value of --need: "success_rate >= 0.99", "services.db.attempts < 500",
// "recovery_ms <= 30s", "verdict == stuck".
type Condition struct {
	Path    string // a metric's path, or VerdictPath
	Op      string // <, <=, >, >=, == or !=
	Value   float64
	Verdict verdict.Verdict // the operand instead of Value if Path is VerdictPath
}

var conditionForm = regexp.MustCompile(`^\s*(\S.*?)\s*(<=|>=|==|!=|<|>|=)\s*([^<>=!\s][^<>=!]*?)\s*$`)

// Parse parses text as a condition on the verdict or on a metric in known. It accepts a percentage for a fraction, and a
// duration for a value in milliseconds.
func Parse(text string, known []metrics.Metric) (Condition, error) {
	parts := conditionForm.FindStringSubmatch(strings.NewReplacer("≥", ">=", "≤", "<=").Replace(text))
	if parts == nil {
		return Condition{}, input.Errorf("%q is not a condition, expected METRIC OPERATOR VALUE such as success_rate >= 0.99", text)
	}
	c, value := Condition{Path: parts[1], Op: parts[2]}, strings.ToLower(parts[3])
	if c.Op == "=" {
		c.Op = "=="
	}
	if strings.EqualFold(c.Path, VerdictPath) {
		c.Path, c.Verdict = VerdictPath, verdict.Verdict(value)
		if c.Op != "==" && c.Op != "!=" {
			return c, input.Errorf("%q: the operator is %s, expected == or != for a verdict", text, c.Op)
		}
		if !slices.Contains(verdict.All, c.Verdict) {
			return c, input.Errorf("%q: the verdict is %q, expected one of %v", text, value, verdict.All)
		}
		return c, nil
	}
	metric, err := resolveMetricPath(c.Path, known, VerdictPath)
	if err != nil {
		return c, err
	}
	c.Path = metric.Path()
	c.Value, err = parseValue(value, metric.Unit)
	if err != nil {
		return c, input.Errorf("%q: %v", text, err)
	}
	return c, nil
}

// FindMetric returns the metric in known whose path matches path case-insensitively, or an input error if there is none.
func FindMetric(path string, known []metrics.Metric) (metrics.Metric, error) {
	return resolveMetricPath(path, known)
}

func resolveMetricPath(path string, known []metrics.Metric, alsoValid ...string) (metrics.Metric, error) {
	paths := make([]string, len(known))
	for i, m := range known {
		paths[i] = m.Path()
		if strings.EqualFold(paths[i], path) {
			return m, nil
		}
	}
	return metrics.Metric{}, input.Errorf("%q is not a metric: %s", path, input.FormatSuggestion(path, slices.Concat(paths, alsoValid)))
}

func parseValue(text string, unit units.Unit) (float64, error) {
	text = strings.NewReplacer(" ", "", "_", "").Replace(text)
	if d, err := time.ParseDuration(text); err == nil && unit == units.Milliseconds {
		return sim.Milliseconds(d), nil
	}
	number := text
	if percent, ok := strings.CutSuffix(text, "%"); ok && unit == units.Fraction {
		number = percent + "e-2"
	}
	v, err := strconv.ParseFloat(number, 64)
	switch {
	case err != nil || math.IsNaN(v) || math.IsInf(v, 0):
		return 0, input.Errorf("the value is %s, expected a finite number for a metric whose unit is %s", text, unit)
	case unit == units.Fraction && v > 1:
		return 0, input.Errorf("the value is %s, expected a fraction of at most 1, such as 0.99 or 99%%", text)
	}
	return v, nil
}

func (c Condition) String() string {
	if c.Path == VerdictPath {
		return fmt.Sprintf("%s %s %s", c.Path, c.Op, c.Verdict)
	}
	return fmt.Sprintf("%s %s %s", c.Path, c.Op, strconv.FormatFloat(c.Value, 'f', -1, 64))
}

// IsMet evaluates c on actual if c.Path is [VerdictPath], and otherwise on value. It returns false if that value is NaN.
func (c Condition) IsMet(actual verdict.Verdict, value float64) bool {
	if c.Path == VerdictPath {
		return (actual == c.Verdict) == (c.Op == "==")
	}
	if math.IsNaN(value) {
		return false
	}
	// The mean of equal values can differ from them by a rounding error.
	if math.Abs(value-c.Value) <= 1e-12*math.Abs(c.Value) {
		return c.Op == "==" || c.Op == "<=" || c.Op == ">="
	}
	return c.Op == "!=" || c.Op[0] == '<' && value < c.Value || c.Op[0] == '>' && value > c.Value
}
