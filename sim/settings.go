package sim

import (
	"math"
	"time"

	"example.com/retrystorm/strategies"
)

// This file defines the keys that a timed change can set.

// newIntegerSetting returns a setting for an integer or duration field. The value unlimited maps to +Inf.
func newIntegerSetting[T ~int | ~int64](field *T, unlimited T) setting {
	return setting{
		get: func() float64 {
			if *field == unlimited {
				return math.Inf(1)
			}
			return float64(*field)
		},
		set: func(v float64) {
			*field = unlimited
			if v < float64(unlimited) {
				*field = T(math.Round(v))
			}
		},
	}
}

func (c *changes) addServiceSettings(svc *service) {
	if c.settings == nil {
		return
	}
	cfg := svc.cfg
	add := func(key string, s setting) {
		s.onChange = svc.reconfigure
		for _, other := range overrides[key] {
			s.overrides = append(s.overrides, svc.path+"."+other)
		}
		c.addSetting(svc.path, key, s)
	}
	workers := newIntegerSetting(&cfg.Workers, strategies.Unlimited)
	add("workers", setting{get: workers.get, set: func(v float64) {
		workers.set(v)
		cfg.Throughput = 0
	}})
	add("throughput", setting{
		get: func() float64 { return cfg.PoolSize() / cfg.Time.Seconds() },
		set: func(v float64) {
			cfg.Throughput = v
			workers.set(math.Ceil(cfg.PoolSize()))
		},
	})
	add("cores", newIntegerSetting(&cfg.Cores, strategies.Unlimited))
	add("replicas", newIntegerSetting(&cfg.Replicas, strategies.Unlimited))
	add("queue", newIntegerSetting(&cfg.Queue, strategies.Unlimited))
	add("rate_limit", setting{get: func() float64 { return math.Inf(1) }, set: func(float64) { cfg.RateLimit = nil }})
	for key, field := range rateLimitFields {
		add("rate_limit."+key, field.newSetting(cfg))
	}
}

// overrides maps a service key to the keys whose values and ramps are discarded when it is set.
var overrides = map[string][]string{
	"workers":          {"throughput"},
	"throughput":       {"workers"},
	"rate_limit":       {"rate_limit.rate", "rate_limit.burst", "rate_limit.quota", "rate_limit.per", "rate_limit.cost"},
	"rate_limit.rate":  {"rate_limit.quota", "rate_limit.per"},
	"rate_limit.burst": {"rate_limit.quota", "rate_limit.per"},
	"rate_limit.quota": {"rate_limit.rate", "rate_limit.burst"},
	"rate_limit.per":   {"rate_limit.rate", "rate_limit.burst"},
}

type rateLimitField struct {
	get func(*RateLimit) float64
	set func(*RateLimit, float64)
}

var rateLimitFields = map[string]rateLimitField{
	"rate":  {func(l *RateLimit) float64 { return l.Rate }, func(l *RateLimit, v float64) { *l = RateLimit{Rate: v, Burst: l.Burst, Cost: l.Cost} }},
	"burst": {func(l *RateLimit) float64 { return l.Burst }, func(l *RateLimit, v float64) { *l = RateLimit{Rate: l.Rate, Burst: v, Cost: l.Cost} }},
	"quota": {func(l *RateLimit) float64 { return l.Quota }, func(l *RateLimit, v float64) { *l = RateLimit{Quota: v, Per: l.Per, Cost: l.Cost} }},
	"per": {func(l *RateLimit) float64 { return float64(l.Per) }, func(l *RateLimit, v float64) {
		*l = RateLimit{Quota: l.Quota, Per: time.Duration(v), Cost: l.Cost}
	}},
	"cost": {func(l *RateLimit) float64 { return l.Cost }, func(l *RateLimit, v float64) { l.Cost = v }},
}

// newSetting returns the setting for this field of cfg.RateLimit. It writes to a copy, since runs share the config's RateLimit.
func (f rateLimitField) newSetting(cfg *Service) setting {
	return setting{
		get: func() float64 {
			if cfg.RateLimit == nil {
				return math.Inf(1)
			}
			return f.get(cfg.RateLimit)
		},
		set: func(v float64) {
			limit := RateLimit{Cost: 1}
			if cfg.RateLimit != nil {
				limit = *cfg.RateLimit
			}
			f.set(&limit, v)
			cfg.RateLimit = &limit
		},
	}
}

func (c *changes) addClientSettings(path string, layer *client) {
	if c.settings == nil {
		return
	}
	c.addSetting(path, "attempts", newIntegerSetting(&layer.maxAttempts, strategies.Unlimited))
	timeout := newIntegerSetting(&layer.timeouts.delay, strategies.Forever)
	c.addSetting(path, "timeout", setting{get: timeout.get, set: func(v float64) {
		timeout.set(v)
		layer.timeouts.enabled = layer.timeouts.delay < strategies.MaxDuration
	}})
	if _, varies := c.findMaxScheduledValue(path, "timeout"); varies {
		layer.hasTimeoutTimers = true
	}
}
