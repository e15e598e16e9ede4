package proof

import (
	"context"
	"embed"
	"fmt"
	"slices"
	"strings"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/analysis/runner"
	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/sim"
)

//go:embed cases
var caseFiles embed.FS

// Suite is a group of cases with the same measurement method and limits.
// A case is a scenario in cases/, with a strategy for each real system.
type Suite struct {
	Name  string
	Cases []string
	// RealTime is true if the suite cannot run on a virtual clock. Its measurements are stored in measured/.
	RealTime bool
	// In real time, runs are added batchSize at a time until [Suite.meetsPrecisionTarget] is true or maxRunCount is reached.
	batchSize, maxRunCount int
	limits                 []limit
	systemName             string // if not empty, the only system to compare
}

// Suites lists every comparison.
var Suites = []Suite{
	{
		Name: "libraries", Cases: []string{"refuses", "freezes", "overloads"}, batchSize: 1,
		limits: []limit{newRelativeLimit(attemptsMetric, 0.05), newRelativeLimit(successRateMetric, 0.05), newRelativeLimit(peakRateMetric, 0.10), newRelativeLimit(recoveryMetric, 0.10)},
	},
	{
		Name: "balancers", Cases: []string{"grpc-slow", "grpc-refuses"}, batchSize: 1,
		limits: []limit{newSuccessRateLimit(0.05), newRelativeLimit(p99Metric, 0.15)},
	},
	{
		Name: "cancellation", Cases: []string{"cancel-freeze", "cancel-overload"}, batchSize: 1,
		limits: []limit{newSuccessRateLimit(0.05), newRelativeLimit(p99Metric, 0.15)},
	},
	{
		Name: "throttle", Cases: []string{"throttle"}, batchSize: 1,
		limits: []limit{newRelativeLimit(attemptsMetric, 0.05), newRelativeLimit(successRateMetric, 0.05)},
	},
	{
		Name: "proxies", Cases: []string{"proxy-slow", "proxy-refuses", "proxy-freeze", "proxy-errors"}, RealTime: true, batchSize: 16, maxRunCount: 256,
		limits: []limit{newSuccessRateLimit(0.05), newRelativeLimit(p50Metric, 0.15), newRelativeLimit(p99Metric, 0.15)},
	},
	{
		Name: "cpu", Cases: []string{"cpu-healthy", "cpu-overload", "cpu-short-work", "cpu-long-work", "cpu-two-cores"}, RealTime: true, batchSize: 9, maxRunCount: 90,
		limits: []limit{newSuccessRateLimit(0.08), newRelativeLimit(p50Metric, 0.15), newRelativeLimit(p99Metric, 0.15)},
	},
}

// SelectSuite returns the suite called name. If name is a case, it returns that case's suite with only that case.
// The form NAME/SYSTEM restricts the suite to one system.
func SelectSuite(name string) (Suite, error) {
	var validNames []string
	name, system, _ := strings.Cut(name, "/")
	for _, suite := range Suites {
		suite.systemName = system
		if slices.Contains(suite.Cases, name) {
			suite.Cases = []string{name}
			return suite, nil
		}
		if suite.Name == name {
			return suite, nil
		}
		validNames = append(validNames, fmt.Sprint(suite.Name, " ", suite.Cases))
	}
	return Suite{}, fmt.Errorf("name is %q, expected one of the suites or cases %v", name, validNames)
}

// Comparison holds the measured and simulated results of one system in one case.
type Comparison struct {
	Case, System string
	Real         Measurement
	Simulated    experiment.Strategy

	// comparableVerdicts counts the verdicts of simulated runs, computed from only the data that real runs record.
	comparableVerdicts map[verdict.Verdict]int

	scenario    *scenarios.Scenario // contains only the strategy of System
	verdictRule *verdict.Judge
}

// LoadComparisons returns a Comparison for each case and system of the suite, with Real and Simulated unset.
func (s *Suite) LoadComparisons() ([]*Comparison, error) {
	var comparisons []*Comparison
	for _, name := range s.Cases {
		sc, err := scenarios.Load("cases/"+name+".yaml", scenarios.Options{ReadFile: caseFiles.ReadFile})
		if err != nil {
			return nil, err
		}
		for i, strategy := range sc.Strategies {
			if s.systemName != "" && s.systemName != strategy.Name {
				continue
			}
			model, err := runner.New(0).NewTrial(sc, i)
			if err != nil {
				return nil, err
			}
			singleStrategy := *sc
			singleStrategy.Strategies = sc.Strategies[i : i+1]
			comparisons = append(comparisons, &Comparison{Case: name, System: strategy.Name, scenario: &singleStrategy, verdictRule: model.Judge})
		}
	}
	if len(comparisons) == 0 {
		return nil, fmt.Errorf("system is %q, expected a strategy name from the cases %v", s.systemName, s.Cases)
	}
	return comparisons, nil
}

// Simulate runs the scenario and sets c.Simulated and c.comparableVerdicts.
func (c *Comparison) Simulate(ctx context.Context) error {
	result, err := experiment.Run(ctx, c.scenario, experiment.Options{MetricsOnly: true})
	if err != nil {
		return err
	}
	c.Simulated = result.Strategies[0]
	c.comparableVerdicts, err = c.countComparableVerdicts(ctx)
	return err
}

// measureRun runs the real system once with cfg and seed, and returns its trace.
func (c *Comparison) measureRun(ctx context.Context, listen network, cfg *sim.Config, seed uint64) (*trace, error) {
	return (&realRun{system: systems[c.System], network: listen, config: cfg, seed: seed}).measureTrace(ctx)
}

// buildBaselineConfig returns the case's config without incidents, or nil if the case has none.
func (c *Comparison) buildBaselineConfig() *sim.Config {
	if len(c.scenario.Service.Incidents) == 0 {
		return nil
	}
	cfg := c.scenario.Config
	cfg.Service.Incidents = nil
	return &cfg
}
