package retryconfig

import (
	"cmp"
	"slices"
	"strings"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
)

// This file reads Istio's per-destination settings: DestinationRules and EnvoyFilters.

// destinationRule is the merged DestinationRules for one host in one namespace. It embeds the object of the first rule.
type destinationRule struct {
	*object
	host, hostNamespace string
	traffic             schema.Location
	overridden          []schema.Location          // the traffic policies of later rules
	subsets             map[string]schema.Location // traffic policies by subset name
	subsetNames         []string
	used                bool // true if a route references it
}

// addDestinationRule merges the DestinationRule o into m as Istio does: subsets accumulate, and the first traffic policy takes precedence.
func (r *reader) addDestinationRule(m *mesh, o *object) {
	spec := r.checkSection(o.spec)
	host, namespace := splitHost(r.readText(spec.Get("host")), o.namespace)
	i := slices.IndexFunc(m.rulesByHost[host], func(other *destinationRule) bool {
		return other.namespace == o.namespace && other.hostNamespace == namespace && !other.hasWorkloadSelector() && !spec.Get("workloadSelector").IsPresent()
	})
	if i < 0 {
		i = len(m.rulesByHost[host])
		added := &destinationRule{object: o, host: host, hostNamespace: namespace, subsets: map[string]schema.Location{}}
		m.rules = append(m.rules, added)
		m.rulesByHost[host] = append(m.rulesByHost[host], added)
	}
	rule := m.rulesByHost[host][i]
	if traffic := r.findSection(spec, "trafficPolicy"); !rule.traffic.IsPresent() {
		rule.traffic = traffic
	} else if len(rule.overridden) < maxKeys {
		rule.overridden = append(rule.overridden, traffic)
	}
	for _, subset := range listItems(spec.Get("subsets")) {
		name := r.readText(subset.Get("name"))
		if _, known := rule.subsets[name]; !known {
			rule.subsets[name] = r.findSection(subset, "trafficPolicy")
			rule.subsetNames = append(rule.subsetNames, name)
		}
	}
}

// hasWorkloadSelector reports whether d has a workloadSelector, which restricts it to the matching callers.
func (d *destinationRule) hasWorkloadSelector() bool {
	return d.spec.Get("workloadSelector").IsPresent()
}

// splitHost returns the service name and namespace of an in-cluster host. A short name is in defaultNamespace; other hosts have
// no namespace.
func splitHost(host, defaultNamespace string) (name, namespace string) {
	if local, ok := strings.CutSuffix(host, ".svc.cluster.local"); ok && !strings.HasPrefix(host, "*") {
		name, namespace, _ = strings.Cut(local, ".")
		return name, namespace
	}
	if strings.ContainsAny(host, ".*") {
		return host, ""
	}
	return host, defaultNamespace
}

// findRule returns the rule for to.host, or else for the most specific matching wildcard, or nil.
// It prefers a rule without a workloadSelector, and then a rule in the caller's namespace.
func (m *mesh) findRule(to destination) *destinationRule {
	name, namespace := splitHost(to.host, to.from)
	computePriority := func(d *destinationRule) int {
		switch {
		case d.hasWorkloadSelector():
			return 2
		case d.namespace != to.from:
			return 1
		}
		return 0
	}
	candidates := slices.DeleteFunc(slices.Clone(m.rulesByHost[name]), func(d *destinationRule) bool { return !isSameNamespace(d.hostNamespace, namespace) })
	host := to.host
	if !strings.Contains(name, ".") {
		host = name + "." + cmp.Or(namespace, "default") + ".svc.cluster.local"
	}
	for more := true; more && len(candidates) == 0; {
		_, host, more = strings.Cut(host, ".")
		candidates = m.rulesByHost[strings.TrimSuffix("*."+host, ".")]
	}
	if len(candidates) == 0 {
		return nil
	}
	return slices.MinFunc(candidates, func(a, b *destinationRule) int { return computePriority(a) - computePriority(b) })
}

// findPortSettings returns the portLevelSettings item for port, which replaces all other settings in traffic, or else traffic.
// If port is empty and there is exactly one item, it returns that item.
func (r *reader) findPortSettings(traffic schema.Location, port string) (settings schema.Location, found bool) {
	list := findField(traffic, "portLevelSettings")
	all := r.listBoundedItems(list)
	i := slices.IndexFunc(all, func(p schema.Location) bool { return findField(p, "port", "number").EqualFold(port) })
	switch {
	case port == "" && len(all) == 1 && r.containsRelevantSetting(list.Node):
		i = 0
		r.addCaveat("The route names no port, so it is taken to use the one in %s.", r.formatSetting(list))
	case port == "":
		if len(all) > 0 && r.containsRelevantSetting(list.Node) {
			r.addCaveat("Not modelled: %s, since the route names no port.", r.consumeSetting(list))
		}
		return traffic, false
	case i < 0:
		r.markSettingsRead(list)
		return traffic, false
	}
	for _, p := range traffic.ListChildren() {
		if p.Node != list.Node && (r.isRelevantKey(p.Name) || r.containsRelevantSetting(p.Node)) {
			r.noteIgnoredSetting(istio, p, "since the settings for a port inherit nothing")
		}
	}
	return r.checkSection(all[i]), true
}

// readTrafficPolicy overrides fields of s with rule. Each section of a subset's traffic policy replaces the same section of the
// rule's.
func (r *reader) readTrafficPolicy(s *proxy, rule *destinationRule, to destination) {
	if rule.hasWorkloadSelector() {
		r.addNote("The rule holds only for the callers in its %s.", r.consumeSetting(findField(rule.spec, "workloadSelector")))
	}
	for _, later := range rule.overridden {
		r.noteIgnoredSetting(istio, later, "since an earlier rule for the host has one")
	}
	general, _ := r.findPortSettings(rule.traffic, to.port)
	own, replacesAll := r.findPortSettings(rule.subsets[to.subset], to.port)
	resolveSection := func(name string) schema.Location {
		chosen := findField(own, name)
		if !chosen.IsPresent() && !replacesAll {
			chosen = findField(general, name)
		} else {
			r.markSettingsRead(findField(general, name))
		}
		r.addFullScope(chosen)
		return r.checkSection(chosen)
	}

	pool := resolveSection("connectionPool")
	maxRetries := findField(r.findSection(pool, "http"), "maxRetries")
	if budget := resolveSection("retryBudget"); budget.IsPresent() {
		r.readRetryBudget(s, budget, r.readNumber(findField(budget, "percent"), envoyBudgetPercent, 0, 100), maxRetries)
		s.budget.AtLeast = cmp.Or(s.budget.AtLeast, envoyMaxRetries)
	} else if n := r.readInt(maxRetries, 0, 0, maxCount); n > 0 {
		s.maxRetries = n
	} else {
		r.noteIgnoredSetting(istio, maxRetries, "since 0 stands for no limit")
	}
	for _, group := range pool.ListChildren() {
		r.addFullScope(group.ListChildren()...)
		r.markSettingsRead(group)
	}

	balancer := resolveSection("loadBalancer")
	s.method = r.readBalancingMethod(findField(balancer, "simple"), s.method)
	if hash := findField(balancer, "consistentHash"); hash.IsPresent() {
		s.method = r.noteHashBalancer(hash)
	}
	r.readIstioOutlierDetection(s, resolveSection("outlierDetection"))
}

func (r *reader) readIstioOutlierDetection(s *proxy, at schema.Location) {
	if !at.IsPresent() {
		return
	}
	r.markEmptySectionRead(at)
	r.noteIgnoredSetting(istio, findField(at, "consecutiveErrors"), "which it no longer reads: write consecutive5xxErrors")
	s.outliers = r.readMeshOutlierDetection(at)
	s.outliers.localErrors = cmp.Or(s.outliers.localErrors, newDefaultOutlierDetection().localErrors)
	s.panicPercent = r.readNumber(findField(at, "minHealthPercent"), 0, 0, 100)
}

// readMeshOutlierDetection returns the settings in the section at, using the keys that Istio and Envoy Gateway both define.
func (r *reader) readMeshOutlierDetection(at schema.Location) *outlierDetection {
	o := newDefaultOutlierDetection()
	o.errors = r.readInt(findField(at, "consecutive5xxErrors"), o.errors, 0, maxFailures)
	o.gatewayErrors = r.readInt(findField(at, "consecutiveGatewayErrors"), 0, 0, maxFailures)
	o.localErrors = r.readInt(findField(at, "consecutiveLocalOriginFailures"), o.localErrors, 0, maxFailures)
	o.splitLocal = r.readBool(findField(at, "splitExternalLocalOriginErrors"))
	o.baseEjectionTime = r.readDuration(findField(at, "baseEjectionTime"), o.baseEjectionTime)
	o.maxPercent = cmp.Or(r.readNumber(findField(at, "maxEjectionPercent"), 0, 0, 100), o.maxPercent)
	return o
}

// envoyPatch is an EnvoyFilter patch that merges native Envoy keys into outbound clusters or routes.
type envoyPatch struct {
	filter        string
	applyTo       string
	target        destination // an empty field matches all
	value         schema.Location
	appends       bool            // true if it appends to lists instead of replacing them
	proxySelector schema.Location // the workloadSelector or context that restricts it, if any
}

// addPatches appends the supported patches of the EnvoyFilter o to m.patches. Unsupported patches are not marked as read.
func (r *reader) addPatches(m *mesh, o *object) {
	for _, p := range listItems(o.spec.Get("configPatches")) {
		match := p.Get("match")
		operation := findField(p, "patch", "operation").Text()
		patch := envoyPatch{
			filter: o.name, applyTo: p.Get("applyTo").Text(), value: findField(p, "patch", "value"),
			appends: operation == "MERGE", proxySelector: findField(o.spec, "workloadSelector"),
		}
		if !strings.HasPrefix(operation, "MERGE") || match.Get("context").EqualFold("SIDECAR_INBOUND") || !patch.value.IsPresent() || !r.containsRelevantSetting(patch.value.Node) {
			continue
		}
		if match.Get("context").EqualFold("GATEWAY") && !patch.proxySelector.IsPresent() {
			patch.proxySelector = findField(match, "context")
		}
		switch patch.applyTo {
		case "CLUSTER":
			cluster := match.Get("cluster")
			patch.target = destination{host: cluster.Get("service").Text(), subset: cluster.Get("subset").Text(), port: cluster.Get("portNumber").Text()}
			if parts := strings.Split(cluster.Get("name").Text(), "|"); len(parts) == 4 {
				patch.target = destination{host: parts[3], subset: parts[2], port: parts[1]}
			} else if parts[0] != "" {
				continue
			}
		case "HTTP_ROUTE":
			host := findField(match, "routeConfiguration", "vhost")
			patch.target.host, patch.target.port, _ = strings.Cut(host.Get("name").Text(), ":")
			patch.target.route = findField(host, "route", "name").Text()
		default:
			continue
		}
		m.patches = append(m.patches, patch)
	}
	if len(m.patches) > maxKeys {
		r.recordError(o.Errorf("the input has %d EnvoyFilter patches to retry settings, above the limit of %d", len(m.patches), maxKeys))
	}
}

func (p *envoyPatch) matchesDestination(to destination) bool {
	host, namespace := splitHost(p.target.host, "")
	toHost, toNamespace := splitHost(to.host, to.from)
	return (host == "" || host == toHost && isSameNamespace(namespace, toNamespace)) &&
		(p.target.subset == "" || p.target.subset == to.subset) &&
		(p.target.port == "" || to.port == "" || p.target.port == to.port) &&
		(p.target.route == "" || p.target.route == to.route)
}

func (r *reader) applyPatch(s *proxy, patch envoyPatch, to destination) {
	if !patch.matchesDestination(to) {
		return
	}
	r.addNote("The EnvoyFilter %s (%s) is applied.", input.Quote(patch.filter), r.formatLocation(patch.value.Line))
	if patch.proxySelector.IsPresent() {
		r.addNote("That filter holds only for the proxies in its %s.", r.consumeSetting(patch.proxySelector))
	}
	r.anyUnit = true
	defer func() { r.anyUnit = false }()
	value := r.checkSection(patch.value)
	policy := findField(value, "route", "retry_policy")
	if patch.applyTo == "CLUSTER" {
		policy = findClusterRetryPolicy(value)
		if policy.IsPresent() {
			*s = proxy{timeout: s.timeout, retries: 1, maxRetries: s.maxRetries, budget: s.budget, method: s.method, panicPercent: s.panicPercent, outliers: s.outliers}
		}
		if r.readEnvoyCluster(s, value, "DEFAULT") && patch.appends {
			r.addCaveat("Not found by Envoy: %s. MERGE puts them after Istio's own, and Envoy uses the first for each priority. "+
				"They are read as if in force: to make them so, use MERGE_AND_REPLACE_LIST or a DestinationRule.", r.formatSetting(findField(value, "circuit_breakers", "thresholds")))
		}
	} else {
		r.readEnvoyTimeout(s, value.Get("route"))
		s.hedge = findField(value, "route", "hedge_policy")
		r.addScope(value)
	}
	if policy.IsPresent() && len(s.conditions) == 0 {
		s.retries = 1 // The route had no retry policy, so Envoy's default num_retries applies.
	}
	r.readEnvoyRetryPolicy(s, r.checkSection(policy))
}
