package sim

import "time"

// probeBit marks the queue entry of a health probe.
const probeBit = 1 << 30

// newQueueEntry returns the entry for attempt id in a queue or a run queue.
func newQueueEntry(id uint32, a *attempt) uint32 {
	if a.hasFlag(isProbe) {
		return id | probeBit
	}
	return id
}

// occupancy counts the entries in a queue, and measures its backlog: the entries other than health probes.
type occupancy struct {
	length       int // including health probes
	backlog      int
	total        *gauge        // backlog over all the service's queues
	backlogSince time.Duration // time at which backlog last became nonzero
	occupied     time.Duration // time with backlog > 0 since the last reading, excluding the time from backlogSince on
}

func (q *occupancy) len() int { return q.length }

func (q *occupancy) countPush(entry uint32, now time.Duration) {
	q.length++
	if entry&probeBit != 0 {
		return
	}
	if q.backlog == 0 {
		q.backlogSince = now
	}
	q.backlog++
	q.total.increment()
}

func (q *occupancy) countRemoval(entry uint32, now time.Duration) {
	q.length--
	if entry&probeBit != 0 {
		return
	}
	q.backlog--
	q.total.level--
	if q.backlog == 0 {
		q.occupied += now - q.backlogSince
	}
}

// sampleBacklog returns the latest time up to now at which backlog was 0,
// and the time with backlog > 0 since the last reading.
func (q *occupancy) sampleBacklog(now time.Duration) (cleared, occupied time.Duration) {
	cleared, occupied = now, q.occupied
	q.occupied = 0
	if q.backlog > 0 {
		cleared = q.backlogSince
		occupied += now - q.backlogSince
		q.occupied = q.backlogSince - now // offsets the interval from backlogSince, which will be added again
	}
	return cleared, occupied
}
