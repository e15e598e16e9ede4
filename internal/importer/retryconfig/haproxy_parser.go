package retryconfig

import (
	"regexp"
	"slices"
	"strings"
)

var (
	haproxyLine  = regexp.MustCompile(`(?m)^[ \t]*(global|defaults|(defaults|frontend|backend|listen)[ \t]+[^\s:=][^\n{}]*?)[ \t\r]*(#.*)?\n(\s*#.*\n)*\s*(log|mode|maxconn|bind|balance|option|timeout|retries|server|default[-_]\w+|daemon|stats|chroot|user|pidfile|http-\w+|retry-on)\s`)
	haproxyToken = regexp.MustCompile(`#.*|(?:"(?:[^"\\]|\\.)*"|'[^']*'|\\.|[^\s#])+`)
)

var haproxySections = strings.Fields(`global defaults frontend backend listen resolvers userlist peers mailers program
	cache ring http-errors fcgi-app log-forward crt-store traces acme`)

// parseHAProxyConfig returns the sections of text. A two-token keyword such as "timeout server" becomes one name, and "no option x"
// becomes "option x" with the argument "no".
func parseHAProxyConfig(text string) ([]*directive, error) {
	var sections []*directive
	lineNumber := 0
	for line := range strings.Lines(text) {
		lineNumber++
		tokens := slices.DeleteFunc(haproxyToken.FindAllString(line, -1), func(token string) bool { return token[0] == '#' })
		for i := range tokens {
			tokens[i] = strings.Trim(tokens[i], `"'`)
		}
		switch {
		case len(tokens) == 0:
			continue
		case templateLine.MatchString(line):
			return nil, newTemplateError(lineNumber)
		case len(tokens) > 2 && tokens[0] == "no":
			tokens = []string{tokens[1] + " " + tokens[2], "no"}
		case len(tokens) > 1 && slices.Contains([]string{"timeout", "option", "http-request"}, tokens[0]):
			tokens = slices.Concat([]string{tokens[0] + " " + tokens[1]}, tokens[2:])
		}
		d := newDirective(tokens, lineNumber)
		if slices.Contains(haproxySections, d.Name) || len(sections) == 0 {
			sections = append(sections, d)
		} else {
			section := sections[len(sections)-1]
			section.block = append(section.block, d)
		}
	}
	return sections, nil
}
