// Package outfile writes output files atomically: a failure or an interruption never leaves a partial file.
package outfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/natefinch/atomic"
)

// Stdout is the path that selects standard output.
const Stdout = "-"

// File is an output file: Write stores Data at Path.
type File struct {
	Path string
	Data []byte
}

// IsStdout reports whether path is [Stdout] or resolves to standard output, as /dev/stdout does.
func IsStdout(path string) bool {
	info, err := os.Stat(path)
	stdout, errStdout := os.Stdout.Stat()
	return path == Stdout || err == nil && errStdout == nil && os.SameFile(info, stdout)
}

// IsStream reports whether path is standard output, a device or a pipe. Write opens such a path directly instead of renaming
// over it.
func IsStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular() && !info.IsDir() || IsStdout(path)
}

// IsSameFile reports whether the paths a and b resolve to the same file, which need not exist.
func IsSameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA == nil || errB == nil {
		return errA == nil && errB == nil && os.SameFile(infoA, infoB)
	}
	directoryA, nameA := filepath.Split(resolveSymlinks(a))
	directoryB, nameB := filepath.Split(resolveSymlinks(b))
	infoA, errA = os.Stat(directoryA + ".")
	infoB, errB = os.Stat(directoryB + ".")
	return nameA == nameB && errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// CheckWritable returns an error if path is not writable. It does not modify path.
func CheckWritable(path string) error {
	if IsStream(path) {
		return nil
	}
	// A read-only file is rejected, although a rename could replace it.
	existingFile, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err == nil {
		_ = existingFile.Close()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return newWriteError(path, err)
	}
	directory, name := filepath.Split(resolveSymlinks(path))
	probe, err := os.CreateTemp(directory+".", name)
	if err != nil {
		return newWriteError(path, err)
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

// Write writes files, preserving the mode of an existing file and any symbolic link to it. The writes that are most likely to
// fail run before any file is replaced: streams, and then the largest file.
func Write(ctx context.Context, files ...File) error {
	var regular []File
	for _, file := range files {
		if !IsStream(file.Path) {
			regular = append(regular, file)
		} else if err := writeStream(file); err != nil {
			return newWriteError(file.Path, err)
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	slices.SortStableFunc(regular, func(a, b File) int { return len(b.Data) - len(a.Data) })
	for _, file := range regular {
		if err := replaceFile(resolveSymlinks(file.Path), file.Data); err != nil {
			return newWriteError(file.Path, err)
		}
	}
	return nil
}

func writeStream(file File) error {
	if IsStdout(file.Path) {
		_, err := os.Stdout.Write(file.Data)
		return err
	}
	return os.WriteFile(file.Path, file.Data, 0o600)
}

func replaceFile(path string, data []byte) error {
	// atomic.WriteFile copies the mode of the existing file, so a new file is first created empty to apply the umask.
	empty, errExists := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errExists == nil {
		_ = empty.Close()
	}
	err := atomic.WriteFile(path, bytes.NewReader(data))
	if err != nil && errExists == nil {
		_ = os.Remove(path)
	}
	return err
}

// resolveSymlinks resolves a chain of symbolic links. Unlike [filepath.EvalSymlinks], it accepts a target that does not exist. It
// does not clean the path, because the operating system must resolve ".." after a symlinked directory.
func resolveSymlinks(path string) string {
	const maxLinks = 40
	for range maxLinks {
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			directory, _ := filepath.Split(path)
			target = directory + target
		}
		path = target
	}
	return path
}

// newWriteError wraps err with the user-supplied path, instead of a temporary or resolved path.
func newWriteError(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if path == Stdout {
		path = "standard output"
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}
