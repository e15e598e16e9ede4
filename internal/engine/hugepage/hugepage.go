// Package hugepage allocates large tables for random access.
package hugepage

import "unsafe"

// Size is the number of bytes that [Make] allocates: two huge pages, so that the allocation contains at least one aligned page.
const Size = 4 << 20

// Make returns a zeroed slice of as many elements as fit in [Size]. On Linux it requests huge pages, which reduce TLB misses
// and page faults.
func Make[T any]() []T {
	var value T
	values := make([]T, Size/unsafe.Sizeof(value))
	adviseHugePages(unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), Size/unsafe.Sizeof(value)*unsafe.Sizeof(value)))
	return values
}
