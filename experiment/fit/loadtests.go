package fit

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/engine/quantile"
	"example.com/retrystorm/internal/importer/measure"
	"example.com/retrystorm/sim"
)

// estimate contains the service parameters estimated from load tests.
type estimate struct {
	mean time.Duration // mean service time
	// unqueuedQuantiles is the latency distribution of requests that did not queue. Scaled to mean, it is the service time
	// distribution.
	unqueuedQuantiles   []quantile.Point
	unqueuedMean        time.Duration
	sampleCount         float64 // number of samples in unqueuedQuantiles
	capacitySampleCount float64 // requests used to estimate capacity
	// mayHaveQueued is set if unqueuedQuantiles may include queueing delay.
	mayHaveQueued bool

	workers       float64 // may be fractional
	saturated     bool    // utilization reached 100%, so capacity is known
	maxThroughput float64 // highest tested rate, in attempts per second
	limit         int     // in-flight count at which requests are refused; 0 if none was observed
	rateLimit     float64 // admitted attempts per second; 0 if no rate limit was detected

	errors, permanent float64
	discipline        discipline
	// abandonmentKey is the scenario key for handling abandoned attempts, or "" if the service completes them.
	abandonmentKey string
}

func (e *estimate) computeCapacity() float64 {
	switch pool := e.workers / e.mean.Seconds(); {
	case e.rateLimit > 0:
		return min(e.rateLimit, pool)
	case e.saturated:
		return pool
	}
	return e.maxThroughput
}

// minSampleCount is the number of unqueued requests needed to estimate a service time to about 10%.
const minSampleCount = 100

func (r *Result) fitLoadTests(ctx context.Context, files []*measure.File) error {
	var runs []*run
	for _, f := range files {
		runs = append(runs, buildRuns(f)...)
	}
	stages := prepareStages(runs)
	if !slices.ContainsFunc(stages, func(s *stage) bool { return !s.heldOut && s.measured.MeanMs > 0 }) {
		return input.Errorf("no request succeeded with a latency above 0 ms, expected at least 1: check the target's address and status codes, and add a low-load run")
	}
	r.addFileWarnings(files, runs)

	best, err := r.searchModels(ctx, runs, stages)
	if err != nil {
		return err
	}
	chosen := best.estimate
	*r = best.Result
	r.Capacity = chosen.computeCapacity()
	r.Saturated = chosen.saturated || chosen.rateLimit > 0
	if chosen.saturated && chosen.rateLimit == 0 {
		r.Margin = 2 * best.variation / math.Sqrt(chosen.capacitySampleCount)
	}
	if chosen.sampleCount < minSampleCount || chosen.mayHaveQueued {
		r.addWarning("Few or no requests are known to have been served without queueing, so the service time and the number of workers are rough. Add a run at a low load.")
	}
	return nil
}

// searchModels evaluates models in order of complexity until one fits stages. If none does, it returns the candidate with the
// smallest distance.
func (r *Result) searchModels(ctx context.Context, runs []*run, stages []*stage) (best *candidate, err error) {
	const maxDistanceRatio = 0.7 // required to replace a simpler model
	lateLimit := findLimitAfterTimeouts(runs)
	for _, estimator := range []func(context.Context, []*run, []*stage) (*estimate, error){estimateServiceFromRequests, estimateServiceFromTotals} {
		e, err := estimator(ctx, runs, stages)
		if err != nil {
			return nil, err
		}
		if e == nil {
			continue
		}
		for _, e.discipline = range e.listDisciplines() {
			for _, e.abandonmentKey = range listAbandonmentKeys(stages) {
				c, err := r.selectBestCandidate(ctx, e.listLimitVariants(lateLimit), runs, stages)
				if err != nil {
					return nil, err
				}
				if best == nil || c.computeDistance() < maxDistanceRatio*best.computeDistance() {
					best = c
				}
			}
			if fitted := (Result{Levels: best.filterFittedLevels()}); !fitted.IsPoorFit() {
				return best, nil
			}
		}
	}
	return best, nil
}

// discipline is the scheduling policy of a saturated service.
type discipline uint8

const (
	fifo discipline = iota
	processorSharing
	lifo
)

func (e *estimate) listDisciplines() []discipline {
	switch {
	case !e.saturated:
		return []discipline{fifo}
	case e.workers != math.Round(e.workers) || e.workers > maxCores:
		return []discipline{fifo, lifo}
	}
	return []discipline{fifo, processorSharing, lifo}
}

// maxCores is the largest concurrency that is modeled as cores instead of workers.
const maxCores = 256

// candidate is an estimate with the validation result of its scenario.
type candidate struct {
	Result
	estimate  estimate
	variation float64 // coefficient of variation of the service time
}

// selectBestCandidate validates each of estimates, and returns the one with the smallest distance.
func (r *Result) selectBestCandidate(ctx context.Context, estimates []estimate, runs []*run, stages []*stage) (best *candidate, err error) {
	for _, e := range estimates {
		c := &candidate{Result: *r, estimate: e}
		model, err := c.renderScenario(e.buildScenarioValues(stages))
		if err != nil {
			return nil, err
		}
		if err := c.validateModel(ctx, model, runs, stages); err != nil {
			return nil, err
		}
		c.variation = float64(model.Service.Time.SD) / float64(max(model.Service.Time.Mean, 1))
		if model.Service.Time.Dist == sim.Exponential {
			c.variation = 1
		}
		if best == nil || c.computeDistance() < best.computeDistance() {
			best = c
		}
	}
	return best, nil
}

// filterFittedLevels returns the levels that are not held out. Only these are used for model selection.
func (c *candidate) filterFittedLevels() []Level {
	return slices.DeleteFunc(slices.Clone(c.Levels), func(l Level) bool { return l.HeldOut })
}

// computeDistance returns the model's error over the fitted levels. Each mismatched metric has the same weight as an error of 1
// in the failure ratio.
func (c *candidate) computeDistance() (sum float64) {
	const noise, latencyWeight = 0.01, 0.1
	for _, l := range c.filterFittedLevels() {
		sum += float64(len(l.MismatchedMetrics)) + math.Abs(float64(l.Simulated.Failed-l.Measured.Failed)) + noise
		if ratio := float64(l.Simulated.MeanMs / l.Measured.MeanMs); ratio > 0 {
			sum += latencyWeight * math.Abs(math.Log(ratio))
		}
	}
	return sum
}

// findLimitAfterTimeouts returns the median in-flight count at the refusals in runs after timeouts started, or 0 if under 5% of
// those requests were refused.
func findLimitAfterTimeouts(runs []*run) int {
	var late int
	var atRefusals []int32
	for _, r := range runs {
		for i := r.preTimeoutCount; i < len(r.requests); i++ {
			late++
			if r.requests[i].Outcome == measure.Refused {
				atRefusals = append(atRefusals, r.inFlight[i])
			}
		}
	}
	if 20*len(atRefusals) < late {
		return 0
	}
	return int(computeMedian(atRefusals))
}

// listLimitVariants returns e and, if refusals started only after timeouts, copies with multiples of observedLimit. The
// service's in-flight count can then exceed the client's, unless it cancels timed-out requests.
func (e *estimate) listLimitVariants(observedLimit int) []estimate {
	all := []estimate{*e}
	if observedLimit == 0 || e.limit > 0 {
		return all
	}
	factors := []float64{1, 1.05, 1.15, 1.3, 1.6, 2, 3, 5}
	if e.abandonmentKey != "" {
		factors = factors[:1]
	}
	for _, factor := range factors {
		limited := *e
		limited.limit = int(factor * float64(observedLimit))
		all = append(all, limited)
	}
	return all
}

// listAbandonmentKeys returns the candidate values of abandonmentKey. They are distinguishable only if a stage has timeouts.
func listAbandonmentKeys(stages []*stage) []string {
	if slices.ContainsFunc(stages, (*stage).hasTimeouts) {
		return []string{"", "cancel", "drop_expired"}
	}
	return []string{""}
}

func (s *stage) hasTimeouts() bool { return s.outcomes[measure.TimedOut] > 0.05 }

// prepareStages measures the stages of all runs, returns them in order of load, and holds out every fourth.
func prepareStages(runs []*run) []*stage {
	const minStageCount = 4
	var stages []*stage
	for {
		stages = stages[:0]
		for _, r := range runs {
			stages = append(stages, r.stages...)
		}
		longest := slices.MaxFunc(stages, func(a, b *stage) int { return cmp.Compare(a.end-a.first, b.end-b.first) })
		if len(stages) >= minStageCount || longest.end-longest.first < 2*minStageSize {
			break
		}
		longest.splitStage(slices.Index(longest.stages, longest), (longest.first+longest.end)/2)
	}
	for _, s := range stages {
		if s.requests != nil {
			s.updateMetrics()
		}
	}
	load := (*stage).computeOfferedRate
	if !slices.ContainsFunc(runs, func(r *run) bool { return !r.closed }) {
		load = func(s *stage) float64 { return float64(s.users) }
	}
	slices.SortStableFunc(stages, func(a, b *stage) int { return cmp.Compare(load(a), load(b)) })

	// The stages with the lowest and highest load are never held out, nor is the first stage of a single run.
	usable := slices.DeleteFunc(slices.Clone(stages), func(s *stage) bool { return s.requests != nil && s.first >= s.preTimeoutCount })
	for i := max(1, min(2, len(usable)-2)); i < len(usable)-1; i += minStageCount {
		usable[i].heldOut = len(runs) > 1 || usable[i].first > 0
	}
	return stages
}

func (r *Result) addFileWarnings(files []*measure.File, runs []*run) {
	for _, f := range files {
		test := f.LoadTest
		if test.Summary != nil && test.Summary.Varied {
			r.addWarning(f.Name + " sums up a load that changed, so its figures mix several loads. Give k6's full results, from --out json=results.json.")
		}
		if test.OmitsTimeouts && slices.ContainsFunc(test.Requests, func(q measure.Request) bool { return q.Latency > time.Second }) {
			r.addWarning("hey leaves requests that timed out or could not connect out of its CSV. Check that its text summary lists no errors at these loads.")
		}
	}
	for i, a := range runs {
		for _, b := range runs[:i] {
			const year = 365 * 24 * time.Hour // timestamps relative to the start of a run are far smaller
			if a.requests == nil || b.requests == nil || a.requests[0].Start < year {
				continue
			}
			if middle := a.requests[len(a.requests)/2].Start; middle > b.requests[0].Start && middle < b.requests[len(b.requests)-1].Start {
				r.addWarning("Some runs overlap in time, and are fitted as separate tests. If they loaded one service together, merge them first, as vegeta encode does.")
			}
		}
	}
}
