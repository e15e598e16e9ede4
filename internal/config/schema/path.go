package schema

import (
	"regexp"
	"slices"
	"strings"

	"example.com/retrystorm/internal/config/input"
)

var bracketedIndex = regexp.MustCompile(`\[(\d+)\]`)

// SplitPath splits path at dots, and returns its segments. The index syntax a[0] is equivalent to a.0.
func SplitPath(path string) []string {
	return strings.Split(bracketedIndex.ReplaceAllString(strings.TrimSpace(path), ".$1"), ".")
}

// JoinPath appends name to a dotted path.
func JoinPath(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}

// FindKey returns the declaration of the key at path, such as service.incidents.0.for. Its Path is canonical, and its Kind is
// that of its first accepted type.
func (c *Codec) FindKey(path string) (Key, error) {
	key := c.GetRootKey()
	for steps := SplitPath(path); len(steps) > 0; {
		child, rest, err := c.ResolveSegments(key, nil, steps)
		if err != nil {
			return Key{}, err
		}
		if declare := c.forms[key.Type].child; declare != nil {
			if child, err = declare(child); err != nil {
				return Key{}, err
			}
		}
		key, steps = child, rest
	}
	return key, nil
}

// ResolveSegments resolves a prefix of the path segments in steps to a child of parent, and returns the remaining segments. A
// map entry name may contain dots: it is the longest match in existing or, if none matches, all segments before the next
// declared key.
func (c *Codec) ResolveSegments(parent Key, existing, steps []string) (child Key, rest []string, err error) {
	item, isNamed := c.FindItemKey(parent, NamedMap, "")
	if !isNamed {
		child, err = c.FindChildKey(parent, strings.TrimSpace(steps[0]))
		return child, steps[1:], err
	}
	for n := len(steps); n > 0 && item.Kind != Any; n-- {
		if i := input.FindIndex(existing, strings.Join(steps[:n], ".")); i >= 0 {
			child, err = c.FindChildKey(parent, existing[i])
			return child, steps[n:], err
		}
	}
	var inner []string
	for _, k := range c.ListChildKeys(item) {
		inner = append(inner, k.Name)
	}
	n := len(steps)
	if i := slices.IndexFunc(steps[1:], func(step string) bool { return input.FindIndex(inner, step) >= 0 }); i >= 0 {
		n = 1 + i
	}
	child, err = c.FindChildKey(parent, strings.Join(steps[:n], "."))
	return child, steps[n:], err
}
