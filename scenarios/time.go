package scenarios

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/internal/engine/quantile"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/internal/importer/measure"
	"example.com/retrystorm/internal/importer/traffic"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

// percentiles specifies a time distribution by its measured percentiles.
type percentiles struct {
	Dist      string        `key:"dist" choices:"lognormal" help:"A measured time is lognormal between its percentiles."`
	Mean      time.Duration `key:"mean" above:"0s" mistaken:"avg,average" help:"The measured mean, which capacity depends on. Left out, it is guessed from the percentiles."`
	Min       time.Duration `key:"min" min:"0s" help:"The shortest time."`
	P50       time.Duration `key:"p50" above:"0s" mistaken:"median,med" help:"The median. Give any two or more percentiles, counting min and max, and the mean. Measure them at low load, when they include no queueing."`
	P75       time.Duration `key:"p75" above:"0s" help:"The time that 1 in 4 exceeds."`
	P90       time.Duration `key:"p90" above:"0s" help:"The time that 1 in 10 exceeds."`
	P95       time.Duration `key:"p95" above:"0s" help:"The time that 1 in 20 exceeds."`
	P99       time.Duration `key:"p99" above:"0s" help:"The time that 1 in 100 exceeds."`
	P999      time.Duration `key:"p999" above:"0s" mistaken:"p99.9" help:"The time that 1 in 1,000 exceeds."`
	Max       time.Duration `key:"max" above:"0s" help:"The longest time."`
	Quantiles [][2]any      `key:"quantiles" help:"Any other percentiles, as pairs of a share and a time: [[10%, 2ms], [80%, 9ms]]."`
}

// timeFile specifies a time distribution by a file of measurements.
type timeFile struct {
	File   string        `key:"file" is:"required" mistaken:"path,csv" help:"Latency samples or histogram buckets, relative to the scenario: a CSV, a Prometheus scrape or query reply, or a load test's results."`
	Metric string        `key:"metric" mistaken:"column" help:"Which column or histogram of the file to take, with any labels to match."`
	Unit   traffic.Unit  `key:"unit" choices:"s,ms,us,ns" help:"The unit of the file's numbers, if it states none."`
	Mean   time.Duration `key:"mean" above:"0s" help:"The measured mean, for buckets that come without their sum."`
}

const maxQuantiles = 1000

func (r *reader) readTime(at schema.Location, t *sim.Time) error {
	switch {
	case at.IsList():
		return at.NewTypeError("a duration, or a distribution such as {dist: exponential, mean: 10ms}")
	case hasExportExtension(at.Text()):
		return at.Errorf("is the file name %s, expected a duration or a map: write {file: %[1]s}", at.Text())
	case !at.IsMap():
		return r.Read(at, &t.Mean)
	case at.Get("file").IsPresent():
		return r.readTimeFile(at, t)
	case slices.ContainsFunc(at.ListChildren(), isPercentileKey):
		return r.readPercentiles(at, t)
	case at.Get("dist").EqualFold(string(sim.Exponential)) && at.Get("sd").IsPresent():
		if sd := at.Get("sd"); sd.Text() != at.Get("mean").Text() {
			err := sd.Errorf("is %s, expected the mean, since dist is exponential: remove sd, or use dist: lognormal", sd.Text())
			if err := r.downgradeLegacyError(err); err != nil {
				return err
			}
		}
		at.Node = at.CloneMapWithKey("sd", nil)
	}
	if err := r.ReadKeys(at, t); err != nil {
		return err
	}
	return checkUniformSD(at, *t)
}

// checkTime validates t, which was constructed in Go.
func (r *reader) checkTime(at schema.Location, t sim.Time) error {
	if t.Dist == sim.Fixed && t.SD == 0 {
		return r.Check(at, t.Mean)
	}
	if t.Dist == sim.Exponential && t.SD == t.Mean {
		t.SD = 0
	}
	return cmp.Or(r.CheckKeys(at, t), checkUniformSD(at, t))
}

func checkUniformSD(at schema.Location, t sim.Time) error {
	if maxSD := float64(t.Mean) / math.Sqrt(3); t.Dist == sim.Uniform && float64(t.SD) > maxSD+1 {
		return at.Get("sd").Errorf("is %s, expected at most %s with this mean, or a uniform time could be negative: lower sd, or use dist: lognormal",
			schema.FormatDuration(t.SD),
			schema.FormatDuration(time.Duration(maxSD)))
	}
	return nil
}

func (r *reader) readTimeFile(at schema.Location, t *sim.Time) error {
	var f timeFile
	if err := r.ReadKeys(at, &f); err != nil {
		return err
	}
	summary, err := memoize(r, f, func() (measure.Latencies, error) {
		path := r.resolvePath(f.File)
		data, err := r.readCachedFile(path)
		if err != nil {
			return measure.Latencies{}, err
		}
		return measure.ReadLatencies(path, data, measure.Options{Metric: f.Metric, Unit: f.Unit.ParseDuration()})
	})
	if err != nil {
		return at.Wrap(err)
	}
	if err := fitMeasuredTime(at, summary.Points, cmp.Or(f.Mean, summary.Mean), t); err != nil {
		return err
	}
	r.addNote("%s: %s, with a mean of %s", at.Path, summary.Note, units.FormatDuration(t.Mean))
	return nil
}

var percentileKey = regexp.MustCompile(`(?i)^(min|max|med|median|quantiles|p\(?([\d.]+)\)?)$`)

func isPercentileKey(at schema.Location) bool {
	return at.IsPresent() && percentileKey.MatchString(at.Name)
}

// locatedPoint is a percentile with its location in the file.
type locatedPoint struct {
	quantile.Point
	at schema.Location
}

func (r *reader) readPercentiles(at schema.Location, t *sim.Time) error {
	if sd := at.Get("sd"); sd.IsPresent() {
		return sd.Errorf("conflicts with percentiles, expected either percentiles and mean, or dist, mean and sd")
	}
	if err := checkPercentileNames(at); err != nil {
		return err
	}
	at.Node = at.CloneMapWithKey("sd", nil)
	var p percentiles
	if err := r.ReadKeys(at.WithNode(at.CloneMapWithKey("quantiles", nil)), &p); err != nil {
		return err
	}
	given, err := r.readQuantiles(at.Get("quantiles"))
	if err != nil {
		return err
	}
	for i, value := range []time.Duration{p.Min, p.P50, p.P75, p.P90, p.P95, p.P99, p.P999, p.Max} {
		if key := at.Get(quantile.Names[i]); key.IsPresent() {
			given = append(given, locatedPoint{quantile.Point{Probability: quantile.NamedProbabilities[i], Time: value}, key})
		}
	}
	points, err := sortPercentiles(at, given)
	if err != nil {
		return err
	}
	return fitMeasuredTime(at, points, p.Mean, t)
}

// checkPercentileNames returns an error for an unsupported percentile key of the map at, with the equivalent syntax.
// input.FormatSuggestion would suggest a different percentile.
func checkPercentileNames(at schema.Location) error {
	for _, key := range at.ListChildren() {
		parts := percentileKey.FindStringSubmatch(key.Name)
		if parts == nil || parts[2] == "" || input.FindIndex(quantile.Names, key.Name) >= 0 {
			continue
		}
		if name := "p" + strings.Replace(parts[2], "99.9", "999", 1); slices.Contains(quantile.Names, name) {
			return key.Errorf("unknown key: did you mean %q?", name)
		}
		percent := parts[2]
		if len(percent) > 2 && strings.HasPrefix(percent, "99") && !strings.Contains(percent, ".") {
			percent = "99." + percent[2:]
		}
		return key.Errorf("is not a supported percentile key: write quantiles: [[%s%%, %s]]", percent, key.Text())
	}
	return nil
}

func (r *reader) readQuantiles(at schema.Location) ([]locatedPoint, error) {
	if !at.IsPresent() {
		return nil, nil
	}
	if !at.IsList() {
		return nil, at.NewTypeError("a list of [percentile, time] pairs, such as [[10%, 2ms], [80%, 9ms]]")
	}
	if n := len(at.Node.Content); n > maxQuantiles {
		return nil, at.Errorf("has %d items, expected at most %d", n, maxQuantiles)
	}
	var given []locatedPoint
	for _, item := range at.ListChildren() {
		pair := item.ListChildren()
		if !item.IsList() || len(pair) != 2 {
			return nil, item.Errorf("is not a pair, expected [percentile, time], such as [80%%, 9ms]")
		}
		pair[0].Key = &schema.Key{Share: true, Min: "0", Max: "1"}
		pair[1].Key = &schema.Key{Min: "0s"}
		p := locatedPoint{at: item}
		if err := cmp.Or(r.Read(pair[0], &p.Probability), r.Read(pair[1], &p.Time)); err != nil {
			return nil, err
		}
		given = append(given, p)
	}
	return given, nil
}

// sortPercentiles sorts given by quantile level, and verifies that the levels are distinct and the times are non-decreasing.
func sortPercentiles(at schema.Location, given []locatedPoint) ([]quantile.Point, error) {
	slices.SortStableFunc(given, func(a, b locatedPoint) int { return cmp.Compare(a.Probability, b.Probability) })
	points := make([]quantile.Point, len(given))
	for i, p := range given {
		points[i] = p.Point
		if i == 0 {
			continue
		}
		before := given[i-1]
		name := strings.TrimPrefix(before.at.Path, at.Path+".")
		if p.Probability-before.Probability < quantile.MinGap {
			return nil, p.at.Errorf("is the same percentile as %s: remove the duplicate", name)
		}
		if p.Time < before.Time {
			return nil, p.at.Errorf("is %s, expected at least %s (%s)", schema.FormatDuration(p.Time), name, schema.FormatDuration(before.Time))
		}
	}
	if len(points) < 2 {
		return nil, at.Errorf("has a percentile count of %d, expected two or more of %s, as in {p50: 40ms, p99: 200ms, mean: 55ms}",
			len(points), strings.Join(quantile.Names, ", "))
	}
	if points[len(points)-1].Time == 0 {
		return nil, at.Errorf("has the time 0s at every percentile, expected at least one time above 0s")
	}
	return points, nil
}

// fitMeasuredTime sets t to the distribution fitted to points. A mean of 0 means that the mean is unknown.
func fitMeasuredTime(at schema.Location, points []quantile.Point, mean time.Duration, t *sim.Time) error {
	curve, err := quantile.New(points, mean)
	if meanErr, ok := errors.AsType[*quantile.MeanError](err); ok {
		side := "at least"
		if meanErr.Bound < mean {
			side = "at most"
		}
		return at.Get("mean").Errorf("cannot be %s with these percentiles, whose mean is %s %s: verify that mean and the percentiles are from the same sample",
			schema.FormatDuration(mean), side, units.FormatDuration(meanErr.Bound))
	}
	if max(curve.Mean, curve.SD) > sim.MaxDuration {
		return at.Errorf("has a fitted mean or sd above %s, since its highest percentile is too far above the others: check the unit of each",
			schema.FormatDuration(sim.MaxDuration))
	}
	*t = sim.Time{Dist: sim.Lognormal, Mean: curve.Mean, SD: curve.SD, Measured: curve}
	return nil
}

func (r *reader) writeTime(t sim.Time) *yaml.Node {
	if t.Dist == sim.Fixed && t.SD == 0 {
		return r.EncodeValue(t.Mean)
	}
	n := r.WriteKeys(t)
	// If Go code changed Mean or SD, the measured p50 and p99 no longer describe the lognormal.
	if c := t.Measured; c != nil && t.Dist == sim.Lognormal && (!c.Lognormal || c.Mean == t.Mean && c.SD == t.SD) {
		n = r.writePercentiles(t)
	}
	n.Style = yaml.FlowStyle
	return n
}

func (r *reader) writePercentiles(t sim.Time) *yaml.Node {
	n := schema.NewMapNode()
	unnamed := schema.NewFlowListNode()
	if !t.Measured.MeanEstimated || t.Mean != t.Measured.Mean {
		n.Content = append(n.Content, schema.NewStringNode("mean"), r.EncodeValue(t.Mean))
	}
	scale := float64(t.Mean) / float64(t.Measured.Mean)
	for _, p := range t.Measured.Points {
		if scale != 1 {
			p.Time = strategies.Saturate(float64(p.Time) * scale)
		}
		if name := p.FindKey(); name != "" {
			n.Content = append(n.Content, schema.NewStringNode(name), r.EncodeValue(p.Time))
		} else {
			unnamed.Content = append(unnamed.Content, schema.NewFlowListNode(r.EncodeValue(p.Probability), r.EncodeValue(p.Time)))
		}
	}
	if len(unnamed.Content) > 0 {
		n.Content = append(n.Content, schema.NewStringNode("quantiles"), unnamed)
	}
	return n
}

// formatServicePath returns the key path of the service name.
func formatServicePath(name string) string {
	if name == sim.ServiceName {
		return name
	}
	return "dependencies." + name
}

// CheckMeans returns an [*Error] if a service time omits its mean and its p99 exceeds 10 times its p50. The capacity of such a
// service cannot be estimated reliably.
func (sc *Scenario) CheckMeans() error {
	for _, s := range sc.Services() {
		if s.Time.NeedsMean() {
			key := formatServicePath(s.Name) + ".time"
			return &Error{Key: key, Message: fmt.Sprintf("needs its mean: p99 is more than 10 times p50, so the estimated mean (%s) "+
				"and the derived capacity may have an error of a factor of 2 or more. Set mean to the measured value, "+
				"as in --set %s.mean=DURATION, or run simulate fit on the load test's results", units.FormatDuration(s.Time.Mean), key)}
		}
	}
	return nil
}

// Caveats returns one sentence for each unmeasured service parameter that affects the results: a mean time estimated from
// percentiles, or a capacity that no load test reached.
func (sc *Scenario) Caveats() []string {
	var caveats []string
	for _, s := range sc.Services() {
		if s.Time.IsMeanEstimated() {
			caveats = append(caveats, fmt.Sprintf("The mean of %s.time (%s) is guessed from its percentiles, and the results rest on that guess. "+
				"Add the measured mean beside them.", formatServicePath(s.Name), units.FormatDuration(s.Time.Mean)))
		}
		if s.TestedUpTo > 0 {
			caveats = append(caveats, fmt.Sprintf("No load test saturated %s: its capacity is at least %s a second for each replica, "+
				"and no measurement backs the results at a higher load.", formatServicePath(s.Name), units.Count.Format(s.TestedUpTo)))
		}
	}
	return caveats
}
