package form

import (
	"fmt"
	"slices"

	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

// Box is a client group or a service in the system diagram.
type Box struct {
	Key      string   `json:"key"` // the key of its form section
	Label    string   `json:"label"`
	Detail   string   `json:"detail"`
	Replicas int      `json:"replicas"` // 0 for clients
	Incident bool     `json:"incident"` // whether the service has an incident
	Depth    int      `json:"depth"`    // the length of the longest call path from the clients
	Calls    []string `json:"calls"`    // the keys of the boxes that it calls
}

func buildDiagram(cfg *sim.Config) []Box {
	boxes := []Box{newClientsBox("clients", "clients", &cfg.Clients)}
	for i := range cfg.Background {
		group := &cfg.Background[i]
		boxes = append(boxes, newClientsBox("background."+group.Name, group.Name, &group.Clients))
	}
	for _, s := range cfg.Services() {
		boxes = append(boxes, newServiceBox(&s))
	}
	// The call graph is acyclic, so the depths converge.
	for changed := true; changed; {
		changed = false
		for _, caller := range boxes {
			for _, key := range caller.Calls {
				called := &boxes[slices.IndexFunc(boxes, func(b Box) bool { return b.Key == key })]
				changed = changed || called.Depth <= caller.Depth
				called.Depth = max(called.Depth, caller.Depth+1)
			}
		}
	}
	return boxes
}

func newClientsBox(key, label string, clients *sim.Clients) Box {
	detail := fmt.Sprintf("%d, %s", clients.Count, clients.Arrival)
	switch {
	case len(clients.Rate) == 1:
		detail = fmt.Sprintf("%g/s", clients.Rate[0].PerSecond)
	case len(clients.Rate) > 1:
		detail = "varying rate"
	}
	return Box{Key: key, Label: label, Detail: detail, Calls: []string{sim.ServiceName}}
}

func newServiceBox(s *sim.Dependency) Box {
	box := Box{Key: sim.ServiceName, Label: s.Name, Replicas: s.Replicas, Incident: len(s.Incidents) > 0, Depth: 1, Calls: []string{}}
	if s.Name != sim.ServiceName {
		box.Key = "dependencies." + s.Name
		box.Depth = 2
	}
	switch {
	case s.Cores > 0:
		box.Detail = formatCount(s.Cores, "core")
	case s.Throughput > 0:
		box.Detail = fmt.Sprintf("%g/s", s.Throughput)
	case s.Workers == strategies.Unlimited:
		box.Detail = "unlimited workers"
	default:
		box.Detail = formatCount(s.Workers, "worker")
	}
	if s.Replicas > 1 {
		box.Detail = fmt.Sprintf("%d × %s", s.Replicas, box.Detail)
	}
	for _, call := range s.Calls {
		box.Calls = append(box.Calls, "dependencies."+call.To)
	}
	return box
}

func formatCount(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
