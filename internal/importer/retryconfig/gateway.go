package retryconfig

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

// This file reads Gateway API routes with the semantics of Envoy Gateway or Istio.

const (
	envoyGateway      = "Envoy Gateway"
	gatewayRetries    = 2
	gatewayMaxRetries = 1024
)

// gatewayRule is one rule of an HTTPRoute or GRPCRoute.
type gatewayRule struct {
	schema.Location
	route   *object
	parent  schema.Location // the route's first parentRef
	gateway *object         // the parent, if it is in the input
}

// gatewayObjects indexes the objects that routes reference, and the policies that reference routes.
type gatewayObjects struct {
	gateways, classes nameIndex
	policies          map[string][]*object // BackendTrafficPolicies by target name; under "" if they select by label
	used              map[*object]bool
}

func (r *reader) readGatewayRoutes(in *inputs, m *mesh) {
	all := gatewayObjects{
		gateways: indexObjectsByName(slices.DeleteFunc(in.filterObjectsByKind("Gateway"), func(o *object) bool { return o.group == "networking.istio.io" })),
		classes:  indexObjectsByName(in.filterObjectsByKind("GatewayClass")),
		policies: map[string][]*object{}, used: map[*object]bool{},
	}
	policies := in.filterObjectsByKind("BackendTrafficPolicy")
	for _, o := range policies {
		for _, target := range listPolicyTargets(o) {
			name := target.Get("name").Text()
			all.policies[name] = append(all.policies[name], o)
		}
	}
	for _, route := range in.filterObjectsByKind("HTTPRoute", "GRPCRoute") {
		r.emptyErr = input.Errorf("has no route rule with backendRefs, expected at least one because only those rules are retried")
		var parent schema.Location
		if parents := listItems(route.spec.Get("parentRefs")); len(parents) > 0 {
			parent = parents[0]
		}
		for _, at := range listItems(r.checkSection(route.spec).Get("rules")) {
			rule := gatewayRule{r.checkSection(at), route, parent, all.gateways.findObject(parent, route.namespace)}
			if rule.Get("backendRefs").IsPresent() && !r.addGatewayEntry(rule, &all, m) {
				return
			}
		}
	}
	// Add an entry for each policy that no route in the input uses.
	noRoutes := len(r.entries) == 0
	for _, o := range policies {
		if all.used[o] || !r.containsRelevantSetting(o.Node) {
			continue
		}
		r.beginEntry(system{"Envoy Gateway config", "envoy-gateway"}, o.Location)
		r.entry.optional = !noRoutes
		r.addNote("No route in the input gets this policy. A route's own retry and timeouts would replace the policy's.")
		r.readEnvoyGatewayRule(schema.Location{}, r.checkSection(o.spec))
		if !r.finishEntry(o.name, joinNames(o.name, "policy")) {
			return
		}
	}
}

func (r *reader) addGatewayEntry(rule gatewayRule, all *gatewayObjects, m *mesh) bool {
	r.beginEntry(system{"Gateway API config", "envoy-gateway"}, rule.Location)
	backend := r.findMaxWeightDestination(findField(rule.Location, "backendRefs"), 1)
	r.entry.backend = r.readText(backend.Get("name"))
	name := r.readText(rule.Get("name"))
	if r.hasIstioController(rule, all, m) {
		r.entry.Preset = istioSystem.preset
		to := destination{host: r.entry.backend, port: r.readText(backend.Get("port")), from: cmp.Or(backend.Get("namespace").Text(), rule.route.namespace), route: name}
		r.applyMeshSettings(r.readIstioGatewayRule(rule.Location, m), m, to, m.findRule(to))
	} else {
		r.readEnvoyGatewayRule(rule.Location, r.resolveBackendTrafficPolicy(rule, all))
	}
	r.addScope(rule.Location, "matches")
	if len(listItems(rule.route.spec.Get("parentRefs"))) > 1 && len(all.policies) > 0 {
		r.addCaveat("It is read as it runs under the first of its %s.", r.formatSetting(findField(rule.route.spec, "parentRefs")))
	}
	var path string
	if matches := listItems(rule.Get("matches")); len(matches) > 0 {
		path = findField(matches[0], "path", "value").Text()
	}
	route := rule.route
	return r.finishEntry(route.name, name, joinNames(route.name, name), joinNames(route.name, strings.Trim(path, "/")), joinNames(route.namespace, route.name), r.entry.backend)
}

// hasIstioController reports whether Istio, not Envoy Gateway, implements rule. It adds a note if the gateway class does not
// determine that.
func (r *reader) hasIstioController(rule gatewayRule, all *gatewayObjects, m *mesh) bool {
	var controller string
	if rule.gateway != nil {
		controller = rule.gateway.spec.Get("gatewayClassName").Text()
		if classes := all.classes[controller]; len(classes) > 0 {
			controller = classes[0].spec.Get("controllerName").Text()
		}
	}
	switch {
	case strings.Contains(controller, "istio"):
		return true
	case strings.Contains(controller, "envoy") || controller == "eg" || len(all.policies) > 0 && !rule.parent.Get("kind").EqualFold("Service"):
		return false
	case controller != "":
		r.addCaveat("Not modelled: the defaults of the gateway class %s. What the route leaves out is as in Envoy Gateway.", input.Quote(controller))
		return false
	case m.present || rule.parent.Get("kind").EqualFold("Service"):
		r.addNote("It is read as Istio runs it, since the input has Istio's objects or the route belongs to a mesh.")
		return true
	}
	r.addCaveat("It is read as Envoy Gateway runs it, since the input does not name a gateway class.")
	return false
}

// readRuleRetry overrides fields of s with the retry and timeouts of rule. Istio and Envoy Gateway interpret them identically.
func (r *reader) readRuleRetry(s *proxy, rule schema.Location) {
	retry := r.findSection(rule, "retry")
	timeouts := r.findSection(rule, "timeouts")
	perTry := findField(timeouts, "backendRequest")
	s.timeout = r.readDuration(findField(timeouts, "request"), s.timeout)
	if !retry.IsPresent() {
		if perTry.IsPresent() {
			s.timeout = r.readDuration(perTry, 0)
			r.addNote("The rule has no retry of its own, so %s is the timeout for the whole request.", r.consumeSetting(perTry))
		}
		return
	}
	r.markEmptySectionRead(retry)
	attempts := findField(retry, "attempts")
	s.retries = r.readInt(attempts, gatewayRetries, 0, maxCount)
	if attempts.IsPresent() {
		r.addNote("%s %s.", r.consumeSetting(attempts), formatAttemptCount(s.retries))
	} else {
		r.noteDefaultValue("2 retries, which makes 3 attempts")
	}
	s.conditions = slices.Clone(meshConditions)
	r.addStatusCodes(s, findField(retry, "codes"))
	if backoff := findField(retry, "backoff"); backoff.IsPresent() {
		s.base = r.readDuration(backoff, 0)
		r.addNote("The Gateway API calls %s a minimum, but Envoy takes it as the longest first wait.", r.consumeSetting(backoff))
	}
	s.perTry = r.readDuration(perTry, 0)
	s.perTrySetting = perTry
}

func (r *reader) readIstioGatewayRule(rule schema.Location, m *mesh) *proxy {
	s := newIstioProxy()
	if !rule.Get("retry").IsPresent() {
		r.readIstioRetries(s, m, schema.Location{})
	}
	r.readRuleRetry(s, rule)
	return s
}

// readEnvoyGatewayRule sets the current policy from rule and traffic, the spec of its BackendTrafficPolicy. Either may be
// omitted.
func (r *reader) readEnvoyGatewayRule(rule, traffic schema.Location) {
	s := &proxy{avoidTried: true, maxRetries: gatewayMaxRetries, method: strategies.TwoChoices}
	timeout := findField(traffic, "timeout", "http", "requestTimeout")
	s.timeout = r.readDuration(timeout, envoyRouteTimeout)
	retry := r.findSection(traffic, "retry")
	switch {
	case rule.Get("retry").IsPresent():
		r.noteIgnoredSetting(envoyGateway, retry, "since the route's own retry replaces it whole")
	case retry.IsPresent():
		r.readTrafficRetry(s, retry)
	default:
		r.addNote("It has no retry, so Envoy Gateway makes one attempt.")
	}
	r.readRuleRetry(s, rule)
	if rule.Get("retry").IsPresent() && len(listItems(findField(rule, "retry", "codes"))) == 0 {
		s.conditions = append(s.conditions, "503")
	}
	if s.timeout == envoyRouteTimeout && !timeout.IsPresent() && !findField(rule, "timeouts", "request").IsPresent() {
		r.noteDefaultValue("the route's timeout of 15s, for all attempts together")
	}

	limits := r.findSection(traffic, "circuitBreaker")
	maxRetries := findField(limits, "maxParallelRetries")
	s.maxRetries = r.readInt(maxRetries, s.maxRetries, 0, maxCount)
	if budget := r.findSection(limits, "retryBudget"); budget.IsPresent() {
		fraction := r.findSection(budget, "percent")
		ratio := r.readNumber(findField(fraction, "numerator"), 0, 0, maxCount) / r.readNumber(findField(fraction, "denominator"), 100, 1, maxCount)
		r.readRetryBudget(s, budget, 100*min(ratio, 1), maxRetries)
	}
	s.method = r.readBalancingMethod(findField(traffic, "loadBalancer", "type"), s.method)
	r.readTrafficHealthChecks(s, r.findSection(traffic, "healthCheck"))
	r.addScope(traffic)
	r.applyProxySettings(s)
}

// readTrafficRetry reads the retry section of a BackendTrafficPolicy into s.
func (r *reader) readTrafficRetry(s *proxy, retry schema.Location) {
	r.markEmptySectionRead(retry)
	s.retries = r.readInt(findField(retry, "numRetries"), gatewayRetries, 0, maxCount)
	on := r.findSection(retry, "retryOn")
	triggers := findField(on, "triggers")
	codes := findField(on, "httpStatusCodes")
	s.conditions = slices.Clone(meshConditions)
	if tokens := r.readTokens(triggers); len(tokens) > 0 {
		s.conditions = r.filterKnownConditions(triggers, tokens)
	}
	if triggers.IsPresent() || codes.IsPresent() {
		r.addStatusCodes(s, codes)
	} else {
		s.conditions = append(s.conditions, "503")
	}
	perRetry := r.findSection(retry, "perRetry")
	s.perTrySetting = findField(perRetry, "timeout")
	s.perTry = r.readDuration(s.perTrySetting, 0)
	s.base = r.readDuration(findField(perRetry, "backOff", "baseInterval"), 0)
	maxInterval := findField(perRetry, "backOff", "maxInterval")
	s.cap = r.readDuration(maxInterval, 0)
	if maxInterval.IsPresent() && s.cap < s.base {
		r.recordError(maxInterval.Errorf("is %s, but Envoy Gateway requires at least baseInterval (%s)", schema.FormatDuration(s.cap), schema.FormatDuration(s.base)))
	}
}

// readTrafficHealthChecks reads the healthCheck section of a BackendTrafficPolicy into s.
func (r *reader) readTrafficHealthChecks(s *proxy, health schema.Location) {
	if !health.IsPresent() {
		return
	}
	s.panicPercent = r.readNumber(findField(health, "panicThreshold"), envoyPanicPercent, 0, 100)
	if passive := r.findSection(health, "passive"); passive.IsPresent() {
		r.markEmptySectionRead(passive)
		s.outliers = r.readMeshOutlierDetection(passive)
		r.addCaveat("Not modelled: %s also ejects a host whose success rate is far below that of the others.", r.formatSetting(passive))
	}
	if active := r.findSection(health, "active"); active.Get("type").EqualFold("HTTP") || active.Get("type").EqualFold("GRPC") {
		r.markSettingsRead(findField(active, "type"), findField(active, "http"), findField(active, "grpc"))
		r.noteUpstreamServers(0, &sim.HealthCheck{
			Every:     max(r.readDuration(findField(active, "interval"), 3*time.Second), time.Millisecond),
			Timeout:   max(r.readDuration(findField(active, "timeout"), time.Second), time.Millisecond),
			Failures:  r.readInt(findField(active, "unhealthyThreshold"), 3, 1, maxFailures),
			Successes: r.readInt(findField(active, "healthyThreshold"), 1, 1, maxFailures),
		})
	}
}

func listPolicyTargets(policy *object) []schema.Location {
	return slices.Concat(listItems(policy.spec.Get("targetRef")), listItems(policy.spec.Get("targetRefs")), listItems(policy.spec.Get("targetSelectors")))
}

// resolveBackendTrafficPolicy returns the spec of the most specific BackendTrafficPolicy for rule. A route's policy replaces the
// gateway's policy, or is merged with it if mergeType is set.
func (r *reader) resolveBackendTrafficPolicy(rule gatewayRule, all *gatewayObjects) schema.Location {
	gateway := rule.gateway
	if gateway == nil {
		gateway = &object{kind: "Gateway", name: rule.parent.Get("name").Text(), namespace: cmp.Or(rule.parent.Get("namespace").Text(), rule.route.namespace)}
	}
	routePolicy := all.findPolicy(rule.route, rule.Get("name").Text())
	inherited := all.findPolicy(gateway, rule.parent.Get("sectionName").Text())
	chosen := cmp.Or(routePolicy, inherited)
	if chosen == nil {
		return schema.Location{}
	}
	all.used[chosen] = true
	r.addNote("The BackendTrafficPolicy %s (%s) is applied.", input.Quote(chosen.name), r.formatLocation(chosen.Line))
	switch {
	case routePolicy == nil || inherited == nil || routePolicy == inherited:
	case routePolicy.spec.Get("mergeType").IsPresent():
		all.used[inherited] = true
		r.addNote("It is merged over the gateway's, %s (%s).", input.Quote(inherited.name), r.formatLocation(inherited.Line))
		return r.checkSection(routePolicy.spec.WithNode(r.mergeTrees(inherited.spec, routePolicy.spec)))
	default:
		r.addNote("It replaces the gateway's, %s (%s), since it has no mergeType.", input.Quote(inherited.name), r.formatLocation(inherited.Line))
	}
	return r.checkSection(chosen.spec)
}

// findPolicy returns the first policy that targets o with a sectionName equal to section, or else the first that targets o
// without a sectionName, or nil.
func (all *gatewayObjects) findPolicy(o *object, section string) *object {
	for _, sectionName := range []string{section, ""} {
		for _, policy := range slices.Concat(all.policies[o.name], all.policies[""]) {
			matchesTarget := func(t schema.Location) bool {
				named := o.name != "" && t.Get("name").Text() == o.name
				return t.Get("kind").EqualFold(o.kind) && t.Get("sectionName").Text() == sectionName &&
					(named || matchesSelector(t.Get("matchLabels"), findField(o.Location, "metadata", "labels")))
			}
			if isSameNamespace(policy.namespace, o.namespace) && slices.ContainsFunc(listPolicyTargets(policy), matchesTarget) {
				return policy
			}
		}
	}
	return nil
}

// mergeTrees merges overlay into base recursively if both are maps. Otherwise it returns overlay.Node.
func (r *reader) mergeTrees(base, overlay schema.Location) *yaml.Node {
	if !base.IsMap() || !overlay.IsMap() || len(base.Node.Content)+len(overlay.Node.Content) > 2*maxKeys {
		r.markSettingsRead(base)
		return overlay.Node
	}
	result := schema.NewMapNode()
	result.Line = overlay.Node.Line
	for i, p := range overlay.ListChildren() {
		result.Content = append(result.Content, overlay.Node.Content[2*i], r.mergeTrees(base.Get(p.Name), p))
	}
	for i, p := range base.ListChildren() {
		if overlay.Get(p.Name).Node == nil {
			result.Content = append(result.Content, base.Node.Content[2*i], p.Node)
		}
	}
	// The result replaces both maps, so exclude them from noteUnhandledSettings.
	r.handled[base.Node] = true
	r.handled[overlay.Node] = true
	return result
}
