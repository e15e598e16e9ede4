# A page needs all of 10 parallel calls. Each fails only 4% of the time, but the
# page fails if any one does: 1 - 0.96^10, a third of the time.
#
# Retrying the whole page repeats ten calls to fix one. Retry the call that
# failed, or make the calls optional and serve the page without it.
name: fan-out
description: Each request makes 10 parallel calls, and each call fails 4% of the time.

duration: 30s
runs: 10

clients:
  arrival: poisson
  rate: 50

service:
  workers: 50
  time: 2ms
  calls: # a parallel call starts together with the one before it
    [{to: shards}, &a {to: shards, parallel: true}, *a, *a, *a, *a, *a, *a, *a, *a]

dependencies:
  shards:
    workers: 50
    time: {dist: exponential, mean: 20ms}
    errors: 4%

policy:
  attempts: 1
  base: 10ms

strategies:
  no-retries: {}
  retry-the-page: {attempts: 3}
  retry-each-call:
    set:
      service.calls:
        [{to: shards, strategy: &retry {attempts: 3, base: 10ms}}, &b {to: shards, parallel: true, strategy: *retry}, *b, *b, *b, *b, *b, *b, *b, *b]
  optional-calls:
    set:
      service.calls:
        [{to: shards, optional: true}, &c {to: shards, parallel: true, optional: true}, *c, *c, *c, *c, *c, *c, *c, *c]

expect: # true of the values above, or the exit status is 1: delete this block when you change them
  no-retries: [goodput_ratio > 0.64, success_rate < 0.69]
  retry-the-page: [success_rate < 0.97, services.shards.load_per_request > 14]
  retry-each-call: [success_rate > 0.998, services.shards.load_per_request < 10.5]
  optional-calls: [success_rate == 1, services.shards.load_per_request == 10]
