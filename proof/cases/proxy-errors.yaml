description: Five lightly loaded replicas each fail 2.5% of their attempts.
duration: 60s
runs: 100
clients: {count: 1, arrival: poisson, rate: 100}
service:
  replicas: 5
  workers: 50
  time: {dist: exponential, mean: 60ms}
  errors: 2.5%
strategies: # the deadline is the timeout of the client in front of the proxy
  nginx-short-ejection: {use: nginx-short-ejection.conf, deadline: 1s}
