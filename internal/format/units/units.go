// Package units formats numbers and durations for display.
package units

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// Unit selects the display format of a metric value.
type Unit string

// Values of Unit, which [Unit.Format] renders.
const (
	Count        Unit = "count"
	Fraction     Unit = "share" // 0 to 1
	Ratio        Unit = "ratio"
	Milliseconds Unit = "ms"
	PerSecond    Unit = "per second"
)

// FormatDuration formats d as [Milliseconds] does: "250 ms", "29.1 s".
func FormatDuration(d time.Duration) string {
	return Milliseconds.Format(float64(d) / float64(time.Millisecond))
}

// Format returns v in unit u with about three significant digits: "1,000", "7.48", "99.95%", "29.1 s". A Fraction is rendered
// as 0% or 100% only if v is exactly 0 or 1. NaN is rendered as a dash.
func (u Unit) Format(v float64) string {
	switch {
	case math.IsNaN(v):
		return "–"
	case u == Fraction:
		decimals := 1
		for gap := 100 * min(v, 1-v); gap > 1e-10 && gap < 0.1; gap *= 10 {
			decimals++
		}
		return formatDecimal(100*v, decimals) + "%"
	case u == Milliseconds && v >= 999.5:
		return formatSignificantDigits(v/1000) + " s"
	case u == Milliseconds:
		return formatSignificantDigits(v) + " ms"
	case u == PerSecond:
		return formatSignificantDigits(v) + "/s"
	}
	return formatSignificantDigits(v)
}

func formatSignificantDigits(v float64) string {
	if v == 0 || math.IsInf(v, 0) {
		return formatDecimal(v, 0)
	}
	return formatDecimal(v, max(0, 2-int(math.Floor(math.Log10(math.Abs(v))))))
}

// formatDecimal formats v with at most decimals fractional digits, and with commas as thousands separators.
func formatDecimal(v float64, decimals int) string {
	integer, fraction, _ := strings.Cut(strconv.FormatFloat(math.Abs(v), 'f', decimals, 64), ".")
	for i := len(integer) - 3; i > 0; i -= 3 {
		integer = integer[:i] + "," + integer[i:]
	}
	fraction = strings.TrimRight(fraction, "0")
	if fraction != "" {
		integer += "." + fraction
	}
	if v < 0 {
		return "-" + integer
	}
	return integer
}
