package proof

import (
	"context"
	"slices"
	"time"

	"example.com/retrystorm/internal/engine/timeseries"
	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/sim"
)

// evaluateRuns computes the metrics and verdict of each of traces, with the verdict rule of simulated runs.
// baseline holds runs without the incident, and is empty if the case has none.
func (c *Comparison) evaluateRuns(traces, baseline []*trace) []RunResult {
	var baselineStats *verdict.Baseline
	if len(baseline) > 0 {
		baselineStats = &verdict.Baseline{}
	}
	for _, t := range baseline {
		baselineStats.Add(c.verdictRule, t.buildReadings())
	}
	results := make([]RunResult, len(traces))
	for i, t := range traces {
		judgement := c.verdictRule.Judge(t.buildReadings(), recordedRuns{baselineStats})
		results[i] = RunResult{Verdict: judgement.Verdict, Metrics: t.computeMetrics(), TimerLagMs: sim.Milliseconds(t.TimerLag), CPURatio: t.CPURatio}
		if judgement.Verdict == verdict.Recovered && judgement.Recovery >= 0 {
			results[i].Metrics[recoveryMetric] = sim.Milliseconds(judgement.Recovery)
		}
	}
	return results
}

// countComparableVerdicts counts the verdicts of simulated runs, evaluated like real runs: without a continuation, and without
// wasted worker time, which the real servers do not record.
func (c *Comparison) countComparableVerdicts(ctx context.Context) (map[verdict.Verdict]int, error) {
	const maxRunCount, baselineRunCount = 200, 4
	sc := c.scenario
	cfg, err := sc.ConfigFor(0)
	if err != nil {
		return nil, err
	}
	simulateRun := func(cfg *sim.Config, run int) (*sim.Record, error) {
		return sim.Run(ctx, cfg, &sc.Strategies[0].Policy, sim.Mix(sc.Seed, uint64(run)), sim.Options{SlowAfter: sc.SLO.Latency})
	}
	var baseline *verdict.Baseline
	if len(cfg.Service.Incidents) > 0 {
		baseline = &verdict.Baseline{}
		withoutIncidents := *cfg
		withoutIncidents.Service.Incidents = nil
		for run := range baselineRunCount {
			record, err := simulateRun(&withoutIncidents, maxRunCount+run)
			if err != nil {
				return nil, err
			}
			baseline.Add(c.verdictRule, &record.Readings)
		}
	}
	counts := map[verdict.Verdict]int{}
	for run := range min(c.Simulated.Runs, maxRunCount) {
		record, err := simulateRun(cfg, run)
		if err != nil {
			return nil, err
		}
		for _, series := range record.Readings.Services {
			for i := range series {
				series[i].WastedWork = 0
			}
		}
		counts[c.verdictRule.Judge(&record.Readings, recordedRuns{baseline}).Verdict]++
	}
	return counts, nil
}

// recordedRuns implements [verdict.Simulator] for real runs. They cannot be replayed, so an inconclusive verdict is final.
type recordedRuns struct{ baseline *verdict.Baseline }

func (r recordedRuns) MeasureBaseline() *verdict.Baseline { return r.baseline }

func (recordedRuns) Continue(*sim.Config, func(*timeseries.Readings) bool) {}

// computeMetrics returns the run's metric values by name. It uses only t.Requests, and no simulator code.
func (t *trace) computeMetrics() map[string]float64 {
	values := map[string]float64{}
	attemptsPerSecond := map[time.Duration]float64{}
	var latencies []time.Duration
	for _, r := range t.Requests {
		if r.IsServed {
			latencies = append(latencies, r.EndedAt-r.StartedAt)
		}
		for _, at := range r.AttemptTimes {
			second := at.Truncate(time.Second)
			attemptsPerSecond[second]++
			values[attemptsMetric]++
			values[peakRateMetric] = max(values[peakRateMetric], attemptsPerSecond[second])
		}
	}
	values[successRateMetric] = float64(len(latencies)) / float64(len(t.Requests))
	if len(latencies) > 0 {
		slices.Sort(latencies)
		values[p50Metric] = latencies[(len(latencies)-1)/2].Seconds() * 1000
		values[p99Metric] = latencies[(len(latencies)-1)*99/100].Seconds() * 1000
	}
	return values
}

// buildReadings converts a trace of continuous traffic to the input of the verdict rule.
func (t *trace) buildReadings() *timeseries.Readings {
	at := make([]time.Duration, len(t.Readings))
	service := make([]timeseries.ServiceReading, len(at))
	for i, servers := range t.Readings {
		at[i] = time.Duration(i) * readingInterval
		total := &service[i]
		total.Cleared = at[i]
		for k, server := range servers {
			total.Arrived += server.Arrived
			total.Shed += server.Shed
			total.Queued += int64(server.Queued)
			total.Cleared = min(total.Cleared, server.Cleared)
			if i > 0 {
				saturated := min(server.Saturated-t.Readings[i-1][k].Saturated, readingInterval)
				total.Saturation += float64(saturated) / float64(readingInterval) / float64(len(servers))
			}
		}
	}
	group := timeseries.GroupReadings{Continuing: true, Series: t.buildGroupSeries(at)}
	return &timeseries.Readings{At: at, Groups: []timeseries.GroupReadings{group}, Services: [][]timeseries.ServiceReading{service}}
}

func (t *trace) buildGroupSeries(at []time.Duration) []timeseries.GroupReading {
	series := make([]timeseries.GroupReading, len(at))
	end := at[len(at)-1]
	for _, r := range t.Requests {
		cohort := int(r.StartedAt / readingInterval)
		if r.IsServed && r.EndedAt < end {
			series[cohort].CohortServed++
		}
		for i := cohort + 1; i < len(at); i++ {
			total := &series[i]
			total.Started++
			total.InFlightSeconds += (min(r.EndedAt, at[i]) - r.StartedAt).Seconds()
			switch {
			case r.EndedAt >= at[i]:
			case r.IsServed:
				total.Succeeded++
			case r.Stopped:
				total.Failed++
				total.Stopped++
			default:
				total.Failed++
				total.Shed++ // a real client observes every failure as a refusal or a timeout
			}
		}
	}
	return series
}
