package main

import (
	"github.com/spf13/cobra"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/scenarios"
)

func newReportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report RESULT.json...",
		Short: "Render a saved result again, without running it",
		Example: `  simulate recovery -o result.json
  simulate report result.json -o page.html -o load.svg
  simulate report new.json --baseline old.json -o pr.md`,
		Args: cobra.MinimumNArgs(1),
	}
	writer := newComparisonWriter(newOutput(cmd))
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		var results []*experiment.Result
		var all []*scenarios.Scenario
		for _, path := range args {
			saved, err := writer.readResults(path)
			if err != nil {
				return err
			}
			for _, r := range saved {
				results = append(results, r)
				all = append(all, r.Scenario)
			}
		}
		if err := writer.prepareTargets(all); err != nil {
			return err
		}
		return writer.writeResults(results)
	}
	return cmd
}
