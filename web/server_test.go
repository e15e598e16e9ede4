package web

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/retrystorm/web/internal/api"
)

const (
	smallScenario = "{runs: 2, clients: {count: 3}, service: {time: 10ms}}"
	// longScenario has a run time that exceeds every test timeout, and low memory usage.
	longScenario = "{duration: 1h, runs: 1000, strategies: [none], clients: {arrival: poisson, rate: 10000}, service: {workers: 200, time: 10ms}}"
)

// startServer serves the playground with the limits l on a loopback port until tb ends, and returns its base URL.
func startServer(tb testing.TB, l limits) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	serveResult := make(chan error)
	// tb.Context is cancelled before the cleanups run, while a page may still be reading a response.
	ctx, stop := context.WithCancel(context.WithoutCancel(tb.Context()))
	go func() { serveResult <- serveWithLimits(ctx, listener, l) }()
	tb.Cleanup(func() {
		stop()
		if err := <-serveResult; err != nil {
			tb.Error(err)
		}
	})
	return "http://" + listener.Addr().String()
}

func newCompareBody(yaml string) io.Reader {
	body, _ := json.Marshal(map[string]string{"name": "test", "yaml": yaml})
	return bytes.NewReader(body)
}

// postCompare posts body to /api/compare, and returns the status and the last response line, or 0 and the error message.
func postCompare(ctx context.Context, address string, body io.Reader, modifiers ...func(*http.Request)) (status int, last string) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address+"/api/compare", body)
	if err != nil {
		return 0, err.Error()
	}
	for _, modify := range modifiers {
		modify(request)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body)
	lines := strings.Split(strings.TrimSpace(string(content)), "\n")
	return response.StatusCode, lines[len(lines)-1]
}

func assertServerResponds(t *testing.T, address string) {
	t.Helper()
	if status, last := postCompare(t.Context(), address, newCompareBody(smallScenario)); status != http.StatusOK || !strings.HasPrefix(last, `{"reply"`) {
		t.Fatalf("smallScenario: got %d %.200s, expected 200 and a reply", status, last)
	}
}

func TestServerRejectsForeignHostAndOrigin(t *testing.T) {
	address := startServer(t, defaultLimits)
	serverHost := strings.TrimPrefix(address, "http://")
	for _, c := range []struct {
		host, origin string
		expected     int
	}{
		{serverHost, "", http.StatusOK},
		{serverHost, address, http.StatusOK},
		{"localhost:9000", "http://localhost:9000", http.StatusOK},
		{"[::1]:8080", "", http.StatusOK},
		{"other.example", "", http.StatusForbidden},
		{"other.example", "http://other.example", http.StatusForbidden},
		{"localhost.other.example", "", http.StatusForbidden},
		{"192.0.2.1", "", http.StatusForbidden},
		{serverHost, "http://other.example", http.StatusForbidden},
		{serverHost, "http://127.0.0.1:1", http.StatusForbidden},
		{serverHost, "null", http.StatusForbidden},
	} {
		status, last := postCompare(t.Context(), address, newCompareBody(smallScenario), func(r *http.Request) {
			r.Host = c.host
			r.Header.Set("Origin", c.origin)
		})
		if status != c.expected {
			t.Errorf("Host %q, Origin %q: got %d %.100s, expected %d", c.host, c.origin, status, last, c.expected)
		}
	}
}

func TestServerRejectsOversizedRequests(t *testing.T) {
	address := startServer(t, defaultLimits)
	large := make([]byte, api.MaxRequestBytes+1)
	clearContentLength := func(r *http.Request) { r.ContentLength = -1 }
	for name, adjust := range map[string][]func(*http.Request){"with Content-Length": nil, "chunked": {clearContentLength}} {
		status, last := postCompare(t.Context(), address, bytes.NewReader(large), adjust...)
		if status != http.StatusRequestEntityTooLarge || !strings.Contains(last, "limit of 8 MB") {
			t.Errorf("%s: got %d %s, expected 413 and the size limit", name, status, last)
		}
	}
}

func TestCallTimeoutCancelsSimulation(t *testing.T) {
	l := defaultLimits
	l.callTimeout = 50 * time.Millisecond
	if _, last := postCompare(t.Context(), startServer(t, l), newCompareBody(longScenario)); !strings.Contains(last, "exceeded the playground's timeout of 0.05 s") {
		t.Errorf("got %.200s, expected a timeout error", last)
	}
}

func TestReadTimeoutReleasesConcurrencySlot(t *testing.T) {
	address := startServer(t, limits{maxConcurrent: 1, timeout: 200 * time.Millisecond, callTimeout: time.Minute})
	conn, err := net.Dial("tcp", strings.TrimPrefix(address, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	// The server sends 100 Continue when it starts to read the body. The client never sends the body.
	fmt.Fprint(conn, "POST /api/compare HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 10\r\n\r\n")
	response := bufio.NewReader(conn)
	if line, err := response.ReadString('\n'); !strings.Contains(line, "100") {
		t.Fatalf("got %q, %v, expected 100 Continue", line, err)
	}
	if status, last := postCompare(t.Context(), address, newCompareBody(smallScenario)); status != http.StatusServiceUnavailable || !strings.Contains(last, "concurrency limit") {
		t.Errorf("with no free slot: got %d %.200s, expected 503", status, last)
	}
	if rest, _ := io.ReadAll(response); !strings.Contains(string(rest), "reading the request body") {
		t.Errorf("stalled request: got %q, expected a read error", rest)
	}
	assertServerResponds(t, address)
}

func TestConcurrentRequestsLeakNoGoroutinesOrMemory(t *testing.T) {
	l := defaultLimits
	l.timeout = time.Minute // Under CPU contention, queue time can exceed defaultLimits.timeout.
	address := startServer(t, l)
	goroutines, before := runtime.NumGoroutine(), measureLiveHeap()

	var requests sync.WaitGroup
	for i := range 50 {
		requests.Go(func() {
			switch i % 5 {
			case 0: // An infinite body. The server may close the connection before the client reads the response.
				if status, last := postCompare(t.Context(), address, rand.Reader); status == http.StatusOK {
					t.Errorf("oversized request: got status 200 and %.200s, expected an error", last)
				}
			case 1, 2: // The client cancels the request while it is queued or running.
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*10*time.Millisecond)
				defer cancel()
				postCompare(ctx, address, newCompareBody(longScenario))
			default:
				if _, last := postCompare(t.Context(), address, newCompareBody(smallScenario)); !strings.HasPrefix(last, `{"reply"`) {
					t.Errorf("smallScenario: got %.200s, expected a reply", last)
				}
			}
		})
	}
	done := make(chan struct{})
	go func() { requests.Wait(); close(done) }()
	peakHeap := before
	for running := true; running; peakHeap = max(peakHeap, measureLiveHeap()) {
		select {
		case <-done:
			running = false
		case <-time.After(20 * time.Millisecond):
		}
	}

	// Reading a body allocates under 3 x MaxRequestBytes. A heap sample includes allocations made during garbage collection, so it
	// may include all 10 oversized bodies.
	if bound := before + 10*3*api.MaxRequestBytes; peakHeap > bound {
		t.Errorf("the peak heap is %d MB, expected at most %d MB", peakHeap>>20, bound>>20)
	}
	assertServerResponds(t, address)
	http.DefaultClient.CloseIdleConnections()
	for deadline := time.Now().Add(10 * time.Second); runtime.NumGoroutine() > goroutines; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			stacks := make([]byte, 1<<20)
			t.Fatalf("got %d goroutines, expected at most %d:\n%s", runtime.NumGoroutine(), goroutines, stacks[:runtime.Stack(stacks, true)])
		}
	}
	if after := measureLiveHeap(); after > before+api.MaxRequestBytes {
		t.Errorf("the live heap grew from %d MB to %d MB, expected a growth of at most MaxRequestBytes", before>>20, after>>20)
	}
	t.Logf("the heap grew by at most %d MB", (peakHeap-before)>>20)
}

func measureLiveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}
