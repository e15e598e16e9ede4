package advise

import (
	"reflect"
	"testing"

	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/scenarios"
)

// After the policy block changes, a remedy must differ from the base strategy only in the keys of its recipe.
func TestRemedyInheritsSameKeysAsBaseStrategy(t *testing.T) {
	t.Parallel()
	const scenario = "service: {time: 10ms}\npolicy: {timeout: 1s, attempts: 3, base: 200ms}\nstrategies: "
	var patch recipe
	if err := yaml.Unmarshal([]byte("{name: x, keys: {retry_after: add, base: 200ms, first_waits: []}}"), &patch); err != nil {
		t.Fatal(err)
	}
	for _, strategies := range []string{
		"{mine: {}}",
		"[full-jitter]",
		"{mine: {timeout: 1s}}",                  // timeout equals policy.timeout, but is not inherited
		"{constant: {attempts: 4}}",              // the strategy name selects the backoff
		"{mine: {use: aws-sdk-go, base: 200ms}}", // the preset sets attempts, and inherits timeout
		"{mine: {use: envoy, base: 200ms}}",      // the preset uses policy.timeout as deadline
	} {
		sc, err := scenarios.Parse("test", []byte(scenario+strategies), scenarios.Options{})
		if err != nil {
			t.Fatal(err)
		}
		b, err := newBuilder(sc, sc.Strategies[0])
		if err != nil {
			t.Fatal(err)
		}
		remedy, err := b.buildRemedy(patch)
		if err != nil {
			t.Fatal(err)
		}
		edited, err := sc.With(remedy.Settings...)
		if err != nil {
			t.Fatal(err)
		}
		text, err := scenarios.Edit([]byte(scenario+strategies), append(remedy.Settings,
			scenarios.Setting{Key: "policy", Value: "{timeout: 300ms, attempts: 6, base: 50ms}"})...)
		if err != nil {
			t.Fatal(err)
		}
		moved, err := scenarios.Parse("test", text, scenarios.Options{})
		if err != nil {
			t.Fatal(err)
		}
		for _, sc := range []*scenarios.Scenario{edited, moved} {
			expected, actual := sc.Strategies[0].Policy, sc.Strategies[1].Policy
			expected.RetryAfter = "add"
			if !reflect.DeepEqual(actual, expected) {
				t.Errorf("%s: %s resolves to\n%+v, expected\n%+v", strategies, remedy.YAML, actual, expected)
			}
		}
	}
}
