package main

import "context"

// runCancelableOperation returns the result of operation, or ctx.Err() as soon as ctx is canceled. Opening or reading a pipe or
// a terminal cannot be canceled, so a blocked operation continues in its goroutine, and must not write any output.
func runCancelableOperation[T any](ctx context.Context, operation func() (T, error)) (T, error) {
	var result, zero T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = operation()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return zero, ctx.Err()
	}
}
