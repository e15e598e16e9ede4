package main

import (
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"example.com/retrystorm/internal/format/plaintext"
)

// printMessage formats args with format, replaces control characters, and prints the line to standard error.
func printMessage(format string, args ...any) {
	fmt.Fprintln(os.Stderr, plaintext.SanitizeLines(fmt.Sprintf(format, args...)))
}

// printNotes prints each of lines to standard error with the prefix "note: ".
func printNotes(lines ...string) {
	for _, line := range lines {
		printMessage("note: %s", line)
	}
}

// printWarnings prints each of lines to standard error with the prefix "warning: ".
func printWarnings(lines ...string) {
	for _, line := range lines {
		printMessage("warning: %s", line)
	}
}

func isTerminal(f *os.File) bool {
	return term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
}

// isColorEnabled reports whether standard output is a terminal and NO_COLOR (https://no-color.org) is empty.
func isColorEnabled() bool { return isTerminal(os.Stdout) && os.Getenv("NO_COLOR") == "" }

// getTerminalWidth returns the column count of standard output, or 0 if it is not a terminal.
func getTerminalWidth() int {
	width, _, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil {
		return 0
	}
	return width
}

// errorRecordingWriter stores the last write error, which cobra discards when it prints help.
type errorRecordingWriter struct {
	io.Writer
	err error
}

func (w *errorRecordingWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	if err != nil {
		w.err = err
	}
	return n, err
}

// runWithProgressBar calls work and returns its result. If work runs longer than barDelay and standard error is a terminal, it
// displays a progress bar with label and the remaining time. The progress callback is safe for concurrent use.
func runWithProgressBar[T any](label string, work func(progress func(done, total int)) (T, error)) (T, error) {
	var completedSteps atomic.Int64
	if isTerminal(os.Stderr) {
		ended, cleared := make(chan struct{}), make(chan struct{})
		go func() {
			drawProgressBar(os.Stderr, label, &completedSteps, ended)
			close(cleared)
		}()
		defer func() {
			close(ended)
			<-cleared
		}()
	}
	return work(func(done, total int) { completedSteps.Store(int64(done) * (barSteps - 1) / int64(max(total, done, 1))) })
}

const (
	barSteps   = 1_000_000
	barDelay   = 700 * time.Millisecond // no bar is displayed before this delay
	barRefresh = 150 * time.Millisecond
)

// drawProgressBar writes label, the elapsed time and, if completedSteps > 0, the remaining time to w, until ended is closed.
// Rendering errors are ignored, because they must not fail the command.
func drawProgressBar(w io.Writer, label string, completedSteps *atomic.Int64, ended <-chan struct{}) {
	start := time.Now()
	bar := progressbar.NewOptions(barSteps, progressbar.OptionSetWriter(w), progressbar.OptionSetWidth(20),
		progressbar.OptionSetPredictTime(false), progressbar.OptionShowDescriptionAtLineEnd())
	for delay := barDelay; ; delay = barRefresh {
		select {
		case <-ended:
			_ = bar.Clear()
			return
		case <-time.After(delay):
		}
		done := completedSteps.Load()
		elapsed := time.Since(start)
		text := fmt.Sprintf("%s: %v elapsed", label, elapsed.Round(time.Second))
		if done > 0 {
			remaining := time.Duration(float64(elapsed) * float64(barSteps-done) / float64(done))
			text += fmt.Sprintf(", about %v left", remaining.Round(time.Second))
		}
		bar.Describe(text)
		_ = bar.Set64(done)
	}
}
