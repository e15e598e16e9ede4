package presets_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/retrystorm/experiment/explain"
	"example.com/retrystorm/internal/engine/retry"
	"example.com/retrystorm/internal/importer/presets"
	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/strategies"
)

func resolveStrategy(t *testing.T, policy string) scenarios.Strategy {
	s, err := scenarios.ResolveStrategy(policy, scenarios.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// isWithinTolerance reports whether got is within 2% or 1 ms of expected. Both are in milliseconds.
func isWithinTolerance(got, expected float64) bool {
	return math.Abs(got-expected) <= max(0.02*expected, 1)
}

func TestPresetAttemptsAndDelaysMatchLibraries(t *testing.T) {
	const unlimited = strategies.Unlimited
	libraries := map[string]struct {
		attempts     int
		first, ninth [2]float64 // min and max of those delays in milliseconds, with attempts raised to 10
	}{
		"aws-sdk-go":           {3, [2]float64{0, 50}, [2]float64{0, 12800}},
		"aws-sdk-go-legacy":    {3, [2]float64{0, 2000}, [2]float64{20000, 20000}},
		"botocore":             {5, [2]float64{0, 1000}, [2]float64{0, 256000}},
		"botocore-standard":    {3, [2]float64{0, 1000}, [2]float64{0, 20000}},
		"google-cloud":         {unlimited, [2]float64{0, 1000}, [2]float64{0, 30000}},
		"grpc":                 {5, [2]float64{80, 120}, [2]float64{800, 1200}},
		"grpc-reconnect":       {unlimited, [2]float64{1000, 1000}, [2]float64{34360, 51540}},
		"envoy":                {2, [2]float64{0, 25}, [2]float64{0, 250}},
		"istio":                {3, [2]float64{0, 25}, [2]float64{0, 250}},
		"envoy-gateway":        {3, [2]float64{0, 25}, [2]float64{0, 250}},
		"nginx":                {unlimited, [2]float64{0, 0}, [2]float64{0, 0}},
		"haproxy":              {4, [2]float64{1000, 1000}, [2]float64{1000, 1000}},
		"spring-retry":         {3, [2]float64{1000, 1000}, [2]float64{1000, 1000}},
		"openai":               {3, [2]float64{375, 500}, [2]float64{6000, 8000}},
		"anthropic":            {3, [2]float64{375, 500}, [2]float64{6000, 8000}},
		"aws-sdk-js":           {3, [2]float64{0, 100}, [2]float64{0, 20000}},
		"azure":                {4, [2]float64{640, 1040}, [2]float64{60000, 60000}},
		"kafka":                {unlimited, [2]float64{80, 120}, [2]float64{800, 1000}},
		"axios-retry":          {4, [2]float64{0, 0}, [2]float64{0, 0}},
		"otel-collector":       {unlimited, [2]float64{2500, 7500}, [2]float64{15000, 45000}},
		"socket-io":            {unlimited, [2]float64{500, 1500}, [2]float64{5000, 5000}},
		"polly":                {4, [2]float64{2000, 2000}, [2]float64{2000, 2000}},
		"dotnet-standard":      {4, [2]float64{0, 2754}, [2]float64{0, 548570}},
		"resilience4j":         {3, [2]float64{500, 500}, [2]float64{500, 500}},
		"tenacity":             {unlimited, [2]float64{0, 0}, [2]float64{0, 0}},
		"urllib3":              {11, [2]float64{0, 0}, [2]float64{0, 0}},
		"cenkalti":             {unlimited, [2]float64{250, 750}, [2]float64{6407, 19222}},
		"retryablehttp":        {5, [2]float64{1000, 1000}, [2]float64{30000, 30000}},
		"kubernetes":           {5, [2]float64{10, 11}, [2]float64{10, 11}},
		"kubernetes-backoff":   {4, [2]float64{10, 11}, [2]float64{6250, 6875}},
		"kubernetes-reflector": {unlimited, [2]float64{800, 1600}, [2]float64{30000, 60000}},
		"temporal":             {unlimited, [2]float64{1000, 1000}, [2]float64{100000, 100000}},
		"linkerd":              {2, [2]float64{25, 50}, [2]float64{250, 250}},
		"linkerd-profile":      {unlimited, [2]float64{0, 0}, [2]float64{0, 0}},
	}
	if got := len(presets.List()); got != len(libraries) {
		t.Errorf("got %d presets, expected %d", got, len(libraries))
	}
	for name, expected := range libraries {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all := presets.List()
			if p := all[slices.IndexFunc(all, func(p presets.Preset) bool { return p.Name == name })]; p.Library == "" || p.Version == "" || p.Help == "" {
				t.Errorf("got %+v, expected a library, version and help", p)
			}
			s := resolveStrategy(t, name)
			if s.Policy.Attempts != expected.attempts {
				t.Errorf("got %d attempts, expected %d", s.Policy.Attempts, expected.attempts)
			}
			s.Policy.Attempts = 10
			waits := explain.AnalyzeStrategy(s).Waits
			for i, bounds := range map[int][2]float64{0: expected.first, 8: expected.ninth} {
				if w := waits[i]; !isWithinTolerance(w.Min, bounds[0]) || !isWithinTolerance(w.Max, bounds[1]) {
					t.Errorf("delay %d: got %v to %v ms, expected %v", w.Retry, w.Min, w.Max, bounds)
				}
			}
		})
	}
}

func newPresetBudget(t *testing.T, preset string) retry.Budgets {
	return retry.NewBudgets(resolveStrategy(t, preset).Policy.Budget, 1)
}

// exhaustBudget returns the number of consecutive retries that b grants after failures of kind failure.
func exhaustBudget(b retry.Budgets, failure strategies.Failure) (granted int) {
	for b.RecordFailure(0, failure); b.GrantRetry(0, failure, 0); b.RecordFailure(0, failure) {
		granted++
	}
	return granted
}

func TestFullBudgetGrantsExpectedRetryCount(t *testing.T) {
	for _, c := range []struct {
		preset   string
		failure  strategies.Failure
		expected int
	}{
		{"aws-sdk-go", strategies.Error, 35},
		{"aws-sdk-go", strategies.Throttled, 100},
		{"aws-sdk-go-legacy", strategies.Error, 100},
		{"aws-sdk-go-legacy", strategies.Timeout, 50},
		{"aws-sdk-js", strategies.Error, 50},
		{"aws-sdk-js", strategies.Throttled, 100},
		{"botocore-standard", strategies.Error, 100},
		{"botocore-standard", strategies.Timeout, 50},
		{"grpc", strategies.Refused, 4},
		{"envoy", strategies.Refused, 3},
		{"linkerd-profile", strategies.Error, 100},
	} {
		if got := exhaustBudget(newPresetBudget(t, c.preset), c.failure); got != c.expected {
			t.Errorf("%s: got %d retries after %v, expected %d", c.preset, got, c.failure, c.expected)
		}
	}
}

func TestSuccessesRefillEmptyBudget(t *testing.T) {
	for preset, needed := range map[string]int{"aws-sdk-go": 14, "aws-sdk-go-legacy": 5, "grpc": 61} {
		for successes, expected := range map[int]int{needed - 1: 0, needed: 1} {
			b := newPresetBudget(t, preset)
			for range 10 {
				exhaustBudget(b, strategies.Error)
				exhaustBudget(b, strategies.Throttled) // a throttled retry costs fewer tokens, so it consumes the remainder
			}
			for range successes {
				b.RecordSuccess(0, false, 0)
			}
			if got := exhaustBudget(b, strategies.Error); got != expected {
				t.Errorf("%s after %d successes: got %d retries, expected %d", preset, successes, got, expected)
			}
		}
	}
}

func TestPresetBudgetPresenceMatchesLibraries(t *testing.T) {
	expected := strings.Fields("aws-sdk-go aws-sdk-go-legacy aws-sdk-js botocore-standard grpc envoy envoy-gateway linkerd-profile")
	for _, p := range presets.List() {
		if has := resolveStrategy(t, p.Name).Policy.Budget != nil; has != slices.Contains(expected, p.Name) {
			t.Errorf("%s: got has budget %t, expected %t", p.Name, has, !has)
		}
	}
}

func TestScenarioPolicyOverridesOnlyCallerTimeouts(t *testing.T) {
	sc, err := scenarios.Parse("test", []byte(`
service: {time: 1ms}
policy: {attempts: 9, cap: 1ms, timeout: 1s, deadline: 7s}
strategies: [aws-sdk-go, dotnet-standard, openai, envoy, nginx, grpc]`), scenarios.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for i, expected := range [][2]time.Duration{
		{time.Second, 7 * time.Second}, {10 * time.Second, 30 * time.Second}, {time.Second, 7 * time.Second},
		{strategies.Forever, time.Second}, {time.Minute, time.Second}, {strategies.Forever, time.Second},
	} {
		s := sc.Strategies[i]
		presetPolicy := resolveStrategy(t, s.Name).Policy
		if p := s.Policy; [2]time.Duration{p.Timeout, p.Deadline} != expected || p.Attempts != presetPolicy.Attempts || p.Cap != presetPolicy.Cap {
			t.Errorf("%s: got %+v, expected the preset keys with the timeout and deadline %v", s.Name, p, expected)
		}
	}
}
