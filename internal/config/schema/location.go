package schema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/config/input"
)

// Location is the position of a value in a YAML document. The value may be omitted.
type Location struct {
	Node *yaml.Node // nil if omitted
	Name string     // the map key as it appears in the file, or the list index
	Path string
	Line int  // the line of Node or its nearest present ancestor; 0 if the value is not from a file
	Key  *Key // the key declaration; set by the Codec during traversal
}

// NewRootLocation returns the location of the document root n.
func NewRootLocation(n *yaml.Node) Location { return Location{Node: n, Line: n.Line} }

// IsPresent reports whether p.Node is non-nil and not a YAML null.
func (p Location) IsPresent() bool { return p.Node != nil && p.Node.Tag != nullTag }

// IsMap reports whether p.Node is a mapping node.
func (p Location) IsMap() bool { return p.Node != nil && p.Node.Kind == yaml.MappingNode }

// IsList reports whether p.Node is a sequence node.
func (p Location) IsList() bool { return p.Node != nil && p.Node.Kind == yaml.SequenceNode }

// IsScalar reports whether p.Node is a non-null scalar node.
func (p Location) IsScalar() bool { return p.IsPresent() && p.Node.Kind == yaml.ScalarNode }

// Text returns p.Node.Value without surrounding whitespace, or "" if p.Node is not a scalar.
func (p Location) Text() string {
	if !p.IsScalar() {
		return ""
	}
	return strings.TrimSpace(p.Node.Value)
}

// EqualFold reports whether p.Text() equals text, ignoring case.
func (p Location) EqualFold(text string) bool { return strings.EqualFold(p.Text(), text) }

// WithNode returns a copy of p with Node set to n.
func (p Location) WithNode(n *yaml.Node) Location {
	p.Node = n
	return p
}

func (p Location) newChild(name string, n *yaml.Node, line int) Location {
	return Location{Node: n, Name: name, Path: JoinPath(p.Path, name), Line: line}
}

// GetItem returns the location of list item i. Its Node is nil if the item does not exist.
func (p Location) GetItem(i int) Location {
	if p.IsList() && i < len(p.Node.Content) {
		return p.newChild(strconv.Itoa(i), p.Node.Content[i], p.Node.Content[i].Line)
	}
	return p.newChild(strconv.Itoa(i), nil, p.Line)
}

// getDeclaration returns p.Key, or a Key without bounds if p.Key is nil.
func (p Location) getDeclaration() *Key {
	if p.Key == nil {
		return &Key{}
	}
	return p.Key
}

// ListNames returns the unnormalized keys of p.Node, or nil if it is not a map.
func (p Location) ListNames() []string {
	if !p.IsMap() {
		return nil
	}
	names := make([]string, len(p.Node.Content)/2)
	for i := range names {
		names[i] = strings.TrimSpace(p.Node.Content[2*i].Value)
	}
	return names
}

// Get returns the location of the key name within a map. Its Node is nil if the key is omitted.
func (p Location) Get(name string) Location {
	if i := input.FindIndex(p.ListNames(), name); i >= 0 {
		return p.newChild(name, p.Node.Content[2*i+1], p.Node.Content[2*i].Line)
	}
	return p.newChild(name, nil, p.Line)
}

// ListChildren returns the locations of the map entries or list items of p.Node.
func (p Location) ListChildren() []Location {
	var all []Location
	for i, name := range p.ListNames() {
		all = append(all, p.newChild(name, p.Node.Content[2*i+1], p.Node.Content[2*i].Line))
	}
	if p.IsList() {
		all = slices.Grow(all, len(p.Node.Content))
		for i, n := range p.Node.Content {
			all = append(all, p.newChild(strconv.Itoa(i), n, n.Line))
		}
	}
	return all
}

// ListEntries returns the entries of p.Node, a map with user-defined names, and validates their count and names.
func (p Location) ListEntries() ([]Location, error) {
	if !p.IsMap() {
		return nil, p.NewTypeError("a map from names to values")
	}
	if err := p.checkLength(len(p.Node.Content) / 2); err != nil {
		return nil, err
	}
	entries := p.ListChildren()
	return entries, p.checkEntries(entries)
}

// CheckNames validates names, the entry names of a map constructed in Go.
func (p Location) CheckNames(names []string) error {
	entries := make([]Location, len(names))
	for i, name := range names {
		entries[i] = p.newChild(name, nil, 0)
		if name != strings.TrimSpace(name) {
			return entries[i].Errorf("the name %s begins or ends with whitespace: remove it", input.Quote(name))
		}
	}
	return p.checkEntries(entries)
}

func (p Location) checkEntries(entries []Location) error {
	const maxNameLength = 300
	seen := map[string]Location{}
	for _, e := range entries {
		name := strings.ToLower(e.Name)
		if first, ok := seen[name]; ok {
			return e.newDuplicateError(first)
		}
		if name == "" || len(name) > maxNameLength {
			return &input.Error{Line: e.Line, Key: p.Path, Message: fmt.Sprintf("a name is %d bytes long, expected 1 to %d", len(name), maxNameLength)}
		}
		seen[name] = e
	}
	return nil
}

// checkLength returns an error if the item count n exceeds maxItemCount, before a collection is allocated. Each collection also
// has a separate, lower limit.
func (p Location) checkLength(n int) error {
	const maxItemCount = 10_000
	if n > maxItemCount {
		return p.Errorf("has %d items, which exceeds the limit of %d for any list or map", n, maxItemCount)
	}
	return nil
}

func (p Location) newDuplicateError(first Location) error {
	if first.Line > 0 && first.Line != p.Line {
		return p.Errorf("is given twice, first on line %d: remove the duplicate", first.Line)
	}
	return p.Errorf("is given twice: remove the duplicate")
}

// CloneMapWithKey returns a copy of the map with the key name set to n, or removed if n is nil. The original is not mutated, because
// scenarios and YAML aliases share nodes.
func (p Location) CloneMapWithKey(name string, n *yaml.Node) *yaml.Node {
	edited := *NewMapNode()
	if p.IsMap() {
		edited = *p.Node
	}
	edited.Content = slices.Clone(edited.Content)
	switch i := 2 * input.FindIndex(p.ListNames(), name); {
	case i < 0 && n != nil:
		key := NewStringNode(name)
		key.Line = n.Line
		edited.Content = append(edited.Content, key, n)
	case i >= 0 && n == nil:
		edited.Content = slices.Delete(edited.Content, i, i+2)
	case i >= 0:
		key := *edited.Content[i]
		if n.Line == 0 || n.Kind == yaml.ScalarNode {
			key.Line = n.Line
		}
		if comment := edited.Content[i+1].LineComment; comment != "" && (n.Kind == yaml.ScalarNode || n.Style == yaml.FlowStyle) {
			n = new(*n)
			n.LineComment = comment
		}
		edited.Content[i], edited.Content[i+1] = &key, n
	}
	return &edited
}

// Errorf returns an [*input.Error] with p.Line and p.Path, whose Message is args formatted with format.
func (p Location) Errorf(format string, args ...any) error {
	return &input.Error{Line: p.Line, Key: p.Path, Message: fmt.Sprintf(format, args...)}
}

// Wrap returns an error with the full message of err and the path of p, or nil if err is nil.
func (p Location) Wrap(err error) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*input.Error](err); ok && e.File == "" {
		return &input.Error{Line: cmp.Or(e.Line, p.Line), Key: p.Path, Message: (&input.Error{Key: e.Key, Message: e.Message}).Error()}
	}
	return p.Errorf("%v", err)
}

const missingSpaceAdvice = "a key must be followed by a colon and a space, as in workers: 10"

// NewTypeError returns the error for a value of the wrong type. expected describes the valid type.
func (p Location) NewTypeError(expected string) error {
	got := "no value"
	switch {
	case p.IsMap():
		got = "a map"
	case p.IsList():
		got = "a list"
	case p.IsScalar():
		got = input.Quote(p.Text())
		if strings.ContainsAny(p.Text(), ":=") {
			got += " (" + missingSpaceAdvice + ")"
			p.Line = p.Node.Line // The value may begin on the line below its key.
		}
	}
	return p.Errorf("expected %s, got %s", expected, got)
}
