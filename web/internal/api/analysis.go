package api

import (
	"bytes"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"example.com/retrystorm/experiment/advise"
	"example.com/retrystorm/experiment/fit"
	"example.com/retrystorm/experiment/plan"
	"example.com/retrystorm/experiment/sweep"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/report"
	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/web/internal/form"
)

type mapRequest struct {
	source
	Answers struct {
		X       string `json:"x"`
		XValues string `json:"x_values"`
		Y       string `json:"y"`
		YValues string `json:"y_values"`
		Runs    string `json:"runs"`
	} `json:"answers"`
}

// runStabilityMap runs a sweep over the keys r.Answers.X and r.Answers.Y, and returns its report.
func runStabilityMap(ctx context.Context, out *responseStream, r *mapRequest) (renderedReport, error) {
	a := &r.Answers
	sc, err := r.parseScenario(scenarios.Options{Set: []scenarios.Setting{{Key: "runs", Value: a.Runs}}})
	if err != nil {
		return renderedReport{}, err
	}
	x, err := sweep.ParseAxis(a.X + "=" + a.XValues)
	if err != nil {
		return renderedReport{}, err
	}
	y, err := sweep.ParseAxis(a.Y + "=" + a.YValues)
	if err != nil {
		return renderedReport{}, err
	}
	if points := len(x.Values) * len(y.Values); points > MaxMapPoints {
		return renderedReport{}, input.Errorf("the map has %d points, which exceeds the playground's limit of %d; use simulate sweep for larger maps", points, MaxMapPoints)
	}
	result, err := sweep.Run(ctx, sc, []sweep.Axis{x, y}, sweep.Options{MaxBytes: MaxLiveBytes, Progress: out.sendProgress})
	if err != nil {
		return renderedReport{}, err
	}
	return renderReport(report.Sweep(result))
}

type planRequest struct {
	source
	Answers struct {
		Find       string `json:"find"`
		FindValues string `json:"find_values"`
		Needs      string `json:"needs"`
	} `json:"answers"`
}

var constraintSeparator = regexp.MustCompile(`(?i)\s+and\s+`)

// runPlan searches the range r.Answers.FindValues for the limit of the key r.Answers.Find that satisfies the constraints in
// r.Answers.Needs.
func runPlan(ctx context.Context, out *responseStream, r *planRequest) (renderedReport, error) {
	a := &r.Answers
	sc, err := r.parseScenario(scenarios.Options{})
	if err != nil {
		return renderedReport{}, err
	}
	find, err := plan.ParseRange(a.Find + "=" + a.FindValues)
	if err != nil {
		return renderedReport{}, err
	}
	constraints := constraintSeparator.Split(strings.TrimSpace(a.Needs), -1)
	result, err := plan.Run(ctx, sc, find, constraints, plan.Options{MaxBytes: MaxLiveBytes, Progress: out.sendProgress})
	if err != nil {
		return renderedReport{}, err
	}
	return renderReport(report.Plan(result))
}

// reportWithActions is a report and its suggested follow-up actions.
type reportWithActions struct {
	renderedReport
	Offers []suggestedAction `json:"offers,omitempty"`
}

// suggestedAction describes a button that applies Edits or opens Scenario.
type suggestedAction struct {
	Label    string      `json:"label"`
	Edits    []form.Edit `json:"edits,omitempty"`
	Scenario *source     `json:"scenario,omitempty"`
}

// maxSuggestedRemedies is the maximum number of suggested actions in the reply of evaluateRemedies.
const maxSuggestedRemedies = 4

type adviseRequest struct {
	source
	Answers struct {
		Strategy string `json:"strategy"`
	} `json:"answers"`
}

// evaluateRemedies runs advise for r.Answers.Strategy. It suggests the remedies classified as Fixes or, if there are none, as
// Helps.
func evaluateRemedies(ctx context.Context, out *responseStream, r *adviseRequest) (reply reportWithActions, err error) {
	sc, err := r.parseScenario(scenarios.Options{})
	if err != nil {
		return reply, err
	}
	result, err := advise.Run(ctx, sc, advise.Options{Strategy: r.Answers.Strategy, MaxBytes: MaxLiveBytes, Progress: out.sendProgress})
	if err != nil {
		return reply, err
	}
	effective := result.FilterRemediesByEffect(advise.Fixes)
	if len(effective) == 0 {
		effective = result.FilterRemediesByEffect(advise.Improves)
	}
	for _, remedy := range effective[:min(len(effective), maxSuggestedRemedies)] {
		o := suggestedAction{Label: "Compare with " + remedy.Title}
		for _, s := range remedy.Settings {
			o.Edits = append(o.Edits, form.Edit{Action: form.Set, Key: s.Key, Value: s.Value})
		}
		reply.Offers = append(reply.Offers, o)
	}
	reply.renderedReport, err = renderReport(report.Advice(result))
	return reply, err
}

type fitRequest struct {
	source
	Answers struct {
		Metric  string `json:"metric"`
		Service string `json:"service"`
	} `json:"answers"`
}

// fitService fits a scenario to the measurement files in r.Files.
func fitService(ctx context.Context, out *responseStream, r *fitRequest) (reply reportWithActions, err error) {
	if len(r.Withheld) > 0 {
		out.requireFiles(r.Withheld...) // Any attached file may contain measurements.
		return reply, nil
	}
	var files []fit.File
	for _, name := range slices.Sorted(maps.Keys(r.Files)) {
		if fit.IsSupportedFormat(r.Files[name]) {
			files = append(files, fit.File{Name: name, Reader: bytes.NewReader(r.Files[name])})
		}
	}
	if len(files) == 0 {
		return reply, input.Errorf("0 of %d attached files contain measurements, expected a load test, a latency histogram or traces: use “Attach a file”", len(r.Files))
	}
	options := fit.Options{Service: r.Answers.Service, Progress: out.sendProgress,
		Metric: r.Answers.Metric}
	result, err := fit.Run(ctx, files, options)
	if err != nil {
		return reply, err
	}
	reply.Offers = []suggestedAction{{Label: "Open the fitted scenario", Scenario: &source{Name: "fitted.yaml", YAML: result.Scenario}}}
	reply.renderedReport, err = renderReport(report.Fit(result))
	return reply, err
}
