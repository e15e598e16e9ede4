package main

import (
	"os"
	"slices"
	"sync"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/format/outfile"
	"example.com/retrystorm/internal/importer/traffic"
	"example.com/retrystorm/scenarios"
)

// inputFiles records the files that a command has read, so that no output overwrites them. It is safe for concurrent use,
// because a sweep loads its points in parallel.
type inputFiles struct {
	mu    sync.Mutex
	paths []string
	stdin os.FileInfo // nil unless standard input is read
}

// stdinPath is the path argument that selects standard input.
const stdinPath = "-"

// openStdin returns standard input, and records the file that it is redirected from as an input.
func (in *inputFiles) openStdin() *os.File {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.stdin, _ = os.Stdin.Stat() // A Stat error is ignored, because the subsequent read reports it.
	return os.Stdin
}

func (in *inputFiles) addPath(path string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !slices.Contains(in.paths, path) {
		in.paths = append(in.paths, path)
	}
}

// checkOutputs returns an error for the first of outputs that is also an input.
func (in *inputFiles) checkOutputs(outputs ...target) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, out := range outputs {
		if in.wouldOverwriteStdin(out.path) || slices.ContainsFunc(in.paths, func(path string) bool { return wouldOverwriteFile(out.path, path) }) {
			return input.Errorf("%s is an input, and would be overwritten: set a different path with -o", out.path)
		}
	}
	return nil
}

func (in *inputFiles) wouldOverwriteStdin(output string) bool {
	info, err := os.Stat(output)
	return err == nil && os.SameFile(info, in.stdin) && !outfile.IsStream(output)
}

func wouldOverwriteFile(output, other string) bool {
	return outfile.IsSameFile(output, other) && !outfile.IsStream(output)
}

// readFile reads at most limit bytes from path, and records it in o.inputs. It validates o.targets again, because a file that
// only --vary references is read after [output.prepareTargets].
func (o *output) readFile(path string, limit int) ([]byte, error) {
	o.inputs.addPath(path)
	if err := o.inputs.checkOutputs(o.targets...); err != nil {
		return nil, err
	}
	// Reading a regular file cannot block, so it ignores cancellation: an interrupted sweep must read its checkpoint.
	if !outfile.IsStream(path) {
		return input.ReadFile(path, limit)
	}
	return runCancelableOperation(o.cmd.Context(), func() ([]byte, error) { return input.ReadFile(path, limit) })
}

// newLoadOptions returns options that make package scenarios read its files through [output.readFile].
func (o *output) newLoadOptions() scenarios.Options {
	return scenarios.Options{ReadFile: func(path string) ([]byte, error) { return o.readFile(path, traffic.MaxBytes) }}
}
