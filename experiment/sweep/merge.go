package sweep

import (
	"fmt"
	"reflect"
	"slices"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/shard"
)

// Merge combines parts, which are all shards of one sweep in any order, into the result of the unsharded sweep.
func Merge(parts []*Result) (*Result, error) {
	if len(parts) == 0 {
		return nil, input.Errorf("no shards to merge, expected at least one")
	}
	reference := findMajorityShard(parts)
	merged := *reference
	merged.Shard = shard.Unsharded
	merged.Points = nil
	seen := make([]*Result, reference.Shard.Count)
	for _, part := range parts {
		if err := part.checkShard(reference, seen); err != nil {
			return nil, input.WrapWithFile(part.file, err)
		}
		seen[part.Shard.Index-1] = part
		merged.Points = append(merged.Points, part.Points...)
	}
	var missing []string
	for i := range seen {
		if seen[i] == nil {
			missing = append(missing, shard.Shard{Index: i + 1, Count: len(seen)}.String())
		}
	}
	if len(missing) > 0 {
		return nil, input.Errorf("the input files are missing shard %s", input.FormatList(missing, "and"))
	}
	slices.SortFunc(merged.Points, comparePointsByIndex)
	return &merged, nil
}

// findMajorityShard returns a shard of the most frequent sweep in parts, so that an error names the outlier.
func findMajorityShard(parts []*Result) *Result {
	type sweep struct {
		id, version string
		shards      int
	}
	counts := map[sweep]int{}
	maxCount := 0
	best := parts[0]
	for _, part := range parts {
		identity := sweep{part.ID, part.Version, part.Shard.Count}
		counts[identity]++
		if counts[identity] > maxCount {
			maxCount = counts[identity]
			best = part
		}
	}
	return best
}

// checkShard validates that r is complete, belongs to the same sweep as reference, and is not already in seen.
func (r *Result) checkShard(reference *Result, seen []*Result) error {
	if mismatch := reference.describeMismatch(r); mismatch != "" {
		return input.Errorf("is from another sweep than %s: %s", reference.file, mismatch)
	}
	if r.Shard.Count != reference.Shard.Count {
		return input.Errorf("is shard %s, expected the same shard count as %s, which is shard %s", r.Shard, reference.file, reference.Shard)
	}
	if other := seen[r.Shard.Index-1]; other != nil {
		return input.Errorf("duplicates shard %s from %s", r.Shard, other.file)
	}
	if missing := r.Missing(); len(missing) > 0 {
		return input.Errorf("shard %s is incomplete: %d of its points are missing, the first at %s", r.Shard, len(missing), r.Label(missing[0]))
	}
	return nil
}

// describeMismatch returns the reason why other belongs to a different sweep than r, or "" if the sweep is the same.
func (r *Result) describeMismatch(other *Result) string {
	switch {
	case !reflect.DeepEqual(r.Axes, other.Axes):
		return "the varied keys or their values differ, expected identical --vary arguments"
	case r.Scenario.Seed != other.Scenario.Seed:
		return fmt.Sprintf("seed is %d, expected %d", other.Scenario.Seed, r.Scenario.Seed)
	case r.Scenario.Runs != other.Scenario.Runs:
		return fmt.Sprintf("runs is %d, expected %d", other.Scenario.Runs, r.Scenario.Runs)
	case r.Version != other.Version:
		return fmt.Sprintf("version is %s, expected %s", input.Quote(other.Version), input.Quote(r.Version))
	case r.ID != other.ID || len(r.Scenario.Strategies) != len(other.Scenario.Strategies):
		// Builds without a commit have the same Version.
		return fmt.Sprintf("id is %s, expected %s: the scenario differs, or another build of simulate saved it", input.Quote(other.ID), input.Quote(r.ID))
	}
	return ""
}
