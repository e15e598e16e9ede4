description: Two replicas in five refuse everything from 10 s on.
duration: 60s
runs: 1000 # outcomes are bimodal (cascade or not), so the mean needs many runs
clients: {count: 1, arrival: poisson, rate: 100}
service:
  replicas: 5
  workers: 3
  time: {dist: exponential, mean: 60ms}
  incidents:
    - {at: 10s, for: 2m, refuse: 1, replicas: 2}
strategies: # the deadline is the timeout of the client in front of the proxy
  haproxy-leastconn: {use: haproxy-leastconn.cfg, deadline: 1s}
  haproxy-redispatch: {use: haproxy-redispatch.cfg, deadline: 1s}
  nginx-two-tries: {use: nginx-two-tries.conf, deadline: 1s}
  nginx-max-fails: {use: nginx-max-fails.conf, deadline: 1s}
