package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"example.com/retrystorm/experiment/tune"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/limits"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/report"
)

func newTuneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tune [SCENARIO...] --need CONDITION",
		Short: "Search for the retry policy that meets your needs at the lowest cost",
		Long: `Search base, multiplier, cap, jitter, attempts and budget for one policy that meets the needs in every
scenario at the lowest cost, and confirm it on fresh runs. Other keys, such as timeout, come from the
first strategy.

` + needsHelp + `

The exit status is 1 if no policy meets the needs.`,
		Example: `  simulate tune recovery --need 'success_rate >= 0.99' --minimize peak_rate
  simulate tune outage.yaml brownout.yaml --need 'success_rate >= 0.99' --need 'latency_p99_ms <= 30s' --minimize amplification`,
	}
	out := newOutput(cmd)
	loader := newScenarioLoader(out)
	needs := addNeedFlag(cmd)
	var opts tune.Options
	cmd.Flags().StringVar(&opts.Minimize, "minimize", metrics.PeakRate, "the `METRIC` to minimize")
	cmd.Flags().IntVar(&opts.Candidates, "candidates", limits.DefaultCandidates, "try up to `N` policies")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		all, err := loader.loadScenarios(args)
		if err != nil {
			return err
		}
		if err := out.prepareTargets(buildFileName(all[0].Name, "-tune.html"), []string{"trade-off"}); err != nil {
			return err
		}
		result, err := runWithProgressBar("Tuning", func(progress func(done, total int)) (*tune.Result, error) {
			opts.Needs = *needs
			opts.Progress = progress
			opts.MaxBytes = applyMemoryLimit()
			return tune.Run(cmd.Context(), all, opts)
		})
		if err != nil {
			return err
		}
		out.missingChartReason = "no candidate policy meets the needs, so there is no trade-off chart"
		if err := out.writeDocument(report.Tune(result)); err != nil || result.Winner != nil {
			return err
		}
		return fmt.Errorf("--need %s is %w by any evaluated policy", input.FormatList(*needs, "and"), errUnmet)
	}
	return cmd
}
