package scenarios

import (
	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/config/defaults"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/limits"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

// customBackoff is the placeholder for Policy.Custom in the resolved form.
const customBackoff = "custom"

// layer contains the keys that are valid in every policy, at any location.
type layer struct {
	Use string `key:"use" mistaken:"preset,extends,library" help:"What to start from: a built-in name, a library preset, or a config file as FILE or FILE#ENTRY."`
	strategies.Policy
}

// entry accumulates the layers of a policy under the policy or strategies key.
type entry struct {
	layer
	Set    []setting `key:"set" help:"Scenario keys changed for this strategy alone, applied last: {service.queue: 100}."`
	Origin string    `key:"origin" help:"Where the policy comes from, for reports. use fills it in."`
	Notes  []string  `key:"notes" help:"How the policy departs from its origin, for reports. use fills them in."`

	assignedKeys      []string // the keys that the layers have set, in order
	inheritedKeyCount int      // the number of elements of assignedKeys that precede the strategy's layer
}

// convertToLayer returns the policy at as a map, expanding a scalar NAME to {use: NAME}.
func convertToLayer(at schema.Location) schema.Location {
	if !at.IsScalar() {
		return at
	}
	use := schema.NewStringNode("use")
	use.Line = at.Line
	n := schema.NewMapNode(use, at.Node)
	n.Line = at.Line
	return at.WithNode(setFlowStyle(n))
}

// applyLayer applies the policy at to e: first its use key, then its other keys. own is the decoding target for those keys: e
// or e.layer.
func (r *reader) applyLayer(at schema.Location, e *entry, own any) error {
	if !at.IsPresent() {
		return nil
	}
	if use := convertToLayer(at).Get("use"); use.IsScalar() {
		if at.IsScalar() {
			use.Path = at.Path
		}
		return r.applyNamedPolicy(use, convertToLayer(at), e, own)
	}
	return r.applyKeys(convertToLayer(at), e, own)
}

func (r *reader) applyKeys(at schema.Location, e *entry, own any) error {
	if err := r.ReadKeys(at, own); err != nil {
		return err
	}
	e.assignedKeys = append(e.assignedKeys, at.ListNames()...)
	if backoff := at.Get("backoff"); backoff.Node != nil {
		e.Custom = r.curves[backoff.Node]
		if e.Backoff == customBackoff && e.Custom == nil && !r.saved {
			return newCustomBackoffError(backoff)
		}
	}
	return nil
}

func newCustomBackoffError(at schema.Location) error {
	return at.Errorf("custom refers to a backoff function in a Go program, which a file cannot store: run that program, or use %s",
		input.FormatList(backoffNames, "or"))
}

// raiseDefaultCap raises e.Cap to the maximum base delay if cap is omitted, and reports whether e.Cap changed.
func (e *entry) raiseDefaultCap() bool {
	base := e.Base
	if on := e.BaseOn; on != nil {
		base = max(base, on.Refused, on.Throttled, on.Error, on.Timeout)
	}
	if base <= e.Cap || input.FindIndex(e.assignedKeys, "cap") >= 0 {
		return false
	}
	e.Cap = base
	return true
}

func (r *reader) raiseCapWithNote(e *entry) {
	if e.raiseDefaultCap() && e.Backoff != strategies.Constant && e.Backoff != strategies.Immediate && e.Attempts > 2 {
		r.addNote("cap is omitted, and base is above its default, so cap is %s too and no delay exceeds it: set a higher cap", schema.FormatDuration(e.Cap))
	}
}

// readPolicy decodes at, a policy under inner, calls or background, into p. Omitted keys have their default values.
func (r *reader) readPolicy(at schema.Location, p *strategies.Policy) error {
	if set := at.Get("set"); set.IsPresent() {
		return set.Errorf("is valid only in a compared strategy: move it to strategies.NAME.set")
	}
	e := defaults.New[entry]()
	if err := r.applyLayer(at, &e, &e.layer); err != nil {
		return err
	}
	r.raiseCapWithNote(&e)
	*p = e.Policy
	r.collectIgnoredKeys(at, p)
	return r.checkPolicy(at, p)
}

func (r *reader) writePolicy(p strategies.Policy) *yaml.Node {
	if countInnerPolicies(&p) > sim.MaxInner {
		p.Inner = buildOverLimitChain()
	}
	n := r.WriteKeys(p)
	if p.Custom == nil {
		return n
	}
	if r.curves == nil {
		r.curves = map[*yaml.Node]strategies.Curve{}
	}
	marker := schema.NewStringNode(customBackoff)
	r.curves[marker] = p.Custom
	return schema.NewRootLocation(n).CloneMapWithKey("backoff", marker)
}

// countInnerPolicies returns the nesting depth of p, capped at sim.MaxInner+1.
func countInnerPolicies(p *strategies.Policy) (n int) {
	for ; p.Inner != nil && n <= sim.MaxInner; p = p.Inner {
		n++
	}
	return n
}

// buildOverLimitChain returns sim.MaxInner+1 nested policies. It replaces a chain that exceeds the limit, which may be cyclic
// if constructed in Go.
func buildOverLimitChain() (p *strategies.Policy) {
	for range sim.MaxInner + 1 {
		outer := strategies.Default()
		outer.Inner = p
		p = &outer
	}
	return p
}

// checkPolicyKeys validates p, which was constructed in Go.
func (r *reader) checkPolicyKeys(at schema.Location, p strategies.Policy) error {
	if p.Custom != nil {
		p.Backoff = strategies.Exponential // p.Custom overrides p.Backoff, so any valid value can be substituted.
	}
	if countInnerPolicies(&p) <= sim.MaxInner { // A deeper chain may be cyclic.
		if err := r.CheckKeys(at, p); err != nil {
			return err
		}
	}
	return r.checkPolicy(at, &p)
}

// checkPolicy validates the constraints between the keys of p, which must be fully resolved.
func (r *reader) checkPolicy(at schema.Location, p *strategies.Policy) error {
	switch {
	case countInnerPolicies(p) > sim.MaxInner:
		return at.Get("inner").Errorf("exceeds the nesting limit, expected at most %d inner policies", sim.MaxInner)
	case p.Ceiling < p.Floor:
		return at.Get("ceiling").Errorf("is %s, expected at least floor (%s): raise ceiling, or lower floor", schema.FormatDuration(p.Ceiling), schema.FormatDuration(p.Floor))
	case len(p.FirstWaits) > limits.FirstWaits:
		return at.Get("first_waits").Errorf("has %d items, expected at most %d", len(p.FirstWaits), limits.FirstWaits)
	}
	if c := p.Concurrency; c != nil && (c.Start < c.Min || c.Start > c.Max) {
		return at.Get("concurrency").Errorf("has min %d, start %d and max %d, expected min <= start <= max", c.Min, c.Start, c.Max)
	}
	if p.Base > p.Cap && p.Backoff != strategies.Immediate && p.Attempts > 1 {
		r.addNote("base (%s) is above cap (%s), which truncates even the first delay: raise cap", schema.FormatDuration(p.Base), schema.FormatDuration(p.Cap))
	}
	if b := p.Budget; b != nil && b.Kind == strategies.Tokens && b.Cost > b.Size {
		r.addNote("%s: a retry costs %g of %g tokens, so none is ever sent", at.Get("budget").Path, b.Cost, b.Size)
	}
	if p.HintLimit != nil && p.RetryAfter == strategies.RetryAfterIgnore {
		r.addNote("%s has no effect, since retry_after is ignore: set it to exact, max or add", at.Get("hint_limit").Path)
	}
	return checkBalancer(at.Get("balancer"), p.Balancer)
}
