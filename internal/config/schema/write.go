package schema

import (
	"reflect"
	"slices"

	"go.yaml.in/yaml/v4"
)

// EncodeValue encodes value as a YAML node, which Read decodes to an equal value.
func (c *Codec) EncodeValue(value any) *yaml.Node { return c.writeValue(reflect.ValueOf(value)) }

// WriteKeys encodes the keys of the struct value as a map, ignoring any Form registered for its type.
func (c *Codec) WriteKeys(value any) *yaml.Node { return c.writeKeys(reflect.ValueOf(value)) }

func (c *Codec) writeValue(v reflect.Value) *yaml.Node {
	if v.Kind() == reflect.Pointer {
		if v.IsNil() {
			return NewNullNode()
		}
		v = v.Elem()
	}
	if f, ok := c.forms[v.Type()]; ok {
		return f.write(v)
	}
	switch classifyType(v.Type()) {
	case Section:
		return setFlowStyleIfFlat(c.writeKeys(v))
	case NamedMap:
		named := NewMapNode()
		for _, item := range v.Seq2() {
			named.Content = append(named.Content, NewStringNode(item.Field(0).String()), c.writeChild(item))
		}
		return named
	case List:
		list := NewFlowListNode()
		for _, item := range v.Seq2() {
			n := c.writeValue(item)
			list.Content = append(list.Content, n)
			if n.Kind == yaml.MappingNode {
				list.Style = 0
			}
		}
		return list
	case Text:
		return NewStringNode(v.String())
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: formatScalar(v)}
	}
}

func (c *Codec) writeKeys(v reflect.Value) *yaml.Node {
	s := getSection(v.Type())
	n := NewMapNode()
	_, kind := s.getSelector(v)
	for i := range s.keys {
		k := &s.keys[i]
		value := v.FieldByIndex(k.index)
		// A zero value that violates the Above bound implies that the key was omitted.
		isOmitted := value.IsZero() && k.Default == "" && (k.Above != "" || !c.IncludeZeroValues && !k.Required)
		if isOmitted || !k.AppliesTo(kind) && s.hasZeroOrDefaultValue(k, v) {
			continue
		}
		if child := c.writeChild(value); child != nil {
			n.Content = append(n.Content, NewStringNode(k.Name), child)
		}
	}
	return n
}

func setFlowStyleIfFlat(n *yaml.Node) *yaml.Node {
	if !slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return len(child.Content) > 0 }) {
		n.Style = yaml.FlowStyle
	}
	return n
}
