package scenarios

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/config/defaults"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/internal/importer/presets"
	"example.com/retrystorm/internal/importer/retryconfig"
	"example.com/retrystorm/strategies"
)

// externalPolicy is a preset or an entry of a file. It sets every policy key, except that timeout and deadline are optional.
type externalPolicy struct {
	origin  string
	keys    *yaml.Node
	notes   []string
	caveats []string // the subset of notes to add to Scenario.Notes
	inFile  bool
	timeout presets.TimeoutRule
}

// callerKeys are the keys that an externalPolicy may inherit from the scenario.
var callerKeys = []string{"timeout", "deadline"}

// applyNamedPolicy applies the policy named by at to e, and then the keys in overrides. own is the decoding target for
// overrides: e or e.layer.
func (r *reader) applyNamedPolicy(at, overrides schema.Location, e *entry, own any) error {
	if b := findBuiltinStrategy(at.Text()); b != nil {
		if err := r.applyKeys(schema.NewRootLocation(b.keys), e, e); err != nil {
			return err
		}
		return r.applyKeys(overrides, e, own)
	}
	external, err := r.findExternalPolicy(at.Text())
	if err != nil && slices.Contains(r.selected, at.Text()) {
		return err // The name is from Options.Strategies, so it has no location in the scenario.
	} else if err != nil {
		return at.Wrap(err)
	}
	caller := e.Policy
	e.Policy = strategies.Default()
	e.Origin = external.origin
	e.Timeout = caller.Timeout
	e.Deadline = caller.Deadline
	if external.timeout == presets.EndsRequest {
		e.Timeout = strategies.Forever
	}
	for _, key := range schema.ListKeyNames[strategies.Policy]() {
		if !slices.Contains(callerKeys, key) {
			e.assignedKeys = append(e.assignedKeys, key)
		}
	}
	// A policy with an origin key, such as import output, only extends the preset, so the preset's notes do not apply.
	if external.inFile || !overrides.Get("origin").IsPresent() {
		r.deviations = append(r.deviations, external.notes...)
	}
	if external.inFile {
		r.addCaveatNotes(at.Text(), external)
	}
	assignedCount := len(e.assignedKeys)
	if err := r.applyKeys(schema.NewRootLocation(external.keys), e, e); err != nil {
		return at.Wrap(input.WrapWithFile(external.origin, err))
	}
	if external.timeout == presets.ReplacesDefault && caller.Timeout != strategies.Forever {
		e.Timeout = caller.Timeout
	}
	if err := r.applyKeys(overrides, e, own); err != nil {
		return err
	}
	if external.timeout == presets.EndsRequest && r.applyCallerLimits(e, &caller) || external.timeout == presets.ReplacesDefault {
		// caller.Timeout remains in effect, so it is not reported as overridden.
		e.assignedKeys = append(e.assignedKeys[:assignedCount], slices.DeleteFunc(e.assignedKeys[assignedCount:], func(key string) bool { return key == "timeout" })...)
	}
	return nil
}

// addCaveatNotes adds a note for each of external.caveats, and one summary note per file for the rest of external.notes. name
// is the FILE or FILE#ENTRY that selects external.
func (r *reader) addCaveatNotes(name string, external externalPolicy) {
	for _, caveat := range external.caveats {
		r.addNote("%s: %s", name, caveat)
	}
	if len(external.notes) > len(external.caveats) {
		file, _, _ := strings.Cut(name, "#")
		r.addNote("%s: run simulate import on this file for its defaults, its ignored settings and other notes", file)
	}
}

// applyCallerLimits applies the timeout and deadline of caller to the proxy or channel policy e, which stops retrying when the
// caller disconnects. It reports whether caller.Timeout < e.Timeout, in which case that timeout ends the request.
func (r *reader) applyCallerLimits(e *entry, caller *strategies.Policy) bool {
	if e.Deadline == strategies.Forever {
		e.Deadline = caller.Deadline
	}
	if caller.Timeout >= e.Timeout {
		return false
	}
	e.Deadline = min(e.Deadline, caller.Timeout)
	r.deviations = append(r.deviations, fmt.Sprintf(
		"The scenario's timeout of %s is the caller's, so it ends the request: this policy has no shorter timeout for one attempt.", schema.FormatDuration(caller.Timeout)))
	return true
}

// findExternalPolicy resolves name as a preset, FILE or FILE#ENTRY.
func (r *reader) findExternalPolicy(name string) (externalPolicy, error) {
	if p, ok := findPreset(name); ok {
		return externalPolicy{origin: p.Library + " (" + p.Version + ")", keys: &p.Policy, notes: p.Deviations, timeout: p.ScenarioTimeout}, nil
	}
	file, entryName, _ := strings.Cut(name, "#")
	file = strings.TrimSpace(file)
	path := file
	if !slices.Contains(r.selected, name) {
		path = r.resolvePath(file)
	}
	data, err := r.readCachedFile(path)
	switch {
	case err != nil && strings.EqualFold(name, sameStrategy):
		return externalPolicy{}, input.Errorf("same is valid only in a service's calls, as in {to: NAME, strategy: same}")
	case err != nil && !isFilePath(name):
		return externalPolicy{}, newUnknownStrategyError(name, nil)
	case err != nil:
		return externalPolicy{}, err
	}
	type entriesOf string
	selectEntry, err := memoize(r, entriesOf(path), func() (entrySelector, error) { return r.readPolicyFile(path, data) })
	if err != nil {
		return externalPolicy{}, input.WrapWithFile(path, err)
	}
	external, err := selectEntry(strings.TrimSpace(entryName))
	external.origin += " " + name
	external.inFile = true
	return external, input.WrapWithFile(path, err)
}

func newUnknownStrategyError(name string, own []string) error {
	known := slices.Concat(own, slices.DeleteFunc(listStrategyNames(), func(n string) bool { return slices.Contains(own, n) }))
	return input.Errorf("%s is not a built-in strategy, preset or file: %s", input.Quote(name), input.FormatSuggestion(name, known))
}

// entrySelector returns the entry name of a file. name may be empty if the file has one entry.
type entrySelector func(name string) (externalPolicy, error)

// readPolicyFile parses data, the contents of path, as a scenario file or a library's config file.
func (r *reader) readPolicyFile(path string, data []byte) (entrySelector, error) {
	if documents, err := input.ParseYAML(data); err == nil && len(documents) == 1 && isScenarioFile(schema.NewRootLocation(documents[0])) {
		return r.importScenarioStrategies(path, data)
	}
	config, err := retryconfig.Read(retryconfig.File{Name: path, Data: data})
	return func(name string) (externalPolicy, error) {
		e, err := config.ChooseEntry(name)
		return externalPolicy{origin: e.Kind, keys: writePortableStrategy(Strategy{Policy: e.Policy}), notes: e.Notes, caveats: e.Caveats, timeout: findTimeoutRule(e.Preset)}, err
	}, err
}

// importScenarioStrategies parses the strategies in data, the contents of the scenario file path, such as the output of import
// or tune.
func (r *reader) importScenarioStrategies(path string, data []byte) (entrySelector, error) {
	if r.isImported {
		return nil, input.Errorf("is a nested scenario import, expected at most one level: use the file that defines the strategy")
	}
	tree, err := parseTree(data)
	if err != nil {
		return nil, err
	}
	fileReader := newReader(loadContext{file: path, readFile: r.readFile, isImported: true})
	fileReader.format, _ = readFormatVersion(schema.NewRootLocation(tree)) // parseTree has validated the format version.
	all, err := fileReader.readPolicies(schema.NewRootLocation(tree))
	names := mapToStrings(all, func(c comparedStrategy) string { return c.Name })
	return func(name string) (externalPolicy, error) {
		i := input.FindIndex(names, name)
		switch {
		case name == "" && len(all) == 1:
			i = 0
		case name == "":
			return externalPolicy{}, input.Errorf("has %d strategies: write %s#NAME, with one of %s", len(all), path, input.FormatList(names, "or"))
		case i < 0:
			return externalPolicy{}, input.Errorf("has no strategy %s: %s", input.Quote(name), input.FormatSuggestion(name, names))
		}
		checker := reader{format: fileReader.format, ineffective: fileReader.ineffective} // This function is cached, and may run concurrently.
		if err := checker.rejectIneffectiveInputAtPath(all[i].at.Path); err != nil {
			return externalPolicy{}, err
		}
		rule := findTimeoutRule(convertToLayer(all[i].at).Get("use").Text())
		notes := slices.Concat(all[i].Notes, checker.warnings) // A scenario does not classify its notes, so all are caveats.
		return externalPolicy{origin: "scenario", keys: writePortableStrategy(all[i].Strategy), notes: notes, caveats: notes, timeout: rule}, nil
	}, err
}

// findTimeoutRule returns the timeout rule of preset, or the default rule if no such preset exists.
func findTimeoutRule(preset string) presets.TimeoutRule {
	p, _ := findPreset(preset)
	return p.ScenarioTimeout
}

// isScenarioFile reports whether top is a scenario or a strategies block, rather than a library's config file.
func isScenarioFile(top schema.Location) bool {
	return top.Get("strategies").IsPresent() || top.Get("service").Get("time").IsPresent()
}

// ResolveStrategy resolves text without a scenario. text is a built-in name, a preset, FILE, FILE#ENTRY, or a YAML policy such
// as {base: 1s}. The keys of opts.Set are relative to the policy.
func ResolveStrategy(text string, opts Options) (s Strategy, err error) {
	r := newReader(loadContext{readFile: opts.ReadFile})
	name, _ := findCanonicalName(strings.TrimSpace(text))
	policy := schema.NewStringNode(name)
	if strings.HasPrefix(name, "{") || strings.Contains(name, ": ") {
		name = "policy"
		policy, err = parseValue(Setting{Value: text})
		if err != nil {
			return s, err
		}
	}
	changes, err := parseSettings(opts.Set)
	if err != nil {
		return s, err
	}
	for i, c := range changes {
		changes[i].path = schema.JoinPath("policy", strings.TrimPrefix(c.path, "policy."))
	}
	tree, err := r.editTree(schema.NewMapNode(schema.NewStringNode("policy"), policy), changes)
	if err != nil {
		return s, err
	}
	at := schema.NewRootLocation(schema.NewRootLocation(tree).Get("policy").Node)
	e := defaults.New[entry]()
	if err := r.applyLayer(at, &e, &e); err != nil {
		return s, err
	}
	c, err := r.finalizeStrategy(at, name, e)
	return c.Strategy, cmp.Or(err, r.rejectIneffectiveInputAtPath(""))
}
