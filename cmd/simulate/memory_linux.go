package main

import (
	"fmt"
	"math"
	"os"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// getAvailableMemory returns the number of bytes that the process can allocate before it reaches its cgroup limit or ulimit.
func getAvailableMemory() int64 {
	available := int64(math.MaxInt64)
	if limit, err := memlimit.FromCgroup(); err == nil {
		available = int64(min(limit, math.MaxInt64))
	}
	// ulimit also counts the address space that the runtime has already reserved.
	var mapped, data, other int64 // page counts
	statm, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(statm), &mapped, &other, &other, &other, &other, &data)
	for resource, pages := range map[int]int64{syscall.RLIMIT_AS: mapped, syscall.RLIMIT_DATA: data} {
		var limit syscall.Rlimit
		if syscall.Getrlimit(resource, &limit) == nil && limit.Cur < math.MaxInt64 {
			available = min(available, int64(limit.Cur)-pages*int64(os.Getpagesize()))
		}
	}
	return available
}

// limitMallocArenas re-executes the process with MALLOC_ARENA_MAX=1 if ulimit -v is set. Otherwise each new thread maps 64 MB
// of address space that [getAvailableMemory] has counted as free. glibc reads the variable only at startup.
func limitMallocArenas() {
	const variable = "MALLOC_ARENA_MAX"
	var limit syscall.Rlimit
	_, isSet := os.LookupEnv(variable)
	if isSet || syscall.Getrlimit(syscall.RLIMIT_AS, &limit) != nil || limit.Cur >= math.MaxInt64 {
		return
	}
	if executable, err := os.Executable(); err == nil {
		_ = syscall.Exec(executable, os.Args, append(os.Environ(), variable+"=1")) // On failure, this process continues.
	}
}
