package experiment_test

import (
	"strings"
	"testing"

	"example.com/retrystorm/internal/evaluation/verdict"
)

// The dependency ads is at 500% load and all its work is wasted, but the call to it is optional.
func TestOptionalDependencyDoesNotCauseCollapseOrUncertainty(t *testing.T) {
	t.Parallel()
	const scenario = `
runs: 3
clients: {arrival: poisson, rate: 50}
service: {workers: 20, time: 5ms, errors: 0.1, calls: [{to: ads, optional: true, strategy: {attempts: 1, timeout: 50ms}}]}
dependencies: {ads: {workers: 1, time: 100ms, queue: 10}}
strategies: [none]`
	assertVerdict(t, runFirstStrategy(t, scenario), verdict.Degraded)
	assertVerdict(t, runFirstStrategy(t, scenario, "service.calls.0.optional=false"), verdict.Stuck)
	r := runScenario(t, scenario, "service.errors=0")
	assertVerdict(t, &r.Strategies[0], verdict.Steady)
	if len(r.Warnings) > 0 {
		t.Errorf("got the warnings %q, expected none", r.Warnings)
	}
}

// The last retry is sent at 55 s and succeeds.
func TestIdleSystemWithoutFailuresIsClassifiedRecovered(t *testing.T) {
	t.Parallel()
	assertVerdict(t, runFirstStrategy(t, `
runs: 3
clients: {arrival: poisson, rate: [[0s, 100], [30s, 0]]}
service: {workers: 2, time: 10ms, incidents: [{at: 10s, for: 5s, refuse: 1}]}
strategies: {slow: {attempts: 2, base: 40s}}`), verdict.Recovered)
}

// When traffic stops, at most 11 attempts with a service time of 10 ms are in flight.
func TestRecoveryTimeIsMeasuredFromTrafficEnd(t *testing.T) {
	t.Parallel()
	s := runFirstStrategy(t, `{runs: 10, clients: {arrival: poisson, rate: [[0s, 200], [20s, 0]]}, service: {time: 10ms, queue: 10}, strategies: [none]}`)
	if longest := s.Metrics["recovery_ms"].Max; !(longest <= 110) || strings.Contains(s.Evidence, "continued") {
		t.Errorf("got recovery_ms up to %v and the evidence %q, expected at most 110 and no continuation", longest, s.Evidence)
	}
}

// The group cron sends 12 requests and violates the SLO if one fails, which occurs in about 20% of runs.
func TestMixedVerdictEvidenceDescribesWorstRun(t *testing.T) {
	t.Parallel()
	r := runScenario(t, `
runs: 60
clients: {arrival: poisson, rate: 20}
background: {cron: {arrival: poisson, rate: 0.2, strategy: none}}
service: {workers: 4, time: 10ms, errors: 0.02}
strategies: [full-jitter]`)
	assertVerdict(t, &r.Strategies[0], verdict.Mixed)
	assertContains(t, r.Strategies[0].Evidence, "degraded in ", ` of 60 runs: for group "cron"`)
	assertContains(t, r.Summary.Text, `degraded in group "cron" in `)
}

func TestEvidenceReportsPermanentErrorExclusion(t *testing.T) {
	t.Parallel()
	s := runFirstStrategy(t, `{runs: 1, clients: {arrival: poisson, rate: 20}, service: {time: 1ms, permanent: 0.2}, strategies: [none]}`)
	assertContains(t, s.Evidence, "100% succeeded excluding permanent errors")
}
