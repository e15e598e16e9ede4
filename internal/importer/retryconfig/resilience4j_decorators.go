package retryconfig

import (
	"math"
	"slices"
	"time"

	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/config/defaults"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/strategies"
)

// This file pairs a retry with the circuit breaker and time limiter that decorate the same calls.
// The pairing is defined only in the Java code, so it is inferred from instance names.

// application contains the Resilience4j modules of one Spring profile.
type application struct {
	retry, breaker, limiter *module
	others                  []*module
	usedDecorators          map[*yaml.Node]bool // the breakers and time limiters that are part of an entry
}

// selectGroup returns m.instances, or m.configs if there are no instances.
func (m *module) selectGroup() group {
	if len(m.instances.names) > 0 {
		return m.instances
	}
	return m.configs
}

// findFallbackDecorator returns the settings in m for a retry with no same-named instance: the default config if m has no
// instances, or else its only instance if no retry has that name. Otherwise it lists the unpaired instances in a note.
func (r *reader) findFallbackDecorator(a *application, m *module) (settings schema.Location, found bool) {
	all := m.selectGroup()
	settings, found = all.byName["default"]
	if found && len(m.instances.names) == 0 {
		return settings, true
	}
	unpaired := slices.DeleteFunc(slices.Clone(all.names[:min(len(all.names), maxKeys)]), func(name string) bool {
		_, paired := a.retry.instances.byName[name]
		return paired
	})
	if len(all.names) == 1 && len(unpaired) == 1 {
		return all.byName[unpaired[0]], true
	}
	if len(unpaired) > 0 {
		r.addCaveat("No %s has this name, so none is applied. These are entries of their own: %s.", m.name, input.FormatList(unpaired, "and"))
	}
	return schema.Location{}, false
}

// findDecorator returns the settings chain in m for name, or nil. If forRetry is true, it also tries findFallbackDecorator.
func (r *reader) findDecorator(a *application, m *module, name string, forRetry bool) chain {
	settings, found := m.selectGroup().byName[name]
	reason := "it has the same name"
	if !found && forRetry {
		settings, found = r.findFallbackDecorator(a, m)
		reason = "there is no other to choose. Check your annotations"
	}
	if !found {
		return nil
	}
	if forRetry {
		r.addCaveat("The %s is taken to guard the same calls, since %s.", r.formatSetting(settings), reason)
	}
	a.usedDecorators[settings.Node] = true
	c := r.resolveConfigChain(m, settings)
	r.addChainScope(c)
	return c
}

// readResilience4jDecorators adds the time limiter and circuit breaker for name to the policy. retry is nil for an entry
// without a retry.
func (r *reader) readResilience4jDecorators(a *application, name string, retry chain) {
	// Spring nests aspects by order value, with the lowest outermost.
	const lowestPrecedence = math.MaxInt32
	readAspectOrder := func(m *module, fallback int) int { return r.readInt(m.order, fallback, math.MinInt32, math.MaxInt32) }
	retryOrder := readAspectOrder(a.retry, lowestPrecedence-5)

	if c := r.findDecorator(a, a.limiter, name, retry != nil); c != nil {
		timeout := max(r.readSpringDuration(c.findSetting("timeoutDuration"), time.Second), time.Microsecond)
		r.markSettingsRead(c.findSetting("cancelRunningFuture"))
		if retry != nil && readAspectOrder(a.limiter, lowestPrecedence-2) < retryOrder {
			r.addNote("By the aspect order, the time limiter covers all attempts together.")
			r.policy.Deadline = timeout
		} else {
			r.policy.Timeout = timeout
		}
	}
	if c := r.findDecorator(a, a.breaker, name, retry != nil); c != nil {
		b := r.readResilience4jBreaker(c)
		if retry != nil && readAspectOrder(a.breaker, lowestPrecedence-4) < retryOrder {
			r.addNote("By the aspect order, the breaker wraps the whole retry, which is inner here. A scenario's timeout then covers all attempts: set inner.timeout for one.")
			inner := r.policy
			r.policy = newSingleAttemptPolicy()
			r.policy.Inner = &inner
		} else if retry != nil && r.retriesOpenBreakerException(retry) {
			b.WhenOpen = strategies.RetryWhenOpen
		}
		r.policy.Breaker = b
	}
	for _, m := range a.others {
		r.addFullScope(m.instances.byName[name])
	}
}

func (r *reader) readResilience4jBreaker(c chain) *strategies.Breaker {
	const maxCalls = 100_000
	b := defaults.New[strategies.Breaker]()
	b.Threshold = roundDecimal(r.readNumber(c.findSetting("failureRateThreshold"), 50, 1, 100) / 100)
	size := r.readInt(c.findSetting("slidingWindowSize"), 100, 1, maxCalls)
	if input.FoldName(r.readText(c.findSetting("slidingWindowType"))) == "timebased" {
		b.Over = time.Duration(size) * time.Second
	} else {
		b.LastCalls = size
	}
	b.MinCalls = r.readInt(c.findSetting("minimumNumberOfCalls"), 100, 1, maxCount)
	b.OpenFor = max(r.readSpringDuration(c.findSetting("waitDurationInOpenState"), time.Minute), time.Millisecond)
	b.Probes = r.readInt(c.findSetting("permittedNumberOfCallsInHalfOpenState"), 10, 1, maxCalls)
	r.markSettingsRead(c.findSetting("automaticTransitionFromOpenToHalfOpenEnabled")) // With either value, the first call after OpenFor is a probe.
	return &b
}
