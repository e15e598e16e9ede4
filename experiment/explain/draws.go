package explain

import (
	"math/rand/v2"
	"slices"
	"time"

	"example.com/retrystorm/internal/engine/retry"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

// This file computes waits with the simulator's [retry.Schedule] and a controlled random source. Extreme draws give exact
// bounds, and evenly spaced draws give means.

const (
	sampleSize   = 8192 // number of requests used to estimate a mean
	drawsPerWait = 4    // one each for the backoff function, jitter, added_jitter and first_jitter
	// rand.Float64 uses the low 53 bits of its source.
	minDraw, maxDraw uint64 = 0, 1<<53 - 1
)

// draws contains the random numbers for one wait, in order of use.
type draws [drawsPerWait]uint64

func repeatDraw(draw uint64) draws { return draws{draw, draw, draw, draw} }

// scriptedSchedule is a schedule whose random draws are supplied by the caller.
type scriptedSchedule struct {
	schedule  *retry.Schedule
	after     strategies.Failure
	next      draws
	drawCount int
}

func newScriptedSchedule(p *strategies.Policy, after strategies.Failure) *scriptedSchedule {
	s := &scriptedSchedule{after: after}
	s.schedule = retry.NewSchedule(p, rand.New(s))
	return s
}

// Uint64 implements [rand.Source]. After drawsPerWait calls, which only a custom backoff exceeds, it returns pseudo-random
// values.
func (s *scriptedSchedule) Uint64() uint64 {
	s.drawCount++
	if s.drawCount <= drawsPerWait {
		draw := s.next[s.drawCount-1]
		return draw | draw>>42<<53 // rand.IntN reads the high bits
	}
	return rand.NewPCG(s.next[0], uint64(s.drawCount)).Uint64()
}

// computeWait returns the wait before retry n in milliseconds, for the backoff state m and the random numbers d.
func (s *scriptedSchedule) computeWait(n int, m *retry.BackoffState, d draws) float64 {
	s.next = d
	s.drawCount = 0
	return convertToMilliseconds(s.schedule.DrawWait(n, s.after, 0, m))
}

// computeCumulativeWaits returns the total wait for 0 to n retries when every random value equals draw.
func (s *scriptedSchedule) computeCumulativeWaits(n int, draw uint64) []float64 {
	var m retry.BackoffState
	sums := make([]float64, n+1)
	for i := range n {
		sums[i+1] = sums[i] + s.computeWait(i+1, &m, repeatDraw(draw))
	}
	return sums
}

// cornerCount is the number of corner cases: requests whose draws are all minDraw or maxDraw. The first draw may alternate
// between retries, because a stateful backoff grows most from a low draw to a high one.
const cornerCount = 8

func computeCornerDraws(i, retry int) draws {
	selectExtremeDraw := func(bit int) uint64 { return uint64(bit&1) * maxDraw }
	return draws{selectExtremeDraw(i>>1 ^ i>>2&retry), selectExtremeDraw(i), selectExtremeDraw(i), selectExtremeDraw(i)}
}

// sample tracks the waits of a set of failing requests across retries. The first cornerCount requests are corner cases, which
// affect the bounds but not the means.
type sample struct {
	script        *scriptedSchedule
	backoffStates []retry.BackoffState
	// values is a Latin hypercube: each dimension is an independent permutation of the evenly spaced values.
	values  [drawsPerWait][]uint64
	shuffle *rand.Rand

	retry         int
	waits, totals []float64 // per request, in milliseconds
}

func newSample(p *strategies.Policy, after strategies.Failure) *sample {
	const size = cornerCount + sampleSize
	c := &sample{
		script: newScriptedSchedule(p, after), backoffStates: make([]retry.BackoffState, size), shuffle: rand.New(rand.NewPCG(1, 1)),
		waits: make([]float64, size), totals: make([]float64, size),
	}
	const step = (maxDraw + 1) / sampleSize
	even := make([]uint64, sampleSize)
	for i := range even {
		even[i] = uint64(i)*step + step/2
	}
	for i := range c.values {
		c.values[i] = slices.Clone(even)
	}
	return c
}

// drawNextWaits increments c.retry, and updates c.waits and c.totals for every request.
func (c *sample) drawNextWaits() {
	c.retry++
	for _, v := range c.values {
		c.shuffle.Shuffle(sampleSize, func(i, j int) { v[i], v[j] = v[j], v[i] })
	}
	for i := range c.waits {
		d := computeCornerDraws(i, c.retry)
		if j := i - cornerCount; j >= 0 {
			d = draws{c.values[0][j], c.values[1][j], c.values[2][j], c.values[3][j]}
		}
		c.waits[i] = c.script.computeWait(c.retry, &c.backoffStates[i], d)
		c.totals[i] += c.waits[i]
	}
}

// computeMinMeanMax returns the min, mean and max of values. The mean excludes the corner cases.
func computeMinMeanMax(values []float64) Spread {
	var sum float64
	for _, v := range values[cornerCount:] {
		sum += v
	}
	return Spread{Min: roundToNanoseconds(slices.Min(values)), Mean: roundToNanoseconds(sum / sampleSize), Max: roundToNanoseconds(slices.Max(values))}
}

// computeFraction returns the fraction of values that satisfy predicate, excluding the corner cases.
func computeFraction(values []float64, predicate func(float64) bool) float64 {
	var n float64
	for _, v := range values[cornerCount:] {
		if predicate(v) {
			n++
		}
	}
	return n / sampleSize
}

// convertToMilliseconds converts d to milliseconds, and [strategies.Forever] to infinity.
func convertToMilliseconds(d time.Duration) float64 {
	if d == strategies.Forever {
		return infinity
	}
	return sim.Milliseconds(d)
}
