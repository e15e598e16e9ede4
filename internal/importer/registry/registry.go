// Package registry lists the predefined strategies: the built-in ones and the library presets.
package registry

import (
	"slices"

	"example.com/retrystorm/internal/importer/presets"
)

// Strategy describes a valid value of the key "use".
type Strategy struct {
	Name string `json:"name"`
	Help string `json:"help"`
	// Library and Version are set for a library preset.
	Library string `json:"library,omitempty"`
	Version string `json:"version,omitempty"`
	// Settings defines a built-in strategy, as alternating policy keys and values.
	Settings []string `json:"-"`
}

// Builtin lists the built-in strategies. It must not be mutated.
var Builtin = []Strategy{
	{Name: "none", Help: "one attempt and no retry", Settings: []string{"attempts", "1"}},
	{Name: "immediate", Help: "retry at once", Settings: buildBackoffSettings("immediate", "none")},
	{Name: "constant", Help: "wait base every time", Settings: buildBackoffSettings("constant", "none")},
	{Name: "linear", Help: "wait base longer each time", Settings: buildBackoffSettings("linear", "none")},
	{Name: "exponential", Help: "multiply the wait each time", Settings: buildBackoffSettings("exponential", "none")},
	{Name: "exponential+jitter", Help: "exponential, then a random 50% to 100% of that", Settings: buildBackoffSettings("exponential", "equal")},
	{Name: "full-jitter", Help: "exponential, then a random 0% to 100% of that", Settings: buildBackoffSettings("exponential", "full")},
	{Name: "decorrelated-jitter", Help: "a random wait from base to 3 times the last", Settings: buildBackoffSettings("decorrelated", "none")},
}

// DefaultNames lists the strategies that a scenario runs if it omits the key "strategies".
var DefaultNames = []string{"immediate", "constant", "exponential", "exponential+jitter"}

func buildBackoffSettings(backoff, jitter string) []string {
	return []string{"backoff", backoff, "jitter", jitter}
}

// ListStrategies returns the built-in strategies, followed by the library presets.
func ListStrategies() []Strategy {
	all := slices.Clone(Builtin)
	for _, p := range presets.List() {
		all = append(all, Strategy{Name: p.Name, Help: p.Help, Library: p.Library, Version: p.Version})
	}
	return all
}
