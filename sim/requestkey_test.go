package sim

import (
	"math"
	"testing"
	"time"

	"example.com/retrystorm/strategies"
)

const shareRequestCount = 2000

func newRetryPolicy(attempts int) strategies.Policy {
	policy := strategies.Default()
	policy.Attempts = attempts
	return policy
}

// newShareFixture returns a fixture whose service calls "middle" with Share = 0.5, which calls "leaf" with Share = 0.4. "leaf"
// refuses every attempt, so a request fails if and only if it executes both calls.
func newShareFixture() *fixture {
	f := newFixture(1, 10*ms).withPeriodicArrivals(20*ms, shareRequestCount*20*ms)
	f.Service.Workers = strategies.Unlimited
	middle, leaf := f.Service, f.Service
	f.Service.Calls = []Call{{To: "middle", Share: new(0.5), Strategy: new(newRetryPolicy(1))}}
	middle.Calls = []Call{{To: "leaf", Share: new(0.4), Strategy: new(newRetryPolicy(1))}}
	outage := DefaultIncident(0, time.Hour)
	outage.Refuse = 1
	leaf.Incidents = []Incident{outage}
	f.Dependencies = []Dependency{{"middle", middle}, {"leaf", leaf}}
	return f
}

// assertBinomialCount checks that count is within 4 standard deviations of shareRequestCount x probability.
func assertBinomialCount(t *testing.T, name string, count int64, probability float64) {
	t.Helper()
	mean := shareRequestCount * probability
	assertNear(t, name, float64(count), mean, 4*math.Sqrt(mean*(1-probability)))
}

func TestShareCallsAreDrawnOncePerRequest(t *testing.T) {
	baseline := newShareFixture().run(t)
	assertBinomialCount(t, "failures without retries", baseline.Clients.Failures(), 0.5*0.4)
	for name, configure := range map[string]func(*fixture){
		"client retries": func(f *fixture) { f.policy.Attempts = 3 },
		"retries at both layers": func(f *fixture) {
			f.policy.Attempts = 3
			f.Service.Calls[0].Strategy.Attempts = 3
		},
		"inner policies": func(f *fixture) {
			f.policy.Attempts = 2
			f.policy.Inner = new(newRetryPolicy(2))
			f.Service.Calls[0].Strategy.Inner = new(newRetryPolicy(2))
		},
		"hedges at both layers": func(f *fixture) {
			f.policy.Hedge = &strategies.Hedge{After: ms, Max: 2}
			f.Service.Calls[0].Strategy.Hedge = f.policy.Hedge
		},
		"redelivery at both layers": func(f *fixture) {
			for _, service := range []*Service{&f.Service, &f.Dependencies[0].Service} {
				service.Time = Time{Dist: Exponential, Mean: ms}
				service.VisibilityTimeout = 4 * ms
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newShareFixture()
			configure(f)
			record := f.run(t)
			if middle := record.Services[1]; middle.Arrived+middle.Redelivered <= baseline.Services[1].Arrived {
				t.Fatalf("middle has %d arrivals and %d redeliveries, expected more than the baseline", middle.Arrived, middle.Redelivered)
			}
			assertEqual(t, "succeeded", record.Clients.Succeeded, baseline.Clients.Succeeded)
		})
	}
}

func TestAbandonedQueuedAttemptsRetainShareDraws(t *testing.T) {
	baseline := newShareFixture().run(t)
	f := newShareFixture()
	f.policy.Attempts, f.policy.Timeout = 2, 5*ms
	stall := DefaultIncident(0, f.Duration+10*time.Second) // every request ends before an attempt starts
	stall.Capacity = 0
	f.Service.Incidents = []Incident{stall}
	record := f.run(t)
	assertEqual(t, "succeeded", record.Clients.Succeeded, 0)
	assertEqual(t, "arrivals at middle", record.Services[1].Arrived, 2*baseline.Services[1].Arrived)
	assertEqual(t, "arrivals at leaf", record.Services[2].Arrived, 2*baseline.Services[2].Arrived)
}

func TestRepeatedCallsHaveIndependentShareDraws(t *testing.T) {
	f := newShareFixture()
	f.policy.Attempts = 3
	call := Call{To: "middle", Strategy: new(newRetryPolicy(2))}
	f.Service.Calls = []Call{call, call}
	f.Service.Calls[1].Parallel = true
	assertBinomialCount(t, "succeeded", f.run(t).Clients.Succeeded, 0.6*0.6)
}
