package traffic_test

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/retrystorm/internal/importer/traffic"
)

// readFirstRate returns the first rate parsed from an export with the header head, a 30 s step and a first value of 600.
func readFirstRate(head string) (float64, error) {
	series, err := traffic.Read("f", []byte(buildExport(head, commaRow, "600", "2400.5", "90")), traffic.Options{})
	if err != nil {
		return 0, err
	}
	return series.Rate[0].PerSecond, nil
}

func TestHeadingUnitScalesRate(t *testing.T) {
	for heading, expected := range map[string]float64{
		"Requests / min": 10, "requests/minute": 10, "Requests /m": 10, "orders/min": 10, "req_per_min": 10, "RPM": 10, "ops/min": 10, "rps per pod": 600, "Anfragen pro Minute": 10,
		"Requests per 5 minutes": 2, "req/5m": 2, "hits/10s": 60, "requests per hour": 600.0 / 3600, "per day": 600.0 / 86400,
		"req/s per pod": 600, "requests per pod per minute": 10, "GET /api/m (rpm)": 10,
		"Requests (k req/s)": 6e5, "krps": 6e5, "kreq/min": 1e4, "Requests per minute (thousands)": 1e4, "rps (x1000)": 6e5, "K rpm": 1e4,
		"sum(rate(http_requests_total[5m]))": 600, "job:http_requests:rate5m": 600, "sum(increase(hits_total[2m]))": 5,
		"rate(hits_total[1m]) * 60 (rpm)": 10, `rate(hits_total{path=""/a/m""}[1m])`: 600,
		"checkout": 600, "GET /m": 600, "/api/v1/m": 600, "shop/checkout": 600, "us-east-1d": 600, "5xx": 600, "checkout (eu)": 600,
	} {
		if got, err := readFirstRate(`Time,"` + heading + "\"\n"); err != nil || math.Abs(got/expected-1) > 1e-12 {
			t.Errorf("%s: got %v, %v; expected %v", heading, got, err, expected)
		}
	}
}

func TestReadParsesUnitFromTitlesAndOtherColumns(t *testing.T) {
	for head, expected := range map[string]float64{
		"@timestamp per 30 seconds,Count of records\n":                                 20,
		"@timestamp per 30 seconds,Average of load\n":                                  600,
		"@timestamp per 30 seconds,rpm\n":                                              10,
		"Requests per minute\nTime,web\n":                                              10,
		"Daily report per team, last 24 hours\nTime,web\n":                             600,
		"Id,m1\nFull label,AWS/ELB Name:a/b RequestCount Sum 60\nLabel,RequestCount\n": 10,
	} {
		if got, err := readFirstRate(head); err != nil || got != expected {
			t.Errorf("%q: got %v, %v; expected %v", head, got, err, expected)
		}
	}
	const datadog = "query,time,value\nsum:hits{*}.as_count(),2026-03-09T14:00:00Z,2000\nsum:hits{*}.as_count(),2026-03-09T14:00:20Z,2100\n"
	if got, err := traffic.Read("f", []byte(datadog), traffic.Options{}); err != nil || got.Rate[0].PerSecond != 100 {
		t.Errorf("as_count with a 20 s step: got %v and error %v, expected 100/s", got, err)
	}
}

func TestReadRejectsUnrecognizedUnit(t *testing.T) {
	for _, heading := range []string{
		"Requests per fortnight", "req/wk", "ops/wk", "Requests / interval", "requests (5m)", "requests_5m", "Hourly requests", "traffic (MB/s)",
		"load (10^3 req/s)", "rps (x50)", "sum(rate(hits[1m])) * 60", "increase(hits[$__interval])", "sum by (job) (http_requests_total)",
	} {
		got, err := readFirstRate("Time," + heading + "\n")
		if _, ok := errors.AsType[traffic.UnitError](err); !ok || !strings.Contains(err.Error(), "per: 1s") {
			t.Errorf("%s: got %v and error %v, expected a UnitError that suggests per: 1s", heading, got, err)
		}
	}
}

func TestUnitlessIntegersRequirePerOption(t *testing.T) {
	for _, text := range []string{buildDefaultExport(head, commaRow), buildExport(head, commaRow, "600.0", "1.2K"), buildMatrixReply(webSeries)} {
		_, err := traffic.Read("f", []byte(text), traffic.Options{})
		if err == nil || !strings.Contains(err.Error(), "If 600 is requests a second, add per: 1s. If it counts the requests in 30s, which is 20 a second, add per: 30s") {
			t.Errorf("%q: got error %v, expected suggestions of per: 1s and per: 30s", text, err)
		}
	}
	// Rates and totals are equal at a step of 1s, and a fractional value cannot be a count.
	for text, expected := range map[string]float64{head + "0s,600\n1s,500\n": 600, buildExport(head, commaRow, "99.125", "100"): 99.125} {
		if got, err := traffic.Read("f", []byte(text), traffic.Options{}); err != nil || got.Rate[0].PerSecond != expected {
			t.Errorf("%q: got %v and error %v, expected %v", text, got, err, expected)
		}
	}
}

func TestReadLatencyConvertsUnitsAndRejectsPercentiles(t *testing.T) {
	expected := traffic.Latencies{{Mean: 40 * time.Millisecond}, {From: 30 * time.Second}, {From: time.Minute, Mean: 1500 * time.Millisecond}}
	for text, unit := range map[string]traffic.Unit{
		buildExport(head, commaRow, "40 ms", "", "1.50 s"):                  "",
		buildExport("Time,latency (ms)\n", commaRow, "40", "NaN", "1500"):   "",
		buildExport("Time,duration_seconds\n", commaRow, "0.04", "", "1.5"): "",
		buildExport("Time;web\n", semicolonRow, "0,04", "", "1,5"):          "s",
	} {
		if got, _, err := traffic.ReadLatency("f", []byte(text), traffic.LatencyOptions{Unit: unit}); err != nil || !slices.Equal(got, expected) {
			t.Errorf("%q: got %v and error %v, expected %v", text, got, err, expected)
		}
	}
	for text, expected := range map[string]string{buildDefaultExport(head, commaRow): "has no unit", buildDefaultExport("Time,p99_ms\n", commaRow): "is a percentile"} {
		if _, _, err := traffic.ReadLatency("f", []byte(text), traffic.LatencyOptions{}); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q: got error %v, expected %q", text, err, expected)
		}
	}
}
