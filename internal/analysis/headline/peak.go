package headline

import (
	"slices"

	"example.com/retrystorm/internal/analysis/runner"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

const peakPath = metrics.PeakSimultaneous

// MaxSmallGroupSize is the maximum client count for which a chart has one lane per client.
const MaxSmallGroupSize = 8

// IsSmallClientGroup reports whether c is sequential and c.Count is at most [MaxSmallGroupSize]. For such a group, a peak of "1 of 3" is
// more informative than a mean of 1.22.
func IsSmallClientGroup(c *sim.Clients) bool { return c.IsSequential() && c.Count <= MaxSmallGroupSize }

// PeakCount is the number of runs that had one value of peak_simultaneous.
type PeakCount struct {
	Peak int64 `json:"peak"`
	Runs int   `json:"runs"`
}

// CountPeaks returns the histogram of peak_simultaneous over the runs of s, in ascending order of the peak.
func CountPeaks(s *runner.Runs) (counts []PeakCount) {
	for _, peak := range slices.Sorted(slices.Values(s.ListValues(peakPath))) {
		if len(counts) == 0 || counts[len(counts)-1].Peak != int64(peak) {
			counts = append(counts, PeakCount{Peak: int64(peak)})
		}
		counts[len(counts)-1].Runs++
	}
	return counts
}

// FindMajorityPeak returns the mode of counts. ok reports whether more than 50% of the runs had that peak.
func FindMajorityPeak(counts []PeakCount) (mode PeakCount, ok bool) {
	runCount := 0
	for _, count := range counts {
		runCount += count.Runs
		if count.Runs > mode.Runs {
			mode = count
		}
	}
	return mode, 2*mode.Runs > runCount
}

// SelectModalPeak returns the peak that reports display instead of the mean: the majority peak of counts. ok is false unless
// there is a majority, and either [IsSmallClientGroup] is true for clients or counts has one entry.
func SelectModalPeak(clients *sim.Clients, counts []PeakCount) (mode PeakCount, ok bool) {
	mode, ok = FindMajorityPeak(counts)
	return mode, ok && (IsSmallClientGroup(clients) || len(counts) == 1)
}

// formatPeak returns the peak_simultaneous of s, such as "58 of 1,000", or "58" if a client may have several requests in
// flight.
func formatPeak(s *runner.Runs) string {
	clients, text := &s.Config.Clients, formatMean(peakPath, s)
	if mode, ok := SelectModalPeak(clients, CountPeaks(s)); ok {
		text = units.Count.Format(float64(mode.Peak))
	}
	if clients.IsSequential() {
		return text + " of " + units.Count.Format(float64(clients.Count))
	}
	return text
}

// formatPeakFrequency returns the frequency of the modal peak, such as " in 81% of runs". It returns "" if every run of
// strategies had its strategy's modal peak.
func formatPeakFrequency(strategies ...*runner.Runs) string {
	for _, s := range strategies {
		if mode, ok := SelectModalPeak(&s.Config.Clients, CountPeaks(s)); ok && mode.Runs < len(s.Samples) {
			if len(strategies) > 1 {
				return " in most runs"
			}
			return " in " + units.Fraction.Format(float64(mode.Runs)/float64(len(s.Samples))) + " of runs"
		}
	}
	return ""
}

// hasJitter reports whether the delays of p may differ between clients.
func hasJitter(p *strategies.Policy) bool {
	hasRandomFirstWait := slices.ContainsFunc(p.FirstWaits, func(s strategies.Span) bool { return s.Low != s.High })
	hasRandomBackoff := slices.ContainsFunc(strategies.Backoffs, func(s strategies.BackoffDefinition) bool { return s.Name == p.Backoff && s.Random })
	return p.Jitter.Low != p.Jitter.High || p.AddedJitter > 0 || p.FirstJitter > 0 || hasRandomFirstWait || p.HintJitter.Low != p.HintJitter.High ||
		hasRandomBackoff || p.Custom != nil || p.Inner != nil && hasJitter(p.Inner)
}
