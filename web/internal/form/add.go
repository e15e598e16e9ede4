package form

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
)

// initialValues maps a key name to the YAML of a new block or item. Other keys are initialized to their defaults.
var initialValues = map[string]string{
	"background":   "{count: 1, arrival: poisson, rate: 10, strategy: none}",
	"base_on":      "{throttled: 1s}",
	"breaker":      "{last_calls: 20, min_calls: 20, open_for: 5s}",
	"budget":       "{kind: tokens, size: 10, per_success: 0.1}",
	"crash":        "{above: 500, restart: 3s}",
	"dependencies": "{workers: 100, time: 10ms}",
	"eject":        "{after: 5, for: 30s}",
	"expect":       "[verdict != stuck]",
	"hedge":        "{after: 100ms}",
	"hint_limit":   "{above: 60s, then: give-up}",
	"inner":        "{attempts: 3}",
	"overload":     "{above: 50, each: 0.001, at_most: 3}",
	"rate_limit":   "{rate: 100, burst: 100}",
	"warm_up":      "{slowdown: 5, successes: 1000}",
}

// addEntry adds the absent block c, or an item to the collection c. name is the key of a set or expect entry, or the use value
// of a strategy.
func (d Document) addEntry(root, c *Control, name string) (Document, error) {
	initialValue := cmp.Or(initialValues[c.key.Name], "{}")
	next := schema.JoinPath(c.Key, strconv.Itoa(len(c.resolved.ListChildren())))
	duration, _ := input.ParseDuration(root.resolved.Get("duration").Text())
	quarter := schema.FormatDuration(duration / 4)
	switch c.key.Name {
	case "strategies":
		label := strings.NewReplacer(".", "-", "#", "-").Replace(name)
		return d.setValues(schema.JoinPath(c.Key, generateUniqueName(c, label)), fmt.Sprintf("{use: %s}", quoteYAML(name)))
	case "background":
		return d.setValues(schema.JoinPath(c.Key, generateUniqueName(c, "group")), initialValue)
	case "dependencies":
		return d.setValues(buildDependencySettings(root, root.findControl("service.calls"))...)
	case "calls":
		return d.addCall(root, c, next)
	case "incidents":
		return d.setValues(next, fmt.Sprintf("{at: %s, for: %[1]s, refuse: 1}", quarter))
	case "changes":
		return d.setValues(next, fmt.Sprintf("{at: %s, flush: service}", quarter))
	case "autoscale":
		replicas, _ := strconv.Atoi(c.parent.resolved.Get("replicas").Text())
		return d.setValues(c.Key, fmt.Sprintf("{max_replicas: %d}", 2*replicas))
	case "set", "expect":
		return d.addNamedEntry(root, c, name)
	}
	return d.setValues(c.Key, initialValue)
}

// addNamedEntry adds an expect entry for the strategy name, or a set entry initialized to the current value of the key name.
func (d Document) addNamedEntry(root, c *Control, name string) (Document, error) {
	switch {
	case name == "":
		return d, input.Errorf("“%s” is empty, expected a name", c.NamePrompt)
	case c.findControl(schema.JoinPath(c.Key, name)) != nil:
		return d, input.Errorf("%s already contains %s, expected a unique name", c.Key, input.Quote(name))
	}
	value := initialValues[c.key.Name]
	if target := root.findControl(name); value == "" && target != nil {
		value = cmp.Or(initialValues[target.key.Name], formatValue(target.resolved))
		if target.Kind == Collection {
			value = formatValue(target.resolved)
		}
	}
	var candidates [][]string
	for _, value := range []string{cmp.Or(value, "1"), "1s"} {
		candidates = append(candidates, []string{schema.JoinPath(c.Key, name), value})
	}
	return d.setFirstValidValues(candidates)
}

// addCall appends to calls, at the path next, a call to the first dependency that is not in calls and creates no cycle. If
// there is none, it adds a new dependency.
func (d Document) addCall(root, calls *Control, next string) (Document, error) {
	var called []string
	for _, call := range calls.resolved.ListChildren() {
		called = append(called, call.Get("to").Text())
	}
	var candidates [][]string
	for _, name := range root.resolved.Get("dependencies").ListNames() {
		if input.FindIndex(called, name) < 0 {
			candidates = append(candidates, []string{next, fmt.Sprintf("{to: %s}", quoteYAML(name))})
		}
	}
	return d.setFirstValidValues(append(candidates, buildDependencySettings(root, calls)))
}

// buildDependencySettings returns the key-value pairs that add a dependency to root, and append a call to it to calls.
func buildDependencySettings(root, calls *Control) []string {
	name := generateUniqueName(root.findControl("dependencies"), "dependency")
	return []string{
		"dependencies." + name, initialValues["dependencies"],
		schema.JoinPath(calls.Key, strconv.Itoa(len(calls.resolved.ListChildren()))), fmt.Sprintf("{to: %s}", name),
	}
}

// generateUniqueName returns base, with a numeric suffix if collection already contains that name.
func generateUniqueName(collection *Control, base string) string {
	name := base
	for n := 2; input.FindIndex(collection.resolved.ListNames(), name) >= 0; n++ {
		name = fmt.Sprint(base, "-", n)
	}
	return name
}
