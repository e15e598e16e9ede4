description: One replica in five freezes for 15 s.
duration: 60s
runs: 100
clients: {count: 1, arrival: poisson, rate: 100}
service:
  replicas: 5
  workers: 3
  time: {dist: exponential, mean: 60ms}
  health_check: # as `simulate import` prints it, plus time: the server handles the check's GET / like any request
    {every: 1s, timeout: 1s, failures: 3, successes: 2, time: {dist: exponential, mean: 60ms}}
  incidents:
    - {at: 10s, for: 15s, capacity: 0, replicas: 1}
strategies: # the deadline is the timeout of the client in front of the proxy
  haproxy-checks: {use: haproxy-checks.cfg, deadline: 1s}
