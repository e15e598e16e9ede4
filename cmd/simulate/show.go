package main

import (
	"io"

	"github.com/spf13/cobra"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/scenarios"
)

func newShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "show NAME",
		Short:             "Print a built-in scenario as commented YAML to start from",
		Example:           "  simulate show recovery > mine.yaml\n  simulate mine.yaml",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: newCompletionFunc(listBuiltinNames, cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, args []string) error {
			i := input.FindIndex(listBuiltinNames(), args[0])
			if i < 0 {
				return input.Errorf("%s is not a built-in scenario: %s", input.Quote(args[0]), input.FormatSuggestion(args[0], listBuiltinNames()))
			}
			_, err := io.WriteString(cmd.OutOrStdout(), scenarios.Builtins()[i].YAML)
			return err
		},
	}
}
