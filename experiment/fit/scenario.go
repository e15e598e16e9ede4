package fit

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/engine/quantile"
	"example.com/retrystorm/internal/format/plaintext"
	"example.com/retrystorm/internal/format/units"
	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/sim"
)

const scenarioHeader = `# Written by simulate fit, from %s.
# A measured value is read from the files, and an inferred one is worked out from them.
# An assumed one is a placeholder: replace it if you know better.
name: fitted
runs: 5
`

const scenarioFooter = `# assumed: clients that never retry. Put your own retry settings here
strategies:
  no-retries: {attempts: 1}
# To rehearse an outage, add this under service:
#   incidents: [{at: 10s, for: 5s, capacity: 0}]
`

// renderScenario sets r.Scenario from values, and returns the parsed config. Values of one section must be adjacent, and key
// segments must not contain dots.
func (r *Result) renderScenario(values []Value) (*sim.Config, error) {
	var text strings.Builder
	var names []string
	for _, s := range r.Sources {
		names = append(names, s.Name)
	}
	fmt.Fprintf(&text, scenarioHeader, sanitizeComment(input.FormatList(names, "and")))
	var open []string
	for _, v := range values {
		path := strings.Split(v.Key, ".")
		depth := len(path) - 1
		for i := range depth {
			if i >= len(open) || !slices.Equal(open[:i+1], path[:i+1]) {
				fmt.Fprintf(&text, "%s%s:\n", formatIndent(i), path[i])
			}
		}
		open = path[:depth]
		fmt.Fprintf(&text, "%s# %s: %s\n", formatIndent(depth), v.Basis, sanitizeComment(v.Reason))
		if _, err := strconv.Atoi(path[depth]); err == nil {
			fmt.Fprintf(&text, "%s- %s\n", formatIndent(depth), v.Text)
		} else {
			fmt.Fprintf(&text, "%s%s: %s\n", formatIndent(depth), path[depth], v.Text)
		}
	}
	r.Values = values
	r.Scenario = text.String() + scenarioFooter
	sc, err := scenarios.Parse("the fitted scenario", []byte(r.Scenario), scenarios.Options{})
	if err != nil {
		return nil, err
	}
	return &sc.Config, nil
}

func formatIndent(depth int) string { return strings.Repeat("  ", depth) }

// sanitizeComment returns text as one printable line for a YAML comment.
func sanitizeComment(text string) string {
	return strings.Join(strings.FieldsFunc(plaintext.SanitizeLine(text), func(r rune) bool { return r == ' ' || !strconv.IsPrint(r) }), " ")
}

// roundToSignificantDigits rounds v to four significant digits.
func roundToSignificantDigits(v float64) float64 {
	v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', 4, 64), 64)
	return v
}

func formatNumber(v float64) string {
	return strconv.FormatFloat(roundToSignificantDigits(v), 'f', -1, 64)
}

func formatCount(n float64) string { return units.Count.Format(math.Round(n)) }

func roundDuration(d time.Duration) time.Duration {
	return time.Duration(roundToSignificantDigits(float64(d)))
}

// formatRoundedDuration formats d for YAML with four significant digits. Unlike schema.FormatDuration, it uses only ms and s,
// so that the percentiles of one distribution have comparable units.
func formatRoundedDuration(d time.Duration) string {
	if d >= time.Second {
		return formatNumber(d.Seconds()) + "s"
	}
	return formatNumber(sim.Milliseconds(d)) + "ms"
}

// formatDistribution returns the YAML for a distribution with points and mean (0 if unknown). If points is too short or
// inconsistent with mean, the distribution is exponential and hasQuantiles is false.
func formatDistribution(mean time.Duration, points []quantile.Point) (text string, hasQuantiles bool) {
	mean = roundDuration(mean)
	points = slices.Clone(points)
	for i := range points {
		points[i].Time = roundDuration(points[i].Time)
	}
	exponential := "{dist: exponential, mean: " + formatRoundedDuration(mean) + "}"
	switch last := len(points) - 1; {
	case last < 1:
		return exponential, false
	case points[last].Time == 0 || mean > 0 && points[0].Probability == 0 && points[last].Probability == 1 && points[last].Time-points[0].Time <= mean/100:
		return formatRoundedDuration(mean), true
	}
	if _, err := quantile.New(points, mean); err != nil {
		return exponential, false
	}
	var fields, others []string
	if mean > 0 {
		fields = append(fields, "mean: "+formatRoundedDuration(mean))
	}
	for _, p := range points {
		if name := p.FindKey(); name != "" {
			fields = append(fields, name+": "+formatRoundedDuration(p.Time))
		} else {
			others = append(others, fmt.Sprintf("[%s, %s]", strconv.FormatFloat(p.Probability, 'f', -1, 64), formatRoundedDuration(p.Time)))
		}
	}
	if len(others) > 0 {
		fields = append(fields, "quantiles: ["+strings.Join(others, ", ")+"]")
	}
	return "{" + strings.Join(fields, ", ") + "}", true
}
