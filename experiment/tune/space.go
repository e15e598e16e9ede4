package tune

import (
	"math"
	"time"

	"example.com/retrystorm/internal/config/defaults"
	"example.com/retrystorm/internal/format/round"
	"example.com/retrystorm/strategies"
)

// The coordinate indexes of a point in the search space. Each coordinate ranges from 0 to 1.
const (
	baseIndex = iota
	multiplierIndex
	capIndex
	jitterIndex
	attemptsIndex
	budgetIndex
	dimensions
)

const (
	maxMultiplier           = 4
	maxAttempts             = 30
	limitedAttemptsFraction = 0.8 // attempts is unlimited if the attempts coordinate exceeds this value
	budgetSize              = 10  // in tokens; a retry costs 1
)

// space defines the set of policies to search.
type space struct {
	maxCap          time.Duration
	includesBudgets bool
}

// settings contains the tuned policy keys, rounded to values suitable for a configuration file.
type settings struct {
	base, cap  time.Duration
	multiplier float64
	jitterLow  float64
	attempts   int
	perSuccess float64 // per_success of a token budget; 0 means no budget
}

// decodePoint returns the settings at point, and the L1 distance from point to the unit cube.
func (s space) decodePoint(point []float64) (_ settings, boundsViolation float64) {
	var x [dimensions]float64
	for i, v := range point {
		x[i] = min(max(v, 0), 1)
		boundsViolation += math.Abs(v - x[i])
	}
	base := interpolateLogScale(float64(time.Millisecond), max(float64(s.maxCap/4), float64(time.Millisecond)), x[baseIndex])
	out := settings{
		base:       time.Duration(base),
		cap:        time.Duration(interpolateLogScale(base, max(base, float64(s.maxCap)), x[capIndex])),
		multiplier: interpolateLogScale(1, maxMultiplier, x[multiplierIndex]),
		jitterLow:  math.Round((1-x[jitterIndex])*10) / 10,
		attempts:   strategies.Unlimited,
	}
	if x[attemptsIndex] <= limitedAttemptsFraction {
		out.attempts = int(math.Round(interpolateLogScale(1, maxAttempts, x[attemptsIndex]/limitedAttemptsFraction)))
	}
	if out.attempts == 1 { // Without retries, the other settings have no effect.
		standard := strategies.Default()
		return settings{base: standard.Base, cap: standard.Cap, multiplier: standard.Multiplier, jitterLow: 1, attempts: 1}, boundsViolation
	}
	if s.includesBudgets && x[budgetIndex] > 0.5 {
		out.perSuccess = interpolateLogScale(2, 0.02, 2*x[budgetIndex]-1)
	}
	return out, boundsViolation
}

// interpolateLogScale returns low * (high/low)^x, rounded to two significant digits.
func interpolateLogScale(low, high, x float64) float64 {
	return round.ToSignificantDigits(low*math.Pow(high/low, x), 2)
}

// buildPolicy returns p with its backoff, attempts and budget replaced. Other keys, such as timeout and deadline, are
// unchanged.
func (s settings) buildPolicy(p strategies.Policy) strategies.Policy {
	p.Backoff = strategies.Exponential
	p.Base = s.base
	p.Multiplier = s.multiplier
	p.Cap = s.cap
	p.Jitter = strategies.Jitter{Low: s.jitterLow, High: 1}
	p.Attempts = s.attempts
	p.Custom = nil
	p.BaseOn = nil
	p.FirstWaits = nil
	p.AddedJitter = 0
	p.Ceiling = strategies.Forever
	p.Budget = nil
	if s.perSuccess > 0 {
		p.Budget = new(defaults.New[strategies.Budget]())
		p.Budget.Kind = strategies.Tokens
		p.Budget.Size = budgetSize
		p.Budget.PerSuccess = s.perSuccess
	}
	return p
}
