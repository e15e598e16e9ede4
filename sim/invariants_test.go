package sim

import (
	"iter"
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/retrystorm/internal/engine/timeseries"
	"example.com/retrystorm/strategies"
)

// The invariants are computed from the config and the raw records, independently of the engine's counters.

const maxCheckedEvents = 100_000 // a longer run is checked only up to this event count

// newTestEngine returns a new engine, initialised for sc with Options.Detail.
func newTestEngine(t *rapid.T, sc *scenario) *engine {
	e := new(engine)
	if err := e.init(&sc.Config, &sc.Policy, sc.Seed, Options{Detail: true}); err != nil {
		t.Fatal(err)
	}
	return e
}

func TestRandomScenariosPreserveInvariants(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		sc := randomScenarios.Draw(t, "scenario")
		e := newTestEngine(t, &sc)
		for events, before := 0, e.now; events < maxCheckedEvents && e.processEvents(1); events, before = events+1, e.now {
			if e.now < before {
				t.Fatalf("got the time %v, expected at least the previous time %v", e.now, before)
			}
			if events < 200 || events%397 == 0 {
				checkReplicas(t, e)
				checkAbandonedFlags(t, e)
				checkBalancers(t, e)
			}
		}
		if e.events >= maxCheckedEvents {
			return
		}
		r := e.finalize()
		checkRequests(t, e, r)
		checkAttempts(t, e, r)
		checkTimeline(t, r)
		checkNoLeaks(t, e, r)
	})
}

// computeAllowedWorkers is the reference implementation of the pool size of r under incidents at the time now.
func computeAllowedWorkers(r *replica, now time.Duration) float64 {
	fraction, size := 1.0, r.cfg.PoolSize()
	if r.cfg.Cores > 0 {
		size = float64(r.cfg.Cores)
	}
	for _, in := range r.cfg.Incidents {
		if (in.Replicas != ReplicaSubset{} || in.Stagger > 0) && r.index >= in.Replicas.CountReplicas(r.service.initialSize) {
			continue
		}
		start := in.At + time.Duration(r.index)*in.Stagger
		if end := start + in.For; now >= start && now < end {
			fraction = min(fraction, in.Capacity)
		} else if now >= end && now < end+in.Recover {
			fraction = min(fraction, in.Capacity+(1-in.Capacity)*float64(now-end)/float64(in.Recover))
		}
	}
	return size * fraction
}

func iterateLiveAttempts(e *engine) iter.Seq2[uint32, *attempt] {
	return func(yield func(uint32, *attempt) bool) {
		for id := uint32(1); id <= e.attempts.maxID; id++ {
			if a := e.attempts.get(id); a.stage != unused && !yield(id, a) {
				return
			}
		}
	}
}

func checkReplicas(t *rapid.T, e *engine) {
	type count struct {
		withWorker, onCore, runnable int
		startedNow                   bool
	}
	counts := make([]count, len(e.replicas))
	for id, a := range iterateLiveAttempts(e) {
		c, r := &counts[a.replica], e.replicas[a.replica]
		if a.hasWorker() {
			c.withWorker++
			c.startedNow = c.startedNow || a.startedAt == e.now && r.cpu == nil
		}
		switch a.stage {
		case running:
			c.onCore++
			c.startedNow = c.startedNow || e.cpuTimes.get(id).sliceStarted == e.now
		case runnable:
			c.runnable++
		case queued:
			if *r.queue.entries.At(a.queuePosition)&^probeBit != id {
				t.Fatalf("%v: queue position %d contains entry %d, expected attempt %d", e.now, a.queuePosition, *r.queue.entries.At(a.queuePosition), id)
			}
		}
	}
	next := e.timers.peekTime()
	for i, r := range e.replicas {
		c, pool, waiting := counts[i], r.getBottleneckPool(), r.queue.len()
		occupying := c.withWorker
		if r.cpu != nil {
			occupying, waiting = c.onCore, r.cpu.runQueue.len()
			if waiting != c.runnable || r.workers.busy != c.withWorker {
				t.Fatalf("%v: replica %d has %d runnable and %d with a worker, expected %+v", e.now, i, waiting, r.workers.busy, c)
			}
		}
		allowed := computeAllowedWorkers(r, e.now)
		switch {
		case pool.busy != occupying+r.refusals.busy:
			t.Fatalf("%v: replica %d has %d busy workers, expected %d", e.now, i, pool.busy, occupying+r.refusals.busy)
		case c.startedNow && float64(pool.busy) > math.Ceil(allowed) && len(e.cfg.Changes) == 0:
			t.Fatalf("%v: replica %d has %d busy workers, expected at most %v", e.now, i, pool.busy, allowed)
		case r.queue.len() > r.cfg.Queue && r.cfg.VisibilityTimeout == 0 && len(e.cfg.Changes) == 0:
			t.Fatalf("%v: replica %d has %d queued attempts, expected at most %d", e.now, i, r.queue.len(), r.cfg.Queue)
		case next > e.now && waiting > 0 && float64(pool.busy+1) <= allowed:
			t.Fatalf("%v: replica %d has %d queued attempts with %d of %v workers busy, expected 0 queued", e.now, i, waiting, pool.busy, allowed)
		case r.isDown() && r.countAttemptsInSystem() > 0:
			t.Fatalf("%v: replica %d is down with %d attempts, expected 0", e.now, i, r.countAttemptsInSystem())
		}
	}
}

// peekTime returns the time of the earliest timer.
func (q *timerQueue) peekTime() time.Duration {
	minKey := min(q.series[0].key, q.series[1].key)
	for _, t := range q.sorted[q.sentinel+1:] {
		minKey = min(minKey, t.key)
	}
	for s := range q.iterateUsedSlots {
		minKey = min(minKey, s.minKey)
	}
	return timer{key: minKey}.getTime()
}

// checkAbandonedFlags checks that each live attempt in e has the abandoned flag if and only if it has no client or its parent
// is abandoned.
func checkAbandonedFlags(t *rapid.T, e *engine) {
	for _, a := range iterateLiveAttempts(e) {
		if a.hasFlag(isProbe | isDelivery) {
			continue
		}
		hasCaller := a.request != 0
		if hasCaller && e.clients[e.requests.get(a.request).client].hasParent {
			hasCaller = !e.attempts.get(e.parents.get(a.request).attempt).hasFlag(abandoned)
		}
		if a.hasFlag(abandoned) == hasCaller {
			t.Fatalf("%v: got the attempt %+v, expected its abandoned flag to be %v", e.now, *a, !hasCaller)
		}
		if a.request == 0 && e.replicas[a.replica].cfg.Cancel && a.stage != inTransit && a.stage != returning && !a.hasFlag(cancelling) {
			t.Fatalf("%v: attempt %+v is live without a client, expected Cancel to stop it", e.now, *a)
		}
	}
}

func checkBalancers(t *rapid.T, e *engine) {
	inFlight := map[*balancer]map[int]uint32{}
	for _, b := range e.balancers {
		inFlight[b] = map[int]uint32{}
	}
	for _, a := range iterateLiveAttempts(e) {
		if a.request != 0 && a.hasFlag(balanced) {
			r := e.requests.get(a.request)
			b := e.clients[r.client].balancer
			inFlight[b][b.findRow(r.instance)*b.width+e.replicas[a.replica].index]++
		}
	}
	for _, b := range e.balancers {
		for index, n := range b.inFlight {
			if n != 0 && n != inFlight[b][index] {
				t.Fatalf("%v: a balancer counts %d attempts in flight, expected %d", e.now, n, inFlight[b][index])
			}
		}
		eligible := b.findCandidates(0)
		if b.Method == strategies.LeastRequests && eligible.count > 0 && b.states[0].cursor >= 0 {
			state := b.states[0]
			if picked := pickLeastRequests(b, 0, eligible); !eligible.contains(picked) || b.inFlight[picked] != b.findMinLoad(0, eligible) {
				t.Fatalf("%v: least-requests picked replica %d, expected a minimum of the loads %v", e.now, picked, b.inFlight[:b.width])
			}
			b.states[0] = state
		}
	}
}

func checkRequests(t *rapid.T, e *engine, r *Record) {
	free := map[uint32]bool{}
	for _, id := range e.requests.freed {
		free[id] = true
	}
	inFlight := map[*Counters]int64{}
	for id := uint32(1); id <= e.requests.maxID; id++ {
		if c := e.clients[e.requests.get(id).client]; !free[id] && c.outer == nil {
			inFlight[c.counters]++
		}
	}
	for _, c := range e.clients {
		counters := c.counters
		if counters.Requests != counters.Succeeded+counters.Failures()+counters.Cancelled+inFlight[counters] {
			t.Fatalf("got %+v with %d in flight, expected Requests to equal the ended plus the in-flight requests", *counters, inFlight[counters])
		}
		if c.outer == nil && c.policy.IdempotencyKey && counters.Duplicates > 0 {
			t.Fatalf("got %d duplicates, expected 0 with an idempotency key", counters.Duplicates)
		}
		if c.outer == nil && len(e.cfg.Changes) == 0 && float64(counters.Attempts) > float64(counters.Requests)*computeMaxAttempts(c.policy) {
			t.Fatalf("got %+v, expected at most %v attempts per request", *counters, computeMaxAttempts(c.policy))
		}
	}
	if r.End > 2*e.cfg.Duration || r.Clients.LastEnded > r.End {
		t.Fatalf("got End %v, expected a value from LastEnded (%v) to %v", r.End, r.Clients.LastEnded, 2*e.cfg.Duration)
	}
}

func computeMaxAttempts(p *strategies.Policy) float64 {
	n := float64(p.Attempts)
	if p.Hedge != nil {
		n += float64(p.Hedge.Max)
	}
	if p.Inner != nil {
		n *= computeMaxAttempts(p.Inner)
	}
	return n
}

func checkAttempts(t *rapid.T, e *engine, r *Record) {
	sent, effects := make([]int64, len(e.services)), make([]int64, len(e.services))
	for _, c := range e.clients {
		if c.outer == nil {
			sent[c.target.index] += c.counters.Attempts
			effects[c.target.index] += c.counters.Succeeded + c.counters.Duplicates
		}
	}
	for _, a := range iterateLiveAttempts(e) {
		if a.stage == inTransit {
			sent[e.replicas[a.replica].service.index]--
		}
	}
	for i, s := range r.Services {
		if s.Arrived != sent[i] || s.Arrived+s.Redelivered != s.Refused+s.Throttled+s.Dropped+s.Lost+s.Cancelled+s.Withdrawn+s.Served+s.Inside {
			t.Fatalf("got %+v, expected %d arrivals, and outcomes that sum to Arrived + Redelivered", s, sent[i])
		}
		if effects[i] > s.Served || s.WastedWork+s.RefusalWork > s.Work*(1+1e-9) {
			t.Fatalf("got %d effects and %+v, expected effects <= Served and WastedWork + RefusalWork <= Work", effects[i], s)
		}
	}
}

func checkTimeline(t *rapid.T, r *Record) {
	var attempts, succeeded, peak float64
	for i := range r.Timeline.First {
		attempts += r.Timeline.First[i] + r.Timeline.Retries[i]
		succeeded += r.Timeline.Succeeded[i]
		peak = max(peak, r.Timeline.Simultaneous[i])
	}
	if c := r.Clients; int64(attempts) != c.Attempts || int64(succeeded) != c.Succeeded || int64(peak) != c.PeakSimultaneous {
		t.Fatalf("the timeline has %v attempts, %v successes and a peak of %v, expected the values of %+v", attempts, succeeded, peak, c)
	}
}

// checkNoLeaks checks that e has released all its resources, if no request or attempt is live in e or r.
func checkNoLeaks(t *rapid.T, e *engine, r *Record) {
	if e.requests.countLiveRecords() > 0 || e.attempts.countLiveRecords() > e.probeCount || slices.ContainsFunc(r.Services, func(s ServiceRecord) bool { return s.Inside > 0 }) {
		return
	}
	if e.idempotency.countLiveRecords() != 0 || e.tried.countLiveRecords() != 0 || e.blockedCount != 0 {
		t.Fatalf("got %d idempotency records, %d tried replicas and %d blocked requests after the run, expected 0", e.idempotency.countLiveRecords(), e.tried.countLiveRecords(), e.blockedCount)
	}
	for _, c := range e.clients {
		if c.observer != nil && c.observer.waiting != 0 {
			t.Fatalf("got %d requests in backoff after the run, expected 0", c.observer.waiting)
		}
		for instance := range uint32(c.instances) {
			if b := c.policy.Budget; b != nil && b.Kind == strategies.Concurrent && c.budgets.ComputeRemainingFraction(instance, e.now) != 1 {
				t.Fatalf("instance %d has a remaining concurrent budget fraction of %v after the run, expected 1", instance, c.budgets.ComputeRemainingFraction(instance, e.now))
			}
			if c.limits != nil && c.shouldBlockRequest(instance) {
				t.Fatalf("instance %d is at its concurrency limit after the run, expected 0 attempts in flight", instance)
			}
		}
	}
}

// computeReferencePeaks computes PeakSimultaneous and PeakRate of lanes by brute force, over each interval of length window
// that starts at a retry, and over each second.
func computeReferencePeaks(lanes []timeseries.Lane, window time.Duration) (peak, rate int64) {
	type send struct {
		at      time.Duration
		request int
	}
	var retries []send
	perSecond, request := map[time.Duration]int64{}, 0
	for _, lane := range lanes {
		for _, m := range lane.Attempts {
			at := time.Duration(math.Round(m.SentMs * 1e6))
			perSecond[at/time.Second]++
			if m.Retry {
				retries = append(retries, send{at, request})
			} else {
				request++
			}
		}
	}
	for _, from := range retries {
		requests := map[int]bool{}
		for _, s := range retries {
			if s.at >= from.at && s.at < from.at+window {
				requests[s.request] = true
			}
		}
		peak = max(peak, int64(len(requests)))
	}
	for _, n := range perSecond {
		rate = max(rate, n)
	}
	return peak, rate
}

func TestPeaksEqualBruteForceCount(t *testing.T) {
	t.Parallel()
	drawn, compared := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		sc := randomScenarios.Draw(t, "scenario")
		drawn++
		clients := &sc.Config.Clients
		clients.Count, clients.Arrival = min(clients.Count, timeseries.MaxLanes), drawChoice(generator{t}, Herd, Closed)
		clients.Reconnect = false // computeReferencePeaks identifies requests by their first attempts
		r, err := Run(t.Context(), &sc.Config, &sc.Policy, sc.Seed, Options{Detail: true})
		if err != nil {
			t.Fatal(err)
		}
		if slices.ContainsFunc(r.Lanes, func(l timeseries.Lane) bool { return l.Truncated }) {
			return
		}
		peak, rate := computeReferencePeaks(r.Lanes, sc.Config.Window)
		if c := r.Clients; c.PeakSimultaneous != peak || c.PeakRate != rate {
			t.Fatalf("got peaks of %d simultaneous and %d per second, expected %d and %d", c.PeakSimultaneous, c.PeakRate, peak, rate)
		}
		if peak > 1 {
			compared++
		}
	})
	if compared < drawn/8 {
		t.Errorf("got %d scenarios with simultaneous retries, expected at least %d", compared, drawn/8)
	}
}

func TestRecordIsIndependentOfEngineReuseAndDetail(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		sc := randomScenarios.Draw(t, "scenario")
		reused, err := Run(t.Context(), &sc.Config, &sc.Policy, sc.Seed, Options{})
		if err != nil {
			t.Fatal(err)
		}
		e := newTestEngine(t, &sc)
		e.processEvents(math.MaxInt)
		fresh := e.finalize()
		fresh.Timeline, fresh.Lanes, fresh.Events = nil, nil, reused.Events
		if !reflect.DeepEqual(reused, fresh) {
			t.Fatalf("got from a reused engine\n%+v\nexpected the record of a new engine with Detail\n%+v", reused, fresh)
		}
	})
}
