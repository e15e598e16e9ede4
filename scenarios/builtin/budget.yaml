# A limit on attempts bounds one request, not the load: when everything fails,
# three attempts are three times the traffic. A retry budget lets a client retry only
# a share of its requests. That covers occasional errors, and adds almost no load
# in an outage, so the service can drain its queue.
#
# Never retrying also ends the storm, but then every transient error reaches a user.
name: budget
description: The same 5 s freeze with and without a retry budget, on a service where 2% of attempts fail anyway.

duration: 120s
runs: 20

clients:
  count: 5 # each instance has a budget of its own
  arrival: poisson
  rate: 120 # 60% of the service's capacity

service:
  workers: 10
  time: {dist: exponential, mean: 50ms}
  errors: 0.02 # the everyday failures that retries are for
  incidents:
    - {at: 20s, for: 5s, capacity: 0}

policy:
  attempts: 3
  timeout: 1s
  jitter: full

strategies:
  no-budget: {}
  token-budget: # starts with ten retries, and earns one more for every ten successes
    budget: {kind: tokens, size: 10, per_success: 0.1}
  sliding-budget: # retries within 10% of the last 10 s of requests
    budget: {kind: sliding, ratio: 0.1, over: 10s}
  no-retries: {attempts: 1}

expect: # true of the values above, or the exit status is 1: delete this block when you change them
  no-budget: [verdict == stuck, amplification > 2.5]
  token-budget: [verdict == recovered, amplification < 1.1, success_rate > 0.9]
  sliding-budget: [verdict == recovered, amplification < 1.1]
  no-retries: [verdict == recovered, success_rate < 0.905]
