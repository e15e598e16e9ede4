package proof

import (
	"math"
	"os"
	"runtime/debug"
	"testing"
	"testing/synctest"

	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/sim"
)

func TestMain(m *testing.M) {
	RunCPUServerIfRequested()
	debug.SetGCPercent(800) // the heap is small, and each collection scans thousands of goroutines
	os.Exit(m.Run())
}

// The libraries' jitter cannot be seeded, even on the virtual clock. Real runs are therefore added until each metric's 95%
// confidence half-width is at most a third of its limit, so the limit is about six standard errors.
const (
	batchSize             = 8
	maxRunCount           = 1000
	virtualClockPrecision = 1.0 / 3
	baselineRunCount      = 4
)

// knownDeviations maps each CASE/SYSTEM/METRIC that exceeds its limit to its maximum accepted gap. docs/proof.md lists each
// one. The test fails if the gap exceeds this value, or is within the limit.
var knownDeviations = map[string]float64{
	"cpu-long-work/cenkalti-stdout-lock/" + successRateMetric: 0.17,
	"cpu-long-work/cenkalti-stdout-lock/" + p50Metric:         0.39,
	"cpu-long-work/cenkalti-3-tries/" + p50Metric:             0.24,
	"cpu-overload/net-http/" + p50Metric:                      0.32,
	"cpu-two-cores/net-http/" + p50Metric:                     0.32,
}

func TestSimulatorMatchesRealSoftware(t *testing.T) {
	for _, suite := range Suites {
		t.Run(suite.Name, func(t *testing.T) {
			if testing.Short() && !suite.RealTime {
				t.Skip("skipped under -short: the suite requires hundreds of real runs, which take 1 to 2 minutes")
			}
			comparisons, err := suite.LoadComparisons()
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { t.Log("real → simulated\n" + suite.FormatTable(comparisons)) })
			for _, c := range comparisons {
				t.Run(c.Case+"/"+c.System, func(t *testing.T) {
					t.Parallel()
					assertMatchesRealSystem(t, &suite, c)
				})
			}
		})
	}
}

func assertMatchesRealSystem(t *testing.T, suite *Suite, c *Comparison) {
	if err := c.Simulate(t.Context()); err != nil {
		t.Fatal(err)
	}
	if !suite.RealTime {
		measureOnVirtualClock(t, suite, c)
	} else if err := c.loadMeasurement("measured"); err != nil {
		t.Fatal(err)
	}
	if !areVerdictsConsistent(c.Real.countVerdicts(), c.comparableVerdicts) {
		t.Errorf("got simulated verdicts %v, expected the real distribution %v", c.comparableVerdicts, c.Real.countVerdicts())
	}
	for _, l := range suite.limits {
		measured, simulated, gap := c.computeGap(l)
		maxGap, isKnownDeviation := knownDeviations[c.Case+"/"+c.System+"/"+l.metric]
		if !isKnownDeviation {
			maxGap = l.maxGap
		}
		switch {
		case !l.appliesToMeasurement(&c.Real):
		case !(gap <= maxGap): // a missing metric value is NaN, which fails this comparison
			t.Errorf("%s: real %.4g, simulated %.4g: got gap %.3f, expected at most %.2f", l.metric, measured, simulated, gap, maxGap)
		case isKnownDeviation && gap <= l.maxGap:
			t.Errorf("%s: got gap %.3f, expected a known deviation to exceed the limit %.2f: remove it from knownDeviations and docs/proof.md", l.metric, gap, l.maxGap)
		}
	}
}

// areVerdictsConsistent reports whether measured and simulated have the same modal verdict. With mixed verdicts the mode is
// subject to sampling error, so it also returns true if the measured and simulated frequencies of both modes agree within three
// standard errors.
func areVerdictsConsistent(measured, simulated map[verdict.Verdict]int) bool {
	var measuredCount, simulatedCount float64
	for _, v := range verdict.All {
		measuredCount += float64(measured[v])
		simulatedCount += float64(simulated[v])
	}
	hasSimilarFrequency := func(v verdict.Verdict) bool {
		pooled := float64(measured[v]+simulated[v]) / (measuredCount + simulatedCount)
		return math.Abs(float64(measured[v])/measuredCount-float64(simulated[v])/simulatedCount) <= 3*math.Sqrt(pooled*(1-pooled)*(1/measuredCount+1/simulatedCount))
	}
	measuredMode, simulatedMode := findModalVerdict(measured), findModalVerdict(simulated)
	return measuredMode == simulatedMode || hasSimilarFrequency(measuredMode) && hasSimilarFrequency(simulatedMode)
}

func measureOnVirtualClock(t *testing.T, suite *Suite, c *Comparison) {
	var seed uint64
	collectTraces := func(runs int, cfg *sim.Config) (traces []*trace) {
		for range runs {
			seed++
			traces = append(traces, runOnVirtualClock(t, systems[c.System], cfg, seed))
		}
		return traces
	}
	var baseline []*trace
	if cfg := c.buildBaselineConfig(); cfg != nil {
		baseline = collectTraces(baselineRunCount, cfg)
	}
	for len(c.Real.Runs) < maxRunCount {
		c.Real.Runs = append(c.Real.Runs, c.evaluateRuns(collectTraces(batchSize, &c.scenario.Config), baseline)...)
		if suite.meetsPrecisionTarget(&c.Real, virtualClockPrecision) {
			return
		}
	}
	t.Fatalf("after %d real runs, a confidence half-width exceeds %.2f of its limit, expected at most that fraction for every metric", maxRunCount, virtualClockPrecision)
}

func runOnVirtualClock(t *testing.T, s system, cfg *sim.Config, seed uint64) (measured *trace) {
	synctest.Test(t, func(t *testing.T) {
		var err error
		if measured, err = (&realRun{system: s, network: listenInMemory, config: cfg, seed: seed}).measureTrace(t.Context()); err != nil {
			t.Fatal(err)
		}
	})
	return measured
}
