package sim

import (
	"testing"
	"time"
)

// assertCapacity checks that the mean Capacity of record over [from, to) is within 2% of expected.
func assertCapacity(t *testing.T, record *Record, from, to time.Duration, expected float64) {
	t.Helper()
	step := time.Duration(record.Timeline.StepMs) * ms
	rates := record.Timeline.Services[0].Capacity[from/step : to/step]
	assertNear(t, "capacity from "+from.String(), sumValues(rates)/float64(len(rates)), expected, 0.02*expected)
}

func TestCapacityExcludesRefusingReplicas(t *testing.T) {
	for refuse, expected := range map[float64]float64{1: 300, 0.5: 500} { // at 0.5, enough load still saturates the workers
		f := newFixture(1, 10*ms).withPeriodicArrivals(10*ms, 30*time.Second)
		f.Service.Replicas = 5
		outage := DefaultIncident(10*time.Second, 10*time.Second)
		outage.Refuse, outage.Replicas.Count = refuse, 2
		f.Service.Incidents = []Incident{outage}
		record := f.run(t)
		assertCapacity(t, record, 0, 10*time.Second, 500)
		assertCapacity(t, record, 10*time.Second, 20*time.Second, expected)
		assertCapacity(t, record, 20*time.Second, 30*time.Second, 500)
	}
}

func TestCapacityIncludesDrainingReplica(t *testing.T) {
	f := newFixture(1, 10*ms).withPeriodicArrivals(5*ms, 30*time.Second) // 500 attempts are queued at 5 s
	outage := DefaultIncident(5*time.Second, time.Hour)
	outage.Refuse = 1
	f.Service.Incidents = []Incident{outage}
	record := f.run(t)
	assertCapacity(t, record, 5*time.Second, 10*time.Second, 100)
	assertCapacity(t, record, 11*time.Second, 30*time.Second, 0)
}

func TestCapacityIncludesBurstsAndQuotas(t *testing.T) {
	for sustainedRate, limit := range map[float64]RateLimit{
		0: {Quota: 600, Per: time.Minute, Cost: 1},
		3: {Rate: 3, Burst: 600, Cost: 1},
	} {
		f := newFixture(1, ms).withPeriodicArrivals(10*ms, 50*time.Second)
		f.Service.RateLimit = &limit
		record := f.run(t)
		assertCapacity(t, record, 0, 6*time.Second, 100)
		assertCapacity(t, record, 7*time.Second, 50*time.Second, sustainedRate)
	}
}
