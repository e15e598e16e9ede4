package measure

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"time"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/engine/quantile"
)

// k6Point is one sample of a k6 metric. The timestamp of a request sample is the request's end time.
type k6Point struct {
	metric                      string
	timestamp                   time.Duration
	value                       float64
	status, expected, errorText string
}

// k6Test accumulates the k6Point samples of one load test.
type k6Test struct {
	LoadTest
	users map[time.Duration]int32 // keyed by timestamp, truncated to seconds
}

func isK6Metric(name string) bool {
	return name == "http_req_duration" || name == "vus" || name == "dropped_iterations"
}

func (t *k6Test) addPoint(p k6Point) error {
	switch p.metric {
	case "vus":
		t.users[p.timestamp.Truncate(time.Second)] = int32(min(p.value, 1e9))
		return nil
	case "dropped_iterations":
		t.Load = Open
		return nil
	}
	latency, err := convertToDuration(p.value, time.Millisecond)
	if err != nil {
		return err
	}
	outcome := OK
	if status, err := strconv.Atoi(p.status); err == nil {
		outcome = classifyOutcome(status, p.errorText)
	}
	// The expected_response tag overrides the status code: a k6 script can define a 404 as a success, or a 200 as a failure.
	if strings.EqualFold(p.expected, "true") && outcome == Permanent {
		outcome = OK
	} else if strings.EqualFold(p.expected, "false") && outcome == OK {
		outcome = Failed
	}
	return t.addRequest(Request{Start: p.timestamp, Latency: latency, Outcome: outcome})
}

func (t *k6Test) finalizePoints(file *File) error {
	if len(t.Requests) == 0 {
		return input.Errorf("has no http_req_duration samples, expected at least one HTTP request")
	}
	if err := t.finalizeRequests(file, true); err != nil {
		return err
	}
	// k6 samples the vus gauge at 1 s intervals starting at 1 s, so earlier requests use the first sample.
	var users int32
	for i, r := range t.Requests {
		second := r.Start.Truncate(time.Second)
		users = cmp.Or(t.users[second], users, t.users[second+time.Second], t.users[second+2*time.Second])
		t.Requests[i].Users = users
	}
	return nil
}

func readK6JSON(src *source, file *File, _ Options) error {
	type line struct {
		Type, Metric string
		Data         struct {
			Time  time.Time
			Value float64
			Tags  struct {
				Status, Error string
				Expected      string `json:"expected_response"`
			}
		}
	}
	test := &k6Test{users: map[time.Duration]int32{}}
	err := forEachJSONRecord(src, func(l *line) error {
		if l.Type != "Point" || !isK6Metric(l.Metric) {
			return nil
		}
		tags := l.Data.Tags
		return test.addPoint(k6Point{l.Metric, time.Duration(l.Data.Time.UnixNano()), l.Data.Value, tags.Status, tags.Expected, tags.Error})
	})
	if err != nil {
		return err
	}
	return test.finalizePoints(file)
}

func (t *csvTable) readK6Results(src *source, file *File, _ Options) error {
	metric := t.findColumn("metric_name")
	timestamp := t.findColumn("timestamp")
	value := t.findColumn("metric_value")
	status := t.findColumn("status")
	expected := t.findColumn("expected_response")
	errorText := t.findColumn("error")
	test := &k6Test{users: map[time.Duration]int32{}}
	err := t.forEachRow(src, true, 1+max(metric, timestamp, value, status), func(r *row) {
		if name := strings.ToLower(r.readText(metric)); isK6Metric(name) {
			r.recordError(test.addPoint(k6Point{name, r.readTimestamp(timestamp), r.readNumber(value), r.readText(status), r.readText(expected), r.readText(errorText)}))
		}
	})
	if err != nil {
		return err
	}
	return test.finalizePoints(file)
}

// k6Metric maps statistic names to values. --summary-export writes them directly, and handleSummary under "values".
type k6Metric map[string]float64

func (m *k6Metric) UnmarshalJSON(data []byte) error {
	var fields map[string]any
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	if values, ok := fields["values"].(map[string]any); ok {
		fields = values
	}
	*m = k6Metric{}
	for name, value := range fields {
		if number, ok := value.(float64); ok {
			(*m)[name] = number
		}
	}
	return nil
}

var k6Percentile = regexp.MustCompile(`^p\((\d\d?(?:\.\d+)?)\)$`)

func readK6Summary(src *source, file *File, _ Options) error {
	type summary struct{ Metrics map[string]k6Metric }
	var metrics map[string]k6Metric
	if err := forEachJSONRecord(src, func(s *summary) error { metrics = s.Metrics; return nil }); err != nil {
		return err
	}
	requests := metrics["http_reqs"]
	latency := metrics["http_req_duration{expected_response:true}"]
	if latency == nil {
		latency = metrics["http_req_duration"]
	}
	if _, ok := latency["avg"]; !ok {
		return input.Errorf("has no http_req_duration.avg: include avg in summaryTrendStats, or run k6 with --out json=results.json")
	}
	if !(requests["rate"] > 0) {
		return input.Errorf("http_reqs.rate is %g, expected a positive rate: run k6 with --out json=results.json", requests["rate"])
	}
	convertMilliseconds := func(value float64) time.Duration { return time.Duration(value * float64(time.Millisecond)) }
	s := &Summary{Duration: convertMilliseconds(1000 * requests["count"] / requests["rate"]), Mean: convertMilliseconds(latency["avg"])}
	// The "passes" field of a k6 rate metric counts true values, so for http_req_failed it is the failure count.
	s.Counts[Failed] = metrics["http_req_failed"]["passes"]
	s.Counts[OK] = requests["count"] - s.Counts[Failed]
	for name, value := range latency {
		fraction, ok := map[string]float64{"min": 0, "med": 0.5, "max": 1}[name]
		if found := k6Percentile.FindStringSubmatch(name); found != nil {
			fraction, _ = strconv.ParseFloat(found[1]+"e-2", 64)
			ok = true
		}
		if ok {
			s.Points = append(s.Points, quantile.Point{Probability: fraction, Time: convertMilliseconds(value)})
		}
	}
	file.LoadTest = &LoadTest{Summary: s}
	// Users follows from Little's law, because the vus gauge has only its last, min and max values.
	s.Users = cmp.Or(metrics["iterations"]["rate"]*metrics["iteration_duration"]["avg"]/1000, metrics["vus"]["max"])
	if metrics["dropped_iterations"]["count"] > 0 {
		file.LoadTest.Load = Open
	} else {
		s.Varied = s.Users < 0.75*metrics["vus"]["max"]-2
	}
	return s.validate()
}
