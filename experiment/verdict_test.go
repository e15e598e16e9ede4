package experiment_test

import (
	"fmt"
	"testing"

	"example.com/retrystorm/internal/evaluation/verdict"
)

func TestHealthyServiceIsClassifiedSteadyOrRecovered(t *testing.T) {
	t.Parallel()
	skipTestIfShort(t)
	const scenario = `
runs: 200
clients: {arrival: poisson, rate: 1}
service: {time: {dist: exponential, mean: 100ms}}
strategies: [full-jitter]`
	for name, set := range map[string][]string{
		"very low rate":            {"clients.rate=0.05", "service.errors=0.3", "policy.attempts=12"},
		"low rate with errors":     {"clients.rate=0.5", "service.errors=0.3", "policy.attempts=8"},
		"low rate with slow work":  {"clients.rate=0.5", "service.time.mean=1s"},
		"50% error rate":           {"clients.rate=2", "service.errors=0.5", "policy.attempts=8"},
		"high load":                {"clients.rate=8"},
		"high load with fast work": {"clients.rate=280", "service.workers=3", "service.time.mean=10ms"},
		"occasional timeouts":      {"clients.rate=2", "service.workers=3", "policy.timeout=300ms", "policy.attempts=2"},
		"occasional refusals":      {"clients.rate=20", "service.workers=4", "service.queue=0"},
		"a long tail":              {"clients.rate=20", "service.workers=8", "service.time={dist: lognormal, mean: 100ms, sd: 300ms}"},
		"long waits":               {"clients.rate=100", "service.workers=30", "service.errors=0.3", "policy.base=4s"},
		"bursts":                   {"clients={arrival: periodic, count: 50, every: 9900ms}"},
		"a closed loop":            {"clients={arrival: closed, count: 20}"},
	} {
		t.Run(name, func(t *testing.T) {
			if s := runFirstStrategy(t, scenario, set...); s.Verdicts[verdict.Steady] != s.RunCount() {
				t.Errorf("without an incident: got %v, expected all steady", s.Verdicts)
			}
			s := runFirstStrategy(t, scenario, append(set, "duration=120s", "service.incidents=[{at: 9s, for: 2s, refuse: 1}]")...)
			if s.Verdicts[verdict.Recovered] != s.RunCount() {
				t.Errorf("after a short incident: got %v, expected all recovered", s.Verdicts)
			}
		})
	}
}

func TestVerdictMatchesFailureMode(t *testing.T) {
	t.Parallel()
	skipTestIfShort(t)
	// With 5 runs, a strategy has the expected verdict only if every run has it.
	const scenario = `
runs: 5
clients: {arrival: poisson, rate: 200, count: 1}
service: {workers: 3, time: {dist: exponential, mean: 10ms}}
policy: {timeout: 1s}
strategies: [full-jitter]`
	const outage, breaker = "service.incidents=[{at: 20s, for: %s, refuse: 1}]", "policy.breaker={last_calls: 10, min_calls: 10, open_for: %s}"
	herd := "clients={count: 1000}"
	for name, c := range map[string]struct {
		expected verdict.Verdict
		set      []string
	}{
		"a full queue":                                   {verdict.Degraded, []string{"clients.rate=400", "service.queue=50", "policy.attempts=1"}},
		"a short queue overflows":                        {verdict.Degraded, []string{"clients.rate=420", "service.queue=3", "policy.attempts=1", fmt.Sprintf(outage, "1s")}},
		"a dependency overflows":                         {verdict.Degraded, []string{"policy.attempts=1", "service.workers=99", "service.calls=[{to: db}]", "dependencies.db={time: 7ms, queue: 2}"}},
		"backlog peaks near the end":                     {verdict.Draining, []string{"clients.rate=[[0s, 500], [54s, 50]]", "policy.timeout=unlimited"}},
		"a queue that grows with each burst":             {verdict.Stuck, []string{"clients={arrival: periodic, count: 4000, every: 10s}", "policy.timeout=unlimited"}},
		"a loss system at full load":                     {verdict.Degraded, []string{"clients.rate=330", "service.queue=0", "policy.attempts=1"}},
		"overload at a low rate":                         {verdict.Stuck, []string{"clients.rate=1", "service.time=6s", "policy.timeout=unlimited"}},
		"unlimited retries, no queue":                    {verdict.Stuck, []string{"clients.rate=330", "service.queue=0", "policy.attempts=unlimited"}},
		"a spike triggers a storm":                       {verdict.Stuck, []string{"clients.rate=[[0s, 200], [20s, 900], [25s, 200]]"}},
		"spike in the final window":                      {verdict.Stuck, []string{"clients.rate=[[0s, 200], [55s, 600]]", "policy.timeout=unlimited"}},
		"a spike is absorbed":                            {verdict.Recovered, []string{"clients.rate=[[0s, 100], [20s, 400], [25s, 100]]", "policy.timeout=unlimited"}},
		"a spike that is draining":                       {verdict.Draining, []string{"clients.rate=[[0s, 200], [35s, 900], [45s, 200]]", "policy.timeout=unlimited"}},
		"every attempt fails":                            {verdict.Degraded, []string{"service.errors=1", "policy.attempts=1"}},
		"permanent errors":                               {verdict.Steady, []string{"service.permanent=0.8"}},
		"a crash loop":                                   {verdict.Stuck, []string{"clients.rate=320", "policy.attempts=1", "service.crash={above: 50, restart: 1s}"}},
		"a permanent outage":                             {verdict.Degraded, []string{fmt.Sprintf(outage, "1h")}},
		"outage in the final window":                     {verdict.Degraded, []string{"service.incidents=[{at: 58s, for: 1h, refuse: 1}]", "policy.attempts=1"}},
		"an outage that ends":                            {verdict.Recovered, []string{fmt.Sprintf(outage, "5s"), "policy.attempts=1"}},
		"errors end in the last quarter":                 {verdict.Recovered, []string{"service.incidents=[{at: 46s, for: 6s, errors: 0.3}]", "policy.attempts=1"}},
		"a few requests fail in a late outage":           {verdict.Recovered, []string{"clients.rate=1", "service.incidents=[{at: 47s, for: 3s, refuse: 1}]", "policy.attempts=1"}},
		"requests accumulate in the client":              {verdict.Stuck, []string{"policy.concurrency={start: 1, max: 1}"}},
		"retries accumulate in the client":               {verdict.Stuck, []string{"clients.rate=100", "service.errors=0.1", "policy.concurrency={start: 1, max: 1}"}},
		"a concurrency limit is sufficient":              {verdict.Steady, []string{"policy.concurrency={start: 3, max: 3}"}},
		"a cold start":                                   {verdict.Recovered, []string{"policy={}", "service.warm_up={slowdown: 5, successes: 2000, starts_cold: true}"}},
		"a storm that is marginally self-sustaining":     {verdict.Stuck, []string{"clients.rate=104", "policy.attempts=3", "service.incidents=[{at: 10s, for: 6s, capacity: 0}]"}},
		"an outage after the run":                        {verdict.Steady, []string{"duration=60s", "service.incidents=[{at: 2h, for: 1h, refuse: 1}]"}},
		"breakers stay open":                             {verdict.GaveUp, []string{fmt.Sprintf(outage, "5s"), fmt.Sprintf(breaker, "1h")}},
		"breakers close":                                 {verdict.Recovered, []string{fmt.Sprintf(outage, "5s"), fmt.Sprintf(breaker, "2s")}},
		"closed clients sustain a storm":                 {verdict.Stuck, []string{"clients={arrival: closed, count: 1000, think: 5s, spread: 5s}", "policy={timeout: 1s, attempts: unlimited, cap: 200ms}", "service.incidents=[{at: 20s, for: 5s, capacity: 0}]"}},
		"permanent dependency outage":                    {verdict.Stuck, []string{"policy={}", "service.workers=unlimited", "service.calls=[{to: db, strategy: {attempts: unlimited}}]", "dependencies.db={time: 1ms, incidents: [{at: 10s, for: 1h, refuse: 1}]}"}},
		"closed clients hang":                            {verdict.Degraded, []string{"policy={}", "clients={arrival: closed, count: 3, think: 1s}", "service.incidents=[{at: 10s, for: 90s, capacity: 0}]"}},
		"closed clients queued at the end":               {verdict.Draining, []string{"policy={}", "clients={arrival: closed, count: 12000, think: 50s, spread: 50s}", "service.incidents=[{at: 20s, for: 20s, capacity: 0}]"}},
		"slow work is not a hang":                        {verdict.Steady, []string{"policy={}", "service.workers=unlimited", "service.time=40s"}},
		"every burst fails":                              {verdict.Degraded, []string{"clients={arrival: periodic, count: 500, every: 30s}", "service.queue=50", "policy.attempts=1"}},
		"an outage outlasts the traffic":                 {verdict.Degraded, []string{"clients.rate=[[0s, 80], [40s, 0]]", fmt.Sprintf(outage, "1h")}},
		"a limiter sheds the excess":                     {verdict.Degraded, []string{"service.rate_limit={rate: 170, burst: 5}", "policy.attempts=1"}},
		"a hop's breaker stays open":                     {verdict.GaveUp, []string{"policy.attempts=1", "service.calls=[{to: db, strategy: {attempts: 1, breaker: {open_for: 1h}}}]", "dependencies.db={time: 1ms, incidents: [{at: 10s, for: 5s, refuse: 1}]}"}},
		"a herd triggers a background storm":             {verdict.Stuck, []string{herd, "policy={}", "background.users={arrival: poisson, rate: 200, strategy: {timeout: 500ms, attempts: 2}}"}},
		"traffic ramps up":                               {verdict.Steady, []string{"clients.rate=[[0s, 20], [10s, 40], [20s, 80], [30s, 120], [40s, 180], [50s, 240], [55s, 300]]", "policy={}", "service={workers: unlimited, time: 1s, errors: 0.1}"}},
		"a permanent traffic increase":                   {verdict.Steady, []string{"clients.rate=[[0s, 10], [30s, 85]]", "policy={}", "service.workers=1"}},
		"many queues fill from empty":                    {verdict.Steady, []string{"clients.rate=270", "policy={}", "service={replicas: 30, balancer: {method: random}, time: {dist: exponential, mean: 100ms}}"}},
		"one replica is overloaded":                      {verdict.Stuck, []string{"policy.attempts=1", "service.replicas=6", "service.incidents=[{for: 1h, slowdown: 30, replicas: 1}]"}},
		"a change removes workers":                       {verdict.Degraded, []string{"policy.attempts=1", "service.queue=10", "changes=[{at: 20s, set: {service.workers: 1}}]"}},
		"a spike triggers a storm in a bounded queue":    {verdict.Stuck, []string{"clients.rate=[[0s, 200], [20s, 900], [25s, 200]]", "service.queue=1000"}},
		"retries accumulate with each burst":             {verdict.Stuck, []string{"clients={arrival: periodic, count: 400, every: 5s}", "service={time: 20ms, queue: 0}", "policy.attempts=unlimited"}},
		"a herd degrades background traffic temporarily": {verdict.Recovered, []string{"clients={count: 2000, start: 30s}", "policy={}", "background.users={arrival: poisson, rate: 180, strategy: {timeout: 1s, attempts: 1}}"}},
		"a herd is served":                               {verdict.Steady, []string{herd, "policy.timeout=unlimited"}},
		"a herd gives up":                                {verdict.GaveUp, []string{herd, "service.queue=10", "policy.attempts=2"}},
		"herd queued at the end":                         {verdict.Draining, []string{herd, "duration=1s", "policy.timeout=unlimited"}},
		"a herd fails on errors":                         {verdict.GaveUp, []string{herd, "policy={attempts: 1}", "service.incidents=[{for: 1s, errors: 1}]"}},
		"a herd is in a long backoff":                    {verdict.Draining, []string{herd, "policy={base: 1h, cap: 1h, floor: 1h}", "service.incidents=[{for: 1s, refuse: 1}]"}},
		"a herd waits indefinitely":                      {verdict.Stuck, []string{herd, "policy.timeout=unlimited", "service.incidents=[{for: 1h, capacity: 0}]"}},
		"batch continues after an outage":                {verdict.Recovered, []string{"clients.requests=10000", fmt.Sprintf(outage, "5s"), "policy.attempts=1"}},
	} {
		t.Run(name, func(t *testing.T) { assertVerdict(t, runFirstStrategy(t, scenario, c.set...), c.expected) })
	}
}

func TestRecoveryTimeIgnoresLaterRandomOverflows(t *testing.T) {
	t.Parallel()
	skipTestIfShort(t)
	// A full queue of 100 drains at 20 per second, and after 2 s is at 4 times its mean of 15. At this load it also overflows
	// randomly.
	s := runFirstStrategy(t, metastableScenario, "service.queue=100", "runs=100")
	assertVerdict(t, s, verdict.Recovered)
	if f := s.Metrics["recovery_ms"]; f.Median < 1000 || f.Max > 60_000 {
		t.Errorf("got recovery_ms from %v to %v with median %v, expected a max of at most 60000 and a median of at least 1000", f.Min, f.Max, f.Median)
	}
}

func TestVerdictIgnoresRandomRefusalBurstsAfterIncident(t *testing.T) {
	t.Parallel()
	skipTestIfShort(t)
	s := runFirstStrategy(t, metastableScenario, "service.queue=20", "duration=50s", "runs=100")
	if s.Verdicts[verdict.Recovered] != 100 {
		t.Errorf("got verdicts %v, expected all recovered", s.Verdicts)
	}
}

func TestRecoveryTimeDoesNotDependOnDuration(t *testing.T) {
	t.Parallel()
	// 10 requests are queued, and the interarrival time is 100 ms. With a service time of 20 ms, the backlog drains in 240 ms.
	for _, duration := range []string{"1m", "3h"} {
		s := runFirstStrategy(t, `{runs: 1, clients: {arrival: periodic, every: 100ms}, service: {time: 20ms, incidents: [{at: 950ms, for: 1s, capacity: 0}]}, strategies: [none]}`, "duration="+duration)
		assertMeanNear(t, "recovery_ms in "+duration, s.Metrics["recovery_ms"], 240, 0.02*240)
	}
}

func TestRecoveryTimeIsUndefinedDuringActiveIncident(t *testing.T) {
	t.Parallel()
	s := runFirstStrategy(t, `{clients: {count: 5}, service: {time: 1ms, incidents: [{for: 1h, slowdown: 2}]}}`)
	if f := s.Metrics["recovery_ms"]; f.N != 0 || !s.Verdict.Healthy() {
		t.Errorf("got verdict %s and recovery_ms %+v, expected a healthy verdict and no value", s.Verdict, f)
	}
}

func TestRecoveryTimeMatchesIncidentRampDown(t *testing.T) {
	t.Parallel()
	// The refusal probability decreases linearly from 1 to 0 over 20 s, so it reaches 5% at 19 s.
	s := runFirstStrategy(t, `
clients: {arrival: poisson, rate: 1000}
service: {workers: 30, time: 10ms, incidents: [{at: 10s, for: 5s, recover: 20s, refuse: 1}]}
strategies: [none]`)
	assertMeanNear(t, "recovery_ms", s.Metrics["recovery_ms"], 19_000, 0.02*19_000)
}

func TestMarginalClientOverloadIsClassifiedStuckOrInconclusive(t *testing.T) {
	t.Parallel()
	for seed := range 10 {
		r := runScenario(t, `{runs: 1, clients: {arrival: poisson, rate: 105, count: 1}, service: {workers: 9, time: 10ms}, strategies: {one: {concurrency: {start: 1, max: 1}}}}`, fmt.Sprint("seed=", seed))
		if v := r.Strategies[0].Verdict; v != verdict.Stuck && len(r.Warnings) == 0 {
			t.Errorf("seed %d: got %s and no warning, expected stuck or a warning", seed, v)
		}
	}
}

// The queue contains 30 s of arrivals, so its length fluctuates with the arrival count.
func TestTimeoutBoundedQueueIsNotClassifiedDraining(t *testing.T) {
	t.Parallel()
	skipTestIfShort(t)
	assertVerdict(t, findStrategy(t, runScenario(t, "pool-timeout", "runs=15", "expect={}", "strategies={a: {set: {service.queue_timeout: 30s}}}"), "a"), verdict.Stuck)
}

// At 93% load with no queue, the group users has a nonzero failure rate. Its 40 requests before the spike often include no
// failure.
func TestBaselineExcludesSmallPreSpikeSample(t *testing.T) {
	t.Parallel()
	s := runFirstStrategy(t, `
duration: 600s
clients: {arrival: poisson, rate: [[0s, 14.5], [10s, 40], [25s, 14.5]]}
background: {users: {arrival: poisson, rate: 4, strategy: {attempts: 2}}}
service: {workers: 20, time: 1s, queue: 0}
strategies: {today: {attempts: 3, jitter: full}}`)
	if s.Verdicts[verdict.Stuck] > 0 {
		t.Errorf("got verdicts %v, expected no stuck run", s.Verdicts)
	}
}
