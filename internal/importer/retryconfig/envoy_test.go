package retryconfig_test

import (
	"fmt"
	"testing"
)

const (
	proxyBackoff           = "jitter: full, base: 25ms, cap: 250ms, "
	envoyBalancer          = "balancer: {panic_below: 0.5}, "
	meshBalancer           = "balancer: {method: two-choices, avoid_tried: true}, "
	meshDefault            = proxyBackoff + "attempts: 3, retry_on: [refused]"
	newSingleAttemptPolicy = "balancer: {method: two-choices}"
)

func buildEnvoyRoute(action string) string {
	return "virtual_hosts: [{routes: [{match: {prefix: /}, route: {cluster: a, " + action + "}}]}]"
}

func formatRetryLimit(n int) string {
	return fmt.Sprintf(", budget: {kind: concurrent, ratio: 0, at_least: %d}", n)
}

func formatRetryBudget(ratio float64, atLeast int) string {
	return fmt.Sprintf(", budget: {kind: concurrent, ratio: %v, at_least: %d, active_only: true}", ratio, atLeast)
}

func TestEnvoyConfigImportsAsPolicy(t *testing.T) {
	t.Parallel()
	const (
		baseline = envoyBalancer + "deadline: 15s, "
		on5xx    = baseline + proxyBackoff + "retry_on: [refused, error], "
	)
	file := readFixture(t, "envoy.yaml")
	assertImportedPolicies(t, map[string]importCase{
		"a route's policy replaces its host's": {file, "carts", envoyBalancer + "attempts: 3, jitter: full, base: 100ms, cap: 500ms, deadline: 6s, retry_on: [refused, error]" + formatRetryLimit(12),
			[]string{"retry_policy (line 15), since retry_policy (line 24) replaces it", "Not modelled: max_pending_requests (line 39)"}},
		"a host's policy and a budget": {file, "pages", envoyBalancer + proxyBackoff + "attempts: 5, timeout: 1s, retry_on: [refused]" + formatRetryBudget(0.25, 3),
			[]string{"max_retries (line 45), since retry_budget (line 46) replaces it"}},
		"a cluster's policy replaces its route's": {buildEnvoyRoute("retry_policy: {retry_on: reset}") +
			"\nclusters: [{name: a, typed_extension_protocol_options: {envoy.extensions.upstreams.http.v3.HttpProtocolOptions: {retry_policy: {retry_on: 5xx, num_retries: 6}}}}]", "",
			on5xx + "attempts: 7" + formatRetryLimit(3), nil},
		"defaults":    {buildEnvoyRoute("retry_policy: {retry_on: 5xx}"), "", on5xx + "attempts: 2" + formatRetryLimit(3), []string{"15s", "num_retries is 1", "at most 3 retries", "A timeout is not retried"}},
		"a snippet":   {"retry_policy: {retry_on: 5xx, num_retries: 2}", "", on5xx + "attempts: 3" + formatRetryLimit(3), nil},
		"no policy":   {buildEnvoyRoute("timeout: {seconds: 2, nanos: 500000000}"), "", envoyBalancer + "deadline: 2.5s", []string{"one attempt"}},
		"no retry_on": {buildEnvoyRoute("retry_policy: {num_retries: 5, per_try_timeout: 1s}"), "", baseline + "timeout: 1s", []string{"nothing is retried"}},
		"a typo":      {buildEnvoyRoute("retry_policy: {retry_on: connect_failure}"), "", baseline, []string{"did you mean connect-failure?"}},
		"a long per-try timeout": {buildEnvoyRoute("retry_policy: {retry_on: 5xx, per_try_timeout: 15s}"), "", on5xx + "attempts: 2" + formatRetryLimit(3),
			[]string{"not below the route's timeout"}},
		"gRPC's timeout": {buildEnvoyRoute("max_grpc_timeout: 0s, retry_policy: {retry_on: reset, per_try_timeout: 30s}"), "",
			envoyBalancer + proxyBackoff + "attempts: 2, timeout: 30s, retry_on: [refused, timeout]" + formatRetryLimit(3), []string{"taken to be gRPC"}},
		"codes without their condition": {buildEnvoyRoute("retry_policy: {retry_on: 5xx, retriable_status_codes: [429]}"), "", on5xx + "attempts: 2" + formatRetryLimit(3),
			[]string{"lack retriable-status-codes"}},
		"camelCase config dump": {`- virtualHosts: [{routes: [{route: {cluster: a, retryPolicy: {retryOn: "reset,retriable-status-codes", numRetries: "3", retriableStatusCodes: [429], retryBackOff: {baseInterval: 0.200s}}}}]}]`, "",
			baseline + "attempts: 4, jitter: full, base: 200ms, cap: 2s, retry_on: [refused, throttled]" + formatRetryLimit(3), nil},
		"Istio cluster name": {`routes: [{route: {cluster: "outbound|80||a", timeout: 0s, retryPolicy: {retryOn: reset, numRetries: 2}}}]`, "", meshDefault + ", " + newSingleAttemptPolicy, nil},
		"Envoy Gateway cluster name": {`routes: [{route: {cluster: httproute/ns/a/rule/0, timeout: 0s, retryPolicy: {retryOn: reset, numRetries: 2}}}]`, "",
			meshDefault + ", " + newSingleAttemptPolicy + formatRetryLimit(1024), nil},
		"priority": {buildEnvoyRoute("priority: HIGH, retry_policy: {retry_on: 5xx}") + "\n---\n{name: a, circuit_breakers: {thresholds: [{max_retries: 1}, {priority: HIGH, max_retries: 8}]}}", "",
			on5xx + "attempts: 2" + formatRetryLimit(8), nil},
		"Retry-After": {buildEnvoyRoute("retry_policy: {retry_on: 5xx, rate_limited_retry_back_off: {reset_headers: [{name: Retry-After}]}}"), "",
			on5xx + "attempts: 2, retry_after: exact, hint_jitter: [1, 1.5]" + formatRetryLimit(3), nil},
		"hedging": {buildEnvoyRoute("retry_policy: {retry_on: 5xx, per_try_timeout: 1s}, hedge_policy: {hedge_on_per_try_timeout: true}"), "",
			on5xx + "attempts: 2, hedge: {after: 1s}" + formatRetryLimit(3), []string{"share num_retries"}},
		"in a ConfigMap": {"kind: ConfigMap\ndata:\n  envoy.yaml: |\n    # routes\n    " + buildEnvoyRoute("idle_timeout: 1s, retry_policy: {retry_on: 5xx, num_retries: 7}"), "",
			on5xx + "attempts: 8" + formatRetryLimit(3), []string{"idle_timeout (line 5)"}},
		"balancing and ejection": {readFixture(t, "envoy-balancing.yaml"), "", proxyBackoff + "attempts: 2, timeout: 1s, deadline: 15s, retry_on: [refused, error, timeout]" + formatRetryLimit(3) +
			", balancer: {method: two-choices, avoid_tried: true, panic_below: 0.2, eject: {after: 3, for: 15s, max_for: 100s, at_most: 0.4, on: [refused, error, timeout], ignore_deadline: true}}",
			[]string{"{replicas: 3, health_check: {every: 4s, timeout: 2s, failures: 5, successes: 6}}", "enforcing_consecutive_gateway_failure is 0", "unless there are 3 or more"}},
	})
}
