# A replica that fails fast looks idle. A load balancer that picks the replica
# with the fewest requests in flight therefore sends it most of the traffic:
# one bad replica in six fails far more than a sixth of the requests.
#
# Round robin does not make this mistake. Outlier ejection removes the cause.
name: black-hole
description: One of six replicas refuses at once, and so attracts the traffic of a least-requests balancer.

duration: 60s
runs: 10

clients:
  arrival: poisson
  rate: 300

service:
  replicas: 6
  workers: 4 # in each replica
  time: {dist: exponential, mean: 50ms}
  incidents:
    - {at: 10s, for: 60s, refuse: 1, replicas: 1} # to the end of the run

policy:
  attempts: 1 # retries would hide the failures, at the price of more load
  timeout: 1s

strategies:
  least-requests:
    set: {service.balancer: {method: least-requests}}
  two-choices: # the less busy of two random replicas: the bad one wins only when it is drawn
    set: {service.balancer: {method: two-choices}}
  round-robin:
    set: {service.balancer: {method: round-robin}}
  least-requests+eject:
    set: {service.balancer: {method: least-requests, eject: {after: 5, for: 10s}}}

expect: # true of the values above, or the exit status is 1: delete this block when you change them
  least-requests: [final_success_rate < 0.35]
  two-choices: [final_success_rate > 0.68, final_success_rate < 0.73]
  round-robin: [final_success_rate > 0.82, final_success_rate < 0.85] # a sixth fail
  least-requests+eject: [success_rate > 0.99]
