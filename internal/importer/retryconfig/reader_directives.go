package retryconfig

import (
	"strings"
	"time"

	"example.com/retrystorm/internal/config/schema"
)

// This file defines the syntax tree shared by the nginx and HAProxy parsers.

// directive is a statement, with an optional block of nested statements.
type directive struct {
	schema.Location // name, line, and the arguments joined into one value
	args            []string
	block           []*directive
}

type directiveFile struct {
	name       string
	directives []*directive
}

func newDirective(tokens []string, line int) *directive {
	value := schema.NewStringNode(strings.Join(tokens[1:], " "))
	return &directive{Node: value, Name: tokens[0], Path: tokens[0], Line: line, args: tokens[1:]}
}

// getArg returns d.args[i], or "" if i is out of range or d is nil.
func (d *directive) getArg(i int) string {
	if d == nil || i >= len(d.args) {
		return ""
	}
	return d.args[i]
}

// getLocation returns d.Location, or the zero value if d is nil.
func (d *directive) getLocation() schema.Location {
	if d == nil {
		return schema.Location{}
	}
	return d.Location
}

// newParameter returns a setting with name and value, located on the line of d.
func (d *directive) newParameter(name, value string) schema.Location {
	return schema.Location{Node: schema.NewStringNode(value), Name: name, Path: d.Name + " " + name, Line: d.Line}
}

func (r *reader) addDirectives(to *[]directiveFile, name string, text []byte, mapLine lineMap, parse func(string) ([]*directive, error)) error {
	directives, err := parse(string(text))
	if err != nil {
		return selectParseError(err, text)
	}
	var registerDirectives func([]*directive)
	registerDirectives = func(block []*directive) {
		for _, d := range block {
			d.Line = mapLine(d.Line)
			if r.isRelevantKey(d.Name) {
				r.roots = append(r.roots, scope{Location: d.Location})
			}
			registerDirectives(d.block)
		}
	}
	registerDirectives(directives)
	*to = append(*to, directiveFile{name, directives})
	return nil
}

// readDurationWithUnit reads the duration p, appending unit to an integer that has none. It returns fallback if p is omitted.
func (r *reader) readDurationWithUnit(p schema.Location, unit string, fallback time.Duration) time.Duration {
	if !p.IsPresent() {
		return fallback
	}
	text := r.readText(p)
	if text != "" && strings.Trim(text, "0123456789") == "" {
		text += unit
	}
	return r.parseDuration(p, text)
}
