# A hedge is a second copy of a request that is taking too long. Sent after the
# 95th percentile, it costs 5% more attempts and cuts tail latency. But when
# every request is slow, every request is hedged: load doubles at the worst moment,
# and the queue that this builds keeps every request slow.
#
# A retry budget on the hedges keeps the short tail and prevents the overload.
# To see it with no incident, try --set 'service.incidents=[]'
name: hedging
description: Hedged requests shorten the tail, until a 3 s slowdown makes every request slow.

duration: 300s
runs: 10

clients:
  count: 1
  arrival: poisson
  rate: 140 # 56% of the service's capacity

service:
  workers: 50
  time: {dist: lognormal, mean: 200ms, sd: 400ms} # 95% take under 720 ms
  incidents:
    - {at: 200s, for: 3s, slowdown: 10}

policy:
  attempts: 1
  deadline: 1.5s
  idempotency_key: true # hedge only what is safe to do twice

strategies:
  no-hedge: {}
  hedge:
    hedge: {after: 720ms, max: 1}
  hedge+budget:
    hedge: {after: 720ms, max: 1}
    budget: {kind: tokens, size: 10, per_success: 0.1}

expect: # true of the values above, or the exit status is 1: delete this block when you change them
  no-hedge: [verdict == recovered, latency_p99_ms > 1.15s, success_rate < 0.975]
  hedge: [verdict == stuck, amplification > 1.3] # 1.05 before the slowdown, and 2 from then on
  hedge+budget: [verdict == recovered, amplification < 1.06, latency_p99_ms < 1.1s, success_rate > 0.975]
