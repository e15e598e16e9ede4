package scenarios

import (
	"slices"
	"strings"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

// Check validates a scenario that was constructed or modified in Go, with the same rules as for a file. Enum values and names
// must be in canonical form. A failure is an [*Error].
func (sc *Scenario) Check() error {
	r := newReader(loadContext{})
	r.format = sc.getFormatVersion()
	r.fromGo = true

	var top schema.Location
	if err := checkStrategyCount(top.Get("strategies"), len(sc.Strategies)); err != nil {
		return err
	}
	if err := r.CheckKeys(top, *sc); err != nil {
		return err
	}
	if err := r.checkConfig(top, &sc.Config); err != nil {
		return err
	}
	if err := r.rejectIneffectiveInputAtPath(""); err != nil {
		return err
	}
	for _, s := range sc.Strategies {
		c := comparedStrategy{Strategy: s, at: top.Get("strategies").Get(s.Name)}
		var err error
		if c.config, err = applyConfigSettings(sc.Config, s.Set, r.format); err != nil {
			return c.at.Get("set").Wrap(err)
		}
		if err := r.checkStrategy(top, &c); err != nil {
			return err
		}
		r.compared = append(r.compared, c)
	}
	if err := r.checkExpectations(top.Get("expect"), sc.Expect); err != nil {
		return err
	}
	return r.checkScenario(top, sc)
}

// checkScenario runs the validations of sc that require each strategy's config in r.compared.
func (r *reader) checkScenario(top schema.Location, sc *Scenario) error {
	if err := r.checkRankBy(top.Get("rank_by"), sc); err != nil {
		return err
	}
	if err := checkStepCount(top, sc); err != nil {
		return err
	}
	return r.checkWorkLimits(top, sc.Runs)
}

// canonicalizeName sets *name to canonical. If r.fromGo, a mismatch is an error, since Check must not modify the caller's
// values.
func (r *reader) canonicalizeName(at schema.Location, name *string, canonical string) error {
	switch {
	case *name == canonical:
	case r.fromGo:
		return at.Errorf("is %s, expected the canonical name %q in Go", input.Quote(*name), canonical)
	default:
		*name = canonical
	}
	return nil
}

// group contains the compared clients or a background group, with its location in the file.
type group struct {
	*sim.Clients
	at     schema.Location
	policy *strategies.Policy // nil for the compared clients
}

func listGroups(top schema.Location, cfg *sim.Config) []group {
	all := []group{{&cfg.Clients, top.Get("clients"), nil}}
	for i := range cfg.Background {
		g := &cfg.Background[i]
		all = append(all, group{&g.Clients, top.Get("background").Get(g.Name), &g.Strategy})
	}
	return all
}

// service contains the main service or a dependency, with its location in the file.
type service struct {
	*sim.Service
	name string
	at   schema.Location
}

func listServices(top schema.Location, cfg *sim.Config) []service {
	all := []service{{&cfg.Service, sim.ServiceName, top.Get("service")}}
	for i := range cfg.Dependencies {
		d := &cfg.Dependencies[i]
		all = append(all, service{&d.Service, d.Name, top.Get("dependencies").Get(d.Name)})
	}
	return all
}

func listServiceNames(services []service) []string {
	return mapToStrings(services, func(s service) string { return s.name })
}

// checkConfig validates the constraints between the keys of cfg.
func (r *reader) checkConfig(top schema.Location, cfg *sim.Config) error {
	if n := len(cfg.Background); n > sim.MaxGroups {
		return top.Get("background").Errorf("has %d groups, expected at most %d", n, sim.MaxGroups)
	}
	if n := len(cfg.Dependencies); n >= sim.MaxServices {
		return top.Get("dependencies").Errorf("has %d services, expected at most %d", n, sim.MaxServices-1)
	}
	for _, g := range listGroups(top, cfg) {
		if err := r.checkDuration(g, cfg.Duration); err != nil {
			return err
		}
		if g.Arrival == sim.Closed && g.Think.Mean == 0 && hasZeroResponseTime(cfg) {
			return g.at.Get("think").Errorf("is 0s, expected a value above 0s when every service has zero time and latency, or the clock would never advance")
		}
	}
	if err := r.checkChanges(top, cfg); err != nil {
		return err
	}
	services := listServices(top, cfg)
	for _, s := range services {
		if err := r.checkService(s, cfg); err != nil {
			return err
		}
	}
	return r.checkCalls(services)
}

// hasZeroResponseTime reports whether every service in cfg has zero time and zero latency.
func hasZeroResponseTime(cfg *sim.Config) bool {
	return !slices.ContainsFunc(cfg.Services(), func(s sim.Dependency) bool { return s.Time.Mean > 0 || s.Latency.Mean > 0 })
}

func checkDependencyName(s service) error {
	switch {
	case strings.EqualFold(s.name, sim.ServiceName):
		return s.at.Errorf("%s is an invalid name: %q is reserved for the main service", input.Quote(s.name), sim.ServiceName)
	case strings.Contains(s.name, ">"):
		return s.at.Errorf("%s is an invalid name, expected one without >, which is the hop separator", input.Quote(s.name))
	}
	return nil
}

// checkCalls verifies that each call in services targets a dependency, canonicalizes the target names, and rejects cycles.
func (r *reader) checkCalls(services []service) error {
	names := listServiceNames(services)
	for _, s := range services[1:] {
		if err := checkDependencyName(s); err != nil {
			return err
		}
	}
	done := make([]bool, len(services))
	var visit func(from int, path []string) error
	visit = func(from int, path []string) error {
		s := services[from]
		if done[from] {
			return nil
		}
		path = append(path, s.name)
		for i := range s.Calls {
			call := &s.Calls[i]
			at := s.at.Get("calls").GetItem(i).Get("to")
			to := input.FindIndex(names, call.To)
			if to < 0 {
				return at.Errorf("%s is not defined in dependencies: %s", input.Quote(call.To), input.FormatSuggestion(call.To, names[1:]))
			}
			if start := slices.Index(path, names[to]); start >= 0 || to == 0 {
				return at.Errorf("creates a call cycle, %s > %s: remove one of these calls", strings.Join(path[max(start, 0):], " > "), names[to])
			}
			if err := r.canonicalizeName(at, &call.To, names[to]); err != nil {
				return err
			}
			if err := visit(to, path); err != nil {
				return err
			}
		}
		done[from] = true
		return nil
	}
	for i, s := range services {
		if i > 0 && !done[i] {
			r.addNote("%s is never called: add it to a service's calls", s.at.Path)
		}
		if err := visit(i, nil); err != nil {
			return err
		}
	}
	return nil
}

// checkStrategy validates c against c.config. top is the tree of that config.
func (r *reader) checkStrategy(top schema.Location, c *comparedStrategy) error {
	for _, g := range listGroups(top, c.config) {
		if err := r.checkInstanceCount(g, c); err != nil {
			return err
		}
	}
	if err := checkClientState(top, c); err != nil {
		return err
	}
	return checkPolicyRamps(top, c)
}

// selectPolicy returns the policy that g uses under strategy c, and a label for error messages.
func (g group) selectPolicy(c *comparedStrategy) (policy *strategies.Policy, owner string) {
	if g.policy != nil {
		return g.policy, "its strategy"
	}
	return &c.Policy, "the strategy " + input.Quote(c.Name)
}

// checkInstanceCount checks whether g is a Poisson group without a count whose policy under c has per-instance state. If so, it
// returns an error for a budget or breaker, and otherwise adds a note.
func (r *reader) checkInstanceCount(g group, c *comparedStrategy) error {
	count := g.at.Get("count")
	if g.Arrival != sim.Poisson || count.IsPresent() || r.fromGo {
		return nil
	}
	policy, owner := g.selectPolicy(c)
	if hasPerInstanceBalancer(policy) && computeMaxReplicas(c.config, sim.ServiceName) > 1 {
		r.addNote("%s is omitted, so one client instance sends all the traffic through one balancer: set it to the number of client instances", count.Path)
	}
	for p := policy; p != nil; p = p.Inner {
		if p.Budget != nil || p.Breaker != nil {
			return count.Errorf("is required here: %s has a budget or a breaker, whose state is per client instance. Set it to the number of client instances", owner)
		}
		if p.Throttle != nil || p.Concurrency != nil {
			r.addNote("%s is omitted, so one client instance sends all the traffic under one throttle or concurrency limit: set it to the number of client instances", count.Path)
		}
	}
	return nil
}
