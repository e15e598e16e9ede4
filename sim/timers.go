package sim

import (
	"math"
	"math/bits"
	"slices"
	"time"
	"unsafe"

	"example.com/retrystorm/internal/engine/hugepage"
)

// timer is a scheduled event. The meaning of id and arg depends on its kind.
type timer struct {
	key     uint64 // the time, with the kind in the low bits
	id, arg uint32
}

const (
	kindBits = 8
	// maxTime is the maximum time that fits in a key. It is after the end of any run.
	maxTime time.Duration = 1<<(64-kindBits) - 2
)

func newTimer(at time.Duration, k eventKind, id, arg uint32) timer {
	return timer{uint64(min(at, maxTime))<<kindBits | uint64(k), id, arg}
}

func (t timer) getTime() time.Duration { return time.Duration(t.key >> kindBits) }
func (t timer) getKind() eventKind     { return eventKind(t.key) }

const (
	slotBits      = 6
	slotsPerLevel = 1 << slotBits
	levelCount    = (64 + slotBits - 1) / slotBits
	blockSize     = 39
	maxMoves      = 48  // an insertion into sorted that moves more timers triggers a spill
	spareCapacity = 512 // elements reserved at a time for prependSortedTimer; a longer sorted spills instead
	cachedBlocks  = 64  // the records of up to this many blocks stay in the cache until their timers fire
	sortedBlocks  = 3   // a slot of up to this many blocks is sorted; a larger one is redistributed to lower levels
)

// timerQueue is a priority queue whose performance does not depend on the spacing of its timers.
//
// Only the earliest few are kept in order, in sorted, so a small run never uses the wheel. The rest are unsorted
// in a radix wheel: a timer's level is the highest digit in which its key differs from base, and its slot is that
// digit. When sorted is empty, the first slot is sorted into it if it is small, and is otherwise redistributed to
// lower levels. Each timer is thus copied only a few times, in blocks, even with ten million timers at one instant.
//
// Timeouts of equal duration wait in a delayQueue, which needs only one timer here.
type timerQueue struct {
	// sorted contains the timers with keys up to horizon, in descending order. They follow a sentinel with
	// emptyKey, so that searches need no bounds test. The elements before the sentinel are unused.
	sorted       []timer
	sentinel     int
	maxSortedKey uint64 // upper bound on the keys in sorted
	horizon      uint64 // lower bound on the keys in the wheel
	base         uint64 // lower bound on the keys in the wheel; its time is at most the current time

	// series contains the next timer of two recurring series, the arrivals and the timeouts. Each is set again
	// as soon as it fires, so comparing it in pop is cheaper than inserting it into sorted.
	series [2]timer

	// prefetch is called with batches of timers shortly before they fire.
	prefetch func([]timer)

	// wheel contains the slots of all levels, lowest level first, so the first used slot has the earliest timers.
	wheel      [levelCount * slotsPerLevel]slot
	usedSlots  [levelCount * slotsPerLevel / 64]uint64
	usedWords  uint32 // bitset of the nonzero words of usedSlots
	freeBlocks *block
	blocks     int // in the wheel
}

type slot struct {
	first, last *block
	filled      uint // timers in the last block; the others are full
	blocks      int
	minKey      uint64
}

type block struct {
	next   *block
	timers [blockSize]timer
}

func (q *timerQueue) push(t timer) {
	switch {
	case t.key >= q.horizon:
		q.insertWheelTimer(t)
	case t.key >= q.maxSortedKey:
		q.prependSortedTimer(t)
	default:
		q.insertSortedTimer(t)
	}
}

// Indices in timerQueue.series.
const (
	arrivalSeries = iota
	delaySeries
)

const emptyKey = math.MaxUint64 // the key of an absent timer

// pushSeriesTimer sets t as the next timer of series. It fires after other timers with the same key.
func (q *timerQueue) pushSeriesTimer(series int, t timer) {
	if q.series[series].key == emptyKey {
		q.series[series] = t
	} else {
		q.push(t)
	}
}

// pop removes and returns the earliest timer. Its key is emptyKey if the queue is empty.
func (q *timerQueue) pop() timer {
	seriesHead := &q.series[0]
	if q.series[1].key < seriesHead.key {
		seriesHead = &q.series[1]
	}
	if len(q.sorted)-1 == q.sentinel && seriesHead.key >= q.horizon {
		q.refill(seriesHead.key)
	}
	last := len(q.sorted) - 1
	if next := &q.sorted[last]; next.key <= seriesHead.key && last > q.sentinel {
		q.sorted = q.sorted[:last]
		return *next
	}
	t := *seriesHead
	seriesHead.key = emptyKey
	return t
}

// prependSortedTimer adds t, whose key is at least maxSortedKey. This is the common case for a backoff without jitter.
func (q *timerQueue) prependSortedTimer(t timer) {
	if q.sentinel == 0 {
		q.growAndPrependTimer(t)
		return
	}
	q.maxSortedKey = t.key
	q.sorted[q.sentinel] = t
	q.sentinel--
	q.sorted[q.sentinel].key = emptyKey
}

// growAndPrependTimer is the slow path of prependSortedTimer, for when no unused element precedes the sentinel.
//
//go:noinline
func (q *timerQueue) growAndPrependTimer(t timer) {
	n := len(q.sorted)
	if n > spareCapacity && t.key >= q.base {
		q.spillTimersToWheel()
		q.insertWheelTimer(t)
		return
	}
	q.sentinel = max(spareCapacity, n)
	q.sorted = slices.Grow(q.sorted, q.sentinel)[:q.sentinel+n]
	copy(q.sorted[q.sentinel:], q.sorted[:n])
	q.prependSortedTimer(t)
}

// insertSortedTimer inserts t into sorted, in key order.
func (q *timerQueue) insertSortedTimer(t timer) {
	q.sorted = append(q.sorted, t)
	last := &q.sorted[len(q.sorted)-1]
	position := last
	for ; position.getPreviousElement().key <= t.key; position = position.getPreviousElement() {
		*position = *position.getPreviousElement()
	}
	*position = t
	if uintptr(unsafe.Pointer(last))-uintptr(unsafe.Pointer(position)) > maxMoves*unsafe.Sizeof(t) && q.horizon > q.base {
		q.spillTimersToWheel()
	}
}

// getPreviousElement returns the element before t in sorted. It avoids a bounds check in the engine's
// hottest loops, which the sentinel terminates.
func (t *timer) getPreviousElement() *timer {
	return (*timer)(unsafe.Add(unsafe.Pointer(t), -int(unsafe.Sizeof(*t))))
}

// insertWheelTimer appends t to the slot for its key.
func (q *timerQueue) insertWheelTimer(t timer) {
	level := uint(bits.Len64((t.key^q.base)|1)-1) / slotBits
	digit := t.key >> (level * slotBits % 64) % slotsPerLevel
	index := level*slotsPerLevel + uint(digit)
	s := &q.wheel[index]
	b, filled := s.last, s.filled
	if b == nil || filled >= blockSize {
		q.extendSlot(index, t)
		return
	}
	b.timers[filled] = t
	s.filled = filled + 1
	s.minKey = min(s.minKey, t.key)
}

// extendSlot appends a new block containing t to the slot at index.
//
//go:noinline
func (q *timerQueue) extendSlot(index uint, t timer) {
	s, b := &q.wheel[index], q.newBlock()
	if s.last == nil {
		q.usedWords |= 1 << (index / 64)
		q.usedSlots[index/64] |= 1 << (index % 64)
		s.first = b
		s.minKey = emptyKey
	} else {
		s.last.next = b
	}
	b.timers[0] = t
	s.last = b
	s.filled = 1
	s.blocks++
	s.minKey = min(s.minKey, t.key)
}

// spillTimersToWheel moves the timers in sorted into the wheel, when insertion exceeds maxMoves or spareCapacity. Timers with
// keys below base, which are due at the current time, remain in sorted.
//
//go:noinline
func (q *timerQueue) spillTimersToWheel() {
	n := q.sentinel + 1
	for n < len(q.sorted) && q.sorted[n].key >= q.base {
		n++
	}
	for i := n - 1; i > q.sentinel; i-- {
		q.insertWheelTimer(q.sorted[i])
	}
	q.sorted = append(q.sorted[:q.sentinel+1], q.sorted[n:]...)
	q.horizon = q.base
}

// refill moves the earliest timers from the wheel into sorted, which must be empty, unless their keys exceed maxKey.
//
//go:noinline
func (q *timerQueue) refill(maxKey uint64) {
	for q.usedWords != 0 {
		index := q.findFirstUsedSlot()
		s, level, word := &q.wheel[index], index/slotsPerLevel, index/64
		if s.minKey > maxKey {
			return
		}
		q.base = s.minKey
		if b := s.first; level == 0 && b != s.last {
			// Timers with equal keys are already in order, so they are moved one block at a time.
			s.first = b.next
			s.blocks--
			q.horizon = q.base
			q.maxSortedKey = q.base
			for i := blockSize - 1; i >= 0; i-- {
				q.sorted = append(q.sorted, b.timers[i])
			}
			q.freeBlock(b)
			q.prefetch(q.sorted[q.sentinel+1:])
			return
		}
		taken := *s
		*s = slot{}
		q.usedSlots[word] &= q.usedSlots[word] - 1
		if q.usedSlots[word] == 0 {
			q.usedWords &= q.usedWords - 1
		}
		if taken.blocks <= sortedBlocks {
			q.sortSlot(&taken, level*slotBits)
			q.horizon = emptyKey
			q.maxSortedKey = q.sorted[q.sentinel+1].key
			if q.usedWords != 0 {
				q.horizon = q.wheel[q.findFirstUsedSlot()].minKey
			}
			q.prefetch(q.sorted[q.sentinel+1:])
			return
		}
		for b := taken.first; b != nil; b = q.freeBlock(b) {
			if taken.blocks <= cachedBlocks {
				q.prefetch(taken.getTimers(b)) // the lower slots may be too small for their cache misses to overlap
			}
			for _, t := range taken.getTimers(b) {
				q.insertWheelTimer(t)
			}
		}
	}
}

// findFirstUsedSlot returns the index of the slot with the earliest timers. The wheel must not be empty.
func (q *timerQueue) findFirstUsedSlot() int {
	word := bits.TrailingZeros32(q.usedWords)
	return word*64 + bits.TrailingZeros64(q.usedSlots[word])
}

// sortSlot moves s, whose keys differ only in their lowest lowBits bits, into sorted. A counting sort on the
// highest of those bits comes first, so that the insertion sort has few moves and few branch mispredictions.
func (q *timerQueue) sortSlot(s *slot, lowBits int) {
	const maxBuckets = 128
	n := (s.blocks-1)*blockSize + int(s.filled)
	bucketBits := min(bits.Len(uint(n)), lowBits)
	shift, mask := uint(lowBits-bucketBits)%64, uint64(1<<bucketBits-1)
	var offsets [maxBuckets]uint8
	for b := s.first; b != nil; b = b.next {
		for _, t := range s.getTimers(b) {
			offsets[t.key>>shift&mask%maxBuckets]++
		}
	}
	last := uint8(n)
	for i, count := range offsets[:mask+1] {
		offsets[i] = last
		last -= count
	}
	q.sorted = slices.Grow(q.sorted, n)[:q.sentinel+1+n]
	sorted := q.sorted[q.sentinel:]
	for b := s.first; b != nil; b = q.freeBlock(b) {
		for _, t := range s.getTimers(b) {
			position := &offsets[t.key>>shift&mask%maxBuckets]
			sorted[*position] = t
			*position--
		}
	}
	for i := 2; i < len(sorted); i++ {
		position := &sorted[i]
		if t := *position; position.getPreviousElement().key < t.key {
			for ; position.getPreviousElement().key < t.key; position = position.getPreviousElement() {
				*position = *position.getPreviousElement()
			}
			*position = t
		}
	}
}

// getTimers returns the used elements of b, a block of s.
func (s *slot) getTimers(b *block) []timer {
	if b == s.last {
		return b.timers[:s.filled]
	}
	return b.timers[:]
}

func (q *timerQueue) newBlock() *block {
	q.blocks++
	if q.freeBlocks == nil {
		q.growFreeList()
	}
	b := q.freeBlocks
	q.freeBlocks = b.next
	b.next = nil
	return b
}

//go:noinline
func (q *timerQueue) growFreeList() {
	if q.countBytes() < hugepage.Size/2 {
		q.freeBlocks = new(block)
		return
	}
	blocks := hugepage.Make[block]()
	for i := range len(blocks) - 1 {
		blocks[i].next = &blocks[i+1]
	}
	q.freeBlocks = &blocks[0]
}

// freeBlock adds b to the free list, and returns its former successor.
func (q *timerQueue) freeBlock(b *block) (next *block) {
	q.blocks--
	next = b.next
	b.next = q.freeBlocks
	q.freeBlocks = b
	return next
}

// iterateUsedSlots yields the slots that contain timers.
func (q *timerQueue) iterateUsedSlots(yield func(*slot) bool) {
	for word, used := range q.usedSlots {
		for ; used != 0; used &= used - 1 {
			if !yield(&q.wheel[word*64+bits.TrailingZeros64(used)]) {
				return
			}
		}
	}
}

// reset empties the queue and retains its memory for reuse.
func (q *timerQueue) reset() {
	for s := range q.iterateUsedSlots {
		for b := s.first; b != nil; {
			b = q.freeBlock(b)
		}
		*s = slot{}
	}
	q.sorted = append(q.sorted[:0], timer{key: emptyKey})
	q.sentinel = 0
	q.horizon = emptyKey
	q.maxSortedKey, q.base = 0, 0
	q.usedWords = 0
	clear(q.usedSlots[:])
	q.series[0].key, q.series[1].key = emptyKey, emptyKey
}

func (q *timerQueue) countBytes() int64 { return int64(q.blocks) * int64(unsafe.Sizeof(block{})) }
