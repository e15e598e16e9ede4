# Format 1 as a person writes it. This file and format1.json never change: both must go on meaning the same.
format: 1
name: checkout
description: A little of everything.
duration: 2m
runs: 3
seed: 18446744073709551615
window: 5ms
fallback: shows an apology
clients: {count: 40, arrival: poisson, rate: [[0s, 40], [20s, 80.5]], requests: 5000}
observed: [[0s, 41], [30s, 200]]
background:
  cron: {count: 5, arrival: periodic, every: 10s, spread: 1s, strategy: constant}
  shoppers: {count: 9, arrival: closed, think: {dist: pareto, mean: 2s, sd: 3s}, strategy: {attempts: 2, jitter: [0.8, 1.2]}}
service:
  workers: 8
  time: {dist: lognormal, mean: 10ms, sd: 4ms}
  queue: 200
  latency: {dist: uniform, mean: 2ms, sd: 500us}
  errors: 0.01
  permanent: 0.001
  incidents:
    - {at: 30s, for: 10s, recover: 5s, capacity: 0.5, slowdown: 2, refuse: 0.1, errors: 0.2}
  discipline: codel
  queue_interval: 200ms
  queue_target: 20ms
  drop_expired: true
  rate_limit: {rate: 500, burst: 50, cost: 2}
  retry_after: auto
  refusal_cost: 100us
  overload: {above: 50, each: 0.01, at_most: 4}
  crash: {above: 150, restart: 3s}
  warm_up: {slowdown: 3, successes: 100, starts_cold: true}
  autoscale: {max: 16, target: 0.6, every: 5s, lag: 20s}
  calls:
    - {to: db, strategy: same}
    - {to: cache.v2}
dependencies:
  db: {throughput: 400, time: {dist: exponential, mean: 5ms}, conflicts: true, retry_after: 1s, calls: [{to: cache.v2, strategy: linear}]}
  cache.v2: {workers: unlimited, time: {dist: normal, mean: 1ms, sd: 100us}}
policy: {attempts: 4, timeout: 1s, deadline: 10s, base: 100ms}
strategies:
  full-jitter:
  tokens:
    use: exponential+jitter
    budget: {kind: tokens, size: 10, cost: 2, cost_on: {timeout: 4}, per_success: 0.1, per_request: 0.05, refund: also}
    retry_after: max
    hint_resets: true
  sliding:
    budget: {kind: sliding, ratio: 0.2, over: 5s, per_second: 1}
    breaker: {threshold: 0.4, last_calls: 20, min_calls: 10, open_for: 5s, probes: 2, when_open: retry}
    first_waits: [0s, [10ms, 20ms]]
    base_on: {throttled: 1s}
    added_jitter: 5ms
    multiplier: 1.5
    cap: unlimited
    ceiling: 30s
    floor: 2ms
    retry_until: 8s
  roomy:
    budget: {kind: concurrent, ratio: 0.2, at_least: 3}
    hedge: {after: 50ms, max: 2}
    retry_on: [refused, timeout]
    idempotency_key: true
    inner: {use: decorrelated-jitter, attempts: 2}
    set: {service.workers: 16, dependencies.cache.v2.queue: 5}
expect:
  tokens: [success_rate >= 0.5, services.db.attempts < 100000]
