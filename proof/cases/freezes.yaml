description: A service at 70% load freezes for 10 s, and its queue fills with work that will time out.
duration: 60s
runs: 1000
clients: {count: 10, arrival: poisson, rate: 35}
service:
  workers: 5
  time: {dist: exponential, mean: 100ms}
  queue: 200
  incidents:
    - {at: 10s, for: 10s, capacity: 0}
strategies:
  cenkalti: {use: cenkalti, timeout: 1s}
  retryablehttp: {use: retryablehttp, timeout: 1s}
  grpc: {use: grpc, deadline: 1s}
  failsafe:
    attempts: 4
    base: 200ms
    cap: 5s
    jitter: [0.75, 1.25]
    timeout: 1s
    breaker: {threshold: 0.5, last_calls: 20, min_calls: 10, min_failures: 10, open_for: 5s, probes: 3, probing: streak}
