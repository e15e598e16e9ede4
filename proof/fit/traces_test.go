package fit_test

import (
	"bytes"
	"context"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"example.com/retrystorm/experiment/fit"
)

// tracedService is an HTTP service that is instrumented with the OpenTelemetry SDK.
type tracedService struct {
	tracer trace.Tracer
	client *http.Client // sends requests to this service
}

func newTracedService(t *testing.T, recorder *tracetest.SpanRecorder, name string, work func(context.Context, *tracedService) bool) *tracedService {
	t.Helper()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder), sdktrace.WithResource(resource.NewSchemaless(attribute.String("service.name", name))))
	s := &tracedService{tracer: provider.Tracer(name)}
	s.client = startServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header))
		ctx, span := s.tracer.Start(ctx, "GET /", trace.WithSpanKind(trace.SpanKindServer))
		defer span.End()
		if !work(ctx, s) {
			span.SetStatus(codes.Error, "")
			w.WriteHeader(http.StatusInternalServerError)
		}
	}), time.Minute)
	return s
}

func (s *tracedService) callService(ctx context.Context, callee *tracedService) bool {
	ctx, span := s.tracer.Start(ctx, "GET", trace.WithSpanKind(trace.SpanKindClient))
	defer span.End()
	header := http.Header{}
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(header))
	return sendGet(ctx, callee.client, header)
}

// marshalOTLPJSON encodes spans with the OpenTelemetry Collector's JSON marshaler.
func marshalOTLPJSON(t *testing.T, spans []sdktrace.ReadOnlySpan) []byte {
	t.Helper()
	traces := ptrace.NewTraces()
	for _, s := range spans {
		batch := traces.ResourceSpans().AppendEmpty()
		for _, a := range s.Resource().Attributes() {
			batch.Resource().Attributes().PutStr(string(a.Key), a.Value.AsString())
		}
		out := batch.ScopeSpans().AppendEmpty().Spans().AppendEmpty()
		out.SetTraceID(pcommon.TraceID(s.SpanContext().TraceID()))
		out.SetSpanID(pcommon.SpanID(s.SpanContext().SpanID()))
		out.SetParentSpanID(pcommon.SpanID(s.Parent().SpanID()))
		out.SetName(s.Name())
		out.SetKind(ptrace.SpanKind(s.SpanKind()))
		out.SetStartTimestamp(pcommon.NewTimestampFromTime(s.StartTime()))
		out.SetEndTimestamp(pcommon.NewTimestampFromTime(s.EndTime()))
		if s.Status().Code == codes.Error {
			out.Status().SetCode(ptrace.StatusCodeError)
		}
	}
	data, err := new(ptrace.JSONMarshaler).MarshalTraces(traces)
	assertNoError(t, err)
	return data
}

// TestFitInfersCallGraphFromTraces traces three services: front calls stock and prices in parallel. prices calls stock for 30%
// of its requests and has an error rate of 10%; front ignores those errors.
func TestFitInfersCallGraphFromTraces(t *testing.T) {
	const ms = time.Millisecond
	recorder := tracetest.NewSpanRecorder()
	synctest.Test(t, func(t *testing.T) {
		stockRNG, pricesRNG := rand.New(rand.NewPCG(1, 1)), rand.New(rand.NewPCG(1, 2))
		var mu sync.Mutex
		stock := newTracedService(t, recorder, "stock", func(context.Context, *tracedService) bool {
			mu.Lock()
			work := convertToDuration(0.02 * stockRNG.ExpFloat64())
			mu.Unlock()
			time.Sleep(work)
			return true
		})
		prices := newTracedService(t, recorder, "prices", func(ctx context.Context, self *tracedService) bool {
			time.Sleep(12 * ms)
			return (pricesRNG.Float64() >= 0.3 || self.callService(ctx, stock)) && pricesRNG.Float64() >= 0.1
		})
		front := newTracedService(t, recorder, "front", func(ctx context.Context, self *tracedService) bool {
			time.Sleep(3 * ms)
			var parallelCall sync.WaitGroup
			parallelCall.Go(func() { self.callService(ctx, prices) })
			ok := self.callService(ctx, stock)
			parallelCall.Wait()
			time.Sleep(2 * ms)
			return ok
		})
		for range 2000 {
			sendGet(t.Context(), front.client, http.Header{})
		}
	})
	result, err := fit.Run(t.Context(), []fit.File{{Name: "traces.json", Reader: bytes.NewReader(marshalOTLPJSON(t, recorder.Ended()))}}, fit.Options{})
	assertNoError(t, err)
	sc := parseFittedScenario(t, result)
	if len(sc.Dependencies) != 2 || len(sc.Service.Calls) != 2 || result.IsPoorFit() {
		t.Fatalf("got %+v, expected a good fit with 2 dependencies and 2 calls", result)
	}
	stock, prices := sc.Dependencies[0], sc.Dependencies[1]
	if stock.Name != "stock" {
		stock, prices = prices, stock
	}
	calls := sc.Service.Calls
	if calls[0].To == calls[1].To || calls[0].Parallel || !calls[1].Parallel {
		t.Errorf("got front calls %+v, expected 2 parallel calls to different services", calls)
	}
	for _, c := range calls {
		if c.Share != nil || c.Optional != (c.To == "prices") {
			t.Errorf("front call to %s: got %+v, expected no share, and optional only for prices", c.To, c)
		}
	}
	if len(stock.Calls) != 0 || len(prices.Calls) != 1 || prices.Calls[0].To != "stock" || prices.Calls[0].Share == nil {
		t.Fatalf("got stock calls %+v and prices calls %+v, expected none and 1 call to stock with a share", stock.Calls, prices.Calls)
	}
	// Each tolerance is four standard errors of the 1,500 traces that are fitted.
	for name, c := range map[string]struct{ got, expected, tolerance float64 }{
		"front time.mean":       {sc.Service.Time.Mean.Seconds(), 0.005, 0},
		"prices time.mean":      {prices.Time.Mean.Seconds(), 0.012, 0},
		"stock time.mean":       {stock.Time.Mean.Seconds(), 0.02, 0.0018},
		"prices calls[0].share": {*prices.Calls[0].Share, 0.3, 0.048},
		"prices errors":         {prices.Errors, 0.1, 0.031},
		"front errors":          {sc.Service.Errors, 0, 0},
	} {
		if math.Abs(c.got-c.expected) > c.tolerance {
			t.Errorf("%s: got %.4g, expected %.4g", name, c.got, c.expected)
		}
	}
}

// TestFitEstimatesLatencyFromPrometheusScrape fits a histogram of exponential latencies exported by the Prometheus client.
func TestFitEstimatesLatencyFromPrometheusScrape(t *testing.T) {
	const meanTime = 0.04
	latency := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "http_request_duration_seconds"}, []string{"code"})
	size := prometheus.NewHistogram(prometheus.HistogramOpts{Name: "http_request_size_bytes"})
	registry := prometheus.NewRegistry()
	registry.MustRegister(latency, size)
	const sampleCount = 10_000
	for i := range sampleCount {
		code := map[bool]string{false: "200", true: "500"}[i%50 == 0]
		latency.WithLabelValues(code).Observe(-meanTime * math.Log(1-(float64(i)+0.5)/sampleCount))
		size.Observe(100)
	}
	for _, accept := range []string{"text/plain", "application/openmetrics-text"} {
		scrape, request := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil)
		request.Header.Set("Accept", accept)
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{EnableOpenMetrics: true}).ServeHTTP(scrape, request)
		result, err := fit.Run(t.Context(), []fit.File{{Name: "metrics", Reader: scrape.Body}}, fit.Options{})
		assertNoError(t, err)
		service := parseFittedScenario(t, result).Service
		p99 := service.Time.Measured.At(0.99) / 1e9
		// The p99 is in the bucket from 100 to 250 ms, where Prometheus's linear interpolation would return 235 ms.
		if result.IsPoorFit() || service.Errors != 0.02 || math.Abs(service.Time.Mean.Seconds()/meanTime-1) > 0.001 || math.Abs(p99/(meanTime*math.Log(100))-1) > 0.1 {
			t.Errorf("%s: got p99 %.4g s in %+v, expected a good fit with errors 0.02, mean %v s and p99 %.4g s", accept, p99, result, meanTime, meanTime*math.Log(100))
		}
	}
}
