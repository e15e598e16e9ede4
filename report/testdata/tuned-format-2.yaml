strategies:
  linear:
    backoff: linear
    base: 1s
    base_on: null
    multiplier: 2
    cap: 10s
    jitter: none
    added_jitter: 0s
    first_jitter: 0s
    first_waits: []
    ceiling: unlimited
    floor: 1ms
    attempts: 5
    retry_until: unlimited
    retry_on: [refused, throttled, error, timeout, permanent]
    retry_after: ignore
    hint_jitter: none
    hint_resets: false
    hint_limit: null
    budget: null
    breaker: null
    throttle: null
    concurrency: null
    balancer: null
    hedge: null
    idempotency_key: false
    inner: null

