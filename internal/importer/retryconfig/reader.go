package retryconfig

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"example.com/retrystorm/internal/config/defaults"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/strategies"
)

// reader accumulates entries. It stores the first error in err and continues with default values, so callers need no error
// check after each setting.
type reader struct {
	entries     []Entry
	workloads   []Workload
	fileNotes   []string
	fileCaveats []string
	err         error
	emptyErr    error // returned if no format produces an entry or workload

	sources []source
	env     environment // placeholder values; non-nil only while reading Spring settings
	anyUnit bool        // true while reading an EnvoyFilter, whose durations Istio converts to seconds
	readTracker

	// State of the current entry.
	entry  Entry
	policy strategies.Policy
	notes  []string
}

func newReader() *reader { return &reader{readTracker: newReadTracker()} }

// source is an input file. Lines are numbered consecutively across all files, so a global line number identifies its file.
type source struct {
	name        string
	linesBefore int
}

func (r *reader) findSource(line int) source {
	i := sort.Search(len(r.sources), func(i int) bool { return r.sources[i].linesBefore >= line })
	return r.sources[max(i-1, 0)]
}

// resolveErrorLocation converts the global line number in err to a file name and a line in that file.
func (r *reader) resolveErrorLocation(err error) error {
	e, ok := errors.AsType[*input.Error](err)
	if !ok || e.Line == 0 || e.File != "" {
		return err
	}
	in := r.findSource(e.Line)
	return &input.Error{File: in.name, Line: e.Line - in.linesBefore, Key: e.Key, Message: e.Message}
}

// formatLocation formats the global line number line as "line 7", or as "mesh.yaml:7" if r.sources has several files.
func (r *reader) formatLocation(line int) string {
	if len(r.sources) == 1 {
		return fmt.Sprintf("line %d", line)
	}
	in := r.findSource(line)
	return fmt.Sprintf("%s:%d", in.name, line-in.linesBefore)
}

// formatSetting returns the name and location of p, as in "timeout (line 7)".
func (r *reader) formatSetting(p schema.Location) string {
	return fmt.Sprintf("%s (%s)", strings.Trim(input.Quote(p.Name), `"`), r.formatLocation(p.Line))
}

// consumeSetting returns formatSetting(p) and marks p as read, so that it is not also listed as unread.
func (r *reader) consumeSetting(p schema.Location) string {
	r.markSettingsRead(p)
	return r.formatSetting(p)
}

// system pairs a config format with the preset of the software that executes it.
type system struct{ kind, preset string }

// beginEntry initializes r.entry for system s in the file that contains at, with one attempt and no timeout or deadline.
func (r *reader) beginEntry(s system, at schema.Location) {
	r.entry = Entry{Kind: s.kind, File: r.findSource(at.Line).name, Preset: s.preset}
	r.policy = newSingleAttemptPolicy()
	r.notes = nil
	r.resetScopes()
}

func newSingleAttemptPolicy() strategies.Policy {
	p := strategies.Default()
	p.Attempts = 1
	p.Cap = strategies.Forever
	return p
}

// finishEntry appends the current entry with the aliases in names, in order of preference. It returns false if r.err is set.
func (r *reader) finishEntry(names ...string) bool {
	r.noteUnreadSettings()
	e := r.entry
	e.Policy = r.policy
	e.Notes = r.notes
	e.names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	if len(e.names) == 0 {
		e.names = []string{"default"}
	}
	r.entries = append(r.entries, e)
	if len(r.entries) > MaxEntries {
		r.recordError(input.Errorf("has more than the limit of %d entries: import a subset of the config", MaxEntries))
	}
	return r.err == nil
}

func (r *reader) recordError(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *reader) addNote(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(r.notes, note) {
		r.notes = append(r.notes, note)
	}
}

// addCaveat appends the message built from format and args to both r.notes and r.entry.Caveats.
func (r *reader) addCaveat(format string, args ...any) {
	r.addNote(format, args...)
	if caveat := fmt.Sprintf(format, args...); !slices.Contains(r.entry.Caveats, caveat) {
		r.entry.Caveats = append(r.entry.Caveats, caveat)
	}
}

// addFileCaveat appends the message built from format and args to both r.fileNotes and r.fileCaveats.
func (r *reader) addFileCaveat(format string, args ...any) {
	r.addFileNote(format, args...)
	r.fileCaveats = append(r.fileCaveats, fmt.Sprintf(format, args...))
}

// addFileNote appends the message built from format and args to r.fileNotes, which apply to all entries.
func (r *reader) addFileNote(format string, args ...any) {
	r.fileNotes = append(r.fileNotes, fmt.Sprintf(format, args...))
}

// noteDefaultValue adds a note with description, which describes an active default value that the file omits.
func (r *reader) noteDefaultValue(description string) {
	r.addNote("Unwritten but in force: %s.", description)
}

// noteIgnoredSetting adds a note that library ignores p for the given reason. It does nothing if p is omitted.
func (r *reader) noteIgnoredSetting(library string, p schema.Location, reason string) {
	if p.IsPresent() {
		r.addNote("Ignored by %s: %s, %s.", library, r.consumeSetting(p), reason)
	}
}

// noteUnknownKeys calls addNote with a note, prefixed with outcome, for each key of the map in that is not in known.
func (r *reader) noteUnknownKeys(addNote func(string, ...any), in schema.Location, outcome string, known ...string) {
	for _, p := range in.ListChildren() {
		if input.FindIndex(known, p.Name) < 0 {
			addNote("%s: %s, an unknown key%s", outcome, r.consumeSetting(p), formatSuggestion(p.Name, known))
		}
	}
}

// formatSuggestion returns a sentence ending that suggests the closest match for token in known, or "." if there is none.
func formatSuggestion(token string, known []string) string {
	if near := input.FindClosest(token, known); near != "" {
		return ": did you mean " + near + "?"
	}
	return "."
}

// Values of strategies.Failures: one bit mask per failure kind, and their unions.
const (
	refused    strategies.Failures = 1 << strategies.Refused
	throttled  strategies.Failures = 1 << strategies.Throttled
	errored    strategies.Failures = 1 << strategies.Error
	timedOut   strategies.Failures = 1 << strategies.Timeout
	permanent  strategies.Failures = 1 << strategies.Permanent
	transient                      = refused | throttled | errored | timedOut
	anyFailure                     = transient | permanent
)

// statusFailures maps HTTP status codes to failure kinds.
var statusFailures = map[string]strategies.Failures{"400": permanent, "429": throttled, "500": errored, "503": refused}

// setRetryOn sets r.policy.RetryOn from conditions, using conditionFailures and statusFailures, and adds a note with the
// mapping. Timeouts are excluded unless r.policy.Timeout is already set.
func (r *reader) setRetryOn(conditions []string, conditionFailures map[string]strategies.Failures) {
	r.policy.RetryOn = 0
	conditionsByKinds := map[strategies.Failures][]string{}
	for _, condition := range conditions {
		kinds := conditionFailures[condition] | statusFailures[condition]
		if kinds&timedOut != 0 && r.policy.Timeout == strategies.Forever {
			kinds &^= timedOut
			r.addNote("A timeout is not retried: with no timeout for one attempt, it ends the request.")
		}
		r.policy.RetryOn |= kinds
		conditionsByKinds[kinds] = append(conditionsByKinds[kinds], condition)
	}
	var mappings []string
	for _, kinds := range slices.Backward(slices.Sorted(maps.Keys(conditionsByKinds))) {
		meaning := strings.Join(kinds.Names(), " + ")
		if kinds == 0 {
			meaning = "no simulated failure"
		}
		mappings = append(mappings, input.FormatList(conditionsByKinds[kinds], "and")+" as "+meaning)
	}
	if len(mappings) > 0 {
		r.addNote("Retry conditions become retry_on: %s.", strings.Join(mappings, "; "))
	}
}

func newBudget(kind strategies.BudgetKind) *strategies.Budget {
	b := defaults.New[strategies.Budget]()
	b.Kind = kind
	return &b
}

// noteHashBalancer adds a note that the hash or cookie balancer p is not modelled, and returns the closest supported method.
func (r *reader) noteHashBalancer(p schema.Location) string {
	r.addCaveat("Not modelled: the hashing in %s. Requests go to random replicas, as they do when keys are many and evenly used.", r.consumeSetting(p))
	return strategies.Random
}

// notePerProxyState adds a note that retry limits and ejections are per proxy, so each simulated client represents one proxy.
func (r *reader) notePerProxyState() {
	r.addNote("Each proxy has its own limit on retries and its own ejections, so set clients.count to the number of proxies.")
}
