description: A server that honours its context meets 130% of the traffic that it can serve.
duration: 40s
runs: 100
clients: {count: 10, arrival: poisson, rate: 65}
service:
  workers: 10
  time: {dist: exponential, mean: 200ms}
  cancel: true
strategies:
  net-http: {attempts: 1, timeout: 1s}
  cenkalti-3-tries: {use: cenkalti, attempts: 3, timeout: 1s}
