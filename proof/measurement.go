package proof

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/stat"

	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/sim"
)

// Measurement holds the results of the real runs of a [Comparison].
type Measurement struct {
	Method Method      `json:"method"`
	Runs   []RunResult `json:"runs"`
}

// Method records the date and environment of a real-time measurement. The case's files hold the other parameters.
type Method struct {
	Date    string `json:"date"`
	Machine string `json:"machine"`
	Go      string `json:"go"`
	Proxy   string `json:"proxy,omitempty"`
	Note    string `json:"note,omitempty"`
}

// RunResult holds the verdict and metric values of one real run.
type RunResult struct {
	Verdict verdict.Verdict    `json:"verdict"`
	Metrics map[string]float64 `json:"metrics"` // undefined metrics are omitted
	// TimerLagMs is the mean delay of the run's timers, in milliseconds.
	TimerLagMs float64 `json:"timer_lag_ms,omitempty"`
	// CPURatio is the CPU time that a CPU-bound server used, divided by the CPU time that its load demanded.
	CPURatio float64 `json:"cpu_share,omitempty"`
}

func (m *Measurement) countVerdicts() map[verdict.Verdict]int {
	counts := map[verdict.Verdict]int{}
	for _, run := range m.Runs {
		counts[run.Verdict]++
	}
	return counts
}

// computeMean returns the mean and standard error of metric over the runs that define it.
func (m *Measurement) computeMean(metric string) (mean, standardError float64) {
	var values []float64
	for _, run := range m.Runs {
		if value, ok := run.Metrics[metric]; ok {
			values = append(values, value)
		}
	}
	mean, sd := stat.MeanStdDev(values, nil)
	return mean, sd / math.Sqrt(float64(len(values)))
}

// meetsPrecisionTarget reports whether the 95% confidence half-width of every compared metric is at most limitFraction of its limit. It
// determines the number of real runs, and does not depend on simulated results.
func (s *Suite) meetsPrecisionTarget(m *Measurement, limitFraction float64) bool {
	for _, l := range s.limits {
		mean, standardError := m.computeMean(l.metric)
		if l.appliesToMeasurement(m) && l.normalizeGap(2*standardError, mean) > limitFraction*l.maxGap {
			return false
		}
	}
	return true
}

// realTimePrecision is the maximum ratio of a metric's 95% confidence half-width to its limit. At a ratio of 1, sampling error
// alone would make 5% of metrics exceed their limits.
const realTimePrecision = 0.5

// MeasureInRealTime runs the real system over loopback TCP and sets c.Real.
// A case with an incident requires one additional run as its baseline.
func (s *Suite) MeasureInRealTime(ctx context.Context, c *Comparison) error {
	if err := c.recordMethod(ctx); err != nil {
		return err
	}
	var baseline []*trace
	for len(c.Real.Runs) == 0 || len(c.Real.Runs) < s.maxRunCount && !s.meetsPrecisionTarget(&c.Real, realTimePrecision) {
		configs := slices.Repeat([]*sim.Config{&c.scenario.Config}, s.batchSize)
		if cfg := c.buildBaselineConfig(); cfg != nil && baseline == nil {
			configs = append(configs, cfg)
		}
		traces, err := c.measureRealTimeRuns(ctx, configs)
		if err != nil {
			return err // c.Real retains the completed batches
		}
		baseline = append(baseline, traces[s.batchSize:]...)
		for _, run := range c.evaluateRuns(traces[:s.batchSize], baseline) {
			c.Real.Runs = append(c.Real.Runs, run)
			log.Printf("run %d: %s, %.1f%% served, p99 %.0f ms", len(c.Real.Runs), run.Verdict, 100*run.Metrics[successRateMetric], run.Metrics[p99Metric])
		}
	}
	return nil
}

// measureRealTimeRuns runs each of configs once. The runs are concurrent, unless the server is CPU-bound.
func (c *Comparison) measureRealTimeRuns(ctx context.Context, configs []*sim.Config) ([]*trace, error) {
	group, ctx := errgroup.WithContext(ctx)
	if c.scenario.Service.Cores > 0 {
		group.SetLimit(1)
	}
	traces := make([]*trace, len(configs))
	for i, cfg := range configs {
		group.Go(func() (err error) {
			traces[i], err = c.measureValidRun(ctx, cfg)
			return err
		})
	}
	return traces, group.Wait()
}

// measureValidRun runs cfg, and retries if machine load invalidated the run: its timer lag exceeded maxTimerLag, or the CPU ratio
// of its CPU-bound server was below minCPURatio.
func (c *Comparison) measureValidRun(ctx context.Context, cfg *sim.Config) (*trace, error) {
	const (
		maxTimerLag = 2 * time.Millisecond
		minCPURatio = 0.95
		maxAttempts = 5
	)
	for range maxAttempts {
		measured, err := c.measureRun(ctx, listenOnLoopback, cfg, rand.Uint64())
		switch {
		case err != nil:
			return nil, err
		case measured.TimerLag > maxTimerLag:
			log.Printf("%s: mean timer lag is %v, expected at most %v; repeating the run", c.Case, measured.TimerLag, maxTimerLag)
		case cfg.Service.Cores > 0 && cfg == &c.scenario.Config && measured.CPURatio < minCPURatio: // a baseline run contributes no metric values
			log.Printf("%s: server CPU ratio is %.3f, expected at least %v; repeating the run", c.Case, measured.CPURatio, minCPURatio)
		default:
			return measured, nil
		}
	}
	return nil, fmt.Errorf("%s: %d consecutive runs had a timer lag above %v or a CPU ratio below %v; reduce the load on the machine",
		c.Case, maxAttempts, maxTimerLag, minCPURatio)
}

func (c *Comparison) recordMethod(ctx context.Context) (err error) {
	c.Real.Method = Method{
		Date:    time.Now().Format(time.DateOnly),
		Machine: fmt.Sprintf("%s/%s, %d cores", runtime.GOOS, runtime.GOARCH, runtime.NumCPU()),
		Go:      runtime.Version(),
	}
	if config := systems[c.System].proxyConfig; config != "" {
		c.Real.Method.Proxy, err = readProxyVersion(ctx, config)
	}
	return err
}

func (c *Comparison) buildFilePath(directory string) string {
	return filepath.Join(directory, c.Case+"."+c.System+".json")
}

// Save writes c.Real as JSON to CASE.SYSTEM.json in directory.
func (c *Comparison) Save(directory string) error {
	data, err := json.MarshalIndent(c.Real, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(c.buildFilePath(directory), append(data, '\n'), 0o666)
}

// loadMeasurement sets c.Real from the file that [Comparison.Save] wrote in directory.
func (c *Comparison) loadMeasurement(directory string) error {
	data, err := os.ReadFile(c.buildFilePath(directory))
	if err != nil {
		return err
	}
	return json.Unmarshal(data, &c.Real)
}
