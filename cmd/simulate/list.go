package main

import (
	"github.com/spf13/cobra"

	"example.com/retrystorm/internal/importer/registry"
	"example.com/retrystorm/report/block"
	"example.com/retrystorm/report/doc"
	"example.com/retrystorm/scenarios"
)

func newListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "list",
		Short:             "List the built-in scenarios, strategies and library presets",
		Example:           "  simulate list\n  simulate list --format json",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	out := newOutput(cmd)
	out.hideImageFlags()
	cmd.RunE = func(*cobra.Command, []string) error {
		if err := out.prepareTargets("", []string{}); err != nil {
			return err
		}
		return out.writeDocument(buildCatalogue())
	}
	return cmd
}

// buildCatalogue returns a document with the built-in scenarios grouped by topic, followed by the strategies and presets.
func buildCatalogue() *doc.Document {
	builtins := scenarios.Builtins()
	strategies := registry.ListStrategies()
	d := &doc.Document{
		Title:   "Built into simulate",
		Data:    map[string]any{"scenarios": builtins, "strategies": strategies},
		Records: [][]any{{"kind", "name", "description", "library", "version", "topic"}},
	}
	var topic block.Table
	for i, b := range builtins {
		topic.Rows = append(topic.Rows, []block.Cell{{Text: b.Name}, {Text: b.Description}})
		d.Records = append(d.Records, []any{"scenario", b.Name, b.Description, nil, nil, b.Topic})
		if i+1 == len(builtins) || builtins[i+1].Topic != b.Topic {
			topic.Columns = []block.Column{{Title: "Scenario"}, {Title: "What it shows"}}
			d.Add(b.Topic, topic)
			topic = block.Table{}
		}
	}
	d.Add("", block.Paragraph("Run one with: simulate NAME. Start your own with: simulate show NAME > mine.yaml"))
	builtinStrategies := block.Table{Columns: []block.Column{{Title: "Strategy"}, {Title: "How it waits"}}}
	presets := block.Table{Columns: []block.Column{{Title: "Preset"}, {Title: "What it does, and its library"}}}
	for _, s := range strategies {
		if s.Library == "" {
			builtinStrategies.Rows = append(builtinStrategies.Rows, []block.Cell{{Text: s.Name}, {Text: s.Help}})
		} else {
			presets.Rows = append(presets.Rows, []block.Cell{{Text: s.Name}, {Text: s.Help, Detail: s.Library + ": " + s.Version}})
		}
		d.Records = append(d.Records, []any{"strategy", s.Name, s.Help, s.Library, s.Version, nil})
	}
	d.Add("Strategies", builtinStrategies)
	d.Add("Library presets", presets, block.Paragraph("Compare some with: simulate --strategies A,B. See one's waits with: simulate explain NAME"))
	return d
}
