package input

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Limits on the YAML and JSON that [ParseYAML] reads.
const (
	MaxDepth  = 40      // nesting depth of maps and lists
	MaxValues = 700_000 // value count after alias expansion
)

// ParseYAML parses data as YAML or JSON, and returns the root of each non-empty document. Aliases and merge keys (<<) are
// expanded in the returned trees, so nodes may be shared.
func ParseYAML(data []byte) ([]*yaml.Node, error) {
	// The parser allocates about 100 times the size of a value, so the value count is checked before parsing.
	if marks := countCharacters(data, ",:-[{?"); marks > MaxValues {
		return nil, Errorf("has more than the limit of %d values", MaxValues)
	}
	roots, err := parseDocuments(data)
	if err != nil {
		return nil, err
	}
	var documents []*yaml.Node
	remaining := MaxValues
	for _, root := range roots {
		if root, err = expandAliases(root, 0, &remaining); err != nil {
			return nil, err
		}
		if root.ShortTag() != "!!null" {
			documents = append(documents, root)
		}
	}
	return documents, nil
}

// parseDocuments returns the root node of each document in data.
func parseDocuments(data []byte) (roots []*yaml.Node, err error) {
	if isJSONObject(data) {
		root, err := parseJSONTree(data)
		return []*yaml.Node{root}, err
	}
	if err := checkTokenCount(data); err != nil {
		return nil, err
	}
	if before, _, found := bytes.Cut(data, []byte("\n\u00a0")); found {
		return nil, &Error{Line: 2 + bytes.Count(before, []byte("\n")), Message: noBreakSpacesMessage}
	}
	loader, err := yaml.NewLoader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	for {
		var document yaml.Node
		err := loader.Load(&document)
		if errors.Is(err, io.EOF) {
			return roots, nil
		}
		if err != nil {
			return nil, newSyntaxError(err, data)
		}
		for _, root := range document.Content {
			root.HeadComment = strings.TrimSpace(document.HeadComment + "\n" + root.HeadComment)
			root.FootComment = strings.TrimSpace(root.FootComment + "\n" + document.FootComment)
			roots = append(roots, root)
		}
	}
}

// checkTokenCount returns an error if parsing data could exceed the memory limit. The parser buffers every token of a flow
// collection that may be a key, and each token has a punctuation character.
func checkTokenCount(data []byte) error {
	const bytesPerMark = 1400
	maxCharacterCount := ClampToMemory(2*MaxValues, bytesPerMark)
	if countCharacters(data, `,:-[]{}?"'&*!#`) > maxCharacterCount {
		return Errorf("is too large to read as YAML: it has more than %d punctuation characters, the maximum under the memory limit", maxCharacterCount)
	}
	return nil
}

func countCharacters(data []byte, characters string) (n int) {
	for _, mark := range []byte(characters) {
		n += bytes.Count(data, []byte{mark})
	}
	return n
}

const noBreakSpacesMessage = "has no-break spaces (U+00A0), common in text copied from a web page: replace them with ASCII spaces"

func newSyntaxError(err error, data []byte) error {
	e, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return Errorf("is not valid YAML: %v", err)
	}
	if e.Stage == yaml.ReaderStage {
		return Errorf("is not plain text (%s): save it as UTF-8", e.Message)
	}
	lines := strings.Split(string(DecodeText(data)), "\n")
	lines = lines[:min(e.Mark.Line, len(lines))] // up to the line at which the parser stopped
	if err := checkSpaceAfterColon(lines); err != nil {
		return err
	}
	message := "not valid YAML: " + e.Message
	if e.ContextMsg != "" && e.ContextMark.Line != e.Mark.Line {
		message += fmt.Sprintf(" (%s that begins on line %d)", e.ContextMsg, e.ContextMark.Line)
	}
	closest := "\n" + strings.Join(lines[max(0, len(lines)-3):], "\n")
	return &Error{Line: e.Mark.Line, Message: message + suggestSyntaxFix(e.Message, closest)}
}

var keyWithoutSpace = regexp.MustCompile(`^\s*(?:- +)?([A-Za-z_][\w.+-]*):([^\s/][^#]*)`)

// checkSpaceAfterColon returns an error if one of the last 2 non-empty elements of lines has the form workers:10. YAML parses
// it as the start of a multi-line scalar, so the parser fails only at the next non-empty line.
func checkSpaceAfterColon(lines []string) (err error) {
	remaining := 2
	for i := len(lines) - 1; i >= 0 && remaining > 0; i-- {
		if content := strings.TrimSpace(lines[i]); content == "" || content[0] == '#' {
			continue
		}
		remaining--
		if m := keyWithoutSpace.FindStringSubmatch(lines[i]); m != nil && !strings.HasPrefix(m[2], "\u00a0") {
			err = &Error{Line: i + 1, Message: "a space is missing after the colon: write " + Quote(m[1]+": "+strings.TrimSpace(m[2]))}
		}
	}
	return err
}

// suggestSyntaxFix returns an error message suffix with the correction for parserMessage, or "". lines contains the failing
// line and the 2 lines before it.
func suggestSyntaxFix(parserMessage, lines string) string {
	switch {
	case strings.Contains(lines, "\n```"):
		return ": remove the ``` lines around the text"
	case strings.Contains(lines, "\u00a0"):
		return ": it " + noBreakSpacesMessage
	case strings.Contains(lines, "\t") && strings.Contains(parserMessage, "token"):
		return ": indent with spaces, not tabs"
	case strings.Contains(strings.ReplaceAll(lines, " ", ""), "\n//"):
		return ": a comment begins with #, not //"
	case strings.Contains(parserMessage, "mapping values"), strings.Contains(parserMessage, "expected key"):
		return ": align this key with its sibling keys, and quote any string that contains a colon"
	}
	return ""
}

// expandAliases replaces the aliases under n with their anchored nodes. It decrements remaining for each visited node, which
// also bounds a traversal of the result.
func expandAliases(n *yaml.Node, depth int, remaining *int) (*yaml.Node, error) {
	*remaining--
	if *remaining < 0 {
		return nil, &Error{Line: n.Line, Message: fmt.Sprintf("has more than the limit of %d values after alias expansion", MaxValues)}
	}
	if depth > MaxDepth {
		return nil, &Error{Line: n.Line, Message: fmt.Sprintf("is nested more than %d levels deep after alias expansion: reduce the nesting depth, or remove any recursive alias", MaxDepth)}
	}
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	for i, child := range n.Content {
		var err error
		if n.Content[i], err = expandAliases(child, depth+1, remaining); err != nil {
			n.Content[i] = child
			return nil, err
		}
	}
	if n.Kind == yaml.MappingNode {
		return n, expandMergeKeys(n)
	}
	return n, nil
}

// expandMergeKeys replaces the << keys of the map n with those entries of the merged maps whose keys are not in n.
func expandMergeKeys(n *yaml.Node) error {
	isMerge := func(key *yaml.Node) bool { return key.Tag == "!!merge" }
	if !slices.ContainsFunc(n.Content, isMerge) {
		return nil
	}
	var entries, sources []*yaml.Node
	has := map[string]bool{}
	for entry := range slices.Chunk(n.Content, 2) {
		switch {
		case !isMerge(entry[0]):
			entries = append(entries, entry...)
			has[FoldName(entry[0].Value)] = true
		case entry[1].Kind == yaml.SequenceNode:
			sources = append(sources, entry[1].Content...)
		default:
			sources = append(sources, entry[1])
		}
	}
	for _, source := range sources {
		if source.Kind != yaml.MappingNode {
			return &Error{Line: source.Line, Key: "<<", Message: "has a value of type " + source.ShortTag() + ", expected a map or a list of maps"}
		}
		for entry := range slices.Chunk(source.Content, 2) {
			if key := FoldName(entry[0].Value); !has[key] {
				entries = append(entries, entry...)
				has[key] = true
			}
		}
	}
	n.Content = entries
	return nil
}
