package strategies

import (
	"fmt"
	"slices"
	"strings"
)

// Failure is the kind of failure that ended an attempt.
type Failure uint8

// Values of [Failure], the cause of a failed attempt.
const (
	Refused   Failure = iota // rejected immediately: the service is at capacity or down
	Throttled                // rejected by a rate limiter (HTTP 429)
	Error                    // served, and ended in a transient error or a conflict
	Timeout                  // the caller's timeout expired
	Permanent                // a non-retryable error (HTTP 400)
	failureKindCount
)

var failureNames = [failureKindCount]string{"refused", "throttled", "error", "timeout", "permanent"}

func (f Failure) String() string { return failureNames[f] }

// Failures is a bit set of [Failure] values.
type Failures uint8

// On returns the bit set that contains each element of kinds.
func On(kinds ...Failure) (set Failures) {
	for _, f := range kinds {
		set |= 1 << f
	}
	return set
}

// Has reports whether f is in the set.
func (s Failures) Has(f Failure) bool { return s>>f&1 != 0 }

// Names returns the name of each [Failure] in s.
func (s Failures) Names() []string {
	names := []string{}
	for f := range failureKindCount {
		if s.Has(f) {
			names = append(names, f.String())
		}
	}
	return names
}

// UnmarshalText parses text as failure names separated by commas or spaces.
func (s *Failures) UnmarshalText(text []byte) error {
	*s = 0
	for name := range strings.FieldsSeq(strings.ReplaceAll(string(text), ",", " ")) {
		f := slices.Index(failureNames[:], name)
		if f < 0 {
			return fmt.Errorf("%q is not a failure kind, expected one of %s", name, strings.Join(failureNames[:], ", "))
		}
		*s |= 1 << f
	}
	return nil
}
