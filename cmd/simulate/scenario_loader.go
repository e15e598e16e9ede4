package main

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/importer/registry"
	"example.com/retrystorm/scenarios"
)

// defaultScenario is the scenario to run if the SCENARIO argument is omitted.
const defaultScenario = "recovery"

// shorthands lists the flags that are aliases for --set of one key.
var shorthands = []struct{ flag, key string }{
	{"clients", "clients.count"},
	{"runs", "runs"},
	{"seed", "seed"},
}

// scenarioLoader loads scenarios and applies --set, --strategies and the shorthand flags.
type scenarioLoader struct {
	out        *output
	set        []string
	strategies []string
}

// newScenarioLoader adds the scenario flags, and shell completion for scenario names, to out.cmd.
func newScenarioLoader(out *output) *scenarioLoader {
	s := &scenarioLoader{out: out}
	cmd := out.cmd
	flags := cmd.Flags()
	flags.StringArrayVar(&s.set, "set", nil, "override one scenario key, as `KEY=VALUE`; repeatable")
	flags.StringArrayVar(&s.strategies, "strategies", nil, "use these strategies, as comma-separated `NAMES`: the scenario's own, built-in ones, library presets or config files")
	for _, short := range shorthands {
		flags.String(short.flag, "", "short for --set "+short.key+"=`N`")
	}
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("set", newCompletionFunc(listKeyPrefixes, cobra.ShellCompDirectiveNoSpace|cobra.ShellCompDirectiveNoFileComp)))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("strategies", newCompletionFunc(listStrategyNames, cobra.ShellCompDirectiveDefault)))
	cmd.ValidArgsFunction = newCompletionFunc(listBuiltinNames, cobra.ShellCompDirectiveDefault)
	return s
}

// loadScenario loads the scenario args[0], or defaultScenario if args is empty, and prints its Notes.
func (s *scenarioLoader) loadScenario(args ...string) (*scenarios.Scenario, error) {
	options, err := s.buildOptions()
	if err != nil {
		return nil, err
	}
	name := defaultScenario
	if len(args) > 0 {
		name = args[0]
	}
	sc, err := scenarios.Load(name, options)
	if err != nil {
		return nil, err
	}
	printNotes(sc.Notes...)
	if len(options.Set)+len(options.Strategies) > 0 {
		s.recordReferencedFiles(name)
	}
	return sc, nil
}

// recordReferencedFiles adds the files that scenario references to s.out.inputs, including those that flags override. It
// returns early if no output file exists, since no input can then be overwritten.
func (s *scenarioLoader) recordReferencedFiles(scenario string) {
	isFile := func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.Mode().IsRegular()
	}
	if isFile(scenario) && slices.ContainsFunc(s.out.paths, isFile) {
		_, _ = scenarios.Load(scenario, s.out.newLoadOptions()) // The scenario may be invalid without the flags.
	}
}

// loadScenarios loads one scenario per element of args, or defaultScenario if args is empty.
func (s *scenarioLoader) loadScenarios(args []string) ([]*scenarios.Scenario, error) {
	if len(args) == 0 {
		args = []string{defaultScenario}
	}
	all := make([]*scenarios.Scenario, len(args))
	for i, name := range args {
		var err error
		if all[i], err = s.loadScenario(name); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (s *scenarioLoader) buildOptions() (options scenarios.Options, err error) {
	options = s.out.newLoadOptions()
	if options.Set, err = parseSettings(s.set); err != nil {
		return options, err
	}
	for _, short := range shorthands {
		if flag := s.out.cmd.Flag(short.flag); flag.Changed {
			options.Set = append(options.Set, scenarios.Setting{Key: short.key, Value: flag.Value.String()})
		}
	}
	for name := range strings.SplitSeq(strings.Join(s.strategies, ","), ",") {
		name = strings.TrimSpace(name)
		if name != "" {
			options.Strategies = append(options.Strategies, name)
		}
	}
	if len(s.strategies) > 0 && len(options.Strategies) == 0 {
		return options, input.Errorf("--strategies is empty, expected comma-separated names, such as constant,full-jitter")
	}
	return options, nil
}

// parseSettings parses texts, the KEY=VALUE arguments of --set.
func parseSettings(texts []string) (settings []scenarios.Setting, err error) {
	for _, text := range texts {
		key, value, ok := strings.Cut(text, "=")
		if !ok {
			return nil, input.Errorf("--set: %s is not KEY=VALUE, as in service.workers=40", input.Quote(text))
		}
		settings = append(settings, scenarios.Setting{Key: strings.TrimSpace(key), Value: strings.TrimSpace(value)})
	}
	return settings, nil
}

func listBuiltinNames() (names []string) {
	for _, builtin := range scenarios.Builtins() {
		names = append(names, builtin.Name)
	}
	return names
}

func listStrategyNames() (names []string) {
	for _, s := range registry.ListStrategies() {
		names = append(names, s.Name)
	}
	return names
}

// listKeyPrefixes returns "KEY=" for each scenario key, as completions for --set.
func listKeyPrefixes() (prefixes []string) {
	for _, key := range scenarios.Declarations().ListAllKeys() {
		prefixes = append(prefixes, key.Path+"=")
	}
	return prefixes
}
