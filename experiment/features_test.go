package experiment_test

import (
	"math"
	"slices"
	"testing"
)

// Each case is small and deterministic, so its expected values are computed by hand.
func TestFeaturesMatchHandComputedValues(t *testing.T) {
	t.Parallel()
	type metricValues = map[string]float64
	const down = "incidents: [{for: 1h, refuse: 1}]"
	for name, c := range map[string]struct {
		scenario string
		expected metricValues
	}{
		"an abandoned attempt counts as wasted work": {`service: {time: 2s}, policy: {timeout: 1s, attempts: 1}`,
			metricValues{"failed_attempts": 1, "wasted_work": 1, "finished_ms": 1000}},
		"a response at the instant of the timeout counts": {`service: {time: 800ms, latency: 100ms}, policy: {timeout: 1s}`,
			metricValues{"succeeded": 1, "attempts": 1, "latency_p50_ms": 1000}},
		"a response delayed past the timeout by latency is wasted work": {`service: {time: 801ms, latency: 100ms}, policy: {timeout: 1s, attempts: 1}`,
			metricValues{"succeeded": 0, "wasted_work": 1}},
		"a completion frees its worker for a send of the same instant": {`duration: 1s, clients: {arrival: periodic, every: 100ms}, service: {time: 100ms, queue: 0}`,
			metricValues{"attempts": 10, "succeeded": 10}},
		"a refusal incurs network latency": {`service: {time: 1ms, latency: 50ms, ` + down + `}, policy: {attempts: 2}`,
			metricValues{"finished_ms": 400}},
		"the deadline aborts an attempt": {`service: {time: 5s}, policy: {deadline: 2s}`,
			metricValues{"failed_deadline": 1, "finished_ms": 2000}},
		"no retry starts at the deadline": {`service: {time: 1ms, ` + down + `}, policy: {deadline: 600ms}`,
			metricValues{"attempts": 2, "failed_deadline": 1}},
		"retry_until lets an attempt finish": {`service: {time: 5s}, policy: {retry_until: 1s}`,
			metricValues{"succeeded": 1}},
		"a request that never ends": {`service: {time: 1ms, incidents: [{for: 1h, capacity: 0}]}`,
			metricValues{"unfinished": 1, "finished_ms": math.NaN(), "latency_p50_ms": math.NaN()}},
		"worker count recovers gradually": {`clients: {count: 4}, service: {workers: 4, time: 10s, incidents: [{for: 1s, recover: 4s, capacity: 0}]}`,
			metricValues{"finished_ms": 14_125}}, // the fourth request starts, at a fractional rate, when the worker count is 3.125
		"running work finishes during an incident": {`service: {time: 2s, incidents: [{at: 1s, for: 10s, capacity: 0, slowdown: 9}]}`,
			metricValues{"finished_ms": 2000}},
		"a batch stops at its count": {`clients: {arrival: closed, count: 2, requests: 7, think: 50ms}, service: {workers: 2, time: 100ms}`,
			metricValues{"requests": 7, "finished_ms": 550}},
		"a closed client that fails immediately advances time": {`duration: 1s, clients: {arrival: closed}, service: {time: 1ms, ` + down + `}, policy: {attempts: 1}`,
			metricValues{"requests": 1000}},

		"each timed-out attempt takes effect": {`service: {workers: 9, time: 2s}, policy: {timeout: 1s, attempts: 3}`,
			metricValues{"succeeded": 0, "duplicates": 2}},
		"each queued timed-out attempt takes effect": {`service: {time: 5s}, policy: {timeout: 1s, attempts: 3}`,
			metricValues{"duplicates": 2}},
		"an idempotency key prevents duplicates": {`service: {workers: 9, time: 2s}, policy: {timeout: 1s, attempts: 3, idempotency_key: true}`,
			metricValues{"duplicates": 0}},
		"an inner key does not cover outer retries": {`service: {workers: 9, time: 2s}, policy: {attempts: 2, inner: {timeout: 1s, attempts: 3, idempotency_key: true}}`,
			metricValues{"attempts": 6, "duplicates": 1}},
		"an outer timeout stops inner retries": {`service: {time: 1ms, ` + down + `}, policy: {attempts: 1, timeout: 1s, inner: {attempts: 9}}`,
			metricValues{"attempts": 3, "finished_ms": 1000}},
		"a permanent error is not retried": {`service: {time: 1ms, permanent: 1}`,
			metricValues{"attempts": 1, "failed_permanent": 1}},
		"retry_on enables retries of a permanent error": {`service: {time: 1ms, permanent: 1}, policy: {retry_on: [permanent]}`,
			metricValues{"attempts": 5, "succeeded": 0}},
		"retry_on omits timeouts": {`service: {time: 2s}, policy: {timeout: 1s, retry_on: [refused]}`,
			metricValues{"attempts": 1, "failed_not_retried": 1}},
		"hedges stop at max, and superseded copies are served": {`service: {workers: 9, time: 1s}, policy: {hedge: {after: 100ms, max: 2}}`,
			metricValues{"attempts": 3, "hedges": 2, "duplicates": 2, "wasted_work": 2.0 / 3, "finished_ms": 1000}},
		"a hedge needs the budget": {`service: {workers: 9, time: 1s}, policy: {hedge: {after: 100ms, max: 5}, budget: {kind: tokens, size: 2}}`,
			metricValues{"hedges": 2}},
		"each client has its own budget": {`clients: {count: 3}, service: {time: 1ms, ` + down + `}, policy: {budget: {kind: tokens, size: 2}}`,
			metricValues{"attempts": 9, "failed_budget": 3}},
		"a breaker opens, and probes once a second": {`duration: 3s, clients: {arrival: periodic, every: 100ms}, service: {time: 1ms, ` + down + `},
			policy: {attempts: 1, breaker: {last_calls: 5, min_calls: 5, open_for: 1s, probes: 1}}`,
			metricValues{"attempts": 7, "breaker_trips": 3, "failed_breaker": 23}},

		"lifo serves the newest": {`duration: 300ms, clients: {arrival: periodic, every: 100ms}, service: {time: 250ms, discipline: lifo}, policy: {timeout: 350ms, attempts: 1}`,
			metricValues{"succeeded": 2}},
		"fifo serves the oldest": {`duration: 300ms, clients: {arrival: periodic, every: 100ms}, service: {time: 250ms}, policy: {timeout: 350ms, attempts: 1}`,
			metricValues{"succeeded": 1}},
		"adaptive-lifo is lifo with a standing queue": {`duration: 300ms, clients: {arrival: periodic, every: 100ms}, service: {time: 250ms, discipline: adaptive-lifo}, policy: {timeout: 350ms, attempts: 1}`,
			metricValues{"succeeded": 2}},
		"adaptive-lifo is fifo within queue_interval": {`duration: 300ms, clients: {arrival: periodic, every: 100ms}, service: {time: 250ms, discipline: adaptive-lifo, queue_interval: 1s}, policy: {timeout: 350ms, attempts: 1}`,
			metricValues{"succeeded": 1}},
		"codel drops attempts queued longer than the interval": {`clients: {count: 10}, service: {time: 30ms, discipline: codel}, policy: {attempts: 1}`,
			metricValues{"succeeded": 4, "dropped": 6}},
		"expired work is dropped": {`clients: {count: 10}, service: {time: 400ms, drop_expired: true}, policy: {timeout: 1s, attempts: 1}`,
			metricValues{"succeeded": 2, "dropped": 7, "wasted_work": 1.0 / 3}},
		"expired work is dropped at an idle worker": {`service: {time: 1ms, latency: 2s, drop_expired: true}, policy: {timeout: 1s, attempts: 1}`,
			metricValues{"dropped": 1}},
		"refusal_cost precedes queued work": {`clients: {count: 12}, service: {time: 100ms, queue: 1, refusal_cost: 10ms}, policy: {attempts: 1}`,
			metricValues{"finished_ms": 300, "refusal_work": 1.0 / 3}},
		"overload slows work with concurrency": {`clients: {count: 3}, service: {workers: 3, time: 100ms, overload: {above: 1, each: 0.5}}`,
			metricValues{"finished_ms": 200}},
		"a crash fails all running and queued attempts": {`duration: 300ms, clients: {arrival: periodic, every: 100ms}, service: {time: 1s, crash: {above: 2, restart: 1s}}, policy: {attempts: 1}`,
			metricValues{"crashes": 1, "failed": 3, "finished_ms": 200}},
		"successes warm the cache": {`clients: {count: 3}, service: {time: 100ms, warm_up: {slowdown: 3, successes: 2, starts_cold: true}}`,
			metricValues{"finished_ms": 600}},
		"autoscale adds workers after the lag": {`clients: {count: 2}, service: {time: 10s, autoscale: {max: 5, target: 0.5, every: 1s, lag: 3s}}`,
			metricValues{"finished_ms": 14_000}},
		"one of two writers conflicts": {`clients: {count: 2}, service: {workers: 2, time: 10ms, conflicts: true}`,
			metricValues{"attempts": 3, "succeeded": 2}},

		"a worker is occupied during sequential calls": {`clients: {count: 2}, service: {time: 10ms, calls: [{to: a}, {to: b}]}, dependencies: {a: {time: 100ms, workers: 2}, b: {time: 1s, workers: 2}}`,
			metricValues{"finished_ms": 2220}},
		"a gateway may have zero service time": {`service: {time: 0s, calls: [{to: a}]}, dependencies: {a: {time: 5ms}}`,
			metricValues{"finished_ms": 5}},
		"a failed call fails the attempt": {`service: {time: 1ms, calls: [{to: a}]}, dependencies: {a: {time: 1ms, errors: 1}}`,
			metricValues{"attempts": 5, "failed_attempts": 1}},
		"background clients share the queue": {`clients: {arrival: periodic, every: 1s}, duration: 2s, background: {cron: {count: 15}}, service: {time: 100ms}`,
			metricValues{"requests": 2, "finished_ms": 1700}},
	} {
		t.Run(name, func(t *testing.T) {
			s := runFirstStrategy(t, "{runs: 1, strategies: [exponential], "+c.scenario+"}")
			for metric, expected := range c.expected {
				if f := s.Metrics[metric]; !math.IsNaN(expected) {
					assertEveryRunEquals(t, metric, f, expected)
				} else if f.Mean.Exists() || f.N != 0 {
					t.Errorf("%s: got %+v, expected no value", metric, f)
				}
			}
		})
	}
}

func TestDeadlinePropagatesToDependencies(t *testing.T) {
	t.Parallel()
	db := runFirstStrategy(t, `
service: {time: 200ms, calls: [{to: db, strategy: exponential}]}
dependencies: {db: {time: 1ms, drop_expired: true}}
policy: {timeout: 100ms, attempts: 1}`).Services["db"]
	assertEveryRunEquals(t, "attempts", db.Metrics["attempts"], 1)
	assertEveryRunEquals(t, "dropped", db.Metrics["dropped"], 1)
}

func TestDistributionsMatchTheoreticalQuantiles(t *testing.T) {
	t.Parallel()
	// The medians follow from a mean of 100 ms and an sd of 50 ms.
	alpha := 1 + math.Sqrt(5)
	for dist, median := range map[string]float64{
		"{dist: exponential, mean: 100ms}":         100 * math.Ln2,
		"{dist: lognormal, mean: 100ms, sd: 50ms}": 100 / math.Sqrt(1.25),
		"{dist: normal, mean: 100ms, sd: 50ms}":    100,
		"{dist: uniform, mean: 100ms, sd: 50ms}":   100,
		"{dist: pareto, mean: 100ms, sd: 50ms}":    100 * (alpha - 1) / alpha * math.Pow(2, 1/alpha),
	} {
		s := runFirstStrategy(t, `{clients: {count: 5000}, service: {workers: unlimited}, strategies: [none]}`, "service.time="+dist)
		assertMeanNear(t, dist, s.Metrics["latency_p50_ms"], median, 0.01*median)
	}
	s := runFirstStrategy(t, `{clients: {count: 5000}, service: {workers: unlimited, time: {dist: uniform, mean: 100ms, sd: 50ms}}, strategies: [none]}`)
	assertMeanNear(t, "uniform p99", s.Metrics["latency_p99_ms"], 100+0.98*50*math.Sqrt(3), 1.85)
}

func TestSteppedRateDeterminesRequestCount(t *testing.T) {
	t.Parallel()
	s := runFirstStrategyWithTimeline(t, `{duration: 40s, clients: {arrival: poisson, rate: [[0s, 40], [10s, 0], [20s, 80], [90s, 10]]}, service: {workers: 9, time: 1ms}}`)
	assertMeanNear(t, "requests", s.Metrics["requests"], 40*10+80*20, 0)
	step := int(s.Timeline.StepMs)
	if quiet := s.Timeline.First[10_000/step : 20_000/step]; slices.Max(quiet) != 0 {
		t.Errorf("got requests from 10 s to 20 s, expected none at a rate of 0")
	}
}

func TestLanesMarkSimultaneousRetries(t *testing.T) {
	t.Parallel()
	r := runScenarioWithTimelines(t, "shop", "clients.count=100", "strategies=[constant]", "runs=1")
	for _, lane := range r.Strategies[0].Lanes {
		if a := lane.Attempts; a[0].Simultaneous != 0 || a[1].Simultaneous != 100 || len(lane.GaveUp) != 1 || lane.GaveUp[0].AtMs != 800 {
			t.Fatalf("got lane %+v, expected 100 simultaneous retries and one failure at 800 ms", lane)
		}
	}
}

func TestLanesSampleClientsUniformly(t *testing.T) {
	t.Parallel()
	// One worker serves 3,000 clients in order, over 30 s. The first 8 lanes must cover each third of that time.
	s := runFirstStrategyWithTimeline(t, `{runs: 1, clients: {count: 3000}, service: {time: 10ms}}`)
	thirds := map[int]int{}
	for _, lane := range s.Lanes[:8] {
		thirds[int(*lane.Attempts[0].StartedMs/10_000)]++
	}
	if thirds[0] < 2 || thirds[1] < 2 || thirds[2] < 2 {
		t.Errorf("got lane counts %v by third of the clients, expected at least 2 in each", thirds)
	}
}

func TestDownsampledTimelinePreservesPeakRate(t *testing.T) {
	t.Parallel()
	s := runFirstStrategyWithTimeline(t, `{runs: 1, duration: 10h, clients: {arrival: periodic, count: 500, every: 1h}, service: {workers: 9, time: 1ms}}`)
	if len(s.Timeline.First) > 1000 || slices.Max(s.Timeline.PeakRate) != 500 {
		t.Errorf("got %d steps and a peak rate of %v, expected at most 1000 and 500", len(s.Timeline.First), slices.Max(s.Timeline.PeakRate))
	}
}
