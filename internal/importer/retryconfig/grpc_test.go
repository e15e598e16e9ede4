package retryconfig_test

import "testing"

func buildGRPCConfig(retryPolicy string) string {
	return `{"methodConfig": [{"name": [{"service": "a.B"}], "retryPolicy": {` + retryPolicy + `}}]}`
}

func buildGRPCPolicy(attempts, codes string) string {
	return buildGRPCConfig(attempts + `, "initialBackoff": "1s", "maxBackoff": "9s", "backoffMultiplier": 2, "retryableStatusCodes": [` + codes + `]`)
}

func TestGRPCConfigImportsAsPolicy(t *testing.T) {
	t.Parallel()
	const (
		common   = "jitter: [0.8, 1.2], retry_after: exact, hint_resets: true, "
		baseline = common + "base: 1s, cap: 9s, retry_on: [refused, error], "
		throttle = ", budget: {kind: tokens, size: 20, per_success: 0.5, charge: failure}, balancer: {}"
	)
	file := readFixture(t, "grpc.json")
	assertImportedPolicies(t, map[string]importCase{
		"retry": {file, "Place", common + "attempts: 4, base: 200ms, cap: 3s, multiplier: 1.5, deadline: 8s, retry_on: [refused, throttled, error]" + throttle,
			[]string{"It covers Place and Get"}},
		"hedging": {file, "Search/Get", "hedge: {after: 50ms, max: 2}, retry_on: [error]" + throttle,
			[]string{"Ignored by grpc-go: hedgingPolicy (line 17)", "Not modelled: in gRPC, a failure in nonFatalStatusCodes"}},
		"no policy":               {file, "default", "deadline: 30s, balancer: {}", []string{"one attempt"}},
		"maxAttempts capped at 5": {buildGRPCPolicy(`"maxAttempts": 10`, `14`), "", baseline + "attempts: 5", []string{"to 5, not 10"}},
		"quoted count":            {buildGRPCPolicy(`"maxAttempts": "3"`, `14`), "", baseline + "attempts: 3", []string{"Rejected by grpc-go: maxAttempts"}},
		"decimal count":           {buildGRPCPolicy(`"maxAttempts": 3.0`, `14`), "", baseline + "attempts: 3", []string{"Rejected by grpc-go: maxAttempts"}},
		"one attempt":             {buildGRPCPolicy(`"maxAttempts": 1`, `14`), "", baseline, []string{"at least 2"}},
		"snake case":              {buildGRPCPolicy(`"max_attempts": 3`, `14`), "", baseline + "attempts: 3", []string{"Not found by grpc-go: max_attempts"}},
		"lower-case code":         {buildGRPCPolicy(`"MaxAttempts": 3`, `"unavailable", "NOT_FOUND"`), "", baseline + "attempts: 3", []string{"spells UNAVAILABLE", "NOT_FOUND as no simulated failure"}},
		"nested in serviceConfig": {`{"serviceConfig": ` + buildGRPCPolicy(`"maxAttempts": 2`, `14`) + `}`, "a.B", baseline + "attempts: 2", nil},
		"no maxAttempts": {buildGRPCPolicy(`"maxAtempts": 3`, `14`), "", "attempts: unlimited, jitter: full, base: 1s, cap: 9s, retry_on: [refused, error]",
			[]string{"has no maxAttempts", "Google's clients", "did you mean maxAttempts?"}},
		"milliseconds": {buildGRPCConfig(`"maxAttempts": 2, "initialBackoff": "100ms", "maxBackoff": ".5s", "backoffMultiplier": 2, "retryableStatusCodes": [8]`), "",
			common + "attempts: 2, base: 100ms, cap: 500ms, retry_on: [throttled]", []string{"initialBackoff (line 1), which must be in seconds"}},
		"a timeout is never retried": {buildGRPCPolicy(`"maxAttempts": 3`, `"UNAVAILABLE", "DEADLINE_EXCEEDED"`), "", baseline + "attempts: 3", []string{"A timeout is not retried"}},
		"first supported balancer": {`{"loadBalancingConfig": [{"mine": {}}, {"least_request_experimental": {"choiceCount": 3}}, {"round_robin": {}}]}`, "",
			"balancer: {method: two-choices}", []string{"the balancer mine", "Not modelled: choiceCount"}},
		"legacy loadBalancingPolicy": {`{"loadBalancingPolicy": "round_robin", "methodConfig": [{"name": [{}]}]}`, "", "balancer: {}", nil},
		"no name":                    {`{"methodConfig": [{"timeout": "1s"}]}`, "", "deadline: 1s", []string{"names no method"}},
	})
}
