# A circuit breaker stops calling a service that keeps failing. After a wait it goes
# half-open, and lets a few probes through to see whether the service is back.
# Unlike a retry budget, it stops first attempts too. That matters here, because this
# service slows as its backlog grows: first attempts alone then keep it overloaded.
#
# The cost is that requests fail while the breaker is open, even if the service has
# recovered. A breaker that stays open too long is an outage of its own.
name: breaker
description: A service runs 20 times slower for 20 s. Breakers spare it, if they do not stay open too long.

duration: 120s
runs: 20

clients:
  count: 10 # each instance has a breaker of its own
  arrival: poisson
  rate: 120 # 60% of the service's capacity

service:
  workers: 10
  time: {dist: exponential, mean: 50ms}
  overload: {above: 50, each: 0.001, at_most: 3} # each attempt in flight past 50 slows all work by 0.1%
  incidents:
    - {at: 20s, for: 20s, slowdown: 20}

policy:
  attempts: 3
  timeout: 1s
  jitter: full

strategies:
  no-breaker: {}
  budget:
    budget: {kind: tokens, size: 10, per_success: 0.1}
  open-for-5s: # opens when half of the last 20 calls failed
    breaker: {threshold: 0.5, last_calls: 20, min_calls: 20, open_for: 5s, probes: 3}
  open-for-60s:
    breaker: {threshold: 0.5, last_calls: 20, min_calls: 20, open_for: 60s, probes: 3}

expect: # true of the values above, or the exit status is 1: delete this block when you change them
  no-breaker: [verdict == stuck]
  budget: [verdict == stuck, amplification < 1.1] # hardly any retries, and still stuck
  open-for-5s: [verdict == recovered, recovery_ms < 10s, success_rate > 0.75]
  open-for-60s: [verdict == recovered, recovery_ms > 40s, success_rate < 0.55]
