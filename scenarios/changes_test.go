package scenarios

import (
	"math"
	"testing"
	"time"

	"example.com/retrystorm/internal/dev/must"
	"example.com/retrystorm/sim"
)

const changeableScenario = `duration: 5m
service: {time: 10ms, workers: 4, rate_limit: {rate: 100, burst: 10}, calls: [{to: db.v1}, {to: db.v1, strategy: same}]}
dependencies: {db.v1: {time: 1ms}}
background: {Cron: {}}
`

func TestChangesParseToAssignments(t *testing.T) {
	type values = map[string]float64
	inf := math.Inf(1)
	for set, expected := range map[string]values{
		"{Service.Rate-Limit.Rate: 50/s}":                      {"service.rate_limit.rate": 50},
		"{service.rate_limit.rate: 0}":                         {"service.rate_limit.rate": 0},
		"{service: {workers: 1_000, queue: unlimited}}":        {"service.workers": 1000, "service.queue": inf},
		"{dependencies: {DB.v1: {replicas: 3}}}":               {"dependencies.db.v1.replicas": 3},
		"{service.rate_limit: null}":                           {"service.rate_limit": inf},
		"{service.rate_limit: {quota: 60, per: 1m}}":           {"service.rate_limit.quota": 60, "service.rate_limit.per": 60e9, "service.rate_limit.cost": 1},
		"{dependencies.db.v1.rate_limit: {rate: 0, burst: 1}}": {"dependencies.db.v1.rate_limit.rate": 0, "dependencies.db.v1.rate_limit.burst": 1, "dependencies.db.v1.rate_limit.cost": 1},
		"{policy.attempts: 1, policy.timeout: 1.5s}":           {"policy.attempts": 1, "policy.timeout": 1.5e9},
		"{background.cron.strategy.timeout: unlimited}":        {"background.Cron.strategy.timeout": inf},
		"{'service.calls[0].strategy.attempts': 2}":            {"service.calls.0.strategy.attempts": 2},
	} {
		t.Run(set, func(t *testing.T) {
			sc := loadScenario(t, changeableScenario+"changes: [{at: 90s, set: "+set+"}]")
			got := values{}
			for _, a := range sc.Changes[0].Set {
				got[a.Key] = a.Value
			}
			assertEqual(t, "set", got, expected)
			assertRoundTrip(t, sc)
		})
	}
}

func TestSettingsAndStrategySetsEditChanges(t *testing.T) {
	sc := loadScenario(t, changeableScenario+`changes: [{at: 95s, flush: dependencies.DB.v1}]
strategies:
  flush: {}
  ramp: {set: {changes: [{at: 1m, set: {service.rate_limit.rate: 0}}, {at: 2m, over: 1m, set: {service.rate_limit.rate: 400}}]}}`,
		"changes.0.set.service.workers=8", "strategies.ramp.set.changes.1.set.service.rate_limit.rate=300")
	assertRoundTrip(t, sc)
	assertEqual(t, "flush", must.Get(sc.ConfigFor(0)).Changes, []sim.Change{
		{At: 95 * time.Second, Flush: "db.v1", Set: []sim.Assignment{{Key: "service.workers", Value: 8}}},
	})
	assertEqual(t, "ramp", must.Get(sc.ConfigFor(1)).Changes, []sim.Change{
		{At: time.Minute, Set: []sim.Assignment{{Key: "service.rate_limit.rate"}}},
		{At: 2 * time.Minute, Over: time.Minute, Set: []sim.Assignment{{Key: "service.rate_limit.rate", Value: 300}}},
	})
}

func TestAutoRetryAfterAcceptsLimiterAddedByChange(t *testing.T) {
	sc := loadScenario(t, "service: {time: 1s, retry_after: auto}\nchanges: [{at: 1s, set: {service.rate_limit: {rate: 1, burst: 1}}}]")
	assertEqual(t, "retry_after", sc.Service.RetryAfter, sim.AutoRetryAfter)
	assertEqual(t, "notes", sc.Notes, nil)
}

func TestInvalidChangesAreRejected(t *testing.T) {
	for _, c := range [][2]string{
		{"{at: 1s}", "s.yaml:6: changes.0: has neither set nor flush"},
		{"{flush: service}", "changes.0.at: is required"},
		{"{at: 1s, over: 1s, flush: service}", "a flush cannot ramp"},
		{"{at: 1s, flush: db.v2}", `did you mean "db.v1"?`},
		{"{at: 1s, set: 5}", "expected a map from paths"},
		{"{at: 1s, set: {service.time: 1s}}", "s.yaml:6: changes.0.set.service.time: cannot change during a run. A change can set"},
		{"{at: 1s, set: {service.crash: {above: 1}}}", "cannot change during a run"},
		{"{at: 1s, set: {clients.rate: 5}}", "write the rate as steps"},
		{"{at: 1s, set: {strategies.constant.attempts: 1}}", "in strategies.NAME.set.changes"},
		{"{at: 1s, set: {service.wokers: 1}}", `did you mean "workers"?`},
		{"{at: 1s, set: {service.workers: 0}}", "must be at least 1"},
		{"{at: 1s, set: {service.workers: null}}", "expected an integer, got no value"},
		{"{at: 1s, set: {service.workers: 1, service: {workers: 2}}}", "given twice"},
		{"{at: 1s, set: {dependencies.db.workers: 1}}", `there is no service "db"`},
		{"{at: 1s, set: {background.crom.strategy.attempts: 1}}", `did you mean "Cron"?`},
		{"{at: 1s, set: {service.calls.2.strategy.attempts: 1}}", "call index 2 is out of range"},
		{"{at: 1s, set: {service.calls.1.strategy.attempts: 1}}", "set policy.attempts"},
		{"{at: 1s, set: {service.throughput: 0}}", "must be above 0"},
		{"{at: 1s, set: {service.workers: unlimited}}, {at: 2s, over: 1s, set: {service.throughput: 5}}", "cannot ramp from unlimited"},
		{"{at: 1s, set: {service.cores: 2}}", "has no cores"},
		{"{at: 1s, set: {service.rate_limit: {rate: 5}}}", "burst: is required with rate"},
		{"{at: 1s, set: {service.rate_limit.quota: 5}}", "per: is required with quota"},
		{"{at: 1s, set: {service.rate_limit.quota: 5, service.rate_limit.rate: 5}}", "not both"},
		{"{at: 1s, set: {service.rate_limit.cost: 11}}", "raise burst"},
		{"{at: 1s, set: {dependencies.db.v1.rate_limit.rate: 5}}", "burst: is required with rate"},
		{"{at: 2s, set: {service.rate_limit.rate: 5}}, {at: 1s, set: {service.rate_limit: null}}", "changes.0.set.service.rate_limit.burst: is required"},
		{"{at: 1s, over: 1s, set: {service.queue: 5}}", "cannot ramp from unlimited"},
		{"{at: 1s, over: 1s, set: {service.workers: unlimited}}", "cannot ramp to unlimited"},
		{"{at: 1s, over: 1s, set: {service.rate_limit: {quota: 5, per: 1s}}}", "has no value to ramp from"},
		{"{at: 1s, over: 1s, set: {policy.timeout: 1s}}", `its value in the strategy "immediate"`},
	} {
		_, err := Parse("s.yaml", []byte(changeableScenario+"changes:\n  ["+c[0]+"]"), Options{})
		assertInputError(t, err, c[1])
	}
}
