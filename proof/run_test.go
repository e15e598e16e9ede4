package proof

import (
	"math"
	"os"
	"testing"
	"time"

	"example.com/retrystorm/sim"
)

// newHealthyConfig returns a config with a Poisson load of 100 requests per second on 5 workers, and mean service time work.
func newHealthyConfig(duration, work time.Duration) *sim.Config {
	cfg := sim.DefaultConfig()
	cfg.Duration = duration
	cfg.Clients.Arrival = sim.Poisson
	cfg.Clients.Rate = sim.Rate{{PerSecond: 100}}
	cfg.Service = sim.DefaultService(sim.Time{Dist: sim.Exponential, Mean: work})
	cfg.Service.Workers = 5
	return &cfg
}

// The real server is the reference for the simulator, so this test validates it against Erlang B: with no queue, 5 workers at
// an offered load of 4 refuse 19.9% of arrivals.
func TestRealServerRefusalRateMatchesErlangB(t *testing.T) {
	cfg := newHealthyConfig(200*time.Second, 40*time.Millisecond)
	cfg.Service.Queue = 0
	refusalRate := 1 - runOnVirtualClock(t, systems["net-http"], cfg, 1).computeMetrics()[successRateMetric]
	// Refusals are autocorrelated, so the standard error over 20,000 requests is about 0.004.
	if math.Abs(refusalRate-0.199) > 0.016 {
		t.Errorf("got refusal rate %.3f, expected 0.199 ± 0.016", refusalRate)
	}
}

func TestEverySystemServesRequestsOnLoopback(t *testing.T) {
	runSubtest := func(name string, s system, cfg *sim.Config) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			requireProxy(t, s)
			measured, err := (&realRun{system: s, network: listenOnLoopback, config: cfg, seed: 1}).measureTrace(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			if got := measured.computeMetrics(); got[successRateMetric] != 1 || measured.countArrivals() < 10 {
				t.Errorf("got %d arrivals and success rate %v, expected at least 10 and 1", measured.countArrivals(), got[successRateMetric])
			}
		})
	}
	cfg := newHealthyConfig(time.Minute, time.Millisecond)
	cfg.Clients.Arrival = sim.Closed
	cfg.Clients.Requests = 10
	cfg.Service.Replicas = 5
	for name, s := range systems {
		runSubtest(name, s, cfg)
	}
	cpuBound := *cfg
	cpuBound.Service.Cores = 1
	runSubtest("cpu-bound", systems["net-http"], &cpuBound)
	runSubtest("cpu-bound-stdout-lock", enableStdoutLock(systems["net-http"]), &cpuBound)
}

// The real proxy and the importer read the same config file. Requests are sequential, so the result is independent of timing:
// each proxy serves every request, and retries those first routed to the refusing replica.
func TestProxiesRetryOnAnotherReplica(t *testing.T) {
	comparisons, err := (&Suite{Cases: []string{"proxy-in-turn"}}).LoadComparisons()
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range comparisons {
		t.Run(c.System, func(t *testing.T) {
			requireProxy(t, systems[c.System])
			if err := c.Simulate(t.Context()); err != nil {
				t.Fatal(err)
			}
			measured, err := c.measureRun(t.Context(), listenOnLoopback, &c.scenario.Config, 1)
			if err != nil {
				t.Fatal(err)
			}
			simulated := c.Simulated.Metrics
			if got := measured.computeMetrics()[successRateMetric]; got != 1 || simulated[successRateMetric].Min != 1 {
				t.Errorf("got success rates %v (real) and %v (simulated), expected 1 for both", got, simulated[successRateMetric].Min)
			}
			if got, expected := float64(simulated[attemptsMetric].Mean), float64(measured.countArrivals()); math.Abs(got/expected-1) > 0.05 {
				t.Errorf("got %v simulated attempts, expected the real count %v ± 5%%", got, expected)
			}
		})
	}
}

// requireProxy skips the test if the proxy of s is not installed, unless the CI environment variable is set.
func requireProxy(t *testing.T, s system) {
	if s.proxyConfig == "" {
		return
	}
	if _, err := findProxyExecutable(s.proxyConfig); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
}

// countArrivals returns the number of attempts that reached the servers.
func (t *trace) countArrivals() (total int64) {
	for _, server := range t.Readings[len(t.Readings)-1] {
		total += server.Arrived
	}
	return total
}
