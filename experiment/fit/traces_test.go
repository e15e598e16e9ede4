package fit_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/retrystorm/experiment/fit"
)

// formatSpan returns a span in Jaeger's JSON format. start and length are in milliseconds, and each of tags is KEY=VALUE.
func formatSpan(id, parent, service string, start, length int, tags ...string) string {
	var references string
	if parent != "" {
		references = fmt.Sprintf(`{"refType":"CHILD_OF","spanID":%q}`, parent)
	}
	tags = mapValuesToStrings(tags, func(tag string) string {
		key, value, _ := strings.Cut(tag, "=")
		return fmt.Sprintf(`{"key":%q,"value":%q}`, key, value)
	})
	return fmt.Sprintf(`{"traceID":"TRACE","spanID":%q,"references":[%s],"startTime":%d,"duration":%d,"tags":[%s],"process":{"serviceName":%q}}`,
		id, references, 1_700_000_000_000_000+1000*start, 1000*length, strings.Join(tags, ","), service)
}

func formatTrace(spans ...string) string { return `{"spans":[` + strings.Join(spans, ",") + `]}` }

func formatJaegerExport(traces ...string) string {
	for i := range traces {
		traces[i] = strings.ReplaceAll(traces[i], "TRACE", fmt.Sprint("a", i))
	}
	return `{"data":[` + strings.Join(traces, ",") + `]}`
}

func TestTracesDetermineScenarioValues(t *testing.T) {
	t.Parallel()
	const client, failed = "span.kind=client", "error=true"
	web := formatSpan("1", "", "web", 0, 100)
	for name, c := range map[string]struct {
		traces   []string
		expected map[string]string
		warning  string
	}{
		"self time and network latency": {
			traces:   []string{formatTrace(web, formatSpan("2", "1", "web", 10, 50, client), formatSpan("3", "2", "api", 12, 46))},
			expected: map[string]string{"service.time": "50ms", "service.calls.0": "{to: api}", "dependencies.api.time": "46ms", "dependencies.api.latency": "2ms"},
		},
		"clock skew": {
			traces:   []string{formatTrace(web, formatSpan("2", "1", "web", 10, 50, client), formatSpan("3", "2", "api", 5000, 46))},
			expected: map[string]string{"service.time": "50ms", "dependencies.api.time": "46ms"},
		},
		"an untraced database below an inner span": {
			traces:   []string{formatTrace(web, formatSpan("2", "1", "web", 5, 80), formatSpan("3", "2", "web", 10, 30, client, "db.system=postgresql"))},
			expected: map[string]string{"service.time": "70ms", "service.calls.0": "{to: postgresql}", "dependencies.postgresql.time": "30ms"},
		},
		"parallel calls": {
			traces: []string{formatTrace(web, formatSpan("2", "1", "db", 0, 40), formatSpan("3", "1", "db", 1, 40), formatSpan("4", "1", "db", 42, 40), formatSpan("5", "1", "db", 43, 40))},
			expected: map[string]string{
				"service.time": "18ms", "service.calls.0": "{to: db}", "service.calls.1": "{to: db, parallel: true}",
				"service.calls.2": "{to: db}", "service.calls.3": "{to: db, parallel: true}",
			},
		},
		"cache misses": {
			traces: append(slices.Repeat([]string{formatTrace(formatSpan("1", "", "web", 0, 70), formatSpan("2", "1", "cache", 0, 10), formatSpan("4", "1", "pay", 10, 50))}, 3),
				formatTrace(web, formatSpan("2", "1", "cache", 0, 10), formatSpan("3", "1", "db", 10, 30), formatSpan("4", "1", "pay", 40, 50))),
			expected: map[string]string{"service.time": "10ms", "service.calls.0": "{to: cache}", "service.calls.1": "{to: db, share: 0.25}", "service.calls.2": "{to: pay}"},
		},
		"a retry": {
			traces: []string{formatTrace(web, formatSpan("2", "1", "db", 0, 20, failed), formatSpan("3", "1", "db", 50, 20))},
			expected: map[string]string{
				"service.time": "30ms", "service.calls.0": "{to: db, strategy: {attempts: 2, backoff: constant, base: 30ms}}",
				"service.calls.1": "", "dependencies.db.errors": "0.5",
			},
		},
		"propagated failure": {
			traces:   []string{formatTrace(web, formatSpan("2", "1", "db", 0, 20)), formatTrace(formatSpan("1", "", "web", 0, 100, failed), formatSpan("2", "1", "db", 0, 20, failed))},
			expected: map[string]string{"service.errors": "", "service.calls.0": "{to: db}", "dependencies.db.errors": "0.5"},
		},
		"call cycle": {
			traces:   []string{formatTrace(web, formatSpan("2", "1", "auth", 10, 50), formatSpan("3", "2", "web", 20, 10))},
			expected: map[string]string{"service.time": "50ms", "dependencies.auth.time": "50ms", "dependencies.auth.calls.0": ""},
			warning:  "from auth back to web",
		},
		"async consumer": {
			traces:   []string{formatTrace(web, formatSpan("2", "1", "mailer", 90, 500, "span.kind=consumer"))},
			expected: map[string]string{"service.time": "100ms", "service.calls.0": ""},
			warning:  "does not wait for",
		},
		"names that YAML would misread": {
			traces:   []string{formatTrace(web, formatSpan("2", "1", "a: {b}\n#", 0, 10), formatSpan("3", "1", "null", 10, 10), formatSpan("4", "1", "Service", 20, 10), formatSpan("5", "1", "A.B", 30, 10))},
			expected: map[string]string{"service.calls.0": "{to: a-b}", "service.calls.1": "{to: svc-null}", "service.calls.2": "{to: svc-Service}", "service.calls.3": "{to: A-B-2}"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, _ := runFit(t, formatJaegerExport(c.traces...))
			got := map[string]string{}
			for _, v := range r.Values {
				got[v.Key] = v.Text
			}
			for key, expected := range c.expected {
				if got[key] != expected {
					t.Errorf("%s is %q, expected %q", key, got[key], expected)
				}
			}
			if !strings.Contains(strings.Join(r.Warnings, " "), c.warning) {
				t.Errorf("got warnings %q, expected one that contains %q", r.Warnings, c.warning)
			}
		})
	}
}

func TestServiceOptionSelectsEntryService(t *testing.T) {
	t.Parallel()
	text := formatJaegerExport(formatTrace(formatSpan("1", "", "web", 0, 100), formatSpan("2", "1", "api", 10, 50), formatSpan("3", "2", "db", 20, 30)))
	r, err := fit.Run(t.Context(), newFiles(text), fit.Options{Service: "api"})
	if err != nil || !strings.Contains(r.Scenario, "time: 20ms") || strings.Contains(r.Scenario, "web") {
		t.Errorf("got %+v and error %v, expected a scenario with time: 20ms and without the service web", r, err)
	}
	if _, err := fit.Run(t.Context(), newFiles(text), fit.Options{Service: "apo"}); err == nil || !strings.Contains(err.Error(), `"api"`) {
		t.Errorf("got error %v, expected a suggestion of the service api", err)
	}
}

func TestHistogramWithoutSumRequiresMean(t *testing.T) {
	t.Parallel()
	const buckets = "d_seconds_bucket{le=\"0.01\"} 80\nd_seconds_bucket{le=\"0.1\"} 85\nd_seconds_bucket{le=\"0.5\"} 100\nd_seconds_bucket{le=\"+Inf\"} 100\n"
	if _, sc := runFit(t, buckets); !sc.Service.Time.NeedsMean() {
		t.Error("got NeedsMean() = false, expected true")
	}
	r, sc := runFit(t, buckets+"d_seconds_sum 4.89\n")
	assertWithinTolerance(t, "the mean", sc.Service.Time.Mean.Seconds(), 0.0489, 0)
	assertWithinTolerance(t, "p80", sc.Service.Time.Measured.At(0.8)/1e9, 0.01, 0.001)
	if sc.Service.Time.IsMeanEstimated() || r.IsPoorFit() || r.Capacity != 0 {
		t.Errorf("got estimated mean %v, poor fit %v and capacity %v, expected false, false and 0", sc.Service.Time.IsMeanEstimated(), r.IsPoorFit(), r.Capacity)
	}
}
