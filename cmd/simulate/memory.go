package main

import (
	"runtime/debug"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/sim"
)

// applyMemoryLimit sets the Go memory limit if at most 4*sim.MaxBytes are available, and returns the reduced limit on a run's
// state. Otherwise it returns 0. A run that exceeds maxBytes fails with an error instead of being killed by the kernel.
func applyMemoryLimit() (maxBytes int64) {
	available := max(getAvailableMemory(), 32*input.MB)
	if available > 4*sim.MaxBytes {
		return 0
	}
	// The other 40% is reserved for fragmentation and for the address space of new threads.
	heap := available / 10 * 6
	debug.SetMemoryLimit(min(heap, debug.SetMemoryLimit(-1)))
	// The heap must fit one run of up to maxBytes, plus one run that is blocked at sim.LargeBytes.
	return max(heap-sim.LargeBytes, heap/2)
}
