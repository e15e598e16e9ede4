package sim

import (
	"testing"
	"time"
)

func TestProbeUsesConfiguredOrDefaultWorkTime(t *testing.T) {
	for name, c := range map[string]struct {
		serviceTime, probeTime, expected time.Duration
	}{
		"default":                {2 * time.Second, 0, ms},
		"capped at service time": {ms / 10, 0, ms / 10},
		"explicit":               {ms, 50 * ms, 50 * ms},
	} {
		// A probe succeeds only if its work time is within the timeout.
		for timeout, expectedEjections := range map[time.Duration]int64{c.expected: 0, c.expected - 1: 1} {
			f := newFixture(1, c.serviceTime).withPeriodicArrivals(time.Second, 10*time.Second)
			f.Service.Workers = 10
			f.Service.HealthCheck = &HealthCheck{Every: time.Second, Timeout: timeout, Failures: 1, Successes: 1, Time: Time{Mean: c.probeTime}}
			assertEqual(t, name+": ejections with timeout "+timeout.String(), f.run(t).Services[0].Ejections, expectedEjections)
		}
	}
}

func TestProbesAreExcludedFromBacklogAndWork(t *testing.T) {
	for name, configure := range map[string]func(*Service){
		"workers":      func(*Service) {},
		"cores":        func(s *Service) { s.Cores, s.Workers = 1, 1000 },
		"cancel":       func(s *Service) { s.Cancel = true },
		"refusal cost": func(s *Service) { s.Queue, s.RefusalCost = 0, ms },
	} {
		t.Run(name, func(t *testing.T) {
			// The only request ends before the first probe. Probes then queue, time out and complete during an incident.
			f := newFixture(1, 1).withPeriodicArrivals(time.Minute, 50*time.Second)
			f.Service.HealthCheck = &HealthCheck{Every: time.Second, Timeout: 100 * ms, Failures: 1, Successes: 1, Time: Time{Mean: 200 * ms}}
			incident := DefaultIncident(10*time.Second, 20*time.Second)
			incident.Capacity = 0
			f.Service.Incidents = []Incident{incident}
			configure(&f.Service)
			record := f.run(t)
			assertEqual(t, "ejections", record.Services[0].Ejections, 1)
			assertEqual(t, "peak queue", record.Services[0].PeakQueue, 0)
			assertEqual(t, "work", record.Services[0].Work, 1e-9)
			for i, reading := range record.Readings.Services[0] {
				if reading.Queued != 0 || reading.Saturation != 0 || reading.Cleared != record.Readings.At[i] || reading.Work > 1e-9 || reading.WastedWork != 0 {
					t.Fatalf("reading at %v is %+v, expected no backlog and no probe work", record.Readings.At[i], reading)
				}
			}
		})
	}
}

func TestProbeTimeoutRemovesQueuedProbe(t *testing.T) {
	f := newFixture(1, ms).withPeriodicArrivals(20*time.Second, 30*time.Second)
	f.Service.Queue = 2
	f.Service.HealthCheck = &HealthCheck{Every: time.Second, Timeout: 100 * ms, Failures: 1000, Successes: 1}
	incident := DefaultIncident(time.Second, 24*time.Second)
	incident.Capacity = 0
	f.Service.Incidents = []Incident{incident}
	assertEqual(t, "succeeded, including the request queued after 19 probe timeouts", f.run(t).Clients.Succeeded, 2)
}
