package scenarios

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"
	"pgregory.net/rapid"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/internal/dev/must"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

// fixtures lists the scenario files that together set nearly every key.
var fixtures = []string{"testdata/format1.yaml", "testdata/format2.yaml"}

func TestFormat1SourceMatchesStoredForm(t *testing.T) {
	written, resolved := must.Get(Load("testdata/format1.yaml", Options{})), must.Get(Load("testdata/format1.json", Options{}))
	assertRoundTrip(t, written)
	assertEqual(t, "pool", written.Dependencies[0].PoolSize(), resolved.Dependencies[0].PoolSize())
	written.Dependencies[0].Throughput = 0 // The stored form has only the derived worker count.
	assertSameScenario(t, written, resolved)
	assertEqual(t, "sampled fields",
		[]any{resolved.Seed, resolved.Service.RetryAfter, resolved.Dependencies[0].Workers, resolved.Strategies[2].Policy.FirstWaits},
		[]any{uint64(math.MaxUint64), sim.AutoRetryAfter, 2, []strategies.Span{{}, {Low: 10 * ms, High: 20 * ms}}})
}

func TestSpecialStringsRoundTrip(t *testing.T) {
	for _, text := range []string{"null", "~", "true", "1e3", "010", "a: b # c", "</script>", "😀\u0085\u2028\x1b\u009b\ufeff.", "two\n  lines", `"\`, "<<", "[x"} {
		sc := New(text, loadScenario(t, minimalScenario).Config, Strategy{Name: text, Policy: strategies.Default(), Origin: text})
		sc.Description = text
		assertRoundTrip(t, sc)
		sc.Strategies[0].Notes = []string{text + "\nruns: 0"}
		pasted := loadScenario(t, minimalScenario+string(must.Get(StrategiesYAML(sc.Strategies))))
		assertEqual(t, "pasted", getStrategyNames(pasted), []string{text})
	}
}

func TestSetDistinguishesNullFromString(t *testing.T) {
	sc := loadScenario(t, minimalScenario+`dependencies: {"null": {time: 1s}}`+"\n"+`strategies: {a: {set: {service.calls: [{to: "null", strategy: }]}}}`)
	assertEqual(t, "set", sc.Strategies[0].Set, []Setting{{"service.calls", `[{to: 'null', strategy: null}]`}})
	assertRoundTrip(t, sc)
}

func TestLongRateRoundTrips(t *testing.T) {
	sc := loadScenario(t, minimalScenario)
	for i := range 2000 {
		sc.Observed.Attempts = append(sc.Observed.Attempts, sim.Step{From: time.Duration(i) * ms, PerSecond: float64(i) / 7})
	}
	assertRoundTrip(t, sc)
}

func TestSavedResultParsesAsScenario(t *testing.T) {
	sc := loadScenario(t, minimalScenario)
	assertSameScenario(t, loadScenario(t, `{"format": 1, "scenario": `+string(must.Get(sc.MarshalJSON()))+`, "strategies": [{"name": "x"}]}`), sc)
}

func TestResolvedFormPreservesPresetOriginAndNotes(t *testing.T) {
	sc := loadScenario(t, minimalScenario+"strategies: [aws-sdk-go]")
	if s := sc.Strategies[0]; s.Origin == "" || len(s.Notes) == 0 {
		t.Fatalf("got origin %q and notes %q, expected both to be non-empty", s.Origin, s.Notes)
	}
	assertRoundTrip(t, sc)
}

func TestCheckRejectsInvalidGoValues(t *testing.T) {
	for part, invalidate := range map[string]func(*Scenario){
		"requires 3 workers, but Workers is 1": func(sc *Scenario) { sc.Service.Throughput = 300 },
		"clients.rate.1: starts at 0s":         func(sc *Scenario) { sc.Clients.Arrival, sc.Clients.Rate = sim.Poisson, sim.Rate{{}, {}} },
		"jitter: is [2, 1], expected":          func(sc *Scenario) { sc.Strategies[0].Policy.Jitter.Low = 2 },
		"budget.kind: is required":             func(sc *Scenario) { sc.Strategies[0].Policy.Budget = &strategies.Budget{} },
		"queue_target: must be above":          func(sc *Scenario) { sc.Service.QueueTarget = 0 },
		"duration: cannot be unlimited":        func(sc *Scenario) { sc.Duration = strategies.Forever },
		`unknown strategy "absent"`:            func(sc *Scenario) { sc.Expect = []Expectation{{Strategy: "absent"}} },
		"is not valid in set":                  func(sc *Scenario) { sc.Strategies[0].Set = makeSettings("runs=1") },
		`canonical name "service"`:             func(sc *Scenario) { sc.Changes = []sim.Change{{Flush: "Service"}} },
		"is 1.5, expected an integer": func(sc *Scenario) {
			sc.Changes = []sim.Change{{Set: []sim.Assignment{{Key: "service.workers", Value: 1.5}}}}
		},
		"cannot change during a run":          func(sc *Scenario) { sc.Changes = []sim.Change{{Set: []sim.Assignment{{Key: "service.time"}}}} },
		"service.workers: must be at least":   func(sc *Scenario) { sc.Service.Workers = 0 },
		"service.errors: NaN is not":          func(sc *Scenario) { sc.Service.Errors = math.NaN() },
		"service.latency: must be at least":   func(sc *Scenario) { sc.Service.Latency.Mean = -ms },
		"clients.rate: is required":           func(sc *Scenario) { sc.Clients.Arrival = sim.Poisson },
		"clients.rate: is for arrival":        func(sc *Scenario) { sc.Clients.Rate = sim.Rate{{PerSecond: 1}} },
		"is not defined in dependencies":      func(sc *Scenario) { sc.Service.Calls = []sim.Call{{To: "db"}} },
		"strategies.constant.backoff":         func(sc *Scenario) { sc.Strategies[1].Policy = strategies.Policy{} },
		"is given twice":                      func(sc *Scenario) { sc.Strategies[1].Name = "immediate" },
		`did you mean "lifo"`:                 func(sc *Scenario) { sc.Service.Discipline = "LIFO" },
		"has 0 strategies, expected 1 to 100": func(sc *Scenario) { sc.Strategies = nil },
		"at most 5 inner policies":            func(sc *Scenario) { sc.Strategies[0].Policy.Inner = &sc.Strategies[0].Policy },
		"service.queue: must be at least":     func(sc *Scenario) { sc.Strategies[0].Set = makeSettings("service.queue=-1") },
	} {
		for _, sc := range []*Scenario{loadScenario(t, minimalScenario), New("s", loadScenario(t, minimalScenario).Config)} {
			if err := sc.Check(); err != nil {
				t.Fatal(err)
			}
			invalidate(sc)
			assertInputError(t, sc.Check(), part)
		}
	}
}

func TestCustomBackoffCannotBeReloaded(t *testing.T) {
	policy := strategies.Default()
	policy.Custom = func(*strategies.Retry) time.Duration { return 7 * ms }
	sc := New("s", loadScenario(t, minimalScenario).Config, Strategy{Name: "mine", Policy: policy})
	if err := sc.Check(); err != nil {
		t.Fatal(err)
	}
	changed := must.Get(must.Get(sc.With(Setting{"strategies.mine.attempts", "2"})).With(Setting{"runs", "2"}))
	assertEqual(t, "preserved by With", changed.Strategies[0].Policy.Custom(nil), 7*ms)

	withBackground := New("s", sc.Config, Strategy{Name: "a", Policy: strategies.Default(), Set: makeSettings("service.queue=1")})
	withBackground.Background = []sim.Group{{Name: "cron", Clients: sc.Clients, Strategy: policy}}
	assertEqual(t, "preserved by ConfigFor", must.Get(must.Get(withBackground.With()).ConfigFor(0)).Background[0].Strategy.Custom(nil), 7*ms)

	_, err := Parse("s.yaml", must.Get(sc.YAML()), Options{})
	assertInputError(t, err, "strategies.mine.backoff: custom refers to a backoff function in a Go program")
	var saved Scenario
	if err := json.Unmarshal(must.Get(json.Marshal(sc)), &saved); err != nil {
		t.Fatal(err)
	}
	assertInputError(t, saved.Check(), "a Go program")
	assertEqual(t, "saved again", must.Get(json.Marshal(&saved)), must.Get(json.Marshal(sc)))
}

// Each random setting must either be rejected as invalid input, or produce a scenario that round-trips and runs.
func TestRandomSettingsAreRejectedOrRoundTrip(t *testing.T) {
	for _, file := range fixtures {
		t.Run(file, func(t *testing.T) { checkRandomSettings(t, must.Get(Load(file, Options{}))) })
	}
}

// assertSimulationStarts fails if sim.Run cannot simulate the first two check intervals of the first strategy of sc.
func assertSimulationStarts(t testReporter, sc *Scenario) {
	errStopped := errors.New("stopped by the test")
	remainingChecks := 2
	stopEarly := func(time.Duration, *sim.Record) error {
		remainingChecks--
		if remainingChecks == 0 {
			return errStopped
		}
		return nil
	}
	_, err := sim.Run(context.Background(), must.Get(sc.ConfigFor(0)), &sc.Strategies[0].Policy, 1, sim.Options{Detail: true, Check: stopEarly})
	if _, isLimit := errors.AsType[*sim.LimitError](err); err != nil && !isLimit && !errors.Is(err, errStopped) {
		t.Fatalf("%v\nin:\n%s", err, must.Get(sc.YAML()))
	}
}

func checkRandomSettings(t *testing.T, base *Scenario) {
	entries := must.Get(base.Entries())
	values := map[schema.Kind]*rapid.Generator[string]{
		schema.Integer:  rapid.StringMatching(`[0-9]{1,4}|unlimited|null`),
		schema.Number:   rapid.StringMatching(`0\.[0-9]{1,17}|[0-9]{1,2}(%|e-9)?|null`),
		schema.Duration: rapid.StringMatching(`[0-9]{1,3}(\.[0-9]{1,9})?(ns|us|ms|s|m|h)|unlimited|null`),
	}
	other := rapid.SampledFrom([]string{"null", "{}", "[]", "true", "none", "same", "envoy", "lifo", "closed", "tokens", "[0, 2]"})
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	accepted, rounds := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		rounds++
		sc := base
		for range 4 {
			e := rapid.SampledFrom(entries).Draw(t, "key")
			key, err := Declarations().FindKey(e.Path)
			if err != nil {
				t.Fatal(err)
			}
			value, ok := values[key.Kind]
			if !ok {
				value = other
			}
			if rapid.Bool().Draw(t, "in a strategy's set") {
				e.Path = "strategies.tokens.set." + e.Path
			}
			if next, err := sc.With(Setting{e.Path, value.Draw(t, "value")}); err == nil {
				sc, accepted = next, accepted+1
			} else if !input.IsInvalid(err) {
				t.Fatalf("got %v, expected an input error", err)
			}
		}
		assertRoundTrip(t, sc)
		assertSimulationStarts(t, sc)
	})
	if accepted < rounds/2 {
		t.Errorf("got %d accepted settings, expected at least %d", accepted, rounds/2)
	}
}

// This test replaces every node with values of each YAML type, since byte-level fuzzing rarely produces a nested type mismatch.
func TestReplacedNodesAreRejectedOrRoundTrip(t *testing.T) {
	if testing.Short() {
		t.Skip("parses each fixture 8 times for every node")
	}
	t.Parallel()
	var replacements []*yaml.Node
	for _, text := range []string{"null", "x", "-1", "{}", "[]", "[[], ~]", "{[a]: b}", "{use: }"} {
		replacements = append(replacements, must.Get(parseValue(Setting{Value: text})))
	}
	var tree *yaml.Node
	var visit func(parent *yaml.Node)
	visit = func(parent *yaml.Node) {
		for i, original := range parent.Content {
			for _, parent.Content[i] = range replacements {
				if sc, err := newReader(loadContext{}).resolveScenario(tree, nil, nil); err == nil {
					assertSameScenario(t, must.Get(Parse("", must.Get(sc.MarshalJSON()), Options{})), sc)
				} else if !input.IsInvalid(err) {
					t.Fatalf("got %v, expected an input error", err)
				}
			}
			parent.Content[i] = original
			visit(original)
		}
	}
	for _, file := range fixtures {
		tree = must.Get(parseTree(must.Get(os.ReadFile(file))))
		visit(tree)
	}
}

func FuzzParse(f *testing.F) {
	for _, file := range fixtures {
		f.Add(string(must.Get(os.ReadFile(file))), "runs=2")
	}
	f.Add(minimalScenario+"strategies: {a: {set: {service.time: {p50: 1s, p99: 2s}}}, envoy: }", "strategies.a.set.service.queue=2")
	f.Add("service: &s {time: 1 s, incidents: [{for: 1s, refuse: 10%}]}\ndependencies: {a: {<<: *s}}", "service.calls[0]={to: a}")
	f.Add(minimalScenario+"clients: {arrival: poisson, rate: {file: web.csv}}\nexpect: {constant: verdict == stuck}", "strategies.constant=null")
	f.Fuzz(func(t *testing.T, text, set string) {
		opts := Options{ReadFile: fakeFiles{"web.csv": threeSamples}.readFile}
		if key, value, ok := strings.Cut(set, "="); ok {
			opts.Set = []Setting{{key, value}}
		}
		sc, err := Parse("s.yaml", []byte(text), opts)
		if err == nil {
			assertRoundTrip(t, sc)
			must.Get(sc.Entries())
		} else if !input.IsInvalid(err) {
			t.Fatalf("got %v, expected an input error", err)
		}
	})
}
