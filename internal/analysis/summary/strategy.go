// Package summary aggregates a strategy's runs into a verdict and a confidence interval for each metric.
// Package experiment exports its types as aliases.
package summary

import (
	"encoding/json"
	"math"
	"strings"

	"example.com/retrystorm/internal/analysis/headline"
	"example.com/retrystorm/internal/engine/timeseries"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/evaluation/verdict"
)

// Strategy holds the results of one strategy over all its runs.
type Strategy struct {
	Name     string                  `json:"name"`
	Runs     int                     `json:"runs,omitempty"` // use RunCount: a stored result may omit this field
	Verdict  verdict.Verdict         `json:"verdict"`
	Verdicts map[verdict.Verdict]int `json:"verdicts"`
	// Evidence is one line with the verdict of the typical run and its measurements. Only a comparison sets it.
	Evidence   string            `json:"evidence,omitempty"`
	Metrics    map[string]Metric `json:"metrics"`
	Services   map[string]Part   `json:"services,omitempty"`   // the dependencies
	Background map[string]Part   `json:"background,omitempty"` // the background groups
	Hops       map[string]Part   `json:"hops,omitempty"`       // keyed by [metrics.FormatHopName]
	// Peaks is the histogram of peak_simultaneous over the runs, in ascending order.
	Peaks []PeakCount `json:"peaks"`

	// Typical, Timeline and Lanes describe one typical run. They are nil if the experiment did not record timelines.
	Typical  *Typical             `json:"typical_run,omitempty"`
	Timeline *timeseries.Timeline `json:"timeline,omitempty"`
	Lanes    []timeseries.Lane    `json:"lanes,omitempty"`
}

// RunCount returns the number of runs. It is less than the scenario's runs if the strategy stopped early.
func (s *Strategy) RunCount() (runs int) {
	for _, n := range s.Verdicts {
		runs += n
	}
	return runs
}

// FindMetric returns the summary of the metric at path, in any scope. See [metrics.Metric.Path].
func (s *Strategy) FindMetric(path string) (metric Metric, ok bool) {
	scope, rest, _ := strings.Cut(path, ".")
	if part, name, isScoped := strings.CutLast(rest, "."); !isScoped {
		metric, ok = s.Metrics[path]
	} else if parts := s.selectParts(metrics.Scope(scope)); parts != nil {
		metric, ok = (*parts)[part].Metrics[name]
	}
	return metric, ok
}

func (s *Strategy) setMetric(m *metrics.Metric, metric Metric) {
	if m.Scope == metrics.Main {
		s.Metrics[m.Name] = metric
		return
	}
	parts := s.selectParts(m.Scope)
	if *parts == nil {
		*parts = map[string]Part{}
	}
	if _, ok := (*parts)[m.Part]; !ok {
		(*parts)[m.Part] = Part{map[string]Metric{}}
	}
	(*parts)[m.Part].Metrics[m.Name] = metric
}

// selectParts returns the field that holds the parts of scope, or nil if there is none.
func (s *Strategy) selectParts(scope metrics.Scope) *map[string]Part {
	switch scope {
	case metrics.Dependency:
		return &s.Services
	case metrics.Background:
		return &s.Background
	case metrics.Hop:
		return &s.Hops
	default:
		return nil
	}
}

// Part holds the metric summaries of a dependency, a background group or a hop.
type Part struct {
	Metrics map[string]Metric `json:"metrics"`
}

// PeakCount is the number of runs (Runs) that had one value of peak_simultaneous (Peak).
type PeakCount = headline.PeakCount

// Typical describes the run that the charts display: the run nearest to the metric medians among those with the modal verdict.
type Typical struct {
	Run              int             `json:"run"` // zero-based index
	Verdict          verdict.Verdict `json:"verdict"`
	EndMs            float64         `json:"end_ms"`
	PeakSimultaneous int64           `json:"peak_simultaneous"`
	PeakAtMs         float64         `json:"peak_at_ms"` // the time of the last retry in the window with the peak
}

// Metric summarizes a metric over the N runs in which it exists. Low and High bound the 95% confidence interval of the mean.
type Metric struct {
	Mean   Number `json:"mean"`
	Median Number `json:"median"`
	Low    Number `json:"low"`
	High   Number `json:"high"`
	Min    Number `json:"min"`
	Max    Number `json:"max"`
	N      int    `json:"n"`
}

// Number is a value that may be missing: NaN in Go, and null in JSON.
type Number float64

// Exists reports whether n is not NaN.
func (n Number) Exists() bool { return !math.IsNaN(float64(n)) }

// MarshalJSON encodes n as a number, or as null if it is NaN.
func (n Number) MarshalJSON() ([]byte, error) {
	if !n.Exists() {
		return []byte("null"), nil
	}
	return json.Marshal(float64(n))
}

// UnmarshalJSON decodes data as a number, or sets n to NaN if data is null.
func (n *Number) UnmarshalJSON(data []byte) error {
	*n = Number(math.NaN())
	return json.Unmarshal(data, (*float64)(n))
}
