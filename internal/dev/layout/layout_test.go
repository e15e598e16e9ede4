// Package layout_test checks the rules of docs/architecture.md that the linter does not.
package layout_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var moduleRoot = os.DirFS("../../..")

// parseSourceFiles returns the module's non-test files by directory. It skips nested modules.
func parseSourceFiles(t *testing.T) map[string][]*ast.File {
	t.Helper()
	files := map[string][]*ast.File{}
	err := fs.WalkDir(moduleRoot, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() {
			if _, err := fs.Stat(moduleRoot, name+"/go.mod"); err == nil || entry.Name() == "testdata" || entry.Name()[0] == '.' {
				return fs.SkipDir
			}
			return nil
		}
		if path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		source, err := fs.ReadFile(moduleRoot, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution)
		files[path.Dir(name)] = append(files[path.Dir(name)], file)
		return err
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("got %d packages and error %v, expected at least 1 package and no error", len(files), err)
	}
	return files
}

func TestArchitecturePageListsEveryPackage(t *testing.T) {
	page, err := fs.ReadFile(moduleRoot, "docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	for directory := range parseSourceFiles(t) {
		if !strings.Contains(string(page), "`"+directory+"`") {
			t.Errorf("docs/architecture.md does not contain %s, expected an entry for every package", directory)
		}
	}
}

func isInternalPath(importPath string) bool {
	return slices.Contains(strings.Split(importPath, "/"), "internal")
}

func TestExportedFunctionsAcceptOnlyExportedTypes(t *testing.T) {
	for directory, files := range parseSourceFiles(t) {
		if isInternalPath(directory) || files[0].Name.Name == "main" {
			continue
		}
		privateNames := listPrivateNames(files)
		for _, file := range files {
			for _, declaration := range file.Decls {
				function, ok := declaration.(*ast.FuncDecl)
				if !ok || !function.Name.IsExported() || findPrivateType(function.Recv, privateNames) != "" {
					continue
				}
				if name := findPrivateType(function.Type.Params, privateNames); name != "" {
					t.Errorf("%s: %s has a parameter whose type uses the unexported or internal name %s, expected only exported types", directory, function.Name, name)
				}
			}
		}
	}
}

// listPrivateNames returns the unexported types that files declare, and the internal packages that they import.
func listPrivateNames(files []*ast.File) (names []string) {
	for _, file := range files {
		for node := range ast.Preorder(file) {
			switch spec := node.(type) {
			case *ast.ImportSpec:
				if importPath, _ := strconv.Unquote(spec.Path.Value); isInternalPath(importPath) {
					names = append(names, path.Base(importPath))
				}
			case *ast.TypeSpec:
				if !spec.Name.IsExported() {
					names = append(names, spec.Name.Name)
				}
			}
		}
	}
	return names
}

// findPrivateType returns the first of privateNames that the types of fields use, or "". fields may be nil.
func findPrivateType(fields *ast.FieldList, privateNames []string) string {
	if fields == nil {
		return ""
	}
	for _, field := range fields.List {
		for node := range ast.Preorder(field.Type) {
			if identifier, ok := node.(*ast.Ident); ok && slices.Contains(privateNames, identifier.Name) {
				return identifier.Name
			}
		}
	}
	return ""
}
