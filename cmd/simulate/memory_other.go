//go:build !linux

package main

import "math"

// getAvailableMemory returns math.MaxInt64, because memory limits are detected only on Linux.
func getAvailableMemory() int64 { return math.MaxInt64 }

// limitMallocArenas is a no-op on systems other than Linux.
func limitMallocArenas() {}
