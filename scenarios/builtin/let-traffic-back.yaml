# A freeze empties the cache and starts a retry storm. At 40 s an operator blocks
# all traffic and flushes the queue, which stops the storm. But the cache is still
# cold: let everyone back at once, and the storm starts again.
#
# Raise the rate limit gradually. The first requests succeed and warm the cache,
# so the service is ready for the rest.
name: let-traffic-back
description: An operator blocks a retry storm, then lets traffic back at once or gradually.

duration: 150s
runs: 10

clients:
  arrival: poisson
  rate: 140 # the service can serve 200 a second with a warm cache, and 50 with a cold one

service:
  workers: 10
  time: {dist: exponential, mean: 50ms}
  warm_up: {slowdown: 4, successes: 1000}
  incidents:
    - {at: 15s, for: 5s, capacity: 0}

policy:
  attempts: 3
  base: 100ms
  jitter: full
  timeout: 1s

strategies:
  do-nothing: {}
  all-at-once:
    set:
      changes:
        - {at: 40s, set: {service.rate_limit: {rate: 0, burst: 10}}}
        - {at: 40s, flush: service}
        - {at: 50s, set: {service.rate_limit: null}}
  gradually:
    set:
      changes:
        - {at: 40s, set: {service.rate_limit: {rate: 0, burst: 10}}}
        - {at: 40s, flush: service}
        - {at: 50s, over: 70s, set: {service.rate_limit.rate: 190}}

expect: # true of the values above, or the exit status is 1: delete this block when you change them
  do-nothing: [verdict == stuck]
  all-at-once: [verdict == stuck]
  gradually: [verdict == recovered]
