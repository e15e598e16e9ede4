package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"example.com/retrystorm/experiment/advise"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/report"
)

func newAdviseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "advise [SCENARIO]",
		Short: "Try the standard remedies, and list those that fix a retry storm",
		Long: `Apply each standard remedy to one strategy: backoff with jitter, fewer or more attempts, a retry budget,
a circuit breaker, adaptive throttling, a longer timeout, a bounded queue, LIFO, cancellation, retrying on
another replica, outlier ejection, more capacity. Confirm on fresh seeds those that meet the SLO, and list
each with its recovery time, share served, cost and YAML to paste. If no single remedy is enough, try pairs.

The strategy is the first that misses the SLO; choose another with --strategies.
The exit status is 1 if nothing is confirmed to meet the SLO.`,
		Example: `  simulate advise metastable
  simulate advise recovery --strategies immediate`,
		Args: cobra.MaximumNArgs(1),
	}
	out := newOutput(cmd)
	loader := newScenarioLoader(out)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		sc, err := loader.loadScenario(args...)
		if err != nil {
			return err
		}
		if err := out.prepareTargets(buildFileName(sc.Name, "-advise.html"), report.ChartNames(sc)); err != nil {
			return err
		}
		result, err := runWithProgressBar("Trying remedies", func(progress func(done, total int)) (*advise.Result, error) {
			return advise.Run(cmd.Context(), sc, advise.Options{Progress: progress, MaxBytes: applyMemoryLimit()})
		})
		if err != nil {
			return err
		}
		if err := out.writeDocument(report.Advice(result)); err != nil || result.HasConfirmedStrategy() {
			return err
		}
		return fmt.Errorf("scenario %s: the SLO is %w by any evaluated remedy", input.Quote(sc.Name), errUnmet)
	}
	return cmd
}
