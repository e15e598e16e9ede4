package scenarios

import (
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/limits"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/sim"
)

// configKeys are the keys that a strategy's set may change.
var configKeys = schema.ListKeyNames[sim.Config]()

// readStrategySettings decodes at, the set key of a strategy, into settings. {service: {queue: 100}} is equivalent to
// {service.queue: 100}, so the other keys of the service are preserved.
func readStrategySettings(at schema.Location, settings *[]setting) error {
	entries, err := at.ListEntries()
	if err != nil {
		return err
	}
	*settings = nil
	for _, e := range entries {
		if err := checkConfigPath(e, e.Name); err != nil {
			return err
		}
		if !e.IsMap() || input.FindIndex([]string{"service", "clients"}, e.Name) < 0 {
			*settings = append(*settings, setting{path: e.Name, value: e.Node})
			continue
		}
		for _, child := range e.ListChildren() {
			*settings = append(*settings, setting{path: schema.JoinPath(e.Name, child.Name), value: child.Node})
		}
	}
	return nil
}

// checkConfigPath returns an error unless the first segment of path is in configKeys.
func checkConfigPath(at schema.Location, path string) error {
	switch first := schema.SplitPath(path)[0]; {
	case input.FindIndex(configKeys, first) >= 0:
		return nil
	case input.FindClosest(first, configKeys) != "":
		return at.Errorf("unknown key: %s", input.FormatSuggestion(first, configKeys))
	}
	return at.Errorf("%s is not valid in set, expected a path that begins with %s; a policy key must be a sibling of set, not a child",
		input.Quote(path), input.FormatList(configKeys, "or"))
}

// readStrategyConfig sets c.config to the config with c.settings applied, and returns its tree.
func (r *reader) readStrategyConfig(top schema.Location, base *sim.Config, c *comparedStrategy) (schema.Location, error) {
	at := c.at.Get("set")
	c.settings = slices.Clone(c.settings)
	tree, err := r.editConfig(top.Node, c.settings)
	if err != nil {
		return top, at.Wrap(err)
	}
	ineffectiveCount := len(r.ineffective)
	own, err := r.readDocument(schema.NewRootLocation(tree))
	if err != nil {
		return top, at.Wrap(err)
	}
	r.filterIneffectiveInputBySet(ineffectiveCount, c)
	c.config = &own.Config
	for i, s := range c.settings {
		c.Set[i].Key = s.path
	}
	// A set that depends on a file or an omitted key has a different effect on the resolved values. In that case, replace it with
	// the diff between the two configs.
	if resolved, err := applyConfigSettings(*base, c.Set, r.format); err != nil || !reflect.DeepEqual(resolved, c.config) {
		c.Set, err = formatSettings(diffTrees(schema.NewRootLocation(r.WriteKeys(*base)), schema.NewRootLocation(r.WriteKeys(*c.config)), 2))
		return schema.NewRootLocation(tree), at.Wrap(err)
	}
	return schema.NewRootLocation(tree), nil
}

// editConfig applies settings, from the set key of a strategy, to tree, and rejects duplicate paths.
func (r *reader) editConfig(tree *yaml.Node, settings []setting) (*yaml.Node, error) {
	if len(settings) > limits.Settings {
		return nil, input.Errorf("has %d keys, expected at most %d", len(settings), limits.Settings)
	}
	tree, err := r.editTree(tree, settings)
	if err != nil {
		return nil, err
	}
	for i, s := range settings {
		if slices.ContainsFunc(settings[:i], func(earlier setting) bool { return earlier.path == s.path }) {
			return nil, input.Errorf("%s is given twice: remove the duplicate", s.path)
		}
	}
	return tree, nil
}

// applyConfigSettings returns config with set applied, validated in the version format. Only the values along each setting's
// path are parsed again. The others are shared with config.
func applyConfigSettings(config sim.Config, set []Setting, format int) (*sim.Config, error) {
	if len(set) == 0 {
		return &config, nil
	}
	settings, err := parseSettings(set)
	if err != nil {
		return nil, err
	}
	for _, s := range settings {
		if err := checkConfigPath(schema.Location{Path: s.path}, s.path); err != nil {
			return nil, err
		}
	}
	r := newReader(loadContext{})
	r.format = format
	tree, err := r.editConfig(r.ExpandPlaceholder(r.NewPlaceholder(config)), settings)
	if err != nil {
		return nil, err
	}
	sc, err := r.readDocument(schema.NewRootLocation(tree))
	if err != nil {
		return nil, err
	}
	return &sc.Config, nil
}

// isWithinPath reports whether path equals outer or is a descendant of it.
func isWithinPath(path, outer string) bool {
	return path == outer || strings.HasPrefix(path, outer+".")
}
