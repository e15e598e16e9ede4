package advise

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"text/template"

	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/strategies"
)

//go:embed remedies.yaml
var remediesText string

var remediesTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("remedies").Funcs(template.FuncMap{"multiply": multiplyValue}).Parse(remediesText))
})

// recipe is an entry of remedies.yaml.
type recipe struct {
	Name, Title, Cost string
	When              bool
	Keys              yaml.Node
}

// listApplicableRecipes renders remedies.yaml for s, and returns the recipes whose When is true.
func listApplicableRecipes(s *subject) (all []recipe, err error) {
	var text bytes.Buffer
	if err := remediesTemplate().Execute(&text, s); err != nil {
		return nil, err
	}
	if err := yaml.Unmarshal(text.Bytes(), &all); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(all, func(r recipe) bool { return !r.When }), nil
}

// builder converts recipes to strategies.
type builder struct {
	scenario     *scenarios.Scenario
	baseStrategy scenarios.Strategy
	// baseKeys, sharedKeys and defaultKeys are the resolved keys of the base strategy, the scenario's policy block and the default
	// policy.
	baseKeys, sharedKeys, defaultKeys schema.Location
	// declaredKeys contains the keys of the base strategy before use and the policy block are resolved.
	declaredKeys schema.Location
}

func newBuilder(sc *scenarios.Scenario, baseStrategy scenarios.Strategy) (b *builder, err error) {
	b = &builder{scenario: sc, baseStrategy: baseStrategy}
	if b.baseKeys, err = expandKeys(baseStrategy); err != nil {
		return nil, err
	}
	if b.declaredKeys, err = parseDeclaration(sc, baseStrategy.Name); err != nil {
		return nil, err
	}
	if b.defaultKeys, err = expandKeys(scenarios.Strategy{Policy: strategies.Default()}); err != nil {
		return nil, err
	}
	shared, err := b.loadStrategy("{shared: {}}")
	if err != nil {
		return nil, err
	}
	b.sharedKeys, err = expandKeys(shared)
	return b, err
}

// expandKeys returns every key of the policy of s, including defaults, and its set.
func expandKeys(s scenarios.Strategy) (schema.Location, error) {
	text, err := scenarios.StrategiesYAML([]scenarios.Strategy{{Name: "only", Policy: s.Policy, Set: s.Set}})
	if err != nil {
		return schema.Location{}, err
	}
	documents, err := input.ParseYAML(text)
	if err != nil {
		return schema.Location{}, err
	}
	all := schema.NewRootLocation(documents[0]).Get("strategies").Get("only")
	all.Node = all.CloneMapWithKey("timeout", schema.NewStringNode(formatDuration(s.Policy.Timeout)))
	all.Node = all.CloneMapWithKey("deadline", schema.NewStringNode(formatDuration(s.Policy.Deadline)))
	return all, nil
}

// loadStrategy parses block as the scenario's strategies key, and returns the first strategy.
func (b *builder) loadStrategy(block string) (scenarios.Strategy, error) {
	sc, err := b.scenario.With(scenarios.Setting{Key: "expect", Value: "null"}, scenarios.Setting{Key: "strategies", Value: block})
	if err != nil {
		return scenarios.Strategy{}, err
	}
	return sc.Strategies[0], nil
}

// rejectsBudgets reports whether a budget is invalid because the scenario omits clients.count.
func (b *builder) rejectsBudgets() bool {
	_, err := b.loadStrategy("{probe: {budget: {kind: tokens, size: 1}}}")
	return err != nil
}

// buildRemedy applies recipes to the base strategy. It returns nil if they change no key. The remedy's strategy is parsed from
// the text in Remedy.YAML, so the two cannot differ.
func (b *builder) buildRemedy(recipes ...recipe) (*Remedy, error) {
	r := &Remedy{recipes: recipes}
	var names, titles, costs []string
	merged := b.baseKeys
	for _, recipe := range recipes {
		names = append(names, recipe.Name)
		titles = append(titles, recipe.Title)
		costs = append(costs, recipe.Cost)
		merged.Node = mergeKeys(merged, schema.NewRootLocation(schema.CloneWithoutStyle(&recipe.Keys)))
	}
	if areKeysEqual(merged, b.baseKeys) {
		return nil, nil
	}
	r.Name = b.findUnusedName("with-" + strings.Join(names, "+"))
	r.Title = strings.Join(titles, " plus ")
	r.Cost = strings.Join(costs, "; ")

	line, err := schema.FormatInline(b.buildDeclaration(merged))
	if err != nil {
		return nil, err
	}
	entry := r.Name + ": " + line
	r.YAML = "strategies:\n  " + entry + "\n"
	r.Settings = []scenarios.Setting{{Key: "strategies." + r.Name, Value: line}}
	r.strategy, err = b.loadStrategy(entry)
	if invalid, ok := errors.AsType[*input.Error](err); ok {
		r.Problem = strings.TrimSpace(invalid.Key + " " + invalid.Message) // omits the line number, which does not refer to the user's file
		return r, nil
	}
	return r, err
}

// mergeKeys returns base with the keys of patch. Maps are merged key by key, and an empty value changes nothing.
func mergeKeys(base, patch schema.Location) *yaml.Node {
	if !base.IsMap() || !patch.IsMap() {
		return patch.Node
	}
	for _, key := range patch.ListChildren() {
		if key.IsPresent() {
			base.Node = base.CloneMapWithKey(key.Name, mergeKeys(base.Get(key.Name), key))
		}
	}
	return base.Node
}

func areKeysEqual(a, b schema.Location) bool {
	return a.Node != nil && b.Node != nil && bytes.Equal(schema.AppendJSON(nil, a.Node), schema.AppendJSON(nil, b.Node))
}

// findUnusedName returns name, with a numeric suffix if the scenario already has a strategy of that name.
func (b *builder) findUnusedName(name string) string {
	unused := name
	hasName := func(s scenarios.Strategy) bool { return input.FoldName(s.Name) == input.FoldName(unused) }
	for n := 2; slices.ContainsFunc(b.scenario.Strategies, hasName); n++ {
		unused = fmt.Sprintf("%s-%d", name, n)
	}
	return unused
}

// hasConflict reports whether a and b set the same scalar key, such as attempts. Maps are merged, and do not conflict.
func hasConflict(a, b recipe) bool {
	return slices.ContainsFunc(schema.NewRootLocation(&a.Keys).ListChildren(), func(key schema.Location) bool {
		return key.IsScalar() && schema.NewRootLocation(&b.Keys).Get(key.Name).IsScalar()
	})
}
