// Package shard identifies one partition of a sweep that is distributed over several machines.
package shard

import (
	"fmt"
	"strconv"
	"strings"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/limits"
)

// Shard is one of Count partitions of a sweep. Index starts at 1. Points are assigned round-robin, so that slow points are
// distributed evenly.
type Shard struct {
	Index int `json:"index"`
	Count int `json:"count"`
}

// Unsharded is the only shard of an unsharded sweep.
var Unsharded = Shard{1, 1}

// Parse parses text of the form INDEX/COUNT, such as "2/8".
func Parse(text string) (Shard, error) {
	var s Shard
	index, count, _ := strings.Cut(text, "/")
	s.Index, _ = strconv.Atoi(strings.TrimSpace(index))
	s.Count, _ = strconv.Atoi(strings.TrimSpace(count))
	if s.Validate() != nil {
		return s, input.Errorf("%s is not a shard: expected INDEX/COUNT such as 2/8, with 1 <= INDEX <= COUNT <= %d", input.Quote(text), limits.SweepPoints)
	}
	return s, nil
}

// String formats s as INDEX/COUNT.
func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, s.Count) }

// ContainsPoint reports whether point, a 0-based index of a sweep point, is assigned to s.
func (s Shard) ContainsPoint(point int) bool { return point%s.Count == s.Index-1 }

// Validate returns an error unless 1 <= Index <= Count <= limits.SweepPoints.
func (s Shard) Validate() error {
	if s.Index < 1 || s.Index > s.Count || s.Count > limits.SweepPoints {
		return input.Errorf("shard %s is invalid, expected 1 <= index <= count <= %d", s, limits.SweepPoints)
	}
	return nil
}
