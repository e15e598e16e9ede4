package verdict

import (
	"slices"
	"time"

	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

// SLO is the service level objective.
type SLO struct {
	SuccessRate float64
	Latency     time.Duration // 0 means auto; any other value must equal the run's sim.Options.SlowAfter
}

// Judge computes the verdicts of runs. It uses only the scenario's SLO, disturbance times and closed client count.
type Judge struct {
	config      *sim.Config
	slo         SLO
	errorBudget float64 // the fraction of requests that may violate the SLO; positive, so that its logarithm is finite
	duration    time.Duration

	incidents, changes []sim.Disturbance
	surges             []span          // the intervals in which a group's rate is above its minimum, or that follow a cold start
	trafficDrops       []time.Duration // sorted, as are disturbanceEnds and disturbanceEdges
	disturbanceEnds    []time.Duration // the end times of incidents (at + for) and changes, and trafficDrops
	disturbanceEdges   []time.Duration // disturbanceEnds, and the starts of incidents, changes and surges
	isRequired         []bool          // for each service, whether a chain of required calls reaches it
	closedClients      int64           // the number of closed clients, each of which may have one attempt queued indefinitely
}

// span is a time interval.
type span struct{ from, to time.Duration }

func (s span) overlapsSpan(other span) bool { return s.from < other.to && other.from < s.to }

// NewJudge returns a Judge that evaluates runs of cfg against slo.
func NewJudge(cfg *sim.Config, slo SLO) *Judge { return newJudge(cfg, slo, cfg.Duration) }

// newJudge returns a Judge for cfg and slo. duration is that of the original scenario, and is less than cfg.Duration in a
// continuation.
func newJudge(cfg *sim.Config, slo SLO, duration time.Duration) *Judge {
	j := &Judge{config: cfg, slo: slo, errorBudget: max(1-slo.SuccessRate, 1e-12), duration: duration}
	for _, g := range append([]sim.Group{{Clients: cfg.Clients}}, cfg.Background...) {
		if g.Arrival == sim.Closed {
			j.closedClients += int64(g.Count)
		}
		if g.Start > 0 && g.Arrival != sim.Herd && g.Requests == strategies.Unlimited {
			j.surges = append(j.surges, span{g.Start, strategies.Forever})
		}
		j.addSurgesAndDrops(g.Rate)
	}
	// A cold cache is treated as a surge from time 0, so the run has no undisturbed start.
	if slices.ContainsFunc(cfg.Services(), func(s sim.Dependency) bool { return s.WarmUp != nil && s.WarmUp.StartsCold }) {
		j.surges = append(j.surges, span{0, strategies.Forever})
	}
	j.isRequired = markRequiredServices(cfg.Services())
	var starts, ends []time.Duration
	for _, d := range cfg.Disturbances() {
		if d.Incident {
			j.incidents = append(j.incidents, d)
		} else {
			j.changes = append(j.changes, d)
		}
		starts, ends = append(starts, d.From), append(ends, d.To)
	}
	for _, surge := range j.surges {
		starts = append(starts, surge.from)
	}
	slices.Sort(j.trafficDrops)
	j.disturbanceEnds = slices.Sorted(slices.Values(slices.Concat(ends, j.trafficDrops)))
	j.disturbanceEdges = slices.Sorted(slices.Values(slices.Concat(starts, j.disturbanceEnds)))
	return j
}

// markRequiredServices reports for each of services whether its failures can fail a client's request.
func markRequiredServices(services []sim.Dependency) []bool {
	isRequired := make([]bool, len(services))
	var markService func(index int)
	markService = func(index int) {
		isRequired[index] = true
		for _, call := range services[index].Calls {
			callee := slices.IndexFunc(services, func(s sim.Dependency) bool { return s.Name == call.To })
			if !call.Optional && !isRequired[callee] {
				markService(callee)
			}
		}
	}
	markService(0)
	return isRequired
}

func (j *Judge) addSurgesAndDrops(rate sim.Rate) {
	rate = trimRate(rate, j.duration)
	var minRate, maxSinceDrop float64
	for _, step := range rate {
		if step.PerSecond > 0 && (minRate == 0 || step.PerSecond < minRate) {
			minRate = step.PerSecond
		}
	}
	inSurge := false
	for _, step := range rate {
		if step.PerSecond*trafficStepFactor < maxSinceDrop {
			j.trafficDrops = append(j.trafficDrops, step.From)
			maxSinceDrop = 0
		}
		maxSinceDrop = max(maxSinceDrop, step.PerSecond)
		isHigh := step.PerSecond > minRate*trafficStepFactor
		if isHigh && !inSurge {
			j.surges = append(j.surges, span{step.From, strategies.Forever})
		} else if inSurge && !isHigh {
			j.surges[len(j.surges)-1].to = step.From
		}
		inSurge = isHigh
	}
}

func (j *Judge) hasIncidentBefore(at time.Duration) bool {
	return len(j.incidents) > 0 && j.incidents[0].From < at
}

// hasIncidentAt reports whether an incident is active at the time at.
func (j *Judge) hasIncidentAt(at time.Duration) bool { return j.hasIncidentDuring(span{at, at}) }

// hasIncidentDuring reports whether an incident, including its recovery ramp, overlaps s.
func (j *Judge) hasIncidentDuring(s span) bool {
	return slices.ContainsFunc(j.incidents, func(in sim.Disturbance) bool { return in.From < s.to && in.Until >= s.from })
}

// findLastTimeBefore returns the last element of times that is less than limit, or 0. times must be sorted.
func findLastTimeBefore(times []time.Duration, limit time.Duration) time.Duration {
	if i, _ := slices.BinarySearch(times, limit); i > 0 {
		return times[i-1]
	}
	return 0
}

// findSettlingStart returns the start of the last settlingRatio of the time up to end. The effect of a later disturbance cannot
// be measured.
func findSettlingStart(end time.Duration) time.Duration {
	return end - scaleDuration(end, settlingRatio)
}

func scaleDuration(d time.Duration, factor float64) time.Duration {
	return time.Duration(float64(d) * factor)
}
