package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/scenarios"
)

// addFlagSuggestion appends to err the flag of cmd or the scenario key with the most similar name, if err reports an unknown
// flag.
func addFlagSuggestion(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	if err := validateScenarioArgs(cmd, cmd.Flags().Args()); err != nil && !cmd.HasParent() {
		return err
	}
	flagName := cmp.Or(unknown.GetSpecifiedShortnames(), unknown.GetSpecifiedName())
	if key := findKeyPath(flagName); key != "" && cmd.Flag("set") != nil && cmd.Flag(flagName) == nil {
		return fmt.Errorf("%w; did you mean --set %s=VALUE?", err, key)
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	if closest := input.FindClosest(flagName, names); closest != "" {
		return fmt.Errorf("%w; did you mean --%s?", err, closest)
	}
	return err
}

// findKeyPath returns the path of the first scenario key whose last segment matches name, or "".
func findKeyPath(name string) string {
	for _, key := range scenarios.Declarations().ListAllKeys() {
		if input.FoldName(key.Path[strings.LastIndex(key.Path, ".")+1:]) == input.FoldName(name) {
			return key.Path
		}
	}
	return ""
}

// validateScenarioArgs returns an error for an element of args that is a strategy name or a misspelled subcommand of cmd, and
// not a file or a built-in scenario. [scenarios.Load] reports other unknown names.
func validateScenarioArgs(cmd *cobra.Command, args []string) error {
	builtins := listBuiltinNames()
	for i, arg := range args {
		if _, err := os.Stat(arg); err == nil || input.FindIndex(builtins, arg) >= 0 || filepath.Ext(arg) != "" {
			continue
		}
		if input.FindIndex(listStrategyNames(), arg) >= 0 {
			return input.Errorf("%s is a strategy, not a scenario: pass it in --strategies A,B, or run simulate explain %[1]s", input.Quote(arg))
		}
		subcommands := []string{"--version"}
		for _, subcommand := range cmd.Commands() {
			subcommands = append(subcommands, subcommand.Name())
		}
		if closest := input.FindClosest(arg, slices.Concat(builtins, subcommands)); i == 0 && slices.Contains(subcommands, closest) {
			return input.Errorf("%s is not a subcommand, a built-in scenario or a file: did you mean %q?", input.Quote(arg), closest)
		}
	}
	return nil
}
