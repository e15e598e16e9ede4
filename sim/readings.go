package sim

import (
	"cmp"
	"slices"
	"time"

	"example.com/retrystorm/internal/engine/timeseries"
	"example.com/retrystorm/strategies"
)

// Disturbance is an incident or a timed change.
type Disturbance struct {
	Incident bool
	// The disturbance starts at From, has its maximum effect until To, and has no effect from Until. For a change, To and Until are
	// both Change.At + Change.Over.
	From, To, Until time.Duration
}

// Disturbances lists the incidents of every service and the timed changes, sorted by From.
// A staggered incident lasts until it ends on its last replica.
func (c *Config) Disturbances() []Disturbance {
	var all []Disturbance
	for _, s := range c.Services() {
		replicas := c.StartingReplicas(&s)
		for _, in := range s.Incidents {
			lastStart := strategies.Saturate(float64(in.Stagger) * float64(in.Replicas.CountReplicas(replicas)-1))
			to := in.At + min(lastStart, 2*MaxDuration) + in.For
			all = append(all, Disturbance{Incident: true, From: in.At, To: to, Until: to + in.Recover})
		}
	}
	for _, change := range c.Changes {
		if change.isInitial() {
			continue // equivalent to setting the key in the config
		}
		all = append(all, Disturbance{From: change.At, To: change.At + change.Over, Until: change.At + change.Over})
	}
	slices.SortStableFunc(all, func(a, b Disturbance) int { return cmp.Compare(a.From, b.From) })
	return all
}

// readingSchedule schedules and records the readings of a run. They are evenly spaced, with a shorter interval at the start and
// after each disturbance, so that a recovery time is accurate to 2%.
type readingSchedule struct {
	out      *timeseries.Readings // points into the record, so that Options.Check can read it
	next     time.Duration
	duration time.Duration
	exact    []time.Duration // future times that require a reading, sorted
	ends     []time.Duration // the subset of exact at which a disturbance ends
	endCount int             // initial length of ends
	lastEnd  time.Duration
	evenStep time.Duration
	// The interval between readings is the time since lastEnd divided by resolution.
	resolution time.Duration
}

const (
	// Config.Duration has one evenly spaced reading per requestsPerReading, clamped to the min and max below.
	requestsPerReading = 500
	minEvenReadings    = 120
	maxEvenReadings    = 2000

	initialResolution     = 5
	maxResolution         = 50
	maxFullResolutionEnds = 10  // with more disturbances, resolution is reduced in proportion
	maxExactDisturbances  = 500 // maximum number of disturbances with exact readings
	maxRateSteps          = 20  // maximum length of a Rate whose steps have exact readings
	herdReadings          = 24  // initial capacity, typical of a small herd
)

func newReadingSchedule(e *engine) readingSchedule {
	duration := e.cfg.Duration
	s := readingSchedule{out: &e.record.Readings, duration: duration, resolution: initialResolution, exact: []time.Duration{duration / 2, duration / 4 * 3, duration}}
	disturbances := e.cfg.Disturbances()
	for _, d := range disturbances[:min(len(disturbances), maxExactDisturbances)] {
		s.exact = append(s.exact, d.From, d.To)
		s.ends = append(s.ends, d.To)
	}
	span := cmp.Or(e.opts.ReadingSpan, duration)
	for at := span; at < duration; at += span {
		s.exact = append(s.exact, at/2, at/4*3, at)
	}
	var requests float64
	capacity := herdReadings
	for _, g := range e.groups {
		requests += g.cfg.Rate.Requests(span)
		s.addRateSteps(g.cfg.Rate)
		s.exact = append(s.exact, g.cfg.Start)
		if g.cfg.Arrival != Herd {
			capacity = 2 * minEvenReadings
		}
	}
	s.evenStep = span / time.Duration(min(max(requests/requestsPerReading, minEvenReadings), maxEvenReadings))
	slices.Sort(s.exact)
	slices.Sort(s.ends)
	s.endCount = len(s.ends)

	s.out.At = make([]time.Duration, 0, capacity)
	s.out.Held = make([]int64, 0, capacity)
	s.out.Groups = make([]timeseries.GroupReadings, len(e.groups))
	for i, g := range e.groups {
		g.readings = &s.out.Groups[i]
		g.readings.Series = make([]timeseries.GroupReading, 0, capacity)
	}
	s.out.Services = make([][]timeseries.ServiceReading, len(e.services))
	for i := range s.out.Services {
		s.out.Services[i] = make([]timeseries.ServiceReading, 0, capacity)
	}
	return s
}

// addRateSteps adds an exact reading at each step of rate, and treats each decrease as the end of a disturbance.
func (s *readingSchedule) addRateSteps(rate Rate) {
	for i := 1; i < len(rate) && len(rate) <= maxRateSteps; i++ {
		s.exact = append(s.exact, rate[i].From)
		if rate[i].PerSecond < rate[i-1].PerSecond {
			s.ends = append(s.ends, rate[i].From)
		}
	}
}

// advance sets next to the time of the following reading.
func (s *readingSchedule) advance() {
	for len(s.ends) > 0 && s.ends[0] <= s.next {
		s.lastEnd = s.ends[0]
		s.resolution = max(1, maxResolution*maxFullResolutionEnds/time.Duration(max(maxFullResolutionEnds, s.endCount)))
		s.ends = s.ends[1:]
	}
	for len(s.exact) > 0 && s.exact[0] <= s.next {
		s.exact = s.exact[1:]
	}
	minStep := min(time.Millisecond, s.duration/4000)
	step := min(s.evenStep, max((s.next-s.lastEnd)/s.resolution, minStep))
	s.next += max(step, 1)
	if len(s.exact) > 0 {
		s.next = min(s.next, s.exact[0])
	}
}

// recordDueReadings records the readings due at or before until, and returns the time of the next one.
func (s *readingSchedule) recordDueReadings(e *engine, until time.Duration) time.Duration {
	// State is constant between events. If remaining is 0 in every group, only the first and last reading of such an interval are
	// recorded.
	sparse := !slices.ContainsFunc(e.groups, func(g *group) bool { return g.remaining > 0 })
	for first := true; s.next <= until; first = false {
		at := s.next
		if at > s.duration && allGroupsHaveRemainingRequests(e.groups) {
			return strategies.Forever // the verdict uses no later readings
		}
		exact := len(s.exact) > 0 && s.exact[0] == at
		s.advance()
		if !sparse || first || exact || s.next > until {
			s.recordReading(e, at)
		}
	}
	return s.next
}

func allGroupsHaveRemainingRequests(groups []*group) bool {
	return !slices.ContainsFunc(groups, func(g *group) bool { return g.remaining == 0 })
}

func (s *readingSchedule) recordReading(e *engine, at time.Duration) {
	var elapsed time.Duration
	if n := len(s.out.At); n > 0 {
		elapsed = at - s.out.At[n-1]
	}
	s.out.At = append(s.out.At, at)
	s.out.Held = append(s.out.Held, e.blockedCount)
	for _, g := range e.groups {
		g.readings.Continuing = g.remaining > 0
		g.appendReading(s.out.At, g.remaining > 0 && at >= s.duration)
	}
	for i, svc := range e.services {
		s.out.Services[i] = append(s.out.Services[i], svc.sampleCounters(at, elapsed))
	}
}

// sampleCounters returns the service's reading at the time at. elapsed is the time since the previous reading.
func (svc *service) sampleCounters(at, elapsed time.Duration) timeseries.ServiceReading {
	r := svc.record
	reading := timeseries.ServiceReading{Arrived: r.Arrived, Shed: r.Refused + r.Throttled + r.Dropped + r.Lost + r.Cancelled, Crashes: r.Crashes,
		Work: (svc.work + svc.refusalWork) / float64(time.Second), WastedWork: svc.wasted / float64(time.Second),
		Queued: int64(svc.queued.level), Cleared: at}
	for k := range r.Calls {
		reading.Stopped += r.Calls[k].Failed[BreakerOpen] + r.Calls[k].Failed[ClientThrottle]
	}
	var saturated, activeReplicas float64
	balancers := float64(svc.countActiveBalancers())
	for i := range svc.getStartedReplicas() {
		replica := &svc.replicas[i]
		cleared, occupied := replica.queue.sampleBacklog(at)
		if replica.cpu != nil {
			coresCleared, coresOccupied := replica.cpu.runQueue.sampleBacklog(at)
			cleared = min(cleared, coresCleared)
			occupied = max(occupied, coresOccupied)
		}
		reading.Cleared = min(reading.Cleared, cleared)
		var callerFraction float64 // fraction of balancers that route to the replica
		if occupied > 0 {          // even if it is out of rotation, since panic mode still routes to it
			callerFraction = 1
		} else if svc.rotation.members.contains(i) {
			callerFraction = max(1-float64(replica.ejectedBy)/balancers, 0)
		}
		activeReplicas += callerFraction
		saturated += float64(occupied)
	}
	reading.Replicas = activeReplicas
	if activeReplicas > 0 {
		reading.Saturation = saturated / activeReplicas / float64(max(elapsed, 1))
	}
	return reading
}

// finish returns the readings. If a group has remaining = 0 (a herd or a batch), it appends a reading 1 ns after end.
func (s *readingSchedule) finish(e *engine, end time.Duration) timeseries.Readings {
	if !allGroupsHaveRemainingRequests(e.groups) {
		s.recordReading(e, max(end, s.out.At[len(s.out.At)-1])+1)
	}
	return *s.out
}
