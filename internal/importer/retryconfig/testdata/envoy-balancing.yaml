static_resources:
  listeners:
  - filter_chains:
    - filters:
      - typed_config:
          stream_idle_timeout: 40s
          route_config:
            virtual_hosts:
            - name: all
              routes:
              - match: {prefix: /}
                route:
                  cluster: api
                  idle_timeout: 9s
                  retry_policy:
                    retry_on: 5xx
                    per_try_timeout: 1s
                    per_try_idle_timeout: 2s
                    retry_host_predicate: [{name: envoy.retry_host_predicates.previous_hosts}]
                    host_selection_retry_max_attempts: 2
  clusters:
  - name: api
    connect_timeout: 0.25s
    lb_policy: LEAST_REQUEST
    least_request_lb_config: {choice_count: 4}
    common_lb_config: {healthy_panic_threshold: {value: 20}}
    outlier_detection:
      consecutive_5xx: 3
      consecutive_gateway_failure: 2
      base_ejection_time: 15s
      max_ejection_time: 100s
      max_ejection_percent: 40
      interval: 5s
      failure_percentage_threshold: 70
    health_checks:
    - {http_health_check: {path: /up}, interval: 4s, timeout: 2s, unhealthy_threshold: 5, healthy_threshold: 6, no_traffic_interval: 50s}
    load_assignment:
      endpoints:
      - lb_endpoints: [{endpoint: {}}, {endpoint: {}}, {endpoint: {}, load_balancing_weight: 5}]
