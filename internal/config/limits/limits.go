// Package limits defines size limits for scenarios, searches and saved results. Package sim and the key declarations define the
// other limits.
package limits

import "example.com/retrystorm/internal/config/input"

// Maximum file size and item counts of one scenario.
const (
	ScenarioBytes = 32 * input.MB // file size; a resolved scenario embeds its traffic data
	Strategies    = 100
	Incidents     = 1000    // per service
	Steps         = 200_000 // total over all rates
	FirstWaits    = 1000
	Settings      = 250             // entries in the set key of one strategy
	Runs          = 1_000_000       // total over all strategies
	TotalRequests = 100_000_000_000 // expected requests, summed over all runs
)

// Maximum counts of the events in one run that scale with the replica count, and not with the request count.
const (
	// The maximum health probe count of a run is Probes plus ProbesPerRequest times the expected request count.
	Probes           = 10_000_000
	ProbesPerRequest = 100
	// IncidentUpdates is the maximum number of active incidents, summed over each incident start and end on each replica.
	IncidentUpdates = 5_000_000
)

// ResultBytes is the maximum file size of a saved result.
const ResultBytes = 64 * input.MB
