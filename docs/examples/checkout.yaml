# A made-up incident: a database failover froze the checkout service for 8 s, and it never came back.
name: checkout
runs: 10

clients:
  count: 10 # instances of the web tier
  arrival: poisson
  # The incident began at 14:05. What was recorded after that is mostly retries.
  rate: {file: checkout.csv, from: "14:03", to: "14:05"}

service:
  workers: 8
  time: {p50: 40ms, p99: 200ms}
  errors: 0.02
  incidents:
    - {at: 20s, for: 8s, capacity: 0}

strategies:
  today: {attempts: 3, timeout: 1s, base: 100ms, jitter: full}

expect:
  today: [recovered >= 1, recovery_ms <= 45s]
