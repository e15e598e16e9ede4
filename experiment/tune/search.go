package tune

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize"
	"gonum.org/v1/gonum/stat/distmv"
	"gonum.org/v1/gonum/stat/samplemv"

	"example.com/retrystorm/internal/analysis/constraint"
)

const (
	// The best finalistCount candidates are compared on finalRuns runs each.
	finalistCount = 6
	finalRuns     = 12
	// screeningRuns is the number of runs for the best finalist before confirmation.
	screeningRuns = 30
	// minGain is the minimum improvement on the best score for which a candidate's series is extended. Scores are logarithms, so it
	// is 0.5%.
	minGain = 0.005
	// failingScore is added to the score of a rejected candidate. It exceeds the logarithm of any metric.
	failingScore = 1000
)

// objective contains the score function that one search phase minimises, and the current best candidate.
type objective struct {
	score func(c *candidate, runs int) float64 // over at most the first runs runs of c
	best  *candidate
}

// computeRelativeScore returns the score of o.best plus the paired difference between c and o.best on their common runs.
// Pairing removes the run-to-run variance from the score of a candidate with one run.
func (o *objective) computeRelativeScore(c *candidate) float64 {
	runs := min(c.runs.Runs, o.best.runs.Runs)
	return o.score(c, runs) - o.score(o.best, runs) + o.score(o.best, o.best.runs.Runs)
}

// newComparator returns a function that orders candidates by o.score over at most runs runs.
func (o *objective) newComparator(runs int) func(a, b *candidate) int {
	return func(a, b *candidate) int { return cmp.Compare(o.score(a, runs), o.score(b, runs)) }
}

// searchPolicySpace samples a quarter of the candidates from a Latin hypercube. CMA-ES then uses half to minimise cost, and the
// remainder to minimise both load and time, which populates the Pareto frontier.
func (t *tuner) searchPolicySpace(ctx context.Context, cost *objective) error {
	sampleCount := max(t.opts.Candidates/4, 1)
	balanceCount := t.opts.Candidates / 4
	source := rand.NewPCG(t.scenarios[0].Seed, 0)
	points := mat.NewDense(sampleCount, dimensions, nil)
	samplemv.LatinHypercube{Q: distmv.NewUnitUniform(dimensions, nil), Src: source}.Sample(points)
	for i := range sampleCount {
		if _, err := t.evaluatePoint(ctx, points.RawRowView(i), cost); err != nil {
			return err
		}
	}
	if err := t.minimizeObjective(ctx, cost, t.opts.Candidates-sampleCount-balanceCount, source); err != nil {
		return err
	}
	searched := slices.DeleteFunc(slices.Clone(t.pool), func(c *candidate) bool { return c.point == nil })
	balance := &objective{score: t.computeBalanceScore}
	balance.best = slices.MinFunc(searched, balance.newComparator(1))
	return t.minimizeObjective(ctx, balance, balanceCount, source)
}

// minimizeObjective runs CMA-ES for candidateCount evaluations, starting from target.best.
func (t *tuner) minimizeObjective(ctx context.Context, target *objective, candidateCount int, source rand.Source) error {
	if candidateCount == 0 {
		return nil
	}
	var failure error
	problem := optimize.Problem{
		Func: func(point []float64) float64 {
			c, err := t.evaluatePoint(ctx, point, target)
			if err != nil {
				failure = cmp.Or(failure, err)
				return math.Inf(1)
			}
			_, boundsViolation := t.space.decodePoint(point)
			return target.computeRelativeScore(c) + boundsViolation/10
		},
		Status: func() (optimize.Status, error) { return optimize.NotTerminated, failure },
	}
	settings := &optimize.Settings{FuncEvaluations: candidateCount, Converger: optimize.NeverTerminate{}}
	// gonum samples from the Cholesky factor only, so the initial standard deviation must be set there.
	const initialStdDev = 0.15
	var factor mat.Cholesky
	factor.Factorize(mat.NewDiagDense(dimensions, slices.Repeat([]float64{initialStdDev * initialStdDev}, dimensions)))
	_, err := optimize.Minimize(problem, target.best.point, settings, &optimize.CmaEsChol{InitStepSize: 1, InitCholesky: &factor, Src: source})
	return cmp.Or(failure, err)
}

// evaluatePoint returns the candidate at point. It adds runs only while the candidate improves on target.best.
func (t *tuner) evaluatePoint(ctx context.Context, point []float64, target *objective) (c *candidate, err error) {
	defer t.reportProgress()
	s, _ := t.space.decodePoint(point)
	c = t.tried[s]
	if c == nil {
		strategy := t.buildTemplate()
		strategy.Policy = s.buildPolicy(strategy.Policy)
		if c, err = t.addCandidate(ctx, strategy); err != nil {
			return nil, err
		}
		c.point = slices.Clone(point)
		t.tried[s] = c
	}
	// Equal run numbers have equal arrivals, so this paired comparison has low variance.
	for _, runs := range []int{1, searchRuns / 2, searchRuns} {
		if err := c.runs.Extend(ctx, runs, (*constraint.Counters).HasFailure); err != nil {
			return nil, err
		}
		if target.best != nil && target.score(c, runs) > target.score(target.best, runs)-minGain {
			return c, nil
		}
	}
	target.best = c
	return c, nil
}

// computeCostScore returns the logarithm of the cost metric of c over runs runs. Ties are broken by shorter time, and then by
// the absence of a budget. A rejected candidate is scored by its distance from passing, which provides a gradient for the
// optimiser.
func (t *tuner) computeCostScore(c *candidate, runs int) float64 {
	const timeWeight, budgetPenalty = 1.0 / 500, 1e-4
	if c.isRejected() {
		return failingScore + min(c.runs.ComputeDistance(), failingScore)
	}
	score := math.Log(c.computePrefixMean(runs, t.costMetric)+1e-9) + timeWeight*t.computeLogTime(c, runs)
	if math.IsNaN(score) { // The cost metric is undefined in its one failed run.
		return failingScore
	}
	if c.strategy.Policy.Budget != nil {
		score += budgetPenalty
	}
	return score
}

func (t *tuner) computeBalanceScore(c *candidate, runs int) float64 {
	if c.isRejected() {
		return t.computeCostScore(c, runs)
	}
	return math.Log1p(c.computePrefixMean(runs, loadMetric)) + t.computeLogTime(c, runs)
}

func (t *tuner) computeLogTime(c *candidate, runs int) float64 {
	const undefinedTimeScore = 50
	if ms := c.computePrefixMean(runs, t.timeMetric); !math.IsNaN(ms) {
		return math.Log1p(ms)
	}
	return undefinedTimeScore
}

// selectBestCandidate returns the lowest-cost candidate that passes confirmation and its confirmation runs, or nil. Scores from few
// runs have selection bias, so the best candidates are first compared on finalRuns runs.
func (t *tuner) selectBestCandidate(ctx context.Context, cost *objective) (*candidate, *constraint.Series, error) {
	var confirmer constraint.Confirmer
	ranked := slices.DeleteFunc(slices.Clone(t.pool), (*candidate).isRejected)
	slices.SortStableFunc(ranked, func(a, b *candidate) int {
		return cmp.Compare(cost.computeRelativeScore(a), cost.computeRelativeScore(b))
	})
	for group := range slices.Chunk(ranked, finalistCount) {
		for _, c := range group {
			if err := c.runs.Extend(ctx, finalRuns, (*constraint.Counters).ShouldAbandon); err != nil {
				return nil, nil, err
			}
			t.reportProgress()
		}
		slices.SortStableFunc(group, cost.newComparator(finalRuns))
		for _, c := range group {
			if err := c.runs.Extend(ctx, screeningRuns, (*constraint.Counters).ShouldAbandon); err != nil {
				return nil, nil, err
			}
			if c.isRejected() {
				continue
			}
			if confirmationRuns, ok, err := confirmer.Confirm(ctx, c.checker, constraint.MaxFailures); err != nil || ok {
				return c, confirmationRuns, err
			}
		}
	}
	return nil, nil, nil
}
