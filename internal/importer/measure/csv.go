package measure

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"example.com/retrystorm/internal/config/input"
)

// detectCSVFormat returns the load-test CSV format that matches head, or nil.
func detectCSVFormat(head []byte) *format {
	for _, f := range []struct {
		name   string
		accept func([]string) bool
		read   func(*csvTable, *source, *File, Options) error
	}{
		{"k6 results (CSV)", newHeaderMatcher("metric_name", "timestamp", "metric_value"), (*csvTable).readK6Results},
		{"JMeter results", newHeaderMatcher("timeStamp", "elapsed"), (*csvTable).readJMeterResults},
		{"hey results", newHeaderMatcher("response-time", "DNS+dialup"), (*csvTable).readHeyResults},
		{"vegeta results (CSV)", isVegetaRow, (*csvTable).readVegetaResults},
	} {
		if t := findCSVTable(head, f.accept); t != nil {
			return &format{f.name, func(src *source, file *File, opts Options) error { return f.read(t, src, file, opts) }}
		}
	}
	return nil
}

// subSample matches the JMeter label of a redirect or an embedded resource, whose latency is included in its parent sample.
var subSample = regexp.MustCompile(`^(.*?)(-\d+)+$`)

func (t *csvTable) readJMeterResults(src *source, file *File, _ Options) error {
	const maxLabels = 100_000
	start := t.findColumn("timeStamp")
	elapsed := t.findColumn("elapsed")
	success := t.findColumn("success")
	threads := t.findColumn("allThreads")
	label := t.findColumn("label")
	code := t.findColumn("responseCode")
	message := t.findColumn("responseMessage")
	if success < 0 && code < 0 {
		return newLineError(t.line, "has neither a success nor a responseCode column, expected one of them to identify failed requests")
	}
	test := &LoadTest{}
	labels := map[string]bool{}
	err := t.forEachRow(src, true, 1+max(start, elapsed, success, threads, code), func(r *row) {
		// Skip the row of a transaction controller, because it aggregates requests that have separate rows.
		if strings.HasPrefix(r.readText(message), "Number of samples in transaction") {
			return
		}
		if name := r.readText(label); !labels[name] {
			if parent := subSample.FindStringSubmatch(name); parent != nil && labels[parent[1]] {
				return
			}
			if len(labels) < maxLabels {
				labels[strings.Clone(name)] = true
			}
		}
		request := Request{Start: r.readTimestamp(start), Latency: r.convertToDuration(r.readInteger(elapsed), time.Millisecond)}
		if threads >= 0 {
			request.Users = int32(min(r.readInteger(threads), 1e9))
		}
		// Without a response, responseCode is an exception class name.
		status, _ := strconv.Atoi(r.readText(code))
		request.Outcome = classifyOutcome(status, "")
		if status == 0 {
			request.Outcome = classifyOutcome(status, r.readText(code)+r.readText(message))
		}
		if success >= 0 {
			succeeded, err := strconv.ParseBool(r.readText(success))
			if err != nil {
				succeeded, err = input.ParseBool(r.readText(success))
				r.recordError(err)
			}
			if succeeded {
				request.Outcome = OK
			} else if request.Outcome == OK || code < 0 {
				request.Outcome = Failed
			}
		}
		r.recordError(test.addRequest(request))
	})
	if err != nil {
		return err
	}
	return test.finalizeRequests(file, false)
}

func (t *csvTable) readHeyResults(src *source, file *File, _ Options) error {
	latency := t.findColumn("response-time")
	status := t.findColumn("status-code")
	offset := t.findColumn("offset")
	if status < 0 || offset < 0 {
		return newLineError(t.line, "has the columns %.200q, expected both status-code and offset: upgrade hey", t.first)
	}
	test := &LoadTest{Load: Closed, OmitsTimeouts: true}
	// Offsets restart at zero in an appended run, so base adds 24 hours per run.
	var base time.Duration
	err := t.forEachRow(src, true, 1+max(latency, status, offset), func(r *row) {
		if r.afterHeader && len(test.Requests) > 0 {
			base += 24 * time.Hour
		}
		r.recordError(test.addRequest(Request{
			Start:   base + r.convertToDuration(r.readNumber(offset), time.Second),
			Latency: r.convertToDuration(r.readNumber(latency), time.Second),
			Outcome: classifyOutcome(int(r.readInteger(status)), ""),
		}))
	})
	if err != nil {
		return err
	}
	return test.finalizeRequests(file, false)
}
