package sweep

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/shard"
	"example.com/retrystorm/scenarios"
)

// formatVersion is the version of the JSON encoding of [Result].
const formatVersion = 1

const resultKind = "sweep"

// Result is a sweep, or one shard of it. It round-trips through JSON.
type Result struct {
	Format  int    `json:"format"`
	Kind    string `json:"kind"`
	ID      string `json:"id"` // the same in every shard of one sweep
	Version string `json:"version,omitempty"`
	// Command is the command line that reproduces the unsharded sweep, if the caller records one.
	Command  []string            `json:"command,omitempty"`
	Shard    shard.Shard         `json:"shard"`
	Axes     []Axis              `json:"axes"`
	Notes    []string            `json:"notes,omitempty"` // warnings about estimated inputs and the effects of the varied keys
	Scenario *scenarios.Scenario `json:"scenario"`        // before any key is varied
	Points   []Point             `json:"points"`          // sorted by Index
	// Overrides lists the strategies that override a varied key. Their metrics use the overriding value at every point.
	Overrides []scenarios.UnappliedSetting `json:"overrides,omitempty"`

	file string // the name passed to Decode, for error messages
}

// Point is one combination of the axes' values.
type Point struct {
	Index      int      `json:"index"`  // index in the unsharded sweep; see [Result.Position]
	Values     []string `json:"values"` // one for each axis
	Strategies []Cell   `json:"strategies"`
}

// Cell is the result of one strategy at one point.
type Cell struct {
	experiment.Strategy
	Runs int `json:"runs"`
	// Problem is the reason for missing metrics: the scenario is invalid at this point, or a run exceeded a limit.
	Problem string `json:"problem,omitempty"`
}

func comparePointsByIndex(a, b Point) int { return cmp.Compare(a.Index, b.Index) }

func (r *Result) buildPoint(index int, cell func(strategy int) Cell) Point {
	p := Point{Index: index}
	for _, setting := range buildSettings(r.Axes, index) {
		p.Values = append(p.Values, setting.Value)
	}
	for i, s := range r.Scenario.Strategies {
		p.Strategies = append(p.Strategies, cell(i))
		p.Strategies[i].Name = s.Name
	}
	return p
}

// Label returns the settings at a point index as text: "service.workers=10, policy.base=1s".
func (r *Result) Label(point int) string { return formatLabel(r.Axes, point) }

// Position returns the index into each axis's Values for a point index. The last axis varies fastest.
func (r *Result) Position(point int) []int { return computeValueIndexes(r.Axes, point) }

func formatLabel(axes []Axis, point int) string {
	var parts []string
	for _, setting := range buildSettings(axes, point) {
		parts = append(parts, setting.Key+"="+setting.Value)
	}
	return strings.Join(parts, ", ")
}

// Size returns the number of points in the unsharded sweep.
func (r *Result) Size() int {
	n := 1
	for _, axis := range r.Axes {
		n *= len(axis.Values)
	}
	return n
}

// Missing returns the indexes of the points that are assigned to r.Shard and are not in r.Points.
func (r *Result) Missing() (missing []int) {
	present := make([]bool, r.Size())
	for _, p := range r.Points {
		present[p.Index] = true
	}
	for index := range present {
		if r.Shard.ContainsPoint(index) && !present[index] {
			missing = append(missing, index)
		}
	}
	return missing
}

// Decode parses and validates the JSON of a Result. name is the file name for error messages.
func Decode(name string, data []byte) (*Result, error) {
	r, err := decodeJSON(input.DecodeText(data))
	if err != nil {
		return nil, input.WrapWithFile(name, err)
	}
	r.file = name
	return r, nil
}

func decodeJSON(data []byte) (*Result, error) {
	var head struct {
		Format int
		Kind   string
	}
	switch err := json.NewDecoder(bytes.NewReader(data)).Decode(&head); {
	case errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF):
		return nil, input.Errorf("is truncated: unexpected end of JSON after %d bytes. Rerun the sweep or copy the file again", len(data))
	case err != nil && bytes.HasPrefix(data, []byte("{")):
		return nil, input.Errorf("is corrupt or truncated: %v", err)
	case err != nil || head.Kind != resultKind:
		return nil, input.Errorf("is not the JSON of a sweep, expected an object whose kind is %q: generate one with sweep -o FILE.json", resultKind)
	case head.Format > formatVersion:
		return nil, input.Errorf("format is %d, from a newer version of simulate, expected at most %d", head.Format, formatVersion)
	}
	var r Result
	err := json.Unmarshal(data, &r)
	if err == nil {
		err = r.validateResult()
	}
	if err != nil {
		return nil, input.Errorf("is corrupt: %v", err)
	}
	return &r, nil
}

// validateResult rejects a result that [Run] cannot have produced.
func (r *Result) validateResult() error {
	n, err := countPoints(r.Axes)
	if err := cmp.Or(err, r.Shard.Validate()); err != nil {
		return err
	}
	if r.Scenario == nil {
		return input.Errorf("the key scenario is missing or null, expected an object")
	}
	if r.Format != formatVersion {
		return input.Errorf("format is %d, expected %d", r.Format, formatVersion)
	}
	last := -1
	for _, p := range r.Points {
		if p.Index <= last || p.Index >= n || !r.Shard.ContainsPoint(p.Index) {
			return input.Errorf("point index %d is invalid, expected an index above %d and below %d that belongs to shard %s", p.Index, last, n, r.Shard)
		}
		expected := r.buildPoint(p.Index, func(int) Cell { return Cell{} })
		complete := slices.EqualFunc(p.Strategies, expected.Strategies, func(got, expected Cell) bool {
			return got.Name == expected.Name && (got.Problem != "" || got.Runs > 0 && len(got.Metrics) > 0)
		})
		last = p.Index
		if !complete || !slices.Equal(p.Values, expected.Values) {
			return input.Errorf("the point at %s is incomplete, expected a value for each axis and a result for each strategy", r.Label(p.Index))
		}
	}
	return nil
}
