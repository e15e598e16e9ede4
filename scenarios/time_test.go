package scenarios

import (
	"math"
	"strings"
	"testing"

	"example.com/retrystorm/internal/dev/must"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

func TestRunMatchesConfiguredPercentilesAndMean(t *testing.T) {
	sc := loadScenario(t, "duration: 100s\nclients: {arrival: poisson, rate: 1000}\nservice: {workers: unlimited, time: {p50: 6.5ms, p99: 264ms, mean: 48.9ms}}")
	policy := strategies.Default()
	record := must.Get(sim.Run(t.Context(), &sc.Config, &policy, 1, sim.Options{}))
	// With 100,000 samples, the standard error is 0.5% for the mean, and 3% for the median, where the quantile function is steep.
	for name, c := range map[string]struct{ got, expected, tolerance float64 }{
		"p50":  {record.Clients.LatencyP50.Seconds(), 0.0065, 0.1},
		"p99":  {record.Clients.LatencyP99.Seconds(), 0.264, 0.03},
		"mean": {record.Services[0].Work / float64(record.Services[0].Served), 0.0489, 0.02},
	} {
		if math.Abs(c.got/c.expected-1) > c.tolerance {
			t.Errorf("%s: got %.4g s, expected %.4g s", name, c.got, c.expected)
		}
	}
}

func TestMeanIsEstimatedOnlyWhenOmitted(t *testing.T) {
	for text, expected := range map[string]struct{ estimated, required bool }{
		"10ms":                                   {},
		"{dist: lognormal, mean: 1s, sd: 20s}":   {},
		"{p50: 6.5ms, p99: 264ms, mean: 48.9ms}": {},
		"{min: 5ms, max: 5ms}":                   {},
		"{p50: 20ms, p99: 200ms}":                {estimated: true},
		"{min: 0s, p90: 20ms, max: 30ms}":        {estimated: true},
		"{p50: 6.5ms, p99: 264ms}":               {estimated: true, required: true},
		"{p50: 5ms, p95: 90ms}":                  {estimated: true, required: true},
		"{quantiles: [[10%, 1ms], [0.8, 50ms]]}": {estimated: true, required: true},
	} {
		sc := loadScenario(t, "service: {time: 1ms, calls: [{to: db}]}\ndependencies: {db: {time: "+text+"}}")
		assertRoundTrip(t, sc)
		assertEqual(t, text+" is estimated", strings.Contains(strings.Join(sc.Caveats(), ""), "dependencies.db.time"), expected.estimated)
		assertEqual(t, text+" requires mean", sc.CheckMeans() != nil, expected.required)
	}
	assertEqual(t, "with --set", loadScenario(t, "service: {time: {p50: 6.5ms, p99: 264ms}}", "service.time.mean=48.9ms").CheckMeans(), nil)
}

func TestInvalidPercentilesAreRejected(t *testing.T) {
	for text, expected := range map[string]string{
		"{p50: 1s}":                            "expected two or more",
		"{p50: 1s, mean: 2s}":                  "expected two or more",
		"{p50: 1s, p90: 3s, p95: 2s}":          "p95: is 2s, expected at least p90 (3s)",
		"{p50: 1s, p99: 2s, sd: 1s}":           "conflicts with percentiles",
		"{p50: 1s, p99: 2s, mean: 100ms}":      "whose mean is at least",
		"{p50: 1s, max: 2s, mean: 1.9s}":       "whose mean is at most 1.5",
		"{p50: 1s, p80: 2s}":                   "quantiles: [[80%, 2s]]",
		"{p50: 1s, quantiles: [[50%, 2s]]}":    "same percentile",
		"{p50: 1s, quantiles: [[80, 2s]]}":     "quantiles.0.0",
		"{dist: pareto, p50: 1s, p99: 2s}":     "lognormal",
		"{quantiles: [[0.1, 0s], [0.2, 0ms]]}": "expected at least one time above 0s",
	} {
		_, err := Parse("f", []byte("service: {time: "+text+"}"), Options{})
		assertInputError(t, err, expected)
	}
}

func TestTimeIsReadFromFile(t *testing.T) {
	files := fakeFiles{
		"samples.csv": "latency_ms\n" + strings.Repeat("5\n", 80) + strings.Repeat("200\n", 20),
		"buckets.csv": "le,count\n0.005,80\n0.1,80\n0.25,100\n+Inf,100\n",
	}
	for text, estimated := range map[string]bool{"{file: samples.csv}": false, "{file: buckets.csv, unit: s, mean: 44ms}": false, "{file: buckets.csv, unit: s}": true} {
		sc := loadScenarioWithOptions(t, "service: {time: "+text+"}", Options{ReadFile: files.readFile})
		got := sc.Service.Time
		assertRoundTrip(t, sc)
		assertEqual(t, text+" is estimated", got.IsMeanEstimated(), estimated)
		if !estimated && got.Mean != 44*ms || math.Abs(got.Measured.At(0.8)/5e6-1) > 0.01 || got.Measured.At(0.82) < 1e8 {
			t.Errorf("%s: got %+v with p80 %g and p82 %g, expected mean 44ms, p80 5e6 and p82 >= 1e8", text, got, got.Measured.At(0.8), got.Measured.At(0.82))
		}
	}
}

func TestOnlyFormat1ReadsUnitlessCountsAsRate(t *testing.T) {
	const text = "service: {time: 1ms}\nclients: {arrival: poisson, rate: {file: a.csv}}\n"
	opts := Options{ReadFile: fakeFiles{"a.csv": "Time,web\n0s,600\n5m,900\n"}.readFile}
	_, err := Parse("f", []byte(text), opts)
	assertInputError(t, err, "add per: 5m")
	sc := loadScenarioWithOptions(t, "format: 1\n"+text, opts)
	if sc.Clients.Rate[0].PerSecond != 600 || len(sc.Warnings) != 1 {
		t.Errorf("got rate %v and warnings %q, expected 600/s and one warning", sc.Clients.Rate, sc.Warnings)
	}
}

func TestObservedSeriesAreReadFromFile(t *testing.T) {
	opts := Options{ReadFile: fakeFiles{"a.csv": "Time,ok (rpm),latency (ms)\n0s,600,40\n10s,60,900\n"}.readFile}
	sc := loadScenarioWithOptions(t, "service: {time: 1ms}\nobserved: {attempts: 30, successes: {file: a.csv, column: ok}, latency: {file: a.csv, column: latency}}", opts)
	assertRoundTrip(t, sc)
	assertEqual(t, "the second step", []any{sc.Observed.Attempts[0].PerSecond, sc.Observed.Successes[1].PerSecond, sc.Observed.Latency[1].Mean}, []any{30.0, 1.0, 900 * ms})
}
