package experiment_test

import (
	"slices"
	"testing"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/sim"
)

const healthyScenario = `
duration: 1000s
runs: 1
clients: {arrival: poisson, rate: 1000, count: 1}
service: {workers: 20, time: {dist: exponential, mean: 10ms}, errors: 0.1}
policy: {attempts: 4, timeout: 1s, base: 100ms, cap: 10s}
strategies: [full-jitter]`

// BenchmarkJobs runs the scenarios in bench/jobs, the metastable scenario, an inner policy, and a service with 100 replicas.
// Its CPU profile is cmd/simulate/default.pgo.
func BenchmarkJobs(b *testing.B) {
	for _, job := range []string{"healthy", "storm", "herd", "layers"} {
		b.Run(job, func(b *testing.B) {
			for b.Loop() {
				runScenarioWithTimelines(b, "../bench/jobs/"+job+".yaml")
			}
		})
	}
	b.Run("metastable", func(b *testing.B) {
		for b.Loop() {
			runScenarioWithTimelines(b, "metastable")
		}
	})
	b.Run("inner", func(b *testing.B) {
		for b.Loop() {
			runScenarioWithTimelines(b, healthyScenario, "duration=2000s", "policy.inner={attempts: 2, timeout: 500ms}")
		}
	})
	b.Run("replicas", func(b *testing.B) {
		for b.Loop() {
			runScenarioWithTimelines(b, healthyScenario, "duration=50s", "clients.rate=50000", "service.workers=10", "service.replicas=100", "service.balancer={method: least-requests}")
		}
	})
}

// BenchmarkFeatures measures the time per event with each feature added to a healthy service.
func BenchmarkFeatures(b *testing.B) {
	const (
		million  = "clients.count=1000000"
		overload = "clients.rate=2100"
		tokens   = "policy.budget={kind: tokens, size: 10, per_success: 0.1}"
		breaker  = "policy.breaker={last_calls: 100}"
	)
	deep := []string{"duration=100s", "service.workers=unlimited", "service.calls=[{to: a, strategy: same}]"}
	for name := 'a'; name <= 'j'; name++ {
		calls := ", calls: [{to: " + string(name+1) + ", strategy: same}]"
		if name == 'j' {
			calls = ""
		}
		deep = append(deep, "dependencies."+string(name)+"={workers: unlimited, errors: 0.01, time: {dist: exponential, mean: 1ms}"+calls+"}")
	}
	buildTenReplicaSettings := func(balancer string, more ...string) []string {
		return append(more, "service.workers=2", "service.replicas=10", "service.balancer={"+balancer+"}")
	}
	// onePool and buildPoolSettings configure 2,000 workers at 55% utilization, as one pool and as 1,000 replicas respectively.
	onePool := []string{"duration=60s", "clients.rate=100000", "service.workers=2000"}
	buildPoolSettings := func(balancer string, more ...string) []string {
		return slices.Concat(onePool, []string{"service.workers=2", "service.replicas=1000", "service.balancer={" + balancer + "}"}, more)
	}
	for _, feature := range []struct {
		name string
		set  []string
	}{
		{"healthy", nil},
		{"latency", []string{"service.latency={dist: normal, mean: 5ms, sd: 1ms}"}},
		{"lognormal", []string{"service.time={dist: lognormal, mean: 10ms, sd: 20ms}"}},
		{"pareto", []string{"service.time={dist: pareto, mean: 10ms, sd: 20ms}"}},
		{"closed", []string{"clients={arrival: closed, count: 1000, think: {dist: exponential, mean: 1s}}"}},
		{"periodic", []string{"clients={arrival: periodic, count: 1000, every: 1s}"}},
		{"microseconds", []string{"duration=1s", "clients.rate=1000000", "service.time.mean=10us", "policy={base: 100us, floor: 1us}"}},
		{"hours", []string{"duration=8000h", "clients.rate=0.03", "service.errors=0.5", "policy={base: 1h, cap: 24h}"}},
		{"fading", []string{"service.incidents=[{for: 1s, recover: 999s, capacity: 0.8, slowdown: 1.2, refuse: 0.1}]"}},
		{"fifo", []string{overload}},
		{"lifo", []string{overload, "service.discipline=lifo"}},
		{"adaptive-lifo", []string{overload, "service.discipline=adaptive-lifo"}},
		{"codel", []string{overload, "service.discipline=codel"}},
		{"drop_expired", []string{overload, "service.drop_expired=true"}},
		{"rate_limit", []string{"service.rate_limit={rate: 900, burst: 50}", "service.retry_after=auto", "policy.retry_after=add"}},
		{"refusal_cost", []string{overload, "service.queue=50", "service.refusal_cost=1ms"}},
		{"crash", []string{overload, "service.crash={above: 200, restart: 100ms}"}},
		{"overload", []string{"service.overload={above: 10, each: 0.001}", "service.autoscale={max: 100}", "service.warm_up={slowdown: 1.5, successes: 1000000, starts_cold: true}"}},
		{"deadline", []string{"policy.deadline=2s"}},
		{"decorrelated", []string{"strategies=[decorrelated-jitter]", "service.errors=0.5", "service.workers=40"}},
		{"polly", []string{"strategies=[dotnet-standard]", "service.errors=0.05"}},
		{"hedge", []string{"policy.hedge={after: 20ms, max: 2}"}},
		{"inner", []string{"policy.inner={attempts: 2, timeout: 500ms}"}},
		{"tokens", []string{tokens}},
		{"sliding", []string{"policy.budget={kind: sliding, ratio: 0.2}"}},
		{"concurrent", []string{"policy.budget={kind: concurrent, ratio: 0.2, at_least: 3}"}},
		{"breaker", []string{breaker}},
		{"throttle", []string{"policy.throttle={k: 1.05}"}},
		{"concurrency", []string{"policy.concurrency={start: 12, max: 12}"}},
		{"cancel", []string{overload, "service.cancel=true"}},
		{"cores", []string{"service.workers=unlimited", "service.cores=12"}},
		{"queue_timeout", []string{overload, "service.queue_timeout=50ms"}},
		{"visibility_timeout", []string{"service.visibility_timeout=20ms"}},
		{"quota", []string{"service.rate_limit={quota: 1000, per: 1s}"}},
		{"changes", []string{"changes=[{at: 1s, over: 900s, set: {service.workers: 12, policy.timeout: 100ms}}]"}},
		{"parallel", []string{"dependencies.a={workers: 20, time: {dist: exponential, mean: 2ms}}", "service.calls=[{to: a}, {to: a, parallel: true, share: 0.5, optional: true}]"}},
		{"deep", deep},
		{"replicas", buildTenReplicaSettings("method: two-choices")},
		{"avoid_tried", buildTenReplicaSettings("avoid_tried: true")},
		{"eject", buildTenReplicaSettings("eject: {after: 3, for: 1s}")},
		{"max-fails", buildTenReplicaSettings("method: smooth-round-robin, eject: {after: 50, for: 1s, rule: max-fails}")},
		{"health_check", buildTenReplicaSettings("", "service.health_check={every: 1s}")},
		{"pool/one", onePool},
		{"pool/round-robin", buildPoolSettings("method: round-robin")},
		{"pool/random", buildPoolSettings("method: random")},
		{"pool/least-requests", buildPoolSettings("method: least-requests")},
		{"pool/two-choices", buildPoolSettings("method: two-choices")},
		{"pool/ejecting", buildPoolSettings("method: least-requests, avoid_tried: true, eject: {after: 4, for: 1s}", "service.health_check={every: 1s}")},
		{"million/defended", []string{million, tokens, breaker}},
		{"million/lockstep", []string{"clients={count: 1000000}", "service.queue=0", "strategies=[exponential]"}},
		{"million/closed", []string{"duration=10s", "clients={arrival: closed, count: 1000000, spread: 5s, think: {dist: exponential, mean: 5s}}", "service.workers=5000"}},
	} {
		b.Run(feature.name, func(b *testing.B) {
			sc := loadScenario(b, healthyScenario, feature.set...)
			var events, attempts int64
			for b.Loop() {
				r, err := sim.Run(b.Context(), &sc.Config, &sc.Strategies[0].Policy, 1, sim.Options{Detail: true})
				if err != nil {
					b.Fatal(err)
				}
				events += r.Events
				for _, s := range r.Services {
					attempts += s.Arrived
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(events), "ns/event")
			b.ReportMetric(float64(b.Elapsed())/float64(attempts), "ns/attempt")
		})
	}
}

// BenchmarkRunOverhead measures the per-run cost of initialization, verdict computation and summarization.
func BenchmarkRunOverhead(b *testing.B) {
	sc := loadScenario(b, "shop", "runs=10000")
	for b.Loop() {
		if _, err := experiment.Run(b.Context(), sc, experiment.Options{}); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*sc.Runs*len(sc.Strategies)), "ns/run")
}
