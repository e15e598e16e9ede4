package runner

import (
	"context"
	"reflect"
	"sync"

	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

// maxCachedBaselines is the capacity of a runner's baseline cache. Trials that differ only in their incidents use the same
// baseline.
const maxCachedBaselines = 64

// baseline holds the first runs of a strategy without incidents. It is measured lazily, when a verdict requires it.
type baseline struct {
	key baselineKey

	mu       sync.Mutex
	runs     int
	measured verdict.Baseline
}

// baselineKey holds every input of a baseline.
type baselineKey struct {
	seed   uint64
	slo    verdict.SLO
	policy *strategies.Policy
	config *sim.Config
}

// getBaseline returns the baseline of t from the cache, or adds an unmeasured one.
func (r *Runner) getBaseline(t *Trial) *baseline {
	r.mu.Lock()
	defer r.mu.Unlock()
	if t.baseline != nil {
		return t.baseline
	}
	key := baselineKey{t.seed, t.SLO, &t.Strategy.Policy, t.Config.WithoutIncidents()}
	for _, b := range r.baselines {
		if reflect.DeepEqual(b.key, key) {
			t.baseline = b
			return b
		}
	}
	t.baseline = &baseline{key: key}
	r.baselines = append(r.baselines[max(0, len(r.baselines)+1-maxCachedBaselines):], t.baseline)
	return t.baseline
}

func (t *Trial) measureBaseline(ctx context.Context) (*verdict.Baseline, error) {
	b := t.runner.getBaseline(t)
	b.mu.Lock()
	defer b.mu.Unlock()
	for !b.measured.HasEnoughRuns() {
		record, err := t.simulateRun(ctx, b.key.config, b.runs, sim.Options{})
		if err != nil {
			return nil, err
		}
		b.measured.Add(t.Judge, &record.Readings)
		b.runs++
	}
	return &b.measured, nil
}
