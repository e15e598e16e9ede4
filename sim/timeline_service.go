package sim

import (
	"time"

	"example.com/retrystorm/internal/engine/timeseries"
)

const maxReplicaRows = 24

func (t *timeline) addServiceSeries(out *timeseries.ServiceTimeline, svc *service) {
	out.Name = svc.name
	t.addSeries(&out.Arrived, aggregateDelta, newCounterReader(&svc.record.Arrived))
	t.addSeries(&out.Useful, aggregateDelta, newCounterReader(&svc.servedInTime))
	t.addSeries(&out.Wasted, aggregateDelta, newCounterReader(&svc.servedLate))
	t.addSeries(&out.Queue, aggregateMax, func(time.Duration) float64 { return readAndResetCounter(&svc.queued.stepPeak, svc.queued.level) })
	t.addSeries(&out.Busy, aggregateLast, newSumReader(svc.replicas, func(r *replica, _ time.Duration) float64 { return float64(r.getBottleneckPool().busy) }))
	t.addCapacitySeries(out, svc)
	if svc.canCrash {
		t.addSeries(&out.Crashes, aggregateDelta, newCounterReader(&svc.record.Crashes))
		t.addSeries(&out.Down, aggregateLast, newSumReader(svc.replicas, func(r *replica, at time.Duration) float64 {
			if r.index < svc.size && at <= r.downUntil {
				return 1 / float64(svc.size)
			}
			return 0
		}))
	}
	if len(svc.replicas) == 1 {
		return
	}
	perRow := (len(svc.replicas) + maxReplicaRows - 1) / maxReplicaRows
	out.Replicas = make([]timeseries.ReplicaTimeline, (len(svc.replicas)+perRow-1)/perRow)
	for i := range out.Replicas {
		first := i * perRow
		t.addReplicaSeries(&out.Replicas[i], svc.replicas[first:min(first+perRow, len(svc.replicas))])
	}
}

// addReplicaSeries adds one row for replicas. The Arrived series scans them, and computes the values of the other three series.
func (t *timeline) addReplicaSeries(out *timeseries.ReplicaTimeline, replicas []replica) {
	out.First = replicas[0].index
	out.Count = len(replicas)
	var up, ejected, down float64
	t.addSeries(&out.Arrived, aggregateDelta, func(at time.Duration) (arrived float64) {
		up, ejected, down = 0, 0, 0
		balancers := float64(replicas[0].service.countActiveBalancers())
		for i := range replicas {
			r := &replicas[i]
			arrived += float64(r.arrived)
			if r.index >= r.service.size {
				continue
			}
			switch effects := r.getImpairment(at - 1); {
			case effects.capacity == 0 || effects.refuse == 1:
				down++
			case r.health.failing:
				ejected++
			default:
				fraction := min(float64(r.ejectedBy)/balancers, 1)
				ejected += fraction
				up += 1 - fraction
			}
		}
		return arrived
	})
	t.addSeries(&out.Up, aggregateLast, func(time.Duration) float64 { return up })
	t.addSeries(&out.Ejected, aggregateLast, func(time.Duration) float64 { return ejected })
	t.addSeries(&out.Down, aggregateLast, func(time.Duration) float64 { return down })
}

func newSumReader(replicas []replica, read func(*replica, time.Duration) float64) func(time.Duration) float64 {
	return func(at time.Duration) (sum float64) {
		for i := range replicas {
			sum += read(&replicas[i], at)
		}
		return sum
	}
}
