package schema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"

	"go.yaml.in/yaml/v4"
)

const (
	nullTag   = "!!null"
	stringTag = "!!str"
)

// NewMapNode returns a mapping node. content alternates between keys and values.
func NewMapNode(content ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: content}
}

// NewFlowListNode returns a flow-style sequence node of items, which is encoded on one line.
func NewFlowListNode(items ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle, Content: items}
}

// NewStringNode returns a scalar node for text, tagged as a string even if text would parse as a number or null.
func NewStringNode(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: stringTag, Value: strings.ToValidUTF8(text, "\uFFFD")}
}

// NewNullNode returns a null node. Assigning it to a key unsets the key.
func NewNullNode() *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Tag: nullTag, Value: "null"} }

// CloneWithoutStyle returns a deep copy of n in flow style, without line numbers, comments, anchors or quotes.
func CloneWithoutStyle(n *yaml.Node) *yaml.Node {
	clone := &yaml.Node{Kind: n.Kind, Value: n.Value}
	switch {
	case n.Kind != yaml.ScalarNode:
		clone.Style = yaml.FlowStyle
	case n.Tag == nullTag:
		return NewNullNode()
	case n.Value == "" || n.Value == "~" || strings.EqualFold(n.Value, "null"):
		return NewStringNode(n.Value) // Unquoted, this string would be parsed as null.
	}
	for _, child := range n.Content {
		clone.Content = append(clone.Content, CloneWithoutStyle(child))
	}
	return clone
}

// EncodeYAML encodes n as a YAML document.
func EncodeYAML(n *yaml.Node) ([]byte, error) {
	longLists := map[string]*yaml.Node{}
	text, err := yaml.Dump(replaceLongLists(n, longLists), yaml.WithIndent(2), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1))
	for marker, list := range longLists {
		text = bytes.Replace(text, []byte(marker), AppendJSON(nil, list), 1)
	}
	return text, err
}

// replaceLongLists returns a copy of n with a marker substituted for each flow-style list of more than maxItemCount items, and
// stores those lists in longLists. The caller encodes them as JSON, which is valid YAML, because the YAML encoder allocates
// about 1 KB per value, and a traffic series can have 200,000 steps.
func replaceLongLists(n *yaml.Node, longLists map[string]*yaml.Node) *yaml.Node {
	const maxItemCount = 1000
	if n.Kind == yaml.SequenceNode && n.Style == yaml.FlowStyle && len(n.Content) > maxItemCount {
		marker := fmt.Sprintf("row%016x", rand.Uint64()) // Random, to avoid a collision with user text.
		longLists[marker] = n
		return NewStringNode(marker)
	}
	clone := *n
	clone.Content = make([]*yaml.Node, len(n.Content))
	for i, child := range n.Content {
		clone.Content[i] = replaceLongLists(child, longLists)
		if n.Kind == yaml.MappingNode && i%2 == 1 {
			moveCommentToValue(clone.Content[i-1], clone.Content[i])
		}
	}
	return &clone
}

// moveCommentToValue moves the line comment of key to value if value is an empty or flow-style collection. Otherwise the
// encoder emits value after the comment without indentation, which is invalid YAML.
func moveCommentToValue(key, value *yaml.Node) {
	if key.LineComment == "" || value.Kind == yaml.ScalarNode || len(value.Content) > 0 && value.Style != yaml.FlowStyle {
		return
	}
	value.Style = yaml.FlowStyle
	value.LineComment = key.LineComment
	key.LineComment = ""
}

// FormatInline encodes n as one line of YAML.
func FormatInline(n *yaml.Node) (string, error) {
	text, err := EncodeYAML(CloneWithoutStyle(n))
	return strings.TrimSuffix(string(text), "\n"), err
}

// AppendJSON appends the JSON encoding of n to out, preserving the order of map keys.
func AppendJSON(out []byte, n *yaml.Node) []byte {
	if n.Kind == yaml.ScalarNode {
		return append(out, encodeScalarJSON(n)...)
	}
	brackets, separators := "[]", ",,"
	if n.Kind == yaml.MappingNode {
		brackets, separators = "{}", ",:"
	}
	out = append(out, brackets[0])
	for i, child := range n.Content {
		if i > 0 {
			out = append(out, separators[i%2])
		}
		if n.Kind == yaml.MappingNode && i%2 == 0 {
			child = NewStringNode(child.Value)
		}
		out = AppendJSON(out, child)
	}
	return append(out, brackets[1])
}

func encodeScalarJSON(n *yaml.Node) []byte {
	literal := []byte(n.Value)
	switch {
	case n.Tag == nullTag:
		return []byte("null")
	case n.Tag != stringTag && json.Valid(literal) && !strings.ContainsAny(n.Value, `"[{ `):
		return literal
	}
	quoted, _ := json.Marshal(n.Value) // Marshalling a string cannot fail.
	return quoted
}
