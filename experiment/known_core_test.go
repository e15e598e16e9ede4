package experiment_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"example.com/retrystorm/internal/evaluation/verdict"
)

// The expected values in this file come from arithmetic, queueing theory, or a separate implementation of the model, whose
// values have 2 or 3 significant digits.

func TestShopRetriesAreSynchronizedWithoutJitter(t *testing.T) {
	t.Parallel()
	r := runScenarioWithTimelines(t, "shop", "strategies=[immediate, constant, linear, exponential]")
	for name, expected := range map[string][]float64{
		"immediate": {0, 20, 40, 60, 80}, "constant": {0, 200, 400, 600, 800},
		"linear": {0, 200, 600, 1200, 2000}, "exponential": {0, 200, 600, 1400, 3000},
	} {
		s := findStrategy(t, r, name)
		for lane := range 3 {
			if got := listSendTimes(s, lane); !slices.Equal(got, expected) {
				t.Errorf("%s: got send times %v, expected %v", name, got, expected)
			}
		}
		assertEveryRunEquals(t, name+" peak", s.Metrics["peak_simultaneous"], 3)
		assertVerdict(t, s, verdict.GaveUp)
	}
}

func TestShopPeakDistributionWithJitterMatchesReference(t *testing.T) {
	t.Parallel()
	skipTestIfShort(t)
	const runs = 4000
	for window, expected := range map[string]float64{"1ms": 0.90, "2ms": 0.81, "5ms": 0.59, "10ms": 0.33, "20ms": 0.09} {
		s := runFirstStrategy(t, "shop", "strategies=[exponential+jitter]", "window="+window, fmt.Sprint("runs=", runs))
		got := float64(s.Peaks[0].Runs) / runs
		t.Logf("window %s: %.3f, expected %.2f", window, got, expected)
		if s.Peaks[0].Peak != 1 || math.Abs(got-expected) > 4*math.Sqrt(expected*(1-expected)/runs)+0.005 {
			t.Errorf("window %s: got peaks %v, expected 1 in %v of runs", window, s.Peaks, expected)
		}
	}
}

func TestRecoveryScenarioMatchesReference(t *testing.T) {
	t.Parallel()
	skipTestIfShort(t)
	r := runScenario(t, "recovery", "strategies=[immediate, constant, exponential, exponential+jitter]")
	// The reference is a rounded mean over runs, so it has the same standard error as the simulated mean.
	assertMatchesReference := func(s, metric string, expected, rounding float64) {
		f := findStrategy(t, r, s).Metrics[metric]
		assertMeanNear(t, s+" "+metric, f, expected, rounding+(math.Sqrt2-1)*4*computeStandardError(f))
	}
	for name, attempts := range map[string]float64{"immediate": 298, "constant": 129} {
		s := findStrategy(t, r, name)
		assertVerdict(t, s, verdict.Stuck)
		assertMatchesReference(name, "amplification", attempts, 0.5)
		if successRate := s.Metrics["success_rate"].Mean; successRate >= 0.03 {
			t.Errorf("%s: got success_rate %v, expected under 3%%", name, successRate)
		}
		if s.Metrics["latency_p50_ms"].Mean >= findStrategy(t, r, "exponential+jitter").Metrics["latency_p50_ms"].Mean {
			t.Errorf("%s: latency_p50_ms is at least that of exponential+jitter, expected lower from survivorship bias", name)
		}
	}
	for _, name := range []string{"exponential", "exponential+jitter"} {
		assertVerdict(t, findStrategy(t, r, name), verdict.Recovered)
		assertEveryRunEquals(t, name+" success_rate", findStrategy(t, r, name).Metrics["success_rate"], 1)
	}
	assertEveryRunEquals(t, "exponential peak", findStrategy(t, r, "exponential").Metrics["peak_simultaneous"], 1000)
	assertMatchesReference("exponential", "finished_ms", 80_000, 500)
	assertMatchesReference("exponential", "amplification", 7.5, 0.05)
	assertMatchesReference("exponential+jitter", "finished_ms", 29_000, 500)
	assertMatchesReference("exponential+jitter", "peak_simultaneous", 58, 0.5)
	assertMatchesReference("exponential+jitter", "amplification", 6.2, 0.05)
	if expected := []string{"exponential+jitter"}; !slices.Equal(r.Summary.Best, expected) || r.Summary.Ranking[1][0] != "exponential" {
		t.Errorf("got ranking %v, expected exponential+jitter and then exponential", r.Summary.Ranking)
	}
}

const markovScenario = `
duration: 200s
clients: {arrival: poisson, rate: 250}
service: {workers: 5, time: {dist: exponential, mean: 10ms}}
strategies: [none]`

// computeOccupancy returns the M/M/c/K probabilities of 0 to K attempts in the system, where c is workers and K is workers +
// queueLimit. load is in erlangs.
func computeOccupancy(workers, queueLimit int, load float64) []float64 {
	p := []float64{1}
	total := 1.0
	for n := 1; n <= workers+queueLimit; n++ {
		p = append(p, p[n-1]*load/float64(min(n, workers)))
		total += p[n]
	}
	for n := range p {
		p[n] /= total
	}
	return p
}

func TestBlockingProbabilityMatchesErlangBAndMMcK(t *testing.T) {
	t.Parallel()
	skipTestIfShort(t)
	for _, c := range []struct{ workers, queueLimit, rate int }{{5, 0, 250}, {10, 0, 900}, {5, 3, 450}, {1, 10, 110}} {
		s := runFirstStrategy(t, markovScenario, fmt.Sprint("service.workers=", c.workers), fmt.Sprint("service.queue=", c.queueLimit), fmt.Sprint("clients.rate=", c.rate))
		p := computeOccupancy(c.workers, c.queueLimit, float64(c.rate)/100)
		assertMeanNear(t, fmt.Sprintf("success_rate with %+v", c), s.Metrics["success_rate"], 1-p[len(p)-1], 0)
	}
}

func TestWaitProbabilityMatchesErlangC(t *testing.T) {
	t.Parallel()
	skipTestIfShort(t)
	for workers, waitProbability := range map[int]float64{5: 0.1304, 10: 0.0361} {
		// A nonzero wait is exponential, so waitProbability determines the latency distribution.
		const service = 100.0 // attempts per second
		drain := service * float64(workers) / 2
		computeSurvival := func(seconds float64) float64 {
			serviceSurvival := math.Exp(-service * seconds)
			return (1-waitProbability)*serviceSurvival + waitProbability*(drain*serviceSurvival-service*math.Exp(-drain*seconds))/(drain-service)
		}
		set := []string{fmt.Sprint("service.workers=", workers), fmt.Sprint("clients.rate=", drain)}
		s := runFirstStrategy(t, markovScenario, append(set, "policy.timeout=10ms")...)
		assertMeanNear(t, fmt.Sprint("success_rate within 10 ms, workers=", workers), s.Metrics["success_rate"], 1-computeSurvival(0.010), 0.00005)

		// Estimate waitProbability directly, from the last lane of each run. Lanes start at the incident, after a warm-up of 500 ms.
		var waited, all float64
		sc := loadScenario(t, markovScenario, append(set, "duration=1s", "service.incidents=[{at: 500ms, for: 1ms, slowdown: 1.000001}]")...)
		for sc.Seed = range uint64(600) {
			s := recordRun(t, sc)
			m := s.Lanes[len(s.Lanes)-1].Attempts[0] // one attempt per run, so that the samples are independent
			all++
			if *m.StartedMs > m.SentMs {
				waited++
			}
		}
		if math.Abs(waited/all-waitProbability) > 4*math.Sqrt(waitProbability*(1-waitProbability)/all) {
			t.Errorf("got a wait probability of %v on %d workers, expected %v", waited/all, workers, waitProbability)
		}
	}
}

func TestAmplificationWithIndependentErrorsMatchesGeometricSeries(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ p, k float64 }{{0.1, 4}, {0.5, 3}, {0.9, 10}} {
		s := runFirstStrategy(t, `{clients: {count: 5000}, service: {workers: unlimited, time: 10ms}, strategies: [full-jitter]}`,
			fmt.Sprint("service.errors=", c.p), fmt.Sprint("policy.attempts=", c.k))
		assertMeanNear(t, "amplification", s.Metrics["amplification"], (1-math.Pow(c.p, c.k))/(1-c.p), 0)
		assertMeanNear(t, "success_rate", s.Metrics["success_rate"], 1-math.Pow(c.p, c.k), 0)
	}
}

func TestBacklogDrainRateEqualsSpareCapacity(t *testing.T) {
	t.Parallel()
	skipTestIfShort(t)
	for _, load := range []float64{250, 500, 800} {
		s := runFirstStrategy(t, `
duration: 80s
clients: {arrival: poisson}
service: {workers: 10, time: 10ms, incidents: [{at: 10s, for: 10s, capacity: 0}]}
strategies: [none]`, fmt.Sprint("clients.rate=", load))
		expected := 10_000 * load / (1000 - load)
		assertVerdict(t, s, verdict.Recovered)
		assertMeanNear(t, fmt.Sprint("recovery_ms at ", load), s.Metrics["recovery_ms"], expected, 0.02*expected) // the sampling interval of the readings is 2%
	}
}

func TestGrowingBacklogIsClassifiedStuckAtHighSuccessRate(t *testing.T) {
	t.Parallel()
	skipTestIfShort(t)
	const overloaded = `{runs: 5, clients: {arrival: poisson, rate: 1000}, service: {workers: 5, time: 10ms}, strategies: [none]}`
	s := runFirstStrategy(t, overloaded)
	assertVerdict(t, s, verdict.Stuck)
	if served := s.Metrics["success_rate"].Mean; served < 0.99 {
		t.Errorf("got success_rate %v, expected at least 0.99", served)
	}
	if full := runFirstStrategy(t, overloaded, "service.workers=10"); full.Verdict.Healthy() {
		t.Errorf("got verdict %s at 100%% load, expected an unhealthy one", full.Verdict)
	}
	assertVerdict(t, runFirstStrategy(t, overloaded, "service.workers=11"), verdict.Steady)
}

func TestExponentialBackoffSaturatesAtCap(t *testing.T) {
	t.Parallel()
	s := runFirstStrategyWithTimeline(t, `
duration: 3h
runs: 1
service: {time: 1ms, incidents: [{for: 6h, refuse: 1}]}
policy: {base: 1s, cap: 1m, attempts: 100}
strategies: [exponential]`)
	sent := listSendTimes(s, 0)
	if len(sent) != 100 {
		t.Fatalf("got %d attempts, expected 100", len(sent))
	}
	for n := 7; n < len(sent); n++ {
		if wait := sent[n] - sent[n-1]; wait != 60_000 {
			t.Fatalf("wait %d: got %v ms, expected the cap of 60000", n, wait)
		}
	}
}
