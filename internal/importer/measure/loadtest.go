package measure

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"time"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/engine/quantile"
	"example.com/retrystorm/sim"
)

// Outcome is the result category of a load test request.
type Outcome uint8

// Values of Outcome, by HTTP status or transport error.
const (
	OK        Outcome = iota
	Refused           // 429, 503, or a connection that failed
	Failed            // any other 5xx, or a failed assertion
	Permanent         // any other 4xx
	TimedOut          // 408, 504, or a client-side timeout
	Outcomes          // the number of outcomes
)

// Request is one request of a load test.
type Request struct {
	Start   time.Duration // Unix time, or offset from the start of the load test
	Latency time.Duration
	Users   int32 // concurrent threads or virtual users; 0 if not reported
	Outcome Outcome
}

// ComputeEndTime returns r.Start + r.Latency.
func (r Request) ComputeEndTime() time.Duration { return r.Start + r.Latency }

// Load is the load model that a file declares.
type Load uint8

// Values of Load: unspecified, open-loop or closed-loop.
const (
	Unstated Load = iota
	Open          // requests start on a schedule, independent of responses
	Closed        // each user waits for a response before its next request
)

// LoadTest contains the results of a load test. Either Requests or Summary is set.
type LoadTest struct {
	Requests []Request // sorted by Start
	Summary  *Summary
	Load     Load
	// Resolution is the timestamp granularity, or 0 if that is below 0.1 ms.
	Resolution time.Duration
	// OmitsTimeouts is true if the load generator does not record requests without a response.
	OmitsTimeouts bool
}

// Summary contains the aggregate statistics of one load test.
type Summary struct {
	Counts   [Outcomes]float64
	Duration time.Duration // period in which requests started
	Wait     time.Duration // from the end of Duration to the last response
	Users    float64       // mean; 0 if not reported
	Timeout  time.Duration // client timeout; 0 if no request timed out
	// Mean and Points are the mean and quantiles of the latency of served requests. Points may be empty.
	Mean   time.Duration
	Points []quantile.Point
	// Varied is true if the user count was not constant during the load test.
	Varied bool
}

var timeoutText = regexp.MustCompile(`(?i)timeout|timed out|deadline exceeded`)

// classifyOutcome maps an HTTP status (0 without a response) and the tool's errorText to an Outcome.
func classifyOutcome(status int, errorText string) Outcome {
	switch {
	case status == 408 || status == 504 || status < 400 && errorText != "" && timeoutText.MatchString(errorText):
		return TimedOut
	case status == 0 || status == 429 || status == 503:
		return Refused
	case status >= 500 || status < 400 && errorText != "":
		return Failed
	case status >= 400:
		return Permanent
	}
	return OK
}

func convertToDuration(value float64, unit time.Duration) (time.Duration, error) {
	ns := value * float64(unit)
	if !(ns >= 0 && ns <= float64(sim.MaxDuration)) {
		return 0, input.Errorf("the time %g is out of range, expected a duration from 0 to 1 year", value)
	}
	return time.Duration(math.Round(ns)), nil
}

func (t *LoadTest) addRequest(r Request) error {
	const latestStart = 4e9 * time.Second
	if err := requestLimit.checkItemCount(len(t.Requests) + 1); err != nil {
		return err
	}
	if r.Latency < 0 || r.Latency > sim.MaxDuration {
		return input.Errorf("request %d has latency %s, expected a duration from 0 to 1 year", len(t.Requests)+1, r.Latency)
	}
	if r.Start < -sim.MaxDuration || r.Start > latestStart {
		return input.Errorf("request %d has Unix timestamp %.0f s, expected a value from %.0f to %.0f",
			len(t.Requests)+1, r.Start.Seconds(), -sim.MaxDuration.Seconds(), latestStart.Seconds())
	}
	t.Requests = append(t.Requests, r)
	return nil
}

// finalizeRequests sorts the requests and stores t in file. If stampedAtEnd is set, it first converts each Start from an end time.
func (t *LoadTest) finalizeRequests(file *File, stampedAtEnd bool) error {
	if len(t.Requests) == 0 {
		return input.Errorf("contains no requests, expected at least 1 result record")
	}
	compareStartTimes := func(a, b Request) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.Latency, b.Latency))
	}
	for _, step := range []time.Duration{100 * time.Microsecond, time.Millisecond, time.Second} {
		if !slices.ContainsFunc(t.Requests, func(r Request) bool { return r.Start%step != 0 }) {
			t.Resolution = step
		}
	}
	if t.Resolution == time.Second {
		t.interpolateTimestamps()
	}
	if stampedAtEnd {
		for i := range t.Requests {
			t.Requests[i].Start -= t.Requests[i].Latency
		}
	}
	slices.SortFunc(t.Requests, compareStartTimes)
	file.LoadTest = t
	return nil
}

// interpolateTimestamps distributes the Start values of t.Requests uniformly within each second. The first and last seconds are
// partial, so they use the interval of the adjacent second.
func (t *LoadTest) interpolateTimestamps() {
	total, seen := map[time.Duration]int{}, map[time.Duration]int{}
	for _, r := range t.Requests {
		total[r.Start]++
	}
	seconds := slices.Sorted(maps.Keys(total))
	first, last := seconds[0], seconds[len(seconds)-1]
	seen[first] = max(0, total[first+time.Second]-total[first])
	total[first] += seen[first]
	total[last] = max(total[last], total[last-time.Second])
	for i, r := range t.Requests {
		t.Requests[i].Start += time.Duration(float64(time.Second) * float64(seen[r.Start]) / float64(total[r.Start]))
		seen[r.Start]++
	}
}

// validate sorts Points, and returns an error if a count or a duration is out of range.
func (s *Summary) validate() error {
	var total float64
	for _, n := range s.Counts {
		if !(n >= 0) {
			return input.Errorf("has a request count of %g, expected at least 0", n)
		}
		total += n
	}
	isValidDuration := func(d time.Duration) bool { return d >= 0 && d <= sim.MaxDuration }
	switch {
	case total < 2 || total > 1e12:
		return input.Errorf("has a request count of %g, expected at least 2 requests and at most 1e12", total)
	case s.Duration <= 0:
		return input.Errorf("has a test duration of %s, expected a positive duration", s.Duration)
	case !(s.Users >= 0 && s.Users <= sim.MaxClients):
		return input.Errorf("has a user count of %g, expected a value from 0 to %d", s.Users, sim.MaxClients)
	case !isValidDuration(s.Duration) || !isValidDuration(s.Wait) || !isValidDuration(s.Mean) || !isValidDuration(s.Timeout):
		return input.Errorf("has duration %s, wait %s, mean latency %s and timeout %s, expected each to be from 0 to 1 year",
			s.Duration, s.Wait, s.Mean, s.Timeout)
	}
	slices.SortFunc(s.Points, func(a, b quantile.Point) int { return cmp.Compare(a.Probability, b.Probability) })
	s.Points = slices.CompactFunc(s.Points, func(a, b quantile.Point) bool { return math.Abs(b.Probability-a.Probability) < quantile.MinGap })
	for i, p := range s.Points {
		if !isValidDuration(p.Time) || i > 0 && p.Time < s.Points[i-1].Time {
			return input.Errorf("has latency %s at quantile %g, expected non-decreasing percentiles from 0 to 1 year", p.Time, p.Probability)
		}
	}
	return nil
}
