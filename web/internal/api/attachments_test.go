package api

import (
	"slices"
	"strings"
	"testing"
)

func TestEditListsOnlyUsedFiles(t *testing.T) {
	files := map[string][]byte{
		"outer.yaml": []byte("strategies: {mine: {use: app.yml}}"),
		"app.yml":    []byte("resilience4j.retry: {instances: {cart: {maxAttempts: 2}}}"),
		"secret.csv": []byte("private"),
	}
	for yaml, expected := range map[string][]string{
		"service: {time: 1ms} # was secret.csv":                       nil,
		"{service: {time: 1ms}, description: secret.csv}":             nil,
		"{service: {time: 1ms}, policy: {use: 'conf/app.yml#cart'}}":  {"app.yml"},
		"{service: {time: 1ms}, strategies: {a: outer.yaml}}":         {"app.yml", "outer.yaml"},
		"{srvice: 1, policy: {use: 'app.yml#cart'}} # was secret.csv": {"app.yml"},
		"service: [secret.csv":                                        nil,
	} {
		if actual := mustEditScenario(t, editRequest{YAML: yaml, Files: files}).UsedFiles; !slices.Equal(actual, expected) {
			t.Errorf("%s: used_files is %q, expected %q", yaml, actual, expected)
		}
	}
}

func TestCallRequiresOnlyReferencedWithheldFile(t *testing.T) {
	request := source{YAML: "{runs: 1, service: {time: 1ms}, policy: {use: app.yml}}", Withheld: []string{"app.yml", "secret.csv"}}
	for _, call := range []string{"edit", "export", "migrate", "compare", "advise"} {
		if _, last := callAPI[object](t, call, request); !slices.Equal(last.RequiredFiles, []string{"app.yml"}) || last.Reply != nil || last.Problem != nil {
			t.Errorf("%s: got %+v, expected only required_files [app.yml]", call, last)
		}
	}
	request.Withheld = []string{"secret.csv"}
	request.Files = map[string][]byte{"app.yml": []byte("strategies: {mine: {attempts: 9}}")}
	if actual := mustExportScenario(t, request); !strings.Contains(actual, "attempts: 9") {
		t.Errorf("expected attempts: 9 in the export, got:\n%s", actual)
	}
}
