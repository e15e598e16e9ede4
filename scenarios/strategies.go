package scenarios

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/config/defaults"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/limits"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/internal/importer/registry"
	"example.com/retrystorm/sim"
)

// comparedStrategy is a [Strategy] with the parse state that validation requires.
type comparedStrategy struct {
	Strategy
	at             schema.Location
	overriddenKeys []string  // the keys of the policy block that the strategy overrides
	settings       []setting // the parsed entries of the strategy's set key
	config         *sim.Config
}

// normalizeStrategies converts the strategies block at, a scalar, list or map, to a map from name to policy.
func normalizeStrategies(at schema.Location) (schema.Location, error) {
	block := schema.NewMapNode()
	block.Line = at.Line
	add := func(name string, policy *yaml.Node, line int) {
		if policy == nil {
			name, _ = findCanonicalName(name)
			policy = schema.NewStringNode(name)
			policy.Line = line
		}
		key := schema.NewStringNode(name)
		key.Line = line
		block.Content = append(block.Content, key, policy)
	}
	addAll := func(entries schema.Location) {
		for i, e := range entries.ListChildren() {
			if e.IsPresent() {
				block.Content = append(block.Content, entries.Node.Content[2*i], e.Node)
			} else {
				add(e.Name, nil, e.Line)
			}
		}
	}
	switch {
	case !at.IsPresent():
		for _, name := range registry.DefaultNames {
			add(name, nil, 0)
		}
	case at.IsMap():
		addAll(at)
	default:
		for _, item := range splitItems(at, isComma) {
			switch names := item.ListNames(); {
			case item.IsScalar():
				add(item.Text(), nil, item.Line)
			case len(names) == 1 && !item.Get(names[0]).IsScalar():
				addAll(item)
			default:
				return at, item.Errorf("is not a scalar, expected a strategy name: to set keys, write strategies as a map, with an entry such as mine: {base: 1s}")
			}
		}
	}
	return at.WithNode(block), nil
}

// addSelectedStrategies returns tree with the strategies in selected that it does not contain, so that settings can address
// them.
func (r *reader) addSelectedStrategies(tree *yaml.Node, selected []string) (*yaml.Node, error) {
	if len(selected) == 0 {
		return tree, nil
	}
	top := schema.NewRootLocation(tree)
	all, err := normalizeStrategies(top.Get("strategies"))
	if err != nil {
		return nil, err
	}
	for _, name := range selected {
		name, known := findCanonicalName(strings.TrimSpace(name))
		if all.Get(name).Node == nil && (known || isFilePath(name)) {
			all.Node = all.CloneMapWithKey(name, schema.NewStringNode(name))
			r.selected = append(r.selected, name)
		}
	}
	return top.CloneMapWithKey("strategies", all.Node), nil
}

// filterStrategies reduces tree to the strategies in selected, in that order, and removes the expectations of the others.
func (r *reader) filterStrategies(tree *yaml.Node, selected []string) (*yaml.Node, error) {
	if len(selected) == 0 {
		return tree, nil
	}
	tree, err := r.addSelectedStrategies(tree, selected) // Repeated, since a setting may have replaced the strategies block.
	if err != nil {
		return nil, err
	}
	all := schema.NewRootLocation(tree).Get("strategies")
	kept := schema.NewMapNode()
	if _, err := all.ListEntries(); err != nil {
		return nil, err
	}
	names := all.ListNames()
	for _, name := range selected {
		i := input.FindIndex(names, strings.TrimSpace(name))
		if i < 0 {
			return nil, newUnknownStrategyError(name, names)
		}
		if slices.Contains(kept.Content, all.Node.Content[2*i]) {
			return nil, input.Errorf("the strategy %s is selected twice: remove the duplicate", input.Quote(name))
		}
		kept.Content = append(kept.Content, all.Node.Content[2*i:2*i+2]...)
	}
	for i, name := range names {
		if !slices.Contains(kept.Content, all.Node.Content[2*i]) {
			tree = r.removeExpectations(tree, name)
		}
	}
	return schema.NewRootLocation(tree).CloneMapWithKey("strategies", kept), nil
}

// readStrategies decodes the strategies of top, and validates each against its config.
func (r *reader) readStrategies(top schema.Location, base *sim.Config) (all []Strategy, err error) {
	if r.compared, err = r.readPolicies(top); err != nil {
		return nil, err
	}
	for i := range r.compared {
		c := &r.compared[i]
		c.config = base
		own := top
		if len(c.settings) > 0 {
			if own, err = r.readStrategyConfig(top, base, c); err != nil {
				return nil, err
			}
		}
		if err := r.checkStrategy(own, c); err != nil {
			return nil, err
		}
		all = append(all, c.Strategy)
	}
	return all, nil
}

// readPolicies builds the policy of each strategy in top from its layers.
func (r *reader) readPolicies(top schema.Location) ([]comparedStrategy, error) {
	block, err := normalizeStrategies(top.Get("strategies"))
	if err != nil {
		return nil, err
	}
	if err := checkStrategyCount(block, len(block.Node.Content)/2); err != nil {
		return nil, err
	}
	entries, err := block.ListEntries()
	if err != nil {
		return nil, err
	}
	all := make([]comparedStrategy, len(entries))
	r.deviations = nil
	for i, at := range entries {
		e, err := r.buildInitialEntry(at)
		if err != nil {
			return nil, err
		}
		if err := r.applyLayer(top.Get("policy"), &e, &e); err != nil {
			return nil, err
		}
		e.inheritedKeyCount = len(e.assignedKeys)
		if err := r.applyLayer(at, &e, &e); err != nil {
			return nil, err
		}
		if all[i], err = r.finalizeStrategy(at, at.Name, e); err != nil {
			return nil, err
		}
	}
	r.collectIgnoredSharedKeys(top.Get("policy"), all)
	return all, nil
}

// buildInitialEntry returns the default entry for the strategy at. If at.Name is a built-in name such as "constant", and at
// sets neither use nor backoff, it applies the keys of that built-in strategy. Any other name has no effect on the policy.
func (r *reader) buildInitialEntry(at schema.Location) (entry, error) {
	e := defaults.New[entry]()
	if !at.IsMap() || at.Get("use").IsPresent() || at.Get("backoff").IsPresent() {
		return e, nil
	}
	if b := findBuiltinStrategy(at.Name); b != nil && b.name != noRetries {
		return e, r.applyKeys(schema.NewRootLocation(b.keys), &e, &e)
	}
	if name, known := findCanonicalName(at.Name); known && !at.Get("attempts").EqualFold("1") {
		r.addNote("%s: that name is only a label here; to start from the built-in strategy, add use: %s", at.Path, name)
	}
	return e, nil
}

func (r *reader) finalizeStrategy(at schema.Location, name string, e entry) (comparedStrategy, error) {
	set, err := formatSettings(e.Set)
	if err != nil {
		return comparedStrategy{}, at.Get("set").Wrap(err)
	}
	r.raiseCapWithNote(&e)
	r.collectIgnoredKeys(at, &e.Policy)
	c := comparedStrategy{
		Strategy: Strategy{name, e.Policy, set, e.Origin, slices.Concat(e.Notes, r.deviations)},
		at:       at, overriddenKeys: e.assignedKeys[e.inheritedKeyCount:], settings: e.Set,
	}
	r.deviations = nil
	return c, r.checkPolicy(at, &c.Policy)
}

func checkStrategyCount(at schema.Location, n int) error {
	if n == 0 || n > limits.Strategies {
		return at.Errorf("has %d strategies, expected 1 to %d", n, limits.Strategies)
	}
	return nil
}

// checkStrategyKeys validates the names and policies of all, which was constructed in Go.
func (r *reader) checkStrategyKeys(at schema.Location, all []Strategy) error {
	if err := at.CheckNames(mapToStrings(all, func(s Strategy) string { return s.Name })); err != nil {
		return err
	}
	for _, s := range all {
		if err := r.checkPolicyKeys(at.Get(s.Name), s.Policy); err != nil {
			return err
		}
	}
	return nil
}
