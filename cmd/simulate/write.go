package main

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/retrystorm/internal/format/outfile"
	"example.com/retrystorm/report/chart"
	"example.com/retrystorm/report/doc"
	"example.com/retrystorm/report/image"
)

// writeDocument renders d to o.targets, and sets d.Command if it is nil. It skips an image whose chart is missing. After any
// other rendering error, it writes nothing.
func (o *output) writeDocument(d *doc.Document) error {
	printWarnings(d.Warnings...)
	if d.Command == nil {
		d.Command = buildCommandLine(o.cmd, o.cmd.Flags().Args()...)
	}
	o.skipImagesWithoutChart(d)
	return o.writeTargets(func(t target) ([]byte, error) { return o.renderDocument(d, t, nil) })
}

// skipImagesWithoutChart removes from o.targets each image whose chart is not in d, and prints a warning. The simulation has
// already finished, so a missing chart must not affect the other outputs or the exit status.
func (o *output) skipImagesWithoutChart(d *doc.Document) {
	o.targets = slices.DeleteFunc(o.targets, func(t target) bool {
		if !t.isImage() {
			return false
		}
		_, err := findChart(d, t.chart)
		if err != nil {
			printWarnings(fmt.Sprintf("%s was not written: %s", t.path, cmp.Or(o.missingChartReason, err.Error())))
		}
		return err != nil
	})
}

// writeTargets writes the result of content for each target, and then for standard output. Files are written first, so that
// they exist even if standard output is a closed pipe.
func (o *output) writeTargets(content func(target) ([]byte, error)) error {
	if err := o.inputs.checkOutputs(o.targets...); err != nil {
		return err
	}
	files := make([]outfile.File, len(o.targets))
	for i, t := range o.targets {
		data, err := content(t)
		if err != nil {
			return err
		}
		files[i] = outfile.File{Path: t.path, Data: data}
	}
	var stdoutData []byte
	if !slices.ContainsFunc(o.targets, func(t target) bool { return outfile.IsStdout(t.path) }) {
		var err error
		if stdoutData, err = content(target{path: outfile.Stdout, format: o.getStdoutFormat()}); err != nil {
			return err
		}
	}
	if err := outfile.Write(o.cmd.Context(), files...); err != nil {
		return err
	}
	if o.usesDefaultTargets() && len(files) > 0 {
		stdoutData = fmt.Appendf(stdoutData, "\nReport: %s\n", files[0].Path)
	}
	if err := outfile.Write(o.cmd.Context(), outfile.File{Path: outfile.Stdout, Data: stdoutData}); err != nil {
		return err
	}
	for _, file := range files {
		if !o.usesDefaultTargets() && !outfile.IsStream(file.Path) {
			printMessage("Wrote %s", file.Path)
		}
	}
	return nil
}

func (o *output) getStdoutFormat() doc.Format { return cmp.Or(o.format, doc.Text) }

// renderDocument returns d encoded in t.format. nav contains the navigation links of an HTML page.
func (o *output) renderDocument(d *doc.Document, t target, nav []doc.Link) ([]byte, error) {
	var b bytes.Buffer
	if t.isImage() {
		c, err := findChart(d, t.chart)
		if err == nil {
			err = image.Write(&b, c, image.Format(t.format), image.Options{Dark: o.theme == "dark"})
		}
		return b.Bytes(), err
	}
	options := doc.Options{Nav: nav, Images: o.mapChartsToImages(d, filepath.Dir(t.path))}
	if outfile.IsStdout(t.path) {
		options.Color = isColorEnabled()
		options.Width = getTerminalWidth()
	}
	err := d.Write(&b, t.format, options)
	return b.Bytes(), err
}

func findChart(d *doc.Document, name string) (*chart.Chart, error) {
	var names []string
	charts := d.Charts()
	for _, c := range charts {
		names = append(names, c.Name)
	}
	i, err := findChartIndex(name, names)
	if err != nil {
		return nil, err
	}
	return charts[i], nil
}

// mapChartsToImages maps the name of each chart in d to the path of its first image target, relative to directory.
func (o *output) mapChartsToImages(d *doc.Document, directory string) map[string]string {
	images := map[string]string{}
	for _, t := range slices.Backward(o.targets) {
		if c, err := findChart(d, t.chart); err == nil && t.isImage() {
			images[c.Name] = makeRelativePath(directory, t.path)
		}
	}
	return images
}

// makeRelativePath returns path relative to directory, or unchanged if no relative path exists.
func makeRelativePath(directory, path string) string {
	from, errFrom := filepath.Abs(directory)
	to, errTo := filepath.Abs(path)
	if link, err := filepath.Rel(from, to); cmp.Or(errFrom, errTo, err) == nil {
		path = link
	}
	return filepath.ToSlash(path)
}

const omitAnnotation = "omit-from-command-line"

// markFlagsOmitted annotates the flags of cmd in names, which do not affect a result, so that [buildCommandLine] omits them.
func markFlagsOmitted(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		cobra.CheckErr(cmd.Flags().SetAnnotation(name, omitAnnotation, nil))
	}
}

// buildCommandLine returns the command path of cmd, args, and the flags that affect the result.
func buildCommandLine(cmd *cobra.Command, args ...string) []string {
	line := append(strings.Fields(cmd.CommandPath()), args...)
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if _, omit := f.Annotations[omitAnnotation]; omit {
			return
		}
		values := []string{f.Value.String()}
		if list, ok := f.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			if f.NoOptDefVal != "" {
				line = append(line, "--"+f.Name+"="+value)
			} else {
				line = append(line, "--"+f.Name, value)
			}
		}
	})
	return line
}
