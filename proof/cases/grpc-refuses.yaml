description: Two replicas in five refuse everything from 10 s on. Four gRPC channels each balance for themselves.
duration: 60s
runs: 100
clients: {count: 4, arrival: poisson, rate: 120}
service:
  replicas: 5
  workers: 3
  time: {dist: exponential, mean: 60ms}
  incidents:
    - {at: 10s, for: 2m, refuse: 1, replicas: 2}
policy: {attempts: 1, deadline: 1s}
strategies:
  grpc-round-robin: {balancer: {method: round-robin}}
  grpc-least-request: {balancer: {method: two-choices}}
  # gRPC evaluates the failure ratio every second, during which a channel sends a replica about 6 calls.
  # It ends a 4.5 s ejection at the next whole second.
  grpc-outlier-detection: {balancer: {eject: {after: 6, for: 5s, at_most: 20%}}}
  grpc-round-robin-retry: {use: grpc, deadline: 1s, balancer: {method: round-robin}}
