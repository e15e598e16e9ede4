package scenarios

import (
	"testing"
	"time"

	"example.com/retrystorm/internal/dev/must"
)

// latePeak is a 4-minute traffic export that peaks at 120 s.
const latePeak = "Time,rps\n0s,50\n60s,55\n120s,500\n180s,60\n"

func TestDefaultDurationCoversScheduledEvents(t *testing.T) {
	for _, c := range []struct {
		text     string
		expected time.Duration
	}{
		{minimalScenario + "clients: {count: 10000, spread: 10m}", 11 * time.Minute},
		{minimalScenario + "clients: {spread: 60s}", time.Minute},
		{minimalScenario + "clients: {arrival: periodic, every: 1h, spread: 1h}", time.Minute},
		{minimalScenario + "background: {batch: {start: 2m}}", 3 * time.Minute},
		{minimalScenario + "clients: {arrival: poisson, rate: [[0s, 5], [2m, 50], [3m, 5]]}", 4 * time.Minute},
		{minimalScenario + "clients: {arrival: poisson, rate: [[0s, 5], [60s, 0]]}", time.Minute},
		{minimalScenario + "changes: [{at: 2m, over: 1m, set: {service.workers: 2}}]", 4 * time.Minute},
		{"service: {time: 1s, incidents: [{at: 2m, for: 30s, recover: 30s, refuse: 1}]}", 4 * time.Minute},
		{"service: {time: 1s, incidents: [{at: 30s, for: 1h, refuse: 1}]}", time.Minute},
		{"service: {time: 1s, replicas: 4, incidents: [{for: 30s, stagger: 30s, refuse: 1}]}", 3 * time.Minute},
		{minimalScenario + "strategies: {a: {}, b: {set: {clients.spread: 2m}}, c: {set: {service.queue: 1}}}", 3 * time.Minute},
	} {
		sc := loadScenario(t, c.text)
		assertRoundTrip(t, sc)
		for i := range sc.Strategies {
			assertEqual(t, c.text, must.Get(sc.ConfigFor(i)).Duration, c.expected)
		}
	}
}

func TestDurationTruncatingClientsOrPeakIsRejected(t *testing.T) {
	for _, c := range [][2]string{
		{"clients: {count: 10000, spread: 10m}", "s.yaml:3: clients.spread: ends at 10m, which is after duration (90s)"},
		{"background: {b: {arrival: closed, start: 1m, spread: 1m}}", "background.b.spread: ends at 120s"},
		{"clients: {start: 90s}", "would never begin"},
		{"strategies: {a: {set: {clients.spread: 2m}}}", "strategies.a.set: clients.spread"},
		{"clients: {arrival: poisson, rate: [[2m, 5]]}", "never exceeds 0/s"},
		{"clients: {arrival: poisson, rate: {file: late.csv}}", "peaks at 500/s at 120s, but duration is 90s, so the simulated rate never exceeds 55/s. " +
			"The file spans 4m: remove duration to run all of it, or select a time range with from and to, as in {file: late.csv, to: 90s}"},
	} {
		text := minimalScenario + "duration: 90s\n" + c[0]
		opts := Options{ReadFile: fakeFiles{"late.csv": latePeak}.readFile}
		_, err := Parse("s.yaml", []byte(text), opts)
		assertInputError(t, err, c[1])
	}
}

func TestFormat1WarnsOnlyForStoredErrors(t *testing.T) {
	const stored = minimalScenario + "format: 1\nduration: 60s\n"
	sc := loadScenario(t, stored+"clients: {spread: 10m}")
	assertEqual(t, "duration", sc.Duration, time.Minute)
	assertEqual(t, "warnings", len(sc.Warnings), 1)
	assertRoundTrip(t, sc)

	_, err := loadScenario(t, stored).With(Setting{"clients.spread", "10m"})
	assertInputError(t, err, "some clients never begin")
}

func TestExportTimeRangeIsSelectable(t *testing.T) {
	sc := loadScenarioWithOptions(t, minimalScenario+"duration: 90s\nclients: {arrival: poisson, rate: {file: late.csv, to: 90s}}", Options{ReadFile: fakeFiles{"late.csv": latePeak}.readFile})
	assertEqual(t, "peak", findPeakStep(sc.Clients.Rate, time.Hour).PerSecond, 55)
}
