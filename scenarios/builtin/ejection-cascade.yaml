# Outlier ejection assumes that the fault is in the replica. When the fault is
# too much load, each ejection moves that load to the others, which then fail
# and are ejected too. Replicas come back a few at a time, get all the traffic,
# and go straight out again, long after the first fault is over.
#
# Cap the share that may be ejected, or set a panic threshold.
name: ejection-cascade
description: Three of eight replicas fail for 5 s, and the load balancer goes on to eject the healthy ones.

duration: 80s
runs: 10

clients:
  arrival: poisson
  rate: 480 # the eight replicas can serve 640 a second

service:
  replicas: 8
  workers: 4 # in each replica
  time: {dist: exponential, mean: 50ms}
  queue: 20 # a full queue refuses, and the balancer counts that as a failure
  incidents:
    - {at: 20s, for: 5s, refuse: 1, replicas: 3}

policy:
  attempts: 3
  base: 100ms
  jitter: full
  timeout: 1s

strategies:
  eject-any:
    set: {service.balancer: {eject: {after: 5, for: 10s}}}
  eject-a-quarter:
    set: {service.balancer: {eject: {after: 5, for: 10s, at_most: 25%}}}
  panic-threshold: # with under 75% in rotation, ignore the ejections
    set: {service.balancer: {eject: {after: 5, for: 10s}, panic_below: 75%}}
  never-eject: {}

expect: # true of the values above, or the exit status is 1: delete this block when you change them
  eject-any: [verdict == stuck, final_success_rate < 0.3]
  eject-a-quarter: [verdict == recovered]
  panic-threshold: [verdict == recovered]
  never-eject: [verdict == recovered]
