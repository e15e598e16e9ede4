package measure_test

import (
	"bytes"
	"compress/gzip"
	"encoding/gob"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/engine/quantile"
	"example.com/retrystorm/internal/importer/measure"
)

const ms = time.Millisecond

func readMeasurementText(text string, opts measure.Options) (*measure.File, error) {
	return measure.Read("f", strings.NewReader(text), opts)
}

// encodeVegetaGob returns the three requests of loadTests in vegeta's gob encoding.
func encodeVegetaGob() string {
	type Result struct {
		Attack    string
		Code      uint16
		Timestamp time.Time
		Latency   time.Duration
		Error     string
		Headers   map[string][]string
	}
	var b bytes.Buffer
	encoder, start := gob.NewEncoder(&b), time.UnixMilli(1773064800001)
	for _, r := range []Result{
		{Code: 200, Timestamp: start, Latency: 40 * ms, Headers: map[string][]string{"Date": {"today"}}},
		{Code: 503, Timestamp: start.Add(20 * ms), Latency: ms, Error: "503 Service Unavailable"},
		{Timestamp: start.Add(10 * ms), Latency: 1500 * ms, Error: "context deadline exceeded"},
	} {
		if err := encoder.Encode(r); err != nil {
			panic(err)
		}
	}
	return b.String()
}

// loadTests encodes 3 requests in each format: a success, a timeout and a refusal, at 10 ms intervals.
var loadTests = map[string]string{
	"vegeta results (binary)": encodeVegetaGob(),
	"vegeta results (CSV)": "1773064800001000000,200,40000000,0,2,,b2s=,,0,GET,http://localhost/,\n" +
		"1773064800021000000,503,1000000,0,0,503 Service Unavailable,,,2,GET,http://localhost/,\n" +
		`1773064800011000000,0,1500000000,0,0,"Get ""http://localhost/"": context deadline exceeded",,,1,GET,http://localhost/,` + "\n",
	"vegeta results (JSON)": `{"seq":0,"code":200,"timestamp":"2026-03-09T15:00:00.001+01:00","latency":40000000,"error":""}
{"seq":2,"code":503,"timestamp":"2026-03-09T14:00:00.021Z","latency":1000000,"error":"503 Service Unavailable"}
{"seq":1,"code":0,"timestamp":"2026-03-09T14:00:00.011Z","latency":1500000000,"error":"Client.Timeout exceeded"}
`,
	"k6 results (CSV)": "metric_name,timestamp,metric_value,error,expected_response,status\n" +
		"http_reqs,1773064800041,1.000000,,true,200\nhttp_req_duration,1773064800041,40.000000,,true,200\n" +
		"http_req_duration,1773064800022,1.000000,,false,503\nhttp_req_duration,1773064801511,1500.000000,request timeout,false,0\n",
	"k6 results (JSON)": `{"type":"Metric","data":{"name":"http_req_duration","type":"trend"},"metric":"http_req_duration"}
{"metric":"http_req_duration","type":"Point","data":{"time":"2026-03-09T14:00:00.041Z","value":40,"tags":{"status":"404","expected_response":"true"}}}
{"metric":"http_req_waiting","type":"Point","data":{"time":"2026-03-09T14:00:00.041Z","value":39,"tags":{"status":"404"}}}
{"metric":"http_req_duration","type":"Point","data":{"time":"2026-03-09T14:00:00.022Z","value":1,"tags":{"status":"429"}}}
{"metric":"http_req_duration","type":"Point","data":{"time":"2026-03-09T14:00:01.511Z","value":1500,"tags":{"status":"0","error":"request timeout"}}}
`,
	"JMeter results": "timeStamp,elapsed,label,responseCode,responseMessage,success\n" +
		"1773064800001,40,home,200,OK,true\n1773064800001,15,home-0,302,Found,true\n1773064800021,1,pay,503,,false\n" +
		"1773064800011,1500,pay,Non HTTP response code: java.net.SocketTimeoutException,Read timed out,false\n" +
		`1773064800001,1541,order,,"Number of samples in transaction : 3, number of failing samples : 2",false` + "\n",
	"hey results": "response-time,DNS+dialup,DNS,Request-write,Response-delay,Response-read,status-code,offset\n" +
		"0.0400,0,0,0,0,0,200,0.0010\n0.0010,0,0,0,0,0,503,0.0210\n1.5000,0,0,0,0,0,504,0.0110\n",
}

// buildEncodingVariants returns text with different compression, encodings, line endings and separators.
func buildEncodingVariants(format, text string) map[string]string {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	all := map[string]string{"unmodified": text, "gzipped": zipped.String()}
	if strings.Contains(format, "binary") {
		return all
	}
	all["UTF-16"], _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	all["Windows"] = "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
	if !strings.Contains(format, "JSON") {
		all["Excel for the Mac"] = strings.ReplaceAll(text, "\n", "\r")
		all["a title and empty rows"] = "Load test, latency\n\n" + strings.ReplaceAll(text, "\n", "\n,,\n")
		all["semicolons and decimal commas"] = strings.NewReplacer(",", ";", ".0", ",0", ".5", ",5").Replace(text)
	}
	return all
}

func TestLoadTestFormatsParseToEqualRequests(t *testing.T) {
	expected := []measure.Request{
		{Latency: 40 * ms}, {Start: 10 * ms, Latency: 1500 * ms, Outcome: measure.TimedOut}, {Start: 20 * ms, Latency: ms, Outcome: measure.Refused},
	}
	for format, original := range loadTests {
		for variant, text := range buildEncodingVariants(format, original) {
			file, err := readMeasurementText(text, measure.Options{})
			if err != nil || file.Format != format || !measure.IsSupportedFormat([]byte(text)) {
				t.Errorf("%s, %s: got %+v and error %v, expected that format to be detected", format, variant, file, err)
				continue
			}
			got := file.LoadTest.Requests
			for i := range slices.Backward(got) {
				got[i].Start -= got[0].Start
			}
			if !slices.Equal(got, expected) {
				t.Errorf("%s, %s: got requests %v, expected %v", format, variant, got, expected)
			}
		}
	}
}

var summaries = map[string]string{
	"vegeta": `{"latencies":{"mean":39200000,"50th":30000000,"95th":90000000},"duration":10000000000,"wait":0,"status_codes":{"200":970,"500":10,"503":20}}`,
	"k6, exported": `{"root_group":{},"metrics":{"http_reqs":{"count":1000,"rate":100},"http_req_failed":{"passes":30,"fails":970,"thresholds":{"rate<0.1":false}},
"http_req_duration":{"avg":39},"http_req_duration{expected_response:true}":{"avg":40,"med":30,"p(95)":90}}}`,
	"k6, handleSummary": `{"metrics":{"http_reqs":{"type":"counter","values":{"count":1000,"rate":100}},"http_req_failed":{"values":{"passes":30}},
"http_req_duration":{"values":{"avg":40,"med":30,"p(50)":30,"p(95)":90}}}}`,
}

func TestSummaryFormatsParseToEqualTotals(t *testing.T) {
	for name, text := range summaries {
		file, err := readMeasurementText(text, measure.Options{})
		if err != nil {
			t.Fatal(name, err)
		}
		s := file.LoadTest.Summary
		if s.Counts[measure.OK] != 970 || s.Counts[measure.Failed]+s.Counts[measure.Refused] != 30 || s.Duration != 10*time.Second || s.Mean != 40*ms ||
			!slices.Equal(s.Points, []quantile.Point{{Probability: 0.5, Time: 30 * ms}, {Probability: 0.95, Time: 90 * ms}}) {
			t.Errorf("%s: got summary %+v, expected 970 successes and 30 failures in 10s, mean 40ms, p50 30ms and p95 90ms", name, s)
		}
	}
}

const scrape = `# TYPE http_request_duration_seconds histogram
http_request_duration_seconds_bucket{path="/a} b",le="0.01"} 20
http_request_duration_seconds_bucket{path="/a} b",le="0.1"} 40 # {trace_id="1"} 0.05
http_request_duration_seconds_bucket{path="/a} b",le="+Inf"} 50
http_request_duration_seconds_sum{path="/a} b"} 3
http_request_duration_seconds_bucket{le="0.01",path="/c"} 30
http_request_duration_seconds_bucket{le="0.1",path="/c"} 50
http_request_duration_seconds_bucket{le="+Inf",path="/c"} 50
http_request_duration_seconds_sum{path="/c"} 1
http_response_size_bytes_bucket{le="+Inf"} 100
`

func buildQueryReply(kind string, series ...string) string {
	return `{"status":"success","data":{"resultType":"` + kind + `","result":[` + strings.Join(series, ",") + `]}}`
}

// histograms encodes one histogram in each format, with p50 = 10 ms and p90 = 100 ms.
var histograms = map[string]string{
	"scrape": scrape,
	"rates":  buildQueryReply("vector", `{"metric":{"le":"+Inf"},"value":[1,"2"]}`, `{"metric":{"le":"0.01"},"value":[1,"1"]}`, `{"metric":{"le":"0.1"},"value":[1,"1.8"]}`),
	"counters over a range, with a restart": buildQueryReply("matrix",
		`{"metric":{"__name__":"took_ms_bucket","le":"10"},"values":[[1,"900"],[2,"940"],[3,"10"]]}`,
		`{"metric":{"__name__":"took_ms_bucket","le":"100"},"values":[[1,"900"],[2,"970"],[3,"20"]]}`,
		`{"metric":{"__name__":"took_ms_bucket","le":"+Inf"},"values":[[1,"900"],[2,"980"],[3,"20"]]}`),
	"cumulative table": "le (ms),count\n10,50\n100,90\n+Inf,100\n",
	"table":            "bucket;requests\n10ms;50\n0,1 s;40\ninf;10\n",
}

func TestHistogramFormatsParseToEqualPercentiles(t *testing.T) {
	expected := []quantile.Point{{}, {Probability: 0.5, Time: 10 * ms}, {Probability: 0.9, Time: 100 * ms}}
	for name, text := range histograms {
		got, err := measure.ReadLatencies("f", []byte(text), measure.Options{})
		if mean := map[string]time.Duration{"scrape": 40 * ms}[name]; err != nil || !slices.Equal(got.Points, expected) || got.Mean != mean {
			t.Errorf("%s: got %v and error %v, expected points %v and mean %v", name, got, err, expected, mean)
		}
	}
	got, err := measure.ReadLatencies("f", []byte(scrape), measure.Options{Metric: `{path="/c"}`})
	if err != nil || got.Mean != 20*ms || got.Points[2] != (quantile.Point{Probability: 1, Time: 100 * ms}) {
		t.Errorf("path /c: got %v and error %v, expected mean 20ms and max 100ms", got, err)
	}
}

var samples = map[string]measure.Options{
	"latency_ms\n10\n1500\n20\n":                                         {},
	"id,latency_ms\n1,10\n2,1500\n3,20\nTotal,1530\n":                    {},
	"10ms\n1.5s\n20 ms\n":                                                {},
	"0.01\n1.5\n0.02\n":                                                  {Unit: time.Second},
	"Latency report\nid;Duration (s)\n1;0,01\n2;1,5\n\n3;0,02\n":         {},
	"db_ms,total_ms\n1,10\n2,1500\n3,20\n":                               {Metric: "total_ms"},
	"time,response time\n14:00:01,10 ms\n14:00:02,1.50 s\n14:00:03,20ms": {},
}

func TestSampleTablesParseToEqualLatencies(t *testing.T) {
	for text, opts := range samples {
		file, err := readMeasurementText(text, opts)
		if err != nil || !slices.Equal(file.Times.Samples, []time.Duration{10 * ms, 20 * ms, 1500 * ms}) {
			t.Errorf("%q: got %+v and error %v, expected samples of 10ms, 20ms and 1.5s", text, file, err)
		}
	}
}

const (
	otlpBatch = `{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"web"}}]},"scopeSpans":[{"spans":[
{"traceId":"00AB","spanId":"01","name":"GET","kind":2,"startTimeUnixNano":"1773064800000001000","endTimeUnixNano":1773064800050001000},
{"traceId":"00AB","spanId":"02","parentSpanId":"01","name":"SELECT","kind":"SPAN_KIND_CLIENT","startTimeUnixNano":"1773064800010000000",
"endTimeUnixNano":"1773064800030000000","status":{"code":2},"attributes":[{"key":"db.system","value":{"stringValue":"mysql"}},{"key":"a","value":{"arrayValue":{}}}]}]}]}`
	jaegerTrace = `{"traceID":"ab","spans":[
{"traceID":"ab","spanID":"1","operationName":"GET","references":[],"startTime":1773064800000001,"duration":50000,"tags":[{"key":"span.kind","value":"server"}],"processID":"p1"},
{"traceID":"ab","spanID":"2","operationName":"SELECT","references":[{"refType":"CHILD_OF","spanID":"1"}],"startTime":1773064800010000,"duration":20000,"processID":"p1",
"tags":[{"key":"span.kind","value":"client"},{"key":"error","type":"bool","value":true},{"key":"db.system","value":"mysql"}]}],"processes":{"p1":{"serviceName":"web"}}}`
)

var traces = map[string]string{
	"OTLP":              `{"resourceSpans":[` + otlpBatch + `]}`,
	"OTLP lines":        `{"resourceSpans":[]}` + "\n" + `{"resourceSpans":[` + otlpBatch + `]}` + "\n",
	"Jaeger's API v3":   `{"result":{"resourceSpans":[` + otlpBatch + `]}}`,
	"Tempo":             `{"batches":[` + otlpBatch + `]}`,
	"Jaeger":            `{"data":[` + jaegerTrace + `],"total":0,"errors":null}`,
	"a trace as data":   `{"data":` + jaegerTrace + `}`,
	"one Jaeger trace":  jaegerTrace,
	"a list of Jaegers": `[` + jaegerTrace + `]`,
}

func TestTraceFormatsParseToEqualSpans(t *testing.T) {
	var expected []*measure.Span
	for name, text := range traces {
		file, err := readMeasurementText(text, measure.Options{})
		if err != nil || len(file.Spans) != 2 {
			t.Fatalf("%s: got %+v and error %v, expected 2 spans", name, file, err)
		}
		root, query := file.Spans[0], file.Spans[1]
		if root.End-root.Start != 50*ms || root.Kind != measure.Server || root.Service != "web" || root.Failed || root.Parent != 0 ||
			query.Parent != root.ID || query.Peer != "mysql" || !query.Failed || expected != nil && !reflect.DeepEqual(file.Spans, expected) {
			t.Errorf("%s: got spans %+v, expected a 50ms server span with a failed mysql child span, equal in all formats", name, file.Spans)
		}
		expected = file.Spans
	}
}

func TestReadRejectsTruncatedFiles(t *testing.T) {
	all := maps.Clone(loadTests)
	maps.Copy(all, summaries)
	maps.Copy(all, traces)
	all["gzipped"] = buildEncodingVariants("", loadTests["hey results"])["gzipped"]
	all["reply"] = histograms["rates"]
	all["scrape"] = scrape[:strings.Index(scrape, `{le="+Inf",path`)+20]
	all["vegeta results (CSV)"] = loadTests["vegeta results (CSV)"][:100]
	for name, text := range all {
		if _, err := readMeasurementText(text[:len(text)-12], measure.Options{}); !input.IsInvalid(err) || !strings.Contains(err.Error(), "truncated") {
			t.Errorf("%s: got error %v, expected an input error containing \"truncated\"", name, err)
		}
	}
}

var invalidInputs = map[string]string{
	"":                                                    "is empty",
	" \n\n":                                               "is empty",
	"service: {time: 10ms}\n":                             "has an unsupported format",
	"Time,rps\n2026-03-09 14:00:00,100\n":                 "has an unsupported format",
	`{"name":"shop"}`:                                     "has an unsupported format",
	"\x89PNG\r\n\x1a\n\x00\x00":                           "has an unsupported format",
	"Requests      [total, rate] 5, 1\n":                  "vegeta report -type=json",
	`<testResults version="1.2">`:                         "save the results as CSV",
	`{"data":[]}`:                                         "contains no traces",
	buildQueryReply("vector"):                             "no histogram buckets",
	encodeVegetaGob() + encodeVegetaGob():                 "pass each run as a separate file",
	"timeStamp,elapsed,success\n":                         "contains no requests",
	"timeStamp,elapsed\n1773064800001,4":                  "neither a success nor a responseCode",
	"timeStamp,elapsed,success\n1.77306E+12,4,true":       `f:2: "1.77306E+12" is not a timestamp`,
	"timeStamp,elapsed,success\n1773064800001,-4,true":    "expected a finite number of at least 0",
	"timeStamp,elapsed,success\n1773064800001,1,500,true": "more cells",
	"metric_name,timestamp,metric_value\niterations,1773064800,1\n": "no http_req_duration",
	`{"seq":0,"code":"200"}`:                                          `under the key "code"`,
	"id;latency_ms\n1;10,5\n2;1.500\n":                                "thousands or decimals",
	"le_ms;count\n1;900\n2;1.500\n":                                   "thousands or decimals",
	"x" + loadTests["vegeta results (CSV)"]:                           "f:1:",
	"latency\n10\n20\n":                                               "has no unit",
	"db_ms,total_ms\n1,2\n":                                           "(--metric for fit) to db_ms or total_ms",
	"Time,p99 latency (ms)\n14:00,210\n14:01,215\n":                   "percentiles or averages",
	"Time,avg_latency_ms\n14:00,21\n14:01,25\n":                       "percentiles or averages",
	"percentile,latency_ms\n50,21\n99,250\n":                          "percentiles or averages",
	"Name,Request Count,Median (ms)\n/a,900,40\n/b,20,70\n":           "percentiles or averages",
	"le_s;count\n0.01;50\n0.1;1.900\n":                                "the counts decrease",
	"upper_ms,count\n10,5\n20,9\n":                                    "cumulative or per-bucket",
	"# TYPE up gauge\nup 1\n":                                         "has no histogram",
	scrape + "rpc_seconds_bucket{le=\"+Inf\"} 1\n":                    "set metric",
	"a_seconds_bucket{le=\"1\"} 5\n":                                  `no bucket le="+Inf"`,
	"a_seconds_bucket{le=\"1\"} 0\na_seconds_bucket{le=\"+Inf\"} 5":   "above its highest bucket",
	"a_latency_bucket{le=\"500\"} 5\na_latency_bucket{le=\"+Inf\"} 5": "set unit",
}

func TestReadErrorsIdentifyInvalidInput(t *testing.T) {
	for text, expected := range invalidInputs {
		if _, err := readMeasurementText(text, measure.Options{}); !input.IsInvalid(err) || !strings.Contains(err.Error(), expected) {
			t.Errorf("%.60q: got %v, expected %q", text, err, expected)
		}
	}
}

func TestIsSupportedFormatRejectsScenariosAndRateExports(t *testing.T) {
	for _, text := range []string{
		"service: {time: 10ms, latency: 1ms}\n", "Time,rps\n2026-03-09 14:00:00,100\n", `{"scenario":{},"strategies":[{"metrics":{}}]}`,
		buildQueryReply("matrix", `{"metric":{"job":"api"},"values":[[1,"2"]]}`),
	} {
		if measure.IsSupportedFormat([]byte(text)) {
			t.Errorf("IsSupportedFormat(%q): got true, expected false", text)
		}
	}
}

// fuzzReadInvariants asserts that Read returns either an input error or a File with the invariants that package fit requires.
func fuzzReadInvariants(f *testing.F, seeds ...string) {
	f.Helper()
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, err := readMeasurementText(text, measure.Options{})
		switch {
		case err != nil && !input.IsInvalid(err):
			t.Fatalf("got error %v, expected an input error", err)
		case err != nil:
		case file.Times != nil:
			points, _ := file.Times.ComputeDistribution(quantile.NamedProbabilities)
			for i, p := range points[1:] {
				if p.Probability-points[i].Probability < quantile.MinGap || p.Probability > 1 || p.Time < points[i].Time {
					t.Fatalf("got points %v, expected increasing probabilities up to 1 and non-decreasing times", points)
				}
			}
		case file.LoadTest != nil:
			if test := file.LoadTest; len(test.Requests) == 0 && test.Summary == nil || slices.ContainsFunc(test.Requests, func(r measure.Request) bool { return r.Latency < 0 }) {
				t.Fatalf("got load test %+v, expected a summary or requests with non-negative latencies", test)
			}
		case len(file.Spans) == 0 || slices.ContainsFunc(file.Spans, func(s *measure.Span) bool { return s.End < s.Start }):
			t.Fatalf("got spans %+v, expected at least 1 span and End >= Start in each", file.Spans)
		}
	})
}

func FuzzVegeta(f *testing.F) {
	fuzzReadInvariants(f, encodeVegetaGob(), loadTests["vegeta results (CSV)"], loadTests["vegeta results (JSON)"], summaries["vegeta"])
}

func FuzzK6(f *testing.F) {
	fuzzReadInvariants(f, loadTests["k6 results (CSV)"], loadTests["k6 results (JSON)"], summaries["k6, exported"], summaries["k6, handleSummary"])
}

func FuzzJMeter(f *testing.F) { fuzzReadInvariants(f, loadTests["JMeter results"]) }

func FuzzHey(f *testing.F) { fuzzReadInvariants(f, loadTests["hey results"]) }

func FuzzHistograms(f *testing.F) { fuzzReadInvariants(f, slices.Sorted(maps.Values(histograms))...) }

func FuzzSamples(f *testing.F) { fuzzReadInvariants(f, slices.Sorted(maps.Keys(samples))...) }

func FuzzTraces(f *testing.F) { fuzzReadInvariants(f, slices.Sorted(maps.Values(traces))...) }
