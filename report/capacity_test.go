package report

import (
	"math"
	"testing"

	"example.com/retrystorm/internal/engine/timeseries"
	"example.com/retrystorm/scenarios"
)

// assertThroughputWithinCapacity checks each of 20 intervals of service. Beyond sampling error, the completed attempts may
// exceed service.Capacity only by those that were in flight at the start of the interval.
func assertThroughputWithinCapacity(t *testing.T, strategyName string, service *timeseries.ServiceTimeline, stepMs int64) {
	t.Helper()
	stepCount := len(service.Capacity)
	for from := 0; from < stepCount; from += stepCount/20 + 1 {
		to := min(from+stepCount/20+1, stepCount)
		capacity := sumValues(service.Capacity[from:to]) * float64(stepMs) / 1000
		served := sumValues(service.Useful[from:to]) + sumValues(service.Wasted[from:to])
		if inProgress := service.Busy[max(from-1, 0)]; served > capacity+4*math.Sqrt(capacity)+inProgress {
			t.Errorf("%s: %s served %.0f attempts from %d ms, expected at most about %.0f", strategyName, service.Name, served, int64(from)*stepMs, capacity)
		}
	}
}

func TestThroughputIsWithinCapacityInEveryBuiltin(t *testing.T) {
	for _, builtin := range scenarios.Builtins() {
		t.Run(builtin.Name, func(t *testing.T) {
			t.Parallel()
			for _, strategy := range runScenario(t, builtin.Name, "runs=1").Strategies {
				for i := range strategy.Timeline.Services {
					assertThroughputWithinCapacity(t, strategy.Name, &strategy.Timeline.Services[i], strategy.Timeline.StepMs)
				}
			}
		})
	}
}

func TestCapacityLineDropsWhileReplicasAreDown(t *testing.T) {
	for name, c := range map[string]struct{ atMs, expected float64 }{
		"lost-zone":      {60_000, 6 * 40},
		"rolling-deploy": {15_000, 7 * 40},
		"black-hole":     {30_000, 5 * 80},
	} {
		line := findSeries(t, findChart(Comparison(runScenario(t, name, "runs=1")), "load").Panels[0], capacityName)
		index := 0
		for line.X[index+1] <= c.atMs {
			index++
		}
		if math.Abs(line.Y[index]-c.expected) > 0.01 {
			t.Errorf("%s: capacity at %v ms is %v, expected %v", name, c.atMs, line.Y[index], c.expected)
		}
	}
}

func TestLoadAxisIgnoresRateLimiterBurst(t *testing.T) {
	if load := findChart(Comparison(runScenario(t, "rate-limited-batch", "runs=1")), "load"); !load.Y.Log {
		t.Error("the load axis is linear, expected logarithmic: load is over 40 times the limiter's rate")
	}
}
