# A message queue hands a job to another worker if the first has not finished
# within the visibility timeout. Nobody wrote a retry, but this is one. While jobs
# are slow, each runs several times, and the copies take the workers that the
# backlog needs.
#
# Set the visibility timeout above the slowest job, not the usual one.
name: visibility-timeout
description: Jobs of 20 s take four times as long for 10 minutes, and a message queue redelivers them.

duration: 1h
runs: 10

clients:
  arrival: poisson
  rate: 1 # jobs a second

service:
  workers: 100
  time: {dist: lognormal, mean: 20s, sd: 3s}
  incidents:
    - {at: 10m, for: 10m, slowdown: 4}

policy:
  attempts: 1 # the producer sends each job once

strategies:
  redeliver-after-30s:
    set: {service.visibility_timeout: 30s}
  redeliver-after-5m:
    set: {service.visibility_timeout: 5m}

expect: # true of the values above, or the exit status is 1: delete this block when you change them
  redeliver-after-30s: [duplicates > 200, latency_p99_ms > 130s]
  redeliver-after-5m: [duplicates == 0, latency_p99_ms < 110s]
