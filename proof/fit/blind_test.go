package fit_test

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/experiment/fit"
	"example.com/retrystorm/scenarios"
)

var firstSeed = flag.Uint64("first", 1, "the seed of the first random server in the blind test")

// Settings of the production client. The load test uses the same timeout.
const (
	timeout     = time.Second
	maxAttempts = 3
	backoffBase = 100 * time.Millisecond
)

// runLoadTest runs vegeta for duration, or until shouldStop returns true for a result. shouldStop may be nil.
func runLoadTest(client *http.Client, pacer vegeta.Pacer, duration time.Duration, shouldStop func(*vegeta.Result) bool) (results []*vegeta.Result) {
	attacker := vegeta.NewAttacker(vegeta.Client(client))
	for result := range attacker.Attack(vegeta.NewStaticTargeter(vegeta.Target{Method: http.MethodGet, URL: serviceURL}), pacer, duration, "") {
		results = append(results, result)
		if shouldStop != nil && shouldStop(result) {
			attacker.Stop()
		}
	}
	return results
}

func encodeResults(t *testing.T, results []*vegeta.Result, encoder func(io.Writer) vegeta.Encoder) fit.File {
	t.Helper()
	var file bytes.Buffer
	write := encoder(&file)
	for _, result := range results {
		assertNoError(t, write(result))
	}
	return fit.File{Name: "results", Reader: &file}
}

func summarizeResults(results []*vegeta.Result) *vegeta.Metrics {
	var metrics vegeta.Metrics
	for _, result := range results {
		metrics.Add(result)
	}
	metrics.Close()
	return &metrics
}

// runStepTest multiplies the rate by 1.4 after each run, until the success rate is at most 0.8. It does not read the server's
// settings.
func runStepTest(client *http.Client) (runs [][]*vegeta.Result) {
	for rate := 30.0; len(runs) == 0 || summarizeResults(runs[len(runs)-1]).Success > 0.8; rate *= 1.4 {
		runs = append(runs, runLoadTest(client, vegeta.Rate{Freq: int(rate), Per: time.Second}, 30*time.Second, nil))
		time.Sleep(time.Minute) // lets any backlog drain
	}
	return runs
}

// runRampTest increases the rate linearly until 2,000 requests have failed.
func runRampTest(client *http.Client) [][]*vegeta.Result {
	failureCount := 0
	pacer := vegeta.LinearPacer{StartAt: vegeta.Rate{Freq: 20, Per: time.Second}, Slope: 1}
	return [][]*vegeta.Result{runLoadTest(client, pacer, time.Hour, func(r *vegeta.Result) bool {
		if r.Error != "" {
			failureCount++
		}
		return failureCount >= 2000
	})}
}

// storm holds the request rate and freeze duration of a retry storm experiment.
type storm struct {
	rate   float64
	freeze time.Duration
}

const (
	stormDuration = 60 * time.Second
	freezeAt      = 10 * time.Second
)

// outcome holds the verdict and success rate of a retry storm experiment.
type outcome struct {
	verdict string
	served  float64
}

// runOnRealServer runs the storm against the real server. The verdict rule is independent of the simulator's: recovered if at
// least 95% of the requests in the last quarter were served, otherwise draining if the queue length fell by more than 25% in
// that period, otherwise stuck.
func (s storm) runOnRealServer(t *testing.T, server serverSettings, seed uint64) outcome {
	t.Helper()
	start, p := time.Now(), newWorkerPool(t.Context(), server, seed)
	p.freezeStart = start.Add(freezeAt)
	p.freezeEnd = p.freezeStart.Add(s.freeze)
	client, rng := startServer(t, p, timeout), rand.New(rand.NewPCG(seed, 2))
	var sent, served [2]atomic.Int64 // index 0 is the first three quarters, index 1 the last quarter
	var queueBefore int64
	var requests sync.WaitGroup
	for time.Since(start) < stormDuration {
		period, jitter := 1, rand.New(rand.NewPCG(rng.Uint64(), 3))
		if time.Since(start) < stormDuration*3/4 {
			period, queueBefore = 0, p.queueLength.Load()
		}
		sent[period].Add(1)
		requests.Go(func() {
			for attempt := range maxAttempts {
				if sendGet(t.Context(), client, http.Header{}) {
					served[period].Add(1)
					return
				}
				time.Sleep(time.Duration(jitter.Float64() * float64(backoffBase<<attempt)))
			}
		})
		time.Sleep(convertToDuration(rng.ExpFloat64() / s.rate))
	}
	queueAfter := p.queueLength.Load()
	requests.Wait()
	o := outcome{"stuck", float64(served[0].Load()+served[1].Load()) / float64(sent[0].Load()+sent[1].Load())}
	if float64(served[1].Load()) >= 0.95*float64(sent[1].Load()) {
		o.verdict = "recovered"
	} else if 4*queueAfter < 3*queueBefore {
		o.verdict = "draining"
	}
	return o
}

// predictOutcome simulates the storm on the scenario YAML in fitted.
func (s storm) predictOutcome(t *testing.T, fitted string) outcome {
	t.Helper()
	sc, err := scenarios.Parse("fitted.yaml", []byte(fitted), scenarios.Options{Set: []scenarios.Setting{
		{Key: "runs", Value: "11"},
		{Key: "duration", Value: stormDuration.String()},
		{Key: "clients.rate", Value: fmt.Sprint(s.rate)},
		{Key: "service.incidents", Value: fmt.Sprintf("[{at: %v, for: %v, capacity: 0}]", freezeAt, s.freeze)},
		{Key: "strategies", Value: fmt.Sprintf("{today: {attempts: %d, timeout: %v, base: %v, jitter: full}}", maxAttempts, timeout, backoffBase)},
	}})
	assertNoError(t, err)
	result, err := experiment.Run(t.Context(), sc, experiment.Options{})
	assertNoError(t, err)
	return outcome{string(result.Strategies[0].Verdict), float64(result.Strategies[0].Metrics["success_rate"].Mean)}
}

// TestBlindFitPredictsCapacityAndStormOutcome load-tests servers with random settings and passes only vegeta's results to
// fit.Run. Each fitted model must then predict a storm that is not in its input.
func TestBlindFitPredictsCapacityAndStormOutcome(t *testing.T) {
	const serverCount, minStormMatches = 20, 18
	var capacityMatches, stormMatches int
	for seed := *firstSeed; seed < *firstSeed+serverCount; seed++ {
		rng := rand.New(rand.NewPCG(seed, 0))
		server := sampleServerSettings(rng)
		var files []fit.File
		synctest.Test(t, func(t *testing.T) {
			client := startServer(t, newWorkerPool(t.Context(), server, seed), timeout)
			for _, run := range []func(*http.Client) [][]*vegeta.Result{runStepTest, runRampTest}[seed%2](client) {
				files = append(files, encodeResults(t, run, []func(io.Writer) vegeta.Encoder{vegeta.NewEncoder, vegeta.NewCSVEncoder, vegeta.NewJSONEncoder}[seed%3]))
			}
		})
		result, err := fit.Run(t.Context(), files, fit.Options{})
		assertNoError(t, err)

		s := storm{rate: server.computeCapacity() * sampleUniform(rng, 0.2, 0.85), freeze: convertToDuration(sampleUniform(rng, 1, 8))}
		var actual outcome
		synctest.Test(t, func(t *testing.T) { actual = s.runOnRealServer(t, server, seed+1000) })
		predicted := s.predictOutcome(t, result.Scenario)

		capacityError := result.Capacity/server.computeCapacity() - 1
		if result.Saturated && math.Abs(capacityError) <= 0.05 {
			capacityMatches++
		}
		if predicted.verdict == actual.verdict && math.Abs(predicted.served-actual.served) <= 0.05 {
			stormMatches++
		}
		t.Logf("%2d: %v: capacity %+.1f%%, saturated %v, poor %v; real %s %.1f%%, predicted %s %.1f%%", seed, server,
			100*capacityError, result.Saturated, result.IsPoorFit(), actual.verdict, 100*actual.served, predicted.verdict, 100*predicted.served)
	}
	t.Logf("capacity within 5%%: %d of %d; verdict correct and success rate within 5 points: %d of %[2]d", capacityMatches, serverCount, stormMatches)
	if capacityMatches < serverCount || stormMatches < minStormMatches {
		t.Errorf("got %d capacity matches and %d storm matches, expected %d and at least %d", capacityMatches, stormMatches, serverCount, minStormMatches)
	}
}

// TestFitEstimatesCapacityFromVegetaReports passes only the JSON reports of a series of runs to fit.Run.
func TestFitEstimatesCapacityFromVegetaReports(t *testing.T) {
	server := serverSettings{workers: 6, meanTime: 50 * time.Millisecond, distribution: "lognormal", queue: 40, errorRate: 0.02}
	var files []fit.File
	synctest.Test(t, func(t *testing.T) {
		for _, run := range runStepTest(startServer(t, newWorkerPool(t.Context(), server, 1), 30*time.Second)) {
			var report bytes.Buffer
			assertNoError(t, vegeta.NewJSONReporter(summarizeResults(run)).Report(&report))
			files = append(files, fit.File{Name: "report.json", Reader: &report})
		}
	})
	result, err := fit.Run(t.Context(), files, fit.Options{})
	assertNoError(t, err)
	service := parseFittedScenario(t, result).Service
	inFlight := service.Workers + service.Queue
	if !result.Saturated || result.IsPoorFit() || math.Abs(result.Capacity/server.computeCapacity()-1) > 0.05 || inFlight < 42 || inFlight > 50 {
		t.Errorf("got %+v, expected a saturated, good fit of %v with capacity within 5%% and workers + queue from 42 to 50", result, server)
	}
}

func parseFittedScenario(t *testing.T, result *fit.Result) *scenarios.Scenario {
	t.Helper()
	sc, err := scenarios.Parse("fitted.yaml", []byte(result.Scenario), scenarios.Options{})
	assertNoError(t, err)
	return sc
}
