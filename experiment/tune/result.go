package tune

import (
	"cmp"
	"context"
	"math"
	"slices"

	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/analysis/constraint"
	"example.com/retrystorm/internal/analysis/stats"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/strategies"
)

// formatVersion is the version of the JSON encoding of [Result].
const formatVersion = 1

// Result contains the best policy of a search and the baselines. A metric value over several scenarios is the geometric mean of
// (value + 1), minus 1.
type Result struct {
	Format int      `json:"format"`
	Kind   string   `json:"kind"`
	Needs  []string `json:"needs"`
	// RequiresSLO is set if a run also had to be steady or recovered. A stuck run never passes.
	RequiresSLO bool   `json:"requires_slo"`
	Minimize    string `json:"minimize"`
	// Share is the minimum fraction of passing runs of Winner, at the level Confidence.
	Share      float64 `json:"share"`
	Confidence float64 `json:"confidence"`

	// Winner is nil if no policy was confirmed. It is a baseline if no candidate has a lower cost.
	Winner *Entry `json:"winner"`
	// YAML is Winner formatted as a strategies block.
	YAML string `json:"yaml,omitempty"`
	// Rivals lists the baselines: the scenario's and the built-in strategies, evaluated on the run numbers of Winner. Those that
	// meet Needs are first, in ascending order of cost.
	Rivals []Entry `json:"rivals"`
	// Beats is set if Winner.Cost is significantly lower than Rivals[0].Cost, or if no baseline meets Needs.
	Beats bool `json:"beats"`

	// Load and Time are the names of the two metrics of the trade-off.
	Load string `json:"load_metric"`
	Time string `json:"time_metric"`
	// Proposed counts the search's candidates, and Tried the distinct policies after rounding.
	Proposed int `json:"proposed"`
	Tried    int `json:"tried"`
	// OnlySLO counts the policies that met every condition in Needs, and failed only because of RequiresSLO.
	OnlySLO int `json:"only_slo_missed,omitempty"`
	// Passing lists the policies that met Needs in at least 6 search runs, in ascending order of load.
	Passing []Entry `json:"passing"`

	// NoClientCount is the name of a scenario that omits clients.count, which excludes budgets from the search.
	NoClientCount string `json:"no_client_count,omitempty"`
	// Warnings lists the scenario inputs that are estimated and not measured.
	Warnings  []string              `json:"warnings,omitempty"`
	Scenarios []*scenarios.Scenario `json:"scenarios"`
}

// Entry contains a policy and its metric means over a series of runs.
type Entry struct {
	Name   string            `json:"name"`
	Tuned  bool              `json:"tuned"` // true if found by the search, false for a baseline
	Policy strategies.Policy `json:"-"`
	Keys   any               `json:"policy"` // Policy in scenario file syntax
	constraint.Counters
	Meets bool              `json:"meets"` // true if the fraction of passing runs is at least Result.Share
	Cost  experiment.Number `json:"cost"`
	Load  experiment.Number `json:"load"`
	Time  experiment.Number `json:"time_ms"`
	// Served is the minimum success_rate over the scenarios.
	Served experiment.Number `json:"served"`
	// Frontier is set for an entry of Passing if no other policy has both a lower load and a shorter time.
	Frontier bool `json:"frontier,omitempty"`
	// Summaries contains the verdict and all metrics for each scenario. It is set for Result.Winner and Result.Rivals.
	Summaries []experiment.Strategy `json:"figures,omitempty"`
}

// reportedCandidate pairs a candidate with the runs from which its Entry is computed.
type reportedCandidate struct {
	*candidate
	reported *constraint.Series
}

func (c reportedCandidate) meetsConstraints() bool {
	runs := c.reported
	return runs.Problem == "" && float64(runs.Passed) >= constraint.MinPassRate*float64(runs.Runs)
}

func (t *tuner) buildResult(ctx context.Context, winner *candidate, confirmationRuns *constraint.Series) (r *Result, err error) {
	r = &Result{
		Format: formatVersion, Kind: "tune", Needs: constraint.FormatConditions(t.conditions), RequiresSLO: constraint.RequiresSLO(t.conditions),
		Minimize: t.costMetric, Share: constraint.MinPassRate, Confidence: constraint.Confidence, Load: loadMetric, Time: t.timeMetric,
		Proposed: t.opts.Candidates, Tried: len(t.tried), NoClientCount: t.noClientCount, Warnings: t.warnings, Scenarios: t.scenarios,
	}
	for _, c := range t.pool {
		if c.runs.OnlySLO == c.runs.Runs {
			r.OnlySLO++
		}
	}
	if r.Passing, err = t.listPassingEntries(ctx); err != nil {
		return nil, err
	}
	baselines, err := t.runBaselines(ctx, winner, confirmationRuns)
	if err != nil {
		return nil, err
	}
	if r.Rivals, err = t.buildEntriesWithSummaries(ctx, baselines...); err != nil || winner == nil {
		return r, err
	}
	entries, err := t.buildEntriesWithSummaries(ctx, reportedCandidate{winner, confirmationRuns})
	if err != nil {
		return nil, err
	}
	r.Winner = &entries[0]
	r.Beats = !baselines[0].meetsConstraints() || r.Winner.Cost < r.Rivals[0].Cost &&
		stats.HasSignificantDifference(winner.collectRunValues(confirmationRuns, t.costMetric), baselines[0].collectRunValues(baselines[0].reported, t.costMetric))
	r.YAML, err = t.formatYAML(winner)
	return r, err
}

// baselineRuns is the number of runs for a baseline that has no failure and is not the best baseline.
const baselineRuns = 20

// runBaselines evaluates the baselines on the run numbers of confirmationRuns, and sorts them by cost. Only the best baseline
// executes all of those runs.
func (t *tuner) runBaselines(ctx context.Context, winner *candidate, confirmationRuns *constraint.Series) (baselines []reportedCandidate, err error) {
	first, runCount := 0, constraint.ScreeningRuns
	if winner != nil {
		first, runCount = confirmationRuns.First, confirmationRuns.Runs
	}
	isConclusive := func(runs *constraint.Counters) bool {
		return runs.HasSignificantFailures() || runs.Runs >= baselineRuns && !runs.HasFailure()
	}
	for _, c := range t.pool {
		if c.point == nil && c != winner {
			baseline := reportedCandidate{c, c.checker.NewSeries(first)}
			if err := baseline.reported.Extend(ctx, runCount, isConclusive); err != nil {
				return nil, err
			}
			baselines = append(baselines, baseline)
		}
	}
	computeSortKey := func(c reportedCandidate) float64 {
		if cost := c.computeMetricMean(c.reported, t.costMetric); c.meetsConstraints() && !math.IsNaN(cost) {
			return cost
		}
		return math.Inf(1)
	}
	for {
		slices.SortStableFunc(baselines, func(a, b reportedCandidate) int { return cmp.Compare(computeSortKey(a), computeSortKey(b)) })
		best := baselines[0]
		if !best.meetsConstraints() || best.reported.Runs == runCount {
			return baselines, nil
		}
		if err := best.reported.Extend(ctx, runCount, (*constraint.Counters).HasSignificantFailures); err != nil {
			return nil, err
		}
	}
}

func (t *tuner) buildEntriesWithSummaries(ctx context.Context, candidates ...reportedCandidate) (entries []Entry, err error) {
	for _, c := range candidates {
		if err := c.reported.Complete(ctx); err != nil {
			return nil, err
		}
		e, err := t.buildEntry(c)
		if err != nil {
			return nil, err
		}
		e.Summaries = c.checker.SummarizeTrials(c.reported)
		entries = append(entries, e)
	}
	return entries, nil
}

func (t *tuner) buildEntry(c reportedCandidate) (Entry, error) {
	computeEntryMean := func(path string) experiment.Number { return experiment.Number(c.computeMetricMean(c.reported, path)) }
	e := Entry{
		Name: c.strategy.Name, Tuned: c.point != nil, Policy: c.strategy.Policy, Counters: c.reported.Counters, Meets: c.meetsConstraints(),
		Cost: computeEntryMean(t.costMetric), Load: computeEntryMean(loadMetric), Time: computeEntryMean(t.timeMetric), Served: 1,
	}
	for i, scenarioTrial := range c.checker.Trials {
		e.Served = min(e.Served, experiment.Number(computeMean(scenarioTrial.ListColumn(constraint.ListSamples(i, c.reported), metrics.SuccessRate))))
	}
	text, err := t.formatYAML(c.candidate)
	if err != nil {
		return e, err
	}
	var block struct{ Strategies map[string]any }
	err = yaml.Unmarshal([]byte(text), &block)
	e.Keys = block.Strategies[e.Name]
	return e, err
}

// formatYAML returns c as a strategies block. It omits a timeout or deadline that differs between the scenarios, so that each
// scenario's policy block supplies it.
func (t *tuner) formatYAML(c *candidate) (string, error) {
	s := c.strategy
	for _, sc := range t.scenarios[1:] {
		if sc.Strategies[0].Policy.Timeout != s.Policy.Timeout {
			s.Policy.Timeout = strategies.Forever
		}
		if sc.Strategies[0].Policy.Deadline != s.Policy.Deadline {
			s.Policy.Deadline = strategies.Forever
		}
	}
	data, err := scenarios.StrategiesYAML([]scenarios.Strategy{s})
	return string(data), err
}

// listPassingEntries returns the candidates that passed at least searchRuns runs, and marks the Pareto frontier. It first
// extends the candidates on the first-run frontier to searchRuns runs.
func (t *tuner) listPassingEntries(ctx context.Context) ([]Entry, error) {
	needsMoreRuns := func(c *candidate) bool { return c.runs.Runs < searchRuns }
	for {
		_, frontier := t.computeFrontier(t.pool, 1)
		i := slices.IndexFunc(frontier, needsMoreRuns)
		if i < 0 {
			break
		}
		if err := frontier[i].runs.Extend(ctx, searchRuns, (*constraint.Counters).HasFailure); err != nil {
			return nil, err
		}
	}
	sorted, frontier := t.computeFrontier(slices.DeleteFunc(slices.Clone(t.pool), needsMoreRuns), math.MaxInt)
	entries := []Entry{}
	for _, c := range sorted {
		e, err := t.buildEntry(reportedCandidate{c, c.runs})
		if err != nil {
			return nil, err
		}
		e.Frontier = slices.Contains(frontier, c)
		entries = append(entries, e)
	}
	return entries, nil
}

// computeFrontier sorts the non-rejected candidates by mean load over at most runs runs. frontier contains those with a shorter
// time than all their predecessors.
func (t *tuner) computeFrontier(candidates []*candidate, runs int) (sorted, frontier []*candidate) {
	type measured struct {
		*candidate
		load, time float64
	}
	var all []measured
	for _, c := range candidates {
		m := measured{c, c.computePrefixMean(runs, loadMetric), c.computePrefixMean(runs, t.timeMetric)}
		if !c.isRejected() && !math.IsNaN(m.time) {
			all = append(all, m)
		}
	}
	slices.SortStableFunc(all, func(a, b measured) int { return cmp.Or(cmp.Compare(a.load, b.load), cmp.Compare(a.time, b.time)) })
	minTime := math.Inf(1)
	for _, m := range all {
		sorted = append(sorted, m.candidate)
		if m.time < minTime {
			minTime = m.time
			frontier = append(frontier, m.candidate)
		}
	}
	return sorted, frontier
}
