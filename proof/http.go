package proof

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/adaptivethrottler"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"github.com/hashicorp/go-retryablehttp"
)

// serviceURL is never resolved: every client dials its [link].
const serviceURL = "http://localhost/"

func serveHTTP(listener net.Listener, handle handler) (stop func() error) {
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(handle(r.Context()))
	})}
	go func() { _ = server.Serve(listener) }() // Serve returns an error when the server is closed
	return server.Close
}

// recordingTransport records each attempt in the [request] of its context.
type recordingTransport struct{ *http.Transport }

func (t recordingTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	getRequest(req.Context()).recordAttempt()
	return t.Transport.RoundTrip(req)
}

// newHTTPSystem returns an HTTP system whose clients are built by wrap, which adds a retry library to an http.Client.
func newHTTPSystem(wrap func(*http.Client) call) system {
	return system{serve: serveHTTP, dial: func(links []link) (client, error) {
		httpClient := &http.Client{Timeout: timeout, Transport: recordingTransport{&http.Transport{
			DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return links[0].dial(ctx) },
			MaxIdleConnsPerHost: 100,
		}}}
		return client{wrap(httpClient), func() error {
			httpClient.CloseIdleConnections()
			return nil
		}}, nil
	}}
}

func sendGet(ctx context.Context, c *http.Client) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, serviceURL, http.NoBody)
	if err != nil {
		return err
	}
	resp, err := c.Do(req)
	if err != nil {
		return err
	}
	if resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("response status is %s, expected 200 OK", resp.Status)
	}
	return errors.Join(err, resp.Body.Close())
}

func newPlainCall(httpClient *http.Client) call {
	return func(ctx context.Context) error { return sendGet(ctx, httpClient) }
}

var maxThreeAttempts = backoff.WithMaxTries(3)

// newCenkaltiWrapper returns a wrapper that retries with cenkalti/backoff. Settings not in options have their default values.
func newCenkaltiWrapper(options ...backoff.RetryOption) func(*http.Client) call {
	return func(httpClient *http.Client) call {
		return func(ctx context.Context) error {
			_, err := backoff.Retry(ctx, func() (any, error) { return nil, sendGet(ctx, httpClient) }, options...)
			return err
		}
	}
}

// newRetryableHTTPCall returns a call that uses go-retryablehttp with its default retry settings.
func newRetryableHTTPCall(httpClient *http.Client) call {
	retryClient := retryablehttp.NewClient()
	retryClient.HTTPClient = httpClient
	retryClient.Logger = nil
	standardClient := retryClient.StandardClient()
	return func(ctx context.Context) error { return sendGet(ctx, standardClient) }
}

// newFailsafeCall returns a call that wraps a circuit breaker in a retry policy, and aborts when the breaker is open.
// The library's defaults have no backoff, so the cases specify these settings explicitly.
func newFailsafeCall(httpClient *http.Client) call {
	retry := retrypolicy.NewBuilder[any]().
		WithMaxAttempts(4).
		WithBackoff(200*time.Millisecond, 5*time.Second).
		WithJitterFactor(0.25).
		AbortOnErrors(circuitbreaker.ErrOpen).
		Build()
	breaker := circuitbreaker.NewBuilder[any]().
		WithFailureThresholdRatio(10, 20).
		WithDelay(5 * time.Second).
		WithSuccessThreshold(3).
		Build()
	return newExecutorCall(failsafe.With(retry, breaker), httpClient)
}

func newExecutorCall(executor failsafe.Executor[any], httpClient *http.Client) call {
	return func(ctx context.Context) error {
		err := executor.WithContext(ctx).Run(func() error { return sendGet(ctx, httpClient) })
		if errors.Is(err, circuitbreaker.ErrOpen) || errors.Is(err, adaptivethrottler.ErrExceeded) {
			return errStopped
		}
		return err
	}
}

// newThrottler returns a throttler that rejects attempts once the failure rate over 20 s exceeds 0.5, equivalent to k = 2.
func newThrottler() adaptivethrottler.AdaptiveThrottler[any] {
	return adaptivethrottler.NewBuilder[any]().
		WithFailureRateThreshold(0.5, 0, 20*time.Second).
		WithMaxRejectionRate(1).
		Build()
}

// newFailsafeThrottleCall returns a call that uses the throttler as a policy, which does not record rejected attempts.
func newFailsafeThrottleCall(httpClient *http.Client) call {
	return newExecutorCall(failsafe.With(newThrottler()), httpClient)
}

// newFailsafePermitsCall returns a call that acquires throttler permits directly, and records a rejected attempt as a failure.
func newFailsafePermitsCall(httpClient *http.Client) call {
	throttler := newThrottler()
	return func(ctx context.Context) error {
		err := errStopped
		if throttler.TryAcquirePermit() {
			err = sendGet(ctx, httpClient)
		}
		throttler.RecordError(err) // a nil err records a success
		return err
	}
}
