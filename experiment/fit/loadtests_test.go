package fit_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/retrystorm/experiment/fit"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

func mapValuesToStrings[T any](values []T, text func(T) string) (texts []string) {
	for _, v := range values {
		texts = append(texts, text(v))
	}
	return texts
}

// Eight workers at 40 ms have a capacity of 200/s for every tool and load model.
func TestLoadTestFormatsFitEqualServices(t *testing.T) {
	t.Parallel()
	rates, users := []float64{40, 90, 140, 180, 230, 300}, []int{2, 4, 6, 10, 16, 32}
	for name, c := range map[string]struct {
		load   func(s *server) []string
		closed bool
	}{
		"vegeta, steps":   {load: func(s *server) []string { return []string{formatVegetaCSV(s.runOpenLoop(false, 15, rates...))} }},
		"vegeta, Poisson": {load: func(s *server) []string { return []string{formatVegetaJSON(s.runOpenLoop(true, 15, rates...))} }},
		"vegeta, runs": {load: func(s *server) []string {
			return mapValuesToStrings(rates, func(r float64) string { return formatVegetaCSV(s.runOpenLoop(false, 15, r)) })
		}},
		"vegeta, workers": {closed: true, load: func(s *server) []string {
			return mapValuesToStrings(users, func(n int) string { return formatVegetaCSV(s.runClosedLoop(0, 15, n)) })
		}},
		"k6 JSON, arrival rate": {load: func(s *server) []string { return []string{formatK6JSON(s.runOpenLoop(false, 15, rates...))} }},
		"k6 CSV, arrival rate":  {load: func(s *server) []string { return []string{formatK6CSV(s.runOpenLoop(false, 15, rates...))} }},
		"k6 JSON, users":        {closed: true, load: func(s *server) []string { return []string{formatK6JSON(s.runClosedLoop(0, 15, users...))} }},
		"k6 CSV, users that sleep": {closed: true, load: func(s *server) []string {
			return []string{formatK6CSV(s.runClosedLoop(1, 15, 40, 100, 160, 220, 300, 400))}
		}},
		"k6 summaries": {closed: true, load: func(s *server) []string {
			return mapValuesToStrings(users, func(n int) string { return formatK6Summary(s.runClosedLoop(0, 15, n)) })
		}},
		"JMeter, threads that think": {closed: true, load: func(s *server) []string {
			return []string{formatJMeterCSV(s.runClosedLoop(0.2, 15, 10, 25, 40, 60, 90))}
		}},
		"hey": {closed: true, load: func(s *server) []string {
			return mapValuesToStrings(users, func(n int) string { return formatHeyCSV(s.runClosedLoop(0, 15, n)) })
		}},
		"hey, runs in one file": {closed: true, load: func(s *server) []string {
			return []string{strings.Join(mapValuesToStrings(users, func(n int) string { return formatHeyCSV(s.runClosedLoop(0, 15, n)) }), "")}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, sc := runFit(t, c.load(&server{workers: 8, mean: 0.04, errors: 0.02})...)
			if !r.Saturated || r.IsPoorFit() || sc.Service.Workers != 8 || sc.Service.Queue != strategies.Unlimited || sc.Service.TestedUpTo != 0 {
				t.Errorf("got saturated %v and poor fit %v, expected true and false, with 8 workers, an unlimited queue and no tested_up_to", r.Saturated, r.IsPoorFit())
			}
			assertWithinTolerance(t, "capacity", r.Capacity, 200, 0.03)
			assertWithinTolerance(t, "the mean time", sc.Service.Time.Mean.Seconds(), 0.04, 0.03)
			assertWithinTolerance(t, "errors", sc.Service.Errors, 0.02, 0.5)
			if slices.ContainsFunc(r.Levels, func(l fit.Level) bool { return l.Users > 0 != c.closed }) {
				t.Errorf("got levels %+v, expected Users > 0 to be %v at every level", r.Levels, c.closed)
			}
			if !slices.ContainsFunc(r.Levels, func(l fit.Level) bool { return l.HeldOut }) {
				t.Error("got no held-out level, expected at least one")
			}
		})
	}
}

func TestQueueLimitIsDetectedForAnyStatusCode(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		limit, status int
		format        func([]result) string
		within        float64
	}{
		"503": {58, 503, formatVegetaCSV, 0}, "429": {58, 429, formatVegetaCSV, 0}, "500": {58, 500, formatVegetaCSV, 0.05},
		"no queue": {8, 503, formatVegetaCSV, 0}, "1s timestamps": {58, 503, formatK6CSV, 0.1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := &server{workers: 8, mean: 0.04, errors: 0.02, limit: c.limit, status: c.status}
			r, sc := runFit(t, c.format(s.runOpenLoop(false, 15, 40, 90, 140, 180, 230, 300)))
			assertWithinTolerance(t, "capacity", r.Capacity, 200, 0.03)
			assertWithinTolerance(t, "the queue", float64(sc.Service.Queue), float64(c.limit-8), c.within)
			assertWithinTolerance(t, "errors", sc.Service.Errors, 0.02, 0.5)
			if r.IsPoorFit() || sc.Service.RateLimit != nil {
				t.Errorf("got poor fit %v and rate_limit %+v, expected false and nil", r.IsPoorFit(), sc.Service.RateLimit)
			}
		})
	}
}

func TestQueueLimitIsDetectedUnderClosedLoopLoad(t *testing.T) {
	t.Parallel()
	s := &server{workers: 8, mean: 0.04, limit: 20}
	r, sc := runFit(t, mapValuesToStrings([]int{2, 6, 12, 24}, func(n int) string { return formatHeyCSV(s.runClosedLoop(0, 8, n)) })...)
	assertWithinTolerance(t, "capacity", r.Capacity, 200, 0.03)
	if r.IsPoorFit() || sc.Service.Queue != 12 {
		t.Errorf("got poor fit %v and queue %d, expected false and 12", r.IsPoorFit(), sc.Service.Queue)
	}
}

func TestRateLimitIsDistinguishedFromQueueLimit(t *testing.T) {
	t.Parallel()
	for _, poisson := range []bool{false, true} {
		r, sc := runFit(t, formatVegetaCSV((&server{workers: 100, mean: 0.04, rate: 150, status: 429}).runOpenLoop(poisson, 15, 40, 90, 140, 230, 400)))
		assertWithinTolerance(t, "capacity", r.Capacity, 150, 0.03)
		if r.IsPoorFit() || sc.Service.RateLimit == nil || sc.Service.Queue != strategies.Unlimited || sc.Service.Errors != 0 {
			t.Errorf("got poor fit %v, rate_limit %+v, queue %d and errors %v, expected false, a rate limit, unlimited and 0",
				r.IsPoorFit(), sc.Service.RateLimit, sc.Service.Queue, sc.Service.Errors)
		}
	}
}

func TestUnsaturatedFitReportsCapacityLowerBound(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		text   string
		tested float64
	}{
		"far below capacity": {formatVegetaCSV((&server{workers: 100, mean: 0.04}).runOpenLoop(false, 15, 40, 80, 120)), 120},
		"with some queueing": {formatVegetaCSV((&server{workers: 2, mean: 0.01}).runOpenLoop(true, 30, 50, 100, 150)), 150},
		"1s timestamps":      {formatK6CSV((&server{workers: 100, mean: 0.04}).runOpenLoop(false, 15, 40, 80, 120)), 120},
		"closed":             {formatJMeterCSV((&server{workers: 100, mean: 0.04}).runClosedLoop(0, 15, 2, 4, 8)), 200},
		"one summary":        {formatK6Summary((&server{workers: 8, mean: 0.04}).runClosedLoop(0, 15, 32)), 200},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, sc := runFit(t, c.text)
			assertWithinTolerance(t, "tested_up_to", sc.Service.TestedUpTo, c.tested, 0.05)
			if r.Saturated || r.IsPoorFit() || !strings.Contains(r.Scenario, "at least") {
				t.Errorf("got saturated %v and poor fit %v, expected both false, with a lower bound on capacity", r.Saturated, r.IsPoorFit())
			}
		})
	}
}

// After timeouts start, the service processes abandoned requests, and measured throughput is zero.
func TestCapacityIsEstimatedWithTimeouts(t *testing.T) {
	t.Parallel()
	r, sc := runFit(t, formatVegetaCSV((&server{workers: 8, mean: 0.04, timeout: 0.5}).runOpenLoop(false, 15, 40, 100, 160, 400)))
	assertWithinTolerance(t, "capacity", r.Capacity, 200, 0.05)
	if !r.Saturated || r.IsPoorFit() || sc.Service.Cancel || sc.Service.DropExpired {
		t.Errorf("got saturated %v and poor fit %v, expected true and false, without cancel or drop_expired", r.Saturated, r.IsPoorFit())
	}
}

// The wait in the full queue is close to the client timeout, so timeouts start before refusals.
func TestQueueLimitIsDetectedAfterTimeoutsStart(t *testing.T) {
	t.Parallel()
	r, sc := runFit(t, formatVegetaCSV((&server{workers: 8, mean: 0.04, limit: 100, timeout: 0.5}).runOpenLoop(false, 15, 40, 100, 160, 300)))
	assertWithinTolerance(t, "the queue", float64(sc.Service.Queue), 92, 0.1)
	if r.IsPoorFit() {
		t.Errorf("got a poor fit with %d mismatched levels, expected a fit within tolerance", r.CountMismatchedLevels())
	}
}

// simulateTicks runs an open-loop load for 30 s in 1 ms ticks. Each request needs 100 ms on one of two processors. serve
// subtracts one tick of work from the remaining times.
func simulateTicks(rate float64, serve func(remaining []float64)) (results []result) {
	var starts, remaining []float64
	for tick, sent := 0.0, 0.0; tick < 30_000 || len(remaining) > 0; tick++ {
		if tick < 30_000 && sent < tick*rate/1000 {
			starts, remaining = append(starts, tick), append(remaining, 100)
			sent++
		}
		serve(remaining)
		for i := range slices.Backward(remaining) {
			if remaining[i] <= 0 {
				results = append(results, result{start: starts[i] / 1000, latency: (tick+1-starts[i])/1000 + 1e-6, status: 200})
				starts, remaining = slices.Delete(starts, i, i+1), slices.Delete(remaining, i, i+1)
			}
		}
	}
	for i := range results {
		results[i].start += float64(i%7) * 1e-6 // simulates a clock resolution finer than one tick
	}
	return results
}

func TestQueueDisciplineIsDetected(t *testing.T) {
	t.Parallel()
	for expected, serve := range map[string]func(remaining []float64){
		"cores: 2": func(remaining []float64) {
			for i := range remaining {
				remaining[i] -= min(1, 2/float64(len(remaining)))
			}
		},
		"discipline: lifo": func(remaining []float64) {
			free := 2
			for _, started := range []bool{true, false} {
				for i := len(remaining) - 1; i >= 0 && free > 0; i-- {
					if remaining[i] < 100 == started {
						remaining[i]--
						free--
					}
				}
			}
		},
	} {
		t.Run(expected, func(t *testing.T) {
			t.Parallel()
			r, _ := runFit(t, mapValuesToStrings([]float64{5, 12, 16, 28}, func(rate float64) string { return formatVegetaCSV(simulateTicks(rate, serve)) })...)
			assertWithinTolerance(t, "capacity", r.Capacity, 20, 0.03)
			if r.IsPoorFit() || !strings.Contains(r.Scenario, expected) {
				t.Errorf("got poor fit %v, expected false and a scenario that contains %q", r.IsPoorFit(), expected)
			}
		})
	}
}

func TestCapacityIsEstimatedForNonIncreasingLoad(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		rates          []float64
		expectsWarning bool
	}{
		"ramp up and down": {rates: []float64{50, 150, 260, 150, 50, 50}},
		"overload first":   {rates: []float64{260, 100, 100, 50}},
		"overload alone":   {rates: []float64{260}, expectsWarning: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, _ := runFit(t, formatVegetaCSV((&server{workers: 8, mean: 0.04}).runOpenLoop(false, 15, c.rates...)))
			assertWithinTolerance(t, "capacity", r.Capacity, 200, 0.03)
			if !r.Saturated || r.IsPoorFit() || len(r.Warnings) > 0 != c.expectsWarning {
				t.Errorf("got saturated %v, poor fit %v and warnings present %v, expected true, false and %v", r.Saturated, r.IsPoorFit(), len(r.Warnings) > 0, c.expectsWarning)
			}
		})
	}
}

func TestThrashingServiceProducesPoorFit(t *testing.T) {
	t.Parallel()
	s := &server{workers: 8, mean: 0.04, thrashes: true}
	r, _ := runFit(t, mapValuesToStrings([]int{2, 4, 8, 12, 60, 200}, func(n int) string { return formatHeyCSV(s.runClosedLoop(0, 20, n)) })...)
	if !r.IsPoorFit() {
		t.Errorf("got %d mismatched levels of %d, expected a poor fit", r.CountMismatchedLevels(), len(r.Levels))
	}
}

func TestHeldOutStageDoesNotAffectFit(t *testing.T) {
	t.Parallel()
	s := &server{workers: 8, mean: 0.04}
	texts := mapValuesToStrings([]float64{40, 90, 140, 230}, func(r float64) string { return formatVegetaCSV(s.runOpenLoop(false, 15, r)) })
	original, _ := runFit(t, texts...)
	s.mean = 0.02
	texts[2] = formatVegetaCSV(s.runOpenLoop(false, 15, 140))
	changed, _ := runFit(t, texts...)
	if level := changed.Levels[2]; !level.HeldOut || len(level.MismatchedMetrics) == 0 || changed.Scenario != original.Scenario || original.CountMismatchedLevels() != 0 {
		t.Errorf("got Levels[2] %+v, expected a held-out, mismatched level, an unchanged scenario and no mismatch in the original fit", level)
	}
}

func TestRunRejectsInvalidFiles(t *testing.T) {
	t.Parallel()
	for expected, texts := range map[string][]string{
		"no request succeeded":     {formatVegetaCSV((&server{workers: 8, mean: 0.04, errors: 1}).runOpenLoop(false, 2, 40))},
		"fit each kind separately": {formatHeyCSV((&server{workers: 8, mean: 0.04}).runClosedLoop(0, 1, 1)), "latency_ms\n5\n7\n"},
		"0 measurement files":      nil,
	} {
		if _, err := fit.Run(t.Context(), newFiles(texts...), fit.Options{}); !input.IsInvalid(err) || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

// FuzzRun asserts that Run returns a valid result, an input error or a limit error.
func FuzzRun(f *testing.F) {
	s := &server{workers: 2, mean: 0.04, limit: 4, errors: 0.1}
	for _, format := range []func([]result) string{formatVegetaCSV, formatHeyCSV, formatJMeterCSV, formatK6CSV, formatK6JSON, formatK6Summary} {
		f.Add(format(s.runClosedLoop(0.01, 0.1, 3)))
	}
	f.Add(formatJaegerExport(formatTrace(formatSpan("1", "", "web", 0, 50), formatSpan("2", "1", "db", 10, 20))))
	f.Add("le_ms,count\n5,1\n10,4\n+Inf,5\n")
	f.Fuzz(func(t *testing.T, text string) {
		// A small summary file can specify millions of requests, so limit the run time.
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		r, err := fit.Run(ctx, newFiles(text), fit.Options{})
		_, pastLimit := errors.AsType[*sim.LimitError](err)
		if err != nil && !input.IsInvalid(err) && !pastLimit && ctx.Err() == nil {
			t.Fatalf("got error %v, expected an input error or a limit error", err)
		}
		if err == nil {
			if _, err := json.Marshal(r); err != nil || len(r.Levels) == 0 {
				t.Fatalf("got %d levels and JSON error %v, expected at least 1 level and no error", len(r.Levels), err)
			}
		}
	})
}

func BenchmarkMillionRows(b *testing.B) {
	results := (&server{workers: 8, mean: 0.004, limit: 100}).runOpenLoop(false, 102, 400, 900, 1400, 1800, 2300, 3000)
	for name, format := range map[string]func([]result) string{"vegeta CSV": formatVegetaCSV, "vegeta JSON": formatVegetaJSON, "k6 CSV": formatK6CSV} {
		b.Run(name, func(b *testing.B) {
			text := format(results)
			for b.Loop() {
				if _, err := fit.Run(b.Context(), []fit.File{{Reader: strings.NewReader(text)}}, fit.Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
