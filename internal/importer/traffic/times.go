package traffic

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"example.com/retrystorm/internal/config/input"
)

const day = 24 * time.Hour

// timeFormat is a timestamp format. All cells of a column must use the same one.
type timeFormat struct {
	parse func(text string) (time.Time, bool)
	zoned bool
	// timeOnly is set for a time of day without a date.
	timeOnly bool
}

// timeFormats lists the timestamp formats of exports and spreadsheets. An ambiguous date such as 03/11/2026 matches two
// formats.
var timeFormats = func() []timeFormat {
	all := []timeFormat{{parse: parseUnixTime, zoned: true}, {parse: parseElapsedTime, zoned: true}, {parse: parseSerialDate}, {parse: newLayoutParser(timeOfDayLayouts...), timeOnly: true}}
	for _, dates := range [][]string{
		{"2006-1-2 ", "2006/1/2 ", "2006.1.2 ", "2 Jan 2006 ", "2-Jan-2006 ", "2 January 2006 ", "Jan 2 2006 ", "January 2 2006 "},
		{"2/1/2006 ", "2.1.2006 ", "2-1-2006 ", "2/1/06 ", "2.1.06 "},
		{"1/2/2006 ", "1-2-2006 ", "1/2/06 "},
	} {
		var local, zoned []string
		for _, date := range dates {
			for _, clock := range timeOfDayLayouts {
				local = append(local, date+clock)
			}
			local = append(local, strings.TrimSpace(date))
			for _, zone := range []string{"Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC"} {
				zoned = append(zoned, date+timeOfDayLayouts[0]+zone, date+timeOfDayLayouts[1]+zone)
			}
		}
		all = append(all, timeFormat{parse: newLayoutParser(local...)}, timeFormat{parse: newLayoutParser(zoned...), zoned: true})
	}
	return all
}()

var timeOfDayLayouts = []string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM"}

func newLayoutParser(layouts ...string) func(string) (time.Time, bool) {
	return func(text string) (time.Time, bool) {
		text = strings.Join(strings.Fields(strings.ReplaceAll(strings.ToUpper(text), ", ", " ")), " ")
		if len(text) > 10 && text[10] == 'T' && text[4] == '-' {
			text = text[:10] + " " + text[11:]
		}
		for _, layout := range layouts {
			if at, err := time.ParseInLocation(layout, text, time.UTC); err == nil {
				return at, true
			}
		}
		return time.Time{}, false
	}
}

// parseUnixTime parses text as a Unix time in seconds, milliseconds, microseconds or nanoseconds. The magnitude determines the
// unit for the years 2001 to 2096.
func parseUnixTime(text string) (time.Time, bool) {
	v, err := strconv.ParseFloat(text, 64)
	for perSecond := 1.0; err == nil && perSecond <= 1e9; perSecond *= 1000 {
		if seconds := v / perSecond; seconds >= 1e9 && seconds < 4e9 {
			return convertEpochSeconds(seconds), true
		}
	}
	return time.Time{}, false
}

func convertEpochSeconds(seconds float64) time.Time {
	return time.UnixMilli(int64(math.Round(seconds * 1000))).UTC()
}

// parseSerialDate parses text as a spreadsheet serial date (days since 1899-12-30) in the years 2001 to 2096, rounded to
// seconds.
func parseSerialDate(text string) (time.Time, bool) {
	const unixEpoch = 25569 // as a day number
	days, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	seconds := math.Round((days - unixEpoch) * day.Seconds())
	if err != nil || !(seconds >= 1e9 && seconds < 4e9) {
		return time.Time{}, false
	}
	return convertEpochSeconds(seconds), true
}

func isDayNumber(text string) bool {
	_, ok := parseSerialDate(text)
	return ok
}

// parseElapsedTime parses text as a duration with a unit, and returns the Unix epoch plus that duration.
func parseElapsedTime(text string) (time.Time, bool) {
	d, err := input.ParseDuration(text)
	return time.Unix(0, 0).UTC().Add(d), err == nil && strings.ContainsFunc(text, unicode.IsLetter)
}

var hasDigit = regexp.MustCompile(`\d`)

// findTimeFormats returns the timeFormats that parse text.
func findTimeFormats(text string) []timeFormat {
	if len(text) > maxValueBytes || !hasDigit.MatchString(text) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(timeFormats), func(s timeFormat) bool {
		_, ok := s.parse(text)
		return !ok
	})
}

// readTimes parses cells, a time column, into a recording without values. Dates that parse both day-first and month-first are
// accepted only if both yield the same intervals.
func readTimes(cells []cell) (*recording, error) {
	if isDayNumber(cells[0].text) && !slices.ContainsFunc(cells, func(c cell) bool { return strings.ContainsAny(c.text, ".,") }) {
		return nil, newLineError(cells[0].line, "the timestamp %s is ambiguous, because its unit may be days or seconds: write times as 2026-11-03 13:45:00, or with a unit, as in 15s", cells[0].text)
	}
	var rec *recording
	invalidIndex := 0
	for _, s := range findTimeFormats(cells[0].text) {
		samples := s.parseCells(cells)
		switch {
		case len(samples) < len(cells):
			invalidIndex = max(invalidIndex, len(samples))
		case s.timeOnly && !hasMonotonicTimes(samples):
			return nil, newLineError(cells[0].line, "the timestamps starting at %q have no date and are not monotonic, as when they cross midnight: export them with dates", cells[0].text)
		case rec == nil:
			rec = &recording{zoned: s.zoned, samples: samples}
		case !slices.EqualFunc(samples, rec.samples, func(a, b sample) bool { return a.at.Sub(samples[0].at) == b.at.Sub(rec.samples[0].at) }):
			return nil, newLineError(cells[0].line, "the date %q is ambiguous, because it parses as day first or month first: write dates as 2026-11-03", cells[0].text)
		}
	}
	if rec == nil {
		return nil, newLineError(cells[invalidIndex].line, "%s is not a timestamp in the format of the first row: write times as 2026-11-03 13:45:00, and remove rows that are not samples", input.Quote(cells[invalidIndex].text))
	}
	return rec, nil
}

// parseCells parses cells in format s, and returns the samples before the first parse failure.
func (s timeFormat) parseCells(cells []cell) []sample {
	samples := make([]sample, 0, len(cells))
	for _, c := range cells {
		at, ok := s.parse(c.text)
		if !ok {
			break
		}
		samples = append(samples, sample{at: at, line: c.line})
	}
	return samples
}

func hasMonotonicTimes(samples []sample) bool {
	return slices.IsSortedFunc(samples, func(a, b sample) int { return a.at.Compare(b.at) }) ||
		slices.IsSortedFunc(samples, func(a, b sample) int { return b.at.Compare(a.at) })
}

// resolveRange returns the time range that opts selects within the recording.
func (r *recording) resolveRange(opts Selection, step time.Duration) (from, to time.Time, err error) {
	first, end := r.samples[0].at, r.samples[len(r.samples)-1].at.Add(step)
	from, to = first, end
	if opts.From != "" {
		if from, err = r.resolveRangeBound("from", opts.From, end); err != nil {
			return from, to, err
		}
	}
	if opts.To != "" {
		if to, err = r.resolveRangeBound("to", opts.To, end); err != nil {
			return from, to, err
		}
	}
	if !from.Before(to) {
		return from, to, newLineError(0, "from (%q) and to (%q) select an empty range of the export, which %s", opts.From, opts.To, r.formatTimeRange(end))
	}
	return from, to, nil
}

// resolveRangeBound parses text, the value of the key from or to, as a time within the recording.
func (r *recording) resolveRangeBound(key, text string, end time.Time) (time.Time, error) {
	first := r.samples[0].at
	var found []time.Time
	switch elapsed, err := input.ParseDuration(text); {
	case err == nil:
		found = []time.Time{first.Add(elapsed)}
	case len(findTimeFormats(text)) == 0:
		return first, newLineError(0, "%s: %s is not a time, expected an offset from the first sample such as 5m, or a timestamp such as 13:45 or 2026-11-03 13:45:00", key, input.Quote(text))
	case findTimeFormats(text)[0].zoned && !r.zoned:
		return first, newLineError(0, "%s: %q has a time zone, but the timestamps of the export have none: remove the time zone", key, text)
	default:
		found = listCandidateTimes(text, first, end)
	}
	found = slices.DeleteFunc(found, func(at time.Time) bool { return at.Before(first) || at.After(end) })
	switch found = slices.CompactFunc(found, time.Time.Equal); len(found) {
	case 0:
		return first, newLineError(0, "%s: %q is outside the export, which %s", key, text, r.formatTimeRange(end))
	case 1:
		return found[0], nil
	}
	return first, newLineError(0, "%s: %q matches more than one timestamp in the export, which %s: write it as 2026-11-03 13:45:00", key, text, r.formatTimeRange(end))
}

// listCandidateTimes returns the possible interpretations of text for a recording from first to end. A time without a zone uses
// the zone of first, and a time without fractional seconds uses those of first.
func listCandidateTimes(text string, first, end time.Time) (found []time.Time) {
	for _, s := range findTimeFormats(text) {
		at, _ := s.parse(text)
		if at.Nanosecond() == 0 {
			at = at.Add(time.Duration(first.Nanosecond()))
		}
		switch {
		case s.zoned:
			found = append(found, at)
		case s.timeOnly:
			for date := first; date.Before(end.Add(day)); date = date.Add(day) {
				found = append(found, combineDateAndTime(first, date, at))
			}
		default:
			found = append(found, combineDateAndTime(first, at, at))
		}
	}
	return found
}

// combineDateAndTime returns date with the time of day of clock, in the zone of sample.
func combineDateAndTime(sample, date, clock time.Time) time.Time {
	_, offset := sample.Zone()
	return time.Date(date.Year(), date.Month(), date.Day(), clock.Hour(), clock.Minute(), clock.Second(), clock.Nanosecond(), time.FixedZone("", offset))
}

func (r *recording) formatTimeRange(end time.Time) string {
	first := r.samples[0].at
	layout := time.DateTime
	switch {
	case first.Year() == 0:
		layout = time.TimeOnly
	case r.zoned:
		layout += " -07:00"
	}
	return "lasts " + end.Sub(first).String() + " from " + first.Format(layout)
}
