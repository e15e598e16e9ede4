package chart

import (
	"cmp"
	"math"
	"slices"
)

// Style constants that the ECharts and image renderers share.
const (
	BandOpacity  = 0.18
	BarThickness = 0.6 // fraction of the row height
)

// Trace is a series with its defaults applied.
type Trace struct {
	Series
	End []float64 // for areas and bars, the cumulative stack value including this series
}

func newTrace(s Series) Trace {
	s.Color = cmp.Or(s.Color, Blue)
	if s.Kind == Strips {
		s.Size = cmp.Or(s.Size, 0.88)
	}
	s.Size = cmp.Or(s.Size, 9)
	if s.Kind == Points {
		s.Marker = cmp.Or(s.Marker, Circle)
	}
	return Trace{Series: s}
}

// SelectLineWidth returns the stroke width of t in pixels. An Area also has a stroke, so that a spike narrower than a pixel is
// visible.
func (t *Trace) SelectLineWidth() float64 {
	if t.Kind == Area {
		return 0.8
	}
	return 1.8
}

// stackValues adds each finite values[i] to totals[positions[i]], and stores the cumulative values in t.End.
func (t *Trace) stackValues(values, positions []float64, totals map[float64]float64) {
	t.End = make([]float64, len(values))
	for i, v := range values {
		if isFinite(v) {
			totals[positions[i]] += v
		}
		t.End[i] = totals[positions[i]]
	}
}

func (t *Trace) hasPoint(i int) bool { return isFinite(t.X[i]) && isFinite(t.Y[i]) }

func (t *Trace) hasRange(i int) bool {
	return i < len(t.Low) && t.hasPoint(i) && isFinite(t.Low[i]) && isFinite(t.High[i])
}

// IsPointVisible reports whether point i of t is finite and within the X range.
func (p *Plot) IsPointVisible(t *Trace, i int) bool {
	return t.hasPoint(i) && (t.Kind == Bars || p.X.Clamp(t.X[i]) == t.X[i])
}

// Vertex is a point of a line or of the upper edge of an area. Y is NaN at a gap.
type Vertex struct {
	X, Y  float64
	Value float64 // the original value, before stacking and clamping
}

// BuildPath returns the vertices of t, a Line or an Area. If t.Steps is set, each Y applies until the next vertex.
func (p *Plot) BuildPath(t *Trace) (path []Vertex) {
	heights := t.Y
	if t.Kind == Area {
		heights = t.End
	}
	for i, height := range heights {
		next := Vertex{t.X[i], p.Y.Clamp(height), t.Y[i]}
		if !isFinite(next.X) {
			continue
		}
		if !isFinite(next.Value) {
			height = math.NaN() // render a gap instead of dropping to the area below
		}
		if t.Steps && len(path) > 0 {
			last := path[len(path)-1]
			if last.Y == next.Y && last.Value == next.Value {
				continue
			}
			if !isFinite(height) {
				path = append(path, Vertex{next.X, last.Y, last.Value})
			}
		}
		if !isFinite(height) {
			next.Y = math.NaN()
		}
		path = append(path, next)
	}
	if t.Steps && len(path) > 0 && len(t.X) > len(heights) {
		path = append(path, path[len(path)-1])
		path[len(path)-1].X = t.X[len(heights)]
	}
	return path
}

// collectStepEdges returns the sorted step boundaries within the X range, or nil if any line or area has no Steps.
func (p *Plot) collectStepEdges() (edges []float64) {
	for _, t := range p.Traces {
		if t.Steps {
			edges = append(edges, t.X...)
		} else if t.Kind == Line || t.Kind == Area {
			return nil
		}
	}
	edges = slices.DeleteFunc(edges, func(x float64) bool { return p.X.Clamp(x) != x })
	slices.Sort(edges)
	return slices.Compact(edges)
}

// BuildBands returns a closed outline for each contiguous segment of the band between Low and High.
func (t *Trace) BuildBands() (outlines [][][2]float64) {
	for i := 0; i < len(t.Low); i++ {
		var upper, lower [][2]float64
		for ; t.hasRange(i); i++ {
			upper = append(upper, [2]float64{t.X[i], t.High[i]})
			lower = append(lower, [2]float64{t.X[i], t.Low[i]})
		}
		slices.Reverse(lower)
		if len(upper) > 1 {
			outlines = append(outlines, slices.Concat(upper, lower, upper[:1]))
		}
	}
	return outlines
}
