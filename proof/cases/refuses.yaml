description: A half-loaded service refuses everything for 5 s, then comes back over 10 s.
duration: 60s
runs: 1000
clients: {count: 10, arrival: poisson, rate: 40}
service:
  workers: 8
  time: {dist: exponential, mean: 100ms}
  queue: 16
  incidents:
    - {at: 10s, for: 5s, refuse: 1, capacity: 0, recover: 10s}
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
