package api

import (
	"context"

	"example.com/retrystorm/experiment/fit"
	"example.com/retrystorm/internal/importer/registry"
	"example.com/retrystorm/internal/importer/retryconfig"
	"example.com/retrystorm/scenarios"
)

type catalogue struct {
	Scenarios  []builtin           `json:"scenarios"`
	Strategies []registry.Strategy `json:"strategies"`
	MaxBytes   int                 `json:"max_bytes"`
}

type builtin struct {
	source
	Topic string `json:"topic"`
}

// listCatalogue returns the built-in scenarios and strategies, and the upload size limit.
func listCatalogue(context.Context, *responseStream, *struct{}) (*catalogue, error) {
	c := &catalogue{Strategies: registry.ListStrategies(), MaxBytes: MaxFileBytes}
	for _, b := range scenarios.Builtins() {
		c.Scenarios = append(c.Scenarios, builtin{source{Name: b.Name, YAML: b.YAML}, b.Topic})
	}
	return c, nil
}

// fileInspection is the reply of the inspect call: the content types of an attached file.
type fileInspection struct {
	Strategies   []string `json:"strategies"`             // valid values for the key use
	Measurements bool     `json:"measurements,omitempty"` // the file is valid input for fit
}

func inspectFile(_ context.Context, _ *responseStream, f *file) (*fileInspection, error) {
	c := &fileInspection{Strategies: []string{}, Measurements: fit.IsSupportedFormat(f.Data)}
	entries := listEntryNames(f)
	for _, entry := range entries {
		c.Strategies = append(c.Strategies, f.Name+"#"+entry)
	}
	if len(entries) == 1 {
		c.Strategies[0] = f.Name
	}
	return c, nil
}

// listEntryNames returns the policy names in f if it is a library's config file, or its strategy names if it is a scenario.
func listEntryNames(f *file) (names []string) {
	if config, err := retryconfig.Read(retryconfig.File{Name: f.Name, Data: f.Data}); err == nil {
		for _, entry := range config.Entries {
			names = append(names, entry.Name)
		}
		return names
	}
	block := parseRoot(f.Data).Get("strategies")
	for _, item := range block.ListChildren() {
		if block.IsMap() {
			names = append(names, item.Name)
		} else if item.IsScalar() {
			names = append(names, item.Text())
		}
	}
	return names
}
