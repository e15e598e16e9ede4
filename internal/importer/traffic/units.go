package traffic

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"example.com/retrystorm/internal/config/input"
)

// unit is the period and scale stated in a cell or a heading. The zero value is unspecified.
type unit struct {
	text         string        // source text of the period
	per          time.Duration // a number counts the requests in this time
	perStep      bool          // a number counts the requests between two samples
	exponent     int           // a number is in units of this power of ten
	unrecognized string        // period or scale text that could not be parsed
}

func (u unit) hasPeriod() bool { return u.per != 0 || u.perStep }

const requestNouns = `r|reqs?|requests?|ops?|c|counts?|calls|hits|queries|events|rd|wr|io|evt|msg|rec|rows`

var (
	// period matches a noun and a duration separated by "per" or a slash: req/s, Requests per 5 minutes.
	period = regexp.MustCompile(`(?i)(?:^|[^\pL\d/])(\pL*\d*)(\s?/\s?|\s?\b(?:per|pro|par|por|every)\b\s?)(\d[\d.]*\s?)?(\pL+)(?:$|[^\pL\d/])`)
	// abbreviation matches an abbreviated rate unit: rps, QPS, opm, krps.
	abbreviation = regexp.MustCompile(`(?i)\b([km]?)(?:r|req|o|io|c|w|q|t)p([smhd])\b`)
	counted      = regexp.MustCompile(`^([kKM]?)(?i:` + requestNouns + `)$`)
	bytesWord    = regexp.MustCompile(`(?i)^[kmgt]?i?(b|bytes?|bits?)$`)
	// ambiguousPeriod matches either a counting period or an averaging window: requests (5m), hourly.
	ambiguousPeriod = regexp.MustCompile(`(?i)(?:^|[\s(\[])(\d+[ -]?(?:s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?)|minutely|hourly|daily|weekly|monthly)\b`)

	// scaleWord matches a multiplier name at any position. scaleLetter and scaleNumber match an SI prefix or a numeric multiplier
	// after an opening bracket or before one of requestNouns.
	scaleWord   = regexp.MustCompile(`(?i)\b(hundred|thousand|million|billion)s?\b`)
	scaleLetter = regexp.MustCompile(`[(\[]\s?(?:in )?([kKM]|Mil|[x×]\s?\d[\d,.^e]*|'?000s?)(?:$|[\s)\]/])|(?:^|\s)([kKM]) (?i:(?:` + requestNouns + `)\b|\pL+p[smh]\b)`)
	scaleNumber = regexp.MustCompile(`(?i)[(\[](?:in )?(\d[\d,.^e]*s?|lakhs?|crores?|tens|dozens) (?:of )?(?:` + requestNouns + `|\pL+p[smh])\b`)
	exponents   = map[string]int{
		"hundred": 2, "x100": 2, "k": 3, "thousand": 3, "x1000": 3, "000": 3, "000s": 3,
		"m": 6, "mil": 6, "million": 6, "x1000000": 6, "b": 9, "g": 9, "bil": 9, "billion": 9, "t": 12, "tri": 12,
	}
	scaleNormalizer = strings.NewReplacer("×", "x", " ", "", ",", "", "'", "")

	labels       = regexp.MustCompile(`\{[^}]*\}`)
	rateQuery    = regexp.MustCompile(`\b(?:i?rate|as_rate)\(|:(?:\w+_)?i?rate\d*[smh]?\b`)
	windowQuery  = regexp.MustCompile(`\b(?:increase|delta|count_over_time)\([^\[]*(?:\[([^\]:]*))?`)
	arithmetic   = regexp.MustCompile(`\)\s*[*/]\s*[\w.$]+|[\d.]+\s*\*`)
	countPerStep = regexp.MustCompile(`\.as_count\(\)`)                     // Datadog
	sumOfPeriod  = regexp.MustCompile(`\s((?:Sum|SampleCount) (\d{1,6}))$`) // CloudWatch's full label, in seconds
)

// parseUnit returns the unit declared in text, which is a heading, a query or a cell suffix.
func parseUnit(text string) unit {
	text = strings.Join(strings.Fields(labels.ReplaceAllString(text, "")), " ")
	spaced := strings.ReplaceAll(text, "_", " ")
	u := parsePeriod(spaced)
	if !u.hasPeriod() {
		u = cmp.Or(parseQueryPeriod(text), u)
	}
	if ambiguous := ambiguousPeriod.FindStringSubmatch(spaced); ambiguous != nil && !u.hasPeriod() {
		u.unrecognized = cmp.Or(u.unrecognized, ambiguous[1])
	}
	for _, pattern := range []*regexp.Regexp{scaleWord, scaleLetter, scaleNumber} {
		if found := pattern.FindStringSubmatch(spaced); found != nil {
			scale := strings.Join(found[1:], "")
			u.exponent = exponents[strings.ToLower(scaleNormalizer.Replace(scale))]
			if u.exponent == 0 {
				u.unrecognized = scale
			}
		}
	}
	return u
}

// parsePeriod returns the explicit period in text, or else the abbreviated one.
func parsePeriod(text string) unit {
	u := parseExplicitPeriod(text)
	// In ops/wk, ops is the counted noun, not an abbreviated period.
	if found := abbreviation.FindStringSubmatch(text); found != nil && !u.hasPeriod() && !strings.HasPrefix(u.unrecognized, found[0]+"/") {
		per, _ := input.ParseDuration("1" + found[2])
		return unit{text: found[0], per: per, exponent: exponents[strings.ToLower(found[1])]}
	}
	return u
}

func parseExplicitPeriod(heading string) (u unit) {
	for rest := heading; ; {
		at := period.FindStringSubmatchIndex(rest)
		if at == nil {
			return u
		}
		found := period.FindStringSubmatch(rest)
		text := strings.TrimSpace(rest[at[2]:at[9]])
		noun := found[1]
		separator := found[2]
		length := cmp.Or(found[3], "1") + found[4]
		// In "GET /m" the slash begins a path. In "Requests /m" and "/m" it does not.
		requests := counted.FindStringSubmatch(noun)
		isPath := separator == " /" && requests == nil
		per, err := input.ParseDuration(length)
		switch {
		case isPath:
		case err == nil && per > 0 && !bytesWord.MatchString(noun):
			u = unit{text: text, per: per}
			if requests != nil {
				u.exponent = exponents[strings.ToLower(requests[1])]
			}
			return u
		case err == nil || requests != nil || separator != "/":
			u.unrecognized = text
		}
		rest = rest[at[8]:]
	}
}

// parseQueryPeriod returns the counting period implied by text, a Prometheus, Datadog or CloudWatch query.
func parseQueryPeriod(text string) unit {
	var u unit
	window := windowQuery.FindStringSubmatch(text)
	sum := sumOfPeriod.FindStringSubmatch(text)
	switch {
	case rateQuery.MatchString(text):
		u = unit{text: "requests a second (a rate query)", per: time.Second}
	case window != nil:
		per, err := input.ParseDuration(window[1])
		if err != nil || per <= 0 {
			return unit{unrecognized: window[0]}
		}
		u = unit{text: "requests in " + window[1], per: per}
	case countPerStep.MatchString(text):
		u = unit{text: "requests in each step (as_count)", perStep: true}
	case sum != nil:
		per, _ := input.ParseDuration(sum[2] + "s")
		u = unit{text: "requests in " + per.String() + " (" + sum[1] + ")", per: per}
	}
	if factor := arithmetic.FindString(text); factor != "" && u.hasPeriod() {
		return unit{unrecognized: strings.TrimLeft(factor, ") ")}
	}
	return u
}

// notACount matches statistics that do not scale with the width of their time bucket.
var notACount = regexp.MustCompile(`(?i)\b(average|avg|mean|median|max|maximum|min|minimum|percentile|last value|rate)\b`)

// findDeclaredUnit returns the default unit for unitless cells. The heading takes precedence over annotations and the time
// heading.
func (r *recording) findDeclaredUnit() unit {
	u := parseUnit(r.heading)
	if u.unrecognized != "" {
		return u
	}
	others := r.annotations
	if !notACount.MatchString(r.heading) {
		others = append(slices.Clip(others), r.timeHeading)
	}
	for _, text := range others {
		other := parseUnit(text)
		u.exponent = cmp.Or(u.exponent, other.exponent)
		if !u.hasPeriod() {
			u.text, u.per, u.perStep = other.text, other.per, other.perStep
		}
	}
	return u
}

var durationWord = regexp.MustCompile(`(?i)(?:^|[\s_(\[,])(ns|[uµμ]s|ms|msecs?|millis|s|secs?|(?:nano|micro|milli)?seconds?|minutes?)(?:$|[\s_)\],{])`)

// FindDurationUnit returns the time unit in name, a heading or metric name such as "latency (ms)" or
// http_request_duration_seconds, or 0 if it has none.
func FindDurationUnit(name string) time.Duration {
	found := durationWord.FindStringSubmatch(labels.ReplaceAllString(name, ""))
	if found == nil {
		return 0
	}
	duration, _ := input.ParseDuration("1" + found[1])
	return duration
}
