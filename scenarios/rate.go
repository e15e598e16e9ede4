package scenarios

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/config/defaults"
	"example.com/retrystorm/internal/config/limits"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/internal/importer/traffic"
	"example.com/retrystorm/sim"
)

// export references a rate series exported from a monitoring system.
type export struct {
	File string `key:"file" is:"required" mistaken:"path,csv" help:"A CSV export from Grafana, CloudWatch, Datadog or Kibana, or the reply to a Prometheus range query. The path is relative to the scenario."`
	traffic.Options
}

// latencyExport references a mean latency series exported from a monitoring system.
type latencyExport struct {
	File string `key:"file" is:"required" mistaken:"path,csv" help:"A CSV export from Grafana, CloudWatch, Datadog or Kibana, or the reply to a Prometheus range query. The path is relative to the scenario."`
	traffic.LatencyOptions
}

// step is a [start time, value] pair of a piecewise constant series.
type step [2]any

var stepTime = &schema.Key{Min: "0s"}

// registerRateForms registers the forms of sim.Rate, traffic.Latencies and traffic.Observed.
func (r *reader) registerRateForms() {
	c := &r.Codec
	schema.RegisterForm(c, schema.Form[sim.Rate]{Prototypes: []any{0.0, []step{}, export{}}, Read: r.readCachedRate, Write: r.writeRate, Check: r.checkRate})
	schema.RegisterForm(c, schema.Form[traffic.Latencies]{
		Prototypes: []any{time.Duration(0), []step{}, latencyExport{}}, Read: r.readLatencies, Write: r.writeLatencies, Check: r.checkLatencies,
	})
	schema.RegisterForm(c, schema.Form[traffic.Observed]{
		Prototypes: []any{0.0, []step{}, export{}, traffic.Observed{}}, Read: r.readObservedSeries, Write: r.writeObservedSeries, Check: newKeyChecker[traffic.Observed](c),
	})
}

func (r *reader) readRate(at schema.Location, rate *sim.Rate) error {
	switch {
	case at.IsMap():
		return r.readExport(at, rate)
	case at.IsList():
		*rate = make(sim.Rate, min(len(at.Node.Content), limits.Steps))
		return r.readSteps(at, "[[0s, 40], [20s, 80]]", func(i int) (*time.Duration, any) { return &(*rate)[i].From, &(*rate)[i].PerSecond })
	case hasExportExtension(at.Text()):
		return at.Errorf("is the file name %s, expected a rate or a map: write {file: %[1]s}", at.Text())
	}
	*rate = sim.Rate{{}}
	return r.Read(at, &(*rate)[0].PerSecond)
}

// readSteps decodes each step of the list at into the pointers that target returns for its index.
func (r *reader) readSteps(at schema.Location, example string, target func(i int) (from *time.Duration, value any)) error {
	if n := len(at.Node.Content); n == 0 || n > limits.Steps {
		return at.Errorf("has %d steps, expected 1 to %d", n, limits.Steps)
	}
	var previous time.Duration
	for i, item := range at.ListChildren() {
		pair := item.ListChildren()
		if !item.IsList() || len(pair) != 2 {
			return item.Errorf("is not a step, expected a [time, value] pair with no comma inside a number, as in %s", example)
		}
		pair[0].Key = stepTime
		pair[1].Key = at.Key
		from, value := target(i)
		if err := cmp.Or(r.Read(pair[0], from), r.Read(pair[1], value)); err != nil {
			return err
		}
		if i > 0 && *from <= previous {
			return item.Errorf("starts at %s, expected a time after the previous step (%s): a step's time is its start, not its length",
				schema.FormatDuration(*from), schema.FormatDuration(previous))
		}
		previous = *from
	}
	return nil
}

func (r *reader) readExport(at schema.Location, rate *sim.Rate) error {
	e := defaults.New[export]()
	if err := r.ReadKeys(at, &e); err != nil {
		return err
	}
	series, err := r.readSeries(e)
	if _, unknownUnit := errors.AsType[traffic.UnitError](err); unknownUnit && r.isLegacyFormat() {
		r.addWarning(at, "%s has no recognized unit, so it is read as requests per second, as in format 1: confirm that with per: 1s", e.File)
		e.Per = time.Second
		series, err = r.readSeries(e)
	}
	if err != nil {
		return at.Wrap(err)
	}
	if n := len(series.Rate); n > limits.Steps {
		return at.Errorf("%s has %d samples, expected at most %d: select a time range with from and to, or use a longer sampling interval", e.File, n, limits.Steps)
	}
	if series.Span > sim.MaxDuration {
		return at.Errorf("%s spans %s, expected at most %s: select a time range with from and to",
			e.File, schema.FormatDuration(series.Span), schema.FormatDuration(sim.MaxDuration))
	}
	r.addNote("%s: %s", at.Path, series.Note)
	if !strings.HasPrefix(strings.ToLower(at.Path), "observed") {
		r.span = min(cmp.Or(r.span, series.Span), series.Span)
	}
	*rate = slices.Clone(series.Rate)
	return nil
}

func (r *reader) readSeries(e export) (traffic.Series, error) {
	return memoize(r, e, func() (traffic.Series, error) {
		path := r.resolvePath(e.File)
		data, err := r.readCachedFile(path)
		if err != nil {
			return traffic.Series{}, err
		}
		return traffic.Read(path, data, e.Options)
	})
}

func (r *reader) writeRate(rate sim.Rate) *yaml.Node {
	switch {
	case len(rate) == 0:
		return nil
	case len(rate) == 1 && rate[0].From == 0:
		return r.EncodeValue(rate[0].PerSecond)
	}
	steps := schema.NewFlowListNode()
	for _, s := range rate {
		steps.Content = append(steps.Content, schema.NewFlowListNode(r.EncodeValue(s.From), r.EncodeValue(s.PerSecond)))
	}
	return steps
}

// readObservedSeries decodes at into o if it is a map of series, or into o.Attempts if it is a single rate.
func (r *reader) readObservedSeries(at schema.Location, o *traffic.Observed) error {
	if at.IsMap() && !at.Get("file").IsPresent() {
		return r.ReadKeys(at, o)
	}
	return r.readCachedRate(at, &o.Attempts)
}

func (r *reader) writeObservedSeries(o traffic.Observed) *yaml.Node {
	if o.CountSteps() == len(o.Attempts) {
		return r.writeRate(o.Attempts)
	}
	return r.WriteKeys(o)
}

func (r *reader) readLatencies(at schema.Location, steps *traffic.Latencies) error {
	at.Key = stepTime
	switch {
	case at.IsList():
		*steps = make(traffic.Latencies, min(len(at.Node.Content), limits.Steps))
		return r.readSteps(at, "[[0s, 40ms], [20s, 900ms]]", func(i int) (*time.Duration, any) { return &(*steps)[i].From, &(*steps)[i].Mean })
	case !at.IsMap():
		*steps = traffic.Latencies{{}}
		return r.Read(at, &(*steps)[0].Mean)
	}
	var e latencyExport
	if err := r.ReadKeys(at, &e); err != nil {
		return err
	}
	path := r.resolvePath(e.File)
	data, err := r.readCachedFile(path)
	if err != nil {
		return at.Wrap(err)
	}
	read, note, err := traffic.ReadLatency(path, data, e.LatencyOptions)
	if err != nil {
		return at.Wrap(err)
	}
	r.addNote("%s: %s", at.Path, note)
	*steps = read
	return nil
}

func (r *reader) writeLatencies(steps traffic.Latencies) *yaml.Node {
	if len(steps) == 0 {
		return nil
	}
	row := schema.NewFlowListNode()
	for _, s := range steps {
		row.Content = append(row.Content, schema.NewFlowListNode(r.EncodeValue(s.From), r.EncodeValue(s.Mean)))
	}
	return row
}

func hasExportExtension(name string) bool {
	return slices.Contains([]string{".csv", ".tsv", ".json"}, strings.ToLower(filepath.Ext(name)))
}
