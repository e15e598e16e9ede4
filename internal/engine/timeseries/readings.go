// Package timeseries defines the time series in a run's record: the readings for its verdict, and the timeline and lanes for its
// charts.
package timeseries

import (
	"slices"
	"time"
)

// Readings contains the periodic measurements from which a run's verdict is computed. Every series has one element for each time
// in At, taken before the events of that instant. They end at Duration if every group's traffic continues until then, and
// otherwise at the end of the run.
type Readings struct {
	At       []time.Duration
	Held     []int64            // attempts queued behind a client's concurrency limit, over all groups and calls
	Groups   []GroupReadings    // the compared clients, then Config.Background
	Services [][]ServiceReading // indexed like Record.Services
}

// TruncateAt returns a view of the readings whose time in At is at most end.
func (r *Readings) TruncateAt(end time.Duration) *Readings {
	count, _ := slices.BinarySearch(r.At, end+1)
	prefix := &Readings{At: r.At[:count], Held: r.Held[:count]}
	for _, g := range r.Groups {
		prefix.Groups = append(prefix.Groups, GroupReadings{g.Continuing, g.Series[:count]})
	}
	for _, s := range r.Services {
		prefix.Services = append(prefix.Services, s[:count])
	}
	return prefix
}

// GroupReadings is the series of one group of clients.
type GroupReadings struct {
	// Continuing is set if the group's arrivals continue until Config.Duration. It is false for a herd, and for a batch that
	// reached Clients.Requests.
	Continuing bool
	Series     []GroupReading
}

// GroupReading contains a group's totals since the run began.
type GroupReading struct {
	Started   int64 // requests
	Succeeded int64
	Slow      int64 // the subset of Succeeded with a latency above Options.SlowAfter
	Permanent int64 // requests that ended in a permanent error
	Failed    int64 // requests that failed for any other reason
	Shed      int64 // the subset of Failed whose last attempt was refused, timed out or lost, not served with an error
	Stopped   int64 // the subset of Failed that the client's breaker or throttle rejected
	// InFlightSeconds is the total time that requests have been in flight, in seconds, including unfinished requests.
	InFlightSeconds float64
	// CohortServed is not cumulative: it counts the successes among the requests started between this reading and the next. For
	// continuing traffic, successes after Duration are omitted.
	CohortServed int64
}

// CountInFlight returns the number of requests in flight.
func (g *GroupReading) CountInFlight() int64 { return g.Started - g.Succeeded - g.Permanent - g.Failed }

// ServiceReading describes a service, over all its replicas. Counts are totals since the run began.
type ServiceReading struct {
	Arrived int64 // attempts
	// Shed counts attempts that the service did not complete: refused, throttled, dropped, lost or cancelled.
	Shed    int64
	Stopped int64 // dependency calls that the service's breaker or throttle rejected
	Crashes int64 // including kills by a health check

	// Work is the worker time of the attempts that have ended, in seconds. WastedWork is the part of it spent on abandoned
	// attempts, which include superseded hedges and redeliveries.
	Work, WastedWork float64

	Queued   int64         // attempts that are queued for a worker or a core at the time of the reading
	Cleared  time.Duration // each of its queues has been empty at least once since this time
	Replicas float64       // replicas that receive traffic; 0 counts as 1
	// Saturation is the fraction of the time since the previous reading in which every worker was busy and attempts were queued. It
	// is the mean over the replicas that receive traffic.
	Saturation float64
}
