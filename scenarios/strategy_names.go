package scenarios

import (
	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/internal/importer/presets"
	"example.com/retrystorm/internal/importer/registry"
	"example.com/retrystorm/strategies"
)

const noRetries = "none"

// builtinStrategy is a named set of policy keys.
type builtinStrategy struct {
	name string
	keys *yaml.Node
}

func findBuiltinStrategy(name string) *builtinStrategy {
	i := input.FindIndex(mapToStrings(registry.Builtin, getStrategyName), name)
	if i < 0 {
		return nil
	}
	b := &builtinStrategy{registry.Builtin[i].Name, schema.NewMapNode()}
	for _, word := range registry.Builtin[i].Settings {
		b.keys.Content = append(b.keys.Content, schema.NewStringNode(word))
	}
	return b
}

// buildPolicy returns the default policy with b.keys applied.
func (b *builtinStrategy) buildPolicy() strategies.Policy {
	p := strategies.Default()
	if err := newReader(loadContext{}).ReadKeys(schema.NewRootLocation(b.keys), &p); err != nil {
		panic(err)
	}
	return p
}

func findPreset(name string) (presets.Preset, bool) {
	all := presets.List()
	if i := input.FindIndex(mapToStrings(all, func(p presets.Preset) string { return p.Name }), name); i >= 0 {
		return all[i], true
	}
	return presets.Preset{}, false
}

// findCanonicalName returns the canonical name of a built-in strategy or preset. For any other name, it returns name and false.
func findCanonicalName(name string) (canonical string, ok bool) {
	if b := findBuiltinStrategy(name); b != nil {
		return b.name, true
	}
	if p, ok := findPreset(name); ok {
		return p.Name, true
	}
	return name, false
}

func listStrategyNames() []string { return mapToStrings(registry.ListStrategies(), getStrategyName) }

func getStrategyName(s registry.Strategy) string { return s.Name }
