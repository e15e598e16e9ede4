package sim

import "time"

// poisson generates the arrivals of a Poisson process with a piecewise constant rate. Each occurs when the integral
// of the rate since the previous one reaches an exponential draw. Arrivals are drawn in batches, for speed.
type poisson struct {
	next, drawn uint // batch[next:drawn] is not scheduled yet
	batch       [batchSize]timer

	gaps      sampler       // interarrival times at one arrival per second
	last      time.Duration // time of the latest arrival drawn
	nextStep  int
	perSecond float64
	stepEnd   time.Duration
	exhausted bool // the next arrival is at or after Config.Duration
}

func (g *group) startPoisson(name string) {
	g.poisson = &poisson{last: g.cfg.Start, stepEnd: g.cfg.Start}
	g.poisson.gaps.init(Time{Dist: Exponential, Mean: time.Second}, g.e.seed, name+" gaps")
	g.schedulePoissonArrival()
}

// schedulePoissonArrival sets the timer for the next arrival, if there is one.
func (g *group) schedulePoissonArrival() {
	p := g.poisson
	if p.next == p.drawn && !g.drawArrivals() {
		return
	}
	g.e.timers.pushSeriesTimer(arrivalSeries, p.batch[p.next%batchSize])
	p.next++
}

// drawArrivals refills the batch, and reports whether it contains any arrival.
//
//go:noinline
func (g *group) drawArrivals() bool {
	p, duration := g.poisson, g.e.cfg.Duration
	if p.exhausted {
		return false
	}
	p.gaps.refill()
	at, n := p.last, 0
	for ; n < batchSize; n++ {
		gap := p.gaps.batch[batchSize-1-n]
		if gap >= p.computeStepRemainder(at) {
			at, gap = g.advanceRateSteps(at, gap)
		}
		at += time.Duration(gap/p.perSecond + 0.5)
		if at >= duration {
			p.exhausted = true
			break
		}
		var instance uint32
		if g.cfg.Count > 1 {
			instance = g.arrivals.Uint32N(uint32(g.cfg.Count))
		}
		p.batch[n] = newTimer(at, beginRequest, g.index, instance)
	}
	p.last = at
	p.next, p.drawn = 0, uint(n)
	return n > 0
}

// computeStepRemainder returns the integral of the rate over [from, stepEnd).
func (p *poisson) computeStepRemainder(from time.Duration) float64 {
	return float64(float64(p.stepEnd-from) * p.perSecond)
}

// advanceRateSteps advances from the time at to the rate step that contains the next arrival. It returns a time in that step,
// and the remainder of gap.
func (g *group) advanceRateSteps(at time.Duration, gap float64) (time.Duration, float64) {
	p, steps := g.poisson, g.cfg.Rate
	for gap >= p.computeStepRemainder(at) {
		if p.nextStep == len(steps) {
			p.perSecond = 1
			return g.e.cfg.Duration, 0
		}
		gap -= p.computeStepRemainder(at)
		step := steps[p.nextStep]
		p.nextStep++
		at = max(at, step.From)
		p.perSecond = step.PerSecond
		p.stepEnd = g.e.cfg.Duration
		if p.nextStep < len(steps) {
			p.stepEnd = steps[p.nextStep].From
		}
		p.stepEnd = max(p.stepEnd, at)
	}
	return at, gap
}
