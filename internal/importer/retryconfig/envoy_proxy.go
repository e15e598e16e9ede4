package retryconfig

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/strategies"
)

// This file models the Envoy proxy, whether it is configured directly, by Istio or by Envoy Gateway.

const (
	envoy              = "Envoy"
	envoyBase          = 25 * time.Millisecond
	envoyCapFactor     = 10
	envoyMaxRetries    = 3 // default max concurrent retries, and default min_retry_concurrency
	envoyBudgetPercent = 20
	envoyPanicPercent  = 50
	envoyRouteTimeout  = 15 * time.Second
	noRetryLimit       = -1
	statusCodes        = "retriable-status-codes"
)

// envoyConditions maps retry_on conditions to failure kinds. A refusal corresponds to a connection failure or a 503, an error
// to a 500, and a timeout to the per-try timeout.
var envoyConditions = map[string]strategies.Failures{
	"5xx":                        refused | errored | timedOut,
	"gateway-error":              refused | timedOut,
	"reset":                      refused | timedOut,
	"reset-before-request":       refused,
	"connect-failure":            refused,
	"refused-stream":             refused,
	"envoy-ratelimited":          throttled,
	"retriable-4xx":              0, // only HTTP 409
	"retriable-headers":          0,
	"http3-post-connect-failure": 0,
	statusCodes:                  0,
	"unavailable":                refused,
	"resource-exhausted":         throttled,
	"internal":                   errored,
	"cancelled":                  0,
	"deadline-exceeded":          0, // a status from the server, not the proxy's timeout
}

// meshConditions are the default retry conditions of Istio and Envoy Gateway.
var meshConditions = []string{"connect-failure", "refused-stream", "unavailable", "cancelled", statusCodes}

// proxy contains the settings of an Envoy route and its cluster. It is initialized with the defaults of a system, which the
// config file overrides.
type proxy struct {
	timeout time.Duration // for the whole request; 0 for none

	retries           int
	conditions        []string // keys of envoyConditions, and HTTP status codes
	base, cap         time.Duration
	perTry            time.Duration
	perTrySetting     schema.Location
	honoursRetryAfter bool
	avoidTried        bool
	hedge             schema.Location

	maxRetries   int                // max concurrent retries, or noRetryLimit
	budget       *strategies.Budget // replaces maxRetries
	method       string
	panicPercent float64
	outliers     *outlierDetection
}

// outlierDetection contains the outlier_detection settings of an Envoy cluster. A failure count of 0 disables its rule.
type outlierDetection struct {
	errors, gatewayErrors, localErrors int
	splitLocal                         bool // failed connections and timeouts count only towards localErrors
	baseEjectionTime, maxEjectionTime  time.Duration
	maxPercent                         float64
}

func newDefaultOutlierDetection() *outlierDetection {
	return &outlierDetection{errors: 5, localErrors: 5, baseEjectionTime: 30 * time.Second, maxEjectionTime: 300 * time.Second, maxPercent: 10}
}

// applyProxySettings sets the current entry's policy from s.
func (r *reader) applyProxySettings(s *proxy) {
	p := &r.policy
	p.Deadline = convertToTimeout(s.timeout)
	if s.perTry >= p.Deadline {
		r.noteIgnoredSetting(envoy, s.perTrySetting, "which is not below the route's timeout")
	} else {
		p.Timeout = convertToTimeout(s.perTry)
	}
	p.Balancer = &strategies.Balancer{Method: s.method, PanicBelow: roundDecimal(s.panicPercent / 100), Eject: r.buildEjectionPolicy(s.outliers)}
	if s.retries > 0 && len(s.conditions) > 0 {
		r.applyRetrySettings(s)
	}
	r.applyHedgePolicy(s.hedge)
	if p.Budget != nil || p.Balancer.Eject != nil {
		r.notePerProxyState()
	}
}

func (r *reader) applyRetrySettings(s *proxy) {
	p := &r.policy
	p.Attempts = s.retries + 1
	p.Jitter = strategies.FullJitter
	p.Base = max(cmp.Or(s.base, envoyBase), time.Millisecond)
	p.Cap = cmp.Or(s.cap, min(envoyCapFactor*p.Base, maxDuration))
	p.Balancer.AvoidTried = s.avoidTried
	r.setRetryOn(slices.DeleteFunc(slices.Clone(s.conditions), func(c string) bool { return c == statusCodes }), envoyConditions)
	if p.Timeout != strategies.Forever && !p.RetryOn.Has(strategies.Timeout) && !s.hedge.IsPresent() {
		r.addNote("%s ends the request: Envoy retries a per-try timeout only under 5xx, gateway-error or reset.", r.consumeSetting(s.perTrySetting))
	}
	if s.honoursRetryAfter {
		p.RetryAfter = strategies.RetryAfterExact
		p.HintJitter = strategies.Jitter{Low: 1, High: 1.5}
	}
	p.Budget = s.budget
	if s.budget == nil && s.maxRetries != noRetryLimit {
		p.Budget = newConcurrentBudget(s.maxRetries, 0)
	}
}

func (r *reader) applyHedgePolicy(hedge schema.Location) {
	const maxHedges = 100
	p := &r.policy
	on := findField(hedge, "hedge_on_per_try_timeout")
	if !r.readBool(on) {
		return
	}
	if p.Timeout == strategies.Forever || p.Attempts == 1 {
		r.noteIgnoredSetting(envoy, on, "which needs a per_try_timeout and a retry")
		return
	}
	p.Hedge = &strategies.Hedge{After: p.Timeout, Max: min(p.Attempts-1, maxHedges)}
	p.Timeout = strategies.Forever
	p.RetryOn &^= timedOut
	r.addCaveat("Not modelled: with %s Envoy's copies and retries share num_retries, and a copy waits for the backoff. Here each has that many, and a copy goes at once.", r.consumeSetting(on))
}

// newConcurrentBudget returns a budget that limits in-flight retries to the max of minRetries and percent of the active
// requests.
func newConcurrentBudget(minRetries int, percent float64) *strategies.Budget {
	b := newBudget(strategies.Concurrent)
	b.AtLeast = minRetries
	b.Ratio = roundDecimal(percent / 100)
	b.ActiveOnly = percent > 0
	return b
}

// buildEjectionPolicy merges the consecutive-failure rules in o into one, using the count of the rule that matches the max
// number of failure kinds. It returns nil if o is nil or has no enabled rule.
func (r *reader) buildEjectionPolicy(o *outlierDetection) *strategies.Eject {
	if o == nil {
		return nil
	}
	type rule struct {
		after int
		on    strategies.Failures
	}
	rules := []rule{{o.errors, refused | errored | timedOut}, {o.gatewayErrors, refused | timedOut}}
	if o.splitLocal {
		rules = []rule{{o.errors, refused | errored}, {o.localErrors, refused | timedOut}, {o.gatewayErrors, refused}}
	}
	rules = slices.DeleteFunc(rules, func(x rule) bool { return x.after == 0 })
	if len(rules) == 0 {
		r.addCaveat("Its outlier detection has no rule on consecutive failures, so nothing is ejected here.")
		return nil
	}
	base := max(o.baseEjectionTime, time.Millisecond)
	e := &strategies.Eject{Rule: strategies.Consecutive, After: rules[0].after, For: base, MaxFor: max(o.maxEjectionTime, base), AtMost: roundDecimal(o.maxPercent / 100), IgnoreDeadline: true}
	for _, x := range rules {
		if x.after < e.After || x.after > e.After && x.on&^e.On != 0 {
			r.addCaveat("Not modelled: a separate count of %d for %s failures. A replica is ejected after %d in a row.", x.after, input.FormatList(x.on.Names(), "and"), e.After)
		}
		e.On |= x.on
	}
	if o.maxPercent > 0 && o.maxPercent < 50 {
		r.addNote("At most %v%% of the replicas may be ejected, so none is unless there are %d or more.", o.maxPercent, int(100/o.maxPercent+0.999))
	}
	return e
}

// filterKnownConditions returns the tokens that are in envoyConditions, and adds a note for each other token.
func (r *reader) filterKnownConditions(at schema.Location, tokens []string) []string {
	return slices.DeleteFunc(tokens, func(token string) bool {
		_, known := envoyConditions[token]
		if !known {
			r.addNote("Ignored by %s: %s in %s, an unknown condition%s", envoy, input.Quote(token), r.consumeSetting(at), formatSuggestion(token, slices.Sorted(maps.Keys(envoyConditions))))
		}
		return !known
	})
}

// addStatusCodes appends the HTTP status codes in list to s.conditions. They are ignored unless s.conditions contains
// statusCodes.
func (r *reader) addStatusCodes(s *proxy, list schema.Location) {
	if !slices.Contains(s.conditions, statusCodes) {
		r.noteIgnoredSetting(envoy, list, "since the conditions lack "+statusCodes)
		return
	}
	codes := r.readTokens(list)
	if i := slices.IndexFunc(codes, func(code string) bool { return !isStatusCode(code) }); i >= 0 {
		r.recordError(list.Errorf("%s is not an HTTP status code, expected 3 digits", input.Quote(codes[i])))
	}
	s.conditions = slices.Concat(s.conditions, codes)
}

func isStatusCode(token string) bool {
	return len(token) == 3 && strings.Trim(token, "0123456789") == ""
}

// readBalancingMethod converts p, an Envoy, Istio or Envoy Gateway load balancer name, to a balancer method. It returns
// fallback if p is omitted or unsupported.
func (r *reader) readBalancingMethod(p schema.Location, fallback string) string {
	name := input.FoldName(r.readText(p))
	switch name[strings.LastIndex(name, ".")+1:] {
	case "", "unspecified":
		return fallback
	case "roundrobin":
		return strategies.RoundRobin
	case "leastrequest", "leastconn":
		return strategies.TwoChoices
	case "random":
		return strategies.Random
	case "ringhash", "maglev", "consistenthash":
		return r.noteHashBalancer(p)
	}
	r.addCaveat("Not modelled: %s in %s. It is read as %s.", input.Quote(p.Text()), r.consumeSetting(p), fallback)
	return fallback
}

// findMaxWeightDestination returns the item of list with the highest weight. An omitted weight defaults to fallback.
func (r *reader) findMaxWeightDestination(list schema.Location, fallback int) schema.Location {
	destinations := listItems(list)
	if len(destinations) == 0 {
		return list
	}
	if len(destinations) > 1 {
		r.addCaveat("Not modelled: the split of traffic in %s. The limits are those of its largest share.", r.formatSetting(list))
	}
	readWeight := func(p schema.Location) int { return r.readInt(p.Get("weight"), fallback, 0, maxCount) }
	return r.checkSection(slices.MaxFunc(destinations, func(a, b schema.Location) int { return cmp.Compare(readWeight(a), readWeight(b)) }))
}

func formatAttemptCount(retries int) string {
	return fmt.Sprintf("counts retries, so %d makes %d attempts", retries, retries+1)
}
