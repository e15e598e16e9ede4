description: Traffic rises from 60% to 500% of what a service can do, and falls back after 40 s.
duration: 80s
runs: 100
clients: {count: 2, arrival: poisson, rate: [[0s, 15], [10s, 125], [50s, 15]]}
service:
  workers: 5
  time: {dist: exponential, mean: 200ms}
  queue: 3
policy: {attempts: 1, timeout: 1s}
strategies:
  failsafe-throttle: {throttle: {k: 2, over: 20s, sent_only: true}}
  failsafe-permits: {throttle: {k: 2, over: 20s}}
