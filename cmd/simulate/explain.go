package main

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/retrystorm/experiment/explain"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/report"
	"example.com/retrystorm/report/doc"
	"example.com/retrystorm/scenarios"
)

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain STRATEGY",
		Short: "Show a strategy's waits, its worst case and what may go wrong",
		Long: `Show a strategy's waits, its worst case and what may go wrong with one request.
STRATEGY is a built-in name, a library preset, a config file as FILE or FILE#ENTRY, a policy
such as '{base: 1s, jitter: full}', or with --scenario one of that scenario's own.`,
		Example: `  simulate explain aws-sdk-go
  simulate explain full-jitter --set attempts=8 --set timeout=2s -o waits.html
  simulate explain envoy.yaml#checkout
  simulate explain constant --scenario recovery`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: newCompletionFunc(listStrategyNames, cobra.ShellCompDirectiveDefault),
	}
	out := newOutput(cmd)
	set := cmd.Flags().StringArray("set", nil, "change one `KEY=VALUE` of the policy or, with --scenario, of the scenario; repeatable")
	scenario := cmd.Flags().String("scenario", "", "explain it as this `SCENARIO` runs it: under its policy block, and against its incidents")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("scenario", newCompletionFunc(listBuiltinNames, cobra.ShellCompDirectiveDefault)))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options := out.newLoadOptions()
		var err error
		if options.Set, err = parseSettings(*set); err != nil {
			return err
		}
		explanation, err := explainStrategy(cmd.Context(), args[0], *scenario, options)
		if err != nil {
			return err
		}
		if err := out.prepareTargets("", []string{"retries", "density"}); err != nil {
			return err
		}
		if err := out.writeDocument(report.Explanation(explanation)); err != nil {
			return err
		}
		if out.format == doc.CSV { // CSV is the only format that cannot include warnings.
			printWarnings(explanation.Warnings...)
		}
		return nil
	}
	return cmd
}

// explainStrategy explains the strategy name in the context of scenario, or standalone if scenario is empty.
func explainStrategy(ctx context.Context, name, scenario string, options scenarios.Options) (*explain.Explanation, error) {
	if scenario == "" {
		s, err := scenarios.ResolveStrategy(name, options)
		if builtin, _, _ := strings.Cut(name, "#"); err != nil && slices.Contains(listBuiltinNames(), builtin) {
			return nil, input.Errorf("%s is a scenario, expected a strategy: pass one of its strategy names, as in simulate explain NAME --scenario %[1]s", builtin)
		} else if err != nil {
			return nil, err
		}
		return explain.AnalyzeStrategy(s), nil
	}
	options.Strategies = []string{name}
	sc, err := scenarios.Load(scenario, options)
	if err != nil {
		return nil, err
	}
	e := explain.AnalyzeStrategy(sc.Strategies[0])
	e.Warnings = append(e.Warnings, explain.CheckRetryAmplification(sc)...)
	config, err := sc.ConfigFor(0)
	if err != nil {
		return nil, err
	}
	outage, err := explain.CheckOutageCoverage(ctx, config, e.Policy)
	if outage != "" {
		e.Warnings = append(e.Warnings, outage)
	}
	return e, err
}
