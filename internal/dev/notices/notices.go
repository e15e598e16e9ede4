// Package notices collects the licences of the third-party code in a program. It runs the go command.
package notices

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// component is a third-party dependency and the directory that contains its licence.
type component struct{ name, directory string }

// licencePath matches a licence file, a licence directory, or any path under such a directory.
var licencePath = regexp.MustCompile(`(?i)^(licen[sc]e|copying|notice|patents)`)

// CollectLicences returns the licences of all dependencies of packages when built for target, such as linux/amd64.
func CollectLicences(target string, packages ...string) (string, error) {
	components, err := listComponents(target, packages)
	if err != nil {
		return "", err
	}
	var all strings.Builder
	for _, c := range components {
		text, err := c.readLicences()
		if err != nil {
			return "", err
		}
		all.Write(text)
	}
	return all.String(), nil
}

// listComponents returns the Go runtime, the modules that packages import, and the imported packages under third_party.
func listComponents(target string, packages []string) ([]component, error) {
	const eachPackage = `{{with .Module}}{{if .Main}}{{$.ImportPath}}|{{$.Dir}}{{else}}{{.Path}} {{.Version}}|{{.Dir}}{{end}}{{end}}`
	listing, err := RunGo(target, append([]string{"list", "-deps", "-f", eachPackage}, packages...)...)
	if err != nil {
		return nil, err
	}
	goRoot, err := RunGo(target, "env", "GOROOT")
	if err != nil {
		return nil, err
	}
	components := []component{{"The Go runtime and standard library", goRoot}}
	for _, line := range slices.Compact(slices.Sorted(strings.SplitSeq(listing, "\n"))) {
		name, directory, _ := strings.Cut(line, "|")
		if _, copied, ok := strings.Cut(name, "/third_party/"); ok {
			components = append(components, component{copied, directory})
		} else if isModule := strings.Contains(name, " "); isModule {
			components = append(components, component{name, directory})
		}
	}
	return components, nil
}

// readLicences returns the component's licence and notice files, each under a heading. It returns an error if there are none.
func (c component) readLicences() (text []byte, err error) {
	err = fs.WalkDir(os.DirFS(c.directory), ".", func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || path == ".":
			return err
		case d.IsDir() && !licencePath.MatchString(path):
			return fs.SkipDir
		case d.IsDir() || !licencePath.MatchString(path) || strings.HasSuffix(path, ".go"):
			return nil
		}
		data, err := os.ReadFile(filepath.Join(c.directory, path))
		text = fmt.Appendf(text, "\n%s\n%s: %s\n\n%s\n", strings.Repeat("=", 78), c.name, path, bytes.TrimSpace(data))
		return err
	})
	if err == nil && text == nil {
		return nil, fmt.Errorf("component %s has no licence file in %s, expected LICENSE, COPYING or NOTICE", c.name, c.directory)
	}
	return text, err
}

// RunGo runs the go command with args for target, and returns its trimmed standard output.
func RunGo(target string, args ...string) (string, error) {
	system, arch, _ := strings.Cut(target, "/")
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "GOOS="+system, "GOARCH="+arch, "CGO_ENABLED=0")
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w", args[0], err)
	}
	return strings.TrimSpace(string(out)), nil
}
