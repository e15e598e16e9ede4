package sweep

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"

	"example.com/retrystorm/internal/analysis/keyrange"
	"example.com/retrystorm/internal/analysis/runner"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/limits"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/scenarios"
)

// modelRevision is part of a sweep's ID. Increment it in any release that changes the metrics or verdicts of a scenario, so
// that shards from earlier releases cannot be merged or resumed with new ones.
const modelRevision = 3

// grid contains the properties of a sweep that are computed before any run.
type grid struct {
	id        string
	notes     []string
	overrides []scenarios.UnappliedSetting
	points    []gridPoint
}

type gridPoint struct {
	runs          int
	validationErr error // nil if the scenario is valid at this point
}

// newGrid validates the scenario at every point without running it. It rejects an axis value that is invalid at every point,
// and records the error of any other invalid combination in its gridPoint.
func newGrid(ctx context.Context, sc *scenarios.Scenario, axes []Axis) (*grid, error) {
	n, err := countPoints(axes)
	if err != nil {
		return nil, err
	}
	rows := n * len(sc.Strategies)
	if valueCount := rows * len(metrics.ListForConfig(&sc.Config)); valueCount > limits.SweepMetricValues {
		return nil, input.Errorf("the sweep has %d metric values, above the limit of %d: use fewer points or strategies", valueCount, limits.SweepMetricValues)
	}
	g := &grid{points: make([]gridPoint, n)}
	err = runner.ForEach(ctx, n, func(_ context.Context, i int) error {
		pointScenario, err := sc.WithSweepPoint(buildSettings(axes, i)...)
		switch {
		case err != nil:
			g.points[i].validationErr = err
		case !slices.EqualFunc(pointScenario.Strategies, sc.Strategies, func(a, b scenarios.Strategy) bool { return a.Name == b.Name }):
			return input.Errorf("%s changes the list of strategies, expected the same strategies at every point", formatLabel(axes, i))
		default:
			g.points[i].runs = pointScenario.Runs
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := g.checkValuesAndRunCount(axes, len(sc.Strategies)); err != nil {
		return nil, err
	}
	if err := g.checkIncidentsHaveEffect(sc, axes); err != nil {
		return nil, err
	}
	return g, g.setIDAndNotes(sc, axes)
}

// checkIncidentsHaveEffect rejects a sweep in which every valid point has an incident with no effect.
func (g *grid) checkIncidentsHaveEffect(sc *scenarios.Scenario, axes []Axis) (err error) {
	for i, p := range g.points {
		if p.validationErr == nil {
			if _, err = sc.With(buildSettings(axes, i)...); err == nil {
				return nil
			}
		}
	}
	return err
}

func (g *grid) checkValuesAndRunCount(axes []Axis, strategies int) error {
	type value struct{ axis, valueIndex int }
	isValid := map[value]bool{}
	runs := 0
	for i, p := range g.points {
		runs += p.runs * strategies
		for axis, valueIndex := range computeValueIndexes(axes, i) {
			isValid[value{axis, valueIndex}] = isValid[value{axis, valueIndex}] || p.validationErr == nil
		}
	}
	for i, p := range g.points {
		for axis, valueIndex := range computeValueIndexes(axes, i) {
			if !isValid[value{axis, valueIndex}] {
				return fmt.Errorf("at %s: %w", formatLabel(axes, i), p.validationErr)
			}
		}
	}
	if runs > limits.SweepRuns {
		return input.Errorf("the sweep has %d runs, above the limit of %d: use fewer points, strategies or runs", runs, limits.SweepRuns)
	}
	return nil
}

// setIDAndNotes sets g.id, g.notes and g.overrides. The ID hashes sc and axes, and also the scenarios at the first and last
// valid points, because files that resolve to equal scenarios may differ in which strategies a varied key affects.
func (g *grid) setIDAndNotes(sc *scenarios.Scenario, axes []Axis) error {
	var valid []int
	for i, p := range g.points {
		if p.validationErr == nil {
			valid = append(valid, i)
		}
	}
	first, errFirst := sc.WithSweepPoint(buildSettings(axes, valid[0])...)
	last, errLast := sc.WithSweepPoint(buildSettings(axes, valid[len(valid)-1])...)
	if err := cmp.Or(errFirst, errLast); err != nil {
		return err
	}
	data, err := json.Marshal([]any{modelRevision, sc, axes, first, last})
	sum := sha256.Sum256(data)
	g.id = hex.EncodeToString(sum[:8])
	g.notes = append(sc.Caveats(), keyrange.ListAddedNotes(sc, first, last)...)
	g.overrides = slices.DeleteFunc(last.UnappliedSettings(), func(u scenarios.UnappliedSetting) bool { return !u.Overridden })
	return err
}
