package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

const repositoryRoot = "../.."

var (
	shellBlock         = regexp.MustCompile("(?ms)^```sh\n(.*?)^```$")
	simulateInvocation = regexp.MustCompile(`(?m)^simulate\b`)
	localLink          = regexp.MustCompile(`\]\(([^):#]+)(?:#[^)]*)?\)`)
)

// forEachPage runs test as a parallel subtest for README.md and each Markdown file in docs.
func forEachPage(t *testing.T, test func(t *testing.T, path, text string)) {
	pages, _ := filepath.Glob(repositoryRoot + "/docs/*.md")
	for _, path := range append(pages, repositoryRoot+"/README.md") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			test(t, path, readTextFile(t, path))
		})
	}
}

func readTextFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

// TestDocumentedCommandsExitWithZero runs, in order, each sh block of a page that has a line starting with simulate. Each page
// runs in a separate temporary directory, with a copy of docs/examples.
func TestDocumentedCommandsExitWithZero(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil || testing.Short() {
		t.Skip("requires sh, and is skipped with -short")
	}
	t.Parallel()
	forEachPage(t, func(t *testing.T, _, text string) {
		directory := t.TempDir()
		if err := os.CopyFS(directory, os.DirFS(repositoryRoot+"/docs/examples")); err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
		defer cancel()
		for _, block := range shellBlock.FindAllStringSubmatch(text, -1) {
			if !simulateInvocation.MatchString(block[1]) {
				continue
			}
			if strings.Contains(block[1], "simulate serve") {
				t.Fatal("got simulate serve in an sh block, expected a text block because it does not exit")
			}
			sh := exec.CommandContext(ctx, "sh", "-ec", block[1])
			sh.Dir, sh.WaitDelay = directory, time.Second
			if out, err := sh.CombinedOutput(); err != nil {
				t.Fatalf("%s\n%s\n%v", block[1], out, err)
			}
		}
	})
}

func TestDocumentationLinksResolve(t *testing.T) {
	forEachPage(t, func(t *testing.T, path, text string) {
		for _, link := range localLink.FindAllStringSubmatch(text, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), link[1])); err != nil {
				t.Errorf("got a broken link to %s, expected an existing file: %v", link[1], err)
			}
		}
		if name := filepath.Base(path); name != "README.md" && !strings.Contains(readTextFile(t, repositoryRoot+"/README.md"), "(docs/"+name+")") {
			t.Errorf("README.md has no link to docs/%s, expected one", name)
		}
	})
}
