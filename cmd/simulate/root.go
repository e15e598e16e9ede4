package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/retrystorm/internal/config/input"
)

// newRootCommand returns the root command, which writes to stdout. Its subcommands are added in the order of the help output.
func newRootCommand(stdout io.Writer) *cobra.Command {
	cobra.EnableCommandSorting = false
	cobra.EnableCaseInsensitive = true
	root := newCompareCommand()
	root.AddCommand(
		newListCommand(),
		newShowCommand(),
		newExplainCommand(),
		newImportCommand(),
		newFitCommand(),
		newAdviseCommand(),
		newSweepCommand(),
		newMergeCommand(),
		newPlanCommand(),
		newTuneCommand(),
		newReportCommand(),
		newServeCommand(),
		newSchemaCommand(),
	)
	root.SetOut(stdout)
	root.SilenceErrors = true
	root.SilenceUsage = true
	root.SetFlagErrorFunc(addFlagSuggestion)
	root.Version = formatVersion()
	addCompletionCommand(root)
	setUsageTemplate(root)
	return root
}

// executeCommand runs root with ctx. An error that occurs before a subcommand starts is returned as an [*input.Error].
func executeCommand(ctx context.Context, root *cobra.Command) error {
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		return input.Errorf("%v\nUsage: %s\nSee %s --help.", err, cmd.UseLine(), cmd.CommandPath())
	}
	return err
}

// addCompletionCommand adds cobra's completion subcommand to root, and makes it return an error for an unknown shell, for which
// cobra exits with status 0.
func addCompletionCommand(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Short = "Print a completion script for bash, zsh, fish or powershell"
	completion.RunE = func(_ *cobra.Command, args []string) error {
		return input.Errorf("the shell argument is %s, expected bash, zsh, fish or powershell", input.Quote(strings.Join(args, " ")))
	}
}

// setUsageTemplate sets the help template of root to wrap flag descriptions, and to omit pflag's "[=true|false]" suffix.
func setUsageTemplate(root *cobra.Command) {
	const booleanSuffix, width = "[=true|false]", 100
	cobra.AddTemplateFunc("formatFlags", func(flags *pflag.FlagSet) string {
		return strings.ReplaceAll(flags.FlagUsagesWrapped(width), booleanSuffix, strings.Repeat(" ", len(booleanSuffix)))
	})
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), ".LocalFlags.FlagUsages", "formatFlags .LocalFlags", 1))
}

// formatVersion returns the module version from the build info (a tag or a commit), the Go version and the platform.
func formatVersion() string {
	name := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		name = info.Main.Version
	}
	return fmt.Sprintf("%s %s %s/%s", name, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
