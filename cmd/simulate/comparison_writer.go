package main

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/limits"
	"example.com/retrystorm/report"
	"example.com/retrystorm/report/doc"
	"example.com/retrystorm/scenarios"
)

const (
	pageSuffix   = "-report.html"
	defaultIndex = "index" + pageSuffix
)

// comparisonWriter writes the comparisons of one or more scenarios. With several scenarios, an HTML target is an index with one
// page per scenario in the same directory, and any other target contains all scenarios.
type comparisonWriter struct {
	out          *output
	baselineFile string
	baselines    []*experiment.Result // one per scenario, or nil without --baseline
	links        []doc.Link           // the index page, then one page per scenario; nil for one scenario
}

// newComparisonWriter adds the --baseline flag to out.cmd.
func newComparisonWriter(out *output) *comparisonWriter {
	w := &comparisonWriter{out: out}
	out.cmd.Flags().StringVar(&w.baselineFile, "baseline", "", "show what changed since the result in `FILE`, saved with -o FILE.json")
	return w
}

// readResults reads a saved result or array of results from path.
func (w *comparisonWriter) readResults(path string) ([]*experiment.Result, error) {
	data, err := w.out.readFile(path, limits.ResultBytes)
	if err != nil {
		return nil, err
	}
	return report.ReadResults(path, data)
}

// readBaselines sets w.baselines to the saved result for each scenario in all. It matches by name, unless there is exactly one
// result and one scenario.
func (w *comparisonWriter) readBaselines(all []*scenarios.Scenario) error {
	if w.baselineFile == "" {
		return nil
	}
	saved, err := w.readResults(w.baselineFile)
	if err != nil {
		return err
	}
	if len(saved) == 1 && len(all) == 1 {
		w.baselines = saved
		return nil
	}
	var names []string
	for _, r := range saved {
		names = append(names, r.Scenario.Name)
	}
	for _, sc := range all {
		i := slices.Index(names, sc.Name)
		if i < 0 {
			return input.Errorf("--baseline: %s has no result for %s, only for %s", w.baselineFile, input.Quote(sc.Name), input.FormatList(names, "and"))
		}
		w.baselines = append(w.baselines, saved[i])
	}
	return nil
}

// buildDocument returns the document for r, the result of the scenario at index i.
func (w *comparisonWriter) buildDocument(i int, r *experiment.Result) *doc.Document {
	if w.baselines != nil {
		return report.Change(w.baselines[i], r)
	}
	return report.Comparison(r)
}

// prepareTargets reads the baselines for all and calls [output.prepareTargets]. If len(all) > 1 and a target is HTML, it adds
// one target per scenario page.
func (w *comparisonWriter) prepareTargets(all []*scenarios.Scenario) error {
	if err := w.readBaselines(all); err != nil {
		return err
	}
	out := w.out
	if len(all) == 1 {
		return out.prepareTargets(buildFileName(all[0].Name, pageSuffix), report.ChartNames(all[0]))
	}
	if err := out.prepareTargets(defaultIndex, nil); err != nil {
		return err
	}
	var index []string
	for _, t := range out.targets {
		if t.isImage() {
			return input.Errorf("-o %s: %d scenarios are given, expected one scenario for an image output", t.path, len(all))
		} else if t.format == doc.HTML {
			index = append(index, t.path)
		}
	}
	if len(index) > 1 {
		return input.Errorf("-o names %d html files, expected at most one: it is the index page of all scenarios", len(index))
	}
	directory, name := filepath.Split(strings.Join(index, ""))
	w.links = []doc.Link{{Title: "Index", Path: name}}
	for _, sc := range all {
		link := doc.Link{Title: sc.Name, Path: w.findUniqueFileName(sc.Name)}
		w.links = append(w.links, link)
		if len(index) > 0 {
			if err := out.addTarget(directory + link.Path); err != nil {
				return err
			}
		}
	}
	return nil
}

// findUniqueFileName returns a page file name for scenario that is not in w.links, ignoring case.
func (w *comparisonWriter) findUniqueFileName(scenario string) string {
	name := buildFileName(scenario, pageSuffix)
	isDuplicate := func(link doc.Link) bool { return strings.EqualFold(link.Path, name) }
	for n := 2; slices.ContainsFunc(w.links, isDuplicate); n++ {
		name = buildFileName(scenario, fmt.Sprintf("-%d%s", n, pageSuffix))
	}
	return name
}

// writeResults writes results, one per prepared scenario. It returns an error that wraps errUnmet if an expectation fails.
func (w *comparisonWriter) writeResults(results []*experiment.Result) error {
	var err error
	if len(results) == 1 {
		err = w.out.writeDocument(w.buildDocument(0, results[0]))
	} else {
		err = w.writeMultipleResults(results)
	}
	if err != nil {
		return err
	}
	var unmet []string
	for _, r := range results {
		prefix := ""
		if len(results) > 1 {
			prefix = r.Scenario.Name + ": "
		}
		for _, warning := range slices.Concat(r.Scenario.Warnings, r.Warnings) {
			printWarnings(prefix + warning)
		}
		for _, check := range r.Checks {
			if !check.Met {
				unmet = append(unmet, fmt.Sprintf("%s%s: %s, but found %s", prefix, check.Strategy, check.Condition, check.Found))
			}
		}
	}
	if len(unmet) > 0 {
		return fmt.Errorf("the scenario's expect block is %w:\n  %s\n%s", errUnmet, strings.Join(unmet, "\n  "),
			"The results are written in full. If the scenario change is intentional, update or delete its expect block.")
	}
	return nil
}

func (w *comparisonWriter) writeMultipleResults(results []*experiment.Result) error {
	cmd := w.out.cmd
	args := cmd.Flags().Args()
	var docs []*doc.Document
	for i, r := range results {
		docs = append(docs, w.buildDocument(i, r))
		docs[i].Command = buildCommandLine(cmd, args...)
		if len(args) == len(results) { // false if one file contained several results
			docs[i].Command = buildCommandLine(cmd, args[i])
		}
	}
	index := report.Index(results, w.links[1:])
	index.Command = buildCommandLine(cmd, args...)

	return w.out.writeTargets(func(t target) ([]byte, error) {
		switch t.format {
		case doc.HTML:
			nav := slices.Clone(w.links)
			i := slices.IndexFunc(nav, func(link doc.Link) bool { return link.Path == filepath.Base(t.path) })
			nav[i].Current = true
			return w.out.renderDocument(append([]*doc.Document{index}, docs...)[i], t, nav)
		case doc.Text, doc.Markdown:
			return w.concatenateDocuments(docs, t)
		}
		return w.out.renderDocument(index, t, nil)
	})
}

// concatenateDocuments renders docs in t.format, and joins them with newlines.
func (w *comparisonWriter) concatenateDocuments(docs []*doc.Document, t target) ([]byte, error) {
	parts := make([][]byte, len(docs))
	for i, d := range docs {
		var err error
		if parts[i], err = w.out.renderDocument(d, t, nil); err != nil {
			return nil, err
		}
	}
	return bytes.Join(parts, []byte("\n")), nil
}
