package scenarios

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"gonum.org/v1/gonum/stat/distuv"

	"example.com/retrystorm/internal/config/limits"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/internal/dev/must"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

const ms = time.Millisecond

func TestOmittedKeysUseDefaults(t *testing.T) {
	sc := loadScenario(t, minimalScenario)
	assertEqual(t, "top", []any{sc.Name, sc.Duration, sc.Runs, sc.Seed, sc.Window}, []any{"s", time.Minute, 20, uint64(1), 10 * ms})
	assertEqual(t, "clients", sc.Clients, sim.Clients{Count: 1, Arrival: sim.Herd, Requests: strategies.Unlimited})
	assertEqual(t, "service", sc.Service, sim.DefaultService(sim.Time{Mean: 10 * ms}))
	assertEqual(t, "strategies", getStrategyNames(sc), []string{"immediate", "constant", "exponential", "exponential+jitter"})
	assertEqual(t, "policy", sc.Strategies[3].Policy, strategies.Policy{
		Backoff: strategies.Exponential, Base: 200 * ms, Multiplier: 2, Cap: 5 * time.Second, Jitter: strategies.EqualJitter,
		Ceiling: strategies.Forever, Floor: ms, Attempts: 5, Timeout: strategies.Forever, Deadline: strategies.Forever, RetryUntil: strategies.Forever,
		HintJitter: strategies.NoJitter,
		RetryOn:    strategies.On(strategies.Refused, strategies.Throttled, strategies.Error, strategies.Timeout), RetryAfter: strategies.RetryAfterIgnore,
	})
	assertSameScenario(t, New("s", sc.Config), sc)
}

func TestParseNormalizesInputVariants(t *testing.T) {
	const clean = `clients: {count: 1000, arrival: poisson, rate: 40}
service:
  time: 200ms
  errors: 0.1
  drop_expired: true
  discipline: adaptive-lifo
  queue: unlimited
  calls: [{to: db, strategy: same}]
dependencies: {db: {time: 1ms}}
policy: {multiplier: 3, retry_on: [refused, timeout], attempts: 4}
strategies: [full-jitter, exponential+jitter]
expect: {full-jitter: ["success_rate >= 0.99"]}
`
	expected := loadScenario(t, clean)
	for _, swap := range [][2]string{
		{"clients", "\ufeffclients"}, {"clients", "---\nclients"}, {"\n", "\r\n"}, {"\n", "  \n\n"},
		{"service:", "Service :"}, {"drop_expired", "Drop-Expired"}, {"drop_expired", "dropExpired"}, {"count", `" COUNT "`},
		{"poisson", "Poisson"}, {"adaptive-lifo", "adaptive LIFO"}, {"to: db", "to: DB"}, {"same", "Same"}, {"true", "Yes"},
		{"1000", "1_000"}, {"1000", "1e3"}, {"1000", `"1000"`}, {"1000", "1 000"}, {"1000", "1000.0"}, {"40", "40/s"}, {"40", "40 req/s"},
		{"200ms", "200 ms"}, {"200ms", "0,2 s"}, {"200ms", "' 200MS '"}, {"0.1", "10%"}, {"0.1", "0,1"}, {"multiplier: 3", "multiplier: 3x"},
		{"unlimited", "Unlimited"}, {"unlimited", ".inf"}, {"unlimited", "null"},
		{"[refused, timeout]", `"Timeout, refused"`}, {"attempts: 4", "<<: {attempts: 4, multiplier: 9}"},
		{"[full-jitter, exponential+jitter]", "Full_Jitter, Exponential + Jitter"},
		{"[full-jitter, exponential+jitter]", "{full-jitter: , exponential+jitter: }"},
		{"[full-jitter, exponential+jitter]", "[full-jitter, {exponential+jitter: {attempts: 4}}]"},
		{`{full-jitter: ["success_rate >= 0.99"]}`, "{Full-Jitter: Success_Rate>=99%}"},
	} {
		t.Run(swap[1], func(t *testing.T) {
			assertSameScenario(t, loadScenario(t, strings.ReplaceAll(clean, swap[0], swap[1])), expected)
		})
	}
	wide := must.Get(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean))
	assertSameScenario(t, loadScenario(t, wide), expected)
}

func TestInvalidInputErrorIncludesLocationAndAdvice(t *testing.T) {
	service := func(keys string) string { return "service:\n  time: 10ms\n  " + keys }
	repeatItems := func(n int, format string) string {
		var list strings.Builder
		for i := range n {
			fmt.Fprintf(&list, format+",", i)
		}
		return list.String()
	}
	for _, c := range [][2]string{
		{"", "s.yaml: is empty"},
		{"- a", "is not a scenario"},
		{minimalScenario + "---\n" + minimalScenario, "s.yaml:3: a second document"},
		{"format: 4\nnovelty: 1", "s.yaml:1: format: is 4, expected at most 3: the file is from a newer version"},
		{"{\n\"service\": {\n\"time\": 5}}", "s.yaml:3: service.time: 5 has no unit"},
		{`{"runs": 1, "runs": 2}`, "runs: is given twice"},
		{"runs: 3", "s.yaml:1: service: is required"},
		{"service: {workers: 2}", "s.yaml:1: service.time: is required"},
		{service("wrokers: 2"), `s.yaml:3: service.wrokers: unknown key: did you mean "workers"?`},
		{service("timeout: 1s"), "did you mean policy.timeout or service.health_check.timeout?"},
		{service("eject: {after: 5, for: 1s}"), "did you mean service.balancer.eject?"},
		{service("calls: [{to: db, timeout: 1s}]"), "or service.calls.0.strategy.timeout?"},
		{minimalScenario + "policy: {hedge: {window: 1s}}", "did you mean the top-level window? Check the indentation, or use after or max"},
		{service("autoscale: {min_replicas: 2}"), "unknown key: use max, max_replicas"},
		{service("latency: {p50: 1ms, p98: 9ms}"), "write quantiles: [[98%, 9ms]]"},
		{service("latency: {p50: 1ms, p9999: 9ms}"), "write quantiles: [[99.99%, 9ms]]"},
		{service("latency: {p(90): 1ms, p(95): 9ms}"), `did you mean "p90"?`},
		{`{"format": 1, "kind": "sweep", "scenario": {}}`, "contains a saved sweep, expected a scenario"},
		{`[{"format": 1, "scenario": {}}]`, "simulate report"},
		{minimalScenario + "rank_by: [p99]", `did you mean "latency_p99_ms"?`},
		{service("Time: 1s"), "s.yaml:3: service.Time: is given twice, first on line 2"},
		{minimalScenario + "service.workers: 3", `indent it under "service"`},
		{minimalScenario + "policy: {retries: 3}", `did you mean "attempts"? Attempts for one request, counting the first`},
		{minimalScenario + "policy: {timeout: 30}", "s.yaml:2: policy.timeout: 30 has no unit: write 30s or 30ms"},
		{minimalScenario + "clients: {count: 1,000}", "a comma ends a value"},
		{service("workers: 1,000"), "thousands or a decimal separator"},
		{service("workers: 1.000"), "thousands or a decimal separator"},
		{service("workers: 2.5"), "not an integer"},
		{service("workers: 0"), "must be at least 1 (or unlimited), not 0"},
		{service("workers:"), "has no value"},
		{service("queue: none"), "for no limit, write unlimited"},
		{service("errors: 10"), "write 10%"},
		{service("errors: .nan"), "not a number"},
		{service("discipline: lilo"), `did you mean "lifo"?`},
		{minimalScenario + "duration: unlimited", "cannot be unlimited"},
		{minimalScenario + "duration: 400d", "must be at most 8784h"},
		{minimalScenario + "seed: -1", "must not be negative"},

		{"clients: {arrival: closed}\nservice: {time: 0s}", "the clock would never advance"},
		{"service: {time: {dist: lognormal, mean: 1s}}", "service.time.sd: is required with dist: lognormal"},
		{"service: {time: {dist: uniform, mean: 10ms, sd: 6ms}}", "at most 5.773502ms"},
		{"service: {time: {p50: 1s, p99: 10ms}}", "expected at least p50"},
		{"service: {time: {p50: 1ns, p99: 1h}}", "too far above"},
		{service("workers: 2\n  throughput: 100"), "conflicts with workers (2)"},
		{"service: {throughput: 10, time: 0s}", "requires a time above 0s"},
		{"service: {time: {dist: exponential, mean: 1s, sd: 2s}}", "service.time.sd: is 2s, expected the mean"},
		{service("rate_limit: {rate: 1, burst: 5, cost: 6}"), "raise burst"},
		{service("workers: 4\n  autoscale: {max: 2}"), "is 2, expected at least workers (4)"},
		{service("incidents: {for: 1s, refuse: 1}"), "expected a list"},
		{service("workers: unlimited\n  incidents:\n  - for: 1s\n    capacity: 0.5"), "s.yaml:6: service.incidents.0.capacity: has no effect"},
		{service("cores: 2\n  throughput: 100"), "conflicts with cores (2)"},
		{service("rate_limit: {rate: 5}"), "s.yaml:3: service.rate_limit.burst: is required with rate"},
		{service("rate_limit: {quota: 5}"), "service.rate_limit.per: is required with quota"},
		{service("rate_limit: {rate: 5, burst: 5, per: 1m}"), "not both"},
		{service("rate_limit: {}"), "sets no limit, expected rate and burst, or quota and per"},
		{service("rate_limit: {quota: 5, per: 1m, cost: 6}"), "raise quota"},
		{service("autoscale: {lag: 1s}"), "has no upper limit, expected max (workers in each replica) or max_replicas"},
		{service("replicas: 5\n  autoscale: {max_replicas: 4}"), "is 4, expected at least replicas (5)"},
		{service("workers: unlimited\n  autoscale: {max_replicas: 4}"), "requires a utilisation"},
		{service("cores: 2\n  autoscale: {max: 4}"), "is 4, but workers is unlimited"},
		{service("replicas: 3\n  incidents: [{for: 1s, refuse: 1, replicas: 4}]"), "s.yaml:4: service.incidents.0.replicas: is 4, expected at most service.replicas (3)"},
		{service("incidents: [{for: 1s, replicas: 0}]"), "is 0, expected a value above 0"},
		{service("incidents: [{for: 1s, replicas: 0.25}]"), "write 25%"},
		{service("incidents: [{for: 1s, replicas: 120%}]"), "from 0% to 100%"},
		{service("incidents: [{for: 1s, replicas: [0, 1]}]"), "expected a count of replicas"},
		{service("replicas: 1000\n  incidents: [{for: 1s, refuse: 1, stagger: 300d}]"), "to the last replica"},
		{service("balancer: {avoid_tried: true, same_replica: true}"), "conflicts with avoid_tried"},
		{service("replicas: 9000\n  health_check: {every: 1ms}\nduration: 1h"), "increase health_check.every"},
		{minimalScenario + "policy: {balancer: {eject: {after: 1, for: 5s, max_for: 1s}}}", "is 1s, expected at least for (5s)"},
		{minimalScenario + "policy: {balancer: {eject: {after: 1, for: 5s, max_for: 9s, rule: max-fails}}}", "conflicts with rule: max-fails"},
		{minimalScenario + "policy: {concurrency: {start: 20, max: 5}}", "expected min <= start <= max"},
		{service("replicas: 1001\nclients: {count: 10000}\npolicy: {balancer: {}}"), "s.yaml:4: clients.count: with the strategy \"immediate\", 10000 callers each balance over 1001 replicas"},
		{service("replicas: 5000\n  calls: [{to: a, strategy: {balancer: {}}}]\ndependencies: {a: {time: 1s, autoscale: {max_replicas: 5000}}}"), "service.calls.0: with the strategy"},
		{minimalScenario + "slo: {success_rate: 95}", "write 95%"},
		{minimalScenario + "rank_by: latency", "rank_by.0:"},
		{minimalScenario + "rank_by: [attempts, Attempts]", "given twice"},

		{minimalScenario + "clients: {arrival: poisson}", "clients.rate: is required with arrival: poisson"},
		{minimalScenario + "clients: {arrival: periodic}", "clients.every: is required"},
		{minimalScenario + "clients: {rate: 5}", "clients.rate: is for arrival: poisson, and arrival is herd here"},
		{minimalScenario + "clients: {arrival: poisson, rate: 5, spread: 1s}", "clients.spread: is for arrival: herd, closed or periodic"},
		{minimalScenario + "clients: {arrival: poisson, rate: [[5s, 1], [5s, 2]]}", "clients.rate.1: starts at 5s, expected a time after"},
		{minimalScenario + "clients: {arrival: poisson, rate: [[0s, 1,000]]}", "expected a [time, value] pair"},
		{minimalScenario + "clients: {arrival: poisson, rate: web.csv}", "write {file: web.csv}"},
		{minimalScenario + "clients: {arrival: poisson, rate: {file: web.csv}}", "s.yaml:2: clients.rate: web.csv: file access is disabled"},
		{minimalScenario + "clients: {arrival: poisson, rate: 5}\npolicy: {inner: {breaker: {}}}", "s.yaml:2: clients.count: is required here"},
		{minimalScenario + "background: {b: {arrival: poisson, rate: 5, strategy: envoy}}", "background.b.count: is required here"},
		{minimalScenario + "background: {b: {strategy: same}}", "same is valid only in a service's calls"},

		{service("calls: [{to: bd1}]\ndependencies: {bd2: {time: 1s}}"), `service.calls.0.to: "bd1" is not defined in dependencies: did you mean "bd2"?`},
		{service("calls: [{to: a}]\ndependencies:\n  a: {time: 1s, calls: [{to: b}]}\n  b: {time: 1s, calls: [{to: a}]}"), "s.yaml:6: dependencies.b.calls.0.to: creates a call cycle, a > b > a"},
		{service("calls: [{to: service}]"), "creates a call cycle, service > service"},
		{minimalScenario + "dependencies: {Service: {time: 1s}}", "is reserved for the main service"},
		{minimalScenario + "dependencies: {a>b: {time: 1s}}", "expected one without >"},

		{minimalScenario + "policy: {budget: {kind: tokens, size: 5, ratio: 0.1}}", "policy.budget.ratio: is for kind: sliding or concurrent, and kind is tokens here"},
		{minimalScenario + "policy: {budget: {size: 5}}", "policy.budget.kind: is required, as tokens, sliding or concurrent"},
		{minimalScenario + "policy: {jitter: 0.2}", "[0.8, 1.2]"},
		{minimalScenario + "policy: {jitter: [1, 0.5]}", "is [1, 0.5], expected [low, high]"},
		{minimalScenario + "policy: {backoff: full-jitter}", "write use: full-jitter"},
		{minimalScenario + "policy: {retry_on: [timeouts]}", `did you mean "timeout"?`},
		{minimalScenario + "policy: {floor: 0s}", "must be above 0s"},
		{minimalScenario + "policy: {floor: 2s, ceiling: 1s}", "is 1s, expected at least floor (2s)"},
		{minimalScenario + "policy: {inner: {set: {duration: 1s}}}", "is valid only in a compared strategy"},
		{minimalScenario + "policy: " + strings.Repeat("{inner: ", 6) + "{}" + strings.Repeat("}", 6), "at most 5 inner policies"},
		{minimalScenario + "strategies: [exponentiql]", `s.yaml:2: strategies.exponentiql: "exponentiql" is not a built-in strategy, preset or file: did you mean "exponential"?`},
		{minimalScenario + "strategies: [constant, Constant]", "given twice"},
		{minimalScenario + "strategies: []", "has 0 strategies, expected 1 to 100"},
		{minimalScenario + "strategies: [{name: a, base: 1s}]", "write strategies as a map"},
		{minimalScenario + "strategies: {a: {set: {service.wokers: 2}}}", `s.yaml:2: strategies.a.set: service.wokers: unknown key: did you mean "workers"?`},
		{minimalScenario + "strategies: {a: {set: {service.workers: 0}}}", "s.yaml:2: strategies.a.set: service.workers: must be at least 1"},
		{minimalScenario + "strategies: {a: {set: {runs: 2}}}", "expected a path that begins with"},
		{minimalScenario + "expect: {constnt: [attempts > 1]}", `did you mean "constant"?`},
		{minimalScenario + "expect: {constant: [success_rat > 0.9]}", `s.yaml:2: expect.constant.0: "success_rat" is not a metric: did you mean "success_rate"?`},

		{minimalScenario + "clients: {count: 2e7}", "must be at most 10000000"},
		{minimalScenario + "clients: {arrival: poisson, rate: 1e8}", "a run would generate about 6e+09 requests"},
		{minimalScenario + "clients: {arrival: periodic, every: 1ns}", "a run would generate"},
		{"service: {time: 1ns}\nclients: {arrival: closed}", "a run would generate"},
		{minimalScenario + "runs: 1e5\nclients: {count: 1e6}", "all runs combined"},
		{minimalScenario + "runs: 1e5\nstrategies: {" + repeatItems(11, "s%d: {}") + "}", "totals 1100000 runs"},
		{minimalScenario + "clients: {count: 1e6}\npolicy: {breaker: {last_calls: 1e5}}", "the per-client breakers require"},
		{minimalScenario + "strategies: {" + repeatItems(101, "s%d: {}") + "}", "has 101 strategies, expected 1 to 100"},
		{minimalScenario + "dependencies: {" + repeatItems(200, "d%d: {time: 1s}") + "}", "expected at most 199"},
		{minimalScenario + "background: {" + repeatItems(101, "b%d: {}") + "}", "expected at most 100"},
		{service("incidents: [" + repeatItems(1001, "{at: %ds, for: 1s, refuse: 1}") + "]"), "expected at most 1000"},
		{minimalScenario + "name: " + strings.Repeat("x", 20_001), "expected at most 20000"},
		{minimalScenario + strings.Repeat(" ", limits.ScenarioBytes), "larger than the limit of 32 MB"},
	} {
		_, err := Parse("s.yaml", []byte(c[0]), Options{})
		assertInputError(t, err, c[1])
	}
}

func TestMissingSpaceErrorReportsKeyLine(t *testing.T) {
	for text, line := range map[string]int{
		"service:\n  workers:10\n  time: 1s\n":                     2,
		"service:\n  workers:10 # each\n\n  # Slow.\n  time: 1s\n": 2,
		"service:\r\n  time: 1s\r\n  workers:10\r\nruns: 2\r\n":    3,
		"service:\n  time: 1s\n  workers:10":                       3,
		"service:\n  time: 1s\n  workers:10\n\n\n":                 3,
		"runs: 2\nservice:\n  workers:10\n":                        3,
		"runs: 2\nservice: {time: 1s, workers:10}\n":               2,
		"runs:10\nservice: {time: 1s}\n":                           1,
		"runs:10\n":                                                1,
	} {
		_, err := Parse("s.yaml", []byte(text), Options{})
		assertInputError(t, err, fmt.Sprintf("s.yaml:%d: ", line))
		assertInputError(t, err, " space")
	}
}

func TestProbableMisconfigurationAddsNote(t *testing.T) {
	const poisson = "clients: {arrival: poisson, rate: 5}\n"
	for _, c := range [][2]string{
		{"service: {time: 0s, retry_after: auto}", "no Retry-After is sent"},
		{"service: {time: 1s, cores: 2, queue: 5}", "its queue is never used"},
		{"service: {time: 1s, replicas: 6, balancer: {eject: {after: 5, for: 1s, at_most: 10%}}}", "none is ever ejected"},
		{minimalScenario + "strategies: {a: {hint_limit: {above: 1s, then: cap}}}", "hint_limit has no effect"},
		{"duration: 1m\nservice: {time: 1s, incidents: [{at: 2m, for: 1s, refuse: 1}]}", "when requests have stopped"},
		{"service: {time: 1s, incidents: [{for: 0s, refuse: 1}]}", "service.incidents.0 has for: 0s, and so has no effect"},
		{minimalScenario + "duration: 1m\nchanges: [{at: 1m, flush: service}]", "changes.0 begins at 60s, when requests have stopped"},
		{minimalScenario + "policy: {base: 10s, cap: 5s}", "base (10s) is above cap (5s)"},
		{minimalScenario + "policy: {base: 10s}", "cap is 10s too"},
		{minimalScenario + "dependencies: {db: {time: 1s}}", "dependencies.db is never called"},
		{minimalScenario + "strategies: {envoy: {attempts: 3}}", "add use: envoy"},
		{minimalScenario + "policy: {budget: {kind: tokens, size: 1, cost: 2}}", "none is ever sent"},
		{minimalScenario + poisson + "policy: {concurrency: {}}", "clients.count is omitted"},
		{poisson + "service: {time: 1s, replicas: 2}\npolicy: {balancer: {}}", "through one balancer"},
		{minimalScenario + "duration: 1m\nclients: {arrival: poisson, rate: {file: web.csv}}", "its last rate applies"},
		{minimalScenario + "duration: 20s\nclients: {arrival: poisson, rate: {file: web.csv}}", "the rest of the file is not run"},
	} {
		assertNote(t, loadScenario(t, c[0]), c[1])
	}
}

func TestCacheFlushOnlyIncidentIsAccepted(t *testing.T) {
	sc := loadScenario(t, "service: {time: 1s, warm_up: {slowdown: 5, successes: 50}, incidents: [{at: 20s, for: 1s}]}")
	assertEqual(t, "notes", sc.Notes, nil)
}

func TestThroughputPreservesServiceTime(t *testing.T) {
	for throughput, workers := range map[float64]int{300: 3, 2900: 29, 240: 3, 140: 2, 10: 1} {
		s := loadScenario(t, fmt.Sprintf("service: {throughput: %v, time: {dist: lognormal, mean: 10ms, sd: 5ms}}", throughput)).Service
		assertEqual(t, "time", s.Time, sim.Time{Dist: sim.Lognormal, Mean: 10 * ms, SD: 5 * ms})
		assertEqual(t, "workers", s.Workers, workers)
		if capacity := s.PoolSize() / 0.01; math.Abs(capacity/throughput-1) > 1e-9 {
			t.Errorf("got capacity %v, expected the throughput %v", capacity, throughput)
		}
	}
}

func TestDefaultCapIsRaisedToBase(t *testing.T) {
	for policy, expected := range map[string]time.Duration{
		"policy: {base: 30s}":                                     30 * time.Second,
		"policy: {base_on: {throttled: 20s}}":                     20 * time.Second,
		"policy: {base: 1s}":                                      5 * time.Second,
		"policy: {cap: 2s}\nstrategies: {a: {base: 30s}}":         2 * time.Second,
		"policy: {base: 30s}\nstrategies: {a: {base: 1s}, b: {}}": 5 * time.Second,
	} {
		assertEqual(t, policy, loadScenario(t, minimalScenario+policy).Strategies[0].Policy.Cap, expected)
	}
}

func TestPercentilesFitLognormal(t *testing.T) {
	got := loadScenario(t, "service: {time: {p50: 20ms, p99: 300ms}}").Service.Time
	mean, sd := got.Mean.Seconds(), got.SD.Seconds()
	variance := math.Log1p(sd * sd / (mean * mean))
	dist := distuv.LogNormal{Mu: math.Log(mean) - variance/2, Sigma: math.Sqrt(variance)}
	if got.Dist != sim.Lognormal || math.Abs(dist.Quantile(0.5)-0.02) > 1e-7 || math.Abs(dist.Quantile(0.99)-0.3) > 1e-7 {
		t.Errorf("got %+v with p50 %v and p99 %v, expected a lognormal with p50 0.02 and p99 0.3", got, dist.Quantile(0.5), dist.Quantile(0.99))
	}
}

func TestTrafficFileSetsRateAndDuration(t *testing.T) {
	reads := 0
	files := func(name string) ([]byte, error) {
		reads++
		return fakeFiles{"team/web.csv": threeSamples}.readFile(name)
	}
	const text = minimalScenario + "clients: {arrival: poisson, rate: {file: web.csv, scale: 2, to: 20s}}\nobserved: {file: web.csv}"
	sc := must.Get(Parse("team/s.yaml", []byte(text), Options{ReadFile: files}))
	assertEqual(t, "rate", sc.Clients.Rate, sim.Rate{{From: 0, PerSecond: 200}, {From: 10 * time.Second, PerSecond: 500}})
	assertEqual(t, "duration", sc.Duration, 20*time.Second)
	assertEqual(t, "observed", len(sc.Observed.Attempts), 3)
	assertNote(t, sc, `clients.rate: team/web.csv: column "web"`)
	assertRoundTrip(t, sc)
	assertEqual(t, "rescaled", must.Get(sc.With(makeSettings("clients.rate.scale=3")...)).Clients.Rate[0].PerSecond, 300)
	assertEqual(t, "reads", reads, 1)
}

func TestTotalStepCountIsLimited(t *testing.T) {
	sc := &Scenario{}
	sc.Observed.Attempts = make(sim.Rate, limits.Steps/2)
	sc.Clients.Rate = sc.Observed.Attempts
	assertEqual(t, "at the limit", checkStepCount(schema.Location{}, sc), nil)
	sc.Strategies = []Strategy{{Set: makeSettings("clients.rate=[[0s, 1]]")}}
	assertInputError(t, checkStepCount(schema.Location{}, sc), "expected at most 200000")
}

func TestParseReadsReplicaAndPolicyKeys(t *testing.T) {
	sc := loadScenario(t, `
slo: {success_rate: 99%, latency: Auto}
rank_by: Latency_P99_ms, attempts
clients: {count: 100000}
service:
  time: 10ms
  cores: 4
  replicas: 600
  rate_limit: {quota: 100, per: 1m}
  incidents: [{for: 1s, refuse: 1, replicas: 2}, {for: 1s, refuse: 1, replicas: 33.3%}, {for: 1s, refuse: 1, replicas: all}]
  calls: [{to: db, share: 0, parallel: true}]
dependencies: {db: {time: 1ms, cores: 2, workers: 8}}
policy: {concurrency: {max: 4}, balancer: {shared: true}}`)
	assertRoundTrip(t, sc)
	assertEqual(t, "slo", sc.SLO, objective{SuccessRate: 0.99})
	assertEqual(t, "rank_by", sc.RankBy, []string{"latency_p99_ms", "attempts"})
	assertEqual(t, "workers", []int{sc.Service.Workers, sc.Dependencies[0].Workers}, []int{strategies.Unlimited, 8})
	assertEqual(t, "concurrency", sc.Strategies[0].Policy.Concurrency.Start, 4)
	assertEqual(t, "share", sc.Service.Calls[0].Share, new(0.0))
	for i, expected := range []sim.ReplicaSubset{{Count: 2}, {Fraction: 0.333}, {}} {
		assertEqual(t, "replicas", sc.Service.Incidents[i].Replicas, expected)
	}
	bucket := must.Get(sc.With(makeSettings("service.rate_limit.rate=5", "service.rate_limit.burst=2")...))
	assertEqual(t, "rate_limit", *bucket.Service.RateLimit, sim.RateLimit{Rate: 5, Burst: 2, Cost: 1})
}

func TestFormatPercentIsExact(t *testing.T) {
	for share, expected := range map[float64]string{1: "100%", 0.5: "50%", 0.07: "7%", 0.005: "0.5%", 0.333: "33.3%", 1.0 / 3: "33.33333333333333%"} {
		assertEqual(t, "percent", formatPercent(share), expected)
	}
}

func TestLoadResolvesBuiltinNamesAndFilePaths(t *testing.T) {
	assertEqual(t, "built-in", must.Get(Load("Shop", Options{})).Clients.Count, 3)
	assertEqual(t, "file", must.Get(Load("testdata/format1.yaml", Options{})).Name, "checkout")
	_, err := Load("recovry", Options{})
	assertInputError(t, err, `did you mean "recovery"?`)
	_, err = Load("absent.yaml", Options{})
	assertInputError(t, err, "absent.yaml: cannot be read")
}

func TestBuiltinsLoadAndRoundTrip(t *testing.T) {
	assertEqual(t, "built-in count", len(Builtins()), len(must.Get(builtinFiles.ReadDir("builtin"))))
	for _, b := range Builtins() {
		sc := must.Get(Load(b.Name, Options{}))
		if sc.Name != b.Name || b.Description == "" || len(sc.Expect) == 0 || len(sc.Notes) > 0 {
			t.Errorf("%s: got name %q, description %q, %d expectations and notes %q, expected a matching name, a description, expectations and no notes", b.Name, sc.Name, b.Description, len(sc.Expect), sc.Notes)
		}
		assertSameScenario(t, loadScenario(t, b.YAML), sc)
		assertRoundTrip(t, sc)
	}
}

func BenchmarkParse(b *testing.B) {
	data := must.Get(builtinFiles.ReadFile("builtin/recovery.yaml"))
	for b.Loop() {
		must.Get(Parse("recovery.yaml", data, Options{}))
	}
}

func BenchmarkWith(b *testing.B) {
	sc := must.Get(Load("recovery", Options{}))
	for b.Loop() {
		must.Get(sc.With(Setting{"service.workers", "40"}))
	}
}
