package sim

import "time"

// outlier is the outlier detection state of one replica in one balancer row.
type outlier struct {
	restoreAt time.Duration // end of the latest ejection; under max-fails, the time of the next trial attempt
	failures  int32         // counted towards Eject.After
	ejections int32         // recent ejection count, the multiplier of Eject.For
	onTrial   bool          // under max-fails: a trial attempt has been sent since its last failure
}

const outlierBytes = 24

func (b *balancer) getEjectedSet(row int) replicaSet {
	words := computeSetLength(b.width)
	return b.ejected[row*words : (row+1)*words]
}

// detectOutlier counts result for the replica at replicaIndex, and ejects it after Eject.After failures.
func (b *balancer) detectOutlier(row, replicaIndex int, result outcome) {
	rule, o := b.Eject, &b.outliers[row*b.width+replicaIndex]
	disconnected := result == cancelled || result == deadlineExceeded && rule.IgnoreDeadline
	failed := !disconnected && result != succeeded && rule.On.Has(result.toFailure())
	switch {
	case b.maxFails:
		b.applyMaxFailsRule(row, replicaIndex, o, failed)
	case disconnected || b.getEjectedSet(row).contains(replicaIndex):
	case !failed:
		o.failures = 0
	default:
		o.failures = min(o.failures+1, int32(rule.After))
		if int(o.failures) == rule.After && b.canEjectReplica(row, replicaIndex) {
			o.failures = 0
			o.restoreAt = b.e.now + b.computeEjectionDuration(o)
			b.ejectReplica(row, replicaIndex)
			b.service.record.Ejections++
		}
	}
}

func (b *balancer) canEjectReplica(row, replicaIndex int) bool {
	return int(b.states[row].ejected) < b.computeMaxEjectedCount() && replicaIndex < b.service.size
}

// computeMaxEjectedCount returns the maximum number of replicas that one row may have ejected at once.
func (b *balancer) computeMaxEjectedCount() int {
	if b.service.size == 1 {
		return 0
	}
	return int(roundIfNearInteger(b.Eject.AtMost * float64(b.service.size)))
}

// computeEjectionDuration returns the duration of the next ejection of o, and updates o.ejections.
func (b *balancer) computeEjectionDuration(o *outlier) time.Duration {
	rule := b.Eject
	if rule.MaxFor <= rule.For {
		return rule.For
	}
	decay := int32(min((b.e.now-o.restoreAt)/rule.For, time.Duration(o.ejections)))
	o.ejections -= decay
	if time.Duration(o.ejections)*rule.For < rule.MaxFor {
		o.ejections++
	}
	return min(time.Duration(o.ejections)*rule.For, rule.MaxFor)
}

// ejectReplica removes the replica at replicaIndex from row's candidates until its outlier.restoreAt.
func (b *balancer) ejectReplica(row, replicaIndex int) {
	index := row*b.width + replicaIndex
	b.getEjectedSet(row).add(replicaIndex)
	b.updateEjectedCount(row, replicaIndex, 1)
	b.scheduleRestore(index)
}

func (b *balancer) scheduleRestore(index int) {
	b.e.setTimer(b.outliers[index].restoreAt-b.e.now, endEjection, b.index, uint32(index))
}

func (b *balancer) endEjection(index int) {
	row, replicaIndex := index/b.width, index%b.width
	if b.outliers[index].restoreAt == b.e.now && b.getEjectedSet(row).contains(replicaIndex) { // otherwise it was restored early, or the ejection was extended
		b.restoreReplica(row, replicaIndex)
	}
}

func (b *balancer) restoreReplica(row, replicaIndex int) {
	if !b.maxFails {
		b.outliers[row*b.width+replicaIndex].restoreAt = b.e.now
	}
	b.getEjectedSet(row).remove(replicaIndex)
	b.updateEjectedCount(row, replicaIndex, -1)
}

// enforceEjectionCap restores, after a scale-down, the removed replicas and those above computeMaxEjectedCount.
func (b *balancer) enforceEjectionCap() {
	for row := range b.states {
		for replicaIndex := b.width - 1; replicaIndex >= 0 && b.states[row].ejected > 0; replicaIndex-- {
			if b.getEjectedSet(row).contains(replicaIndex) && (replicaIndex >= b.service.size || int(b.states[row].ejected) > b.computeMaxEjectedCount()) {
				b.restoreReplica(row, replicaIndex)
			}
		}
	}
}

// resetOutliers clears the outlier state of replicaIndex in every row, for a new replica at that index.
func (b *balancer) resetOutliers(replicaIndex int) {
	for index := replicaIndex; index < len(b.outliers); index += b.width {
		b.outliers[index] = outlier{}
	}
}

func (b *balancer) updateEjectedCount(row, replicaIndex, change int) {
	b.states[row].ejected += int32(change)
	b.ejectedVersion++
	b.states[row].minLoad = 0 // the replicas in rotation have changed
	b.service.replicas[replicaIndex].ejectedBy += change
}
