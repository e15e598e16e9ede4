name: layers
description: Three layers with a budget and a breaker, through two outages of the last. About 10 million attempts in all.
duration: 3200s
runs: 1
clients: {arrival: poisson, rate: 1000, count: 100}
service:
  workers: 100
  time: {dist: exponential, mean: 2ms}
  queue: 500
  calls: [{to: api, strategy: same}]
dependencies:
  api:
    workers: 60
    time: {dist: exponential, mean: 5ms}
    queue: 500
    calls: [{to: db, strategy: same}]
  db:
    workers: 20
    time: {dist: exponential, mean: 10ms}
    queue: 100
    errors: 0.05
    incidents:
      - {at: 600s, for: 60s, refuse: 1}
      - {at: 1800s, for: 60s, slowdown: 5, recover: 60s}
policy:
  attempts: 3
  timeout: 1s
  base: 20ms
  budget: {kind: tokens, size: 100, per_success: 0.2}
  breaker: {threshold: 0.5, last_calls: 50, min_calls: 20, open_for: 5s, probes: 3}
strategies: [full-jitter]
