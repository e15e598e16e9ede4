# An API allows 600 requests in each minute of the clock. Once they are spent,
# nothing succeeds until the minute ends, so a backoff that gives up after a few
# seconds loses every item that it tries meanwhile.
#
# Follow Retry-After. Beware of a client library that ignores a hint as too long.
name: minute-quota
description: 20 senders push 1,500 items through an API with a quota of 600 a minute.

duration: 5m
runs: 10

clients:
  count: 20
  arrival: closed # each takes the next item when its last one ends
  requests: 1500

service:
  workers: unlimited
  time: {dist: lognormal, mean: 200ms, sd: 50ms}
  rate_limit: {quota: 600, per: 1m}
  retry_after: auto # a refusal says when the next minute begins

policy:
  attempts: 3
  base: 500ms
  jitter: equal

strategies:
  short-backoff: {}
  ignore-long-hints:
    retry_after: exact
    hint_limit: {above: 30s, then: ignore}
  follow-the-hint: {retry_after: exact}

expect: # true of the values above, or the exit status is 1: delete this block when you change them
  short-backoff: [success_rate < 0.6]
  ignore-long-hints: [success_rate < 0.8]
  follow-the-hint: [success_rate == 1, finished_ms > 2m, amplification < 1.05]
