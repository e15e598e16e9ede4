package scenarios

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/retrystorm/internal/config/defaults"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
)

// UnappliedSetting identifies a strategy on which the setting of Key has no effect.
type UnappliedSetting struct {
	Key      string `json:"key"`
	Strategy string `json:"strategy"`
	// Overridden is true if the strategy has its own value for Key, and false if its backoff ignores Key.
	Overridden bool `json:"overridden"`
}

// String returns a clause such as `the strategy "large" overrides service.replicas`.
func (u UnappliedSetting) String() string {
	if u.Overridden {
		return fmt.Sprintf("the strategy %s overrides %s", input.Quote(u.Strategy), u.Key)
	}
	return fmt.Sprintf("the backoff of the strategy %s ignores %s", input.Quote(u.Strategy), u.Key)
}

// UnappliedSettings lists the strategies that are unaffected by a setting of the
// [Load], [Parse] or [Scenario.With] call that returned sc.
func (sc *Scenario) UnappliedSettings() []UnappliedSetting {
	if sc.source == nil {
		return nil
	}
	return slices.Clone(sc.source.unapplied)
}

// checkUnappliedSettings returns the strategies that each of settings does not affect, or an error for a setting that affects
// none.
func (r *reader) checkUnappliedSettings(top schema.Location, settings []setting) (all []UnappliedSetting, err error) {
	for _, s := range settings {
		first, rest, _ := strings.Cut(s.path, ".")
		if first == "strategies" && rest != "" && !s.isRemoval() {
			if !slices.ContainsFunc(r.compared, func(c comparedStrategy) bool { return isWithinPath(rest, c.Name) }) {
				return nil, &Error{Key: s.path, Message: "has no effect, since that strategy is not selected for comparison"}
			}
			continue
		}
		unapplied, names := r.findUnappliedSettings(top, s.path)
		if len(names) == len(r.compared) {
			own := schema.JoinPath("set", s.path)
			if first == "policy" {
				own = rest
			}
			return nil, &Error{Key: s.path, Message: fmt.Sprintf("has no effect, since every strategy overrides it (%s): set strategies.%s.%s instead",
				input.FormatList(names, "and"), names[0], cmp.Or(own, "KEY"))}
		}
		if len(names) > 0 {
			r.addNote("%s is overridden by %s", s.path, input.FormatList(names, "and"))
		}
		all = append(all, unapplied...)
	}
	return all, nil
}

// findUnappliedSettings lists the strategies that the key at path does not affect, and the names of those that override it.
func (r *reader) findUnappliedSettings(top schema.Location, path string) (unapplied []UnappliedSetting, overriding []string) {
	first, rest, _ := strings.Cut(path, ".")
	policyKey, _, _ := strings.Cut(rest, ".")
	for i := range r.compared {
		c := &r.compared[i]
		isOverridden := first == "policy" && r.overridesPolicy(c, top.Get("policy"), rest) ||
			slices.ContainsFunc(c.settings, func(own setting) bool { return r.replacesKey(own, path) })
		if isOverridden {
			overriding = append(overriding, c.Name)
		}
		if isOverridden || first == "policy" && ignoresKey(&c.Policy, policyKey) {
			unapplied = append(unapplied, UnappliedSetting{Key: path, Strategy: c.Name, Overridden: isOverridden})
		}
	}
	return unapplied, overriding
}

// replacesKey reports whether s replaces the key at path: directly, or through a mutually exclusive key, as throughput replaces
// workers.
func (r *reader) replacesKey(s setting, path string) bool {
	if isWithinPath(path, s.path) {
		return true
	}
	parentPath, name, _ := strings.CutLast(s.path, ".")
	sibling, isSibling := strings.CutPrefix(path, parentPath+".")
	if !isSibling || s.isRemoval() {
		return false
	}
	parent, err := r.FindKey(parentPath)
	return err == nil && slices.Contains(alternatives[parent.Type][name], sibling)
}

// overridesPolicy reports whether strategy c overrides every key at path in the policy block.
func (r *reader) overridesPolicy(c *comparedStrategy, block schema.Location, path string) bool {
	key, _, _ := strings.Cut(path, ".")
	assignedKeys := []string{key}
	if key == "" || key == "use" {
		e := defaults.New[entry]()
		if key == "use" {
			block = block.Get("use")
		}
		if r.applyLayer(block, &e, &e) != nil || !block.IsPresent() {
			return false
		}
		assignedKeys = slices.DeleteFunc(e.assignedKeys, func(k string) bool { return k == "use" })
	}
	return len(assignedKeys) > 0 && !slices.ContainsFunc(assignedKeys, func(k string) bool { return input.FindIndex(c.overriddenKeys, k) < 0 })
}
