package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"example.com/retrystorm/internal/config/input"
)

// choice is a [pflag.Value] that accepts one of a fixed set of strings, ignoring case.
type choice[T ~string] struct {
	value   *T
	choices []string
}

// addChoiceFlag adds a flag whose value must be one of choices, and registers its shell completion.
func addChoiceFlag[T ~string](cmd *cobra.Command, value *T, name, usage string, choices ...T) {
	c := &choice[T]{value: value}
	for _, item := range choices {
		c.choices = append(c.choices, string(item))
	}
	cmd.Flags().Var(c, name, usage)
	registerFlagCompletion(cmd, name, func() []string { return c.choices })
}

func (c *choice[T]) Set(text string) error {
	i := input.FindIndex(c.choices, text)
	if i < 0 {
		return errors.New(input.FormatSuggestion(text, c.choices))
	}
	*c.value = T(c.choices[i])
	return nil
}

func (c *choice[T]) String() string { return string(*c.value) }
func (c *choice[T]) Type() string   { return "choice" }

// registerFlagCompletion registers listValues as the shell completions of the flag name of cmd, and disables file completion.
func registerFlagCompletion(cmd *cobra.Command, name string, listValues func() []string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, newCompletionFunc(listValues, cobra.ShellCompDirectiveNoFileComp)))
}

// newCompletionFunc returns a function that completes the last item of a comma-separated list from listValues.
func newCompletionFunc(listValues func() []string, directive cobra.ShellCompDirective) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, partial string) (completions []string, _ cobra.ShellCompDirective) {
		prefix := partial[:strings.LastIndex(partial, ",")+1]
		for _, value := range listValues() {
			if strings.HasPrefix(prefix+value, partial) {
				completions = append(completions, prefix+value)
			}
		}
		return completions, directive
	}
}
