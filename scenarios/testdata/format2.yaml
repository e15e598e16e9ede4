# The keys that format 2 added.
duration: 20s
runs: 2
slo: {success_rate: 99%, latency: 500ms}
rank_by: [final_success_rate, attempts]
clients: {count: 4, arrival: poisson, rate: 30}
background:
  batch: {count: 5, start: 2s, reconnect: true, strategy: {first_jitter: 1s, concurrency: {max: 4}}}
service:
  replicas: 3
  workers: 4
  time: {p50: 10ms, p90: 30ms, p99: 80ms, mean: 16ms}
  queue: 20
  queue_timeout: 200ms
  cancel: true
  rate_limit: {quota: 500, per: 10s}
  retry_after: auto
  balancer: {method: least-requests, panic_below: 50%, eject: {after: 3, for: 2s, max_for: 6s, at_most: 50%}}
  health_check: {every: 1s, timeout: 300ms, restart: 2s}
  autoscale: {max_replicas: 6, every: 2s, lag: 1s}
  incidents:
    - {at: 3s, for: 2s, refuse: 1, replicas: 2, stagger: 1s}
    - {at: 9s, for: 2s, capacity: 0.5, replicas: 50%}
  calls:
    - {to: db, share: 0.5, strategy: {attempts: 2, timeout: 1s}}
    - {to: cache, parallel: true, optional: true}
dependencies:
  db: {cores: 2, time: 5ms, replicas: 2}
  cache: {throughput: 450, time: 3ms, visibility_timeout: 50ms}
changes:
  - {at: 0s, set: {service.replicas: 4}}
  - {at: 4s, set: {service.rate_limit: {rate: 10, burst: 5}, dependencies.db.cores: 1}, flush: service}
  - {at: 6s, over: 4s, set: {service.rate_limit.rate: 100, service.workers: 8, policy.timeout: 2s, dependencies.cache.throughput: 600}}
  - {at: 12s, set: {service.rate_limit: null, service.calls.0.strategy.attempts: 1, background.batch.strategy.attempts: 2}}
policy: {timeout: 1s, hint_limit: {above: 2s, then: cap}}
strategies:
  tokens: {throttle: {k: 1.5, over: 10s}, balancer: {method: two-choices, avoid_tried: true}}
  operator: {set: {changes: [{at: 5s, set: {service.queue: 0, service.throughput: 100}}]}}
