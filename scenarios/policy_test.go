package scenarios

import (
	"testing"
	"time"

	"example.com/retrystorm/internal/dev/must"
	"example.com/retrystorm/internal/importer/registry"
	"example.com/retrystorm/strategies"
)

func loadFirstPolicy(t *testing.T, text string) strategies.Policy {
	t.Helper()
	return loadScenario(t, minimalScenario+text).Strategies[0].Policy
}

func TestStrategyKeysOverridePolicyBlock(t *testing.T) {
	const shared = "policy: {backoff: linear, jitter: full, base: 1s, timeout: 2s, breaker: {probes: 7}, budget: {kind: tokens, size: 9}}\n"
	for own, flat := range map[string]string{
		"{}":                            "{backoff: linear, jitter: full, base: 1s, timeout: 2s, breaker: {probes: 7}, budget: {kind: tokens, size: 9}}",
		"{use: constant, budget: null}": "{backoff: constant, base: 1s, timeout: 2s, breaker: {probes: 7}}",
		"{jitter: equal, use: constant, breaker: {min_calls: 3}, budget: ~, timeout: null}": "{backoff: constant, jitter: equal, base: 1s, breaker: {min_calls: 3}}",
		"{use: none, breaker: null, budget: null, inner: {attempts: 2}}":                    "{backoff: linear, jitter: full, base: 1s, timeout: 2s, attempts: 1, inner: {attempts: 2}}",
	} {
		assertEqual(t, own, loadFirstPolicy(t, shared+"strategies: {a: "+own+"}"), loadFirstPolicy(t, "strategies: {a: "+flat+"}"))
	}
}

func TestNestedPoliciesUseDefaults(t *testing.T) {
	sc := loadScenario(t, `
service: {time: 1ms, calls: [{to: db}, {to: db, strategy: same}, {to: db, strategy: {}}]}
dependencies: {db: {time: 1ms}}
background: {cron: {}}
policy: {base: 1s, inner: {}}`)
	defaults, once := strategies.Default(), strategies.Default()
	once.Attempts = 1
	assertEqual(t, "inner", sc.Strategies[0].Policy.Inner, &defaults)
	assertEqual(t, "background", sc.Background[0].Strategy, defaults)
	for i, expected := range []*strategies.Policy{&once, nil, &defaults} {
		assertEqual(t, "call", sc.Service.Calls[i].Strategy, expected)
	}
}

func TestStrategyNameSelectsDefaultBackoff(t *testing.T) {
	assertEqual(t, "constant", loadFirstPolicy(t, "strategies: {constant: {base: 1s}}").Backoff, strategies.Constant)
	assertEqual(t, "stated", loadFirstPolicy(t, "strategies: {constant: {backoff: linear}}").Backoff, strategies.Linear)
	assertEqual(t, "none is a label", loadFirstPolicy(t, "strategies: {none: {}}").Attempts, 5)
}

func TestPresetOverridesAllKeysExceptTimeoutAndDeadline(t *testing.T) {
	const shared = "policy: {attempts: 9, floor: 1s, timeout: 2s, deadline: 1m, hedge: {after: 1s}}\n"
	envoy := must.Get(ResolveStrategy("envoy", Options{})).Policy
	assertEqual(t, "its own deadline", envoy.Deadline, 15*time.Second)
	envoy.Deadline = 2 * time.Second // At its timeout the caller disconnects from the proxy, which ends the request.
	assertEqual(t, "envoy", loadFirstPolicy(t, shared+"strategies: [envoy]"), envoy)
	envoy.Attempts = 4
	assertEqual(t, "own keys", loadFirstPolicy(t, shared+"strategies: {a: {attempts: 4, use: Envoy}}"), envoy)
	sdk := loadFirstPolicy(t, shared+"strategies: [aws-sdk-go]")
	assertEqual(t, "inherited timeout and deadline", []time.Duration{sdk.Timeout, sdk.Deadline}, []time.Duration{2 * time.Second, time.Minute})
}

func TestNamedStrategiesResolveAndRoundTrip(t *testing.T) {
	for _, named := range registry.ListStrategies() {
		sc := loadScenario(t, minimalScenario+"strategies: ["+named.Name+"]")
		assertRoundTrip(t, sc)
		s := must.Get(ResolveStrategy(named.Name, Options{}))
		assertEqual(t, named.Name, s, sc.Strategies[0])
		assertEqual(t, named.Name+" has an origin", s.Origin != "", named.Library != "")
		pasted := loadFirstPolicy(t, "policy: {base: 3s, added_jitter: 1s, breaker: {}}\n"+string(must.Get(StrategiesYAML(sc.Strategies))))
		assertEqual(t, named.Name+" pasted", pasted, s.Policy)
	}
}

func TestResolveStrategyAcceptsInlinePolicyAndSettings(t *testing.T) {
	expected := loadFirstPolicy(t, "strategies: {a: {use: linear, base: 1s}}")
	assertEqual(t, "inline", must.Get(ResolveStrategy("{use: linear, base: 1s}", Options{})).Policy, expected)
	for _, set := range []string{"base=1s", "policy.base=1s"} {
		assertEqual(t, set, must.Get(ResolveStrategy("linear", Options{Set: makeSettings(set)})).Policy, expected)
	}
	_, err := ResolveStrategy("envoi", Options{})
	assertInputError(t, err, `did you mean "envoy"?`)
	_, err = ResolveStrategy("{base: 3}", Options{})
	assertInputError(t, err, "base: 3 has no unit")
}

var policyFiles = fakeFiles{
	"team/ours.yaml": "policy: {base: 3s}\nstrategies: {slow: {attempts: 2}, slower: {use: linear}}",
	"team/loop.yaml": "strategies: [loop.yaml]",
	"team/grpc.json": `{"methodConfig": [{"name": [{"service": "shop.Cart"}], "retryPolicy": {"maxAttempts": 9,
		"initialBackoff": "0.3s", "maxBackoff": "2s", "backoffMultiplier": 3, "retryableStatusCodes": ["UNAVAILABLE"]}}]}`,
}

func TestUseImportsPolicyFromFile(t *testing.T) {
	read := func(text string, selected ...string) (*Scenario, error) {
		return Parse("team/s.yaml", []byte(minimalScenario+"policy: {timeout: 1s, floor: 1s}\n"+text), Options{ReadFile: policyFiles.readFile, Strategies: selected})
	}
	sc := must.Get(read("strategies: {a: {use: grpc.json}, b: {use: 'ours.yaml#slow'}}"))
	a, b := sc.Strategies[0].Policy, sc.Strategies[1].Policy
	assertEqual(t, "imported", []any{a.Attempts, a.Base, a.Deadline, a.Floor}, []any{5, 300 * ms, time.Second, ms})
	assertEqual(t, "scenario file", []any{b.Attempts, b.Base, b.Timeout, b.Floor}, []any{2, 3 * time.Second, time.Second, ms})
	assertEqual(t, "origin", sc.Strategies[1].Origin, "scenario ours.yaml#slow")
	assertNote(t, sc, "grpc.json: ")
	assertRoundTrip(t, sc)

	selected := must.Get(read("", "team/grpc.json"))
	assertEqual(t, "a chosen file is not relative to the scenario", selected.Strategies[0].Policy, a)
	assertEqual(t, "setting on an imported strategy", must.Get(selected.With(Setting{"strategies.team/grpc.json.attempts", "2"})).Strategies[0].Policy.Attempts, 2)

	for text, part := range map[string]string{
		"strategies: [ours.yaml]":        "with one of slow or slower",
		"strategies: ['ours.yaml#slwo']": `did you mean "slow"?`,
		"strategies: [loop.yaml]":        "nested scenario import",
		"strategies: [absent.yaml]":      "team/s.yaml:3: strategies.absent.yaml: team",
	} {
		_, err := read(text)
		assertInputError(t, err, part)
	}
}

func TestOptionsSelectStrategies(t *testing.T) {
	const text = minimalScenario + "policy: {timeout: 1s}\nstrategies: {mine: {base: 1s}, linear: {attempts: 2}, other: {}}\nexpect: {mine: [attempts > 0], other: [attempts > 1]}"
	sc := loadScenarioWithOptions(t, text, Options{Strategies: []string{"Full-Jitter", " linear", "MINE"}, Set: makeSettings("strategies.full-jitter.base=3s")})
	assertEqual(t, "names", getStrategyNames(sc), []string{"full-jitter", "linear", "mine"})
	p := sc.Strategies[0].Policy
	assertEqual(t, "added", []any{p.Jitter, p.Base, p.Timeout}, []any{strategies.FullJitter, 3 * time.Second, time.Second})
	assertEqual(t, "declared strategy takes precedence", sc.Strategies[1].Policy.Attempts, 2)
	assertEqual(t, "expectations", len(sc.Expect), 1)
	assertEqual(t, "preserved by With", getStrategyNames(must.Get(sc.With(Setting{"runs", "2"}))), getStrategyNames(sc))

	for part, opts := range map[string]Options{
		`did you mean "mine"?`:        {Strategies: []string{"mime"}},
		"selected twice":              {Strategies: []string{"mine", "Mine"}},
		"not selected for comparison": {Strategies: []string{"mine"}, Set: makeSettings("strategies.other.base=1s")},
	} {
		_, err := Parse("s.yaml", []byte(text), opts)
		assertInputError(t, err, part)
	}
}
