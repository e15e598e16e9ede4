package scenarios

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/config/defaults"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/strategies"
)

// document is the top-level structure of a scenario file.
type document struct {
	Format int `key:"format" default:"3" min:"1" max:"3" help:"The version of the file format. An earlier format gives a warning for the mistakes that only later ones refuse."`
	Scenario
	Policy entry `key:"policy" mistaken:"retry,retry_policy,defaults" help:"Policy keys that every compared strategy starts from."`
}

// loadContext contains the state, other than the tree, that is required to read a scenario again.
type loadContext struct {
	file       string
	builtin    bool // true for an unmodified built-in scenario
	saved      bool // true for a saved result, which can be rendered even if it cannot run
	isImported bool // true if another scenario imports a strategy from this file
	readFile   func(name string) ([]byte, error)
	selected   []string                        // from Options.Strategies; their paths are not relative to file
	curves     map[*yaml.Node]strategies.Curve // the function for each "backoff: custom" node
	cache      map[any]any                     // file contents and parse results

	// uncheckedExpectations describes each expectation that was removed with its strategy.
	uncheckedExpectations []string
}

// reader decodes and validates one YAML tree. It is not safe for concurrent use.
type reader struct {
	schema.Codec
	loadContext
	format          int
	fromGo          bool // true when validating values constructed in Go, without a tree
	notes           []string
	warnings        []string
	seenMessages    map[string]bool          // deduplicates notes and warnings
	deviations      []string                 // notes from the presets and files that the current strategy uses
	span            time.Duration            // the span of the shortest traffic file in the current config
	defaultDuration time.Duration            // the maximum required duration of the configs read so far
	services        map[string]parsedService // the first parse result for each service path
	compared        []comparedStrategy
	ineffective     []ineffectiveInput
	isValidated     bool // the tree is from a loaded scenario, so only new settings can be invalid
	allowsControl   bool // see Scenario.WithSweepPoint
}

func newReader(s loadContext) *reader {
	s.curves = maps.Clone(s.curves)
	s.cache = maps.Clone(s.cache)
	s.selected = slices.Clone(s.selected)
	s.uncheckedExpectations = slices.Clone(s.uncheckedExpectations)
	r := &reader{loadContext: s, format: currentFormat, services: map[string]parsedService{}}
	r.registerForms()
	return r
}

// readScenario decodes tree into a Scenario, and validates it.
func (r *reader) readScenario(tree *yaml.Node) (*Scenario, error) {
	top := schema.NewRootLocation(tree)
	var err error
	if r.format, err = readFormatVersion(top); err != nil {
		return nil, err
	}
	sc, err := r.readDocument(top)
	if err != nil {
		return nil, err
	}
	initialDuration := r.defaultDuration
	if sc.Strategies, err = r.readStrategies(top, &sc.Config); err != nil {
		return nil, err
	}
	if sc.Duration == initialDuration && r.defaultDuration > initialDuration {
		return r.readScenario(tree) // A strategy's set requires a longer duration, which all strategies must share.
	}
	if sc.Duration == initialDuration && initialDuration > baseDuration {
		r.addNote("duration is omitted, so it is %s, which includes all scheduled events", schema.FormatDuration(sc.Duration))
	}
	if sc.Expect, err = r.readExpectations(top.Get("expect")); err != nil {
		return nil, err
	}
	sc.Name = cmp.Or(sc.Name, deriveDefaultName(r.file))
	sc.RunsOmitted = !top.Get("runs").IsPresent()
	sc.Warnings = r.warnings
	return sc, r.checkScenario(top, sc)
}

// readDocument decodes and validates every key of top except strategies and expect.
func (r *reader) readDocument(top schema.Location) (*Scenario, error) {
	doc := defaults.New[document]()
	r.span = 0
	if rankBy := top.Get("rank_by"); rankBy.IsScalar() {
		top.Node = top.CloneMapWithKey("rank_by", convertToList(rankBy))
	}
	if err := r.ReadKeys(top, &doc); err != nil {
		return nil, err
	}
	r.resolveDuration(top, &doc.Config)
	return &doc.Scenario, r.checkConfig(top, &doc.Config)
}

// convertToList splits the comma-separated scalar at into a sequence node.
func convertToList(at schema.Location) *yaml.Node {
	list := schema.NewFlowListNode()
	for _, item := range splitItems(at, isComma) {
		list.Content = append(list.Content, item.Node)
	}
	return list
}

func (r *reader) addNote(format string, args ...any) {
	r.appendUniqueMessage(&r.notes, fmt.Sprintf(format, args...))
}

// appendUniqueMessage appends line to lines unless it was already reported, for example for another strategy's config.
func (r *reader) appendUniqueMessage(lines *[]string, line string) {
	if r.seenMessages == nil {
		r.seenMessages = map[string]bool{}
	}
	if !r.seenMessages[line] {
		r.seenMessages[line] = true
		*lines = append(*lines, line)
	}
}

// resolvePath resolves name relative to the directory of r.file.
func (r *reader) resolvePath(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(r.file), name)
}

func (r *reader) readCachedFile(path string) ([]byte, error) {
	if r.readFile == nil {
		return nil, &Error{File: path, Message: "file access is disabled: write the file's values into the scenario"}
	}
	return memoize(r, path, func() ([]byte, error) {
		data, err := r.readFile(path)
		return data, input.WrapWithFile(path, err)
	})
}

// memoize caches a successful result of compute under key. Scenarios derived from this reader's scenario inherit the cache.
func memoize[T any](r *reader, key any, compute func() (T, error)) (T, error) {
	if known, ok := r.cache[key].(T); ok {
		return known, nil
	}
	value, err := compute()
	if err == nil {
		if r.cache == nil {
			r.cache = map[any]any{}
		}
		r.cache[key] = value
	}
	return value, err
}
