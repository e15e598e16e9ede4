package sweep_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/experiment/sweep"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/limits"
	"example.com/retrystorm/internal/config/shard"
	"example.com/retrystorm/internal/dev/must"
	"example.com/retrystorm/scenarios"
)

const herdScenario = `{runs: 3, clients: {count: 30}, strategies: [constant, full-jitter],
  service: {workers: 4, queue: 2, time: {dist: exponential, mean: 20ms}, incidents: [{for: 100ms, capacity: 0.5}]}}`

var varyArgs = []string{"service.workers=2..5:1", "policy.base=10ms,1s"}

func parseScenario(text string) *scenarios.Scenario {
	return must.Get(scenarios.Parse("test", []byte(text), scenarios.Options{}))
}

func runSweep(ctx context.Context, sc *scenarios.Scenario, opts sweep.Options, vary ...string) (*sweep.Result, error) {
	var axes []sweep.Axis
	for _, text := range vary {
		axis, err := sweep.ParseAxis(text)
		if err != nil {
			return nil, err
		}
		axes = append(axes, axis)
	}
	return sweep.Run(ctx, sc, axes, opts)
}

func encodeJSON(v any) string { return string(must.Get(json.Marshal(v))) }

// runAndReloadShard runs one shard and returns it after a JSON round trip.
func runAndReloadShard(t *testing.T, text string, index, count int, vary ...string) *sweep.Result {
	t.Helper()
	name := fmt.Sprintf("part%d.json", index)
	r := must.Get(runSweep(t.Context(), parseScenario(text), sweep.Options{Shard: shard.Shard{Index: index, Count: count}}, vary...))
	return must.Get(sweep.Decode(name, []byte(encodeJSON(r))))
}

func TestParseAxis(t *testing.T) {
	for text, expected := range map[string]string{
		"service.workers=10..50:10":                  "10 20 30 40 50",
		" service.workers = 1 .. 4 ":                 "1 2 3 4",
		"service.workers=10..35:10":                  "10 20 30",
		"service.errors=0..30%:0.1":                  "0 0.1 0.2 0.3",
		"service.errors=.5..1":                       "0.5 0.55 0.6 0.65 0.7 0.75 0.8 0.85 0.9 0.95 1",
		"policy.base=500ms..1.5 s:500ms":             "500ms 1s 1.5s",
		"service.queue=1..1000:x10, unlimited,":      "1 10 100 1000 unlimited",
		"policy.jitter=none,[0.2,1]":                 "none [0.2,1]",
		"strategies.a.use=../envoy.yaml,full-jitter": "../envoy.yaml full-jitter",
	} {
		if axis, err := sweep.ParseAxis(text); err != nil || strings.Join(axis.Values, " ") != expected {
			t.Errorf("%s: got %v, %v; expected %s", text, axis.Values, err, expected)
		}
	}
}

func TestInvalidSweepIsRejectedBeforeAnyRun(t *testing.T) {
	for expected, vary := range map[string][]string{
		"expected a key to vary": nil,
		"above zero":             {"service.workers=1..5:0"},
		"write 1000":             {"clients.count=1,000"},
		"twice":                  {"clients.count=1,2,1"},
		"varied twice":           {"clients.count=1", "Clients.Count=2"},
		"10000 values":           {"clients.rate=0..1e300:1e-300"},
		"10000 points":           {"clients.count=1..200:1", "service.workers=2..200:1"},
		"runs, above the limit":  {"runs=100000", "clients.count=1..100:1"},
		`"workers"`:              {"service.wrokers=2,3"},
		"at service.workers=0:":  {"service.workers=0,2"},
		"list of strategies":     {"strategies=[none],[linear]"},
	} {
		_, err := runSweep(t.Context(), parseScenario(herdScenario), sweep.Options{Progress: func(int, int) { t.Errorf("%v: got a progress call, expected no runs", vary) }}, vary...)
		if !input.IsInvalid(err) || !strings.Contains(err.Error(), expected) {
			t.Errorf("%v: got %v, expected %q", vary, err, expected)
		}
	}
}

func TestPointEqualsStandaloneRun(t *testing.T) {
	sc := parseScenario(herdScenario)
	point := must.Get(runSweep(t.Context(), sc, sweep.Options{}, varyArgs...)).Points[3]
	pointScenario := must.Get(sc.With(scenarios.Setting{Key: "service.workers", Value: "3"}, scenarios.Setting{Key: "policy.base", Value: "1s"}))
	for i, expected := range must.Get(experiment.Run(t.Context(), pointScenario, experiment.Options{MetricsOnly: true})).Strategies {
		expected.Evidence = "" // set only by experiment.Run
		if got := point.Strategies[i].Strategy; encodeJSON(got) != encodeJSON(expected) {
			t.Errorf("got %+v, expected %+v", got, expected)
		}
	}
}

// Round-robin balances requests equally, so success_rate equals the fraction of healthy replicas.
func TestSweepVariesReplicasAndTimedChanges(t *testing.T) {
	const text = `{runs: 1, clients: {count: 8, spread: 1s}, strategies: [none], changes: [{at: 0s, set: {service.replicas: 4}}],
  service: {replicas: 4, workers: 8, time: 1ms, incidents: [{for: 1m, errors: 1, replicas: 1}]}}`
	r := must.Get(runSweep(t.Context(), parseScenario(text), sweep.Options{}, "changes.0.set.service.replicas=4..8:4", "service.incidents.0.replicas=1..2,75%", "service.cancel=true"))
	for i, expected := range []experiment.Number{3.0 / 4, 2.0 / 4, 1.0 / 4, 7.0 / 8, 6.0 / 8, 2.0 / 8} {
		if got := r.Points[i].Strategies[0].Metrics["success_rate"].Mean; got != expected {
			t.Errorf("%s: got success_rate %g, expected %g", r.Label(i), got, expected)
		}
	}
}

func TestMergedShardsEqualUnshardedSweep(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	expected := encodeJSON(must.Get(runSweep(t.Context(), parseScenario(herdScenario), sweep.Options{}, varyArgs...)))
	runtime.GOMAXPROCS(5)
	for _, count := range []int{1, 3, 10} {
		var parts []*sweep.Result
		for i := count; i > 0; i-- {
			parts = append(parts, runAndReloadShard(t, herdScenario, i, count, varyArgs...))
		}
		if encodeJSON(must.Get(sweep.Merge(parts))) != expected {
			t.Errorf("got a different result from %d merged shards, expected the unsharded result", count)
		}
	}
}

func TestMergeAndDecodeRejectInvalidShards(t *testing.T) {
	one, two, three := runAndReloadShard(t, herdScenario, 1, 3, varyArgs...), runAndReloadShard(t, herdScenario, 2, 3, varyArgs...), runAndReloadShard(t, herdScenario, 3, 3, varyArgs...)
	incomplete, newer := runAndReloadShard(t, herdScenario, 1, 3, varyArgs...), runAndReloadShard(t, herdScenario, 1, 3, varyArgs...)
	incomplete.Points, newer.Version = incomplete.Points[:1], "v9"
	runModifiedShard := func(old, replacement string) *sweep.Result {
		return runAndReloadShard(t, strings.Replace(herdScenario, old, replacement, 1), 1, 3, varyArgs...)
	}
	for expected, parts := range map[string][]*sweep.Result{
		"shard 1/3 and 3/3":                   {two},
		"part2.json: duplicates shard 2/3":    {one, two, three, two},
		"part1.json: shard 1/3 is incomplete": {incomplete, two, three},
		"part1.json: is shard 1/2":            {runAndReloadShard(t, herdScenario, 1, 2, varyArgs...), two, three},
		"part1.json: is from another sweep":   {runModifiedShard("20ms", "21ms"), two, three},
		"seed is 2":                           {runModifiedShard("runs", "seed: 2, runs"), two, three},
		`version is "v9"`:                     {newer, two, three},
		"varied keys":                         {runAndReloadShard(t, herdScenario, 1, 3, varyArgs[0]), two, three},
		// This scenario resolves to the same values as the others, but its first strategy overrides policy.base.
		"the scenario differs": {runModifiedShard("[constant, full-jitter]", "{constant: {use: constant, base: 200ms}, full-jitter: {use: full-jitter}}"), two, three},
	} {
		if _, err := sweep.Merge(parts); !input.IsInvalid(err) || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}

	text := encodeJSON(one)
	for expected, data := range map[string]string{
		"truncated":            text[:len(text)/2],
		"corrupt or truncated": text[:15] + "\n",
		"not the JSON":         `{"format": 1, "strategies": []}`,
		"newer version":        strings.Replace(text, `"format":1`, `"format":2`, 1),
		"point index 300":      strings.Replace(text, `"index":3,"values"`, `"index":300,"values"`, 1),
		"is incomplete":        strings.Replace(text, `"values":["2","10ms"]`, `"values":[]`, 1),
	} {
		if _, err := sweep.Decode("x.json", []byte(data)); !input.IsInvalid(err) || !strings.Contains(err.Error(), "x.json") || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

func TestResumeRunsOnlyMissingPoints(t *testing.T) {
	sc := parseScenario(herdScenario)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	part, err := runSweep(ctx, sc, sweep.Options{Progress: func(done, _ int) {
		if done == 20 {
			cancel()
		}
	}}, varyArgs...)
	if !errors.Is(err, context.Canceled) || len(part.Points) != 3 {
		t.Fatalf("got %+v, %v; expected 3 points and context.Canceled", part, err)
	}
	remaining, checkpoint := 0, must.Get(sweep.Decode("kept", []byte(encodeJSON(part))))
	got := must.Get(runSweep(t.Context(), sc, sweep.Options{Resume: checkpoint, Progress: func(_, total int) { remaining = total }}, varyArgs...))
	if expected := must.Get(runSweep(t.Context(), sc, sweep.Options{}, varyArgs...)); encodeJSON(got) != encodeJSON(expected) || remaining != 5*6 {
		t.Errorf("got a different result or %d runs, expected the uninterrupted result from 30 runs", remaining)
	}
	if _, err := runSweep(t.Context(), sc, sweep.Options{Resume: checkpoint}, varyArgs[0]); !input.IsInvalid(err) {
		t.Errorf("resuming a different sweep: got %v, expected an input error", err)
	}
}

func TestInvalidAndOverLimitPointsHaveNoMetrics(t *testing.T) {
	listProblemFlags := func(r *sweep.Result) (found []bool) {
		for _, p := range r.Points {
			found = append(found, p.Strategies[0].Problem != "" && p.Strategies[0].Metrics == nil)
		}
		return found
	}
	r := must.Get(runSweep(t.Context(), parseScenario(herdScenario), sweep.Options{}, "service.replicas=2,8", "service.incidents.0.replicas=4,1"))
	if !slices.Equal(listProblemFlags(r), []bool{true, false, false, false}) {
		t.Errorf("invalid combination: got %v, expected a problem only at point 0", listProblemFlags(r))
	}
	r = must.Get(runSweep(t.Context(), parseScenario(herdScenario), sweep.Options{MaxBytes: 1 << 20}, "clients.count=500000,5"))
	if !slices.Equal(listProblemFlags(r), []bool{true, false}) || !strings.Contains(r.Points[0].Strategies[0].Problem, "limit") {
		t.Errorf("above MaxBytes: got %v, expected a limit error only at point 0", listProblemFlags(r))
	}
}

func FuzzParseAxis(f *testing.F) {
	for _, text := range append([]string{"clients.rate=1e-9..1e308:x9", "duration=0..100d", "a=[1,{2}],3"}, varyArgs...) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		axis, err := sweep.ParseAxis(text)
		if err != nil && !input.IsInvalid(err) || len(axis.Values) > limits.SweepPoints {
			t.Fatalf("got %d values, %v; expected at most limits.SweepPoints values or an input error", len(axis.Values), err)
		}
	})
}

// BenchmarkStabilityMap runs a 20 x 20 sweep. Use -cpu 1,2 to measure the speedup from a second core.
func BenchmarkStabilityMap(b *testing.B) {
	sc := must.Get(scenarios.Load("metastable", scenarios.Options{Strategies: []string{"retry"}, Set: []scenarios.Setting{{Key: "runs", Value: "5"}}}))
	for b.Loop() {
		must.Get(runSweep(b.Context(), sc, sweep.Options{}, "clients.rate=100..290:10", "service.incidents.0.for=1s..20s:1s"))
	}
}

// BenchmarkPointOverhead measures the cost per point, with runs of negligible cost.
func BenchmarkPointOverhead(b *testing.B) {
	sc := parseScenario("{runs: 1, service: {time: 1ms}, strategies: [none]}")
	for b.Loop() {
		must.Get(runSweep(b.Context(), sc, sweep.Options{}, "service.workers=1..100:1", "service.queue=1..100:1"))
	}
}

// BenchmarkOneHourOfTraffic simulates one hour of exported traffic at 10,000 requests/s. In isolation, its MB metric is the
// peak memory.
func BenchmarkOneHourOfTraffic(b *testing.B) {
	const hour = `{runs: 2, clients: {arrival: poisson, rate: {file: hour.csv}}, strategies: [full-jitter],
  policy: {timeout: 1s}, service: {time: {dist: exponential, mean: 10ms}}}`
	sc := must.Get(scenarios.Parse("hour", []byte(hour), scenarios.Options{ReadFile: func(string) ([]byte, error) {
		return []byte("Time,api\n0s,9.5K req/s\n30m,10.5K req/s\n"), nil
	}}))
	for b.Loop() {
		must.Get(runSweep(b.Context(), sc, sweep.Options{}, "service.workers=150"))
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.Sys)/input.MB, "MB")
}
