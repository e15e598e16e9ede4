package scenarios

import (
	"io/fs"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/dev/must"
)

// minimalScenario contains only the required keys.
const minimalScenario = "service: {time: 10ms}\n"

// fakeFiles maps file names to contents.
type fakeFiles map[string]string

func (d fakeFiles) readFile(name string) ([]byte, error) {
	if text, ok := d[filepath.ToSlash(name)]; ok {
		return []byte(text), nil
	}
	return nil, fs.ErrNotExist
}

// threeSamples is a traffic export that spans 30 s.
const threeSamples = "Time,web\n2026-03-01 10:00:00,100 rps\n2026-03-01 10:00:10,250 rps\n2026-03-01 10:00:20,50 rps\n"

func makeSettings(pairs ...string) (all []Setting) {
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		all = append(all, Setting{strings.TrimSpace(key), strings.TrimSpace(value)})
	}
	return all
}

func loadScenario(t *testing.T, text string, set ...string) *Scenario {
	t.Helper()
	return loadScenarioWithOptions(t, text, Options{Set: makeSettings(set...), ReadFile: fakeFiles{"web.csv": threeSamples}.readFile})
}

func loadScenarioWithOptions(t *testing.T, text string, opts Options) *Scenario {
	t.Helper()
	sc, err := Parse("s.yaml", []byte(text), opts)
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	return sc
}

func assertInputError(t *testing.T, err error, part string) {
	t.Helper()
	if !input.IsInvalid(err) || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, expected an input error containing %q", err, part)
	}
}

func assertNote(t *testing.T, sc *Scenario, part string) {
	t.Helper()
	if !slices.ContainsFunc(sc.Notes, func(note string) bool { return strings.Contains(note, part) }) {
		t.Errorf("got notes %q, expected one containing %q", sc.Notes, part)
	}
}

func assertEqual[T any](t *testing.T, label string, got, expected T) {
	t.Helper()
	if !reflect.DeepEqual(got, expected) {
		t.Errorf("%s: got %+v, expected %+v", label, got, expected)
	}
}

// stripMetadata returns a copy of sc without the fields that the resolved form omits.
func stripMetadata(sc *Scenario) Scenario {
	stripped := *sc
	stripped.Notes = nil
	stripped.RunsOmitted = false
	stripped.source = nil
	return stripped
}

type testReporter interface {
	Helper()
	Fatalf(format string, args ...any)
}

func assertSameScenario(t testReporter, got, expected *Scenario) {
	t.Helper()
	if !reflect.DeepEqual(stripMetadata(got), stripMetadata(expected)) {
		t.Fatalf("scenarios differ:\ngot      %s\nexpected %s", must.Get(got.MarshalJSON()), must.Get(expected.MarshalJSON()))
	}
}

// assertRoundTrip asserts that sc is valid, and that its YAML and JSON forms parse to an equal scenario without file access.
func assertRoundTrip(t testReporter, sc *Scenario) {
	t.Helper()
	if err := sc.Check(); err != nil {
		t.Fatalf("Check: got %v, expected no error", err)
	}
	for _, resolved := range [][]byte{must.Get(sc.YAML()), must.Get(sc.MarshalJSON())} {
		again, err := Parse("other.yaml", resolved, Options{})
		if err != nil {
			t.Fatalf("%v\nin:\n%s", err, resolved)
		}
		assertSameScenario(t, again, sc)
	}
}

func getStrategyNames(sc *Scenario) []string {
	return mapToStrings(sc.Strategies, func(s Strategy) string { return s.Name })
}
