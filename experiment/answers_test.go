package experiment_test

import (
	"slices"
	"strings"
	"testing"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/internal/format/units"
)

func assertMeanBetween(tb testing.TB, label string, f experiment.MetricSummary, low, high float64) {
	tb.Helper()
	if !(low <= float64(f.Mean) && float64(f.Mean) <= high) {
		tb.Errorf("%s: got %v, expected %v to %v", label, f.Mean, low, high)
	}
}

func assertBestStrategies(tb testing.TB, r *experiment.Result, expected ...string) {
	tb.Helper()
	if !slices.Equal(r.Summary.Best, expected) {
		tb.Errorf("got best %v, expected %v: %s", r.Summary.Best, expected, r.Summary.Text)
	}
}

func assertContains(tb testing.TB, text string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			tb.Errorf("got %q, expected it to contain %q", text, part)
		}
	}
}

func formatMean(unit units.Unit, f experiment.MetricSummary) string {
	return unit.Format(float64(f.Mean))
}

func TestBatchInducedCrashLoopIsClassifiedStuck(t *testing.T) {
	t.Parallel()
	r := runScenario(t, `
runs: 3
duration: 120s
clients: {count: 300}
background: {users: {arrival: poisson, rate: 80, strategy: {attempts: 10, timeout: 300ms, jitter: full}}}
service: {workers: 1, time: 10ms, crash: {above: 50, restart: 3s}}
strategies: {batch: {attempts: unlimited, jitter: full, base: 1s}}`)
	s := &r.Strategies[0]
	assertVerdict(t, s, verdict.Stuck)
	assertContains(t, r.Summary.Text, "keeps crashing", formatMean(units.Fraction, s.Background["users"].Metrics["success_rate"])+` of those from "users"`)
}

func TestBackgroundGroupStarvationIsClassifiedDegraded(t *testing.T) {
	t.Parallel()
	r := runScenario(t, `
duration: 200s
runs: 2
clients: {arrival: poisson, rate: 60, count: 100}
background: {users: {arrival: poisson, rate: 200, strategy: {attempts: 2, timeout: 1s}}}
service: {workers: 10, time: {p50: 20ms, p99: 80ms}, warm_up: {slowdown: 5, successes: 5000}, incidents: [{at: 20s, for: 1s}]}
policy: {attempts: 5, timeout: 1s, base: 1s, jitter: full}
strategies: {today: {}, throttled: {set: {service.rate_limit: {rate: 80, burst: 20}}}}`)
	assertVerdict(t, findStrategy(t, r, "today"), verdict.Stuck)
	throttled := findStrategy(t, r, "throttled")
	assertVerdict(t, throttled, verdict.Degraded)
	assertContains(t, r.Summary.Text, formatMean(units.Fraction, throttled.Background["users"].Metrics["success_rate"])+` of those from "users"`)
}

func TestConstantFailureRateIsClassifiedDegraded(t *testing.T) {
	t.Parallel()
	s := runFirstStrategy(t, `{runs: 3, clients: {arrival: poisson, rate: 100}, service: {workers: 50, time: {p50: 240ms, p99: 400ms}}, strategies: {today: {attempts: 1, timeout: 250ms}}}`)
	assertVerdict(t, s, verdict.Degraded)
	// ln(250/240) is 0.186 times the lognormal's sigma, ln(400/240)/2.326, and the normal CDF at 0.186 is 57.4%.
	assertMeanNear(t, "final_success_rate", s.Metrics["final_success_rate"], 0.574, 0.005)
	assertMeanBetween(t, "outage_ms", s.Metrics["outage_ms"], 58_000, 60_000)
}

func TestLoadSheddingIsClassifiedDegraded(t *testing.T) {
	t.Parallel()
	for _, s := range runScenario(t, `
runs: 5
clients: {arrival: poisson, rate: 450}
service: {workers: 3, time: {dist: exponential, mean: 10ms}, queue: 0}
policy: {attempts: 1}
strategies:
  450-no-queue: {}
  330-queue-10: {set: {clients.rate: 330, service.queue: 10}}
  299-queue-1: {set: {clients.rate: 299, service.queue: 1}}
  300-queue-1: {set: {clients.rate: 300, service.queue: 1}}`).Strategies {
		assertVerdict(t, &s, verdict.Degraded)
	}
}

func TestSLODeterminesDegradedVerdict(t *testing.T) {
	t.Parallel()
	// With an exponential service time of mean 100 ms, 13.5% of requests exceed 200 ms and 0.7% exceed 500 ms.
	const scenario = `{runs: 3, clients: {arrival: poisson, rate: 200}, service: {workers: unlimited, errors: 0.02, time: {dist: exponential, mean: 100ms}}, strategies: [none]}`
	for slo, expected := range map[string]verdict.Verdict{
		"{}":                                  verdict.Steady,
		"{success_rate: 99%}":                 verdict.Degraded,
		"{success_rate: 100%}":                verdict.Degraded,
		"{latency: 500ms}":                    verdict.Steady,
		"{latency: 200ms}":                    verdict.Degraded,
		"{latency: 200ms, success_rate: 75%}": verdict.Steady,
	} {
		t.Run(slo, func(t *testing.T) { assertVerdict(t, runFirstStrategy(t, scenario, "slo="+slo), expected) })
	}
}

func TestRetryStrategyMaskingPermanentIncidentRanksFirst(t *testing.T) {
	t.Parallel()
	r := runScenario(t, `{runs: 20, clients: {arrival: poisson, rate: 100}, service: {workers: 20, time: 50ms, incidents: [{at: 10s, for: 1h, errors: 0.4}]}, strategies: [none, full-jitter]}`)
	assertVerdict(t, findStrategy(t, r, "none"), verdict.Degraded)
	assertVerdict(t, findStrategy(t, r, "full-jitter"), verdict.Recovered)
	assertBestStrategies(t, r, "full-jitter")
	assertContains(t, r.Summary.Text, "still in force", "The cost: it had a p99 latency")
}

func TestHeadlineReportsLowerSuccessRateOfBestStrategy(t *testing.T) {
	t.Parallel()
	// At 150% of capacity, an unbounded queue grows for the entire duration, and drains only after traffic stops.
	r := runScenario(t, `{duration: 30s, runs: 3, clients: {arrival: poisson, rate: 150}, service: {workers: 10, time: 100ms}, policy: {attempts: 1},
  strategies: {shed: {set: {service.queue: 10}}, wait: {}}}`)
	assertBestStrategies(t, r, "shed")
	assertContains(t, r.Summary.Text, `unlike "wait", never left the service stuck`, "The cost: it served", `against 100% for "wait"`)
}

func TestSuccessRateLowerBoundExcludesPostTrafficSuccesses(t *testing.T) {
	t.Parallel()
	r := runScenario(t, `
runs: 3
clients: {arrival: poisson, rate: 150}
service: {workers: 10, time: 100ms, queue: 0}
strategies: {forever: {attempts: unlimited, jitter: full}, once: {attempts: 1}}
expect: {forever: [success_rate >= 99.9%, success_rate <= 100%]}`)
	forever := findStrategy(t, r, "forever")
	assertVerdict(t, forever, verdict.Stuck)
	assertMeanBetween(t, "final_success_rate", forever.Metrics["final_success_rate"], 0, 100.0/150)
	assertBestStrategies(t, r, "once")
	if r.Checks[0].Met || !r.Checks[1].Met {
		t.Errorf("got checks %+v, expected only the second to be met", r.Checks)
	}
}

func TestRecoveryAndOutageTimesMatchDrainRates(t *testing.T) {
	t.Parallel()
	const freeze = "clients: {arrival: poisson, rate: 50}, duration: 120s, service: {workers: 1, time: 10ms, incidents: [{at: 10s, for: 20s, capacity: 0}]}, "
	for name, c := range map[string]struct {
		scenario         string
		recovery, outage [2]float64 // in seconds
	}{
		// 1,000 requests are queued, and drain at 50 per second.
		"later incident at an unused dependency":       {freeze + "dependencies: {unused: {time: 1ms, incidents: [{at: 100s, for: 1s, refuse: 1}]}}", [2]float64{18, 22}, [2]float64{38, 42}},
		"overlapping incident at an unused dependency": {freeze + "dependencies: {unused: {time: 1ms, incidents: [{at: 40s, for: 1s, refuse: 1}]}}", [2]float64{18, 22}, [2]float64{38, 42}},
		"two incidents":              {"clients: {arrival: poisson, rate: 50}, duration: 120s, service: {time: 10ms, incidents: [{at: 10s, for: 20s, capacity: 0}, {at: 80s, for: 5s, capacity: 0}]}", [2]float64{18, 22}, [2]float64{47, 53}},
		"gradual recovery":           {"clients: {arrival: poisson, rate: 50}, duration: 90s, service: {workers: 200, time: 10ms, incidents: [{at: 10s, for: 5s, slowdown: 100, recover: 40s}]}", [2]float64{30, 40}, [2]float64{35, 45}},
		"spike causes a crash":       {"clients: {arrival: poisson, rate: [[0s, 100], [10s, 400], [50s, 100]]}, duration: 90s, policy: {timeout: 1s}, service: {workers: 10, time: 50ms, crash: {above: 300, restart: 8s}}", [2]float64{0.1, 8.5}, [2]float64{40, 50}},
		"spike causes only queueing": {"clients: {arrival: poisson, rate: [[0s, 50], [20s, 200], [30s, 50]]}, duration: 90s, service: {time: 10ms}", [2]float64{18, 22}, [2]float64{28, 32}},
		// At 30 s, 1,500 requests are queued. They then drain at 200 per second.
		"more workers are added": {"clients: {arrival: poisson, rate: 100}, service: {time: 10ms, workers: 2, incidents: [{at: 10s, for: 1h, capacity: 0.125}]}, changes: [{at: 30s, set: {service.workers: 24}}]", [2]float64{6.5, 8.5}, [2]float64{26, 29}},
	} {
		t.Run(name, func(t *testing.T) {
			s := runFirstStrategy(t, "{runs: 10, strategies: [none], "+c.scenario+"}")
			assertVerdict(t, s, verdict.Recovered)
			assertMeanBetween(t, "recovery_ms", s.Metrics["recovery_ms"], 1000*c.recovery[0], 1000*c.recovery[1])
			assertMeanBetween(t, "outage_ms", s.Metrics["outage_ms"], 1000*c.outage[0], 1000*c.outage[1])
		})
	}
}

func TestHeadlineComparesFinishTimeAtEqualSuccessRates(t *testing.T) {
	t.Parallel()
	r := runScenario(t, `
duration: 600s
runs: 3
clients: {count: 5000}
service: {workers: 20, time: {p50: 200ms, p99: 600ms}}
policy: {attempts: unlimited, timeout: 2s, backoff: constant, base: 1s}
strategies: {one-minute: {set: {clients.spread: 60s}}, ten-minutes: {set: {clients.spread: 590s}}}`)
	for _, s := range r.Strategies {
		assertContains(t, r.Summary.Text, formatMean(units.Milliseconds, s.Metrics["finished_ms"]), formatMean(units.PerSecond, s.Metrics["peak_rate"]))
	}
}

func TestLowerRequestRateDoesNotLowerRank(t *testing.T) {
	t.Parallel()
	assertBestStrategies(t, runScenario(t, `
duration: 200s
runs: 3
clients: {arrival: closed, count: 500, think: 30s, spread: 30s}
service: {workers: 10, time: {p50: 400ms, p99: 900ms}, incidents: [{at: 40s, for: 10s, capacity: 0}]}
policy: {attempts: unlimited, timeout: 20s, backoff: constant, base: 1s}
strategies: {poll-often: {}, poll-less: {set: {clients.think: 60s, clients.spread: 60s}}}`), "poll-less")
}

const herdWithBackgroundScenario = `
runs: 3
clients: {count: 2000}
background: {users: {arrival: poisson, rate: 60, strategy: {attempts: 1, timeout: 1s}}}
service: {workers: 10, time: {dist: exponential, mean: 100ms}, queue: 20}
strategies:
  hammer: {attempts: unlimited, backoff: immediate, floor: 20ms}
  paced: {attempts: 2, base: 2s, jitter: full, set: {clients.spread: 55s}}`

func TestRankingIncludesBackgroundGroups(t *testing.T) {
	t.Parallel()
	r := runScenario(t, herdWithBackgroundScenario)
	assertBestStrategies(t, r, "paced")
	assertContains(t, r.Summary.Text, "of all callers' requests", formatMean(units.Fraction, findStrategy(t, r, "hammer").Metrics[metrics.OverallGoodput]))
}

func TestRankByOverridesRankingAndReportsCosts(t *testing.T) {
	t.Parallel()
	r := runScenario(t, herdWithBackgroundScenario, "rank_by=[finished_ms]")
	assertBestStrategies(t, r, "hammer")
	assertContains(t, r.Summary.Text, "finished in", "The cost:", "sent attempts at up to", `of the requests from "users"`)
}

func TestHeadlineStatesBestStrategyAndReason(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		scenario string
		set      []string
		best     []string
		phrases  []string
	}{
		"jitter lowers the peak": {"shop", nil, []string{"exponential+jitter"}, []string{"Without jitter, 3 of 3 clients", "With jitter that falls to 1 of 3 in ", "No request was served"}},
		"each metric is compared with its second-best strategy": {"recovery", []string{"runs=3"}, []string{"exponential+jitter"},
			[]string{`s for "exponential". It also`, "against 1,000 without jitter. "}},
		"duplicates":                   {"visibility-timeout", []string{"runs=3"}, []string{"redeliver-after-5m"}, []string{"caused no duplicate effects, against "}},
		"lower latency and lower load": {`{runs: 3, clients: {arrival: poisson, rate: 30}, service: {workers: 40, time: {dist: exponential, mean: 250ms}}, policy: {attempts: 4, timeout: 500ms}, strategies: {short: {}, keyed: {idempotency_key: true}, long: {timeout: 5s}}}`, nil, []string{"long"}, []string{"p99 latency", ` for "keyed". It also sent 1 attempt per request`}},
		"backlog at a dependency":      {`{runs: 2, clients: {arrival: poisson, rate: 50}, service: {workers: 99, time: 1ms, calls: [{to: ads, optional: true, strategy: {attempts: 1, timeout: 300ms}}]}, dependencies: {ads: {time: 40ms}}, strategies: [none]}`, nil, []string{}, []string{`the backlog at "ads" keeps growing`}},
		"a trade-off": {"contention", []string{"runs=5", "strategies=[immediate, exponential, full-jitter]", "expect={}"}, []string{"immediate", "full-jitter"},
			[]string{"trade-off", "attempts per request", "finished in"}},
		"load on a dependency":                      {"layers", []string{"runs=2"}, []string{"budget-in-each"}, []string{`per request, against 4 for "client-only"`}},
		"latency of a stuck strategy does not rank": {"recovery", []string{"runs=2", "strategies=[immediate, exponential]"}, []string{"exponential"}, []string{`With "immediate", the service is stuck`}},
		"identical strategies tie":                  {noisyScenario, []string{"strategies={a: {jitter: full}, b: {jitter: full}}"}, []string{"a", "b"}, []string{`"a" and "b" tie`}},
		"all are stuck":                             {metastableScenario, []string{"runs=2", "duration=60s", "strategies=[constant, linear]"}, []string{}, []string{"No strategy wins"}},
		"one run":                                   {noisyScenario, []string{"runs=1", "strategies=[none, full-jitter]"}, []string{"full-jitter"}, []string{"too few runs"}},
		// With 3 requests per run, success_rate has too much variance for 3 runs.
		"too few runs": {`{runs: 3, clients: {count: 3}, service: {workers: 3, time: 1ms, errors: 0.5}, strategies: {a: {attempts: 1}, b: {attempts: 1, set: {service.errors: 0.3}}}}`,
			nil, []string{"a", "b"}, []string{"too few runs to tell"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := runScenario(t, c.scenario, c.set...)
			assertBestStrategies(t, r, c.best...)
			assertContains(t, r.Summary.Text, c.phrases...)
		})
	}
}

func TestWarningsAreDerivedFromRuns(t *testing.T) {
	t.Parallel()
	collectWarnings := func(scenario string, set ...string) string {
		return strings.Join(runScenario(t, scenario, append(set, "runs=2")...).Warnings, "\n")
	}
	libraries := collectWarnings("recovery", "strategies=[aws-sdk-go, envoy, retryablehttp]", "expect={}")
	assertContains(t, libraries, `No jitter under "retryablehttp"`, "Retries end before the 5 s outage does", `under "envoy"`)
	if strings.Contains(strings.ToLower(libraries), "raise") {
		t.Errorf("got warnings %q, expected no unconfirmed advice", libraries)
	}
	if text := collectWarnings("shop"); text != "" {
		t.Errorf("got warnings %q, expected none with a fallback", text)
	}
	const poisson = `{duration: 20s, clients: {arrival: poisson, rate: 200, count: 1}, service: {workers: 4, time: 10ms, errors: 0.1}, strategies: [retryablehttp]}`
	if text := collectWarnings(poisson); text != "" {
		t.Errorf("got warnings %q, expected none for independent failures", text)
	}
	// A crash fails all queued attempts at the same instant.
	assertContains(t, collectWarnings(poisson, "service.crash={above: 100, restart: 100ms}", "service.incidents=[{at: 5s, for: 1s, capacity: 0}]"), "No jitter")
	assertContains(t, collectWarnings("layers"), `64 attempts at "database"`)
}
