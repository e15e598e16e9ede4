// Package quantile builds a distribution of durations from measured percentiles and an optional mean.
//
// Between two measured points the distribution is lognormal, which determines the mean. To match a measured mean, each segment
// is skewed toward its upper or lower endpoint. The measured points stay fixed.
package quantile

import (
	"fmt"
	"math"
	"slices"
	"sort"
	"time"

	"example.com/retrystorm/strategies"
)

// Point is a quantile: a duration is at most Time with the given Probability, from 0 to 1.
type Point struct {
	Probability float64
	Time        time.Duration
}

// Names are the scenario keys for the probabilities in [NamedProbabilities].
var (
	Names              = []string{"min", "p50", "p75", "p90", "p95", "p99", "p999", "max"}
	NamedProbabilities = []float64{0, 0.5, 0.75, 0.9, 0.95, 0.99, 0.999, 1}
)

// FindKey returns the scenario key for the point, or "" if it has none. Only min may have a Time of zero.
func (p Point) FindKey() string {
	if i := slices.Index(NamedProbabilities, p.Probability); i == 0 || i > 0 && p.Time > 0 {
		return Names[i]
	}
	return ""
}

// MinGap is the minimum difference between the Probability values of two points.
const MinGap = 1e-9

// Curve is a quantile function. It is immutable.
type Curve struct {
	// Points are the measurements, in ascending order.
	Points []Point
	// Mean and SD are the moments of the curve.
	Mean, SD time.Duration
	// MeanEstimated is set if Mean is estimated from Points instead of measured.
	MeanEstimated bool
	// Lognormal is set if Points contains only p50 and p99. Mean and SD are then those of the untruncated lognormal through both
	// points, and durations are drawn from that distribution.
	Lognormal bool

	// The curve interpolates linearly between these knots. Times are in nanoseconds.
	probabilities, times []float64
}

// MeanError reports that no distribution matches both the points and the mean passed to [New].
type MeanError struct {
	// Bound is the feasible mean that is nearest to Mean, the argument of New.
	Mean, Bound time.Duration
}

func (e *MeanError) Error() string {
	return fmt.Sprintf("mean %s is inconsistent with the percentiles; the nearest feasible mean is %s", e.Mean, e.Bound)
}

const (
	// tailProbability is the probability mass truncated from each tail. A run would not reproduce a mean that depends on less
	// probable events.
	tailProbability = 1e-4
	// tailMeans limits an extrapolated tail to this multiple of the measured mean, for the same reason.
	tailMeans = 100
	// knots is the approximate knot count of a curve, regardless of the number of points.
	knots = 128
	// maxSkew is the logarithm of the exponent that moves nearly all of a segment's mass to one endpoint.
	maxSkew = 8
	// tailSkew is the skew above which a tail with no measured maximum is also extended.
	tailSkew = 1.5
	// meanTolerance is the relative error allowed for a mean at the boundary of the feasible range.
	meanTolerance = 0.01
	// maxNanoseconds clamps an extrapolated tail to the range of time.Duration.
	maxNanoseconds = float64(1 << 62)
)

// New returns the curve through two or more points with increasing probabilities and non-decreasing times. The last time must
// be positive. A mean of 0 means unknown. The only error is a [*MeanError].
func New(points []Point, mean time.Duration) (*Curve, error) {
	c := &Curve{Points: points, Mean: mean, MeanEstimated: mean == 0}
	c.updateKnots(0)
	if !c.MeanEstimated {
		low, high := float64(-maxSkew), float64(maxSkew)
		for range 40 {
			middle := (low + high) / 2
			c.updateKnots(middle)
			if got, _ := c.computeMoments(); got < float64(mean) {
				low = middle
			} else {
				high = middle
			}
		}
	}
	got, sd := c.computeMoments()
	c.Mean = max(1, time.Duration(math.Round(got)))
	c.SD = time.Duration(sd)
	if c.MeanEstimated {
		if len(points) == 2 && points[0].Probability == 0.5 && points[1].Probability == 0.99 && points[0].Time > 0 {
			c.setLognormalMoments(float64(points[0].Time), float64(points[1].Time))
		}
		return c, nil
	}
	if math.Abs(got/float64(mean)-1) > meanTolerance {
		return nil, &MeanError{Mean: mean, Bound: c.Mean}
	}
	for i := range c.times {
		c.times[i] *= float64(mean) / got
	}
	c.Mean = mean
	return c, nil
}

func (c *Curve) setLognormalMoments(p50, p99 float64) {
	const z99 = 2.3263478740408408 // the 99th percentile of the standard normal distribution
	sigma := math.Log(p99/p50) / z99
	mean := p50 * math.Exp(sigma*sigma/2)
	c.Lognormal = true
	c.Mean = strategies.Saturate(mean)
	c.SD = strategies.Saturate(mean * math.Sqrt(math.Expm1(sigma*sigma)))
}

// At returns the quantile for probability, in nanoseconds.
func (c *Curve) At(probability float64) float64 {
	i := min(max(sort.SearchFloat64s(c.probabilities, probability), 1), len(c.probabilities)-1)
	fraction := (probability - c.probabilities[i-1]) / max(c.probabilities[i]-c.probabilities[i-1], math.SmallestNonzeroFloat64)
	// The conversion prevents a fused multiply-add, which rounds differently on some processors.
	return c.times[i-1] + float64(fraction*(c.times[i]-c.times[i-1]))
}

// anchor is a point on the curve, with the z-score of its probability.
type anchor struct{ probability, score, time float64 }

func newAnchor(probability, time float64) anchor {
	return anchor{probability, math.Sqrt2 * math.Erfinv((2*probability-1)*(1-2*tailProbability)), time}
}

func convertScoreToProbability(score float64) float64 {
	return (math.Erf(score/math.Sqrt2)/(1-2*tailProbability) + 1) / 2
}

// buildAnchors returns the points as anchors, and extrapolates a missing minimum or maximum.
func (c *Curve) buildAnchors(skew float64) []anchor {
	all := make([]anchor, 0, len(c.Points)+2)
	for _, p := range c.Points {
		all = append(all, newAnchor(p.Probability, float64(p.Time)))
	}
	if last := len(all) - 1; all[last].probability < 1 {
		// Extrapolate from the first point: in a bimodal distribution the slope of the last segment may overestimate the tail.
		top := extrapolateAnchor(all[0], all[last], 1)
		if !c.MeanEstimated {
			top.time = min(top.time, max(2*all[last].time, tailMeans*float64(c.Mean)))
		}
		top.time = min(top.time*math.Exp(2*max(0, skew-tailSkew)), maxNanoseconds)
		all = append(all, top)
	}
	if all[0].probability > 0 {
		bottom := extrapolateAnchor(all[1], all[0], 0)
		bottom.time *= math.Exp(2 * min(0, skew+tailSkew))
		all = slices.Insert(all, 0, bottom)
	}
	return all
}

// extrapolateAnchor returns the anchor at probability on the line defined by from and through.
func extrapolateAnchor(from, through anchor, probability float64) anchor {
	end := newAnchor(probability, 0)
	if through.time > 0 {
		end.time = min(interpolateTime(from.time, through.time, (end.score-from.score)/(through.score-from.score)), maxNanoseconds)
	}
	return end
}

// interpolateTime returns the value at fraction between from and to: geometric, or linear if from is 0.
func interpolateTime(from, to, fraction float64) float64 {
	if from == 0 {
		return to * fraction
	}
	return from * math.Pow(to/from, fraction)
}

// updateKnots recomputes the knots for skew. A positive skew shifts each segment toward its upper endpoint, which increases the
// mean.
func (c *Curve) updateKnots(skew float64) {
	anchors := c.buildAnchors(skew)
	steps := max(8, knots/len(anchors))
	exponent := math.Exp(math.Abs(skew))
	c.probabilities = append(c.probabilities[:0], 0)
	c.times = append(c.times[:0], anchors[0].time)
	for i, to := range anchors[1:] {
		from := anchors[i]
		for step := 1; step < steps && to.time > from.time; step++ {
			// Knots are denser near both endpoints, where a skewed segment is steepest.
			fraction := (1 - math.Cos(math.Pi*float64(step)/float64(steps))) / 2
			skewed := math.Pow(fraction, exponent)
			if skew > 0 {
				skewed = 1 - math.Pow(1-fraction, exponent)
			}
			c.probabilities = append(c.probabilities, convertScoreToProbability(from.score+fraction*(to.score-from.score)))
			c.times = append(c.times, interpolateTime(from.time, to.time, skewed))
		}
		c.probabilities = append(c.probabilities, to.probability)
		c.times = append(c.times, to.time)
	}
}

func (c *Curve) computeMoments() (mean, sd float64) {
	var square float64
	for i := 1; i < len(c.probabilities); i++ {
		a, b := c.times[i-1], c.times[i]
		width := c.probabilities[i] - c.probabilities[i-1]
		mean += width * (a + b) / 2
		square += width * (a*a + a*b + b*b) / 3
	}
	return mean, math.Sqrt(max(0, square-mean*mean))
}

// ComputePoints returns the quantiles of sorted at the given probabilities. It omits the interior points of a sequence with equal
// times.
func ComputePoints(sorted []time.Duration, probabilities []float64) []Point {
	var points []Point
	for _, probability := range probabilities {
		rank := max(1, int(math.Ceil(probability*float64(len(sorted))-1e-9)))
		p := Point{probability, sorted[rank-1]}
		if n := len(points); n >= 2 && points[n-2].Time == p.Time {
			points = points[:n-1]
		}
		points = append(points, p)
	}
	return points
}
