package traffic

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/sim"
)

// UnitError is returned if an export's unit is ambiguous and [Options.Per] is required.
type UnitError struct{ error }

func (e UnitError) Unwrap() error { return e.error }

func newUnitError(format string, args ...any) error {
	return UnitError{newLineError(0, format, args...)}
}

// number is a parsed cell: "1.20K req/s" has digits 1.20, exponent 3 and a unit.
type number struct {
	digits   string // including separators; empty for a missing value
	exponent int
	scaled   bool // true if the cell has a multiplier suffix such as K
	unit     unit
}

var (
	numberPattern = regexp.MustCompile(`^\+?([.,]?\d[\d.,]*)(?:[eE]([-+]?\d{1,3}))?\s*(.*)$`)
	// Spaces, apostrophes and underscores between digits are always thousands separators.
	groupSeparator      = regexp.MustCompile(`(\d)[ \x{a0}\x{202f}\x{2009}'’_](\d{3})`)
	scalePattern        = regexp.MustCompile(`^(Mil|Bil|Tri|[kKMBGT])(?:$|\s+(.*)$|(/.*)$)`)
	missingValueMarkers = []string{"", "nan", "null", "undefined", "n/a", "#n/a", "na", "none", "-", "no data"}
)

func isMissingValue(text string) bool {
	return slices.Contains(missingValueMarkers, strings.ToLower(text))
}

// parseNumber parses text, the content of a rate cell. units caches the parsed suffixes.
func parseNumber(text string, units map[string]unit) (n number, ok bool) {
	if isMissingValue(text) {
		return n, true
	}
	if len(text) > maxValueBytes {
		return n, false
	}
	for groupSeparator.MatchString(text) {
		text = groupSeparator.ReplaceAllString(text, "$1$2")
	}
	parts := numberPattern.FindStringSubmatch(strings.Join(strings.Fields(text), " "))
	if parts == nil {
		return n, false
	}
	n.digits = parts[1]
	n.exponent, _ = strconv.Atoi(parts[2])
	suffix := parts[3]
	if scale := scalePattern.FindStringSubmatch(suffix); scale != nil && !strings.HasPrefix(suffix, "B/") {
		n.scaled = true
		n.exponent += exponents[strings.ToLower(scale[1])]
		suffix = scale[2] + scale[3]
	}
	if suffix == "" {
		return n, true
	}
	if n.unit, ok = units[suffix]; !ok {
		n.unit = parsePeriod(suffix)
		units[suffix] = n.unit
	}
	n.exponent += n.unit.exponent
	return n, n.unit.per != 0 && n.unit.text == suffix
}

// notation is a number format, with a point or a comma as decimal separator.
type notation struct {
	pattern        *regexp.Regexp
	normalizer     *strings.Replacer
	groupSeparator string
}

var (
	decimalPoint = notation{regexp.MustCompile(`^(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?$`), strings.NewReplacer(",", ""), ","}
	decimalComma = notation{regexp.MustCompile(`^(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?$`), strings.NewReplacer(".", "", ",", "."), "."}
)

// matchesNumber reports whether v is valid in n. A number with an exponent has no thousands separators.
func (n notation) matchesNumber(v number) bool {
	return !strings.ContainsAny(v.digits, ".,") || n.pattern.MatchString(v.digits) && (v.exponent == 0 || !strings.Contains(v.digits, n.groupSeparator))
}

// detectNotation returns the notation that matches all numbers, or an error if there is none or it is ambiguous.
func (r *recording) detectNotation(numbers []number) (notation, error) {
	notPoint := slices.IndexFunc(numbers, func(v number) bool { return !decimalPoint.matchesNumber(v) })
	notComma := slices.IndexFunc(numbers, func(v number) bool { return !decimalComma.matchesNumber(v) })
	marked := slices.IndexFunc(numbers, func(v number) bool { return strings.ContainsAny(v.digits, ".,") })
	switch {
	case notPoint >= 0 && notComma >= 0:
		s := r.samples[max(notPoint, notComma)]
		return notation{}, newLineError(s.line, "%.60q has invalid separators, expected one convention for decimal and thousands separators in all rows", s.text)
	case notPoint >= 0:
		return decimalComma, nil
	case notComma >= 0 || marked < 0:
		return decimalPoint, nil
	}
	hasComma := slices.ContainsFunc(numbers, func(v number) bool { return strings.Contains(v.digits, ",") })
	// In a comma-separated file, the decimal separator is the period. This also applies to Grafana's formatted values, unless a
	// 3-digit value such as 800 occurs with 1.250, which then more likely has a thousands separator.
	hundreds := slices.ContainsFunc(numbers, func(v number) bool { return len(v.digits) == 3 && !strings.Contains(v.digits, ".") })
	if !hasComma && (r.commaSeparated || numbers[marked].unit.hasPeriod() && !hundreds) {
		return decimalPoint, nil
	}
	digits := numbers[marked].digits
	return notation{}, newLineError(r.samples[marked].line, "in %q the period or comma may separate thousands or decimals, and no other row resolves the ambiguity: write %s or %s0, or export without formatting",
		r.samples[marked].text, strings.NewReplacer(".", "", ",", "").Replace(digits), strings.ReplaceAll(digits, ",", "."))
}

// readRates sets the values of r.samples, in requests per second. A number without a unit uses opts.Per, or else the unit
// declared in the file.
func (r *recording) readRates(opts Options) error {
	numbers := make([]number, len(r.samples))
	units := map[string]unit{}
	for i, s := range r.samples {
		var ok bool
		if numbers[i], ok = parseNumber(s.text, units); !ok {
			return newLineError(s.line, "%.60q is not a rate, expected a number of at least 0, such as 1200 or 1.2K req/s, or an empty cell for a missing value", s.text)
		}
	}
	numberFormat, err := r.detectNotation(numbers)
	if err != nil {
		return err
	}
	stated := r.findDeclaredUnit()
	switch {
	case opts.Per != 0:
		stated = unit{text: "requests in " + opts.Per.String(), per: opts.Per, exponent: stated.exponent}
	case stated.perStep:
		stated.per = r.computeStep()
	}
	r.unit = stated.text
	if stated.exponent != 0 {
		r.unit = fmt.Sprintf("%s, in units of %.0f", cmp.Or(r.unit, unitNotStated), math.Pow10(stated.exponent))
	}
	slower := slices.IndexFunc(numbers, func(v number) bool { return v.unit.per > time.Second })
	for i, v := range numbers {
		s := &r.samples[i]
		if v.digits == "" {
			s.value = math.NaN()
			continue
		}
		if !v.scaled && !v.unit.hasPeriod() {
			v.exponent += stated.exponent
		}
		// The syntax is already validated. A range error yields an infinity, which buildSeries rejects.
		value, _ := strconv.ParseFloat(numberFormat.normalizer.Replace(v.digits)+"e"+strconv.Itoa(v.exponent), 64)
		per := cmp.Or(v.unit.per, stated.per)
		if per == 0 && slower >= 0 && value != 0 {
			return newLineError(s.line, "%.60q has no unit, while other rows are in %s: add a unit to this value", s.text, numbers[slower].unit.text)
		}
		s.value = value / cmp.Or(per, time.Second).Seconds()
		r.unit = cmp.Or(v.unit.text, r.unit)
	}
	switch {
	case len(units) > 0:
		return nil
	case stated.unrecognized != "":
		return newUnitError("the unit of %q contains the unrecognized text %q: set per to the counting period, as in per: 1s or per: 5m, and scale to any multiplier", r.name, stated.unrecognized)
	case stated.hasPeriod():
		return nil
	}
	r.unit = cmp.Or(r.unit, unitNotStated)
	return r.checkUnitlessValues()
}

const unitNotStated = "not stated (taken as requests a second)"

// counterName matches a metric name with a Prometheus counter suffix, such as _total.
var counterName = regexp.MustCompile(`(?i)\w_(total|count|sum|bucket)\s*($|[{)])|__name__="[\w:]+_(total|count|sum|bucket)"`)

// checkUnitlessValues returns a UnitError if unitless values may be a counter or per-step totals.
func (r *recording) checkUnitlessValues() error {
	if counterName.MatchString(r.name) || r.hasCounterValues() {
		return newUnitError("%q has the name or values of a raw counter, expected a rate: export sum(rate(NAME[1m])) instead. If it is a rate, set per: 1s", r.name)
	}
	step := r.computeStep()
	first := slices.IndexFunc(r.samples, func(s sample) bool { return s.value > 0 })
	fraction := slices.ContainsFunc(r.samples, func(s sample) bool { return s.value > math.Trunc(s.value) })
	if step <= time.Second || first < 0 || fraction {
		return nil
	}
	value := r.samples[first].value
	return newUnitError("%[1]q has integers %[2]s apart and no unit. If %.0[3]f is requests a second, add per: 1s. "+
		"If it counts the requests in %[2]s, which is %.3[4]g a second, add per: %[2]s", r.name, schema.FormatDuration(step), value, value/step.Seconds())
}

// hasCounterValues reports whether the values of r.samples are increasing integers, except for counter resets in at most 10% of
// the intervals.
func (r *recording) hasCounterValues() bool {
	var steps, increaseCount, resetCount int
	last := math.NaN()
	for _, s := range r.samples {
		switch {
		case math.IsNaN(s.value):
			continue
		case s.value != math.Trunc(s.value), s.value < last && s.value > last/2:
			return false
		case s.value > last:
			increaseCount++
		case s.value < last:
			resetCount++
		}
		if !math.IsNaN(last) {
			steps++
		}
		last = s.value
	}
	return increaseCount >= 4 && increaseCount > steps/2 && resetCount <= steps/10
}

var percentileName = regexp.MustCompile(`(?i)\bp\d\d|quantile|percentile|median|\bmax\b`)

// IsPercentileHeading reports whether heading names a percentile or a maximum.
func IsPercentileHeading(heading string) bool {
	return percentileName.MatchString(strings.ReplaceAll(heading, "_", " "))
}

// readLatencies sets the sample values, in milliseconds. A number without a unit uses defaultUnit, or else the unit of the
// heading.
func (r *recording) readLatencies(defaultUnit time.Duration) error {
	if IsPercentileHeading(r.name) {
		return newLineError(0, "%q is a percentile, expected a mean latency: export the mean, as in rate(NAME_sum[1m]) / rate(NAME_count[1m])", r.name)
	}
	defaultUnit = cmp.Or(defaultUnit, FindDurationUnit(r.heading))
	for i := range r.samples {
		s := &r.samples[i]
		if isMissingValue(s.text) {
			s.value = math.NaN()
			continue
		}
		latency, err := ParseLatency(s.text, defaultUnit)
		if err != nil {
			return newLineError(s.line, "%s", input.GetMessage(err))
		}
		s.value = float64(latency) / float64(time.Millisecond)
	}
	return nil
}

// ParseLatency parses text as a duration with a unit, or as a number in defaultUnit, which is 0 if unknown.
func ParseLatency(text string, defaultUnit time.Duration) (time.Duration, error) {
	value, err := input.ParseNumber(text)
	if err != nil || strings.HasSuffix(text, "%") {
		d, notDuration := input.ParseDuration(text)
		if notDuration != nil && !strings.ContainsFunc(text, unicode.IsLetter) {
			return 0, cmp.Or(err, notDuration)
		}
		if notDuration != nil {
			return 0, notDuration
		}
		value, defaultUnit = float64(d), 1
	}
	if defaultUnit == 0 && value != 0 {
		return 0, input.Errorf("%s has no unit: name it in the heading, as in latency_ms, or set unit: ms (--unit ms for fit)", input.Quote(text))
	}
	if value < 0 || value*float64(defaultUnit) > float64(sim.MaxDuration) {
		return 0, input.Errorf("the latency %s is out of range, expected 0 to %d days", input.Quote(text), sim.MaxDuration/day)
	}
	return time.Duration(math.Round(value * float64(defaultUnit))), nil
}
