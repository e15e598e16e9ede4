# A timeout does not mean that the request failed. The service goes on and takes the
# payment; the client sends it again, and the customer is charged twice.
#
# Not retrying timeouts avoids that, but tells customers that a payment failed
# when it went through. An idempotency key makes the retry safe.
name: double-charge
description: A payment service slows down for 20 s, and payments that time out are sent again.
fallback: tells the customer that the payment failed

duration: 60s
runs: 50

clients:
  arrival: poisson
  rate: 20

service:
  workers: 100 # plenty: nothing here is about load
  time: {dist: lognormal, mean: 300ms, sd: 200ms}
  incidents:
    - {at: 20s, for: 20s, slowdown: 3}

policy:
  attempts: 4
  timeout: 1s
  jitter: full

strategies:
  retry: {}
  never-retry-timeouts:
    retry_on: [refused, throttled, error]
  idempotency-key: {idempotency_key: true}

expect: # true of the values above, or the exit status is 1: delete this block when you change them
  retry: [duplicates > 150, success_rate > 0.99]
  never-retry-timeouts: [duplicates == 0, success_rate < 0.9]
  idempotency-key: [duplicates == 0, success_rate > 0.99]
