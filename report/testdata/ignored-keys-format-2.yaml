duration: 5s
runs: 2
clients: {count: 4}
service: {workers: 2, time: 50ms, incidents: [{at: 0s, for: 1s, refuse: 1}]}
policy: {base: 300ms}
strategies:
  mine: {use: tenacity, attempts: 5, base: 1s, cap: 10s, jitter: full}
  constant: {multiplier: 3}
expect:
  constant: [success_rate >= 50%]
