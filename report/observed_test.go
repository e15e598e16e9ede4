package report

import (
	"encoding/json"
	"fmt"
	"math"
	"testing"

	"example.com/retrystorm/report/doc"
)

func runObservedScenario(t *testing.T, scenario string) (observedComparison, *doc.Document) {
	t.Helper()
	d := Comparison(runScenario(t, scenario))
	var read struct{ Observed []observedComparison }
	if err := json.Unmarshal([]byte(renderDocument(t, d, doc.JSON)), &read); err != nil || len(read.Observed) != 1 {
		t.Fatalf("got %v and error %v, expected one observed entry", read, err)
	}
	return read.Observed[0], d
}

func TestObservedSuccessAndLatencyErrorsMatchAnalyticValues(t *testing.T) {
	// The simulation has 100 successes per second with a latency of 4 ms. The last 10 s have no observed latency.
	m, d := runObservedScenario(t, `
duration: 30s
runs: 1
clients: {arrival: periodic, every: 10ms}
service: {time: 4ms}
observed: {successes: 80, latency: [[0s, 2ms], [10s, 8ms], [20s, 0s]]}
strategies: [none]
`)
	if m.Error.Exists() || math.Abs(float64(m.Successes.Error)-0.25) > 1e-9 || math.Abs(float64(m.Latency.Error)-0.6) > 1e-9 || math.Abs(float64(m.Latency.Bias)+0.2) > 1e-9 {
		t.Errorf("got %+v, successes %+v and latency %+v, expected errors NaN, 0.25 and 0.6, and latency bias -0.2", m, m.Successes, m.Latency)
	}
	if y := findSeries(t, findChart(d, "observed-latency").Panels[0], "Observed").Y; math.Round(y[0]) != 2 || !math.IsNaN(y[len(y)-1]) {
		t.Errorf("got observed series %v, expected 2 first and NaN last", y)
	}
}

// Without retries, the attempt rate does not depend on the worker count, but the other series do: 8 workers at 50 ms serve
// 160/s, and a request at queue position 40 waits 250 ms.
func TestSuccessAndLatencyErrorsDetectWrongWorkerCount(t *testing.T) {
	const incident = `
runs: 1
clients: {arrival: poisson, rate: 400}
service: {workers: %d, queue: 40, time: {dist: exponential, mean: 50ms}}
strategies: [none]
observed: {attempts: 400, successes: 160, latency: 300ms}
`
	right, _ := runObservedScenario(t, fmt.Sprintf(incident, 8))
	wrong, _ := runObservedScenario(t, fmt.Sprintf(incident, 14))
	if max(right.Error, wrong.Error, right.Successes.Error, right.Latency.Error) > 0.05 || wrong.Successes.Error < 0.7 || wrong.Latency.Error < 0.3 {
		t.Errorf("got %+v, %+v with 8 workers and %+v, %+v with 14, expected errors under 0.05 only with 8", right.Successes, right.Latency, wrong.Successes, wrong.Latency)
	}
}
