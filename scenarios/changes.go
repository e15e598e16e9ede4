package scenarios

import (
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

// changeablePath matches the valid values of [sim.Assignment.Key], the paths that a timed change may set.
var changeablePath = regexp.MustCompile(`^(?:` +
	`(?:service|dependencies\.(?P<dependency>.+?))\.(?:(?P<key>workers|throughput|cores|replicas|queue|rate_limit(?:\.\w+)?)|calls\.(?P<call>\d+)\.strategy\.(?P<key>attempts|timeout))` +
	`|(?:policy|background\.(?P<group>.+)\.strategy)\.(?P<key>attempts|timeout))$`)

const changeableKeys = "A change can set a service's workers, throughput, cores, replicas, queue and rate_limit, and a policy's attempts and timeout"

// changeTarget contains the components of an assignment's path.
type changeTarget struct {
	service string // the name of a service, or empty
	call    string // the index of a call of service, or empty
	group   string // the name of a background group, or empty
	key     string // the remaining path segments
}

// parseChangeTarget splits path, which must be canonical, into its components. ok is false if a timed change cannot set path.
func parseChangeTarget(path string) (t changeTarget, ok bool) {
	match := changeablePath.FindStringSubmatch(path)
	if strings.HasPrefix(path, sim.ServiceName+".") {
		t.service = sim.ServiceName
	}
	fields := map[string]*string{"dependency": &t.service, "call": &t.call, "group": &t.group, "key": &t.key}
	for i, text := range match {
		if field := fields[changeablePath.SubexpNames()[i]]; field != nil && text != "" {
			*field = text
		}
	}
	return t, match != nil
}

// findChangeableKey returns the declaration of the key at path, or an error if a timed change cannot set it.
func (r *reader) findChangeableKey(path string) (schema.Key, error) {
	key, err := r.FindKey(path)
	if err != nil {
		return key, input.Errorf("%s", input.GetMessage(err))
	}
	t, ok := parseChangeTarget(key.Path)
	switch {
	case !ok && strings.HasPrefix(key.Path, "strategies."):
		return key, input.Errorf("cannot change during a run: set policy.attempts or policy.timeout in strategies.NAME.set.changes instead")
	case !ok && key.Type == reflect.TypeFor[sim.Rate]():
		return key, input.Errorf("cannot be set by a timed change: write the rate as steps, such as [[0s, 40], [20s, 80]]")
	case !ok:
		return key, input.Errorf("cannot change during a run. %s", changeableKeys)
	case t.key == "rate_limit.rate" || t.key == "rate_limit.quota":
		key.Above = "" // A limit of 0 is valid in a change, and throttles every attempt.
		key.Min = "0"
	}
	return key, nil
}

// readAssignments decodes the map at, the set key of a timed change, into all.
func (r *reader) readAssignments(at schema.Location, all *[]sim.Assignment) error {
	if !at.IsMap() {
		return at.NewTypeError("a map from paths to new values, such as {service.workers: 20}")
	}
	*all = nil
	return r.appendAssignments(all, at, "")
}

// appendAssignments appends the entries of the map at to all. Their names are paths relative to parent.
func (r *reader) appendAssignments(all *[]sim.Assignment, at schema.Location, parent string) error {
	entries, err := at.ListEntries()
	if err != nil {
		return err
	}
	for _, e := range entries {
		path := schema.JoinPath(parent, e.Name)
		key, err := r.findChangeableKey(path)
		isLimiter := key.Type == reflect.TypeFor[*sim.RateLimit]()
		switch {
		case e.IsMap() && !isLimiter && (key.Kind == schema.Section || key.Kind == schema.NamedMap):
			err = r.appendAssignments(all, e, path) // {service: {workers: 5}} is {service.workers: 5}.
		case err != nil:
			err = e.Wrap(err)
		case isLimiter:
			err = r.appendRateLimit(all, e, key.Path)
		default:
			err = r.appendValue(all, e, key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) appendValue(all *[]sim.Assignment, at schema.Location, key schema.Key) error {
	at.Key = &key
	value := reflect.New(key.Type)
	if err := r.Read(at, value.Interface()); err != nil {
		return err
	}
	*all = append(*all, sim.Assignment{Key: key.Path, Value: encodeAssignmentValue(value.Elem().Interface())})
	return nil
}

// appendRateLimit appends to all one assignment under path for each key of the rate limit map at, or a single +Inf assignment,
// which removes the limit, if at is null.
func (r *reader) appendRateLimit(all *[]sim.Assignment, at schema.Location, path string) error {
	if !at.IsPresent() || at.EqualFold("unlimited") {
		*all = append(*all, sim.Assignment{Key: path, Value: math.Inf(1)})
		return nil
	}
	if !at.IsMap() {
		return at.NewTypeError("{rate, burst}, {quota, per}, or null to remove the limit")
	}
	if err := r.appendAssignments(all, at, path); err != nil {
		return err
	}
	has := func(key string) bool { return at.Get(key).IsPresent() }
	if !has("cost") {
		*all = append(*all, sim.Assignment{Key: path + ".cost", Value: 1})
	}
	return checkLimiterKeys(at, has("rate"), has("burst"), has("quota"), has("per"))
}

func (r *reader) writeAssignments(all []sim.Assignment) *yaml.Node {
	if len(all) == 0 {
		return nil
	}
	set := schema.NewMapNode()
	set.Style = yaml.FlowStyle
	for _, a := range all {
		key, _ := r.findChangeableKey(a.Key) // An invalid key is reported when the output is parsed.
		value := schema.NewNullNode()
		if key.Kind != schema.Section {
			value = r.EncodeValue(decodeAssignmentValue(key, a.Value))
		}
		set.Content = append(set.Content, schema.NewStringNode(a.Key), value)
	}
	return set
}

// checkAssignments validates the keys and values of all, which was constructed in Go.
func (r *reader) checkAssignments(at schema.Location, all []sim.Assignment) error {
	for _, a := range all {
		location := at.Get(a.Key)
		key, err := r.findChangeableKey(a.Key)
		location.Key = &key
		switch {
		case err != nil:
			err = location.Wrap(err)
		case key.Path != a.Key:
			err = location.Errorf("is not a canonical path, expected %q in Go", key.Path)
		case key.Kind == schema.Section && !math.IsInf(a.Value, 1):
			err = location.Errorf("is %v, expected +Inf, which removes the limit", a.Value)
		case key.Kind == schema.Section:
		case encodeAssignmentValue(decodeAssignmentValue(key, a.Value)) != a.Value:
			err = location.Errorf("is %v, expected an integer or +Inf", a.Value)
		default:
			err = r.Check(location, decodeAssignmentValue(key, a.Value))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// encodeAssignmentValue converts value, an int, a time.Duration or a float64, to a [sim.Assignment.Value].
func encodeAssignmentValue(value any) float64 {
	v := reflect.ValueOf(value)
	switch {
	case v.CanFloat():
		return v.Float()
	case v.Int() == strategies.Unlimited:
		return math.Inf(1)
	}
	return float64(v.Int())
}

// decodeAssignmentValue converts value to the Go type for key.Kind. It is the inverse of encodeAssignmentValue.
func decodeAssignmentValue(key schema.Key, value float64) any {
	integer := strategies.Unlimited
	if !math.IsInf(value, 1) {
		integer = int(value)
	}
	switch key.Kind {
	case schema.Integer:
		return integer
	case schema.Duration:
		return time.Duration(integer)
	default:
		return value
	}
}

// isChangedPath reports whether any element of cfg.Changes sets the key at path or one of its descendants.
func isChangedPath(cfg *sim.Config, path string) bool {
	return slices.ContainsFunc(cfg.Changes, func(c sim.Change) bool {
		return slices.ContainsFunc(c.Set, func(a sim.Assignment) bool { return isWithinPath(a.Key, path) })
	})
}

// computeMaxReplicas returns the maximum replica count of the service name during a run of cfg, including autoscaling and timed
// changes.
func computeMaxReplicas(cfg *sim.Config, name string) int {
	s := &cfg.Service
	path := sim.ServiceName
	if i := slices.IndexFunc(cfg.Dependencies, func(d sim.Dependency) bool { return d.Name == name }); i >= 0 {
		s = &cfg.Dependencies[i].Service
		path = "dependencies." + name
	}
	maxReplicas := s.Replicas
	if s.Autoscale != nil {
		maxReplicas = max(maxReplicas, s.Autoscale.MaxReplicas)
	}
	path += ".replicas"
	for _, change := range cfg.Changes {
		for _, a := range change.Set {
			if a.Key == path {
				maxReplicas = max(maxReplicas, int(a.Value))
			}
		}
	}
	return maxReplicas
}
