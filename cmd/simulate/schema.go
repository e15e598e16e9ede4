package main

import (
	"github.com/spf13/cobra"

	"example.com/retrystorm/scenarios"
)

func newSchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of a scenario, for an editor",
		Long: `Print the JSON Schema of a scenario. An editor that has the YAML language server completes
and checks keys in a file that begins with this line:

  # yaml-language-server: $schema=scenario.schema.json`,
		Example:           "  simulate schema > scenario.schema.json",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			schema, err := scenarios.Declarations().Schema()
			if err != nil {
				return err
			}
			_, err = cmd.OutOrStdout().Write(schema)
			return err
		},
	}
}
