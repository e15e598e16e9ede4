# Refusing an attempt is cheap, but not free. At ten times its capacity, this
# service spends most of its time on refusals, and serves little. Retries make
# that worse, and even no retries at all leave too much.
#
# An adaptive throttle stops attempts in the client. It sends about k times what
# the service has been accepting, however high the demand, so the service keeps
# its time for real work. The price is that it takes a while to open up again
# afterwards. The rule is from "Handling Overload" in Google's SRE book.
name: adaptive-throttle
description: Demand jumps to ten times capacity for 40 s, and each refusal costs the service a little time.

duration: 90s
runs: 10

clients:
  count: 5 # each instance has a throttle of its own
  arrival: poisson
  rate: [[0s, 50], [10s, 1000], [50s, 50]] # the service can serve 100 a second

service:
  workers: 5
  time: {dist: exponential, mean: 50ms}
  queue: 10
  refusal_cost: 4ms

policy:
  attempts: 2
  base: 100ms
  jitter: full
  timeout: 1s

strategies:
  retry: {}
  no-retries: {attempts: 1}
  throttle:
    throttle: {k: 2, over: 10s}

expect: # true of the values above, or the exit status is 1: delete this block when you change them
  retry: [refusal_work > 0.5, success_rate < 0.07]
  no-retries: [refusal_work > 0.4, success_rate < 0.09]
  throttle: [refusal_work < 0.15, success_rate > 0.12, outage_ms > 45s] # the most possible is 15%
