package form

import (
	"iter"
	"reflect"
	"slices"
	"strings"

	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/strategies"
)

// Kind is the type of control that represents a key.
type Kind string

// Values of Kind, the type of a Control.
const (
	Value      Kind = "value"      // a text input or a select
	Selector   Kind = "selector"   // a select that determines which sibling keys apply
	Block      Kind = "block"      // a group of nested keys
	Collection Kind = "collection" // a list or a map of blocks
	Absent     Kind = "absent"     // an optional block that can be added
)

// Size limits of a Control. A larger value or list is editable only in the YAML editor.
const (
	maxValueBytes = 1000 // per value, such as a rate with many steps
	maxListItems  = 20
)

// Control describes the form control for one scenario key.
type Control struct {
	Key   string `json:"key"`
	Kind  Kind   `json:"kind"`
	Label string `json:"label"`
	Help  string `json:"help,omitempty"`

	Value       string   `json:"value,omitempty"`   // the effective value: explicit, inherited or default
	Written     string   `json:"written,omitempty"` // the value in the YAML text; empty if inherited or default
	Choices     []string `json:"choices,omitempty"` // the allowed values
	Suggestions []string `json:"suggestions,omitempty"`
	Stops       []string `json:"stops,omitempty"` // the slider's values
	// Variants lists the alternative representations of the value, such as the distributions of a time.
	Variants []string `json:"variants,omitempty"`
	Variant  string   `json:"variant,omitempty"`

	Children  []*Control `json:"children,omitempty"`
	Removable bool       `json:"removable,omitempty"`
	Renamable bool       `json:"renamable,omitempty"`
	// NamePrompt labels the input for the name of a new collection entry. It is empty if the name is generated.
	NamePrompt string `json:"asks_for,omitempty"`
	TooLong    bool   `json:"too_long,omitempty"` // the value exceeds maxValueBytes or maxListItems

	location
	parent *Control
}

// location identifies a key's declaration and its nodes in one scenario.
type location struct {
	key      schema.Key
	segments []string // the path, as a slice because a name may contain dots
	written  schema.Location
	resolved schema.Location
}

func (at location) getChild(key schema.Key) location {
	return location{key, append(slices.Clip(at.segments), key.Name), findChild(at.written, key.Name), findChild(at.resolved, key.Name)}
}

// findChild returns the map entry or list item of parent with the given name.
func findChild(parent schema.Location, name string) schema.Location {
	if parent.IsList() {
		for _, item := range parent.ListChildren() {
			if item.Name == name {
				return item
			}
		}
	}
	return parent.Get(name)
}

// iterateTree yields c and its descendants in pre-order.
func (c *Control) iterateTree() iter.Seq[*Control] {
	return func(yield func(*Control) bool) { c.walkTree(yield) }
}

func (c *Control) walkTree(yield func(*Control) bool) bool {
	return yield(c) && !slices.ContainsFunc(c.Children, func(child *Control) bool { return !child.walkTree(yield) })
}

func (c *Control) findControl(key string) *Control {
	for control := range c.iterateTree() {
		if control.Key == key {
			return control
		}
	}
	return nil
}

func (c *Control) isFreeText() bool { return isFreeText(c.key) }

func isFreeText(key schema.Key) bool {
	return key.Type == reflect.TypeFor[string]() && len(key.Choices) == 0
}

func (c *Control) isPolicy() bool {
	return c.Kind == Block && slices.ContainsFunc(c.Children, func(child *Control) bool { return child.Label == "use" })
}

// builder builds the controls of one scenario.
type builder struct {
	codec *schema.Codec
	sc    *scenarios.Scenario
	files []string
}

func (b *builder) buildControl(at location) *Control {
	c := &Control{Key: strings.Join(at.segments, "."), Label: at.key.Name, Help: at.key.Help, location: at}
	_, isNamed := b.codec.FindItemKey(at.key, schema.NamedMap, "")
	item, isList := b.codec.FindItemKey(at.key, schema.List, "")
	isOptional := at.key.Type.Kind() == reflect.Pointer && at.key.Kind == schema.Section && at.key.Name != "strategy"
	switch {
	case isOptional && !at.resolved.IsPresent():
		c.Kind = Absent
	case b.addVariants(c):
	case at.key.Kind == schema.Section && len(b.codec.ListChildKeys(at.key)) > 0:
		b.addKeys(c, func(schema.Key) bool { return true })
	case isNamed:
		b.addEntries(c)
	case isList && item.Kind == schema.Section:
		b.addItems(c)
	default:
		b.addValue(c)
	}
	c.Removable = isOptional && c.Kind != Absent
	return c
}

func (b *builder) addChild(parent *Control, at location) *Control {
	c := b.buildControl(at)
	c.parent = parent
	parent.Children = append(parent.Children, c)
	return c
}

// generatedKeys lists the machine-generated keys, which have no Control.
var generatedKeys = []string{"format", "origin", "notes"}

// addKeys makes c a Block, with a child for each key that passes include and applies to the selected variant.
func (b *builder) addKeys(c *Control, include func(schema.Key) bool) {
	c.Kind = Block
	if c.written.IsScalar() { // shorthand for {use: NAME}
		c.written.Node = schema.Location{}.CloneMapWithKey("use", c.written.Node)
	}
	declared := b.codec.ListChildKeys(c.key)
	selected := ""
	for _, key := range declared {
		if key.Selector {
			selected = c.resolved.Get(key.Name).Text()
		}
	}
	for _, key := range declared {
		if include(key) && key.AppliesTo(selected) && !slices.Contains(generatedKeys, key.Name) {
			b.addChild(c, c.getChild(key))
		}
	}
}

func (b *builder) addItems(c *Control) {
	c.Kind = Collection
	items := c.resolved.ListChildren()
	c.TooLong = len(items) > maxListItems
	for _, item := range items[:min(len(items), maxListItems)] {
		key, _ := b.codec.FindItemKey(c.key, schema.List, item.Name)
		child := b.addChild(c, c.getChild(key))
		child.Label = c.Label + "." + item.Name
		child.Help = ""
		child.Removable = true
	}
}

func (b *builder) addEntries(c *Control) {
	c.Kind = Collection
	c.NamePrompt = map[string]string{"set": "Key to set", "expect": "Strategy"}[c.key.Name]
	names := c.resolved.ListNames()
	if c.NamePrompt != "" && c.written.IsMap() {
		names = c.written.ListNames()
	}
	for _, name := range names {
		key, _ := b.codec.FindItemKey(c.key, schema.NamedMap, name)
		at := c.getChild(key)
		if c.Key == "strategies" {
			at.written = findStrategyLocation(c.written, name)
		}
		child := b.addChild(c, at)
		child.Help = ""
		child.Removable = c.Key != "strategies" || len(names) > 1
		child.Renamable = c.NamePrompt == ""
	}
}

// findStrategyLocation returns the location of the strategy name in block, which is a map or a list. For a scalar list item, it
// returns name as a scalar node.
func findStrategyLocation(block schema.Location, name string) schema.Location {
	maps := []schema.Location{block}
	if block.IsList() {
		maps = block.ListChildren()
	}
	for _, m := range maps {
		if at := m.Get(name); at.IsPresent() {
			return at
		}
	}
	return block.WithNode(schema.NewStringNode(name))
}

func (b *builder) addValue(c *Control) {
	c.Kind = Value
	c.Value = formatValue(c.resolved)
	c.Written = formatValue(c.written)
	switch {
	case c.written.Node != nil && !c.written.IsPresent():
		c.Written = c.Value // An explicit null selects the default instead of the inherited value.
	case c.Value == "" || len(c.Value) > maxValueBytes && c.Written != "":
		c.Value = c.Written
	}
	if max(len(c.Value), len(c.Written)) > maxValueBytes {
		c.Value, c.Written = "", ""
		c.TooLong = true
	}
	switch {
	case c.key.Selector:
		c.Kind = Selector
		c.Variants = c.key.Choices
		c.Variant = c.Value
	case c.key.Kind == schema.Boolean:
		c.Choices = []string{"false", "true"}
	case c.key.Name == "to" && c.segments[len(c.segments)-3] == "calls":
		c.Choices = b.listServiceNames()[1:]
	case c.key.Name == "flush":
		c.Choices = b.listServiceNames()
	case c.key.Name == "file":
		c.Suggestions = b.files
	case c.key.Type.Kind() == reflect.String:
		c.Choices = c.key.Choices
	case c.key.Type != reflect.TypeFor[strategies.Failures]():
		c.Suggestions = c.key.Choices
	}
}

func (b *builder) listServiceNames() (names []string) {
	for _, s := range b.sc.Services() {
		names = append(names, s.Name)
	}
	return names
}

// formatValue returns the node of at as single-line YAML.
func formatValue(at schema.Location) string {
	switch {
	case !at.IsPresent() || at.IsScalar():
		return at.Text()
	case len(at.Node.Content) > maxValueBytes:
		return strings.Repeat(" ", maxValueBytes+1) // Skip the slow serialization of a value that exceeds maxValueBytes.
	}
	line, _ := schema.FormatInline(at.Node) // A parsed node always serializes.
	return line
}
