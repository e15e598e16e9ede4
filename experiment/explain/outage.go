package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/retrystorm/internal/config/defaults"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

// singleRequestRuns is the number of single-request runs. CheckOutageCoverage warns only if the request fails in all of them.
const singleRequestRuns = 20

var errStillActive = errors.New("request has no failure at the incident's end time")

// CheckOutageCoverage simulates a single request at the start of each incident in config, longest incident first. It returns a
// warning for the first incident during which the retries are exhausted in every run, or "".
func CheckOutageCoverage(ctx context.Context, config *sim.Config, policy *strategies.Policy) (string, error) {
	var incidents []sim.Incident
	for _, service := range config.Services() {
		incidents = append(incidents, service.Incidents...)
	}
	slices.SortStableFunc(incidents, func(a, b sim.Incident) int { return cmp.Compare(b.For, a.For) })
	for _, incident := range incidents {
		start := max(incident.At, config.Clients.Start)
		end := incident.At + incident.For
		hasHerdEnded := config.Clients.Arrival == sim.Herd && start > config.Clients.Start+config.Clients.Spread
		if hasHerdEnded || start >= min(end, config.Duration) {
			continue
		}
		maxDuration, exhausted, err := simulateSingleRequest(ctx, config, policy, start, end)
		if err != nil || exhausted {
			return fmt.Sprintf("Retries end before the %s outage does: in each of %d runs, a lone request that began with it gave up within %s.",
				formatDuration(convertToMilliseconds(incident.For)), singleRequestRuns, formatDuration(convertToMilliseconds(maxDuration))), err
		}
	}
	return "", nil
}

// simulateSingleRequest reports whether a request sent at start retries and then fails before end in every run, and returns its
// max duration.
func simulateSingleRequest(ctx context.Context, config *sim.Config, policy *strategies.Policy, start, end time.Duration) (maxDuration time.Duration, exhausted bool, err error) {
	singleConfig := *config
	singleConfig.Duration = end
	singleConfig.Clients = defaults.New[sim.Clients]()
	singleConfig.Clients.Start = start
	singleConfig.Background = slices.Clone(config.Background) // Timed changes may reference the groups, so retain them with Start set to end.
	for i := range singleConfig.Background {
		singleConfig.Background[i].Clients = singleConfig.Clients
		singleConfig.Background[i].Start = end
	}
	checkIncidentEnd := func(now time.Duration, record *sim.Record) error {
		if now >= end && record.Clients.Failures() == 0 {
			return errStillActive
		}
		return nil
	}
	for seed := range uint64(singleRequestRuns) {
		record, err := sim.Run(ctx, &singleConfig, policy, seed, sim.Options{Check: checkIncidentEnd})
		if errors.Is(err, errStillActive) {
			return 0, false, nil
		} else if err != nil {
			return 0, false, err
		}
		request := &record.Clients
		if request.Failures() == 0 || request.Attempts < 2 || request.LastEnded >= end {
			return 0, false, nil
		}
		maxDuration = max(maxDuration, request.LastEnded-start)
	}
	return maxDuration, true, nil
}
