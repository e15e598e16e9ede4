package sim

import (
	"math"
	"time"

	"example.com/retrystorm/internal/engine/retry"
	"example.com/retrystorm/strategies"
)

// storage contains the records of a run. Fields that only some features need are in
// separate columns, which use no memory until they are written.
type storage struct {
	requests    slab[request]
	attempts    slab[attempt]
	idempotency slab[idempotencyRecord]
	tried       slab[triedReplica]

	// Indexed by request ID.
	parents       column[parentLink]
	requestStates column[requestState]
	backoffStates column[retry.BackoffState]
	lastTried     column[uint32] // an ID in tried
	blockedLinks  column[blockedLink]
	requestKeys   column[requestKey]

	// Indexed by idempotency record ID.
	outerRecords column[uint32]
	recordKeys   column[requestKey]

	// Indexed by attempt ID.
	siblings     column[uint32]
	workTimers   column[timerHandle] // timer of the next work step, if the work is interruptible
	joins        column[join]
	responses    column[responseInfo]
	cpuTimes     column[cpuTime]
	deliveries   column[delivery]
	sentAt       column[time.Duration] // under a concurrency limit
	servingIndex column[uint32]        // in replica.serving
}

type table interface {
	reset()
	countBytes() int64
}

func (s *storage) listTables() [20]table {
	return [...]table{
		&s.requests, &s.attempts, &s.idempotency, &s.tried, &s.outerRecords, &s.recordKeys,
		&s.parents, &s.requestStates, &s.backoffStates, &s.lastTried, &s.blockedLinks, &s.requestKeys,
		&s.siblings, &s.workTimers, &s.joins, &s.responses, &s.cpuTimes, &s.deliveries, &s.sentAt, &s.servingIndex,
	}
}

func (s *storage) resetTables() {
	for _, t := range s.listTables() {
		t.reset()
	}
}

func (s *storage) countTableBytes() (n int64) {
	for _, t := range s.listTables() {
		n += t.countBytes()
	}
	return n
}

// These constants fail to compile if a config limit overflows the field that stores it.
const (
	_ = uint16((MaxServices*MaxCalls + 1 + MaxGroups) * (1 + MaxInner))  // request.client
	_ = uint16(MaxReplicas)                                              // triedReplica.replicaIndex
	_ = uint32(MaxAttempts)                                              // request.lastRetry
	_ = uint8(127 - sortedBlocks*blockSize)                              // the buckets of timerQueue.sortSlot
	_ = uint8(MaxCalls)                                                  // join.nextCall
	_ = uint32(chainedStartBit - MaxClients)                             // the instance in a beginRequest timer
	_ = uint32(MaxBalancedPairs)                                         // the index in an endEjection timer
	_ = uint64(maxTime - 2*MaxDuration - 1)                              // timer.key
	_ = uint32(probeBit - MaxBytes/8)                                    // a queue entry: no record is under 8 bytes
	_ = uint64(math.MaxInt64 - 2*MaxDuration - 2*strategies.MaxDuration) // a time plus two waits
)
