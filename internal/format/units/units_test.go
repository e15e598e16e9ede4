package units

import (
	"math"
	"testing"
)

func TestFormatRendersValueWithUnit(t *testing.T) {
	for _, c := range []struct {
		unit     Unit
		value    float64
		expected string
	}{
		{Count, 0, "0"}, {Count, 1234567.8, "1,234,568"}, {Count, 56.65, "56.6"}, {Ratio, 7.481, "7.48"}, {PerSecond, 1000, "1,000/s"},
		{Fraction, 1, "100%"}, {Fraction, 0.5, "50%"}, {Fraction, 0.99996, "99.996%"}, {Fraction, 0.00002, "0.002%"}, {Fraction, 0, "0%"},
		{Milliseconds, 0.25, "0.25 ms"}, {Milliseconds, 999.7, "1 s"}, {Milliseconds, 29_149, "29.1 s"}, {Count, math.NaN(), "–"},
	} {
		if got := c.unit.Format(c.value); got != c.expected {
			t.Errorf("%v in unit %s: got %q, expected %q", c.value, c.unit, got, c.expected)
		}
	}
}
