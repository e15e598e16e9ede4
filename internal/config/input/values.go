package input

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

var (
	plainNumber    = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)
	ambiguousComma = regexp.MustCompile(`^[+-]?[1-9]\d{0,2},\d{3}$`)
	// The thousands separator is a space or an apostrophe, or a comma or period that cannot be the decimal separator.
	groupedNumber    = regexp.MustCompile(`^([+-]?[1-9]\d{0,2}(?:[ '’\x{a0}\x{202f},.]\d{3})+)([.,]\d+)?$`)
	numberNormalizer = strings.NewReplacer("_", "", "−", "-")
	durationPart     = regexp.MustCompile(`^([\d.][\d.,_' ]*(?:e[+-]?\d+)?)\s*(\pL+)[\s,]*`)
)

// normalizeDecimal converts text, a number with locale-specific separators, to the syntax of [strconv.ParseFloat].
func normalizeDecimal(text string) (string, error) {
	text = strings.TrimSpace(text)
	if plainNumber.MatchString(text) {
		return text, nil
	}
	number := numberNormalizer.Replace(text)
	if ambiguousComma.MatchString(number) {
		return "", Errorf("the comma in %s could be a thousands or a decimal separator: write %s or %s",
			text, strings.Replace(number, ",", "", 1), strings.Replace(number, ",", ".", 1))
	}
	if parts := groupedNumber.FindStringSubmatch(number); parts != nil && !plainNumber.MatchString(number) {
		// The first separator is the thousands separator. Any remaining one is the decimal separator.
		separator, _ := utf8.DecodeRuneInString(strings.TrimLeft(number, "+-0123456789"))
		number = strings.ReplaceAll(parts[1], string(separator), "") + parts[2]
		if strings.HasPrefix(parts[2], string(separator)) {
			number = ""
		}
	}
	number = strings.Replace(number, ",", ".", 1)
	if !plainNumber.MatchString(number) {
		return "", Errorf("%s is not a number", Quote(text))
	}
	return number, nil
}

// ParseNumber parses text as a finite number, such as "1_000", "1 000", "1e3", "0,5", or "10%" for 0.1. It rejects "1,000",
// which is 1 or 1000 depending on the locale.
func ParseNumber(text string) (float64, error) {
	digits, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	number, err := normalizeDecimal(digits)
	if err != nil {
		return 0, err
	}
	if percent {
		number += "e-2" // An exponent avoids the rounding error of a division.
	}
	v, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return 0, Errorf("%s is out of range, expected a finite 64-bit float", Quote(text))
	}
	return v + 0, nil // Adding zero normalizes -0 to 0.
}

var durationUnits = func() map[string]time.Duration {
	units := map[string]time.Duration{}
	for unit, names := range map[time.Duration]string{
		time.Nanosecond:  "ns nanosecond nanoseconds",
		time.Microsecond: "us µs μs usec microsecond microseconds",
		time.Millisecond: "ms msec msecs millis millisecond milliseconds",
		time.Second:      "s sec secs second seconds",
		time.Minute:      "m min mins minute minutes",
		time.Hour:        "h hr hrs hour hours",
		24 * time.Hour:   "d day days",
	} {
		for name := range strings.FieldsSeq(names) {
			units[name] = unit
		}
	}
	return units
}()

// ParseDuration parses text as a duration, such as "250ms", "200 ms", "1.5S", "2 minutes", "1h30m" or "1d". The unit is
// required unless the value is zero.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	if d, err := time.ParseDuration(text); err == nil {
		return d, nil
	}
	if v, err := ParseNumber(text); err == nil && !strings.HasSuffix(text, "%") {
		if v == 0 {
			return 0, nil
		}
		return 0, Errorf("%[1]s has no unit: write %[1]ss or %[1]sms", text)
	}
	rest := strings.ToLower(strings.Join(strings.Fields(text), " "))
	var ns float64
	for ok := true; ok; ok = rest != "" {
		part := durationPart.FindStringSubmatch(rest)
		if part == nil || durationUnits[part[2]] == 0 {
			return 0, Errorf("%s is not a duration, expected a value such as 250ms, 1.5s or 2m", Quote(text))
		}
		v, err := ParseNumber(part[1])
		if err != nil {
			return 0, err
		}
		ns += v * float64(durationUnits[part[2]])
		rest = rest[len(part[0]):]
	}
	if ns >= math.MaxInt64 {
		return 0, Errorf("%s exceeds the maximum duration of 292 years", Quote(text))
	}
	return time.Duration(math.Round(ns)), nil
}

// ParseBool parses text as true, yes, on, false, no or off, ignoring case.
func ParseBool(text string) (bool, error) {
	switch FoldName(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, Errorf("%s is not a boolean, expected true or false", Quote(text))
}
