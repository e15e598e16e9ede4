admin:
  address: {socket_address: {address: 127.0.0.1, port_value: 9901}}
static_resources:
  listeners:
  - name: edge
    filter_chains:
    - filters:
      - name: envoy.filters.network.http_connection_manager
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          route_config:
            virtual_hosts:
            - name: shop
              domains: ["*"]
              retry_policy:
                retry_on: connect-failure
                num_retries: 4
                per_try_timeout: 1s
              routes:
              - match: {prefix: /cart}
                route:
                  cluster: carts
                  timeout: 6s
                  retry_policy:
                    retry_on: 5xx
                    num_retries: 2
                    retry_back_off:
                      base_interval: 0.1s
                      max_interval: 0.5s
              - match: {prefix: /old}
                redirect: {path_redirect: /}
              - match: {prefix: /}
                route: {cluster: pages, timeout: 0s}
  clusters:
  - name: carts
    circuit_breakers:
      thresholds:
        max_retries: 12
        max_pending_requests: 100
  - name: pages
    circuit_breakers:
      thresholds:
      - priority: HIGH
        max_retries: 50
      - max_retries: 7
        retry_budget:
          budget_percent: {value: 25}
