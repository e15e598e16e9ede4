package retryconfig

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/retrystorm/internal/config/input"
)

var (
	nginxLine = regexp.MustCompile(`(?m)^[ \t]*((http|stream|server|events)\s*\{|(upstream|location)\s[^{};:]*\{|(proxy|grpc|fastcgi|uwsgi|scgi)_\w+\s[^;\n]*;)`)
	// nginxToken matches a comment, a quoted string, a delimiter, or an unquoted token that may contain ${variables}.
	nginxToken = regexp.MustCompile(`(?s)#[^\n]*|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[{};]|(?:\$\{\w+\}|\\.|[^\s{};])+`)
	// luaToken matches a brace, or a Lua comment or string, which may contain braces.
	luaToken = regexp.MustCompile(`(?s)--[^\n]*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\[\[.*?\]\]|[{}]`)
)

// isNginxConfig reports whether text has nginx syntax. It is also true if name ends in .conf and text contains a semicolon,
// since that may be an included snippet.
func isNginxConfig(name string, text []byte) bool {
	return nginxLine.Match(text) || strings.HasSuffix(name, ".conf") && slices.Contains(text, ';')
}

func parseNginxConfig(text string) ([]*directive, error) {
	stack := []*directive{{}}
	var tokens []string
	line, startLine := 1, 1
	newSyntaxError := func(message string) ([]*directive, error) {
		return nil, &input.Error{Line: line, Message: "not a valid nginx config: " + message}
	}
	consumeBytes := func(n int) {
		line += strings.Count(text[:n], "\n")
		text = text[n:]
	}
	for at := nginxToken.FindStringIndex(text); at != nil; at = nginxToken.FindStringIndex(text) {
		token := text[at[0]:at[1]]
		consumeBytes(at[1])
		parent := stack[len(stack)-1]
		switch {
		case token[0] == '#':
		case token == "}" && (len(tokens) > 0 || len(stack) == 1), token == "{" && len(tokens) == 0:
			return newSyntaxError("unexpected " + token)
		case token == "}":
			stack = stack[:len(stack)-1]
		case token == ";" && len(tokens) == 0:
		case token == ";" || token == "{":
			d := newDirective(tokens, startLine)
			tokens = nil
			parent.block = append(parent.block, d)
			if token == "{" && strings.HasSuffix(d.Name, "_by_lua_block") {
				consumeBytes(computeLuaBlockLength(text))
			} else if token == "{" {
				stack = append(stack, d)
			}
			if len(stack) > input.MaxDepth {
				return newSyntaxError(fmt.Sprintf("block nesting exceeds the limit of %d levels", input.MaxDepth))
			}
		default:
			if len(tokens) == 0 {
				startLine = line
			}
			tokens = append(tokens, strings.Trim(token, `"'`))
		}
	}
	if len(tokens) > 0 || len(stack) > 1 {
		return newSyntaxError("unexpected end of file, expected ; or }")
	}
	return stack[0].block, nil
}

// computeLuaBlockLength returns the byte length of the Lua code at the start of text, including the closing brace of its block.
func computeLuaBlockLength(text string) (length int) {
	for depth := 1; depth > 0; {
		at := luaToken.FindStringIndex(text[length:])
		if at == nil {
			return len(text)
		}
		switch text[length+at[0]] {
		case '{':
			depth++
		case '}':
			depth--
		}
		length += at[1]
	}
	return length
}
