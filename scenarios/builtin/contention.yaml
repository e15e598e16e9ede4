# A hundred clients each update the same row, and a write fails if another client
# wrote first. The only failures are these conflicts. Backoff without jitter keeps
# the clients in lockstep, so it saves only a quarter of the attempts and takes a
# minute. Jitter saves well over half, and finishes in seconds.
#
# This is the experiment in the AWS article "Exponential Backoff And Jitter".
name: contention
description: 100 clients race to update one row under optimistic locking.

duration: 120s
runs: 100

clients:
  count: 100 # one request each, all at 0 ms

service:
  workers: unlimited
  time: {dist: normal, mean: 20ms, sd: 2.83ms} # from the read to the write
  latency: {dist: normal, mean: 10ms, sd: 2ms}
  conflicts: true

policy:
  attempts: unlimited
  base: 10ms
  cap: 2s
  floor: 1us

strategies:
  immediate: {use: immediate}
  exponential: {use: exponential}
  exponential+jitter: {use: exponential+jitter}
  full-jitter: {use: full-jitter}
  decorrelated-jitter: {use: decorrelated-jitter, base: 5ms}

expect: # true of the values above, or the exit status is 1: delete this block when you change them
  immediate: [attempts > 2350, finished_ms < 2.2s] # finishes first, with the most attempts
  exponential: [attempts > 1800, finished_ms > 60s]
  exponential+jitter: [attempts < 830, finished_ms < 7s]
  full-jitter: [attempts < 810, finished_ms < 5.2s]
  decorrelated-jitter: [attempts < 1030, finished_ms < 5s]
