package runner

import (
	"context"
	"errors"
	"time"

	"example.com/retrystorm/internal/engine/timeseries"
	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/sim"
)

// simulator implements [verdict.Simulator] for one run of a trial. If err is set, the resulting [verdict.Judgement] is invalid.
type simulator struct {
	ctx   context.Context
	trial *Trial
	run   int
	err   error
}

var errContinuationDone = errors.New("continuation stopped: isDone returned true")

func (s *simulator) MeasureBaseline() (baseline *verdict.Baseline) {
	baseline, s.err = s.trial.measureBaseline(s.ctx)
	return baseline
}

func (s *simulator) Continue(cfg *sim.Config, isDone func(*timeseries.Readings) bool) {
	if s.err != nil {
		return
	}
	record, err := s.trial.simulateRun(s.ctx, cfg, s.run, sim.Options{
		ReadingSpan: 2 * s.trial.Config.Duration,
		Check: func(_ time.Duration, unfinished *sim.Record) error {
			if isDone(&unfinished.Readings) {
				return errContinuationDone
			}
			return nil
		},
	})
	// The original scenario is within the limits, so a LimitError only ends the continuation.
	_, exceedsLimit := errors.AsType[*sim.LimitError](err)
	switch {
	case err == nil:
		isDone(&record.Readings)
	case !exceedsLimit && !errors.Is(err, errContinuationDone):
		s.err = err
	}
}
