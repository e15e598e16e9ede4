package report

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"example.com/retrystorm/internal/engine/timeseries"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/format/round"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/report/block"
	"example.com/retrystorm/report/chart"
	"example.com/retrystorm/sim"
)

// maxReplicaSteps is the max step count of the replicas chart.
const maxReplicaSteps = 120

// sumUnavailableReplicas sums the ejected and down replica counts over all steps of s.
func sumUnavailableReplicas(s *timeseries.ServiceTimeline) (total float64) {
	for _, row := range s.Replicas {
		total += sumValues(row.Ejected) + sumValues(row.Down)
	}
	return total
}

// hasUnavailableReplicas reports whether a replica of any service was ejected or down during the typical run.
func (e strategyResult) hasUnavailableReplicas() bool {
	return e.Timeline != nil && slices.ContainsFunc(e.Timeline.Services, func(s timeseries.ServiceTimeline) bool { return sumUnavailableReplicas(&s) > 0 })
}

// selectReplicatedService returns the replicated service with the max unavailable replica time, or "" if no service has
// replicas.
func (c *comparison) selectReplicatedService() (name string) {
	maxUnavailable := -1.0
	for _, e := range c.results {
		for _, s := range e.Timeline.Services {
			if lost := sumUnavailableReplicas(&s); len(s.Replicas) > 0 && lost > maxUnavailable {
				name, maxUnavailable = s.Name, lost
			}
		}
	}
	return name
}

// listReplicaRows returns the replica timelines of service in the typical run, or nil if it has one replica.
func (e strategyResult) listReplicaRows(service string) []timeseries.ReplicaTimeline {
	for _, s := range e.Timeline.Services {
		if s.Name == service {
			// Trim the rows of replicas that the autoscaler never started.
			rows := s.Replicas
			for len(rows) > 1 && isRowEmpty(rows[len(rows)-1]) {
				rows = rows[:len(rows)-1]
			}
			return rows
		}
	}
	return nil
}

func isRowEmpty(r timeseries.ReplicaTimeline) bool {
	return sumValues(r.Up)+sumValues(r.Ejected)+sumValues(r.Down) == 0
}

func (c *comparison) buildReplicaBlocks() []block.Block {
	if !c.hasTimelines() {
		return nil
	}
	service := c.selectReplicatedService()
	if service == "" {
		return nil
	}
	selected := c.filterStrategies(func(e strategyResult) bool { return len(e.listReplicaRows(service)) > 0 })
	return buildChartBlocks(selected.buildReplicasChart(service), selected.buildReplicaStateChart(service))
}

// replicaRow contains the per-step values of one chart row. load, ejected and down are NaN while the row has no replicas.
type replicaRow struct {
	load          []float64 // attempts per second per replica
	ejected, down []float64 // fractions of the row's replicas
	affected      []float64 // fraction of the row's replicas in an incident
}

// computeIncidentFractions returns the fraction of the replicas of r that are in an incident at the midpoint of each step.
func (f frame) computeIncidentFractions(s *sim.Service, r *timeseries.ReplicaTimeline) []float64 {
	fractions := make([]float64, len(f.edges)-1)
	for _, in := range s.Incidents {
		affectedCount := r.Count
		if in.Replicas != (sim.ReplicaSubset{}) {
			affectedCount = min(affectedCount, in.Replicas.CountReplicas(s.Replicas)-r.First)
		}
		for step := range fractions {
			since := (f.edges[step]+f.edges[step+1])/2 - sim.Milliseconds(in.At)
			count := 0
			for i := range affectedCount {
				start := float64(r.First+i) * sim.Milliseconds(in.Stagger)
				if since >= start && since < start+sim.Milliseconds(in.For) {
					count++
				}
			}
			fractions[step] = max(fractions[step], float64(count)/float64(r.Count))
		}
	}
	return fractions
}

func (f frame) newReplicaRow(t *timeseries.Timeline, s *sim.Service, r *timeseries.ReplicaTimeline) replicaRow {
	row := replicaRow{load: f.computeRates(t, r.Arrived), ejected: f.computeMeans(t, r.Ejected), down: f.computeMeans(t, r.Down), affected: f.computeIncidentFractions(s, r)}
	for i, up := range f.computeMeans(t, r.Up) {
		replicas := up + row.ejected[i] + row.down[i]
		if replicas == 0 {
			replicas = math.NaN()
		}
		row.load[i] /= replicas
		row.ejected[i] /= replicas
		row.down[i] /= replicas
	}
	return row
}

// computeLoadBounds returns the boundaries that divide loads into [chart.Levels]. The median load is at the centre of a level,
// so that noise does not change the colour.
func computeLoadBounds(loads []float64) (bounds []float64) {
	loads = slices.DeleteFunc(loads, func(load float64) bool { return load == 0 || math.IsNaN(load) })
	slices.Sort(loads)
	median := 1.0
	if len(loads) > 0 {
		median = loads[len(loads)/2]
	}
	for _, times := range []float64{0.3, 0.75, 1.25, 2} {
		bounds = append(bounds, round.ToSignificantDigits(times*median, 2))
	}
	return bounds
}

func formatLoadLevel(bounds []float64, level int) string {
	switch level {
	case 0:
		return "under " + units.PerSecond.Format(bounds[0])
	case len(bounds):
		return units.PerSecond.Format(bounds[level-1]) + " or more"
	}
	return units.Count.Format(bounds[level-1]) + "–" + units.PerSecond.Format(bounds[level])
}

// addStrip adds a strip at (row, step) to s, or extends the previous strip if it is adjacent.
func (f frame) addStrip(s *chart.Series, row, step int) {
	from, to := f.edges[step], f.edges[step+1]
	if last := len(s.Y) - 1; last >= 0 && s.Y[last] == float64(row) && s.High[last] == from {
		s.High[last] = to
		return
	}
	s.X = append(s.X, from)
	s.Y = append(s.Y, float64(row))
	s.Low = append(s.Low, from)
	s.High = append(s.High, to)
}

func (f frame) buildLoadStrips(rows []replicaRow, bounds []float64) []chart.Series {
	series := make([]chart.Series, len(chart.Levels))
	for level, color := range chart.Levels {
		series[level] = chart.Series{Name: formatLoadLevel(bounds, level), Kind: chart.Strips, Color: color}
	}
	for i, row := range rows {
		for step, load := range row.load {
			if !math.IsNaN(load) {
				level, _ := slices.BinarySearch(bounds, math.Nextafter(load, math.Inf(1)))
				f.addStrip(&series[level], i, step)
			}
		}
	}
	return series
}

// buildStateStrips returns strips for each of rows, with a thickness proportional to getFraction. They are thinner than the
// load strips below them, since a replica that is down may receive attempts.
func (f frame) buildStateStrips(rows []replicaRow, name string, color chart.Color, getFraction func(row replicaRow, step int) float64) []chart.Series {
	const maxThickness, grades = 0.48, 4
	series := make([]chart.Series, grades)
	for grade := range series {
		series[grade] = chart.Series{Name: name, Kind: chart.Strips, Color: color, Size: maxThickness * float64(grade+1) / grades}
	}
	for i, row := range rows {
		for step := range row.load {
			if s := getFraction(row, step); s > 0 && !math.IsNaN(row.load[step]) {
				grade := min(max(int(math.Round(s*grades)), 1), grades)
				f.addStrip(&series[grade-1], i, step)
			}
		}
	}
	return series
}

func formatReplicaRange(r timeseries.ReplicaTimeline) string {
	if r.Count == 1 {
		return fmt.Sprint(r.First + 1)
	}
	return fmt.Sprintf("%d–%d", r.First+1, r.First+r.Count)
}

// buildReplicasChart plots the load and state of each replica of service. Above maxReplicaRows replicas, each row aggregates a
// range of replicas.
func (c *comparison) buildReplicasChart(service string) *chart.Chart {
	first := c.results[0]
	perRow := first.getMean(metrics.Attempts) / float64(len(first.listReplicaRows(service)))
	f := c.newFrame(0, c.newRunFrame().getEnd(), computeLowNoiseStepCount(perRow, maxReplicaSteps))
	rows := map[string][]replicaRow{}
	var loads []float64
	grouped := false
	for _, e := range c.results {
		services := e.config.Services()
		config := &services[slices.IndexFunc(services, func(s sim.Dependency) bool { return s.Name == service })].Service
		for _, r := range e.listReplicaRows(service) {
			row := f.newReplicaRow(e.Timeline, config, &r)
			rows[e.Name] = append(rows[e.Name], row)
			loads = append(loads, row.load...)
			grouped = grouped || r.Count > 1
		}
	}
	bounds := computeLoadBounds(loads)
	ch := &chart.Chart{
		Name: "replicas", Title: "Load and state of each replica" + formatServiceSuffix(service),
		Caption: "A row is one replica in a typical run, shaded by the attempts that it gets each second.",
		Y:       chart.Axis{Title: "replica"},
	}
	if grouped {
		ch.Caption = "A row is a group of replicas in a typical run, shaded by the attempts that each gets in a second."
	}
	ch.Caption += " The share served is over all runs."
	if c.anyStrategyMatches(strategyResult.hasUnavailableReplicas) {
		ch.Caption += " A thin stripe holds for only part of the row, the step or the clients."
	}
	c.addTimePanels(f, ch, func(e strategyResult) (string, []chart.Series) {
		served := units.Fraction.Format(e.getMean(metrics.SuccessRate))
		return f.countReplicaStates(e, service).formatNote() + " · " + served + " served", slices.Concat(
			f.buildLoadStrips(rows[e.Name], bounds),
			f.buildStateStrips(rows[e.Name], "In an incident", chart.Purple, func(row replicaRow, step int) float64 {
				if row.affected[step] <= row.ejected[step]+row.down[step] {
					return 0 // the Ejected and Down strips would cover this strip
				}
				return row.affected[step]
			}),
			f.buildStateStrips(rows[e.Name], "Ejected", chart.Orange, func(row replicaRow, step int) float64 {
				if row.ejected[step] == 0 {
					return 0
				}
				return row.ejected[step] + row.down[step] // the Down strip is drawn over the centre of this strip
			}),
			f.buildStateStrips(rows[e.Name], "Down", chart.Red, func(row replicaRow, step int) float64 { return row.down[step] }),
		)
	})
	for i, e := range c.results {
		ch.Panels[i].Spans = nil // the load strips would cover the spans
		for _, r := range e.listReplicaRows(service) {
			ch.Panels[i].Rows = append(ch.Panels[i].Rows, formatReplicaRange(r))
		}
		if len(ch.Panels[i].Rows) > len(ch.Y.Categories) {
			ch.Y.Categories = ch.Panels[i].Rows
		}
	}
	return ch
}

func formatServiceSuffix(name string) string {
	if name == sim.ServiceName {
		return ""
	}
	return " of " + name
}

// replicaStateCounts contains the number of a service's replicas in each state.
type replicaStateCounts struct {
	up, ejected, down []float64 // mean per frame step
	minUp, maxTotal   float64   // over all timeline steps within the frame
	totalAtMinUp      float64   // replica count at the step that has minUp
	hasUnavailable    bool
}

func (f frame) countReplicaStates(e strategyResult, service string) replicaStateCounts {
	t := e.Timeline
	up := make([]float64, len(t.First))
	ejected := make([]float64, len(t.First))
	down := make([]float64, len(t.First))
	for _, row := range e.listReplicaRows(service) {
		floats.Add(up, row.Up)
		floats.Add(ejected, row.Ejected)
		floats.Add(down, row.Down)
	}
	r := replicaStateCounts{up: f.computeMeans(t, up), ejected: f.computeMeans(t, ejected), down: f.computeMeans(t, down), minUp: math.Inf(1)}
	for i := range f.clipSeries(t, up) {
		all := up[i] + ejected[i] + down[i]
		if up[i] < r.minUp {
			r.minUp = up[i]
			r.totalAtMinUp = all
		}
		r.maxTotal = max(r.maxTotal, all)
		r.hasUnavailable = r.hasUnavailable || ejected[i]+down[i] > 0
	}
	return r
}

func (r replicaStateCounts) formatNote() string {
	total := units.Count.Format(math.Round(r.maxTotal))
	switch {
	case r.hasUnavailable:
		return "at worst " + units.Count.Format(r.minUp) + " of " + units.Count.Format(math.Round(r.totalAtMinUp)) + " up"
	case r.minUp < r.maxTotal:
		return units.Count.Format(r.minUp) + " to " + total + " replicas, all up"
	}
	return "all " + total + " up throughout"
}

// buildReplicaStateChart plots the replica count of service in each state. It returns nil if the counts are constant.
func (c *comparison) buildReplicaStateChart(service string) *chart.Chart {
	f := c.newRunFrame()
	changes := false
	ch := c.addTimePanels(f, &chart.Chart{
		Name: "rotation", Title: "Replicas" + formatServiceSuffix(service) + " in rotation", Height: shortPanelHeight,
		Caption: "How many are up, ejected or down in a typical run. One that only some clients have ejected counts in part.",
		Y:       chart.Axis{Title: "replicas", Unit: units.Count},
	}, func(e strategyResult) (string, []chart.Series) {
		r := f.countReplicaStates(e, service)
		changes = changes || r.hasUnavailable || r.minUp < r.maxTotal
		series := []chart.Series{f.newAreaSeries("Up", chart.Blue, r.up)}
		if findMaxValue(r.ejected) > 0 {
			series = append(series, f.newAreaSeries("Ejected", chart.Orange, r.ejected))
		}
		if findMaxValue(r.down) > 0 {
			series = append(series, f.newAreaSeries("Down", chart.Red, r.down))
		}
		return r.formatNote(), series
	})
	if !changes {
		return nil
	}
	return ch
}
