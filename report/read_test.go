package report

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/dev/must"
	"example.com/retrystorm/report/doc"
)

// readStoredResult returns a result saved by the first release of format 1. The file must never be regenerated.
func readStoredResult(tb testing.TB) []byte {
	tb.Helper()
	data, err := os.ReadFile("testdata/result-format-1.json")
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

func TestSavedResultRendersIdenticalHTML(t *testing.T) {
	d := Comparison(runScenario(t, "layers", "runs=2"))
	expected, saved := renderDocument(t, d, doc.HTML), renderDocument(t, d, doc.JSON)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(saved)
	for form, data := range map[string]string{"as saved": saved, "BOM and CRLF": "\ufeff" + strings.ReplaceAll(saved, "\n", "\r\n"), "UTF-16": utf16} {
		r, err := readResult("saved.json", []byte(data))
		if err != nil {
			t.Fatalf("%s: %v", form, err)
		}
		if renderDocument(t, Comparison(r), doc.HTML) != expected {
			t.Errorf("%s: got different HTML, expected that of the original result", form)
		}
	}
}

func TestFormat1ResultRenders(t *testing.T) {
	r, err := readResult("stored.json", readStoredResult(t))
	if err != nil {
		t.Fatal(err)
	}
	d := Comparison(r)
	if text := renderDocument(t, d, doc.Text); !strings.Contains(text, "3 of 3") || findChart(d, "load") == nil || findChart(d, "graph") == nil {
		t.Errorf("expected the peak 3 of 3 and the load and graph charts, got:\n%s", text)
	}
}

func TestReadResultsRejectsInvalidInput(t *testing.T) {
	stored := readStoredResult(t)
	for expected, data := range map[string]string{
		"format is 2, from a newer version": `{"format": 2, "strategies": "anything"}`,
		"invalid JSON":                      string(stored[:len(stored)/2]),
		"format is -1":                      `{"format": -1}`,
		"format is missing or 0":            `{"summary": {}}`,
		"summary is missing":                `{"format": 1, "service": {"time": "1s"}}`,
		"simulate merge":                    `{"format": 1, "kind": "sweep"}`,
		"scenario is missing":               `{"format": 1, "summary": {}}`,
		"strategies is a JSON number":       `{"format": 1, "summary": {}, "strategies": 3}`,
		"limit":                             strings.Repeat("{", maxObjects+1),
	} {
		_, err := readResult("x.json", []byte(data))
		if !input.IsInvalid(err) || !strings.Contains(err.Error(), expected) || !strings.HasPrefix(err.Error(), "x.json") {
			t.Errorf("got %v, expected an input error in x.json that contains %q", err, expected)
		}
	}
}

func TestReadResultsErrorNamesInvalidField(t *testing.T) {
	for expected, corruptStrategy := range map[string]func(s *experiment.Strategy){
		"timeline is missing":                       func(s *experiment.Strategy) { s.Timeline = nil },
		"typical_run is missing":                    func(s *experiment.Strategy) { s.Typical = nil },
		"timeline: retries has 0 elements":          func(s *experiment.Strategy) { s.Timeline.Retries = nil },
		"services[0]: an element of queue is -1":    func(s *experiment.Strategy) { s.Timeline.Services[0].Queue[0] = -1 },
		"lanes[0]: sent_ms is -2":                   func(s *experiment.Strategy) { s.Lanes[0].Attempts[0].SentMs = -2 },
		"metric requests: n is -3":                  func(s *experiment.Strategy) { s.Metrics["requests"] = experiment.MetricSummary{N: -3} },
		"metric requests: mean is 4, expected null": func(s *experiment.Strategy) { s.Metrics["requests"] = experiment.MetricSummary{Mean: 4} },
	} {
		r := must.Get(readResult("stored.json", readStoredResult(t)))
		corruptStrategy(&r.Strategies[0])
		if _, err := readResult("x.json", must.Get(json.Marshal(r))); !input.IsInvalid(err) || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected an input error that contains %q", err, expected)
		}
	}
}

// assertInputIsRejectedOrRendered asserts that data either renders or is rejected with an input error.
func assertInputIsRejectedOrRendered(t *testing.T, data []byte) {
	t.Helper()
	r, err := readResult("x.json", data)
	if err == nil {
		err = Comparison(r).WriteFragment(&bytes.Buffer{})
	}
	if err != nil && !input.IsInvalid(err) {
		t.Errorf("got %v, expected an input error for:\n%s", err, data)
	}
}

// mutateJSON replaces each node of value in turn, through replace, and calls check after each mutation. It visits only the
// first element of an array, and only the metrics that select charts.
func mutateJSON(value any, replace func(any), check func()) {
	others := []any{nil}
	switch v := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if _, isMetrics := v["amplification"]; !isMetrics || key == peakMetric || key == "amplification" {
				mutateJSON(v[key], func(other any) { v[key] = other }, check)
			}
		}
	case []any:
		others = append(others, []any{})
		if len(v) > 0 {
			mutateJSON(v[0], func(other any) { v[0] = other }, check)
			others = append(others, v[1:])
		}
	case float64:
		others = []any{-1, 1e18}
	}
	for _, other := range others {
		replace(other)
		check()
	}
	replace(value)
}

func TestCorruptResultIsRejectedOrRendered(t *testing.T) {
	if testing.Short() {
		t.Skip("renders thousands of results")
	}
	t.Parallel()
	var result map[string]any
	if err := json.Unmarshal(readStoredResult(t), &result); err != nil {
		t.Fatal(err)
	}
	for _, key := range []string{"strategies", "summary"} {
		mutateJSON(result[key], func(other any) { result[key] = other }, func() {
			data, err := json.Marshal(result)
			if err != nil {
				t.Fatal(err)
			}
			assertInputIsRejectedOrRendered(t, data)
		})
	}
}

// FuzzReadResult replaces one token of a stored result, so the fuzzer mutates and minimises only a few bytes. With the full
// file as input, it spends most of its time minimising invalid JSON.
func FuzzReadResult(f *testing.F) {
	stored := readStoredResult(f)
	tokens := regexp.MustCompile(`"[^"]*"|[\w.+-]+|\[[^][{}]*\]|\{[^][{}]*\}`).FindAllIndex(stored, -1)
	for i, text := range []string{"null", "-1", "1e18", `"stuck"`, "[]", "[0]", "{}", `{"n":1}`} {
		f.Add(uint16(i*len(tokens)/8), text)
	}
	f.Fuzz(func(t *testing.T, index uint16, text string) {
		token := tokens[int(index)%len(tokens)]
		if json.Valid([]byte(text)) {
			assertInputIsRejectedOrRendered(t, slices.Concat(stored[:token[0]], []byte(text), stored[token[1]:]))
		}
	})
}
