package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"example.com/retrystorm/experiment/plan"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/report"
)

func newPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan [SCENARIO] --find KEY=LOW..HIGH --need CONDITION",
		Short: "Find the minimum workers, the maximum safe load, or the threshold of any other key",
		Long: `Find, for each strategy, the last value of a key at which every need holds in 95% of runs,
and confirm it on fresh runs.

` + needsHelp + `

The exit status is 1 if some strategy meets the needs nowhere in the range.`,
		Example: `  simulate plan recovery --strategies full-jitter --find service.workers=1..200 --need 'success_rate >= 0.99'
  simulate plan lost-zone --find service.replicas=3..60 --need 'success_rate >= 0.99'
  simulate plan metastable --find clients.rate=50..300 --need 'recovered >= 1'`,
		Args: cobra.MaximumNArgs(1),
	}
	out := newOutput(cmd)
	loader := newScenarioLoader(out)
	needs := addNeedFlag(cmd)
	finds := cmd.Flags().StringArray("find", nil, "the key and range to search, as `KEY=LOW..HIGH` in numbers or durations; add :STEP for a coarser, quicker search")
	cobra.CheckErr(cmd.MarkFlagRequired("find"))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(*finds) > 1 {
			return input.Errorf("--find is given %d times, expected once: use sweep to vary several keys", len(*finds))
		}
		find, err := plan.ParseRange((*finds)[0])
		if err != nil {
			return input.WrapWithFile("--find", err)
		}
		sc, err := loader.loadScenario(args...)
		if err != nil {
			return err
		}
		if err := out.prepareTargets(buildFileName(sc.Name, "-plan.html"), []string{"edge"}); err != nil {
			return err
		}
		result, err := runWithProgressBar("Planning", func(progress func(done, total int)) (*plan.Result, error) {
			return plan.Run(cmd.Context(), sc, find, *needs, plan.Options{Progress: progress, MaxBytes: applyMemoryLimit()})
		})
		if err != nil {
			return err
		}
		if err := out.writeDocument(report.Plan(result)); err != nil || len(result.Unmet()) == 0 {
			return err
		}
		return fmt.Errorf("--need %s is %w with confidence at any value of --find %s for the strategy %s",
			input.FormatList(*needs, "and"), errUnmet, (*finds)[0], input.FormatList(result.Unmet(), "or"))
	}
	return cmd
}

// needsHelp is the help text for --need in the plan and tune subcommands.
const needsHelp = `A run must also be steady or recovered, unless a need names success_rate, final_success_rate,
failed or verdict. A stuck run never passes.`

// addNeedFlag adds --need to cmd and returns its values. It hides --runs, because the search algorithm determines the run
// count.
func addNeedFlag(cmd *cobra.Command) *[]string {
	needs := cmd.Flags().StringArray("need", nil, "a `CONDITION` that each run must meet, such as 'success_rate >= 0.99'; repeatable")
	cobra.CheckErr(cmd.MarkFlagRequired("need"))
	cmd.Flag("runs").Hidden = true
	cmd.PreRun = func(cmd *cobra.Command, _ []string) {
		if cmd.Flags().Changed("runs") {
			printNotes(cmd.Name() + " determines its own run count, and ignores --runs")
		}
	}
	return needs
}
