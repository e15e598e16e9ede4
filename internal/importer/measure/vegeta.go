package measure

import (
	"bytes"
	"encoding/gob"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"time"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/engine/quantile"
)

// vegetaResult is the subset of vegeta's Result that is read. gob requires the same field names.
type vegetaResult struct {
	Code      uint16        `json:"code"`
	Timestamp time.Time     `json:"timestamp"`
	Latency   time.Duration `json:"latency"`
	Error     string        `json:"error"`
}

func (t *LoadTest) addVegetaResult(r *vegetaResult) error {
	if r.Timestamp.IsZero() {
		return input.Errorf("result %d has no timestamp", len(t.Requests)+1)
	}
	return t.addRequest(Request{Start: time.Duration(r.Timestamp.UnixNano()), Latency: r.Latency, Outcome: classifyOutcome(int(r.Code), r.Error)})
}

// isVegetaGob reports whether head starts with the gob definition of the type Result.
func isVegetaGob(head []byte) bool {
	return bytes.Contains(head[:min(len(head), 32)], []byte("\x03\x01\x01\x06Result\x01"))
}

func readVegetaGob(src *source, file *File, _ Options) error {
	test := &LoadTest{}
	decoder := gob.NewDecoder(src)
	for {
		var result vegetaResult
		err := decoder.Decode(&result)
		switch {
		case errors.Is(err, io.EOF):
			return test.finalizeRequests(file, false)
		case errors.Is(err, io.ErrUnexpectedEOF):
			return err
		case err != nil:
			return input.Errorf("is corrupt after %d results (%v). If the file concatenates several runs, pass each run as a separate file", len(test.Requests), err)
		}
		if err := test.addVegetaResult(&result); err != nil {
			return err
		}
		src.resetRecordLimit()
	}
}

func readVegetaJSON(src *source, file *File, _ Options) error {
	test := &LoadTest{}
	if err := forEachJSONRecord(src, test.addVegetaResult); err != nil {
		return err
	}
	return test.finalizeRequests(file, false)
}

// Column indices and min column count of the vegeta CSV format, which has no header.
const (
	vegetaTimestamp = 0
	vegetaCode      = 1
	vegetaLatency   = 2
	vegetaError     = 5
	vegetaColumns   = 9 // min column count; current versions write 12
)

var (
	epochNanoseconds = regexp.MustCompile(`^(\d{18,19}|\d[.,]\d+E\+1[78])$`)
	statusCode       = regexp.MustCompile(`^(0|[1-5]\d\d)$`)
)

func isVegetaRow(fields []string) bool {
	return len(fields) >= vegetaColumns && epochNanoseconds.MatchString(fields[vegetaTimestamp]) && statusCode.MatchString(fields[vegetaCode])
}

func (t *csvTable) readVegetaResults(src *source, file *File, _ Options) error {
	test := &LoadTest{}
	err := t.forEachRow(src, false, vegetaColumns, func(r *row) {
		r.recordError(test.addRequest(Request{
			Start:   r.readTimestamp(vegetaTimestamp),
			Latency: r.convertToDuration(r.readInteger(vegetaLatency), time.Nanosecond),
			Outcome: classifyOutcome(int(r.readInteger(vegetaCode)), r.readText(vegetaError)),
		}))
	})
	if err != nil {
		return err
	}
	return test.finalizeRequests(file, false)
}

// vegetaReport is the output of vegeta report -type=json.
type vegetaReport struct {
	Latencies      map[string]time.Duration
	Duration, Wait time.Duration
	StatusCodes    map[string]float64 `json:"status_codes"`
	Errors         []string
}

func readVegetaReport(src *source, file *File, _ Options) error {
	// With -every, reports are cumulative, so use the last one.
	var report vegetaReport
	if err := forEachJSONRecord(src, func(r *vegetaReport) error { report = *r; return nil }); err != nil {
		return err
	}
	s := &Summary{Duration: report.Duration, Wait: report.Wait}
	var errorText string
	if slices.ContainsFunc(report.Errors, func(text string) bool { return timeoutText.MatchString(text) && !startsWithDigit(text) }) {
		errorText = "timeout"
	}
	for code, n := range report.StatusCodes {
		status, err := strconv.Atoi(code)
		if err != nil {
			return input.Errorf("status_codes has the key %s, expected an integer", input.Quote(code))
		}
		if status == 0 {
			s.Counts[classifyOutcome(status, errorText)] += n
		} else {
			s.Counts[classifyOutcome(status, "")] += n
		}
	}
	// The latencies include all requests. Assume zero latency for refusals and the maximum for timeouts.
	served := s.Counts[OK] + s.Counts[Failed] + s.Counts[Permanent]
	unserved := s.Counts[Refused] + s.Counts[TimedOut]
	if s.Counts[TimedOut] > 0 {
		s.Timeout = report.Latencies["max"]
	}
	if served > 0 {
		total := float64(report.Latencies["mean"])*(served+unserved) - s.Counts[TimedOut]*float64(s.Timeout)
		s.Mean = time.Duration(max(0, total) / served)
	}
	if s.Counts[TimedOut] <= served/1000 && s.Counts[Refused] <= served/20 {
		for name, fraction := range map[string]float64{"min": 0, "50th": 0.5, "90th": 0.9, "95th": 0.95, "99th": 0.99, "max": 1} {
			if latency, ok := report.Latencies[name]; ok {
				s.Points = append(s.Points, quantile.Point{Probability: fraction, Time: latency})
			}
		}
	}
	file.LoadTest = &LoadTest{Summary: s, Load: Open}
	return s.validate()
}

func startsWithDigit(text string) bool { return text != "" && text[0] >= '0' && text[0] <= '9' }
