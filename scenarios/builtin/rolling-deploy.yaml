# A deploy takes each replica down for 10 s, and it comes back with a cold cache.
# Roll one at a time and the others carry the load. Roll faster, and too few
# replicas are up and warm at once: the deploy is itself an outage.
name: rolling-deploy
description: Eight replicas are each restarted for 10 s, one at a time or several at once.

duration: 150s
runs: 10

clients:
  arrival: poisson
  rate: 200 # the eight replicas can serve 320 a second

service:
  replicas: 8
  workers: 2 # in each replica
  time: {dist: exponential, mean: 50ms}
  queue: 20
  warm_up: {slowdown: 3, successes: 50}
  balancer: {method: least-requests, avoid_tried: true}
  health_check: {every: 1s, failures: 2}
  incidents: # each further replica goes down one stagger later
    - {at: 10s, for: 10s, refuse: 1, stagger: 15s}

policy:
  attempts: 3
  base: 100ms
  jitter: full
  timeout: 2s

strategies:
  one-at-a-time: {}
  five-at-a-time:
    set: {service.incidents.0.stagger: 2s}
  all-at-once:
    set: {service.incidents.0.stagger: 0s}

expect: # true of the values above, or the exit status is 1: delete this block when you change them
  one-at-a-time: [success_rate > 0.999]
  five-at-a-time: [success_rate < 0.98]
  all-at-once: [success_rate < 0.94]
