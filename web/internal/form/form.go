// Package form builds the playground's controls from a scenario, and applies user edits to the scenario's text. The controls
// are generated from the key declarations, so a new key requires no change here, unless it is a block with required keys (see
// initialValues).
package form

import (
	"slices"
	"strings"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/scenarios"
)

// Document is a scenario's text and the function that parses it.
type Document struct {
	Text  []byte
	Files []string // the names of the attached files
	Parse func(text []byte) (*scenarios.Scenario, error)
}

// Form contains the controls of one scenario.
type Form struct {
	Sliders    []*Control `json:"sliders"`  // the keys in sliderKeys that the scenario uses
	Sections   []*Control `json:"sections"` // client groups, services, the shared policy, and the remaining keys
	Strategies []*Control `json:"strategies"`
	Diagram    []Box      `json:"diagram"`
	Axes       []Axis     `json:"axes"`
	Notes      []string   `json:"notes,omitempty"`
	Warnings   []string   `json:"warnings,omitempty"`
}

// Axis is a key that a stability map or a plan can vary, with default values and a default range.
type Axis struct {
	Key     string `json:"key"`
	Label   string `json:"label"`
	Section string `json:"section"`
	Values  string `json:"values"`
	Range   string `json:"range"` // empty for a non-numeric key
}

// sliderKeys lists the keys that are rendered as sliders if the scenario uses them. fallback is the slider's centre when the
// value is unlimited.
var sliderKeys = []struct{ path, label, fallback string }{
	{path: "clients.rate", label: "Requests a second"},
	{path: "clients.count", label: "Clients"},
	{path: "service.replicas", label: "Replicas"},
	{path: "service.workers", label: "Workers"},
	{path: "service.throughput", label: "Throughput"},
	{path: "service.cores", label: "Cores"},
	{path: "service.time", label: "Service time"},
	{path: "service.time.mean", label: "Mean service time"},
	{path: "service.incidents.0.for", label: "Length of the incident"},
	{path: "service.errors", label: "Error rate"},
	{path: "policy.base", label: "First wait"},
	{path: "policy.attempts", label: "Attempts, with the first", fallback: "5"},
	{path: "policy.timeout", label: "Timeout", fallback: "1s"},
}

// New returns the form for d, or the validation error of d.Text.
func New(d Document) (*Form, error) {
	sc, root, err := d.buildControls()
	if err != nil {
		return nil, err
	}
	f := &Form{Sliders: []*Control{}, Diagram: buildDiagram(&sc.Config), Notes: sc.Notes, Warnings: sc.Warnings}
	f.addSections(root)
	f.addSliders(sc, root)
	for _, section := range slices.Concat(f.Sections, f.Strategies) {
		f.addAxes(section)
	}
	return f, nil
}

// buildControls parses d.Text, and returns the scenario and the root control.
func (d Document) buildControls() (*scenarios.Scenario, *Control, error) {
	sc, err := d.Parse(d.Text)
	if err != nil {
		return nil, nil, err
	}
	resolved, err := sc.Resolved()
	if err != nil {
		return nil, nil, err
	}
	written, err := input.ParseYAML(d.Text)
	if err != nil {
		return nil, nil, err
	}
	b := builder{codec: scenarios.Declarations(), sc: sc, files: d.Files}
	return sc, b.buildControl(location{key: b.codec.GetRootKey(), written: schema.NewRootLocation(written[0]), resolved: resolved}), nil
}

func (f *Form) addSections(root *Control) {
	titles := map[string]string{"clients": "Clients", "service": "Service", "policy": "Shared retry policy", "changes": "Timed changes"}
	rest := &Control{Key: "run", Kind: Block, Label: "Run, SLO and expectations"}
	for _, c := range root.Children {
		switch {
		case c.Key == "strategies":
			f.Strategies = c.Children
		case c.Key == "background" || c.Key == "dependencies":
			f.Sections = append(f.Sections, c.Children...)
		case titles[c.Key] != "":
			c.Label = titles[c.Key]
			f.Sections = append(f.Sections, c)
		default:
			rest.Children = append(rest.Children, c)
		}
	}
	f.Sections = append(f.Sections, rest)
}

func (f *Form) addSliders(sc *scenarios.Scenario, root *Control) {
	for _, key := range sliderKeys {
		c := root.findControl(key.path)
		if c == nil || c.Kind != Value {
			continue
		}
		s, ok := newScale(c, key.fallback)
		unused := key.path == "clients.count" && root.findControl("clients.rate") != nil || key.path == "service.replicas" && c.Written == ""
		if !ok || unused || isOverridden(sc, c) {
			continue
		}
		slider := *c
		slider.Label = key.label
		slider.Stops = s.computeSliderValues()
		slider.Variants = nil
		f.Sliders = append(f.Sliders, &slider)
		f.Axes = append(f.Axes, s.buildAxis(key.label, "Main settings"))
	}
}

// isOverridden reports whether every strategy in sc overrides c.Key.
func isOverridden(sc *scenarios.Scenario, c *Control) bool {
	if !strings.HasPrefix(c.Key, "policy.") && len(sc.Strategies[0].Set) == 0 {
		return false
	}
	_, err := sc.With(scenarios.Setting{Key: c.Key, Value: c.Value})
	return err != nil
}

func (f *Form) addAxes(section *Control) {
	for c := range section.iterateTree() {
		isSlider := slices.ContainsFunc(f.Sliders, func(slider *Control) bool { return slider.Key == c.Key })
		if c.Kind != Value || isSlider || c.isFreeText() || c.Key == "seed" || c.Key == "runs" || c.segments[0] == "expect" {
			continue
		}
		axis := Axis{Key: c.Key, Label: c.Key, Section: section.Label, Values: strings.Join(c.Choices, ", ")}
		if s, ok := newScale(c, ""); ok {
			axis = s.buildAxis(c.Key, section.Label)
		}
		f.Axes = append(f.Axes, axis)
	}
}
