package retryconfig

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

var envoySystem = system{"Envoy config", "envoy"}

// envoyClusterKeys are the keys that identify a map as a cluster.
var envoyClusterKeys = strings.Fields(`connect_timeout lb_policy load_balancing_policy common_lb_config load_assignment
	eds_cluster_config circuit_breakers outlier_detection health_checks typed_extension_protocol_options`)

// envoyRoute is a route that forwards to a cluster, with its virtual host and route action.
type envoyRoute struct{ host, route, action schema.Location }

func (r *reader) readEnvoyConfig(in *inputs) {
	trees := in.listSearchRoots()
	routes := r.findEnvoyRoutes(trees)
	if len(routes) == 0 {
		if len(findMapsWithKey(trees, "static_resources", "virtual_hosts", "circuit_breakers")) > 0 {
			r.emptyErr = input.Errorf("is an Envoy config with no route to a cluster, expected at least one because retries are set on routes: import it together with the routes file")
		}
		return
	}
	// Index clusters by file and name, and by name only as a fallback.
	clusters := map[[2]string]schema.Location{}
	for _, cluster := range findMapsWithKey(trees, envoyClusterKeys...) {
		if name := cluster.Get("name").Text(); name != "" {
			clusters[[2]string{"", name}] = cluster
			clusters[[2]string{r.findSource(cluster.Line).name, name}] = cluster
		}
	}
	for _, route := range routes {
		r.beginEntry(envoySystem, route.action)
		name := r.readText(route.action.Get("cluster"))
		if split := r.findSection(route.action, "weighted_clusters"); split.IsPresent() {
			name = r.readText(r.findMaxWeightDestination(split.Get("clusters"), 0).Get("name"))
		}
		cluster, ok := clusters[[2]string{r.findSource(route.action.Line).name, name}]
		if !ok {
			cluster = clusters[[2]string{"", name}]
		}
		r.readEnvoyRoute(route, name, r.checkSection(cluster))
		host := r.readText(route.host.Get("name"))
		match := route.route.Get("match")
		path := cmp.Or(match.Get("prefix").Text(), match.Get("path").Text(), match.Get("path_separated_prefix").Text())
		if !r.finishEntry(r.readText(route.route.Get("name")), name, strings.Trim(path, "/"), host, host+path, path) {
			return
		}
	}
}

// findEnvoyRoutes returns the routes of every virtual host in trees or, if there are none, any top-level route or retry policy.
func (r *reader) findEnvoyRoutes(trees []schema.Location) (routes []envoyRoute) {
	addRoutes := func(host schema.Location, candidates []schema.Location) {
		for _, route := range candidates {
			if route.Get("route").IsMap() && (host.IsPresent() || route.Get("match").IsPresent() || route.Get("route").Get("cluster").IsPresent()) {
				routes = append(routes, envoyRoute{r.checkSection(host), r.checkSection(route), r.findSection(route, "route")})
			}
		}
	}
	for _, host := range findMapsWithKey(trees, "routes") {
		addRoutes(host, listItems(host.Get("routes")))
	}
	if len(routes) > 0 {
		return routes
	}
	for _, tree := range trees {
		addRoutes(schema.Location{}, listItems(tree))
		if policy := tree.Get("retry_policy"); policy.Get("retry_on").IsPresent() || policy.Get("num_retries").IsPresent() {
			routes = append(routes, envoyRoute{action: r.checkSection(tree)})
		}
	}
	return routes
}

func (r *reader) readEnvoyRoute(route envoyRoute, name string, cluster schema.Location) {
	s := &proxy{timeout: envoyRouteTimeout, retries: 1, maxRetries: envoyMaxRetries, method: strategies.RoundRobin, panicPercent: envoyPanicPercent}
	if !cluster.IsPresent() {
		r.applyControlPlaneDefaults(s, name)
	}
	if !r.readEnvoyTimeout(s, route.action) {
		r.noteDefaultValue("the route's timeout of 15s, for all attempts together")
	}
	r.noteIgnoredSetting(envoy, findField(route.route, "retry_policy"), "which belongs under route")
	policy := r.selectMostSpecificSection(findClusterRetryPolicy(cluster), findField(route.action, "retry_policy"), findField(route.host, "retry_policy"))
	r.readEnvoyRetryPolicy(s, policy)
	switch {
	case !policy.IsPresent():
		r.addNote("It has no retry_policy, so Envoy makes one attempt unless a request's headers ask for more.")
	case len(s.conditions) == 0:
		r.noteIgnoredSetting(envoy, policy, "which has no condition in retry_on, so nothing is retried")
	case !policy.Get("num_retries").IsPresent():
		r.noteDefaultValue("num_retries is 1, which makes 2 attempts")
	}
	s.hedge = r.selectMostSpecificSection(findField(route.action, "hedge_policy"), findField(route.host, "hedge_policy"))
	limited := r.readEnvoyCluster(s, cluster, cmp.Or(r.readText(route.action.Get("priority")), "DEFAULT"))
	r.applyProxySettings(s)
	if !limited && s.maxRetries == envoyMaxRetries && r.policy.Attempts > 1 {
		r.noteDefaultValue("at most 3 retries under way at once, since the input has no max_retries for the route's cluster")
	}
	r.addScope(route.host, "routes")
	r.addScope(route.route)
	r.addScope(route.action)
}

// applyControlPlaneDefaults sets the cluster defaults of Istio or Envoy Gateway in s, if name follows their naming scheme.
func (r *reader) applyControlPlaneDefaults(s *proxy, name string) {
	switch {
	case strings.HasPrefix(name, "outbound|") || strings.HasPrefix(name, "inbound|"):
		s.maxRetries = noRetryLimit
		r.noteDefaultValue("Istio's defaults for the cluster, which is named as Istio names them: least-request balancing and no limit on retries under way")
	case strings.HasPrefix(name, "httproute/") || strings.HasPrefix(name, "grpcroute/"):
		s.maxRetries = gatewayMaxRetries
		r.noteDefaultValue("Envoy Gateway's defaults for the cluster, which is named as it names them: least-request balancing and 1024 retries under way")
	default:
		return
	}
	s.method = strategies.TwoChoices
	s.panicPercent = 0
}

// selectMostSpecificSection returns the first element of sections that is present. Envoy does not merge sections, so it adds a
// note that the later elements are ignored.
func (r *reader) selectMostSpecificSection(sections ...schema.Location) schema.Location {
	i := slices.IndexFunc(sections, schema.Location.IsPresent)
	if i < 0 {
		return schema.Location{}
	}
	for _, other := range sections[i+1:] {
		r.noteIgnoredSetting(envoy, other, "since "+r.formatSetting(sections[i])+" replaces it whole")
	}
	return r.checkSection(sections[i])
}

func findClusterRetryPolicy(cluster schema.Location) schema.Location {
	return findField(cluster, "typed_extension_protocol_options", "envoy.extensions.upstreams.http.v3.HttpProtocolOptions", "retry_policy")
}

// readEnvoyTimeout sets s.timeout from action, and reports whether action sets timeout or max_grpc_timeout.
func (r *reader) readEnvoyTimeout(s *proxy, action schema.Location) bool {
	timeout := findField(action, "timeout")
	s.timeout = r.readProtoDuration(envoy, timeout, s.timeout)
	grpc := findField(action, "max_grpc_timeout")
	if forGRPC := r.readProtoDuration(envoy, grpc, s.timeout); forGRPC != s.timeout {
		r.addCaveat("The requests are taken to be gRPC, for which %s replaces the route's timeout of %s.", r.consumeSetting(grpc), schema.FormatDuration(s.timeout))
		s.timeout = forGRPC
	}
	if stream := r.readProtoDuration(envoy, findField(action, "max_stream_duration", "max_stream_duration"), 0); stream > 0 {
		s.timeout = min(convertToTimeout(s.timeout), stream)
	}
	return timeout.IsPresent() || grpc.IsPresent()
}

// readEnvoyRetryPolicy overrides fields of s with the keys of policy, a retry_policy section.
func (r *reader) readEnvoyRetryPolicy(s *proxy, policy schema.Location) {
	if on := findField(policy, "retry_on"); on.IsPresent() {
		s.conditions = r.filterKnownConditions(on, r.readTokens(on))
	}
	r.addStatusCodes(s, findField(policy, "retriable_status_codes"))
	s.retries = r.readInt(findField(policy, "num_retries"), s.retries, 0, maxCount)
	if perTry := findField(policy, "per_try_timeout"); perTry.IsPresent() {
		s.perTry = r.readProtoDuration(envoy, perTry, 0)
		s.perTrySetting = perTry
	}
	backoff := r.findSection(policy, "retry_back_off")
	maxInterval := findField(backoff, "max_interval")
	s.base = r.readProtoDuration(envoy, findField(backoff, "base_interval"), s.base)
	s.cap = r.readProtoDuration(envoy, maxInterval, s.cap)
	switch {
	case backoff.IsPresent() && s.base == 0:
		r.recordError(backoff.Errorf("has no base_interval, which Envoy requires"))
	case maxInterval.IsPresent() && s.cap < s.base:
		r.recordError(maxInterval.Errorf("is %s, but Envoy requires at least base_interval (%s)", schema.FormatDuration(s.cap), schema.FormatDuration(s.base)))
	}
	if rateLimited := findField(policy, "rate_limited_retry_back_off"); rateLimited.IsPresent() {
		s.honoursRetryAfter = true
		r.markSettingsRead(findField(rateLimited, "reset_headers"))
	}
	for _, predicate := range r.listBoundedItems(findField(policy, "retry_host_predicate")) {
		if strings.HasSuffix(predicate.Get("name").Text(), "previous_hosts") || strings.HasSuffix(findField(predicate, "typed_config", "@type").Text(), "PreviousHostsPredicate") {
			s.avoidTried = true
			r.markSettingsRead(predicate)
		}
	}
	const sufficientDraws = 3 // min host_selection_retry_max_attempts at which a previously tried host is rarely selected
	draws := findField(policy, "host_selection_retry_max_attempts")
	if n := r.readInt(draws, 1, 0, maxCount); s.avoidTried && n < sufficientDraws && policy.Get("retry_host_predicate").IsPresent() {
		r.addCaveat("Not modelled: Envoy stops looking for an untried host after %d draws. Here a retry always finds one if there is one.", n+1)
	}
	r.addFullScope(policy)
}

// readEnvoyCluster overrides fields of s with the keys of cluster, and reports whether cluster limits retries for priority.
func (r *reader) readEnvoyCluster(s *proxy, cluster schema.Location, priority string) (limited bool) {
	s.method = r.readBalancingMethod(findField(cluster, "lb_policy"), s.method)
	if policies := listItems(findField(cluster, "load_balancing_policy", "policies")); len(policies) > 0 {
		s.method = r.readBalancingMethod(findField(policies[0], "typed_extension_config", "name"), s.method)
		r.markSettingsRead(findField(policies[0], "typed_extension_config", "typed_config", "@type"))
	}
	if threshold := findField(cluster, "common_lb_config", "healthy_panic_threshold"); threshold.IsMap() && len(threshold.ListNames()) == 0 {
		s.panicPercent = 0 // Protobuf JSON omits zero values.
		r.markSettingsRead(threshold)
	} else {
		s.panicPercent = r.readNumber(threshold, s.panicPercent, 0, 100)
	}
	r.readEnvoyOutlierDetection(s, r.findSection(cluster, "outlier_detection"))
	r.noteUpstreamServers(r.countEnvoyEndpoints(cluster), r.readEnvoyHealthCheck(findField(cluster, "health_checks")))
	r.addScope(cluster)

	var limits schema.Location
	for _, t := range r.listBoundedItems(r.findSection(cluster, "circuit_breakers").Get("thresholds")) {
		if !limits.IsPresent() && strings.EqualFold(cmp.Or(r.readText(t.Get("priority")), "DEFAULT"), priority) {
			limits = r.checkSection(t)
		} else {
			r.read[t.Node] = true // Skip it for this route only: another entry or noteUnhandledSettings handles it.
		}
	}
	r.markSettingsRead(findField(limits, "track_remaining"))
	maxRetries := findField(limits, "max_retries")
	budget := r.findSection(limits, "retry_budget")
	if n := r.readInt(maxRetries, s.maxRetries, 0, maxCount); n == maxCount {
		s.maxRetries = noRetryLimit
	} else {
		s.maxRetries = n
	}
	if budget.IsPresent() {
		r.readRetryBudget(s, budget, r.readNumber(findField(budget, "budget_percent"), envoyBudgetPercent, 0, 100), maxRetries)
	}
	return maxRetries.IsPresent() || budget.IsPresent()
}

// readRetryBudget sets s.budget from budget. The caller reads percent, because its key differs between systems.
func (r *reader) readRetryBudget(s *proxy, budget schema.Location, percent float64, replaced schema.Location) {
	s.budget = newConcurrentBudget(r.readInt(findField(budget, "min_retry_concurrency"), envoyMaxRetries, 0, maxCount), percent)
	r.noteIgnoredSetting(envoy, replaced, "since "+r.formatSetting(budget)+" replaces it")
	r.markEmptySectionRead(budget)
}

// markEmptySectionRead marks section as read if it has no keys. An empty section enables a feature with its defaults.
func (r *reader) markEmptySectionRead(section schema.Location) {
	if len(section.ListNames()) == 0 {
		r.markSettingsRead(section)
	}
}

func (r *reader) readEnvoyOutlierDetection(s *proxy, at schema.Location) {
	if !at.IsPresent() {
		return
	}
	r.markEmptySectionRead(at)
	if s.outliers == nil {
		s.outliers = newDefaultOutlierDetection()
		if r.readNumber(findField(at, "enforcing_success_rate"), 100, 0, 100) > 0 {
			r.addCaveat("Not modelled: %s also ejects a host whose success rate is far below that of the others.", r.formatSetting(at))
		}
	}
	o := s.outliers
	// readFailureThreshold returns the count of the rule name, or 0 if it is not enforced. An enforcement of 1% to 99% is treated
	// as 100%.
	readFailureThreshold := func(name string, previous int) int {
		after := r.readInt(findField(at, name), cmp.Or(previous, 5), 0, maxFailures)
		enforcing := findField(at, "enforcing_"+name)
		percent := r.readNumber(enforcing, float64(100*min(previous, 1)), 0, 100)
		switch {
		case percent == 0:
			if !enforcing.IsPresent() {
				r.noteIgnoredSetting(envoy, findField(at, name), "since "+enforcing.Name+" is 0 unless set")
			}
			return 0
		case percent < 100:
			r.addCaveat("Not modelled: %s, which is read as 100.", r.consumeSetting(enforcing))
		}
		return after
	}
	o.errors = readFailureThreshold("consecutive_5xx", o.errors)
	o.gatewayErrors = readFailureThreshold("consecutive_gateway_failure", o.gatewayErrors)
	o.localErrors = readFailureThreshold("consecutive_local_origin_failure", o.localErrors)
	o.splitLocal = o.splitLocal || r.readBool(findField(at, "split_external_local_origin_errors"))
	o.baseEjectionTime = r.readProtoDuration(envoy, findField(at, "base_ejection_time"), o.baseEjectionTime)
	o.maxEjectionTime = r.readProtoDuration(envoy, findField(at, "max_ejection_time"), o.maxEjectionTime)
	o.maxPercent = r.readNumber(findField(at, "max_ejection_percent"), o.maxPercent, 0, 100)
}

// countEnvoyEndpoints returns the number of priority-0 hosts in cluster. Hosts of other priorities are listed as not modelled.
func (r *reader) countEnvoyEndpoints(cluster schema.Location) (hosts int) {
	for _, locality := range r.listBoundedItems(findField(cluster, "load_assignment", "endpoints")) {
		if priority := findField(locality, "priority"); priority.IsPresent() && !priority.EqualFold("0") {
			priority.Name = "hosts of a lower priority"
			r.addFullScope(priority)
		} else if list := findField(locality, "lb_endpoints"); list.IsList() {
			hosts += len(list.Node.Content)
		}
	}
	return hosts + len(listItems(findField(cluster, "hosts")))
}

// readEnvoyHealthCheck returns the first HTTP or gRPC health check in list, or nil. TCP checks do not enter the server's queue.
func (r *reader) readEnvoyHealthCheck(list schema.Location) *sim.HealthCheck {
	for _, check := range r.listBoundedItems(list) {
		if !check.Get("http_health_check").IsPresent() && !check.Get("grpc_health_check").IsPresent() {
			continue
		}
		r.markSettingsRead(findField(check, "http_health_check"), findField(check, "grpc_health_check"))
		return &sim.HealthCheck{
			Every:     max(r.readProtoDuration(envoy, findField(check, "interval"), time.Second), time.Millisecond),
			Timeout:   max(r.readProtoDuration(envoy, findField(check, "timeout"), time.Second), time.Millisecond),
			Failures:  max(r.readInt(findField(check, "unhealthy_threshold"), 1, 0, maxFailures), 1),
			Successes: max(r.readInt(findField(check, "healthy_threshold"), 1, 0, maxFailures), 1),
		}
	}
	return nil
}
