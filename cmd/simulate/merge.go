package main

import (
	"github.com/spf13/cobra"

	"example.com/retrystorm/experiment/sweep"
	"example.com/retrystorm/report"
)

func newMergeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "merge SHARD.json...",
		Short: "Join the shards of a sweep",
		Long:  "Join the shards of a sweep into exactly the output that it gives unsharded. Given the JSON of a whole sweep, render it again.",
		Example: `  simulate merge part*.json --format csv
  simulate merge sweep.json -o sweep.html`,
		Args: cobra.MinimumNArgs(1),
	}
	out := newOutput(cmd)
	cmd.RunE = func(_ *cobra.Command, paths []string) error {
		parts := make([]*sweep.Result, len(paths))
		for i, path := range paths {
			result, err := readSweep(out, path)
			if err != nil {
				return err
			}
			parts[i] = result
		}
		merged, err := sweep.Merge(parts)
		if err != nil {
			return err
		}
		if err := out.prepareTargets(buildSweepFileName(merged.Scenario.Name, merged.Shard), report.SweepChartNames(merged.Axes)); err != nil {
			return err
		}
		return out.writeDocument(report.Sweep(merged))
	}
	return cmd
}
