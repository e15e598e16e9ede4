package retryconfig

import (
	"bytes"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
)

const (
	knownFormats = "a config of gRPC, Envoy, Istio, the Gateway API, nginx, HAProxy or Resilience4j, or a Kubernetes Deployment"
	renderAdvice = "render it first (for example with helm template or envsubst) and import the output"
)

var (
	// templateLine matches a template action outside a comment.
	templateLine = regexp.MustCompile(`(?m)^[^#\n]*?(\{\{|\{%|<%)`)
	// mavenValue matches an unquoted Maven @property@ placeholder, which is invalid YAML.
	mavenValue = regexp.MustCompile(`(?m)^([ \t]*[\w.-]+:[ \t]+)(@[\w.-]+@[^\s']*)`)
	// manifestLine matches the top-level apiVersion or kind of a Kubernetes object.
	manifestLine = regexp.MustCompile(`(?m)^(- )?(apiVersion|kind):`)
	// embeddedConfig matches a key that identifies a supported YAML, JSON or properties format.
	embeddedConfig = regexp.MustCompile(`virtual_hosts|virtualHosts|static_resources|circuit_breakers|methodConfig|resilience4j|defaultHttpRetryPolicy`)
)

// inputs contains the parsed files, grouped by format.
type inputs struct {
	objects   []*object  // Kubernetes objects
	documents []document // other YAML, JSON and properties
	nginx     []directiveFile
	haproxy   []directiveFile
}

// document is a YAML, JSON or properties document.
type document struct {
	schema.Location
	file string // slash-separated path; namespace/name/key for a file in a ConfigMap
}

// lineMap converts a line number within one text to a global line number.
type lineMap func(line int) int

func (r *reader) parseFiles(files []File) *inputs {
	in := &inputs{}
	var size, lines int
	for _, f := range files {
		r.sources = append(r.sources, source{f.Name, lines})
		size += len(f.Data)
		if size > MaxBytes {
			r.recordError(input.Errorf("is larger than the limit of %d MB", MaxBytes/input.MB))
			break
		}
		text := input.DecodeText(f.Data)
		before := lines
		lines += 2 + bytes.Count(text, []byte("\n")) + bytes.Count(text, []byte("\r"))
		err := r.parseText(in, filepath.ToSlash(f.Name), text, func(line int) int { return before + line })
		foreign := slices.Contains([]string{".conf", ".cfg"}, path.Ext(f.Name)) && !nginxLine.Match(text) && !haproxyLine.Match(text)
		if err != nil && foreign && len(files) > 1 {
			r.addFileCaveat("Not read: %s, which is not an nginx or HAProxy config.", f.Name)
		} else {
			r.recordError(input.WrapWithFile(f.Name, err))
		}
	}
	if r.err != nil {
		return in
	}
	in.objects = r.deduplicateObjects(in.objects)
	for _, o := range in.objects {
		r.roots = append(r.roots, scope{Location: o.Location})
		if o.kind == "ConfigMap" {
			r.parseConfigMap(in, o)
		}
	}
	return in
}

// parseText parses text and adds the result to in. The line number in a returned error is relative to text.
func (r *reader) parseText(in *inputs, name string, text []byte, mapLine lineMap) error {
	var roots []*yaml.Node
	var err error
	// Detect YAML first, since a YAML string may contain a file of another format.
	manifest := manifestLine.Match(text)
	isYAML := manifest || slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(name))
	switch {
	case !isYAML && isNginxConfig(name, text):
		return r.addDirectives(&in.nginx, name, text, mapLine, parseNginxConfig)
	case !isYAML && haproxyLine.Match(text):
		return r.addDirectives(&in.haproxy, name, text, mapLine, parseHAProxyConfig)
	case !manifest && propertiesLine.Match(text) || path.Ext(name) == ".properties":
		roots = parseProperties(string(text))
	default:
		roots, err = parseYAML(text)
	}
	renumbered := map[*yaml.Node]bool{}
	for _, root := range roots {
		if mapLine(1) != 1 {
			renumberLines(root, mapLine, renumbered)
		}
		top := schema.NewRootLocation(root)
		if objects := listKubernetesObjects(top); len(objects) > 0 {
			in.objects = append(in.objects, objects...)
			continue
		}
		in.documents = append(in.documents, document{top, name})
		r.roots = append(r.roots, scope{Location: top})
	}
	return err
}

// parseConfigMap adds the config files embedded in the ConfigMap o to in, and adds a note for each that fails to parse.
func (r *reader) parseConfigMap(in *inputs, o *object) {
	for _, value := range o.Get("data").ListChildren() {
		if !value.IsScalar() {
			continue
		}
		text := []byte(value.Node.Value)
		mapLine := func(int) int { return value.Line }
		if value.Node.Style&yaml.LiteralStyle != 0 {
			mapLine = func(line int) int { return value.Node.Line + line }
		}
		if !embeddedConfig.Match(text) && !isNginxConfig(value.Name, text) && !haproxyLine.Match(text) {
			continue
		}
		r.markSettingsRead(value)
		if err := r.parseText(in, o.namespace+"/"+o.name+"/"+value.Name, text, mapLine); err != nil {
			r.addFileCaveat("Not read: %s in a ConfigMap (%s).", r.consumeSetting(value), input.GetMessage(err))
		}
	}
}

func renumberLines(n *yaml.Node, mapLine lineMap, done map[*yaml.Node]bool) {
	if done[n] { // Aliases share nodes.
		return
	}
	done[n] = true
	n.Line = mapLine(max(n.Line, 1))
	for _, child := range n.Content {
		renumberLines(child, mapLine, done)
	}
}

func parseYAML(text []byte) ([]*yaml.Node, error) {
	roots, err := input.ParseYAML(mavenValue.ReplaceAll(text, []byte("$1'$2'")))
	if err != nil {
		return nil, selectParseError(err, text)
	}
	for _, root := range roots {
		if err := checkKeys(root, 0); err != nil {
			return nil, err
		}
	}
	return roots, nil
}

// selectParseError returns an unrendered-template error if text contains a template action, and err otherwise.
func selectParseError(err error, text []byte) error {
	if at := templateLine.FindIndex(text); at != nil {
		return newTemplateError(1 + bytes.Count(text[:at[0]], []byte("\n")))
	}
	return err
}

func newTemplateError(line int) error {
	return &input.Error{Line: line, Message: "this is an unrendered template ({{, {% or <% action): " + renderAdvice}
}

// checkKeys rejects an unquoted {{ action }} under n, which YAML parses as a map with a map key. It also rejects a pathLength
// above maxText, because building the paths of the descendants is slow.
func checkKeys(n *yaml.Node, pathLength int) error {
	if pathLength > maxText {
		return &input.Error{Line: n.Line, Message: fmt.Sprintf("the key path is %d bytes long, above the limit of %d", pathLength, maxText)}
	}
	for i, child := range n.Content {
		length := pathLength
		if n.Kind == yaml.MappingNode {
			key := n.Content[i&^1]
			if key.Kind == yaml.MappingNode {
				return newTemplateError(key.Line)
			}
			length += len(key.Value)
		}
		if err := checkKeys(child, length); err != nil {
			return err
		}
	}
	return nil
}

// newUnsupportedFormatError returns the error for input with no retry config. The message lists the kinds of in.objects, if
// any.
func (in *inputs) newUnsupportedFormatError() error {
	problem := "is not a retry config"
	var kinds []string
	for _, o := range in.objects {
		kinds = append(kinds, input.Quote(o.kind))
	}
	slices.Sort(kinds)
	switch {
	case len(kinds) > 0:
		problem += ", and has only Kubernetes objects of kind " + input.FormatList(slices.Compact(kinds), "and")
	case len(in.documents) == 0:
		problem = "is empty"
	case in.documents[0].Get("strategies").IsPresent() || in.documents[0].Get("service").Get("time").IsPresent():
		return input.Errorf("is a scenario or a scenario fragment, expected a retry config: use it directly, without importing it")
	}
	return input.Errorf("%s: expected %s", problem, knownFormats)
}

// listSearchRoots returns the documents and the Kubernetes objects not in knownKinds. Any of them may contain a config at any
// depth.
func (in *inputs) listSearchRoots() (all []schema.Location) {
	for _, d := range in.documents {
		all = append(all, d.Location)
	}
	for _, o := range in.objects {
		if !slices.Contains(knownKinds, o.kind) {
			all = append(all, o.Location)
		}
	}
	return all
}

// findMapsWithKey returns the outermost maps under roots that have a key in names, in snake_case or camelCase.
func findMapsWithKey(roots []schema.Location, names ...string) (found []schema.Location) {
	var variants []string
	for _, name := range names {
		variants = append(variants, name, strings.ReplaceAll(name, "_", ""))
	}
	hasName := func(p schema.Location) bool {
		return p.IsPresent() && slices.ContainsFunc(variants, func(name string) bool { return strings.EqualFold(name, p.Name) })
	}
	var searchSubtrees func([]schema.Location)
	searchSubtrees = func(roots []schema.Location) {
		for _, p := range roots {
			if children := p.ListChildren(); slices.ContainsFunc(children, hasName) {
				found = append(found, p)
			} else {
				searchSubtrees(children)
			}
		}
	}
	searchSubtrees(roots)
	return found
}
