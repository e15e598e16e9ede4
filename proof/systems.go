package proof

import (
	"context"
	"errors"
	"net"
	"time"
)

// timeout is the timeout of one HTTP attempt, and the deadline of a gRPC call including its retries.
const timeout = time.Second

// errStopped is returned for a request that the client's circuit breaker or throttle rejected.
var errStopped = errors.New("request rejected by the client's circuit breaker or throttle")

// call sends one request, including any retries by its library.
type call func(context.Context) error

// client is one instance of a library, with its own connections, budget and breaker.
type client struct {
	call  call
	close func() error
}

// system is a real client library, its server protocol and an optional proxy.
type system struct {
	serve       func(net.Listener, handler) (stop func() error)
	dial        func([]link) (client, error)
	proxyConfig string // name of a file in cases/, or empty for no proxy
	locksStdout bool   // the CPU-bound server acquires the lock of os.Stdout before each response
}

// systems maps each strategy name in the cases to the real system that it models.
// The settings use each library's own API, and are never read from a scenario.
var systems = map[string]system{
	"net-http":          newHTTPSystem(newPlainCall),
	"cenkalti":          newHTTPSystem(newCenkaltiWrapper()),
	"cenkalti-3-tries":  newHTTPSystem(newCenkaltiWrapper(maxThreeAttempts)),
	"retryablehttp":     newHTTPSystem(newRetryableHTTPCall),
	"failsafe":          newHTTPSystem(newFailsafeCall),
	"failsafe-throttle": newHTTPSystem(newFailsafeThrottleCall),
	"failsafe-permits":  newHTTPSystem(newFailsafePermitsCall),

	"cenkalti-stdout-lock": enableStdoutLock(newHTTPSystem(newCenkaltiWrapper(maxThreeAttempts))),

	"grpc":                   newGRPCSystem(grpcRetries),
	"grpc-round-robin":       newGRPCSystem(grpcRoundRobin),
	"grpc-round-robin-retry": newGRPCSystem(grpcRoundRobin, grpcRetries),
	"grpc-least-request":     newGRPCSystem(grpcLeastRequest),
	"grpc-outlier-detection": newGRPCSystem(grpcOutlierDetection),

	"haproxy-leastconn":    newProxySystem("haproxy-leastconn.cfg"),
	"haproxy-redispatch":   newProxySystem("haproxy-redispatch.cfg"),
	"haproxy-checks":       newProxySystem("haproxy-checks.cfg"),
	"nginx-least-conn":     newProxySystem("nginx-least-conn.conf"),
	"nginx-two-tries":      newProxySystem("nginx-two-tries.conf"),
	"nginx-max-fails":      newProxySystem("nginx-max-fails.conf"),
	"nginx-short-ejection": newProxySystem("nginx-short-ejection.conf"),
}

// enableStdoutLock returns a copy of s with locksStdout set.
func enableStdoutLock(s system) system {
	s.locksStdout = true
	return s
}

// newProxySystem returns a system whose client sends one attempt through HAProxy or nginx, configured by the file config.
func newProxySystem(config string) system {
	s := newHTTPSystem(newPlainCall)
	s.proxyConfig = config
	return s
}
