package sim

import "example.com/retrystorm/strategies"

// outcome is the result of an attempt or a request: a [strategies.Failure], or one of the additional values below.
type outcome uint8

const (
	refused        = outcome(strategies.Refused)
	throttled      = outcome(strategies.Throttled)
	errored        = outcome(strategies.Error)
	timedOut       = outcome(strategies.Timeout)
	permanentError = outcome(strategies.Permanent)
)

const (
	succeeded         = permanentError + 1 + iota
	lost              // failed in a crash; the client receives an error
	expired           // dropped, because an upstream caller had disconnected
	deadlineExceeded  // ended by a deadline, or by an outer policy's timeout
	stoppedByBreaker  // rejected by an inner policy's breaker; a refusal to the outer policy
	stoppedByThrottle // rejected by an inner policy's throttle; a refusal to the outer policy
	cancelled         // the client no longer needs the result
	outcomeCount
)

// toFailure maps o to the [strategies.Failure] that a policy handles.
func (o outcome) toFailure() strategies.Failure {
	switch o {
	case lost:
		return strategies.Error
	case expired, deadlineExceeded:
		return strategies.Timeout
	case stoppedByBreaker, stoppedByThrottle:
		return strategies.Refused
	}
	return strategies.Failure(o)
}

// isAccepted reports whether o is succeeded or permanentError. The latter is a client error, not a service failure.
func (o outcome) isAccepted() bool { return o == succeeded || o == permanentError }
