package api

import (
	"context"
	"strconv"
	"strings"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/web/internal/form"
)

type editRequest struct {
	source
	Edits []form.Edit `json:"edits"`
}

// editReply contains a scenario's text, and either its form or its validation error.
type editReply struct {
	YAML    string     `json:"yaml"`
	Form    *form.Form `json:"form,omitempty"`
	Problem *problem   `json:"problem,omitempty"`
	// UsedFiles names the attached files that YAML uses. A share link includes only these.
	UsedFiles []string `json:"used_files,omitempty"`
}

// editScenario applies r.Edits to the scenario's text, and validates the result.
func editScenario(_ context.Context, _ *responseStream, r *editRequest) (*editReply, error) {
	s := r.source
	for _, e := range r.Edits {
		var err error
		if s, err = s.applyEdit(e); err != nil {
			return &editReply{YAML: r.YAML, Problem: newProblemWithoutLine(err)}, nil
		}
	}
	f, err := form.New(s.newDocument())
	switch {
	case err != nil && len(r.Edits) > 0:
		return &editReply{YAML: r.YAML, Problem: newProblemWithoutLine(err)}, nil
	case err != nil:
		return &editReply{YAML: r.YAML, Problem: newProblem(err), UsedFiles: s.listUsedFiles()}, nil
	case len(s.listStaleMetadataRemovals()) > 0:
		f.Notes = append(f.Notes, "The built-in description and expect were true of other values, so results and saved files leave them out.")
	}
	return &editReply{YAML: s.YAML, Form: f, UsedFiles: s.listUsedFiles()}, nil
}

// applyEdit applies e, and removes any result metadata that becomes stale.
func (s source) applyEdit(e form.Edit) (source, error) {
	// Remove and Rename rewrite the expectations that reference their target, which would then be misclassified as user edits.
	if (e.Action == form.Remove || e.Action == form.Rename) && !strings.HasPrefix(e.Key, "expect.") {
		removals, _ := s.listMetadataRemovals()
		var err error
		if s, err = s.applySettings(removals); err != nil {
			return s, err
		}
	}
	d, err := form.ApplyEdit(s.newDocument(), e)
	if err != nil {
		return s, err
	}
	return s.withText(d.Text).removeStaleMetadata()
}

// newProblemWithoutLine converts err, the error of a rejected edit, to a problem. It omits the line number, which refers to the
// discarded YAML.
func newProblemWithoutLine(err error) *problem {
	if inputErr, ok := err.(*input.Error); ok && inputErr.File == "" { //nolint:errorlint // A wrapped input.Error refers to another file.
		return &problem{Message: (&input.Error{Key: inputErr.Key, Message: inputErr.Message}).Error()}
	}
	return newProblem(err)
}

type scenarioText struct {
	YAML string `json:"yaml"`
}

// file is an uploaded file.
type file struct {
	Name string `json:"name"`
	Data []byte `json:"data"`
}

// openFile returns the unvalidated text of f if it is a scenario file, or the embedded scenario if it is a result file.
func openFile(_ context.Context, _ *responseStream, f *file) (scenarioText, error) {
	text := strings.ReplaceAll(string(input.DecodeText(f.Data)), "\r\n", "\n")
	if !parseRoot([]byte(text)).Get("scenario").IsMap() {
		return scenarioText{text}, nil
	}
	sc, err := source{Name: f.Name, YAML: text}.parseScenario(scenarios.Options{})
	if err != nil {
		return scenarioText{}, err
	}
	resolved, err := sc.YAML()
	return scenarioText{string(resolved)}, err
}

// migrateRequest is a scenario that an earlier release stored.
type migrateRequest struct {
	source
	Format int `json:"format"` // that release's scenario format, which equals its link version
}

// migrateScenario returns s.YAML, with a format key added if it is valid only in s.Format.
func migrateScenario(_ context.Context, _ *responseStream, s *migrateRequest) (scenarioText, error) {
	if _, err := s.parseScenario(scenarios.Options{}); err == nil {
		return scenarioText{s.YAML}, nil
	}
	text, err := scenarios.Edit([]byte(s.YAML), scenarios.Setting{Key: "format", Value: strconv.Itoa(s.Format)})
	if err == nil {
		_, err = s.withText(text).parseScenario(scenarios.Options{})
	}
	if err != nil {
		return scenarioText{s.YAML}, nil //nolint:nilerr // s.YAML is also invalid in s.Format, so it is returned unchanged.
	}
	return scenarioText{string(text)}, nil
}

// exportScenario returns s as self-contained YAML that the CLI can run without the attached files.
func exportScenario(_ context.Context, _ *responseStream, s *source) (scenarioText, error) {
	needsFiles := false
	sc, err := s.parseScenario(scenarios.Options{ReadFile: func(name string) ([]byte, error) {
		needsFiles = true
		return s.readAttachedFile(name)
	}})
	switch {
	case err != nil:
		return scenarioText{s.YAML}, nil //nolint:nilerr // An invalid scenario is exported unchanged.
	case needsFiles:
		resolved, err := sc.YAML()
		return scenarioText{"# What the attached files gave is written out here, so this file runs on its own.\n" + string(resolved)}, err
	}
	current, err := s.removeStaleMetadata()
	return scenarioText{current.YAML}, err
}
