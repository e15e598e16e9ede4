package measure

import (
	"bufio"
	"cmp"
	"errors"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/importer/prometheus"
	"example.com/retrystorm/internal/importer/traffic"
)

// The exposition format is matched by regular expressions. The parser in github.com/prometheus/common links protobuf, for
// which the size limit of the single-file playground leaves no room.
var (
	histogramPart   = regexp.MustCompile(`^([\w:]*)_(bucket|sum)$`)
	sampleLine      = regexp.MustCompile(`^([\w:]+)\s*(?:\{((?:[^"}]|"(?:[^"\\]|\\.)*")*)\})?\s+(\S+)`)
	labelPair       = regexp.MustCompile(`(\w+)\s*=\s*"((?:[^"\\]|\\.)*)"`)
	selectorPattern = regexp.MustCompile(`^\s*([\w:]*)\s*(?:\{((?:\s*\w+\s*=\s*"(?:[^"\\]|\\.)*"\s*,?)*)\})?\s*$`)
	// serverLatency matches typical names of server-side request latency metrics.
	serverLatency = regexp.MustCompile(`request|http|rpc|handling`)
	statusLabels  = []string{"code", "status", "status_code", "http_status_code", "http_response_status_code"}
)

func parseLabels(text string) map[string]string {
	labels := map[string]string{}
	for _, pair := range labelPair.FindAllStringSubmatch(text, -1) {
		labels[pair[1]] = pair[2]
	}
	return labels
}

// histograms aggregates the series of each histogram in a scrape or a query reply.
type histograms struct {
	name     string            // selected histogram, or ""
	labels   map[string]string // required label values
	unit     time.Duration
	families map[string]*family
}

// family is the sum of the series of one histogram, without unit conversion.
type family struct {
	buckets         map[float64]float64
	sum, failed     float64
	series, sums    int // counts of +Inf bucket series and of _sum series
	seriesWithCodes int
}

func newHistograms(opts Options) (*histograms, error) {
	selector := selectorPattern.FindStringSubmatch(opts.Metric)
	if selector == nil {
		return nil, input.Errorf(`metric is %s, expected a metric name with optional labels, such as http_request_duration_seconds{handler="/pay"}`, input.Quote(opts.Metric))
	}
	return &histograms{strings.TrimSuffix(selector[1], "_bucket"), parseLabels(selector[2]), opts.Unit, map[string]*family{}}, nil
}

// addSeries adds value to the family of metric, if metric ends in _bucket or _sum and labels matches h.labels.
func (h *histograms) addSeries(metric string, labels map[string]string, value float64) error {
	part := histogramPart.FindStringSubmatch(metric)
	if part == nil || math.IsNaN(value) {
		return nil
	}
	for name, expected := range h.labels {
		if labels[name] != expected {
			return nil
		}
	}
	f := h.families[part[1]]
	if f == nil {
		f = &family{buckets: map[float64]float64{}}
		h.families[part[1]] = f
	}
	if part[2] == "sum" {
		f.sum += value
		f.sums++
		return nil
	}
	bound, err := strconv.ParseFloat(labels["le"], 64)
	switch {
	case err != nil || math.IsNaN(bound):
		return input.Errorf("%s has the le label %s, expected a number", metric, input.Quote(labels["le"]))
	case value < 0:
		return input.Errorf("%s has a count of %g at le=%g, expected at least 0", metric, value, bound)
	case len(f.buckets) > maxBuckets:
		return input.Errorf("%s has more than the limit of %d buckets", metric, maxBuckets)
	}
	f.buckets[bound] += value
	if !math.IsInf(bound, 1) {
		return nil
	}
	f.series++
	if i := slices.IndexFunc(statusLabels, func(name string) bool { return startsWithDigit(labels[name]) }); i >= 0 {
		f.seriesWithCodes++
		if strings.HasPrefix(labels[statusLabels[i]], "5") {
			f.failed += value
		}
	}
	return nil
}

// selectHistogram returns h.name or, if that is empty, the name of the only request latency histogram.
func (h *histograms) selectHistogram() (string, error) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(h.families)), func(name string) bool { return len(h.families[name].buckets) == 0 })
	switch {
	case len(names) == 0 && len(h.labels) > 0:
		return "", input.Errorf("has no histogram with the labels in metric: %v", h.labels)
	case len(names) == 0:
		return "", input.Errorf("has no histogram, expected NAME_bucket series: summaries and native histograms are not supported")
	case slices.Contains(names, h.name):
		return h.name, nil
	case h.name != "":
		return "", input.Errorf("has no histogram %s: %s", input.Quote(h.name), input.FormatSuggestion(h.name, names))
	}
	candidates := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		isTime := traffic.FindDurationUnit(name) != 0 || latencyHeading.MatchString(name)
		return !isTime || len(names) > 1 && (!serverLatency.MatchString(name) || strings.Contains(name, "client"))
	})
	if len(candidates) != 1 {
		return "", input.Errorf("has %d request latency histograms, expected exactly 1: set metric (--metric for fit) to %s", len(candidates), input.FormatList(names, "or"))
	}
	return candidates[0], nil
}

func (h *histograms) finalizeHistogram(file *File) error {
	name, err := h.selectHistogram()
	if err != nil {
		return err
	}
	f := h.families[name]
	unit := cmp.Or(h.unit, traffic.FindDurationUnit(name))
	times := &Times{Source: cmp.Or(name, "the histogram"), Buckets: map[time.Duration]float64{}, Failed: f.failed, HasStatus: f.seriesWithCodes == f.series}
	if unit == 0 {
		// The highest default bucket bound of Prometheus client libraries is 10 in seconds, or 10,000 in milliseconds.
		const maxBoundSeconds = 120
		if slices.ContainsFunc(slices.Collect(maps.Keys(f.buckets)), func(bound float64) bool { return bound > maxBoundSeconds && !math.IsInf(bound, 1) }) {
			return input.Errorf("%s has no unit suffix, and a bucket bound above %d, the limit for assuming seconds: set unit (--unit for fit) to s or ms", times.Source, maxBoundSeconds)
		}
		unit = time.Second
		times.UnitAssumed = true
	}
	if f.sums == f.series {
		times.Sum = max(0, f.sum) * float64(unit)
	}
	for bound, n := range f.buckets {
		upper := Unbounded
		if !math.IsInf(bound, 1) {
			if upper, err = convertToDuration(bound, unit); err != nil {
				return err
			}
		}
		times.Buckets[upper] = max(times.Buckets[upper], n)
	}
	file.Times = times
	return times.validate()
}

// readScrape parses src in the Prometheus text format or OpenMetrics, and sets file.Times to the histogram that opts selects.
func readScrape(src *source, file *File, opts Options) error {
	h, err := newHistograms(opts)
	if err != nil {
		return err
	}
	lines := bufio.NewScanner(src)
	lines.Buffer(nil, input.MB)
	for line := 1; lines.Scan(); line++ {
		src.resetRecordLimit()
		text := strings.TrimSpace(lines.Text())
		if strings.HasPrefix(text, "#") || !strings.Contains(text, "_bucket") && !strings.Contains(text, "_sum") {
			continue
		}
		sample := sampleLine.FindStringSubmatch(text)
		if sample == nil {
			return newLineError(line, "the line is %s, expected a metric name, labels and a value: the file may be truncated", input.Quote(text))
		}
		value, err := strconv.ParseFloat(sample[3], 64)
		if err != nil {
			return newLineError(line, "the value of %s is %s, expected a number", sample[1], input.Quote(sample[3]))
		}
		if err := h.addSeries(sample[1], parseLabels(sample[2]), value); err != nil {
			return newLineError(line, "%s", input.GetMessage(err))
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return input.Errorf("has a line longer than the limit of 1 MB")
	}
	return cmp.Or(lines.Err(), h.finalizeHistogram(file))
}

// readQueryReply parses src as an instant or range query response, and sets file.Times to the histogram that opts selects.
func readQueryReply(src *source, file *File, opts Options) error {
	h, err := newHistograms(opts)
	if err != nil {
		return err
	}
	// A query such as rate(...) removes the __name__ label.
	unnamed := cmp.Or(h.name, "query_duration")
	err = forEachJSONRecord(src, func(r *prometheus.Reply[[]prometheus.Series[[]prometheus.Sample]]) error {
		for _, series := range r.Data.Result {
			name := series.Metric["__name__"]
			if series.Value != nil {
				series.Values = append(series.Values, *series.Value)
			}
			value, err := computeSeriesTotal(series.Values, name != "" && !strings.Contains(name, ":"))
			if err != nil {
				return err
			}
			if _, isBucket := series.Metric["le"]; isBucket {
				name = strings.TrimSuffix(cmp.Or(name, unnamed), "_bucket") + "_bucket"
			}
			if err := h.addSeries(name, series.Metric, value); err != nil {
				return err
			}
		}
		return nil
	})
	return cmp.Or(err, h.finalizeHistogram(file))
}

// computeSeriesTotal returns the sum of values or, if isCounter is true, their total increase. For a counter with one sample,
// it returns that value.
func computeSeriesTotal(values []prometheus.Sample, isCounter bool) (float64, error) {
	var total, previous float64
	for i, pair := range values {
		value, err := strconv.ParseFloat(pair.FormatValue(), 64)
		switch {
		case err != nil:
			return 0, input.Errorf("has the sample value %s, expected a number", input.Quote(string(pair[1])))
		case math.IsNaN(value):
			continue
		case !isCounter || len(values) == 1 || value < previous:
			total += value
		case i > 0:
			total += value - previous
		}
		previous = value
	}
	return total, nil
}
