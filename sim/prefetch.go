package sim

// In a large run, each record access is a cache miss. The functions in this file read the records
// of the next few events together, so that the misses overlap. They do not affect the simulation.

// Approximate numbers of requests that fit in the L1 and L2 caches. Below these, prefetching has no benefit.
const (
	requestsInL1 = 1 << 11
	requestsInL2 = 1 << 15
)

// prefetchRecords reads the records of the timers in due, which are about to fire.
func (e *engine) prefetchRecords(due []timer) {
	if e.requests.maxID < requestsInL2 {
		return
	}
	var sum uint32
	for _, t := range due {
		request := t.id
		if t.getKind() == finishWork {
			request = e.attempts.get(t.id).request
		} else if t.getKind() != sendRetry {
			continue
		}
		sum += e.requests.get(request).attemptCount
	}
	e.prefetched = sum
}

// readAhead is the number of entries of a delayQueue or a queue that are prefetched at a time.
const readAhead = 16

// prefetchQueue reads the idempotency records of the abandoned attempts among the first readAhead entries of q.
//
//go:noinline
func (e *engine) prefetchQueue(q *queue) {
	const cachedRecords = 1 << 15
	if e.idempotency.maxID < cachedRecords || !q.fifo || q.entries.Len() < readAhead {
		return
	}
	first := q.entries.Head()
	for i := range uint32(readAhead) {
		if entry := *q.entries.At(first + i); entry&abandonedBit != 0 {
			e.prefetched += e.idempotency.get(entry &^ abandonedBit).refCount
		}
	}
}

// prefetchTimeouts reads the attempt, request and idempotency records of the first readAhead entries of timeouts.
//
//go:noinline
func (e *engine) prefetchTimeouts(timeouts *delayQueue) {
	if e.requests.maxID < requestsInL1 || timeouts.entries.Len() < readAhead {
		return
	}
	var ids [readAhead]uint32 // ID 0 means none, but its record is safe to read
	first := timeouts.entries.Head()
	for i := range ids {
		ids[i] = e.attempts.get(timeouts.entries.At(first + uint32(i)).id).request
	}
	for i, id := range ids {
		ids[i] = e.requests.get(id).idempotency
	}
	if e.idempotency.maxID > 0 {
		for _, id := range ids {
			e.prefetched += e.idempotency.get(id).refCount
		}
	}
}
