package form

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/scenarios"
)

// Action is an operation on a control.
type Action string

// Values of Action, the operation that an Edit applies.
const (
	Set    Action = "set"    // an empty value restores the inherited or default value
	Switch Action = "switch" // selects the variant in Edit.Value
	Add    Action = "add"    // adds an absent block or a collection item
	Remove Action = "remove"
	Rename Action = "rename"
)

// Edit is one action on the control identified by Key.
type Edit struct {
	Action Action `json:"action"`
	Key    string `json:"key"`
	Value  string `json:"value"`
}

// ApplyEdit returns d with e applied, and preserves comments. [New] validates the result.
func ApplyEdit(d Document, e Edit) (Document, error) {
	edited, err := d.applyEdit(e)
	if err != nil {
		return edited, err
	}
	return edited.removeIgnoredKeys(d, e.Key)
}

// removeIgnoredKeys removes the policy keys that an edit of editedKey made ineffective, such as multiplier after a switch to
// constant backoff. previous is the document before the edit. editedKey is preserved, so that validation rejects it.
func (d Document) removeIgnoredKeys(previous Document, editedKey string) (Document, error) {
	removed := map[string]bool{}
	for {
		_, err := d.Parse(d.Text)
		path, isIgnored := scenarios.FindIgnoredKey(err)
		if !isIgnored || removed[path] || strings.HasPrefix(editedKey+".", path+".") {
			return d, nil
		}
		control := previous.findControl(path)
		if control == nil {
			return d, nil
		}
		if d, err = d.deleteKey(control); err != nil {
			return d, err
		}
		removed[path] = true
	}
}

func (d Document) applyEdit(e Edit) (Document, error) {
	e.Value = strings.TrimSpace(e.Value)
	if e.Action == Set && e.Value != "" { // Fast path for slider input: skip building the controls.
		if key, err := scenarios.Declarations().FindKey(e.Key); err == nil && isFreeText(key) {
			e.Value = quoteYAML(e.Value)
		}
		return d.setValues(e.Key, e.Value)
	}
	_, root, err := d.buildControls()
	if err != nil {
		return d, err
	}
	c := root.findControl(e.Key)
	switch {
	case c == nil:
		return d, input.Errorf("key %s is not in the scenario, expected the path of an existing key", input.Quote(e.Key))
	case e.Action == Set:
		return d.clearValue(c)
	case e.Action == Switch && slices.Contains(c.Variants, e.Value):
		return d.switchVariant(c, e.Value)
	case e.Action == Add && (c.Kind == Absent || c.Kind == Collection):
		return d.addEntry(root, c, e.Value)
	case e.Action == Remove && c.Removable:
		return d.removeControl(c)
	case e.Action == Rename && c.Renamable:
		return d.renameEntry(c, e.Value)
	}
	return d, input.Errorf("key %s does not support the action %s with the value %s", input.Quote(e.Key), input.Quote(string(e.Action)), input.Quote(e.Value))
}

// quoteYAML returns text as a double-quoted YAML string.
func quoteYAML(text string) string {
	quoted, _ := json.Marshal(text) // Marshalling a string cannot fail.
	return string(quoted)
}

// setValues returns d with pairs applied. pairs alternates key paths and YAML values.
func (d Document) setValues(pairs ...string) (Document, error) {
	var settings []scenarios.Setting
	for pair := range slices.Chunk(pairs, 2) {
		settings = append(settings, scenarios.Setting{Key: pair[0], Value: pair[1]})
	}
	var err error
	d.Text, err = scenarios.Edit(d.Text, settings...)
	return d, err
}

// setFirstValidValues applies the first of candidates that produces a valid scenario. If none does, it returns the first candidate's
// error.
func (d Document) setFirstValidValues(candidates [][]string) (Document, error) {
	var firstErr error
	for _, pairs := range candidates {
		edited, err := d.setValues(pairs...)
		if err == nil {
			_, err = edited.Parse(edited.Text)
		}
		if err == nil {
			return edited, nil
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return d, firstErr
}

// findControl returns the control for key, or nil if there is none or d.Text is invalid.
func (d Document) findControl(key string) *Control {
	_, root, err := d.buildControls()
	if err != nil {
		return nil
	}
	return root.findControl(key)
}

// clearValue deletes c's value from the text. A policy's budget or breaker block replaces the entire inherited block, so a key
// inside such a block is set to the inherited value instead.
func (d Document) clearValue(c *Control) (Document, error) {
	if c.written.Node == nil {
		return d, nil
	}
	if block := c.parent; block.Removable && !block.isPolicy() && block.parent.isPolicy() {
		if without, err := d.deleteKey(block); err == nil {
			if inherited := without.findControl(c.Key); inherited != nil && inherited.Value != "" {
				return d.setValues(c.Key, inherited.Value)
			}
		}
	}
	return d.deleteKey(c)
}

// variantDefaults maps a variant name to its required keys and their initial values, as alternating pairs.
var variantDefaults = map[string][]string{
	"poisson":    {"rate", "100"},
	"closed":     {"think", "1s"},
	"periodic":   {"every", "1s"},
	"tokens":     {"size", "10", "per_success", "0.1"},
	"sliding":    {"ratio", "0.2"},
	"concurrent": {"ratio", "0.2"},
}

func (d Document) switchVariant(c *Control, variant string) (Document, error) {
	if variant == c.Variant {
		return d, nil
	}
	if c.key.Selector {
		return d.switchSelector(c, variant)
	}
	var candidates [][]string
	for _, value := range c.convertValueToVariant(variant, d.Files) {
		if variant == fromFile && c.key.Name == "rate" {
			candidates = append(candidates, []string{c.Key, value, "duration", "null"}) // The duration then defaults to the file's time span.
		}
		candidates = append(candidates, []string{c.Key, value})
	}
	if len(candidates) == 0 {
		return d, input.Errorf("the variant %s of %s requires at least 1 attached file, got 0: use “Attach a file”", input.Quote(variant), c.Key)
	}
	d, err := d.setFirstValidValues(candidates)
	if err != nil && variant == fromFile {
		err = input.Errorf("%s. To choose another file or set its options, enter them as {file: NAME, KEY: VALUE}", input.GetMessage(err))
	}
	return d, err
}

func (d Document) switchSelector(c *Control, variant string) (Document, error) {
	block := c.parent
	pairs := []string{c.Key, variant}
	for pair := range slices.Chunk(variantDefaults[variant], 2) {
		pairs = append(pairs, schema.JoinPath(block.Key, pair[0]), cmp.Or(formatValue(block.resolved.Get(pair[0])), pair[1]))
	}
	d, err := d.setValues(pairs...)
	if err != nil {
		return d, err
	}
	return d.rewriteTree(func(t tree) {
		for _, sibling := range block.Children {
			if !sibling.key.AppliesTo(variant) {
				t.updateSetPaths(sibling.Key, "")
			}
		}
	})
}

func (d Document) removeControl(c *Control) (Document, error) {
	if c.parent.Key == "strategies" {
		return d.setValues(c.Key, "null") // This also removes the strategy's expectations.
	}
	d, err := d.deleteKey(c)
	if err != nil {
		return d, err
	}
	if c.parent.isPolicy() {
		if inherited := d.findControl(c.Key); inherited != nil && inherited.Kind != Absent {
			return d.setValues(c.Key, "null") // The block is inherited, so null is required to disable it.
		}
	}
	return d.rewriteTree(func(t tree) {
		t.updateSetPaths(c.Key, "")
		if index, err := strconv.Atoi(c.key.Name); err == nil && !c.Renamable {
			for next := index + 1; next < len(c.parent.resolved.ListChildren()); next++ {
				t.updateSetPaths(fmt.Sprint(c.parent.Key, ".", next), fmt.Sprint(c.parent.Key, ".", next-1))
			}
		}
		if c.Renamable {
			t.renameReferences(c.parent.Key, c.key.Name, "")
		}
	})
}

func (d Document) renameEntry(c *Control, name string) (Document, error) {
	others := slices.DeleteFunc(c.parent.resolved.ListNames(), func(other string) bool { return other == c.key.Name })
	switch {
	case name == "":
		return d, input.Errorf("the new name of %s is empty, expected at least one character", c.Key)
	case input.FindIndex(others, name) >= 0:
		return d, input.Errorf("%s already contains %s, expected a unique name", c.parent.Key, input.Quote(name))
	}
	var err error
	if c.isPolicy() {
		if d, err = d.expandShorthand(c); err != nil {
			return d, err
		}
	}
	renamed := schema.JoinPath(c.parent.Key, name)
	d, err = d.rewriteTree(func(t tree) {
		t.renameKey(c.segments, name)
		t.updateSetPaths(c.Key, renamed)
		t.renameReferences(c.parent.Key, c.key.Name, name)
	})
	if err != nil || !c.isPolicy() {
		return d, err
	}
	return d.restoreImpliedValues(c, renamed)
}

// restoreImpliedValues explicitly sets, under the path renamed, the values that the name of original implied, such as the
// backoff of "constant".
func (d Document) restoreImpliedValues(original *Control, renamed string) (Document, error) {
	current := d.findControl(renamed)
	if current == nil {
		return d, nil
	}
	var pairs []string
	for i, child := range current.Children {
		if old := original.Children[i]; child.Value != old.Value {
			pairs = append(pairs, child.Key, old.Value)
		}
	}
	return d.setValues(pairs...)
}

// expandShorthand converts any shorthand on the path to policy, such as a list of names, into a map.
func (d Document) expandShorthand(policy *Control) (Document, error) {
	attempts := policy.findControl(policy.Key + ".attempts")
	if attempts.written.Node == nil {
		return d.deleteKey(attempts)
	}
	return d.setValues(attempts.Key, attempts.Written)
}

// deleteKey deletes c's key from the text.
func (d Document) deleteKey(c *Control) (Document, error) {
	d, err := d.setValues(c.Key, "0") // Setting the key expands any shorthand on its path.
	if err != nil {
		return d, err
	}
	return d.rewriteTree(func(t tree) { t.deleteKey(c.segments) })
}
