package schema

import (
	"reflect"

	"go.yaml.in/yaml/v4"
)

// NewPlaceholder returns a placeholder node for value, which Read decodes to value unchanged. To edit one key of a large value, wrap it
// in a placeholder and call [Codec.ExpandPlaceholder] only on the nodes along that key's path.
func (c *Codec) NewPlaceholder(value any) *yaml.Node { return c.newPlaceholder(reflect.ValueOf(value)) }

func (c *Codec) newPlaceholder(v reflect.Value) *yaml.Node {
	if c.placeholders == nil {
		c.placeholders = map[*yaml.Node]reflect.Value{}
	}
	n := NewMapNode()
	c.placeholders[n] = v
	return n
}

// ExpandPlaceholder encodes one level of the placeholder n; nested maps and lists become placeholders. It returns n unchanged if n is not a
// placeholder.
func (c *Codec) ExpandPlaceholder(n *yaml.Node) *yaml.Node {
	v, ok := c.placeholders[n]
	if !ok {
		return n
	}
	c.shallow = true
	defer func() { c.shallow = false }()
	return c.writeValue(v)
}

// writeChild encodes the value of a key or map entry, as a placeholder if c.shallow is set and v is composite.
func (c *Codec) writeChild(v reflect.Value) *yaml.Node {
	composite := v.Kind() == reflect.Struct || v.Kind() == reflect.Slice || v.Kind() == reflect.Pointer
	if c.shallow && composite && !v.IsZero() {
		return c.newPlaceholder(v)
	}
	return c.writeValue(v)
}
