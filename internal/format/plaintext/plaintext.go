// Package plaintext sanitizes untrusted text for display.
package plaintext

import (
	"strings"
	"unicode"
)

// SanitizeLine returns text on one line. It replaces terminal control characters, characters that are invalid in XML, and bidirectional
// control characters.
func SanitizeLine(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\t' || r == '\n' || r == '\r' || r == '\u2028' || r == '\u2029':
			return ' '
		case isUnsafeRune(r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// SanitizeLines applies [SanitizeLine] to each line of text, and removes trailing newlines.
func SanitizeLines(text string) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for i, line := range lines {
		lines[i] = SanitizeLine(line)
	}
	return strings.Join(lines, "\n")
}

// isUnsafeRune reports whether r is a control character, a line or paragraph separator, or invalid in XML.
func isUnsafeRune(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 &&
		(unicode.Is(unicode.Bidi_Control, r) || r == '\u2028' || r == '\u2029' || r == 0xfffe || r == 0xffff)
}

// TruncateLine applies [SanitizeLine] to text, and truncates it to maxRunes runes, including an ellipsis.
func TruncateLine(text string, maxRunes int) string {
	runes := []rune(SanitizeLine(text))
	if len(runes) > maxRunes {
		runes = append(runes[:maxRunes-1], '…')
	}
	return string(runes)
}
