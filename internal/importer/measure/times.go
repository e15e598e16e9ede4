package measure

import (
	"bytes"
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/engine/quantile"
	"example.com/retrystorm/internal/importer/traffic"
)

// Times contains latency measurements without request rates. Either Samples or Buckets is set.
type Times struct {
	Source  string          // metric or column name, for messages
	Samples []time.Duration // sorted
	// Buckets maps each upper bound to its cumulative count. The last bound is [Unbounded].
	Buckets map[time.Duration]float64
	// Sum is the total of the latencies in Buckets, in nanoseconds, or 0 if it is not known.
	Sum float64
	// Failed is the count of 5xx responses, if HasStatus is set.
	Failed    float64
	HasStatus bool
	// UnitAssumed is set if no unit was specified and the Prometheus default, seconds, was used.
	UnitAssumed bool
}

// Unbounded is the upper bound of a histogram's last bucket.
const Unbounded time.Duration = math.MaxInt64

// CountLatencies returns the number of latency measurements in t.Samples and t.Buckets.
func (t *Times) CountLatencies() float64 { return float64(len(t.Samples)) + t.Buckets[Unbounded] }

// Merge adds the latencies of other to t. Both must have the same bucket bounds.
func (t *Times) Merge(other *Times) error {
	if !slices.Equal(slices.Sorted(maps.Keys(t.Buckets)), slices.Sorted(maps.Keys(other.Buckets))) {
		return input.Errorf("%s has different bucket bounds from %s, expected equal bounds to merge them", other.Source, t.Source)
	}
	t.Samples = append(t.Samples, other.Samples...)
	slices.Sort(t.Samples)
	for bound, n := range other.Buckets {
		t.Buckets[bound] += n
	}
	if t.Sum > 0 && other.Sum > 0 {
		t.Sum += other.Sum
	} else {
		t.Sum = 0
	}
	t.Failed += other.Failed
	t.HasStatus = t.HasStatus && other.HasStatus
	return nil
}

// ComputeDistribution returns two or more quantiles, and the mean (0 if unknown). For samples, it evaluates the quantiles at
// fractions.
func (t *Times) ComputeDistribution(fractions []float64) (points []quantile.Point, mean time.Duration) {
	if len(t.Samples) > 0 {
		var sum float64
		for _, d := range t.Samples {
			sum += float64(d)
		}
		return quantile.ComputePoints(t.Samples, fractions), time.Duration(math.Round(sum / t.CountLatencies()))
	}
	// An empty bucket is a discontinuity between two points, whose cumulative fractions must still differ.
	const probabilityStep = 1e-6
	points = []quantile.Point{{}}
	bounds := slices.Sorted(maps.Keys(t.Buckets))
	for i, bound := range bounds[:len(bounds)-1] {
		fraction := math.Round(t.Buckets[bound]/t.CountLatencies()/probabilityStep) * probabilityStep
		last := &points[len(points)-1]
		switch {
		case fraction == 0:
			last.Time = bound
		case fraction > last.Probability+probabilityStep/2:
			points = append(points, quantile.Point{Probability: min(fraction, 1), Time: bound})
		case last.Probability+2*probabilityStep < 1 && t.Buckets[bounds[i+1]] > t.Buckets[bound]:
			points = append(points, quantile.Point{Probability: last.Probability + probabilityStep, Time: bound})
		}
	}
	for i := range points {
		points[i].Probability = math.Round(points[i].Probability/probabilityStep) / (1 / probabilityStep)
	}
	return points, time.Duration(math.Round(min(t.Sum/t.CountLatencies(), float64(Unbounded/2))))
}

// Latencies is the latency distribution that [ReadLatencies] returns.
type Latencies struct {
	Points []quantile.Point // two or more
	Mean   time.Duration    // 0 if unknown
	Note   string           // describes the detected format to the user
}

// ReadLatencies parses data as a histogram, a column of samples, or the successful requests of a load test. name and opts are
// passed to [Read]. Every returned error is an [*input.Error].
func ReadLatencies(name string, data []byte, opts Options) (Latencies, error) {
	file, err := Read(name, bytes.NewReader(data), opts)
	if err != nil {
		return Latencies{}, err
	}
	times := file.Times
	note := name + ": " + file.Format
	switch test := file.LoadTest; {
	case test != nil && test.Summary != nil && len(test.Summary.Points) > 1 && test.Summary.Mean > 0:
		return Latencies{test.Summary.Points, test.Summary.Mean, note}, nil
	case test != nil && test.Summary == nil:
		times = &Times{Source: "the list of successes"}
		for _, r := range test.Requests {
			if r.Outcome == OK {
				times.Samples = append(times.Samples, r.Latency)
			}
		}
		if err := times.validate(); err != nil {
			return Latencies{}, input.WrapWithFile(name, err)
		}
	case times == nil:
		return Latencies{}, input.WrapWithFile(name, input.Errorf("has the format %q and no latency distribution for a single service: generate a scenario from it with simulate fit", file.Format))
	}
	if times.UnitAssumed {
		note += ", taken to be in seconds"
	}
	// Use every integer percentile, with finer steps in the tail.
	var fractions []float64
	for percent := range 100 {
		fractions = append(fractions, float64(percent)/100)
	}
	points, mean := times.ComputeDistribution(append(fractions, 0.995, 0.999, 0.9999, 1))
	return Latencies{points, mean, note}, nil
}

// validate sorts Samples, and returns an error if t does not define a distribution.
func (t *Times) validate() error {
	slices.Sort(t.Samples)
	var previousCount float64
	for _, bound := range slices.Sorted(maps.Keys(t.Buckets)) {
		// Each bucket's rate is rounded independently, so allow a relative error of 1e-6.
		if t.Buckets[bound] < previousCount*(1-1e-6) {
			return input.Errorf("the buckets of %s are not cumulative: count %g follows %g. The file is truncated, or its series have different bounds",
				t.Source, t.Buckets[bound], previousCount)
		}
		previousCount = t.Buckets[bound]
	}
	if _, ok := t.Buckets[Unbounded]; !ok && len(t.Buckets) > 0 {
		return input.Errorf(`%s has no bucket le="+Inf": the file is truncated, or the query omitted it`, t.Source)
	}
	if !(t.CountLatencies() > 0) || math.IsInf(t.CountLatencies(), 0) {
		return input.Errorf("%s contains no latencies: the count is %g, expected a positive finite count", t.Source, t.CountLatencies())
	}
	if points, _ := t.ComputeDistribution([]float64{0, 1}); len(points) < 2 {
		return input.Errorf("all latencies of %s are above its highest bucket bound, expected at least 1 in a finite bucket", t.Source)
	} else if points[len(points)-1].Time == 0 {
		return input.Errorf("all latencies of %s are zero, expected a positive latency: measure them at a higher resolution", t.Source)
	}
	return nil
}

var (
	latencyHeading    = regexp.MustCompile(`(?i)latenc|duration|elapsed|took|(response|service|request).?time`)
	boundHeading      = regexp.MustCompile(`(?i)^le($|[\s_(\[])|bucket|bound|upper`)
	countHeading      = regexp.MustCompile(`(?i)count|frequency|^requests$|^n$`)
	meanHeading       = regexp.MustCompile(`(?i)\b(avg|average|mean)\b`)
	percentileHeading = regexp.MustCompile(`(?i)^(percentile|quantile)s?$`)
	cumulative        = regexp.MustCompile(`(?i)^le($|[\s_(\[])|cumul`)
	shortHeading      = regexp.MustCompile(`^[^\s":{]+( [^\s":{]+){0,3}$`)
)

func isLatencyHeading(heading string) bool {
	return shortHeading.MatchString(heading) && !startsWithDigit(heading) && (latencyHeading.MatchString(heading) || traffic.FindDurationUnit(heading) != 0)
}

// newLatencyHeaderMatcher returns a predicate that matches the header of a latency or bucket table, or the first row of a
// headerless column.
func newLatencyHeaderMatcher(opts Options) func([]string) bool {
	return func(fields []string) bool {
		if opts.Metric != "" {
			return input.FindIndex(fields, opts.Metric) >= 0
		}
		_, err := traffic.ParseLatency(fields[0], time.Nanosecond)
		isBuckets := slices.ContainsFunc(fields, boundHeading.MatchString) && slices.ContainsFunc(fields, countHeading.MatchString)
		return len(fields) == 1 && err == nil || isBuckets || slices.ContainsFunc(fields, isLatencyHeading)
	}
}

// readLatencies sets file.Times from a column of samples in src, or from a bucket bound column and a count column.
func (t *csvTable) readLatencies(src *source, file *File, opts Options) error {
	hasHeader := !startsWithDigit(t.first[0]) || len(t.first) > 1
	column, err := t.findLatencyColumn(opts)
	if err != nil {
		return err
	}
	times := &Times{Source: "the file"}
	unit := opts.Unit
	if hasHeader {
		times.Source = "column " + input.Quote(t.first[column])
		unit = cmp.Or(unit, traffic.FindDurationUnit(t.first[column]))
	}
	file.Times = times
	count := slices.IndexFunc(t.first, countHeading.MatchString)
	hasCounts := count >= 0 && count != column
	if isPairs := hasCounts && len(t.first) == 2; !isPairs && t.hasAggregateValues(column) { // with only a count column, max_ms is a bucket bound
		return newLineError(t.line, "%s contains percentiles or averages, expected per-request latencies. "+
			"Write them in the scenario, as in time: {p50: 40ms, p99: 200ms, mean: 55ms}, or export the histogram's buckets", times.Source)
	}
	if hasCounts {
		file.Format = "histogram buckets"
		return t.readBuckets(src, times, column, count, unit)
	}
	file.Format = "latency samples"
	err = t.forEachRow(src, hasHeader, column+1, func(r *row) {
		r.recordError(sampleLimit.checkItemCount(len(times.Samples) + 1))
		latency, err := traffic.ParseLatency(r.readDecimalText(column), unit)
		r.recordError(err)
		times.Samples = append(times.Samples, latency)
	})
	return cmp.Or(err, times.validate())
}

// hasAggregateValues reports whether column contains percentiles or means instead of per-request latencies.
func (t *csvTable) hasAggregateValues(column int) bool {
	heading := strings.ReplaceAll(t.first[column], "_", " ")
	return traffic.IsPercentileHeading(heading) || meanHeading.MatchString(heading) || slices.ContainsFunc(t.first, percentileHeading.MatchString)
}

func (t *csvTable) findLatencyColumn(opts Options) (int, error) {
	if opts.Metric != "" {
		return t.findColumn(opts.Metric), nil
	}
	if bound := slices.IndexFunc(t.first, boundHeading.MatchString); bound >= 0 && slices.ContainsFunc(t.first, countHeading.MatchString) {
		return bound, nil
	}
	names := slices.DeleteFunc(slices.Clone(t.first), func(name string) bool { return !isLatencyHeading(name) })
	if len(names) > 1 {
		return 0, newLineError(t.line, "has %d latency columns, expected 1: set metric (--metric for fit) to %s", len(names), input.FormatList(names, "or"))
	}
	return max(0, slices.IndexFunc(t.first, isLatencyHeading)), nil
}

func (t *csvTable) readBuckets(src *source, times *Times, bound, count int, unit time.Duration) error {
	times.Buckets = map[time.Duration]float64{}
	err := t.forEachRow(src, true, 1+max(bound, count), func(r *row) {
		upper, err := parseUpperBound(r.readDecimalText(bound), unit)
		r.recordError(err)
		if _, seen := times.Buckets[upper]; seen {
			r.recordError(input.Errorf("the bucket bound %s is a duplicate, expected unique bounds", input.Quote(r.readText(bound))))
		} else if len(times.Buckets) == maxBuckets {
			r.recordError(input.Errorf("has more than the limit of %d buckets", maxBuckets))
		}
		times.Buckets[upper] = r.readNumber(count)
	})
	if err != nil {
		return err
	}
	bounds := slices.Sorted(maps.Keys(times.Buckets))
	decrease := 1 // the index of the first bound whose count is below the previous one
	for decrease < len(bounds) && times.Buckets[bounds[decrease]] >= times.Buckets[bounds[decrease-1]] {
		decrease++
	}
	isNonDecreasing := decrease >= len(bounds)
	switch isCumulative := slices.ContainsFunc(t.first, cumulative.MatchString); {
	case isCumulative && !isNonDecreasing:
		return input.Errorf("column %s is declared cumulative, but the counts decrease from %g to %g: "+
			"check their decimal separators or, if they are per-bucket counts, name the bounds upper_ms or upper_s",
			input.Quote(t.first[count]), times.Buckets[bounds[decrease-1]], times.Buckets[bounds[decrease]])
	case isNonDecreasing && !isCumulative && len(bounds) > 1:
		return input.Errorf("column %s is non-decreasing, so its counts may be cumulative or per-bucket: "+
			"if cumulative, name the column cumulative_count; otherwise add a last bucket with a count of 0", input.Quote(t.first[count]))
	}
	var total float64
	for _, upper := range bounds {
		if isNonDecreasing {
			total = 0
		}
		total += times.Buckets[upper]
		times.Buckets[upper] = total
	}
	times.Buckets[Unbounded] = total
	return times.validate()
}

const maxBuckets = 900

func parseUpperBound(text string, unit time.Duration) (time.Duration, error) {
	if strings.HasPrefix(strings.ToLower(strings.TrimPrefix(text, "+")), "inf") {
		return Unbounded, nil
	}
	return traffic.ParseLatency(text, unit)
}
