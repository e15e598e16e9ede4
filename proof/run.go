// Package proof checks the simulator against real software. Real retry libraries, load balancers and proxies send traffic to
// real net/http or gRPC servers during an incident, and the simulator's only input is the equivalent scenario.
package proof

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"example.com/retrystorm/sim"
)

// realRun is one run of a real system. config defines the traffic and the servers, with exponential service times and at most
// one incident.
type realRun struct {
	system  system
	network network
	config  *sim.Config
	seed    uint64 // determines arrivals and service times, but not the libraries' jitter or goroutine scheduling

	start    time.Time
	servers  []server
	tasks    sync.WaitGroup
	cleanups []func() error // called in reverse order when the run ends
	trace    trace
}

// server is a real server that reports its queue state and counters.
type server interface{ collectReading() serverReading }

// measureTrace starts the servers and clients, sends the traffic, runs r.cleanups and returns the trace.
// As in the simulator, requests still in flight at twice r.config.Duration are cancelled.
func (r *realRun) measureTrace(ctx context.Context) (*trace, error) {
	runCtx, cancel := context.WithCancel(ctx)
	err := r.generateTraffic(runCtx, cancel)
	cancel()
	r.tasks.Wait()
	for _, stop := range slices.Backward(r.cleanups) {
		err = errors.Join(err, stop())
	}
	return &r.trace, errors.Join(err, ctx.Err())
}

// proxyStartMutex serializes the startup of runs with a proxy. The proxy's port is unreserved until the proxy binds it, so
// another run could be allocated the same port: after many short connections, few ephemeral ports are free.
var proxyStartMutex sync.Mutex

// startBackend starts the servers and any proxy. It returns a link to the proxy if there is one, otherwise to each replica.
func (r *realRun) startBackend(ctx context.Context) ([]link, error) {
	if r.system.proxyConfig == "" {
		return r.startServers(ctx)
	}
	proxyStartMutex.Lock()
	defer proxyStartMutex.Unlock()
	replicas, err := r.startServers(ctx)
	if err != nil {
		return nil, err
	}
	proxyLink, stop, err := startProxy(ctx, r.system.proxyConfig, replicas)
	if err != nil {
		return nil, err
	}
	r.cleanups = append(r.cleanups, stop)
	return []link{proxyLink}, nil
}

func (r *realRun) generateTraffic(ctx context.Context, cancelRun func()) error {
	links, err := r.startBackend(ctx)
	if err != nil {
		return err
	}
	clients := make([]client, r.config.Clients.Count)
	for i := range clients {
		if clients[i], err = r.system.dial(links); err != nil {
			return err
		}
		r.cleanups = append(r.cleanups, clients[i].close)
	}
	defer time.AfterFunc(2*r.config.Duration, cancelRun).Stop()
	if r.config.Clients.Arrival == sim.Closed {
		r.sendSequentialRequests(ctx, clients[0])
	} else {
		r.sendPoissonTraffic(ctx, clients)
	}
	return nil
}

// startServers starts the replicas and returns a link to each. An incident affects the replicas with the lowest indices.
func (r *realRun) startServers(ctx context.Context) ([]link, error) {
	r.start = time.Now()
	service := &r.config.Service
	if service.Cores > 0 {
		return r.startCPUServer(ctx)
	}
	var links []link
	for i := range service.Replicas {
		listener, replicaLink, err := r.network(ctx)
		if err != nil {
			return nil, err
		}
		pool := &replica{config: service, start: r.start, runCtx: ctx, rng: rand.New(rand.NewPCG(r.seed, uint64(i)+1))}
		if len(service.Incidents) > 0 && i < service.Incidents[0].Replicas.CountReplicas(service.Replicas) {
			pool.incident = service.Incidents[0]
		}
		r.tasks.Go(pool.restoreWorkers)
		r.servers = append(r.servers, pool)
		r.cleanups = append(r.cleanups, r.system.serve(listener, pool.handleAttempt))
		links = append(links, replicaLink)
	}
	return links, nil
}

// sendPoissonTraffic sends open-loop traffic, reads the servers every readingInterval, and waits until every request has ended.
func (r *realRun) sendPoissonTraffic(ctx context.Context, clients []client) {
	var inFlight sync.WaitGroup
	inFlight.Go(func() {
		for at := time.Duration(0); at <= r.config.Duration && sleepWithContext(ctx, at-time.Since(r.start)); at += readingInterval {
			r.trace.TimerLag += (time.Since(r.start) - at) / (r.config.Duration/readingInterval + 1)
			r.readServers()
		}
	})
	rng := rand.New(rand.NewPCG(r.seed, 0))
	readyAt := time.Since(r.start)
	for _, at := range sampleArrivalTimes(r.config, rng) {
		if at < readyAt {
			continue // arrivals scheduled during proxy startup would be sent as one burst
		}
		if !sleepWithContext(ctx, at-time.Since(r.start)) {
			break
		}
		next := r.newRequest()
		sender := clients[rng.IntN(len(clients))]
		inFlight.Go(func() { next.send(ctx, sender.call) })
	}
	inFlight.Wait()
}

// sendSequentialRequests sends one request at a time through sender, then reads the servers once.
func (r *realRun) sendSequentialRequests(ctx context.Context, sender client) {
	for range r.config.Clients.Requests {
		r.newRequest().send(ctx, sender.call)
	}
	r.readServers()
}

func (r *realRun) newRequest() *request {
	next := &request{start: r.start}
	r.trace.Requests = append(r.trace.Requests, next)
	return next
}

func (r *realRun) readServers() {
	readings := make([]serverReading, len(r.servers))
	for i, s := range r.servers {
		readings[i] = s.collectReading()
	}
	r.trace.Readings = append(r.trace.Readings, readings)
}

// sampleArrivalTimes returns Poisson arrival times at cfg.Clients.Rate, up to cfg.Duration.
func sampleArrivalTimes(cfg *sim.Config, rng *rand.Rand) (times []time.Duration) {
	steps := cfg.Clients.Rate
	for i, step := range steps {
		stepEnd := cfg.Duration
		if i+1 < len(steps) {
			stepEnd = steps[i+1].From
		}
		sampleInterarrival := func() time.Duration { return time.Duration(rng.ExpFloat64() / step.PerSecond * float64(time.Second)) }
		for at := step.From + sampleInterarrival(); at < stepEnd; at += sampleInterarrival() {
			times = append(times, at)
		}
	}
	return times
}
