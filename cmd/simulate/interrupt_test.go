//go:build unix

package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// redirectStdinToEmptyPipe replaces os.Stdin with an empty pipe until t ends, so that reading it blocks.
func redirectStdinToEmptyPipe(t *testing.T) {
	t.Helper()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	originalStdin := os.Stdin
	os.Stdin = reader
	t.Cleanup(func() {
		os.Stdin = originalStdin
		_ = writer.Close()
	})
}

// A command that ignores cancellation blocks until the test timeout, because executeCommand has no grace period.
func TestCancellationInterruptsBlockedRead(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "input.yaml") // The FIFO has no writer, so os.Open blocks.
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{{"fit", "-"}, {"import", "-"}, {"fit", fifo}, {"import", fifo}, {fifo}, {"report", fifo}, {"merge", fifo}} {
		redirectStdinToEmptyPipe(t)
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(50*time.Millisecond, cancel)
		root := newRootCommand(io.Discard)
		root.SetArgs(args)
		done := make(chan error, 1)
		go func() { done <- executeCommand(ctx, root) }()
		select {
		case err := <-done:
			if status := reportError(ctx, err); status != exitFailure || ctx.Err() == nil {
				t.Errorf("%v: exit status %d with error %v, expected %d after cancellation", args, status, err, exitFailure)
			}
		case <-time.After(time.Minute):
			t.Fatalf("%v: blocked for 1m after cancellation, expected an immediate return", args)
		}
	}
}
