package retryconfig

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
)

// This file implements Spring's property resolution: nested maps and dotted keys are flattened into one list, in which a later
// setting overrides an earlier one.

var (
	propertiesLine = regexp.MustCompile(`(?im)^[ \t]*resilience4j\.[^\s:=]+[ \t]*=`)
	continuedLine  = regexp.MustCompile(`\\\r?\n[ \t]*`)
	listIndex      = regexp.MustCompile(`\[\d+\]$`)
	// namePart matches one segment of a dotted name: an identifier with an optional list index, or a bracketed map key that may
	// contain dots.
	namePart = regexp.MustCompile(`[^.\[]+(\[\d+\]$)?|\[[^\]]*\]`)
	// profileFile matches the name of a profile-specific file.
	profileFile = regexp.MustCompile(`^application-(.+)\.\w+$`)
	// placeholder matches the innermost ${name} or ${name:default}.
	placeholder    = regexp.MustCompile(`\$\{([^${}:]*)(:[^{}]*)?\}`)
	springDuration = regexp.MustCompile(`(?i)^\d+([nµum]?s|m|h|d)?$`)
)

// parseProperties returns each document in text, a Java properties file, as a map with dotted keys. It preserves line numbers,
// duplicate keys and Spring's #--- document separators, which github.com/magiconair/properties does not.
func parseProperties(text string) []*yaml.Node {
	documents := []*yaml.Node{schema.NewMapNode()}
	var entry strings.Builder
	for i, line := range strings.SplitAfter(text+"\n", "\n") {
		entry.WriteString(line)
		if continuedLine.MatchString(line) {
			continue
		}
		line = strings.TrimSpace(continuedLine.ReplaceAllString(entry.String(), ""))
		entry.Reset()
		if line == "#---" || line == "!---" {
			documents = append(documents, schema.NewMapNode())
		} else if at := strings.IndexAny(line, "=:"); at > 0 && line[0] != '#' && line[0] != '!' {
			key := schema.NewStringNode(line[:at])
			value := schema.NewStringNode(line[at+1:])
			key.Line = i + 1
			value.Line = i + 1
			into := documents[len(documents)-1]
			into.Content = append(into.Content, key, value)
		}
	}
	return documents
}

// property is one setting, with the segments of its dotted name in path.
type property struct {
	path []string
	schema.Location
}

// flattenProperties returns the leaf settings under p, with prefix prepended to their paths. An empty map or a list is a leaf.
func flattenProperties(p schema.Location, prefix []string) (all []property) {
	if !p.IsMap() || len(p.Node.Content) == 0 {
		return []property{{prefix, p}}
	}
	for _, child := range p.ListChildren() {
		parts := namePart.FindAllString(child.Name, -1)
		for i, part := range parts {
			if strings.HasPrefix(part, "[") {
				parts[i] = strings.Trim(part, "[]")
			}
		}
		all = append(all, flattenProperties(child, slices.Concat(prefix, parts))...)
	}
	return all
}

// environment maps case-folded dotted names to the active settings.
type environment map[string]schema.Location

func newEnvironment(properties []property) environment {
	env := environment{}
	for _, p := range properties {
		env[input.FoldName(strings.Join(p.path, "."))] = p.Location
	}
	return env
}

// profile contains the properties that apply when one Spring profile is active. name is empty for the default profile.
type profile struct {
	name       string
	properties []property
}

// readSpringProfiles returns the default profile, and each named profile that has a property with the prefix library.
// All documents must belong to one application.
func (r *reader) readSpringProfiles(documents []document, library string) []profile {
	const maxProfiles = 20
	profiles := []profile{{}}
	severalFiles := documents[0].file != documents[len(documents)-1].file
	getFileProfile := func(d document) string {
		if match := profileFile.FindStringSubmatch(path.Base(d.file)); match != nil && severalFiles {
			return match[1]
		}
		return ""
	}
	documents = slices.Clone(documents)
	slices.SortStableFunc(documents, func(a, b document) int { return cmp.Compare(getFileProfile(a), getFileProfile(b)) })
	for _, document := range documents {
		properties := flattenProperties(document.Location, nil)
		env := newEnvironment(properties)
		name := strings.Join(slices.Concat(r.readTokens(env["spring.config.activate.onprofile"]), r.readTokens(env["spring.profiles"])), "-")
		name = cmp.Or(name, getFileProfile(document))
		known := slices.ContainsFunc(profiles, func(p profile) bool { return p.name == name })
		if !known && slices.ContainsFunc(properties, func(p property) bool { return p.hasPrefix(library) }) {
			if len(profiles) > maxProfiles {
				r.recordError(input.Errorf("has more than the limit of %d Spring profiles", maxProfiles))
				return nil
			}
			profiles = append(profiles, profile{name, slices.Clone(profiles[0].properties)})
		}
		for i := range profiles {
			if name == "" || name == profiles[i].name {
				profiles[i].properties = append(profiles[i].properties, properties...)
			}
		}
	}
	return profiles
}

func (p property) hasPrefix(prefix string) bool {
	return len(p.path) > 0 && input.FoldName(p.path[0]) == prefix
}

// resolvePlaceholders returns the text of p with each Spring placeholder replaced by its value in r.env, or else by its
// default.
func (r *reader) resolvePlaceholders(p schema.Location) string {
	const maxSubstitutions = 20
	text := p.Text()
	if r.env == nil {
		return text
	}
	for range maxSubstitutions {
		at := placeholder.FindStringSubmatchIndex(text)
		if at == nil || len(text) > maxText {
			break
		}
		name := text[at[2]:at[3]]
		value := r.env[input.FoldName(name)].Text()
		r.markSettingsRead(r.env[input.FoldName(name)])
		switch {
		case value != "":
		case at[4] >= 0:
			value = text[at[4]+1 : at[5]]
			r.addCaveat("%s takes its placeholder's default, which %s may replace when the program runs.", r.consumeSetting(p), input.Quote(name))
		default:
			r.recordError(p.Errorf("the placeholder %s has no default and no value in this file: replace it with a literal value", input.Quote("${"+name+"}")))
		}
		text = text[:at[0]] + value + text[at[1]:]
	}
	return strings.TrimSpace(text)
}

// readSpringDuration parses p as a Spring duration, which may be in ISO 8601 format, or returns fallback if p is omitted. A
// number without a unit is in milliseconds.
func (r *reader) readSpringDuration(p schema.Location, fallback time.Duration) time.Duration {
	if !p.IsPresent() {
		return fallback
	}
	text := r.readText(p)
	if iso, ok := strings.CutPrefix(strings.ToLower(text), "pt"); ok {
		return r.parseDuration(p, iso)
	}
	wellFormed := springDuration.MatchString(text)
	if _, err := input.ParseNumber(text); err == nil {
		text += "ms"
	}
	d := r.parseDuration(p, text)
	if !wellFormed {
		r.addCaveat("Rejected by Spring: %s, which must be an integer with a unit. It is read as %s.", r.consumeSetting(p), schema.FormatDuration(d))
	}
	return d
}
