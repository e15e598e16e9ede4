// Package retryconfig converts the config files of proxies, service meshes and retry libraries to their effective retry
// policies.
//
// Every setting that affects retries, timeouts, balancing or ejection is either modelled or listed in a note. Each format reads
// only the settings that it can model, and reader_unread.go lists the others.
//
// The reader*.go files are shared by all formats. Every other file is prefixed with its format.
package retryconfig

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/strategies"
)

// Limits on the total size and entry count of the files in one call to [Read].
const (
	MaxBytes   = 8 * input.MB
	MaxEntries = 5000
)

// File is a config file. Name is used in messages, and to resolve nginx includes and Spring profiles.
type File struct {
	Name string
	Data []byte
}

// Config is the combined result of reading a set of files. It has at least one entry or workload.
type Config struct {
	Entries   []Entry
	Workloads []Workload
	// Notes describe the settings that are not specific to one entry.
	Notes []string

	caveats []string // the subset of Notes that ChooseEntry appends to Entry.Caveats
	label   string   // file name prefix for error messages
}

// Entry is the policy of one method, route, backend or instance.
type Entry struct {
	Name string // unique within the Config
	Kind string // source format, such as "gRPC service config"
	File string
	// Preset is the name of the preset for the system that executes the policy.
	Preset string
	// Policy has a Timeout or Deadline of [strategies.Forever] if the file does not set that limit.
	Policy strategies.Policy
	// Notes list the active defaults, the settings that are not modelled and the settings that the library ignores.
	Notes []string
	// Caveats is the subset of Notes for which simulated results may differ from the real system's: settings that are not
	// applied, that are approximated, or whose meaning had to be assumed.
	Caveats []string

	names    []string // aliases from the file, in order of preference
	backend  string   // name of the destination Kubernetes Service, or ""
	optional bool     // excluded from the default selection if the Config has other entries
}

// Read parses files, detecting each format from the content, and merges them with the precedence rules of the real system.
// Every returned error is an [*input.Error].
func Read(files ...File) (*Config, error) {
	r := newReader()
	in := r.parseFiles(files)
	for _, read := range []func(*inputs){r.readKubernetesObjects, r.readResilience4jConfig, r.readGRPCConfig, r.readEnvoyConfig, r.readNginxConfig, r.readHAProxyConfig} {
		if r.err == nil {
			read(in)
		}
	}
	if r.err == nil && len(r.entries)+len(r.workloads) == 0 {
		r.recordError(cmp.Or(r.emptyErr, in.newUnsupportedFormatError()))
	}
	label := files[0].Name
	if len(files) > 1 {
		label += fmt.Sprintf(" (and %d more)", len(files)-1)
	}
	r.noteUnhandledSettings()
	if r.err != nil {
		return nil, input.WrapWithFile(label, r.resolveErrorLocation(r.err))
	}
	assignEntryNames(r.entries)
	return &Config{Entries: r.entries, Workloads: r.workloads, Notes: r.fileNotes, caveats: r.fileCaveats, label: label}, nil
}

// SelectConfigByName returns a Config with the entry that matches name and its backend workload, or else with the workload that matches
// name.
func (c *Config) SelectConfigByName(name string) (*Config, error) {
	selected := &Config{Notes: c.Notes, caveats: c.caveats, label: c.label}
	entry, err := c.findEntry(name)
	if err == nil {
		selected.Entries = []Entry{entry}
		name = entry.backend
	}
	selected.Workloads = c.findWorkloads(name)
	if len(selected.Workloads) > 0 {
		return selected, nil
	}
	return selected, err
}

// ChooseEntry returns the entry that matches name, with the file-level notes and its workload's keys appended to its Notes and Caveats.
// name is an Entry.Name, or a method, route or host that is unique to one entry. An empty name selects the only entry.
func (c *Config) ChooseEntry(name string) (Entry, error) {
	entry, err := c.findEntry(name)
	entry.Notes = slices.Concat(entry.Notes, c.Notes)
	entry.Caveats = slices.Concat(entry.Caveats, c.caveats)
	if called := c.findWorkloads(entry.backend); len(called) == 1 {
		entry.Notes = append(entry.Notes, called[0].formatServiceNote())
		entry.Caveats = append(entry.Caveats, called[0].formatServiceNote())
	}
	return entry, err
}

func (c *Config) findEntry(name string) (Entry, error) {
	all := listEntryNames(c.Entries)
	if len(all) == 0 {
		return Entry{}, c.newFileError("has only workloads, expected a retry policy: run simulate import to print their service keys")
	}
	if name == "" {
		main := slices.DeleteFunc(slices.Clone(c.Entries), func(e Entry) bool { return e.optional && len(all) > 1 })
		if len(main) == 1 {
			return main[0], nil
		}
		return Entry{}, c.newFileError("has %d entries: choose one, as in %s#%s. The entries are %s", len(all), c.label, all[0], input.FormatList(all, "and"))
	}
	if i := input.FindIndex(all, name); i >= 0 {
		return c.Entries[i], nil
	}
	matches := slices.DeleteFunc(slices.Clone(c.Entries), func(e Entry) bool { return input.FindIndex(e.names, name) < 0 })
	switch len(matches) {
	case 0:
		return Entry{}, c.newFileError("has no entry %s: %s", input.Quote(name), input.FormatSuggestion(name, all))
	case 1:
		return matches[0], nil
	}
	return Entry{}, c.newFileError("%s matches %d entries: use %s", input.Quote(name), len(matches), input.FormatList(listEntryNames(matches), "or"))
}

func (c *Config) findWorkloads(name string) []Workload {
	return slices.DeleteFunc(slices.Clone(c.Workloads), func(w Workload) bool { return name == "" || !slices.Contains(w.names, name) })
}

func (c *Config) newFileError(format string, args ...any) error {
	return input.WrapWithFile(c.label, input.Errorf(format, args...))
}

func listEntryNames(entries []Entry) []string {
	names := make([]string, len(entries))
	for i := range entries {
		names[i] = entries[i].Name
	}
	return names
}

// assignEntryNames sets the Name of each element of entries to its first unique alias. If none is unique, it uses the first
// alias, with a numeric suffix if that is also the first alias of another entry.
func assignEntryNames(entries []Entry) {
	normalizeName := func(name string) string { return input.FoldName(sanitizeName(name)) }
	useCounts := map[string]int{}
	firstNameCounts := map[string]int{}
	for i := range entries {
		firstNameCounts[normalizeName(entries[i].names[0])]++
		own := map[string]bool{}
		for _, name := range entries[i].names {
			own[normalizeName(name)] = true
		}
		for name := range own {
			useCounts[name]++
		}
	}
	lastSuffix := map[string]int{}
	for i := range entries {
		e := &entries[i]
		if own := slices.IndexFunc(e.names, func(name string) bool { return useCounts[normalizeName(name)] == 1 }); own >= 0 {
			e.Name = sanitizeName(e.names[own])
		} else if firstNameCounts[normalizeName(e.names[0])] == 1 {
			e.Name = sanitizeName(e.names[0])
		}
		for stem := sanitizeName(e.names[0]); e.Name == ""; {
			lastSuffix[stem]++
			if name := fmt.Sprintf("%s-%d", stem, lastSuffix[stem]); useCounts[input.FoldName(name)] == 0 {
				e.Name = name
				useCounts[input.FoldName(name)] = 1
			}
		}
	}
}

// sanitizeName reduces name to characters that are safe in a dotted key, a list of names and a shell command.
func sanitizeName(name string) string {
	const maxLength = 80
	tokens := strings.FieldsFunc(name, func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) && r != '_' })
	if len(tokens) == 0 {
		return "default"
	}
	sanitized := []rune(strings.Join(tokens, "-"))
	return string(sanitized[:min(len(sanitized), maxLength)])
}

// joinNames returns "a/b", or "" if a or b is empty.
func joinNames(a, b string) string {
	if a == "" || b == "" {
		return ""
	}
	return a + "/" + b
}
