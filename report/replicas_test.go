package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"example.com/retrystorm/report/chart"
	"example.com/retrystorm/report/doc"
)

// replicaOutageScenario has an incident in which 33% of the replicas refuse every attempt from 10 s to 20 s.
const replicaOutageScenario = `
duration: 40s
runs: 1
clients: {arrival: poisson, rate: 1200}
service:
  replicas: 6
  workers: 10
  time: 5ms
  incidents: [{at: 10s, for: 10s, refuse: 1, replicas: 33%}]
strategies: [none]
`

// listStripsAtTime returns the names of the strips that cover row at time at.
func listStripsAtTime(p chart.Panel, row int, at float64) (names []string) {
	for _, s := range p.Series {
		for i, y := range s.Y {
			if y == float64(row) && s.Low[i] <= at && at < s.High[i] {
				names = append(names, s.Name)
			}
		}
	}
	return names
}

func TestReplicasChartShowsLoadAndState(t *testing.T) {
	d := Comparison(runScenario(t, replicaOutageScenario, "service.incidents.0.refuse=0", "service.incidents.0.errors=1", "service.balancer={eject: {after: 3, for: 10s}}"))
	replicas := d.Charts()[0]
	if replicas.Name != "replicas" || len(replicas.Y.Categories) != 6 || !strings.HasPrefix(replicas.Panels[0].Note, "at worst 4 of 6 up") {
		t.Fatalf("got first chart %s (%s), expected replicas with 6 rows and 4 up at worst", replicas.Name, replicas.Alt)
	}
	p := replicas.Panels[0]
	getLevelName := func(i int) string { return p.Series[i].Name }
	for _, test := range []struct {
		row      int
		at       float64
		expected []string
	}{
		{0, 5e3, []string{getLevelName(2)}},             // 200/s, the median load
		{0, 15e3, []string{getLevelName(0), "Ejected"}}, // 0/s
		{5, 15e3, []string{getLevelName(3)}},            // 300/s
		{1, 30e3, []string{getLevelName(2)}},
	} {
		if got := listStripsAtTime(p, test.row, test.at); !slices.Equal(got, test.expected) {
			t.Errorf("row %d at %v ms: got %q, expected %q", test.row, test.at, got, test.expected)
		}
	}
}

func TestRollingIncidentIsStaggeredAcrossRows(t *testing.T) {
	p := findChart(Comparison(runScenario(t, replicaOutageScenario, "service.incidents=[{at: 10s, for: 5s, slowdown: 2, replicas: 3, stagger: 5s}]")), "replicas").Panels[0]
	for row := range 6 {
		for _, at := range []float64{7e3, 12e3, 17e3, 22e3, 27e3} {
			expected := row < 3 && at == 12e3+5e3*float64(row)
			if got := slices.Contains(listStripsAtTime(p, row, at), "In an incident"); got != expected {
				t.Errorf("row %d at %v ms: got incident strip %v, expected %v", row, at, got, expected)
			}
		}
	}
}

func TestReplicaStateNoteUsesReplicaCountAtMinAvailability(t *testing.T) {
	d := Comparison(runScenario(t, replicaOutageScenario, "changes=[{at: 30s, set: {service.replicas: 12}}]"))
	if note := findChart(d, "rotation").Panels[0].Note; note != "at worst 4 of 6 up" {
		t.Errorf("got note %q, expected 4 of 6 up", note)
	}
}

func TestReplicasChartAggregatesRowsAtHighReplicaCount(t *testing.T) {
	d := Comparison(runScenario(t, replicaOutageScenario, "service.replicas=1000"))
	replicas := findChart(d, "replicas")
	rows := replicas.Y.Categories
	if len(rows) > 24 || !strings.HasPrefix(rows[0], "1–") || !strings.HasSuffix(rows[len(rows)-1], "–1000") {
		t.Errorf("got rows %q, expected at most 24 that cover 1 to 1000", rows)
	}
	p := replicas.Panels[0]
	if first, last := listStripsAtTime(p, 0, 15e3), listStripsAtTime(p, len(rows)-1, 15e3); len(first) != 2 || first[1] != "Down" || len(last) != 1 {
		t.Errorf("got strips %q in the first row and %q in the last, expected Down in the first only", first, last)
	}
	if down := findMaxValue(findSeries(t, findChart(d, "rotation").Panels[0], "Down").Y); down != 330 {
		t.Errorf("got %v replicas down, expected 330", down)
	}
	if size := len(renderDocument(t, d, doc.HTML)); size > 1.5e6 {
		t.Errorf("got page size %d bytes, expected at most 1.5 MB", size)
	}
}

const timedChangeScenario = `
duration: 40s
runs: 1
clients: {arrival: poisson, rate: 50}
service: {workers: 2, time: 10ms}
changes:
  - {at: 5s, flush: service}
  - {at: 10s, over: 10s, set: {service.workers: 4}}
strategies:
  shared: {}
  own: {set: {changes: [{at: 5s, flush: service}, {at: 30s, set: {policy.timeout: 2s}}]}}
`

func TestChartsIncludeMarkerPerTimedChange(t *testing.T) {
	d := Comparison(runScenario(t, timedChangeScenario))
	formatMarkers := func(p chart.Panel) string {
		var all []string
		for _, rule := range p.Rules {
			all = append(all, strings.TrimSpace(fmt.Sprint(rule.At/1000, " ", rule.Label)))
		}
		slices.Sort(all)
		return strings.Join(all, ", ")
	}
	for _, name := range []string{"load", "latency"} {
		for i, expected := range []string{"10 ramp, 20 workers 4, 5 flush", "30 timeout 2 s, 5 flush"} {
			if got := formatMarkers(findChart(d, name).Panels[i]); got != expected {
				t.Errorf("%s, panel %d: got %s, expected %s", name, i, got, expected)
			}
		}
	}
	if got, expected := formatMarkers(findChart(d, "successes").Panels[0]), "5 flush"; got != expected {
		t.Errorf("got marks %s, expected the shared marks %s", got, expected)
	}
	if got := findChart(d, "successes").Panels[0].Series[3].X; !slices.Equal(got, []float64{30e3}) {
		t.Errorf("own: got marks at %v ms, expected 30000", got)
	}
	text := strings.Join(strings.Fields(renderDocument(t, d, doc.Text)), " ")
	for _, expected := range []string{"at 10 s, ramp service.workers to 4 over 10 s", "at 30 s, set policy.timeout to 2 s"} {
		if !strings.Contains(text, expected) {
			t.Errorf("expected %q in %s", expected, text)
		}
	}
}

func TestCapacityIntegralMatchesSaturatedThroughput(t *testing.T) {
	const saturated = `
duration: 30s
runs: 1
clients: {arrival: poisson, rate: 2000}
service: {workers: 10, time: 50ms, queue: 50}
strategies: [none]
`
	for _, settings := range [][]string{
		{},
		{"service.incidents=[{at: 0s, for: 5s, refuse: 1, capacity: 0, recover: 10s}]"},
		{"service.incidents=[{at: 5s, for: 20s, refuse: 0.5}]"},
		{"service.incidents=[{at: 5s, for: 10s, slowdown: 3, recover: 5s}]"},
		{"service.replicas=3", "service.incidents=[{at: 5s, for: 10s, capacity: 0, replicas: 1}]"},
		{"service.rate_limit={rate: 100, burst: 5}"},
		{"service.workers=unlimited", "service.cores=4", "service.time=5ms", "service.rate_limit={rate: 900, burst: 5}"},
		{"changes=[{at: 10s, over: 10s, set: {service.workers: 30}}]"},
	} {
		r := runScenario(t, saturated, settings...)
		load := findChart(Comparison(r), "load")
		f := newComparison(r).newAttemptFrame()
		timeline := r.Strategies[0].Timeline
		finished := sumValues(f.clipSeries(timeline, timeline.Services[0].Useful)) + sumValues(f.clipSeries(timeline, timeline.Services[0].Wasted))
		if drawn := findSeries(t, load.Panels[0], capacityName); math.Abs(integrateSeries(drawn)/finished-1) > 0.02 {
			t.Errorf("%q: got capacity integral %.0f, expected %v within 2%%", settings, integrateSeries(drawn), finished)
		}
	}
}
