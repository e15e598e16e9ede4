package retryconfig

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/strategies"
)

const (
	resilience4j       = "Resilience4j"
	resilience4jPrefix = "resilience4j"
)

// Resilience4j property names that configure the backoff of a retry.
const (
	waitKey        = "waitDuration"
	exponentialKey = "enableExponentialBackoff"
	multiplierKey  = "exponentialBackoffMultiplier"
	maxWaitKey     = "exponentialMaxWaitDuration"
	randomKey      = "enableRandomizedWait"
	factorKey      = "randomizedWaitFactor"
)

var (
	backoffKeys = []string{exponentialKey, multiplierKey, maxWaitKey, randomKey, factorKey}
	// exceptionKeys select the retried failures by Java class.
	exceptionKeys = []string{"retryExceptions", "ignoreExceptions", "retryExceptionPredicate", "resultPredicate"}
	retryKeys     = slices.Concat(backoffKeys, exceptionKeys, []string{
		waitKey, "maxAttempts", "maxRetryAttempts", "baseConfig", "intervalBiFunction",
		"failAfterMaxAttempts", "eventConsumerBufferSize", "consumeResultBeforeRetryAttempt",
	})
)

var resilience4jSystem = system{"Resilience4j config", "resilience4j"}

// readResilience4jConfig adds the entries for in.documents, treating the files of each directory or ConfigMap as one
// application.
func (r *reader) readResilience4jConfig(in *inputs) {
	var directories []string
	applications := map[string][]document{}
	for _, d := range in.documents {
		directory := path.Dir(d.file)
		if applications[directory] == nil {
			directories = append(directories, directory)
		}
		applications[directory] = append(applications[directory], d)
	}
	for _, directory := range directories {
		if !slices.ContainsFunc(applications[directory], hasResilience4jKey) {
			continue
		}
		r.emptyErr = input.Errorf("has Resilience4j settings but no retry, circuit breaker or time limiter under instances or configs")
		for _, profile := range r.readSpringProfiles(applications[directory], resilience4jPrefix) {
			r.readResilience4jProfile(profile)
		}
		r.env = nil
	}
}

func hasResilience4jKey(d document) bool {
	return slices.ContainsFunc(d.ListNames(), func(name string) bool {
		first, _, _ := strings.Cut(name, ".")
		return input.FoldName(first) == resilience4jPrefix
	})
}

func (r *reader) readResilience4jProfile(profile profile) {
	r.env = newEnvironment(profile.properties)
	a := &application{
		retry:          r.newModule(profile.properties, "retry"),
		breaker:        r.newModule(profile.properties, "circuitbreaker"),
		limiter:        r.newModule(profile.properties, "timelimiter"),
		usedDecorators: map[*yaml.Node]bool{},
	}
	for _, name := range []string{"ratelimiter", "bulkhead", "threadpoolbulkhead"} {
		a.others = append(a.others, r.newModule(profile.properties, name))
	}
	qualifyName := func(name string) string { return cmp.Or(joinNames(profile.name, name), name) }
	retries := a.retry.selectGroup()
	for _, name := range retries.names {
		r.beginEntry(resilience4jSystem, retries.byName[name])
		settings := r.resolveConfigChain(a.retry, retries.byName[name])
		r.readResilience4jRetry(settings)
		for _, setting := range a.retry.ungrouped {
			r.noteIgnoredSetting(resilience4j, setting, "which is not within instances or configs")
		}
		r.readResilience4jDecorators(a, name, settings)
		if !r.finishEntry(qualifyName(name)) {
			return
		}
	}
	// Add a separate entry for each breaker or time limiter that is not paired with a retry.
	for _, m := range []*module{a.breaker, a.limiter} {
		decorators := m.selectGroup()
		for _, name := range decorators.names {
			if a.usedDecorators[decorators.byName[name].Node] {
				continue
			}
			r.beginEntry(resilience4jSystem, decorators.byName[name])
			r.entry.optional = len(retries.names) > 0
			r.addNote("No retry has this name, so it makes one attempt. To put it within a retry, write {use: FILE#RETRY, inner: FILE#%s}.", sanitizeName(qualifyName(name)))
			r.readResilience4jDecorators(a, name, nil)
			if !r.finishEntry(qualifyName(name), qualifyName(name+"/"+m.name)) {
				return
			}
		}
	}
}

func (r *reader) readResilience4jRetry(c chain) {
	r.policy.Attempts = r.readResilience4jAttempts(c)
	r.readResilience4jBackoff(c)
	r.readResilience4jExceptions(c)
	for _, settings := range c {
		r.noteUnknownKeys(r.addNote, settings, "Ignored by Resilience4j", retryKeys...)
		r.markSettingsRead(findField(settings, "failAfterMaxAttempts"), findField(settings, "consumeResultBeforeRetryAttempt"))
	}
	r.addChainScope(c)
}

func (r *reader) readResilience4jAttempts(c chain) int {
	for _, settings := range c {
		attempts := findField(settings, "maxAttempts")
		old := findField(settings, "maxRetryAttempts")
		if attempts.IsPresent() {
			r.noteIgnoredSetting(resilience4j, old, "since maxAttempts is given")
			return r.readInt(attempts, 1, 1, maxCount)
		}
		if old.IsPresent() {
			r.addCaveat("%s is read as version 1 reads it, counting the first attempt. Version 2 ignores it: write maxAttempts.", r.consumeSetting(old))
			return r.readInt(old, 1, 1, maxCount)
		}
	}
	r.noteDefaultValue("maxAttempts is 3")
	return 3
}

// readResilience4jBackoff sets the backoff from the first settings in c that have a waitDuration, as the library does.
func (r *reader) readResilience4jBackoff(c chain) {
	p := &r.policy
	p.Backoff = strategies.Constant
	p.Base = 500 * time.Millisecond
	for ; len(c) > 0 && !c[0].Get(waitKey).IsPresent(); c = c[1:] {
		for _, name := range backoffKeys {
			r.noteIgnoredSetting(resilience4j, findField(c[0], name), "since there is no waitDuration beside it")
		}
	}
	if len(c) == 0 {
		r.noteDefaultValue("a fixed wait of 500ms")
		return
	}
	p.Base = r.readSpringDuration(findField(c[0], waitKey), 0)
	exponential := r.readBool(c.findSetting(exponentialKey))
	random := r.readBool(c.findSetting(randomKey))
	multiplier := c.findSetting(multiplierKey)
	maxWait := c.findSetting(maxWaitKey)
	factor := findField(c[0], factorKey)
	ignoreSetting := func(setting *schema.Location, reason string) {
		r.noteIgnoredSetting(resilience4j, *setting, reason)
		*setting = schema.Location{}
	}
	if !random {
		ignoreSetting(&factor, "since "+randomKey+" is not true")
	} else if !factor.IsPresent() {
		r.noteIgnoredSetting(resilience4j, c.findSetting(factorKey), "which is not inherited by settings with their own waitDuration, so the factor is 0.5")
	}
	switch {
	case !exponential:
		ignoreSetting(&multiplier, "since "+exponentialKey+" is not true")
		ignoreSetting(&maxWait, "since "+exponentialKey+" is not true")
	case !multiplier.IsPresent():
		ignoreSetting(&maxWait, "since "+multiplierKey+" is not given")
		ignoreSetting(&factor, "since "+multiplierKey+" is not given, so the factor is 0.5")
	case random && !factor.IsPresent():
		ignoreSetting(&maxWait, "since randomised waits need their own "+factorKey+" to have a maximum")
	}
	if exponential {
		p.Backoff = strategies.Exponential
		p.Multiplier = r.readNumber(multiplier, 1.5, 1, maxMultiplier)
		p.Ceiling = max(r.readSpringDuration(maxWait, strategies.Forever), p.Floor)
	}
	if random {
		f := r.readNumber(factor, 0.5, 0, 1)
		p.Jitter = strategies.Jitter{Low: roundDecimal(1 - f), High: roundDecimal(1 + f)}
	}
}
