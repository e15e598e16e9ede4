# This service is sized for a warm cache. After a restart it is five times slower,
# so attempts queue for longer than the timeout. Only work that finishes in time
# fills the cache, so it stays cold even if nobody retries.
#
# Autoscaling helps only once the new workers arrive, and they must clear the whole backlog.
# Load shedding works at once: the few requests let in succeed and fill the cache.
name: cold-cache
description: A 5 s restart empties the cache that a service needs to keep up.

duration: 240s
runs: 10

clients:
  arrival: poisson
  rate: 200 # 40% of its capacity when warm, twice its capacity when cold

service:
  workers: 10
  time: {dist: exponential, mean: 20ms}
  warm_up: {slowdown: 5, successes: 2000} # the cache is full after 2,000 successes
  incidents:
    - {at: 20s, for: 5s, refuse: 1} # an incident empties the cache

policy:
  attempts: 3
  timeout: 1s
  jitter: full

strategies:
  retry: {}
  no-retries: {attempts: 1}
  autoscale: # targets 50% utilisation, so each step at most doubles the workers
    set:
      service.autoscale: {max: 100, target: 0.5, every: 15s, lag: 15s}
  shed-load: # refuse what cannot be served in time
    set: {service.queue: 20}

expect: # true of the values above, or the exit status is 1: delete this block when you change them
  retry: [verdict == stuck]
  no-retries: [verdict == stuck]
  autoscale: [verdict == recovered, recovery_ms > 2m]
  shed-load: [verdict == recovered, recovery_ms < 15s, success_rate > 0.95]
