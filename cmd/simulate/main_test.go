package main

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"simulate": main})
}

// TestEndToEndScriptsPass runs each script in testdata/script against the simulate executable.
func TestEndToEndScriptsPass(t *testing.T) {
	t.Parallel()
	// Under nohup, child processes would inherit SIG_IGN for SIGHUP and never exit. With a handler installed, they inherit SIG_DFL.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	testscript.Run(t, testscript.Params{
		Dir:  "testdata/script",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": assertExitStatus},
	})
}

// assertExitStatus implements the script command "exits STATUS PROGRAM ARGS...": it runs args[1:], and fails ts unless the exit
// status equals args[0].
func assertExitStatus(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("got arguments %q with negated=%t, expected exits STATUS PROGRAM ARGS...", args, negated)
	}
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("got exit status %d, expected %s", status, args[0])
	}
}
