package advise

import (
	"slices"

	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/strategies"
)

// parseDeclaration returns the keys that sc declares for the strategy name. The result's Node is nil if they cannot be reused.
func parseDeclaration(sc *scenarios.Scenario, name string) (schema.Location, error) {
	text, err := sc.FormatStrategySource(name)
	if err != nil || text == "" {
		return schema.Location{}, err
	}
	documents, err := input.ParseYAML([]byte(text))
	if err != nil {
		return schema.Location{}, err
	}
	return schema.NewRootLocation(schema.CloneWithoutStyle(documents[0])), nil
}

// buildDeclaration returns the keys to print for a remedy whose resolved keys are target.
//
// The result is b.declaredKeys plus the changed keys, so the remedy inherits the same keys from policy and use as the base
// strategy. If that does not resolve to target, for example because a proxy preset caps deadline at the shared timeout, the
// result is the resolved keys.
func (b *builder) buildDeclaration(target schema.Location) *yaml.Node {
	if b.declaredKeys.Node == nil {
		return b.omitDefaultKeys(target)
	}
	declaration := schema.NewRootLocation(mergeKeys(b.declaredKeys, schema.NewRootLocation(diffKeys(b.baseKeys, target))))
	if set := target.Get("set"); set.IsPresent() && !areKeysEqual(set, b.baseKeys.Get("set")) {
		declaration.Node = declaration.CloneMapWithKey("set", set.Node) // The key set replaces the inherited value, and is not merged with it.
	}
	// The first pass adds the keys implied by the base strategy's name, such as backoff for "constant".
	for range 2 {
		mismatches, err := b.findMismatchedKeys(declaration, target)
		if err != nil {
			break // The caller loads the resolved keys, and reports the error if it recurs.
		}
		if len(mismatches) == 0 {
			return declaration.Node
		}
		for _, name := range mismatches {
			declaration.Node = declaration.CloneMapWithKey(name, target.Get(name).Node)
		}
	}
	return b.omitDefaultKeys(target)
}

// diffKeys returns the keys of target whose values differ from those of base, recursing into maps.
func diffKeys(base, target schema.Location) *yaml.Node {
	if !base.IsMap() || !target.IsMap() {
		return target.Node
	}
	changed := schema.NewRootLocation(schema.NewMapNode())
	for _, key := range target.ListChildren() {
		if baseKey := base.Get(key.Name); !areKeysEquivalent(baseKey, key) {
			changed.Node = changed.CloneMapWithKey(key.Name, diffKeys(baseKey, key))
		}
	}
	return changed.Node
}

// areKeysEquivalent is like [areKeysEqual], but treats an absent key, null and an empty list as equal.
func areKeysEquivalent(a, b schema.Location) bool {
	isKeyEmpty := func(key schema.Location) bool {
		return !key.IsPresent() || key.IsList() && len(key.ListChildren()) == 0
	}
	return areKeysEqual(a, b) || isKeyEmpty(a) && isKeyEmpty(b)
}

// findMismatchedKeys loads declaration and target as strategies, and lists the top-level keys that resolve differently.
func (b *builder) findMismatchedKeys(declaration, target schema.Location) ([]string, error) {
	actual, err := b.resolveKeys(declaration.Node)
	if err != nil {
		return nil, err
	}
	expected, err := b.resolveKeys(b.omitDefaultKeys(target))
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Concat(expected.ListNames(), actual.ListNames()), func(name string) bool {
		return isIgnoredKey(target, name) || areKeysEquivalent(actual.Get(name), expected.Get(name))
	}), nil
}

// resolveKeys loads declaration as a strategy of the scenario, and returns all its keys.
func (b *builder) resolveKeys(declaration *yaml.Node) (schema.Location, error) {
	line, err := schema.FormatInline(declaration)
	if err != nil {
		return schema.Location{}, err
	}
	s, err := b.loadStrategy("remedy: " + line)
	if err != nil {
		return schema.Location{}, err
	}
	return expandKeys(s)
}

// omitDefaultKeys removes each key of target that has the same value in b.baseKeys, b.sharedKeys and b.defaultKeys. It also
// removes the keys that the backoff ignores, which are invalid in a scenario.
func (b *builder) omitDefaultKeys(target schema.Location) *yaml.Node {
	for _, key := range target.ListChildren() {
		if isIgnoredKey(target, key.Name) || areKeysEqual(key, b.baseKeys.Get(key.Name)) && areKeysEqual(key, b.sharedKeys.Get(key.Name)) && areKeysEqual(key, b.defaultKeys.Get(key.Name)) {
			target.Node = target.CloneMapWithKey(key.Name, nil)
		}
	}
	return target.Node
}

// isIgnoredKey reports whether the backoff of the resolved policy ignores the key name.
func isIgnoredKey(policy schema.Location, name string) bool {
	return strategies.Backoff(policy.Get("backoff").Text()).IgnoresKey(name)
}
