package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/report"
	"example.com/retrystorm/scenarios"
)

// newCompareCommand returns the root command, which runs a comparison when no subcommand is given.
func newCompareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "simulate [SCENARIO...]",
		Short: "Compare retry strategies",
		Long: `Simulate clients that retry against a service of limited capacity, and compare their strategies.

SCENARIO is a built-in name (see simulate list) or a YAML file; the default is ` + defaultScenario + `.
The table goes to standard output and the charts to NAME-report.html, unless -o or --format
is given. Several scenarios give a linked set of pages with an index.

Exit status: 0 success, 1 an expect or a --need is not met, 2 invalid input, 3 any other failure.`,
		Example: `  simulate shop                                     the lesson: three clients, four strategies
  simulate --clients 5000 --set service.workers=40  what if?
  simulate --strategies aws-sdk-go,envoy -o pr.md   two libraries' defaults, as Markdown
  simulate -o load.svg --chart load --theme dark    one chart to embed
  simulate show recovery > mine.yaml                start a scenario of your own`,
		Args: validateScenarioArgs,
	}
	out := newOutput(cmd)
	loader := newScenarioLoader(out)
	writer := newComparisonWriter(out)
	registerFlagCompletion(cmd, "chart", func() []string { return report.ChartNames(&scenarios.Scenario{}) })
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		all, err := loader.loadScenarios(args)
		if err != nil {
			return err
		}
		if err := writer.prepareTargets(all); err != nil {
			return err
		}
		results := make([]*experiment.Result, len(all))
		for i, sc := range all {
			label := "Simulating"
			if len(all) > 1 {
				label = fmt.Sprintf("Simulating %d of %d", i+1, len(all))
			}
			results[i], err = runWithProgressBar(label, func(progress func(done, total int)) (*experiment.Result, error) {
				return experiment.Run(cmd.Context(), sc, experiment.Options{Progress: progress, MaxBytes: applyMemoryLimit()})
			})
			if err != nil {
				return fmt.Errorf("%s: %w", sc.Name, err)
			}
		}
		return writer.writeResults(results)
	}
	return cmd
}
