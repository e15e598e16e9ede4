package main

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/pprof/profile"
)

// sourceCalls caches the set of calls in each parsed file, keyed by path.
type sourceCalls map[string]map[call]bool

type call struct {
	caller, callee string
	line           int64
}

// hasCall reports whether the current source calls callee at the line recorded in caller.
func (s sourceCalls) hasCall(caller profile.Line, callee string) (bool, error) {
	path := filepath.Join(root, strings.TrimPrefix(caller.Function.Filename, module))
	if s[path] == nil {
		calls, err := readCalls(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
		s[path] = calls
	}
	return s[path][call{stripQualifiers(caller.Function.Name), stripQualifiers(callee), caller.Line}], nil
}

var decoration = regexp.MustCompile(`\[.*\]|-fm$`)

// stripQualifiers removes the package, receiver and type arguments from the function name in name.
func stripQualifiers(name string) string {
	name = decoration.ReplaceAllString(name, "")
	return name[strings.LastIndex(name, ".")+1:]
}

func readCalls(path string) (map[call]bool, error) {
	calls, files := map[call]bool{}, token.NewFileSet()
	file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
	if err != nil {
		return calls, err
	}
	for _, decl := range file.Decls {
		function, ok := decl.(*ast.FuncDecl)
		if !ok {
			continue
		}
		for node := range ast.Preorder(function) {
			expr, ok := node.(*ast.CallExpr)
			if !ok {
				continue
			}
			name, _ := expr.Fun.(*ast.Ident)
			if selector, ok := expr.Fun.(*ast.SelectorExpr); ok {
				name = selector.Sel
			}
			if name != nil {
				calls[call{function.Name.Name, name.Name, int64(files.Position(expr.Lparen).Line)}] = true
			}
		}
	}
	return calls, nil
}
