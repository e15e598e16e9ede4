package measure

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/sim"
)

// SpanKind is the role of a span in a call.
type SpanKind uint8

// Values of SpanKind, which follow the OpenTelemetry span kinds.
const (
	Internal SpanKind = iota
	Server
	Client
	Async // a producer or a consumer of a message, or a span that only follows from its parent
)

// Span is one span of a trace. Trace, ID and Parent are hashes of the IDs, and Parent is 0 for a root span.
type Span struct {
	Trace, ID, Parent uint64
	Start, End        time.Duration // Unix time
	*Labels
}

// Labels contains the interned fields of a Span. Spans with equal fields reference one value, which must not be mutated.
type Labels struct {
	Service, Name string
	Peer          string // remote service of a client span
	Kind          SpanKind
	Failed        bool
}

func hashID(id string) uint64 {
	if strings.Trim(id, "0") == "" {
		return 0
	}
	h := fnv.New64a()
	h.Write([]byte(strings.ToLower(strings.TrimLeft(id, "0"))))
	return h.Sum64()
}

// scalar is a JSON string, number or boolean as text. OTLP encodes 64-bit integers and enums as either strings or numbers.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		if !slices.Contains(data, '\\') && utf8.Valid(data) { // The fast path: no escape sequence to decode.
			*s = scalar(data[1 : len(data)-1])
			return nil
		}
		return json.Unmarshal(data, (*string)(s))
	}
	// OTLP wraps an attribute's value in an object that names its type.
	if data[0] == '{' {
		var typed struct{ StringValue, IntValue, BoolValue scalar }
		err := json.Unmarshal(data, &typed)
		*s = cmp.Or(typed.StringValue, typed.IntValue, typed.BoolValue)
		return err
	}
	if string(data) != "null" {
		*s = scalar(data)
	}
	return nil
}

// attributes is a list of OTLP attributes or Jaeger tags.
type attributes []struct {
	Key   string
	Value scalar
}

// findFirstValue returns the first non-empty value among keys, or "".
func (all attributes) findFirstValue(keys ...string) string {
	for _, key := range keys {
		for _, a := range all {
			if a.Key == key && a.Value != "" {
				return string(a.Value)
			}
		}
	}
	return ""
}

// applyAttributes sets s.Kind, s.Peer and s.Failed from kind and the attributes in a.
func (s *Labels) applyAttributes(kind string, a attributes) {
	switch strings.TrimPrefix(strings.ToLower(kind), "span_kind_") {
	case "server", "2":
		s.Kind = Server
	case "client", "3":
		s.Kind = Client
		s.Peer = a.findFirstValue("peer.service", "service.peer.name", "db.system.name", "db.system", "db.type", "server.address", "net.peer.name")
	case "producer", "consumer", "4", "5":
		s.Kind = Async
	}
	s.Failed = s.Failed || a.findFirstValue("error") == "true" || a.findFirstValue("otel.status_code") == "ERROR" ||
		strings.HasPrefix(a.findFirstValue("http.response.status_code", "http.status_code"), "5")
}

// traceBatch is an element of the OTLP resourceSpans array, or one Jaeger trace.
type traceBatch struct {
	Resource                                struct{ Attributes attributes }
	ScopeSpans, InstrumentationLibrarySpans []struct{ Spans []otlpSpan }

	Spans     []jaegerSpan
	Processes map[string]jaegerProcess
}

type otlpSpan struct {
	TraceID, SpanID, ParentSpanID, Name      string
	Kind, StartTimeUnixNano, EndTimeUnixNano scalar
	Attributes                               attributes
	Status                                   struct{ Code scalar }
}

type jaegerProcess struct{ ServiceName string }

type jaegerSpan struct {
	TraceID, SpanID, ParentSpanID, OperationName, ProcessID string
	References                                              []struct{ RefType, SpanID string }
	StartTime, Duration                                     scalar // in microseconds
	Tags                                                    attributes
	Process                                                 jaegerProcess
}

// traceReader streams a JSON file, buffering one traceBatch at a time.
type traceReader struct {
	src      *source
	decoder  *json.Decoder
	spans    []*Span // pointers, so that growth does not copy the spans
	interned map[Labels]*Labels
}

func readTraces(src *source, file *File, _ Options) error {
	r := &traceReader{src: src, decoder: json.NewDecoder(src), interned: map[Labels]*Labels{}}
	if err := forEachJSONValue(src, r.decoder, func() error { return r.readTraceContainer(0) }); err != nil {
		return err
	}
	if len(r.spans) == 0 {
		return input.Errorf("contains no spans, expected at least 1 in resourceSpans or spans")
	}
	file.Spans = r.spans
	return nil
}

// readTraceContainer decodes an array of batches, an object that contains such an array, or a single Jaeger trace. depth is the
// current nesting level.
func (r *traceReader) readTraceContainer(depth int) error {
	const maxDepth = 3
	token, err := r.decoder.Token()
	switch {
	case err != nil || token == nil:
		return err
	case token == json.Delim('['):
		return r.readBatches()
	case token != json.Delim('{') || depth > maxDepth:
		return input.Errorf("has the JSON token %.40v at depth %d, expected an array or an object of traces", token, depth)
	}
	var single traceBatch
	for r.decoder.More() {
		key, err := r.decoder.Token()
		if err != nil {
			return err
		}
		switch key {
		case "result", "trace", "data", "resourceSpans", "batches":
			err = r.readTraceContainer(depth + 1)
		case "spans":
			err = r.decoder.Decode(&single.Spans)
		case "processes":
			err = r.decoder.Decode(&single.Processes)
		default:
			err = r.decoder.Decode(new(json.RawMessage))
		}
		if err != nil {
			return err
		}
	}
	_, err = r.decoder.Token()
	return cmp.Or(err, r.addBatch(&single))
}

func (r *traceReader) readBatches() error {
	for r.decoder.More() {
		var batch traceBatch
		if err := r.decoder.Decode(&batch); err != nil {
			return err
		}
		if err := r.addBatch(&batch); err != nil {
			return err
		}
		r.src.resetRecordLimit()
	}
	_, err := r.decoder.Token()
	return err
}

func (r *traceReader) addBatch(b *traceBatch) error {
	for _, scope := range slices.Concat(b.ScopeSpans, b.InstrumentationLibrarySpans) {
		for _, o := range scope.Spans {
			s := Span{Trace: hashID(o.TraceID), ID: hashID(o.SpanID), Parent: hashID(o.ParentSpanID), Labels: &Labels{Name: o.Name}}
			s.Service = b.Resource.Attributes.findFirstValue("service.name")
			s.Start = parseSpanTime(o.StartTimeUnixNano, time.Nanosecond)
			s.End = parseSpanTime(o.EndTimeUnixNano, time.Nanosecond)
			s.Failed = o.Status.Code == "2" || o.Status.Code == "STATUS_CODE_ERROR"
			s.applyAttributes(string(o.Kind), o.Attributes)
			if err := r.addSpan(s, o.SpanID); err != nil {
				return err
			}
		}
	}
	for _, j := range b.Spans {
		s := Span{Trace: hashID(j.TraceID), ID: hashID(j.SpanID), Parent: hashID(j.ParentSpanID), Labels: &Labels{Name: j.OperationName}}
		s.Service = cmp.Or(j.Process.ServiceName, b.Processes[j.ProcessID].ServiceName)
		s.Start = parseSpanTime(j.StartTime, time.Microsecond)
		s.End = s.Start + parseSpanTime(j.Duration, time.Microsecond)
		s.applyAttributes(j.Tags.findFirstValue("span.kind"), j.Tags)
		if i := slices.IndexFunc(j.References, func(ref struct{ RefType, SpanID string }) bool { return ref.RefType == "CHILD_OF" }); i >= 0 {
			s.Parent = hashID(j.References[i].SpanID)
		} else if len(j.References) > 0 {
			s.Parent = hashID(j.References[0].SpanID)
			s.Kind = Async
		}
		if err := r.addSpan(s, j.SpanID); err != nil {
			return err
		}
	}
	return nil
}

// parseSpanTime parses text as a multiple of unit. It returns -1 if text is invalid or out of range.
func parseSpanTime(text scalar, unit time.Duration) time.Duration {
	const latest = 4e18
	value, err := strconv.ParseFloat(string(text), 64)
	if err != nil || !(value >= 0 && value*float64(unit) < latest) {
		return -1
	}
	if integer, err := strconv.ParseInt(string(text), 10, 64); err == nil {
		return time.Duration(integer) * unit
	}
	return time.Duration(value * float64(unit))
}

func (r *traceReader) addSpan(s Span, id string) error {
	if err := spanLimit.checkItemCount(len(r.spans) + 1); err != nil {
		return err
	}
	if s.Start < 0 {
		return input.Errorf("span %s has a missing or invalid start time, expected a Unix timestamp", input.Quote(id))
	}
	if s.End < s.Start || s.End-s.Start > sim.MaxDuration {
		return input.Errorf("span %s has the end time %d ns, expected 0 to 1 year after its start time, %d ns", input.Quote(id), s.End, s.Start)
	}
	s.Service = fmt.Sprintf("%.100s", cmp.Or(s.Service, "unknown_service"))
	if shared := r.interned[*s.Labels]; shared != nil {
		s.Labels = shared
	} else {
		r.interned[*s.Labels] = s.Labels
	}
	r.spans = append(r.spans, &s)
	// If span names contain IDs, each span has its own Labels, which use about as much memory as another span.
	if spanLimit.checkMemoryLimit(len(r.spans)+len(r.interned)) != nil {
		return spanLimit.newMemoryError(len(r.spans) - 1)
	}
	return nil
}
