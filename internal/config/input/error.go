// Package input provides common code for the parsers of user files and flags: the error type for invalid input, size-limited
// reading, and lenient parsing of values.
package input

import (
	"errors"
	"fmt"
	"strings"

	"example.com/retrystorm/internal/format/plaintext"
)

// Error reports invalid user input, as opposed to a program or system failure. Message describes the problem and its fix. The
// other fields are optional.
type Error struct {
	File    string // file name, or a flag such as "--set"
	Line    int    // 1-based
	Key     string // a dotted path such as "service.incidents.0.for"
	Message string
}

// Error returns "FILE:LINE: KEY: MESSAGE", with control characters replaced.
func (e *Error) Error() string {
	var parts []string
	switch {
	case e.File != "" && e.Line > 0:
		parts = append(parts, fmt.Sprintf("%s:%d", e.File, e.Line))
	case e.File != "":
		parts = append(parts, e.File)
	case e.Line > 0:
		parts = append(parts, fmt.Sprintf("line %d", e.Line))
	}
	if e.Key != "" {
		const maxKeyRunes = 400
		parts = append(parts, truncateText(e.Key, maxKeyRunes))
	}
	return plaintext.SanitizeLines(strings.Join(append(parts, e.Message), ": "))
}

// Errorf returns an [*Error] without a location, whose Message is args formatted with format.
func Errorf(format string, args ...any) error {
	return &Error{Message: fmt.Sprintf(format, args...)}
}

// IsInvalid reports whether err is or wraps an [*Error].
func IsInvalid(err error) bool {
	_, ok := errors.AsType[*Error](err)
	return ok
}

// WrapWithFile converts err to an [*Error], and sets its File to name if it is empty. It returns nil if err is nil.
func WrapWithFile(name string, err error) error {
	if err == nil {
		return nil
	}
	located := Error{Message: err.Error()}
	if e, ok := errors.AsType[*Error](err); ok {
		located = *e
	}
	if located.File == "" {
		located.File = name
	}
	return &located
}

// GetMessage returns the text of err without the location prefix of an [*Error].
func GetMessage(err error) string {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Message
	}
	return err.Error()
}
