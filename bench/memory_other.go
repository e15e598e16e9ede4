//go:build !linux

package main

import (
	"math"
	"os"
)

// readPeakMegabytes returns NaN, because peak memory is measured on Linux only.
func readPeakMegabytes(*os.ProcessState) float64 { return math.NaN() }
