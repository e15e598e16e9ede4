package sim

import (
	"math"
	"time"
)

// autoscaler contains a service's usage since the last evaluation, and its pending scale-ups.
type autoscaler struct {
	workers, cores                  usage
	pendingWorkers, pendingReplicas int // targets of the latest scale-ups until Lag has elapsed; otherwise 0
}

// usage accumulates the busy time of the workers or cores of all replicas.
type usage struct {
	busy      int
	busyTime  float64 // in nanoseconds, since the last evaluation
	updatedAt time.Duration
}

func (u *usage) recordBusyWorkers(busy int, now time.Duration) {
	u.busyTime += float64(float64(u.busy) * float64(now-u.updatedAt))
	u.updatedAt = now
	u.busy += busy
}

// computeRequiredSize returns the pool size at which utilisation from the last evaluation to now equals a.Target. It resets
// busyTime.
func (u *usage) computeRequiredSize(a *Autoscale, now time.Duration) float64 {
	u.recordBusyWorkers(0, now)
	needed := u.busyTime / float64(a.Every) / a.Target
	u.busyTime = 0
	return needed
}

func (svc *service) scheduleScaling() {
	svc.e.setTimer(svc.cfg.Autoscale.Every, evaluateScaling, svc.index, 0)
}

// evaluateScaling schedules a scale-up of workers, up to Autoscale.Max, and then of replicas for the remaining load.
func (svc *service) evaluateScaling() {
	e, a, s := svc.e, svc.cfg.Autoscale, &svc.autoscaler
	roundUpToLimit := func(limit int, needed float64) int { return int(min(float64(limit), math.Ceil(needed-roundingError))) }
	replicas := max(svc.size, s.pendingReplicas)
	perReplica := max(svc.cfg.PoolSize(), float64(s.pendingWorkers))
	needed := s.workers.computeRequiredSize(a, e.now)
	if desired := roundUpToLimit(a.Max, needed/float64(replicas)); min(float64(desired), needed/float64(replicas)-roundingError) > perReplica {
		s.pendingWorkers = desired
		perReplica = float64(desired)
		e.setTimer(a.Lag, addWorkers, svc.index, uint32(desired))
	}
	canGrow := perReplica < float64(a.Max)
	if svc.cfg.Cores > 0 {
		needed = s.cores.computeRequiredSize(a, e.now)
		perReplica = float64(svc.cfg.Cores)
	}
	if desired := roundUpToLimit(a.MaxReplicas, needed/perReplica); desired > replicas {
		s.pendingReplicas = desired
		replicas = desired
		e.setTimer(a.Lag, addReplicas, svc.index, uint32(desired))
	}
	if canGrow || replicas < a.MaxReplicas || len(e.changes.scheduledMax) > 0 {
		svc.scheduleScaling()
	}
}

func (svc *service) addWorkers(n int) {
	if n == svc.autoscaler.pendingWorkers {
		svc.autoscaler.pendingWorkers = 0
	}
	if float64(n) > svc.cfg.PoolSize() {
		svc.cfg.Workers = n
		svc.cfg.Throughput = 0
	}
	svc.reconfigure()
}

func (svc *service) addReplicas(n int) {
	if n == svc.autoscaler.pendingReplicas {
		svc.autoscaler.pendingReplicas = 0
	}
	svc.cfg.Replicas = max(svc.cfg.Replicas, n)
	svc.reconfigure()
}
