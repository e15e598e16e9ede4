package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/limits"
	"example.com/retrystorm/internal/engine/timeseries"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/sim"
)

// Validation limits that [ReadResults] applies to a saved result.
const (
	// maxObjects bounds memory use, since a 2-byte empty JSON object can decode to hundreds of bytes.
	maxObjects = 1_000_000
	// maxValue exceeds any count, and any time in milliseconds, that a run can produce.
	maxValue = 1e30
	// maxReplicaRows is the max number of rows into which a timeline groups replicas.
	maxReplicaRows = 24
)

const (
	keyOrderAdvice = "key order in scenario is significant, so do not sort the keys"
	saveCommand    = "simulate SCENARIO -o result.json"
)

// ReadResults decodes data, the JSON of a saved comparison: one result, or an array of results. It validates every field that
// [Comparison] depends on. name prefixes error messages, and every error is an input error.
func ReadResults(name string, data []byte) ([]*experiment.Result, error) {
	results, err := decodeResults(data)
	return results, input.WrapWithFile(name, err)
}

func decodeResults(data []byte) ([]*experiment.Result, error) {
	if err := input.CheckSize(data, limits.ResultBytes); err != nil {
		return nil, err
	}
	data = input.DecodeText(data)
	if objectCount := bytes.Count(data, []byte("{")); objectCount > maxObjects {
		return nil, input.Errorf("the file contains %s, expected at most %s, the limit for a saved result",
			formatCount(objectCount, "JSON object"), formatCount(maxObjects, "object"))
	}
	// Decoding into zero-size structs counts the array's elements without allocating them.
	var objects []struct{}
	if json.Unmarshal(data, &objects) != nil || len(objects) == 0 || len(objects) > maxObjects {
		r, err := decodeResult(data)
		return []*experiment.Result{r}, err
	}
	var set []json.RawMessage
	if err := json.Unmarshal(data, &set); err != nil {
		return nil, err
	}
	results := make([]*experiment.Result, len(set))
	for i, saved := range set {
		var err error
		results[i], err = decodeResult(saved)
		if err != nil {
			return nil, input.Errorf("result %d of %d: %v", i+1, len(set), err)
		}
	}
	return results, nil
}

func decodeResult(data []byte) (*experiment.Result, error) {
	// Check the format first, since a newer format may change any other field.
	var head struct {
		Format  int
		Kind    any
		Summary *struct{}
	}
	err := json.Unmarshal(data, &head)
	var syntax *json.SyntaxError
	switch {
	case errors.As(err, &syntax):
		return nil, &input.Error{Line: 1 + bytes.Count(data[:syntax.Offset], []byte("\n")),
			Message: "invalid JSON (" + err.Error() + "), expected a complete result file, as written by -o result.json"}
	case head.Format > experiment.Format:
		return nil, input.Errorf("format is %d, from a newer version of simulate, expected at most %d", head.Format, experiment.Format)
	case head.Kind == "sweep":
		return nil, input.Errorf(`kind is "sweep", expected the result of a comparison; render a sweep with simulate merge`)
	case head.Format < 0:
		return nil, input.Errorf("format is %d, expected a value from 1 to %d", head.Format, experiment.Format)
	case head.Format == 0:
		return nil, input.Errorf("format is missing or 0, expected the result of a comparison, as written by %s", saveCommand)
	case head.Summary == nil:
		return nil, input.Errorf("summary is missing, expected the result of a comparison, as written by %s", saveCommand)
	}
	var r experiment.Result
	err = json.Unmarshal(data, &r)
	if err == nil {
		err = checkResult(&r)
	}
	if typeError, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s is a JSON %s, expected type %s", typeError.Field, typeError.Value, typeError.Type)
	}
	if err != nil {
		return nil, input.Errorf("invalid result: %v", err)
	}
	r.Scenario.Notes = r.Notes
	return &r, nil
}

func checkResult(r *experiment.Result) error {
	if r.Scenario == nil {
		return errors.New("scenario is missing, expected an object")
	}
	if len(r.Strategies) != len(r.Scenario.Strategies) {
		return fmt.Errorf("strategies has %d elements, expected %d as in scenario.strategies", len(r.Strategies), len(r.Scenario.Strategies))
	}
	for i, expected := range r.Scenario.Strategies {
		config, err := r.Scenario.ConfigFor(i)
		if err != nil {
			return err
		}
		if r.Strategies[i].Name != expected.Name {
			return fmt.Errorf("strategies[%d].name is %s, expected %s as in scenario.strategies; %s",
				i, input.Quote(r.Strategies[i].Name), input.Quote(expected.Name), keyOrderAdvice)
		}
		if err := checkStrategy(&r.Strategies[i], config, r.Scenario.Runs); err != nil {
			return fmt.Errorf("strategy %s: %w", input.Quote(expected.Name), err)
		}
	}
	return nil
}

func checkStrategy(s *experiment.Strategy, config *sim.Config, runs int) error {
	if !slices.Contains(verdict.All, s.Verdict) {
		return fmt.Errorf("verdict is %s, expected one of %v", input.Quote(string(s.Verdict)), verdict.All)
	}
	for _, metric := range requiredMetrics {
		if _, ok := s.Metrics[metric]; !ok {
			return fmt.Errorf("metrics.%s is missing, expected a summary", metric)
		}
	}
	for _, m := range metrics.ListForConfig(config) {
		if err := checkSummary(getSummaryOrNaN(s.FindMetric(m.Path())), runs); err != nil {
			return fmt.Errorf("metric %s: %w", m.Path(), err)
		}
	}
	switch {
	case s.Timeline == nil && s.Typical == nil:
		return nil
	case s.Timeline == nil:
		return errors.New("timeline is missing, expected an object because typical_run is set")
	case s.Typical == nil:
		return errors.New("typical_run is missing, expected an object because timeline is set")
	}
	if maxEndMs := 2*sim.Milliseconds(config.Duration) + 1; s.Typical.EndMs < 0 || s.Typical.EndMs > maxEndMs {
		return fmt.Errorf("typical_run.end_ms is %v, expected a value from 0 to %v", s.Typical.EndMs, maxEndMs)
	}
	return errors.Join(checkTimeline(s.Timeline, config), checkLanes(s.Lanes))
}

// checkSummary validates f, the summary of one metric over at most runCount runs.
func checkSummary(f experiment.MetricSummary, runCount int) error {
	switch {
	case f.N < 0 || f.N > runCount:
		return fmt.Errorf("n is %d, expected a value from 0 to %d", f.N, runCount)
	case f.N > 0 && !f.Mean.Exists():
		return fmt.Errorf("mean is null, expected a number because n is %d", f.N)
	case f.N == 0 && f.Mean.Exists():
		return fmt.Errorf("mean is %g, expected null because n is 0", f.Mean)
	}
	return cmp.Or(
		checkValueRange("mean", float64(f.Mean)), checkValueRange("median", float64(f.Median)),
		checkValueRange("the absolute value of low", math.Abs(float64(f.Low))), checkValueRange("high", float64(f.High)),
		checkValueRange("min", float64(f.Min)), checkValueRange("max", float64(f.Max)),
	)
}

// checkValueRange returns an error that names key unless each of values is NaN or in [0, maxValue].
func checkValueRange(key string, values ...float64) error {
	if i := slices.IndexFunc(values, func(v float64) bool { return v < 0 || v > maxValue }); i >= 0 {
		return fmt.Errorf("%s is %g, expected a value from 0 to %g", key, values[i], maxValue)
	}
	return nil
}

// checkTimelineDimensions validates t.StepMs and the step count of t, and checks that t.Services has serviceCount elements.
func checkTimelineDimensions(t *timeseries.Timeline, serviceCount int) error {
	leading := t.StepMs
	for leading >= 10 && leading%10 == 0 {
		leading /= 10
	}
	switch maxStepMs := sim.MaxDuration.Milliseconds(); {
	case leading != 1 && leading != 5 || t.StepMs > maxStepMs:
		return fmt.Errorf("timeline.step_ms is %d, expected 1 or 5 times a power of 10, at most %d", t.StepMs, maxStepMs)
	case len(t.First) > timeseries.MaxSteps:
		return fmt.Errorf("timeline has %d steps, expected at most %d", len(t.First), timeseries.MaxSteps)
	case len(t.Services) != serviceCount:
		return fmt.Errorf("timeline.services has %d elements, expected %d as in scenario", len(t.Services), serviceCount)
	}
	return nil
}

func checkTimeline(t *timeseries.Timeline, config *sim.Config) error {
	if err := checkTimelineDimensions(t, len(config.Dependencies)+1); err != nil {
		return err
	}
	stepCount := len(t.First)
	if err := checkSeriesFields(t, stepCount, &t.First, &t.Retries, &t.Succeeded, &t.Simultaneous, &t.LatencyMaxMs, &t.LatencySumMs); err != nil {
		return fmt.Errorf("timeline: %w", err)
	}
	for i, expected := range config.Services() {
		if err := checkServiceTimeline(&t.Services[i], expected.Name, stepCount); err != nil {
			return fmt.Errorf("timeline.services[%d]: %w", i, err)
		}
	}
	return nil
}

func checkServiceTimeline(s *timeseries.ServiceTimeline, expectedName string, stepCount int) error {
	if s.Name != expectedName {
		return fmt.Errorf("name is %s, expected %s as in scenario; %s", input.Quote(s.Name), input.Quote(expectedName), keyOrderAdvice)
	}
	if len(s.Replicas) > maxReplicaRows {
		return fmt.Errorf("replicas has %d elements, expected at most %d", len(s.Replicas), maxReplicaRows)
	}
	for i := range s.Replicas {
		if err := checkReplicaTimeline(&s.Replicas[i], stepCount); err != nil {
			return fmt.Errorf("replicas[%d]: %w", i, err)
		}
	}
	return checkSeriesFields(s, stepCount, &s.Arrived, &s.Useful, &s.Wasted, &s.Queue)
}

func checkReplicaTimeline(row *timeseries.ReplicaTimeline, stepCount int) error {
	switch {
	case row.First < 0 || row.First > sim.MaxReplicas:
		return fmt.Errorf("first is %d, expected a value from 0 to %d", row.First, sim.MaxReplicas)
	case row.Count < 1 || row.Count > sim.MaxReplicas:
		return fmt.Errorf("count is %d, expected a value from 1 to %d", row.Count, sim.MaxReplicas)
	}
	return checkSeriesFields(row, stepCount, &row.Arrived, &row.Up, &row.Ejected, &row.Down)
}

// checkSeriesFields checks that each []float64 field of *structPointer has stepCount values in [0, maxValue]. A field may be
// nil unless its address is in required.
func checkSeriesFields(structPointer any, stepCount int, required ...*[]float64) error {
	for field, value := range reflect.ValueOf(structPointer).Elem().Fields() {
		series, ok := reflect.TypeAssert[*[]float64](value.Addr())
		if !ok || *series == nil && !slices.Contains(required, series) {
			continue
		}
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if len(*series) != stepCount {
			return fmt.Errorf("%s has %d elements, expected %d as in timeline.first", key, len(*series), stepCount)
		}
		if err := checkValueRange("an element of "+key, *series...); err != nil {
			return err
		}
	}
	return nil
}

func checkLanes(lanes []timeseries.Lane) error {
	for i, lane := range lanes {
		if len(lane.Attempts) > timeseries.MaxLaneAttempts {
			return fmt.Errorf("lanes[%d].attempts has %d elements, expected at most %d", i, len(lane.Attempts), timeseries.MaxLaneAttempts)
		}
		var err error
		for _, m := range lane.Attempts {
			err = cmp.Or(err, checkValueRange("sent_ms", m.SentMs))
			if m.EndedMs != nil {
				err = cmp.Or(err, checkValueRange("ended_ms", *m.EndedMs))
			}
		}
		for _, end := range lane.GaveUp {
			err = cmp.Or(err, checkValueRange("at_ms", end.AtMs))
		}
		if err != nil {
			return fmt.Errorf("lanes[%d]: %w", i, err)
		}
	}
	return nil
}
