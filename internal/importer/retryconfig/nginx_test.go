package retryconfig_test

import "testing"

func buildNginxConfig(upstream, location string) string {
	return "http {\nupstream a { server a; server b; " + upstream + " }\nserver { location / { proxy_pass http://a; " + location + " } }\n}"
}

func TestNginxConfigImportsAsPolicy(t *testing.T) {
	t.Parallel()
	const (
		ejects  = "balancer: {method: smooth-round-robin, each_once: true, shared: true, eject: {after: 1, for: 10s, rule: max-fails, ignore_deadline: true, on: [refused, timeout]}}, "
		retries = ejects + "backoff: immediate, retry_on: [refused, timeout], "
	)
	file := readFixture(t, "nginx.conf")
	assertImportedPolicies(t, map[string]importCase{
		"all settings": {file, "carts", "attempts: 2, backoff: immediate, timeout: 1.5s, retry_until: 4s, retry_on: [refused, error, timeout], " +
			"balancer: {method: least-requests, each_once: true, shared: true, eject: {after: 3, for: 30s, rule: max-fails, ignore_deadline: true, on: [refused, error, timeout]}}",
			[]string{"{replicas: 4}", "max_conns (line 10)", "a different weight for one server (line 11)", "backup (line 12)", "keepalive_timeout (line 3)"}},
		"identical locations merge": {file, "pages", retries + "attempts: 3, timeout: 5s", []string{"max_fails=1", "POST", "no zone", "proxy_connect_timeout (line 4)"}},
		"one address":               {file, "legacy", "timeout: 5s", []string{"one server"}},
		"defaults":                  {buildNginxConfig("", ""), "", retries + "attempts: 2, timeout: 60s", []string{"refuses with a 503"}},
		"a server is down":          {buildNginxConfig("server c down;", "proxy_next_upstream_tries 9;"), "", retries + "attempts: 2, timeout: 60s", nil},
		"off preserves ejection":    {buildNginxConfig("", "proxy_next_upstream off;"), "", ejects + "timeout: 60s", nil},
		"Lua is skipped":            {buildNginxConfig("", `access_by_lua_block { x = {"}", #y} -- }`+"\n} proxy_read_timeout 1m30s;"), "", retries + "attempts: 2, timeout: 90s", nil},
		"gRPC": {"upstream a { random two; server a max_fails=0; server b max_fails=0; }\nserver { grpc_next_upstream http_429; proxy_read_timeout 1s; location / { grpc_pass grpc://a; } }", "",
			"attempts: 2, backoff: immediate, timeout: 60s, retry_on: [throttled], balancer: {method: two-choices, each_once: true, shared: true}", []string{"no http block", "proxy_read_timeout"}},
		"a stream":          {"stream { upstream a { server a; server b; } server { proxy_pass a; } }", "", ejects + "attempts: 2, backoff: immediate, retry_on: [refused]", []string{"connections"}},
		"a missing include": {buildNginxConfig("", "include proxy_params;"), "", retries + "attempts: 2, timeout: 60s", []string{`Not read: include (line 3) of "proxy_params"`}},
		"nginx -T output":   {"http { proxy_read_timeout 2s; }\nupstream a { server a; server b; }\nserver { location / { proxy_pass http://a; } }", "", retries + "attempts: 2, timeout: 2s", nil},
	})
}
