package scenarios

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/internal/importer/traffic"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

var (
	jitterNames  = []string{"none", "equal", "full"}
	failureNames = (^strategies.Failures(0)).Names()
	backoffNames = mapToStrings(strategies.Backoffs, func(b strategies.BackoffDefinition) string { return string(b.Name) })
)

// registerForms registers read, write and check functions for the types that struct tags cannot fully describe.
func (r *reader) registerForms() {
	const durationValue, stringValue = time.Duration(0), ""
	c := &r.Codec
	c.Title = "retrystorm scenario"
	c.Root = reflect.TypeFor[document]()
	c.MaxDuration = sim.MaxDuration

	schema.RegisterForm(c, schema.Form[sim.Time]{Prototypes: []any{durationValue, sim.Time{}, percentiles{}, timeFile{}}, Read: r.readTime, Write: r.writeTime, Check: r.checkTime})
	r.registerRateForms()
	schema.RegisterForm(c, schema.Form[step]{Prototypes: []any{step{}}, Child: resolveStepItemKey})

	schema.RegisterForm(c, schema.Form[sim.Service]{Prototypes: []any{sim.Service{}}, Read: r.readCachedService, Write: r.writeService, Check: r.checkServiceKeys})
	schema.RegisterForm(c, schema.Form[sim.Dependency]{
		Prototypes: []any{sim.Service{}},
		Read:       func(at schema.Location, d *sim.Dependency) error { return r.readCachedService(at, &d.Service) },
		Write:      func(d sim.Dependency) *yaml.Node { return r.writeService(d.Service) },
		Check:      func(at schema.Location, d sim.Dependency) error { return r.checkServiceKeys(at, d.Service) },
	})
	schema.RegisterForm(c, schema.Form[sim.Call]{Prototypes: []any{sim.Call{}}, Read: r.readCall, Write: r.writeCall, Check: newKeyChecker[sim.Call](c)})
	schema.RegisterForm(c, schema.Form[sim.ReplicaSubset]{Prototypes: []any{0}, Read: readReplicaSubset, Write: r.writeReplicaSubset, Check: checkReplicaSubset})
	schema.RegisterForm(c, schema.Form[[]sim.Assignment]{
		Prototypes: []any{map[string]any{}}, Read: r.readAssignments, Write: r.writeAssignments, Check: r.checkAssignments,
		Child: newPathKeyResolver(r.findChangeableKey),
	})
	schema.RegisterForm(c, schema.Form[objective]{Prototypes: []any{objective{}}, Read: r.readSLO, Write: r.writeSLO, Check: newKeyChecker[objective](c)})

	schema.RegisterForm(c, schema.Form[strategies.Policy]{Prototypes: []any{layer{}, stringValue}, Read: r.readPolicy, Write: r.writePolicy, Check: r.checkPolicyKeys})
	schema.RegisterForm(c, schema.Form[strategies.Backoff]{
		Prototypes: []any{stringValue}, Choices: backoffNames, Read: r.readBackoff, Check: r.checkBackoff,
		Write: func(b strategies.Backoff) *yaml.Node { return schema.NewStringNode(string(b)) },
	})
	schema.RegisterForm(c, schema.Form[strategies.Jitter]{
		Prototypes: []any{stringValue, [2]float64{}}, Choices: jitterNames, Read: r.readJitter, Write: r.writeJitter,
		Check: func(at schema.Location, j strategies.Jitter) error { return checkRange(c, at, j.Low, j.High) },
	})
	schema.RegisterForm(c, schema.Form[strategies.Span]{
		Prototypes: []any{durationValue, [2]time.Duration{}}, Read: r.readSpan, Write: r.writeSpan,
		Check: func(at schema.Location, s strategies.Span) error { return checkRange(c, at, s.Low, s.High) },
	})
	schema.RegisterForm(c, schema.Form[strategies.Failures]{
		Prototypes: []any{[]string{}, stringValue}, Choices: failureNames, Read: r.readFailures,
		Write: func(f strategies.Failures) *yaml.Node { return r.EncodeValue(f.Names()) },
	})
	schema.RegisterForm(c, schema.Form[strategies.Concurrency]{
		Prototypes: []any{strategies.Concurrency{}}, Read: r.readConcurrency, Check: newKeyChecker[strategies.Concurrency](c),
		Write: func(limit strategies.Concurrency) *yaml.Node { return setFlowStyle(r.WriteKeys(limit)) },
	})

	// These types depend on other keys, so they have no Read function and are decoded after the rest of the document.
	schema.RegisterForm(c, schema.Form[entry]{Prototypes: []any{entry{}, stringValue}, Write: func(entry) *yaml.Node { return nil }})
	schema.RegisterForm(c, schema.Form[[]Strategy]{Prototypes: []any{map[string]entry{}, []string{}}, Write: r.writeStrategies, Check: r.checkStrategyKeys})
	schema.RegisterForm(c, schema.Form[[]Expectation]{Prototypes: []any{map[string][]string{}}, Write: writeExpectations})
	schema.RegisterForm(c, schema.Form[[]setting]{Prototypes: []any{map[string]any{}}, Read: readStrategySettings, Child: newPathKeyResolver(c.FindKey)})
}

func newKeyChecker[T any](c *schema.Codec) func(schema.Location, T) error {
	return func(at schema.Location, value T) error { return c.CheckKeys(at, value) }
}

// newPathKeyResolver returns a Form.Child function that uses lookUp to declare an entry of a set key, whose name is a path from
// the document root.
func newPathKeyResolver(lookUp func(path string) (schema.Key, error)) func(schema.Key) (schema.Key, error) {
	return func(entry schema.Key) (schema.Key, error) {
		key, err := lookUp(entry.Name)
		key.Path = strings.TrimSuffix(entry.Path, entry.Name) + key.Path
		return key, err
	}
}

// resolveStepItemKey returns the declaration of item, an element of a step: a duration at index 0, and otherwise a number.
func resolveStepItemKey(item schema.Key) (schema.Key, error) {
	if item.Name == "0" {
		return schema.Key{Name: item.Name, Path: item.Path, Help: item.Help, Type: item.Type, Kind: schema.Duration, Min: stepTime.Min}, nil
	}
	item.Kind = schema.Number
	return item, nil
}

func setFlowStyle(n *yaml.Node) *yaml.Node {
	n.Style = yaml.FlowStyle
	return n
}

// readCachedRate decodes at into rate. A list of steps is memoized by YAML node, since strategies and settings share nodes.
func (r *reader) readCachedRate(at schema.Location, rate *sim.Rate) error {
	if !at.IsList() {
		return r.readRate(at, rate)
	}
	steps, err := memoize(r, at.Node, func() (steps sim.Rate, err error) {
		err = r.readRate(at, &steps)
		return steps, err
	})
	*rate = slices.Clone(steps)
	return err
}

func (r *reader) checkRate(at schema.Location, rate sim.Rate) error {
	var low, high float64
	for i, s := range rate {
		if i > 0 && s.From <= rate[i-1].From {
			return at.GetItem(i).Errorf("starts at %s, expected a time after the previous step (%s)", schema.FormatDuration(s.From), schema.FormatDuration(rate[i-1].From))
		}
		low = min(low, s.PerSecond)
		high = max(high, s.PerSecond)
	}
	times := at
	times.Key = stepTime
	return cmp.Or(r.Check(times, rate[0].From), r.Check(times, rate[len(rate)-1].From), r.Check(at, low), r.Check(at, high))
}

func (r *reader) checkLatencies(at schema.Location, steps traffic.Latencies) error {
	at.Key = stepTime
	for i, s := range steps {
		if i > 0 && s.From <= steps[i-1].From {
			return at.GetItem(i).Errorf("starts at %s, expected a time after the previous step (%s)", schema.FormatDuration(s.From), schema.FormatDuration(steps[i-1].From))
		}
		if err := cmp.Or(r.Check(at, s.From), r.Check(at, s.Mean)); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) readSLO(at schema.Location, slo *objective) error {
	_, err := r.readKeysWithAutoDuration(at, "latency", slo)
	return err
}

func (r *reader) writeSLO(slo objective) *yaml.Node {
	n := r.WriteKeys(slo)
	if slo.Latency == 0 {
		n = schema.NewRootLocation(n).CloneMapWithKey("latency", schema.NewStringNode(auto))
	}
	return setFlowStyle(n)
}

// readConcurrency decodes at into limit. If start is omitted, it clamps limit.Start to [limit.Min, limit.Max].
func (r *reader) readConcurrency(at schema.Location, limit *strategies.Concurrency) error {
	err := r.ReadKeys(at, limit)
	if !at.Get("start").IsPresent() {
		limit.Start = min(max(limit.Start, limit.Min), limit.Max)
	}
	return err
}

func (r *reader) checkBackoff(at schema.Location, b strategies.Backoff) error {
	if b == customBackoff {
		return newCustomBackoffError(at)
	}
	at.Key = &schema.Key{Choices: backoffNames}
	return r.Check(at, string(b))
}

func (r *reader) readBackoff(at schema.Location, b *strategies.Backoff) error {
	if at.EqualFold(customBackoff) {
		*b = customBackoff
		return nil
	}
	if input.FindIndex(backoffNames, at.Text()) < 0 && findBuiltinStrategy(at.Text()) != nil {
		return at.Errorf("%s is a strategy name, expected a backoff name: write use: %[1]s", at.Text())
	}
	return r.ReadChoice(at, backoffNames, b)
}

func (r *reader) readJitter(at schema.Location, j *strategies.Jitter) error {
	if !at.IsList() {
		i := input.FindIndex(jitterNames, at.Text())
		if i >= 0 {
			return j.UnmarshalText([]byte(jitterNames[i]))
		}
		if closest := input.FindClosest(at.Text(), jitterNames); closest != "" {
			return at.Errorf("%s is not a jitter: did you mean %q?", input.Quote(at.Text()), closest)
		}
		return at.NewTypeError("none, equal, full or a range of factors (±20% is [0.8, 1.2])")
	}
	var factors [2]float64
	if err := r.Read(at, &factors); err != nil {
		return err
	}
	*j = strategies.Jitter{Low: factors[0], High: factors[1]}
	return checkRange(&r.Codec, at, j.Low, j.High)
}

func (r *reader) writeJitter(j strategies.Jitter) *yaml.Node {
	if name := j.Name(); name != "" {
		return schema.NewStringNode(name)
	}
	return r.EncodeValue([]float64{j.Low, j.High})
}

func (r *reader) readSpan(at schema.Location, s *strategies.Span) error {
	if !at.IsList() {
		err := r.Read(at, &s.Low)
		s.High = s.Low
		return err
	}
	var ends [2]time.Duration
	if err := r.Read(at, &ends); err != nil {
		return err
	}
	*s = strategies.Span{Low: ends[0], High: ends[1]}
	return checkRange(&r.Codec, at, s.Low, s.High)
}

func (r *reader) writeSpan(s strategies.Span) *yaml.Node {
	if s.Low == s.High {
		return r.EncodeValue(s.Low)
	}
	return r.EncodeValue([]time.Duration{s.Low, s.High})
}

func checkRange[T cmp.Ordered](c *schema.Codec, at schema.Location, low, high T) error {
	if low > high {
		return at.Errorf("is [%v, %v], expected [low, high] with low <= high", low, high)
	}
	return c.Check(at, []T{low, high})
}

func (r *reader) readFailures(at schema.Location, f *strategies.Failures) error {
	if at.IsMap() {
		return at.NewTypeError("a list such as [refused, timeout]")
	}
	items := splitItems(at, func(r rune) bool { return r == ',' || r == ' ' })
	names := make([]string, len(items))
	for i, item := range items {
		if err := r.ReadChoice(item, failureNames, &names[i]); err != nil {
			return err
		}
	}
	return f.UnmarshalText([]byte(strings.Join(names, ",")))
}

// splitItems returns the items of at if it is a list, or its substrings delimited by isSeparator if it is a scalar.
func splitItems(at schema.Location, isSeparator func(rune) bool) []schema.Location {
	items := at.ListChildren()
	for part := range strings.FieldsFuncSeq(at.Text(), isSeparator) {
		word := schema.NewStringNode(part)
		word.Line = at.Line
		items = append(items, at.WithNode(word))
	}
	return items
}

func isComma(r rune) bool { return r == ',' }

func mapToStrings[T any](all []T, name func(T) string) []string {
	names := make([]string, len(all))
	for i, item := range all {
		names[i] = name(item)
	}
	return names
}
