package traffic_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/importer/traffic"
	"example.com/retrystorm/sim"
)

// buildRate returns a sim.Rate with one step per element of values, at 30 s intervals.
func buildRate(values ...float64) (rate sim.Rate) {
	for i, v := range values {
		rate = append(rate, sim.Step{From: time.Duration(i) * 30 * time.Second, PerSecond: v})
	}
	return rate
}

// buildExport returns head and one row per value, 30 s apart. rowFormat is "TIME_LAYOUT|PRINTF_FORMAT".
func buildExport(head, rowFormat string, values ...string) string {
	at := time.Date(2025, 4, 7, 9, 0, 0, 0, time.UTC)
	layout, rest, _ := strings.Cut(rowFormat, "|")
	for i, v := range values {
		head += at.Add(time.Duration(i)*30*time.Second).Format(layout) + fmt.Sprintf(rest, v)
	}
	return head
}

const (
	head         = "Time,web\n"
	commaRow     = time.DateTime + "|,%s\n"
	semicolonRow = time.DateTime + "|;%s\n"
)

func buildDefaultExport(head, rowFormat string) string {
	return buildExport(head, rowFormat, "600", "2400", "90")
}

func buildMatrixReply(series ...string) string {
	return `{"status":"success","data":{"resultType":"matrix","result":[` + strings.Join(series, ",") + `]}}`
}

const webSeries = `{"metric":{"app":"web"},"values":[[1744016400.25,"600"],[1744016430.25,"2400"],[1744016460.25,"90"]]}`

var equivalentExports = func() map[string]string {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(buildDefaultExport("\"Time\"\t\"web\"\r\n", time.DateTime+"|\t%s\r\n"))
	return map[string]string{
		"clean":               buildDefaultExport(head, commaRow),
		"excel":               utf16,
		"bom and sep":         buildDefaultExport("\ufeffsep=;\r\n\"Time\";\"a,b\"\r\n", semicolonRow),
		"old Mac":             buildDefaultExport("Time,web\r", time.DateTime+"|,%s\r"),
		"no header":           buildDefaultExport("", commaRow),
		"title":               buildDefaultExport("Checkout traffic\nExported,2025-04-08 10:00:00\n\n"+head, commaRow),
		"group row":           buildDefaultExport("when,load\n"+head, commaRow),
		"numeric name":        buildDefaultExport("Time,200\n", commaRow),
		"blank rows":          buildDefaultExport(head, time.DateTime+"|, %s ,\n , ,\n\n"),
		"notes":               buildDefaultExport("Time,web,note\n", time.DateTime+"|,%s,fine\n"),
		"iso":                 buildDefaultExport(head, "2006-01-02T15:04:05.000Z|,%s\n"),
		"day first":           buildDefaultExport(head, "02.01.2006 15:04:05|,%s\n"),
		"either, on one day":  buildDefaultExport(head, "1/2/2006 3:04:05 PM|,%s\n"),
		"month name":          buildDefaultExport(head, "2 Jan 2006 15:04:05|,%s\n"),
		"clock":               buildDefaultExport(head, "15:04:05|,%s\n"),
		"date beside clock":   buildDefaultExport("Date,Time,web\n", "2006-01-02,15:04:05|,%s\n"),
		"zones":               head + "2025-04-07T09:00:00Z,600\n2025-04-07T11:00:30+02:00,2400\n2025-04-07T04:01:00-05:00,90",
		"newest first":        "web,Time\n90,1744016460000\n2400,1744016430000\n600,1744016400000\n",
		"epoch seconds":       head + "1744016400,600\n1744016430,2400\n1744016460,90\n",
		"elapsed":             head + "0s,600\n30 s,2400\n1m,90\n",
		"formatted":           buildExport(head, commaRow, "600 req/s", "2.40K req/s", "90 req/s"),
		"typed":               buildExport(head, commaRow, "0.0006M rps", "2.4 k OPS/S", "9e1 c/s"),
		"per minute":          buildExport(head, commaRow, "36K rpm", "144K opm", "5.4K req/m"),
		"unit in the name":    buildExport("Time,web (requests per minute)\n", commaRow, "36000", "144000", "5400"),
		"unit in its own row": buildExport(head+",rpm\n", commaRow, "36000", "144000", "5400"),
		"decimal comma":       buildExport("Time;web\n", semicolonRow, "600,0", "2.400,0", "90"),
		"scaled comma":        buildExport("Time;web\n", semicolonRow, "600", "2,400K", "90"),
		"thousands comma":     buildExport("Time;web\n", semicolonRow, "600.0", "2,400", "90"),
		"thousands space":     buildExport("Time;web\n", semicolonRow, "600", "2\u00a0400", "90"),
		"three decimals":      buildExport(head, commaRow, "600.000", "2400.000", "90.000"),
		"closing total":       buildDefaultExport(head, commaRow) + "Total,3090\n",
		"day numbers":         head + "45754.375,600\n45754.37535,2400\n45754.37569,90\n",
		"prometheus":          buildMatrixReply(webSeries),
	}
}()

func TestExportFormatsParseToEqualRates(t *testing.T) {
	for name, text := range equivalentExports {
		got, err := traffic.Read("f", []byte(text), traffic.Options{})
		if _, noUnit := errors.AsType[traffic.UnitError](err); noUnit {
			got, err = traffic.Read("f", []byte(text), traffic.Options{Per: time.Second})
		}
		if err != nil || !slices.Equal(got.Rate, buildRate(600, 2400, 90)) || got.Span != 90*time.Second {
			t.Errorf("%s: got %v and error %v, expected rates 600, 2400 and 90 over 90s", name, got, err)
		}
	}
}

func TestOptionsSelectAndScaleSeries(t *testing.T) {
	two := buildDefaultExport("Time,web,web-canary\n", time.DateTime+"|,%s,1\n")
	for _, c := range []struct {
		text     string
		opts     traffic.Options
		expected sim.Rate
		span     float64
	}{
		{two, traffic.Options{Column: "WEB", Per: time.Second}, buildRate(600, 2400, 90), 90},
		{two, traffic.Options{Column: "canary", Per: time.Second}, buildRate(1, 1, 1), 90},
		{buildMatrixReply(strings.ReplaceAll(webSeries, "web", "db"), webSeries), traffic.Options{Column: `app="web"`, Scale: 0.5, Per: time.Second}, buildRate(300, 1200, 45), 90},
		{buildDefaultExport(head, commaRow), traffic.Options{From: "30s", Per: time.Second}, buildRate(2400, 90), 60},
		{buildDefaultExport(head, commaRow), traffic.Options{From: "40s", To: "50s", Per: time.Second}, buildRate(2400), 10},
		{buildDefaultExport(head, commaRow), traffic.Options{To: "09:01", Per: time.Second}, buildRate(600, 2400), 60},
		{buildMatrixReply(webSeries), traffic.Options{From: "2025-04-07 09:00:00", To: "2025-04-07T11:01:00+02:00", Per: time.Second}, buildRate(600, 2400), 60},
		{buildDefaultExport(head, commaRow), traffic.Options{Per: 30 * time.Second}, buildRate(20, 80, 3), 90},
		{buildExport(head, commaRow, "1", "2", "3", "4", "5"), traffic.Options{Per: time.Second}, buildRate(1, 2, 3, 4, 5), 150},
	} {
		got, err := traffic.Read("f", []byte(c.text), c.opts)
		if err != nil || !slices.Equal(got.Rate, c.expected) || got.Span.Seconds() != c.span {
			t.Errorf("%+v: got %v and error %v, expected rate %v and span %v s", c.opts, got, err, c.expected, c.span)
		}
	}
}

func TestReadFillsMissingSamplesWithAdjacentRate(t *testing.T) {
	text := buildExport(head, commaRow, "", "10", "NaN", "", "0", "20") + "2025-04-07 09:04:00,40\n"
	got, err := traffic.Read("web.csv", []byte(text), traffic.Options{Per: time.Second})
	expected := sim.Rate{{PerSecond: 10}, {From: 120 * time.Second}, {From: 150 * time.Second, PerSecond: 20}, {From: 240 * time.Second, PerSecond: 40}}
	if err != nil || !slices.Equal(got.Rate, expected) {
		t.Fatalf("got %v and error %v, expected rate %v", got, err, expected)
	}
	const note = `web.csv: column "web", unit requests in 1s, step 30s, span 270s, ` +
		`3 gaps of 150s in all (the rate beside each holds); 4200 requests, mean 15.5556/s, peak 40/s`
	if got.Note != note {
		t.Errorf("got note %q, expected %q", got.Note, note)
	}
}

var invalidInputs = []struct {
	text     string
	opts     traffic.Options
	expected string
}{
	{text: "", expected: "empty"},
	{text: head, expected: "no row has both"},
	{text: buildExport(head, commaRow, "5"), expected: "two or more"},
	{text: buildExport(head, commaRow, "", "", ""), expected: "every sample is empty"},
	{text: buildDefaultExport("Time,a,b\n", time.DateTime+"|,%s,1\n"), expected: "set column to 'a' or 'b'"},
	{text: buildDefaultExport("Time,a,b\n", time.DateTime+"|,%s,\n"), expected: "2 series"},
	{text: buildExport("Time;web\n", semicolonRow, "600", "2.400"), expected: `f:3: in "2.400" the period or comma may separate thousands or decimals`},
	{text: buildExport(head, commaRow, "600", `"2,400"`), expected: "thousands or decimals"},
	{text: buildExport(head, commaRow, "600", "2,400"), expected: "f:3: this row has more cells"},
	{text: buildExport("Time;web\n", semicolonRow, "1.5", "1,5"), expected: "invalid separators"},
	{text: buildExport(head, commaRow, "#DIV/0!", "1", "2"), expected: `f:2: "#DIV/0!" is not a rate`},
	{text: buildExport(head, commaRow, "1", "-2"), expected: "at least 0"},
	{text: buildExport(head, commaRow, "1", "2 ms"), expected: "not a rate"},
	{text: buildExport(head, commaRow, "1", "2 B/s"), expected: "not a rate"},
	{text: buildExport(head, commaRow, "1", "2 MB/s"), expected: "not a rate"},
	{text: buildExport(head, commaRow, "1.5", "1e999"), expected: "exceeds the limit"},
	{text: buildExport(head, commaRow, "60 rpm", "60"), expected: "has no unit"},
	{text: buildExport(head, commaRow, "1", `"2`, "3"), expected: "quote"},
	{text: buildDefaultExport(head+"2025-04-37 08:59:30,1\n", commaRow), expected: "f:2:"},
	{text: buildDefaultExport(head, "2006-01-02 15:04|,%s\n"), expected: "two samples have the time"},
	{text: head + "1/2/2025 23:59,1\n2/2/2025 00:00,1\n", expected: "day first or month first"},
	{text: head + "23:58,1\n23:59,1\n00:00,1\n", expected: "midnight"},
	{text: head + "2025-03-30 01:58,1\n2025-03-30 01:59,1\n2025-03-30 03:00,1\n", expected: "daylight saving transition"},
	{text: head + "2020-01-01,1\n2025-01-01,1\n", expected: "366 days"},
	{text: buildExport(head, commaRow, "9000", "9100", "9250", "9300", "9420"), expected: "raw counter"},
	{text: buildDefaultExport("Time,http_requests_total{}\n", commaRow), expected: "raw counter"},
	{text: buildMatrixReply(strings.Replace(webSeries, `"app":"web"`, `"__name__":"hits_total"`, 1)), expected: "raw counter"},
	{text: buildMatrixReply(strings.Replace(webSeries, `"90"`, `"+Inf"`, 1)), expected: "sample 3"},
	{text: buildMatrixReply(), expected: "no series"},
	{text: buildMatrixReply(webSeries, webSeries), expected: "2 series"},
	{text: buildMatrixReply(webSeries)[:90], expected: "not valid JSON"},
	{text: `{"status":"error","errorType":"bad_data","error":"parse error"}`, expected: `an error, "parse error"`},
	{text: `{"status":"success","data":{"resultType":"vector","result":[]}}`, expected: "instant query"},
	{text: `[{"a":1}]`, expected: "query_range"},
	{buildDefaultExport(head, commaRow), traffic.Options{Column: "db", Per: time.Second}, "matches no series, expected 'web'"},
	{buildDefaultExport(head, commaRow), traffic.Options{From: "10:00", Per: time.Second}, "lasts 1m30s from 2025-04-07 09:00:00"},
	{buildDefaultExport(head, commaRow), traffic.Options{To: "30", Per: time.Second}, "not a time"},
	{buildDefaultExport(head, commaRow), traffic.Options{From: "1m", To: "30s", Per: time.Second}, "empty range"},
	{buildDefaultExport(head, commaRow), traffic.Options{To: "2025-04-07T09:01:00Z", Per: time.Second}, "has a time zone"},
	{head + "2025-04-07,1\n2025-04-08,1\n", traffic.Options{To: "09:00", Per: time.Second}, "more than one timestamp"},
}

func TestReadErrorsIdentifyInvalidInput(t *testing.T) {
	for _, c := range invalidInputs {
		got, err := traffic.Read("f", []byte(c.text), c.opts)
		if !input.IsInvalid(err) || !strings.Contains(err.Error(), c.expected) {
			t.Errorf("%q: got %v, %v; expected an error with %q", c.text, got, err, c.expected)
		}
	}
}

func TestReadChecksCellLimitBeforeParsing(t *testing.T) {
	for _, text := range []string{strings.Repeat(",", 6e6), buildMatrixReply(strings.Repeat("1,", 6e6) + "1")} {
		if _, err := traffic.Read("f", []byte(text), traffic.Options{}); !input.IsInvalid(err) || !strings.Contains(err.Error(), "more than 5000000 values") {
			t.Errorf("%.20s: got error %v, expected the limit of 5000000 values", text, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, text := range equivalentExports {
		f.Add(text, "", "")
	}
	for _, c := range invalidInputs {
		f.Add(c.text, c.opts.From, c.opts.To)
	}
	f.Fuzz(func(t *testing.T, text, from, to string) {
		got, err := traffic.Read("f", []byte(text), traffic.Options{From: from, To: to})
		if err != nil {
			if !input.IsInvalid(err) {
				t.Fatalf("got error %v, expected an input error", err)
			}
			return
		}
		for i, step := range got.Rate {
			inOrder := i == 0 && step.From == 0 || i > 0 && step.From > got.Rate[i-1].From
			if !inOrder || step.From >= got.Span || step.PerSecond < 0 || math.IsNaN(step.PerSecond) || step.PerSecond > 1e9 {
				t.Fatalf("got an invalid step %d in %v, expected increasing From below Span and PerSecond from 0 to 1e9", i, got)
			}
		}
	})
}

func BenchmarkRead(b *testing.B) {
	for _, rows := range []int{100, 100_000} {
		var text strings.Builder
		for i := range rows {
			fmt.Fprintf(&text, "%s,1.%dK req/s\n", time.Unix(1744016400+int64(i), 0).UTC().Format(time.DateTime), i%100)
		}
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			for b.Loop() {
				if _, err := traffic.Read("f", []byte(head+text.String()), traffic.Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
