// Package measure parses load test results, latency histograms, latency samples and traces. It detects the format from the
// content, and streams large files.
package measure

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"regexp"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"example.com/retrystorm/internal/config/input"
)

// headBytes is the length of the prefix used for format detection.
const headBytes = 256 << 10

// File is a parsed file. Exactly one of LoadTest, Times and Spans is set.
type File struct {
	Name   string
	Format string // display name, such as "vegeta results (CSV)"

	LoadTest *LoadTest
	Times    *Times
	Spans    []*Span
}

// Options select the latency series of a histogram or a table of samples.
type Options struct {
	// Metric is a histogram name with an optional label selector, or a column name.
	Metric string
	// Unit is the time unit of values that have no unit in the file.
	Unit time.Duration
}

// Read parses the content of r, which may be gzipped. name is the file name in error messages, and opts selects the latency
// series. Every returned error is an [*input.Error].
func Read(name string, r io.Reader, opts Options) (*File, error) {
	file := &File{Name: name}
	src, err := newSource(r)
	if err == nil {
		err = src.readFile(file, opts)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = input.Errorf("is truncated: unexpected EOF inside a record. Copy the file again after the program that writes it has exited")
	}
	if err != nil {
		return nil, input.WrapWithFile(name, err)
	}
	return file, nil
}

// IsSupportedFormat reports whether the prefix of data matches a load test, Prometheus histogram or trace format.
func IsSupportedFormat(data []byte) bool {
	src, err := newSource(bytes.NewReader(data))
	return err == nil && src.detectFormat() != nil
}

// source reads the decompressed content of a file. Text is decoded to UTF-8.
type source struct {
	*bufio.Reader
	head  []byte
	limit *recordLimit
}

// recordLimit is an io.Reader that returns an error when bytesRead exceeds maxRecordBytes.
type recordLimit struct {
	io.Reader
	bytesRead int
}

func (l *recordLimit) Read(p []byte) (int, error) {
	if maxBytes := input.ClampToMemory(maxRecordBytes, recordCopyCount); l.bytesRead > maxBytes {
		return 0, input.Errorf("has a row or a JSON value larger than the limit of %d MB", maxBytes/input.MB)
	}
	n, err := l.Reader.Read(p)
	l.bytesRead += n
	return n, err
}

// resetRecordLimit sets s.limit.bytesRead to 0. Call it after each record.
func (s *source) resetRecordLimit() { s.limit.bytesRead = 0 }

func newSource(r io.Reader) (*source, error) {
	raw := bufio.NewReader(r)
	r = raw
	if magic, _ := raw.Peek(2); string(magic) == "\x1f\x8b" {
		var err error
		if r, err = gzip.NewReader(raw); err != nil {
			return nil, err
		}
	}
	src := &source{limit: &recordLimit{Reader: transform.NewReader(r, unicode.BOMOverride(transform.Nop))}}
	src.Reader = bufio.NewReaderSize(src.limit, headBytes)
	head, err := src.Peek(headBytes)
	src.head = bytes.Clone(head)
	if !isVegetaGob(head) && bytes.Contains(head, []byte("\r")) && !bytes.Contains(head, []byte("\n")) {
		// Excel for Mac uses CR without LF as the line terminator.
		src.head = bytes.ReplaceAll(head, []byte("\r"), []byte("\n"))
		src.Reader = bufio.NewReader(transform.NewReader(src.Reader, runes.Map(func(r rune) rune {
			if r == '\r' {
				return '\n'
			}
			return r
		})))
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) && len(head) > 0 {
		// Peek has consumed the error, and the next read returns it again.
		err = nil
	}
	return src, err
}

// format pairs the display name of a file format with its parser.
type format struct {
	name string
	read func(src *source, file *File, opts Options) error
}

var (
	jsonStart = regexp.MustCompile(`^\s*(\[\s*)?\{`)
	// jsonFormats maps each JSON format to keys that are unique to it.
	jsonFormats = []struct {
		key *regexp.Regexp
		format
	}{
		{regexp.MustCompile(`"(resourceSpans|scopeSpans|instrumentationLibrarySpans)"\s*:`), format{"traces (OTLP JSON)", readTraces}},
		{regexp.MustCompile(`"spanID"\s*:`), format{"traces (Jaeger JSON)", readTraces}},
		{regexp.MustCompile(`"latencies"\s*:\s*\{`), format{"vegeta report", readVegetaReport}},
		{regexp.MustCompile(`"(bytes_out|seq)"\s*:\s*\d`), format{"vegeta results (JSON)", readVegetaJSON}},
		{regexp.MustCompile(`"type"\s*:\s*"(Point|Metric)"\s*,\s*"(data|metric)"|"metric"\s*:\s*"http_req`), format{"k6 results (JSON)", readK6JSON}},
		{regexp.MustCompile(`"(root_group|http_req_duration)"\s*:`), format{"k6 summary", readK6Summary}},
		{regexp.MustCompile(`"le"\s*:\s*"`), format{"Prometheus query", readQueryReply}},
	}
	scrapeLine = regexp.MustCompile(`(?m)^(# TYPE \S+ (counter|gauge|histogram|summary|untyped)\s*$|[\w:]+_bucket\{)`)
)

// detectFormat returns the format that matches s.head, or nil.
func (s *source) detectFormat() *format {
	if isVegetaGob(s.head) {
		return &format{"vegeta results (binary)", readVegetaGob}
	}
	if jsonStart.Match(s.head) {
		for _, f := range jsonFormats {
			if f.key.Match(s.head) {
				return &f.format
			}
		}
		return nil
	}
	if f := detectCSVFormat(s.head); f != nil {
		return f
	}
	if scrapeLine.Match(s.head) {
		return &format{"Prometheus scrape", readScrape}
	}
	return nil
}

const knownFormats = "the results of vegeta, k6, JMeter (CSV) or hey (CSV), a Prometheus histogram, a column of latencies, or traces in OTLP or Jaeger JSON"

// unsupportedFormats lists load generator and query outputs that lack required data, each with its error message.
var unsupportedFormats = []struct {
	text   *regexp.Regexp
	advice string
}{
	{regexp.MustCompile(`(?m)^Requests\s+\[total`), "is a vegeta text report, expected raw vegeta results or the output of vegeta report -type=json"},
	{regexp.MustCompile(`Response time histogram:`), "is a hey text summary, expected CSV: run hey with -o csv"},
	{regexp.MustCompile(`http_req_duration\.{3}`), "is a k6 text summary, expected JSON or CSV: run k6 with --out json=results.json"},
	{regexp.MustCompile(`<testResults`), "is JMeter XML: save the results as CSV, with jmeter.save.saveservice.output_format=csv"},
	{regexp.MustCompile(`"status"\s*:\s*"error"`), "is a query response with status \"error\", expected \"success\": correct the query and export again"},
	{regexp.MustCompile(`"resultType"`), "is a Prometheus reply with no histogram buckets: query sum by (le) (rate(NAME_bucket[5m]))"},
	{regexp.MustCompile(`"data"\s*:\s*(\[\s*\]|null)`), "contains no traces: widen the search, and export again"},
}

func (s *source) readFile(file *File, opts Options) error {
	if f := s.detectFormat(); f != nil {
		file.Format = f.name
		return f.read(s, file, opts)
	}
	if len(bytes.TrimSpace(s.head)) == 0 {
		return input.Errorf("is empty, expected %s", knownFormats)
	}
	for _, unsupported := range unsupportedFormats {
		if unsupported.text.Match(s.head) {
			return input.Errorf("%s", unsupported.advice)
		}
	}
	if jsonStart.Match(s.head) {
		if err := forEachJSONRecord(s, func(*struct{}) error { return nil }); err != nil {
			return err
		}
	} else if table := findCSVTable(s.head, newLatencyHeaderMatcher(opts)); table != nil {
		return table.readLatencies(s, file, opts)
	}
	return input.Errorf("has an unsupported format, expected %s", knownFormats)
}

func newLineError(line int, format string, args ...any) error {
	err, _ := errors.AsType[*input.Error](input.Errorf(format, args...))
	err.Line = line
	return err
}
