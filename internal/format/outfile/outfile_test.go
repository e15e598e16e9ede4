//go:build unix

package outfile

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// assertDirectoryContents checks that the working directory contains exactly the files in expected, a map from name to
// contents.
func assertDirectoryContents(t *testing.T, expected map[string]string) {
	t.Helper()
	entries, err := os.ReadDir(".")
	must(t, err)
	if len(entries) != len(expected) {
		t.Errorf("got directory entries %v, expected %v", entries, expected)
	}
	for name, text := range expected {
		if data, _ := os.ReadFile(name); string(data) != text {
			t.Errorf("%s: got %q, expected %q", name, data, text)
		}
	}
}

func TestWritePreservesModeAndAppliesUmask(t *testing.T) {
	t.Chdir(t.TempDir())
	defer syscall.Umask(syscall.Umask(0o027))
	must(t, os.WriteFile("old", []byte("old"), 0o600))
	must(t, os.Chmod("old", 0o606))
	must(t, Write(t.Context(), File{"old", []byte("a")}, File{"new", []byte("b")}))
	assertDirectoryContents(t, map[string]string{"old": "a", "new": "b"})
	for name, expected := range map[string]fs.FileMode{"old": 0o606, "new": 0o640} {
		if info, _ := os.Stat(name); info.Mode() != expected {
			t.Errorf("%s: got mode %v, expected %v", name, info.Mode(), expected)
		}
	}
}

func TestWritePreservesSymlinks(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("old", []byte("old"), 0o600))
	links := t.TempDir()
	workingDirectory, _ := os.Getwd()
	for _, name := range []string{"old", "new"} {
		link := filepath.Join(links, name)
		target, _ := filepath.Rel(links, filepath.Join(workingDirectory, name))
		must(t, os.Symlink(target, link))
		if !IsSameFile(link, name) {
			t.Errorf("IsSameFile is false for %s and its symlink, expected true", name)
		}
		must(t, Write(t.Context(), File{link, []byte("written")}))
		_, err := os.Readlink(link)
		must(t, err)
	}
	assertDirectoryContents(t, map[string]string{"old": "written", "new": "written"})
}

func TestFailedWritePreservesExistingFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("old", []byte("old"), 0o600))
	first := File{"old", []byte("new")}

	if Write(t.Context(), first, File{"missing/file", []byte("the larger")}) == nil {
		t.Error("Write to missing/file: got a nil error, expected a missing-directory error")
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if Write(cancelled, first) == nil {
		t.Error("Write with a canceled context: got a nil error, expected context.Canceled")
	}
	must(t, CheckWritable("old"))
	must(t, CheckWritable("new"))
	assertDirectoryContents(t, map[string]string{"old": "old"})
}

func TestCheckWritableRejectsReadOnlyFile(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root ignores file permissions")
	}
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("old", []byte("old"), 0o400))
	if CheckWritable("old") == nil {
		t.Error("CheckWritable with mode 0400: got a nil error, expected a permission error")
	}
	assertDirectoryContents(t, map[string]string{"old": "old"})
}

func TestWriteDoesNotReplaceNamedPipe(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, syscall.Mkfifo("pipe", 0o600))
	must(t, CheckWritable("pipe"))
	written := make(chan error)
	go func() { written <- Write(t.Context(), File{"pipe", []byte("payload")}) }()
	if data, _ := os.ReadFile("pipe"); string(data) != "payload" {
		t.Errorf("got %q, expected payload", data)
	}
	must(t, <-written)
	if !IsStream("pipe") {
		t.Error("got a regular file after Write, expected the named pipe")
	}
}
