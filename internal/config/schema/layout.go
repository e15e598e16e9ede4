package schema

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/config/input"
)

// EncodeWithLayout encodes edited with the whitespace of text, the source from which original was parsed. The YAML encoder preserves
// comments, but drops blank lines and alignment.
func EncodeWithLayout(text []byte, original, edited *yaml.Node) ([]byte, error) {
	formatted, err := EncodeYAML(edited)
	if err != nil {
		return nil, err
	}
	written := parseSingleDocument(formatted)
	if written == nil {
		return formatted, nil
	}
	l := layout{from: splitLines(input.DecodeText(text)), to: splitLines(formatted), sourceLines: map[int]int{}}
	l.matchLines(original, written)
	restored := l.restoreWhitespace()
	// A line within a multi-line string can be misclassified as a comment or a blank line.
	if !IsSameTree(parseSingleDocument(restored), written) {
		return formatted, nil
	}
	return restored, nil
}

// IsSameTree reports whether a and b have equal values in the same order.
func IsSameTree(a, b *yaml.Node) bool {
	return a != nil && a.Kind == b.Kind && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, IsSameTree)
}

func parseSingleDocument(text []byte) *yaml.Node {
	documents, err := input.ParseYAML(text)
	if err != nil || len(documents) != 1 {
		return nil
	}
	return documents[0]
}

func splitLines(text []byte) (lines []string) {
	for line := range strings.Lines(string(text)) {
		lines = append(lines, strings.TrimRight(line, "\r\n"))
	}
	return lines
}

// layout copies whitespace from the source lines (from) to the encoded lines (to).
type layout struct {
	from, to    []string
	sourceLines map[int]int // encoded line index to the source line index of the same key or list item
}

// matchLines records in sourceLines the lines on which from and to have the same key or list item.
func (l *layout) matchLines(from, to *yaml.Node) {
	if from.Kind != to.Kind || from.Style == yaml.FlowStyle || to.Style == yaml.FlowStyle {
		return
	}
	known := map[string]Location{}
	for _, child := range NewRootLocation(from).ListChildren() {
		known[child.Name] = child
	}
	for _, child := range NewRootLocation(to).ListChildren() {
		source, ok := known[child.Name]
		if !ok || source.Line < 1 || source.Line > len(l.from) {
			continue
		}
		if _, matched := l.sourceLines[child.Line-1]; !matched {
			l.sourceLines[child.Line-1] = source.Line - 1
		}
		l.matchLines(source.Node, child.Node)
	}
}

func (l *layout) restoreWhitespace() []byte {
	var out []string
	for i, line := range l.to {
		if j, ok := l.sourceLines[i]; ok {
			out = restoreBlankLines(out, l.from[:j])
			line = restoreSpacing(line, l.from[j])
		}
		out = append(out, line)
	}
	out = restoreBlankLines(out, l.from)
	return []byte(strings.Join(out, "\n") + "\n")
}

// restoreBlankLines copies the blank lines around the trailing comments of original to the end of lines.
func restoreBlankLines(lines, original []string) []string {
	gap, originalGap := findTrailingCommentBlock(lines), findTrailingCommentBlock(original)
	before := lines[:len(lines)-len(gap)]
	switch {
	case slices.Equal(splitFields(gap...), splitFields(originalGap...)):
		return append(before, originalGap...)
	case slices.ContainsFunc(originalGap, isBlankLine) && !slices.ContainsFunc(gap, isBlankLine):
		return slices.Insert(lines, len(before), "")
	}
	return lines
}

// findTrailingCommentBlock returns the suffix of lines that consists of blank lines and comments.
func findTrailingCommentBlock(lines []string) []string {
	start := len(lines)
	for start > 0 && (isBlankLine(lines[start-1]) || strings.HasPrefix(strings.TrimSpace(lines[start-1]), "#")) {
		start--
	}
	return lines[start:]
}

// restoreSpacing returns original if it differs from line only in whitespace. Otherwise it returns line with its trailing
// comment in the original column.
func restoreSpacing(line, original string) string {
	content := strings.TrimLeft(original, " ")
	indent := original[:len(original)-len(content)]
	if strings.HasPrefix(line, indent+content[:min(1, len(content))]) && slices.Equal(splitFields(line), splitFields(original)) {
		return original
	}
	column := strings.Index(original, "  #")
	value, comment, found := strings.Cut(line, " #")
	if found && column >= len(value) && original[column+3:] == comment {
		return value + strings.Repeat(" ", column-len(value)) + original[column:]
	}
	return line
}

func isBlankLine(line string) bool { return strings.TrimSpace(line) == "" }

func splitFields(lines ...string) []string { return strings.Fields(strings.Join(lines, " ")) }
