package sim

import (
	"math"
	"time"

	"example.com/retrystorm/strategies"
)

// pool counts a replica's workers or cores. A non-integer size adds a fractional worker, which is acquired last,
// works at full speed, and has a cooldown after each attempt that limits its utilisation to fraction.
type pool struct {
	busy        int
	allowed     int // current maximum of busy
	integerSize int
	usage       *usage // nil without autoscaling

	fraction       float64
	fractionalBusy bool          // the fractional worker is acquired
	cooldownEnd    time.Duration // end of the fractional worker's latest cooldown

	availableTime float64 // worker time in nanoseconds in the current timeline step, up to accumulatedAt
	accumulatedAt time.Duration
	refusesAll    bool // the replica refuses every arrival, so availableTime does not grow
}

func (p *pool) hasFreeWorker() bool { return p.busy < p.allowed }

// accumulateAvailableTime adds the worker time from accumulatedAt to now to availableTime.
func (p *pool) accumulateAvailableTime(now time.Duration) {
	if !p.refusesAll {
		p.availableTime += (float64(p.integerSize) + p.fraction) * float64(now-p.accumulatedAt)
	}
	p.accumulatedAt = now
}

const roundingError = 1e-9

// roundIfNearInteger rounds x if it is within roundingError of a positive integer, such as 100 x 0.29 in floating point.
func roundIfNearInteger(x float64) float64 {
	if integer := math.Round(x); math.Abs(x-integer) < roundingError && integer > 0 {
		return integer
	}
	return x
}

// unlimitedWorkers is the size of a pool that has no limit.
const unlimitedWorkers = float64(strategies.Unlimited)

// scalePoolSize returns size x fraction. An unlimited pool stays unlimited unless fraction is 0.
func scalePoolSize(size, fraction float64) float64 {
	if size >= unlimitedWorkers && fraction > 0 {
		return size
	}
	return roundIfNearInteger(float64(size * fraction))
}

// resize sets the pool size to size at the time now. An active cooldown is scaled to the new fraction.
func (p *pool) resize(size float64, now time.Duration) {
	p.accumulateAvailableTime(now)
	integer, fraction := math.Modf(size)
	if fraction == 0 {
		p.cooldownEnd = 0
	} else if p.cooldownEnd > now && fraction != p.fraction {
		p.cooldownEnd = now + strategies.Saturate(float64(p.cooldownEnd-now)*p.fraction/fraction)
	}
	p.integerSize = strategies.Unlimited
	if size < unlimitedWorkers {
		p.integerSize = int(integer)
	}
	p.fraction = fraction
	p.updateAllowedWorkers(now)
}

// updateAllowedWorkers recomputes allowed, which includes the fractional worker unless it is in cooldown.
func (p *pool) updateAllowedWorkers(now time.Duration) {
	p.allowed = p.integerSize
	if p.fraction > 0 && now >= p.cooldownEnd {
		p.allowed++
	}
}

// acquire acquires a free worker at the time now, and reports whether it is the fractional worker.
func (p *pool) acquire(now time.Duration) (isFractional bool) {
	if p.usage != nil {
		p.usage.recordBusyWorkers(1, now)
	}
	p.busy++
	if p.busy <= p.integerSize || p.fractionalBusy {
		return false
	}
	p.fractionalBusy = true
	return true
}

// getBottleneckPool returns the pool that limits throughput and that Incident.Capacity scales: cpu.cores if configured, or else
// workers.
func (r *replica) getBottleneckPool() *pool {
	if r.cpu != nil {
		return &r.cpu.cores
	}
	return &r.workers
}

// releaseWorker returns a worker or core to p. For the fractional one, busyTime determines the cooldown.
func (r *replica) releaseWorker(p *pool, isFractional bool, busyTime time.Duration) {
	if p.usage != nil {
		p.usage.recordBusyWorkers(-1, r.e.now)
	}
	p.busy--
	if isFractional {
		r.startCooldown(p, busyTime)
	}
}

//go:noinline
func (r *replica) startCooldown(p *pool, busyTime time.Duration) {
	p.fractionalBusy = false
	if p.fraction > 0 {
		p.cooldownEnd = r.e.now + strategies.Saturate(float64(busyTime)*(1-p.fraction)/p.fraction)
		p.updateAllowedWorkers(r.e.now)
		r.scheduleCooldownEnd(p)
	}
}

func (r *replica) scheduleCooldownEnd(p *pool) {
	if p.cooldownEnd > r.e.now {
		r.e.setTimer(p.cooldownEnd-r.e.now, endCooldown, r.id, 0)
	}
}

func (r *replica) endCooldown() {
	r.getBottleneckPool().updateAllowedWorkers(r.e.now)
	r.dispatchWork()
}
