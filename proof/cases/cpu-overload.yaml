description: A CPU-bound Go server at 135% load.
duration: 40s
runs: 100
clients: {count: 1, arrival: poisson, rate: 45}
service:
  cores: 1
  time: {dist: exponential, mean: 30ms}
  cancel: true
strategies:
  net-http: {attempts: 1, timeout: 1s}
