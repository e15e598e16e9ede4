package verdict

import "time"

// This file declares the thresholds of the verdict rules in docs/model.md.

// MaxDurationMultiple is the maximum duration of a continued run, as a multiple of the scenario's duration.
const MaxDurationMultiple = 8

// checkpointMultiples lists the multiples of the duration at which a continued run is evaluated.
var checkpointMultiples = []int{2, 4, MaxDurationMultiple}

// Thresholds for evaluating the SLO in the final window.
const (
	// SlowFactor is the maximum ratio of the mean wait to that of the baseline under latency: auto.
	SlowFactor  = 4
	minSlowWait = 0.001 // seconds

	finalWindowRatio    = 0.25 // the length of the final window, as a fraction of the evaluated interval
	finalWindowRequests = 400  // the final window starts earlier if it would contain fewer requests
	settlingRatio       = 0.05 // the fraction of the evaluated interval that must follow a disturbance to measure its effect
)

// Thresholds for detecting the start and end of an outage.
const (
	// outageLogLikelihood is the minimum log likelihood ratio of significant failures: 4 consecutive failures at an SLO of 95%.
	outageLogLikelihood = 11.5
	// Excess wait time is significant at slowNoiseFactor * sqrt(request count) times the latency limit.
	slowNoiseFactor = 6
	// A period ends after closingRequests requests that meet the SLO, or closingRatio of its request count if that is greater.
	closingRequests = 100
	closingRatio    = 0.2
	// An outage has ended after shortQuietRatio of the evaluated interval with closingRequests completed requests, or after
	// longQuietRatio.
	shortQuietRatio = 0.02
	longQuietRatio  = 0.1
	// Without a disturbance, an outage must last minOutageDuration or fail minOutageRatio of all requests.
	minOutageDuration = time.Second
	minOutageRatio    = 0.01
	// resolutionRatio of the duration is the precision of an outage's end.
	resolutionRatio = 0.01
	// trafficStepFactor is the minimum ratio between rates that is classified as a surge or a drop.
	trafficStepFactor = 1.2
)

// Thresholds for classifying the backlog trend, saturation and crash loops.
const (
	// A trend is significant at trendNoiseFactor standard deviations of a random walk and minBacklogChange requests, with
	// steadyRiseRatio of the change in each of the last two quarters of its window. For linear growth that ratio is 1/3.
	trendNoiseFactor = 2
	minBacklogChange = 10
	steadyRiseRatio  = 0.15
	growthStartRatio = 0.1
	waitGrowthFactor = 1.1

	// Saturation thresholds, as fractions of the time in which attempts are queued for a worker.
	standingSaturation = 0.98
	highSaturation     = 0.8
	idleSaturation     = 0.5
	// A service is near full load if its spare capacity is within nearFullNoiseFactor standard deviations of zero.
	nearFullNoiseFactor = 3
	collapseWastedRatio = 0.5
	// A service is in a crash loop if the time since its last crash is at most crashGapFactor times the maximum interval between
	// its last recentCrashCount crashes.
	crashGapFactor   = 1.5
	recentCrashCount = 4
)

// Thresholds for measuring a baseline and comparing a run with it.
const (
	// The interval before the first disturbance is the baseline if it contains undisturbedRequests requests and lasts
	// undisturbedWaits mean waits.
	undisturbedRequests   = 400
	undisturbedWaits      = 10
	minComparableRequests = 30 // the minimum request count at which that interval provides an upper bound
	// Otherwise the scenario is run without its incidents, until the runs contain baselineRequests requests.
	baselineRequests = 2000
	maxBaselineRuns  = 10
	// A run is significantly worse than the baseline at worseFactor times its violation ratio, plus worseNoiseFactor standard
	// errors.
	worseFactor      = 2
	worseNoiseFactor = 3
)
