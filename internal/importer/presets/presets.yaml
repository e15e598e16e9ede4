# Each policy overrides the defaults of a scenario's policy. It omits timeout
# or deadline if the library's caller sets them.
# presets.go describes the other keys.

- name: aws-sdk-go
  library: AWS SDK for Go v2
  version: v1.51.2
  help: 3 attempts, full jitter from 50ms (1s if throttled), a 500-token budget
  policy:
    attempts: 3
    base: 50ms
    base_on: {throttled: 1s}
    cap: 20s
    jitter: full
    retry_after: max
    budget: {kind: tokens, size: 500, cost: 14, cost_on: {throttled: 5}, per_success: 1, refund: instead}
  departures:
  - The server's hint stands for x-amz-retry-after. The SDK follows one for at most 5s beyond its own wait; here it is followed in full.
  - A timeout here is the HTTP client's, which the SDK retries. A context's timeout ends the request, so write that as deadline.
  - DynamoDB's client differs, with 4 attempts from 25ms.
  - AddWithMaxBackoffDelay brings back the waits of aws-sdk-go-legacy, which start 40 times longer.

- name: aws-sdk-go-legacy
  library: AWS SDK for Go v2, before 1.48
  version: v1.47.8
  help: 3 attempts, full jitter from 2s, a 500-token budget
  policy:
    attempts: 3
    first_waits: [[0s, 2s], [0s, 4s], [0s, 8s], [0s, 16s]]
    backoff: constant
    base: 20s
    cap: unlimited
    budget: {kind: tokens, size: 500, cost: 5, cost_on: {timeout: 10}, per_success: 1, refund: also}

- name: botocore
  library: botocore and boto3 in their default legacy mode
  version: 1.43.107
  help: 5 attempts, full jitter from 1s, no cap and no budget
  policy:
    attempts: 5
    base: 1s
    cap: unlimited
    jitter: full
  departures:
  - &botocore-timeouts Its connect and read timeouts, 60s each unless configured, are left to the timeout key.
  - DynamoDB's client differs, with 10 attempts from 50ms and no jitter.

- name: botocore-standard
  library: botocore and boto3 in standard mode
  version: 1.43.107
  help: 3 attempts, full jitter from 1s, a 500-token budget
  policy:
    attempts: 3
    base: 1s
    cap: 20s
    jitter: full
    budget: {kind: tokens, size: 500, cost: 5, cost_on: {timeout: 10}, per_success: 1, refund: instead}
  departures:
  - *botocore-timeouts
  - With AWS_NEW_RETRIES_2026=true it has the numbers of aws-sdk-go instead.

- name: google-cloud
  library: Google Cloud clients (gax-go)
  version: v2.27.0
  help: no attempt limit, full jitter from 1s up to 30s
  policy:
    attempts: unlimited
    base: 1s
    cap: 30s
    jitter: full
    retry_on: [refused, throttled, error]
  scenario_timeout: ends-request
  departures:
  - These are gax's own defaults. Each API method brings its own waits, codes and deadline; import its service config to get them.

- name: grpc
  library: grpc-go, with a retry policy and throttling
  version: v1.85.0
  help: 5 attempts from 100ms up to 1s, 20% jitter, throttled when 5 of 10 tokens are gone
  policy:
    attempts: 5
    base: 100ms
    cap: 1s
    jitter: [0.8, 1.2]
    retry_on: [refused, error]
    retry_after: exact
    hint_resets: true
    budget: {kind: tokens, size: 10, per_success: 0.1, charge: failure}
  scenario_timeout: ends-request
  departures:
  - gRPC makes one attempt unless a service config says otherwise. This is a typical config, with the most attempts that gRPC allows; import yours to get its numbers.
  - It retries UNAVAILABLE, which stands for refusals and transient errors. gRPC has no timeout for one attempt, so a timeout ends the request.
  - Transparent retries, of calls that never reached the server's handler, are left out.

- name: grpc-reconnect
  library: grpc-go, reconnecting a channel
  version: v1.85.0
  help: no attempt limit, exactly 1s and then x1.6 up to 2m, 20% jitter
  policy:
    attempts: unlimited
    first_waits: [1s]
    base: 1s
    multiplier: 1.6
    cap: 2m
    jitter: [0.8, 1.2]
    timeout: 20s
  departures:
  - Its connect timeout grows with the wait once that passes 20s; here it stays at 20s.
  - A wait starts at the failure, as in grpc-go. gRPC's specification counts it from the start of the attempt.

- name: envoy
  library: "Envoy, with retry_on: 5xx"
  version: commit 00bd11e3
  help: 2 attempts, full jitter from 25ms, 3 retries at a time, 15s in all
  policy:
    attempts: 2
    base: 25ms
    cap: 250ms
    jitter: full
    deadline: 15s
    retry_on: [refused, error, timeout]
    budget: {kind: concurrent, ratio: 0, at_least: 3}
    balancer: {method: round-robin, panic_below: 0.5}
  scenario_timeout: ends-request
  departures:
  - Envoy retries nothing until retry_on is set. It retries a timeout only with a per_try_timeout; for that, write timeout beside use.
  - It ejects nothing without outlier_detection, and a retry may go to the same host.
  - Each client is one proxy with its own 3 retries at a time, so set clients.count to the number of proxies.
  - &envoy-waits Envoy's waits are whole milliseconds, and follow its source (below 25, 50, 100ms) where its manual still says 25, 75, 175ms.
  - &from-source Taken from the source, not from running it.

- name: istio
  library: Istio's mesh default
  version: commit 86c9f01f
  help: 3 attempts, full jitter from 25ms, refusals only, no budget
  policy:
    attempts: 3
    base: 25ms
    cap: 250ms
    jitter: full
    retry_on: [refused]
    balancer: {method: two-choices, avoid_tried: true}
  scenario_timeout: ends-request
  departures:
  - A refusal stands for a failed connection, a refused stream or gRPC's UNAVAILABLE. Since 1.24 an HTTP 503 is not retried by default.
  - It ejects nothing without a DestinationRule's outlierDetection.
  - The receiving sidecar's own 2 retries, of resets before a request was sent, are left out.
  - *envoy-waits
  - *from-source

- name: envoy-gateway
  library: "Envoy Gateway, with retry: {}"
  version: commit d32f2829
  help: 3 attempts, full jitter from 25ms, refusals only, 1,024 retries at a time, 15s in all
  policy:
    attempts: 3
    base: 25ms
    cap: 250ms
    jitter: full
    deadline: 15s
    retry_on: [refused]
    budget: {kind: concurrent, ratio: 0, at_least: 1024}
    balancer: {method: two-choices, avoid_tried: true}
  scenario_timeout: ends-request
  departures:
  - Envoy Gateway retries nothing until an HTTPRoute or a BackendTrafficPolicy has retry. A refusal stands for a failed connection or a 503.
  - Each client is one proxy, so set clients.count to the number of proxies.
  - *envoy-waits
  - *from-source

- name: nginx
  library: nginx, with an upstream of several servers
  version: 1.31.5
  help: one attempt for each replica with no wait, and one failure takes a replica out for about 10s
  policy:
    attempts: unlimited
    backoff: immediate
    cap: unlimited
    timeout: 60s
    retry_on: [refused, timeout]
    balancer:
      method: smooth-round-robin
      each_once: true
      shared: true
      eject: {after: 1, for: 10s, rule: max-fails, on: [refused, timeout], ignore_deadline: true}
  scenario_timeout: ends-request
  departures:
  - It tries each server once, so give the service replicas. With one replica it never retries.
  - A refusal stands for a failed connection. nginx neither retries nor counts a 5xx unless proxy_next_upstream lists it, and it does not send a POST twice.
  - It is one worker process, or several that share a zone. nginx counts whole seconds, so its fail_timeout of 10s keeps a server out for 10 to 11s.

- name: haproxy
  library: HAProxy
  version: 2.6 to 3.2
  help: 4 attempts at the same replica, 1s apart, refusals only
  policy:
    attempts: 4
    backoff: constant
    base: 1s
    cap: unlimited
    retry_on: [refused]
    balancer: {same_replica: true, shared: true}
  scenario_timeout: ends-request
  departures:
  - A refusal stands for a failed connection. HAProxy retries a 503 only if retry-on lists it.
  - "With option redispatch a retry goes at once to another server: add backoff: immediate and balancer: {avoid_tried: true, shared: true}."
  - It takes no server out without check, which is the service's health_check here.
  - From version 3.3 its default balance is random, which is two-choices here.

- name: polly
  library: Polly's retry strategy
  version: 8.7.0
  help: 4 attempts, 2s apart, no jitter
  policy:
    attempts: 4
    backoff: constant
    base: 2s
    cap: unlimited
    retry_on: [refused, throttled, error, permanent]
  departures:
  - It retries every exception except OperationCanceledException. Each failure is taken to raise one, a permanent failure too.
  - An HttpClient's timeout throws OperationCanceledException, so it ends the request. Polly's own timeout strategy is retried; for that, add timeout to retry_on.

- name: dotnet-standard
  library: .NET's standard resilience handler
  version: Polly 8.7.0, dotnet/extensions commit 5862342c
  help: 4 attempts on Polly's jittered curve from 2s, 10s each, 30s in all, a breaker
  policy:
    attempts: 4
    backoff: polly
    base: 2s
    cap: unlimited
    timeout: 10s
    deadline: 30s
    retry_after: exact
    breaker: {threshold: 0.1, over: 30s, min_calls: 100, open_for: 5s, probes: 1}
  departures:
  - Its limit of 1,000 calls at a time is left out.

- name: resilience4j
  library: Resilience4j's Retry
  version: 2.4.0
  help: 3 attempts, 500ms apart, no jitter
  policy:
    attempts: 3
    backoff: constant
    base: 500ms
    cap: unlimited
    retry_on: [refused, throttled, error, timeout, permanent]
  departures:
  - &every-exception It retries every exception, so each failure is taken to raise one, a permanent failure too.

- name: spring-retry
  library: Spring Retry's Retryable annotation
  version: "2.0"
  help: 3 attempts, 1s apart, no jitter
  policy:
    attempts: 3
    backoff: constant
    base: 1s
    cap: unlimited
    retry_on: [refused, throttled, error, timeout, permanent]
  departures:
  - *every-exception
  - Spring Framework 7 has a retry of its own, whose default is 4 attempts.
  - *from-source

- name: tenacity
  library: Tenacity, with a bare retry decorator
  version: 9.2.1
  help: no attempt limit and no wait
  policy:
    attempts: unlimited
    backoff: immediate
    base: 1s
    cap: unlimited
    retry_on: [refused, throttled, error, timeout, permanent]
  departures:
  - "For wait_exponential() add backoff: exponential; for wait_random_exponential() add jitter: full as well."
  - *every-exception

- name: urllib3
  library: urllib3's Retry()
  version: 2.8.0
  help: 11 attempts and no wait
  policy:
    attempts: 11
    first_waits: [0s]
    base: 0s
    cap: unlimited
    ceiling: 2m
    retry_on: [refused, throttled, timeout]
    retry_after: exact
  departures:
  - Given no Retry at all, urllib3 makes 4 attempts. Its backoff_factor is base here, and backoff_jitter is added_jitter.
  - It retries a 429 or 503 only if that carries Retry-After, and a timeout only for idempotent methods; here they are always retried.
  - Its separate counts for connect, read and status failures are left out.

- name: cenkalti
  library: cenkalti/backoff
  version: v5.0.3
  help: 500ms x1.5 up to 1m, 50% jitter, for 15 minutes
  policy:
    attempts: unlimited
    base: 500ms
    multiplier: 1.5
    cap: 1m
    jitter: [0.5, 1.5]
    retry_until: 15m
    retry_after: exact
    hint_resets: true
  departures:
  - The calling code is taken to wrap a permanent failure in Permanent, and a server's hint in RetryAfter.

- name: retryablehttp
  library: HashiCorp's go-retryablehttp
  version: v0.7.8
  help: 5 attempts from 1s up to 30s, no jitter
  policy:
    attempts: 5
    base: 1s
    cap: 30s
    retry_after: exact

- name: kubernetes
  library: Kubernetes client-go, retry.DefaultRetry
  version: v0.37.2
  help: 5 attempts, 10 to 11ms apart
  policy:
    attempts: 5
    backoff: constant
    base: 10ms
    cap: unlimited
    jitter: [1, 1.1]
  departures:
  - &client-go-errors The caller chooses what is retried (RetryOnConflict takes conflicts only); here it is every transient failure.
  - &client-go-rest The REST client beneath it makes up to 10 more retries of answers that carry Retry-After; those are left out.

- name: kubernetes-backoff
  library: Kubernetes client-go, retry.DefaultBackoff
  version: v0.37.2
  help: 4 attempts from 10ms x5, 10% jitter
  policy:
    attempts: 4
    base: 10ms
    multiplier: 5
    cap: 6250ms
    jitter: [1, 1.1]
  departures:
  - *client-go-errors
  - *client-go-rest

- name: kubernetes-reflector
  library: Kubernetes client-go, an informer's list and watch
  version: v0.37.2
  help: no attempt limit, from 800ms up to 30s, each wait up to doubled
  policy:
    attempts: unlimited
    base: 800ms
    cap: 30s
    jitter: [1, 2]
    retry_on: [refused, throttled, error, timeout, permanent]
  departures:
  - Its backoff starts again after 2 quiet minutes; here it starts again with each request.

- name: temporal
  library: Temporal's default for activities
  version: server v1.31.2
  help: no attempt limit, from 1s up to 100s, no jitter
  policy:
    attempts: unlimited
    base: 1s
    cap: 100s
  departures:
  - A timeout here is start-to-close, and a deadline is schedule-to-close. A permanent failure is taken to be marked non-retryable.
  - Any delay in handing a task to a worker, which may spread real retries a little, is left out.

- name: linkerd
  library: Linkerd's retry annotations
  version: linkerd2 commit b24cd405, proxy commit 29637b64
  help: 2 attempts from 25ms, each wait up to doubled, never above 250ms
  policy:
    attempts: 2
    base: 25ms
    cap: 250ms
    jitter: [1, 2]
    ceiling: 250ms
    retry_on: [refused, error, timeout]
  scenario_timeout: ends-request
  departures:
  - "Linkerd retries nothing until annotated. This is retry.linkerd.io/http: 5xx, and a timeout beside use is retry.linkerd.io/timeout."
  - &linkerd-balancer Its balancer weighs each replica's recent latency. The service's own balancer is used instead.
  - *from-source

- name: linkerd-profile
  library: Linkerd's ServiceProfile
  version: linkerd2 commit b24cd405, proxy commit 29637b64
  help: no wait and no attempt limit, within a budget of 20% plus 10 retries a second
  policy:
    attempts: unlimited
    backoff: immediate
    retry_on: [refused, error]
    budget: {kind: sliding, ratio: 0.2, over: 10s, per_second: 10}
  scenario_timeout: ends-request
  departures:
  - Linkerd earns retries only from calls that need none. Here every request earns them, so more are allowed during an outage.
  - *linkerd-balancer
  - *from-source

- name: openai
  library: OpenAI's Python SDK
  version: 3.3.1
  help: 3 attempts from 500ms up to 8s, each wait up to 25% shorter, and Retry-After up to 2m
  policy:
    attempts: 3
    base: 500ms
    cap: 8s
    jitter: [0.75, 1]
    timeout: 10m
    retry_after: exact
    hint_limit: {above: 2m, then: give-up}
  scenario_timeout: replaces-own
  departures:
  - The Go SDK (v3.111.0) has the same waits and the same limit on hints.
  - "The Go SDK has no default timeout. Its WithRequestTimeout covers an attempt and the wait after it, and ends the request: for that, leave timeout out of retry_on."

- name: anthropic
  library: Anthropic's Python SDK
  version: 0.121.0
  help: 3 attempts from 500ms up to 8s, each wait up to 25% shorter, and Retry-After up to 1m
  policy:
    attempts: 3
    base: 500ms
    cap: 8s
    jitter: [0.75, 1]
    timeout: 10m
    retry_after: exact
    hint_limit: {above: 1m, then: ignore}
  scenario_timeout: replaces-own
  departures:
  - "The Go SDK (v1.84.0) has the same waits, but follows a hint of any length: for that, add hint_limit: null."

- name: aws-sdk-js
  library: AWS SDK for JavaScript v3
  version: "@smithy/core 3.33.3"
  help: 3 attempts, full jitter from 100ms (500ms if throttled), a 500-token budget
  policy:
    attempts: 3
    base: 100ms
    base_on: {throttled: 500ms}
    cap: 20s
    jitter: full
    retry_after: max
    hint_limit: {above: 5s, then: cap}
    budget: {kind: tokens, size: 500, cost: 10, cost_on: {throttled: 5}, per_success: 1, refund: instead}
  departures:
  - By @smithy/core 3.44.0 it has the numbers of aws-sdk-go instead, as it does earlier with SMITHY_NEW_RETRIES_2026=true.
  - The SDK follows a hint for at most 5s beyond its own wait. Here a hint counts for at most 5s in all.
  - *from-source

- name: azure
  library: Azure SDK for Go
  version: azcore v1.24.1
  help: 4 attempts after 0.8, 2.4 and 5.6s, each x0.8 to 1.3, never above 1m
  policy:
    attempts: 4
    backoff: azure
    base: 800ms
    cap: unlimited
    jitter: [0.8, 1.3]
    ceiling: 1m
    retry_after: exact
    hint_limit: {above: 1m, then: give-up}
  departures:
  - A timeout here is its TryTimeout. A context's timeout ends the request, so write that as deadline.

- name: kafka
  library: Kafka's Java producer
  version: "4.0"
  help: no attempt limit, from 100ms up to 1s, 20% jitter, 30s each, 2m in all
  policy:
    attempts: unlimited
    base: 100ms
    cap: 1s
    jitter: [0.8, 1.2]
    ceiling: 1s
    timeout: 30s
    deadline: 2m
  departures:
  - A request here is one batch. Its timeout is request.timeout.ms, and its deadline is delivery.timeout.ms.
  - "Batching and the limit of 5 requests in flight are left out. For its idempotent writes, add idempotency_key: true."
  - *from-source

- name: axios-retry
  library: axios-retry
  version: 4.5.0
  help: 4 attempts and no wait, unless the server sends Retry-After
  policy:
    attempts: 4
    backoff: immediate
    cap: unlimited
    retry_on: [refused, throttled, error]
    retry_after: exact
  scenario_timeout: ends-request
  departures:
  - Its timeout spans all attempts, and is not retried.
  - Requests are taken to be idempotent. It retries a POST only after a network error.
  - *from-source

- name: otel-collector
  library: OpenTelemetry Collector's retry_on_failure
  version: configretry v1.73.0
  help: 5s x1.5 up to 30s, 50% jitter, for 5 minutes
  policy:
    attempts: unlimited
    base: 5s
    multiplier: 1.5
    cap: 30s
    jitter: [0.5, 1.5]
    retry_until: 5m
    retry_after: max
  departures:
  - A timeout here is the exporter's own. Its sending queue, which limits the batches under way, is left out.
  - *from-source

- name: socket-io
  library: Socket.IO's client, reconnecting
  version: 4.8.3
  help: no attempt limit, from 1s with 50% jitter, and exactly 5s from the fifth retry
  policy:
    attempts: unlimited
    base: 1s
    cap: unlimited
    jitter: [0.5, 1.5]
    ceiling: 5s
    timeout: 20s
    retry_on: [refused, throttled, error, timeout, permanent]
  departures:
  - A request here is one reconnection. The client also waits once before its first attempt; to spread those, use clients.spread.
  - Its jitter has the same range as this, but is not quite uniform.
  - *from-source
