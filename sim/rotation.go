package sim

import "math/bits"

// replicaSet is a bitset of indices in service.replicas.
type replicaSet []uint64

func computeSetLength(replicas int) int { return (replicas + 63) / 64 }

func (s replicaSet) contains(n int) bool { return s[n>>6]>>(n&63)&1 != 0 }
func (s replicaSet) add(n int)           { s[n>>6] |= 1 << (n & 63) }
func (s replicaSet) remove(n int)        { s[n>>6] &^= 1 << (n & 63) }

// rotation is the set of a service's replicas that are active and pass their health check.
type rotation struct {
	members replicaSet
	count   int
	version uint32     // incremented when members changes
	scratch replicaSet // for the candidates of one pick
}

func newRotation(replicas int) rotation {
	words := computeSetLength(replicas)
	both := make(replicaSet, 2*words)
	return rotation{members: both[:words], scratch: both[words:]}
}

func (r *rotation) setMembership(n int, in bool) {
	switch {
	case in == r.members.contains(n):
		return
	case in:
		r.members.add(n)
		r.count++
	default:
		r.members.remove(n)
		r.count--
	}
	r.version++
}

// candidates is the set that a balancer picks from: count replicas with indices below size. set is nil if all are included.
type candidates struct {
	set           replicaSet
	count, size   int
	excludesTried bool // replicas that the request has tried are excluded
}

func (c *candidates) contains(n int) bool { return n < c.size && (c.set == nil || c.set.contains(n)) }

// findNextIndex returns the first candidate whose index is at least n, or size if there is none.
func (c *candidates) findNextIndex(n int) int {
	if c.set == nil || n >= c.size {
		return min(n, c.size)
	}
	if rest := c.set[n>>6] >> (n & 63); rest != 0 {
		return n + bits.TrailingZeros64(rest)
	}
	for word := n>>6 + 1; word < len(c.set); word++ {
		if c.set[word] != 0 {
			return word<<6 + bits.TrailingZeros64(c.set[word])
		}
	}
	return c.size
}

// findNextIndexCyclic returns the first candidate from index n, wrapping around.
func (c *candidates) findNextIndexCyclic(n int) int {
	if found := c.findNextIndex(n); found < c.size {
		return found
	}
	return c.findNextIndex(0)
}

// pickRandomIndex returns the index of a candidate, sampled uniformly with rng.
func (c *candidates) pickRandomIndex(rng *stream) int {
	if 4*c.count >= c.size { // rejection sampling is faster than counting bits
		for {
			if n := rng.IntN(c.size); c.contains(n) {
				return n
			}
		}
	}
	skip, word := rng.IntN(c.count), 0
	for ; skip >= bits.OnesCount64(c.set[word]); word++ {
		skip -= bits.OnesCount64(c.set[word])
	}
	rest := c.set[word]
	for range skip {
		rest &= rest - 1
	}
	return word<<6 + bits.TrailingZeros64(rest)
}

// materializeSet copies the candidates into scratch and uses that as set, so that set can be modified.
func (c *candidates) materializeSet(scratch replicaSet) {
	if c.set != nil {
		copy(scratch, c.set)
		c.set = scratch
		return
	}
	c.set = scratch
	clear(c.set)
	for word := range c.size >> 6 {
		c.set[word] = ^uint64(0)
	}
	if rest := c.size & 63; rest > 0 {
		c.set[c.size>>6] = 1<<rest - 1
	}
}
