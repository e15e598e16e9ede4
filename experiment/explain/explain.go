// Package explain analyses a retry policy for a single request: its waits, its worst case and likely misconfigurations.
package explain

import (
	"math"
	"slices"

	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/strategies"
)

// MaxWaits is the max number of rows in a wait table.
const MaxWaits = 1000

// Explanation describes a strategy for one request, assuming that its budget and breaker allow every retry and no response has
// Retry-After. A nil value means unbounded.
type Explanation struct {
	Name   string `json:"name"`
	Origin string `json:"origin,omitempty"`
	Layer
	// Warnings lists the detected misconfigurations, each with a suggested fix.
	Warnings []string `json:"warnings"`
	// Notes list the differences between the policy and its source library or file.
	Notes []string `json:"notes"`
}

// Layer describes one policy. Its worst case includes its inner policies.
type Layer struct {
	Policy   *strategies.Policy `json:"-"`
	Attempts *int               `json:"attempts"`
	Retries  *int               `json:"retries"`
	// Waits has one row per retry, up to [MaxWaits], and at least 10 if attempts are unlimited.
	Waits []Wait `json:"waits"`
	// WaitsAfter contains the wait tables of the failure kinds that override the base delay.
	WaitsAfter []FailureWaitTable `json:"waits_after,omitempty"`
	// Hedges are the send times, in milliseconds, of hedged attempts if the first attempt gets no response.
	Hedges []float64 `json:"hedges_ms,omitempty"`

	// MaxTotalWaitMs is the max total wait in milliseconds. [Layer.MaxDurationMs] also includes the duration of the attempts.
	MaxTotalWaitMs *float64 `json:"worst_case_waiting_ms"`
	MaxDurationMs  *float64 `json:"worst_case_ms"`
	MaxCalls       *float64 `json:"worst_case_calls"`
	// TypicalAttempts is the number of attempts within the time limit, given mean waits and immediate failures.
	TypicalAttempts *float64 `json:"typical_attempts"`

	Inner *Layer `json:"inner,omitempty"`
}

// FailureWaitTable is the wait table for the failure kinds in After.
type FailureWaitTable struct {
	After []string `json:"after"`
	Waits []Wait   `json:"waits"`
}

// Spread contains the min, mean and max of a duration, in milliseconds.
type Spread struct {
	Min  float64 `json:"min_ms"`
	Mean float64 `json:"mean_ms"`
	Max  float64 `json:"max_ms"`
}

// Wait is the wait before one retry.
type Wait struct {
	Retry int `json:"retry"`
	Spread
	// Total is the cumulative wait, which is the send time of the retry if attempts fail immediately.
	Total Spread `json:"total"`
	// Sent is the fraction of immediately failing requests that send the retry within deadline and retry_until.
	Sent float64 `json:"sent"`
	// AtCap is the fraction of waits equal to the cap or the ceiling.
	AtCap float64 `json:"at_cap"`
	// TotalQuantiles contains evenly spaced quantiles of the cumulative wait, for the first maxDisplayedRows rows.
	TotalQuantiles []float64 `json:"-"`

	ceilingFraction float64 // the fraction of waits clamped to the ceiling
}

// AnalyzeStrategy returns the explanation of s, whose policy must be valid. With a custom backoff, the bounds are estimates.
func AnalyzeStrategy(s scenarios.Strategy) *Explanation {
	e := &Explanation{Name: s.Name, Origin: s.Origin, Warnings: []string{}, Notes: append([]string{}, s.Notes...)}
	into := &e.Layer
	prefix := ""
	for _, l := range newLayer(&s.Policy).listLayers() {
		var warnings []string
		*into, warnings = describeLayer(l)
		for _, warning := range warnings {
			e.Warnings = append(e.Warnings, prefix+warning)
		}
		if l.inner != nil {
			into.Inner = &Layer{}
			into = into.Inner
			prefix = "In the inner policy: "
		}
	}
	return e
}

func describeLayer(l *layer) (Layer, []string) {
	_, limit := l.findTimeLimit()
	d := Layer{
		Policy: l.Policy, Waits: []Wait{},
		MaxTotalWaitMs: convertInfinityToNil(roundToNanoseconds(min(l.computeMaxTotalWait(l.computeMaxRetries(infinity, 0)), limit))),
		MaxDurationMs:  convertInfinityToNil(l.computeMaxRequestTime(infinity)),
		MaxCalls:       convertInfinityToNil(l.computeMaxCalls()),
	}
	if l.Attempts != strategies.Unlimited {
		d.Attempts = new(l.Attempts)
		d.Retries = new(l.Attempts - 1)
	}
	for i := range int(l.computeMaxHedges(infinity)) {
		d.Hedges = append(d.Hedges, float64(i+1)*convertToMilliseconds(l.Hedge.After))
	}
	var waits []Wait
	for i, kinds := range groupFailuresByBase(l.Policy) {
		table := tabulateWaits(l, kinds[0])
		if i == 0 {
			waits = table
			d.Waits = truncateWaits(l, table)
		} else {
			d.WaitsAfter = append(d.WaitsAfter, FailureWaitTable{strategies.On(kinds...).Names(), truncateWaits(l, table)})
		}
	}
	d.TypicalAttempts = convertInfinityToNil(l.computeTypicalAttempts(waits, 0))
	return d, collectWarnings(l, waits)
}

func convertInfinityToNil(v float64) *float64 {
	if math.IsInf(v, 0) {
		return nil
	}
	return &v
}

// groupFailuresByBase groups the failure kinds in p.RetryOn that have equal waits. The group that uses p.Base is first.
func groupFailuresByBase(p *strategies.Policy) (groups [][]strategies.Failure) {
	withoutOverrides := *p
	withoutOverrides.BaseOn = nil
	computeMaxTotal := func(p *strategies.Policy, f strategies.Failure) float64 {
		return slices.Max(newScriptedSchedule(p, f).computeCumulativeWaits(len(p.FirstWaits)+2, maxDraw))
	}
	totals := []float64{computeMaxTotal(&withoutOverrides, strategies.Error)}
	groups = append(groups, nil)
	for _, f := range failures {
		if !p.RetryOn.Has(f) {
			continue
		}
		i := slices.Index(totals, computeMaxTotal(p, f))
		if i < 0 {
			i = len(totals)
			totals = append(totals, computeMaxTotal(p, f))
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], f)
	}
	return slices.DeleteFunc(groups, func(kinds []strategies.Failure) bool { return len(kinds) == 0 })
}

// Row counts for unlimited attempts: the rows that the checks examine, and the min and max rows displayed.
const (
	examinedRows     = 100
	minDisplayedRows = 10
	maxDisplayedRows = 20
)

func tabulateWaits(l *layer, after strategies.Failure) []Wait {
	rows := min(l.Attempts-1, MaxWaits)
	if l.Attempts == strategies.Unlimited {
		rows = examinedRows
	}
	c := newSample(l.Policy, after)
	table := make([]Wait, rows)
	for i := range table {
		c.drawNextWaits()
		table[i] = Wait{
			Retry: c.retry, Spread: computeMinMeanMax(c.waits), Total: computeMinMeanMax(c.totals), Sent: computeFraction(c.totals, l.isWithinTimeLimit),
			AtCap: computeFraction(c.waits, func(wait float64) bool {
				return wait == convertToMilliseconds(l.Cap) || wait == convertToMilliseconds(l.Ceiling)
			}),
			ceilingFraction: computeFraction(c.waits, func(wait float64) bool { return wait == convertToMilliseconds(l.Ceiling) }),
		}
		if i < maxDisplayedRows {
			table[i].TotalQuantiles = sampleQuantiles(c.totals[cornerCount:])
		}
	}
	return table
}

func sampleQuantiles(values []float64) (picked []float64) {
	const stride = 4
	sorted := slices.Sorted(slices.Values(values))
	for i := stride / 2; i < len(sorted); i += stride {
		picked = append(picked, sorted[i])
	}
	return picked
}

// truncateWaits truncates table at the row where the waits stop increasing or exceed the time limit, if l.Attempts is
// unlimited.
func truncateWaits(l *layer, table []Wait) []Wait {
	if l.Attempts != strategies.Unlimited {
		return table
	}
	rows := minDisplayedRows
	for rows < maxDisplayedRows && table[rows].Max > table[rows-1].Max && table[rows].Sent > 0 {
		rows++
	}
	return table[:rows]
}
