description: One client sends 60 requests in turn, and one replica in five refuses everything. Timing plays no part.
runs: 20
clients: {count: 1, arrival: closed, requests: 60}
service:
  replicas: 5
  time: {dist: exponential, mean: 1ms}
  incidents:
    - {at: 0s, for: 1h, refuse: 1, replicas: 1}
strategies:
  haproxy-redispatch: {use: haproxy-redispatch.cfg}
  nginx-two-tries: {use: nginx-two-tries.conf}
