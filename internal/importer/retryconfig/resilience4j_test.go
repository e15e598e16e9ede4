package retryconfig_test

import "testing"

func buildSpringRetry(settings string) string { return "resilience4j:\n  retry:\n    " + settings }

const properties = `# retries
spring.application.name=shop
resilience4j.retry.instances.a.max-attempts = 5
resilience4j.retry.instances.a.wait-duration=1s
resilience4j.retry.instances.a.ignore-exceptions[0]=io.github.resilience4j.circuitbreaker.CallNotPermittedException
resilience4j.retry.instances.a.ignore-exceptions[1]=\
    shop.SoldOut
resilience4j.circuitbreaker.instances.a.sliding-window-type=TIME_BASED
#---
spring.config.activate.on-profile=prod
resilience4j.retry.instances.a.maxAttempts=2
`

func TestResilience4jConfigImportsAsPolicy(t *testing.T) {
	t.Parallel()
	const (
		allFailures = "retry_on: [refused, throttled, error, timeout, permanent], "
		fixed       = allFailures + "backoff: constant, "
		timed       = "backoff: constant, base: 1s, breaker: {over: 100s, probes: 10}, "
	)
	file := readFixture(t, "application.yml")
	assertImportedPolicies(t, map[string]importCase{
		"default config with breaker and time limiter": {file, "stock",
			fixed + "attempts: 4, base: 200ms, timeout: 3s, breaker: {threshold: 0.3, last_calls: 20, open_for: 10s, probes: 10, when_open: retry}",
			[]string{"circuitbreaker stock (line 32) is taken", "Not modelled: slowCallRateThreshold (line 35)"}},
		"a base config":             {file, "payments", "attempts: 6, base: 100ms, ceiling: 5s, retry_on: [refused, timeout]", nil},
		"version 1's key":           {file, "mail", fixed + "attempts: 7, base: 2s", []string{"Version 2 ignores it", "placeholder's default"}},
		"properties":                {properties, "a", timed + "attempts: 5", nil},
		"a profile":                 {properties, "prod/a", timed + "attempts: 2", nil},
		"configs without instances": {buildSpringRetry("configs.default.maxAttempts: 2"), "", fixed + "attempts: 2, base: 500ms", nil},
		"a name in brackets":        {"resilience4j.retry.instances[a.b].max-attempts=6\nresilience4j.retry.configs.default.max-attempts=2", "a.b", fixed + "attempts: 6, base: 500ms", nil},
	})
}

func TestResilience4jPairsDecoratorsWithRetry(t *testing.T) {
	t.Parallel()
	const (
		retry   = "retry_on: [refused, throttled, error, timeout, permanent], backoff: constant, base: 500ms, attempts: 3, "
		breaker = "breaker: {last_calls: 8, probes: 10"
		oneOf   = "instances.a: {}\n  circuitbreaker.instances: {b: {slidingWindowSize: 8}, c: {}}"
	)
	assertImportedPolicies(t, map[string]importCase{
		"default configs": {buildSpringRetry("instances.a: {}\n  circuitbreaker.configs.default.slidingWindowSize: 8\n  timelimiter.configs.default.timeoutDuration: 4s"), "",
			retry + "timeout: 4s, " + breaker + ", when_open: retry}", []string{"no other to choose"}},
		"the only breaker":                  {buildSpringRetry("instances.a: {}\n  circuitbreaker.instances.b.slidingWindowSize: 8"), "", retry + breaker + ", when_open: retry}", []string{"circuitbreaker b"}},
		"several breakers":                  {buildSpringRetry(oneOf), "", retry, []string{"entries of their own: b and c"}},
		"unpaired breaker selected by name": {buildSpringRetry(oneOf), "b", breaker + "}", []string{"inner: FILE#b"}},
		"breaker wraps retry": {buildSpringRetry("retryAspectOrder: 2\n    instances.a: {}\n  circuitbreaker: {circuitBreakerAspectOrder: 1, instances.a.slidingWindowSize: 8}"), "",
			breaker + "}, inner: {" + retry + "cap: unlimited}", []string{"wraps the whole retry"}},
		"time limiter wraps retry": {buildSpringRetry("instances.a: {}\n  timelimiter: {timeLimiterAspectOrder: 1, instances.a.timeoutDuration: 4s}"), "", retry + "deadline: 4s", nil},
		"a rate limiter":           {buildSpringRetry("instances.a: {}\n  ratelimiter.instances.z.limitForPeriod: 5"), "", retry, []string{"ratelimiter z (line 4)"}},
	})
}

func TestResilience4jMapsExceptionsToRetryOn(t *testing.T) {
	t.Parallel()
	const spring = "org.springframework.web.client."
	cases := map[string]importCase{}
	for settings, kinds := range map[string]string{
		"retryExceptions: [" + spring + "HttpServerErrorException]":                            "refused, error",
		"retryExceptions: [" + spring + "HttpClientErrorException$TooManyRequests, shop.Busy]": "throttled",
		"retryExceptions: [java.lang.Exception]":                                               "refused, throttled, error, timeout, permanent",
		"retryExceptions: [shop.Busy]":                                                         "refused, throttled, error, timeout",
		"ignoreExceptions: [" + spring + "HttpClientErrorException]":                           "refused, error, timeout",
		"resultPredicate: shop.IsEmpty":                                                        "refused, throttled, error, timeout, permanent",
	} {
		cases[settings] = importCase{buildSpringRetry("instances.a: {" + settings + "}"), "", "backoff: constant, base: 500ms, attempts: 3, retry_on: [" + kinds + "]", nil}
	}
	assertImportedPolicies(t, cases)
}

// Resilience4j silently ignores these settings. The expected backoffs were measured from the library.
func TestResilience4jNotesIgnoredBackoffKeys(t *testing.T) {
	t.Parallel()
	const (
		threeAttempts = "retry_on: [refused, throttled, error, timeout, permanent], attempts: 3, "
		exponential   = "enableExponentialBackoff: true, exponentialBackoffMultiplier: 2"
		random        = "enableRandomizedWait: true"
	)
	buildInstance := func(own string) string { return buildSpringRetry("instances.a: {" + own + "}") }
	buildInstanceWithBase := func(base, own string) string { return buildInstance(own) + "\n    configs.default: {" + base + "}" }
	assertImportedPolicies(t, map[string]importCase{
		"no ignored key": {buildInstance("waitDuration: 500ms, " + exponential + ", " + random + ", randomizedWaitFactor: 0.7, exponentialMaxWaitDuration: 10s"), "",
			threeAttempts + "base: 500ms, jitter: [0.3, 1.7], ceiling: 10s", nil},
		"exponential without waitDuration": {buildInstance(exponential), "", threeAttempts + "backoff: constant, base: 500ms", []string{"enableExponentialBackoff (line 3), since there is no waitDuration"}},
		"a maximum without a multiplier": {buildInstance("waitDuration: 500ms, enableExponentialBackoff: true, exponentialMaxWaitDuration: 1s"), "",
			threeAttempts + "base: 500ms, multiplier: 1.5", []string{"exponentialMaxWaitDuration (line 3), since exponentialBackoffMultiplier"}},
		"a factor without a multiplier": {buildInstance("waitDuration: 1s, enableExponentialBackoff: true, " + random + ", randomizedWaitFactor: 0.1"), "",
			threeAttempts + "base: 1s, multiplier: 1.5, jitter: [0.5, 1.5]", []string{"so the factor is 0.5"}},
		"a maximum without a factor": {buildInstance("waitDuration: 500ms, " + exponential + ", " + random + ", exponentialMaxWaitDuration: 2s"), "",
			threeAttempts + "base: 500ms, jitter: [0.5, 1.5]", []string{"need their own randomizedWaitFactor"}},
		"an inherited factor": {buildInstanceWithBase("waitDuration: 500ms, "+random+", randomizedWaitFactor: 0.1", "waitDuration: 1s"), "",
			threeAttempts + "backoff: constant, base: 1s, jitter: [0.5, 1.5]", []string{"not inherited"}},
		"exponential with inherited waitDuration": {buildInstanceWithBase("waitDuration: 100ms", exponential), "", threeAttempts + "backoff: constant, base: 100ms", []string{"no waitDuration beside it"}},
		"values that are not enabled": {buildInstance("waitDuration: 1s, exponentialBackoffMultiplier: 2, randomizedWaitFactor: 0.2"), "",
			threeAttempts + "backoff: constant, base: 1s", []string{"enableExponentialBackoff is not true", "enableRandomizedWait is not true"}},
		"keys that do not exist": {buildInstance("wait-duration: 1s, enable-random-jitter: true, randomize-wait-duration: true"), "", threeAttempts + "backoff: constant, base: 1s",
			[]string{"Ignored by Resilience4j: enable-random-jitter", "Ignored by Resilience4j: randomize-wait-duration"}},
	})
}
