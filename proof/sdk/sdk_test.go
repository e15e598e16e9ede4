package sdk

import (
	"context"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/anthropics/anthropic-sdk-go"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/option"
	openaioption "github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/webhooks"

	"example.com/retrystorm/experiment/explain"
	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/sim"
)

const mockURL = "https://mock.invalid/"

// mockTransport fails every attempt, and records its arrival time.
type mockTransport struct {
	status     int // if 0, RoundTrip blocks until the request is cancelled
	retryAfter string
	arrivals   []time.Time
}

func (m *mockTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	m.arrivals = append(m.arrivals, time.Now())
	if m.status == 0 {
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	header := http.Header{}
	if m.retryAfter != "" {
		header.Set("Retry-After", m.retryAfter)
	}
	return &http.Response{StatusCode: m.status, Header: header, Body: io.NopCloser(strings.NewReader("{}")), Request: request}, nil
}

// sdkSettings holds the retry settings of an SDK. A zero field selects the SDK's default.
type sdkSettings struct {
	retries int
	timeout time.Duration // per attempt
}

// requestFuncs maps each SDK name to a function that sends one request. Every request fails, so results are discarded.
// The services are constructed directly, because the top-level clients load credentials from the environment.
var requestFuncs = map[string]func(context.Context, *http.Client, sdkSettings){
	"openai": func(ctx context.Context, client *http.Client, s sdkSettings) {
		options := []openaioption.RequestOption{openaioption.WithBaseURL(mockURL), openaioption.WithHTTPClient(client), openaioption.WithRequestTimeout(s.timeout)}
		if s.retries > 0 {
			options = append(options, openaioption.WithMaxRetries(s.retries))
		}
		service := webhooks.NewEventTypeService(options...)
		_, _ = service.List(ctx)
	},
	"anthropic": func(ctx context.Context, client *http.Client, s sdkSettings) {
		options := []anthropicoption.RequestOption{anthropicoption.WithBaseURL(mockURL), anthropicoption.WithHTTPClient(client), anthropicoption.WithRequestTimeout(s.timeout)}
		if s.retries > 0 {
			options = append(options, anthropicoption.WithMaxRetries(s.retries))
		}
		service := anthropic.NewModelService(options...)
		_, _ = service.Get(ctx, "any", anthropic.ModelGetParams{})
	},
	"azure": func(ctx context.Context, client *http.Client, s sdkSettings) {
		options := &policy.ClientOptions{Transport: client, Retry: policy.RetryOptions{MaxRetries: int32(s.retries), TryTimeout: s.timeout}}
		request, err := runtime.NewRequest(ctx, http.MethodGet, mockURL)
		if err != nil {
			panic(err)
		}
		if response, err := runtime.NewPipeline("proof", "v1.0.0", runtime.PipelineOptions{}, options).Do(request); err == nil {
			runtime.Drain(response)
		}
	},
}

// measureAttemptGaps sends one request through sdk to m, and returns the intervals between its attempts.
func measureAttemptGaps(t *testing.T, sdk string, m mockTransport, s sdkSettings) (gaps []time.Duration) {
	synctest.Test(t, func(t *testing.T) { requestFuncs[sdk](t.Context(), &http.Client{Transport: &m}, s) })
	if len(m.arrivals) == 0 {
		t.Fatalf("%s: got 0 attempts, expected at least 1", sdk)
	}
	for i, at := range m.arrivals[1:] {
		gaps = append(gaps, at.Sub(m.arrivals[i]))
	}
	return gaps
}

func resolveStrategy(t *testing.T, text string) scenarios.Strategy {
	s, err := scenarios.ResolveStrategy(text, scenarios.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// TestPresetBackoffMatchesSDK compares the min, mean and max of each of the first eight backoff delays. The SDKs' jitter cannot
// be seeded: with 2,000 requests, the 2% tolerance exceeds six standard errors of a mean.
func TestPresetBackoffMatchesSDK(t *testing.T) {
	const requestCount, retries, tolerance = 2000, 8, 0.02
	for name := range requestFuncs {
		preset := resolveStrategy(t, name)
		if got := 1 + len(measureAttemptGaps(t, name, mockTransport{status: 503}, sdkSettings{})); got != preset.Policy.Attempts {
			t.Errorf("%s: got %d attempts, expected the preset's %d", name, got, preset.Policy.Attempts)
		}
		measured := make([][]float64, retries)
		for range requestCount {
			for i, gap := range measureAttemptGaps(t, name, mockTransport{status: 503}, sdkSettings{retries: retries}) {
				measured[i] = append(measured[i], sim.Milliseconds(gap))
			}
		}
		preset.Policy.Attempts = retries + 1
		var maxRelativeError float64
		for i, expected := range explain.AnalyzeStrategy(preset).Waits {
			var sum float64
			for _, wait := range measured[i] {
				sum += wait
			}
			got := explain.Spread{Min: slices.Min(measured[i]), Mean: sum / requestCount, Max: slices.Max(measured[i])}
			relativeError := max(math.Abs(got.Min/expected.Min-1), math.Abs(got.Mean/expected.Mean-1), math.Abs(got.Max/expected.Max-1))
			if relativeError > tolerance {
				t.Errorf("%s: retry %d: got delay %+v, expected the preset's %+v", name, expected.Retry, got, expected.Spread)
			}
			maxRelativeError = max(maxRelativeError, relativeError)
		}
		t.Logf("%s: the max relative error is %.2f%%", name, 100*maxRelativeError)
	}
}

// TestRetryAfterAndTimeoutHandlingMatchesSDK compares a request through each SDK with a simulated request.
// Where policy overrides a key of the preset, the preset's departures document the same override.
func TestRetryAfterAndTimeoutHandlingMatchesSDK(t *testing.T) {
	const noTimeoutRetry = "{use: openai, retry_on: [refused, throttled, error]}"
	for _, c := range []struct {
		sdk, policy string
		retryAfter  string // in seconds; if empty, the service never responds
	}{
		{"openai", "openai", "120"},
		{"openai", "openai", "121"},
		{"openai", noTimeoutRetry, ""},
		{"anthropic", "anthropic", "60"},
		{"anthropic", "{use: anthropic, hint_limit: null}", "600"},
		{"anthropic", "anthropic", ""},
		{"azure", "azure", "60"},
		{"azure", "azure", "61"},
		{"azure", "azure", ""},
	} {
		m := mockTransport{}
		s := sdkSettings{timeout: time.Second}
		service := "incidents: [{for: 2h, capacity: 0}]"
		if c.retryAfter != "" {
			m = mockTransport{status: 503, retryAfter: c.retryAfter}
			s = sdkSettings{}
			service = "incidents: [{for: 2h, refuse: 1}], retry_after: " + c.retryAfter + "s"
		}
		sc, err := scenarios.Parse("s", []byte("duration: 3h\npolicy: {timeout: 1s}\nservice: {time: 1ms, "+service+"}\nstrategies: {a: "+c.policy+"}"), scenarios.Options{})
		if err != nil {
			t.Fatal(err)
		}
		record, err := sim.Run(t.Context(), &sc.Config, &sc.Strategies[0].Policy, 1, sim.Options{})
		if err != nil {
			t.Fatal(err)
		}
		gaps := measureAttemptGaps(t, c.sdk, m, s)
		var totalWait time.Duration
		for _, gap := range gaps {
			totalWait += gap
		}
		if int(record.Clients.Attempts) != len(gaps)+1 || c.retryAfter != "" && record.Clients.LastEnded != totalWait {
			t.Errorf("%+v: got %d simulated attempts in %v, expected %d with the SDK's gaps %v", c, record.Clients.Attempts, record.Clients.LastEnded, len(gaps)+1, gaps)
		}
	}
}
