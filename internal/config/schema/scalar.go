package schema

import (
	"encoding"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/retrystorm/internal/config/input"
)

const (
	unlimited = "unlimited"
	// maxInteger is the maximum of an integer key without a declared bound. A float64 is exact up to this value.
	maxInteger = 1e15
)

var (
	unlimitedAliases      = []string{unlimited, "inf", ".inf", "+inf", "infinite", "infinity", "forever", "∞"}
	ambiguousPointPattern = regexp.MustCompile(`^[1-9]\d{0,2}\.\d{3}$`)
	rateSuffixPattern     = regexp.MustCompile(`(?i)\s*(rps|(req(uests)?)?\s*/\s*s(ec)?)$`)
)

// parseScalar parses text into v. It does not check bounds: see checkRange.
func (k *Key) parseScalar(text string, v reflect.Value) (err error) {
	text = strings.TrimSpace(text)
	isUnlimited := v.CanInt() && slices.Contains(unlimitedAliases, strings.ToLower(text))
	switch p := v.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		err = p.UnmarshalText([]byte(strings.ToLower(text)))
	case *bool:
		*p, err = input.ParseBool(text)
	case *float64:
		*p, err = k.parseNumber(text)
	case *uint64:
		*p, err = parseUnsignedInteger(text)
	case *int:
		*p = math.MaxInt
		if !isUnlimited {
			*p, err = parseInteger(text)
		}
	case *time.Duration:
		*p = math.MaxInt64
		if !isUnlimited {
			*p, err = input.ParseDuration(text)
		}
	default:
		err = k.parseString(text, v)
	}
	switch {
	case isUnlimited && !k.Limit:
		return input.Errorf("cannot be unlimited: got %s, expected a finite value", input.Quote(text))
	case err != nil && k.Limit && !strings.ContainsAny(text, "0123456789"):
		return input.Errorf("%v; for no limit, write unlimited", err)
	}
	return err
}

func (k *Key) parseString(text string, v reflect.Value) error {
	if len(k.Choices) > 0 {
		i := input.FindIndex(k.Choices, text)
		if i < 0 {
			return k.newInvalidChoiceError(text)
		}
		text = k.Choices[i]
	}
	v.SetString(text)
	return nil
}

func (k *Key) newInvalidChoiceError(text string) error {
	return input.Errorf("%s is not a valid choice: %s", input.Quote(text), input.FormatSuggestion(text, k.Choices))
}

func (k *Key) parseNumber(text string) (float64, error) {
	switch {
	case strings.HasSuffix(k.Unit, "/s") && strings.HasSuffix(text, "%"):
		return 0, input.Errorf("%s is a percentage, expected a rate in %s", text, k.Unit)
	case strings.HasSuffix(k.Unit, "/s"):
		text = rateSuffixPattern.ReplaceAllString(text, "")
	case k.Unit == "" && !k.Share:
		text = strings.TrimRight(text, "xX×") // a multiplier suffix, as in 2x
	}
	return input.ParseNumber(text)
}

func parseUnsignedInteger(text string) (uint64, error) {
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return n, nil
	}
	n, err := parseInteger(text)
	if n < 0 {
		return 0, input.Errorf("must not be negative, got %s", text)
	}
	return uint64(n), err
}

func parseInteger(text string) (int, error) {
	if ambiguousPointPattern.MatchString(text) {
		return 0, input.Errorf("the period in %s could be a thousands or a decimal separator: write an integer without separators", text)
	}
	n, err := input.ParseNumber(text)
	switch {
	case err != nil:
		return 0, err
	case n != math.Trunc(n) || strings.HasSuffix(text, "%"):
		return 0, input.Errorf("%s is not an integer", text)
	case math.Abs(n) > maxInteger:
		return 0, input.Errorf("%s is too large, expected a magnitude of at most %g", text, maxInteger)
	}
	return int(n), nil
}

// checkRange validates the number or duration v against the bounds of k, and a duration also against maxDuration.
func (k *Key) checkRange(v reflect.Value, maxDuration time.Duration) error {
	value, ok := convertToFloat(v)
	if !ok || k.Limit && v.CanInt() && v.Int() == math.MaxInt64 {
		return nil
	}
	orUnlimited := ""
	if k.Limit {
		orUnlimited = " (or unlimited)"
		maxDuration *= 10
	}
	newRangeError := func(relation, bound string) error {
		return input.Errorf("must be %s %s%s, not %s", relation, bound, orUnlimited, formatScalar(v))
	}
	switch {
	case k.Above != "" && value <= parseBound(k.Above):
		return newRangeError("above", k.Above)
	case k.Min != "" && value < parseBound(k.Min):
		return newRangeError("at least", k.Min)
	case k.Share && value > 1 && value <= 100:
		return input.Errorf("is %[1]s, expected a fraction from 0 to 1: for %[1]s percent, write %[1]s%%", formatScalar(v))
	case k.Max != "" && value > parseBound(k.Max):
		return newRangeError("at most", k.Max)
	case classifyType(v.Type()) == Duration && value > float64(maxDuration):
		return newRangeError("at most", FormatDuration(maxDuration))
	}
	return nil
}

func convertToFloat(v reflect.Value) (float64, bool) {
	switch {
	case v.CanInt():
		return float64(v.Int()), true
	case v.CanFloat():
		return v.Float(), true
	}
	return 0, false
}

// parseBound parses text, a bound from a struct tag, as a number or as a duration in nanoseconds.
func parseBound(text string) float64 {
	if last := text[len(text)-1]; last >= 'a' {
		d, _ := time.ParseDuration(text)
		return float64(d)
	}
	n, _ := strconv.ParseFloat(text, 64)
	return n
}

// formatScalar formats v so that parseScalar restores it exactly.
func formatScalar(v reflect.Value) string {
	switch {
	case v.CanInt() && v.Int() == math.MaxInt64:
		return unlimited
	case classifyType(v.Type()) == Duration:
		return FormatDuration(time.Duration(v.Int()))
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10)
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10)
	case v.CanFloat() && math.Abs(v.Float()) > maxInteger:
		return strconv.FormatFloat(v.Float(), 'g', -1, 64)
	case v.CanFloat():
		return strconv.FormatFloat(v.Float(), 'f', -1, 64)
	case v.Kind() == reflect.Bool:
		return strconv.FormatBool(v.Bool())
	}
	return v.String()
}

// FormatDuration formats d exactly and in one unit: "250ms", "1.5s", "90s", "5m".
func FormatDuration(d time.Duration) string {
	formatUnitCount := func(unit time.Duration) string { return strconv.FormatInt(int64(d/unit), 10) }
	switch {
	case d < time.Second:
		return strings.Replace(d.String(), "µ", "u", 1)
	case d%time.Hour == 0:
		return formatUnitCount(time.Hour) + "h"
	case d%time.Minute == 0 && d > 2*time.Minute:
		return formatUnitCount(time.Minute) + "m"
	}
	return formatUnitCount(time.Second) + strings.TrimPrefix((time.Second+d%time.Second).String(), "1")
}
