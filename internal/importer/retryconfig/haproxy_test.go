package retryconfig_test

import "testing"

func buildHAProxyConfig(backend string) string {
	return "defaults\n mode http\nbackend a\n " + backend + "\n server a a:1\n server b b:1\n"
}

func TestHAProxyConfigImportsAsPolicy(t *testing.T) {
	t.Parallel()
	const (
		sameReplica = "balancer: {same_replica: true, shared: true}, "
		baseline    = sameReplica + "attempts: 4, backoff: constant, base: 1s, retry_on: [refused]"
	)
	file := readFixture(t, "haproxy.cfg")
	assertImportedPolicies(t, map[string]importCase{
		"all settings": {file, "carts", "attempts: 2, backoff: immediate, timeout: 2s, retry_on: [refused, error, timeout], " +
			"balancer: {method: least-requests, avoid_tried: true, shared: true, eject: {after: 7, for: 5s, ignore_deadline: true, on: [refused, error, timeout]}}",
			[]string{"{replicas: 2, health_check: {every: 1s, timeout: 500ms, failures: 4, successes: 5}}", "timeout queue (line 21)", "maxconn (line 23)", "backup (line 25)"}},
		"a short connect timeout": {file, "pages", sameReplica + "attempts: 4, backoff: constant, base: 300ms, timeout: 2s, retry_on: [refused]", []string{"{replicas: 4}", "only connect"}},
		"defaults":                {buildHAProxyConfig(""), "", baseline, []string{"retries 3", "From HAProxy 3.3"}},
		"no retries":              {buildHAProxyConfig("retry-on none\n balance random"), "", "balancer: {method: two-choices, shared: true}", nil},
		"no option redispatch overrides defaults": {"defaults\n option redispatch\nbackend a\n no option redispatch\n server a a:1", "", baseline, nil},
		"mode tcp": {buildHAProxyConfig("mode tcp\n retry-on 500"), "", baseline, []string{"needs mode http"}},
		"backoff only after a refusal": {buildHAProxyConfig("retry-on conn-failure 500 response-timeout"), "", sameReplica + "attempts: 4, backoff: constant, base: 0s, base_on: {refused: 1s}, retry_on: [refused, error]",
			[]string{"A timeout is not retried"}},
		"unmodelled check settings": {buildHAProxyConfig("option prefer-last-server\n default-server check port 81"), "", baseline, []string{"option prefer-last-server (line 4)", "a check sent to another port"}},
		"named defaults":            {"defaults a\n retries 3\ndefaults b\n retries 9\nbackend c from a\n server a a:1", "", baseline, nil},
	})
}
