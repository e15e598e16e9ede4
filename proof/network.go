package proof

import (
	"context"
	"net"

	"google.golang.org/grpc/test/bufconn"
)

// link holds the address and dial function of a server that the run started. Clients dial only links.
type link struct {
	address string // empty for an in-memory server
	dial    func(context.Context) (net.Conn, error)
}

// network opens a new listener and returns a link to it.
type network func(context.Context) (net.Listener, link, error)

// listenInMemory is the [network] for a virtual clock, which does not advance while a goroutine blocks on a real socket.
func listenInMemory(context.Context) (net.Listener, link, error) {
	listener := bufconn.Listen(2 << 10)
	return listener, link{dial: listener.DialContext}, nil
}

// listenOnLoopback is the [network] that uses TCP on a free port of 127.0.0.1.
func listenOnLoopback(ctx context.Context) (net.Listener, link, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, link{}, err
	}
	return listener, newTCPLink(listener.Addr().String()), nil
}

func newTCPLink(address string) link {
	return link{address, func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}}
}
