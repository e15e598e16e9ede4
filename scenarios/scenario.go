// Package scenarios loads, validates and edits scenarios, and embeds the built-in ones.
//
// A file is parsed into a tree of YAML nodes, which a [Setting] can edit. The tree is then decoded into a [Scenario] according
// to the struct tags. Cross-key validation operates on the typed values, so it also applies to a scenario constructed in Go.
package scenarios

import (
	"fmt"
	"time"

	"example.com/retrystorm/internal/config/defaults"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/evaluation/condition"
	"example.com/retrystorm/internal/importer/registry"
	"example.com/retrystorm/internal/importer/traffic"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

// Error describes invalid input with the fields File, Line, Key and Message.
type Error = input.Error

// Scenario defines clients and services, the retry strategies to compare, and the expectations for each. Its defaults, presets
// and file references are all resolved.
type Scenario struct {
	Name        string `key:"name" mistaken:"title" help:"Free text. Left out, it is the file's name."`
	Description string `key:"description" help:"Free text, shown at the top of the report."`
	Runs        int    `key:"runs" default:"20" min:"1" max:"100000" unit:"runs" help:"Independent runs of each strategy. Left out, a large scenario stops sooner where more runs cannot change the conclusion."`
	Seed        uint64 `key:"seed" default:"1" help:"The same seed gives the same result."`
	sim.Config
	Observed   traffic.Observed `key:"observed" min:"0" max:"1e9" unit:"attempts/s" help:"What was measured during an incident, to compare the runs with: a map of attempts, successes and latency, or the attempts alone in any form that clients.rate takes."`
	Fallback   string           `key:"fallback" help:"What a client does when it gives up, in a few words for the report."`
	SLO        objective        `key:"slo" help:"What counts as good service, for the verdict. Every group of clients must get it."`
	RankBy     []string         `key:"rank_by" help:"Metrics that rank the strategies, the most important first, such as [latency_p99_ms, attempts]. A stuck strategy still ranks last."`
	Strategies []Strategy       `key:"strategies" help:"What to compare: a list of names, or a map from a name to a policy. Left out: immediate, constant, exponential, exponential+jitter."`
	Expect     []Expectation    `key:"expect" help:"For each strategy by name, conditions such as success_rate >= 0.99, judged on the mean."`

	// RunsOmitted is true if runs was omitted, which allows an experiment to stop early.
	RunsOmitted bool
	// Notes lists the interpretations and assumptions made while loading, one line each.
	Notes []string
	// Warnings lists the errors that were downgraded because the scenario uses an earlier format. If it is non-empty, the scenario
	// is saved in that format.
	Warnings []string

	declaredFormat int     // the format key of the file; 0 if Warnings is empty
	source         *source // nil if the scenario was constructed in Go, or is from a saved result
}

// objective is the service level objective against which the verdict is evaluated.
type objective struct {
	SuccessRate float64 `key:"success_rate" default:"0.95" is:"share" above:"0" help:"The share of requests that must be served. Permanent errors do not count."`
	// Latency is zero for "auto".
	Latency time.Duration `key:"latency" above:"0s" choices:"auto" help:"A request that takes longer counts as not served. Left out, it is auto: latency must stay near what it is without the incidents."`
}

// Strategy is one candidate in a comparison: a policy, and optional overrides of client or service keys.
type Strategy struct {
	Name   string
	Policy strategies.Policy
	Set    []Setting
	// Origin is the library and version, or the config file, from which the policy is derived, if any.
	Origin string
	// Notes lists the differences between the policy and its Origin.
	Notes []string
}

// Setting changes one key, as if the file were edited. Key is a dotted path, and Value is YAML.
type Setting struct{ Key, Value string }

func (s Setting) String() string { return s.Key + "=" + s.Value }

// Expectation is a Condition that the result of Strategy must satisfy.
type Expectation struct {
	Strategy  string
	Condition condition.Condition
}

// New returns a scenario with name, config and the strategies in compared, or the default strategies if compared is empty. Use
// [Scenario.Check] to validate it.
func New(name string, config sim.Config, compared ...Strategy) *Scenario {
	sc := defaults.New[Scenario]()
	sc.Name = name
	sc.Config = config
	sc.Strategies = compared
	sc.RunsOmitted = true
	if len(compared) == 0 {
		for _, name := range registry.DefaultNames {
			sc.Strategies = append(sc.Strategies, Strategy{Name: name, Policy: findBuiltinStrategy(name).buildPolicy()})
		}
	}
	return &sc
}

// With returns a new scenario with settings applied, as if its file were edited. It uses cached file contents, and is safe for
// concurrent use.
func (sc *Scenario) With(settings ...Setting) (*Scenario, error) {
	return sc.applySettings(settings, false)
}

// WithSweepPoint applies settings like [Scenario.With], for one point of a sweep. It also accepts a setting that assigns a
// neutral value to an incident: in a sweep of refuse from 0 to 1, the first point is the control.
func (sc *Scenario) WithSweepPoint(settings ...Setting) (*Scenario, error) {
	return sc.applySettings(settings, true)
}

func (sc *Scenario) applySettings(settings []Setting, allowsControl bool) (*Scenario, error) {
	r, tree, err := sc.buildSourceTree()
	if err != nil {
		return nil, err
	}
	r.isValidated = true
	r.allowsControl = allowsControl
	changed, err := r.resolveScenario(tree, settings, nil)
	return changed, r.addFileToError(err)
}

// ConfigFor returns sc.Config with the Set of sc.Strategies[strategy] applied. The result shares unmodified values with
// sc.Config.
func (sc *Scenario) ConfigFor(strategy int) (*sim.Config, error) {
	s := &sc.Strategies[strategy]
	config, err := applyConfigSettings(sc.Config, s.Set, sc.getFormatVersion())
	if err != nil {
		return nil, fmt.Errorf("strategy %q: %w", s.Name, err)
	}
	return config, nil
}
