package strategies

import "time"

// Values of [Breaker.WhenOpen], and the value of [Breaker.Probing] that requires consecutive successful probes.
const (
	FailWhenOpen  = "fail"
	RetryWhenOpen = "retry"
	StreakProbing = "streak"
)

// Breaker configures a circuit breaker. While closed, it allows calls, and opens when the recent failure ratio reaches
// Threshold. While open, it rejects every call for OpenFor. It is then half-open: it allows Probes calls, whose results reopen
// or close it. A permanent error is a response from a healthy service, so it does not count as a failure.
type Breaker struct {
	Threshold   float64       `key:"threshold" default:"0.5" is:"share" above:"0" help:"The share of failures, among recent calls or among the probes, at which it opens."`
	LastCalls   int           `key:"last_calls" default:"100" min:"1" max:"100000" unit:"calls" help:"How many recent calls it judges by."`
	Over        time.Duration `key:"over" min:"0s" help:"If set, it judges by the calls that ended within this time, in place of last_calls."`
	MinCalls    int           `key:"min_calls" default:"100" min:"0" unit:"calls" help:"It stays closed until it has seen this many, or last_calls if that is fewer."`
	MinFailures int           `key:"min_failures" default:"1" min:"1" unit:"calls" help:"It also stays closed until this many of the recent calls have failed."`
	OpenFor     time.Duration `key:"open_for" default:"60s" above:"0s" help:"How long it stops every call."`
	Probes      int           `key:"probes" default:"1" min:"1" max:"100000" unit:"calls" help:"Trial calls that it lets through after that, while it is half-open."`
	Probing     string        `key:"probing" default:"batch" choices:"batch,streak" help:"batch: it sends that many probes and judges them by threshold. streak: that many may be under way at once, any failure opens it again, and that many successes close it."`
	WhenOpen    string        `key:"when_open" default:"fail" choices:"fail,retry" help:"A stopped call fails the request, or is retried as a refusal is and uses up one of its attempts."`
}
