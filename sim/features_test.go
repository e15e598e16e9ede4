package sim

import (
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/retrystorm/strategies"
)

const ms = time.Millisecond

// fixture is a config and a policy with one attempt and no timeout, which tests modify.
type fixture struct {
	Config
	policy strategies.Policy
}

func newFixture(clients int, work time.Duration) *fixture {
	f := &fixture{Config: DefaultConfig(), policy: strategies.Default()}
	f.Clients.Count = clients
	f.Service = DefaultService(Time{Mean: work})
	f.policy.Attempts = 1
	return f
}

// withPeriodicArrivals configures each client to start a request at each multiple of interval, for duration.
func (f *fixture) withPeriodicArrivals(interval, duration time.Duration) *fixture {
	f.Clients.Arrival = Periodic
	f.Clients.Every = interval
	f.Duration = duration
	return f
}

func (f *fixture) addDependency(name string, work time.Duration, call Call) *Service {
	call.To = name
	call.Strategy = new(strategies.Default())
	call.Strategy.Attempts = 1
	f.Service.Calls = append(f.Service.Calls, call)
	f.Dependencies = append(f.Dependencies, Dependency{name, DefaultService(Time{Mean: work})})
	return &f.Dependencies[len(f.Dependencies)-1].Service
}

// addRefusingIncident adds an incident with Refuse = 1 on the replica indices [0, replicas).
func (f *fixture) addRefusingIncident(replicas int) {
	in := DefaultIncident(0, time.Hour)
	in.Refuse = 1
	in.Replicas.Count = replicas
	f.Service.Incidents = append(f.Service.Incidents, in)
}

func (f *fixture) run(t *testing.T) *Record {
	t.Helper()
	r, err := Run(t.Context(), &f.Config, &f.policy, 1, Options{Detail: true})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func assertEqual[T comparable](t *testing.T, name string, got, expected T) {
	t.Helper()
	if got != expected {
		t.Errorf("%s: got %v, expected %v", name, got, expected)
	}
}

func assertNear(t *testing.T, name string, got, expected, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-expected) <= tolerance) {
		t.Errorf("%s: got %v, expected %v within %v", name, got, expected, tolerance)
	}
}

func sumValues(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}

func TestThroughputIsProportionalToFractionalCapacity(t *testing.T) {
	for _, fraction := range []float64{0.1, 0.45, 0.9} {
		f := newFixture(100_000, 10*ms)
		f.Duration = 5 * time.Second
		f.Service.Workers = 2
		in := DefaultIncident(0, time.Hour)
		in.Capacity = fraction
		f.Service.Incidents = []Incident{in}
		r := f.run(t)
		assertNear(t, "served in 10 s", float64(r.Clients.Succeeded), 2000*fraction, 1)
		line := r.Timeline.Services[0].Capacity
		assertNear(t, "capacity series", line[len(line)/2], 200*fraction, 1e-6)
	}
}

func TestCancellationPropagatesToDependencies(t *testing.T) {
	for name, c := range map[string]struct {
		service, db    bool
		wasted, dbWork float64
	}{
		"both cancel":         {true, true, 0.1, 0.09},
		"only the service":    {true, false, 0.1, 1},
		"only the dependency": {false, true, 1.01, 1},
		"neither cancels":     {false, false, 1.01, 1},
	} {
		f := newFixture(1, 10*ms)
		f.policy.Timeout = 100 * ms
		f.Service.Cancel = c.service
		f.addDependency("db", time.Second, Call{}).Cancel = c.db
		r := f.run(t)
		assertNear(t, name+": wasted at the service", r.Services[0].WastedWork, c.wasted, 1e-9)
		assertNear(t, name+": wasted at db", r.Services[1].WastedWork, c.dbWork, 1e-9)
	}
}

func TestCoresScheduleSlicesRoundRobin(t *testing.T) {
	f := newFixture(3, 2*timeSlice)
	f.Service.Workers = strategies.Unlimited
	f.Service.Cores = 1
	r := f.run(t)
	assertEqual(t, "mean of 4, 5 and 6 slices", r.Clients.LatencyMean, 5*timeSlice)
}

// Each attempt runs one slice, plus a geometrically distributed number of further slices.
func TestCancellationIsDelayedWithoutFreeCore(t *testing.T) {
	const attempts, p = 2000, missedCancelProbability
	f := newFixture(attempts, time.Hour)
	f.Service.Workers = strategies.Unlimited
	f.Service.Cores = 1
	f.Service.Cancel = true
	f.policy.Timeout = timeSlice / 2
	standardError := math.Sqrt(p/attempts) / (1 - p)
	assertNear(t, "slices per attempt", f.run(t).Services[0].WastedWork/timeSlice.Seconds()/attempts, 1/(1-p), 4*standardError)

	f.Service.Cores = attempts + 1
	assertNear(t, "slices per attempt, with a free core", f.run(t).Services[0].WastedWork/timeSlice.Seconds()/attempts, 0.5, 1e-9)
}

func TestParallelCallLatencyIsMaxOfCalls(t *testing.T) {
	f := newFixture(1, 0)
	f.addDependency("a", 30*ms, Call{})
	f.addDependency("b", 50*ms, Call{Parallel: true, Optional: true}).Errors = 1
	f.addDependency("never", time.Second, Call{Share: new(0.0)})
	f.addDependency("c", 5*ms, Call{})
	assertEqual(t, "latency", f.run(t).Clients.LatencyMean, 55*ms)

	f.Dependencies[0].Errors = 1
	r := f.run(t)
	assertEqual(t, "end time, at the first failure", r.Clients.LastEnded, 30*ms)
	assertEqual(t, "cancelled parallel calls", r.Services[0].Calls[1].Cancelled, 1)
}

func TestQueueTimeoutDropsExpiredAttempts(t *testing.T) {
	for _, discipline := range []Discipline{FIFO, LIFO} {
		f := newFixture(10, 100*ms)
		f.Service.Discipline = discipline
		f.Service.QueueTimeout = 250 * ms
		r := f.run(t)
		assertEqual(t, "successes (started at 0, 100 and 200 ms)", r.Clients.Succeeded, 3)
		assertEqual(t, "dropped", r.Services[0].Dropped, 7)
	}
}

func TestQuotaResetsEachWindow(t *testing.T) {
	f := newFixture(25, 0)
	f.Duration = 10 * time.Minute
	f.Service.Workers = strategies.Unlimited
	f.Service.RateLimit = &RateLimit{Quota: 10, Per: time.Minute, Cost: 1}
	f.Service.RetryAfter = AutoRetryAfter
	f.policy.Attempts = 5
	f.policy.RetryAfter = strategies.RetryAfterExact
	r := f.run(t)
	assertEqual(t, "attempts", r.Clients.Attempts, 25+15+5)
	assertEqual(t, "end time of the last request", r.Clients.LastEnded, 2*time.Minute)

	f.policy.HintLimit = &strategies.HintLimit{Above: 30 * time.Second, Then: strategies.GiveUpOnLongRetryAfter}
	assertEqual(t, "attempts when a long Retry-After ends the request", f.run(t).Clients.Attempts, 25)
	f.policy.HintLimit.Then = strategies.CapLongRetryAfter
	assertEqual(t, "attempts with a capped Retry-After", f.run(t).Clients.Attempts, 25+15+15+5+5)
	f.policy.HintLimit.Then = strategies.IgnoreLongRetryAfter
	assertEqual(t, "attempts with Retry-After ignored", f.run(t).Clients.Attempts, 10+15*5)
}

func TestBalancerAppliesTriedReplicaOptions(t *testing.T) {
	for name, c := range map[string]struct {
		balancer            strategies.Balancer
		refusingCount       int
		succeeded, attempts int64
	}{
		"avoid_tried":  {strategies.Balancer{AvoidTried: true}, 1, 300, -1},
		"same_replica": {strategies.Balancer{SameReplica: true}, 1, 200, 200 + 100*4},
		"each_once":    {strategies.Balancer{EachOnce: true}, 3, 0, 300 * 3},
	} {
		f := newFixture(300, ms)
		f.Service.Replicas = 3
		f.Service.Balancer = &c.balancer
		f.policy.Attempts = 4
		if c.balancer.AvoidTried {
			f.policy.Attempts = 2
		}
		f.addRefusingIncident(c.refusingCount)
		r := f.run(t)
		assertEqual(t, name+": succeeded", r.Clients.Succeeded, c.succeeded)
		if c.attempts >= 0 {
			assertEqual(t, name+": attempts", r.Clients.Attempts, c.attempts)
		}
	}
}

func TestEjectionRespectsCapAndPanicThreshold(t *testing.T) {
	for name, c := range map[string]struct {
		replicas           int
		atMost, panicBelow float64
		ejected, reached   int64
	}{
		"no cap":         {6, 1, 0, 6, 6 * 2},
		"cap of 50%":     {6, 0.5, 0, 3, 100},
		"cap of 10%":     {6, 0.1, 0, 0, 100},
		"panic":          {6, 1, 0.5, 6, 100},
		"single replica": {1, 1, 0, 0, 100},
	} {
		f := newFixture(1, ms).withPeriodicArrivals(10*ms, time.Second)
		f.Service.Replicas = c.replicas
		f.Service.Errors = 1
		f.Service.Balancer = &strategies.Balancer{PanicBelow: c.panicBelow,
			Eject: &strategies.Eject{After: 2, For: time.Hour, AtMost: c.atMost, On: f.policy.RetryOn}}
		r := f.run(t)
		assertEqual(t, name+": ejections", r.Services[0].Ejections, c.ejected)
		assertEqual(t, name+": attempts that reached a replica", r.Services[0].Served, c.reached)
	}
}

func TestHealthCheckEjectsOrRestartsFailingReplica(t *testing.T) {
	f := newFixture(1, ms).withPeriodicArrivals(10*ms, 20*time.Second)
	f.Service.Replicas = 2
	f.Service.HealthCheck = &HealthCheck{Every: time.Second, Timeout: 100 * ms, Failures: 3, Successes: 1}
	f.addRefusingIncident(1)
	r := f.run(t)
	assertEqual(t, "ejections", r.Services[0].Ejections, 1)
	assertNear(t, "failures (50% of the attempts in 2 to 3 s)", float64(r.Clients.Failures()), 125, 26)
	assertEqual(t, "arrivals, excluding probes", r.Services[0].Arrived, r.Clients.Attempts)

	f.Service.HealthCheck.Restart = 6500 * ms
	assertEqual(t, "crashes (after 2 to 3 s, then every 9 s)", f.run(t).Services[0].Crashes, 2)
}

func TestStaggerOffsetsIncidentPerReplica(t *testing.T) {
	f := newFixture(1, ms).withPeriodicArrivals(10*ms, 10*time.Second)
	f.Service.Replicas = 4
	in := DefaultIncident(time.Second, 2*time.Second)
	in.Refuse = 1
	in.Stagger = 2 * time.Second
	f.Service.Incidents = []Incident{in}
	r := f.run(t)
	assertEqual(t, "failures (25% of the requests in 8 s)", r.Clients.Failures(), 200)
	for i, row := range r.Timeline.Services[0].Replicas {
		assertEqual(t, "start of downtime in ms", slices.Index(row.Down, 1)*int(r.Timeline.StepMs), 1000+2000*i)
	}
}

func TestAutoscalingAddsColdReplicas(t *testing.T) {
	f := newFixture(1, 100*ms).withPeriodicArrivals(25*ms, 5*time.Minute) // offered load of 4 workers
	f.Service.Replicas = 5
	f.Service.Autoscale = &Autoscale{MaxReplicas: 20, Target: 0.5, Every: 10 * time.Second, Lag: time.Second}
	r := f.run(t)
	assertEqual(t, "replicas at half load", r.Services[0].Replicas, 8)
	assertNear(t, "imbalance", r.Services[0].Imbalance, 1, 0.01)

	f.Service.WarmUp = &WarmUp{Slowdown: 1.5, Successes: 10}
	assertEqual(t, "max latency is at least 150 ms", slices.Max(f.run(t).Timeline.LatencyMaxMs) >= 150, true)
}

func TestTimedChangesApplyStepsRampsAndFlushes(t *testing.T) {
	f := newFixture(1, 0).withPeriodicArrivals(ms, 30*time.Second)
	f.Changes = []Change{
		{At: 5 * time.Second, Set: []Assignment{{"service.rate_limit.rate", 0}, {"service.rate_limit.burst", 2}}},
		{At: 10 * time.Second, Over: 10 * time.Second, Set: []Assignment{{"service.rate_limit.rate", 400}}},
		{At: 25 * time.Second, Set: []Assignment{{"service.rate_limit", math.Inf(1)}}},
	}
	assertNear(t, "successes (unlimited, blocked, ramp, limited, unlimited)", float64(f.run(t).Clients.Succeeded), 5000+0+2000+2000+5000, 1)

	f = newFixture(100, 100*ms)
	f.Changes = []Change{{At: 950 * ms, Flush: ServiceName}}
	assertEqual(t, "served before the flush", f.run(t).Clients.Succeeded, 10)

	f = newFixture(1, 50*ms).withPeriodicArrivals(100*ms, time.Second)
	f.policy.Timeout = time.Second
	f.Changes = []Change{{At: 410 * ms, Set: []Assignment{{"policy.timeout", float64(20 * ms)}}}}
	assertEqual(t, "successes, with the new timeout applied only to later attempts", f.run(t).Clients.Succeeded, 5)
}

func TestChangeAtTimeZeroEqualsInitialValue(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		set := randomScenarios.Draw(t, "scenario")
		set.Config.Changes = nil
		changed := set
		s := &set.Config.Service
		s.Throughput = 0
		s.Workers, s.Replicas, s.Queue = 3, 2, 7
		s.RateLimit = &RateLimit{Rate: 90, Burst: 4, Cost: 1}
		set.Policy.Attempts, set.Policy.Timeout = 2, 35*ms
		changed.Config.Changes = []Change{{Set: []Assignment{
			{"service.workers", 3}, {"service.replicas", 2}, {"service.queue", 7}, {"policy.attempts", 2}, {"policy.timeout", float64(35 * ms)},
			{"service.rate_limit.rate", 90}, {"service.rate_limit.burst", 4}, {"service.rate_limit.cost", 1},
		}}}
		var records [2]*Record
		for i, sc := range []scenario{set, changed} {
			var err error
			if records[i], err = Run(t.Context(), &sc.Config, &sc.Policy, sc.Seed, Options{}); err != nil {
				t.Fatal(err)
			}
			records[i].Events = 0
		}
		if !reflect.DeepEqual(records[0], records[1]) {
			t.Fatalf("got the record\n%+v\nexpected that of the initial values\n%+v", records[1], records[0])
		}
	})
}

func TestConcurrencyLimitQueuesAttemptsInClient(t *testing.T) {
	f := newFixture(1, 4*ms).withPeriodicArrivals(ms, 20*ms)
	f.Service.Workers = strategies.Unlimited
	f.policy.Concurrency = &strategies.Concurrency{Start: 2, Min: 1, Max: 2, Decrease: 0.5}
	assertEqual(t, "max busy workers", slices.Max(f.run(t).Timeline.Services[0].Busy), 2)

	f = newFixture(1, 10*ms).withPeriodicArrivals(ms, 10*time.Second) // offered load of 10 workers
	f.Service.Workers = 4
	f.Service.Queue = 0
	f.policy.Concurrency = &strategies.Concurrency{Start: 1, Min: 1, Max: 100, Decrease: 0.5}
	r := f.run(t)
	// The limit increases from 2.5 to 5 in about 9 successes, and one refusal halves it.
	assertNear(t, "fraction refused", float64(r.Services[0].Refused)/float64(r.Clients.Attempts), 0.1, 0.05)
}

func TestReconnectStartsWithBackoff(t *testing.T) {
	f := newFixture(10_000, 0)
	f.Service.Workers = strategies.Unlimited
	f.Clients.Reconnect = true
	f.Clients.Start = time.Second
	r := f.run(t)
	assertEqual(t, "peak simultaneous retries", r.Clients.PeakSimultaneous, 10_000)
	assertEqual(t, "peak time", r.Clients.PeakAt, time.Second+f.policy.Base)

	f.policy.FirstJitter = 10 * time.Second
	r = f.run(t)
	assertNear(t, "peak rate", float64(r.Clients.PeakRate), 1000, 4*math.Sqrt(1000))
	assertNear(t, "requests in the timeline", sumValues(r.Timeline.Requests), 10_000, 0)
}

func TestActiveOnlyBudgetExcludesRequestsInBackoff(t *testing.T) {
	f := newFixture(1, 10*ms).withPeriodicArrivals(time.Microsecond, time.Minute)
	f.Clients.Requests = 100
	f.Service.Workers = strategies.Unlimited
	f.Service.Errors = 1
	f.policy.Attempts = 2
	f.policy.Budget = &strategies.Budget{Kind: strategies.Concurrent, Ratio: 1, ActiveOnly: true}
	assertEqual(t, "attempts (100 simultaneous failures, 50 retries)", f.run(t).Clients.Attempts, 150)
}

func TestChangeStopsRampOfOverriddenKey(t *testing.T) {
	for removedAt, served := range map[time.Duration]float64{5 * time.Second: 500 + 15_000, 10 * time.Second: 2000 + 10_000} {
		f := newFixture(1, 0).withPeriodicArrivals(ms, 20*time.Second)
		f.Changes = []Change{
			{Set: []Assignment{{"service.rate_limit.rate", 0}, {"service.rate_limit.burst", 2}}},
			{Over: 10 * time.Second, Set: []Assignment{{"service.rate_limit.rate", 400}}},
			{At: removedAt, Set: []Assignment{{"service.rate_limit", math.Inf(1)}}},
		}
		assertNear(t, "successes (ramp, then unlimited)", float64(f.run(t).Clients.Succeeded), served, 1)
	}
}

func TestSimultaneousCancellationsUseOneDispatchEvent(t *testing.T) {
	f := newFixture(20_000, 2*time.Second)
	f.Service.Workers = strategies.Unlimited
	f.Service.Cancel = true
	f.policy.Timeout = time.Second
	f.policy.Deadline = 30 * time.Second
	r := f.run(t)
	assertEqual(t, "cancelled", r.Services[0].Cancelled, 20_000)
	assertNear(t, "events (one per arrival, plus a constant overhead)", float64(r.Events), 20_000, 10)
}

func TestAutoscalingGrowsFractionalPool(t *testing.T) {
	f := newFixture(1, 100*ms).withPeriodicArrivals(20*ms, 10*time.Minute) // offered load of 5 workers
	f.Service.Throughput = 12
	f.Service.Workers = 2
	f.Service.Autoscale = &Autoscale{Max: 50, Target: 0.7, Every: 10 * time.Second}
	assertEqual(t, "last request ends within 1 s of the duration", f.run(t).Clients.LastEnded < f.Duration+time.Second, true)
}

func TestEachOnceLimitsAttemptsToReplicaCount(t *testing.T) {
	f := newFixture(1, time.Second)
	f.Service.Balancer = &strategies.Balancer{EachOnce: true}
	f.policy.Hedge = &strategies.Hedge{After: 10 * ms, Max: 1}
	assertEqual(t, "attempts with a hedge and one replica", f.run(t).Clients.Attempts, 1)

	f.policy.Hedge = nil
	f.policy.Inner = new(strategies.Default())
	f.Service.Replicas = 2
	f.Service.Errors = 1
	assertEqual(t, "attempts of an inner policy at two replicas", f.run(t).Clients.Attempts, 2)
}

func TestScaleDownRestoresSoleEjectedReplica(t *testing.T) {
	f := newFixture(1, ms).withPeriodicArrivals(10*ms, 10*time.Second)
	f.Service.Replicas = 2
	f.Service.Balancer = &strategies.Balancer{Eject: &strategies.Eject{After: 1, For: time.Minute, AtMost: 0.5, On: f.policy.RetryOn}}
	f.addRefusingIncident(1)
	f.Service.Incidents[0].For = time.Second
	f.Changes = []Change{{At: 5 * time.Second, Set: []Assignment{{"service.replicas", 1}}}}
	assertEqual(t, "failures (only the one that triggered the ejection)", f.run(t).Clients.Failures(), 1)
}

func TestSaturationIncludesUnhealthyReplicasInPanicMode(t *testing.T) {
	f := newFixture(1, 100*ms).withPeriodicArrivals(10*ms, 20*time.Second)
	f.Service.Replicas = 2
	f.Service.Balancer = &strategies.Balancer{PanicBelow: 0.5}
	f.Service.HealthCheck = &HealthCheck{Every: time.Second, Timeout: 200 * ms, Failures: 1, Successes: 1}
	readings := f.run(t).Readings.Services[0]
	assertNear(t, "saturation", readings[len(readings)-1].Saturation, 1, 1e-9)
}

func TestBreakerSeriesExcludesUnstartedReplicas(t *testing.T) {
	f := newFixture(1, 0).withPeriodicArrivals(10*ms, time.Second)
	f.Service.Autoscale = &Autoscale{MaxReplicas: 100, Target: 0.7, Every: time.Minute}
	f.addDependency("db", ms, Call{}).Errors = 1
	f.Service.Calls[0].Strategy.Breaker = &strategies.Breaker{Threshold: 0.5, LastCalls: 1, OpenFor: time.Minute, Probes: 1}
	assertEqual(t, "fraction of breakers open", slices.Max(f.run(t).Timeline.BreakersOpen), 1)
}
