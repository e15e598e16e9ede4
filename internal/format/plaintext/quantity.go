package plaintext

import (
	"regexp"
	"strings"
)

// QuantityPattern matches a number and its unit, such as "2.5 s" or "3 of 20". [Wrap] does not split a match across lines.
var QuantityPattern = regexp.MustCompile(`\d[\d,.]* (?:ms|s|min|h|of \d[\d,]*)\b`)

// spacePlaceholder replaces a non-breaking space during wrapping. It is a Unicode noncharacter, reserved for internal use.
const spacePlaceholder = "\ufdd0"

// Wrap splits text into lines by calling wrap, which must split at spaces. It does not split a match of [QuantityPattern].
func Wrap(text string, wrap func(string) string) string {
	protected := QuantityPattern.ReplaceAllStringFunc(SanitizeLine(text), func(quantity string) string {
		return strings.ReplaceAll(quantity, " ", spacePlaceholder)
	})
	return strings.ReplaceAll(wrap(protected), spacePlaceholder, " ")
}
