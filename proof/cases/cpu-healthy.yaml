description: A CPU-bound Go server at 40% load.
duration: 40s
runs: 100
clients: {count: 1, arrival: poisson, rate: 40}
service:
  cores: 1
  time: {dist: exponential, mean: 10ms}
  cancel: true
strategies:
  net-http: {attempts: 1, timeout: 1s}
