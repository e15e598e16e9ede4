package experiment

import (
	"context"
	"math"
	"slices"

	"example.com/retrystorm/internal/analysis/runner"
	"example.com/retrystorm/internal/analysis/summary"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/sim"
)

// detailedRunCount is the number of initial runs that record a timeline, so that a large run need not be repeated for it.
const detailedRunCount = 3

// addTypicalRun sets the Typical, Timeline and Lanes of result from the run with the index run.
func (s *strategyRuns) addTypicalRun(ctx context.Context, run int, result *Strategy) error {
	record, err := s.getDetailedRecord(ctx, run)
	if err != nil {
		return err
	}
	result.Typical = &Typical{Run: run, Verdict: s.Samples[run].Verdict, EndMs: sim.Milliseconds(record.End),
		PeakSimultaneous: record.Clients.PeakSimultaneous, PeakAtMs: sim.Milliseconds(record.Clients.PeakAt)}
	result.Timeline = record.Timeline
	result.Lanes = record.Lanes
	return nil
}

func (s *strategyRuns) getDetailedRecord(ctx context.Context, run int) (*sim.Record, error) {
	if run < detailedRunCount {
		return s.detailedRecords[run], nil
	}
	if s.rerun == nil || s.rerunIndex != run {
		_, record, err := s.RunWithRecord(ctx, run, true)
		if err != nil {
			return nil, err
		}
		s.rerun = record
		s.rerunIndex = run
	}
	return s.rerun, nil
}

// selectTypicalRun returns the index of the run nearest to the metric medians, among the runs with the most frequent verdict. A
// tie between verdicts selects the more severe. If s.hasLargeRuns is true, it prefers a run with a recorded timeline.
func (s *strategyRuns) selectTypicalRun() int {
	counts := s.CountVerdicts()
	var modalVerdict verdict.Verdict
	for _, v := range verdict.All {
		if counts[v] >= counts[modalVerdict] {
			modalVerdict = v
		}
	}
	modalSamples := slices.DeleteFunc(slices.Clone(s.Samples), func(run runner.Sample) bool { return run.Verdict != modalVerdict })
	distances := make([]float64, len(s.Samples))
	for _, path := range []string{metrics.Succeeded, metrics.PeakSimultaneous, metrics.Attempts, metrics.FinishedMs, metrics.RecoveryMs} {
		f := summary.SummarizeValues(s.ListColumn(modalSamples, path))
		for run, value := range s.ListValues(path) {
			if d := math.Abs(value-float64(f.Median)) / float64(f.Max-f.Min); !math.IsNaN(d) {
				distances[run] += d
			}
			if s.Samples[run].Verdict != modalVerdict {
				distances[run] = math.Inf(1)
			}
		}
	}
	if detailedDistances := distances[:min(detailedRunCount, len(distances))]; s.hasLargeRuns() && !math.IsInf(slices.Min(detailedDistances), 1) {
		distances = detailedDistances
	}
	return slices.Index(distances, slices.Min(distances))
}
