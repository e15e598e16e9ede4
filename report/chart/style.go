package chart

import (
	"fmt"
	"math"
	"strings"
)

// Color is a key of [Palette].
type Color string

// Values of Color, the keys of [Palette]. The hues are from Okabe and Ito's colour-blind-safe palette, lightened for the dark
// theme.
const (
	Blue   Color = "blue"
	Orange Color = "orange"
	Green  Color = "green"
	Red    Color = "red"
	Purple Color = "purple"
	Sky    Color = "sky"
	Yellow Color = "yellow"
	Grey   Color = "grey"

	Foreground Color = "ink"       // text
	Muted      Color = "muted"     // secondary text
	Grid       Color = "grid"      // grid lines
	Background Color = "paper"     // chart background
	Shade      Color = "shade"     // span fill
	Faint      Color = "faint"     // secondary span fill
	Highlight  Color = "highlight" // marker background
)

// Levels is a sequential colour scale, from the lowest value to the highest.
var Levels = []Color{"level1", "level2", "level3", "level4", "level5"}

// Swatch contains the 0xRRGGBB values of a colour in the light and dark themes.
type Swatch struct{ Light, Dark uint32 }

// Palette maps each Color to its values. HTML pages expose it as CSS variables such as --blue and --ink.
var Palette = map[Color]Swatch{
	Blue:       {0x0072b2, 0x4d9fe0},
	Orange:     {0xe69f00, 0xd6931c},
	Green:      {0x009e73, 0x2fc79b},
	Red:        {0xc94f00, 0xff7f50},
	Purple:     {0xb8619a, 0xdd93c0},
	Sky:        {0x56b4e9, 0x9ad6f7},
	Yellow:     {0xd9c81e, 0xf0e442},
	Grey:       {0x8b939e, 0x7d8794},
	Foreground: {0x1b2330, 0xe8ebf0},
	Muted:      {0x596373, 0xa3adbb},
	Grid:       {0xdfe3e8, 0x323a46},
	Background: {0xffffff, 0x191e26},
	Shade:      {0xebe9f1, 0x333245},
	Faint:      {0xf6f5fa, 0x252734},
	Highlight:  {0xffdf70, 0x57500f},
	Levels[0]:  {0xd3e6f5, 0x223a52},
	Levels[1]:  {0x9cc7e6, 0x2c5a85},
	Levels[2]:  {0x5a9fd0, 0x3f83c0},
	Levels[3]:  {0x1f6fae, 0x74b3e8},
	Levels[4]:  {0x0a3d6b, 0xc0e0fa},
}

var (
	hues   = []Color{Blue, Orange, Green, Purple, Sky, Red, Yellow, Grey}
	shapes = []Marker{Circle, Square, Triangle, Diamond, Cross}
)

// SelectSeriesStyle returns the colour and marker for index i in a group of comparable series, such as strategies.
func SelectSeriesStyle(i int) (Color, Marker) { return hues[i%len(hues)], shapes[i%len(shapes)] }

// Marker is the shape of a point.
type Marker uint8

// Values of Marker, the symbol drawn at each point of a [Series].
const (
	Circle Marker = iota + 1
	Square
	Triangle
	Diamond
	Cross
	Frame // a hollow square that encloses another marker
)

// BuildOutline returns the vertices of the marker, with coordinates from -1 to 1 and Y pointing up.
func (m Marker) BuildOutline() [][2]float64 {
	switch m {
	case Square:
		return [][2]float64{{-.85, -.85}, {.85, -.85}, {.85, .85}, {-.85, .85}}
	case Triangle:
		return [][2]float64{{-1, -.9}, {1, -.9}, {0, .9}}
	case Diamond:
		return [][2]float64{{-1, 0}, {0, -1}, {1, 0}, {0, 1}}
	case Cross:
		return [][2]float64{{0, .35}, {.65, 1}, {1, .65}, {.35, 0}, {1, -.65}, {.65, -1}, {0, -.35}, {-.65, -1}, {-1, -.65}, {-.35, 0}, {-1, .65}, {-.65, 1}}
	case Frame:
		const in = .8
		return [][2]float64{{-1, -1}, {1, -1}, {1, 1}, {-1, 1}, {-1, -1}, {-in, -in}, {-in, in}, {in, in}, {in, -in}, {-in, -in}}
	default:
		round := make([][2]float64, 24)
		for i := range round {
			round[i][1], round[i][0] = math.Sincos(2 * math.Pi * float64(i) / float64(len(round)))
		}
		return round
	}
}

// FormatSVGPath returns the outline as SVG path data.
func (m Marker) FormatSVGPath() string {
	var vertices []string
	for _, p := range m.BuildOutline() {
		vertices = append(vertices, fmt.Sprintf("%.2f %.2f", p[0], -p[1]))
	}
	return "M" + strings.Join(vertices, "L") + "Z"
}
