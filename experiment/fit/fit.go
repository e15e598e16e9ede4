// Package fit builds a scenario from measurements of a real service, and validates it against them.
//
// A load test is split into stages of constant load (stages.go), and some stages are held out. The service parameters are
// estimated from the others, per request (requests.go) or from each stage's totals (totals.go). The scenario is then rendered,
// parsed, and simulated under the load of every stage (replay.go). Traces (traces.go) and histograms (times.go) are rendered
// and validated in the same way.
package fit

import (
	"context"
	"io"
	"slices"
	"time"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/importer/measure"
)

// File is a file of measurements. Its format is detected from its content.
type File struct {
	Name string
	io.Reader
}

// Options configures [Run]. The zero value is valid.
type Options struct {
	// Metric is the name of a histogram, with any labels to match, or of a table column.
	Metric string
	// Unit is the time unit of values whose file specifies no unit.
	Unit time.Duration
	// Service is the traced entry service. The default is the root service of the most traces.
	Service string
	// Progress, if set, is called as files are read and models are checked.
	Progress func(done, total int)
}

// Kind is the type of the input measurements.
type Kind string

// Values of [Kind], the type of the input measurements.
const (
	LoadTests Kind = "load tests"
	Latencies Kind = "latencies"
	Traces    Kind = "traces"
)

// Result contains a fitted scenario and its validation against the measurements.
type Result struct {
	Kind    Kind     `json:"kind"`
	Sources []Source `json:"sources"`
	// Scenario is self-contained YAML with comments. It references no file.
	Scenario string  `json:"scenario"`
	Values   []Value `json:"values"`
	// Capacity is in attempts per second, or 0 if unknown. It is a lower bound unless Saturated is set.
	Capacity  float64 `json:"capacity"`
	Saturated bool    `json:"saturated"`
	// Margin is the relative sampling error of Capacity at 95% confidence, or 0 if unknown.
	Margin float64 `json:"capacity_margin,omitempty"`
	// Levels is sorted by ascending load.
	Levels   []Level  `json:"levels"`
	Warnings []string `json:"warnings,omitempty"`
}

// Source identifies an input file and its detected format.
type Source struct {
	Name   string `json:"name"`
	Format string `json:"format"`
}

// Basis is the provenance of a value.
type Basis string

// Values of [Basis], the provenance of a [Value].
const (
	Measured Basis = "measured" // read directly from the files
	Inferred Basis = "inferred" // derived from the files, assuming the model structure
	Assumed  Basis = "assumed"  // a default; the files have no data for it
)

// Value is one key of the scenario.
type Value struct {
	Key    string `json:"key"`
	Text   string `json:"value"` // as YAML
	Basis  Basis  `json:"basis"`
	Reason string `json:"why"`
}

// Level pairs the measured and the simulated metrics at one load.
type Level struct {
	Source   string  `json:"source"`
	Requests float64 `json:"requests"`
	// Offered is the arrival rate in requests per second, or 0 if unknown.
	Offered float64 `json:"offered"`
	// Users is the number of clients of a closed load, and 0 for an open one.
	Users     int          `json:"users,omitempty"`
	HeldOut   bool         `json:"held_out"`
	Measured  MetricValues `json:"measured"`
	Simulated MetricValues `json:"simulated"`
	// MismatchedMetrics lists the names of the metrics whose measured and simulated values differ by more than sampling noise plus their
	// tolerance.
	MismatchedMetrics []string `json:"misses,omitempty"`
}

// MetricValues contains the metrics compared at each load. Latencies cover only successful requests. An unknown value is NaN.
type MetricValues struct {
	Throughput experiment.Number `json:"throughput"` // successes per second
	Failed     experiment.Number `json:"failed"`     // fraction of requests
	MeanMs     experiment.Number `json:"latency_mean_ms"`
	P50Ms      experiment.Number `json:"latency_p50_ms"`
	P99Ms      experiment.Number `json:"latency_p99_ms"`
}

// CountMismatchedLevels returns the number of levels with at least one mismatched metric.
func (r *Result) CountMismatchedLevels() (n int) {
	for _, l := range r.Levels {
		n += min(len(l.MismatchedMetrics), 1)
	}
	return n
}

// IsPoorFit reports whether a metric is mismatched at the highest load, or at more than 20% of r.Levels.
func (r *Result) IsPoorFit() bool {
	return len(r.Levels[len(r.Levels)-1].MismatchedMetrics) > 0 || 5*r.CountMismatchedLevels() > len(r.Levels)
}

// FindLongestMatchingRange returns the longest sequence of consecutive levels without a mismatched metric.
func (r *Result) FindLongestMatchingRange() (longest []Level) {
	from := 0
	for i, l := range r.Levels {
		if len(l.MismatchedMetrics) > 0 {
			from = i + 1
		} else if i+1-from > len(longest) {
			longest = r.Levels[from : i+1]
		}
	}
	return longest
}

// IsSupportedFormat reports whether data contains load test results, a Prometheus histogram or traces.
func IsSupportedFormat(data []byte) bool { return measure.IsSupportedFormat(data) }

// Run fits one scenario to all files, which must be of one [Kind]. It returns an error for invalid input.
func Run(ctx context.Context, files []File, opts Options) (*Result, error) {
	if len(files) == 0 {
		return nil, input.Errorf("got 0 measurement files, expected at least 1")
	}
	reportProgress := func(done int) {
		if opts.Progress != nil {
			opts.Progress(done, len(files)+1)
		}
	}
	result := &Result{}
	var parsed []*measure.File
	for i, f := range files {
		reportProgress(i)
		file, err := measure.Read(f.Name, contextReader{ctx, f.Reader}, measure.Options{Metric: opts.Metric, Unit: opts.Unit})
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err != nil {
			return nil, err
		}
		parsed = append(parsed, file)
		if detectKind(file) != detectKind(parsed[0]) {
			return nil, input.Errorf("%s contains %s and %s contains %s, expected one kind of measurement: fit each kind separately", parsed[0].Name, detectKind(parsed[0]), f.Name, detectKind(file))
		}
		if err := measure.CheckMemoryLimit(parsed); err != nil {
			return nil, err
		}
		result.Sources = append(result.Sources, Source{f.Name, file.Format})
	}
	reportProgress(len(files))
	result.Kind = detectKind(parsed[0])
	var err error
	switch result.Kind {
	case LoadTests:
		err = result.fitLoadTests(ctx, parsed)
	case Traces:
		err = result.fitTraces(ctx, parsed, opts.Service)
	case Latencies:
		err = result.fitLatencies(ctx, parsed)
	}
	if err != nil {
		return nil, err
	}
	reportProgress(len(files) + 1)
	return result, nil
}

func detectKind(f *measure.File) Kind {
	switch {
	case f.LoadTest != nil:
		return LoadTests
	case f.Times != nil:
		return Latencies
	}
	return Traces
}

func (r *Result) addWarning(text string) {
	if !slices.Contains(r.Warnings, text) {
		r.Warnings = append(r.Warnings, text)
	}
}

// contextReader is an io.Reader that returns ctx.Err() after ctx is done.
type contextReader struct {
	ctx context.Context //nolint:containedctx // It lives for one call of measure.Read.
	io.Reader
}

func (r contextReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
