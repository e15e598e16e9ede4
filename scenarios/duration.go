package scenarios

import (
	"cmp"
	"time"

	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/sim"
)

// baseDuration is the default duration, and the time added after an event that extends the run.
var baseDuration = sim.DefaultConfig().Duration

// resolveDuration sets cfg.Duration, if top omits it, to the time span of the traffic file, or else to a value that includes
// all scheduled events.
func (r *reader) resolveDuration(top schema.Location, cfg *sim.Config) {
	given := top.Get("duration").IsPresent()
	switch {
	case r.span == 0 && !given:
		r.defaultDuration = max(r.defaultDuration, computeRequiredDuration(cfg))
		cfg.Duration = r.defaultDuration
	case !given:
		cfg.Duration = r.span
	case r.span > 0 && cfg.Duration > r.span:
		r.addNote("duration (%s) is longer than the traffic file (%s), so its last rate applies until the end",
			schema.FormatDuration(cfg.Duration), schema.FormatDuration(r.span))
	case cfg.Duration < r.span:
		r.addNote("duration (%s) is shorter than the traffic file (%s), so the rest of the file is not run",
			schema.FormatDuration(cfg.Duration), schema.FormatDuration(r.span))
	}
}

// computeRequiredDuration returns baseDuration plus the latest end time of any event in cfg that starts at or after
// baseDuration.
func computeRequiredDuration(cfg *sim.Config) time.Duration {
	var last time.Duration
	includeEvent := func(from, to time.Duration) {
		if from >= baseDuration {
			last = max(last, to)
		}
	}
	for _, g := range listGroups(schema.Location{}, cfg) {
		includeEvent(g.Start, g.Start+g.Spread)
		if end := computeRampUpEnd(g.Clients); end > baseDuration {
			includeEvent(end, end)
		}
		if len(g.Rate) > 0 {
			includeEvent(findPeakStep(g.Rate, sim.MaxDuration).From, g.Rate[len(g.Rate)-1].From)
		}
	}
	for _, s := range cfg.Services() {
		for _, in := range s.Incidents {
			start := in.At + time.Duration(min(computeTotalStagger(&in, s.Replicas), float64(sim.MaxDuration)))
			includeEvent(start, start+in.For+in.Recover)
		}
	}
	for _, change := range cfg.Changes {
		includeEvent(change.At, change.At+change.Over)
	}
	return min(last+baseDuration, sim.MaxDuration)
}

// computeRampUpEnd returns the start time of the last client in g. For periodic clients with Spread <= Every it returns
// g.Start, since their rate is constant from that time.
func computeRampUpEnd(g *sim.Clients) time.Duration {
	if g.Arrival == sim.Periodic && g.Spread <= g.Every {
		return g.Start
	}
	return g.Start + g.Spread
}

// findPeakStep returns the first step of rate with the maximum PerSecond among those with From < before.
func findPeakStep(rate sim.Rate, before time.Duration) (peak sim.Step) {
	for _, step := range rate {
		if step.From < before && step.PerSecond > peak.PerSecond {
			peak = step
		}
	}
	return peak
}

// checkDuration rejects a duration that ends before all clients of g start, or before its peak rate.
func (r *reader) checkDuration(g group, duration time.Duration) error {
	durationText := schema.FormatDuration(duration)
	if g.Start >= duration {
		return g.at.Get("start").Errorf("is %s, expected a value below duration (%s), or the group would never begin: raise duration",
			schema.FormatDuration(g.Start), durationText)
	}
	if end := computeRampUpEnd(g.Clients); end > duration {
		return r.downgradeLegacyError(g.at.Get("spread").Errorf("ends at %s, which is after duration (%s), so some clients never begin: raise duration to at least %[1]s",
			schema.FormatDuration(end), durationText))
	}
	simulatedPeak := findPeakStep(g.Rate, duration)
	peak := findPeakStep(g.Rate, sim.MaxDuration+1)
	if peak == simulatedPeak {
		return nil
	}
	at := g.at.Get("rate")
	span := schema.FormatDuration(max(r.span, g.Rate[len(g.Rate)-1].From))
	advice := "Its steps span " + span + ": raise duration, or remove the later steps"
	if at.Get("file").IsPresent() {
		advice = "The file spans " + span + ": remove duration to run all of it, or select a time range with from and to, as in {file: " +
			at.Get("file").Text() + ", to: " + durationText + "}"
	}
	return r.downgradeLegacyError(at.Errorf("peaks at %s/s at %s, but duration is %s, so the simulated rate never exceeds %s/s. %s",
		units.Count.Format(peak.PerSecond), schema.FormatDuration(peak.From), durationText, units.Count.Format(simulatedPeak.PerSecond), advice))
}

// addLateStartNote adds a note for the incident or change at if start >= duration, after which no requests arrive.
func (r *reader) addLateStartNote(at schema.Location, start, duration time.Duration) {
	if start >= duration {
		r.addNote("%s begins at %s, when requests have stopped: raise duration", at.Path, schema.FormatDuration(start))
	}
}

// computeTotalStagger returns the offset in nanoseconds between the start times of in on the first and last affected replicas.
// replicas is the replica count of the service.
func computeTotalStagger(in *sim.Incident, replicas int) float64 {
	return float64(in.Stagger) * float64(cmp.Or(in.Replicas.CountReplicas(replicas), 1)-1)
}
