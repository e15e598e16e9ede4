package main

import (
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// captureProgressOutput returns the output of drawProgressBar for a task with a constant progress of 25% that ends after
// duration.
func captureProgressOutput(t *testing.T, duration time.Duration) string {
	var screen strings.Builder
	synctest.Test(t, func(*testing.T) {
		var completedSteps atomic.Int64
		completedSteps.Store(barSteps / 4)
		ended := make(chan struct{})
		time.AfterFunc(duration, func() { close(ended) })
		drawProgressBar(&screen, "Working", &completedSteps, ended)
	})
	return screen.String()
}

func TestProgressBarIsHiddenBeforeDelay(t *testing.T) {
	if screen := captureProgressOutput(t, barDelay/2); screen != "" {
		t.Errorf("got %q, expected no output", screen)
	}
}

func TestProgressBarShowsRemainingTimeAndIsCleared(t *testing.T) {
	screen := captureProgressOutput(t, 11*time.Second)
	if !strings.Contains(screen, "Working: 10s elapsed, about 30s left") || !strings.HasSuffix(screen, " \r") {
		t.Errorf("got %q, expected 10s elapsed, 30s left and a cleared line", screen)
	}
}
