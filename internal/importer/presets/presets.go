// Package presets defines the retry policies of real libraries, loaded from presets.yaml.
package presets

import (
	_ "embed"
	"slices"
	"sync"

	"go.yaml.in/yaml/v4"
)

// Preset is the default retry behaviour of one version of a library.
type Preset struct {
	Name    string `yaml:"name"`
	Library string `yaml:"library"`
	Version string `yaml:"version"`
	Help    string `yaml:"help"`
	// Policy maps policy keys to values in scenario syntax, and overrides the policy defaults. It omits timeout or deadline if the
	// library's caller sets them. It must not be mutated.
	Policy yaml.Node `yaml:"policy"`
	// ScenarioTimeout defines how the scenario's timeout applies to the library.
	ScenarioTimeout TimeoutRule `yaml:"scenario_timeout"`
	// Deviations lists the preset's assumptions and its differences from the library.
	Deviations []string `yaml:"departures"`
}

// TimeoutRule defines how a scenario's timeout combines with a library's timeout. With the zero value, the scenario's timeout
// applies to each attempt unless the library has a default timeout.
type TimeoutRule string

// Values of TimeoutRule, the type of [Preset.ScenarioTimeout].
const (
	// EndsRequest applies to proxies and gRPC channels. The scenario timeout is the timeout of their caller, so it becomes the
	// request deadline unless their per-attempt timeout is at most that value.
	EndsRequest TimeoutRule = "ends-request"
	// ReplacesDefault makes the scenario timeout override the library's default timeout, as callers do if that default is very
	// long.
	ReplacesDefault TimeoutRule = "replaces-own"
)

//go:embed presets.yaml
var source []byte

var loadPresets = sync.OnceValue(func() (presets []Preset) {
	if err := yaml.Load(source, &presets, yaml.WithKnownFields()); err != nil {
		panic(err)
	}
	return presets
})

// List returns a copy of the presets in presets.yaml.
func List() []Preset { return slices.Clone(loadPresets()) }
