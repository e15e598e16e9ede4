// Package strategies defines retry policies: backoff delays, timeouts and the conditions for a retry. A [Policy] contains
// configuration only. Package sim executes it.
package strategies

import (
	"fmt"
	"math"
	"time"

	"example.com/retrystorm/internal/config/defaults"
)

// Sentinel values for "unlimited" in a scenario file: Unlimited for an integer, and Forever for a duration.
const (
	Unlimited               = math.MaxInt
	Forever   time.Duration = math.MaxInt64
)

// Policy configures how a caller handles failures. Initialize it with [Default].
//
// Its layers apply from outermost to innermost: deadline, retries (retry_on, attempts, backoff, budget), hedge, concurrency
// limit, throttle, breaker, timeout, and then inner or the balancer.
type Policy struct {
	Backoff Backoff `key:"backoff" default:"exponential" help:"How the wait grows from one retry to the next."`
	// Custom, if non-nil, replaces Backoff. Cap, jitter, ceiling and floor apply to its result. It must be safe for concurrent use.
	Custom Curve

	Base        time.Duration `key:"base" mistaken:"delay,wait,initial_delay,initial_backoff,initial_interval" default:"200ms" min:"0s" help:"The first wait, from which later ones grow."`
	BaseOn      *BaseOn       `key:"base_on" help:"Another base after some kinds of failure."`
	Multiplier  float64       `key:"multiplier" mistaken:"factor" default:"2" min:"1" max:"1e18" help:"How much an exponential wait grows each time."`
	Cap         time.Duration `key:"cap" mistaken:"max,max_delay,max_wait,max_backoff,max_interval" default:"5s" min:"0s" is:"limit" help:"The longest wait before jitter."`
	Jitter      Jitter        `key:"jitter" min:"0" max:"100" default:"none" help:"A uniform factor on the wait: none, equal (0.5 to 1), full (0 to 1) or [low, high]."`
	AddedJitter time.Duration `key:"added_jitter" min:"0s" help:"Adds a uniform draw from zero to this to each wait."`
	FirstJitter time.Duration `key:"first_jitter" min:"0s" help:"Adds a uniform draw from zero to this to the first wait alone."`
	FirstWaits  []Span        `key:"first_waits" min:"0s" help:"Explicit waits for the first retries, each a duration or [low, high]. Only ceiling and floor act on them."`
	Ceiling     time.Duration `key:"ceiling" default:"unlimited" above:"0s" is:"limit" help:"The longest wait after jitter."`
	Floor       time.Duration `key:"floor" default:"1ms" above:"0s" help:"The shortest wait after jitter."`

	Attempts   int           `key:"attempts" mistaken:"retries,max_retries,num_retries,tries" default:"5" min:"1" is:"limit" help:"Attempts for one request, counting the first."`
	Timeout    time.Duration `key:"timeout" default:"unlimited" above:"0s" is:"limit" help:"How long the caller waits for one attempt."`
	Deadline   time.Duration `key:"deadline" default:"unlimited" above:"0s" is:"limit" help:"Time for the whole request. It cuts an attempt short."`
	RetryUntil time.Duration `key:"retry_until" default:"unlimited" above:"0s" is:"limit" help:"No retry starts later than this after the request began. An attempt under way is not cut short."`
	RetryOn    Failures      `key:"retry_on" default:"refused,throttled,error,timeout" help:"The kinds of failure that are retried: refused, throttled, error, timeout, permanent."`

	RetryAfter RetryAfterMode `key:"retry_after" default:"ignore" choices:"ignore,exact,max,add" help:"What to do with a server's hint: ignore it, wait exactly that, wait the longer of hint and backoff, or add them."`
	HintJitter Jitter         `key:"hint_jitter" default:"none" help:"A uniform factor on the hint, spelled as jitter is."`
	HintResets bool           `key:"hint_resets" help:"After a hint is followed, the backoff starts again from its first wait."`
	HintLimit  *HintLimit     `key:"hint_limit" help:"What to do with a hint that is too long."`

	Budget         *Budget      `key:"budget" help:"A limit on retries that the requests of one client instance share."`
	Breaker        *Breaker     `key:"breaker" help:"A circuit breaker in each client instance."`
	Throttle       *Throttle    `key:"throttle" help:"Adaptive client throttling: attempts are stopped locally while the service rejects many."`
	Concurrency    *Concurrency `key:"concurrency" help:"An adaptive (AIMD) limit on the attempts in flight from each client instance. Further attempts wait in the client."`
	Balancer       *Balancer    `key:"balancer" help:"Replaces the service's load balancer with one in each client instance, as in a sidecar or a gRPC channel."`
	Hedge          *Hedge       `key:"hedge" help:"Send a further copy of a slow attempt."`
	IdempotencyKey bool         `key:"idempotency_key" help:"The service applies a request's effect once, however often it serves it."`
	Inner          *Policy      `key:"inner" help:"A policy that runs within each attempt of this one, as an SDK's retries run under the application's."`
}

// Default returns a Policy with every key at its default value.
func Default() Policy { return defaults.New[Policy]() }

// BaseOn overrides [Policy.Base] by failure kind. A zero field means no override.
type BaseOn struct {
	Refused   time.Duration `key:"refused" min:"0s" help:"The base after a refusal."`
	Throttled time.Duration `key:"throttled" min:"0s" help:"The base after a rate limiter's refusal."`
	Error     time.Duration `key:"error" min:"0s" help:"The base after a transient error."`
	Timeout   time.Duration `key:"timeout" min:"0s" help:"The base after a timeout."`
}

// Span is a delay sampled uniformly from Low to High.
type Span struct{ Low, High time.Duration }

// Jitter is a factor sampled uniformly from Low to High.
type Jitter struct{ Low, High float64 }

// Values of [Jitter] for the names "none", "equal" and "full".
var (
	NoJitter    = Jitter{1, 1}
	EqualJitter = Jitter{0.5, 1}
	FullJitter  = Jitter{0, 1}
)

var jitterNames = map[string]Jitter{"none": NoJitter, "equal": EqualJitter, "full": FullJitter}

// Name returns "none", "equal" or "full", or "" for any other range.
func (j Jitter) Name() string {
	for name, jitter := range jitterNames {
		if j == jitter {
			return name
		}
	}
	return ""
}

// UnmarshalText parses text as "none", "equal" or "full".
func (j *Jitter) UnmarshalText(text []byte) error {
	jitter, ok := jitterNames[string(text)]
	if !ok {
		return fmt.Errorf("%q is not a jitter, expected none, equal, full or [low, high]", text)
	}
	*j = jitter
	return nil
}

// RetryAfterMode selects how a caller applies a Retry-After value.
type RetryAfterMode string

// Values of [RetryAfterMode], the handling of Retry-After in [Policy.RetryAfter].
const (
	RetryAfterIgnore RetryAfterMode = "ignore"
	RetryAfterExact  RetryAfterMode = "exact"
	RetryAfterMax    RetryAfterMode = "max"
	RetryAfterAdd    RetryAfterMode = "add"

	// Values of [HintLimit.Then], the handling of a Retry-After value greater than [HintLimit.Above].
	GiveUpOnLongRetryAfter = "give-up"
	IgnoreLongRetryAfter   = "ignore"
	CapLongRetryAfter      = "cap"
)

// Hedge configures hedging, which sends copies of an attempt that has no response yet. The first success completes the request.
// A copy consumes the retry budget, but does not count toward [Policy.Attempts].
type Hedge struct {
	After time.Duration `key:"after" is:"required" above:"0s" help:"How long to wait for an answer before the next copy."`
	Max   int           `key:"max" default:"1" min:"0" max:"100" help:"The most extra copies for one request."`
}

// HintLimit configures the handling of a Retry-After value greater than Above.
type HintLimit struct {
	Above time.Duration `key:"above" is:"required" above:"0s" help:"The longest hint that is followed as it is."`
	Then  string        `key:"then" is:"required" choices:"give-up,ignore,cap" help:"With a longer hint: fail the request, use the backoff alone, or take above as the hint."`
}

// Throttle rejects an attempt in the client with probability max(0, (attempts - K x accepted) / (attempts + 1)). An attempt is
// accepted if it succeeds or ends in a permanent error.
type Throttle struct {
	K        float64       `key:"k" default:"2" min:"1" max:"1000" help:"Attempts that may be tried for each one that is accepted, before any is stopped."`
	Over     time.Duration `key:"over" default:"2m" above:"0s" help:"How far back attempts count."`
	AtMost   float64       `key:"at_most" default:"1" is:"share" above:"0" help:"The highest probability of stopping an attempt."`
	SentOnly bool          `key:"sent_only" help:"Attempts that it stopped do not count as tried, as in failsafe-go."`
}

// Concurrency configures an AIMD limit on attempts in flight. A limit of n increases by 1 after n successes, and is multiplied
// by Decrease after a refusal or a timeout, at most once per round trip.
type Concurrency struct {
	Start    int     `key:"start" default:"10" min:"1" max:"1e6" unit:"attempts" help:"The limit at first."`
	Min      int     `key:"min" default:"1" min:"1" max:"1e6" unit:"attempts" help:"The lowest limit."`
	Max      int     `key:"max" default:"1000" min:"1" max:"1e6" unit:"attempts" help:"The highest limit."`
	Decrease float64 `key:"decrease" default:"0.5" is:"share" above:"0" help:"Multiplies the limit after a refusal or a timeout."`
}
