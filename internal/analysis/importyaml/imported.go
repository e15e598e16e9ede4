// Package importyaml formats a [retryconfig.Config] as YAML to paste into a scenario.
package importyaml

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/internal/importer/retryconfig"
	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/strategies"
)

var (
	// mainKeys are written in this order whenever they apply, even if the preset has the same value.
	mainKeys = strings.Fields("attempts backoff base cap jitter timeout deadline retry_on budget breaker hedge balancer")
	// backoffKeys have no effect under backoff: immediate.
	backoffKeys = strings.Fields("base base_on multiplier cap jitter")
	// retryKeys have no effect in a policy with one attempt.
	retryKeys = slices.Concat(backoffKeys, strings.Fields("backoff retry_after hint_jitter hint_resets"))
)

// FormatYAML returns a strategies block for c.Entries and the keys of c.Workloads, with the notes as comments. Each strategy
// uses the preset of its system, so a scenario's policy block does not affect it and most keys can be omitted.
func FormatYAML(c *retryconfig.Config) ([]byte, error) {
	var out bytes.Buffer
	writeComments(&out, "", c.Notes)
	shared := findSharedNotes(c.Entries)
	if len(c.Entries) > 0 {
		out.WriteString("strategies:\n")
	}
	if len(shared) > 0 {
		writeComments(&out, "  ", append([]string{"For every entry:"}, shared...))
		out.WriteString("\n")
	}
	presets := map[string]schema.Location{}
	var minimal *yaml.Node
	for i, e := range c.Entries {
		if !presets[e.Preset].IsPresent() {
			preset, err := scenarios.ResolveStrategy(e.Preset, scenarios.Options{})
			if err != nil {
				return nil, err
			}
			if presets[e.Preset], err = encodePolicy(preset.Policy); err != nil {
				return nil, err
			}
		}
		// Reuse the previous entry's keys if the policy is equal, which is common in a large service mesh.
		if i == 0 || e.Preset != c.Entries[i-1].Preset || !reflect.DeepEqual(e.Policy, c.Entries[i-1].Policy) {
			var err error
			if minimal, err = encodeMinimalPolicy(e.Policy, presets[e.Preset]); err != nil {
				return nil, err
			}
		}
		policy := schema.NewMapNode(schema.NewStringNode("use"), schema.NewStringNode(e.Preset))
		policy.Content = append(policy.Content, minimal.Content...)
		policy.Content = append(policy.Content, schema.NewStringNode("origin"), schema.NewStringNode(sanitizeComment(fmt.Sprintf("%s %s#%s", e.Kind, e.File, e.Name))))
		text, err := schema.EncodeYAML(schema.NewMapNode(schema.NewStringNode(e.Name), policy))
		if err != nil {
			return nil, err
		}
		writeComments(&out, "  ", slices.DeleteFunc(slices.Clone(e.Notes), func(note string) bool { return slices.Contains(shared, note) }))
		for line := range bytes.Lines(text) {
			fmt.Fprintf(&out, "  %s", line)
		}
	}
	writeWorkloads(&out, c.Workloads)
	return out.Bytes(), nil
}

// findSharedNotes returns the notes that all entries have, or nil if there are fewer than 2 entries.
func findSharedNotes(entries []retryconfig.Entry) []string {
	if len(entries) < 2 {
		return nil
	}
	shared := slices.Clone(entries[0].Notes)
	for _, e := range entries[1:] {
		shared = slices.DeleteFunc(shared, func(note string) bool { return !slices.Contains(e.Notes, note) })
	}
	return shared
}

// writeWorkloads writes workloads to out: under the key service if there is 1, and under dependencies if there are more.
func writeWorkloads(out *bytes.Buffer, workloads []retryconfig.Workload) {
	const missing = "Add workers and time, which a manifest does not give."
	switch len(workloads) {
	case 0:
	case 1:
		writeComments(out, "", append([]string{"From the workload " + workloads[0].Name + ". " + missing}, workloads[0].Notes...))
		fmt.Fprintf(out, "service:\n  %s\n", strings.Join(workloads[0].FormatKeys(), "\n  "))
	default:
		writeComments(out, "", []string{"Move the workload that the clients call to service, or add #NAME to import it alone. " + missing})
		out.WriteString("dependencies:\n")
		for _, w := range workloads {
			writeComments(out, "  ", w.Notes)
			name, _ := schema.FormatInline(schema.NewStringNode(w.Name)) // Encoding a string node cannot fail.
			fmt.Fprintf(out, "  %s:\n    %s\n", name, strings.Join(w.FormatKeys(), "\n    "))
		}
	}
}

func writeComments(out *bytes.Buffer, indent string, notes []string) {
	for _, note := range notes {
		fmt.Fprintf(out, "%s# %s\n", indent, sanitizeComment(note))
	}
}

// sanitizeComment replaces non-printable characters in text with spaces, so that it stays within one comment line.
func sanitizeComment(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, ""), func(r rune) bool { return !unicode.IsPrint(r) }), " ")
}

// encodePolicy returns all scenario keys of p. An unlimited timeout or deadline is omitted.
func encodePolicy(p strategies.Policy) (schema.Location, error) {
	text, err := scenarios.StrategiesYAML([]scenarios.Strategy{{Name: "policy", Policy: p}})
	if err != nil {
		return schema.Location{}, err
	}
	documents, err := input.ParseYAML(text)
	if err != nil {
		return schema.Location{}, err
	}
	return schema.NewRootLocation(documents[0]).Get("strategies").Get("policy"), nil
}

// encodeMinimalPolicy returns the mainKeys of p, and the other keys whose values differ from base.
func encodeMinimalPolicy(p strategies.Policy, base schema.Location) (*yaml.Node, error) {
	all, err := encodePolicy(p)
	if err != nil {
		return nil, err
	}
	minimal := schema.NewMapNode()
	others := slices.DeleteFunc(all.ListNames(), func(name string) bool { return slices.Contains(mainKeys, name) })
	for _, name := range slices.Concat(mainKeys, others) {
		value := all.Get(name)
		differs := !areNodesEqual(value.Node, base.Get(name).Node)
		node := value.Node
		switch {
		case p.Attempts == 1 && slices.Contains(retryKeys, name), p.Attempts == 1 && p.Hedge == nil && name == "retry_on":
			continue
		case p.Backoff.IgnoresKey(name):
			continue
		case !differs && (!slices.Contains(mainKeys, name) || !value.IsPresent() || value.EqualFold("unlimited") && name != "attempts"):
			continue
		case node == nil:
			node = schema.NewStringNode("unlimited")
		case name == "inner":
			defaults, err := encodePolicy(strategies.Default())
			if err != nil {
				return nil, err
			}
			if node, err = encodeMinimalPolicy(*p.Inner, defaults); err != nil {
				return nil, err
			}
		default:
			node = schema.CloneWithoutStyle(omitZeroValues(value))
		}
		minimal.Content = append(minimal.Content, schema.NewStringNode(name), node)
	}
	return minimal, nil
}

// omitZeroValues returns section without the keys whose zero value is equivalent to omitting them.
func omitZeroValues(section schema.Location) *yaml.Node {
	if !section.IsMap() {
		return section.Node
	}
	kept := schema.NewMapNode()
	for _, p := range section.ListChildren() {
		off := !p.IsPresent() || p.EqualFold("false") || p.EqualFold("0s") || p.EqualFold("0") && !slices.Contains([]string{"ratio", "at_most"}, p.Name)
		if !off {
			kept.Content = append(kept.Content, schema.NewStringNode(p.Name), omitZeroValues(p))
		}
	}
	return kept
}

func areNodesEqual(a, b *yaml.Node) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Kind == b.Kind && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, areNodesEqual)
}
