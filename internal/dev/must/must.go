// Package must converts an unexpected error in a test to a panic.
package must

// Get returns value, or panics if err is not nil.
func Get[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
