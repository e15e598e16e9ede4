package input

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime/debug"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MB is the number of bytes in a mebibyte, the unit of all size limits.
const MB = 1 << 20

// ClampToMemory returns limit, or the number of items of bytesEach bytes that fit in the Go memory limit if that is lower.
func ClampToMemory(limit, bytesEach int) int {
	return int(min(int64(limit), debug.SetMemoryLimit(-1)/int64(bytesEach)))
}

// ReadFile returns the contents of the file name. It fails if the size exceeds limit bytes, after [ClampToMemory] is applied to
// limit. Every returned error is an [*Error].
func ReadFile(name string, limit int) ([]byte, error) {
	const copies = 5 // copies in memory during reading, decoding and parsing
	limit = ClampToMemory(limit, copies)
	f, err := os.Open(name)
	if err != nil {
		return nil, newReadError(name, err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, int64(limit)+1))
	if err != nil {
		return nil, newReadError(name, err)
	}
	return data, WrapWithFile(name, CheckSize(data, limit))
}

func newReadError(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &Error{File: name, Message: fmt.Sprintf("cannot be read: %v", err)}
}

// CheckSize returns an error if data is longer than limit bytes.
func CheckSize(data []byte, limit int) error {
	if len(data) > limit {
		return Errorf("is larger than the limit of %.3g MB", float64(limit)/MB)
	}
	return nil
}

// DecodeText returns data without its byte order mark, converted from UTF-16 if the mark indicates that encoding.
func DecodeText(data []byte) []byte {
	// The decoders replace invalid bytes, so they return no error.
	text, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	return text
}
