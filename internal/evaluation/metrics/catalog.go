package metrics

import (
	"math"
	"slices"
	"sync"

	"example.com/retrystorm/sim"
)

// ListMainMetrics returns the metrics of the [Main] scope, in output order.
func ListMainMetrics() []Metric { return ListForConfig(&sim.Config{}) }

// FindByName returns the metric called name from any scope, with Scope and Part unset. The bool is false if there is none.
func FindByName(name string) (Metric, bool) {
	all := listDeclarations()
	i := slices.IndexFunc(all, func(m Metric) bool { return m.Name == name })
	if i < 0 {
		return Metric{}, false
	}
	return all[i], true
}

var listDeclarations = sync.OnceValue(func() []Metric {
	return append(ListMainMetrics(), Metric{Name: loadMetric.name, Label: loadMetric.label, Help: loadMetric.help, Unit: loadMetric.unit,
		value: func(*Run) float64 { return math.NaN() }})
})

// FormatHopName returns "FROM>TO", the name of the calls from the service from to the service to. The entry service is named
// "service".
func FormatHopName(from, to string) string { return from + ">" + to }

// ListForConfig returns every metric of a run of cfg: those of the [Main] scope, then those of each background group,
// dependency and hop.
func ListForConfig(cfg *sim.Config) []Metric {
	all := bindGroupMetrics(nil, Main, "", 0, func(r *Run) *sim.GroupRecord { return &r.Clients })
	all = bindMetrics(all, Main, "", serviceMetrics, func(r *Run) *sim.ServiceRecord { return &r.Services[0] })
	all = bindMetrics(all, Main, "", runMetrics, func(r *Run) *Run { return r })
	for i, group := range cfg.Background {
		all = bindGroupMetrics(all, Background, group.Name, i+1, func(r *Run) *sim.GroupRecord { return &r.Background[i] })
	}

	var hops []string
	callsByService, callsByHop := map[string][]callIndex{}, map[string][]callIndex{}
	for i, from := range cfg.Services() {
		for j, call := range from.Calls {
			hop := FormatHopName(from.Name, call.To)
			if callsByHop[hop] == nil {
				hops = append(hops, hop)
			}
			callsByService[call.To], callsByHop[hop] = append(callsByService[call.To], callIndex{i, j}), append(callsByHop[hop], callIndex{i, j})
		}
	}
	for i, dep := range cfg.Dependencies {
		all = bindCallMetrics(all, Dependency, dep.Name, callsByService[dep.Name])
		all = bindMetrics(all, Dependency, dep.Name, serviceMetrics, func(r *Run) *sim.ServiceRecord { return &r.Services[i+1] })
	}
	for _, hop := range hops {
		all = bindCallMetrics(all, Hop, hop, callsByHop[hop])
	}
	return all
}

// callIndex holds the indexes of a call's counters in a record.
type callIndex struct{ service, call int }

func bindCallMetrics(all []Metric, scope Scope, part string, calls []callIndex) []Metric {
	sumCounters := func(r *Run) *sim.Counters {
		var sum sim.Counters
		for _, at := range calls {
			sum.Add(&r.Services[at.service].Calls[at.call])
		}
		return &sum
	}
	all = bindMetrics(all, scope, part, requestMetrics, sumCounters)
	return bindMetrics(all, scope, part, []declaration[[2]int64]{loadMetric}, func(r *Run) [2]int64 {
		requests := r.Clients.Requests
		for i := range r.Background {
			requests += r.Background[i].Requests
		}
		return [2]int64{sumCounters(r).Attempts, requests}
	})
}

func bindGroupMetrics(all []Metric, scope Scope, part string, index int, group func(*Run) *sim.GroupRecord) []Metric {
	all = bindMetrics(all, scope, part, requestMetrics, func(r *Run) *sim.Counters { return &group(r).Counters })
	all = bindMetrics(all, scope, part, []declaration[float64]{finalSuccessMetric}, func(r *Run) float64 { return r.FinalSuccess[index] })
	all = bindMetrics(all, scope, part, []declaration[float64]{goodputMetric}, func(r *Run) float64 { return r.Goodput[index] })
	return bindMetrics(all, scope, part, groupMetrics, group)
}

// bindMetrics appends metrics to all with scope and part. Each is computed from the value that selectInput returns for a run.
func bindMetrics[T any](all []Metric, scope Scope, part string, metrics []declaration[T], selectInput func(*Run) T) []Metric {
	for _, d := range metrics {
		all = append(all, Metric{Name: d.name, Label: d.label, Help: d.help, Unit: d.unit, Scope: scope, Part: part,
			value: func(r *Run) float64 { return d.value(selectInput(r)) }})
	}
	return all
}
