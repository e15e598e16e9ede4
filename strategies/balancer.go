package strategies

import "time"

// Values of [Balancer.Method], the algorithm that selects a replica.
const (
	RoundRobin       = "round-robin"
	Random           = "random"
	LeastRequests    = "least-requests"
	TwoChoices       = "two-choices"
	SmoothRoundRobin = "smooth-round-robin"
)

// Values of [Eject.Rule], the algorithm that counts a replica's failures.
const (
	Consecutive = "consecutive"
	MaxFails    = "max-fails"
)

// Balancer configures the load balancer that selects the replica for each attempt.
type Balancer struct {
	Method      string  `key:"method" default:"round-robin" choices:"round-robin,random,least-requests,two-choices,smooth-round-robin" help:"How a replica is chosen. least-requests and two-choices count the attempts that this balancer's callers are waiting for. smooth-round-robin is nginx's."`
	AvoidTried  bool    `key:"avoid_tried" help:"A retry or hedge goes to a replica that this request has not tried, if there is one."`
	EachOnce    bool    `key:"each_once" help:"As avoid_tried, and a request gives up when it has tried every replica in rotation, as in nginx."`
	SameReplica bool    `key:"same_replica" help:"A retry goes to the replica that the request last tried, while that is in rotation, as in HAProxy without redispatch."`
	Eject       *Eject  `key:"eject" help:"Outlier ejection: a replica that keeps failing is taken out of rotation."`
	PanicBelow  float64 `key:"panic_below" is:"share" help:"With less than this share of the replicas in rotation, all are used. Otherwise, when none is left, the attempt is refused."`
	Shared      bool    `key:"shared" help:"In a policy: all client instances share one balancer, as behind a proxy."`
}

// Eject configures outlier ejection, which removes a replica from one balancer's rotation. A service's only replica is never
// ejected.
type Eject struct {
	After          int           `key:"after" is:"required" min:"1" max:"1e6" unit:"failures" help:"Failures that eject a replica."`
	For            time.Duration `key:"for" is:"required" above:"0s" help:"How long it stays out."`
	MaxFor         time.Duration `key:"max_for" above:"0s" help:"If set, a replica's nth ejection lasts n x for, up to this, as in Envoy and gRPC. Each for that it then stays in rotation takes one off n."`
	Rule           string        `key:"rule" default:"consecutive" choices:"consecutive,max-fails" help:"How failures are counted. consecutive: any other answer resets the count. max-fails, as in nginx: a replica gets one trial attempt after each for, and the count is reset only if that does not fail."`
	AtMost         float64       `key:"at_most" default:"1" is:"share" help:"The largest share of the replicas that may be ejected at once."`
	IgnoreDeadline bool          `key:"ignore_deadline" help:"An attempt cut short by a deadline or an outer policy's timeout is no failure: to a proxy, its client went away."`
	On             Failures      `key:"on" default:"refused,throttled,error,timeout" help:"The kinds of failure that count."`
}
