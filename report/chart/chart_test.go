package chart

import (
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/retrystorm/internal/format/units"
)

func TestTickLabelsUseRoundValuesAndUnits(t *testing.T) {
	for _, test := range []struct {
		axis     Axis
		data     []float64
		expected string
	}{
		{Axis{Unit: units.Count}, []float64{1, 3}, "0|1|2|3"},
		{Axis{Unit: units.Count}, []float64{0}, "0|1"},
		{Axis{Unit: units.Count}, []float64{139187}, "0|50k|100k|150k"},
		{Axis{Unit: units.PerSecond}, []float64{2900}, "0|1,000|2,000|3,000"},
		{Axis{Unit: units.Fraction}, []float64{0.3}, "0|10%|20%|30%"},
		{Axis{Unit: units.Milliseconds}, []float64{1900}, "0|0.5 s|1 s|1.5 s|2 s"},
		{Axis{Unit: units.Milliseconds}, []float64{3600e3}, "0|20 min|40 min|60 min"},
		{Axis{Log: true, Min: 10}, []float64{0, 20000}, "10|100|1,000|10k"},
	} {
		line := Series{X: make([]float64, len(test.data)), Y: test.data}
		var labels []string
		for _, tick := range (&Chart{Y: test.axis, Panels: []Panel{{Series: []Series{line}}}}).ComputeLayout().Plots[0].Y.Ticks {
			labels = append(labels, tick.Label)
		}
		if got := strings.Join(labels, "|"); got != test.expected {
			t.Errorf("%v in %s: got %s, expected %s", test.data, test.axis.Unit, got, test.expected)
		}
	}
}

func TestPanelsShareAxesAndAreasStack(t *testing.T) {
	newArea := func(name string, y ...float64) Series {
		return Series{Name: name, Kind: Area, X: []float64{0, 1, 2, 3}, Y: y, Steps: true}
	}
	l := (&Chart{Panels: []Panel{
		{Series: []Series{newArea("first", 1, 1, 1)}},
		{Series: []Series{newArea("first", 4, 4, 0), newArea("retries", 6, 6, 2)}},
	}}).ComputeLayout()
	if a, b := l.Plots[0].Y, l.Plots[1].Y; a.Max != 10 || b.Max != 10 {
		t.Errorf("got Y.Max %v and %v, expected the max stack total 10 for both", a.Max, b.Max)
	}
	p := &l.Plots[1]
	if got, expected := p.BuildPath(&p.Traces[0]), []Vertex{{0, 10, 6}, {2, 2, 2}, {3, 2, 2}}; !slices.Equal(got, expected) {
		t.Errorf("got path %v for the first trace, expected %v", got, expected)
	}
	if len(l.Legend) != 2 {
		t.Errorf("got legend %v, expected each name once", l.Legend)
	}
}

func TestBandSplitsAtMissingInterval(t *testing.T) {
	nan := math.NaN()
	trace := newTrace(Series{X: []float64{1, 2, 3, 4}, Y: []float64{5, 5, 5, 5}, Low: []float64{4, 3, nan, 4}, High: []float64{6, 7, nan, 6}})
	if got, expected := trace.BuildBands(), [][][2]float64{{{1, 6}, {2, 7}, {2, 3}, {1, 4}, {1, 6}}}; !reflect.DeepEqual(got, expected) {
		t.Errorf("got %v, expected %v", got, expected)
	}
}

func TestExtremeValuesYieldValidJSONAndScales(t *testing.T) {
	extremeValues := []float64{0, 1, 1 + 1e-15, -3, 0.25, 1e-12, 1e18, math.NaN(), math.Inf(1)}
	rapid.Check(t, func(t *rapid.T) {
		drawValues := func() []float64 { return rapid.SliceOfN(rapid.SampledFrom(extremeValues), 3, 3).Draw(t, "numbers") }
		s := Series{Kind: Kind(rapid.IntRange(0, int(Strips)).Draw(t, "kind")), X: drawValues(), Y: drawValues(), Low: drawValues(), High: drawValues(), Labels: []string{"a", "b", "c"}}
		l := (&Chart{
			X: Axis{Log: rapid.Bool().Draw(t, "log x")}, Y: Axis{Log: rapid.Bool().Draw(t, "log y")},
			Panels: []Panel{{Series: []Series{s}, Rules: []Rule{{At: drawValues()[0]}}, Spans: []Span{{From: drawValues()[0], To: drawValues()[0]}}}},
		}).ComputeLayout()
		if _, err := json.Marshal(l.BuildECharts()); err != nil {
			t.Fatal(err)
		}
		for _, scale := range []Scale{l.Plots[0].X, l.Plots[0].Y} {
			if scale.Min >= scale.Max || scale.Log && scale.Min <= 0 || len(scale.Ticks) > 20 {
				t.Fatalf("got scale %+v, expected Min < Max, Min > 0 if Log, and at most 20 ticks", scale)
			}
		}
	})
}

func TestAreaPathEndsAtLastFiniteValue(t *testing.T) {
	area := Series{Kind: Area, X: []float64{0, 1, 2, 3}, Y: []float64{5, math.NaN(), math.NaN()}, Steps: true}
	p := &(&Chart{Panels: []Panel{{Series: []Series{area}}}}).ComputeLayout().Plots[0]
	for _, vertex := range p.BuildPath(&p.Traces[0]) {
		if !math.IsNaN(vertex.Y) && (vertex.Y != 5 || vertex.X > 1) {
			t.Errorf("got vertex %+v, expected Y = 5 and X <= 1", vertex)
		}
	}
}

func TestRuleLabelsAreOmittedOnOverlap(t *testing.T) {
	var rules []Rule
	for _, at := range []float64{50, 10, 11, 99, 200} {
		rules = append(rules, Rule{At: at, Vertical: true, Label: "flush"})
	}
	p := (&Chart{X: Axis{Max: 100}, Panels: []Panel{{Rules: rules}}}).ComputeLayout().Plots[0]
	if len(p.Links) != 4 || len(p.Texts) != 2 || p.Texts[0].X != 10 || p.Texts[1].X != 50 {
		t.Errorf("got links %+v and texts %+v, expected 4 links and labels at 10 and 50", p.Links, p.Texts)
	}
}
