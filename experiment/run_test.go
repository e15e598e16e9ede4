package experiment_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/analysis/runner"
	"example.com/retrystorm/internal/analysis/stats"
	"example.com/retrystorm/internal/analysis/summary"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

const noisyScenario = `
runs: 7
duration: 20s
clients: {arrival: poisson, rate: 200}
service: {workers: 3, queue: 30, time: {dist: lognormal, mean: 10ms, sd: 9ms}, incidents: [{at: 5s, for: 2s, recover: 3s, refuse: 1}]}
policy: {timeout: 300ms}`

func marshalJSON(t *testing.T, v any) []byte {
	t.Helper()
	data, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestResultIsIndependentOfCoreCount(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	one := marshalJSON(t, runScenarioWithTimelines(t, noisyScenario))
	runtime.GOMAXPROCS(7)
	if !bytes.Equal(one, marshalJSON(t, runScenarioWithTimelines(t, noisyScenario))) {
		t.Error("got different results on 1 and 7 cores, expected identical ones")
	}
	if bytes.Equal(marshalJSON(t, runFirstStrategyWithTimeline(t, noisyScenario)), marshalJSON(t, runFirstStrategyWithTimeline(t, noisyScenario, "seed=2"))) {
		t.Error("got identical results for seeds 1 and 2, expected different ones")
	}
}

func TestStrategiesShareArrivalsAndAreIndependent(t *testing.T) {
	t.Parallel()
	all := runScenarioWithTimelines(t, noisyScenario)
	for _, s := range all.Strategies {
		if s.Metrics["requests"] != all.Strategies[0].Metrics["requests"] {
			t.Errorf("%s: got a different request count, expected that of the first strategy", s.Name)
		}
		if !bytes.Equal(marshalJSON(t, s), marshalJSON(t, runFirstStrategyWithTimeline(t, noisyScenario, "strategies=["+s.Name+"]"))) {
			t.Errorf("%s: got a different result when run alone, expected an identical one", s.Name)
		}
	}
}

func TestPartialResultsEqualResultsWithFewerRuns(t *testing.T) {
	t.Parallel()
	var partials [][]byte
	var done []int
	r, err := experiment.Run(t.Context(), loadScenario(t, noisyScenario), experiment.Options{
		Partial:  func(r *experiment.Result) { partials = append(partials, marshalJSON(t, r.Strategies)) },
		Progress: func(n, total int) { done = append(done, total-n) },
	})
	if err != nil {
		t.Fatal(err)
	}
	var expected [][]byte
	for _, runs := range []string{"runs=1", "runs=4", "runs=7"} {
		expected = append(expected, marshalJSON(t, runScenarioWithTimelines(t, noisyScenario, runs).Strategies))
	}
	if !reflect.DeepEqual(append(partials, marshalJSON(t, r.Strategies)), expected) {
		t.Error("got mismatched partial results, expected the results with runs=1, runs=4 and runs=7")
	}
	if len(done) != 28 || done[27] != 0 {
		t.Errorf("got remaining run counts %v, expected 28 counts that end at 0", done)
	}
}

func TestIntervalsMatchStudentsTAndClopperPearson(t *testing.T) {
	t.Parallel()
	sc := loadScenario(t, noisyScenario, "runs=5")
	strategyTrial, err := runner.New(0).NewTrial(sc, 0)
	if err != nil {
		t.Fatal(err)
	}
	var samples []runner.Sample
	for _, v := range []float64{11, 12, 13, 14, 20} {
		samples = append(samples, runner.Sample{Values: slices.Repeat([]float64{v}, len(strategyTrial.Metrics))})
		for i, m := range strategyTrial.Metrics {
			if m.Name == "recovered" {
				samples[len(samples)-1].Values[i] = 1
			}
		}
	}
	s := summary.Summarize(strategyTrial, samples)
	// Student's t with 4 degrees of freedom is 2.7764. For 5 successes in 5 runs, the lower bound is 0.025^(1/5).
	if f := s.Metrics["attempts"]; f.Mean != 14 || f.Median != 13 || math.Abs(float64(f.High)-14-2.7764*math.Sqrt(2.5)) > 1e-3 {
		t.Errorf("got attempts %+v, expected mean 14, median 13 and high 18.39", f)
	}
	if f := s.Metrics["recovered"]; f.High != 1 || math.Abs(float64(f.Low)-math.Pow(0.025, 0.2)) > 1e-9 {
		t.Errorf("got recovered %+v, expected an interval from 0.478 to 1", f)
	}
	if one := summary.Summarize(strategyTrial, samples[:1]); one.Metrics["attempts"].Low.Exists() || one.Metrics["recovered"].High.Exists() {
		t.Error("got an interval for 1 run, expected none")
	}
}

func TestIntervalsAreClampedToMetricBounds(t *testing.T) {
	t.Parallel()
	s := runFirstStrategy(t, `{runs: 3, clients: {count: 20}, service: {workers: 20, time: 1ms, errors: 0.3}, strategies: {a: {attempts: 2, timeout: 1s}}}`)
	for metric, upperBound := range map[string]experiment.Number{"succeeded": 20, "failed": 20, "peak_simultaneous": 20, "amplification": 2, "attempts": 40, "success_rate": 1} {
		if f := s.Metrics[metric]; !(0 <= f.Low && f.Low <= f.Mean && f.Mean <= f.High && f.High <= upperBound) {
			t.Errorf("%s: got %+v, expected an interval within 0 to %v", metric, f, upperBound)
		}
	}
	if f := s.Metrics["amplification"]; f.Low < 1 {
		t.Errorf("got amplification %+v, expected a lower bound of at least 1", f)
	}
}

func TestHeadlineCostsIgnoreFinishTimeOfFailingStrategy(t *testing.T) {
	t.Parallel()
	if text := runScenario(t, "recovery", "strategies=[none, full-jitter]", "runs=3").Summary.Text; strings.Contains(text, "cost") {
		t.Errorf("got headline %q, expected no cost", text)
	}
}

func TestPairedTestRejectsInsignificantDifferences(t *testing.T) {
	t.Parallel()
	if stats.HasSignificantDifference([]float64{10, 20, 30}, []float64{11, 18, 30}) {
		t.Error("got true for paired differences of -1, 2 and 0, expected false")
	}
	if !stats.HasSignificantDifference([]float64{10, 20, 30}, []float64{11, 21.1, 30.9}) {
		t.Error("got false for paired differences near -1, expected true")
	}
}

func TestExpectFailsOnPartiallyMissingMetric(t *testing.T) {
	t.Parallel()
	r := runScenario(t, `
runs: 40
service: {time: 10ms, errors: 0.5}
strategies: [none]
expect: {none: [latency_p50_ms < 1s, attempts == 1]}`)
	if r.Met() || r.Checks[0].Met || !strings.Contains(r.Checks[0].Found, "of 40 runs") || !r.Checks[1].Met {
		t.Errorf("got checks %+v, expected the first to fail for missing values and the second to be met", r.Checks)
	}
}

func TestUnfinishedBatchProducesWarning(t *testing.T) {
	t.Parallel()
	r := runScenario(t, `{duration: 1s, clients: {arrival: closed, requests: 100}, service: {time: 100ms}, strategies: [none]}`)
	if !strings.Contains(strings.Join(r.Warnings, " "), "only 10 of the batch's 100") {
		t.Errorf("got warnings %q, expected one for the unfinished batch", r.Warnings)
	}
}

func TestLimitErrorStopsRunsAndReportsCause(t *testing.T) {
	t.Parallel()
	steady := "clients={arrival: poisson, rate: 100}"
	for cause, c := range map[string]struct {
		scenario string
		set      []string
		maxBytes int64
	}{
		"retry amplification across layers": {buildChainScenario(12, 10), []string{steady, "policy.timeout=20ms"}, 20 << 20},
		"the backlog at service":            {`{duration: 1h, clients: {arrival: poisson, rate: 10000}, service: {time: 1s}}`, nil, 5 << 20},
		"requests were in flight at once":   {`{clients: {count: 1000000}, service: {time: 1s, queue: 0}}`, nil, 5 << 20},
	} {
		r, err := experiment.Run(t.Context(), loadScenario(t, c.scenario, c.set...), experiment.Options{MaxBytes: c.maxBytes})
		if _, ok := errors.AsType[*sim.LimitError](err); !ok || r != nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, expected a LimitError that contains %q", err, cause)
		}
	}
}

func TestCustomBackoffIsCalledOncePerRetry(t *testing.T) {
	t.Parallel()
	sc := loadScenario(t, `{runs: 1, service: {time: 1ms, incidents: [{for: 1s, refuse: 1}]}, policy: {attempts: unlimited}, strategies: [constant]}`)
	var retryNumbers []int
	sc.Strategies[0].Policy.Custom = func(r *strategies.Retry) time.Duration {
		retryNumbers = append(retryNumbers, r.N)
		return 400 * time.Millisecond
	}
	if _, err := experiment.Run(t.Context(), sc, experiment.Options{}); err != nil || !slices.Equal(retryNumbers, []int{1, 2, 3}) {
		t.Errorf("got %d calls of Custom and error %v, expected calls for retries 1 to 3", len(retryNumbers), err)
	}
}

func TestContextCancellationStopsRun(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r, err := experiment.Run(ctx, loadScenario(t, noisyScenario), experiment.Options{Progress: func(int, int) { cancel() }})
	if r != nil || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v and error %v, expected nil and context.Canceled", r, err)
	}
}

func TestForEachReturnsLowestIndexError(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	later := make(chan struct{})
	err := runner.ForEach(t.Context(), 100, func(ctx context.Context, i int) error {
		switch i {
		case 0:
			<-later
		case 1:
			close(later)
		default:
			<-ctx.Done()
		}
		return fmt.Errorf("call %d", i)
	})
	if err == nil || err.Error() != "call 0" {
		t.Errorf("got error %v, expected that of call 0", err)
	}
}

func TestAllocationsAreIndependentOfDuration(t *testing.T) {
	countAllocations := func(duration string) float64 {
		sc := loadScenario(t, healthyScenario, "duration="+duration, "policy.deadline=3s", "service.latency=1ms")
		return testing.AllocsPerRun(2, func() {
			if _, err := sim.Run(t.Context(), &sc.Config, &sc.Strategies[0].Policy, 1, sim.Options{}); err != nil {
				t.Fatal(err)
			}
		})
	}
	// The longer run has a million more events. Engine reuse changes the count by about 100.
	if short, long := countAllocations("25s"), countAllocations("250s"); long > short+200 {
		t.Errorf("got %v allocations in 25 s and %v in 250 s, expected at most 200 more", short, long)
	}
}
