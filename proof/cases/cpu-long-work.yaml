description: A CPU-bound Go server at 60% load freezes for 4 s. Most requests need several time slices.
duration: 40s
runs: 1000 # the success rate varies by several points from run to run
clients: {count: 1, arrival: poisson, rate: 15}
service:
  cores: 1
  time: {dist: exponential, mean: 40ms}
  cancel: true
  incidents:
    - {at: 10s, for: 4s, capacity: 0}
strategies:
  cenkalti-3-tries: {use: cenkalti, attempts: 3, timeout: 1s}
  cenkalti-stdout-lock: {use: cenkalti, attempts: 3, timeout: 1s} # the same model: it has no key for a lock in the server
