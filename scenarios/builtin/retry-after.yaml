# A server that tells every client "come back in 2 s" has scheduled the next spike.
# Clients that obey exactly all return at once. So do clients that wait the longer
# of Retry-After and their own backoff: the hint is always longer, so jitter has no effect.
#
# Add the jittered backoff on top of the hint.
name: retry-after
description: A burst of 500 clients is refused with the same Retry-After of 2 s.

duration: 30s
runs: 50

clients:
  count: 500 # one request each, all at 0 ms

service:
  workers: 20
  time: {dist: exponential, mean: 50ms}
  queue: 30 # room for 50 in all; the rest are refused
  retry_after: 2s

policy:
  attempts: 5
  backoff: constant
  base: 1s # always shorter than the hint
  jitter: full

strategies:
  exactly-the-hint: {retry_after: exact}
  longer-of-the-two: {retry_after: max}
  hint-plus-jitter: {retry_after: add}

expect: # true of the values above, or the exit status is 1: delete this block when you change them
  exactly-the-hint: [peak_simultaneous == 450, success_rate == 0.5] # five waves, and 50 get in each time
  longer-of-the-two: [peak_simultaneous == 450, success_rate == 0.5]
  hint-plus-jitter: [peak_simultaneous < 20, success_rate > 0.99]
