package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/retrystorm/experiment/fit"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/importer/traffic"
	"example.com/retrystorm/report"
	"example.com/retrystorm/report/doc"
)

const yamlFormat doc.Format = "yaml"

func newFitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fit FILE...",
		Short: "Write a scenario from load tests, latency histograms or traces",
		Long: `Write a scenario from the results of vegeta, k6, JMeter or hey, from a Prometheus latency histogram, or from
traces in OTLP or Jaeger JSON, and check it against them. Comments say whether each value is measured, inferred
or assumed. Without -o and --format, the scenario goes to standard output. The exit status is 1 if the fit is poor.`,
		Example: `  simulate fit ramp.bin -o service.yaml -o fit.html
  simulate fit metrics.txt --metric 'http_request_duration_seconds{handler="/pay"}'
  simulate fit traces.json --service checkout -o service.yaml`,
		Args: cobra.MinimumNArgs(1),
	}
	out := newOutput(cmd)
	cmd.Flag("output").Usage = "write to `FILE`; its extension sets the format: yaml for the scenario, or html, json, csv, md, txt, svg or png for the fit; repeatable"
	var opts fit.Options
	var unit traffic.Unit
	cmd.Flags().StringVar(&opts.Metric, "metric", "", "the `NAME` of the histogram, with any labels to match, or of the column of latencies")
	addChoiceFlag(cmd, &unit, "unit", "the `UNIT` of a histogram or a column that states none: s, ms, us or ns", "s", "ms", "us", "ns")
	cmd.Flags().StringVar(&opts.Service, "service", "", "the traced service that is the entry point of the model, by its `NAME`; if omitted, the root service of most traces")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		applyMemoryLimit() // Sets the Go memory limit, from which the parsers derive their size limits.
		var files []fit.File
		for _, path := range args {
			f, err := openMeasurements(out, path)
			if err != nil {
				return err
			}
			defer f.Close()
			files = append(files, fit.File{Name: path, Reader: f})
		}
		scenarioOnly := out.usesDefaultTargets()
		if err := prepareFitOutputs(out); err != nil {
			return err
		}
		opts.Unit = unit.ParseDuration()
		result, err := runWithProgressBar("Fitting", func(progress func(done, total int)) (*fit.Result, error) {
			opts.Progress = progress
			return runCancelableOperation(cmd.Context(), func() (*fit.Result, error) { return fit.Run(cmd.Context(), files, opts) })
		})
		if err != nil {
			return err
		}
		d := report.Fit(result)
		d.Command = buildCommandLine(cmd, args...)
		printWarnings(d.Warnings...)
		if result.Kind != fit.LoadTests {
			out.missingChartReason = fmt.Sprintf("only a fit to load tests has charts, and this is a fit to %s", result.Kind)
		}
		out.skipImagesWithoutChart(d)
		err = out.writeTargets(func(t target) ([]byte, error) {
			if t.format == yamlFormat || scenarioOnly {
				return []byte(result.Scenario), nil
			}
			return out.renderDocument(d, t, nil)
		})
		if err != nil {
			return err
		}
		if scenarioOnly {
			printMessage("%s", d.Answer)
		}
		if result.IsPoorFit() {
			return fmt.Errorf("the fit is poor: the error tolerances are %w for %s", errUnmet, input.FormatList(args, "and"))
		}
		return nil
	}
	return cmd
}

// openMeasurements opens path, or standard input if path is "-", and records it in out.inputs.
func openMeasurements(out *output, path string) (*os.File, error) {
	if path == stdinPath {
		return out.inputs.openStdin(), nil
	}
	out.inputs.addPath(path)
	f, err := runCancelableOperation(out.cmd.Context(), func() (*os.File, error) { return os.Open(path) })
	if err != nil {
		return nil, input.WrapWithFile(path, input.Errorf("cannot be read: %v", errors.Unwrap(err)))
	}
	return f, nil
}

// prepareFitOutputs validates out.paths and adds them to out.targets. A YAML target contains the scenario, and any other target
// contains the report.
func prepareFitOutputs(out *output) error {
	for _, path := range out.paths {
		if !slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(path))) {
			if err := out.addTarget(path); err != nil {
				return err
			}
			continue
		}
		if err := out.validatePath(path); err != nil {
			return err
		}
		out.targets = append(out.targets, target{path: path, format: yamlFormat})
	}
	return out.assignCharts([]string{"throughput", "errors", "latency"})
}
