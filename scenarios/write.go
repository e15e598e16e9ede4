package scenarios

import (
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/strategies"
)

// YAML returns the resolved form: a self-contained file that parses to an equal scenario.
func (sc *Scenario) YAML() ([]byte, error) {
	return schema.EncodeYAML(newReader(loadContext{}).writeScenario(sc))
}

// MarshalJSON returns the resolved form as JSON, including keys that are zero or null.
func (sc *Scenario) MarshalJSON() ([]byte, error) {
	return schema.AppendJSON(nil, newWriter().writeScenario(sc)), nil
}

// UnmarshalJSON parses the resolved form. It accepts a custom backoff, so that a saved result can be rendered; [Scenario.Check]
// then returns an error, since the function is missing.
func (sc *Scenario) UnmarshalJSON(data []byte) error {
	read, err := parseScenario(loadContext{saved: true}, data, Options{})
	if err == nil {
		*sc = *read
		sc.source = nil // The tree duplicates the resolved values, and may be large.
	}
	return err
}

// StrategiesYAML encodes all as a strategies block for use in a scenario, with Notes as comments. It includes every key except
// an unlimited timeout or deadline, so a policy block can override only those two.
func StrategiesYAML(all []Strategy) ([]byte, error) {
	block := schema.NewMapNode()
	for _, s := range all {
		name := schema.NewStringNode(s.Name)
		name.HeadComment = formatComment(s.Notes)
		block.Content = append(block.Content, name, writePortableStrategy(s))
	}
	return schema.EncodeYAML(schema.NewMapNode(schema.NewStringNode("strategies"), block))
}

// formatComment formats notes as YAML comment lines. It removes non-printable characters, so that a note cannot terminate the
// comment.
func formatComment(notes []string) string {
	return strings.Join(mapToStrings(notes, func(note string) string {
		return "# " + strings.Join(strings.FieldsFunc(strings.ToValidUTF8(note, ""), func(r rune) bool { return !unicode.IsPrint(r) }), " ")
	}), "\n")
}

// newWriter returns a reader with IncludeZeroValues set, so that it encodes every key.
func newWriter() *reader {
	r := newReader(loadContext{})
	r.IncludeZeroValues = true
	return r
}

func (r *reader) writeScenario(sc *Scenario) *yaml.Node {
	doc := document{Format: sc.getFormatVersion(), Scenario: *sc}
	if doc.Strategies == nil {
		doc.Strategies = []Strategy{} // An omitted key would select the default strategies.
	}
	return r.WriteKeys(doc)
}

func (r *reader) writeStrategies(all []Strategy) *yaml.Node {
	block := schema.NewMapNode()
	for _, s := range all {
		block.Content = append(block.Content, schema.NewStringNode(s.Name), r.writeStrategy(s))
	}
	return block
}

func (r *reader) writeStrategy(s Strategy) *yaml.Node {
	n := r.writePolicy(s.Policy)
	if len(s.Set) > 0 {
		set := schema.NewMapNode()
		for _, setting := range s.Set {
			value, err := parseValue(setting)
			if err != nil {
				value = schema.NewStringNode(setting.Value) // The invalid value is reported when the output is parsed.
			}
			set.Content = append(set.Content, schema.NewStringNode(setting.Key), value)
		}
		n.Content = append(n.Content, schema.NewStringNode("set"), set)
	}
	if s.Origin != "" {
		n.Content = append(n.Content, schema.NewStringNode("origin"), schema.NewStringNode(s.Origin))
	}
	if len(s.Notes) > 0 {
		n.Content = append(n.Content, schema.NewStringNode("notes"), r.EncodeValue(s.Notes))
	}
	return n
}

// writePortableStrategy encodes s in the form of a preset, omitting its notes and an unlimited timeout or deadline.
func writePortableStrategy(s Strategy) *yaml.Node {
	s.Notes = nil
	at := schema.NewRootLocation(newWriter().writeStrategy(s))
	if s.Policy.Timeout == strategies.Forever {
		at.Node = at.CloneMapWithKey("timeout", nil)
	}
	if s.Policy.Deadline == strategies.Forever {
		at.Node = at.CloneMapWithKey("deadline", nil)
	}
	return at.Node
}
