package schema

import (
	"reflect"
	"slices"
	"strconv"

	"example.com/retrystorm/internal/config/input"
)

// findPrimaryKind returns the Kind of the first accepted type of t.
func (c *Codec) findPrimaryKind(t reflect.Type) Kind { return classifyType(c.listAcceptedTypes(t)[0]) }

// resolveKey returns k with its Path under parent, and the Kind and Choices of the Form of k.Type.
func (c *Codec) resolveKey(k Key, parent string) Key {
	k.Path = JoinPath(parent, k.Name)
	k.Kind = c.findPrimaryKind(k.Type)
	if choices := c.forms[k.Type].choices; choices != nil {
		k.Choices = choices
	}
	return k
}

// GetRootKey returns the declaration of the document root, the initial parent for [Codec.FindChildKey].
func (c *Codec) GetRootKey() Key { return Key{Kind: Section, Type: c.Root} }

// ListChildKeys returns the child keys of all accepted types of parent.
func (c *Codec) ListChildKeys(parent Key) (all []Key) {
	for _, t := range c.listAcceptedTypes(parent.Type) {
		if t.Kind() != reflect.Struct {
			continue
		}
		for _, k := range getSection(t).keys {
			if !slices.ContainsFunc(all, func(known Key) bool { return known.Name == k.Name }) {
				all = append(all, c.resolveKey(k, parent.Path))
			}
		}
	}
	return all
}

// FindItemKey returns the declaration of the list item or named map entry name of parent. ok is false if no accepted type of
// parent has the Kind collection.
func (c *Codec) FindItemKey(parent Key, collection Kind, name string) (item Key, ok bool) {
	for _, t := range c.listAcceptedTypes(parent.Type) {
		if classifyType(t) == collection {
			item = parent // inherits Help, Unit and the bounds
			item.Name = name
			item.Type = t.Elem()
			item.Default = ""
			item.Required = false
			item.Choices = nil
			return c.resolveKey(item, parent.Path), true
		}
	}
	return Key{}, false
}

// FindChildKey returns the declaration of the key, map entry or list item called name within parent.
func (c *Codec) FindChildKey(parent Key, name string) (Key, error) {
	if item, ok := c.FindItemKey(parent, NamedMap, name); ok {
		return item, nil
	}
	item, isList := c.FindItemKey(parent, List, name)
	if i, err := strconv.Atoi(name); isList && err == nil && i >= 0 {
		return item, nil
	}
	known := c.ListChildKeys(parent)
	if i := slices.IndexFunc(known, func(k Key) bool { return k.Name == name }); i >= 0 {
		return known[i], nil
	}
	if i := slices.IndexFunc(known, func(k Key) bool { return input.FoldName(k.Name) == input.FoldName(name) }); i >= 0 {
		return known[i], nil
	}
	loc := Location{Name: name, Path: JoinPath(parent.Path, name)}
	switch {
	case len(known) > 0:
		return Key{}, c.newUnknownKeyError(loc, known)
	case isList:
		return Key{}, loc.Errorf("%s is a list: expected an index from 0, as in %[1]s.0.%s", parent.Path, name)
	}
	return Key{}, loc.Errorf("%s is a scalar, so it has no key %s", parent.Path, input.Quote(name))
}

// ListAllKeys returns every key once, under its shortest path.
func (c *Codec) ListAllKeys() (all []Key) {
	listed := map[string]bool{}
	for _, group := range c.ListGroups() {
		for _, k := range group.Keys {
			if !listed[k.Path] {
				listed[k.Path] = true
				all = append(all, k)
			}
		}
	}
	return all
}

// Entry is a key of one file with its value, formatted as one line of YAML.
type Entry struct {
	Key
	Value string `json:"value"`
}

// ListEntries returns the leaf values of the document whose root is top. A null section is one entry.
func (c *Codec) ListEntries(top Location) ([]Entry, error) {
	return c.appendEntries(nil, top, c.GetRootKey())
}

func (c *Codec) appendEntries(all []Entry, loc Location, key Key) ([]Entry, error) {
	children := loc.ListChildren()
	nested := loc.IsMap() && len(children) > 0 || slices.ContainsFunc(children, Location.IsMap)
	if !nested || key.Kind == Any {
		value, err := FormatInline(loc.Node)
		return append(all, Entry{key, value}), err
	}
	for _, child := range children {
		childKey, err := c.FindChildKey(key, child.Name)
		if err != nil {
			return nil, err
		}
		if all, err = c.appendEntries(all, child, childKey); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// Group contains the keys of one accepted struct type at Path.
type Group struct {
	Path       string       // with N for a list index, and NAME for a map entry name
	OtherPaths []string     // other paths that accept these keys
	Type       reflect.Type // the struct type that declares Keys
	Keys       []Key
}

// ListGroups returns every declared key once, grouped by the shortest path of its parent.
func (c *Codec) ListGroups() []Group {
	var groups []Group
	groupIndexes := map[fieldID]int{}
	for queue := []Key{c.GetRootKey()}; len(queue) > 0; queue = queue[1:] {
		parent := queue[0]
		if item, ok := c.FindItemKey(parent, NamedMap, "NAME"); ok {
			queue = append(queue, item)
		} else if item, ok := c.FindItemKey(parent, List, "N"); ok {
			queue = append(queue, item)
		}
		for _, t := range c.listAcceptedTypes(parent.Type) {
			if t.Kind() != reflect.Struct {
				continue
			}
			group := Group{Path: parent.Path, Type: t}
			for _, k := range getSection(t).keys {
				if i, seen := groupIndexes[k.field]; !seen {
					groupIndexes[k.field] = len(groups)
					group.Keys = append(group.Keys, c.resolveKey(k, parent.Path))
				} else if !slices.Contains(groups[i].OtherPaths, parent.Path) {
					groups[i].OtherPaths = append(groups[i].OtherPaths, parent.Path)
				}
			}
			if len(group.Keys) > 0 {
				groups = append(groups, group)
				queue = append(queue, group.Keys...)
			}
		}
	}
	return groups
}
