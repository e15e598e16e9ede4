---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: carts, namespace: shop}
spec:
  hosts: [carts]
  http:
  - name: pay
    route:
    - destination: {host: carts}
    retries:
      attempts: 0
      perTryTimeout: 1s
  - name: browse
    timeout: 10s
    route:
    - destination: {host: carts, subset: old}
      weight: 10
    - destination: {host: carts, subset: new}
      weight: 90
    retries:
      attempts: 3
      perTryTimeout: 500ms
      backoff: 100ms
      retryOn: gateway-error, 429
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: carts-limits}
spec:
  host: carts.shop.svc.cluster.local
  trafficPolicy:
    connectionPool:
      http: {maxRetries: 5}
    outlierDetection: {consecutive5xxErrors: 4}
  subsets:
  - name: new
    trafficPolicy:
      connectionPool:
        http: {maxRetries: 9}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: admin, namespace: shop}
spec:
  http:
  - route: [{destination: {host: carts}}]
    fault: {abort: {httpStatus: 503, percentage: {value: 2}}}
---
