// Package web serves the playground and the lesson. Package page contains the front end, and package api implements its calls.
// The command worker builds api as WebAssembly, and the command single bundles that binary and the page into one standalone
// HTML file.
package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"example.com/retrystorm/internal/third_party/echarts"
	"example.com/retrystorm/report/doc"
	"example.com/retrystorm/web/internal/api"
	"example.com/retrystorm/web/internal/page"
)

// limits bounds the concurrency and duration of calls. Package api defines the size limits.
type limits struct {
	maxConcurrent int           // the maximum number of concurrent calls
	maxQueued     int           // the maximum number of queued calls; excess calls receive status 503
	timeout       time.Duration // applies separately to queueing, reading the request and writing the response
	callTimeout   time.Duration // the maximum execution time of one call
}

var defaultLimits = limits{maxConcurrent: 4, maxQueued: 64, timeout: 10 * time.Second, callTimeout: 2 * time.Minute}

// Serve serves the playground on listener until ctx is done, and then cancels all running calls.
func Serve(ctx context.Context, listener net.Listener) error {
	return serveWithLimits(ctx, listener, defaultLimits)
}

func serveWithLimits(ctx context.Context, listener net.Listener, l limits) error {
	server := &http.Server{
		Handler:           requireSameOrigin(newRouter(l)),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: l.timeout,
		ReadTimeout:       2 * l.timeout,
		WriteTimeout:      3*l.timeout + l.callTimeout,
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func newRouter(l limits) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", newTextHandler("index.html", page.Render("script-src 'self'; connect-src 'self'",
		`<script id="echarts" src="echarts.js"></script><script src="charts.js"></script><script type="module" src="page/served.js"></script>`)))
	mux.Handle("GET /echarts.js", newTextHandler("echarts.js", echarts.Script))
	mux.Handle("GET /charts.js", newTextHandler("charts.js", doc.Script))
	mux.Handle("GET /page/", http.StripPrefix("/page", http.FileServerFS(page.Modules)))
	mux.Handle("POST /api/{call}", &callHandler{l, make(chan struct{}, l.maxConcurrent+l.maxQueued), make(chan struct{}, l.maxConcurrent)})
	return mux
}

func newTextHandler(name, content string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, name, time.Time{}, strings.NewReader(content))
	}
}

// requireSameOrigin passes only same-origin requests to next. The Host check blocks DNS rebinding, and the Origin check blocks
// cross-origin requests.
func requireSameOrigin(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-cache")
		switch origin := r.Header.Get("Origin"); {
		case !hasLocalHost(r):
			writeError(w, http.StatusForbidden, fmt.Errorf("the Host header is %q, expected localhost or the server's IP address", r.Host))
		case origin != "" && origin != "http://"+r.Host:
			writeError(w, http.StatusForbidden, fmt.Errorf("the Origin header is %q, expected %q", origin, "http://"+r.Host))
		default:
			next.ServeHTTP(w, r)
		}
	}
}

// hasLocalHost reports whether r.Host is localhost, a loopback address or the listener's address.
// It accepts any port, because port forwarding may change it.
func hasLocalHost(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	ip, err := netip.ParseAddr(host)
	if err != nil {
		return strings.EqualFold(host, "localhost")
	}
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return ip.IsLoopback() || local.AddrPort().Addr().Unmap() == ip
}

func writeError(w http.ResponseWriter, status int, err error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	api.WriteError(w, err)
}

// callHandler serves API calls with bounded concurrency. It reads a body only after it acquires a slot, so queued calls buffer
// no body.
type callHandler struct {
	limits
	admitted, running chan struct{}
}

func (c *callHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength > api.MaxRequestBytes {
		writeError(w, http.StatusRequestEntityTooLarge, api.ErrTooLarge)
		return
	}
	select {
	case c.admitted <- struct{}{}:
		defer func() { <-c.admitted }()
	default:
		writeError(w, http.StatusServiceUnavailable,
			fmt.Errorf("the server is at its concurrency limit of %d running and %d queued calls; retry later", c.maxConcurrent, c.maxQueued))
		return
	}
	select {
	case c.running <- struct{}{}:
		defer func() { <-c.running }()
		c.handleCall(w, r)
	case <-time.After(c.timeout):
		writeError(w, http.StatusServiceUnavailable,
			fmt.Errorf("the call exceeded the queue timeout of %g s at the server's concurrency limit of %d; retry later", c.timeout.Seconds(), c.maxConcurrent))
	case <-r.Context().Done():
	}
}

func (c *callHandler) handleCall(w http.ResponseWriter, r *http.Request) {
	request, err := io.ReadAll(http.MaxBytesReader(w, r.Body, api.MaxRequestBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		writeError(w, http.StatusRequestEntityTooLarge, api.ErrTooLarge)
		return
	} else if err != nil {
		writeError(w, http.StatusBadRequest, fmt.Errorf("reading the request body: %w", err))
		return
	}
	ctx, stop := context.WithTimeoutCause(r.Context(), c.callTimeout,
		fmt.Errorf("the call exceeded the playground's timeout of %g s; reduce runs, or save the scenario and use the simulate command", c.callTimeout.Seconds()))
	defer stop()
	w.Header().Set("Content-Type", "application/x-ndjson")
	api.Call(ctx, flushWriter{w}, r.PathValue("call"), request)
}

// flushWriter flushes the response after each write.
type flushWriter struct{ w http.ResponseWriter }

func (f flushWriter) Write(line []byte) (int, error) {
	n, err := f.w.Write(line)
	return n, errors.Join(err, http.NewResponseController(f.w).Flush())
}
