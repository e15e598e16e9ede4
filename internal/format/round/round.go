// Package round computes round step sizes for axes, sliders and ranges.
package round

import (
	"math"
	"strconv"
)

// epsilon is the tolerance that prevents floating-point error from rounding an exact value to the adjacent step.
const epsilon = 1e-9

// DownToPowerOfTen returns the largest power of ten that is at most v, which must be positive.
func DownToPowerOfTen(v float64) float64 { return math.Pow10(int(math.Floor(math.Log10(v) + epsilon))) }

// Up returns the smallest of 1, 2 or 5 times a power of ten that is at least v.
func Up(v float64) float64 {
	power := DownToPowerOfTen(v)
	for _, digit := range []float64{1, 2, 5} {
		if digit*power >= v*(1-epsilon) {
			return digit * power
		}
	}
	return 10 * power
}

// Down returns the largest of 1, 2 or 5 times a power of ten that is at most v.
func Down(v float64) float64 {
	power := DownToPowerOfTen(v)
	for _, digit := range []float64{5, 2} {
		if digit*power <= v*(1+epsilon) {
			return digit * power
		}
	}
	return power
}

// ToSignificantDigits rounds v to n significant digits.
func ToSignificantDigits(v float64, n int) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', n, 64), 64) // The output of FormatFloat always parses.
	return rounded
}
