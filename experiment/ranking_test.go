package experiment_test

import (
	"fmt"
	"slices"
	"testing"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/format/units"
)

func runRankingCase(t *testing.T, name string) *experiment.Result {
	t.Helper()
	return runScenario(t, "testdata/ranking/"+name+".yaml")
}

func TestRankingAndExpectExcludeSuccessesAboveSLOLatency(t *testing.T) {
	t.Parallel()
	r := runRankingCase(t, "slo-latency-ignored")
	assertBestStrategies(t, r, "shed")
	lateGoodput := formatMean(units.Fraction, findStrategy(t, r, "wait").Metrics["goodput_ratio"])
	assertContains(t, r.Summary.Text, `against 100% for "wait" (`+lateGoodput+" in time)", `With "wait", `)
	if r.Met() {
		t.Errorf("checks = %+v, expected success_rate >= 0.99 to fail", r.Checks)
	}
	assertContains(t, r.Checks[0].Found, "100%, but final_success_rate is")
}

func TestSteadyStrategyRanksAboveDegradedStrategy(t *testing.T) {
	t.Parallel()
	r := runRankingCase(t, "degraded-beats-steady")
	assertBestStrategies(t, r, "fast")
	assertContains(t, r.Summary.Text, `unlike "slow", ended healthy`, `against 100% for "slow" (0% in time)`)
}

func TestUnhealthyStrategyIsNotRankedUniquelyBest(t *testing.T) {
	t.Parallel()
	skipTestIfShort(t)
	r := runRankingCase(t, "stuck-winner")
	if aimd := findStrategy(t, r, "aimd"); isStrategyHealthy(aimd) || !slices.Contains(r.Summary.Best, "budget") {
		t.Errorf("best = %v and the verdicts of aimd = %v, expected budget among the best and aimd unhealthy", r.Summary.Best, aimd.Verdicts)
	}
	checkHeadlineVerdicts(t, r)
}

func TestIntermittentlyStuckStrategyRanksBelowHealthyStrategies(t *testing.T) {
	t.Parallel()
	r := runRankingCase(t, "stuck-ties-best")
	assertBestStrategies(t, r, "budget")
	if last := r.Summary.Ranking[len(r.Summary.Ranking)-1]; !slices.Equal(last, []string{"jit"}) {
		t.Errorf("ranking = %v, expected jit alone in the last group", r.Summary.Ranking)
	}
	assertContains(t, r.Summary.Text, `With "jit", the service is stuck in `)
}

func TestUnhealthyTradeOffRequiresGoodputGainAboveThreshold(t *testing.T) {
	t.Parallel()
	// lossy fails 10% of requests throughout. outage fails all requests during the incident, and then recovers.
	const scenario = `{runs: 3, duration: 100s, clients: {arrival: poisson, rate: 100}, service: {workers: 9, time: 10ms}, policy: {attempts: 1},
  strategies: {lossy: {set: {service.errors: 0.1}}, outage: {set: {service.incidents: [{at: 10s, for: %s, refuse: 1}]}}}}`
	r := runScenario(t, fmt.Sprintf(scenario, "13s"))
	assertBestStrategies(t, r, "outage")
	assertContains(t, r.Summary.Text, "The cost: it served", `for "lossy"`)

	r = runScenario(t, fmt.Sprintf(scenario, "17s"))
	assertBestStrategies(t, r, "lossy", "outage")
	assertContains(t, r.Summary.Text, `It is a trade-off: "outage" ended healthy, but "lossy" served`, `With "lossy", the service is degraded`)

	assertBestStrategies(t, runScenario(t, fmt.Sprintf(scenario, "13s"), "rank_by=[goodput_ratio]"), "lossy")
}

func TestOverallGoodputWeightsGroupsByRequestCount(t *testing.T) {
	t.Parallel()
	// The 30 compared clients time out. The 10 background clients succeed.
	s := runFirstStrategy(t, `{runs: 1, clients: {count: 30}, background: {users: {count: 10, strategy: none}}, service: {workers: 40, time: 10ms},
  strategies: {a: {attempts: 1, timeout: 1ms}}}`)
	assertEveryRunEquals(t, metrics.OverallGoodput, s.Metrics[metrics.OverallGoodput], 0.25)
}

func TestHeadlineQuotesStrategyNameNone(t *testing.T) {
	t.Parallel()
	r := runScenario(t, `{runs: 2, clients: {count: 5}, service: {workers: 5, time: 1ms}, strategies: [none]}`)
	assertContains(t, r.Summary.Text, `"none" served 100% of requests`)
}
