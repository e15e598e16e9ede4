package fit

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/importer/measure"
)

// maxSpanDepth bounds recursion through cyclic or deeply nested spans.
const maxSpanDepth = 500

// visit is one service's handling of one request: the entry span and its descendants in the same service.
type visit struct {
	service    string
	start, end time.Duration
	failed     bool
	calls      []call // sorted by start
}

// call is the client side of a visit, including retries.
type call struct {
	operation  string
	start, end time.Duration
	failed     bool
	attempts   []*visit
	backoff    time.Duration // total wait between attempts
	network    time.Duration // total round-trip network time of all attempts
}

func (c *call) getCallee() string { return c.attempts[0].service }

// spanNode is a span with its links. Children form a linked list, in file order.
type spanNode struct {
	*measure.Span
	parent, firstChild, nextSibling *spanNode
}

// spanTree links spans to their parents and children.
type spanTree struct {
	spans []spanNode
	async int // number of asynchronous spans, which are omitted
}

func newSpanTree(files []*measure.File) *spanTree {
	spanCount := 0
	for _, f := range files {
		spanCount += len(f.Spans)
	}
	type spanKey struct{ trace, id uint64 }
	indexByID := make(map[spanKey]int, spanCount)
	spans := make([]spanNode, 0, spanCount)
	for _, f := range files {
		for _, s := range f.Spans {
			// Exported files can overlap, so skip duplicate span IDs.
			if _, seen := indexByID[spanKey{s.Trace, s.ID}]; !seen {
				indexByID[spanKey{s.Trace, s.ID}] = len(spans)
				spans = append(spans, spanNode{Span: s})
			}
		}
	}
	for i := range slices.Backward(spans) {
		s := &spans[i]
		if parentIndex, ok := indexByID[spanKey{s.Trace, s.Parent}]; ok && s.Parent != 0 && s.Parent != s.ID {
			s.parent = &spans[parentIndex]
			s.nextSibling, s.parent.firstChild = s.parent.firstChild, s
		}
	}
	return &spanTree{spans: spans}
}

// findEntrySpans returns the entry spans of service or, if service is empty, of the root service of the most traces.
func (t *spanTree) findEntrySpans(service string) (entries []*spanNode, others []string, err error) {
	byService := map[string][]*spanNode{}
	for i := range t.spans {
		s := &t.spans[i]
		if s.parent == nil || service != "" && s.parent.Service != s.Service {
			byService[s.Service] = append(byService[s.Service], s)
		}
	}
	names := slices.Sorted(maps.Keys(byService))
	switch {
	case len(names) == 0:
		return nil, nil, input.Errorf("none of the %d spans is a root span, expected at least 1: the parent span IDs form a cycle", len(t.spans))
	case service != "" && byService[service] == nil:
		return nil, nil, input.Errorf("no traced service is named %s: %s", input.Quote(service), input.FormatSuggestion(service, names))
	case service != "":
		return byService[service], nil, nil
	}
	service = slices.MaxFunc(names, func(a, b string) int { return len(byService[a]) - len(byService[b]) })
	return byService[service], slices.DeleteFunc(names, func(name string) bool { return name == service }), nil
}

// buildVisit returns the visit for entry, with the calls that its descendants make to other services.
func (t *spanTree) buildVisit(entry *spanNode, depth int) *visit {
	v := &visit{service: entry.Service, start: entry.Start, end: entry.End, failed: entry.Failed}
	t.collectCalls(v, entry, entry, depth)
	slices.SortStableFunc(v.calls, func(a, b call) int { return cmp.Compare(a.start, b.start) })
	// A call with the same callee and operation as a preceding failed call is merged into it as a retry.
	merged := v.calls[:0]
	for _, c := range v.calls {
		i := slices.IndexFunc(merged[max(0, len(merged)-retryLookbackCount):], func(earlier call) bool {
			return earlier.failed && earlier.end <= c.start && earlier.getCallee() == c.getCallee() && earlier.operation == c.operation
		})
		if i < 0 {
			merged = append(merged, c)
			continue
		}
		first := &merged[max(0, len(merged)-retryLookbackCount)+i]
		first.backoff += c.start - first.end
		first.network += c.network
		first.attempts = append(first.attempts, c.attempts...)
		first.end = c.end
		first.failed = c.failed
	}
	v.calls = merged
	return v
}

// retryLookbackCount is the maximum number of calls that may start between a failed call and its retry.
const retryLookbackCount = 50

func (t *spanTree) collectCalls(v *visit, entry, s *spanNode, depth int) {
	if depth > maxSpanDepth {
		return
	}
	// A client span without children calls an untraced service, such as a database.
	if s.Kind == measure.Client && s.firstChild == nil && s.Peer != "" && s != entry {
		callee := &visit{service: s.Peer, start: s.Start, end: s.End, failed: s.Failed}
		v.calls = append(v.calls, call{operation: s.Name, start: s.Start, end: s.End, failed: s.Failed, attempts: []*visit{callee}})
	}
	for child := s.firstChild; child != nil; child = child.nextSibling {
		// Clocks are skewed between hosts, so compare start times only within one service.
		switch {
		case child == entry:
		case child.Kind == measure.Async || child.Service == v.service && child.Start > v.end:
			t.async++
		case child.Service == v.service:
			t.collectCalls(v, entry, child, depth+1)
		default:
			c := call{operation: child.Name, start: child.Start, end: child.End, failed: child.Failed, attempts: []*visit{t.buildVisit(child, depth+1)}}
			if s.Kind == measure.Client && s.firstChild.nextSibling == nil {
				c.start, c.end = s.Start, s.End
				c.failed = c.failed || s.Failed
				c.network = max(0, s.End-s.Start-(child.End-child.Start))
			}
			v.calls = append(v.calls, c)
		}
	}
}

// computeSelfTime returns the duration of v that does not overlap any of its calls.
func (v *visit) computeSelfTime() time.Duration {
	selfTime := v.end - v.start
	free := v.start
	for _, c := range v.calls {
		if from, to := max(c.start, free), min(c.end, v.end); from < to {
			selfTime -= to - from
			free = to
		}
	}
	return selfTime
}
