package sim

import "time"

// health is the health check state of one replica. As in Kubernetes, at most one probe is
// pending, and a killed replica receives no traffic until it has restarted.
type health struct {
	probing bool   // a sendProbe timer is set
	probe   uint32 // attempt ID of the pending probe, or 0
	timeout timerHandle
	streak  int // count of consecutive successes if failing is set, otherwise of consecutive failures
	failing bool
	killed  bool
}

// initProbes seeds the probe schedule and the sampler of probe work time.
func (svc *service) initProbes() {
	probeTime := svc.cfg.HealthCheck.Time
	if probeTime.Mean == 0 {
		probeTime = Time{Mean: min(DefaultProbeTime, svc.cfg.Time.Mean)}
	}
	svc.probeTime = new(sampler)
	svc.probeTime.init(probeTime, svc.e.seed, svc.name+" probe time")
	svc.probeRNG.seed(svc.e.seed, svc.name+" probes")
}

// startHealthChecks schedules the first probe at a random offset within HealthCheck.Every, so that the probes of different
// replicas are not synchronised.
func (r *replica) startHealthChecks() {
	r.health.failing = false
	r.health.streak = 0
	if !r.health.probing {
		r.health.probing = true
		r.e.setTimer(time.Duration(r.service.probeRNG.Int64N(int64(r.cfg.HealthCheck.Every))), sendProbe, r.id, 0)
	}
}

func (r *replica) sendProbe() {
	e, check := r.e, r.cfg.HealthCheck
	e.setTimer(check.Every, sendProbe, r.id, 0)
	e.extraEvents += 3 // the probe's send, completion and timeout events
	if r.health.probe != 0 || r.health.killed || r.index >= r.service.size {
		return
	}
	id := e.attempts.allocate()
	a := e.attempts.get(id)
	*a = attempt{replica: r.id, flags: isProbe}
	e.probeCount++
	r.health.probe = id
	r.health.timeout = e.setCancellableTimer(check.Timeout, expireProbe, r.id)
	r.admitAttempt(id, a)
}

func (r *replica) handleProbeResponse(id uint32, a *attempt, result outcome) {
	r.discardAttempt(id, a)
	if id == r.health.probe {
		r.recordProbeResult(result == succeeded)
	}
}

// expireProbe handles the probe timeout t as a failure. A queued probe is removed; a started one continues unless
// Service.Cancel is set.
func (r *replica) expireProbe(t timer) {
	if !r.health.timeout.consumeMatchingTimer(t) {
		return
	}
	id := r.health.probe
	a := r.e.attempts.get(id)
	a.flags |= abandoned
	r.recordProbeResult(false)
	if r.cfg.Cancel || a.stage == queued {
		r.cancelAttempt(id, a)
	}
}

func (r *replica) recordProbeResult(ok bool) {
	h, check := &r.health, r.cfg.HealthCheck
	h.probe = 0
	h.timeout.cancel()
	if ok != h.failing {
		h.streak = 0
		return
	}
	h.streak++
	switch {
	case ok && h.streak < check.Successes, !ok && h.streak < check.Failures:
		return
	case check.Restart > 0:
		r.e.setTimer(0, killReplica, r.id, 0)
	default:
		h.failing = !ok
		if h.failing {
			r.service.record.Ejections++
		}
		r.updateRotation()
	}
	h.streak = 0
}

func (r *replica) kill() {
	if r.isDown() {
		return
	}
	r.crash(r.cfg.HealthCheck.Restart)
	r.health.streak = 0
	r.health.killed = true
	r.updateRotation()
}

// updateRotation includes the replica in the rotation if it is active and healthy, and otherwise removes it.
func (r *replica) updateRotation() {
	r.service.rotation.setMembership(r.index, r.index < r.service.size && !r.health.failing && !r.health.killed)
}
