# After a freeze, the queue is full of attempts whose callers have timed out. A
# server that works through them anyway never catches up with the retries.
#
# Dropping expired attempts from the queue is not enough: the oldest one left
# has almost no time, so its caller leaves while a worker is busy with it. A
# server that honours cancellation, as with a Go context, frees that worker too.
name: cancellation
description: A 5 s freeze, on a server that does or does not stop work when its caller has gone.

duration: 60s
runs: 10

clients:
  arrival: poisson
  rate: 280 # the service can serve 400 a second

service:
  workers: 20
  time: {dist: exponential, mean: 50ms}
  incidents:
    - {at: 10s, for: 5s, capacity: 0}

policy:
  attempts: 3
  base: 100ms
  jitter: full
  timeout: 500ms

strategies:
  finish-everything: {}
  drop-expired:
    set: {service.drop_expired: true}
  cancel:
    set: {service.cancel: true}

expect: # true of the values above, or the exit status is 1: delete this block when you change them
  finish-everything: [verdict == stuck, success_rate < 0.2]
  drop-expired: [verdict == stuck, success_rate < 0.3]
  cancel: [verdict == recovered, success_rate > 0.9]
