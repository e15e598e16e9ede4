package sim

import (
	"math"
	"math/rand/v2"
	"time"

	"example.com/retrystorm/internal/engine/quantile"
	"example.com/retrystorm/strategies"
)

// Dist names the distribution of a [Time].
type Dist string

// Values of [Dist], the distribution in [Time.Dist].
const (
	Fixed       Dist = ""
	Exponential Dist = "exponential"
	Lognormal   Dist = "lognormal"
	Normal      Dist = "normal"
	Uniform     Dist = "uniform"
	Pareto      Dist = "pareto"
)

// Time is a fixed duration (only Mean is set) or a distribution of durations.
// [Uniform] requires SD <= Mean / sqrt(3), so that no draw is negative.
type Time struct {
	Dist Dist          `key:"dist" is:"required,selector" choices:"exponential,lognormal,normal,uniform,pareto" help:"The distribution. A negative normal draw is mirrored."`
	Mean time.Duration `key:"mean" is:"required" above:"0s" help:"The mean of the duration itself, for lognormal too."`
	SD   time.Duration `key:"sd" kinds:"lognormal,normal,uniform,pareto" is:"required" mistaken:"stddev,std,sigma" min:"0s" help:"The standard deviation of the duration itself."`

	// Measured is set if a scenario specifies percentiles, samples or buckets. Dist is then [Lognormal], fitted piecewise between
	// the measurements. Changing Mean scales all quantiles.
	Measured *quantile.Curve
}

// IsMeanEstimated reports whether Mean was estimated from percentiles, which do not determine it.
func (t Time) IsMeanEstimated() bool {
	return t.Dist == Lognormal && t.Measured != nil && t.Measured.MeanEstimated && t.Measured.Mean == t.Mean && t.SD > 0
}

// NeedsMean reports whether t.Mean was estimated from percentiles with p99 > 10 x p50, where the estimate may have a large
// relative error.
func (t Time) NeedsMean() bool {
	const longestTail = 10
	return t.IsMeanEstimated() && math.Round(t.Measured.At(0.99)) > longestTail*math.Round(t.Measured.At(0.5))
}

// stream is a seeded random number generator. Each random variable has a separate stream, so that additional draws from one do
// not affect the others.
type stream struct {
	source rand.PCG
	*rand.Rand
}

func hashLabel(label string) uint64 {
	hash := uint64(len(label))
	for i := range len(label) {
		hash = Mix(hash, uint64(label[i]))
	}
	return hash
}

// seed initialises the stream from seed, the seed of the run, and label, the unique name of the stream.
func (s *stream) seed(seed uint64, label string) {
	labelHash := hashLabel(label)
	s.source.Seed(Mix(seed, labelHash), Mix(labelHash, seed))
	if s.Rand == nil {
		s.Rand = rand.New(&s.source)
	}
}

// bernoulliSampler draws Bernoulli trials. Like sampler, it generates values in batches.
type bernoulliSampler struct {
	remaining uint // unused values in batch
	batch     [batchSize]float64
	stream
}

// draw returns true with probability p. It consumes no random value if p is 0.
func (c *bernoulliSampler) draw(p float64) bool {
	if p <= 0 {
		return false
	}
	if c.remaining == 0 {
		c.refill()
	}
	c.remaining--
	return c.batch[c.remaining%batchSize] < p
}

//go:noinline
func (c *bernoulliSampler) refill() {
	c.remaining = batchSize
	source := c.source // a copy stays in registers
	for i := batchSize - 1; i >= 0; i-- {
		c.batch[i] = float64(int64(source.Uint64()>>11)) / (1 << 53)
	}
	c.source = source
}

// Mix derives an uncorrelated seed from a and b, with the SplitMix64 finaliser.
func Mix(a, b uint64) uint64 {
	scramble := func(z uint64) uint64 {
		z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
		z = (z ^ z>>27) * 0x94d049bb133111eb
		return z ^ z>>31
	}
	const golden = 0x9e3779b97f4a7c15
	return scramble(scramble(a+golden) + b*golden)
}

// sampler draws from a [Time].
type sampler struct {
	kind      distributionKind
	a, b      float64 // distribution parameters; times are in nanoseconds
	curve     *quantile.Curve
	remaining uint // unused values in batch
	batch     [batchSize]float64
	rng       stream
}

const batchSize = 32

type distributionKind uint8

const (
	zeroDistribution distributionKind = iota
	fixedDistribution
	exponentialDistribution
	lognormalDistribution
	normalDistribution
	uniformDistribution
	paretoDistribution
	measuredDistribution
)

func (s *sampler) init(t Time, seed uint64, label string) {
	mean, sd := float64(t.Mean), float64(t.SD)
	switch {
	case mean == 0:
		s.kind = zeroDistribution
	case t.Dist == Exponential:
		s.kind, s.a = exponentialDistribution, mean
	case t.Dist == Fixed || sd == 0:
		s.kind, s.a = fixedDistribution, mean
	case t.Dist == Lognormal && t.Measured != nil && !t.Measured.Lognormal:
		s.kind, s.a = measuredDistribution, mean/float64(t.Measured.Mean)
		s.curve = t.Measured
	case t.Dist == Lognormal:
		variance := math.Log1p(sd * sd / (mean * mean))
		s.kind, s.a, s.b = lognormalDistribution, math.Log(mean)-variance/2, math.Sqrt(variance)
	case t.Dist == Normal:
		s.kind, s.a, s.b = normalDistribution, mean, sd
	case t.Dist == Uniform:
		s.kind, s.a, s.b = uniformDistribution, mean-math.Sqrt(3)*sd, 2*math.Sqrt(3)*sd
	default:
		alpha := 1 + math.Sqrt(1+mean*mean/(sd*sd))
		s.kind, s.a, s.b = paretoDistribution, mean*(alpha-1)/alpha, 1/alpha
	}
	if s.kind > fixedDistribution {
		s.rng.seed(seed, label)
	}
}

func (s *sampler) isZero() bool { return s.kind == zeroDistribution }

// draw returns a random duration multiplied by factor.
func (s *sampler) draw(factor float64) time.Duration {
	return strategies.Saturate(float64(s.drawNanoseconds() * factor))
}

func (s *sampler) drawNanoseconds() float64 {
	if s.remaining == 0 {
		s.refill()
	}
	s.remaining--
	return s.batch[s.remaining%batchSize]
}

// refill draws batchSize values. This is faster than single draws, and removes their latency from the event loop's critical
// path.
//
//go:noinline
func (s *sampler) refill() {
	s.remaining = batchSize
	rng, a, b := s.rng.Rand, s.a, s.b
	// The float64 conversions prevent fused multiply-add, which rounds differently on some processors.
	switch s.kind {
	case zeroDistribution, fixedDistribution:
		s.fillBatch(func() float64 { return a })
	case exponentialDistribution:
		s.fillBatch(func() float64 { return a * rng.ExpFloat64() })
	case lognormalDistribution:
		s.fillBatch(func() float64 { return math.Exp(a + float64(b*rng.NormFloat64())) })
	case normalDistribution:
		s.fillBatch(func() float64 { return math.Abs(a + float64(b*rng.NormFloat64())) })
	case uniformDistribution:
		s.fillBatch(func() float64 { return a + float64(b*rng.Float64()) })
	case paretoDistribution:
		s.fillBatch(func() float64 { return a * math.Exp(b*rng.ExpFloat64()) })
	case measuredDistribution:
		s.fillBatch(func() float64 { return a * s.curve.At(rng.Float64()) })
	}
}

func (s *sampler) fillBatch(draw func() float64) {
	for i := range s.batch {
		s.batch[i] = draw()
	}
}
