package api

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/web/internal/form"
)

func mustExportScenario(t *testing.T, s source) string {
	t.Helper()
	_, last := callAPI[scenarioText](t, "export", s)
	if last.Reply == nil {
		t.Fatal(last.Problem)
	}
	return last.Reply.YAML
}

func newSetEdit(key, value string) []form.Edit {
	return []form.Edit{{Action: form.Set, Key: key, Value: value}}
}

func hasResultMetadata(yaml string) bool {
	return strings.Contains(yaml, "\nexpect:") || strings.Contains(yaml, "\ndescription:")
}

func TestValueEditRemovesBuiltinResultMetadata(t *testing.T) {
	shop := getBuiltinSource(t, "shop")
	byForm := mustEditScenario(t, editRequest{shop, newSetEdit("clients.count", "4")}).YAML
	if hasResultMetadata(byForm) || !strings.Contains(byForm, "count: 4 # one request each") {
		t.Errorf("after a form edit, expected the new count, its comment and no result metadata, got:\n%s", byForm)
	}

	typed := shop.withText([]byte(strings.Replace(shop.YAML, "count: 3", "count: 4", 1)))
	if _, last := callAPI[comparison](t, "compare", typed); strings.Contains(last.Reply.Page, "Three shoppers") {
		t.Error(`the report contains "Three shoppers", expected the stale description to be omitted`)
	}
	if checked := mustEditScenario(t, editRequest{source: typed}); checked.YAML != typed.YAML || len(checked.Form.Notes) == 0 {
		t.Errorf("expected unchanged YAML and a note, got notes %q", checked.Form.Notes)
	}
	for _, yaml := range []string{mustExportScenario(t, typed), mustEditScenario(t, editRequest{typed, newSetEdit("service.incidents.0.for", "1s")}).YAML} {
		if hasResultMetadata(yaml) {
			t.Errorf("after a YAML edit, expected no result metadata, got:\n%s", yaml)
		}
	}
}

func TestStrategyRemoveOrRenameRemovesBuiltinResultMetadata(t *testing.T) {
	shop := getBuiltinSource(t, "shop")
	for _, action := range []form.Action{form.Remove, form.Rename} {
		got := mustEditScenario(t, editRequest{shop, []form.Edit{{Action: action, Key: "strategies.constant", Value: "mine"}}})
		if hasResultMetadata(got.YAML) {
			t.Errorf("after %s (problem %+v), expected no result metadata, got:\n%s", action, got.Problem, got.YAML)
		}
	}
	got := mustEditScenario(t, editRequest{shop, []form.Edit{{Action: form.Remove, Key: "expect.constant"}}})
	if got.Problem != nil || !strings.Contains(got.YAML, "\nexpect:") {
		t.Errorf("after removing one expectation (problem %+v), expected the expect key to remain, got:\n%s", got.Problem, got.YAML)
	}
}

func TestUnchangedOrUserDefinedResultMetadataIsPreserved(t *testing.T) {
	shop := getBuiltinSource(t, "shop")
	if commented := shop.withText([]byte(shop.YAML + "# mine\n")); mustExportScenario(t, commented) != commented.YAML {
		t.Error("the export differs from commented.YAML, expected no change after a comment-only edit")
	}
	mine := source{Name: "shop", YAML: "{description: mine, service: {time: 1ms}, expect: {constant: [attempts > 0]}}"}
	if got := mustEditScenario(t, editRequest{mine, newSetEdit("runs", "4")}).YAML; !strings.Contains(got, "expect:") || !strings.Contains(got, "description:") {
		t.Errorf("expected the user's description and expect to be preserved, got:\n%s", got)
	}
}

func TestRejectedEditPreservesTextAndOmitsLineNumber(t *testing.T) {
	shop := getBuiltinSource(t, "shop")
	got := mustEditScenario(t, editRequest{shop, newSetEdit("clients.count", "lots")})
	if got.YAML != shop.YAML || got.Problem == nil || got.Problem.Line != 0 || !strings.HasPrefix(got.Problem.Message, "clients.count") {
		t.Errorf("got %+v, expected unchanged YAML and a clients.count error without a line", got.Problem)
	}
}

const (
	trafficCSV = "Time,requests/s\n2026-03-01 10:00:00,5\n2026-03-01 10:00:10,9\n2026-03-01 10:00:20,7\n"
	twoRetries = "resilience4j.retry:\n  instances:\n    cart: {maxAttempts: 2}\n    search: {maxAttempts: 7}\n"
)

func TestExportedScenarioParsesWithoutAttachments(t *testing.T) {
	s := source{
		Name:  "mine.yaml",
		YAML:  "{clients: {arrival: poisson, rate: {file: load.csv}}, service: {time: 1ms}, policy: {timeout: 1s}, strategies: {a: app.yml#search}}",
		Files: map[string][]byte{"load.csv": []byte(trafficCSV), "app.yml": []byte(twoRetries)},
	}
	expected, err := s.parseScenario(scenarios.Options{})
	if err != nil {
		t.Fatal(err)
	}
	got, err := scenarios.Parse(s.Name, []byte(mustExportScenario(t, s)), scenarios.Options{})
	if err != nil {
		t.Fatal(err)
	}
	a, _ := got.MarshalJSON()
	if b, _ := expected.MarshalJSON(); !bytes.Equal(a, b) {
		t.Errorf("the export resolves to %s, expected %s", a, b)
	}
}

func TestAddAcceptsAttachedConfigEntriesAsStrategies(t *testing.T) {
	for name, c := range map[string]struct {
		text     string
		expected []string
	}{
		"app.yml":   {twoRetries, []string{"app.yml#cart", "app.yml#search"}},
		"ours.yaml": {"strategies: {a: {attempts: 2}, b: {}}", []string{"ours.yaml#a", "ours.yaml#b"}},
		"one.yaml":  {"strategies: [constant]", []string{"one.yaml"}},
		"load.csv":  {trafficCSV, nil},
	} {
		_, last := callAPI[fileInspection](t, "inspect", file{name, []byte(c.text)})
		if !slices.Equal(last.Reply.Strategies, c.expected) {
			t.Errorf("%s: got strategies %q, expected %q", name, last.Reply.Strategies, c.expected)
		}
		s := getBuiltinSource(t, "shop")
		s.Files = map[string][]byte{name: []byte(c.text)}
		for _, use := range c.expected {
			if got := mustEditScenario(t, editRequest{s, []form.Edit{{Action: form.Add, Key: "strategies", Value: use}}}); got.Problem != nil {
				t.Errorf("%s: %s", use, got.Problem.Message)
			}
		}
	}
}

func TestOpenDecodesUTF16AndPreservesInvalidScenario(t *testing.T) {
	utf16 := []byte{0xff, 0xfe}
	for _, c := range []byte("runs: 2\r\nsrvice: 1\r\n") {
		utf16 = append(utf16, c, 0)
	}
	_, opened := callAPI[scenarioText](t, "open", file{"mine.yaml", utf16})
	got := mustEditScenario(t, editRequest{Name: "mine.yaml", YAML: opened.Reply.YAML})
	if got.YAML != "runs: 2\nsrvice: 1\n" || got.Problem == nil || got.Problem.Line != 2 {
		t.Errorf("got %q and %+v, expected the decoded text and an error at line 2", got.YAML, got.Problem)
	}
}

func TestVersion1ScenarioMigratesOnlyIfInvalidInCurrentFormat(t *testing.T) {
	migrateYAML := func(yaml string) string {
		_, last := callAPI[scenarioText](t, "migrate", migrateRequest{YAML: yaml, Format: 1})
		return last.Reply.YAML
	}
	for _, yaml := range []string{"{service: {time: 1ms}}", "service: ["} {
		if got := migrateYAML(yaml); got != yaml {
			t.Errorf("%s migrated to %s, expected no change", yaml, got)
		}
	}
	const validOnlyInFormat1 = "{duration: 1s, clients: {count: 9, spread: 5s}, service: {time: 1ms}}"
	if mustEditScenario(t, editRequest{YAML: validOnlyInFormat1}).Problem == nil {
		t.Fatal("the scenario is valid in the current format, expected an error")
	}
	if got := mustEditScenario(t, editRequest{YAML: migrateYAML(validOnlyInFormat1)}); got.Problem != nil || len(got.Form.Warnings) == 0 {
		t.Errorf("got problem %+v, expected a valid scenario with a warning", got.Problem)
	}
}

func TestVersion2ScenarioWithIneffectiveInputMigratesWithWarnings(t *testing.T) {
	const stored = "{service: {time: 1ms, incidents: [{for: 1s}]}, strategies: {mine: {use: tenacity, base: 1s}}}"
	_, last := callAPI[scenarioText](t, "migrate", migrateRequest{YAML: stored, Format: 2})
	got := mustEditScenario(t, editRequest{YAML: last.Reply.YAML})
	if got.Problem != nil || len(got.Form.Warnings) != 2 || !strings.Contains(got.YAML, "format: 2") {
		t.Errorf("expected format 2 and 2 warnings, got %+v for %s", got.Problem, got.YAML)
	}
}
