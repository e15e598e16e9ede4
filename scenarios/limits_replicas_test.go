package scenarios

import (
	"fmt"
	"strings"
	"testing"
)

// formatStaggeredIncidents returns the YAML of a service with replicaCount replicas and 1,000 staggered incidents of duration
// length that start 50 ms apart.
func formatStaggeredIncidents(replicaCount int, length string) string {
	incidents := make([]string, 1000)
	for i := range incidents {
		incidents[i] = fmt.Sprintf("{at: %dms, for: %s, refuse: 1, stagger: 1ms}", 50*i, length)
	}
	return fmt.Sprintf("service: {time: 10ms, replicas: %d, incidents: [%s]}", replicaCount, strings.Join(incidents, ", "))
}

func TestReplicaEventLimitsRejectExcessProbesAndIncidents(t *testing.T) {
	const traffic = "duration: 60s\nclients: {arrival: poisson, rate: 100}\nstrategies: [none]\n"
	const probeError, incidentError = "probes, expected at most 10 million", "incident updates in a run, expected at most 5 million"
	for name, c := range map[string]struct{ service, expectedError string }{
		"1 ms probes on 10,000 replicas":  {"service: {time: 10ms, replicas: 10000, health_check: {every: 1ms}}", probeError},
		"1 s probes on 10,000 replicas":   {"service: {time: 10ms, replicas: 10000, health_check: {every: 1s}}", ""},
		"disjoint incidents on 1,000":     {formatStaggeredIncidents(1000, "20ms"), ""},
		"disjoint incidents on 10,000":    {formatStaggeredIncidents(10_000, "20ms"), incidentError},
		"overlapping incidents on 1,000":  {formatStaggeredIncidents(1000, "30s"), incidentError},
		"overlapping incidents on 2 only": {formatStaggeredIncidents(2, "30s"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Parse("s.yaml", []byte(traffic+c.service), Options{})
			if (err == nil) != (c.expectedError == "") || err != nil && !strings.Contains(err.Error(), c.expectedError) {
				t.Errorf("got error %v, expected %q", err, c.expectedError)
			}
			if _, err := Parse("s.yaml", []byte("format: 2\n"+traffic+c.service), Options{}); err != nil {
				t.Errorf("got error %v in format 2, expected a stored scenario to load", err)
			}
		})
	}
}
