package explain

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/strategies"
)

func formatDuration(ms float64) string { return units.Milliseconds.Format(ms) }

func formatCount(n float64) string {
	if n == infinity {
		return "unlimited"
	}
	return units.Count.Format(n)
}

// checks lists the policy checks. Each takes a layer and its waits, and returns a warning or "".
var checks = []func(*layer, []Wait) string{
	checkUnboundedRetries, checkMissingJitter, checkClusteringAtCap, checkRetryAfterJitter, checkBaseAboveCap, checkUnusedRetries, checkUnusedInnerRetries, checkNestedAmplification,
}

func collectWarnings(l *layer, waits []Wait) (all []string) {
	for _, check := range checks {
		if warning := check(l, waits); warning != "" {
			all = append(all, warning)
		}
	}
	return all
}

func checkUnboundedRetries(l *layer, _ []Wait) string {
	if l.computeMaxRetries(infinity, 0) < infinity || l.Balancer != nil && l.Balancer.EachOnce {
		return ""
	}
	if l.Budget != nil {
		return "No bound on attempts or time: only the budget stops a request that keeps failing. Set attempts or deadline."
	}
	return "No bound on attempts or time: a request that keeps failing is retried forever, so in an outage the load only grows. Set attempts or deadline."
}

func checkMissingJitter(l *layer, waits []Wait) string {
	waits = slices.DeleteFunc(slices.Clone(waits), func(w Wait) bool { return w.Sent == 0 })
	fixedFrom := len(waits)
	for fixedFrom > 0 && waits[fixedFrom-1].Min == waits[fixedFrom-1].Max {
		fixedFrom--
	}
	if i := slices.IndexFunc(waits, func(w Wait) bool { return w.ceilingFraction >= 0.5 }); i >= 0 && hasJitterWithoutCeiling(l.Policy, i+1) {
		return fmt.Sprintf("Jitter is lost at the ceiling: at retry %d, %s of waits are exactly %s, so those clients keep in step. Set cap in place of ceiling, since it acts before jitter.",
			i+1, units.Fraction.Format(waits[i].ceilingFraction), formatDuration(convertToMilliseconds(l.Ceiling)))
	}
	switch {
	case fixedFrom == len(waits):
		return ""
	case l.Balancer != nil && l.Balancer.EachOnce:
		return "" // EachOnce sends each retry to a different replica.
	case fixedFrom > 0:
		return fmt.Sprintf("No jitter from retry %d on: those waits are the same for every client. Set jitter: full.", fixedFrom+1)
	case waits[len(waits)-1].Max == convertToMilliseconds(l.Floor):
		return "No backoff and no jitter: a failed attempt is sent again at once, when the service can least bear it. Set backoff: exponential, with a base such as 100ms, and jitter: full."
	}
	return "No jitter: clients that fail together retry together, in waves. Set jitter: full."
}

// checkClusteringAtCap warns if many waits equal the cap because decorrelated jitter is drawn before the cap applies.
func checkClusteringAtCap(l *layer, waits []Wait) string {
	const minFraction = 0.1
	waits = slices.DeleteFunc(slices.Clone(waits), func(w Wait) bool { return w.Sent == 0 })
	if l.Backoff != strategies.Decorrelated || l.Custom != nil || l.Cap >= l.Ceiling || l.Base >= l.Cap || len(waits) == 0 {
		return ""
	}
	worst := slices.MaxFunc(waits, func(a, b Wait) int { return cmp.Compare(a.AtCap, b.AtCap) })
	if worst.AtCap < minFraction {
		return ""
	}
	return fmt.Sprintf("Decorrelated jitter bunches at the cap: at retry %d, %s of waits are exactly %s, so those clients keep in step. Set backoff: exponential with jitter: full, which acts after the cap.",
		worst.Retry, units.Fraction.Format(worst.AtCap), formatDuration(convertToMilliseconds(l.Cap)))
}

// hasJitterWithoutCeiling reports whether the waits of the first retries of p would be random without its ceiling.
func hasJitterWithoutCeiling(p *strategies.Policy, retries int) bool {
	unbounded := *p
	unbounded.Ceiling = strategies.Forever
	s := newScriptedSchedule(&unbounded, strategies.Error)
	return s.computeCumulativeWaits(retries, minDraw)[retries] != s.computeCumulativeWaits(retries, maxDraw)[retries]
}

func checkRetryAfterJitter(l *layer, _ []Wait) string {
	const fix = "so clients that get the same hint retry together. Set hint_jitter: [1, 1.5], or retry_after: add to put the backoff on top of it."
	switch {
	case l.retries == 0 || l.HintJitter.Low < l.HintJitter.High:
	case l.RetryOn&strategies.On(strategies.Refused, strategies.Throttled) == 0:
	case l.RetryAfter == strategies.RetryAfterExact:
		return "A server's hint defeats jitter: Retry-After replaces the wait, " + fix
	case l.RetryAfter == strategies.RetryAfterMax:
		return "A server's hint defeats jitter: Retry-After replaces any shorter wait, " + fix
	}
	return ""
}

func checkBaseAboveCap(l *layer, _ []Wait) string {
	if l.Base <= l.Cap || l.Backoff == strategies.Immediate || l.retries <= float64(len(l.FirstWaits)) {
		return ""
	}
	return fmt.Sprintf("The base (%s) is above the cap (%s), which cuts even the first wait. Raise cap.", formatDuration(convertToMilliseconds(l.Base)), formatDuration(convertToMilliseconds(l.Cap)))
}

func checkUnusedRetries(l *layer, waits []Wait) string {
	key, limit := l.findTimeLimit()
	if limit == infinity || l.retries == 0 {
		return ""
	}
	countTypicalAttempts := func(attempt float64) float64 { return l.computeTypicalAttempts(waits, attempt) }
	formatWarning := func(when string, attempts float64, fix string) string {
		return fmt.Sprintf("The %s of %s leaves retries unused: %s %s of the %s attempts. Raise %s, or %s.",
			key, formatDuration(limit), when, formatCount(attempts), formatCount(l.retries+1), key, fix)
	}
	all := l.retries + 1
	maxAttempts := l.computeMaxRetries(infinity, 0) + 1
	if all == infinity {
		all = 2 // with unlimited attempts, warn only if no retry is sent
	}
	switch timeout := convertToMilliseconds(l.Timeout); {
	case maxAttempts < all:
		return formatWarning("a request makes at most", maxAttempts, "lower base or attempts")
	case countTypicalAttempts(0) < all:
		return formatWarning("even if they fail at once, a typical request makes", countTypicalAttempts(0), "lower base or attempts")
	case timeout < infinity && l.RetryOn.Has(strategies.Timeout) && countTypicalAttempts(timeout) < all:
		return formatWarning("if they time out, a typical request makes", countTypicalAttempts(timeout), "lower timeout")
	}
	return ""
}

func checkUnusedInnerRetries(l *layer, _ []Wait) string {
	key := "timeout"
	window := convertToMilliseconds(min(l.Timeout, l.Deadline))
	if l.Deadline < l.Timeout {
		key = "deadline"
	}
	if l.inner == nil || l.inner.retries == infinity || l.inner.computeMaxRetries(window, 0) == l.inner.computeMaxRetries(infinity, 0) {
		return ""
	}
	return fmt.Sprintf("The %s of %s leaves the inner policy's retries unused: it makes at most %s of its %s attempts. Raise %s, or lower inner.base or inner.attempts.",
		key, formatDuration(window), formatCount(l.inner.computeMaxRetries(window, 0)+1), formatCount(l.inner.retries+1), key)
}

func checkNestedAmplification(l *layer, _ []Wait) string {
	if l.inner == nil || l.retries+l.computeMaxHedges(infinity) == 0 || l.inner.computeMaxCalls() == 1 {
		return ""
	}
	return fmt.Sprintf("Layers multiply: each attempt here runs the inner policy's own retries, so one request can make %s calls. Retry at one layer only: set attempts: 1 on the other.",
		formatCount(l.computeMaxCalls()))
}
