package sim

import "time"

// This file implements nginx's ejection rule, as in ngx_http_upstream_round_robin.c. A period of Eject.For starts at each
// failure, and at the first attempt after a period has expired (the trial attempt). A replica with Eject.After failures is
// ejected until its period ends. Only an attempt that ends without a failure while outlier.onTrial is set resets
// outlier.failures.

// startTrialIfDue starts a trial if the period of the replica at replicaIndex has expired. It is called for each attempt sent.
func (b *balancer) startTrialIfDue(row, replicaIndex int) {
	if o := &b.outliers[row*b.width+replicaIndex]; b.e.now >= o.restoreAt {
		o.onTrial = true
		b.startFailTimeoutPeriod(row, replicaIndex, o)
	}
}

func (b *balancer) applyMaxFailsRule(row, replicaIndex int, o *outlier, failed bool) {
	switch {
	case failed:
		wasEjected := b.getEjectedSet(row).contains(replicaIndex) && !o.onTrial // a failed trial is a new ejection
		o.onTrial = false
		o.failures = min(o.failures+1, int32(b.Eject.After))
		b.startFailTimeoutPeriod(row, replicaIndex, o)
		if !wasEjected && b.getEjectedSet(row).contains(replicaIndex) {
			b.service.record.Ejections++
		}
	case o.onTrial && o.failures > 0:
		o.failures = 0
		if b.getEjectedSet(row).contains(replicaIndex) {
			b.restoreReplica(row, replicaIndex)
		}
	}
}

// startFailTimeoutPeriod sets o.restoreAt to the first second boundary after Eject.For, since nginx's clock has a resolution of 1 s.
func (b *balancer) startFailTimeoutPeriod(row, replicaIndex int, o *outlier) {
	before := o.restoreAt
	o.restoreAt = (b.e.now + b.Eject.For).Truncate(time.Second) + time.Second
	switch {
	case b.getEjectedSet(row).contains(replicaIndex):
		if o.restoreAt != before {
			b.scheduleRestore(row*b.width + replicaIndex)
		}
	case int(o.failures) == b.Eject.After && b.canEjectReplica(row, replicaIndex):
		b.ejectReplica(row, replicaIndex)
	}
}
