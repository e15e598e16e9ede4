package retryconfig

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
)

// This file tracks which settings were read, and lists the relevant unread ones in notes.

// relevantKey matches the case-folded name of a setting that affects retries, timeouts, balancing or ejection.
var relevantKey = regexp.MustCompile(strings.Join([]string{
	`retr(y|ie|iable)|attempt|backoff|hedg|nextupstream|redispatch`,
	`timeout|deadline$|activedeadline|maxstreamduration|abortonclose|ignoreclientabort`,
	`balanc(e|ing)(r?$|config|policy|[.])|^lb(policy|subset)|loadbalancingweight|lbconfig|lbsetting|hashpolicy|^stick|sessionaffinity|sessionpersistence|statefulsession|slowstart|warmup|trafficdistribution`,
	`preferlastserver|allbackups|^optionpersist|^fullconn|^hashtype|useserver`,
	`outlier|^eject|circuitbreak|healthcheck|panic|(readiness|liveness|startup)probe|replica(s|count)$`,
	`ratelimit|^limit(req|conn)$|bulkhead|timelimit|maxconn|maxpending|maxrequests|admissioncontrol|adaptiveconcurrency|overloadmanager`,
	`^fault|[.]fault$|^mirror|requestmirror`,
}, "|"))

// relevantText matches a relevant setting in a command-line flag, or in an embedded file of unknown format.
var relevantText = regexp.MustCompile(`(?i)retr(y|ies)|timeout|backoff|proxy_pass`)

// generatedKeys are the keys that Kubernetes adds to an object. They contain no settings.
var generatedKeys = []string{"status", "managedFields", "kubectl.kubernetes.io/last-applied-configuration"}

// springMonitoring is the key prefix of Spring's health and metrics endpoints, which do not affect requests.
const springMonitoring = "management."

// maxVisits limits the nodes that findUnreadSettings visits, since many entries may reference one large block of settings.
const maxVisits = 20_000_000

// scope is a subtree whose relevant settings must be either read or listed in a note.
type scope struct {
	schema.Location
	allRelevant bool // treat every key as relevant, even if it does not match relevantKey
}

// readTracker records which settings have been read.
type readTracker struct {
	roots   []scope             // the entire input
	handled map[*yaml.Node]bool // read or listed for any entry
	scopes  []scope             // subtrees of the current entry
	read    map[*yaml.Node]bool // read for the current entry

	relevantNames map[string]bool
	relevantTrees map[*yaml.Node]bool
	visits        int
}

func newReadTracker() readTracker {
	return readTracker{
		handled: map[*yaml.Node]bool{}, read: map[*yaml.Node]bool{},
		relevantNames: map[string]bool{}, relevantTrees: map[*yaml.Node]bool{},
	}
}

func (l *readTracker) resetScopes() {
	l.scopes = nil
	l.read = map[*yaml.Node]bool{}
}

// markSettingsRead records that settings are modelled, overridden or described in a note.
func (l *readTracker) markSettingsRead(settings ...schema.Location) {
	for _, p := range settings {
		if p.Node != nil {
			l.read[p.Node] = true
			l.handled[p.Node] = true
		}
	}
}

// addScope adds the children of p, other than the keys in except, to the current entry's scopes.
func (l *readTracker) addScope(p schema.Location, except ...string) {
	for _, child := range p.ListChildren() {
		if input.FindIndex(except, child.Name) < 0 {
			l.scopes = append(l.scopes, scope{Location: child})
		}
	}
}

// addFullScope adds settings to the current entry's scopes, with allRelevant set.
func (l *readTracker) addFullScope(settings ...schema.Location) {
	for _, p := range settings {
		l.scopes = append(l.scopes, scope{p, true})
	}
}

// noteUnreadSettings adds a note that lists the unread settings in the current entry's scopes.
func (r *reader) noteUnreadSettings() {
	if list := r.formatUnreadSettings(r.scopes, r.read); list != "" {
		r.addCaveat("Not modelled: %s.", list)
	}
}

// noteUnhandledSettings adds a file-level note that lists the relevant settings that no entry read or listed.
func (r *reader) noteUnhandledSettings() {
	if list := r.formatUnreadSettings(r.roots, r.handled); list != "" {
		r.addFileCaveat("Not modelled, elsewhere in the input: %s.", list)
	}
}

// formatUnreadSettings returns the names of the settings in scopes that are not in read, each once with its line numbers.
func (r *reader) formatUnreadSettings(scopes []scope, read map[*yaml.Node]bool) string {
	var unread []schema.Location
	for _, s := range scopes {
		found, _ := r.findUnreadSettings(s.Location, s.allRelevant, read)
		unread = append(unread, found...)
	}
	if r.visits > maxVisits {
		r.recordError(input.Errorf("has more than the limit of %d settings, counting shared settings once per entry: import a subset of the config", maxVisits))
	}
	slices.SortStableFunc(unread, func(a, b schema.Location) int { return cmp.Compare(a.Line, b.Line) })
	var names []string
	lines := map[string][]int{}
	for _, p := range unread {
		r.handled[p.Node] = true
		if lines[p.Name] == nil {
			names = append(names, p.Name)
		}
		lines[p.Name] = append(lines[p.Name], p.Line)
	}
	for i, name := range names {
		const maxLines = 3
		all := slices.Compact(lines[name])
		var locations []string
		for _, line := range all[:min(len(all), maxLines)] {
			locations = append(locations, r.formatLocation(line))
		}
		if len(all) > maxLines {
			locations = append(locations, fmt.Sprintf("%d more", len(all)-maxLines))
		}
		names[i] = fmt.Sprintf("%s (%s)", strings.Trim(input.Quote(name), `"`), strings.Join(locations, ", "))
	}
	return strings.Join(names, ", ")
}

// findUnreadSettings returns the outermost relevant settings under p that are entirely unread, and whether any part of p was read.
func (l *readTracker) findUnreadSettings(p schema.Location, relevant bool, read map[*yaml.Node]bool) (unread []schema.Location, partlyRead bool) {
	l.visits++
	if read[p.Node] {
		return nil, true
	}
	if !p.IsPresent() || p.EqualFold("false") || slices.Contains(generatedKeys, p.Name) || strings.HasPrefix(p.Name+".", springMonitoring) || l.visits > maxVisits {
		return nil, false
	}
	name := l.findRelevantLabel(p.Name, p.Node)
	relevant = relevant || name != ""
	if !relevant && !l.containsRelevantSetting(p.Node) {
		return nil, false
	}
	for _, child := range p.ListChildren() {
		if p.IsList() {
			child.Name = p.Name
		}
		found, childPartlyRead := l.findUnreadSettings(child, relevant, read)
		unread = append(unread, found...)
		partlyRead = partlyRead || childPartlyRead
	}
	hasRelevantChild := name == "" && slices.ContainsFunc(unread, func(part schema.Location) bool { return l.isRelevantKey(part.Name) })
	if relevant && !partlyRead && !hasRelevantChild {
		p.Name = cmp.Or(name, p.Name)
		return []schema.Location{p}, false
	}
	return unread, partlyRead
}

// findRelevantLabel returns key if key or the text of value is relevant. For a map such as {name: RETRY_LIMIT, value: 3} it
// returns the name if that is relevant. Otherwise it returns "".
func (l *readTracker) findRelevantLabel(key string, value *yaml.Node) string {
	if l.isRelevantKey(key) {
		return key
	}
	if text := value.Value; (strings.HasPrefix(text, "--") || strings.Contains(text, "\n")) && relevantText.MatchString(text) {
		return cmp.Or(key, "text")
	}
	if value.Kind != yaml.MappingNode {
		return ""
	}
	var label string
	var hasValue bool
	for pair := range slices.Chunk(value.Content, 2) {
		switch pair[0].Value {
		case "name":
			label = pair[1].Value
		case "value", "valueFrom", "args", "typed_config", "typedConfig":
			hasValue = true
		}
	}
	if hasValue && l.isRelevantKey(label) {
		return label
	}
	return ""
}

func (l *readTracker) isRelevantKey(name string) bool {
	relevant, known := l.relevantNames[name]
	if !known {
		relevant = relevantKey.MatchString(input.FoldName(name))
		l.relevantNames[name] = relevant
	}
	return relevant
}

// containsRelevantSetting reports whether any descendant of n is a relevant setting.
func (l *readTracker) containsRelevantSetting(n *yaml.Node) bool {
	if len(n.Content) == 0 {
		return false
	}
	found, known := l.relevantTrees[n]
	if known {
		return found
	}
	for i := 0; i < len(n.Content) && !found; i++ {
		key := ""
		if n.Kind == yaml.MappingNode {
			key = n.Content[i].Value
			i++
		}
		found = l.findRelevantLabel(key, n.Content[i]) != "" || l.containsRelevantSetting(n.Content[i])
	}
	l.relevantTrees[n] = found
	return found
}
