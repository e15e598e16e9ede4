package scenarios

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/internal/dev/must"
	"example.com/retrystorm/sim"
)

func TestSettingEqualsFileEdit(t *testing.T) {
	const text = `clients: {arrival: poisson, rate: [[0s, 5], [9s, 6]]}
service: {workers: 2, time: 10ms, incidents: [{for: 1s, refuse: 1}], calls: [{to: db.v1}]}
dependencies: {db.v1: {time: &t {dist: exponential, mean: 1ms}, latency: *t}}
policy: {base: 1s, hedge: {after: 1s}}
strategies: {exponential+jitter: , v1.2: {attempts: 2, set: {service.queue: 3}}, v1: {}}
`
	for _, c := range [][3]string{
		{"service.workers=40", "workers: 2", "workers: 40"},
		{" Service.Workers = 1_000", "workers: 2", "workers: 1000"},
		{"service.workers=null", "workers: 2,", ""},
		{"service.throughput=500", "workers: 2", "throughput: 500"},
		{"service.time.dist=exponential", "10ms", "{dist: exponential, mean: 10ms}"},
		{"service.incidents.0.for=20s", "for: 1s", "for: 20s"},
		{"service.incidents[0].for=20s", "for: 1s", "for: 20s"},
		{"service.incidents.1={for: 2s, errors: 5%}", "refuse: 1}", "refuse: 1}, {for: 2s, errors: 0.05}"},
		{"service.incidents.0=null", "{for: 1s, refuse: 1}", ""},
		{"service.calls.0.strategy.timeout=1s", "to: db.v1", "to: db.v1, strategy: {attempts: 1, timeout: 1s}"},
		{"clients.arrival=closed", "poisson, rate: [[0s, 5], [9s, 6]]", "closed"},
		{"dependencies.db.v1.latency.dist=null", "*t", "1ms"},
		{"clients.rate=7", "[[0s, 5], [9s, 6]]", "7"},
		{"clients.rate.1.1=7", "9s, 6", "9s, 7"},
		{"dependencies.db.v1.latency.mean=2ms", "*t", "{dist: exponential, mean: 2ms}"},
		{"background.cron.count=3", "policy:", "background: {cron: {count: 3}}\npolicy:"},
		{"policy.base=2s", "base: 1s", "base: 2s"},
		{"strategies.exponential+jitter.base=2s", "jitter: ,", "jitter: {use: exponential+jitter, base: 2s},"},
		{"strategies.v1.2.attempts=3", "attempts: 2", "attempts: 3"},
		{"strategies.v1.2.set.service.queue=4", "queue: 3", "queue: 4"},
		{"strategies.v1.hedge=null", "v1: {}", "v1: {hedge: null}"},
		{"strategies.v1.hedge.max=3", "v1: {}", "v1: {hedge: {after: 1s, max: 3}}"},
		{"strategies.v1=null", ", v1: {}", ""},
		{"strategies.v2.0={base: 2s}", "v1: {}", "v1: {}, v2.0: {base: 2s}"},
		{"expect.v1=[attempts > 1]", "policy:", "expect: {v1: [attempts > 1]}\npolicy:"},
	} {
		t.Run(c[0], func(t *testing.T) {
			expected, original := loadScenario(t, strings.Replace(text, c[1], c[2], 1)), loadScenario(t, text)
			assertSameScenario(t, loadScenario(t, text, c[0]), expected)
			assertSameScenario(t, must.Get(original.With(makeSettings(c[0])...)), expected)
			assertSameScenario(t, must.Get(original.With()), loadScenario(t, text))
			assertSameScenario(t, loadScenario(t, string(must.Get(Edit([]byte(text), makeSettings(c[0])...)))), expected)
		})
	}
}

func TestNestedSettingPreservesOtherPresetKeys(t *testing.T) {
	const text = minimalScenario + "strategies: [aws-sdk-go]"
	expected := loadScenario(t, text)
	expected.Strategies[0].Policy.Budget.Size = 50
	assertSameScenario(t, loadScenario(t, text, "strategies.aws-sdk-go.budget.size=50"), expected)
	other := loadScenario(t, text, "strategies.aws-sdk-go.budget.kind=sliding", "strategies.aws-sdk-go.budget.ratio=0.1")
	assertEqual(t, "size after a change of kind", other.Strategies[0].Policy.Budget.Size, 0)
}

func TestInvalidSettingsAreRejected(t *testing.T) {
	for set, part := range map[string]string{
		"service.wrokers=2":            `service.wrokers: unknown key: did you mean "workers"?`,
		"workers=2":                    "did you mean service.workers?",
		"service.workers=0":            "service.workers: must be at least 1",
		"service.workers=":             "expected one YAML value",
		"service.workers=[":            "not valid YAML",
		"service.workers.x=1":          "is a scalar",
		"service..workers=1":           "is not a key",
		"service.incidents.for=1s":     "as in service.incidents.0.for",
		"service.incidents.2.for=1s":   "the list has 1",
		"strategies.constnt.base=1s":   `did you mean "constant"?`,
		"policy.jitter=full":           "every strategy overrides it (immediate, constant, exponential and exponential+jitter)",
		"policy.use=full-jitter":       "every strategy overrides it",
		"policy.backoff=custom":        "a Go program",
		"service.incidents.0.for.x=1s": "is a scalar",
	} {
		_, err := Load("shop", Options{Set: makeSettings(set)})
		if assertInputError(t, err, part); err != nil && strings.HasPrefix(err.Error(), "shop") {
			t.Errorf("%s: got %v, expected an error without the file name", set, err)
		}
	}
}

func TestOverriddenSettingListsOverridingStrategies(t *testing.T) {
	const text = minimalScenario + "strategies: {plain: {}, slow: {base: 1s, set: {service.time: 1s}}, envoy: }"
	assertEqual(t, "base", loadScenario(t, text, "policy.base=2s").Notes, []string{"policy.base is overridden by slow and envoy"})
	assertEqual(t, "time", loadScenario(t, text, "Service.time.dist=exponential").Notes, []string{"service.time.dist is overridden by slow"})
	assertEqual(t, "timeout", loadScenario(t, text, "policy.timeout=2s").Notes, nil)
	_, err := Parse("s.yaml", []byte(text), Options{Strategies: []string{"slow"}, Set: makeSettings("service.time=2s")})
	assertInputError(t, err, "set strategies.slow.set.service.time instead")
}

func TestSettingOnBuiltinRemovesExpectations(t *testing.T) {
	shop := must.Get(Load("shop", Options{}))
	assertEqual(t, "With", must.Get(shop.With(Setting{"seed", "2"})).Expect, nil)
	assertEqual(t, "Set", must.Get(Load("shop", Options{Set: makeSettings("seed=2")})).Expect, nil)
	assertEqual(t, "added expectation count", len(must.Get(shop.With(Setting{"expect.constant", "attempts > 1"})).Expect), 1)
	assertEqual(t, "expectations of a file", loadScenario(t, Builtins()[0].YAML, "seed=2").Expect, shop.Expect)
}

func TestConfigForAppliesStrategySettings(t *testing.T) {
	sc := loadScenario(t, `
clients: {arrival: poisson, rate: {file: web.csv}}
service: {throughput: 400, time: 10ms, incidents: [{for: 1s, refuse: 1}]}
strategies:
  plain: {}
  bounded: {set: {service: {queue: 100}}}
  faster: {set: {service.time: 5ms}}
  busier: {set: {clients.rate.scale: 2}, budget: null}
  shared: {set: {clients.count: 3}, breaker: {}}`, "service.queue=7")
	assertRoundTrip(t, sc)
	for i, change := range []func(*sim.Config){
		func(*sim.Config) {},
		func(c *sim.Config) { c.Service.Queue = 100 },
		func(c *sim.Config) { c.Service.Workers, c.Service.Time.Mean = 2, 5*ms },
		func(c *sim.Config) {
			c.Clients.Rate = sim.Rate{{PerSecond: 200}, {From: 10 * time.Second, PerSecond: 500}, {From: 20 * time.Second, PerSecond: 100}}
		},
		func(c *sim.Config) { c.Clients.Count = 3 },
	} {
		expected := sc.Config
		change(&expected)
		assertEqual(t, sc.Strategies[i].Name, must.Get(sc.ConfigFor(i)), &expected)
	}
	assertEqual(t, "set", sc.Strategies[1].Set, []Setting{{"service.queue", "100"}})
}

func TestWithPreservesModifiedFields(t *testing.T) {
	sc := must.Get(Load("recovery", Options{}))
	sc.Runs, sc.Service.Incidents[0].For, sc.Expect = 3, time.Second, nil
	sc.Strategies = sc.Strategies[2:]
	sc.Strategies[0].Policy.Attempts = 7
	got := must.Get(sc.With(Setting{"policy.base", "2s"}))
	assertEqual(t, "preserved fields", []any{got.Runs, got.Service.Incidents[0].For, got.Strategies[0].Policy.Attempts}, []any{3, time.Second, 7})
	assertEqual(t, "names", getStrategyNames(got), getStrategyNames(sc))
	assertEqual(t, "set", got.Strategies[1].Policy.Base, 2*time.Second)
}

func TestWithIsSafeForConcurrentUse(t *testing.T) {
	sc := loadScenario(t, minimalScenario+"clients: {arrival: poisson, rate: {file: web.csv}}")
	var wg sync.WaitGroup
	for scale, expected := range map[string]float64{"1": 100, "2": 200, "3": 300} {
		wg.Go(func() {
			assertEqual(t, scale, must.Get(sc.With(Setting{"clients.rate.scale", scale})).Clients.Rate[0].PerSecond, expected)
		})
	}
	wg.Wait()
}

func TestEditPreservesFormatting(t *testing.T) {
	const text = `# Mine.

description: |
  Two lines,

  # and no comment.

service:
  # Sized in May.
  workers: 2     # a core each
  time:    1s    # measured

  incidents:
    - {for: 1s, refuse: 1}

    # The second.
    - {at: 5s, for: 1s, refuse: 1}


runs: 5

# The end.
`
	for _, c := range [][3]string{
		{"service.workers=30", "workers: 2 ", "workers: 30"},
		{"runs=6", "runs: 5", "runs: 6"},
		{"service.incidents.1.at=6s", "at: 5s", "at: 6s"},
		{"service.queue=3", "refuse: 1}\n\n\n", "refuse: 1}\n  queue: 3\n\n\n"},
	} {
		assertEqual(t, c[0], string(must.Get(Edit([]byte(text), makeSettings(c[0])...))), strings.Replace(text, c[1], c[2], 1))
	}
	for _, b := range Builtins() {
		if !strings.Contains(b.YAML, " &") { // Edit expands aliases.
			assertEqual(t, b.Name, string(must.Get(Edit([]byte(b.YAML)))), b.YAML)
		}
	}
	moved := must.Get(Edit([]byte("observed: # measured\n  [[0s, 1]]\nruns: 1\n")))
	assertEqual(t, "a key's comment", string(moved), "observed: [[0s, 1]] # measured\nruns: 1\n")
}

func TestDeclarationsResolveKeyPaths(t *testing.T) {
	for path, expected := range map[string]schema.Kind{
		"clients.rate": schema.Number, "clients.rate.scale": schema.Number, "clients.rate.1.0": schema.Duration, "clients.rate.1.1": schema.Number,
		"service.time": schema.Duration, "service.time.p99": schema.Duration, "service.incidents.0.for": schema.Duration,
		"dependencies.db.v1.workers": schema.Integer, "policy.jitter.0": schema.Number, "policy.budget": schema.Section,
		"strategies.v1.2.inner.base": schema.Duration, "strategies.a.set.service.queue": schema.Integer,
		"changes.0.set.service.rate_limit.rate": schema.Number, "strategies.a.set.changes.1.set.policy.timeout": schema.Duration,
	} {
		key := must.Get(Declarations().FindKey(path))
		assertEqual(t, path, []any{key.Path, key.Kind}, []any{path, expected})
	}
	_, err := Declarations().FindKey("policy.bsae")
	assertInputError(t, err, `did you mean "base"?`)
}

func TestApplyingEntryAsSettingIsNoOp(t *testing.T) {
	sc := must.Get(Load("testdata/format1.yaml", Options{}))
	resolved := loadScenario(t, string(must.Get(sc.YAML())))
	for _, e := range must.Get(sc.Entries()) {
		if e.Path == "policy.base" {
			assertEqual(t, e.Path, e.Value, "100ms")
		}
		if !strings.HasPrefix(e.Path, "policy.") {
			got, err := resolved.With(Setting{e.Path, e.Value})
			if _, isIgnored := FindIgnoredKey(err); isIgnored {
				continue
			}
			if err != nil {
				t.Fatalf("%s=%s: %v", e.Path, e.Value, err)
			}
			assertSameScenario(t, got, sc)
		}
	}
}

// BenchmarkStrategySetsWithLongRate loads and checks a rate of 100,000 steps under ten strategies that each have a set.
func BenchmarkStrategySetsWithLongRate(b *testing.B) {
	var text strings.Builder
	text.WriteString(minimalScenario + "duration: 100s\nclients:\n  arrival: poisson\n  rate: [")
	for i := range 100_000 {
		fmt.Fprintf(&text, "[%dms, %d], ", i, i%7)
	}
	text.WriteString("]\nstrategies:\n")
	for i := range 10 {
		fmt.Fprintf(&text, "  s%d: {set: {service.queue: %[1]d, clients.count: 2}}\n", i)
	}
	for b.Loop() {
		if err := must.Get(Parse("s.yaml", []byte(text.String()), Options{})).Check(); err != nil {
			b.Fatal(err)
		}
	}
}
