package scenarios

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/config/defaults"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

// setting is a [Setting] whose value has been parsed.
type setting struct {
	path  string
	value *yaml.Node
}

// editContext contains the setting that editLocation is applying, and the state shared by its recursive calls.
type editContext struct {
	*setting
	top     schema.Location
	earlier []setting // the settings already applied
}

func parseSettings(settings []Setting) ([]setting, error) {
	parsed := make([]setting, len(settings))
	for i, s := range settings {
		value, err := parseValue(s)
		if err != nil {
			return nil, err
		}
		parsed[i] = setting{s.Key, value}
	}
	return parsed, nil
}

func parseValue(s Setting) (*yaml.Node, error) {
	documents, err := input.ParseYAML([]byte(s.Value))
	switch {
	case err != nil:
		return nil, &Error{Key: s.Key, Message: input.Quote(s.Value) + ": " + input.GetMessage(err)}
	case len(documents) == 1:
		return schema.CloneWithoutStyle(documents[0]), nil
	case input.FindIndex([]string{"null", "~"}, s.Value) >= 0:
		return schema.NewNullNode(), nil
	}
	return nil, &Error{Key: s.Key, Message: "is " + input.Quote(s.Value) + ", expected one YAML value; to remove the key, set it to null"}
}

func formatSettings(parsed []setting) (settings []Setting, err error) {
	for _, s := range parsed {
		value, err := schema.FormatInline(s.value)
		if err != nil {
			return nil, err
		}
		settings = append(settings, Setting{s.path, value})
	}
	return settings, nil
}

// editTree returns tree with settings applied, and canonicalizes their paths in place.
func (r *reader) editTree(tree *yaml.Node, settings []setting) (*yaml.Node, error) {
	for i := range settings {
		s := &settings[i]
		steps := schema.SplitPath(s.path)
		if slices.Contains(steps, "") {
			return nil, input.Errorf("%s is not a key: write a path such as service.workers", input.Quote(s.path))
		}
		var err error
		if tree, err = r.editLocation(schema.NewRootLocation(tree), r.GetRootKey(), steps, editContext{s, schema.NewRootLocation(tree), settings[:i]}); err != nil {
			return nil, err
		}
		if name, ok := strings.CutPrefix(s.path, "strategies."); ok && s.isRemoval() {
			tree = r.removeExpectations(tree, name)
		}
	}
	return tree, nil
}

func (s *setting) isRemoval() bool { return !schema.NewRootLocation(s.value).IsPresent() }

// editLocation returns the node of at, declared by key, with c.value assigned at the relative path steps.
func (r *reader) editLocation(at schema.Location, key schema.Key, steps []string, c editContext) (*yaml.Node, error) {
	if len(steps) == 0 {
		c.path = key.Path
		return c.value, nil
	}
	at, err := expandShorthand(at.WithNode(r.ExpandPlaceholder(at.Node)), key)
	if err != nil {
		return nil, err
	}
	child, rest, err := r.ResolveSegments(key, at.ListNames(), steps)
	if err != nil {
		return nil, err
	}
	_, isNamed := r.FindItemKey(key, schema.NamedMap, "")
	if index, err := strconv.Atoi(child.Name); err == nil && !isNamed {
		return r.editItem(at, index, child, rest, c)
	}
	if at.IsPresent() && !at.IsMap() {
		return nil, &Error{Key: child.Path, Message: key.Path + " is not a map in this scenario: set its entire value"}
	}
	inner := at.Get(child.Name)
	if isNamed && inner.Node == nil {
		if err := checkNewEntryName(at, child, rest, c); err != nil {
			return nil, err
		}
	}
	if isPolicyKey(key) && inner.Node == nil && len(rest) > 0 && !strings.EqualFold(rest[0], "kind") {
		inner.Node = r.resolveInheritedPolicy(at, key, c.top).Get(child.Name).Node
	}
	value, err := r.editLocation(inner, child, rest, c)
	if err != nil {
		return nil, err
	}
	if len(rest) == 0 {
		at.Node = r.removeConflictingKeys(at, key, child, c)
	}
	// In a policy or a set, null is retained, since it overrides the value of an earlier layer.
	if len(rest) == 0 && c.isRemoval() && !isPolicyKey(key) && child.Kind != schema.Any {
		value = nil
	}
	edited := schema.NewRootLocation(at.CloneMapWithKey(child.Name, value))
	if key.Type == reflect.TypeFor[sim.Time]() && value == nil && slices.Equal(edited.ListNames(), []string{"mean"}) {
		return edited.Get("mean").Node, nil // A time with only a mean is written as a scalar, which is a fixed duration.
	}
	return edited.Node, nil
}

// alternatives maps a parent type and a key to the sibling keys that are mutually exclusive with it.
var alternatives = map[reflect.Type]map[string][]string{
	reflect.TypeFor[sim.Service]():    {"workers": {"throughput"}, "throughput": {"workers"}},
	reflect.TypeFor[sim.Dependency](): {"workers": {"throughput"}, "throughput": {"workers"}},
	reflect.TypeFor[*sim.RateLimit](): {
		"rate": {"quota", "per"}, "burst": {"quota", "per"},
		"quota": {"rate", "burst"}, "per": {"rate", "burst"},
	},
}

// removeConflictingKeys returns the map at without the keys that conflict with key: those in alternatives and, if key.Selector,
// those that do not apply to the new selector value. An inapplicable key that c.earlier assigned is retained, so that
// validation rejects it.
func (r *reader) removeConflictingKeys(at schema.Location, parent, key schema.Key, c editContext) *yaml.Node {
	if !c.isRemoval() {
		for _, name := range alternatives[parent.Type][key.Name] {
			at.Node = at.CloneMapWithKey(name, nil)
		}
	}
	if !key.Selector {
		return at.Node
	}
	kind := key.Default
	if i := input.FindIndex(key.Choices, c.value.Value); i >= 0 {
		kind = key.Choices[i]
	} else if !c.isRemoval() {
		return at.Node
	}
	for _, sibling := range r.ListChildKeys(parent) {
		isAssigned := slices.ContainsFunc(c.earlier, func(s setting) bool { return s.path == sibling.Path })
		if !sibling.AppliesTo(kind) && !isAssigned {
			at.Node = at.CloneMapWithKey(sibling.Name, nil)
		}
	}
	return at.Node
}

func (r *reader) editItem(list schema.Location, index int, item schema.Key, rest []string, c editContext) (*yaml.Node, error) {
	items := list.ListChildren()
	removing := len(rest) == 0 && c.isRemoval()
	switch {
	case list.IsPresent() && !list.IsList():
		return nil, &Error{Key: item.Path, Message: list.Path + " is not a list in this scenario: set its entire value"}
	case index > len(items) || index == len(items) && removing:
		return nil, &Error{Key: item.Path, Message: fmt.Sprintf("index %d is out of range: the list has %d items, indexed from 0", index, len(items))}
	}
	edited := yaml.Node{Kind: yaml.SequenceNode}
	if list.IsList() {
		edited = *list.Node
	}
	edited.Content = slices.Clone(edited.Content)
	if index == len(items) {
		items = append(items, schema.Location{Path: item.Path})
		edited.Content = append(edited.Content, nil)
	}
	var err error
	edited.Content[index], err = r.editLocation(items[index], item, rest, c)
	if removing {
		edited.Content = slices.Delete(edited.Content, index, index+1)
	}
	return &edited, err
}

// resolveInheritedPolicy returns policy merged with its earlier layers. A nested map replaces the inherited map entirely, so an
// edit to one key of a budget or breaker starts from this copy.
func (r *reader) resolveInheritedPolicy(policy schema.Location, key schema.Key, top schema.Location) schema.Location {
	layers := []schema.Location{policy}
	if key.Type == reflect.TypeFor[entry]() {
		layers = []schema.Location{top.Get("policy"), policy}
	}
	scratchReader := newReader(r.loadContext)
	e := defaults.New[entry]()
	for _, at := range layers {
		if scratchReader.applyLayer(at, &e, &e) != nil {
			return schema.Location{} // The error is reported when the edited tree is read.
		}
	}
	return schema.NewRootLocation(r.writeStrategy(Strategy{Policy: e.Policy}))
}

// expandShorthand converts at, a value of key, from shorthand to its map form, so that a path can address its child keys.
func expandShorthand(at schema.Location, key schema.Key) (schema.Location, error) {
	switch {
	case key.Type == reflect.TypeFor[[]Strategy]():
		return normalizeStrategies(at)
	case isPolicyKey(key) && !at.EqualFold(sameStrategy):
		if !at.IsPresent() && key.Name == "strategy" && key.Type.Kind() == reflect.Pointer {
			at.Node = schema.NewStringNode(noRetries) // the default strategy of a call
		}
		return convertToLayer(at), nil
	case key.Type == reflect.TypeFor[sim.Time]() && at.IsScalar():
		return at.WithNode(schema.Location{}.CloneMapWithKey("mean", at.Node)), nil
	}
	return at, nil
}

func isPolicyKey(key schema.Key) bool {
	return key.Type == reflect.TypeFor[entry]() || key.Type == reflect.TypeFor[strategies.Policy]() ||
		key.Type == reflect.TypeFor[*strategies.Policy]()
}

// checkNewEntryName returns an error if c would add entry to the map named, and entry.Name is probably a typo.
func checkNewEntryName(named schema.Location, entry schema.Key, rest []string, c editContext) error {
	names := named.ListNames()
	setsEntireEntry := len(rest) == 0 || len(rest) == 1 && rest[0] == "use"
	if entry.Kind == schema.Any || !c.isRemoval() && (setsEntireEntry || !isPolicyKey(entry) && input.FindClosest(entry.Name, names) == "") {
		return nil
	}
	return &Error{Key: entry.Path, Message: fmt.Sprintf("%s is not defined (to add it, set its entire value, as {KEY: VALUE}): %s",
		input.Quote(entry.Name), input.FormatSuggestion(entry.Name, names))}
}
