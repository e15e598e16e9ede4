package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"example.com/retrystorm/experiment/sweep"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/limits"
	"example.com/retrystorm/internal/config/shard"
	"example.com/retrystorm/internal/format/outfile"
	"example.com/retrystorm/report"
)

type sweepCommand struct {
	out    *output
	loader *scenarioLoader
	vary   []string
	shard  string
	resume bool
}

func newSweepCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sweep [SCENARIO] --vary KEY=VALUES",
		Short: "Run a scenario at every combination of some keys' values",
		Long: "Run a scenario at every combination of some keys' values. The page has lines for one key, and a stability map for two.\n" +
			"Ctrl-C saves the finished points, and the same command with --resume continues from them.",
		Example: `  simulate sweep recovery --vary service.workers=10..50:10 --vary policy.base=100ms,1s
  simulate sweep metastable --vary clients.rate=100..290:10 --shard 2/8 -o part2.json`,
		Args: cobra.MaximumNArgs(1),
	}
	c := &sweepCommand{out: newOutput(cmd)}
	c.loader = newScenarioLoader(c.out)
	cmd.RunE = c.runSweep
	flags := cmd.Flags()
	flags.StringArrayVar(&c.vary, "vary", nil, "a key and its values, as `KEY=VALUES`: a list a,b,c, a range with a step 10..50:10 or with a factor 1..1000:x10; repeatable")
	flags.StringVar(&c.shard, "shard", "1/1", "run only shard `I/N`, counted from 1; write it as JSON, and join the shards with merge")
	flags.BoolVar(&c.resume, "resume", false, "continue from the points that an interrupted sweep saved, if there are any")
	markFlagsOmitted(cmd, "shard", "resume")
	cobra.CheckErr(cmd.MarkFlagRequired("vary"))
	return cmd
}

func (c *sweepCommand) runSweep(cmd *cobra.Command, args []string) error {
	// Version omits the platform, which does not affect results.
	opts := sweep.Options{MaxBytes: applyMemoryLimit(), Version: strings.Fields(formatVersion())[0]}
	axes, err := c.parseAxes()
	if err != nil {
		return input.WrapWithFile("--vary", err)
	}
	if opts.Shard, err = shard.Parse(c.shard); err != nil {
		return input.WrapWithFile("--shard", err)
	}
	sc, err := c.loader.loadScenario(args...)
	if err != nil {
		return err
	}
	name := buildSweepFileName(sc.Name, opts.Shard)
	if err := c.out.prepareTargets(name, report.SweepChartNames(axes)); err != nil {
		return err
	}
	checkpointPath := c.getCheckpointPath(name)
	if opts.Resume, err = c.readCheckpoint(checkpointPath); err != nil {
		return err
	}
	result, err := runWithProgressBar("Sweeping", func(progress func(done, total int)) (*sweep.Result, error) {
		opts.Progress = progress
		return sweep.Run(cmd.Context(), sc, axes, opts)
	})
	if err == nil {
		result.Command = buildCommandLine(cmd, args...)
		err = c.out.writeDocument(report.Sweep(result))
	}
	switch {
	case err == nil && opts.Resume != nil:
		return os.Remove(checkpointPath)
	case cmd.Context().Err() != nil && err != nil && result != nil && len(result.Points) > 0:
		if err := c.saveCheckpoint(cmd.Context(), checkpointPath, result); err != nil {
			return err
		}
	}
	return err
}

func (c *sweepCommand) parseAxes() (axes []sweep.Axis, err error) {
	axes = make([]sweep.Axis, len(c.vary))
	for i, text := range c.vary {
		if axes[i], err = sweep.ParseAxis(text); err != nil {
			return nil, err
		}
	}
	return axes, nil
}

// buildSweepFileName returns the default output file name for a sweep of scenario: JSON if part.Count > 1, and otherwise HTML.
func buildSweepFileName(scenario string, part shard.Shard) string {
	if part.Count > 1 {
		return buildFileName(scenario, fmt.Sprintf("-sweep-%d-of-%d.json", part.Index, part.Count))
	}
	return buildFileName(scenario, "-sweep.html")
}

// getCheckpointPath returns the path of the file that stores completed points: the first target, or else name, plus ".partial".
func (c *sweepCommand) getCheckpointPath(name string) string {
	if targets := c.out.targets; len(targets) > 0 && !outfile.IsStream(targets[0].path) {
		name = targets[0].path
	}
	return name + ".partial"
}

// readCheckpoint reads the completed points from path. It returns nil if --resume is omitted or path does not exist.
func (c *sweepCommand) readCheckpoint(path string) (*sweep.Result, error) {
	switch _, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		if c.resume {
			printNotes("there is no " + path + " to resume from, so the sweep starts at its first point")
		}
	case c.resume:
		result, err := readSweep(c.out, path)
		if err == nil {
			printNotes(fmt.Sprintf("resuming from the %d points in %s", len(result.Points), path))
		}
		return result, err
	default:
		printNotes(path + " contains the points of an interrupted sweep: add --resume to continue from them")
	}
	return nil, nil
}

// saveCheckpoint writes result, the partial result of an interrupted sweep, to path, unless path already contains more points.
func (c *sweepCommand) saveCheckpoint(ctx context.Context, path string, result *sweep.Result) error {
	if saved, err := readSweep(c.out, path); err == nil && len(saved.Points) > len(result.Points) {
		printMessage("Left %s unchanged: it contains %d points of an earlier sweep. Add --resume to continue from them.", path, len(saved.Points))
		return nil
	}
	data, err := json.Marshal(result)
	if err == nil {
		err = outfile.Write(context.WithoutCancel(ctx), outfile.File{Path: path, Data: data})
	}
	if err == nil {
		printMessage("Saved %d of %d points in %s. Add --resume to continue.", len(result.Points), len(result.Points)+len(result.Missing()), path)
	}
	return err
}

func readSweep(out *output, path string) (*sweep.Result, error) {
	data, err := out.readFile(path, limits.SweepBytes)
	if err != nil {
		return nil, err
	}
	return sweep.Decode(path, data)
}
