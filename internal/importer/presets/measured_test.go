package presets_test

import (
	"encoding/csv"
	"os"
	"strconv"
	"strings"
	"testing"

	"example.com/retrystorm/experiment/explain"
	"example.com/retrystorm/strategies"
)

// measuredSeries lists each measured series as: library version, substring of its settings, equivalent policy.
var measuredSeries = [][3]string{
	{"v1.51.2", "defaults, transient", "use: aws-sdk-go"},
	{"v1.51.2", "throttling", "{use: aws-sdk-go, retry_on: throttled}"},
	{"v1.51.2", "DynamoDB", "{use: aws-sdk-go, base: 25ms}"},
	{"v1.51.2", "AddWithMaxBackoffDelay", "use: aws-sdk-go-legacy"},
	{"v1.47.8", "transient", "use: aws-sdk-go-legacy"},
	{"v1.47.8", "throttling", "{use: aws-sdk-go-legacy, retry_on: throttled}"},
	{"v1.85.0", "connection backoff", "use: grpc-reconnect"},
	{"v1.85.0", "retryPolicy", "use: grpc"},
	{"8.7.0", "defaults", "use: polly"},
	{"8.7.0", "Constant 2s, UseJitter", "{use: polly, jitter: [0.75, 1.25]}"},
	{"8.7.0", "Linear", "{use: polly, backoff: linear, jitter: [0.75, 1.25]}"},
	{"8.7.0", "Exponential 2s, no jitter", "{use: polly, backoff: exponential}"},
	{"8.7.0", "standard resilience", "use: dotnet-standard"},
	{"8.7.0", "MaxDelay", "{use: dotnet-standard, ceiling: 30s}"},
	{"v2.27.0", "defaults", "use: google-cloud"},
	{"v2.27.0", "Initial", "{use: google-cloud, base: 100ms, multiplier: 1.3, cap: 60s}"},
	{"v5.0.3", "NewExponential", "use: cenkalti"},
	{"v5.0.3", "MaxInterval", "{use: cenkalti, cap: 2s}"},
	{"v0.7.8", "defaults", "use: retryablehttp"},
	{"v0.7.8", "Linear", "{use: retryablehttp, backoff: linear, cap: unlimited, jitter: [1, 30]}"},
	{"v0.37.2", "DefaultRetry", "use: kubernetes"},
	{"v0.37.2", "DefaultBackoff", "use: kubernetes-backoff"},
	{"v0.37.2", "reflector", "use: kubernetes-reflector"},
	{"v0.37.2", "workqueue", "{base: 5ms, cap: 1000s}"},
	{"1.43.107", "flag unset", "use: botocore-standard"},
	{"1.43.107", "the default", "use: botocore"},
	{"1.43.107", "DynamoDB", "{use: botocore, base: 50ms, jitter: none}"},
	{"1.43.107", "true, transient", "use: aws-sdk-go"},
	{"1.43.107", "true, throttling", "{use: aws-sdk-go, retry_on: throttled}"},
	{"9.2.1", "wait_exponential()", "{use: tenacity, backoff: exponential}"},
	{"9.2.1", "min=4", "{use: tenacity, backoff: exponential, floor: 4s, cap: 10s}"},
	{"9.2.1", "random_exponential(multiplier", "{use: tenacity, backoff: exponential, jitter: full, cap: 60s}"},
	{"9.2.1", "jitter()", "{use: tenacity, backoff: exponential, added_jitter: 1s}"},
	{"9.2.1", "jitter(max", "{use: tenacity, backoff: exponential, added_jitter: 1s, ceiling: 10s}"},
	{"2.8.0", "Retry()", "use: urllib3"},
	{"2.8.0", "factor=1", "{use: urllib3, base: 1s}"},
	{"2.8.0", "factor=0.5", "{use: urllib3, base: 500ms, added_jitter: 1s, ceiling: 10s}"},
	{"2.4.0", "defaults", "use: resilience4j"},
	{"v1.31.2", "default", "use: temporal"},
}

// The expected delays were measured from the real libraries. The test is skipped if delays.csv is missing.
func TestDelaysMatchLibraryMeasurements(t *testing.T) {
	data, err := os.ReadFile("../../../../shared/libraries/delays.csv")
	if err != nil {
		t.Skip("delays.csv is not available")
	}
	rows, err := csv.NewReader(strings.NewReader(string(data))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, series := range measuredSeries {
		s := resolveStrategy(t, series[2])
		s.Policy.Attempts = 9
		waits := explain.AnalyzeStrategy(s).Waits
		for _, row := range rows {
			if row[1] != series[0] || !strings.Contains(row[2], series[1]) {
				continue
			}
			parseColumn := func(i int) float64 {
				v, _ := strconv.ParseFloat(row[i], 64)
				return v
			}
			w := waits[0]
			waits = waits[1:]
			// Polly's minimum delay is zero, but values near it are too rare to appear in a sample.
			minMatches := isWithinTolerance(w.Min, parseColumn(4)) || s.Policy.Backoff == strategies.Polly && w.Min < parseColumn(4)
			if !minMatches || !isWithinTolerance(w.Mean, parseColumn(7)) || !isWithinTolerance(w.Max, parseColumn(9)) {
				t.Errorf("%s: got %+v, expected the measured %v", series[2], w.Spread, row)
			}
		}
		if len(waits) > 0 {
			t.Errorf("%v: got %d delays without a measurement, expected 0", series, len(waits))
		}
	}
}
