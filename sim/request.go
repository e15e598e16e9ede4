package sim

import (
	"time"

	"example.com/retrystorm/strategies"
)

// request is one request under one policy, from its start to its success or failure. It is
// created by a group, by an attempt that calls a dependency, or by an attempt of an outer policy.
// Its size is 32 bytes, so that an access costs at most one cache miss.
type request struct {
	startedAt    time.Duration
	instance     uint32 // the client instance whose gates and balancer it uses
	attempts     uint32 // ID of the newest attempt in flight, or 0
	idempotency  uint32 // ID of its idempotency record, or 0
	attemptCount uint32 // attempts counted against Policy.Attempts
	lastRetry    uint32 // position of its last retry in meter.recent plus 1, or 0
	client       uint16
	flags        requestFlags
}

type requestFlags uint16

const (
	permanent requestFlags = 1 << iota // every attempt ends in a permanent error
	hasSent                            // an attempt has been sent, so the next one is a retry
	inBackoff                          // a sendRetry timer is set
	blocked                            // the request is blocked by a concurrency limit
	applied                            // the service has applied the effect; superseded by the idempotency record, if there is one
	hasOuter                           // the request executes within an attempt of an outer policy
	traced                             // the request is traced in a lane
	hasKey                             // storage.requestKeys contains its key
)

func (r *request) hasFlag(f requestFlags) bool { return r.flags&f != 0 }

// requestState contains the request fields that only clients with hasState need.
type requestState struct {
	retry       timerHandle
	deadline    uint32 // a handle in client.deadlines
	hedge       uint32 // a handle in client.hedges, or 0
	hedgesSent  uint8
	lastFailure strategies.Failure
}

// parentLink links a request to the attempt that waits for it.
type parentLink struct {
	attempt uint32
	sibling uint32 // the next older request in the same join
}
