# A third of the replicas go down with their zone. Health checks and retries
# move the traffic to the rest, but no retry policy can make them do more work:
# 9 replicas at 75% load become 6 at 112%.
#
# Keep enough replicas for the loss of a zone. This finds how many:
#   simulate plan lost-zone --strategies 9-replicas --find service.replicas=3..60 --need 'success_rate >= 99%'
name: lost-zone
description: One zone of three goes down for good, and the other two must carry its traffic.

duration: 120s
runs: 10

clients:
  arrival: poisson
  rate: 270

service:
  replicas: 9
  workers: 2 # each replica can serve 40 a second
  time: {dist: exponential, mean: 50ms}
  balancer: {avoid_tried: true}
  health_check: {every: 2s, timeout: 5s, failures: 2}
  queue: 20
  incidents:
    - {at: 20s, for: 3m, refuse: 1, replicas: 33%}

policy:
  attempts: 3
  base: 100ms
  jitter: full
  timeout: 1s

strategies:
  9-replicas: {}
  12-replicas:
    set: {service.replicas: 12}
  autoscale: # new replicas come, but only after a lag
    set: {service.autoscale: {max_replicas: 18, target: 60%, every: 10s, lag: 30s}}

expect: # true of the values above, or the exit status is 1: delete this block when you change them
  9-replicas: [verdict == degraded]
  12-replicas: [success_rate > 0.99]
  autoscale: [verdict == recovered]
