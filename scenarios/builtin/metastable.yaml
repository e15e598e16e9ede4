# A retry storm can outlast its cause. This service can serve 300 attempts a second and
# gets 280. A 10 s freeze leaves a queue whose wait is longer than the clients' timeout,
# so every request times out and is sent again: 560 attempts a second. The queue can
# now only grow, and all of the service's work is for callers who have timed out.
#
# Jitter shifts retries in time but removes none, so it does not help. What ends
# the storm is less load, or a service that serves fresh requests first.
#
# The case is from Bronson et al., "Metastable Failures in Distributed Systems".
# Try --set clients.rate=120: below half of capacity, even doubled load drains.
name: metastable
description: A 10 s freeze tips a busy service into a retry storm that outlasts it.

duration: 300s
runs: 10

clients:
  count: 1 # one instance sends everything, so there is one budget
  arrival: poisson
  rate: 280 # requests a second

service:
  workers: 3
  time: {dist: exponential, mean: 10ms}
  incidents:
    - {at: 30s, for: 10s, capacity: 0} # no work starts, and the queue fills

policy:
  attempts: 2 # a single retry is enough
  timeout: 1s

strategies:
  retry: {}
  retry+jitter: {jitter: full}
  budget: # one retry for every ten successes: the queue drains, but slowly
    budget: {kind: tokens, size: 10, per_success: 0.1}
  bounded-queue: # load shedding: an attempt that is queued is served well within the timeout
    set: {service.queue: 100}
  lifo: # the newest attempt goes first, while its caller is still waiting; old ones stay queued
    set: {service.discipline: lifo}
  drop-expired: # skips timed-out attempts, but the oldest one left has almost no time to run
    set: {service.drop_expired: true}

expect: # true of the values above, or the exit status is 1: delete this block when you change them
  retry: [verdict == stuck, success_rate < 0.11] # only the first 30 s are served
  retry+jitter: [verdict == stuck, success_rate < 0.11]
  budget: [success_rate > 0.45, recovery_ms > 100s] # 2,800 queued, and 20 a second to spare
  bounded-queue: [verdict == recovered, success_rate > 0.95]
  lifo: [success_rate > 0.95]
  drop-expired: [success_rate > 0.3, success_rate < 0.6]
