description: A CPU-bound Go server with two cores at 125% load.
duration: 40s
runs: 100
clients: {count: 1, arrival: poisson, rate: 100}
service:
  cores: 2
  time: {dist: exponential, mean: 25ms}
  cancel: true
strategies:
  net-http: {attempts: 1, timeout: 1s}
