package sim

import (
	"unsafe"

	"example.com/retrystorm/internal/engine/hugepage"
)

const chunkSize = 1024

// column stores records by ID. Records contain no pointers, so the garbage collector never
// scans them, and their addresses are stable. A large column allocates huge pages.
type column[T any] struct {
	chunks []*T   // the first record of each chunk
	size   uint32 // maximum ID used in this run, plus 1
}

// get returns record id, which must be below size. It uses pointer arithmetic, because indexing through an array
// pointer would read the chunk's first record as a nil check, which is an extra cache miss.
func (c *column[T]) get(id uint32) *T {
	first := c.chunks[id/chunkSize]
	return (*T)(unsafe.Add(unsafe.Pointer(first), uintptr(id%chunkSize)*unsafe.Sizeof(*first)))
}

// set stores value as record id, growing the column if necessary.
func (c *column[T]) set(id uint32, value T) {
	if id >= c.size {
		c.grow(id)
	}
	*c.get(id) = value
}

func (c *column[T]) grow(id uint32) {
	c.size = id + 1
	for int(id/chunkSize) >= len(c.chunks) {
		if c.countBytes() < hugepage.Size/2 {
			c.chunks = append(c.chunks, &new([chunkSize]T)[0])
			continue
		}
		chunks := hugepage.Make[[chunkSize]T]()
		for i := range chunks {
			c.chunks = append(c.chunks, &chunks[i][0])
		}
	}
}

func (c *column[T]) reset() { c.size = 0 }

func (c *column[T]) countBytes() int64 {
	var record T
	return int64(c.size) * int64(unsafe.Sizeof(record))
}

// slab is a column that allocates and reuses its IDs, so that events allocate no memory in the steady state. ID 0 means none.
type slab[T any] struct {
	column[T]
	maxID uint32
	freed []uint32
}

// allocate returns an unused ID. Its record is not zeroed.
func (s *slab[T]) allocate() uint32 {
	n := len(s.freed) - 1
	if n < 0 {
		return s.allocateNewID()
	}
	id := s.freed[n]
	s.freed = s.freed[:n]
	return id
}

// allocateNewID returns a new ID. It is the slow path, separate so that allocate can be inlined.
//
//go:noinline
func (s *slab[T]) allocateNewID() uint32 {
	s.maxID++
	s.grow(s.maxID)
	if cap(s.freed) < int(s.maxID) {
		s.freed = make([]uint32, 0, 2*s.maxID) // grown while it is empty, so nothing is copied
	}
	return s.maxID
}

// free releases id. Its record is unchanged until the next allocate.
func (s *slab[T]) free(id uint32) {
	n := len(s.freed)
	s.freed = s.freed[:n+1] // allocateNewID has reserved the capacity
	s.freed[n] = id
}

func (s *slab[T]) countLiveRecords() int { return int(s.maxID) - len(s.freed) }

func (s *slab[T]) reset() {
	s.column.reset()
	s.maxID = 0
	s.freed = s.freed[:0]
}
