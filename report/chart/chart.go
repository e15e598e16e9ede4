// Package chart describes charts as plain data. [Chart.ComputeLayout] computes the axes, stacks and legend once, so that the
// HTML and image renderers produce the same chart.
package chart

import (
	"example.com/retrystorm/internal/format/plaintext"
	"example.com/retrystorm/internal/format/units"
)

// Chart is one or more panels on the same axes.
type Chart struct {
	Name    string // the value for --chart: lower-case letters, digits and hyphens
	Subject string // the scenario or strategy; prefixes Title in a standalone image
	Title   string
	Caption string // rendered with Title; describes the series and markers
	Alt     string // alt text for screen readers; defaults to Caption
	X, Y    Axis
	Panels  []Panel
	Height  int  // panel height in pixels; 0 derives it from the content
	Wide    bool // renders one panel per row
}

// FormatHeading returns the title of an image: Title, prefixed with Subject if that is set.
func (c *Chart) FormatHeading() string {
	if c.Subject == "" {
		return c.Title
	}
	return c.Subject + ": " + c.Title
}

// Axis is a numeric axis or, if Categories is set, a categorical axis.
type Axis struct {
	Title string
	Unit  units.Unit // durations are in milliseconds, ratios from 0 to 1
	// Min and Max set the range. If they are equal, the range is fitted to the data and starts at zero for Y and for bars.
	Min, Max float64
	Log      bool // logarithmic; values below Min are clamped to Min
	// Categories labels the positions 0, 1, 2 and so on. On Y the order is top to bottom, except for Cells.
	Categories []string
	Hidden     bool
}

// Panel is one subplot of a [Chart], with its series and annotations.
type Panel struct {
	Title, Note string
	From, To    float64  // if From < To, overrides the X range for this panel
	Rows        []string // if set, overrides the Y categories for this panel
	Series      []Series
	Spans       []Span
	Rules       []Rule
	Links       []Link
	Texts       []Text
}

// Kind selects how a series is rendered.
type Kind uint8

// Values of Kind, the rendering mode of a [Series].
const (
	Line   Kind = iota // a polyline; Low and High define a band around Y
	Area               // stacked on the panel's earlier areas, which must have the same X
	Points             // one marker per point; Low and High define a range of Y, or of X if Y is categorical
	Bars               // length X in category Y, stacked on earlier bars; Low and High define a range of X
	Cells              // a heat map: fills the cell at categories X and Y; one series per colour
	Strips             // fills category Y from Low to High, with X in that range; one series per colour
)

// Series is a set of points with one style. The legend lists each distinct non-empty Name.
type Series struct {
	Name      string
	Kind      Kind
	Color     Color
	X, Y      []float64 // a point with a NaN is omitted, and splits a line
	Low, High []float64 // optional lower and upper bounds, one per point; Kind defines their meaning
	// Labels is optional and has one element per point. A label is rendered at the end of a bar, or as the tooltip of a marker or
	// cell.
	Labels []string
	Marker Marker  // for Line and Points; Points defaults to Circle
	Size   float64 // marker size in pixels, or strip thickness as a fraction of the row; 0 selects the default
	Dashed bool
	// Steps renders a step function: Y[i] applies from X[i] to X[i+1], so len(X) is len(Y)+1.
	Steps bool
}

// Span shades the X range from From to To. The legend lists each span that has a Name.
type Span struct {
	Name     string
	From, To float64
	Color    Color // defaults to Shade
}

// Rule is a dashed reference line at Y = At, or at X = At if Vertical is set. The legend lists its Name.
type Rule struct {
	Name     string
	At       float64
	Vertical bool
	Color    Color
	Label    string // rendered at the top of a vertical rule, unless it would overlap the previous label
}

// Link is a line segment from (X0, Y0) to (X1, Y1).
type Link struct {
	X0, Y0, X1, Y1 float64
	Color          Color
	Width          float64 // in pixels; 0 selects the default
	Dashed, Arrow  bool
}

// Side is the position of a [Text] relative to its anchor point.
type Side string

// Values of Side, the position of a [Text] relative to its anchor point.
const (
	Right  Side = "right"
	Left   Side = "left"
	Above  Side = "top"
	Centre Side = "inside"
)

// Text is an annotation anchored at (X, Y).
type Text struct {
	X, Y  float64
	Text  string
	Below string // optional second line
	Side  Side   // defaults to Right
	Frame Color  // optional border colour; Background selects an opaque fill with no border
}

// FormatLines returns Text and, if it is set, Below, each sanitised to one line.
func (t *Text) FormatLines() []string {
	if t.Below == "" {
		return []string{plaintext.SanitizeLine(t.Text)}
	}
	return []string{plaintext.SanitizeLine(t.Text), plaintext.SanitizeLine(t.Below)}
}

// HasBorder reports whether Frame is a visible border colour.
func (t *Text) HasBorder() bool { return t.Frame != "" && t.Frame != Background }
