package sim

import (
	"slices"
	"testing"
)

func TestRunQueueMatchesGoSchedulerOrder(t *testing.T) {
	listIDs := func(from, to uint32) (ids []uint32) {
		for id := from; id <= to; id++ {
			ids = append(ids, id)
		}
		return ids
	}
	const before, after = 1000, 1001
	for accepted, expected := range map[uint32][]uint32{
		// All new attempts run at the global position of the first, before an attempt that was preempted later.
		256: slices.Concat([]uint32{before}, listIDs(1, 256), []uint32{after}),
		// The 257th overflows the local queue, and moves to the global queue with the oldest 128.
		300: slices.Concat([]uint32{before}, listIDs(129, 256), listIDs(258, 300), []uint32{after}, listIDs(1, 128), []uint32{257}),
		// Three overflows occur, and the 551st exceeds acceptBatchSize, so it waits for the next run of the accept loop.
		551: slices.Concat([]uint32{before}, listIDs(387, 514), listIDs(516, 550), []uint32{after}, listIDs(1, 128), []uint32{257},
			listIDs(129, 256), []uint32{386}, listIDs(258, 385), []uint32{515, 551}),
	} {
		q := runQueue{total: new(gauge)}
		q.pushPreemptedEntry(before, 0)
		q.pushNewEntry(1, 0)
		q.pushPreemptedEntry(after, 0)
		for _, id := range listIDs(2, accepted) {
			q.pushNewEntry(id, 0)
		}
		var got []uint32
		for q.len() > 0 {
			got = append(got, q.pop(0))
		}
		if !slices.Equal(got, expected) {
			t.Errorf("%d new attempts: got the order %v, expected %v", accepted, got, expected)
		}
	}
}
