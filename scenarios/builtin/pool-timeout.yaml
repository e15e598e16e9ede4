# The workers here are a pool of database connections. When queries slow down,
# attempts queue for a connection. With a 30 s acquire timeout, a common default,
# each gets one long after its caller has left, and the retries keep it that way.
#
# Set the acquire timeout well below the caller's timeout. An attempt then fails
# fast, or gets a connection while there is still time to use it.
name: pool-timeout
description: Queries slow down for 10 s, and attempts wait for a pool of 10 connections.

duration: 120s
runs: 10

clients:
  arrival: poisson
  rate: 140 # the pool can serve 200 a second

service:
  workers: 10
  time: {dist: exponential, mean: 50ms}
  incidents:
    - {at: 20s, for: 10s, slowdown: 5}

policy:
  attempts: 3
  base: 100ms
  jitter: full
  timeout: 1s

strategies:
  wait-30s:
    set: {service.queue_timeout: 30s}
  wait-1s: # as long as the caller waits, so that no time is left for the query
    set: {service.queue_timeout: 1s}
  wait-250ms:
    set: {service.queue_timeout: 250ms}

expect: # true of the values above, or the exit status is 1: delete this block when you change them
  wait-30s: [final_success_rate == 0]
  wait-1s: [verdict == stuck]
  wait-250ms: [verdict == recovered, success_rate > 0.9]
