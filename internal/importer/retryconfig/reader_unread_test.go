package retryconfig_test

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/importer/retryconfig"
)

// irrelevantKeys are the fixture keys that do not affect retries, timeouts, balancing or ejection.
// Every other key is checked, so a new fixture key must be modelled, listed in a note or added here.
var irrelevantKeys = strings.Fields(`apiVersion kind metadata name @type hosts domains match prefix path port redirect admin priority weight
	subset server spring parentRefs gatewayClassName selector httpGet
	events http upstream zone location server_name proxy_pass } global defaults frontend backend listen bind default_backend stats`)

var digits = regexp.MustCompile(`\d+`)

// mutation is the text of a fixture with one setting modified.
type mutation struct {
	text    string
	setting string
	listed  []string // regular expressions that match the setting or an enclosing block in a note
}

func buildNotePattern(key string, line int) string {
	return fmt.Sprintf(`%s \((line \d+, )*line %d[,)]`, regexp.QuoteMeta(key), line)
}

// mutateValue increments the number near the start of value, or returns "null" if there is none.
func mutateValue(value string) string {
	if at := digits.FindStringIndex(value); at != nil && at[0] < 3 {
		n, _ := strconv.Atoi(value[at[0]:at[1]])
		return value[:at[0]] + strconv.Itoa(n+1) + value[at[1]:]
	}
	return "null"
}

// listYAMLMutations returns one mutation for each scalar in text, which is YAML or JSON.
func listYAMLMutations(t *testing.T, text string) (mutations []mutation) {
	var visitNode func(n *yaml.Node, key string, listed []string)
	visitNode = func(n *yaml.Node, key string, listed []string) {
		for i, child := range n.Content {
			if n.Kind != yaml.MappingNode {
				visitNode(child, key, listed)
			} else if k := n.Content[i&^1]; i%2 == 1 && !slices.Contains(irrelevantKeys, k.Value) || i%2 == 1 && k.Value == "http" {
				own := append(slices.Clone(listed), buildNotePattern(k.Value, k.Line))
				if n.Content[0].Value == "name" { // notes identify a list item by its name
					own = append(own, buildNotePattern(n.Content[1].Value, n.Line))
				}
				visitNode(child, k.Value, own)
			}
		}
		if n.Kind == yaml.ScalarNode && n.Value != "" {
			lines := strings.Split(text, "\n")
			before, rest := lines[n.Line-1][:n.Column-1], lines[n.Line-1][n.Column-1:]
			lines[n.Line-1] = before + strings.Replace(rest, n.Value, mutateValue(n.Value), 1)
			mutations = append(mutations, mutation{strings.Join(lines, "\n"), fmt.Sprintf("%s on line %d", key, n.Line), listed})
		}
	}
	loader, err := yaml.NewLoader(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	for document := new(yaml.Node); loader.Load(document) == nil; document = new(yaml.Node) {
		visitNode(document, "", nil)
	}
	return mutations
}

// listDirectiveMutations returns mutations of text, an nginx or HAProxy config. Each removes a line or increments a number that
// is not an address.
func listDirectiveMutations(text string) (mutations []mutation) {
	setting := regexp.MustCompile(`([a-z_-]+)[ =](\d+[a-z]*)(?:[ ;]|$)`)
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		tokens := strings.Fields(line)
		if len(tokens) == 0 || slices.Contains(irrelevantKeys, tokens[0]) && tokens[0] != "server" || tokens[len(tokens)-1] == "{" {
			continue
		}
		addMutation := func(key, edited string) {
			mutations = append(mutations, mutation{strings.Join(slices.Replace(slices.Clone(lines), i, i+1, edited), "\n"), fmt.Sprintf("%s on line %d", key, i+1), []string{buildNotePattern("", i+1)}})
		}
		addMutation(tokens[0], "")
		for _, at := range setting.FindAllStringSubmatchIndex(line, -1) {
			addMutation(line[at[2]:at[3]], line[:at[4]]+mutateValue(line[at[4]:at[5]])+line[at[5]:])
		}
	}
	return mutations
}

func joinAllNotes(c *retryconfig.Config) string {
	notes := c.Notes
	for _, e := range c.Entries {
		notes = slices.Concat(notes, e.Notes)
	}
	for _, w := range c.Workloads {
		notes = slices.Concat(notes, w.Notes)
	}
	return strings.Join(notes, "\n")
}

// TestReadModelsOrReportsEverySetting checks that mutating a setting changes the import, unless a note lists that setting.
func TestReadModelsOrReportsEverySetting(t *testing.T) {
	t.Parallel()
	for _, name := range fixtures {
		text := strings.ReplaceAll(readFixture(t, name), "@project.name@", "shop")
		original, err := readConfig(name, text)
		if err != nil {
			t.Fatal(err)
		}
		mutations := listDirectiveMutations(text)
		if !strings.HasSuffix(name, ".conf") && !strings.HasSuffix(name, ".cfg") {
			mutations = listYAMLMutations(t, text)
		}
		if len(mutations) < 10 {
			t.Errorf("%s: got %d mutations, expected at least 10", name, len(mutations))
		}
		notes := joinAllNotes(original)
		for _, c := range mutations {
			mutated, _ := readConfig(name, c.text)
			listed := len(c.listed) > 0 && regexp.MustCompile(strings.Join(c.listed, "|")).MatchString(notes)
			if reflect.DeepEqual(mutated, original) && !listed {
				t.Errorf("%s: got an identical import after mutating %s, expected a difference or a note that lists it", name, c.setting)
			}
		}
	}
}
