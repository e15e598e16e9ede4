package fit

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/importer/measure"
	"example.com/retrystorm/sim"
)

// minTraceCount is the trace count from which a quarter of the traces are held out.
const minTraceCount = 40

// node aggregates the trace data of one service.
type node struct {
	name   string // service name in the traces
	key    string // service name in the scenario
	visits []*visit
	slots  []*slot // outgoing calls in start order
	// network is the total round-trip network time of all attempts to the service.
	network  time.Duration
	attempts int
}

// slot is one entry of a service's calls list. It aggregates the nth call to callee over all visits.
type slot struct {
	callee   *node
	calls    map[*visit]*call
	parallel bool
	optional bool
}

// graph is the call graph of the traced services.
type graph struct {
	nodes  []*node // nodes[0] is the entry service
	byName map[string]*node
}

func (r *Result) fitTraces(ctx context.Context, files []*measure.File, service string) error {
	tree := newSpanTree(files)
	entries, others, err := tree.findEntrySpans(service)
	if err != nil {
		return err
	}
	slices.SortStableFunc(entries, func(a, b *spanNode) int { return cmp.Compare(a.Start, b.Start) })
	var fitted, heldOut []*visit
	var end time.Duration
	for i, entry := range entries {
		end = max(end, entry.End)
		// Select by a hash of the index, since request types may be periodic.
		if len(entries) >= minTraceCount && sim.Mix(uint64(i), 0)%4 == 0 {
			heldOut = append(heldOut, tree.buildVisit(entry, 0))
		} else {
			fitted = append(fitted, tree.buildVisit(entry, 0))
		}
	}
	if !slices.ContainsFunc(fitted, func(v *visit) bool { return v.end > v.start }) {
		return input.Errorf("the root spans of all %d fitted traces have a duration of 0, expected a positive duration", len(fitted))
	}
	if len(others) > 0 {
		r.addWarning(fmt.Sprintf("Traces that begin at %s are left out. To model one of those, name it as the service.", input.FormatList(others, "or")))
	}
	if tree.async > 0 {
		r.addWarning(fmt.Sprintf("Work that its caller does not wait for, such as a message's consumer, is left out: %s of the spans begin such work.", formatCount(float64(tree.async))))
	}
	if len(entries) < minTraceCount {
		r.addWarning(fmt.Sprintf("The times and the shares of calls are rough, since the number of traces is only %d. Export a few hundred.", len(entries)))
	}

	// This is the last use of the spans, so that they can be garbage-collected while the graph is built.
	service = entries[0].Service
	r.Capacity = float64(len(entries)) / (end - entries[0].Start).Seconds()
	g := newGraph(fitted, r.addWarning)
	model, err := r.renderScenario(g.buildScenarioValues(r.Capacity))
	if err != nil {
		return err
	}
	var runs []*run
	var stages []*stage
	for i, visits := range [][]*visit{fitted, heldOut} {
		if len(visits) > 0 {
			s := newUnloadedStage(service, float64(len(visits)), r.Capacity, computeVisitMetrics(visits))
			s.heldOut = i > 0
			runs = append(runs, s.run)
			stages = append(stages, s)
		}
	}
	if err := r.validateModel(ctx, model, runs, stages); err != nil {
		return err
	}
	for i := range r.Levels {
		r.Levels[i].Simulated.Throughput = r.Levels[i].Measured.Throughput
	}
	return nil
}

func computeVisitMetrics(visits []*visit) MetricValues {
	var successes []time.Duration
	for _, v := range visits {
		if !v.failed {
			successes = append(successes, v.end-v.start)
		}
	}
	f := newLatencyMetrics(computeDistribution(successes))
	f.Failed = experiment.Number(1 - float64(len(successes))/float64(len(visits)))
	return f
}

func newGraph(roots []*visit, warn func(string)) *graph {
	g := &graph{byName: map[string]*node{}}
	edges := map[string][]string{}
	var hasPath func(from, to string, seen map[string]bool) bool
	hasPath = func(from, to string, seen map[string]bool) bool {
		seen[from] = true
		return from == to || slices.ContainsFunc(edges[from], func(next string) bool { return !seen[next] && hasPath(next, to, seen) })
	}
	// A call that a scenario cannot represent is added to its caller's self time.
	tryAddEdge := func(caller, callee string, index int) bool {
		switch {
		case index >= sim.MaxCalls || g.byName[callee] == nil && len(g.nodes) == sim.MaxServices:
			warn(fmt.Sprintf("Calls past the limits of %d for a service and %d services count as their caller's own time.", sim.MaxCalls, sim.MaxServices))
			return false
		case slices.Contains(edges[caller], callee):
		case hasPath(callee, caller, map[string]bool{}):
			warn(fmt.Sprintf("The call from %s back to %s would make a loop, so it counts as its caller's own time.", caller, callee))
			return false
		default:
			edges[caller] = append(edges[caller], callee)
		}
		return true
	}
	type slotKey struct {
		caller, callee string
		nth            int
	}
	slots := map[slotKey]*slot{}
	for queue := slices.Clone(roots); len(queue) > 0; queue = queue[1:] {
		v := queue[0]
		n := g.getOrAddNode(v.service)
		n.visits = append(n.visits, v)
		callCounts := map[string]int{}
		retainedCalls := v.calls[:0]
		for _, c := range v.calls {
			key := slotKey{n.name, c.getCallee(), callCounts[c.getCallee()]}
			if slots[key] == nil {
				if !tryAddEdge(n.name, c.getCallee(), len(n.slots)) {
					continue
				}
				slots[key] = &slot{callee: g.getOrAddNode(c.getCallee()), calls: map[*visit]*call{}}
				n.slots = append(n.slots, slots[key])
			}
			callCounts[c.getCallee()]++
			retainedCalls = append(retainedCalls, c)
			s := slots[key]
			s.calls[v] = &retainedCalls[len(retainedCalls)-1]
			s.callee.network += c.network
			s.callee.attempts += len(c.attempts)
			queue = append(queue, c.attempts...)
		}
		v.calls = retainedCalls
	}
	for _, n := range g.nodes {
		n.classifyCalls()
	}
	return g
}

var (
	unsafeInKey = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
	// plainKey matches names that YAML parses as strings, unless they match reservedKey.
	plainKey    = regexp.MustCompile(`^[A-Za-z]`)
	reservedKey = regexp.MustCompile(`(?i)^(service|clients|null|true|false)$`)
)

// getOrAddNode returns the node of the service name, and adds it to g if it is absent.
func (g *graph) getOrAddNode(name string) *node {
	if n := g.byName[name]; n != nil {
		return n
	}
	base := strings.Trim(fmt.Sprintf("%.60s", unsafeInKey.ReplaceAllString(name, "-")), "-")
	if !plainKey.MatchString(base) || reservedKey.MatchString(base) {
		base = strings.TrimSuffix("svc-"+base, "-")
	}
	n := &node{name: name, key: base}
	for i := 2; slices.ContainsFunc(g.nodes, func(other *node) bool { return input.FoldName(other.key) == input.FoldName(n.key) }); i++ {
		n.key = fmt.Sprint(base, "-", i)
	}
	g.nodes = append(g.nodes, n)
	g.byName[name] = n
	return n
}

// computeMatchRatio returns the fraction of the visits with calls in both s and other for which predicate is true, or 0 if
// there are no such visits.
func (s *slot) computeMatchRatio(other *slot, predicate func(first, second *call) bool) float64 {
	var both, n float64
	for v, first := range s.calls {
		if second := other.calls[v]; second != nil {
			both++
			if predicate(first, second) {
				n++
			}
		}
	}
	return n / max(both, 1)
}

func areCallsOverlapping(a, b *call) bool { return a.start < b.end && b.start < a.end }

// classifyCalls sorts the slots by typical start order, and sets parallel and optional.
func (n *node) classifyCalls() {
	// Insert each slot before the first slot that it precedes in over 50% of visits.
	var ordered []*slot
	for _, s := range n.slots {
		i := slices.IndexFunc(ordered, func(other *slot) bool {
			return s.computeMatchRatio(other, func(first, second *call) bool { return first.start < second.start }) > 0.5
		})
		if i < 0 {
			i = len(ordered)
		}
		ordered = slices.Insert(ordered, i, s)
	}
	n.slots = ordered
	first := 0 // index of the first slot of the current parallel group
	for i, s := range n.slots {
		s.parallel = i > 0 && !slices.ContainsFunc(n.slots[first:i], func(other *slot) bool { return s.computeMatchRatio(other, areCallsOverlapping) <= 0.5 })
		if !s.parallel {
			first = i
		}
		toleratedFailures := 0
		for v, c := range s.calls {
			if c.failed && v.failed {
				toleratedFailures--
			} else if c.failed {
				toleratedFailures++
			}
		}
		s.optional = toleratedFailures > 0
	}
}

// buildScenarioValues returns the scenario keys of g. rate is the traced request rate per second.
func (g *graph) buildScenarioValues(rate float64) []Value {
	values := []Value{{"clients", "{arrival: poisson, rate: " + formatNumber(min(0.7*rate, 100_000)) + "}", Assumed, "70% of the rate of the traces, which may be a sample. Put your own traffic here"}}
	for i, n := range g.nodes {
		prefix := "dependencies." + n.key + "."
		if i == 0 {
			prefix = "service."
		}
		addValue := func(key, text string, basis Basis, reason string, args ...any) {
			values = append(values, Value{prefix + key, text, basis, fmt.Sprintf(reason, args...)})
		}
		selfTime, failed := n.computeSelfTimes()
		text, _ := formatDistribution(computeDistribution(selfTime))
		addValue("time", text, Measured, "the own time of %s, without its calls (spans: %s)", n.name, formatCount(float64(len(selfTime))))
		addValue("workers", "unlimited", Assumed, "traces do not show how many requests it serves at once")
		if n.network > 0 {
			addValue("latency", formatRoundedDuration(n.network/time.Duration(2*n.attempts)), Measured, "half of what its callers' spans take beyond its own")
		}
		if failed > 0 {
			addValue("errors", formatNumber(failed), Measured, "the share that failed with no failed call to explain it")
		}
		if i == 0 {
			addValue("tested_up_to", formatNumber(min(rate, 1e9)), Measured, "the rate of the traces. Its capacity is at least this, and plan certifies no more")
		}
		for j, s := range n.slots {
			text, reason := s.formatCall(len(n.visits))
			addValue(fmt.Sprint("calls.", j), text, Inferred, "%s", reason)
		}
	}
	return values
}

// computeSelfTimes returns the self time of each visit, and the failure ratio of visits without a failed required call.
func (n *node) computeSelfTimes() (selfTime []time.Duration, errorRatio float64) {
	var failed, eligible float64
	for _, v := range n.visits {
		selfTime = append(selfTime, v.computeSelfTime())
		if slices.ContainsFunc(n.slots, func(s *slot) bool { return !s.optional && s.calls[v] != nil && s.calls[v].failed }) {
			continue
		}
		eligible++
		if v.failed {
			failed++
		}
	}
	return selfTime, failed / max(eligible, 1)
}

func (s *slot) formatCall(visits int) (text, reason string) {
	text = "{to: " + s.callee.key
	reason = fmt.Sprintf("made in %s of %s requests", formatCount(float64(len(s.calls))), formatCount(float64(visits)))
	if len(s.calls) < visits {
		text += ", share: " + formatNumber(float64(len(s.calls))/float64(visits))
	}
	if s.parallel {
		text += ", parallel: true"
		reason += ", mostly while the call before it was under way"
	}
	if s.optional {
		text += ", optional: true"
		reason += "; its caller mostly succeeded when it failed"
	}
	var maxAttempts, retries int
	var waited time.Duration
	for _, c := range s.calls {
		maxAttempts = max(maxAttempts, len(c.attempts))
		retries += len(c.attempts) - 1
		waited += c.backoff
	}
	if retries > 0 {
		text += fmt.Sprintf(", strategy: {attempts: %d, backoff: constant, base: %s}", maxAttempts, formatRoundedDuration(waited/time.Duration(retries)))
		reason += fmt.Sprintf("; up to %d attempts were seen, and it may allow more", maxAttempts)
	}
	return text + "}", reason
}
