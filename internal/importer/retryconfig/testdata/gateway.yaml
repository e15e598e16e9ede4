apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge}
spec: {gatewayClassName: eg}
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: BackendTrafficPolicy
metadata: {name: all}
spec:
  targetRefs: [{kind: Gateway, name: edge}]
  retry:
    numRetries: 4
    retryOn: {triggers: [5xx]}
    perRetry:
      timeout: 250ms
      backOff: {baseInterval: 50ms, maxInterval: 2s}
  timeout:
    http: {requestTimeout: 7s}
    tcp: {connectTimeout: 1s}
  circuitBreaker: {maxParallelRetries: 8, maxPendingRequests: 64}
  loadBalancer: {type: RoundRobin}
  healthCheck:
    panicThreshold: 30
    passive: {consecutive5XxErrors: 2, baseEjectionTime: 20s, maxEjectionPercent: 60, interval: 2s}
    active: {type: HTTP, interval: 4s, timeout: 2s, unhealthyThreshold: 2}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: pages}
spec:
  parentRefs: [{name: edge}]
  rules:
  - backendRefs: [{name: pages, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: carts}
spec:
  parentRefs: [{name: edge}]
  rules:
  - backendRefs: [{name: carts, port: 80}]
    retry: {attempts: 5, backoff: 100ms, codes: [500, 429]}
    timeouts: {request: 9s, backendRequest: 2s}
    sessionPersistence: {sessionName: cart}
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: BackendTrafficPolicy
metadata: {name: carts}
spec:
  targetRef: {kind: HTTPRoute, name: carts}
  circuitBreaker:
    retryBudget: {percent: {numerator: 15}, minRetryConcurrency: 6}
---
apiVersion: v1
kind: Service
metadata: {name: carts}
spec:
  selector: {app: cart-server}
  sessionAffinity: ClientIP
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cart-server}
spec:
  template:
    metadata: {labels: {app: cart-server}}
    spec:
      containers:
      - name: app
        env: [{name: DB_MAX_RETRIES, value: "9"}]
        readinessProbe: {httpGet: {path: /ready}, periodSeconds: 5, timeoutSeconds: 2, failureThreshold: 2, successThreshold: 4}
        livenessProbe: {httpGet: {path: /live}, periodSeconds: 20}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: cart-server}
spec:
  scaleTargetRef: {kind: Deployment, name: cart-server}
  minReplicas: 3
  maxReplicas: 12
  metrics:
  - resource: {name: cpu, target: {averageUtilization: 60}}
  behavior: {scaleUp: {stabilizationWindowSeconds: 30}}
