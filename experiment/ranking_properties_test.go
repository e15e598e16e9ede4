package experiment_test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/sim"
)

// The functions in this file are a reference implementation of the ranking section of docs/model.md. They use only the JSON
// fields of a result, and not package rank.

func isStrategyHealthy(s *experiment.Strategy) bool {
	return 20*(s.Verdicts[verdict.Steady]+s.Verdicts[verdict.Recovered]) >= 19*s.RunCount()
}

func computeStuckLevel(s *experiment.Strategy) int {
	if s.Verdict == verdict.Stuck {
		return 2
	}
	if 20*s.Verdicts[verdict.Stuck] > s.RunCount() {
		return 1
	}
	return 0
}

func getGoodput(s *experiment.Strategy) float64 {
	return getMetricMean(s.Metrics, metrics.OverallGoodput)
}

// hasCostAdvantage reports whether a has lower load, latency or duplicates than b by at least the metric's threshold.
func hasCostAdvantage(r *experiment.Result, a, b *experiment.Strategy) (hasAdvantage bool) {
	compareMetric := func(x, y map[string]experiment.MetricSummary, metric string, minRatio, minDifference, floor float64) {
		low, high := max(getMetricMean(x, metric), floor), getMetricMean(y, metric)
		inEveryRun := x[metric].N == a.RunCount() && y[metric].N == b.RunCount()
		hasAdvantage = hasAdvantage || inEveryRun && high >= minRatio*low && high-low >= minDifference-1e-9
	}
	clients := &r.Scenario.Clients
	for i, x := range listGroupMetrics(a) {
		y, timeMetric := listGroupMetrics(b)[i], "latency_p99_ms"
		if i == 0 && clients.Arrival == sim.Herd {
			timeMetric = "finished_ms"
		}
		compareMetric(x, y, "amplification", 1.1, 0.1, 1)
		if min(getMetricMean(x, "success_rate"), getMetricMean(y, "success_rate")) >= 0.5 {
			compareMetric(x, y, timeMetric, 1.25, 1, 0)
		}
	}
	for name, service := range a.Services {
		compareMetric(service.Metrics, b.Services[name].Metrics, "load_per_request", 1.1, 0.1, 0)
	}
	minPeakDifference := 10.0
	if clients.IsSequential() {
		minPeakDifference = min(10, float64(clients.Count)/4)
	}
	compareMetric(a.Metrics, b.Metrics, "peak_simultaneous", 1.5, minPeakDifference, 0)
	compareMetric(a.Metrics, b.Metrics, "duplicates", 1.5, 0.01*max(getMetricMean(a.Metrics, "requests"), getMetricMean(b.Metrics, "requests")), 0)
	if clients.Arrival != sim.Herd || len(a.Background) > 0 {
		outageMetric := "outage_ms"
		if a.Metrics["recovery_ms"].N == a.RunCount() && b.Metrics["recovery_ms"].N == b.RunCount() {
			outageMetric = "recovery_ms"
		}
		compareMetric(a.Metrics, b.Metrics, outageMetric, 1.25, 1000, 0)
	}
	return hasAdvantage
}

// selectExpectedGroup returns the top-ranked subset of candidates, computed from metric means only.
func selectExpectedGroup(r *experiment.Result, candidates []*experiment.Strategy) []*experiment.Strategy {
	for _, ranksAbove := range []func(a, b *experiment.Strategy) bool{
		func(a, b *experiment.Strategy) bool { return computeStuckLevel(a) < computeStuckLevel(b) },
		func(a, b *experiment.Strategy) bool {
			return isStrategyHealthy(a) && !isStrategyHealthy(b) && getGoodput(b) <= getGoodput(a)+0.05+1e-9
		},
		func(a, b *experiment.Strategy) bool {
			return isStrategyHealthy(a) == isStrategyHealthy(b) && getGoodput(a) >= getGoodput(b)+0.01-1e-9
		},
		func(a, b *experiment.Strategy) bool {
			return isStrategyHealthy(a) == isStrategyHealthy(b) && hasCostAdvantage(r, a, b) && !hasCostAdvantage(r, b, a)
		},
	} {
		var undominated []*experiment.Strategy
		for _, b := range candidates {
			if !slices.ContainsFunc(candidates, func(a *experiment.Strategy) bool { return ranksAbove(a, b) }) {
				undominated = append(undominated, b)
			}
		}
		if len(undominated) > 0 {
			candidates = undominated
		}
	}
	return candidates
}

// checkRanking compares each group of r.Summary.Ranking with selectExpectedGroup. The t-test between unhealthy strategies
// requires per-run values, which r omits. With multiple runs, unhealthy strategies are therefore checked only against steps 1
// and 2.
func checkRanking(t *testing.T, r *experiment.Result) {
	var remaining []*experiment.Strategy
	for i := range r.Strategies {
		remaining = append(remaining, &r.Strategies[i])
	}
	describeGroup := func(group []*experiment.Strategy) (members []string) {
		for _, s := range group {
			if isStrategyHealthy(s) || r.Scenario.Runs == 1 {
				members = append(members, s.Name)
			} else {
				members = append(members, fmt.Sprint("unhealthy at stuck level ", computeStuckLevel(s)))
			}
		}
		return slices.Compact(slices.Sorted(slices.Values(members)))
	}
	for index, names := range r.Summary.Ranking {
		group := slices.DeleteFunc(slices.Clone(remaining), func(s *experiment.Strategy) bool { return !slices.Contains(names, s.Name) })
		if actual, expected := describeGroup(group), describeGroup(selectExpectedGroup(r, remaining)); !slices.Equal(actual, expected) {
			t.Errorf("group %d = %q, expected %q", index, actual, expected)
		}
		remaining = slices.DeleteFunc(remaining, func(s *experiment.Strategy) bool { return slices.Contains(group, s) })
	}
	var expectedBest []string
	if slices.ContainsFunc(r.Strategies, func(s experiment.Strategy) bool { return s.Verdict != verdict.Stuck }) {
		expectedBest = r.Summary.Ranking[0]
	}
	if len(remaining) > 0 || !slices.Equal(r.Summary.Best, expectedBest) {
		t.Errorf("summary = %+v, expected every strategy in ranking, and best = %v", r.Summary, expectedBest)
	}
}

const nameListPattern = `("\w+"(?:(?:, | and )"\w+")*)`

var (
	numberPattern          = regexp.MustCompile(`\b\d[\d,]*(\.\d+)?(%| ms| s\b|/s)?`)
	winnerPattern          = regexp.MustCompile(nameListPattern + ` (?:did best|tie for best)`)
	competitorValuePattern = regexp.MustCompile(`against (\d[^"]{0,12}) for "(\w)"`)
	successRatePattern     = regexp.MustCompile(`"(\w)" (?:did best: it )?served ([\d.]+%) of (?:the compared clients' )?requests(?: (in time))?`)
	endStatePattern        = regexp.MustCompile(`[Ww]ith ` + nameListPattern + `, (?:the service is|clients) (stuck|degraded|still recovering|gave up)(?: in group "\w+")?(?: in (\d+) of (\d+) runs)?`)
)

func parseStrategyNames(nameList string) []string {
	return strings.Fields(strings.NewReplacer(`"`, "", ",", "", " and", "").Replace(nameList))
}

// listFormattedMeans returns every metric mean of s, formatted with the metric's unit.
func listFormattedMeans(r *experiment.Result, s *experiment.Strategy) (means []string) {
	for _, m := range metrics.ListForConfig(&r.Scenario.Config) {
		metric, _ := s.FindMetric(m.Path())
		means = append(means, formatMean(m.Unit, metric))
	}
	return means
}

func checkHeadlineNumbers(t *testing.T, r *experiment.Result) {
	var formattedMeans []string
	for i := range r.Strategies {
		formattedMeans = append(formattedMeans, listFormattedMeans(r, &r.Strategies[i])...)
	}
	for _, number := range numberPattern.FindAllString(endStatePattern.ReplaceAllString(r.Summary.Text, ""), -1) {
		if !slices.Contains(formattedMeans, strings.TrimSuffix(number, ",")) {
			t.Errorf("got %s in the headline, expected only metric means of the result", number)
		}
	}
	for _, match := range competitorValuePattern.FindAllStringSubmatch(r.Summary.Text, -1) {
		if !slices.Contains(listFormattedMeans(r, findStrategy(t, r, match[2])), match[1]) {
			t.Errorf("got %s in the headline, expected a metric mean of %s", match[1], match[2])
		}
	}
	for _, match := range successRatePattern.FindAllStringSubmatch(r.Summary.Text, -1) {
		metric := map[string]string{"": "success_rate", "in time": "goodput_ratio"}[match[3]]
		if expected := formatMean(units.Fraction, findStrategy(t, r, match[1]).Metrics[metric]); match[2] != expected {
			t.Errorf("%s of %s is %s in the headline, expected %s", metric, match[1], match[2], expected)
		}
	}
}

func checkHeadlineVerdicts(t *testing.T, r *experiment.Result) {
	var mentioned []string
	for _, match := range endStatePattern.FindAllStringSubmatch(r.Summary.Text, -1) {
		endState := verdict.Verdict(strings.NewReplacer("still recovering", "draining", " ", "-").Replace(match[2]))
		for _, name := range parseStrategyNames(match[1]) {
			mentioned = append(mentioned, name)
			s := findStrategy(t, r, name)
			hasCounts := match[3] == strconv.Itoa(s.Verdicts[endState]) && match[4] == strconv.Itoa(s.RunCount())
			if s.Verdict != endState && !hasCounts {
				t.Errorf("%q does not match the verdicts of %s, %v", match[0], name, s.Verdicts)
			}
		}
	}
	for _, s := range r.Strategies {
		if slices.Contains(mentioned, s.Name) == isStrategyHealthy(&s) {
			t.Errorf("strategies named as unhealthy = %v, but the verdicts of %s are %v", mentioned, s.Name, s.Verdicts)
		}
	}
}

func checkHeadlineWinner(t *testing.T, r *experiment.Result) {
	text, best := r.Summary.Text, r.Summary.Best
	if match := winnerPattern.FindStringSubmatch(text); match != nil && !slices.Equal(parseStrategyNames(match[1]), best) || match == nil && len(best) == 1 {
		t.Errorf("got best strategies %q in the headline, expected %v", match, best)
	}
	if strings.HasPrefix(text, "No strategy wins") != (len(best) == 0) {
		t.Errorf("got headline %q with best %v, expected the prefix \"No strategy wins\" if and only if best is empty", text, best)
	}
	for _, name := range best {
		winner := findStrategy(t, r, name)
		for _, competitor := range r.Strategies {
			advantage := max(getGoodput(&competitor)-getGoodput(winner), getMetricMean(competitor.Metrics, "success_rate")-getMetricMean(winner.Metrics, "success_rate"))
			if advantage >= 0.01 && !slices.Contains(best, competitor.Name) && !regexp.MustCompile(`The cost: \S+ served`).MatchString(text) {
				t.Errorf("success rate of %s is %.3f below that of %s, expected the headline to report this cost", name, advantage, competitor.Name)
			}
		}
	}
}

func TestRankingAndHeadlineMatchReferenceModel(t *testing.T) {
	t.Parallel()
	skipTestIfShort(t)
	for seed := *firstSeed; seed < *firstSeed+3**scenarioCount; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			scenario := generateScenario(seed)
			r, err := experiment.Run(t.Context(), loadScenario(t, scenario, fmt.Sprint("runs=", 1+3*(seed%2))), experiment.Options{MetricsOnly: true})
			if err != nil {
				t.Fatalf("%v in\n%s", err, scenario)
			}
			t.Log(r.Summary.Text)
			checkRanking(t, r)
			checkHeadlineWinner(t, r)
			checkHeadlineVerdicts(t, r)
			checkHeadlineNumbers(t, r)
			if t.Failed() {
				t.Log(scenario)
			}
		})
	}
}
