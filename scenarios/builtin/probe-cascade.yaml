# A health check waits in the same queue as everything else, so an overloaded
# replica fails it. A liveness probe then kills a replica that was only busy.
# Its traffic moves to the others, which are killed in turn, and each one that
# restarts meets more load than it can take.
#
# Do not let load fail a liveness probe: give it longer than any overload
# lasts, or let a readiness probe take the replica out of rotation until it catches up.
name: probe-cascade
description: A 10 s slowdown makes liveness probes kill busy replicas, and the restarts never end.

duration: 180s
runs: 10

clients:
  arrival: poisson
  rate: 300 # the six replicas can serve 480 a second

service:
  replicas: 6
  workers: 4 # in each replica
  time: {dist: exponential, mean: 50ms}
  health_check: {every: 2s, timeout: 1s, failures: 3, restart: 20s}
  incidents:
    - {at: 20s, for: 10s, slowdown: 4, replicas: 3}

policy:
  attempts: 1
  timeout: 2s

strategies:
  liveness-probe: {}
  patient-probe:
    set: {service.health_check.failures: 30}
  readiness-probe: # no restart
    set: {service.health_check.restart: null}

expect: # true of the values above, or the exit status is 1: delete this block when you change them
  liveness-probe: [verdict == stuck, final_success_rate < 0.3]
  patient-probe: [verdict == recovered]
  readiness-probe: [verdict == recovered]
