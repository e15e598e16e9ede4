package api

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/web/internal/form"
)

// source is a scenario's YAML and attached files in a request.
type source struct {
	Name  string            `json:"name"`
	YAML  string            `json:"yaml"`
	Files map[string][]byte `json:"files,omitempty"` // keyed by base name
	// Withheld names the attached files whose contents the page sends only if the call reads them.
	Withheld []string `json:"withheld,omitempty"`

	out *responseStream
}

// parseScenario parses s.YAML with opts, excluding stale result metadata.
func (s source) parseScenario(opts scenarios.Options) (*scenarios.Scenario, error) {
	if opts.ReadFile == nil {
		opts.ReadFile = s.readAttachedFile
	}
	opts.Set = append(s.listStaleMetadataRemovals(), opts.Set...)
	sc, err := scenarios.Parse(s.Name, []byte(s.YAML), opts)
	if inputErr, ok := errors.AsType[*input.Error](err); ok && inputErr.File == s.Name && (inputErr.Line > 0 || inputErr.Key != "") {
		inputErr.File = "" // The page edits a single file, so the line or key locates the error.
	}
	return sc, err
}

func (s source) withText(text []byte) source {
	s.YAML = string(text)
	return s
}

func (s source) newDocument() form.Document {
	return form.Document{
		Text:  []byte(s.YAML),
		Files: s.listAttachedFiles(),
		Parse: func(text []byte) (*scenarios.Scenario, error) {
			return s.withText(text).parseScenario(scenarios.Options{})
		},
	}
}

// resultMetadataKeys are the keys that describe a scenario's results, and become stale when its values change.
var resultMetadataKeys = []string{"description", "expect"}

// listMetadataRemovals returns the settings that remove a built-in scenario's unedited resultMetadataKeys, and reports whether
// its simulation values differ from the built-in's. User-defined or edited keys are preserved.
func (s source) listMetadataRemovals() (removals []scenarios.Setting, changed bool) {
	builtins := scenarios.Builtins()
	i := slices.IndexFunc(builtins, func(b scenarios.Builtin) bool { return b.Name == s.Name })
	mentioned := slices.ContainsFunc(resultMetadataKeys, func(key string) bool { return strings.Contains(s.YAML, key) })
	if i < 0 || !mentioned {
		return nil, false
	}
	original, current := parseRoot([]byte(builtins[i].YAML)), parseRoot([]byte(s.YAML))
	if !current.IsMap() {
		return nil, false
	}
	for _, key := range resultMetadataKeys {
		if areValuesEqual(original.Get(key), current.Get(key)) {
			removals = append(removals, scenarios.Setting{Key: key, Value: "null"})
		}
	}
	return removals, !areValuesEqual(removeDescriptiveKeys(original), removeDescriptiveKeys(current))
}

// listStaleMetadataRemovals returns the result of listMetadataRemovals if the values changed, and nil otherwise.
func (s source) listStaleMetadataRemovals() []scenarios.Setting {
	if removals, changed := s.listMetadataRemovals(); changed {
		return removals
	}
	return nil
}

func (s source) removeStaleMetadata() (source, error) {
	return s.applySettings(s.listStaleMetadataRemovals())
}

// applySettings returns s with settings applied to its YAML.
func (s source) applySettings(settings []scenarios.Setting) (source, error) {
	if len(settings) == 0 {
		return s, nil
	}
	text, err := scenarios.Edit([]byte(s.YAML), settings...)
	return s.withText(text), err
}

// parseRoot returns the root node of text, or the zero value if text is invalid YAML.
func parseRoot(text []byte) schema.Location {
	documents, err := input.ParseYAML(text)
	if err != nil || len(documents) == 0 {
		return schema.Location{}
	}
	return schema.NewRootLocation(documents[0])
}

// removeDescriptiveKeys returns top without the keys that do not affect simulation results.
func removeDescriptiveKeys(top schema.Location) schema.Location {
	for _, key := range append([]string{"name", "fallback"}, resultMetadataKeys...) {
		top.Node = top.CloneMapWithKey(key, nil)
	}
	return top
}

func areValuesEqual(a, b schema.Location) bool {
	return a.IsPresent() && b.IsPresent() && bytes.Equal(schema.AppendJSON(nil, a.Node), schema.AppendJSON(nil, b.Node))
}
