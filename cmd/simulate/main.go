// Simulate compares retry strategies against a service with limited capacity.
//
// This package defines flags and exit statuses, with one file per subcommand. Packages scenarios, experiment and report
// implement the subcommands.
package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/sim"
)

// Exit statuses of the process, which reportError returns.
const (
	exitSuccess      = 0
	exitUnmet        = 1
	exitInvalidInput = 2
	exitFailure      = 3
)

// errUnmet is returned or wrapped by a subcommand after it writes a result that fails an expect block or a --need.
var errUnmet = errors.New("not met")

// gracePeriod is the timeout for an interrupted subcommand to save its state before the process exits.
const gracePeriod = 5 * time.Second

func main() {
	limitMallocArenas()
	// With SIGPIPE ignored, a write to a closed pipe returns EPIPE, which maps to exitFailure.
	signal.Ignore(syscall.SIGPIPE)
	ctx := newSignalContext()
	stdout := &errorRecordingWriter{Writer: os.Stdout}
	err := executeCommand(ctx, newRootCommand(stdout))
	os.Exit(reportError(ctx, cmp.Or(stdout.err, err)))
}

// newSignalContext returns a context that is canceled by SIGINT, SIGTERM or SIGHUP.
func newSignalContext() context.Context {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // nohup ignores SIGHUP, and a handler would override that.
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, func() {
		signal.Ignore(syscall.SIGHUP) // A closing terminal may send SIGHUP twice.
		stop()                        // A second SIGINT terminates the process immediately.
		time.Sleep(gracePeriod)       // The process may be blocked on a pipe, so it exits after a timeout.
		os.Exit(reportError(ctx, ctx.Err()))
	})
	return ctx
}

// reportError prints err to standard error, unless it is nil, and returns the corresponding exit status.
func reportError(ctx context.Context, err error) int {
	_, isLimitError := errors.AsType[*sim.LimitError](err)
	switch {
	case err == nil:
		return exitSuccess
	case errors.Is(err, syscall.EPIPE):
		return exitFailure // The reader, such as head, closed the pipe, so no message is printed.
	case ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx)) || input.IsInvalid(err)):
		// An interrupted read returns an input error, as does input that is truncated because the pipe's writer received the same
		// signal.
		printMessage("simulate: interrupted")
		return exitFailure
	}
	printMessage("simulate: %v", err)
	switch {
	case errors.Is(err, errUnmet):
		return exitUnmet
	case input.IsInvalid(err) || isLimitError:
		return exitInvalidInput
	}
	return exitFailure
}
