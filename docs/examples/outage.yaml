# A made-up outage, which docs/outage.md replays. Time 0 is 09:00.
name: outage
description: A 10 s database failover takes the orders API down until an operator blocks its traffic.
duration: 5m
runs: 10

clients: {arrival: poisson, rate: 200, count: 10}

service: # the orders API
  replicas: 4
  workers: 10
  time: 5ms
  calls:
    - {to: database, share: 30%} # the rest are cache hits

dependencies:
  database:
    workers: 4
    time: {dist: exponential, mean: 40ms}
    incidents:
      - {at: 30s, for: 10s, capacity: 0} # the failover

policy: {attempts: 3, timeout: 1s, base: 100ms, jitter: full}

strategies:
  no-action: {}
  scale-out:
    set:
      changes:
        - {at: 90s, set: {service.replicas: 12}}
  as-it-happened:
    set:
      changes:
        - {at: 90s, set: {service.replicas: 12}}
        - {at: 150s, set: {service.rate_limit: {rate: 0, burst: 5}}} # block all traffic
        - {at: 150s, flush: service}
        - {at: 160s, over: 30s, set: {service.rate_limit.rate: 25}} # for each replica
  with-cancellation: # the lasting fix
    set: {service.cancel: true, dependencies.database.cancel: true}

expect:
  no-action: [verdict == stuck, final_success_rate == 0]
  scale-out: [verdict == stuck]
  as-it-happened: [verdict == recovered, final_success_rate > 99%]
  with-cancellation: [verdict == recovered, success_rate > 99%, recovery_ms < 5s]
