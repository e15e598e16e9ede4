package scenarios

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

// ineffectiveInput is a policy key that the backoff ignores, or an incident with no effect. The reader collects them, and
// rejectIneffectiveInput determines which are errors, based on whether the file or a setting assigned them.
type ineffectiveInput struct {
	path       string
	err        error
	isIncident bool
	// isResolved is true for a key of a policy in resolved form, which lists every key regardless of its backoff.
	isResolved bool
}

// ignoredKeyPrefix is the message prefix of every error about a key that a backoff ignores.
const ignoredKeyPrefix = "is ignored by "

// FindIgnoredKey returns the path of the policy key that err rejects because the backoff ignores it. ok is false for any other
// error.
func FindIgnoredKey(err error) (path string, ok bool) {
	if e, ok := errors.AsType[*Error](err); ok && strings.HasPrefix(e.Message, ignoredKeyPrefix) {
		return e.Key, true
	}
	return "", false
}

// ignoresKey reports whether p.Backoff ignores the policy key named key. It returns false if p.Custom is set.
func ignoresKey(p *strategies.Policy, key string) bool {
	return p.Custom == nil && p.Backoff.IgnoresKey(key)
}

// ignoresNonNeutralValue reports whether p.Backoff ignores key and its value would otherwise change the delays. It returns
// false for a neutral value, such as multiplier: 1 in a constant backoff.
func ignoresNonNeutralValue(p *strategies.Policy, key string) bool {
	isNeutral := map[string]bool{
		"base":       p.Base == 0,
		"cap":        p.Cap == 0 || p.Cap == strategies.Forever,
		"jitter":     p.Jitter == strategies.NoJitter,
		"multiplier": p.Multiplier == 1,
	}
	return ignoresKey(p, key) && !isNeutral[key]
}

// listPolicyKeys returns the canonical names of the policy keys.
var listPolicyKeys = sync.OnceValue(schema.ListKeyNames[strategies.Policy])

// resolvedPolicyKeys lists the keys that are present in every policy of a saved result, an exported scenario or tune output.
var resolvedPolicyKeys = []string{"backoff", "base", "multiplier", "cap", "jitter", "ceiling", "floor", "attempts", "retry_until", "retry_on", "retry_after"}

func isResolvedPolicy(layer schema.Location) bool {
	return !slices.ContainsFunc(resolvedPolicyKeys, func(key string) bool { return !layer.Get(key).IsPresent() })
}

// collectIgnoredKeys appends to r.ineffective each key of layer that p.Backoff ignores. layer is the last layer of p.
func (r *reader) collectIgnoredKeys(layer schema.Location, p *strategies.Policy) {
	if !layer.IsMap() {
		return
	}
	subject := "backoff: " + string(p.Backoff)
	if use := layer.Get("use"); use.IsScalar() && !layer.Get("backoff").IsPresent() {
		subject += ", which " + input.Quote(use.Text()) + " has here"
	}
	for _, key := range listPolicyKeys() {
		if ignoresKey(p, key) && layer.Get(key).IsPresent() && ignoresNonNeutralValue(p, key) {
			r.addIgnoredKey(layer, key, subject)
		}
	}
}

// collectIgnoredSharedKeys appends to r.ineffective each key of block, the policy block, that is ignored by every strategy in
// all that inherits it.
func (r *reader) collectIgnoredSharedKeys(block schema.Location, all []comparedStrategy) {
	for _, key := range listPolicyKeys() {
		if !block.Get(key).IsPresent() {
			continue
		}
		inheritors := slices.DeleteFunc(slices.Clone(all), func(c comparedStrategy) bool { return input.FindIndex(c.overriddenKeys, key) >= 0 })
		if len(inheritors) > 0 && !slices.ContainsFunc(inheritors, func(c comparedStrategy) bool { return !ignoresNonNeutralValue(&c.Policy, key) }) {
			names := mapToStrings(inheritors, func(c comparedStrategy) string {
				return fmt.Sprintf("%s has backoff: %s", input.Quote(c.Name), c.Policy.Backoff)
			})
			r.addIgnoredKey(block, key, "every strategy that inherits it ("+input.FormatList(names, "and")+")")
		}
	}
}

func (r *reader) addIgnoredKey(layer schema.Location, key, subject string) {
	at := layer.Get(key)
	err := at.Errorf("%s%s. Set backoff: %s, or remove %s", ignoredKeyPrefix, subject, strategies.Exponential, key)
	r.ineffective = append(r.ineffective, ineffectiveInput{path: at.Path, err: err, isResolved: isResolvedPolicy(layer)})
}

// incidentEffectKeys lists the incident keys that modify service behaviour.
var incidentEffectKeys = []string{"capacity", "slowdown", "refuse", "errors"}

// collectIneffectiveIncident appends incident to r.ineffective if all of its incidentEffectKeys have neutral values.
func (r *reader) collectIneffectiveIncident(at schema.Location, incident *sim.Incident) {
	if incident.Capacity == 1 && incident.Slowdown == 1 && incident.Refuse == 0 && incident.Errors == 0 {
		err := at.Errorf("has no effect: set refuse above 0 (1 refuses every attempt), capacity below 1 (0 stops all workers), slowdown above 1 or errors above 0, or remove the incident")
		r.ineffective = append(r.ineffective, ineffectiveInput{path: at.Path, err: err, isIncident: true})
	}
}

// isAssignedBySettings reports whether one of settings assigned in.path, a descendant or, unless in.isResolved, an ancestor.
func (in ineffectiveInput) isAssignedBySettings(settings []setting) bool {
	return slices.ContainsFunc(settings, func(s setting) bool {
		return isWithinPath(s.path, in.path) || isWithinPath(in.path, s.path) && !in.isResolved
	})
}

// filterIneffectiveInputBySet filters r.ineffective[start:] to the inputs that c.settings assigned. The others are from the
// base config, which is validated separately.
func (r *reader) filterIneffectiveInputBySet(start int, c *comparedStrategy) {
	found := slices.Clone(r.ineffective[start:])
	r.ineffective = r.ineffective[:start]
	set := c.at.Get("set")
	for _, in := range found {
		if in.isAssignedBySettings(c.settings) {
			r.ineffective = append(r.ineffective, ineffectiveInput{path: schema.JoinPath(set.Path, in.path), err: set.Wrap(in.err)})
		}
	}
}

// rejectIneffectiveInput returns an error for the first element of r.ineffective that settings or the file assigned. unedited
// is the file's tree before settings and strategy selection. A key that is effective in unedited is accepted, so a scenario
// with policy.base can run with --strategies immediate.
func (r *reader) rejectIneffectiveInput(unedited *yaml.Node, settings []setting) error {
	listInFile := sync.OnceValue(func() []ineffectiveInput {
		fileReader := newReader(r.loadContext)
		if _, err := fileReader.readScenario(unedited); err != nil { // The file need not be valid without the settings.
			_, _ = fileReader.readPolicies(schema.NewRootLocation(unedited))
		}
		return fileReader.ineffective
	})
	for _, in := range r.ineffective {
		var isInvalid bool
		switch {
		case in.isIncident:
			isInvalid = !r.allowsControl || !setsIncidentEffectKey(settings, in.path)
		case in.isAssignedBySettings(settings):
			isInvalid = true
		case in.isResolved:
		case r.isValidated || r.saved:
			isInvalid = r.format < ineffectiveInputFormat // In an earlier format, the warning is recorded again.
		default:
			isInvalid = slices.ContainsFunc(listInFile(), func(other ineffectiveInput) bool { return other.path == in.path })
		}
		if !isInvalid {
			continue
		}
		if err := r.downgradeErrorBeforeFormat(ineffectiveInputFormat, in.err); err != nil {
			return err
		}
	}
	return nil
}

// setsIncidentEffectKey reports whether settings assign one of incidentEffectKeys in the incident at path.
func setsIncidentEffectKey(settings []setting, path string) bool {
	return slices.ContainsFunc(settings, func(s setting) bool {
		key, ok := strings.CutPrefix(s.path, path+".")
		return ok && slices.Contains(incidentEffectKeys, key)
	})
}

// rejectIneffectiveInputAtPath returns an error for the first ineffective input at or under path. An empty path matches all.
func (r *reader) rejectIneffectiveInputAtPath(path string) error {
	for _, in := range r.ineffective {
		if !in.isResolved && (path == "" || isWithinPath(in.path, path)) {
			if err := r.downgradeErrorBeforeFormat(ineffectiveInputFormat, in.err); err != nil {
				return err
			}
		}
	}
	return nil
}
