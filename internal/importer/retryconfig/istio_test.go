package retryconfig_test

import (
	"fmt"
	"testing"
)

func buildVirtualService(route string) string {
	return "kind: VirtualService\nmetadata: {name: a}\nspec:\n  http:\n  - route: [{destination: {host: a}}]\n    " + route + "\n"
}

func buildDestinationRule(host, traffic string) string {
	return "---\nkind: DestinationRule\nspec: {host: '" + host + "', trafficPolicy: {" + traffic + "}}\n"
}

func TestIstioConfigImportsAsPolicy(t *testing.T) {
	t.Parallel()
	const (
		mesh     = meshBalancer + meshDefault
		ejection = meshDefault + ", balancer: {method: random, avoid_tried: true, eject: {for: 30s, max_for: 5m, at_most: 0.1, ignore_deadline: true, "
		delegate = "kind: VirtualService\nspec: {http: [{delegate: {name: a}, timeout: 4s, retries: {attempts: 6, perTryTimeout: 1s, retryOn: reset}}]}\n---\n"
	)
	buildFilter := func(applyTo, operation, match, value string) string {
		return fmt.Sprintf("---\nkind: EnvoyFilter\nspec: {configPatches: [{applyTo: %s, match: {%s}, patch: {operation: %s, value: {%s}}}]}", applyTo, match, operation, value)
	}
	const budget = "circuit_breakers: {thresholds: [{retry_budget: {budget_percent: {value: 15}}}]}"
	file := readFixture(t, "istio.yaml")
	const ejects = "eject: {after: 4, for: 30s, max_for: 5m, at_most: 0.1, on: [refused, error, timeout], ignore_deadline: true}"
	assertImportedPolicies(t, map[string]importCase{
		"retries off": {file, "pay", "balancer: {method: two-choices, " + ejects + "}", []string{"turns retries off", "Ignored by Istio: perTryTimeout (line 13)"}},
		"a subset's limit": {file, "carts/browse", "attempts: 4, jitter: full, base: 100ms, cap: 1s, timeout: 500ms, deadline: 10s, retry_on: [refused, throttled, timeout]" + formatRetryLimit(9) +
			", balancer: {method: two-choices, avoid_tried: true, " + ejects + "}", []string{"3 makes 4 attempts", "longest first wait"}},
		"the mesh's default":          {buildVirtualService(""), "", mesh, []string{"default of 2 retries"}},
		"a changed default":           {buildVirtualService("") + "---\nkind: IstioOperator\nspec: {meshConfig: {defaultHttpRetryPolicy: {attempts: 0}}}", "", newSingleAttemptPolicy, nil},
		"mesh default in a ConfigMap": {"kind: ConfigMap\ndata: {mesh: 'defaultHttpRetryPolicy: {attempts: 5}'}", "", meshBalancer + proxyBackoff + "attempts: 6, retry_on: [refused]", nil},
		"no per-try timeout":          {buildVirtualService("retries: {attempts: 2, retryOn: gateway-error}"), "", mesh, []string{"A timeout is not retried"}},
		"attempts omitted":            {buildVirtualService("retries: {retryOn: 5xx}"), "", newSingleAttemptPolicy, []string{"turns retries off"}},
		"a misspelt key":              {buildVirtualService("retry: {attempts: 9}"), "", mesh, []string{"Ignored by Istio: retry (line 6)"}},
		"a list from kubectl":         {"kind: List\nitems: [{kind: VirtualService, spec: {http: [{retries: {attempts: 2}}]}}]", "", mesh, []string{"leaves out HTTP 503"}},
		"a wildcard's budget":         {buildVirtualService("") + buildDestinationRule("*.local", "retryBudget: {percent: 10}"), "", mesh + formatRetryBudget(0.1, 3), nil},
		"another host's limit":        {buildVirtualService("") + buildDestinationRule("b", "connectionPool: {http: {maxRetries: 1}}"), "", mesh, nil},
		"a rule without a route":      {buildDestinationRule("b", "connectionPool: {http: {maxRetries: 4}}"), "", mesh + formatRetryLimit(4), nil},
		"zero is no limit":            {buildVirtualService("") + buildDestinationRule("a", "connectionPool: {http: {maxRetries: 0}}"), "", mesh, []string{"no limit"}},
		"rules merge": {buildVirtualService("") + "---\nkind: DestinationRule\nspec: {host: a, subsets: [{name: v1}]}\n" + buildDestinationRule("a", "connectionPool: {http: {maxRetries: 4}}") +
			buildDestinationRule("a", "retryBudget: {}"), "", mesh + formatRetryLimit(4), []string{"an earlier rule for the host has one"}},
		"a port inherits nothing": {buildVirtualService("") + buildDestinationRule("a", "retryBudget: {}, portLevelSettings: [{port: {number: 80}, connectionPool: {http: {maxRetries: 4}}}]"), "",
			mesh + formatRetryLimit(4), []string{"inherit nothing"}},
		"a delegate": {delegate + buildVirtualService("timeout: 5s"), "", meshBalancer + proxyBackoff + "attempts: 7, timeout: 1s, deadline: 5s, retry_on: [refused, timeout]", nil},
		"gateway errors": {buildDestinationRule("a", "loadBalancer: {simple: RANDOM}, outlierDetection: {consecutive5xxErrors: 0, consecutiveGatewayErrors: 2}"), "",
			ejection + "after: 2, on: [refused, timeout]}}", nil},
		"legacy consecutiveErrors": {buildDestinationRule("a", "loadBalancer: {consistentHash: {useSourceIp: true}}, outlierDetection: {consecutiveErrors: 1}"), "",
			ejection + "after: 5, on: [refused, error, timeout]}}", []string{"write consecutive5xxErrors", "the hashing in consistentHash"}},
		"a filter's budget": {buildVirtualService("") + buildFilter("CLUSTER", "MERGE", "cluster: {service: a.shop.svc.cluster.local}", budget), "", mesh + formatRetryBudget(0.15, 3), []string{"MERGE_AND_REPLACE_LIST"}},
		"a filter for another host": {buildVirtualService("") + buildFilter("CLUSTER", "MERGE", "cluster: {service: b.shop.svc.cluster.local}", budget), "", mesh,
			[]string{"elsewhere in the input: circuit_breakers"}},
		"a filter's backoff": {buildVirtualService("") + buildFilter("HTTP_ROUTE", "MERGE", "", "route: {retry_policy: {retry_back_off: {base_interval: 1s}, retriable_status_codes: [429]}}"), "",
			meshBalancer + "attempts: 3, jitter: full, base: 1s, cap: 10s, retry_on: [refused, throttled]", nil},
	})
}
