package proof

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

// workEnvVar names the environment variable that enables CPU-bound server mode. Its value is the mean CPU time of a request.
const workEnvVar = "RETRYSTORM_PROOF_CPU_WORK"

// stdoutLockEnvVar names the environment variable that, if "true", makes the server report departures through os.Stdout, which
// acquires a lock.
const stdoutLockEnvVar = "RETRYSTORM_PROOF_STDOUT_LOCK"

// After its address, the server writes one of these bytes to standard output for each attempt that ends.
const (
	departureCompleted = '.'
	departureCancelled = 'x'
)

// RunCPUServerIfRequested runs the CPU-bound server and never returns if workEnvVar contains a duration. Otherwise it returns
// immediately. The server requires a separate Go scheduler, so a run re-executes the current binary.
func RunCPUServerIfRequested() {
	mean, err := time.ParseDuration(os.Getenv(workEnvVar))
	if err != nil {
		return
	}
	listener, serverLink, err := listenOnLoopback(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(serverLink.address)
	locksStdout := os.Getenv(stdoutLockEnvVar) == "true"
	serveHTTP(listener, func(ctx context.Context) int {
		if !consumeCPU(ctx, time.Duration(rand.ExpFloat64()*float64(mean))) {
			reportDeparture(departureCancelled, locksStdout)
			return http.StatusServiceUnavailable
		}
		reportDeparture(departureCompleted, locksStdout)
		return http.StatusOK
	})
	_, _ = io.Copy(io.Discard, os.Stdin) // blocks until the parent process exits
	os.Exit(0)
}

// reportDeparture writes departure to standard output, and bypasses the lock of os.Stdout unless locksStdout is set. A handler
// that is preempted while it holds that lock delays every response until it is scheduled again.
func reportDeparture(departure byte, locksStdout bool) {
	if locksStdout {
		fmt.Printf("%c", departure)
		return
	}
	_, _ = syscall.Write(syscall.Stdout, []byte{departure}) // fails only if the parent process has exited
}

// consumeCPU busy-loops until it has used work of CPU time, and returns false if ctx is cancelled first.
// A clock step of preemptionThreshold or more is treated as descheduled time and is not counted.
func consumeCPU(ctx context.Context, work time.Duration) bool {
	const preemptionThreshold = 200 * time.Microsecond
	for last := time.Now(); work > 0; {
		if ctx.Err() != nil {
			return false
		}
		step := time.Since(last)
		last = last.Add(step)
		if step < preemptionThreshold {
			work -= step
		}
	}
	return true
}

// cpuServer is the parent process's handle to a net/http server with a goroutine for each request. The server cannot count
// requests whose goroutines have not been scheduled yet, so the parent counts arrivals and departures.
type cpuServer struct {
	process *exec.Cmd
	start   time.Time
	cores   int

	mu              sync.Mutex
	inFlight        int
	frozen          bool
	demandedCPUTime time.Duration // integral over time of the number of cores with runnable work
	reading         serverReading
}

// startCPUServer starts the server with GOMAXPROCS set to service.cores. Each incident freezes the process.
func (r *realRun) startCPUServer(ctx context.Context) ([]link, error) {
	service := &r.config.Service
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	s := &cpuServer{process: exec.Command(executable), start: r.start, cores: service.Cores}
	s.process.Env = append(os.Environ(), workEnvVar+"="+service.Time.Mean.String(), fmt.Sprint("GOMAXPROCS=", service.Cores),
		fmt.Sprint(stdoutLockEnvVar, "=", r.system.locksStdout))
	s.process.Stderr = os.Stderr
	if _, err := s.process.StdinPipe(); err != nil { // the pipe closes if this process exits, which terminates the server
		return nil, err
	}
	pipe, err := s.process.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := s.process.Start(); err != nil {
		return nil, err
	}
	var freezeErr error
	r.cleanups = append(r.cleanups, func() error {
		r.trace.CPURatio = s.stopProcess()
		return freezeErr
	})
	output := bufio.NewReader(pipe)
	address, err := output.ReadString('\n')
	if err != nil {
		return nil, fmt.Errorf("reading the address of the CPU-bound server: %w", err)
	}
	go s.countDepartures(output)
	for _, incident := range service.Incidents {
		r.tasks.Go(func() { freezeErr = s.freezeProcess(ctx, incident.At, incident.For) })
	}
	r.servers = append(r.servers, s)
	serverLink := newTCPLink(strings.TrimSpace(address))
	return []link{{serverLink.address, func(ctx context.Context) (net.Conn, error) {
		conn, err := serverLink.dial(ctx)
		if err != nil {
			return nil, err
		}
		return countingConn{conn, s}, nil
	}}}, nil
}

// countingConn counts each Write as an arrival, because a request without a body takes exactly one Write.
type countingConn struct {
	net.Conn
	server *cpuServer
}

func (c countingConn) Write(p []byte) (int, error) {
	c.server.updateState(func() {
		c.server.inFlight++
		c.server.reading.Arrived++
	})
	return c.Conn.Write(p)
}

func (s *cpuServer) countDepartures(output io.ByteReader) {
	for {
		departure, err := output.ReadByte()
		if err != nil {
			return
		}
		s.updateState(func() {
			s.inFlight--
			if departure == departureCancelled {
				s.reading.Shed++
			}
		})
	}
}

// freezeProcess suspends the process from time at for duration, to emulate a long pause or a live migration.
func (s *cpuServer) freezeProcess(ctx context.Context, at, duration time.Duration) error {
	if !sleepWithContext(ctx, at-time.Since(s.start)) {
		return nil
	}
	setFrozenState := func(frozen bool) error {
		s.updateState(func() { s.frozen = frozen })
		return setProcessFrozen(s.process.Process, frozen)
	}
	err := setFrozenState(true)
	sleepWithContext(ctx, duration)
	return errors.Join(err, setFrozenState(false))
}

// updateState advances s.reading to the current time and calls mutate, with s.mu held.
func (s *cpuServer) updateState(mutate func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Since(s.start)
	s.demandedCPUTime += time.Duration(s.inFlight-s.reading.Queued) * (now - s.reading.at)
	s.reading.advanceTime(now)
	mutate()
	s.reading.Queued = s.inFlight
	if !s.frozen {
		s.reading.Queued = max(0, s.inFlight-s.cores)
	}
}

func (s *cpuServer) collectReading() (reading serverReading) {
	s.updateState(func() { reading = s.reading })
	return reading
}

// stopProcess kills the server and returns the ratio of its used CPU time to s.demandedCPUTime. A ratio below minCPURatio
// indicates CPU contention on the machine, which invalidates the run.
func (s *cpuServer) stopProcess() float64 {
	var demandedCPUTime time.Duration
	s.updateState(func() { demandedCPUTime = s.demandedCPUTime })
	_ = s.process.Process.Kill() // the process may have exited already
	_ = s.process.Wait()         // the error only reports the kill signal
	state := s.process.ProcessState
	return float64(state.UserTime()+state.SystemTime()) / float64(demandedCPUTime)
}
