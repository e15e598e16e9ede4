package scenarios

import (
	"slices"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
)

// FormatStrategySource returns the declaration of the strategy name as a one-line YAML map. Unlike [StrategiesYAML], it does
// not resolve the use key, and omits the keys inherited from the policy block. It returns "" for a file from
// [Options.Strategies], whose path is not relative to the scenario.
func (sc *Scenario) FormatStrategySource(name string) (string, error) {
	r, tree, err := sc.buildSourceTree()
	if err != nil {
		return "", err
	}
	block, err := normalizeStrategies(schema.NewRootLocation(tree).Get("strategies"))
	if err != nil {
		return "", err
	}
	declared := convertToLayer(block.Get(name))
	if !declared.IsMap() {
		return "", input.Errorf("strategy %s is not in this scenario: %s", input.Quote(name), input.FormatSuggestion(name, block.ListNames()))
	}
	use := declared.Get("use").Text()
	if _, isBuiltin := findCanonicalName(use); !isBuiltin && slices.Contains(r.selected, use) {
		return "", nil
	}
	return schema.FormatInline(schema.CloneWithoutStyle(declared.Node))
}
