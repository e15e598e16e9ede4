package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/report/block"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

func (c *comparison) buildPolicyTable() block.Table {
	table := block.Table{Columns: []block.Column{{Title: "Strategy"}, {Title: "Policy, with defaults filled in"}}}
	for _, e := range c.results {
		text := formatPolicy(&e.spec.Policy)
		var settings clauseList
		for _, set := range e.spec.Set {
			// Timed changes are listed by buildTimedChangeTable.
			settings.addClauseIf(set.Key != "changes", "%s = %s", set.Key, strings.TrimSpace(set.Value))
		}
		if settings != nil {
			text += "; with " + strings.Join(settings, " and ")
		}
		table.Rows = append(table.Rows, []block.Cell{{Text: e.Name}, {Text: text, Detail: e.spec.Origin}})
	}
	return table
}

// formatAttempts formats attempts as both an attempt count and a retry count, since the two differ by 1.
func formatAttempts(attempts int) string {
	switch attempts {
	case strategies.Unlimited:
		return "unlimited attempts"
	case 1:
		return "1 attempt (no retries)"
	case 2:
		return "2 attempts (1 retry)"
	}
	return fmt.Sprintf("%s (%s retries)", formatCount(attempts, "attempt"), units.Count.Format(float64(attempts-1)))
}

// clauseList accumulates the formatted clauses of a description.
type clauseList []string

func (p *clauseList) addClause(format string, args ...any) {
	*p = append(*p, fmt.Sprintf(format, args...))
}

func (p *clauseList) addClauseIf(applies bool, format string, args ...any) {
	if applies {
		p.addClause(format, args...)
	}
}

// formatExactDuration formats d without rounding, in the style of [units.FormatDuration].
func formatExactDuration(d time.Duration) string {
	if d < time.Second {
		return formatExactNumber(sim.Milliseconds(d)) + " ms"
	}
	return formatExactNumber(float64(d)/float64(time.Second)) + " s"
}

// formatPolicy formats every effective setting of p, and omits keys that have no effect.
func formatPolicy(p *strategies.Policy) string {
	all := clauseList{formatAttempts(p.Attempts)}
	if p.Attempts > 1 {
		all = append(all, formatBackoff(p))
		all.addClauseIf(p.RetryOn != strategies.Default().RetryOn, "retries on: %s", cmp.Or(strings.Join(p.RetryOn.Names(), ", "), "nothing"))
		all.addClauseIf(p.RetryAfter != strategies.RetryAfterIgnore, "%s", retryAfterDescriptions[p.RetryAfter])
		all.addClauseIf(p.RetryAfter != strategies.RetryAfterIgnore && p.HintJitter != strategies.NoJitter, "a hint is jittered (%s)", formatJitterRange(p.HintJitter))
		all.addClauseIf(p.RetryAfter != strategies.RetryAfterIgnore && p.HintResets, "a hint starts the backoff again")
		if limit := p.HintLimit; limit != nil && p.RetryAfter != strategies.RetryAfterIgnore {
			all.addClause("a hint over %s %s", formatExactDuration(limit.Above), retryAfterLimitDescriptions[limit.Then])
		}
		all.addClauseIf(p.RetryUntil != strategies.Forever, "no retry after %s", formatExactDuration(p.RetryUntil))
	}
	all.addClauseIf(p.Timeout != strategies.Forever, "timeout %s", formatExactDuration(p.Timeout))
	all.addClauseIf(p.Deadline != strategies.Forever, "deadline %s", formatExactDuration(p.Deadline))
	if p.Budget != nil {
		all = append(all, formatBudget(p.Budget))
	}
	if p.Breaker != nil {
		all = append(all, formatBreaker(p.Breaker))
	}
	if t := p.Throttle; t != nil {
		all = append(all, formatThrottle(t))
	}
	if limit := p.Concurrency; limit != nil {
		all.addClause("adaptive limit on attempts in flight, from %d, between %d and %d, ×%s after a refusal or timeout", limit.Start, limit.Min, limit.Max, formatExactNumber(limit.Decrease))
	}
	if p.Balancer != nil {
		all = append(all, formatBalancer(p.Balancer))
	}
	if p.Hedge != nil {
		all = append(all, fmt.Sprintf("up to %s after %s", formatCount(p.Hedge.Max, "hedge"), formatExactDuration(p.Hedge.After)))
	}
	all.addClauseIf(p.IdempotencyKey, "idempotency key")
	if p.Inner != nil {
		all = append(all, "within each attempt: "+formatPolicy(p.Inner))
	}
	return strings.Join(all, "; ")
}

var retryAfterDescriptions = map[strategies.RetryAfterMode]string{
	strategies.RetryAfterExact: "Retry-After replaces the wait",
	strategies.RetryAfterMax:   "waits at least as Retry-After says",
	strategies.RetryAfterAdd:   "adds Retry-After to the wait",
}

var retryAfterLimitDescriptions = map[string]string{"give-up": "fails the request", "ignore": "is ignored", "cap": "is cut to that"}

// hasCustomBackoff reports whether p.Custom is set, or was set when p was saved. A custom backoff may ignore p.Base.
func hasCustomBackoff(p *strategies.Policy) bool { return p.Custom != nil || p.Backoff == "custom" }

func formatBackoff(p *strategies.Policy) string {
	var all clauseList
	for i, wait := range p.FirstWaits {
		all.addClauseIf(wait.Low == wait.High, "wait %d is %s", i+1, formatExactDuration(wait.Low))
		all.addClauseIf(wait.Low != wait.High, "wait %d is %s to %s", i+1, formatExactDuration(wait.Low), formatExactDuration(wait.High))
	}
	immediate := !hasCustomBackoff(p) && p.Backoff == strategies.Immediate
	grows := hasCustomBackoff(p) || !immediate && p.Backoff != strategies.Constant
	switch base := formatExactDuration(p.Base); {
	case hasCustomBackoff(p):
		all = append(all, "a custom backoff")
	case immediate:
		all = append(all, "retries at once")
	case !grows:
		all = append(all, "waits "+base)
	case p.Backoff == strategies.Exponential:
		all = append(all, fmt.Sprintf("waits %s, ×%s each time", base, formatExactNumber(p.Multiplier)))
	default:
		all = append(all, fmt.Sprintf("%s backoff from %s", p.Backoff, base))
	}
	if on := p.BaseOn; on != nil && !immediate && !hasCustomBackoff(p) {
		for f, base := range []time.Duration{on.Refused, on.Throttled, on.Error, on.Timeout} {
			all.addClauseIf(base > 0, "from %s after %s", formatExactDuration(base), strategies.Failure(f))
		}
	}
	all.addClauseIf(p.Cap != strategies.Forever && (grows || !immediate && p.Cap < p.Base), "cap %s", formatExactDuration(p.Cap))
	all = slices.Concat(all, formatJitter(p, immediate))
	all.addClauseIf(p.Ceiling != strategies.Forever, "ceiling %s", formatExactDuration(p.Ceiling))
	all.addClauseIf(immediate || p.Floor != strategies.Default().Floor, "floor %s", formatExactDuration(p.Floor))
	return strings.Join(all, ", ")
}

func formatJitter(p *strategies.Policy, immediate bool) (all clauseList) {
	random := hasCustomBackoff(p) || p.AddedJitter > 0 || p.FirstJitter > 0 ||
		slices.ContainsFunc(strategies.Backoffs, func(b strategies.BackoffDefinition) bool { return b.Name == p.Backoff && b.Random })
	all.addClauseIf(!immediate && !random && p.Jitter == strategies.NoJitter, "no jitter")
	all.addClauseIf(!immediate && p.Jitter != strategies.NoJitter, "%s (%s)", strings.TrimSpace(p.Jitter.Name()+" jitter"), formatJitterRange(p.Jitter))
	all.addClauseIf(p.AddedJitter > 0, "plus up to %s at random", formatExactDuration(p.AddedJitter))
	all.addClauseIf(p.FirstJitter > 0, "plus up to %s at random on the first wait", formatExactDuration(p.FirstJitter))
	return all
}

func formatJitterRange(j strategies.Jitter) string {
	return "×" + formatExactNumber(j.Low) + " to " + formatExactNumber(j.High)
}

func formatBudget(b *strategies.Budget) string {
	var all clauseList
	switch ratio := units.Fraction.Format(b.Ratio); b.Kind {
	case strategies.Sliding:
		all.addClause("budget of %s of the requests in the last %s", ratio, formatExactDuration(b.Over))
		all.addClauseIf(b.PerSecond > 0, "plus %s a second", formatExactNumber(b.PerSecond))
	case strategies.Concurrent:
		all.addClauseIf(b.Ratio == 0, "retries under way limited to %d", b.AtLeast)
		all.addClauseIf(b.Ratio > 0, "budget of %s of the requests under way", ratio)
		all.addClauseIf(b.Ratio > 0 && b.ActiveOnly, "not counting those that wait to retry")
		all.addClauseIf(b.Ratio > 0 && b.AtLeast > 0, "at least %d", b.AtLeast)
	case strategies.Tokens:
		all.addClause("budget of %s tokens, −%s a %s", formatExactNumber(b.Size), formatExactNumber(b.Cost), b.Charge)
		if on := b.CostOn; on != nil {
			for f, cost := range []float64{on.Refused, on.Throttled, on.Error, on.Timeout} {
				all.addClauseIf(cost > 0, "−%s after %s", formatExactNumber(cost), strategies.Failure(f))
			}
		}
		all.addClauseIf(b.PerSuccess > 0, "+%s a success", formatExactNumber(b.PerSuccess))
		all.addClauseIf(b.PerRequest > 0, "+%s a request", formatExactNumber(b.PerRequest))
		all.addClauseIf(b.Refund != strategies.RefundNone, "refunded if the retry succeeds")
		all.addClauseIf(b.Charge == strategies.ChargeFailure, "retries only while over half full")
	}
	return strings.Join(all, ", ")
}

func formatBreaker(b *strategies.Breaker) string {
	recent := formatCount(b.LastCalls, "call")
	if b.Over > 0 {
		recent = formatExactDuration(b.Over)
	}
	all := clauseList{fmt.Sprintf("breaker opens for %s when %s of the last %s fail", formatExactDuration(b.OpenFor), units.Fraction.Format(b.Threshold), recent)}
	all.addClauseIf(b.Over > 0 || b.MinCalls < b.LastCalls, "after at least %s", formatCount(b.MinCalls, "call"))
	all.addClauseIf(b.MinFailures > 1, "once at least %s have failed", formatCount(b.MinFailures, "call"))
	all.addClause("then half-opens for %s", formatCount(b.Probes, "probe"))
	all.addClauseIf(b.Probing == strategies.StreakProbing && b.Probes > 1, "all of which must succeed")
	all.addClauseIf(b.WhenOpen == strategies.RetryWhenOpen, "and stopped calls are retried")
	return strings.Join(all, ", ")
}

func formatThrottle(t *strategies.Throttle) string {
	var all clauseList
	all.addClause("adaptive throttle past %s attempts for each one accepted in the last %s", formatExactNumber(t.K), formatExactDuration(t.Over))
	all.addClauseIf(t.AtMost < 1, "stopping at most %s", units.Fraction.Format(t.AtMost))
	all.addClauseIf(t.SentOnly, "counting only those sent")
	return strings.Join(all, ", ")
}

func formatBalancer(b *strategies.Balancer) string {
	var all clauseList
	all.addClauseIf(b.Shared, "one shared %s balancer", b.Method)
	all.addClauseIf(!b.Shared, "a %s balancer in each client", b.Method)
	all.addClauseIf(b.AvoidTried || b.EachOnce, "retries go to an untried replica")
	all.addClauseIf(b.EachOnce, "gives up when none is left")
	all.addClauseIf(b.SameReplica, "retries go to the same replica")
	if e := b.Eject; e != nil {
		counted := "in a row"
		if e.Rule == strategies.MaxFails {
			counted = "as nginx's max_fails counts them"
		}
		all.addClause("ejects a replica for %s after %s %s", formatExactDuration(e.For), formatCount(e.After, "failure"), counted)
		all.addClauseIf(e.On != strategies.Default().RetryOn, "counting only: %s", cmp.Or(strings.Join(e.On.Names(), ", "), "nothing"))
		all.addClauseIf(e.MaxFor > e.For, "longer each time up to %s", formatExactDuration(e.MaxFor))
		all.addClauseIf(e.AtMost < 1, "at most %s at once", units.Fraction.Format(e.AtMost))
	}
	all.addClauseIf(b.PanicBelow > 0, "uses all replicas when under %s are left", units.Fraction.Format(b.PanicBelow))
	return strings.Join(all, ", ")
}
