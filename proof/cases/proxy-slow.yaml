description: One replica in five is 10 times slower for 15 s.
duration: 60s
runs: 100
clients: {count: 1, arrival: poisson, rate: 100}
service:
  replicas: 5
  workers: 3
  time: {dist: exponential, mean: 60ms}
  incidents:
    - {at: 10s, for: 15s, slowdown: 10, replicas: 1}
strategies: # the deadline is the timeout of the client in front of the proxy
  haproxy-leastconn: {use: haproxy-leastconn.cfg, deadline: 1s}
  nginx-least-conn: {use: nginx-least-conn.conf, deadline: 1s}
  nginx-max-fails: {use: nginx-max-fails.conf, deadline: 1s}
