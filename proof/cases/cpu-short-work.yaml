description: A CPU-bound Go server at 50% load freezes for 4 s. Most requests fit in one time slice.
duration: 40s
runs: 1000 # the p99 of one run is either about 100 ms or about 4 s
clients: {count: 1, arrival: poisson, rate: 50}
service:
  cores: 1
  time: {dist: exponential, mean: 10ms}
  cancel: true
  incidents:
    - {at: 10s, for: 4s, capacity: 0}
strategies:
  cenkalti-3-tries: {use: cenkalti, attempts: 3, timeout: 1s}
