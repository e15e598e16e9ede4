package sim

import (
	"cmp"
	"math"
	"slices"
	"time"

	"example.com/retrystorm/internal/engine/deque"
	"example.com/retrystorm/internal/engine/timeseries"
)

// meter collects the metrics of one group of clients.
type meter struct {
	meterCounters
	// recent contains the times of the latest retries. When a request retries again, its earlier entry is set to -1, so that it is
	// counted once.
	recent    deque.Deque[time.Duration]
	latencies histogram
}

// meterCounters is the part of a meter that is zeroed for each run.
type meterCounters struct {
	record *GroupRecord
	window time.Duration

	firstAttempts, waiting int64
	failed, shed, stopped  int64 // as in GroupReading
	outcomes               [outcomeCount]int64

	recentCount    int64 // entries of recent that are not -1
	secondAttempts int64 // attempts in the second that ends at secondEnd
	secondEnd      time.Duration

	// State for appendReading.
	readings     *timeseries.GroupReadings
	readingTimes []time.Duration
	lastRead     time.Duration
	slowAfter    time.Duration
	slow         int64
	// inFlightTime is the total time that requests had been in flight at lastRead, in seconds. offsets is the sum
	// of later request starts minus the sum of later request ends, each relative to lastRead.
	inFlightTime    float64
	offsets         float64
	cohortSuccesses int64 // successes of requests started since lastRead
	cohortsClosed   bool  // traffic has stopped, so further successes are excluded from CohortServed

	latencySum             float64
	minLatency, maxLatency time.Duration

	// Maximum values in the current timeline step.
	stepSimultaneous, stepRate int64
	stepMaxLatency             time.Duration
}

func (m *meter) reset(record *GroupRecord, window, slowAfter time.Duration) {
	m.recent.Reset()
	if m.minLatency <= m.maxLatency {
		clear(m.latencies[findBucket(float64(m.minLatency)) : findBucket(float64(m.maxLatency))+1])
	}
	m.meterCounters = meterCounters{record: record, window: window, minLatency: math.MaxInt64, slowAfter: cmp.Or(slowAfter, math.MaxInt64)}
}

func (m *meter) countRequestStart(now time.Duration) { m.offsets += float64(now - m.lastRead) }

// appendReading appends a reading for the last element of times. If closeCohorts is set, later successes are excluded from
// CohortServed.
func (m *meter) appendReading(times []time.Duration, closeCohorts bool) {
	at := times[len(times)-1]
	series := m.readings.Series
	if len(series) > 0 && !m.cohortsClosed {
		series[len(series)-1].CohortServed += m.cohortSuccesses
	}
	reading := timeseries.GroupReading{Started: m.record.Requests, Succeeded: m.record.Succeeded, Slow: m.slow,
		Permanent: m.record.Failures() - m.failed, Failed: m.failed, Shed: m.shed, Stopped: m.stopped}
	m.inFlightTime += (float64(float64(reading.CountInFlight())*float64(at-m.lastRead)) - m.offsets) / float64(time.Second)
	reading.InFlightSeconds = m.inFlightTime
	m.readings.Series = append(m.readings.Series, reading)
	m.readingTimes = times
	m.lastRead = at
	m.offsets = 0
	m.cohortSuccesses = 0
	m.cohortsClosed = closeCohorts
}

// countEarlierCohortSuccess counts the success of a request whose startedAt is before lastRead.
//
//go:noinline
func (m *meter) countEarlierCohortSuccess(startedAt time.Duration) {
	if m.cohortsClosed {
		return
	}
	after, _ := slices.BinarySearch(m.readingTimes, startedAt+1)
	m.readings.Series[after-1].CohortServed++
}

// countAttempt counts an attempt of r as a first attempt or a retry.
func (m *meter) countAttempt(r *request, now time.Duration) {
	if now >= m.secondEnd {
		m.flushRateBucket(now)
	}
	m.secondAttempts++
	if r.hasFlag(hasSent) {
		m.countRetry(r, now)
	} else {
		r.flags |= hasSent
		m.firstAttempts++
	}
}

func (m *meter) countRetry(r *request, now time.Duration) {
	if position := r.lastRetry - 1; m.recent.Contains(position) {
		*m.recent.At(position) = -1
	} else {
		m.recentCount++
	}
	m.recent.Push(now)
	r.lastRetry = m.recent.Tail()
	// Expired entries can only increase recentCount, so their removal is deferred until it exceeds stepSimultaneous.
	const sweepInterval = 256
	if m.recentCount <= m.stepSimultaneous && r.lastRetry%sweepInterval != 0 {
		return
	}
	if n := m.countSimultaneousRetries(now); n > m.stepSimultaneous {
		m.stepSimultaneous = n
		if n > m.record.PeakSimultaneous {
			m.record.PeakSimultaneous = n
			m.record.PeakAt = now
		}
	}
}

// countSimultaneousRetries returns the number of distinct requests that retried in the window ending at now.
// The newest entry of recent must be now.
func (m *meter) countSimultaneousRetries(now time.Duration) int64 {
	for at := *m.recent.Front(); at < 0 || now-at >= m.window; at = *m.recent.Front() {
		if at >= 0 {
			m.recentCount--
		}
		m.recent.DropFront()
	}
	return m.recentCount
}

// flushRateBucket adds secondAttempts to the peak rates, and starts counting the second that contains now.
//
//go:noinline
func (m *meter) flushRateBucket(now time.Duration) {
	m.record.PeakRate = max(m.record.PeakRate, m.secondAttempts)
	m.stepRate = max(m.stepRate, m.secondAttempts)
	m.secondAttempts = 0
	m.secondEnd = now.Truncate(time.Second) + time.Second
}

func (m *meter) countRequestEnd(r *request, result outcome, reason Reason, now time.Duration) {
	m.record.LastEnded = now
	m.offsets -= float64(now - m.lastRead)
	switch {
	case result == succeeded:
		latency := now - r.startedAt
		m.latencies[findBucket(float64(latency))]++
		m.latencySum += float64(latency)
		if latency > m.slowAfter {
			m.slow++
		}
		if r.startedAt >= m.lastRead {
			m.cohortSuccesses++
		} else {
			m.countEarlierCohortSuccess(r.startedAt)
		}
		if latency < m.minLatency || latency > m.stepMaxLatency {
			m.minLatency = min(m.minLatency, latency)
			m.maxLatency = max(m.maxLatency, latency)
			m.stepMaxLatency = max(m.stepMaxLatency, latency)
		}
	case result != permanentError:
		m.failed++
		if result != errored {
			m.shed++
		}
		if reason == BreakerOpen || reason == ClientThrottle {
			m.stopped++
		}
	}
}

func (m *meter) finish() {
	m.flushRateBucket(0)
	if m.record.Succeeded > 0 {
		m.record.LatencyP50 = m.computePercentile(50)
		m.record.LatencyP99 = m.computePercentile(99)
		m.record.LatencyMean = time.Duration(math.Round(m.latencySum / float64(m.record.Succeeded)))
	}
}

// computePercentile returns latency percentile p, capped at maxLatency so that a constant latency is exact.
func (m *meter) computePercentile(p float64) time.Duration {
	return min(m.latencies.computePercentile(p, m.record.Succeeded, m.minLatency), m.maxLatency)
}
