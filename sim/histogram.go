package sim

import (
	"math"
	"time"
)

// histogram counts latencies with a relative error under 1%. A bucket index is the exponent and the first
// mantissaBits of the latency as a float64, so computing it takes one shift.
type histogram [64 << mantissaBits]int64

const (
	mantissaBits = 7
	bucketShift  = 52 - mantissaBits
	firstBucket  = 1022 << mantissaBits // the bucket of 0.5 ns, which represents 0
)

func findBucket(nanoseconds float64) uint64 {
	return max(math.Float64bits(nanoseconds)>>bucketShift, firstBucket) - firstBucket
}

// computePercentile returns the maximum latency of the bucket that contains percentile p of total values.
// The search starts at the bucket of minLatency.
func (h *histogram) computePercentile(p float64, total int64, minLatency time.Duration) time.Duration {
	rank := min(max(int64(float64(p/100*float64(total))+0.5), 1), total)
	bucket := findBucket(float64(minLatency))
	for ; rank > h[bucket]; bucket++ {
		rank -= h[bucket]
	}
	return time.Duration(math.Ceil(math.Float64frombits((bucket+firstBucket+1)<<bucketShift))) - 1
}
