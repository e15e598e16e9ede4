package form

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
)

// tree is a scenario's YAML node tree. It supports deleting and renaming keys, which a scenarios.Setting cannot express.
type tree struct{ schema.Location }

func (d Document) rewriteTree(change func(tree)) (Document, error) {
	d, err := d.setValues() // This expands aliases, so that no node is shared.
	if err != nil {
		return d, err
	}
	original, err := input.ParseYAML(d.Text)
	if err != nil {
		return d, err
	}
	edited, _ := input.ParseYAML(d.Text) // a second copy, which change mutates
	change(tree{schema.NewRootLocation(edited[0])})
	d.Text, err = schema.EncodeWithLayout(d.Text, original[0], edited[0])
	return d, err
}

func (t tree) findLocation(segments []string) schema.Location {
	at := t.Location
	for _, step := range segments {
		at = findChild(at, step)
	}
	return at
}

func (t tree) deleteKey(segments []string) {
	parent, name := t.findLocation(segments[:len(segments)-1]), segments[len(segments)-1]
	if index, err := strconv.Atoi(name); err == nil && parent.IsList() {
		parent.Node.Content = slices.Delete(parent.Node.Content, index, index+1)
	} else {
		renameEntry(parent, name, "")
	}
}

func (t tree) renameKey(segments []string, name string) {
	renameEntry(t.findLocation(segments[:len(segments)-1]), segments[len(segments)-1], name)
}

// renameEntry renames the key old of the map parent to name, if it exists. An empty name deletes the entry.
func renameEntry(parent schema.Location, old, name string) {
	switch i := 2 * input.FindIndex(parent.ListNames(), old); {
	case i < 0:
	case name == "":
		parent.Node.Content = slices.Delete(parent.Node.Content, i, i+2)
	default:
		setText(parent.Node.Content[i], name)
	}
}

func setText(n *yaml.Node, text string) {
	n.Value = text
	n.Tag = schema.NewStringNode(text).Tag
}

// walkTreePostOrder calls visit for every descendant of at, children before their parent.
func walkTreePostOrder(at schema.Location, visit func(schema.Location)) {
	for _, child := range at.ListChildren() {
		if !child.IsScalar() {
			walkTreePostOrder(child, visit)
		}
		visit(child)
	}
}

// updateSetPaths replaces the prefix from with to in the set paths of strategies and timed changes.
// If to is empty, it deletes those paths. It also deletes any timed change that has neither set nor flush.
func (t tree) updateSetPaths(from, to string) {
	walkTreePostOrder(t.Location, func(at schema.Location) {
		switch at.Name {
		case "set":
			for _, path := range at.ListNames() {
				if rest, ok := strings.CutPrefix(path+".", from+"."); ok && to == "" {
					renameEntry(at, path, "")
				} else if ok {
					renameEntry(at, path, strings.TrimSuffix(to+"."+rest, "."))
				}
			}
		case "changes":
			deleteItems(at, func(change schema.Location) bool {
				return len(change.Get("set").ListNames()) == 0 && !change.Get("flush").IsPresent()
			})
		}
	})
}

func deleteItems(list schema.Location, shouldDelete func(schema.Location) bool) {
	if list.IsList() {
		list.Node.Content = slices.DeleteFunc(list.Node.Content, func(n *yaml.Node) bool { return shouldDelete(list.WithNode(n)) })
	}
}

// renameReferences updates the calls, flushes and expectations that reference the entry old of collection. An empty name
// deletes them.
func (t tree) renameReferences(collection, old, name string) {
	if collection == "strategies" {
		renameEntry(t.Get("expect"), old, name)
		return
	}
	t.renameExpectationPaths(old, name)
	if collection != "dependencies" {
		return
	}
	if name == "" {
		t.deleteDependencyReferences(old)
		return
	}
	walkTreePostOrder(t.Location, func(at schema.Location) {
		if (at.Name == "to" || at.Name == "flush" || strings.HasSuffix(at.Name, ".to")) && at.EqualFold(old) {
			setText(at.Node, name)
		}
	})
}

// deleteDependencyReferences deletes the calls to dependency, and the flushes of its queues.
func (t tree) deleteDependencyReferences(dependency string) {
	for _, change := range t.Get("changes").ListChildren() {
		if change.Get("flush").EqualFold(dependency) {
			renameEntry(change, "flush", "")
		}
	}
	for _, service := range append(t.Get("dependencies").ListChildren(), t.Get("service")) {
		calls := service.Get("calls")
		retainedCount := 0
		for _, call := range calls.ListChildren() {
			if call.Get("to").EqualFold(dependency) {
				t.updateSetPaths(call.Path, "")
				continue
			}
			t.updateSetPaths(call.Path, schema.JoinPath(calls.Path, strconv.Itoa(retainedCount)))
			retainedCount++
		}
	}
	walkTreePostOrder(t.Location, func(at schema.Location) {
		if at.Name == "calls" || strings.HasSuffix(at.Name, ".calls") { // The suffix matches a path in a strategy's set.
			deleteItems(at, func(call schema.Location) bool { return call.Get("to").EqualFold(dependency) })
		}
	})
}

// renameExpectationPaths replaces old with name in metric paths, such as services.NAME.peak_queue. An empty name deletes those
// conditions.
func (t tree) renameExpectationPaths(old, name string) {
	inPath := regexp.MustCompile(`(?i)([.>])` + regexp.QuoteMeta(old) + `([.>])`)
	for _, conditions := range t.Get("expect").ListChildren() {
		if name == "" {
			deleteItems(conditions, func(c schema.Location) bool { return inPath.MatchString(c.Text()) })
			if len(conditions.ListChildren()) == 0 && (conditions.IsList() || inPath.MatchString(conditions.Text())) {
				renameEntry(t.Get("expect"), conditions.Name, "")
			}
			continue
		}
		for _, c := range append(conditions.ListChildren(), conditions) {
			if c.IsScalar() {
				setText(c.Node, inPath.ReplaceAllString(c.Text(), "${1}"+strings.ReplaceAll(name, "$", "$$")+"${2}"))
			}
		}
	}
}
