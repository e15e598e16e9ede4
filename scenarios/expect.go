package scenarios

import (
	"slices"

	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/internal/evaluation/condition"
	"example.com/retrystorm/internal/evaluation/metrics"
)

// readExpectations decodes the expect block at. It requires r.compared to be populated.
func (r *reader) readExpectations(at schema.Location) (all []Expectation, err error) {
	if !at.IsPresent() {
		return nil, nil
	}
	if !at.IsMap() {
		return nil, at.NewTypeError(`a map from a strategy's name to its conditions, such as exponential: ["success_rate >= 0.99"]`)
	}
	entries, err := at.ListEntries()
	if err != nil {
		return nil, err
	}
	names := mapToStrings(r.compared, func(c comparedStrategy) string { return c.Name })
	for _, e := range entries {
		i := input.FindIndex(names, e.Name)
		if i < 0 {
			return nil, e.Errorf("unknown strategy %s: %s", input.Quote(e.Name), input.FormatSuggestion(e.Name, names))
		}
		known := metrics.ListForConfig(r.compared[i].config)
		conditions := []schema.Location{e}
		if e.IsList() {
			conditions = e.ListChildren()
		}
		for _, item := range conditions {
			if !item.IsScalar() {
				return nil, item.NewTypeError(`a condition such as "success_rate >= 0.99"`)
			}
			condition, err := condition.Parse(item.Text(), known)
			if err != nil {
				return nil, item.Wrap(err)
			}
			all = append(all, Expectation{names[i], condition})
		}
	}
	return all, nil
}

// checkExpectations validates the strategy names and conditions of all, which was constructed in Go.
func (r *reader) checkExpectations(at schema.Location, all []Expectation) error {
	for _, e := range all {
		i := slices.IndexFunc(r.compared, func(c comparedStrategy) bool { return c.Name == e.Strategy })
		if i < 0 {
			return at.Get(e.Strategy).Errorf("unknown strategy %s, expected a name in Strategies", input.Quote(e.Strategy))
		}
		if _, err := condition.Parse(e.Condition.String(), metrics.ListForConfig(r.compared[i].config)); err != nil {
			return at.Get(e.Strategy).Wrap(err)
		}
	}
	return nil
}

// checkRankBy verifies that each metric in sc.RankBy exists for every strategy, and canonicalizes the metric names.
func (r *reader) checkRankBy(at schema.Location, sc *Scenario) error {
	for i := range sc.RankBy {
		for _, c := range r.compared {
			metric, err := condition.FindMetric(sc.RankBy[i], metrics.ListForConfig(c.config))
			if err != nil {
				return at.GetItem(i).Wrap(err)
			}
			if err := r.canonicalizeName(at.GetItem(i), &sc.RankBy[i], metric.Path()); err != nil {
				return err
			}
		}
		if slices.Contains(sc.RankBy[:i], sc.RankBy[i]) {
			return at.GetItem(i).Errorf("%s is given twice: remove the duplicate", sc.RankBy[i])
		}
	}
	return nil
}

func writeExpectations(all []Expectation) *yaml.Node {
	if len(all) == 0 {
		return nil
	}
	block := schema.NewMapNode()
	lists := map[string]*yaml.Node{}
	for _, e := range all {
		if lists[e.Strategy] == nil {
			lists[e.Strategy] = schema.NewFlowListNode()
			block.Content = append(block.Content, schema.NewStringNode(e.Strategy), lists[e.Strategy])
		}
		lists[e.Strategy].Content = append(lists[e.Strategy].Content, schema.NewStringNode(e.Condition.String()))
	}
	return block
}

// removeExpectations returns tree without the expectations of strategy, and appends them to r.uncheckedExpectations, unless
// r.builtin: only user-defined expectations are reported.
func (r *reader) removeExpectations(tree *yaml.Node, strategy string) *yaml.Node {
	top := schema.NewRootLocation(tree)
	expect := top.Get("expect")
	entry := expect.Get(strategy)
	if entry.Node == nil {
		return tree
	}
	for _, condition := range append(entry.ListChildren(), entry) {
		if condition.IsScalar() && !r.builtin {
			r.uncheckedExpectations = append(r.uncheckedExpectations, condition.Text()+" for "+input.Quote(strategy))
		}
	}
	return top.CloneMapWithKey("expect", expect.CloneMapWithKey(strategy, nil))
}

// UncheckedExpectations returns a description of each expectation whose strategy was excluded by [Options] or a setting, such
// as `success_rate >= 80% for "mine"`.
func (sc *Scenario) UncheckedExpectations() []string {
	if sc.source == nil {
		return nil
	}
	return slices.Clone(sc.source.uncheckedExpectations)
}
