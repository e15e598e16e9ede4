package scenarios

import (
	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/config/schema"
)

// Edit applies settings to the scenario source in data. It preserves comments and blank lines, and does not validate the
// result.
func Edit(data []byte, settings ...Setting) ([]byte, error) {
	original, err := parseTree(data)
	if err != nil {
		return nil, err
	}
	parsed, err := parseSettings(settings)
	if err != nil {
		return nil, err
	}
	edited, err := newReader(loadContext{}).editTree(original, parsed)
	if err != nil {
		return nil, err
	}
	normalizeTree(edited)
	return schema.EncodeWithLayout(data, original, edited)
}

// normalizeTree removes the anchors under n, whose aliases are already expanded, and writes null explicitly, since the encoder
// emits an empty value in a flow mapping as an empty string.
func normalizeTree(n *yaml.Node) {
	n.Anchor = ""
	if !schema.NewRootLocation(n).IsPresent() {
		n.Value = "null"
	}
	for i, child := range n.Content {
		normalizeTree(child)
		// The encoder would move the line comment of a key with a flow-style value to the next key.
		if n.Kind == yaml.MappingNode && i%2 == 1 && child.Style == yaml.FlowStyle && n.Content[i-1].LineComment != "" {
			n.Content[i] = new(*child)
			n.Content[i].LineComment = n.Content[i-1].LineComment
			n.Content[i-1].LineComment = ""
		}
	}
}
