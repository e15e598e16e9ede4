package sim

import (
	"math"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"example.com/retrystorm/strategies"
)

// The functions in these lists each remove one feature that disables a fast path.
var (
	policyFeatureRemovers = []func(*strategies.Policy){
		func(p *strategies.Policy) { p.Deadline = strategies.Forever },
		func(p *strategies.Policy) { p.Hedge = nil },
		func(p *strategies.Policy) { p.Budget = nil },
		func(p *strategies.Policy) { p.Concurrency = nil },
		func(p *strategies.Policy) { p.Throttle = nil },
		func(p *strategies.Policy) { p.Breaker = nil },
		func(p *strategies.Policy) { p.Inner = nil },
		func(p *strategies.Policy) { p.Balancer = nil },
		func(p *strategies.Policy) { p.Backoff, p.HintResets = strategies.Default().Backoff, false },
	}
	serviceFeatureRemovers = []func(*Service){
		func(s *Service) { s.Permanent = 0 },
		func(s *Service) { s.DropExpired = false },
		func(s *Service) { s.Conflicts = false },
		func(s *Service) { s.Cancel = false },
		func(s *Service) { s.Cores = 0 },
		func(s *Service) { s.VisibilityTimeout = 0 },
		func(s *Service) { s.Overload = nil },
		func(s *Service) { s.WarmUp = nil },
		func(s *Service) { s.Crash = nil },
		func(s *Service) { s.HealthCheck = nil },
		func(s *Service) { s.Balancer = nil },
		func(s *Service) { s.Calls = nil },
	}
)

// removeFeatures applies all removers to target except one drawn at random. If the retained
// feature is missing from a simple condition, the fast path skips it and the records differ.
func removeFeatures[T any](t *rapid.T, target *T, removers []func(*T)) {
	// The seed is hashed because rapid's integers are biased towards small values.
	retained := Mix(rapid.Uint64().Draw(t, "retained feature"), 0) % uint64(len(removers))
	for i, remove := range removers {
		if uint64(i) != retained {
			remove(target)
		}
	}
}

func TestFastPathMatchesGeneralPath(t *testing.T) {
	t.Parallel()
	var scenarioCount, fastClientCount, fastReplicaCount int
	rapid.Check(t, func(t *rapid.T) {
		sc := randomScenarios.Draw(t, "scenario")
		removeFeatures(t, &sc.Policy, policyFeatureRemovers)
		removeFeatures(t, &sc.Config.Service, serviceFeatureRemovers)
		fast, general := newTestEngine(t, &sc), newTestEngine(t, &sc)
		for _, c := range general.clients {
			c.simple = false
		}
		for _, r := range general.replicas {
			r.simple = false
		}
		fast.processEvents(math.MaxInt)
		general.processEvents(math.MaxInt)
		if actual, expected := fast.finalize(), general.finalize(); !reflect.DeepEqual(actual, expected) {
			t.Fatalf("got the record\n%+v\nexpected that of the general path\n%+v", actual, expected)
		}
		scenarioCount++
		if slices.ContainsFunc(fast.clients, func(c *client) bool { return c.simple && c.counters.Attempts > 0 }) {
			fastClientCount++
		}
		if slices.ContainsFunc(fast.replicas, func(r *replica) bool { return r.simple && r.arrived > 0 }) {
			fastReplicaCount++
		}
	})
	t.Logf("of %d scenarios, %d used a simple client and %d a simple replica", scenarioCount, fastClientCount, fastReplicaCount)
	if minCount := scenarioCount / 3; min(fastClientCount, fastReplicaCount) < minCount {
		t.Errorf("got %d scenarios with a simple client and %d with a simple replica, expected at least %d of each", fastClientCount, fastReplicaCount, minCount)
	}
}
