name: sizing
description: Tomorrow's peak, while two replicas are down.
clients:
  count: 10
  arrival: poisson
  rate: {file: checkout.csv, from: "14:03", to: "14:04", scale: 5}
service:
  # From simulate fit, with fewer percentiles.
  workers: 8
  time: {mean: 54.69ms, min: 3.312ms, p50: 38.72ms, p90: 111.6ms, p99: 269.7ms, max: 510.3ms}
  queue: 200
  errors: 0.001727
  # From you.
  replicas: 5
  balancer: {eject: {after: 5, for: 5s}}
  incidents:
    - {at: 15s, for: 20s, replicas: 2, refuse: 1}
strategies:
  today: {attempts: 3, timeout: 1s, base: 100ms, jitter: full}
expect:
  today: [success_rate >= 0.99]
