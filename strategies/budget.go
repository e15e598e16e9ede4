package strategies

import "time"

// BudgetKind selects the algorithm of a retry [Budget].
type BudgetKind string

// Values of [BudgetKind], the algorithm in [Budget.Kind].
const (
	Tokens     BudgetKind = "tokens"
	Sliding    BudgetKind = "sliding"
	Concurrent BudgetKind = "concurrent"
)

// Values of [Budget.Charge] and [Budget.Refund], which select when a token bucket is debited and credited.
const (
	ChargeRetry   = "retry"
	ChargeFailure = "failure"

	RefundNone    = "none"
	RefundInstead = "instead"
	RefundAlso    = "also"
)

// Budget limits the retries of one client instance.
type Budget struct {
	Kind BudgetKind `key:"kind" is:"required,selector" mistaken:"type" choices:"tokens,sliding,concurrent" help:"A token bucket, a share of recent requests, or a limit on retries under way."`

	Size       float64 `key:"size" kinds:"tokens" is:"required" min:"0" max:"1e9" unit:"tokens" help:"What the bucket holds. It starts full."`
	Cost       float64 `key:"cost" kinds:"tokens" default:"1" above:"0" max:"1e9" unit:"tokens" help:"What a retry takes."`
	CostOn     *CostOn `key:"cost_on" kinds:"tokens" help:"Another cost after some kinds of failure."`
	PerSuccess float64 `key:"per_success" kinds:"tokens" min:"0" max:"1e9" unit:"tokens" help:"What a success puts back."`
	PerRequest float64 `key:"per_request" kinds:"tokens" min:"0" max:"1e9" unit:"tokens" help:"What each new request puts back."`
	Refund     string  `key:"refund" kinds:"tokens" default:"none" choices:"none,instead,also" help:"Whether a retry that succeeds gets its cost back: instead of per_success, or as well."`
	Charge     string  `key:"charge" kinds:"tokens" default:"retry" choices:"retry,failure" help:"retry: a retry needs and takes its cost. failure (gRPC's throttle): every retryable failure takes it, and retries need a bucket more than half full."`

	Ratio      float64       `key:"ratio" kinds:"sliding,concurrent" is:"required" min:"0" max:"1000" help:"Retries allowed for each request."`
	Over       time.Duration `key:"over" kinds:"sliding" default:"10s" above:"0s" help:"How far back requests and retries count."`
	PerSecond  float64       `key:"per_second" kinds:"sliding" min:"0" max:"1e9" unit:"retries/s" help:"Retries allowed whatever the ratio, for each second of over."`
	AtLeast    int           `key:"at_least" kinds:"concurrent" min:"0" unit:"retries" help:"Retries allowed under way whatever the ratio."`
	ActiveOnly bool          `key:"active_only" kinds:"concurrent" help:"The ratio leaves out requests that are waiting to retry, as Envoy's does."`
}

// CostOn overrides [Budget.Cost] by failure kind. A zero field means no override.
type CostOn struct {
	Refused   float64 `key:"refused" min:"0" max:"1e9" unit:"tokens" help:"The cost after a refusal."`
	Throttled float64 `key:"throttled" min:"0" max:"1e9" unit:"tokens" help:"The cost after a rate limiter's refusal."`
	Error     float64 `key:"error" min:"0" max:"1e9" unit:"tokens" help:"The cost after a transient error."`
	Timeout   float64 `key:"timeout" min:"0" max:"1e9" unit:"tokens" help:"The cost after a timeout."`
}
