package sim

import "time"

// serviceStats contains the counters of a service's replicas. It does not affect the simulation.
type serviceStats struct {
	record      *ServiceRecord
	probeRecord ServiceRecord // counters of health probes, which are excluded from record
	queued      gauge         // attempts that wait for a worker or a core, excluding health probes

	servedInTime, servedLate  int64
	work, wasted, refusalWork float64       // worker time of completed work, in nanoseconds
	lastWorkEnd               time.Duration // when work other than a probe last ended
	distributedArrivals       int64         // arrivals already included in replica.expectedArrivals
}

// gauge tracks a level, its maximum over the run (peak), and its maximum in the current timeline step (stepPeak).
type gauge struct{ level, peak, stepPeak int }

func (g *gauge) increment() {
	g.level++
	if g.level > g.stepPeak {
		g.stepPeak = g.level
		g.peak = max(g.peak, g.level)
	}
}

// selectRecord returns probeRecord if a is a health probe, and otherwise record.
func (s *serviceStats) selectRecord(a *attempt) *ServiceRecord {
	if a.hasFlag(isProbe) {
		return &s.probeRecord
	}
	return s.record
}

// countResponse increments servedInTime if result is that of a served attempt. If a is abandoned, it instead increments
// servedLate and adds busyTime to wasted.
func (s *serviceStats) countResponse(a *attempt, result outcome, busyTime time.Duration) {
	switch {
	case result != succeeded && result != errored && result != permanentError:
	case a.hasFlag(abandoned):
		s.servedLate++
		s.wasted += float64(busyTime)
	default:
		s.servedInTime++
	}
}

// updateExpectedArrivals divides the arrivals since the last resize evenly among the active replicas.
func (svc *service) updateExpectedArrivals() {
	var arrived int64
	for i := range svc.getStartedReplicas() {
		arrived += svc.replicas[i].arrived
	}
	for i := range svc.size {
		svc.replicas[i].expectedArrivals += float64(arrived-svc.distributedArrivals) / float64(svc.size)
	}
	svc.distributedArrivals = arrived
}

// finalizeServices completes the service records of e, including the work in progress at the time end.
func finalizeServices(e *engine, end time.Duration) {
	for id := uint32(1); id <= e.attempts.maxID; id++ {
		a := e.attempts.get(id)
		if a.hasFlag(isProbe) && (a.stage == queued || a.hasWorker()) {
			e.replicas[a.replica].service.record.Inside--
		} else if a.hasWorker() {
			r := e.replicas[a.replica]
			busyTime := float64(r.computeBusyTime(id, a, end))
			r.service.work += busyTime
			if a.hasFlag(abandoned) {
				r.service.wasted += busyTime
			}
		}
	}
	for _, svc := range e.services {
		svc.finalize()
	}
}

func (svc *service) finalize() {
	const second = float64(time.Second)
	record := svc.record
	record.Work = (svc.work + svc.refusalWork) / second
	record.WastedWork = svc.wasted / second
	record.RefusalWork = svc.refusalWork / second
	record.PeakQueue = int64(svc.queued.peak)
	svc.updateExpectedArrivals()
	busiest := &svc.replicas[0]
	for i := range svc.getStartedReplicas() {
		r := &svc.replicas[i]
		record.Inside += int64(r.countAttemptsInSystem())
		if r.arrived > busiest.arrived {
			busiest = r
		}
	}
	record.Imbalance = 1
	if busiest.expectedArrivals > 0 {
		record.Imbalance = float64(busiest.arrived) / busiest.expectedArrivals
	}
}
