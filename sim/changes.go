package sim

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// changes applies Config.Changes. A step at time 0 is applied during initialisation,
// so that it is equivalent to setting the key in the config.
type changes struct {
	e            *engine
	settings     map[string][]*setting // by path; nil if there are no changes
	scheduledMax map[string]float64    // maximum value of each path that changes after time 0
	ramps        []ramp
}

// setting reads and writes one key that a timed change can set.
type setting struct {
	get       func() float64
	set       func(float64)
	onChange  func()   // propagates a new value; nil if that is not needed
	overrides []string // paths of the settings whose values this one discards
	ramp      int      // index of the active ramp plus 1, or 0
}

// ramp interpolates a setting linearly in rampSteps steps. Each step uses the interpolated value at its midpoint.
type ramp struct {
	setting  *setting
	change   *Change
	from, to float64
	step     int
}

const rampSteps = 256

func (c *Change) isInitial() bool { return c.At == 0 && c.Over == 0 }

// formatPath returns the prefix of the service's keys in [Assignment.Key].
func (d *Dependency) formatPath() string {
	if d.Name == ServiceName {
		return ServiceName
	}
	return "dependencies." + d.Name
}

// StartingReplicas returns the replica count of d after the changes at time 0.
func (c *Config) StartingReplicas(d *Dependency) int {
	n := max(d.Replicas, 1)
	for i := range c.Changes {
		for _, a := range c.Changes[i].Set {
			if c.Changes[i].isInitial() && a.Key == d.formatPath()+".replicas" {
				n = int(a.Value)
			}
		}
	}
	return n
}

func (c *changes) init(e *engine) {
	c.e = e
	if len(e.cfg.Changes) == 0 {
		return
	}
	c.settings = map[string][]*setting{}
	c.scheduledMax = map[string]float64{}
	for i := range e.cfg.Changes {
		if change := &e.cfg.Changes[i]; !change.isInitial() {
			for _, a := range change.Set {
				c.scheduledMax[a.Key] = max(c.scheduledMax[a.Key], a.Value)
			}
		}
	}
}

// findMaxScheduledValue returns the maximum value assigned to path.key after time 0. ok is false if there is none.
func (c *changes) findMaxScheduledValue(path, key string) (value float64, ok bool) {
	if c.scheduledMax != nil {
		value, ok = c.scheduledMax[path+"."+key]
	}
	return value, ok
}

func (c *changes) addSetting(path, key string, s setting) {
	c.settings[path+"."+key] = append(c.settings[path+"."+key], &s)
}

// applyInitialValues applies the changes at time 0 to the currently registered settings.
func (c *changes) applyInitialValues() {
	for i := range c.e.cfg.Changes {
		if change := &c.e.cfg.Changes[i]; change.isInitial() {
			for _, a := range change.Set {
				for _, s := range c.settings[a.Key] {
					s.set(a.Value)
				}
			}
		}
	}
}

// start applies the initial changes and schedules the others. All settings must be registered first.
func (c *changes) start() error {
	c.applyInitialValues()
	for i := range c.e.cfg.Changes {
		change := &c.e.cfg.Changes[i]
		for _, a := range change.Set {
			if c.settings[a.Key] == nil {
				return fmt.Errorf("changes.%d.set: key %s cannot change during a run, expected a path that sim.Assignment documents", i, a.Key)
			}
		}
		if !change.isInitial() {
			c.e.setTimer(change.At, applyChange, uint32(i), 0)
		}
	}
	return nil
}

// applyChange applies the assignments and the flush of change. It stops any active ramp on the keys in change.Set.
func (c *changes) applyChange(change *Change) {
	var changed []*setting
	for _, a := range change.Set {
		for _, s := range c.settings[a.Key] {
			s.ramp = 0
			for _, other := range s.overrides {
				c.settings[other][0].ramp = 0
			}
			if from := s.get(); change.Over > 0 && !math.IsInf(from+a.Value, 0) {
				c.ramps = append(c.ramps, ramp{setting: s, change: change, from: from, to: a.Value})
				s.ramp = len(c.ramps)
				c.e.setTimer(0, stepRamp, uint32(len(c.ramps)-1), 0)
			} else {
				s.set(a.Value)
				changed = append(changed, s)
			}
		}
	}
	for _, s := range changed {
		s.notifyChange()
	}
	if i := slices.IndexFunc(c.e.services, func(svc *service) bool { return svc.name == change.Flush }); i >= 0 {
		replicas := c.e.services[i].getStartedReplicas()
		for n := range replicas {
			replicas[n].flushQueues()
		}
	}
}

func (s *setting) notifyChange() {
	if s.onChange != nil {
		s.onChange()
	}
}

func (c *changes) stepRamp(index uint32) {
	r := &c.ramps[index]
	if r.setting.ramp != int(index)+1 {
		return
	}
	value := r.to
	if r.step < rampSteps {
		value = r.from + float64((r.to-r.from)*(float64(r.step)+0.5)/rampSteps)
		r.step++
		next := r.change.At + time.Duration(float64(r.change.Over)*float64(r.step)/rampSteps)
		c.e.setTimer(next-c.e.now, stepRamp, index, 0)
	}
	if value != r.setting.get() {
		r.setting.set(value)
		r.setting.notifyChange()
	}
}
