// Package traffic reads a monitoring export as a rate of requests: a table such as
// Grafana's CSV, or the JSON reply to a Prometheus range query.
package traffic

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/sim"
)

// Max file size, cell count, sample count, cell length and request rate of an export.
const (
	MaxBytes      = 64 * input.MB
	maxCells      = 5_000_000
	maxSamples    = 1_000_000
	maxValueBytes = 64  // bytes of a time or a rate
	maxRate       = 1e9 // requests per second
)

// Selection selects a series and a time range of an export. The zero value selects everything.
type Selection struct {
	Column string `key:"column" help:"The series to take, if the export has several: its name, or a part of it that no other has."`
	From   string `key:"from" help:"The start of the part to use: a time after the first sample (5m), a time of day (13:45), or a date and time."`
	To     string `key:"to" help:"The end of the part to use, written like from. For clients.rate, end before an incident: the rate recorded during one already contains its retries."`
}

// Options select the rate series of an export, its scale and its unit.
type Options struct {
	Selection
	Scale float64       `key:"scale" default:"1" above:"0" max:"1e9" help:"Multiplies every rate: 1.5 is 50% more traffic."`
	Per   time.Duration `key:"per" above:"0s" help:"The period that each number counts requests over: 1s for a rate, 5m for five-minute totals. Required if the file does not say, and its samples are whole numbers more than a second apart."`
}

// Series is a rate parsed from an export.
type Series struct {
	Rate sim.Rate      // step offsets are relative to the start of the selected range
	Span time.Duration // to the end of the last sample
	Note string        // one-line description for the user
}

// Read parses data as a time series of request rates, selected and scaled by opts. name is the file name in messages. Every
// returned error wraps an [*input.Error].
func Read(name string, data []byte, opts Options) (Series, error) {
	rec, err := parseExport(data, opts.Column)
	if err != nil {
		return Series{}, input.WrapWithFile(name, err)
	}
	err = rec.readRates(opts)
	if _, ok := errors.AsType[UnitError](err); ok {
		return Series{}, UnitError{input.WrapWithFile(name, err)}
	}
	if err != nil {
		return Series{}, input.WrapWithFile(name, err)
	}
	series, err := rec.buildSeries(opts)
	series.Note = name + ": " + series.Note
	return series, input.WrapWithFile(name, err)
}

// parseExport returns the samples of the series in data that matches column, sorted by time, with unparsed values.
func parseExport(data []byte, column string) (*recording, error) {
	if err := input.CheckSize(data, MaxBytes); err != nil {
		return nil, err
	}
	text := lineEnds.Replace(string(input.DecodeText(data)))
	read := readTable
	if jsonPrefix.MatchString(text) {
		read = readPrometheusReply
	}
	rec, err := read(text, column)
	if err != nil {
		return nil, err
	}
	return rec, rec.sortSamples()
}

var (
	lineEnds   = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	jsonPrefix = regexp.MustCompile(`^\s*((//|` + "```" + `).*\s*)*[\[{]\s*["\[\]{}]`)
)

// recording is one series of an export, before range selection and scaling.
type recording struct {
	name    string
	unit    string // unit description in Series.Note
	zoned   bool   // the times are absolute, not local wall-clock times
	samples []sample

	// heading, timeHeading and annotations are searched for the unit.
	heading, timeHeading string
	annotations          []string // text cells of the first sample row, and title rows
	commaSeparated       bool
}

type sample struct {
	at    time.Time
	text  string
	value float64 // NaN for a missing value
	line  int
}

// sortSamples sorts the samples by time, and returns an error if they do not form one time series.
func (r *recording) sortSamples() error {
	switch n := len(r.samples); {
	case n < 2:
		return newLineError(0, "%q has a sample count of %d, expected two or more: export a time range, or write the rate as a number", r.name, n)
	case n > maxSamples:
		return newLineError(0, "%q has more than %d samples: export a shorter range or a longer step", r.name, maxSamples)
	}
	slices.SortStableFunc(r.samples, func(a, b sample) int { return a.at.Compare(b.at) })
	if r.samples[len(r.samples)-1].at.Sub(r.samples[0].at) > sim.MaxDuration {
		return newLineError(r.samples[len(r.samples)-1].line, "the samples span more than the max run duration of %d days", sim.MaxDuration/day)
	}
	step := r.computeStep()
	for i, s := range r.samples[1:] {
		switch interval := s.at.Sub(r.samples[i].at); {
		case interval == 0:
			return newLineError(s.line, "two samples have the timestamp %s, expected unique timestamps. Possible causes are interleaved series, spreadsheet rounding and a daylight saving transition: export one column per series, with UTC or Unix timestamps", s.at.Format(time.DateTime))
		case !r.zoned && step < time.Hour && interval == step+time.Hour && s.at.Hour() >= 1 && s.at.Hour() <= 4:
			return newLineError(s.line, "exactly one hour is missing before %s, which may be missing data or a daylight saving transition: export timestamps with a time zone, or as Unix time", s.at.Format(time.DateTime))
		}
	}
	return nil
}

// computeStep returns the median interval between samples.
func (r *recording) computeStep() time.Duration {
	interval := make([]time.Duration, len(r.samples)-1)
	for i := range interval {
		interval[i] = r.samples[i+1].at.Sub(r.samples[i].at)
	}
	slices.Sort(interval)
	return interval[(len(interval)-1)/2]
}

// buildSeries returns the rate in the range that opts selects. Each sample applies until the next sample with a value, and the
// last for one step.
func (r *recording) buildSeries(opts Options) (Series, error) {
	step := r.computeStep()
	from, to, err := r.resolveRange(opts.Selection, step)
	if err != nil {
		return Series{}, err
	}
	out := Series{Span: to.Sub(from)}
	scale := cmp.Or(opts.Scale, 1)
	var missing gaps
	for i, s := range r.samples {
		next := s.at.Add(step)
		if i+1 < len(r.samples) {
			next = r.samples[i+1].at
		}
		start, end := max(s.at.Sub(from), 0), min(next.Sub(from), out.Span)
		switch {
		case start >= end:
		case math.IsNaN(s.value):
			missing.addInterval(start, end)
		case !(s.value*scale <= maxRate):
			return Series{}, newLineError(s.line, "the rate of %.4g requests per second exceeds the limit of %g", s.value*scale, maxRate)
		default:
			out.Rate = append(out.Rate, sim.Step{From: start, PerSecond: s.value * scale})
			if next.Sub(s.at) > step*3/2 {
				missing.addInterval(max(s.at.Sub(from)+step, 0), end)
			}
		}
	}
	if len(out.Rate) == 0 {
		return Series{}, newLineError(0, "%q has no values in the selected range: every sample is empty", r.name)
	}
	out.Rate[0].From = 0
	out.Note = fmt.Sprintf("column %q, unit %s, step %s, span %s, %s; %s", r.name, r.unit, schema.FormatDuration(step), schema.FormatDuration(out.Span), missing, out.formatRateSummary(scale))
	return out, nil
}

func (s *Series) formatRateSummary(scale float64) string {
	var requests, peak float64
	end := s.Span
	for _, step := range slices.Backward(s.Rate) {
		requests += step.PerSecond * (end - step.From).Seconds()
		peak = max(peak, step.PerSecond)
		end = step.From
	}
	text := fmt.Sprintf("%.0f requests, mean %.6g/s, peak %.6g/s", requests, requests/s.Span.Seconds(), peak)
	if scale != 1 {
		text += fmt.Sprintf(", after scaling by %g", scale)
	}
	return text
}

// gaps accumulates the count and total duration of the intervals with missing values.
type gaps struct {
	count      int
	total, end time.Duration
}

func (g *gaps) addInterval(start, end time.Duration) {
	if start >= end {
		return
	}
	if g.count == 0 || start > g.end {
		g.count++
	}
	g.total += end - start
	g.end = end
}

func (g gaps) String() string {
	switch g.count {
	case 0:
		return "no gaps"
	case 1:
		return fmt.Sprintf("1 gap of %s (the rate beside it holds)", schema.FormatDuration(g.total))
	}
	return fmt.Sprintf("%d gaps of %s in all (the rate beside each holds)", g.count, schema.FormatDuration(g.total))
}

// selectSeries returns the index of the element of names that matches column: exactly, ignoring case, or as a substring.
func selectSeries(names []string, column string) (int, error) {
	expected := strings.TrimSpace(column)
	for _, matches := range []func(name string) bool{
		func(name string) bool { return expected != "" && name == expected },
		func(name string) bool { return expected != "" && strings.EqualFold(name, expected) },
		func(name string) bool { return strings.Contains(strings.ToLower(name), strings.ToLower(expected)) },
	} {
		switch i := slices.IndexFunc(names, matches); {
		case i < 0:
		case slices.ContainsFunc(names[i+1:], matches):
			found := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !matches(name) })
			return 0, newLineError(0, "the export has %d series that match, expected 1: export their sum, or set column to %s", len(found), formatNames(found))
		default:
			return i, nil
		}
	}
	return 0, newLineError(0, "column is %q, which matches no series, expected %s", expected, formatNames(names))
}

// formatNames lists names in YAML single quotes, since they often contain double quotes.
func formatNames(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = fmt.Sprintf("'%.200s'", name)
	}
	return input.FormatList(quoted, "or")
}

// checkCellCount returns an error if n exceeds maxCells. Call it before parsing, which uses far more memory than the text.
func checkCellCount(n int) error {
	if n > maxCells {
		return newLineError(0, "the export has more than %d values: export a shorter range, a longer step or fewer series", maxCells)
	}
	return nil
}

func newLineError(line int, format string, args ...any) error {
	return &input.Error{Line: line, Message: fmt.Sprintf(format, args...)}
}
