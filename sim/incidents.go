package sim

import (
	"cmp"
	"math"
	"slices"
	"time"

	"example.com/retrystorm/strategies"
)

// condition contains the current effects of incidents and crashes on a replica.
type condition struct {
	downUntil        time.Duration
	nextChange       time.Duration
	baseErrors       float64
	incidents        []Incident // active incidents, with At resolved for this replica
	pendingIncidents []uint16   // indices in Service.Incidents of those that have not started, sorted by start; read-only
	current          impairment
	impaired         bool // an incident is active, or the replica is down
	recovering       bool // an incident is in its Recover phase, so current depends on the time
}

type impairment struct{ capacity, slowdown, refuse, errors float64 }

// getImpairment returns the impairment at the time now.
func (c *condition) getImpairment(now time.Duration) *impairment {
	if c.recovering {
		c.updateImpairment(now)
	}
	return &c.current
}

func (c *condition) updateImpairment(now time.Duration) {
	worst := impairment{capacity: 1, slowdown: 1, errors: c.baseErrors}
	for i := range c.incidents {
		in := &c.incidents[i]
		interpolate := func(value, normal float64) float64 {
			return value + float64((normal-value)*in.computeRecoveredFraction(now))
		}
		worst.capacity = min(worst.capacity, interpolate(in.Capacity, 1))
		worst.slowdown = max(worst.slowdown, interpolate(in.Slowdown, 1))
		worst.refuse = max(worst.refuse, interpolate(in.Refuse, 0))
		worst.errors = max(worst.errors, interpolate(in.Errors, c.baseErrors))
	}
	if now < c.downUntil {
		worst.capacity = 0
		worst.refuse = 1
	}
	c.current = worst
}

// computeRecoveredFraction returns the elapsed fraction of in.Recover at the time now, from 0 to 1.
func (in *Incident) computeRecoveredFraction(now time.Duration) float64 {
	since := now - in.At - in.For
	if since <= 0 {
		return 0
	}
	return min(1, float64(since)/float64(max(in.Recover, 1)))
}

// resolveForReplica returns the incident with At shifted for replicaIndex, and whether it applies to that replica.
// An incident without Replicas and Stagger also applies to replicas added during the run.
func (in *Incident) resolveForReplica(replicaIndex, initialReplicas int) (resolved Incident, applies bool) {
	resolved = *in
	resolved.At = in.computeStartTime(replicaIndex)
	return resolved, in.Replicas == ReplicaSubset{} && in.Stagger == 0 || replicaIndex < in.Replicas.CountReplicas(initialReplicas)
}

// computeStartTime returns the incident's start time on the replica at replicaIndex.
func (in *Incident) computeStartTime(replicaIndex int) time.Duration {
	return in.At + min(strategies.Saturate(float64(in.Stagger)*float64(replicaIndex)), 2*MaxDuration+1)
}

// sortIncidents returns the indices of incidents, sorted by start time on the replica at replicaIndex.
// It reuses previous, the order for another replica or nil, if that order is also valid for this one.
func sortIncidents(incidents []Incident, replicaIndex int, previous []uint16) []uint16 {
	compareStart := func(a, b uint16) int {
		return cmp.Compare(incidents[a].computeStartTime(replicaIndex), incidents[b].computeStartTime(replicaIndex))
	}
	if len(previous) == len(incidents) && slices.IsSortedFunc(previous, compareStart) {
		return previous
	}
	order := make([]uint16, len(incidents))
	for i := range order {
		order[i] = uint16(i)
	}
	slices.SortFunc(order, compareStart)
	return order
}

// updateActiveIncidents activates the pending incidents that have started, and removes those that have ended.
// It returns the start time of the next pending incident, or Forever.
func (r *replica) updateActiveIncidents(now time.Duration) time.Duration {
	nextStart := strategies.Forever
	for ; len(r.pendingIncidents) > 0; r.pendingIncidents = r.pendingIncidents[1:] {
		in, applies := r.cfg.Incidents[r.pendingIncidents[0]].resolveForReplica(r.index, r.service.initialSize)
		if !applies {
			continue
		}
		if in.At > now {
			nextStart = in.At
			break
		}
		if in.At == now {
			r.cacheFill = 0
		}
		r.incidents = append(r.incidents, in)
	}
	r.incidents = slices.DeleteFunc(r.incidents, func(in Incident) bool { return now >= in.At+in.For+in.Recover })
	return nextStart
}

// updateCondition recomputes the replica's condition and pool sizes, and sets the timer for their next change.
func (r *replica) updateCondition() {
	now := r.e.now
	next := r.updateActiveIncidents(now)
	addChangeTime := func(at time.Duration) {
		if at > now {
			next = min(next, at)
		}
	}
	fullSize := r.cfg.PoolSize()
	if r.cpu != nil {
		r.workers.resize(math.Ceil(fullSize), now)
		fullSize = float64(r.cfg.Cores)
	}
	size := fullSize
	r.recovering = false
	r.baseErrors = r.cfg.Errors
	for i := range r.incidents {
		in := &r.incidents[i]
		end := in.At + in.For
		addChangeTime(end)
		addChangeTime(end + in.Recover)
		if now >= end {
			r.recovering = true
			addChangeTime(in.findNextResizeTime(fullSize, now))
		}
		size = min(size, in.computePoolSize(fullSize, now))
	}
	if r.isDown() {
		addChangeTime(r.downUntil)
		size = 0
	} else if r.health.killed {
		r.health.killed = false
		r.updateRotation()
	}
	r.impaired = len(r.incidents) > 0 || r.isDown()
	r.updateImpairment(now)
	r.resizeBottleneckPool(size)
	r.getBottleneckPool().refusesAll = slices.ContainsFunc(r.incidents, func(in Incident) bool { return in.Refuse == 1 && now < in.At+in.For })
	if next != r.nextChange && next != strategies.Forever {
		r.e.setTimer(next-now, updateReplica, r.id, 0)
	}
	r.nextChange = next
	r.dispatchWork()
}

func (r *replica) resizeBottleneckPool(size float64) {
	p := r.getBottleneckPool()
	cooldownEnd := p.cooldownEnd
	p.resize(size, r.e.now)
	if p.cooldownEnd != cooldownEnd {
		r.scheduleCooldownEnd(p)
	}
	if r.cpu != nil && r.isDown() {
		r.workers.resize(0, r.e.now)
	}
}

// computeRecoveryStep returns the increment, in workers, by which a pool of the given size grows during Recover.
func computeRecoveryStep(size float64) float64 {
	if size < 10 {
		return 0.125
	}
	return max(1, math.Floor(size/100_000))
}

// computePoolSize returns size as reduced by the incident at the time now. It is size x Capacity during For, and increases in
// discrete steps during Recover.
func (in *Incident) computePoolSize(size float64, now time.Duration) float64 {
	minSize := scalePoolSize(size, in.Capacity)
	ramp := scalePoolSize(size, in.Capacity+float64((1-in.Capacity)*in.computeRecoveredFraction(now)))
	if ramp == size {
		return size
	}
	step := min(computeRecoveryStep(size), 1)
	return max(minSize, math.Floor(ramp/step+roundingError)*step)
}

// findNextResizeTime returns the time after now at which the pool next grows during Recover, or 0 if it has reached size.
func (in *Incident) findNextResizeTime(size float64, now time.Duration) time.Duration {
	current := in.computePoolSize(size, now)
	if current == size {
		return 0
	}
	if size >= unlimitedWorkers {
		return now + 1
	}
	step := computeRecoveryStep(size)
	unit := min(step, 1)
	fraction := ((math.Floor(current/unit)*unit+step)/size - in.Capacity) / (1 - in.Capacity)
	return max(now+1, in.At+in.For+strategies.Saturate(math.Ceil(float64(fraction*float64(in.Recover))-1e-3)))
}
