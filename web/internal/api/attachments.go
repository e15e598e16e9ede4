package api

import (
	"maps"
	"path"
	"slices"
	"strings"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/scenarios"
)

// getBaseName strips the directory from filePath, because a browser reports only the base name of an uploaded file.
func getBaseName(filePath string) string { return path.Base(strings.ReplaceAll(filePath, `\`, "/")) }

// readAttachedFile implements scenarios.Options.ReadFile. It looks up filePath in s.Files, and requests it from the page if it
// is in s.Withheld.
func (s source) readAttachedFile(filePath string) ([]byte, error) {
	name := getBaseName(filePath)
	if data, ok := s.Files[name]; ok {
		return data, nil
	}
	if slices.Contains(s.Withheld, name) {
		s.out.requireFiles(name)
	}
	return nil, &input.Error{File: filePath, Message: "is not attached, and the playground reads only attached files: use “Attach a file”"}
}

func (s *source) setStream(out *responseStream) { s.out = out }

// requireFiles replaces the call's reply or problem with names. Only the first invocation has an effect, so that a search over
// candidate files does not request any after the first valid one.
func (a *responseStream) requireFiles(names ...string) { a.requiredFiles.CompareAndSwap(nil, &names) }

// listAttachedFiles returns the sorted names in Files and Withheld.
func (s source) listAttachedFiles() []string {
	names := slices.AppendSeq(slices.Clone(s.Withheld), maps.Keys(s.Files))
	slices.Sort(names)
	return names
}

// listUsedFiles returns the attached files that s.parseScenario reads. Parsing stops at the first error, so for an invalid scenario the
// result also includes the files referenced by scalar values in s.YAML.
func (s source) listUsedFiles() []string {
	attached := s.listAttachedFiles()
	if len(attached) == 0 {
		return nil
	}
	used := map[string]bool{}
	_, err := s.parseScenario(scenarios.Options{ReadFile: func(filePath string) ([]byte, error) {
		used[getBaseName(filePath)] = true
		return s.readAttachedFile(filePath)
	}})
	if err != nil {
		collectFileNames(parseRoot([]byte(s.YAML)), used)
	}
	return slices.DeleteFunc(attached, func(name string) bool { return !used[name] })
}

// collectFileNames parses each scalar value in tree as FILE or FILE#ENTRY, and adds the base name of FILE to names.
func collectFileNames(tree schema.Location, names map[string]bool) {
	if tree.IsScalar() {
		filePath, _, _ := strings.Cut(tree.Text(), "#")
		names[getBaseName(strings.TrimSpace(filePath))] = true
	}
	for _, child := range tree.ListChildren() {
		collectFileNames(child, names)
	}
}
