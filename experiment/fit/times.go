package fit

import (
	"context"
	"fmt"
	"math"
	"time"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/engine/quantile"
	"example.com/retrystorm/internal/importer/measure"
	"example.com/retrystorm/strategies"
)

// fitLatencies uses the latencies in files as the service time. Without load data, capacity is not estimated.
func (r *Result) fitLatencies(ctx context.Context, files []*measure.File) error {
	times := files[0].Times
	for _, f := range files[1:] {
		if err := times.Merge(f.Times); err != nil {
			return input.WrapWithFile(f.Name, err)
		}
	}
	points, mean := times.ComputeDistribution(fittedQuantiles)
	text, hasQuantiles := formatDistribution(mean, points)
	curve, _ := quantile.New(points, 0) // quantile.New fails only for an infeasible mean, and 0 omits the mean
	typical := curve.Mean
	service := Value{"service.time", text, Measured, "the latencies in " + times.Source + ", with any queueing that they hold"}
	switch {
	case mean == 0:
		service.Reason += ". The mean is guessed, since there is no _sum"
		r.addWarning("The buckets come without their _sum, so the mean is guessed. Add the measured mean to service.time: rate(NAME_sum[5m]) / rate(NAME_count[5m]).")
	case !hasQuantiles:
		r.addWarning("The histogram's _sum does not agree with its buckets. Its mean is kept, with an exponential shape.")
		fallthrough
	default:
		typical = mean
	}
	if times.UnitAssumed {
		r.addWarning("The histogram does not state its unit, so it is taken as seconds, as Prometheus's conventions have it.")
	}
	failures := Value{"service.errors", "0", Assumed, "the latencies come without status codes"}
	measured := newLatencyMetrics(mean, points)
	if times.HasStatus {
		measured.Failed = experiment.Number(min(1, times.Failed/times.CountLatencies()))
		failures = Value{"service.errors", formatNumber(float64(measured.Failed)), Measured, "the share with a 5xx status"}
	}
	model, err := r.renderScenario([]Value{
		{"clients", fmt.Sprintf("{arrival: poisson, rate: %s}", formatNumber(min(0.5/typical.Seconds(), 10_000))), Assumed, "a load that one worker carries. Put your own traffic here"},
		{"service.workers", "1", Assumed, "latencies do not show how many requests it serves at once. Put the real number here, or fit a load test"},
		service, failures,
	})
	if err != nil {
		return err
	}
	if times.Samples == nil {
		measured.P50Ms = convertToMilliseconds(time.Duration(curve.At(0.5)))
		measured.P99Ms = experiment.Number(math.NaN())
	}
	model.Service.Workers = strategies.Unlimited
	s := newUnloadedStage(files[0].Name, 20_000, 1/typical.Seconds(), measured)
	if err := r.validateModel(ctx, model, []*run{s.run}, []*stage{s}); err != nil {
		return err
	}
	r.Levels[0].Requests = times.CountLatencies()
	r.Levels[0].Offered = 0
	r.Levels[0].Simulated.Throughput = measured.Throughput
	return nil
}

// newUnloadedStage returns a synthetic stage for measurements that are independent of load.
func newUnloadedStage(source string, requests, rate float64, measured MetricValues) *stage {
	s := &stage{run: &run{source: source}, count: requests, measured: measured, paced: true}
	s.to = strategies.Saturate(min(requests/rate, 1e7) * float64(time.Second))
	s.outcomes[measure.OK] = 1
	s.stages = []*stage{s}
	return s
}
