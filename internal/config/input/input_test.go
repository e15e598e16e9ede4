package input

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func assertInputError(t *testing.T, label string, err error, part string) {
	t.Helper()
	if !IsInvalid(err) || !strings.Contains(err.Error(), part) {
		t.Errorf("%.60q: got %v, expected an input error containing %q", label, err, part)
	}
}

func TestParseNumberAcceptsSeparatorsAndPercentages(t *testing.T) {
	for text, expected := range map[string]float64{
		"1000": 1000, " 1_000 ": 1000, "1e3": 1000, "1E+3": 1000, "1 000": 1000, "1\u00a0000": 1000, "1'000": 1000, "+1000.0": 1000,
		"1,000,000": 1e6, "1,000.5": 1000.5, "1 000,5": 1000.5, "1.000,5": 1000.5, "1.000.000": 1e6, "0,5": 0.5, "0,125": 0.125, ".5": 0.5, "010": 10,
		"10%": 0.1, "99.9 %": 0.999, "0,5%": 0.005, "−2": -2,
	} {
		if got, err := ParseNumber(text); got != expected || err != nil {
			t.Errorf("ParseNumber(%q) = %v, %v; expected %v", text, got, err, expected)
		}
	}
	for text, part := range map[string]string{
		"1,000": "write 1000 or 1.000", "": "not a number", ".nan": "not a number", "NaN": "not a number", "Inf": "not a number",
		"0x10": "not a number", "1 2": "not a number", "1,2,3": "not a number", "1e999": "out of range", "10k": "not a number",
	} {
		_, err := ParseNumber(text)
		assertInputError(t, text, err, part)
	}
}

func TestParseDurationAcceptsUnitAliases(t *testing.T) {
	const ms = time.Millisecond
	for text, expected := range map[string]time.Duration{
		"200ms": 200 * ms, " 200 ms ": 200 * ms, "200\u00a0MS": 200 * ms, "0.2 sec": 200 * ms, "0,2s": 200 * ms, "2e2ms": 200 * ms,
		"1_500ms": 1500 * ms, "1 500 ms": 1500 * ms, "2 Minutes": 2 * time.Minute, "1h 30m": 90 * time.Minute, "1 day": 24 * time.Hour,
		"5 µs": 5000, "0": 0, "0.0": 0,
	} {
		if got, err := ParseDuration(text); got != expected || err != nil {
			t.Errorf("ParseDuration(%q) = %v, %v; expected %v", text, got, err, expected)
		}
	}
	for text, part := range map[string]string{
		"30": "write 30s or 30ms", "1,500ms": "thousands or a decimal separator", "1m30": "not a duration", "1:30": "not a duration",
		"5 parsecs": "not a duration", "10%": "not a duration", "": "not a duration", "1e30s": "exceeds the maximum duration",
	} {
		_, err := ParseDuration(text)
		assertInputError(t, text, err, part)
	}
}

func TestFormatSuggestionReturnsClosestNameOrAllNames(t *testing.T) {
	known := []string{"workers", "time", "timeout", "attempts"}
	for name, expected := range map[string]string{
		"wrokers": `did you mean "workers"?`, "Time-Out": `did you mean "timeout"?`, "max_attempts": `did you mean "attempts"?`,
		"colour": "use workers, time, timeout or attempts",
	} {
		if got := FormatSuggestion(name, known); got != expected {
			t.Errorf("FormatSuggestion(%q) = %s, expected %s", name, got, expected)
		}
	}
}

func TestErrorReplacesControlCharacters(t *testing.T) {
	err := &Error{File: "a.yaml", Line: 3, Key: "x\x1b[2J", Message: "unknown key"}
	if got, expected := err.Error(), "a.yaml:3: x\uFFFD[2J: unknown key"; got != expected {
		t.Errorf("got %q, expected %q", got, expected)
	}
}

func TestErrorTruncatesLongKey(t *testing.T) {
	if got := (&Error{Key: strings.Repeat("é", 1e6), Message: "unknown key"}).Error(); len(got) > 1000 || !strings.HasSuffix(got, "é...: unknown key") {
		t.Errorf("got %d bytes, expected a truncated key in at most 1000 bytes", len(got))
	}
}

func TestParseYAMLRejectsInputAboveMemoryLimit(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(250 * MB))
	for _, item := range []string{"k,", `"" `, "&a "} {
		_, err := ParseYAML([]byte("{" + strings.Repeat(item, 300_000) + "}"))
		assertInputError(t, item, err, "the maximum under the memory limit")
	}
}

func TestReadFileRejectsUnreadableAndOversizedFiles(t *testing.T) {
	name := filepath.Join(t.TempDir(), "f")
	_, err := ReadFile(name, 4)
	assertInputError(t, "missing", err, "cannot be read")
	_, err = ReadFile(filepath.Dir(name), 4)
	assertInputError(t, "directory", err, "cannot be read")
	if err := os.WriteFile(name, []byte("12345"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err = ReadFile(name, 4)
	assertInputError(t, "too large", err, "larger than the limit")
	if data, err := ReadFile(name, 5); string(data) != "12345" || err != nil {
		t.Errorf("got %q, %v at the limit, expected 12345 and no error", data, err)
	}
}

func TestDecodeTextHandlesByteOrderMarks(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String("é,1")
	for _, data := range []string{"é,1", "\ufeffé,1", wide} {
		if got := string(DecodeText([]byte(data))); got != "é,1" {
			t.Errorf("DecodeText(%q) = %q, expected é,1", data, got)
		}
	}
}

func TestParseYAMLAcceptsMergeKeysEmptyDocumentsAndJSON(t *testing.T) {
	for text, expected := range map[string]string{
		"a: &a {x: 1, y: 2}\nb: {<<: *a, Y: 3}":     "map[a:map[x:1 y:2] b:map[Y:3 x:1]]",
		"---\n---\na: 1\n---\n":                     "map[a:1]",
		`{"a": "\ud83d\ude00 \\ud83d` + "\u0085\"}": "map[a:😀 \\ud83d\u0085]",
	} {
		documents, err := ParseYAML([]byte(text))
		if err != nil || len(documents) != 1 {
			t.Fatalf("%q: got %d documents, %v; expected 1 document", text, len(documents), err)
		}
		var value any
		if err := documents[0].Load(&value); err != nil || fmt.Sprint(value) != expected {
			t.Errorf("%q: got %v, %v; expected %s", text, value, err, expected)
		}
	}
}

func TestParseYAMLRejectsInvalidInput(t *testing.T) {
	var nestedAliases strings.Builder
	nestedAliases.WriteString("a0: &a0 [x, x]\n")
	for i := range 30 {
		fmt.Fprintf(&nestedAliases, "a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for text, part := range map[string]string{
		nestedAliases.String():  "after alias expansion",
		"a: &a [*a]":            "recursive alias",
		"a:\n\tb: 1":            "line 2: not valid YAML: found character that cannot start any token: indent with spaces",
		"a: 1\n  b: 2":          "align this key",
		"a:\n\u00a0b:":          "line 2: has no-break spaces",
		"a:\u00a01\nb: 2":       "no-break spaces",
		"```yaml\na: 1\n```":    "remove the ```",
		"// note\n{\n\"a\": 1}": "begins with #",
		"a: caf\xe9\n":          "save it as UTF-8",
		"a: {<<: 1}":            "expected a map",

		strings.Repeat("[", 100) + strings.Repeat("]", 100): "nested more than 40 levels deep",
		"[" + strings.Repeat("1,", MaxValues) + "]":         "more than the limit of 700000 values",
	} {
		_, err := ParseYAML([]byte(text))
		assertInputError(t, text, err, part)
	}
}
