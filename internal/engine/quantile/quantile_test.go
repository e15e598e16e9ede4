package quantile_test

import (
	"errors"
	"flag"
	"math"
	"slices"
	"testing"
	"time"

	"gonum.org/v1/gonum/stat/distuv"
	"pgregory.net/rapid"

	"example.com/retrystorm/internal/engine/quantile"
)

const ms = time.Millisecond

// TestMain seeds the property tests. Command-line flags override these defaults.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}

// integrateMean returns the mean of c by the midpoint rule.
func integrateMean(c *quantile.Curve) float64 {
	const n = 50_000
	var sum float64
	for i := range n {
		sum += c.At((float64(i) + 0.5) / n)
	}
	return sum / n
}

func TestCurveFromPercentilesMatchesLognormal(t *testing.T) {
	reference := distuv.LogNormal{Mu: math.Log(2e7), Sigma: 0.8}
	newPoint := func(probability float64) quantile.Point {
		return quantile.Point{Probability: probability, Time: time.Duration(reference.Quantile(probability))}
	}
	c, err := quantile.New([]quantile.Point{newPoint(0.75), newPoint(0.95)}, 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, probability := range []float64{0.1, 0.5, 0.9, 0.99} {
		if got := c.At(probability) / reference.Quantile(probability); math.Abs(got-1) > 0.01 {
			t.Errorf("probability %v: got %.4f times the lognormal quantile, expected 1 ± 0.01", probability, got)
		}
	}
	if got := float64(c.Mean) / reference.Mean(); !c.MeanEstimated || math.Abs(got-1) > 0.01 {
		t.Errorf("got %.4f times the lognormal mean (estimated: %v), expected 1 ± 0.01 (true)", got, c.MeanEstimated)
	}
}

// The percentiles and mean of any sample are feasible together, even if the sample is multimodal.
func TestCurvePreservesSamplePercentilesAndMean(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var sample []time.Duration
		var total time.Duration
		for range rapid.IntRange(1, 4).Draw(t, "modes") {
			value := time.Duration(rapid.IntRange(1, 3000).Draw(t, "ms")) * ms
			for range rapid.IntRange(1, 200).Draw(t, "count") {
				sample = append(sample, value)
				total += value
			}
		}
		slices.Sort(sample)
		probabilities := rapid.SliceOfNDistinct(rapid.SampledFrom([]float64{0, 0.5, 0.75, 0.9, 0.95, 0.99, 0.999, 1}), 2, 8, rapid.ID).Draw(t, "shares")
		slices.Sort(probabilities)
		points, mean := quantile.ComputePoints(sample, probabilities), total/time.Duration(len(sample))
		c, err := quantile.New(points, mean)
		if err != nil {
			t.Fatalf("%v with mean %v: %v", points, mean, err)
		}
		for _, p := range points {
			if got := c.At(p.Probability) / float64(p.Time); math.Abs(got-1) > 0.011 {
				t.Errorf("%v with mean %v: got %.4f times the sample quantile at %v, expected 1 ± 0.011", points, mean, got, p.Probability)
			}
		}
		if got := integrateMean(c) / float64(mean); c.Mean != mean || math.Abs(got-1) > 0.01 {
			t.Errorf("%v: got %.4f times the mean %v, expected 1 ± 0.01", points, got, mean)
		}
	})
}

func TestInfeasibleMeanIsRejectedWithNearestBound(t *testing.T) {
	points := []quantile.Point{{Time: 10 * ms}, {Probability: 0.5, Time: 20 * ms}, {Probability: 1, Time: 100 * ms}}
	for mean, bound := range map[time.Duration]time.Duration{12 * ms: 15 * ms, 70 * ms: 60 * ms} {
		_, err := quantile.New(points, mean)
		if e, ok := errors.AsType[*quantile.MeanError](err); !ok || (e.Bound-bound).Abs() > ms/10 {
			t.Errorf("mean %v: got %v, expected the bound %v", mean, err, bound)
		}
	}
}
