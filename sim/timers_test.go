package sim

import (
	"container/heap"
	"math/rand/v2"
	"testing"
	"time"
)

// referenceHeap is the reference implementation: ordered by key, and then by id, which is the insertion order.
type referenceHeap []timer

func (h referenceHeap) Len() int      { return len(h) }
func (h referenceHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h referenceHeap) Less(i, j int) bool {
	return h[i].key < h[j].key || h[i].key == h[j].key && h[i].id < h[j].id
}
func (h *referenceHeap) Push(t any) { *h = append(*h, t.(timer)) }
func (h *referenceHeap) Pop() (t any) {
	t, *h = (*h)[len(*h)-1], (*h)[:len(*h)-1]
	return t
}

func TestTimersFireByTimeThenKindThenInsertionOrder(t *testing.T) {
	waits := map[string]func(*rand.Rand) time.Duration{
		"one instant": func(*rand.Rand) time.Duration { return 0 },
		"lockstep":    func(r *rand.Rand) time.Duration { return time.Duration(r.IntN(3)) * time.Second },
		"constant":    func(*rand.Rand) time.Duration { return time.Second },
		"constant or short": func(r *rand.Rand) time.Duration {
			return max(time.Duration(r.IntN(2))*time.Second, time.Duration(r.IntN(1e6)))
		},
		"milliseconds":    func(r *rand.Rand) time.Duration { return time.Duration(r.ExpFloat64() * 1e7) },
		"all magnitudes":  func(r *rand.Rand) time.Duration { return time.Duration(r.Int64N(1 << r.IntN(44))) },
		"short, few long": func(r *rand.Rand) time.Duration { return time.Duration(r.Int64N(1000) << (30 * (r.IntN(200) / 199))) },
	}
	q := timerQueue{prefetch: func([]timer) {}}
	for name, wait := range waits {
		for _, burst := range []int{3, 40, 3000} {
			t.Run(name, func(t *testing.T) {
				checkTimerOrder(t, &q, wait, burst, 1)
				checkTimerOrder(t, &q, wait, burst, 3)
			})
		}
	}
}

// checkTimerOrder pushes and pops timers on q in random batches smaller than burst, and compares the order with referenceHeap.
// wait samples each delay, and kinds is the number of event kinds.
func checkTimerOrder(t *testing.T, q *timerQueue, wait func(*rand.Rand) time.Duration, burst, kinds int) {
	q.reset()
	rng, expected, now, id := rand.New(rand.NewPCG(1, uint64(burst))), referenceHeap{}, time.Duration(0), uint32(0)
	for id < 20_000 {
		for range rng.IntN(burst) {
			id++
			set := newTimer(now+wait(rng), eventKind(rng.IntN(kinds)), id, 0)
			if q.series[0].key == emptyKey {
				set = newTimer(set.getTime(), beginRequest, id, 0) // a separate kind, since a series timer fires after others with the same key
				q.pushSeriesTimer(0, set)
			} else {
				q.push(set)
			}
			heap.Push(&expected, set)
		}
		for range min(rng.IntN(burst), len(expected)) {
			got := q.pop()
			if next := heap.Pop(&expected); got != next {
				t.Fatalf("in bursts of %d: got %v, expected %v", burst, got, next)
			}
			now = got.getTime()
		}
	}
	for len(expected) > 0 {
		if got, next := q.pop(), heap.Pop(&expected); got != next {
			t.Fatalf("after bursts of %d: got %v, expected %v", burst, got, next)
		}
	}
	if left := q.pop(); left.key != emptyKey {
		t.Fatalf("after bursts of %d: got %v, expected an empty queue", burst, left)
	}
}
