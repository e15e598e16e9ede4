package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"example.com/retrystorm/internal/analysis/runner"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/limits"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/internal/importer/retryconfig"
	"example.com/retrystorm/internal/importer/traffic"
	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/sim"
)

var update = flag.Bool("update", false, "regenerate the generated tables of docs/cli.md")

func TestReferenceMatchesGeneratedTables(t *testing.T) {
	const path = repositoryRoot + "/docs/cli.md"
	got := readTextFile(t, path)
	expected := got
	for name, table := range map[string]string{"subcommands": formatSubcommandTable(), "flags": formatFlagTable(), "limits": formatLimitTable()} {
		marked := regexp.MustCompile(`(?s)<!-- generated ` + name + ` -->.*?<!-- end -->`)
		if !marked.MatchString(expected) {
			t.Fatalf("docs/cli.md has no <!-- generated %s --> marker", name)
		}
		expected = marked.ReplaceAllLiteralString(expected, "<!-- generated "+name+" -->\n"+table+"<!-- end -->")
	}
	if *update {
		if err := os.WriteFile(path, []byte(expected), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if got != expected {
		t.Error("docs/cli.md is out of date: run go test ./cmd/simulate -run Reference -update")
	}
}

func formatMarkdownTable(rows [][]string) string {
	var b strings.Builder
	for _, row := range slices.Insert(rows, 1, slices.Repeat([]string{"---"}, len(rows[0]))) {
		for _, cell := range row {
			b.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
		}
		b.WriteString("|\n")
	}
	return b.String()
}

func formatSubcommandTable() string {
	root := newRootCommand(io.Discard)
	rows := [][]string{{"Command", "What it does"}, {"`" + root.Use + "`", root.Short}}
	for _, subcommand := range root.Commands() {
		rows = append(rows, []string{"`simulate " + subcommand.Use + "`", subcommand.Short})
	}
	return formatMarkdownTable(rows)
}

// formatFlagTable returns a table with one row per distinct flag name and usage, and the subcommands that accept it.
func formatFlagTable() string {
	root := newRootCommand(io.Discard)
	rows := [][]string{{"Flag", "Meaning", "For"}}
	for _, subcommand := range slices.Insert(root.Commands(), 0, root) {
		subcommand.Flags().SortFlags = false
		subcommand.Flags().VisitAll(func(f *pflag.Flag) {
			name, usage := formatFlag(f)
			i := slices.IndexFunc(rows, func(row []string) bool { return row[0] == name && row[1] == usage })
			switch {
			case f.Hidden:
			case i < 0:
				rows = append(rows, []string{name, usage, subcommand.Name()})
			default:
				rows[i][2] += ", " + subcommand.Name()
			}
		})
	}
	return formatMarkdownTable(rows)
}

func formatFlag(f *pflag.Flag) (name, usage string) {
	value, usage := pflag.UnquoteUsage(f)
	name = "--" + f.Name
	if f.Shorthand != "" {
		name = "-" + f.Shorthand + ", " + name
	}
	if f.NoOptDefVal == "" {
		name += " " + value
	}
	if !slices.Contains([]string{"", "[]", "false", "0"}, f.DefValue) {
		usage += " (default `" + f.DefValue + "`)"
	}
	return "`" + name + "`", usage
}

func formatLimitTable() string {
	formatCount := func(n float64) string { return units.Count.Format(n) }
	formatSize := func(bytes float64) string { return formatCount(bytes/input.MB) + " MB" }
	runs, _ := scenarios.Declarations().FindKey("runs")
	maxRuns, _ := input.ParseNumber(runs.Max)
	return formatMarkdownTable([][]string{
		{"What", "At most"},
		{"A scenario file", formatSize(limits.ScenarioBytes)},
		{"A traffic export", formatSize(traffic.MaxBytes)},
		{"A retry config", formatSize(retryconfig.MaxBytes) + ", " + formatCount(retryconfig.MaxEntries) + " entries"},
		{"A saved result", formatSize(limits.ResultBytes)},
		{"A saved sweep or shard", formatSize(limits.SweepBytes)},
		{"YAML or JSON", formatCount(input.MaxDepth) + " levels, " + formatCount(input.MaxValues) + " values after alias expansion"},
		{"Any duration", fmt.Sprintf("%d days", sim.MaxDuration/(24*time.Hour))},
		{"Clients in one group", formatCount(sim.MaxClients)},
		{"Background groups", formatCount(sim.MaxGroups)},
		{"Services", formatCount(sim.MaxServices)},
		{"Replicas of one service", formatCount(sim.MaxReplicas)},
		{"Client instances × replicas, where each instance balances for itself", formatCount(sim.MaxBalancedPairs)},
		{"Timed changes", formatCount(sim.MaxChanges)},
		{"Calls that one service makes", formatCount(sim.MaxCalls)},
		{"Incidents of one service", formatCount(limits.Incidents)},
		{"Incident updates in one run: the active incidents, summed over each start and end on each replica", formatCount(limits.IncidentUpdates)},
		{"Health probes in one run", fmt.Sprintf("%s plus %s a request; never over %s for one service",
			formatCount(limits.Probes), formatCount(limits.ProbesPerRequest), formatCount(sim.MaxRequests))},
		{"Steps of one rate", formatCount(limits.Steps)},
		{"Strategies", formatCount(limits.Strategies)},
		{"Depth of `inner` policies", formatCount(sim.MaxInner)},
		{"`first_waits` of one policy", formatCount(limits.FirstWaits)},
		{"Runs", fmt.Sprintf("%s of one strategy, %s in all", formatCount(maxRuns), formatCount(limits.Runs))},
		{"Runs × strategies × metrics", formatCount(runner.MaxValues)},
		{"Requests", formatCount(sim.MaxRequests) + " in one run, " + formatCount(limits.TotalRequests) + " in all"},
		{"Attempts in one run", fmt.Sprintf("%s from clients and %s between services, each plus %s a request; never over %s",
			formatCount(sim.MaxClientAttempts), formatCount(sim.MaxServiceAttempts), formatCount(sim.AttemptsPerRequest), formatCount(sim.MaxAttempts))},
		{"Live state of one run", formatSize(sim.MaxBytes)},
		{"A sweep", fmt.Sprintf("%s points, %s runs, %s metric values", formatCount(limits.SweepPoints), formatCount(limits.SweepRuns), formatCount(limits.SweepMetricValues))},
		{"A tune", formatCount(limits.Candidates) + " candidates, " + formatCount(limits.TuneScenarios) + " scenarios"},
	})
}
