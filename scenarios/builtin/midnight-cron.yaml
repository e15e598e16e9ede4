# Jobs scheduled for the same moment are a thundering herd before anything has failed.
# The spike crashes the service, and retries in lockstep crash it again after each
# restart. Jitter on the retries gets the jobs through, but does nothing about the
# first spike, and the people using the service see every crash.
#
# Spread the start times, and the same work needs no retries at all.
name: midnight-cron
description: 2,000 hosts start a job on the stroke of midnight, on a service that people are using.

duration: 60s
runs: 20

clients:
  count: 2000 # one request each, all at 0 ms

background: # other traffic, reported separately
  people:
    arrival: poisson
    rate: 50
    strategy: none # they see every failure

service:
  workers: 20
  time: {dist: exponential, mean: 100ms} # 200 a second
  crash: {above: 500, restart: 3s} # it runs out of memory with 500 attempts in flight or queued

policy:
  attempts: 8
  base: 1s
  cap: 30s

strategies:
  on-the-dot: {}
  jittered-retries: {jitter: full}
  spread-start:
    jitter: full
    set: {clients.spread: 30s}

expect: # true of the values above, or the exit status is 1: delete this block when you change them
  on-the-dot: [success_rate == 0, crashes >= 5, background.people.success_rate < 0.8]
  jittered-retries: [success_rate > 0.95, crashes >= 1, peak_rate > 2000]
  spread-start: [success_rate == 1, amplification == 1, crashes == 0, background.people.success_rate == 1]
