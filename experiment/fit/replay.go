package fit

import (
	"context"
	"math"
	"slices"
	"strconv"
	"time"

	"gonum.org/v1/gonum/stat"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/analysis/runner"
	"example.com/retrystorm/internal/config/defaults"
	"example.com/retrystorm/internal/importer/measure"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

// tolerances define the allowed difference between a measured and a simulated metric, in addition to three standard deviations
// of the runs: a multiplicative factor, and an amount in the metric's unit.
var tolerances = []struct {
	name           string
	field          func(*MetricValues) *experiment.Number
	factor, amount float64
	isLatency      bool
}{
	{"throughput", func(f *MetricValues) *experiment.Number { return &f.Throughput }, 1.03, 0.01, false},
	{"failures", func(f *MetricValues) *experiment.Number { return &f.Failed }, 1.01, 0.02, false},
	{"mean latency", func(f *MetricValues) *experiment.Number { return &f.MeanMs }, 1.25, 1, true},
	{"p50 latency", func(f *MetricValues) *experiment.Number { return &f.P50Ms }, 1.75, 1, true},
	{"p99 latency", func(f *MetricValues) *experiment.Number { return &f.P99Ms }, 2, 10, true},
}

// serviceTimeFactors vary the service time between runs. Near saturation, latency is sensitive to capacity errors smaller than
// a load test can measure.
var serviceTimeFactors = []float64{1, 0.98, 1.02}

// replayBudget is the approximate request count of one validation. At least three runs are always
// simulated. Only tests modify it.
var replayBudget = 600_000.0

// maxReplay is the maximum request count simulated for one summary.
const maxReplay = 3_000_000

// validateModel simulates model under the load of each stage, and sets r.Levels.
func (r *Result) validateModel(ctx context.Context, model *sim.Config, runs []*run, stages []*stage) error {
	// All stages of an open-loop run are replayed together, because the backlog persists across stages.
	var replays [][]*stage
	var requests float64
	for _, run := range runs {
		if run.closed {
			replays = slices.AppendSeq(replays, slices.Chunk(run.stages, 1))
		} else {
			replays = append(replays, run.stages)
		}
	}
	simulated := map[*stage][]MetricValues{}
	for _, s := range stages {
		requests += s.count
	}
	repeats := len(serviceTimeFactors) * int(max(1, min(4, replayBudget/requests/float64(len(serviceTimeFactors)))))
	for _, s := range stages {
		simulated[s] = make([]MetricValues, repeats)
	}
	err := runner.ForEach(ctx, repeats*len(replays), func(ctx context.Context, i int) error {
		repeat := i % repeats
		stageGroup := replays[i/repeats]
		values, err := replayStages(ctx, scaleServiceTime(model, serviceTimeFactors[repeat%len(serviceTimeFactors)]), stageGroup, uint64(i)+1)
		for j, f := range values {
			simulated[stageGroup[j]][repeat] = f
		}
		return err
	})
	if err != nil {
		return err
	}
	r.Levels = make([]Level, len(stages))
	for i, s := range stages {
		r.Levels[i] = compareStage(s, simulated[s])
	}
	return nil
}

func scaleServiceTime(model *sim.Config, factor float64) *sim.Config {
	cfg := *model
	cfg.Service.Time.Mean = strategies.Saturate(float64(cfg.Service.Time.Mean) * factor)
	cfg.Service.Throughput /= factor
	return &cfg
}

// compareStage returns the Level that compares s.measured with the simulated metrics in runs.
func compareStage(s *stage, runs []MetricValues) Level {
	level := Level{Source: s.source, Requests: s.count, Offered: s.computeOfferedRate(), Users: s.users, HeldOut: s.heldOut, Measured: s.measured}
	for _, t := range tolerances {
		// This log transform combines factor and amount into one distance.
		applyLogTransform := func(v experiment.Number) float64 { return math.Log(float64(v) + t.amount/(t.factor-1)) }
		var values, logs []float64
		for i := range runs {
			if v := *t.field(&runs[i]); v.Exists() {
				values = append(values, float64(v))
				logs = append(logs, applyLogTransform(v))
			}
		}
		*t.field(&level.Simulated) = experiment.Number(stat.Mean(values, nil))
		// Skip latency if under 10% of requests succeed: it is noisy, and the failure ratio is already compared.
		if len(logs) < 2 || t.isLatency && s.outcomes[measure.OK] < 0.1 {
			continue
		}
		mean, sd := stat.MeanStdDev(logs, nil)
		if math.Abs(applyLogTransform(*t.field(&s.measured))-mean) > 3*sd+math.Log(t.factor) {
			level.MismatchedMetrics = append(level.MismatchedMetrics, t.name)
		}
	}
	return level
}

// replayStages simulates cfg under the load of consecutive stages, each as a client group without retries.
func replayStages(ctx context.Context, cfg *sim.Config, stages []*stage, seed uint64) ([]MetricValues, error) {
	first, last := stages[0], stages[len(stages)-1]
	policy := strategies.Default()
	policy.Attempts = 1
	if first.timeout > 0 {
		policy.Timeout = first.timeout
	}
	cfg.Clients = first.buildClients(first.from)
	for i, s := range stages[1:] {
		cfg.Background = append(cfg.Background, sim.Group{Name: strconv.Itoa(i), Clients: s.buildClients(first.from), Strategy: policy})
	}
	// Each group stops at its request count. The extra duration drains the backlog.
	cfg.Duration = min(time.Second+2*(last.to-first.from)+time.Duration(max(0, float64(last.findMaxLatencyMs()))*2e6), sim.MaxDuration)
	// Summaries and closed-loop loads use the throughput of the entire run. Other stages use that of their time interval.
	byTime := first.requests != nil && !first.closed
	record, err := sim.Run(ctx, cfg, &policy, seed, sim.Options{Detail: byTime})
	if err != nil {
		return nil, err
	}
	values := make([]MetricValues, len(stages))
	for i, g := range append([]sim.GroupRecord{record.Clients}, record.Background...) {
		f := newLatencyMetrics(0, nil)
		if g.Succeeded > 0 {
			f.MeanMs, f.P50Ms, f.P99Ms = convertToMilliseconds(g.LatencyMean), convertToMilliseconds(g.LatencyP50), convertToMilliseconds(g.LatencyP99)
		}
		f.Failed = experiment.Number(1 - float64(g.Succeeded)/float64(g.Requests))
		f.Throughput = experiment.Number(float64(g.Succeeded) / max(g.LastEnded, 1).Seconds())
		if byTime {
			responses := sumInterval(record.Timeline.Services[0].Useful, record.Timeline.StepMs, stages[i].from, stages[i].to)
			f.Throughput = experiment.Number(responses * (1 - cfg.Service.Errors) * (1 - cfg.Service.Permanent) / stages[i].computeDurationSeconds())
		}
		values[i] = f
	}
	return values, nil
}

func (s *stage) findMaxLatencyMs() (longest experiment.Number) {
	for _, ms := range []experiment.Number{s.measured.MeanMs, s.measured.P99Ms} {
		if ms > longest {
			longest = ms
		}
	}
	return longest
}

// buildClients returns a client group that generates the load of s, in a run that starts at origin.
func (s *stage) buildClients(origin time.Duration) sim.Clients {
	c := defaults.New[sim.Clients]()
	c.Start = s.from - origin
	c.Requests = int(max(1, min(s.count, maxReplay)))
	switch {
	// A refused closed-loop user resends immediately, at a rate that only the network limits.
	case s.closed && s.outcomes[measure.Refused] < 0.01 && (s.requests != nil || s.outcomes[measure.Failed] < 0.1):
		c.Arrival = sim.Closed
		c.Count = s.users
		c.Think.Mean = max(s.think, time.Microsecond)
		c.Spread = s.think
	case s.paced && !s.closed:
		c.Arrival = sim.Periodic
		c.Every = max(1, time.Duration(float64(s.to-s.from)/s.count))
	default:
		c.Arrival = sim.Poisson
		c.Rate = sim.Rate{{From: c.Start, PerSecond: s.computeOfferedRate()}}
	}
	return c
}

// sumInterval returns the sum of series between from and to, prorating partial steps.
func sumInterval(series []float64, stepMs int64, from, to time.Duration) (sum float64) {
	first, end := sim.Milliseconds(from)/float64(stepMs), sim.Milliseconds(to)/float64(stepMs)
	for i := int(first); i < len(series) && float64(i) < end; i++ {
		sum += series[i] * (min(end, float64(i+1)) - max(first, float64(i)))
	}
	return sum
}
