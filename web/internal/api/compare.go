package api

import (
	"context"
	"math"
	"slices"
	"time"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/engine/timeseries"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/report"
	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

const (
	// maxLaneClients is the maximum client count for which the player draws individual clients.
	maxLaneClients = 8
	// minPartialInterval is the minimum time between partial results. For a small scenario, rendering takes longer than simulation,
	// so a partial result would delay the final result.
	minPartialInterval = 30 * time.Millisecond
)

type compareRequest struct {
	source
	Strategies []string `json:"strategies"` // same values as --strategies
	OmitReport bool     `json:"bare"`       // skip rendering the report
}

type comparison struct {
	renderedReport
	Runs      int       `json:"runs"`
	TotalRuns int       `json:"of_runs"`
	Partial   bool      `json:"partial,omitempty"` // more runs are pending
	Outcomes  []outcome `json:"outcomes"`
}

// outcome contains one strategy's results for the lesson and the player.
type outcome struct {
	Name            string                 `json:"name"`
	Verdict         verdict.Verdict        `json:"verdict"`
	Metrics         map[string]metricValue `json:"metrics"` // means, keyed by metric path
	Peak            int64                  `json:"peak"`    // peak_simultaneous of the typical run
	PeakRunFraction string                 `json:"at_peak"` // the fraction of runs whose peak equals Peak
	Replay          replay                 `json:"replay"`
}

type metricValue struct {
	Value float64 `json:"value"`
	Text  string  `json:"text"`
}

// replay contains a typical run, and the scenario parameters that the player displays.
type replay struct {
	// StopMs is the time at which unlimited traffic and playback end. It is 0 for a finite number of requests.
	StopMs      float64              `json:"stop_ms"`
	Window      string               `json:"window"`
	ClientCount int                  `json:"of"` // 0 unless each client has at most one request in flight
	Fallback    string               `json:"fallback"`
	ChangesMs   []float64            `json:"changes_ms"` // the start time of each timed change
	Services    []replayService      `json:"services"`
	Timeline    *timeseries.Timeline `json:"timeline"`
	Lanes       []timeseries.Lane    `json:"lanes,omitempty"` // omitted if any lane is truncated
}

type replayService struct {
	Workers   int        `json:"workers"`  // per replica; 0 if unlimited
	Replicas  int        `json:"replicas"` // the initial count
	Incidents []incident `json:"incidents"`
}

type incident struct {
	FromMs      float64 `json:"from_ms"`
	ToMs        float64 `json:"to_ms"`
	RecoveredMs float64 `json:"recovered_ms"`
	Replicas    int     `json:"replicas"` // the number of affected replicas
	StaggerMs   float64 `json:"stagger_ms"`
}

// compareStrategies runs the scenario in r, and streams partial results to out until all runs complete.
func compareStrategies(ctx context.Context, out *responseStream, r *compareRequest) (*comparison, error) {
	sc, err := r.parseScenario(scenarios.Options{Strategies: r.Strategies})
	if err != nil {
		return nil, err
	}
	if n := len(sc.Strategies) * len(sc.Services()); n > MaxTimelines {
		return nil, input.Errorf("the strategy count times the service count is %d, which exceeds the playground's limit of %d; compare fewer strategies, or use the simulate command", n, MaxTimelines)
	}
	sent := time.Now()
	result, err := experiment.Run(ctx, sc, experiment.Options{MaxBytes: MaxLiveBytes, Progress: out.sendProgress, Partial: func(partial *experiment.Result) {
		if time.Since(sent) < minPartialInterval {
			return
		}
		if c, err := r.buildComparison(sc, partial); err == nil { // The final result reports the same error.
			c.Partial = true
			out.sendMessage(message{Partial: c})
		}
		sent = time.Now()
	}})
	if err != nil {
		return nil, err
	}
	return r.buildComparison(sc, result)
}

func (r *compareRequest) buildComparison(sc *scenarios.Scenario, result *experiment.Result) (c *comparison, err error) {
	c = &comparison{Runs: result.Scenario.Runs, TotalRuns: sc.Runs}
	for i := range result.Strategies {
		config, err := sc.ConfigFor(i)
		if err != nil {
			return nil, err
		}
		o := newOutcome(&result.Strategies[i], config)
		o.Replay.Fallback = sc.Fallback
		c.Outcomes = append(c.Outcomes, o)
	}
	if !r.OmitReport {
		c.renderedReport, err = renderReport(report.Comparison(result))
	}
	return c, err
}

func newOutcome(s *experiment.Strategy, config *sim.Config) outcome {
	runs := s.RunCount()
	o := outcome{Name: s.Name, Verdict: s.Verdict, Peak: s.Typical.PeakSimultaneous, Metrics: map[string]metricValue{}, Replay: newReplay(s, config)}
	for _, m := range metrics.ListForConfig(config) {
		// Omit a metric that is undefined in some runs: its mean is biased, and the player cannot display a warning.
		if f, ok := s.FindMetric(m.Path()); ok && f.N == runs && !math.IsInf(float64(f.Mean), 0) {
			o.Metrics[m.Path()] = metricValue{float64(f.Mean), m.Unit.Format(float64(f.Mean))}
		}
	}
	for _, count := range s.Peaks {
		if count.Peak == o.Peak {
			o.PeakRunFraction = units.Fraction.Format(float64(count.Runs) / float64(runs))
		}
	}
	return o
}

func newReplay(s *experiment.Strategy, config *sim.Config) replay {
	clients := &config.Clients
	r := replay{Window: units.FormatDuration(config.Window), Timeline: s.Timeline}
	if clients.Arrival != sim.Herd && clients.Requests == strategies.Unlimited {
		r.StopMs = sim.Milliseconds(config.Duration) // Queues always drain after config.Duration, so the verdict also excludes that period.
	}
	if clients.IsSequential() {
		r.ClientCount = clients.Count
	}
	isTruncated := slices.ContainsFunc(s.Lanes, func(lane timeseries.Lane) bool { return lane.Truncated })
	if clients.IsSequential() && clients.Count <= maxLaneClients && !isTruncated {
		r.Lanes = s.Lanes
	}
	r.ChangesMs = []float64{}
	for _, change := range config.Changes {
		r.ChangesMs = append(r.ChangesMs, sim.Milliseconds(change.At))
	}
	for _, service := range config.Services() {
		entry := replayService{Replicas: service.Replicas, Incidents: []incident{}}
		if service.Workers != strategies.Unlimited {
			entry.Workers = service.Workers
		}
		for _, in := range service.Incidents {
			entry.Incidents = append(entry.Incidents, incident{
				FromMs: sim.Milliseconds(in.At), ToMs: sim.Milliseconds(in.At + in.For), RecoveredMs: sim.Milliseconds(in.At + in.For + in.Recover),
				Replicas: in.Replicas.CountReplicas(service.Replicas), StaggerMs: sim.Milliseconds(in.Stagger),
			})
		}
		r.Services = append(r.Services, entry)
	}
	return r
}
