# One replica in six fails every attempt, and round robin keeps sending it a
# sixth of the traffic. A retry helps because it may land on another replica,
# but about one time in six it lands on the same one.
#
# Retry on a different replica and every request is served. Eject the bad
# replica as well, and almost no attempt is wasted on it.
name: bad-replica
description: One of six replicas starts to fail every attempt, behind a round-robin load balancer.

duration: 60s
runs: 10

clients:
  arrival: poisson
  rate: 200 # requests a second

service:
  replicas: 6
  workers: 4 # in each replica
  time: {dist: exponential, mean: 50ms}
  incidents:
    - {at: 10s, for: 60s, errors: 1, replicas: 1} # to the end of the run

policy:
  attempts: 2
  base: 100ms
  jitter: full
  timeout: 1s

strategies:
  no-retries: {attempts: 1}
  retry: {}
  retry-elsewhere: # the retry goes to a replica that this request has not tried
    set: {service.balancer: {avoid_tried: true}}
  eject: # also, five failures in a row take a replica out of rotation for 10 s
    set: {service.balancer: {avoid_tried: true, eject: {after: 5, for: 10s}}}

expect: # true of the values above, or the exit status is 1: delete this block when you change them
  no-retries: [verdict == degraded, final_success_rate > 0.82, final_success_rate < 0.85] # a sixth fail
  retry: [final_success_rate > 0.96, final_success_rate < 0.98] # a sixth of a sixth
  retry-elsewhere: [success_rate > 0.999, amplification > 1.1]
  eject: [success_rate > 0.999, amplification < 1.01]
