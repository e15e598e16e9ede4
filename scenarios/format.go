package scenarios

import (
	"cmp"
	"fmt"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
)

// Values of the format key, the version of the scenario format. Each rejects some input that the previous version accepted. A
// file without a format key uses currentFormat. Saved results and shards include the key, so they run unchanged, with a warning
// for each value that a later version rejects.
const (
	legacyFormat = 1
	// ineffectiveInputFormat is the first version that rejects a key that the backoff ignores, or an incident with no effect.
	ineffectiveInputFormat = 3
	currentFormat          = 3
)

// readFormatVersion returns the format key of top. It must run before other keys are read, since a newer format may have
// unknown keys.
func readFormatVersion(top schema.Location) (int, error) {
	at := top.Get("format")
	format, err := input.ParseNumber(at.Text())
	switch {
	case err == nil && format > currentFormat:
		return 0, at.Errorf("is %s, expected at most %d: the file is from a newer version of simulate, so upgrade", at.Text(), currentFormat)
	case err == nil && format >= legacyFormat:
		return int(format), nil
	}
	return currentFormat, nil
}

// getFormatVersion returns the format version in which sc is valid.
func (sc *Scenario) getFormatVersion() int {
	if len(sc.Warnings) > 0 {
		return cmp.Or(sc.declaredFormat, legacyFormat)
	}
	return currentFormat
}

func (r *reader) isLegacyFormat() bool { return r.format == legacyFormat }

// downgradeLegacyError returns err, unless r.format is legacyFormat, in which case it records err as a warning and returns nil.
func (r *reader) downgradeLegacyError(err error) error {
	return r.downgradeErrorBeforeFormat(legacyFormat+1, err)
}

// downgradeErrorBeforeFormat returns err if r.format >= firstFormat. Otherwise it records err as a warning, and returns nil.
func (r *reader) downgradeErrorBeforeFormat(firstFormat int, err error) error {
	if err == nil || r.format >= firstFormat {
		return err
	}
	keyError := input.Error{Message: input.GetMessage(err)}
	if e, ok := err.(*Error); ok { //nolint:errorlint // The reader's errors are never wrapped.
		keyError.Key = e.Key
	}
	r.appendUniqueMessage(&r.warnings, fmt.Sprintf("%s. This scenario is in format %d, so it runs as it did when it was saved", keyError.Error(), r.format))
	return nil
}

// addWarning appends to r.warnings a message for the format 1 value at, which currentFormat rejects. The message is args
// formatted with format.
func (r *reader) addWarning(at schema.Location, format string, args ...any) {
	r.appendUniqueMessage(&r.warnings, at.Path+": "+fmt.Sprintf(format, args...))
}
