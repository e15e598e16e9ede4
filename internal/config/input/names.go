package input

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// FoldName normalizes name for comparison: it converts to lower case and removes whitespace, hyphens and underscores.
// "Drop-Expired" and "dropExpired" both return "dropexpired".
func FoldName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// FindIndex returns the index of name in known, or -1. An exact match takes precedence over a match after [FoldName].
func FindIndex(known []string, name string) int {
	if i := slices.Index(known, name); i >= 0 {
		return i
	}
	folded := FoldName(name)
	return slices.IndexFunc(known, func(k string) bool { return FoldName(k) == folded })
}

// FindClosest returns the element of known that is most similar to name, by edit distance and then by substring, or "" if none
// is similar.
func FindClosest(name string, known []string) string {
	const maxLength = 100
	name = FoldName(name)
	if name == "" || len(name) > maxLength {
		return ""
	}
	best := ""
	minDistance := min(len(name)/4+2, 4)
	for _, k := range known {
		if d := computeEditDistance(name, FoldName(k)); d < minDistance && !isMinMaxPair(name, FoldName(k)) {
			best, minDistance = k, d
		}
	}
	if best != "" || len(name) < 3 {
		return best
	}
	// Fall back to a prefix or suffix match: "max_attempts" for "attempts".
	for _, k := range known {
		if f := FoldName(k); len(f) > max(3, len(best)) && (strings.HasPrefix(name, f) || strings.HasSuffix(name, f) || strings.HasPrefix(f, name)) {
			best = k
		}
	}
	if best != "" {
		return best
	}
	// Fall back to a unique substring match: "p99" for "latency_p99_ms".
	if matches := slices.DeleteFunc(slices.Clone(known), func(k string) bool { return !strings.Contains(FoldName(k), name) }); len(matches) == 1 {
		return matches[0]
	}
	return ""
}

// isMinMaxPair reports whether one of a and b starts with "min" and the other with "max". Such a pair is not a typo.
func isMinMaxPair(a, b string) bool {
	return strings.HasPrefix(a, "min") && strings.HasPrefix(b, "max") || strings.HasPrefix(a, "max") && strings.HasPrefix(b, "min")
}

// computeEditDistance returns the Levenshtein distance between a and b, with a transposition counted as one edit.
func computeEditDistance(a, b string) int {
	d := levenshtein.ComputeDistance(a, b)
	if d == 2 && slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b)))) {
		return 1
	}
	return d
}

// FormatSuggestion returns the suffix of an error message for a name that is not in known: `did you mean "workers"?` if
// [FindClosest] has a match, and otherwise `use a, b or c`.
func FormatSuggestion(name string, known []string) string {
	if closest := FindClosest(name, known); closest != "" {
		return fmt.Sprintf("did you mean %q?", closest)
	}
	if len(known) == 0 {
		return "no names are defined"
	}
	return "use " + FormatList(known, "or")
}

// FormatList joins items as "a, b or c" with the given conjunction, and truncates the list after 40 items.
func FormatList(items []string, conjunction string) string {
	const maxItems = 40
	if len(items) > maxItems {
		items = append(slices.Clone(items[:maxItems]), fmt.Sprintf("%d more", len(items)-maxItems))
	}
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " " + conjunction + " " + items[last]
	}
	return strings.Join(items, "")
}

// Quote returns text quoted, escaped and truncated to 60 runes, for use in an error message.
func Quote(text string) string {
	const maxRunes = 60
	return strconv.Quote(truncateText(text, maxRunes))
}

func truncateText(text string, maxRunes int) string {
	if start := fmt.Sprintf("%.*s", maxRunes, text); start != text {
		return start + "..."
	}
	return text
}
