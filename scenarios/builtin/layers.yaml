# Retries multiply. A client calls a front end, which calls a back end, which
# calls a database. If each of the three makes 4 attempts, a request that cannot
# succeed reaches the database 4 x 4 x 4 = 64 times.
#
# No policy can serve a request here, so compare the load on the database: it is
# what the database must survive when it comes back. Retry in one layer only, or
# give every layer a budget.
name: layers
description: Three layers that each make 4 attempts, over a database that is down.

duration: 30s
runs: 20

clients:
  count: 1
  arrival: poisson
  rate: 20

service: # the front end
  workers: 200
  time: 2ms
  calls:
    - {to: backend, strategy: same} # same: the strategy being compared

dependencies:
  backend:
    workers: 200
    time: 2ms
    calls:
      - {to: database, strategy: same}
  database:
    workers: 10
    time: {dist: exponential, mean: 10ms}
    incidents:
      - {at: 0s, for: 60s, refuse: 1} # down for the whole run

policy:
  attempts: 4
  base: 10ms
  jitter: full

strategies:
  every-layer: {}
  client-only:
    set: {service.calls.0.strategy: none, dependencies.backend.calls.0.strategy: none}
  budget-in-each:
    budget: {kind: tokens, size: 10, per_success: 0.1}

expect: # true of the values above, or the exit status is 1: delete this block when you change them
  every-layer: [services.database.load_per_request == 64]
  client-only: [services.database.load_per_request == 4]
  budget-in-each: [services.database.load_per_request < 1.1]
