// Package sim is the discrete-event engine. [Run] takes a config, a policy and a seed, and returns the
// record of one run. It does no I/O, and the same inputs give the same record.
//
// A group (group.go) generates requests. A client (client.go) applies a policy's backoff and gates
// to each request, and sends attempts (attempt.go). A service (service.go) has a balancer,
// which picks a replica (replica.go). The replica admits, queues and serves the attempt,
// which may wait for a join of dependency calls (join.go). An observer (observer.go)
// measures each group. The event loop (events.go) drives all of them.
package sim

import (
	"context"
	"sync"
	"time"

	"example.com/retrystorm/strategies"
)

// Options control what a run records and its resource limits. They do not affect the simulation.
type Options struct {
	// Detail adds the timeline and the lanes to the record.
	Detail bool
	// SlowAfter, if set, is the latency above which a success counts in [timeseries.GroupReading.Slow].
	SlowAfter time.Duration
	// ReadingSpan, if set, spaces the readings as for a run of this duration, with one at each multiple of it.
	ReadingSpan time.Duration
	// MaxBytes lowers the limit on live state from [MaxBytes].
	MaxBytes int64
	// OnLarge, if set, is called once when live state exceeds [LargeBytes]. It may
	// block, to serialise large runs.
	OnLarge func()
	// Check, if set, is called after each batch of at least 4096 events. If it returns an error, Run stops and returns that error.
	// Each counter in unfinished is at most its final value.
	Check func(now time.Duration, unfinished *Record) error
}

// Run simulates one run of cfg, which must be valid, with policy as the strategy of cfg.Clients.
// It returns the error of ctx or of opts.Check, or a [*LimitError].
func Run(ctx context.Context, cfg *Config, policy *strategies.Policy, seed uint64, opts Options) (*Record, error) {
	e := engines.Get().(*engine)
	defer e.returnToPool()
	if err := e.init(cfg, policy, seed, opts); err != nil {
		return nil, err
	}
	batch := 4096 + 16*len(e.clients) + 2*len(e.replicas) // amortises checkLimits, which visits every client and replica
	for {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		more := e.processEvents(batch)
		if err := e.checkLimits(0); err != nil {
			return nil, err
		}
		if !more || e.isIdle(e.now) {
			return e.finalize(), nil
		}
		if opts.Check != nil {
			if err := opts.Check(e.now, e.record); err != nil {
				return nil, err
			}
		}
	}
}

// engines pools engines, so that a run reuses the storage of an earlier one.
var engines = sync.Pool{New: func() any { return new(engine) }}

func (e *engine) returnToPool() {
	if !e.isLarge {
		e.runState = runState{}
		engines.Put(e)
	}
}

// engine contains the clock, the timers and the records that all parts of a run share.
type engine struct {
	runState
	storage
	timers    timerQueue
	observers []*observer // one for each group
}

// runState is the part of an engine that is zeroed for each run.
type runState struct {
	now           time.Duration
	events        int64
	nextReadingAt time.Duration
	lastHandle    timerHandle

	cfg       *Config
	opts      Options
	seed      uint64
	record    *Record
	groups    []*group // the compared clients first
	clients   []*client
	services  []*service // in the order of Config.Services
	replicas  []*replica // of all services
	balancers []*balancer
	changes   changes

	extraEvents    int64  // events of time slices and health probes, which have a separate limit
	blockedCount   int64  // requests blocked by a concurrency limit
	probeCount     int    // health probes among the live attempts
	refusalWorkers int    // workers that are processing refusal work
	isLarge        bool   // live state has exceeded LargeBytes
	prefetched     uint32 // written so that the compiler does not eliminate the prefetch reads

	readingSchedule readingSchedule
	timeline        *timeline // nil without Options.Detail, as is lanes
	lanes           *lanes
}

func (e *engine) init(cfg *Config, policy *strategies.Policy, seed uint64, opts Options) error {
	e.timers.reset()
	e.timers.prefetch = e.prefetchRecords
	e.resetTables()
	e.runState = runState{cfg: cfg, opts: opts, seed: seed, record: &Record{
		Background: make([]GroupRecord, len(cfg.Background)),
		Services:   make([]ServiceRecord, 1+len(cfg.Dependencies)),
	}}
	e.changes.init(e)
	if opts.Detail {
		e.lanes = newLanes(cfg)
	}
	if err := addServices(e, policy); err != nil {
		return err
	}
	if err := addGroups(e, policy); err != nil {
		return err
	}
	if err := e.changes.start(); err != nil {
		return err
	}
	e.readingSchedule = newReadingSchedule(e)
	if opts.Detail {
		e.timeline = newTimeline(e)
	}
	return nil
}

// prepareEvent records the readings that are due before t, and reports whether the run continues. While a health probe is in
// flight it is called before every event, since probes do not extend an idle run.
//
//go:noinline
func (e *engine) prepareEvent(t timer) bool {
	next := t.getTime()
	if t.key == emptyKey || e.isIdle(next) {
		return false
	}
	if next < e.nextReadingAt {
		return true
	}
	limit := 2 * e.cfg.Duration
	e.nextReadingAt = min(e.recordReadings(min(next, limit)), limit+1)
	return next <= limit
}

// recordReadings records the readings and timeline steps due at or before until, and returns the time of the next one.
func (e *engine) recordReadings(until time.Duration) time.Duration {
	next := e.readingSchedule.recordDueReadings(e, until)
	if e.timeline != nil {
		next = min(next, e.timeline.closeDueSteps(until))
	}
	return next
}

// isIdle reports whether nothing is in flight, and no request will start at or after from.
func (e *engine) isIdle(from time.Duration) bool {
	for _, g := range e.groups {
		if g.remaining > 0 && from < e.cfg.Duration {
			return false
		}
	}
	return !e.isBusy()
}

// isBusy reports whether anything other than health probes is in flight. An abandoned attempt
// in a queue has no attempt record, but retains an idempotency record.
func (e *engine) isBusy() bool {
	return e.requests.countLiveRecords() > 0 || e.attempts.countLiveRecords() > e.probeCount || e.idempotency.countLiveRecords() > 0 || e.refusalWorkers > 0
}

// finalize completes and returns the record.
func (e *engine) finalize() *Record {
	r := e.record
	for _, g := range e.groups {
		r.End = max(r.End, g.record.LastEnded)
		if g.remaining > 0 {
			r.End = max(r.End, e.cfg.Duration)
		}
	}
	for _, svc := range e.services {
		r.End = max(r.End, svc.lastWorkEnd)
	}
	if e.isBusy() { // even with an empty timer queue: an outage may end after the run
		r.End = 2 * e.cfg.Duration
	}
	r.Events = e.events
	e.recordReadings(r.End)
	r.Readings = e.readingSchedule.finish(e, r.End)
	if e.timeline != nil {
		r.Timeline = e.timeline.finish(e.now, r.End)
		r.Lanes = e.lanes.finish()
	}
	for _, g := range e.groups {
		g.finish()
	}
	finalizeServices(e, r.End)
	return r
}
