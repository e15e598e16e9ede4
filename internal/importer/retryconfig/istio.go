package retryconfig

import (
	"cmp"
	"slices"
	"strings"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/strategies"
)

const (
	istio        = "Istio"
	istioRetries = 2
)

var istioSystem = system{"Istio config", "istio"}

// istioRouteKeys are the keys of an http route.
var istioRouteKeys = strings.Fields(`name match route redirect directResponse delegate rewrite timeout retries fault
	mirror mirrors mirrorPercent mirrorPercentage corsPolicy headers`)

// mesh contains the Istio settings that apply to multiple routes.
type mesh struct {
	defaultRetries schema.Location // the mesh config's defaultHttpRetryPolicy
	rules          []*destinationRule
	rulesByHost    map[string][]*destinationRule // in-cluster services are keyed by short name
	patches        []envoyPatch
	present        bool // true if the input has an Istio object
}

// destination identifies the upstream host of a route, and the route itself.
type destination struct {
	host, subset, port string
	from               string // the namespace of the route
	route              string // the route's name
}

func (r *reader) newMesh(in *inputs) *mesh {
	m := &mesh{rulesByHost: map[string][]*destinationRule{}}
	for _, holder := range findMapsWithKey(in.listSearchRoots(), "defaultHttpRetryPolicy") {
		m.defaultRetries = r.findSection(holder, "defaultHttpRetryPolicy")
	}
	for _, o := range in.objects {
		m.present = m.present || strings.HasSuffix(o.group, "istio.io")
		switch {
		case o.kind == "DestinationRule":
			m.present = true
			r.addDestinationRule(m, o)
		case o.kind == "EnvoyFilter":
			r.addPatches(m, o)
		case o.group == "networking.istio.io" && !slices.Contains(istioKinds, o.kind):
			r.recordError(o.Get("kind").Errorf("%s is not an Istio kind: %s", input.Quote(o.kind), input.FormatSuggestion(o.kind, istioKinds)))
		}
	}
	return m
}

// newIstioProxy returns the default settings of an Istio sidecar.
func newIstioProxy() *proxy {
	return &proxy{retries: istioRetries, conditions: meshConditions, avoidTried: true, maxRetries: noRetryLimit, method: strategies.TwoChoices}
}

func (r *reader) readVirtualServices(in *inputs, m *mesh) {
	services := in.filterObjectsByKind("VirtualService")
	index := indexObjectsByName(services)
	roots := map[*object][]schema.Location{} // the routes that delegate to a VirtualService
	for _, o := range services {
		for _, route := range listItems(r.checkSection(o.spec).Get("http")) {
			delegate := route.Get("delegate")
			if !delegate.IsPresent() {
				continue
			}
			if target := index.findObject(delegate, o.namespace); target != nil {
				roots[target] = append(roots[target], route)
			}
		}
	}
	for _, o := range services {
		r.emptyErr = input.Errorf("has no VirtualService with an http route to a destination, expected at least one because Istio retries only those routes")
		parents := roots[o]
		if len(parents) == 0 {
			parents = []schema.Location{{}}
		}
		for _, route := range listItems(o.spec.Get("http")) {
			delegate := route.Get("delegate")
			if route.Get("redirect").IsPresent() || route.Get("directResponse").IsPresent() || delegate.IsPresent() && index.findObject(delegate, o.namespace) != nil {
				continue
			}
			for _, parent := range parents {
				if !r.addVirtualRouteEntry(m, o, r.checkSection(route), parent) {
					return
				}
			}
		}
	}
}

// addVirtualRouteEntry adds the entry for an http route of o. Omitted settings are inherited from parent, the delegating route,
// if any.
func (r *reader) addVirtualRouteEntry(m *mesh, o *object, route, parent schema.Location) bool {
	r.beginEntry(istioSystem, route)
	resolveSetting := func(name string) schema.Location {
		if own := findField(route, name); own.IsPresent() {
			r.markSettingsRead(findField(parent, name))
			return own
		}
		return findField(parent, name)
	}
	switch {
	case route.Get("delegate").IsPresent():
		r.addCaveat("The VirtualService named in %s is not in the input. Its routes have these settings unless they give their own.", r.consumeSetting(findField(route, "delegate")))
	case parent.IsPresent():
		r.addNote("It inherits what it does not set from the route that delegates to it (%s).", r.formatLocation(parent.Line))
	}
	s := newIstioProxy()
	s.timeout = r.readDuration(resolveSetting("timeout"), 0)
	r.readIstioRetries(s, m, r.checkSection(resolveSetting("retries")))
	r.noteIgnoredSetting(istio, findField(o.spec, "retries"), "which belongs within an http route")
	r.noteUnknownKeys(r.addNote, route, "Ignored by Istio", istioRouteKeys...)
	r.addScope(route, "match", "headers")
	r.addScope(parent, "match", "headers")
	target := r.findSection(r.findMaxWeightDestination(findField(route, "route"), 0), "destination")
	to := destination{
		host: r.readText(target.Get("host")), subset: r.readText(target.Get("subset")), port: r.readText(findField(target, "port", "number")),
		from: o.namespace, route: r.readText(route.Get("name")),
	}
	r.applyMeshSettings(s, m, to, m.findRule(to))
	return r.finishEntry(o.name, to.route, joinNames(o.name, to.route), joinNames(o.name, to.subset), joinNames(o.namespace, o.name), to.host)
}

// applyMeshSettings applies rule, which may be nil, and the matching EnvoyFilter patches to s, then sets the current policy from s.
func (r *reader) applyMeshSettings(s *proxy, m *mesh, to destination, rule *destinationRule) {
	r.entry.backend, _ = splitHost(to.host, to.from)
	if rule != nil {
		rule.used = true
		r.readTrafficPolicy(s, rule, to)
	}
	for _, patch := range m.patches {
		r.applyPatch(s, patch, to)
	}
	r.applyProxySettings(s)
}

// readUnroutedRules adds entries for the hosts in m.rules that no route references. They use m.defaultRetries and the limits of
// their DestinationRule.
func (r *reader) readUnroutedRules(m *mesh) {
	noRoutes := len(r.entries) == 0
	addHostEntry := func(at schema.Location, to destination, rule *destinationRule, names ...string) bool {
		r.beginEntry(istioSystem, at)
		r.entry.optional = !noRoutes
		s := newIstioProxy()
		r.readIstioRetries(s, m, schema.Location{})
		r.applyMeshSettings(s, m, to, rule)
		return r.finishEntry(names...)
	}
	for _, rule := range m.rules {
		if rule.used || !noRoutes && !r.containsRelevantSetting(rule.Node) {
			continue
		}
		to := destination{host: rule.spec.Get("host").Text(), from: rule.namespace}
		if !addHostEntry(rule.Location, to, rule, rule.name, rule.host) {
			return
		}
		for _, subset := range rule.subsetNames {
			to.subset = subset
			if own := rule.subsets[subset]; own.IsPresent() && r.containsRelevantSetting(own.Node) && !addHostEntry(own, to, rule, joinNames(cmp.Or(rule.name, rule.host), subset)) {
				return
			}
		}
	}
	for _, patch := range m.patches {
		if len(r.entries) == 0 && patch.applyTo != "" {
			addHostEntry(patch.value, patch.target, nil, patch.filter)
		}
	}
	if len(r.entries) == 0 && m.defaultRetries.IsPresent() {
		addHostEntry(m.defaultRetries, destination{}, nil, "mesh")
	}
}

// readIstioRetries reads retries into s, or m.defaultRetries if retries is omitted.
func (r *reader) readIstioRetries(s *proxy, m *mesh, retries schema.Location) {
	switch {
	case retries.IsPresent():
		r.markSettingsRead(m.defaultRetries)
	case m.defaultRetries.IsPresent():
		retries = m.defaultRetries
	default:
		r.noteDefaultValue("the mesh's default of 2 retries, which makes 3 attempts, since the input has no defaultHttpRetryPolicy")
		return
	}
	r.noteUnknownKeys(r.addNote, retries, "Ignored by Istio", "attempts", "perTryTimeout", "retryOn", "backoff", "retryRemoteLocalities", "retryIgnorePreviousHosts")
	attempts := findField(retries, "attempts")
	on := findField(retries, "retryOn")
	backoff := findField(retries, "backoff")
	perTry := findField(retries, "perTryTimeout")
	s.retries = r.readInt(attempts, 0, 0, maxCount)
	if s.retries == 0 {
		r.addNote("%s turns retries off, since its attempts is 0 or left out.", r.consumeSetting(retries))
		for _, p := range []schema.Location{on, perTry, backoff} {
			r.noteIgnoredSetting(istio, p, "since retries are off")
		}
		s.conditions = nil
		return
	}
	r.addNote("Istio's %s %s.", r.consumeSetting(attempts), formatAttemptCount(s.retries))
	if tokens := r.readTokens(on); len(tokens) > 0 {
		codes := slices.DeleteFunc(slices.Clone(tokens), func(token string) bool { return !isStatusCode(token) })
		s.conditions = append(r.filterKnownConditions(on, slices.DeleteFunc(tokens, isStatusCode)), codes...)
	} else {
		r.noteDefaultValue("the default retryOn, which since Istio 1.24 leaves out HTTP 503")
	}
	if backoff.IsPresent() {
		r.addNote("Istio calls %s a minimum, but Envoy takes it as the longest first wait.", r.consumeSetting(backoff))
	}
	s.base = r.readDuration(backoff, 0)
	s.perTry = r.readDuration(perTry, 0)
	s.perTrySetting = perTry
	if avoid := findField(retries, "retryIgnorePreviousHosts"); avoid.IsPresent() {
		s.avoidTried = r.readBool(avoid)
	}
	r.addFullScope(retries)
}
