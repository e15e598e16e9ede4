# Clients that fail together retry together. Backoff moves their retries later,
# but all 3 still arrive at the same moment. Only jitter spreads them out.
#
# To make it yours: simulate show shop > mine.yaml, edit it, then simulate mine.yaml
name: shop
description: Three shoppers reload their cart after the same connection error.
fallback: falls back to the stored cart

duration: 4s # requests begin before this
runs: 200 # jitter is random, so each strategy runs many times
window: 2ms # retries this close together count as simultaneous

clients:
  count: 3 # one request each, all at 0 ms

service:
  workers: 1 # attempts served at once
  time: 10ms # what each takes
  incidents:
    - {at: 0s, for: 4s, refuse: 1} # every attempt is refused

policy: # every strategy starts from this
  attempts: 5 # the first call and four retries
  base: 200ms # the first wait
  floor: 20ms # the shortest wait before any retry

strategies: [immediate, constant, exponential, exponential+jitter] # simulate list shows more

expect: # true of the values above, or the exit status is 1: delete this block when you change them
  immediate: [peak_simultaneous == 3]
  constant: [peak_simultaneous == 3]
  exponential: [peak_simultaneous == 3, amplification == 5]
  exponential+jitter: [peak_simultaneous < 1.35, amplification == 5] # 1 of 3 in four runs out of five
