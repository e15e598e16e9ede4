package runner

import (
	"context"
	"runtime"
	"sync"
)

// ForEach calls task for the indexes 0 to n-1, on all cores. It returns the error with the lowest index, so that the error is
// independent of the core count. A failure cancels only the calls with higher indexes. (An errgroup would return the earliest
// error, and cancel every call.)
func ForEach(ctx context.Context, n int, task func(ctx context.Context, i int) error) error {
	var (
		mu       sync.Mutex
		next     int
		end      = n // lowered to the lowest index that failed
		firstErr error
		running  = map[int]context.CancelFunc{}
	)
	claimIndex := func(cancel context.CancelFunc) (i int, ok bool) {
		mu.Lock()
		defer mu.Unlock()
		if next >= end {
			return 0, false
		}
		running[next] = cancel
		next++
		return next - 1, true
	}
	recordResult := func(i int, err error) {
		mu.Lock()
		defer mu.Unlock()
		delete(running, i)
		if err == nil || i > end {
			return
		}
		end = i
		firstErr = err
		for other, cancel := range running {
			if other > i {
				cancel()
			}
		}
	}
	var workers sync.WaitGroup
	for range min(n, runtime.GOMAXPROCS(0)) {
		workers.Go(func() {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			for i, ok := claimIndex(cancel); ok; i, ok = claimIndex(cancel) {
				err := ctx.Err()
				if err == nil {
					err = task(ctx, i)
				}
				recordResult(i, err)
			}
		})
	}
	workers.Wait()
	return firstErr
}
