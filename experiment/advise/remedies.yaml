# The standard remedies. This file is a Go template whose data is the type subject.
#
#   name    is the name of the strategy that applies the remedy
#   title   completes "... did not help"
#   cost    is a drawback that the metrics do not measure
#   when    is true if the remedy applies
#   keys    are merged into the base strategy; service overrides are under the key set

- name: jitter
  title: backoff with jitter
  cost: retries wait longer
  when: {{and .HasRetries (not .HasFullJitter)}}
  keys:
    backoff: exponential
    jitter: full
    base: {{.FormatBase}}
    multiplier: {{.ComputeMultiplier}}
    cap: {{.FormatCap}}
    first_waits: []

- name: fewer-attempts
  title: fewer attempts
  cost: more requests fail in a brief outage
  when: {{.HasRetries}}
  keys: {attempts: {{.ComputeFewerAttempts}} }

- name: more-attempts
  title: more attempts
  cost: more load in an outage
  when: {{gt .ComputeMoreAttempts 0}}
  keys: {attempts: {{.ComputeMoreAttempts}} }

- name: budget
  title: a retry budget
  cost: retries are denied once over a tenth of requests fail{{if .CountOmitted}}; this assumes one client instance, so correct clients.count{{end}}
  when: {{and .HasRetries .HasRepeatedRequests (not .Policy.Budget)}}
  keys:
    budget: {kind: tokens, size: 10, per_success: 0.1}
    {{- if .CountOmitted}}
    set: {clients.count: 1}
    {{- end}}

- name: breaker
  title: a circuit breaker
  cost: every request fails while it is open{{if .CountOmitted}}; this assumes one client instance, so correct clients.count{{end}}
  when: {{and .HasRepeatedRequests (not .Policy.Breaker)}}
  keys:
    breaker: {threshold: 0.5, over: 10s, min_calls: 20, open_for: 5s}
    {{- if .CountOmitted}}
    set: {clients.count: 1}
    {{- end}}

- name: throttle
  title: adaptive throttling
  cost: clients drop some requests that would have succeeded{{if .CountOmitted}}; this assumes one client instance, so correct clients.count{{end}}
  when: {{and .HasRepeatedRequests (not .Policy.Throttle)}}
  keys:
    throttle: {k: 2, over: 2m}
    {{- if .CountOmitted}}
    set: {clients.count: 1}
    {{- end}}

- name: retry-after
  title: following Retry-After
  cost: retries wait as long as the service asks
  when: {{.IgnoresRetryAfter}}
  keys: {retry_after: add}

- name: spread
  title: spreading the schedule
  cost: clients no longer run at a fixed time
  when: {{ne .FormatWiderSpread ""}}
  keys:
    set: {clients.spread: "{{.FormatWiderSpread}}"}

- name: more-concurrency
  title: twice the concurrency limit
  cost: more load in an outage
  when: true
  keys:
    {{- with .Policy.Concurrency}}
    concurrency: {max: {{multiply 2 .Max}} }
    {{- end}}
    set:

- name: longer-timeout
  title: a longer timeout
  cost: callers wait longer to learn of a failure
  when: {{.HasTimeout}}
  keys:
    timeout: {{multiply 4 .Policy.Timeout}}
    deadline: {{multiply 4 .Policy.Deadline}}

- name: bounded-queue
  title: a bounded queue
  cost: the service refuses what does not fit
  when: true
  keys:
    set:
    {{- range .ListBottlenecks}}{{if gt .Queue .SafeQueue}}
      {{.FormatKey "queue"}}: {{.SafeQueue}}
      {{- if .SharesCores}}
      {{.FormatKey "workers"}}: {{.Cores}}
      {{- end}}
    {{- end}}{{end}}

- name: lifo
  title: a LIFO queue
  cost: the oldest attempts may never be served
  when: true
  keys:
    set:
    {{- range .ListBottlenecks}}{{if and (eq .Discipline "fifo") (gt .Queue 0) (not .SharesCores)}}
      {{.FormatKey "discipline"}}: lifo
    {{- end}}{{end}}

- name: cancellation
  title: cancellation
  cost: handlers must stop when their caller has gone
  when: {{.AnyCallerHasTimeout}}
  keys:
    set:
    {{- range .Services}}{{if not .Cancel}}
      {{.FormatKey "cancel"}}: true
    {{- end}}{{end}}

- name: another-replica
  title: retrying on another replica
  cost: the load balancer must track which replicas a request has tried
  when: {{.HasReplicas}}
  keys:
    {{- if not .HasRetries}}
    attempts: 2
    {{- end}}
    {{- if .Policy.Balancer}}
    balancer: {avoid_tried: true}
    {{- end}}
    set:
    {{- range .Services}}{{if and (gt .Replicas 1) (not .AvoidsTried)}}
      {{.FormatKey "balancer.avoid_tried"}}: true
    {{- end}}{{end}}

- name: ejection
  title: outlier ejection
  cost: the other replicas must carry the load of one that is ejected
  when: {{.HasReplicas}}
  keys:
    {{- if .Policy.Balancer}}{{if not .Policy.Balancer.Eject}}
    balancer: {eject: {after: 5, for: 30s, at_most: 50%}}
    {{- end}}{{end}}
    set:
    {{- range .Services}}{{if and (gt .Replicas 1) (not .HasEjection)}}
      {{.FormatKey "balancer.eject"}}: {after: 5, for: 30s, at_most: 50%}
    {{- end}}{{end}}

- name: higher-limit
  title: twice the rate limit
  cost: the limit protects the service less, and may not be yours to raise
  when: true
  keys:
    set:
    {{- range .ListBottlenecks}}{{if .RateLimit}}
      {{- if .RateLimit.Quota}}
      {{.FormatKey "rate_limit.quota"}}: {{multiply 2 .RateLimit.Quota}}
      {{- else}}
      {{.FormatKey "rate_limit.rate"}}: {{multiply 2 .RateLimit.Rate}}
      {{- end}}
    {{- end}}{{end}}

- name: more-capacity
  title: twice the capacity
  cost: twice the bill; simulate plan finds the least that is enough
  when: true
  keys:
    set:
    {{- range .ListBottlenecks}}
      {{- if gt .Replicas 1}}
      {{.FormatKey "replicas"}}: {{multiply 2 .Replicas}}
      {{- else if .Cores}}
      {{.FormatKey "cores"}}: {{multiply 2 .Cores}}
      {{- else if .Throughput}}
      {{.FormatKey "throughput"}}: {{multiply 2 .Throughput}}
      {{- else}}
      {{.FormatKey "workers"}}: {{multiply 2 .Workers}}
      {{- end}}
    {{- end}}
