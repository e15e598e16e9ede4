package sim

import (
	"time"

	"example.com/retrystorm/strategies"
)

// group generates the requests of one group of clients.
type group struct {
	e         *engine
	index     uint32
	cfg       *Clients
	client    *client
	remaining int // maximum number of further requests
	*observer

	arrival  arrivalKind
	poisson  *poisson
	arrivals stream
	think    sampler
	keySeed  uint64 // seeds the requestKey of each request
}

type arrivalKind uint8

const (
	herdArrival arrivalKind = iota
	poissonArrival
	closedArrival
	periodicArrival
)

var arrivalKinds = map[Arrival]arrivalKind{Herd: herdArrival, Poisson: poissonArrival, Closed: closedArrival, Periodic: periodicArrival}

// chainedStartBit marks a beginRequest timer whose handler also schedules the next instance.
// Clients that start simultaneously then need one pending timer in total.
const chainedStartBit = 1 << 31

// comparedPath is the prefix in [Assignment.Key] of the policy being compared.
const comparedPath = "policy"

func addGroups(e *engine, compared *strategies.Policy) error {
	if err := addGroup(e, "clients", comparedPath, &e.cfg.Clients, compared, &e.record.Clients); err != nil {
		return err
	}
	e.groups[0].lanes = e.lanes
	for i := range e.cfg.Background {
		g := &e.cfg.Background[i]
		name := "background." + g.Name
		if err := addGroup(e, name, name+".strategy", &g.Clients, &g.Strategy, &e.record.Background[i]); err != nil {
			return err
		}
	}
	return nil
}

func addGroup(e *engine, name, policyPath string, cfg *Clients, policy *strategies.Policy, record *GroupRecord) (err error) {
	g := &group{e: e, index: uint32(len(e.groups)), cfg: cfg, remaining: cfg.Requests, arrival: arrivalKinds[cfg.Arrival]}
	if len(e.observers) == len(e.groups) {
		e.observers = append(e.observers, new(observer))
	}
	g.observer = e.observers[g.index]
	g.reset(record, e.cfg.Window, e.opts.SlowAfter)
	g.lanes = nil
	e.groups = append(e.groups, g)
	g.arrivals.seed(e.seed, name+" arrivals")
	g.keySeed = Mix(e.seed, hashLabel(name+" keys"))
	g.think.init(cfg.Think, e.seed, name+" think")
	if g.arrival == herdArrival {
		g.remaining = min(g.remaining, cfg.Count)
	}
	switch {
	case g.arrival == poissonArrival:
		g.startPoisson(name)
	case cfg.Spread == 0:
		g.scheduleRequest(cfg.Start, chainedStartBit)
	default:
		for instance := range uint32(cfg.Count) {
			g.scheduleRequest(cfg.Start+time.Duration(g.arrivals.Int64N(int64(cfg.Spread))), instance)
		}
	}
	owner := clientOwner{group: g, observer: g.observer, target: e.services[0], counters: &record.Counters, instances: cfg.Count}
	g.client, err = addClient(e, owner, name, policy)
	if err != nil {
		return err
	}
	e.changes.addClientSettings(policyPath, g.client)
	return e.checkLimits(0)
}

// scheduleRequest schedules the next request of instance for the time at, if that is before Config.Duration.
func (g *group) scheduleRequest(at time.Duration, instance uint32) {
	if at < g.e.cfg.Duration {
		g.e.timers.push(newTimer(at, beginRequest, g.index, instance))
	}
}

// handleArrival starts a request of instance, and schedules the following arrival.
func (g *group) handleArrival(instance uint32) {
	if g.remaining == 0 {
		return
	}
	g.remaining--
	now := g.e.now
	if instance&chainedStartBit != 0 {
		instance &^= chainedStartBit
		if int(instance)+1 < g.cfg.Count {
			g.scheduleRequest(now, chainedStartBit|(instance+1))
		}
	}
	switch g.arrival {
	case poissonArrival:
		g.schedulePoissonArrival()
	case periodicArrival:
		g.scheduleRequest(now+g.cfg.Every, instance)
	}
	id, r := g.client.beginRequest(instance)
	g.recordRequestStart(id, r, now)
	if g.cfg.Reconnect {
		g.client.startReconnect(id, r)
		return
	}
	g.client.tryAttempt(id, r)
}

// handleRequestEnd records the end of request id. A closed-loop client schedules its next request after its think time.
func (g *group) handleRequestEnd(id uint32, r *request, result outcome, reason Reason) {
	now := g.e.now
	g.recordRequestEnd(id, r, result, reason, now)
	if g.arrival == closedArrival && g.remaining > 0 {
		think := g.think.draw(1)
		if think == 0 && now == r.startedAt {
			think = g.client.policy.Floor // time must advance, even if every request fails immediately
		}
		g.scheduleRequest(now+think, r.instance)
	}
}
