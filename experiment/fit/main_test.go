package fit

import (
	"flag"
	"testing"
)

// TestMain limits each validation to its minimum of three runs under -short, as for a large load test.
// Validation runs take most of the CPU time of these tests.
func TestMain(m *testing.M) {
	flag.Parse()
	if testing.Short() {
		replayBudget = 0
	}
	m.Run()
}
