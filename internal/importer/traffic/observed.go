package traffic

import (
	"fmt"
	"math"
	"time"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/sim"
)

// Observed contains the time series measured during an incident, for comparison with a run. Each field may be empty.
type Observed struct {
	Attempts  sim.Rate  `key:"attempts" min:"0" max:"1e9" unit:"attempts/s" help:"The attempts a second that all clients sent, in any form that clients.rate takes."`
	Successes sim.Rate  `key:"successes" min:"0" max:"1e9" unit:"requests/s" help:"The requests a second that succeeded for the compared clients, in any form that clients.rate takes."`
	Latency   Latencies `key:"latency" help:"The mean latency of those successes: a duration, steps such as [[0s, 40ms], [20s, 900ms]], or a monitoring export as {file: export.csv}."`
}

// CountSteps returns the total step count of all series.
func (o *Observed) CountSteps() int { return len(o.Attempts) + len(o.Successes) + len(o.Latency) }

// Latencies is a step function of mean latency, sorted by From.
type Latencies []LatencyStep

// LatencyStep is one step of Latencies: Mean applies starting at From. Mean is 0 for a missing sample, as when no request
// succeeded.
type LatencyStep struct{ From, Mean time.Duration }

// LatencyOptions select the latency series of an export and its unit.
type LatencyOptions struct {
	Selection
	Unit Unit `key:"unit" choices:"s,ms,us,ns" help:"The unit of numbers that have none, if the heading does not give it."`
}

// Unit is a time unit suffix such as "ms", or empty.
type Unit string

// ParseDuration returns the duration of one unit u, or 0 if u is empty.
func (u Unit) ParseDuration() time.Duration {
	duration, _ := time.ParseDuration("1" + string(u))
	return duration
}

// ReadLatency parses data as a time series of mean latency, selected by opts. note describes the parsed series, and name is the
// file name in messages. Every returned error is an [*input.Error].
func ReadLatency(name string, data []byte, opts LatencyOptions) (_ Latencies, note string, err error) {
	rec, err := parseExport(data, opts.Column)
	if err != nil {
		return nil, "", input.WrapWithFile(name, err)
	}
	if err := rec.readLatencies(opts.Unit.ParseDuration()); err != nil {
		return nil, "", input.WrapWithFile(name, err)
	}
	step := rec.computeStep()
	from, to, err := rec.resolveRange(opts.Selection, step)
	if err != nil {
		return nil, "", input.WrapWithFile(name, err)
	}
	var steps Latencies
	var maxMean time.Duration
	for _, s := range rec.samples {
		if !s.at.Before(to) {
			break
		}
		if !s.at.After(from) {
			steps = nil
		}
		var mean time.Duration
		if !math.IsNaN(s.value) {
			mean = time.Duration(math.Round(s.value * float64(time.Millisecond)))
		}
		steps = append(steps, LatencyStep{max(s.at.Sub(from), 0), mean})
	}
	for _, s := range steps {
		maxMean = max(maxMean, s.Mean)
	}
	return steps, fmt.Sprintf("%s: column %q, step %s, span %s, highest mean latency %s", name, rec.name, step, to.Sub(from), maxMean), nil
}
