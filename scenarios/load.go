package scenarios

import (
	"cmp"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/limits"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/internal/importer/traffic"
)

// Options configures [Load], [Parse] and [ResolveStrategy].
type Options struct {
	// Set is applied in order, as if the file were edited.
	Set []Setting
	// Strategies, if non-empty, replaces the scenario's strategy list. Each element is a strategy name from the scenario, a
	// built-in name, a preset or a config file.
	Strategies []string
	// ReadFile reads referenced files. If it is nil, [Load] reads from disk, and the other functions read no files.
	ReadFile func(name string) ([]byte, error)
}

// readDiskFile reads the file name, up to traffic.MaxBytes, the largest size limit of any referenced file.
func readDiskFile(name string) ([]byte, error) { return input.ReadFile(name, traffic.MaxBytes) }

// Load loads the built-in scenario nameOrPath or, if there is none, the file at that path, and applies opts.
func Load(nameOrPath string, opts Options) (*Scenario, error) {
	if opts.ReadFile == nil {
		opts.ReadFile = readDiskFile
	}
	if name, data, ok := readBuiltinFile(nameOrPath); ok {
		return parseScenario(loadContext{file: name, builtin: true}, data, opts)
	}
	data, err := opts.ReadFile(nameOrPath)
	switch {
	case err == nil:
		return Parse(nameOrPath, data, opts)
	case !isFilePath(nameOrPath):
		return nil, input.Errorf("%s is neither a built-in scenario nor a readable file: %s",
			input.Quote(nameOrPath), input.FormatSuggestion(nameOrPath, listBuiltinNames()))
	}
	return nil, input.WrapWithFile(nameOrPath, err)
}

// Parse parses data as a scenario or a saved result. name is the file path, used in errors and to resolve relative paths.
func Parse(name string, data []byte, opts Options) (*Scenario, error) {
	return parseScenario(loadContext{file: name}, data, opts)
}

func parseScenario(s loadContext, data []byte, opts Options) (*Scenario, error) {
	tree, err := parseTree(data)
	if err != nil {
		return nil, input.WrapWithFile(s.file, err)
	}
	s.readFile = opts.ReadFile
	r := newReader(s)
	sc, err := r.resolveScenario(tree, opts.Set, opts.Strategies)
	return sc, r.addFileToError(err)
}

// parseTree parses data as a single YAML document in a supported format version, and returns the scenario's root node.
func parseTree(data []byte) (*yaml.Node, error) {
	if err := input.CheckSize(data, limits.ScenarioBytes); err != nil {
		return nil, err
	}
	documents, err := input.ParseYAML(data)
	switch {
	case err != nil:
		return nil, err
	case len(documents) == 0:
		return nil, input.Errorf("is empty, expected at least service: {time: 10ms}")
	case len(documents) > 1:
		return nil, &Error{Line: documents[1].Line, Message: "a second document begins here, expected one YAML document per file"}
	}
	top := schema.NewRootLocation(documents[0])
	if top.IsScalar() && strings.Contains(top.Text(), ":") {
		return nil, top.NewTypeError("a map of keys such as clients, service and strategies")
	}
	if top.IsList() && top.GetItem(0).Get("scenario").IsMap() {
		return nil, top.Errorf("contains a list of %d results, expected one scenario: render them with simulate report, or save a single result to run it again",
			len(top.Node.Content))
	}
	if !top.IsMap() {
		return nil, top.Errorf("is not a scenario, expected a map of keys such as clients, service and strategies")
	}
	if saved := top.Get("scenario"); saved.IsMap() && top.Get("strategies").IsList() {
		top = schema.NewRootLocation(saved.Node)
	} else if kind := top.Get("kind"); kind.EqualFold("sweep") || kind.EqualFold("tune") {
		return nil, top.Errorf("contains a saved %s, expected a scenario: pass its source scenario file", kind.Text())
	}
	_, err = readFormatVersion(top)
	return top.Node, err
}

// resolveScenario applies settings to tree, filters its strategies to selected if that is non-empty, and reads the result.
func (r *reader) resolveScenario(tree *yaml.Node, settings []Setting, selected []string) (*Scenario, error) {
	parsed, err := parseSettings(settings)
	if err != nil {
		return nil, err
	}
	unedited := tree
	if r.builtin && len(parsed) > 0 {
		tree = schema.NewRootLocation(tree).CloneMapWithKey("expect", nil)
		r.builtin = false
	}
	if tree, err = r.addSelectedStrategies(tree, selected); err != nil {
		return nil, err
	}
	if tree, err = r.editTree(tree, parsed); err != nil {
		return nil, err
	}
	if tree, err = r.filterStrategies(tree, selected); err != nil {
		return nil, err
	}
	sc, err := r.readScenario(tree)
	if err != nil {
		return nil, err
	}
	if err := r.rejectIneffectiveInput(unedited, parsed); err != nil {
		return nil, err
	}
	unapplied, err := r.checkUnappliedSettings(schema.NewRootLocation(tree), parsed)
	if err != nil {
		return nil, err
	}
	sc.Warnings = r.warnings
	if len(sc.Warnings) > 0 {
		sc.declaredFormat = r.format
	} else if r.format < currentFormat {
		tree = schema.NewRootLocation(tree).CloneMapWithKey("format", nil) // tree is valid in currentFormat, so later settings are validated in that format.
	}
	sc.Notes = r.notes
	sc.source = newSource(r.loadContext, tree, unapplied)
	return sc, nil
}

// addFileToError adds r.file to err, unless err has no line number because the invalid value is not from the file.
func (r *reader) addFileToError(err error) error {
	if e, ok := err.(*Error); ok && e.Line == 0 { //nolint:errorlint // The reader's errors are never wrapped.
		return err
	}
	return input.WrapWithFile(r.file, err)
}

// deriveDefaultName returns the base name of file without its extension.
func deriveDefaultName(file string) string {
	if file == "" {
		return "scenario"
	}
	base := filepath.Base(file)
	return cmp.Or(strings.TrimSuffix(base, filepath.Ext(base)), base)
}

func isFilePath(name string) bool { return strings.ContainsAny(name, `./\#`) }
