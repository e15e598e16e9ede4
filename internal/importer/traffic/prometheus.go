package traffic

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"example.com/retrystorm/internal/importer/prometheus"
)

type rawSeries = prometheus.Series[json.RawMessage]

const replyAdvice = "save the complete response of the Prometheus endpoint /api/v1/query_range"

func readPrometheusReply(text, column string) (*recording, error) {
	if err := checkCellCount(strings.Count(text, ",")); err != nil {
		return nil, err
	}
	all, err := decodeMatrix(text)
	if err != nil {
		return nil, err
	}
	names := make([]string, len(all))
	for i, s := range all {
		names[i] = formatSeriesName(s)
	}
	chosen, err := selectSeries(names, column)
	if err != nil {
		return nil, err
	}
	rec := &recording{name: names[chosen], heading: all[chosen].Metric["__name__"], zoned: true, commaSeparated: true}
	var pairs []prometheus.Sample
	if json.Unmarshal(all[chosen].Values, &pairs) != nil {
		return nil, newLineError(0, "%q has no list of [time, value] pairs: query a rate, as in sum(rate(NAME[1m]))", rec.name)
	}
	for i, pair := range pairs {
		at, isTime := parseUnixTime(pair.FormatTime())
		value := strings.TrimSpace(pair.FormatValue())
		if value == "-0" {
			value = "0"
		}
		if !isTime {
			return nil, newLineError(0, "sample %d of %q has the timestamp %.40s, expected a Unix time", i+1, rec.name, pair[0])
		}
		if !isValidSampleValue(value) {
			return nil, newLineError(0, "sample %d of %q has the value %.40s, expected a finite number of at least 0", i+1, rec.name, pair[1])
		}
		rec.samples = append(rec.samples, sample{at: at, text: value})
	}
	return rec, nil
}

// decodeMatrix returns the series of a range query reply, or an error that identifies the content of text.
func decodeMatrix(text string) ([]rawSeries, error) {
	var r prometheus.Reply[json.RawMessage]
	err := json.Unmarshal([]byte(text), &r)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, newLineError(1+strings.Count(text[:syntax.Offset], "\n"), "this is not valid JSON (%v): %s", err, replyAdvice)
	}
	var all []rawSeries
	switch kind := strings.ToLower(strings.TrimSpace(r.Data.ResultType)); {
	case r.Error != "" || strings.EqualFold(r.Status, "error"):
		return nil, newLineError(0, "Prometheus returned an error, %.300q: correct the query and export again", r.Error)
	case kind == "vector" || kind == "scalar" || kind == "string":
		return nil, newLineError(0, "data.resultType is %s (an instant query), expected matrix: %s", kind, replyAdvice)
	case err != nil || kind != "matrix" || json.Unmarshal(r.Data.Result, &all) != nil:
		return nil, newLineError(0, "this JSON has no data.result whose resultType is matrix: %s", replyAdvice)
	case len(all) == 0:
		return nil, newLineError(0, "data.result contains no series, expected at least 1: check the label selector and time range of the query")
	}
	return all, nil
}

// formatSeriesName formats s.Metric in Prometheus notation: up{job="api"}.
func formatSeriesName(s rawSeries) string {
	var labels []string
	for _, label := range slices.Sorted(maps.Keys(s.Metric)) {
		if label != "__name__" {
			labels = append(labels, fmt.Sprintf("%s=%q", label, s.Metric[label]))
		}
	}
	return s.Metric["__name__"] + "{" + strings.Join(labels, ", ") + "}"
}

func isValidSampleValue(text string) bool {
	v, err := strconv.ParseFloat(text, 64)
	return text != "" && isMissingValue(text) || err == nil && v >= 0 && !math.IsInf(v, 0)
}
