package sim

import (
	"testing"
	"time"

	"example.com/retrystorm/strategies"
)

// newNginxFixture returns a fixture with 100 requests per second for 9 s, round-robin over two replicas, with Eject.After =
// maxFails and Eject.For = 1 s.
func newNginxFixture(maxFails int) *fixture {
	f := newFixture(1, ms).withPeriodicArrivals(10*ms, 9*time.Second)
	f.Service.Replicas = 2
	f.Service.Balancer = &strategies.Balancer{
		Eject: &strategies.Eject{After: maxFails, For: time.Second, Rule: strategies.MaxFails, AtMost: 1, On: f.policy.RetryOn}}
	return f
}

func TestMaxFailsSendsOneTrialPerPeriod(t *testing.T) {
	f := newNginxFixture(3)
	f.addRefusingIncident(1)
	r := f.run(t)
	assertEqual(t, "failures (3, plus trials at 2, 4, 6 and 8 s)", r.Clients.Failures(), 3+4)
	assertEqual(t, "ejections", r.Services[0].Ejections, 1+4)
}

func TestMaxFailsCountsFailuresOfEjectedReplica(t *testing.T) {
	f := newNginxFixture(1)
	f.policy.Timeout = 800 * ms
	outage := DefaultIncident(0, time.Hour)
	outage.Capacity = 0
	outage.Replicas.Count = 1
	f.Service.Incidents = []Incident{outage}
	assertEqual(t, "failures (40 in flight, the last at 1.6 s, plus trials at 3, 5 and 7 s)", f.run(t).Clients.Failures(), 40+3)
}

func TestMaxFailsRestoresReplicaAfterSuccessfulTrial(t *testing.T) {
	f := newNginxFixture(1)
	f.addRefusingIncident(1)
	f.Service.Incidents[0].For = 20 * ms
	r := f.run(t)
	assertEqual(t, "ejections", r.Services[0].Ejections, 1)
	assertNear(t, "imbalance (replica 1 receives all of 2 s and half of 7 s)", r.Services[0].Imbalance, (200.0+350)/450, 0.005)
}

func TestMaxFailsIgnoresSuccessesWithinPeriod(t *testing.T) {
	f := newNginxFixture(3)
	for _, at := range []time.Duration{100 * ms, 300 * ms, 500 * ms} {
		f.addRefusingIncident(1)
		in := &f.Service.Incidents[len(f.Service.Incidents)-1]
		in.At = at
		in.For = 20 * ms // one attempt
	}
	assertEqual(t, "ejections with 3 failures in one period", f.run(t).Services[0].Ejections, 1)
	f.Service.Incidents[2].At = 2500 * ms
	assertEqual(t, "ejections with the third failure after a successful trial", f.run(t).Services[0].Ejections, 0)
}

func TestNewReplicaDoesNotInheritFailures(t *testing.T) {
	f := newNginxFixture(3)
	f.Service.Balancer.Eject.For = time.Minute
	twiceEach, onceEach := DefaultIncident(0, 40*ms), DefaultIncident(3*time.Second, 20*ms)
	twiceEach.Refuse, onceEach.Refuse = 1, 1
	f.Service.Incidents = []Incident{twiceEach, onceEach}
	assertEqual(t, "ejections with 3 failures per replica", f.run(t).Services[0].Ejections, 2)
	f.Changes = []Change{
		{At: time.Second, Set: []Assignment{{"service.replicas", 1}}},
		{At: 2 * time.Second, Set: []Assignment{{"service.replicas", 2}}},
	}
	assertEqual(t, "ejections with one replica replaced after 2 failures", f.run(t).Services[0].Ejections, 1)
}
