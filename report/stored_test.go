package report

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/experiment/sweep"
	"example.com/retrystorm/internal/dev/must"
	"example.com/retrystorm/report/doc"
	"example.com/retrystorm/scenarios"
)

// storedResults maps each result file to its keys that the current format would reject. The files were saved by releases
// (scenario format 1 by the first, 2 by the second), and must never be regenerated.
var storedResults = map[string][]string{
	"result-format-1.json":       nil,
	"spread-format-1.json":       {"clients.spread"},
	"late-peak-format-1.json":    {"clients.rate", "service.incidents.0.capacity", "clients.spread"},
	"ignored-keys-format-2.json": nil,
	"no-effect-format-2.json":    {"service.incidents.0"},
}

// assertValuesPreserved asserts that every value in the JSON tree stored is at the same path in now.
func assertValuesPreserved(t *testing.T, path string, stored, now any) {
	t.Helper()
	switch stored := stored.(type) {
	case map[string]any:
		fields, _ := now.(map[string]any)
		for key, value := range stored {
			assertValuesPreserved(t, path+"."+key, value, fields[key])
		}
	case []any:
		items, _ := now.([]any)
		if len(items) != len(stored) {
			t.Fatalf("%s: got %d elements, expected %d", path, len(items), len(stored))
		}
		for i := range stored {
			assertValuesPreserved(t, fmt.Sprint(path, ".", i), stored[i], items[i])
		}
	default:
		if stored != now && path != ".scenario.format" {
			t.Errorf("%s: got %v, expected %v", path, now, stored)
		}
	}
}

func decodeJSON(data []byte) (value any) {
	if err := json.Unmarshal(data, &value); err != nil {
		panic(err)
	}
	return value
}

func TestStoredResultsPreserveValuesAndVerdicts(t *testing.T) {
	for name := range storedResults {
		t.Run(name, func(t *testing.T) {
			data := must.Get(os.ReadFile("testdata/" + name))
			r := must.Get(readResult(name, data))
			d := Comparison(r)
			savedAgain := []byte(renderDocument(t, d, doc.JSON))
			assertValuesPreserved(t, "", decodeJSON(data), decodeJSON(savedAgain))
			must.Get(readResult(name, savedAgain))

			for _, format := range []doc.Format{doc.Text, doc.Markdown, doc.CSV, doc.HTML} {
				text := renderDocument(t, d, format)
				for _, s := range r.Strategies {
					if !strings.Contains(text, string(s.Verdict)) {
						t.Errorf("expected the %s output to contain the verdict %q of strategy %s", format, s.Verdict, s.Name)
					}
				}
			}
		})
	}
}

func TestStoredResultsRerunWithWarnings(t *testing.T) {
	for name, keys := range storedResults {
		t.Run(name, func(t *testing.T) {
			sc := must.Get(scenarios.Load("testdata/"+name, scenarios.Options{}))
			var warned []string
			for _, warning := range sc.Warnings {
				key, _, _ := strings.Cut(warning, ":")
				warned = append(warned, key)
			}
			if !reflect.DeepEqual(warned, keys) {
				t.Errorf("got warnings %q, expected warnings for the keys %q", sc.Warnings, keys)
			}

			saved := renderDocument(t, Comparison(must.Get(experiment.Run(t.Context(), sc, experiment.Options{}))), doc.JSON)
			again := must.Get(scenarios.Parse(name, []byte(saved), scenarios.Options{}))
			if !reflect.DeepEqual(again.Warnings, sc.Warnings) || !reflect.DeepEqual(again.Config, sc.Config) {
				t.Errorf("got a different config or warnings (%q) after a round trip, expected the same", again.Warnings)
			}

			if _, err := sc.With(scenarios.Setting{Key: "format", Value: "3"}); (err != nil) != (keys != nil) {
				t.Errorf("format 3: got error %v, expected an error only for the keys %q", err, keys)
			}
		})
	}
}

func decodeStoredShard(name string) *sweep.Result {
	return must.Get(sweep.Decode(name, must.Get(os.ReadFile("testdata/"+name))))
}

func TestStoredShardMergePreservesValues(t *testing.T) {
	for _, pattern := range []string{"spread-shard-%d-format-1.json", "shard-%d-format-2.json", "no-effect-shard-%d-format-2.json"} {
		var parts []*sweep.Result
		var points []any
		for _, name := range []string{fmt.Sprintf(pattern, 1), fmt.Sprintf(pattern, 2)} {
			parts = append(parts, decodeStoredShard(name))
			points = append(points, decodeJSON(must.Get(os.ReadFile("testdata/" + name))).(map[string]any)["points"].([]any)...)
		}
		merged := must.Get(sweep.Merge(parts))
		assertValuesPreserved(t, pattern, points, decodeJSON(must.Get(json.Marshal(merged.Points))))
		for _, format := range []doc.Format{doc.Text, doc.Markdown, doc.CSV, doc.HTML} {
			if expected := merged.Points[0].Strategies[0].Verdict; !strings.Contains(renderDocument(t, Sweep(merged), format), string(expected)) {
				t.Errorf("%s: expected the %s output to contain the verdict %q", pattern, format, expected)
			}
		}
	}
}

// options.Version is set to stored.Version, to simulate two builds without a commit ID.
func TestResumeAndMergeRejectShardsFromOtherBuild(t *testing.T) {
	for _, name := range []string{"spread-shard-1-format-1.json", "shard-1-format-2.json", "no-effect-shard-1-format-2.json"} {
		stored := decodeStoredShard(name)
		options := sweep.Options{Shard: stored.Shard, Version: stored.Version, Resume: stored}
		if _, err := sweep.Run(t.Context(), stored.Scenario, stored.Axes, options); err == nil || !strings.Contains(err.Error(), "another build") {
			t.Errorf("resuming from %s: got %v, expected an error that mentions another build", name, err)
		}
		options.Resume, options.Shard.Index = nil, 2
		current := must.Get(sweep.Run(t.Context(), stored.Scenario, stored.Axes, options))
		if _, err := sweep.Merge([]*sweep.Result{stored, current}); err == nil || !strings.Contains(err.Error(), "another build") {
			t.Errorf("merging %s: got %v, expected an error that mentions another build", name, err)
		}
	}
}

func TestStoredScenariosLoadAndRun(t *testing.T) {
	for name, options := range map[string]scenarios.Options{
		"testdata/plan-format-2.json":         {},
		"testdata/ignored-keys-format-2.yaml": {Set: []scenarios.Setting{{Key: "format", Value: "2"}}},
		"testdata/result-format-1.json":       {Strategies: []string{"testdata/tuned-format-2.yaml"}},
	} {
		sc, err := scenarios.Load(name, options)
		if err == nil {
			_, err = experiment.Run(t.Context(), sc, experiment.Options{})
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// The YAML file is the input from which the second release generated the JSON result.
func TestStoredScenarioWithIgnoredKeysResolvesUnchanged(t *testing.T) {
	text := "format: 2\n" + string(must.Get(os.ReadFile("testdata/ignored-keys-format-2.yaml")))
	sc := must.Get(scenarios.Parse("stored.yaml", []byte(text), scenarios.Options{}))
	stored := decodeJSON(must.Get(os.ReadFile("testdata/ignored-keys-format-2.json"))).(map[string]any)
	assertValuesPreserved(t, ".scenario", stored["scenario"], decodeJSON(must.Get(sc.MarshalJSON())))
	if len(sc.Warnings) != 4 {
		t.Errorf("got warnings %q, expected one each for base, cap, jitter and multiplier", sc.Warnings)
	}
}

func TestSavedResultPreservesScenarioNotes(t *testing.T) {
	const note = "dependencies.db is never called"
	sc := must.Get(scenarios.Parse("s.yaml", []byte("{runs: 1, service: {time: 1s}, dependencies: {db: {time: 1s}}}"), scenarios.Options{}))
	saved := renderDocument(t, Comparison(must.Get(experiment.Run(t.Context(), sc, experiment.Options{}))), doc.JSON)
	if page := renderDocument(t, Comparison(must.Get(readResult("saved.json", []byte(saved)))), doc.Markdown); !strings.Contains(page, note) {
		t.Errorf("expected the page to contain %q, got:\n%s", note, page)
	}
}
