package sim

import (
	"time"

	"example.com/retrystorm/internal/engine/timeseries"
)

// lanes traces the attempts of a sample of clients or requests.
type lanes struct {
	lanes        []timeseries.Lane
	window       time.Duration
	isPerRequest bool          // each lane is a request instead of a client
	from         time.Duration // start time of tracing, if isPerRequest is set

	full   bool   // no further request will be traced
	stride uint32 // index distance between traced clients; 0 if all are traced

	laneByRequest  map[uint32]int
	indexByAttempt map[uint32]laneAttemptIndex
	openCount      int // len(indexByAttempt)
	// recent contains the traced retries of the last window, oldest first. Each stores the maximum simultaneous count while it was
	// the newest. finalizeOldestRetry computes the maximum over an entry and all later entries.
	recent []recentRetry
}

type laneAttemptIndex struct{ lane, attempt int }

type recentRetry struct {
	laneAttemptIndex
	at           time.Duration
	simultaneous int64
}

func newLanes(cfg *Config) *lanes {
	l := &lanes{window: cfg.Window, isPerRequest: cfg.Clients.Arrival == Poisson,
		laneByRequest: map[uint32]int{}, indexByAttempt: map[uint32]laneAttemptIndex{}}
	if cfg.Clients.Count > timeseries.MaxLanes {
		l.stride = uint32(cfg.Clients.Count / timeseries.MaxLanes)
	}
	if from, _, ok := cfg.IncidentWindow(cfg.Duration); ok {
		l.from = from
	}
	return l
}

func (l *lanes) getLaneAttempt(at laneAttemptIndex) *timeseries.LaneAttempt {
	return &l.lanes[at.lane].Attempts[at.attempt]
}

// startTrace assigns request to a lane if client and the start time now are in the sample, and reports whether they are.
//
//go:noinline
func (l *lanes) startTrace(request, client uint32, now time.Duration) bool {
	lane := int(client)
	if l.isPerRequest {
		lane = len(l.lanes)
	} else if l.stride > 0 {
		// Among simultaneous clients, low indices are queued first, so tracing only those would bias the sample. Lanes are therefore
		// spaced by stride, and permuted so that any prefix of them covers the index range.
		const shuffle = 11 // coprime with MaxLanes
		if client%l.stride != 0 || client/l.stride >= timeseries.MaxLanes {
			return false
		}
		lane = int(client/l.stride) * shuffle % timeseries.MaxLanes
	}
	l.full = l.isPerRequest && lane >= timeseries.MaxLanes
	if lane >= timeseries.MaxLanes || l.isPerRequest && now < l.from {
		return false
	}
	for len(l.lanes) <= lane {
		l.lanes = append(l.lanes, timeseries.Lane{Attempts: []timeseries.LaneAttempt{}})
	}
	if l.lanes[lane].Truncated {
		return false
	}
	l.laneByRequest[request] = lane
	return true
}

//go:noinline
func (l *lanes) recordSend(attempt, request uint32, retry, hedge bool, now time.Duration) {
	at := laneAttemptIndex{lane: l.laneByRequest[request]}
	lane := &l.lanes[at.lane]
	at.attempt = len(lane.Attempts)
	if at.attempt == timeseries.MaxLaneAttempts || lane.Truncated {
		lane.Truncated = true
		return
	}
	lane.Attempts = append(lane.Attempts, timeseries.LaneAttempt{SentMs: Milliseconds(now), Outcome: "unfinished", Retry: retry, Hedge: hedge})
	l.indexByAttempt[attempt] = at
	l.openCount++
	if retry {
		l.recent = append(l.recent, recentRetry{laneAttemptIndex: at, at: now})
	}
}

// recordRetry records simultaneous, the number of requests that retried in the window ending at now.
//
//go:noinline
func (l *lanes) recordRetry(simultaneous int64, now time.Duration) {
	for len(l.recent) > 0 && now-l.recent[0].at >= l.window {
		l.finalizeOldestRetry()
	}
	if n := len(l.recent); n > 0 {
		l.recent[n-1].simultaneous = max(l.recent[n-1].simultaneous, simultaneous)
	}
}

func (l *lanes) finalizeOldestRetry() {
	entry := l.getLaneAttempt(l.recent[0].laneAttemptIndex)
	for _, later := range l.recent {
		entry.Simultaneous = max(entry.Simultaneous, later.simultaneous)
	}
	l.recent = l.recent[1:]
}

// recordWorkStart records when attempt acquired a worker. It ignores an attempt that is not traced.
//
//go:noinline
func (l *lanes) recordWorkStart(e *engine, attempt uint32) {
	if e.attempts.get(attempt).hasFlag(isDelivery) {
		attempt = e.deliveries.get(attempt).message
	}
	if request := e.attempts.get(attempt).request; request == 0 || !e.requests.get(request).hasFlag(traced) {
		return
	}
	if at, ok := l.indexByAttempt[attempt]; ok && l.getLaneAttempt(at).StartedMs == nil {
		l.getLaneAttempt(at).StartedMs = new(Milliseconds(e.now))
	}
}

//go:noinline
func (l *lanes) recordAttemptEnd(attempt uint32, result outcome, now time.Duration) {
	at, ok := l.indexByAttempt[attempt]
	if !ok {
		return
	}
	delete(l.indexByAttempt, attempt)
	l.openCount--
	entry := l.getLaneAttempt(at)
	entry.EndedMs = new(Milliseconds(now))
	switch result {
	case succeeded:
		entry.Outcome = "success"
	case cancelled:
		entry.Outcome = "cancelled"
	default:
		entry.Outcome = result.toFailure().String()
	}
}

//go:noinline
func (l *lanes) recordRequestEnd(request uint32, result outcome, reason Reason, now time.Duration) {
	lane := &l.lanes[l.laneByRequest[request]]
	delete(l.laneByRequest, request)
	if result != succeeded && !lane.Truncated {
		lane.GaveUp = append(lane.GaveUp, timeseries.GaveUp{AtMs: Milliseconds(now), Reason: reason.String()})
		lane.Truncated = len(lane.GaveUp) > timeseries.MaxLaneAttempts // an open breaker fails requests without adding attempts
	}
}

func (l *lanes) finish() []timeseries.Lane {
	for len(l.recent) > 0 {
		l.finalizeOldestRetry()
	}
	return l.lanes
}
