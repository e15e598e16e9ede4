package chart

import (
	"math"
	"strconv"

	"example.com/retrystorm/internal/format/plaintext"
	"example.com/retrystorm/internal/format/round"
	"example.com/retrystorm/internal/format/units"
)

// Scale is an axis with its range and ticks computed.
type Scale struct {
	Axis
	Ticks    []Tick
	Downward bool // categories are ordered top to bottom
}

// Tick is a labelled position on a scale.
type Tick struct {
	At    float64 `json:"at"`
	Label string  `json:"label"`
}

// Clamp returns v limited to the range from Min to Max.
func (s *Scale) Clamp(v float64) float64 { return min(max(v, s.Min), s.Max) }

// normalizeValue maps v to its relative position on the scale: 0 at Min and 1 at Max.
func (s *Scale) normalizeValue(v float64) float64 {
	if s.Log {
		return math.Log(v/s.Min) / math.Log(s.Max/s.Min)
	}
	return (v - s.Min) / (s.Max - s.Min)
}

// extent accumulates the range of a set of finite values.
type extent struct {
	low, high, minPositive float64
	fractional             bool
}

func newExtent() extent {
	return extent{low: math.Inf(1), high: math.Inf(-1), minPositive: math.Inf(1)}
}

func (e *extent) addValues(values ...float64) {
	for _, v := range values {
		if !isFinite(v) {
			continue
		}
		e.low, e.high = min(e.low, v), max(e.high, v)
		e.fractional = e.fractional || v != math.Trunc(v)
		if v > 0 {
			e.minPositive = min(e.minPositive, v)
		}
	}
}

func isFinite(v float64) bool { return math.Abs(v) <= 1e300 }

// fitMode selects how the range of a scale is derived from the data.
type fitMode uint8

const (
	fitExact    fitMode = iota
	fitPadded           // adds a margin for markers at both limits
	fitFromZero         // includes zero and rounds the limits to tick values
)

func newScale(a Axis, data extent, mode fitMode, ticks float64) Scale {
	s := Scale{Axis: a}
	switch {
	case len(a.Categories) > 0:
		s.Min, s.Max = -0.5, float64(len(a.Categories))-0.5
		for i, name := range a.Categories {
			s.Ticks = append(s.Ticks, Tick{float64(i), plaintext.SanitizeLine(name)})
		}
	case a.Log:
		s.fitLogRange(data)
	default:
		s.fitLinearRange(data, mode, ticks)
	}
	return s
}

func (s *Scale) fitLogRange(data extent) {
	if s.Min <= 0 {
		s.Min = 1
		if isFinite(data.minPositive) {
			s.Min = math.Pow10(int(math.Ceil(math.Log10(data.minPositive))) - 1)
		}
	}
	if s.Max <= s.Min {
		s.Max = max(data.high*1.3, s.Min*10)
	}
	first := int(math.Ceil(math.Log10(s.Min) - 1e-9))
	last := int(math.Floor(math.Log10(s.Max) + 1e-9))
	for power := first; power <= last; power += 1 + (last-first)/6 {
		at := math.Pow10(power)
		top := at
		if s.Unit == units.Milliseconds {
			top = min(at, second) // powers of ten are not round numbers of minutes
		}
		s.Ticks = append(s.Ticks, Tick{at, formatTickLabel(at, top, s.Unit)})
	}
}

func (s *Scale) fitLinearRange(data extent, mode fitMode, ticks float64) {
	fitted := s.Min >= s.Max
	if fitted {
		s.Min, s.Max = computeRange(data, mode)
	}
	step := roundStep((s.Max-s.Min)/ticks, s.Unit, s.computeLabelMagnitude())
	if !data.fractional && s.Unit == units.Count {
		step = max(step, 1)
	}
	if fitted && mode == fitFromZero {
		s.Min, s.Max = math.Floor(s.Min/step)*step, math.Ceil(s.Max/step-1e-9)*step
	}
	first := math.Ceil(s.Min/step - 1e-9)
	for i := 0.0; i <= 2*ticks && (first+i)*step <= s.Max+step*1e-9; i++ {
		at := roundTickValue((first + i) * step)
		s.Ticks = append(s.Ticks, Tick{at, formatTickLabel(at, s.computeLabelMagnitude(), s.Unit)})
	}
}

// computeLabelMagnitude returns the value that selects the unit of the tick labels. For durations it depends on the range, so a
// range of a few seconds is labelled in seconds even if Min is large.
func (s *Scale) computeLabelMagnitude() float64 {
	if s.Unit == units.Milliseconds {
		return min(s.Max, max(s.Max-s.Min, second))
	}
	return s.Max
}

// second, minute and hour are the unit sizes of a duration axis, in milliseconds.
const second, minute, hour = 1e3, 60e3, 3600e3

func computeRange(data extent, mode fitMode) (low, high float64) {
	low, high = data.low, data.high
	if mode == fitFromZero {
		low, high = min(low, 0), max(high, 0)
	}
	margin := 0.0
	switch {
	case low > high || low == 0 && high == 0:
		return 0, 1
	case low == high:
		margin = math.Abs(low) / 2
	case mode == fitPadded:
		margin = (high - low) / 25
	}
	return low - margin, high + margin
}

// roundStep rounds minStep up to 1, 2 or 5 times a power of ten, in the display unit selected by maxValue and unit.
func roundStep(minStep float64, unit units.Unit, maxValue float64) float64 {
	size, _ := selectDisplayUnit(maxValue, unit)
	return size * round.Up(minStep/size)
}

// selectDisplayUnit returns the size and suffix of the label unit for a scale in unit that ends at maxValue.
func selectDisplayUnit(maxValue float64, unit units.Unit) (size float64, suffix string) {
	switch isDuration := unit == units.Milliseconds; {
	case unit == units.Fraction:
		return 0.01, "%"
	case isDuration && maxValue >= 5*hour:
		return hour, " h"
	case isDuration && maxValue >= 10*minute:
		return minute, " min"
	case isDuration && maxValue >= second:
		return second, " s"
	case isDuration:
		return 1, " ms"
	case maxValue >= 1e9:
		return 1e9, "G"
	case maxValue >= 1e6:
		return 1e6, "M"
	case maxValue >= 1e4:
		return 1e3, "k"
	}
	return 1, ""
}

func formatTickLabel(at, maxValue float64, unit units.Unit) string {
	if at == 0 {
		return "0"
	}
	size, suffix := selectDisplayUnit(maxValue, unit)
	if size == 1 && suffix == "" && at >= 1000 && at == math.Trunc(at) {
		return units.Count.Format(at)
	}
	return strconv.FormatFloat(at/size, 'g', 9, 64) + suffix
}

// roundTickValue rounds v to 12 digits to remove floating-point error, and converts -0 to 0.
func roundTickValue(v float64) float64 { return round.ToSignificantDigits(v, 12) + 0 }
