package scenarios

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

// checkChanges verifies that the target of each element of cfg.Changes exists and is valid after the change.
func (r *reader) checkChanges(top schema.Location, cfg *sim.Config) error {
	list := top.Get("changes")
	if n := len(cfg.Changes); n > sim.MaxChanges {
		return list.Errorf("has %d items, expected at most %d", n, sim.MaxChanges)
	}
	if len(cfg.Changes) == 0 {
		return nil
	}
	services := listServices(top, cfg)
	for i := range cfg.Changes {
		if err := r.checkChange(list.GetItem(i), &cfg.Changes[i], services, cfg); err != nil {
			return err
		}
	}
	return buildInitialState(services, cfg).replayChanges(list, cfg.Changes)
}

func (r *reader) checkChange(at schema.Location, change *sim.Change, services []service, cfg *sim.Config) error {
	switch {
	case len(change.Set) == 0 && change.Flush == "":
		return at.Errorf("has neither set nor flush, expected at least one, as in {at: 90s, set: {service.workers: 20}}")
	case len(change.Set) == 0 && change.Over > 0:
		return at.Get("over").Errorf("is %s, but set is empty and a flush cannot ramp: add set, or remove over", schema.FormatDuration(change.Over))
	}
	r.addLateStartNote(at, change.At, cfg.Duration)
	if change.Flush != "" {
		s, err := findService(services, strings.TrimPrefix(change.Flush, "dependencies."))
		if err != nil {
			return at.Get("flush").Wrap(err)
		}
		if err := r.canonicalizeName(at.Get("flush"), &change.Flush, s.name); err != nil {
			return err
		}
	}
	seen := map[string]bool{}
	for i := range change.Set {
		a := &change.Set[i]
		location := at.Get("set").Get(a.Key)
		path, err := resolveTarget(a.Key, services, cfg)
		if err != nil {
			return location.Wrap(err)
		}
		if err := r.canonicalizeName(location, &a.Key, path); err != nil {
			return err
		}
		if err := checkNewThroughput(location, *a, services); err != nil {
			return err
		}
		if seen[path] {
			return location.Errorf("%s is given twice: remove the duplicate", path)
		}
		seen[path] = true
	}
	return nil
}

// checkNewThroughput applies checkThroughput to the target of a in services, if a sets a throughput.
func checkNewThroughput(at schema.Location, a sim.Assignment, services []service) error {
	t, _ := parseChangeTarget(a.Key)
	if t.key != "throughput" {
		return nil
	}
	s, _ := findService(services, t.service) // resolveTarget has verified that the service exists.
	changed := *s.Service
	changed.Throughput = a.Value
	changed.Workers = computeWorkerCount(&changed)
	return checkThroughput(at, &changed)
}

func findService(services []service, name string) (service, error) {
	names := listServiceNames(services)
	if i := input.FindIndex(names, name); i >= 0 {
		return services[i], nil
	}
	return service{}, input.Errorf("there is no service %s: %s", input.Quote(name), input.FormatSuggestion(name, names))
}

// resolveTarget verifies that the service, call or group in path exists, and returns path with canonical names.
func resolveTarget(path string, services []service, cfg *sim.Config) (string, error) {
	t, _ := parseChangeTarget(path)
	if t.group != "" {
		names := mapToStrings(cfg.Background, func(g sim.Group) string { return g.Name })
		i := input.FindIndex(names, t.group)
		if i < 0 {
			return "", input.Errorf("there is no background group %s: %s", input.Quote(t.group), input.FormatSuggestion(t.group, names))
		}
		return "background." + names[i] + ".strategy." + t.key, nil
	}
	if t.service == "" {
		return path, nil
	}
	s, err := findService(services, t.service)
	if err != nil {
		return "", err
	}
	switch {
	case t.key == "cores" && s.Cores == 0:
		return "", input.Errorf("%s has no cores key: set %[1]s.cores above 0, or change workers instead", s.at.Path)
	case t.call == "":
		return s.at.Path + "." + t.key, nil
	}
	i, err := strconv.Atoi(t.call)
	switch {
	case err != nil || i >= len(s.Calls):
		return "", input.Errorf("call index %s is out of range, expected an index below %d", t.call, len(s.Calls))
	case s.Calls[i].Strategy == nil:
		return "", input.Errorf("call %d has strategy: same, expected a separate policy: set policy.%s instead", i, t.key)
	}
	return formatCallPolicyPath(s, i) + "." + t.key, nil
}

func formatCallPolicyPath(s service, call int) string {
	return s.at.Path + ".calls." + strconv.Itoa(call) + ".strategy"
}

// changeState maps the path of each changeable key to its value at one time in a run. A rate limit has entries for either rate
// and burst, or quota and per.
type changeState map[string]float64

func buildInitialState(services []service, cfg *sim.Config) changeState {
	v := changeState{}
	for _, s := range services {
		path := s.at.Path
		v[path+".workers"] = encodeAssignmentValue(s.Workers)
		v[path+".throughput"] = v[path+".workers"] // checkRamp only tests this value for +Inf.
		v[path+".queue"] = encodeAssignmentValue(s.Queue)
		if l := s.RateLimit; l != nil {
			for key, value := range map[string]float64{"rate": l.Rate, "burst": l.Burst, "quota": l.Quota, "per": float64(l.Per), "cost": l.Cost} {
				if value > 0 {
					v[path+".rate_limit."+key] = value
				}
			}
		}
		for i, call := range s.Calls {
			if call.Strategy != nil {
				v.addPolicy(formatCallPolicyPath(s, i), call.Strategy)
			}
		}
	}
	for i, g := range cfg.Background {
		v.addPolicy("background."+g.Name+".strategy", &cfg.Background[i].Strategy)
	}
	return v
}

func (v changeState) addPolicy(path string, p *strategies.Policy) {
	v[path+".attempts"] = encodeAssignmentValue(p.Attempts)
	v[path+".timeout"] = encodeAssignmentValue(p.Timeout)
}

// sortIndexesByTime returns the indexes of changes, stably sorted by At.
func sortIndexesByTime(changes []sim.Change) []int {
	order := make([]int, len(changes))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(changes[a].At, changes[b].At) })
	return order
}

// alternativePoolKey maps each of the two mutually exclusive keys that set the worker pool size to the other.
var alternativePoolKey = map[string]string{"workers": "throughput", "throughput": "workers"}

// replayChanges applies changes to v in chronological order, and validates each ramp and each resulting rate limit.
func (v changeState) replayChanges(list schema.Location, changes []sim.Change) error {
	for _, i := range sortIndexesByTime(changes) {
		set := list.GetItem(i).Get("set")
		limiters := map[string]changeState{} // the assignments of this change, by rate limit path
		for _, a := range changes[i].Set {
			t, _ := parseChangeTarget(a.Key)
			key, isLimiter := strings.CutPrefix(t.key, "rate_limit")
			if changes[i].Over > 0 {
				if err := v.checkRamp(set.Get(a.Key), a, isLimiter); err != nil {
					return err
				}
			}
			if !isLimiter {
				v[a.Key] = a.Value
				if other, ok := alternativePoolKey[t.key]; ok {
					v[strings.TrimSuffix(a.Key, t.key)+other] = a.Value
				}
				continue
			}
			path := strings.TrimSuffix(a.Key, key)
			if limiters[path] == nil {
				limiters[path] = changeState{}
			}
			limiters[path][strings.TrimPrefix(key, ".")] = a.Value
		}
		for _, path := range slices.Sorted(maps.Keys(limiters)) {
			if err := v.updateRateLimit(set.Get(path), path, limiters[path]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (v changeState) checkRamp(at schema.Location, a sim.Assignment, isLimiter bool) error {
	from, known := v[a.Key]
	switch {
	case math.IsInf(a.Value, 1):
		return at.Errorf("cannot ramp to unlimited, expected a finite target value: ramp to a number, and remove the limit in a later change")
	case math.IsInf(from, 1):
		return at.Errorf("cannot ramp from unlimited: set a finite initial value in the scenario or in an earlier change")
	case isLimiter && !known:
		return at.Errorf("has no value to ramp from: set this rate_limit key in the scenario or in an earlier change")
	}
	return nil
}

// updateRateLimit applies set to the rate limit at path. An empty key in set removes the limit.
func (v changeState) updateRateLimit(at schema.Location, path string, set changeState) error {
	deleteKeys := func(names ...string) {
		for _, name := range names {
			delete(v, path+"."+name)
		}
	}
	if set.hasKey("") {
		deleteKeys("rate", "burst", "quota", "per", "cost")
		if len(set) > 1 {
			return at.Errorf("is null and also has %d keys assigned in the same change, expected only one of the two", len(set)-1)
		}
		return nil
	}
	if set.hasKey("rate") || set.hasKey("burst") {
		deleteKeys("quota", "per")
	}
	if set.hasKey("quota") || set.hasKey("per") {
		deleteKeys("rate", "burst")
	}
	for key, value := range set {
		v[path+"."+key] = value
	}
	err := checkLimiterKeys(at, v.hasKey(path+".rate"), v.hasKey(path+".burst"), v.hasKey(path+".quota"), v.hasKey(path+".per"))
	return cmp.Or(err, checkLimiterCost(at, cmp.Or(v[path+".cost"], 1), v[path+".burst"], v[path+".quota"]))
}

func (v changeState) hasKey(key string) bool {
	_, ok := v[key]
	return ok
}

// checkPolicyRamps validates the ramps of policy keys, whose initial values depend on the strategy c.
func checkPolicyRamps(top schema.Location, c *comparedStrategy) error {
	v := changeState{}
	v.addPolicy("policy", &c.Policy)
	changes := c.config.Changes
	for _, i := range sortIndexesByTime(changes) {
		for _, a := range changes[i].Set {
			if !v.hasKey(a.Key) {
				continue
			}
			if changes[i].Over > 0 && math.IsInf(v[a.Key], 1) {
				return top.Get("changes").GetItem(i).Get("set").Get(a.Key).Errorf(
					"cannot ramp from unlimited, its value in the strategy %s: set a finite initial value", input.Quote(c.Name))
			}
			v[a.Key] = a.Value
		}
	}
	return nil
}
