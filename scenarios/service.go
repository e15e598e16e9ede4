package scenarios

import (
	"math"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

const (
	auto         = "auto"
	sameStrategy = "same"
)

// readKeysWithAutoDuration decodes the map at into target, and reports whether its duration key has the value "auto".
func (r *reader) readKeysWithAutoDuration(at schema.Location, key string, target any) (isAuto bool, err error) {
	isAuto = at.Get(key).EqualFold(auto)
	if isAuto {
		at.Node = at.CloneMapWithKey(key, schema.NewNullNode())
	}
	return isAuto, r.ReadKeys(at, target)
}

// readCachedService decodes at into s. It reuses the first result for at.Path if at.Node is the same node.
func (r *reader) readCachedService(at schema.Location, s *sim.Service) error {
	if known, ok := r.services[at.Path]; ok && known.node == at.Node {
		*s = known.Service
		return nil
	}
	if err := r.readService(at, s); err != nil {
		return err
	}
	if _, ok := r.services[at.Path]; !ok {
		r.services[at.Path] = parsedService{*s, at.Node}
	}
	return nil
}

// parsedService is a decoded service and its source node.
type parsedService struct {
	sim.Service
	node *yaml.Node
}

func (r *reader) readService(at schema.Location, s *sim.Service) error {
	isAuto, err := r.readKeysWithAutoDuration(at, "retry_after", s)
	if err != nil {
		return err
	}
	if isAuto {
		s.RetryAfter = sim.AutoRetryAfter
	}
	hasWorkers := at.Get("workers").IsPresent()
	switch {
	case s.Throughput > 0 && hasWorkers:
		return at.Get("throughput").Errorf("conflicts with workers (%s): set only one of them", at.Get("workers").Text())
	case s.Throughput > 0:
		s.Workers = computeWorkerCount(s)
	case s.Cores > 0 && !hasWorkers:
		s.Workers = strategies.Unlimited
	}
	return nil
}

// computeWorkerCount returns the pool size of s rounded up to an integer, capped at maxWorkers+1.
func computeWorkerCount(s *sim.Service) int { return int(min(math.Ceil(s.PoolSize()), maxWorkers+1)) }

func (r *reader) writeService(s sim.Service) *yaml.Node {
	n := r.WriteKeys(s)
	if s.Throughput > 0 && s.Workers == computeWorkerCount(&s) {
		n = schema.NewRootLocation(n).CloneMapWithKey("workers", nil)
	}
	if s.RetryAfter == sim.AutoRetryAfter {
		n = schema.NewRootLocation(n).CloneMapWithKey("retry_after", schema.NewStringNode(auto))
	}
	return n
}

func (r *reader) checkServiceKeys(at schema.Location, s sim.Service) error {
	if s.RetryAfter == sim.AutoRetryAfter {
		s.RetryAfter = 0
	}
	return r.CheckKeys(at, s)
}

func (r *reader) readCall(at schema.Location, call *sim.Call) error {
	if at.IsScalar() {
		return at.Errorf("is %s, expected a map such as {to: %[1]s}", at.Text())
	}
	same := at.Get("strategy").EqualFold(sameStrategy)
	if same {
		at.Node = at.CloneMapWithKey("strategy", schema.NewNullNode())
	}
	err := r.ReadKeys(at, call)
	if call.Strategy == nil && !same {
		call.Strategy = new(findBuiltinStrategy(noRetries).buildPolicy())
	}
	return err
}

func (r *reader) writeCall(call sim.Call) *yaml.Node {
	n := r.WriteKeys(call)
	if call.Strategy == nil {
		return schema.NewRootLocation(n).CloneMapWithKey("strategy", schema.NewStringNode(sameStrategy))
	}
	return n
}

// readReplicaSubset decodes at, the count or percentage of replicas that an incident affects, into p.
func readReplicaSubset(at schema.Location, p *sim.ReplicaSubset) error {
	if at.EqualFold("all") {
		return nil
	}
	n, err := input.ParseNumber(at.Text())
	isPercentage := strings.HasSuffix(at.Text(), "%")
	switch {
	case err != nil:
		return at.NewTypeError("a count of replicas, or a percentage such as 25%")
	case n <= 0:
		return at.Errorf("is %s, expected a value above 0: to affect no replica, remove the incident", at.Text())
	case isPercentage:
		p.Fraction = n
	case n < 1:
		return at.Errorf("is %s, expected a replica count: for a fraction of the replicas, write %s", at.Text(), formatPercent(n))
	case n != math.Trunc(n) || n > sim.MaxReplicas:
		return at.Errorf("is %s, expected an integer up to %d, or a percentage", at.Text(), sim.MaxReplicas)
	default:
		p.Count = int(n)
	}
	return checkReplicaSubset(at, *p)
}

func checkReplicaSubset(at schema.Location, p sim.ReplicaSubset) error {
	switch {
	case p.Count != 0 && p.Fraction != 0:
		return at.Errorf("has Count %d and Fraction %g, expected only one of them", p.Count, p.Fraction)
	case p.Count < 0:
		return at.Errorf("is %d, expected a count above 0", p.Count)
	case !(p.Fraction >= 0 && p.Fraction <= 1): // The negated comparison also rejects NaN.
		return at.Errorf("is %.6g%%, expected a value from 0%% to 100%% of the replicas", 100*p.Fraction)
	}
	return nil
}

func (r *reader) writeReplicaSubset(p sim.ReplicaSubset) *yaml.Node {
	switch {
	case p.Count != 0:
		return r.EncodeValue(p.Count)
	case p.Fraction != 0:
		return schema.NewStringNode(formatPercent(p.Fraction))
	}
	return schema.NewNullNode()
}

// formatPercent formats ratio as an exact percentage. It shifts the decimal point, since multiplying by 100 would round.
func formatPercent(ratio float64) string {
	integer, fraction, _ := strings.Cut(strconv.FormatFloat(ratio, 'f', -1, 64), ".")
	fraction += "00"
	digits := strings.TrimLeft(integer+fraction[:1], "0") + fraction[1:2] + "." + strings.TrimRight(fraction[2:], "0")
	return strings.TrimSuffix(digits, ".") + "%"
}
