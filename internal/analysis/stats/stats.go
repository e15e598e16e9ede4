// Package stats computes confidence intervals and significance tests over runs.
package stats

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// tailProbability is the probability on each side of a 95% interval.
const tailProbability = 0.025

// ComputeMeanAndMargin returns the mean of values and the half-width of its 95% interval, which is NaN for one value.
func ComputeMeanAndMargin(values []float64) (mean, margin float64) {
	switch n := len(values); {
	case n == 1:
		return values[0], math.NaN()
	case slices.Min(values) == slices.Max(values):
		return values[0], 0
	default:
		// The rounding of gonum's vectorised sum depends on the processor and on the slice's alignment. Its weighted form is a scalar
		// loop.
		mean, sd := stat.MeanStdDev(values, slices.Repeat([]float64{1}, n))
		return mean, computeCriticalT(n) * stat.StdErr(sd, float64(n))
	}
}

var criticalValues sync.Map // cached by sample size, because computing one takes longer than a small run

func computeCriticalT(n int) float64 {
	t, ok := criticalValues.Load(n)
	if !ok {
		t = distuv.StudentsT{Sigma: 1, Nu: float64(n - 1)}.Quantile(1 - tailProbability)
		criticalValues.Store(n, t)
	}
	return t.(float64)
}

// ComputeBinomialInterval returns the Clopper-Pearson 95% interval for k successes in n trials.
func ComputeBinomialInterval(k, n int) (low, high float64) {
	high = 1
	if k < n {
		high = distuv.Beta{Alpha: float64(k + 1), Beta: float64(n - k)}.Quantile(1 - tailProbability)
	}
	if k > 0 {
		low = distuv.Beta{Alpha: float64(k), Beta: float64(n - k + 1)}.Quantile(tailProbability)
	}
	return low, high
}

// HasSignificantDifference reports whether a and b differ in a paired t-test at 95%. A single run has no variance estimate, so any
// nonzero difference is treated as significant.
func HasSignificantDifference(a, b []float64) bool {
	if len(a) != len(b) && min(len(a), len(b)) > 1 { // one strategy stopped early, and pairing would omit most runs
		meanA, marginA := ComputeMeanAndMargin(a)
		meanB, marginB := ComputeMeanAndMargin(b)
		return math.Abs(meanA-meanB) > math.Hypot(marginA, marginB)
	}
	var differences []float64
	for run := range min(len(a), len(b)) {
		if d := a[run] - b[run]; !math.IsNaN(d) {
			differences = append(differences, d)
		}
	}
	if len(differences) == 0 {
		return false
	}
	mean, margin := ComputeMeanAndMargin(differences)
	return mean != 0 && (len(a) == 1 || math.Abs(mean) > margin)
}
