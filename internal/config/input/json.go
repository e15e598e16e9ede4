package input

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// jsonReader parses JSON into a [yaml.Node] tree. The YAML parser misparses escaped surrogate pairs, and buffers all tokens of
// a JSON file in memory.
type jsonReader struct {
	*json.Decoder
	data          []byte
	line          int
	countedOffset int64 // the offset up to which lines have been counted
}

func isJSONObject(data []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) && utf8.Valid(data) && json.Valid(data)
}

func parseJSONTree(data []byte) (*yaml.Node, error) {
	r := jsonReader{Decoder: json.NewDecoder(bytes.NewReader(data)), data: data, line: 1}
	r.UseNumber()
	return r.readValue()
}

func (r *jsonReader) readValue() (*yaml.Node, error) {
	token, err := r.Token()
	if err != nil {
		return nil, err
	}
	r.line += bytes.Count(r.data[r.countedOffset:r.InputOffset()], []byte("\n"))
	r.countedOffset = r.InputOffset()
	n := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line, Tag: "!!null", Value: "null"}
	switch token := token.(type) {
	case json.Delim:
		return r.readCollection(token)
	case string:
		n.Value = token
		n.Tag = "!!str"
		n.Style = yaml.DoubleQuotedStyle
	case json.Number:
		n.Value = token.String()
		n.Tag = "!!int"
		if strings.ContainsAny(n.Value, ".eE") {
			n.Tag = "!!float"
		}
	case bool:
		n.Value = strconv.FormatBool(token)
		n.Tag = "!!bool"
	}
	return n, nil
}

// readCollection reads the remainder of an object or an array, after the delimiter opening.
func (r *jsonReader) readCollection(opening json.Delim) (*yaml.Node, error) {
	n := &yaml.Node{Kind: yaml.SequenceNode, Tag: "!!seq", Style: yaml.FlowStyle, Line: r.line}
	if opening == '{' {
		n.Kind = yaml.MappingNode
		n.Tag = "!!map"
	}
	for r.More() {
		child, err := r.readValue()
		if err != nil {
			return nil, err
		}
		n.Content = append(n.Content, child)
	}
	_, err := r.Token()
	return n, err
}
