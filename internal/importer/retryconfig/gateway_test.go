package retryconfig_test

import (
	"fmt"
	"testing"
)

func TestGatewayAPIConfigImportsAsPolicy(t *testing.T) {
	t.Parallel()
	const baseline = meshBalancer + meshDefault + ", deadline: 15s"
	buildRoute := func(rule string) string {
		return "kind: HTTPRoute\nmetadata: {name: a}\nspec: {parentRefs: [{name: g}], rules: [{backendRefs: [{name: a}], " + rule + "}]}\n"
	}
	buildPolicy := func(kind, name, spec string) string {
		return fmt.Sprintf("---\nkind: BackendTrafficPolicy\nspec: {targetRef: {kind: %s, name: %s}, %s}\n", kind, name, spec)
	}
	file := readFixture(t, "gateway.yaml")
	assertImportedPolicies(t, map[string]importCase{
		"a gateway's policy": {file, "pages", "attempts: 5, jitter: full, base: 50ms, cap: 2s, timeout: 250ms, deadline: 7s, retry_on: [refused, error, timeout]" + formatRetryLimit(8) +
			", balancer: {avoid_tried: true, panic_below: 0.3, eject: {after: 2, for: 20s, max_for: 5m, at_most: 0.6, on: [refused, error, timeout], ignore_deadline: true}}",
			[]string{"connectTimeout", "health_check: {every: 4s, timeout: 2s, failures: 2, successes: 1}"}},
		"route policy replaces gateway policy": {file, "carts", meshBalancer + "attempts: 6, jitter: full, base: 100ms, cap: 1s, timeout: 2s, deadline: 9s, retry_on: [refused, throttled, error]" + formatRetryBudget(0.15, 6),
			[]string{"no mergeType", "{replicas: 3, health_check: {every: 5s, timeout: 2s, failures: 2, successes: 4}, autoscale: {max_replicas: 12, target: 0.6}}"}},
		"route policy merges with gateway policy": {buildRoute("") + buildPolicy("Gateway", "g", "retry: {}") + buildPolicy("HTTPRoute", "a", "mergeType: JSONMerge, circuitBreaker: {maxParallelRetries: 2}"), "", baseline + formatRetryLimit(2), nil},
		"defaults":                 {buildRoute("retry: {}"), "", baseline + formatRetryLimit(1024), []string{"as Envoy Gateway runs it"}},
		"a policy without a route": {buildPolicy("HTTPRoute", "a", "retry: {}"), "", baseline + formatRetryLimit(1024), []string{"No route in the input"}},
		"no retry":                 {buildRoute("timeouts: {request: 9s, backendRequest: 2s}"), "", newSingleAttemptPolicy + ", deadline: 2s", []string{"one attempt"}},
		"under Istio": {buildRoute("retry: {attempts: 4, backoff: 1s, codes: [500]}") + buildDestinationRule("a", "connectionPool: {http: {maxRetries: 7}}"), "",
			meshBalancer + "attempts: 5, jitter: full, base: 1s, cap: 10s, retry_on: [refused, error]" + formatRetryLimit(7), []string{"as Istio runs it"}},
		"Istio's class": {buildRoute("") + "---\nkind: Gateway\nmetadata: {name: g}\nspec: {gatewayClassName: istio}", "", meshBalancer + meshDefault, nil},
	})
}
