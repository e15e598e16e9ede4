package explain

import (
	"cmp"
	"fmt"
	"strings"

	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

// CheckRetryAmplification returns a warning if retries multiply across the services of sc, which must be valid.
func CheckRetryAmplification(sc *scenarios.Scenario) (warnings []string) {
	var worst route
	for i := range sc.Strategies {
		s := &sc.Strategies[i]
		config, err := sc.ConfigFor(i)
		if err != nil || usesCustomBackoff(config, &s.Policy) {
			continue // experiment.Run reports the error
		}
		if r := findMaxAmplificationRoute(config, s); r.unbudgeted > 1 && r.calls > worst.calls {
			worst = r
		}
	}
	if worst.calls > 0 {
		warnings = append(warnings, fmt.Sprintf("Layers multiply: under %s one request can become %s attempts at %s (%s). Retry at one layer only, or give each a budget.",
			worst.strategy, formatCount(worst.calls), worst.service, strings.Join(worst.factors, " x ")))
	}
	return warnings
}

// usesCustomBackoff reports whether compared or any call policy in config has a Custom backoff function. A run evaluates it
// only for the retries that occur; with a larger retry number it may not terminate.
func usesCustomBackoff(config *sim.Config, compared *strategies.Policy) bool {
	policies := []*strategies.Policy{compared}
	for _, service := range config.Services() {
		for _, call := range service.Calls {
			policies = append(policies, call.Strategy)
		}
	}
	for _, p := range policies {
		for ; p != nil; p = p.Inner {
			if p.Custom != nil {
				return true
			}
		}
	}
	return false
}

// route is a call path to a service, with the max number of attempts that one request causes there.
type route struct {
	strategy, service string
	calls             float64
	factors           []string // attempt multipliers of the retrying layers, outermost first
	unbudgeted        int      // number of retrying layers without a budget
}

// prependCaller returns r with caller as its outermost layer.
func (r route) prependCaller(caller *layer) route {
	r.calls *= caller.computeMaxCalls()
	if caller.computeMaxCalls() > 1 {
		factor := formatCount(caller.computeMaxCalls())
		if caller.inner != nil {
			factor += " with inner retries"
		}
		r.factors = append([]string{factor}, r.factors...)
	}
	for _, l := range caller.listLayers() {
		if l.retries > 0 && l.Budget == nil {
			r.unbudgeted++
		}
	}
	return r
}

// findMaxAmplificationRoute returns the route from the clients with the highest retry amplification under s.
func findMaxAmplificationRoute(config *sim.Config, s *scenarios.Strategy) route {
	services := map[string]sim.Service{}
	cache := map[string]route{}
	for _, service := range config.Services() {
		services[service.Name] = service.Service
	}
	newCallerLayer := func(p strategies.Policy, to string) *layer {
		if b := cmp.Or(p.Balancer, services[to].Balancer); b != nil && b.EachOnce {
			p.Attempts = min(p.Attempts, max(services[to].Replicas, 1))
		}
		return newLayer(&p)
	}
	var findMaxRoute func(name string) route
	findMaxRoute = func(name string) route {
		if r, ok := cache[name]; ok {
			return r
		}
		best := route{strategy: s.Name, service: name, calls: 1}
		for _, call := range services[name].Calls {
			if r := findMaxRoute(call.To).prependCaller(newCallerLayer(*cmp.Or(call.Strategy, &s.Policy), call.To)); r.calls > best.calls {
				best = r
			}
		}
		cache[name] = best
		return best
	}
	return findMaxRoute(sim.ServiceName).prependCaller(newCallerLayer(s.Policy, sim.ServiceName))
}
