# No retry policy gets a batch through a rate limit faster than the limit allows:
# 1,000 items at 20 a second take about 50 s. A policy only decides how many
# attempts are wasted, and how many items are lost.
#
# Send no faster than the limit, and there is nothing to retry.
name: rate-limited-batch
description: 50 senders push 1,000 items through an API that allows 20 a second.

duration: 120s
runs: 20

clients:
  count: 50
  arrival: closed # each takes the next item when its last one ends
  think: 0s
  requests: 1000

service:
  workers: unlimited
  time: {dist: lognormal, mean: 200ms, sd: 50ms}
  latency: 10ms
  rate_limit: {rate: 20, burst: 20}
  retry_after: auto # Retry-After is the time until the next token

policy:
  attempts: unlimited
  jitter: full

strategies:
  five-attempts: {attempts: 5}
  follow-the-hint: {retry_after: exact} # every sender that waits comes back for the same token
  back-off: {}
  four-senders: # each does a little under 5 a second
    set: {clients.count: 4}

expect: # true of the values above, or the exit status is 1: delete this block when you change them
  five-attempts: [success_rate < 0.6] # done early, by losing half of the items
  follow-the-hint: [success_rate == 1, amplification > 30, finished_ms > 49s]
  back-off: [success_rate == 1, amplification < 5, finished_ms > 49s]
  four-senders: [success_rate == 1, amplification < 1.01, finished_ms < 60s]
