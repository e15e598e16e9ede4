package report

import (
	"fmt"
	"slices"
	"strings"

	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

// listScenarioProperties returns a short label for each scenario property, such as load and capacity. If strategies override a
// property, its label has the most frequent value and the suffix "(varies by strategy)".
func (c *comparison) listScenarioProperties() (properties []string) {
	for _, formatProperty := range []func(*sim.Config) string{formatClientLoad, formatBackgroundGroupCount, formatCapacity, formatServiceLimits, formatDependencyCount, formatIncidents, formatTimedChangeCount} {
		counts := map[string]int{}
		mostCommon := formatProperty(c.results[0].config)
		for _, e := range c.results {
			text := formatProperty(e.config)
			counts[text]++
			if counts[text] > counts[mostCommon] {
				mostCommon = text
			}
		}
		if mostCommon != "" && len(counts) > 1 {
			mostCommon += " (varies by strategy)"
		}
		if mostCommon != "" {
			properties = append(properties, mostCommon)
		}
	}
	return append(properties, c.formatRunCount()+" of each strategy")
}

func formatClientLoad(cfg *sim.Config) string {
	c := &cfg.Clients
	text := formatCount(c.Count, "client")
	if c.Reconnect {
		text += " reconnecting"
	}
	switch {
	case c.Arrival == sim.Poisson:
		text = formatArrivalRate(cfg)
	case c.Arrival == sim.Closed:
		text += " in a loop"
	case c.Arrival == sim.Periodic:
		text += " every " + units.FormatDuration(c.Every)
	case c.Spread > 0:
		text += " over " + units.FormatDuration(c.Spread)
	default:
		text += " at once"
	}
	if c.Start+c.Spread > cfg.Duration {
		text += ", cut off at " + units.FormatDuration(cfg.Duration)
	}
	if c.Start > 0 {
		text += ", from " + units.FormatDuration(c.Start) + " on"
	}
	switch {
	case c.Requests != strategies.Unlimited:
		return text + " for " + formatCount(c.Requests, "request")
	case c.Arrival != sim.Herd:
		return text + " for " + units.FormatDuration(cfg.Duration-c.Start)
	}
	return text
}

// formatArrivalRate formats the max arrival rate between cfg.Clients.Start and cfg.Duration.
func formatArrivalRate(cfg *sim.Config) string {
	rates := []float64{0} // before the first step
	for _, step := range cfg.Clients.Rate {
		if step.From <= cfg.Clients.Start {
			rates[0] = step.PerSecond
		} else if step.From < cfg.Duration {
			rates = append(rates, step.PerSecond)
		}
	}
	text := units.Count.Format(slices.Max(rates)) + " requests a second"
	if slices.Max(rates) == 1 {
		text = "1 request a second"
	}
	if slices.Min(rates) < slices.Max(rates) {
		return "up to " + text
	}
	return text
}

func formatBackgroundGroupCount(cfg *sim.Config) string {
	if len(cfg.Background) == 0 {
		return ""
	}
	return formatCount(len(cfg.Background), "background group")
}

func formatCapacity(cfg *sim.Config) string {
	s := &cfg.Service
	each := units.FormatDuration(s.Time.Mean) + " an attempt"
	var pool []string
	switch {
	case s.Throughput > 0:
		pool = []string{"throughput " + units.PerSecond.Format(s.Throughput)}
	case s.Workers != strategies.Unlimited:
		pool = []string{formatCount(s.Workers, "worker")}
	case s.Cores == 0:
		pool = []string{"unlimited workers"}
	}
	if s.Cores > 0 {
		pool = append(pool, formatCount(s.Cores, "core"))
		each = units.FormatDuration(s.Time.Mean) + " of CPU an attempt"
	}
	text := strings.Join(pool, " on ") + " at " + each
	if s.Replicas > 1 {
		return formatCount(s.Replicas, "replica") + ", each " + text
	}
	return text
}

// formatServiceLimits formats the limits and overload protections of cfg.Service as a comma-separated list.
func formatServiceLimits(cfg *sim.Config) string {
	s := &cfg.Service
	var all clauseList
	all.addClauseIf(s.Queue != strategies.Unlimited, "queue of %s", units.Count.Format(float64(s.Queue)))
	all.addClauseIf(s.Discipline != sim.FIFO, "%s", s.Discipline)
	all.addClauseIf(s.QueueTimeout > 0 && s.QueueTimeout != strategies.Forever, "queue timeout %s", formatExactDuration(s.QueueTimeout))
	all.addClauseIf(hasRedelivery(s), "visibility timeout %s", formatExactDuration(s.VisibilityTimeout))
	if limit := s.RateLimit; limit != nil {
		all.addClauseIf(limit.Per > 0, "quota of %s per %s", units.Count.Format(limit.Quota/limit.Cost), formatExactDuration(limit.Per))
		all.addClauseIf(limit.Per == 0, "rate limit %s", units.PerSecond.Format(limit.Rate/limit.Cost))
	}
	all.addClauseIf(s.Cancel, "cancellation")
	all.addClauseIf(s.Balancer != nil && s.Balancer.Eject != nil, "outlier ejection")
	all.addClauseIf(s.HealthCheck != nil, "health checks")
	all.addClauseIf(s.Autoscale != nil, "autoscaling")
	return strings.Join(all, ", ")
}

func hasRedelivery(s *sim.Service) bool {
	return s.VisibilityTimeout > 0 && s.VisibilityTimeout != strategies.Forever
}

func formatDependencyCount(cfg *sim.Config) string {
	if len(cfg.Dependencies) == 0 {
		return ""
	}
	return formatCount(len(cfg.Dependencies), "more service") + " behind it"
}

// formatIncidents formats the time range of the incidents in cfg and, if there is only one, the affected service and replicas.
func formatIncidents(cfg *sim.Config) string {
	var count int
	var name string
	from, to := sim.Milliseconds(cfg.Duration), 0.0
	for _, s := range cfg.Services() {
		for _, in := range s.Incidents {
			if in.At < cfg.Duration {
				count++
				name = formatIncidentName(&in, &s)
				from = min(from, sim.Milliseconds(in.At))
				to = max(to, computeIncidentEnd(&in, &s.Service))
			}
		}
	}
	start, end := units.Milliseconds.Format(from), units.Milliseconds.Format(to)
	lasts := cfg.Clients.Arrival != sim.Herd && cfg.Clients.Requests == strategies.Unlimited && to >= sim.Milliseconds(cfg.Duration)
	switch {
	case count == 0:
		return ""
	case count > 1:
		return fmt.Sprintf("%s between %s and %s", formatCount(count, "incident"), start, end)
	case lasts && from == 0:
		return name + " throughout"
	case lasts:
		return name + " from " + start + " on"
	case from == 0:
		return name + " for the first " + end
	}
	return fmt.Sprintf("%s from %s to %s", name, start, end)
}

func formatIncidentName(in *sim.Incident, s *sim.Dependency) string {
	text := "incident"
	if in.Stagger > 0 {
		text = "rolling incident"
	}
	if affectedCount := in.Replicas.CountReplicas(s.Replicas); affectedCount < s.Replicas {
		text += " on " + formatCount(affectedCount, "replica")
	}
	if s.Name != sim.ServiceName {
		text += " at " + s.Name
	}
	return text
}

func formatTimedChangeCount(cfg *sim.Config) string {
	if len(cfg.Changes) == 0 {
		return ""
	}
	return formatCount(len(cfg.Changes), "timed change")
}
