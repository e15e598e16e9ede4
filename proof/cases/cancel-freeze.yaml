description: A server that honours its context freezes for 6 s at 80% load.
duration: 40s
runs: 100
clients: {count: 10, arrival: poisson, rate: 80}
service:
  workers: 8
  time: {dist: exponential, mean: 80ms}
  cancel: true
  incidents:
    - {at: 10s, for: 6s, capacity: 0}
strategies:
  net-http: {attempts: 1, timeout: 1s}
  cenkalti-3-tries: {use: cenkalti, attempts: 3, timeout: 1s}
  grpc: {use: grpc, deadline: 1s}
