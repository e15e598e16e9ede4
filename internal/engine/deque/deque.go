// Package deque implements a double-ended queue with memory proportional to its length, and with element positions that are
// stable until removal.
package deque

import (
	"unsafe"

	"example.com/retrystorm/internal/engine/hugepage"
)

const (
	chunkBits = 9
	chunkSize = 1 << chunkBits
)

// Deque contains the elements at positions [head, tail). Positions start at zero and wrap on overflow. The zero value is empty.
type Deque[T any] struct {
	head, tail  uint32
	front, back *[chunkSize]T // the chunks of the oldest and the newest element
	mask        uint32
	ring        []*[chunkSize]T // indexed by position / chunkSize; its length is a power of two
	freeChunks  []*[chunkSize]T
}

// Len returns the number of elements.
func (d *Deque[T]) Len() int { return int(d.tail - d.head) }

// Head returns the position of the oldest element.
func (d *Deque[T]) Head() uint32 { return d.head }

// Tail returns the position that the next Push will use.
func (d *Deque[T]) Tail() uint32 { return d.tail }

// Contains reports whether position is in [Head, Tail).
func (d *Deque[T]) Contains(position uint32) bool { return position-d.head < d.tail-d.head }

// At returns the element at position, which must be in [Head, Tail).
func (d *Deque[T]) At(position uint32) *T { return &d.findChunk(position)[position%chunkSize] }

func (d *Deque[T]) findChunk(position uint32) *[chunkSize]T {
	return d.ring[position>>chunkBits&d.mask]
}

// Front returns the oldest element.
func (d *Deque[T]) Front() *T { return &d.front[d.head%chunkSize] }

// Push appends v at the position Tail.
func (d *Deque[T]) Push(v T) {
	if d.tail%chunkSize == 0 {
		d.appendChunk()
	}
	d.back[d.tail%chunkSize] = v
	d.tail++
}

// DropFront removes the oldest element.
func (d *Deque[T]) DropFront() {
	d.head++
	if d.head%chunkSize == 0 {
		d.releaseChunk(d.head - 1)
	}
}

// PopFront removes the oldest element and returns it.
func (d *Deque[T]) PopFront() T {
	v := *d.Front()
	d.DropFront()
	return v
}

// DropBack removes the newest element.
func (d *Deque[T]) DropBack() {
	d.tail--
	if d.tail%chunkSize == 0 {
		d.releaseChunk(d.tail)
	}
}

// Reset empties the deque and retains its memory for reuse.
func (d *Deque[T]) Reset() {
	for i, chunk := range d.ring {
		if chunk != nil {
			d.freeChunks, d.ring[i] = append(d.freeChunks, chunk), nil
		}
	}
	d.head, d.tail = 0, 0
}

// CountBytes returns the total size of the elements in bytes.
func (d *Deque[T]) CountBytes() int64 {
	var v T
	return int64(d.Len()) * int64(unsafe.Sizeof(v))
}

// releaseChunk moves the chunk at position to the free list. It is a cold path, not inlined so that its callers can be.
//
//go:noinline
func (d *Deque[T]) releaseChunk(position uint32) {
	slot := &d.ring[position>>chunkBits&d.mask]
	d.freeChunks, *slot = append(d.freeChunks, *slot), nil
	d.front, d.back = d.findChunk(d.head), d.findChunk(d.tail-1)
}

func (d *Deque[T]) appendChunk() {
	first := d.head >> chunkBits
	if used := (d.tail - first<<chunkBits) >> chunkBits; int(used) == len(d.ring) {
		ring := make([]*[chunkSize]T, max(2, 2*len(d.ring)))
		mask := uint32(len(ring) - 1)
		for i := range used {
			ring[(first+i)&mask] = d.ring[(first+i)&d.mask]
		}
		d.ring, d.mask = ring, mask
	}
	slot := &d.ring[d.tail>>chunkBits&d.mask]
	if len(d.freeChunks) == 0 {
		d.allocateChunks()
	}
	last := len(d.freeChunks) - 1
	*slot = d.freeChunks[last]
	d.freeChunks = d.freeChunks[:last]
	d.front, d.back = d.findChunk(d.head), *slot
}

func (d *Deque[T]) allocateChunks() {
	if d.CountBytes() < hugepage.Size/2 {
		d.freeChunks = append(d.freeChunks, new([chunkSize]T))
		return
	}
	chunks := hugepage.Make[[chunkSize]T]()
	for i := range chunks {
		d.freeChunks = append(d.freeChunks, &chunks[len(chunks)-1-i]) // reversed, so that chunks are popped in address order
	}
}
