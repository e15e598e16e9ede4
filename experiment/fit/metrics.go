package fit

import (
	"math"
	"slices"
	"sort"
	"time"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/engine/quantile"
	"example.com/retrystorm/internal/importer/measure"
	"example.com/retrystorm/sim"
)

// fittedQuantiles are the quantiles of a fitted distribution. Their spacing resolves a bimodal distribution.
var fittedQuantiles = []float64{0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99, 0.999, 1}

// computeDistribution returns the mean and the percentiles of durations, which it sorts.
func computeDistribution(durations []time.Duration) (time.Duration, []quantile.Point) {
	if len(durations) == 0 {
		return 0, nil
	}
	slices.Sort(durations)
	points, mean := (&measure.Times{Samples: durations}).ComputeDistribution(fittedQuantiles)
	return mean, points
}

// newLatencyMetrics returns the latency metrics defined by mean and points. All other fields are NaN.
func newLatencyMetrics(mean time.Duration, points []quantile.Point) MetricValues {
	unknown := experiment.Number(math.NaN())
	findQuantile := func(fraction float64) experiment.Number {
		i := sort.Search(len(points), func(i int) bool { return points[i].Probability >= fraction })
		if i == len(points) || points[i].Probability > fraction && (i == 0 || points[i-1].Time != points[i].Time) {
			return unknown
		}
		return convertToMilliseconds(points[i].Time)
	}
	f := MetricValues{unknown, unknown, unknown, findQuantile(0.5), findQuantile(0.99)}
	if mean > 0 {
		f.MeanMs = convertToMilliseconds(mean)
	}
	return f
}

func convertToMilliseconds(d time.Duration) experiment.Number {
	return experiment.Number(sim.Milliseconds(d))
}

// computeFilteredMedian returns the median of the values that selectValue returns with true for items, or 0 if there are none.
func computeFilteredMedian[T any, V int32 | time.Duration | float64](items []T, selectValue func(T) (V, bool)) V {
	var values []V
	for _, item := range items {
		if v, ok := selectValue(item); ok {
			values = append(values, v)
		}
	}
	return computeMedian(values)
}

// computeMedian sorts values in place and returns the upper median, or 0 if values is empty.
func computeMedian[V int32 | time.Duration | float64](values []V) V {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[len(values)/2]
}
