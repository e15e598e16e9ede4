package main

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/format/outfile"
	"example.com/retrystorm/report/doc"
	"example.com/retrystorm/report/image"
)

// output stores the output flags and targets of a subcommand. A subcommand reads its inputs, calls prepareTargets to reject an
// invalid output before the simulation, runs the simulation, and calls writeDocument.
type output struct {
	cmd    *cobra.Command
	paths  []string
	format doc.Format
	charts []string
	theme  string

	// missingChartReason, if non-empty, is the warning text for a supported chart that is absent from the result.
	missingChartReason string

	inputs  inputFiles
	targets []target
}

// target is one output file or stream.
type target struct {
	path   string
	format doc.Format // a document format, svg or png
	chart  string     // chart name for an image; empty selects the default chart
}

const (
	svg = doc.Format(image.SVG)
	png = doc.Format(image.PNG)
)

func (t target) isImage() bool { return t.format == svg || t.format == png }

var formatsByExtension = map[string]doc.Format{
	".html": doc.HTML, ".htm": doc.HTML, ".json": doc.JSON, ".csv": doc.CSV,
	".md": doc.Markdown, ".txt": doc.Text, ".svg": svg, ".png": png,
}

// newOutput adds the output flags to cmd.
func newOutput(cmd *cobra.Command) *output {
	o := &output{cmd: cmd, theme: "light"}
	flags := cmd.Flags()
	flags.StringArrayVarP(&o.paths, "output", "o", nil, "write to `FILE`; its extension sets the format: html, json, csv, md, txt, svg or png; repeatable")
	addChoiceFlag(cmd, &o.format, "format", "print in this `FORMAT`: text, json, csv or markdown; without -o, no file is written", doc.Text, doc.JSON, doc.CSV, doc.Markdown)
	flags.StringArrayVar(&o.charts, "chart", nil, "the `NAME` of the chart to draw in an svg or png; give it once, or once for each image")
	addChoiceFlag(cmd, &o.theme, "theme", "the `THEME` of an svg or png: light or dark", "light", "dark")
	markFlagsOmitted(cmd, "output", "format", "chart", "theme")
	return o
}

// hideImageFlags hides --chart and --theme, for a subcommand whose document has no chart.
func (o *output) hideImageFlags() {
	o.cmd.Flag("chart").Hidden = true
	o.cmd.Flag("theme").Hidden = true
	o.cmd.Flag("output").Usage = "write to `FILE`; its extension sets the format: html, json, csv, md or txt; repeatable"
}

// usesDefaultTargets reports whether both -o and --format are omitted.
func (o *output) usesDefaultTargets() bool { return len(o.paths) == 0 && o.format == "" }

// prepareTargets sets and validates o.targets. Without -o and --format, they are text on standard output and, if non-empty, the
// HTML file defaultPage. charts lists the valid values of --chart; nil disables that validation.
func (o *output) prepareTargets(defaultPage string, charts []string) error {
	paths := o.paths
	if o.usesDefaultTargets() && defaultPage != "" {
		paths = []string{defaultPage}
	}
	for _, path := range paths {
		err := o.addTarget(path)
		if err != nil && o.usesDefaultTargets() {
			return fmt.Errorf("%w\nSet another report path with -o, or disable the report with --format text", err)
		}
		if err != nil {
			return err
		}
	}
	return o.assignCharts(charts)
}

// addTarget validates path and appends it to o.targets.
func (o *output) addTarget(path string) error {
	format, known := formatsByExtension[strings.ToLower(filepath.Ext(path))]
	switch {
	case !known && outfile.IsStream(path):
		format = o.getStdoutFormat()
	case !known:
		extensions := slices.Sorted(maps.Keys(formatsByExtension))
		return input.Errorf("-o %s: the extension is unsupported, expected %s", path, input.FormatList(extensions, "or"))
	}
	if err := o.validatePath(path); err != nil {
		return err
	}
	o.targets = append(o.targets, target{path: path, format: format})
	return nil
}

// validatePath returns an error if path is not writable, is an input, or is already a target.
func (o *output) validatePath(path string) error {
	if err := o.inputs.checkOutputs(target{path: path}); err != nil {
		return err
	}
	if slices.ContainsFunc(o.targets, func(t target) bool { return wouldOverwriteFile(path, t.path) }) {
		return input.Errorf("%s would be written twice, expected a distinct path for each -o", path)
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return input.Errorf("-o %s: the path is a directory, expected a file", path)
	}
	if _, err := os.Stat(filepath.Dir(path) + "/."); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return input.Errorf("-o %s: the directory %s does not exist", path, filepath.Dir(path))
	}
	return outfile.CheckWritable(path)
}

// assignCharts assigns the --chart values to the image targets in order, and validates them against known unless it is nil.
func (o *output) assignCharts(known []string) error {
	var images []*target
	for i, t := range o.targets {
		if t.isImage() {
			images = append(images, &o.targets[i])
		}
	}
	switch {
	case len(images) == 0 && (len(o.charts) > 0 || o.cmd.Flags().Changed("theme")):
		return input.Errorf("--chart and --theme require an image output: add -o chart.svg or -o chart.png")
	case len(o.charts) > 1 && len(o.charts) != len(images):
		return input.Errorf("--chart is given %d times for %d svg or png files, expected once, or once for each file", len(o.charts), len(images))
	}
	for i, image := range images {
		if len(o.charts) > 0 {
			image.chart = o.charts[i%len(o.charts)]
		}
		if known != nil {
			if _, err := findChartIndex(image.chart, known); err != nil {
				return err
			}
		}
	}
	return nil
}

// findChartIndex returns the index of name in known. An empty name selects "load" if present, and otherwise index 0.
func findChartIndex(name string, known []string) (int, error) {
	if len(known) == 0 {
		return 0, input.Errorf("this result has no chart, expected at least 1 for an svg or png output")
	}
	if name == "" {
		return max(0, slices.Index(known, "load")), nil
	}
	if i := input.FindIndex(known, name); i >= 0 {
		return i, nil
	}
	return 0, input.Errorf("--chart: this result has no chart %s: %s", input.Quote(name), input.FormatSuggestion(name, known))
}

var unsafeFileNameCharacters = regexp.MustCompile(`[^\pL\pM\pN_.+-]+`)

// buildFileName returns a file name without a directory component, from the sanitized scenario name and suffix.
func buildFileName(name, suffix string) string {
	const maxRunes = 50 // a rune has up to 4 bytes
	name = strings.Trim(fmt.Sprintf("%.*s", maxRunes, unsafeFileNameCharacters.ReplaceAllString(name, "-")), ".-")
	if name == "" {
		name = "scenario"
	}
	return name + suffix
}
