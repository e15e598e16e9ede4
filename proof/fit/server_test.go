// Package fit_test checks simulate fit against real tools: vegeta, the OpenTelemetry SDK and the Prometheus client. The servers
// use net/http, and have no code in common with the simulator. They run on a virtual clock and an in-memory network, so no
// result depends on the machine's speed.
package fit_test

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// serverSettings holds the true parameters of a server, which fit.Run must estimate.
type serverSettings struct {
	workers      int
	meanTime     time.Duration
	distribution string
	queue        int // math.MaxInt if there is no limit
	errorRate    float64
	cancel       bool
}

func (s serverSettings) computeCapacity() float64 { return float64(s.workers) / s.meanTime.Seconds() }

func (s serverSettings) String() string {
	queue := fmt.Sprint(s.queue)
	if s.queue == math.MaxInt {
		queue = "unlimited"
	}
	return fmt.Sprintf("%d workers, %s %v, queue %s, errors %.3f, cancel %v", s.workers, s.distribution, s.meanTime.Round(100*time.Microsecond), queue, s.errorRate, s.cancel)
}

// distributions maps each name to a sampler of service times with a mean of 1.
var distributions = map[string]func(*rand.Rand) float64{
	"exponential": (*rand.Rand).ExpFloat64,
	"uniform":     func(r *rand.Rand) float64 { return 0.7 + 0.6*r.Float64() },
	"lognormal":   func(r *rand.Rand) float64 { return math.Exp(0.8*r.NormFloat64() - 0.8*0.8/2) },
	"reads and writes": func(r *rand.Rand) float64 {
		if r.Float64() < 0.8 {
			return 0.25 * (0.5 + r.Float64())
		}
		return 4 * (0.5 + r.Float64())
	},
}

func sampleUniform(r *rand.Rand, low, high float64) float64 { return low + (high-low)*r.Float64() }

func convertToDuration(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

func sampleServerSettings(r *rand.Rand) serverSettings {
	s := serverSettings{workers: 2 + r.IntN(15), queue: math.MaxInt, cancel: r.IntN(3) == 0}
	capacity := sampleUniform(r, 100, 200)
	s.meanTime = convertToDuration(float64(s.workers) / capacity)
	s.distribution = []string{"exponential", "uniform", "lognormal", "reads and writes"}[r.IntN(4)]
	if r.IntN(2) == 0 {
		s.queue = int(capacity * sampleUniform(r, 0, 0.8))
	}
	if r.IntN(2) == 0 {
		s.errorRate = sampleUniform(r, 0, 0.04)
	}
	return s
}

// workerPool is an http.Handler with a fixed number of workers and a queue.
type workerPool struct {
	serverSettings
	slots       chan struct{}
	queueLength atomic.Int64
	closed      <-chan struct{}
	// Work that starts between freezeStart and freezeEnd is delayed until freezeEnd.
	freezeStart, freezeEnd time.Time

	mu  sync.Mutex
	rng *rand.Rand
}

func newWorkerPool(ctx context.Context, s serverSettings, seed uint64) *workerPool {
	return &workerPool{serverSettings: s, slots: make(chan struct{}, s.workers), closed: ctx.Done(), rng: rand.New(rand.NewPCG(seed, 1))}
}

func (p *workerPool) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	cancelled := p.closed
	if p.cancel {
		cancelled = r.Context().Done()
	}
	if !p.acquireWorker(cancelled) {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	defer func() { <-p.slots }()
	p.mu.Lock()
	work, shouldFail := time.Duration(distributions[p.distribution](p.rng)*float64(p.meanTime)), p.rng.Float64() < p.errorRate
	p.mu.Unlock()
	if now := time.Now(); now.After(p.freezeStart) && now.Before(p.freezeEnd) {
		work += p.freezeEnd.Sub(now)
	}
	select {
	case <-time.After(work):
	case <-cancelled:
	}
	if shouldFail {
		w.WriteHeader(http.StatusInternalServerError)
	}
}

func (p *workerPool) acquireWorker(cancelled <-chan struct{}) bool {
	select {
	case p.slots <- struct{}{}:
		return true
	default:
	}
	defer p.queueLength.Add(-1)
	if p.queueLength.Add(1) > int64(p.queue) {
		return false
	}
	select {
	case p.slots <- struct{}{}:
		return true
	case <-cancelled:
		return false
	}
}

// pipeListener is an in-memory net.Listener, reachable only by the client that startServer returns.
type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (l pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l pipeListener) Close() error {
	close(l.closed)
	return nil
}

func (pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "memory"} }

// serviceURL is never resolved: the client dials only the pipeListener of its server.
const serviceURL = "http://service.invalid/"

// startServer serves handler until the test ends, and returns a client for it with the given timeout.
func startServer(t *testing.T, handler http.Handler, timeout time.Duration) *http.Client {
	t.Helper()
	listener := pipeListener{make(chan net.Conn), make(chan struct{})}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Hour}
	go server.Serve(listener) //nolint:errcheck // Serve returns an error only when the server is closed.
	transport := &http.Transport{MaxIdleConnsPerHost: 1000, DialContext: func(context.Context, string, string) (net.Conn, error) {
		clientConn, serverConn := net.Pipe()
		select {
		case listener.conns <- serverConn:
			return clientConn, nil
		case <-listener.closed:
			return nil, net.ErrClosed
		}
	}}
	t.Cleanup(func() {
		transport.CloseIdleConnections()
		assertNoError(t, server.Close())
	})
	return &http.Client{Transport: transport, Timeout: timeout}
}

// sendGet sends a GET request with header, and reports whether the response has status 200.
func sendGet(ctx context.Context, client *http.Client, header http.Header) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, serviceURL, nil)
	if err != nil {
		return false
	}
	request.Header = header
	response, err := client.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err == nil && response.StatusCode == http.StatusOK
}

func assertNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
