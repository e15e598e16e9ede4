package sim

import (
	"flag"
	"fmt"
	"math"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/retrystorm/strategies"
)

// TestMain seeds the property tests. Command-line flags override these values.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "400", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// scenario is a random valid scenario with one strategy.
type scenario struct {
	Config Config
	Policy strategies.Policy
	Seed   uint64
}

type generator struct{ *rapid.T }

func drawChoice[T any](g generator, choices ...T) T { return rapid.SampledFrom(choices).Draw(g.T, "") }

// drawMilliseconds draws one of the millisecond values in from. Common multiples increase the frequency of simultaneous events.
func (g generator) drawMilliseconds(from ...int) time.Duration {
	return time.Duration(drawChoice(g, from...)) * time.Millisecond
}

func (g generator) drawDurationLimit(ms ...int) time.Duration {
	return drawChoice(g, strategies.Forever, g.drawMilliseconds(ms...))
}

func drawOptionalValue[T any](g generator, build func() T) *T {
	if drawChoice(g, false, false, true) {
		return new(build())
	}
	return nil
}

var randomScenarios = rapid.Custom(func(t *rapid.T) scenario {
	g := generator{t}
	sc := scenario{Policy: g.drawPolicy(2), Seed: rapid.Uint64().Draw(t, "seed")}
	sc.Config = Config{Duration: g.drawMilliseconds(500, 2000), Window: g.drawMilliseconds(1, 10, 100), Clients: g.drawClients()}
	for i := range drawChoice(g, 0, 0, 1, 2) {
		sc.Config.Background = append(sc.Config.Background, Group{fmt.Sprint("group", i), g.drawClients(), g.drawPolicy(1)})
	}
	var callable []string
	for i := range drawChoice(g, 0, 0, 1, 3) {
		sc.Config.Dependencies = append(sc.Config.Dependencies, Dependency{fmt.Sprint("dep", i), g.drawService(callable)})
		callable = append(callable, sc.Config.Dependencies[i].Name)
	}
	sc.Config.Service = g.drawService(callable)
	sc.Config.Changes = g.drawChanges(&sc.Config)
	return sc
})

func (g generator) drawTime(ms ...int) Time {
	mean := g.drawMilliseconds(ms...)
	return Time{Dist: drawChoice(g, Fixed, Fixed, Exponential, Lognormal, Normal, Uniform, Pareto), Mean: mean, SD: mean / 2}
}

func (g generator) drawClients() Clients {
	return Clients{
		Count: drawChoice(g, 1, 3, 25, 120), Arrival: drawChoice(g, Herd, Poisson, Closed, Periodic), Spread: g.drawMilliseconds(0, 0, 100),
		Rate:  Rate{{g.drawMilliseconds(0, 50), drawChoice(g, 20.0, 200)}, {g.drawMilliseconds(200, 400), drawChoice(g, 0.0, 50, 400)}},
		Think: g.drawTime(0, 20, 200), Every: g.drawMilliseconds(100, 400), Requests: drawChoice(g, strategies.Unlimited, 2000, 20),
		Start: g.drawMilliseconds(0, 0, 150), Reconnect: drawChoice(g, false, false, true),
	}
}

func (g generator) drawService(callable []string) Service {
	s := Service{
		Workers: drawChoice(g, 2, 5, strategies.Unlimited), Time: g.drawTime(5, 10, 50, 0), Queue: drawChoice(g, strategies.Unlimited, 0, 3, 50),
		Latency: g.drawTime(0, 0, 5, 30), Errors: drawChoice(g, 0, 0.3), Permanent: drawChoice(g, 0, 0.2),
		Discipline: drawChoice(g, FIFO, LIFO, AdaptiveLIFO, CoDel), QueueInterval: g.drawMilliseconds(20, 100), QueueTarget: g.drawMilliseconds(5, 10),
		DropExpired: drawChoice(g, false, true), Conflicts: drawChoice(g, false, false, true), RefusalCost: g.drawMilliseconds(0, 0, 2), RetryAfter: g.drawMilliseconds(0, 50),
		RateLimit: drawOptionalValue(g, func() RateLimit {
			return RateLimit{Rate: drawChoice(g, 50.0, 500), Burst: 10, Cost: drawChoice(g, 1, 2.5)}
		}),
		Overload: drawOptionalValue(g, func() Overload { return Overload{drawChoice(g, 0, 10), 0.05, drawChoice(g, 2.0, 100)} }),
		Crash:    drawOptionalValue(g, func() Crash { return Crash{drawChoice(g, 2, 20), g.drawMilliseconds(10, 200)} }),
		WarmUp:   drawOptionalValue(g, func() WarmUp { return WarmUp{4, drawChoice(g, 5, 100), drawChoice(g, false, true)} }),
		Autoscale: drawOptionalValue(g, func() Autoscale {
			return Autoscale{Max: 12, Target: 0.7, Every: g.drawMilliseconds(50, 200), Lag: g.drawMilliseconds(0, 100)}
		}),
	}
	g.addReplicas(&s)
	s.Cancel = drawChoice(g, false, true)
	s.Cores = drawChoice(g, 0, 0, 1, 2)
	s.QueueTimeout = g.drawMilliseconds(0, 0, 30)
	s.VisibilityTimeout = g.drawMilliseconds(0, 0, 0, 25)
	s.TestedUpTo = drawChoice(g, 0.0, 100)
	if s.Cores == 0 && s.Time.Mean > 0 && drawChoice(g, false, false, true) {
		s.Throughput = drawChoice(g, 70.0, 330)
		s.Workers = int(math.Ceil(s.PoolSize()))
	}
	if s.RateLimit != nil && drawChoice(g, false, true) {
		s.RateLimit = &RateLimit{Quota: drawChoice(g, 5.0, 40), Per: g.drawMilliseconds(100, 250), Cost: 1}
	}
	if s.RateLimit != nil && drawChoice(g, true, false) {
		s.RetryAfter = AutoRetryAfter
	}
	for range drawChoice(g, 0, 1, 2) {
		s.Incidents = append(s.Incidents, Incident{At: g.drawMilliseconds(0, 100, 300), For: g.drawMilliseconds(50, 200, 5000), Recover: g.drawMilliseconds(0, 300),
			Capacity: drawChoice(g, 1, 0, 0.5), Slowdown: drawChoice(g, 1.0, 3), Refuse: drawChoice(g, 0, 0.5, 1), Errors: drawChoice(g, 0, 0.8),
			Replicas: drawChoice(g, ReplicaSubset{}, ReplicaSubset{Count: 1}, ReplicaSubset{Fraction: 0.5}), Stagger: g.drawMilliseconds(0, 0, 40)})
	}
	for i := 0; len(callable) > 0 && i < drawChoice(g, 1, 0, 3); i++ {
		s.Calls = append(s.Calls, Call{To: drawChoice(g, callable...), Strategy: drawOptionalValue(g, func() strategies.Policy { return g.drawPolicy(1) }),
			Parallel: i > 0 && drawChoice(g, false, true), Optional: drawChoice(g, false, true), Share: drawOptionalValue(g, func() float64 { return 0.5 })})
	}
	return s
}

func (g generator) addReplicas(s *Service) {
	s.Replicas = drawChoice(g, 1, 1, 3, 70)
	s.Balancer = drawOptionalValue(g, g.drawBalancer)
	s.HealthCheck = drawOptionalValue(g, func() HealthCheck {
		return HealthCheck{Every: g.drawMilliseconds(50, 200), Timeout: g.drawMilliseconds(20, 100), Failures: drawChoice(g, 1, 2), Successes: drawChoice(g, 1, 2), Restart: g.drawMilliseconds(0, 80),
			Time: Time{Mean: g.drawMilliseconds(0, 30)}}
	})
	if s.Autoscale != nil {
		s.Autoscale.MaxReplicas = s.Replicas + drawChoice(g, 0, 4)
	}
}

func (g generator) drawBalancer() strategies.Balancer {
	memory := drawChoice(g, "", "avoid", "once", "same")
	return strategies.Balancer{
		Method:     drawChoice(g, strategies.RoundRobin, strategies.Random, strategies.LeastRequests, strategies.TwoChoices, strategies.SmoothRoundRobin),
		AvoidTried: memory == "avoid", EachOnce: memory == "once", SameReplica: memory == "same",
		PanicBelow: drawChoice(g, 0, 0.5), Shared: drawChoice(g, false, true),
		Eject: drawChoice(g, nil, &strategies.Eject{After: drawChoice(g, 1, 3), For: g.drawMilliseconds(30, 300), MaxFor: g.drawMilliseconds(0, 400), AtMost: drawChoice(g, 1, 0.5),
			Rule: drawChoice(g, strategies.Consecutive, strategies.MaxFails), IgnoreDeadline: drawChoice(g, false, true), On: strategies.Default().RetryOn}),
	}
}

func (g generator) drawChanges(cfg *Config) (all []Change) {
	for range drawChoice(g, 0, 0, 1, 4) {
		target := drawChoice(g, cfg.Services()...)
		path := target.formatPath()
		sets := [][]Assignment{
			{{path + ".workers", drawChoice(g, 1.0, 8)}},
			{{path + ".replicas", drawChoice(g, 1.0, 2, 5)}},
			{{path + ".queue", drawChoice(g, 0, 10, math.Inf(1))}},
			{{path + ".rate_limit.rate", drawChoice(g, 0.0, 100)}, {path + ".rate_limit.burst", 5}},
			{{path + ".rate_limit", math.Inf(1)}},
			{{"policy.attempts", drawChoice(g, 1.0, 4)}},
			{{"policy.timeout", drawChoice(g, 15e6, 300e6, math.Inf(1))}},
		}
		change := Change{At: g.drawMilliseconds(0, 100, 250), Set: drawChoice(g, sets...), Flush: drawChoice(g, "", target.Name)}
		if len(change.Set) == 1 {
			change.Over = g.drawMilliseconds(0, 0, 200)
		}
		all = append(all, change)
	}
	return all
}

func (g generator) drawPolicy(depth int) strategies.Policy {
	p := strategies.Policy{
		Backoff: drawChoice(g, strategies.Backoffs...).Name, Base: g.drawMilliseconds(10, 100), Multiplier: drawChoice(g, 2, 1.5), Cap: g.drawDurationLimit(50, 500),
		Jitter: drawChoice(g, strategies.NoJitter, strategies.FullJitter, strategies.Jitter{Low: 0.8, High: 1.2}), AddedJitter: g.drawMilliseconds(0, 0, 10),
		FirstWaits: drawChoice(g, nil, nil, []strategies.Span{{High: 20 * time.Millisecond}}), Ceiling: g.drawDurationLimit(80), Floor: g.drawMilliseconds(5, 10),
		Attempts: drawChoice(g, 3, 1, 6, strategies.Unlimited), Timeout: g.drawDurationLimit(10, 40, 200), Deadline: g.drawDurationLimit(50, 400), RetryUntil: g.drawDurationLimit(300),
		RetryOn:    drawChoice(g, strategies.Default().RetryOn, strategies.Default().RetryOn, strategies.On(strategies.Timeout, strategies.Permanent)),
		RetryAfter: drawChoice(g, strategies.RetryAfterIgnore, strategies.RetryAfterExact, strategies.RetryAfterMax, strategies.RetryAfterAdd),
		HintJitter: drawChoice(g, strategies.NoJitter, strategies.EqualJitter), HintResets: drawChoice(g, false, true), IdempotencyKey: drawChoice(g, false, true),
		BaseOn: drawOptionalValue(g, func() strategies.BaseOn {
			return strategies.BaseOn{Refused: g.drawMilliseconds(0, 5), Throttled: g.drawMilliseconds(0, 200), Error: g.drawMilliseconds(0, 20), Timeout: g.drawMilliseconds(0, 30)}
		}),
		Hedge: drawOptionalValue(g, func() strategies.Hedge {
			return strategies.Hedge{After: g.drawMilliseconds(5, 30), Max: drawChoice(g, 1, 3, 0)}
		}),
		Budget: drawOptionalValue(g, g.drawBudget), Balancer: drawOptionalValue(g, g.drawBalancer), FirstJitter: g.drawMilliseconds(0, 0, 30),
		HintLimit: drawOptionalValue(g, func() strategies.HintLimit {
			return strategies.HintLimit{Above: g.drawMilliseconds(10, 100), Then: drawChoice(g, strategies.GiveUpOnLongRetryAfter, strategies.IgnoreLongRetryAfter, strategies.CapLongRetryAfter)}
		}),
		Throttle: drawOptionalValue(g, func() strategies.Throttle {
			return strategies.Throttle{K: drawChoice(g, 1.1, 2), Over: g.drawMilliseconds(100, 1000), AtMost: drawChoice(g, 1, 0.5), SentOnly: drawChoice(g, false, true)}
		}),
		Concurrency: drawOptionalValue(g, func() strategies.Concurrency {
			return strategies.Concurrency{Start: drawChoice(g, 1, 4), Min: 1, Max: drawChoice(g, 4, 50), Decrease: 0.5}
		}),
		Breaker: drawOptionalValue(g, func() strategies.Breaker {
			return strategies.Breaker{Threshold: drawChoice(g, 0.5, 1), LastCalls: drawChoice(g, 4, 70), Over: g.drawMilliseconds(0, 100), MinCalls: drawChoice(g, 1, 4),
				MinFailures: drawChoice(g, 1, 3), Probing: drawChoice(g, "batch", strategies.StreakProbing),
				OpenFor: g.drawMilliseconds(20, 300), Probes: drawChoice(g, 1, 3), WhenOpen: drawChoice(g, strategies.FailWhenOpen, strategies.RetryWhenOpen)}
		}),
	}
	if depth > 0 {
		p.Inner = drawOptionalValue(g, func() strategies.Policy { return g.drawPolicy(depth - 1) })
	}
	return p
}

func (g generator) drawBudget() strategies.Budget {
	return strategies.Budget{
		Kind: drawChoice(g, strategies.Concurrent, strategies.Tokens, strategies.Sliding), Size: drawChoice(g, 2.0, 20, 0), Cost: drawChoice(g, 1.0, 2),
		CostOn:     drawOptionalValue(g, func() strategies.CostOn { return strategies.CostOn{Refused: 1, Throttled: 0.5, Error: 2, Timeout: 3} }),
		PerSuccess: drawChoice(g, 0, 0.1), PerRequest: drawChoice(g, 0, 0.1), Charge: drawChoice(g, strategies.ChargeRetry, strategies.ChargeFailure),
		Refund: drawChoice(g, strategies.RefundNone, strategies.RefundInstead, strategies.RefundAlso),
		Ratio:  drawChoice(g, 0.2, 1), Over: g.drawMilliseconds(100, 1000), PerSecond: drawChoice(g, 0.0, 10), AtLeast: drawChoice(g, 0, 3), ActiveOnly: drawChoice(g, false, true),
	}
}

// TestRandomScenariosCoverEveryKey fails if a field with a key tag is zero in all samples of randomScenarios.
func TestRandomScenariosCoverEveryKey(t *testing.T) {
	drawn := map[string]bool{}
	var walk func(v reflect.Value)
	walk = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Pointer:
			walk(v.Elem())
		case reflect.Slice:
			for i := range v.Len() {
				walk(v.Index(i))
			}
		case reflect.Struct:
			for field, value := range v.Fields() {
				if key := field.Tag.Get("key"); key != "" {
					name := strings.ToLower(v.Type().Name()) + "." + key
					drawn[name] = drawn[name] || !value.IsZero()
				}
				walk(value)
			}
		default:
		}
	}
	for seed := range 200 {
		walk(reflect.ValueOf(randomScenarios.Example(seed)))
	}
	for name, ok := range drawn {
		if !ok {
			t.Errorf("key %s is zero in all random scenarios, expected the generator to draw it", name)
		}
	}
}
