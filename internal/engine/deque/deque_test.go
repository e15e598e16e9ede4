package deque

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestDequeMatchesSliceModel(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var d Deque[int]
	for _, start := range []uint32{0, math.MaxUint32 - 8*chunkSize + 1} { // the second start overflows uint32
		d.Reset()
		d.head, d.tail = start, start
		var expected []int
		for range 300 {
			for range rng.IntN(4 * chunkSize) {
				expected = append(expected, rng.Int())
				d.Push(expected[len(expected)-1])
			}
			for range min(len(expected), rng.IntN(2*chunkSize)) {
				expected = expected[1:]
				d.DropFront()
			}
			for range min(len(expected), rng.IntN(2*chunkSize)) {
				expected = expected[:len(expected)-1]
				d.DropBack()
			}
			if d.Len() != len(expected) || d.Contains(d.Tail()) || d.Contains(d.head-1) {
				t.Fatalf("got positions [%d, %d), expected %d elements", d.head, d.tail, len(expected))
			}
			for i, v := range expected {
				if at := d.head + uint32(i); !d.Contains(at) || *d.At(at) != v || *d.Front() != expected[0] {
					t.Fatalf("got Contains(%d) = %v, At = %d and Front = %d, expected true, %d and %d", at, d.Contains(at), *d.At(at), *d.Front(), v, expected[0])
				}
			}
		}
	}
}
