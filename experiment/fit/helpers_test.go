package fit_test

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/retrystorm/experiment/fit"
	"example.com/retrystorm/scenarios"
)

// server models a worker pool with a FIFO queue, independently of the simulator. Times are in seconds.
type server struct {
	workers  int
	mean     float64
	limit    int     // maximum in-flight count; 0 is unlimited
	status   int     // HTTP status of a refusal; 0 means 503
	rate     float64 // token bucket refill rate; 0 disables the rate limit
	errors   float64
	timeout  float64 // client timeout; 0 disables it
	thrashes bool    // service time grows with the queue length

	rng            *rand.Rand
	free, inFlight []float64
	tokens, filled float64
	results        []result
}

type result struct {
	start, latency float64
	status, users  int
}

// serveRequest processes a request that arrives at now, and returns the time of its response.
func (s *server) serveRequest(now float64, users int) float64 {
	if s.rng == nil {
		s.rng = rand.New(rand.NewPCG(1, 1))
	}
	if s.free == nil {
		s.free = make([]float64, s.workers)
		s.tokens, s.filled = 10, now
	}
	s.inFlight = slices.DeleteFunc(s.inFlight, func(end float64) bool { return end <= now })
	s.tokens = min(10, s.tokens+(now-s.filled)*s.rate)
	s.filled = now
	r := result{start: now, latency: 0.0005, status: cmp.Or(s.status, 503), users: users}
	if (s.limit == 0 || len(s.inFlight) < s.limit) && (s.rate == 0 || s.tokens >= 1) {
		s.tokens--
		work := s.mean * (0.5 + 0.5*s.rng.ExpFloat64())
		if s.thrashes {
			work *= 1 + float64(max(0, len(s.inFlight)-s.workers))/100
		}
		worker := slices.Index(s.free, slices.Min(s.free))
		s.free[worker] = max(now, s.free[worker]) + work
		s.inFlight = append(s.inFlight, s.free[worker])
		r.latency, r.status = s.free[worker]-now, 200
		if s.rng.Float64() < s.errors {
			r.status = 500
		}
	}
	if s.timeout > 0 && r.latency > s.timeout {
		r.latency, r.status = s.timeout, 0
	}
	s.results = append(s.results, r)
	return now + r.latency
}

// drainResults returns and clears s.results, and resets the workers to idle.
func (s *server) drainResults() []result {
	results := s.results
	s.results, s.free, s.inFlight = nil, nil, nil
	return results
}

// runOpenLoop sends requests at each of rates for seconds, with periodic or Poisson arrivals.
func (s *server) runOpenLoop(poisson bool, seconds float64, rates ...float64) []result {
	arrivals := rand.New(rand.NewPCG(2, uint64(rates[0])))
	for now := 0.0; now < seconds*float64(len(rates)); {
		s.serveRequest(now, 0)
		gap := 1 / rates[int(now/seconds)]
		if poisson {
			gap *= arrivals.ExpFloat64()
		}
		now += gap
	}
	return s.drainResults()
}

// runClosedLoop runs a closed-loop load at each of the increasing counts in users for seconds. think is the think time in
// seconds.
func (s *server) runClosedLoop(think, seconds float64, users ...int) []result {
	var next []float64
	for step, n := range users {
		for len(next) < n {
			next = append(next, float64(step)*seconds+float64(len(next))*(think+0.01)/float64(n))
		}
		for slices.Min(next) < float64(step+1)*seconds {
			user := slices.Index(next, slices.Min(next))
			next[user] = s.serveRequest(next[user], n) + think + 0.0002
		}
	}
	return s.drainResults()
}

var epoch = time.Date(2026, 3, 9, 14, 0, 0, 123_456_789, time.UTC)

func convertToTimestamp(seconds float64) time.Time { return epoch.Add(time.Duration(seconds * 1e9)) }

func (r result) formatError() string {
	return map[int]string{0: "request timeout", 500: "500 Internal Server Error"}[r.status]
}

// sortResultsByEndTime returns results sorted by end time, the output order of load testing tools.
func sortResultsByEndTime(results []result) []result {
	return slices.SortedStableFunc(slices.Values(results), func(a, b result) int { return cmp.Compare(a.start+a.latency, b.start+b.latency) })
}

func formatLines(header string, results []result, line func(result) string) string {
	text := strings.Builder{}
	text.WriteString(header)
	for _, r := range sortResultsByEndTime(results) {
		text.WriteString(line(r) + "\n")
	}
	return text.String()
}

func formatVegetaCSV(results []result) string {
	return formatLines("", results, func(r result) string {
		return fmt.Sprintf("%d,%d,%.0f,0,0,%s,,,0,GET,http://localhost/,", convertToTimestamp(r.start).UnixNano(), r.status, r.latency*1e9, r.formatError())
	})
}

func formatVegetaJSON(results []result) string {
	return formatLines("", results, func(r result) string {
		return fmt.Sprintf(`{"attack":"","seq":0,"code":%d,"timestamp":%q,"latency":%.0f,"bytes_out":0,"bytes_in":2,"error":%q,"body":"b2s=","method":"GET",`+
			`"url":"http://localhost/","headers":{"Content-Length":["2"],"Content-Type":["text/plain"],"Date":["Mon, 09 Mar 2026 14:00:00 GMT"]}}`,
			r.status, convertToTimestamp(r.start).Format(time.RFC3339Nano), r.latency*1e9, r.formatError())
	})
}

func formatHeyCSV(results []result) string {
	return formatLines("response-time,DNS+dialup,DNS,Request-write,Response-delay,Response-read,status-code,offset\n", results, func(r result) string {
		return fmt.Sprintf("%.4f,0.0000,0.0000,0.0000,%.4[1]f,0.0000,%d,%.4f", r.latency, r.status, r.start)
	})
}

func formatJMeterCSV(results []result) string {
	return formatLines("timeStamp,elapsed,label,responseCode,responseMessage,threadName,success,grpThreads,allThreads\n", results, func(r result) string {
		start := convertToTimestamp(r.start).UnixMilli()
		return fmt.Sprintf("%d,%d,GET,%d,,Group 1-1,%v,%d,%[5]d", start, convertToTimestamp(r.start+r.latency).UnixMilli()-start, r.status, r.status == 200, r.users)
	})
}

func formatK6CSV(results []result) string {
	return formatLines("metric_name,timestamp,metric_value,error,expected_response,status\n", results, func(r result) string {
		return fmt.Sprintf("vus,%d,%d,,,\nhttp_req_duration,%[1]d,%[3]f,%s,%v,%d", convertToTimestamp(r.start+r.latency).Unix(), r.users, r.latency*1000, r.formatError(), r.status == 200, r.status)
	})
}

func formatK6JSON(results []result) string {
	return formatLines("", results, func(r result) string {
		return fmt.Sprintf(`{"metric":"vus","type":"Point","data":{"time":%q,"value":%d,"tags":null}}`+"\n"+
			`{"metric":"http_req_duration","type":"Point","data":{"time":%[1]q,"value":%[3]f,"tags":{"status":"%d"}}}`,
			convertToTimestamp(r.start+r.latency).Format(time.RFC3339Nano), r.users, r.latency*1000, r.status)
	})
}

func formatK6Summary(results []result) string {
	var latencies []float64
	var sum, end float64
	for _, r := range results {
		end = max(end, r.start+r.latency)
		if r.status == 200 {
			latencies = append(latencies, r.latency*1000)
			sum += r.latency * 1000
		}
	}
	slices.Sort(latencies)
	n := len(latencies)
	return fmt.Sprintf(`{"metrics":{"http_reqs":{"count":%d,"rate":%f},"http_req_failed":{"passes":%d},"vus":{"min":%d,"max":%[4]d},`+
		`"http_req_duration":{"avg":%f,"min":%f,"med":%f,"p(95)":%f,"max":%f}}}`,
		len(results), float64(len(results))/end, len(results)-n, results[0].users, sum/float64(n), latencies[0], latencies[n/2], latencies[n*95/100], latencies[n-1])
}

func newFiles(texts ...string) (all []fit.File) {
	for i, text := range texts {
		all = append(all, fit.File{Name: fmt.Sprint("file", i), Reader: bytes.NewReader([]byte(text))})
	}
	return all
}

// runFit fits the file contents in texts, and returns the result and its parsed scenario.
func runFit(t *testing.T, texts ...string) (*fit.Result, *scenarios.Scenario) {
	t.Helper()
	r, err := fit.Run(t.Context(), newFiles(texts...), fit.Options{})
	if err != nil {
		t.Fatal(err)
	}
	sc, err := scenarios.Parse("fitted.yaml", []byte(r.Scenario), scenarios.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(r.Scenario, r.Warnings)
			for _, l := range r.Levels {
				t.Logf("%.1f/s, %d users, held out %v: measured %.3g, simulated %.3g: %v", l.Offered, l.Users, l.HeldOut, l.Measured, l.Simulated, l.MismatchedMetrics)
			}
		}
	})
	return r, sc
}

func assertWithinTolerance(t *testing.T, name string, got, expected, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-expected) <= tolerance*expected) {
		t.Errorf("%s is %.4g, expected %.4g within %.0f%%", name, got, expected, 100*tolerance)
	}
}
