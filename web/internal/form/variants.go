package form

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"time"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/internal/importer/traffic"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

// Values of Control.Variant for keys that have no selector.
const (
	fixed       = "fixed"
	percentiles = "percentiles"
	fromFile    = "from a file"
	constant    = "constant"
	steps       = "steps"
	tokenBucket = "token bucket"
	quota       = "quota"
	samePolicy  = "as compared"
	ownPolicy   = "its own"
)

var percentileKey = regexp.MustCompile(`^(min|max|p\d+|quantiles)$`)

// addVariants populates c and returns true if c.key has multiple representations.
func (b *builder) addVariants(c *Control) bool {
	switch {
	case c.key.Type == reflect.TypeFor[sim.Time]():
		b.addTimeVariants(c)
	case c.key.Type == reflect.TypeFor[sim.Rate]():
		b.addRateVariants(c)
	case c.key.Type == reflect.TypeFor[*sim.RateLimit]():
		b.addRateLimitVariants(c)
	case c.key.Type == reflect.TypeFor[*strategies.Policy]() && c.key.Name == "strategy":
		b.addCallPolicyVariants(c)
	case c.key.Type == reflect.TypeFor[traffic.Observed]() && !isRateShorthand(c.written):
		b.addKeys(c, func(key schema.Key) bool { return slices.Contains(observedKeys, key.Name) })
	default:
		return false
	}
	return true
}

var observedKeys = schema.ListKeyNames[traffic.Observed]()

// isRateShorthand reports whether observed uses the shorthand form, which gives only the attempt rate.
func isRateShorthand(observed schema.Location) bool {
	return observed.IsPresent() && !slices.ContainsFunc(observedKeys, func(name string) bool { return observed.Get(name).IsPresent() })
}

func (b *builder) addTimeVariants(c *Control) {
	dist, _ := b.codec.FindChildKey(c.key, "dist") // sim.Time declares dist, so FindChildKey cannot fail.
	c.Variants = slices.Concat([]string{fixed}, dist.Choices, []string{percentiles})
	if _, err := b.codec.FindChildKey(c.key, "file"); err == nil {
		c.Variants = append(c.Variants, fromFile)
	}
	isMoment := func(key schema.Key) bool { return key.Name == "mean" || key.Name == "sd" }
	switch {
	case c.written.Get("file").IsPresent():
		c.Variant = fromFile
		b.addKeys(c, func(key schema.Key) bool {
			return !key.Selector && !isMoment(key) && !percentileKey.MatchString(key.Name)
		})
	case slices.ContainsFunc(c.written.ListNames(), percentileKey.MatchString):
		c.Variant = percentiles
		b.addKeys(c, func(key schema.Key) bool { return key.Name == "mean" || percentileKey.MatchString(key.Name) })
		for _, child := range c.Children {
			child.Value = child.Written
		}
	case c.resolved.IsMap():
		c.Variant = c.resolved.Get("dist").Text()
		b.addKeys(c, isMoment)
	default:
		c.Variant = fixed
		b.addValue(c)
	}
}

func (b *builder) addRateVariants(c *Control) {
	c.Variants = []string{constant, steps, fromFile}
	switch {
	case c.written.IsMap():
		c.Variant = fromFile
		b.addKeys(c, func(schema.Key) bool { return true })
	case c.written.IsList():
		c.Variant = steps
		b.addValue(c)
	default:
		c.Variant = constant
		b.addValue(c)
	}
}

func (b *builder) addRateLimitVariants(c *Control) {
	c.Variants = []string{tokenBucket, quota}
	c.Variant = tokenBucket
	include := []string{"rate", "burst", "cost"}
	if c.written.Get("quota").IsPresent() {
		c.Variant = quota
		include = []string{"quota", "per", "cost"}
	}
	b.addKeys(c, func(key schema.Key) bool { return slices.Contains(include, key.Name) })
}

func (b *builder) addCallPolicyVariants(c *Control) {
	c.Variants = []string{samePolicy, ownPolicy}
	if !c.resolved.IsMap() {
		c.Kind = Selector
		c.Variant = samePolicy
		return
	}
	c.Variant = ownPolicy
	b.addKeys(c, func(schema.Key) bool { return true })
}

// convertValueToVariant returns candidate YAML values that approximate c's current value in variant, in order of preference.
func (c *Control) convertValueToVariant(variant string, files []string) []string {
	switch variant {
	case fromFile:
		var all []string
		for _, name := range files {
			all = append(all, fmt.Sprintf("{file: %s}", quoteYAML(name)))
		}
		return all
	case constant:
		return []string{c.getFirstRate()}
	case steps:
		rate, _ := input.ParseNumber(c.getFirstRate())
		return []string{fmt.Sprintf("[[0s, %s], [20s, %s], [40s, %[1]s]]", c.getFirstRate(), strconv.FormatFloat(2*rate, 'f', -1, 64))}
	case tokenBucket, quota:
		return []string{c.convertRateLimit(variant)}
	case samePolicy:
		return []string{"same"}
	case ownPolicy:
		return []string{"{use: none}"}
	}
	return []string{c.convertTime(variant)}
}

func (c *Control) getFirstRate() string {
	if c.resolved.IsList() {
		return c.resolved.ListChildren()[0].ListChildren()[1].Text()
	}
	return cmp.Or(c.resolved.Text(), "100")
}

// convertRateLimit returns c's rate limit in variant, with the same long-run rate.
func (c *Control) convertRateLimit(variant string) string {
	getNumber := func(name string) float64 {
		n, _ := input.ParseNumber(c.resolved.Get(name).Text())
		return n
	}
	cost := getNumber("cost")
	if variant == quota {
		per := time.Duration(math.Ceil(cost/getNumber("rate"))) * time.Second // The quota per window must be at least cost.
		return fmt.Sprintf("{quota: %g, per: %s, cost: %g}", getNumber("rate")*per.Seconds(), schema.FormatDuration(per), cost)
	}
	per, _ := input.ParseDuration(c.resolved.Get("per").Text())
	return fmt.Sprintf("{rate: %g, burst: %g, cost: %g}", getNumber("quota")/per.Seconds(), getNumber("quota"), cost)
}

// convertTime returns c's time in variant, with the same mean and, if the distribution allows, the same standard deviation.
func (c *Control) convertTime(variant string) string {
	mean, _ := input.ParseDuration(cmp.Or(c.resolved.Text(), c.resolved.Get("mean").Text(), c.resolved.Get("p50").Text()))
	for _, percentile := range c.resolved.ListChildren() { // Without a mean or p50, fall back to the first non-zero percentile.
		d, _ := input.ParseDuration(percentile.Text())
		mean = cmp.Or(mean, d)
	}
	mean = cmp.Or(mean, 10*time.Millisecond)
	sd, _ := input.ParseDuration(c.resolved.Get("sd").Text())
	if sd == 0 || variant == string(sim.Uniform) && sd > mean/2 {
		sd = mean / 2
	}
	formatDuration := schema.FormatDuration
	switch variant {
	case fixed:
		return formatDuration(mean)
	case percentiles:
		return fmt.Sprintf("{p50: %s, p99: %s}", formatDuration(mean), formatDuration(3*mean))
	case string(sim.Exponential):
		return fmt.Sprintf("{dist: %s, mean: %s}", variant, formatDuration(mean))
	}
	return fmt.Sprintf("{dist: %s, mean: %s, sd: %s}", variant, formatDuration(mean), formatDuration(sd))
}
