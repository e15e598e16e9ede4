package scenarios

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"example.com/retrystorm/internal/dev/must"
	"example.com/retrystorm/internal/engine/retry"
	"example.com/retrystorm/strategies"
)

type ineffectiveCase struct {
	text     string
	settings []string
	expected string // part of the error; empty if the scenario is valid
}

func TestIneffectiveInputIsRejected(t *testing.T) {
	const hop = "dependencies: {db: {time: 1ms}}\nservice: {time: 1ms, calls: [{to: db, strategy: "
	const outage = "service: {time: 1ms, incidents: [{for: 1s, refuse: 1}]}\n"
	const noEffect = "service.incidents.0: has no effect: set refuse"
	for _, c := range []ineffectiveCase{
		{minimalScenario + "strategies: {a: {use: tenacity, base: 1s}}", nil, `s.yaml:2: strategies.a.base: is ignored by backoff: immediate, which "tenacity" has here. Set backoff: exponential`},
		{minimalScenario + "strategies: {a: {use: resilience4j, multiplier: 2}}", nil, "strategies.a.multiplier: is ignored by backoff: constant"},
		{minimalScenario + "strategies: {immediate: {jitter: full}}", nil, "jitter: is ignored"},
		{minimalScenario + "strategies: {a: {inner: {backoff: linear, multiplier: 3}}}", nil, "a.inner.multiplier: is ignored"},
		{minimalScenario + "background: {b: {count: 1, strategy: {use: immediate, cap: 1s}}}", nil, "b.strategy.cap: is ignored"},
		{hop + "{use: immediate, base_on: {error: 1s}}}]}", nil, "calls.0.strategy.base_on: is ignored"},
		{hop + "immediate}]}\nstrategies: {a: {set: {service.calls.0.strategy.base: 1s}}}", nil, "strategies.a.set: service.calls.0.strategy.base: is ignored"},
		{minimalScenario + "policy: {base: 1s}\nstrategies: [immediate, aws-sdk-go]", nil, "s.yaml:2: policy.base: is ignored by every strategy that inherits it"},
		{minimalScenario + "strategies: [constant]", []string{"policy.multiplier=3"}, "policy.multiplier: is ignored"},
		{minimalScenario, []string{"strategies.immediate.base=1s"}, "strategies.immediate.base: is ignored"},
		{minimalScenario + "strategies: {immediate: {base: 1s}}", []string{"runs=2"}, "base: is ignored"},
		{"strategies: {immediate: {base: 1s}}", []string{"service.time=1ms"}, "base: is ignored"},
		{minimalScenario + "strategies: [other.yaml#a]", nil, "other.yaml:1: strategies.a.base: is ignored"},
		{"service: {time: 1ms, incidents: [{for: 1s}]}", nil, "s.yaml:1: " + noEffect},
		{"service: {time: 1ms, incidents: [{for: 1s, capacity: 1, slowdown: 1, refuse: 0, errors: 0}]}", nil, noEffect},
		{minimalScenario, []string{"service.incidents.0.for=1s"}, noEffect},
		{outage, []string{"service.incidents.0.refuse=0"}, noEffect},
		{outage + "strategies: {a: {set: {service.incidents.1.for: 1s}}}", nil, "a.set: service.incidents.1: has no effect"},

		{minimalScenario + "policy: {base: 1s, multiplier: 3}", nil, ""},
		{minimalScenario, []string{"policy.base=1s"}, ""},
		{minimalScenario + "strategies: {a: {use: tenacity, backoff: exponential, base: 1s}}", nil, ""},
		{minimalScenario + "strategies: {a: {backoff: immediate, base: 0s, jitter: none, multiplier: 1, cap: null}}", nil, ""},
		{minimalScenario + "strategies: {a: {base: 1s}}", []string{"strategies.a.backoff=immediate"}, ""},
		{minimalScenario + "strategies: {immediate: {base: 1s}}", []string{"strategies.immediate.backoff=linear"}, ""},
		{hop + "{base: 1s}}]}\nstrategies: {a: {set: {service.calls.0.strategy.backoff: immediate}}}", nil, ""},
		{minimalScenario + "strategies: [other.yaml#b]", nil, ""},
		{"service: {time: 1ms, warm_up: {slowdown: 2, successes: 9}, incidents: [{for: 1s}]}", nil, ""},
	} {
		files := fakeFiles{"other.yaml": "strategies: {a: {use: immediate, base: 1s}, b: immediate}"}
		sc, err := Parse("s.yaml", []byte(c.text), Options{Set: makeSettings(c.settings...), ReadFile: files.readFile})
		switch {
		case c.expected != "":
			assertInputError(t, err, c.expected)
		case err != nil:
			t.Errorf("%s with %q: %v", c.text, c.settings, err)
		default:
			assertRoundTrip(t, sc)
			assertRoundTrip(t, must.Get(sc.With(Setting{"seed", "2"})))
		}
	}
}

func TestStrategySelectionAcceptsIgnoredSharedKeys(t *testing.T) {
	sc := loadScenarioWithOptions(t, minimalScenario+"policy: {base: 1s}", Options{Strategies: []string{"immediate"}})
	assertRoundTrip(t, must.Get(sc.With(Setting{"seed", "2"})))
	_, err := sc.With(Setting{"policy.base", "2s"})
	assertInputError(t, err, "policy.base: is ignored")
}

func TestSettingIgnoredKeyOfResolvedPolicyIsRejected(t *testing.T) {
	resolved := loadScenario(t, string(must.Get(loadScenario(t, minimalScenario).YAML())))
	_, err := resolved.With(Setting{"strategies.immediate.base", "2s"})
	assertInputError(t, err, "strategies.immediate.base: is ignored")
}

func TestEarlierFormatsReportIneffectiveInputAsWarning(t *testing.T) {
	for _, format := range []string{"1", "2"} {
		sc := loadScenario(t, "format: "+format+"\nservice: {time: 1ms, incidents: [{for: 1s}]}\nstrategies: {immediate: {base: 1s}}")
		assertEqual(t, "warning count", len(sc.Warnings), 2)
		assertEqual(t, "warnings after a setting", must.Get(sc.With(Setting{"seed", "2"})).Warnings, sc.Warnings)
		assertEqual(t, "Check", sc.Check(), nil)
	}
}

func TestIgnoresKeyMatchesSchedule(t *testing.T) {
	drawWaits := func(p strategies.Policy) (waits []time.Duration) {
		schedule := retry.NewSchedule(&p, rand.New(rand.NewPCG(1, 1)))
		var memory retry.BackoffState
		for n := 1; n <= 4; n++ {
			waits = append(waits, schedule.DrawWait(n, strategies.Error, 0, &memory))
		}
		return waits
	}
	for key, change := range map[string]func(*strategies.Policy){
		"base":         func(p *strategies.Policy) { p.Base = time.Second },
		"base_on":      func(p *strategies.Policy) { p.BaseOn = &strategies.BaseOn{Error: time.Second} },
		"multiplier":   func(p *strategies.Policy) { p.Multiplier = 3 },
		"cap":          func(p *strategies.Policy) { p.Cap = 5 * time.Millisecond },
		"jitter":       func(p *strategies.Policy) { p.Jitter = strategies.FullJitter },
		"added_jitter": func(p *strategies.Policy) { p.AddedJitter = time.Second },
		"first_jitter": func(p *strategies.Policy) { p.FirstJitter = time.Second },
		"floor":        func(p *strategies.Policy) { p.Floor = time.Minute },
	} {
		for _, backoff := range strategies.Backoffs {
			original := strategies.Default()
			original.Backoff = backoff.Name
			changed := original
			change(&changed)
			assertEqual(t, string(backoff.Name)+" ignores "+key, backoff.Name.IgnoresKey(key), slices.Equal(drawWaits(original), drawWaits(changed)))
		}
	}
}

func TestUnappliedSettingsListUnaffectedStrategies(t *testing.T) {
	sc := loadScenario(t, minimalScenario+"strategies: {immediate: {}, own: {base: 1s, set: {service.throughput: 500}}, plain: {}}", "policy.base=2s", "service.workers=3")
	assertEqual(t, "unapplied settings", sc.UnappliedSettings(), []UnappliedSetting{
		{"policy.base", "immediate", false}, {"policy.base", "own", true}, {"service.workers", "own", true},
	})
}
