package retryconfig

import (
	"math"
	"regexp"
	"strings"
	"time"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/strategies"
)

// Size limits on settings that are read once for each entry that references them.
const (
	maxKeys = 200  // keys in one map, or items in one list of conditions
	maxText = 2000 // bytes in one value
)

// Max values that a scenario accepts for imported settings.
const (
	maxDuration   = 366 * 24 * time.Hour
	maxMultiplier = 1000
	maxCount      = math.MaxUint32
	maxFailures   = 1_000_000
	maxReplicas   = 10_000
)

// templateValue matches a template action or variable within a value.
var templateValue = regexp.MustCompile(`\{\{|\{%|<%|^\$\w|\$[{(]|^@[\w.-]+@`)

// findField returns the descendant of in at path, ignoring case and separators in keys. The result has the key name used in the
// file.
func findField(in schema.Location, path ...string) schema.Location {
	for _, name := range path {
		names := in.ListNames()
		if i := input.FindIndex(names, name); i >= 0 {
			name = names[i]
		}
		in = in.Get(name)
	}
	return in
}

// listItems returns the items of the list p, or p as a single item if it is any other non-null value.
func listItems(p schema.Location) []schema.Location {
	switch {
	case p.IsList():
		return p.ListChildren()
	case p.IsPresent():
		return []schema.Location{p}
	}
	return nil
}

// listBoundedItems returns listItems(p), or records an error if p has more than maxKeys items.
func (r *reader) listBoundedItems(p schema.Location) []schema.Location {
	if p.IsList() && len(p.Node.Content) > maxKeys {
		r.recordError(p.Errorf("has %d items, above the limit of %d items", len(p.Node.Content), maxKeys))
		return nil
	}
	return listItems(p)
}

// checkSection returns p, and records an error unless p is omitted or is a map of at most maxKeys unique keys.
func (r *reader) checkSection(p schema.Location) schema.Location {
	if !p.IsPresent() {
		return p
	}
	if p.IsScalar() {
		r.readText(p)
	}
	seen := map[string]bool{}
	switch {
	case !p.IsMap():
		r.recordError(p.NewTypeError("a map of settings"))
	case len(p.ListNames()) > maxKeys:
		r.recordError(p.Errorf("has %d keys, above the limit of %d", len(p.ListNames()), maxKeys))
	default:
		for _, child := range p.ListChildren() {
			if seen[input.FoldName(child.Name)] {
				r.recordError(child.Errorf("is a duplicate key: remove one occurrence"))
			}
			seen[input.FoldName(child.Name)] = true
		}
		return p
	}
	return p.WithNode(nil)
}

// findSection returns the child of in with the given name, validated by checkSection.
func (r *reader) findSection(in schema.Location, name string) schema.Location {
	return r.checkSection(findField(in, name))
}

// readText returns the scalar value of p, or "" if p is omitted.
func (r *reader) readText(p schema.Location) string {
	r.markSettingsRead(p)
	switch text := r.resolvePlaceholders(p); {
	case !p.IsPresent():
	case !p.IsScalar():
		r.recordError(p.NewTypeError("a single value"))
	case len(text) > maxText:
		r.recordError(p.Errorf("is %d bytes long, above the limit of %d", len(text), maxText))
	case templateValue.MatchString(text):
		r.recordError(p.Errorf("%s is an unrendered template expression: %s", input.Quote(text), renderAdvice))
	default:
		return text
	}
	return ""
}

// readTokens splits the scalar p, or each item of the list p, at commas and whitespace.
func (r *reader) readTokens(p schema.Location) (tokens []string) {
	r.markSettingsRead(p)
	for _, item := range r.listBoundedItems(p) {
		tokens = append(tokens, strings.Fields(strings.ReplaceAll(r.readText(item), ",", " "))...)
	}
	if len(tokens) > maxKeys {
		r.recordError(p.Errorf("has %d values, above the limit of %d", len(tokens), maxKeys))
		return nil
	}
	return tokens
}

// readNumber returns the value of p, which must be in [low, high], or fallback if p is omitted.
func (r *reader) readNumber(p schema.Location, fallback, low, high float64) float64 {
	if wrapped := p.Get("value"); wrapped.IsPresent() { // protobuf wraps a percentage in {value: N}
		p = wrapped
	}
	if !p.IsPresent() {
		return fallback
	}
	text := r.readText(p)
	v, err := input.ParseNumber(text)
	switch {
	case strings.HasSuffix(text, "%"):
		err = input.Errorf("is %s, expected a number without a %% sign", input.Quote(text))
	case err == nil && (v < low || v > high):
		err = input.Errorf("is %s, expected a value from %.10g to %.10g", text, low, high)
	}
	if err != nil {
		r.recordError(p.Wrap(err))
		return fallback
	}
	return v
}

// readInt returns the integer value of p, which must be in [low, high], or fallback if p is omitted.
func (r *reader) readInt(p schema.Location, fallback, low int, high float64) int {
	v := r.readNumber(p, float64(fallback), float64(low), high)
	if v != math.Trunc(v) {
		r.recordError(p.Errorf("is %v, expected an integer", v))
	}
	return int(v)
}

func (r *reader) readBool(p schema.Location) bool {
	if !p.IsPresent() {
		return false
	}
	on, err := input.ParseBool(r.readText(p))
	r.recordError(p.Wrap(err))
	return on
}

// readDuration returns the value of p, which must have a unit, or fallback if p is omitted.
func (r *reader) readDuration(p schema.Location, fallback time.Duration) time.Duration {
	if !p.IsPresent() {
		return fallback
	}
	return r.parseDuration(p, r.readText(p))
}

func (r *reader) parseDuration(p schema.Location, text string) time.Duration {
	d, err := input.ParseDuration(text)
	if err == nil && (d < 0 || d > maxDuration) {
		err = input.Errorf("is %s, expected a duration from 0 to 366 days", text)
	}
	if err != nil {
		r.recordError(p.Wrap(err))
		return 0
	}
	return d
}

// readProtoDuration parses p as a protobuf JSON duration: a {seconds, nanos} map, or a string in seconds. For another unit it
// adds a note that library rejects p. It returns fallback if p is omitted.
func (r *reader) readProtoDuration(library string, p schema.Location, fallback time.Duration) time.Duration {
	if p.IsMap() {
		r.noteUnknownKeys(r.addCaveat, r.checkSection(p), "Rejected by "+library, "seconds", "nanos")
		seconds := r.readInt(p.Get("seconds"), 0, 0, maxDuration.Seconds()-1)
		return time.Duration(seconds)*time.Second + time.Duration(r.readInt(p.Get("nanos"), 0, 0, 1e9))
	}
	d := r.readDuration(p, fallback)
	if p.IsPresent() && !r.anyUnit && strings.TrimLeft(p.Text(), "0123456789.") != "s" {
		r.addCaveat("Rejected by %s: %s, which must be in seconds. It is read as %vs.", library, r.consumeSetting(p), d.Seconds())
	}
	return d
}

// convertToTimeout returns [strategies.Forever] if d is 0, and d otherwise.
func convertToTimeout(d time.Duration) time.Duration {
	if d == 0 {
		return strategies.Forever
	}
	return d
}

// roundDecimal rounds v to 12 decimal places to remove floating-point error, so that 1 - 0.7 prints as 0.3.
func roundDecimal(v float64) float64 { return math.Round(v*1e12) / 1e12 }
