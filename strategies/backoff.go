package strategies

import (
	"math"
	"math/rand/v2"
	"time"
)

// Backoff is the name of an entry in [Backoffs].
type Backoff string

// Values of [Backoff], the delay curve in [Policy.Backoff].
const (
	Immediate    Backoff = "immediate"
	Constant     Backoff = "constant"
	Linear       Backoff = "linear"
	Exponential  Backoff = "exponential"
	Decorrelated Backoff = "decorrelated"
	Polly        Backoff = "polly"
	Azure        Backoff = "azure"
)

// IgnoresKey reports whether the delays of b are independent of key, a policy key such as "multiplier".
func (b Backoff) IgnoresKey(key string) bool {
	switch key {
	case "multiplier":
		return b != Exponential
	case "base", "base_on", "cap", "jitter":
		return b == Immediate
	}
	return false
}

// Retry contains the inputs from which a [Curve] computes one delay.
type Retry struct {
	N          int           // 1 for the first retry
	Base       time.Duration // the policy's base for this kind of failure
	Multiplier float64
	Last       time.Duration // the delay before the previous retry; 0 for the first retry
	Carry      float64       // curve state that persists between the retries of one request
	Rand       *rand.Rand    // the run's seeded generator; using another makes runs nondeterministic
}

// Curve returns the delay before a retry, before cap, jitter, ceiling and floor are applied. It must not retain r.
type Curve func(r *Retry) time.Duration

// BackoffDefinition declares a built-in backoff.
type BackoffDefinition struct {
	Name  Backoff
	Help  string
	Curve Curve
	// Random is true if Curve uses Rand, Last or Carry, so its delays cannot be precomputed.
	Random bool
}

// Backoffs declares every built-in backoff.
var Backoffs = []BackoffDefinition{
	{Name: Immediate, Help: "no wait", Curve: func(*Retry) time.Duration { return 0 }},
	{Name: Constant, Help: "base", Curve: func(r *Retry) time.Duration { return r.Base }},
	{Name: Linear, Help: "n x base", Curve: func(r *Retry) time.Duration {
		return Saturate(float64(r.N) * float64(r.Base))
	}},
	{Name: Exponential, Help: "base x multiplier^(n-1)", Curve: func(r *Retry) time.Duration {
		return Saturate(float64(r.Base) * math.Pow(r.Multiplier, float64(r.N-1)))
	}},
	{Name: Decorrelated, Help: "uniform from base to 3 x the last wait", Random: true, Curve: func(r *Retry) time.Duration {
		low, high := float64(r.Base), 3*float64(max(r.Last, r.Base))
		if low == high {
			return 0
		}
		return Saturate(low + float64((high-low)*r.Rand.Float64())) // the conversion prevents a fused multiply-add
	}},
	{Name: Polly, Help: "Polly's jittered exponential: the gaps between random points on a doubling curve", Random: true, Curve: func(r *Retry) time.Duration {
		t := float64(r.N-1) + r.Rand.Float64()
		point := math.Exp2(t) * math.Tanh(math.Sqrt(4*t))
		gap := point - r.Carry
		r.Carry = min(point, math.MaxFloat64)
		return Saturate(gap * float64(r.Base) / 1.4)
	}},
	{Name: Azure, Help: "base x (2^n - 1), as in Azure's Go SDK", Curve: func(r *Retry) time.Duration {
		return Saturate(float64(r.Base) * (math.Exp2(float64(r.N)) - 1))
	}},
}

// MaxDuration is the maximum to which durations saturate, about 18 years. It exceeds the duration of any run, and the sum of
// several such values does not overflow.
const MaxDuration time.Duration = 1 << 59

// Saturate rounds ns, in nanoseconds, to a duration clamped to the range from 0 to [MaxDuration].
func Saturate(ns float64) time.Duration {
	if ns >= float64(MaxDuration) {
		return MaxDuration
	}
	if ns > 0 {
		return time.Duration(ns + 0.5)
	}
	return 0
}
