# The outage lasts 5 s; the retries decide how long recovery takes. The service goes
# on serving attempts whose callers have timed out, so fast retries keep it overloaded.
# Backoff lets it recover, and jitter lets it recover much sooner.
#
# To make it yours: simulate show recovery > mine.yaml, edit it, then simulate mine.yaml
name: recovery
description: A thousand clients reconnect to a service that is down for 5 s and regains its capacity over 10 s.

duration: 90s # requests begin before this; the run may go on as long again
runs: 20 # more runs give narrower intervals

clients:
  count: 1000 # one request each, all at once
  # For steady traffic, add these two:
  # arrival: poisson
  # rate: 150

service:
  workers: 20 # attempts served at once: 200 a second, at 100 ms each
  time: {dist: exponential, mean: 100ms} # or a fixed 100ms, or {p50: 70ms, p99: 460ms}
  latency: 25ms # each way
  queue: unlimited # the longest queue; try 100
  incidents:
    # Down from the start for 5 s. Then it comes back gradually over 10 s.
    - {at: 0s, for: 5s, refuse: 1, capacity: 0, recover: 10s}

policy: # every strategy starts from this
  attempts: unlimited # counts the first one
  timeout: 1s # for one attempt
  base: 500ms # the first wait
  cap: 15s # the longest wait, before jitter

strategies: # a name of your choice, and the keys that set it apart
  immediate: {use: immediate}
  constant: {use: constant}
  exponential: {use: exponential}
  exponential+jitter: {use: exponential+jitter}
  # short-queue: {use: constant, set: {service.queue: 100}}
  # sdk: {use: aws-sdk-go}

expect: # true of the values above, or the exit status is 1: delete this block when you change them
  immediate: [verdict == stuck, success_rate < 3%]
  constant: [verdict == stuck, success_rate < 3%]
  exponential: [success_rate == 1, peak_simultaneous == 1000, finished_ms > 60s]
  exponential+jitter: [success_rate == 1, peak_simultaneous < 70, finished_ms < 35s]
