package constraint

import (
	"math"
	"slices"

	"example.com/retrystorm/internal/analysis/runner"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/sim"
)

// CheckMeasurements returns a caveat for each unmeasured assumption of sc. It returns an error if, under any strategy, a mean
// service time fails [scenarios.Scenario.CheckMeans].
func CheckMeasurements(sc *scenarios.Scenario) (caveats []string, err error) {
	for i := range sc.Strategies {
		cfg, err := sc.ConfigFor(i)
		if err != nil {
			return nil, err
		}
		asRun := scenarios.Scenario{Config: *cfg}
		if err := asRun.CheckMeans(); err != nil {
			return nil, err
		}
		for _, caveat := range asRun.Caveats() {
			if !slices.Contains(caveats, caveat) {
				caveats = append(caveats, caveat)
			}
		}
	}
	return caveats, nil
}

// Untested is the fault of a run in which the load of a service exceeds its tested_up_to.
const Untested = "load above tested_up_to"

// peakNoiseSigmas is the number of standard deviations of Poisson noise that is subtracted from peak_rate.
const peakNoiseSigmas = 5

// computeTestedLoadRatio returns the maximum over the services of load / tested_up_to, or 0 if no service sets tested_up_to.
// The load is the larger of the mean rate and peak_rate minus its noise. A dependency is assumed to have the same peak-to-mean
// ratio as the clients.
func computeTestedLoadRatio(t *runner.Trial, sample runner.Sample) (ratio float64) {
	for _, s := range t.Config.Services() {
		if s.TestedUpTo == 0 {
			continue
		}
		sent := sumMetric(t, sample, metrics.Attempts, clientScopes...)
		peak := sumMetric(t, sample, metrics.PeakRate, clientScopes...)
		load := max(sent/t.Config.Duration.Seconds(), peak-peakNoiseSigmas*math.Sqrt(peak))
		if s.Name != sim.ServiceName {
			received := metrics.Metric{Scope: metrics.Dependency, Part: s.Name, Name: metrics.Attempts}
			load *= t.GetValue(sample, received.Path()) / max(sent, 1)
		}
		ratio = max(ratio, load/(s.TestedUpTo*float64(s.Replicas)))
	}
	return ratio
}
